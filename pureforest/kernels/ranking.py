"""Turn a column into dense ranks. NumPy does all of it, so a table is read with no compiling."""

from typing import Any

import numpy as np

from pureforest.kernels.argsorting import parts_of, sorted_in_place
from pureforest.kernels.decimals import NARROW_FLOATS, widened
from pureforest.runtime.arrays import Array, Floats

RANK_TYPES = [np.dtype(name) for name in ("uint8", "uint16", "uint32")]

# Each cell's rank, and the distinct values in ascending order.
Ranked = tuple[Array, Floats]

_GLANCE = 16
# Counting beats sorting while whole numbers span no more than this.
_SPAN_PER_ROW, _FREE_SPAN = 4, 256
_LOWEST = np.finfo(np.float64).min


def dense_ranks(column: Array) -> Ranked:
    """Rank a numeric column. NaN ranks after every value, and -0.0 is 0.0.

    The levels of narrow floats are their decimals.

    >>> dense_ranks(np.array([2.5, np.nan, -1.0, 2.5]))
    (array([1, 2, 0, 1], dtype=uint8), array([-1. ,  2.5]))
    """
    ranks, levels = _exact_ranks(column.copy())
    is_narrow = column.dtype.type in NARROW_FLOATS
    return ranks, widened(levels.astype(column.dtype)) if is_narrow else levels


def _exact_ranks(column: Array) -> Ranked:
    """The column is overwritten."""
    if not len(column):
        return np.zeros(0, np.uint8), np.zeros(0)
    least = column.min().item()
    if least != least:
        return _ranks_with_gaps(column)
    is_float = column.dtype.kind == "f"
    if not is_float or all(map(float.is_integer, column[:_GLANCE].tolist())):
        most = column.max().item()
        if most - least <= _SPAN_PER_ROW * len(column) + _FREE_SPAN and max(-least, most) < 2**53:
            whole = column.astype(np.int64, copy=False)
            if not is_float or np.array_equal(whole, column):
                return _ranks_by_counting(whole, int(least), int(most))
    values = column.astype(np.float64, copy=False)
    return _ranks_by_sorting(sorted_in_place(values), values)


def rank_type(highest: int) -> np.dtype[Any]:
    return RANK_TYPES[(highest >= 2**8) + (highest >= 2**16)]


def _ranks_with_gaps(column: Array) -> Ranked:
    present = np.flatnonzero(column == column)
    present_ranks, levels = _exact_ranks(column.take(present))
    ranks = np.full(len(column), len(levels), rank_type(len(levels)))
    ranks[present] = present_ranks
    return ranks, levels


def _ranks_by_counting(scratch: Array, low: int, high: int) -> Ranked:
    if low:
        scratch -= low
    seen = np.zeros(high - low + 1, bool)
    seen[scratch] = True
    levels = seen.nonzero()[0]
    kind = rank_type(len(levels) - 1)
    if len(levels) == len(seen):
        return scratch.astype(kind), np.add(levels, low, dtype=np.float64)
    rank_of = np.empty(len(seen), kind)
    rank_of[levels] = np.arange(len(levels), dtype=kind)
    return rank_of.take(scratch), np.add(levels, low, dtype=np.float64)


def _ranks_by_sorting(order: Array, levels: Floats) -> Ranked:
    if levels[0] == -np.inf and _LOWEST in levels:
        # No finite threshold can part these two, so they must not be offered as neighbours.
        np.maximum(levels, _LOWEST, out=levels)
    is_new = np.empty(len(order), bool)
    is_new[0] = True
    np.not_equal(levels[1:], levels[:-1], out=is_new[1:])
    n_levels = np.count_nonzero(is_new)
    ranks = np.empty(len(order), rank_type(int(n_levels) - 1))
    has_ties, last = n_levels < len(order), -1
    for part in parts_of(order):
        own = last + is_new[part].cumsum() if has_ties else np.arange(part.start, part.stop)
        ranks[order[part].astype(np.intp, copy=False)], last = own.astype(ranks.dtype), own[-1]
    levels = levels[is_new] if has_ties else levels
    levels[levels.searchsorted(0.0) :][:1] += 0.0  # It may be -0.0.
    return ranks, levels
