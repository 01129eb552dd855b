"""What one independent observation is, in a table whose rows may repeat or carry weights.

Rows that are alike are separate cases if the columns' own frequencies would make so many of them
by chance. Beyond chance they are copies, if they also agree on the target more than strangers do:
the further beyond, the less agreement it takes. Whole weights are put to the same test, as that
many rows, in a table that is laid out as a tabulation; if they pass, they are counts.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import field, frozen
from attrs.converters import optional

from pureforest.kernels.ranking import dense_ranks
from pureforest.records.columns import Columns
from pureforest.records.schema import Schema
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, parts_of, positive, read_only

# Rows that are so many times commoner than the columns predict are copies, if they disagree on the
# target at most this share of the times that strangers would.
_SIGNS_OF_COPYING = ((2, 0.1), (20, 0.5))
_FEWEST_CONTINUOUS_LEVELS = 20
# A whole weight says little about copying, so in judging that it counts as this many rows at most.
_MOST_REPEATS_BY_WEIGHT = 30
# The normal deviate below which labels are too evenly listed for a sample.
_TOO_EVEN = -2.3
_LARGEST_KEY = 2**62
_LEAST_SHARE = np.finfo(np.float64).tiny


class RankedColumn(NamedTuple):
    ranks: Array
    n_levels: int
    is_ordered: bool = True


@frozen(eq=False)
class Cases:
    """How many cases the rows of any weight are. By default each row is one.

    In a table of counts, a row is as many as it weighs. Where rows go together, `of_row` numbers
    each row's case, in the order in which they first appear.
    """

    count: int
    are_counted: bool = False
    of_row: Ints | None = field(default=None, converter=optional(read_only))

    @property
    def are_rows(self) -> bool:
        return not self.are_counted and self.of_row is None

    def per_row(self, weights: Floats) -> Floats:
        """How many cases each row is, if the rows have these weights.

        A case of several rows is shared among them by weight. Then the sum of weight² / share is
        that of the cases' squared weights, as Kish's number needs; and any part of a case counts
        for less than one.
        """
        if self.of_row is None:
            return weights if self.are_counted else np.ones(len(weights))
        order = np.argsort(weights)  # Row order must not change the rounding.
        totals = np.bincount(self.of_row[order], weights[order])[self.of_row]
        shares: Floats = np.maximum(weights / np.where(totals > 0, totals, 1), _LEAST_SHARE)
        return shares


def are_whole(weights: Floats) -> bool:
    """Whether the weights are whole numbers that add up exactly in any order."""
    for part in map(weights.__getitem__, parts_of(weights)):
        if np.count_nonzero(part != np.rint(part)):
            return False
    return bool(weights.sum() < 2**53)


def find_cases(
    schema: Schema, columns: Columns, target: Array, weights: Floats, order: Ints | None = None
) -> Cases:
    """Tell separate cases from copies, and counts from other weights. Copies share a time."""
    rows, n_levels = positive(weights), columns.n_levels
    may_be_counts = weights.max(initial=0) > 1 and are_whole(weights)
    if not len(rows) or (not may_be_counts and n_levels.max(initial=0) == len(weights)):
        return Cases(len(rows))
    picked = slice(None) if len(rows) == len(weights) else rows
    ranked = [
        RankedColumn(columns.ranks(each)[picked], count, not schema.features[each].is_categorical)
        for each, count in sorted(enumerate(n_levels.tolist()), key=lambda pair: -pair[1])
    ]
    if order is not None:
        time, times = dense_ranks(order[picked])
        ranked.insert(0, RankedColumn(time, len(times)))
    outcome, outcomes = dense_ranks(target[picked])
    if not schema.classes and len(outcomes) >= _FEWEST_CONTINUOUS_LEVELS:
        ranked.insert(0, RankedColumn(outcome, len(outcomes)))
    first = first_alike(ranked, len(rows))
    if not may_be_counts and (first == np.arange(len(rows))).all():
        return Cases(len(rows))

    alike = _Alike(ranked, first, outcome)
    if may_be_counts and _is_tabulation(alike, weights[picked]):
        is_copied = _copies(alike, weights[picked], _MOST_REPEATS_BY_WEIGHT)
        if 2 * weights[picked][is_copied[first]].sum() < weights.sum():
            return Cases(int(weights.sum()), are_counted=True)
    is_copied = _copies(alike, np.ones(len(rows)), len(rows))
    leader = np.arange(len(weights))
    leader[rows] = np.where(is_copied[first], rows[first], rows)
    return cases_led_by(leader, weights)


def cases_of_groups(groups: Ints, weights: Floats) -> Cases:
    """Each group as one case."""
    _, first, group = np.unique(groups, True, True)
    return cases_led_by(first[group], weights)


def cases_led_by(leader: Ints, weights: Floats) -> Cases:
    """The cases in which each row goes with the first of its own, `leader`."""
    leads = leader == np.arange(len(leader))
    of_row = (np.cumsum(leads) - 1)[leader]
    count = int(np.count_nonzero(np.bincount(of_row, weights)))
    return Cases(count, of_row=None if leads.all() else of_row)


def first_alike(columns: Iterable[RankedColumn], n_rows: int) -> Ints:
    """For each row, the first that equals it. Rows that stand alone are not read any further."""
    first, tied = np.zeros(n_rows, np.int64), np.arange(n_rows)
    keys, span = np.zeros(n_rows, np.int64), 1

    def settle() -> Flags:
        _, place, kind, size = np.unique(keys, True, True, True)
        first[tied] = tied[place][kind]
        shared: Flags = size[kind] > 1
        return shared

    for ranks, n_levels, _ in columns:
        if span * (n_levels + 1) >= _LARGEST_KEY:
            tied = tied[settle()]
            keys, span = first[tied], n_rows
            if not len(tied):
                return first
        keys, span = keys * (n_levels + 1) + ranks.take(tied), span * (n_levels + 1)
    settle()
    return first


@frozen(eq=False)
class _Alike:
    """Rows, each with the `first` that has the same features, and its `outcome`."""

    columns: Sequence[RankedColumn]
    first: Ints
    outcome: Array

    @cached_property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        """Each distinct pair of features and outcome: its first row, and its rows; each row's."""
        keys = self.first * (int(self.outcome.max()) + 1) + self.outcome
        _, place, cell, size = np.unique(keys, True, True, True)
        return place, size, cell


def _is_tabulation(alike: _Alike, weights: Floats) -> bool:
    """Whether each combination is listed once; or, as when a column has been left out, all or
    the heavier half list every label more evenly than a sample's rows would."""
    place, size, _ = alike.cells
    if len(weights) >= _FEWEST_CONTINUOUS_LEVELS and weights.min() == weights.max():
        return False
    if len(place) == len(weights):
        return True
    totals = np.bincount(alike.first, weights)[alike.first[place]]
    row, column = alike.first[place], alike.outcome[place]
    parts = totals > 0, totals >= np.median(totals)
    return any(_is_too_even(row[each], column[each], size[each]) for each in parts)


def _is_too_even(row: Ints, column: Array, size: Ints) -> bool:
    """Whether the cells of a contingency table have too low a chi-squared for chance."""
    by_row, by_column = np.bincount(row, size), np.bincount(column, size)
    freedom = int(np.count_nonzero(by_row) - 1) * int(np.count_nonzero(by_column) - 1)
    chi_squared = size.sum() * max(float((size**2 / by_row[row] / by_column[column]).sum()) - 1, 0)
    variance = 2 / (9 * max(freedom, 1))  # Wilson and Hilferty: the cube root is about normal.
    deviate = ((chi_squared / max(freedom, 1)) ** (1 / 3) - 1 + variance) / variance**0.5
    return bool(freedom and deviate < _TOO_EVEN)


def _copies(alike: _Alike, repeats: Floats, most_repeats: int) -> Flags:
    """Which rows are the first of some copies, if each stands for so many `repeats`."""
    times = np.bincount(alike.first, repeats, len(repeats))
    excess = _excess_over_chance(alike.columns, repeats, times, most_repeats)
    place, _, cell = alike.cells
    disagrees = np.bincount(alike.first[place], minlength=len(repeats)) > 1
    # Chance never makes every row come a multiple of the same number of times.
    multiple = np.gcd.reduce(np.bincount(cell, repeats).astype(np.int64))
    is_multiplied = multiple > 1 and len(place) >= _FEWEST_CONTINUOUS_LEVELS and repeats.max() == 1
    shares = (
        np.sort(np.bincount(alike.outcome, repeats))[-_FEWEST_CONTINUOUS_LEVELS:] / repeats.sum()
    )
    for least_excess, most_disagreement in _SIGNS_OF_COPYING:
        beyond: Flags = excess > least_excess
        sizes, counts = np.unique(times[beyond], return_counts=True)
        by_strangers = counts @ (1 - (shares ** sizes[:, None]).sum(axis=1))
        if is_multiplied or disagrees[beyond].sum() <= most_disagreement * by_strangers:
            return beyond
    return np.zeros(len(repeats), bool)


def _excess_over_chance(
    columns: Sequence[RankedColumn], repeats: Floats, times: Array, most_repeats: int
) -> Floats:
    """How many `times` each repeated row comes, over what its cells' frequencies predict.

    It is 0 where a row comes more often than there are distinct rows: nobody copies so much.
    """
    total, excess, size = repeats.sum(), np.zeros(len(times)), np.minimum(times, most_repeats)
    rows = np.flatnonzero((times > 1) & (size <= np.count_nonzero(times)))
    excess[rows] = times[rows] / total
    for ranks, n_levels, is_ordered in columns:
        if not len(rows):
            break
        sharing = np.bincount(ranks, repeats)[ranks[rows]]
        excess[rows] *= total / sharing
        if is_ordered and n_levels >= _FEWEST_CONTINUOUS_LEVELS:  # No other row has such a value.
            excess[rows[(sharing == times[rows]) & (2 * size[rows] <= n_levels)]] = np.inf
        rows = rows[excess[rows] <= _SIGNS_OF_COPYING[-1][0]]
    return excess
