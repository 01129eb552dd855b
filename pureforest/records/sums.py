"""Sums that are rounded only once, so that neither the order of the rows nor their parts matter.

Until then a sum is a column of *terms*: a few floats that add up to it exactly.
"""

from collections.abc import Callable, Sequence
from math import frexp, fsum, ldexp
from typing import NamedTuple

import numpy as np

from pureforest.runtime.arrays import Array, Flags, Floats, Ints

_LARGEST_TERM = 2.0**960
# A variance loses this factor of its precision at most, or else it is taken anew.
MOST_CANCELLED = 256


def exact_sums(values: Floats, group: Array, size: int) -> Floats:
    """The terms of each group's sum."""
    if len(values) and values[0] == 1 and not np.count_nonzero(values != 1):
        return np.bincount(group, None, size)[None].astype(np.float64)
    return _terms(values, lambda digits: np.bincount(group, digits, size))


def exact_runs(values: Floats, starts: Ints) -> Floats:
    """The terms of each run's sum. A run lasts from its start to the next, or the end."""
    return _terms(values, lambda digits: np.add.reduceat(digits, starts))


def _terms(values: Floats, add: Callable[[Floats], Array]) -> Floats:
    """Rump, Ogita and Oishi's extraction.

    Adding a large power of two and taking it away leaves a value's leading digits, which add up
    without rounding. The rest of the value goes into the next term.
    """
    terms = []
    while 0 < (top := max(values.max(initial=0), -values.min(initial=0))) < _LARGEST_TERM:
        shift = ldexp(1.0, frexp(top)[1] + len(values).bit_length() + 1)
        leading = values + shift
        leading -= shift
        terms.append(add(leading))
        values = np.subtract(values, leading, out=leading)
    return np.array(terms or [add(values)], np.float64)


def added(terms: Sequence[Floats]) -> Floats:
    """The terms of several sets of sums, added column by column."""
    stacked = np.concatenate(terms)
    # An infinite sum stays out, so that the others stay exact.
    is_finite = np.isfinite(totals := stacked.sum(axis=0))
    exact = _terms(np.where(is_finite, stacked, 0), lambda digits: digits.sum(axis=0))
    exact[0, ~is_finite] = totals[~is_finite]
    return exact


def rounded(terms: Floats) -> Floats:
    """The float nearest to each sum."""
    totals: Floats = terms.sum(axis=0)
    if len(terms) > 2:  # The sum of two is rounded only once.
        hard = np.flatnonzero((np.count_nonzero(terms, axis=0) > 2) & np.isfinite(totals))
        totals[hard] = list(map(fsum, terms.T[hard].tolist()))
    return totals


class Spread(NamedTuple):
    """Means and variances. Where they are not `settled`, take the sums anew about these means."""

    mean: Floats
    variance: Floats
    settled: Flags


def spread_about(origin: Floats, weight: Floats, distances: Floats, squares: Floats) -> Spread:
    """From the weighted sums of the distances from an origin, and of their squares."""
    weight = np.where(weight > 0, weight, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        offset = distances / weight
        mean, variance = origin + offset, squares / weight - offset**2
        mean[~np.isfinite(mean)] = 0
        settled = (offset**2 / MOST_CANCELLED <= variance) | (mean == origin)
    return Spread(mean, np.maximum(variance, 0), settled)
