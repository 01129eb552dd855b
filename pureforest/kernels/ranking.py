"""Turn a column into dense ranks. A short one needs only NumPy, and so no compiling."""

from typing import Any

import numpy as np

from pureforest.kernels.argsorting import FEWEST_TO_PACK, rank_floats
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
    if least == -np.inf and _LOWEST in values:
        # No finite threshold can part these two, so they must not be offered as neighbours.
        np.maximum(values, _LOWEST, out=values)
    ranks, levels = (_ranks_by_argsort if len(values) < FEWEST_TO_PACK else rank_floats)(values)
    return ranks.astype(rank_type(len(levels) - 1), copy=False), levels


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


def _ranks_by_argsort(values: Floats) -> Ranked:
    order = values.argsort()
    ascending, is_new = values.take(order), np.zeros(len(values), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=is_new[1:])
    ranks = np.empty(len(values), np.uint32)
    ranks[order] = is_new.cumsum(dtype=np.uint32)
    is_new[0] = True
    return ranks, ascending[is_new] + 0.0  # -0.0 is 0.0.
