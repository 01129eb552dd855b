"""Sort a long column and learn its order at the speed of `sort`, a few times that of `argsort`.

Each row's number takes the place of its value's last bits, which are put back afterwards.
"""

import numpy as np

from pureforest.runtime.arrays import Array, Floats, spans

_PART = 1 << 16
_FEWEST_TO_PACK = 1 << 14


def parts_of(array: Array) -> list[slice]:
    """Slices that cover an array, so short that temporary arrays stay in the cache."""
    return [slice(start, min(start + _PART, len(array))) for start in range(0, len(array), _PART)]


def gathered(source: Array, places: Array, room: Array) -> Array:
    """Fill `room` with `source[places]`. Wrapping spares a check, and so lets reads overlap."""
    for part in parts_of(places):
        source.take(places[part], out=room[part], mode="wrap")
    return room


def sort_floats(column: Array) -> tuple[Array, Floats]:
    """The order that sorts a column with no NaN, and its values in that order."""
    values = column.astype(np.float64)
    return sorted_in_place(values), values


def sorted_in_place(values: Floats) -> Array:
    """Sort contiguous values, of which none is NaN, and give the order that does so."""
    if len(values) < _FEWEST_TO_PACK:
        order = values.argsort()
        values[:] = values.take(order)
        return order
    bits, row_bits = values.view(np.int64), (1 << len(values).bit_length()) - 1
    changes, order = np.empty(len(values), np.uint32), np.empty(len(values), np.uint32)
    for part in parts_of(bits):
        change = np.arange(part.start, part.stop)
        change ^= bits[part]
        change &= row_bits
        bits[part] ^= change
        changes[part] = change
    bits.sort()
    negative = bits[: bits.searchsorted(0)]
    negative[:] = negative[::-1]  # As integers, they sort from 0 downwards.
    for part in parts_of(bits):
        order[part] = rows = bits[part] & row_bits
        bits[part] ^= changes.take(rows, mode="wrap")
    _finish_sorting(order, values, row_bits)
    return order


def _finish_sorting(order: Array, values: Floats, row_bits: int) -> None:
    """Sort the runs of values that differ only in the bits that were given up."""
    runs = np.unique(values[1:][values[1:] < values[:-1]].view(np.int64) & ~row_bits)
    ends = np.sort(np.stack([runs, runs | row_bits]).view(np.float64), axis=0)
    starts = values.searchsorted(ends[0])
    places = np.unique(spans(starts, values.searchsorted(ends[1], "right") - starts))
    sources = places[values[places].argsort()]
    order[places], values[places] = order[sources], values[sources]
