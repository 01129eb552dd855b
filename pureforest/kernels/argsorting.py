"""Sort a long column and learn its order at the speed of `sort`, a few times that of `argsort`.

The floats become integers that sort alike, and each row's number takes the place of their last
bits. Those are put back afterwards, and the few runs that differ only in them are sorted again.
"""

import numpy as np

from pureforest.kernels.growth.sorting import WIDEST_DIGIT, sort_keys
from pureforest.kernels.growth.structures import ITEM_MASK, RANK_SHIFT
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined, spliced

FEWEST_TO_PACK = 1 << 14
_STEPS_PER_ROW = 20
# So many rows' cells stay in the cache from being read to being written.
_BLOCK = 256
_MAGNITUDE = (1 << 63) - 1


def sort_floats(column: Array) -> tuple[Array, Floats]:
    """The order that sorts a column with no NaN, and its values in that order."""
    values = column.astype(np.float64)
    if len(values) < FEWEST_TO_PACK:
        order = values.argsort()
        return order, values.take(order)
    order, _, _ = _sort_packed(values, is_ranking=False)
    return order, values


def rank_floats(values: Floats) -> tuple[Array, Floats]:
    """Each row's dense rank, and the distinct values, which overwrite the contiguous `values`."""
    _, ranks, n_levels = _sort_packed(values, is_ranking=True)
    return ranks, values[:n_levels]


def _sort_packed(values: Floats, is_ranking: bool) -> tuple[Array, Array, int]:
    size, steps = len(values), _STEPS_PER_ROW * len(values)
    keys, row_mask = values.view(np.int64), (1 << size.bit_length()) - 1
    order, last_bits = np.empty(size, np.uint32), np.empty(size, np.uint32)
    _pack.sized(steps)(keys, row_mask, last_bits)
    keys.sort()
    spare, counters = np.empty(size, np.int64), np.empty(1 << WIDEST_DIGIT, np.int64)
    count = _unpack.sized(steps)(keys, row_mask, last_bits, order, is_ranking, spare, counters)
    return order, last_bits, count


@inlined
def _flipped(bits: int) -> int:
    """Negative floats grow downwards. Flipping them gives integers in order, and flips back."""
    return bits ^ (bits >> 63 & _MAGNITUDE)


@Kernel
def _pack(keys: Ints, row_mask: int, last_bits: Array) -> None:
    for row in range(len(keys)):
        key = _flipped(keys[row]) if keys[row] & _MAGNITUDE else 0  # -0.0 is 0.0.
        keys[row], last_bits[row] = key & ~row_mask | row, key & row_mask


@Kernel
def _unpack(
    keys: Ints,
    row_mask: int,
    last_bits: Array,
    order: Array,
    is_ranking: bool,
    spare: Ints,
    counters: Ints,
) -> int:
    """Turn sorted keys back into floats, and count those.

    In ranking each distinct one is kept once, and each row's rank replaces its `last_bits`. The
    order is not kept then, so most of its memory is never touched.
    """
    start = count = 0
    previous = _MAGNITUDE
    while start < len(keys):
        stop = _end_of_run(keys, min(start + _BLOCK, len(keys)) - 1, row_mask)
        block, rows = keys[start:stop], order[0 if is_ranking else start :]
        for i in range(len(block)):  # This loop does no more, so that cache misses overlap.
            rows[i] = row = block[i] & row_mask
            block[i] ^= row ^ wide(last_bits[at(row)])
        for i in range(1, len(block)):
            if block[i] < block[i - 1]:
                _sort_run(block, rows, i, row_mask, spare, counters)
        # In one loop, each row's rank would wait for the place of the value before it.
        rank, last = count - 1, previous
        for i in range(len(block) if is_ranking else 0):
            rank, last = rank + wide(block[i] != last), block[i]
            last_bits[rows[i]] = rank
        for i in range(len(block)):
            key = block[i]
            count, previous = count + wide(key != previous or not is_ranking), key
            keys[at(count - 1)] = _flipped(key)
        start = stop
    return count


@inlined
def _end_of_run(keys: Ints, inside: int, row_mask: int) -> int:
    stop = inside + 1
    while stop < len(keys) and keys[at(stop)] | row_mask == keys[at(inside)] | row_mask:
        stop += 1
    return stop


@spliced
def _sort_run(
    keys: Ints, rows: Array, inside: int, row_mask: int, spare: Ints, counters: Ints
) -> None:
    """Sort the keys around `inside` that differ from it only in their last bits, and their rows."""
    start, first_bits = inside, keys[at(inside)] & ~row_mask
    while start and keys[at(start - 1)] & ~row_mask == first_bits:
        start -= 1
    stop = _end_of_run(keys, inside, row_mask)
    for i in range(start, stop):
        keys[at(i)] = (keys[at(i)] & row_mask) << RANK_SHIFT | wide(rows[at(i)])
    sort_keys(keys[start:stop], spare, counters, wide(0), row_mask)
    for i in range(start, stop):
        keys[at(i)], rows[at(i)] = first_bits | keys[at(i)] >> RANK_SHIFT, keys[at(i)] & ITEM_MASK
