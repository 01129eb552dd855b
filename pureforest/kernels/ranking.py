"""Turn a column into dense ranks. NumPy does all of it, so a table is read with no compiling."""

from typing import Any

import numpy as np

from pureforest.kernels.arrays import Array, Floats, spans

RANK_TYPES = [np.dtype(name) for name in ("uint8", "uint16", "uint32")]

# Each cell's rank, and the distinct values in ascending order.
Ranked = tuple[Array, Floats]

_GLANCE = 16
_FEWEST_TO_PACK, _PART = 1 << 14, 1 << 15
_LOWEST = np.finfo(np.float64).min


def dense_ranks(column: Array) -> Ranked:
    """Rank a numeric column. NaN ranks after every value, and -0.0 is 0.0.

    >>> dense_ranks(np.array([2.5, np.nan, -1.0, 2.5]))
    (array([1, 2, 0, 1], dtype=uint8), array([-1. ,  2.5]))
    """
    column = np.ascontiguousarray(column)
    if not len(column):
        return np.zeros(0, np.uint8), np.zeros(0)
    low, high = column.min().item(), column.max().item()
    if low != low:
        return _ranks_with_gaps(column)
    if high - low <= 4 * len(column) + 256 and max(-low, high) < 2**53:
        if column.dtype.kind != "f":
            return _ranks_by_counting(column.astype(np.int64), int(low), int(high))
        if all(map(float.is_integer, map(float, column[:_GLANCE]))):
            whole = column.astype(np.int64)
            if np.array_equal(whole, column):
                return _ranks_by_counting(whole, int(low), int(high))
    order, values = _sorted(column.astype(np.float64, copy=False))
    del column  # It may be a copy, and these arrays decide the peak of memory.
    return _ranks_by_sorting(order, values)


def rank_type(highest: int) -> np.dtype[Any]:
    return RANK_TYPES[(highest >= 2**8) + (highest >= 2**16)]


def _ranks_with_gaps(column: Array) -> Ranked:
    present = np.flatnonzero(column == column)
    present_ranks, levels = dense_ranks(column.take(present))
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
    if n_levels == len(order):
        for start in range(0, len(order), _PART):
            rows = order[start : start + _PART].astype(np.intp, copy=False)
            ranks[rows] = np.arange(start, start + len(rows), dtype=ranks.dtype)
    else:
        levels = levels[is_new]
        is_new[0] = False
        ranks[order] = is_new.cumsum(dtype=ranks.dtype)
    levels += 0.0
    return ranks, levels


def _sorted(column: Floats) -> tuple[Array, Floats]:
    """The order that sorts a column, and its values in that order."""
    if len(column) < _FEWEST_TO_PACK:
        order = column.argsort()
        return order, column.take(order)
    # `sort` is several times as fast as `argsort`, so each row's number takes the place of its
    # value's last bits. Flipping the bits of negative floats makes them sort as integers.
    row_bits = (1 << len(column).bit_length()) - 1
    keys = column.view(np.int64) >> 63
    keys &= np.iinfo(np.int64).max
    keys ^= column.view(np.int64)
    keys &= ~row_bits
    parts = [slice(start, start + _PART) for start in range(0, len(column), _PART)]
    for part in parts:
        keys[part] |= np.arange(*part.indices(len(column)))
    keys.sort()
    order, values = np.empty(len(column), np.uint32), keys.view(np.float64)
    for part in parts:  # The values overwrite the keys, a part at a time.
        order[part] = rows = keys[part] & row_bits
        values[part] = column.take(rows)
    _finish_sorting(order, values, row_bits)
    return order, values


def _finish_sorting(order: Array, values: Floats, row_bits: int) -> None:
    """Sort the runs of values that differ only in the bits that were given up."""
    runs = np.unique(values[1:][values[1:] < values[:-1]].view(np.int64) & ~row_bits)
    ends = np.sort(np.stack([runs, runs | row_bits]).view(np.float64), axis=0)
    starts = values.searchsorted(ends[0])
    places = np.unique(spans(starts, values.searchsorted(ends[1], "right") - starts))
    sources = places[values[places].argsort()]
    order[places], values[places] = order[sources], values[sources]
