"""Names for the array types that kernels exchange, and two casts that they lean on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Narrow integers overflow differently compiled and interpreted, so kernels widen what they load.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]
# An unsigned index spares compiled code the check for counting from the end.
at: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

_PART = 1 << 16


def read_only(array: Array) -> Array:
    """A view that refuses writes. Kernel inputs are passed so, for one compiled signature."""
    view = array.view()
    view.setflags(False)  # type: ignore[call-arg]  # By name, `write` takes twice as long.
    return view


def positive(array: Array) -> Ints:
    """Where an array is above 0. Comparing first is several times quicker than `flatnonzero`."""
    return (array > 0).nonzero()[0]


def joined(parts: Sequence[Array]) -> Array:
    """A new array of the parts end to end. Records are copied whole, not field by field."""
    flat = np.concatenate([part.view(np.uint8) for part in parts])
    return flat.view(parts[0].dtype)


def parts_of(array: Array) -> list[slice]:
    """Slices that cover an array, so short that temporary arrays stay in the cache."""
    return [slice(start, start + _PART) for start in range(0, len(array), _PART)]


def gathered(source: Array, places: Array, room: Array) -> Array:
    """Fill `room` with `source[places]`. Wrapping spares a check, and so lets reads overlap."""
    for part in parts_of(places):
        source.take(places[part], out=room[part], mode="wrap")
    return room


def spans(starts: Array, lengths: Array) -> Ints:
    """Every index in each of several ranges, end to end.

    >>> spans(np.array([5, 0]), np.array([2, 3]))
    array([5, 6, 0, 1, 2])
    """
    before = offsets(lengths)
    indices: Ints = (starts - before[:-1]).repeat(lengths) + np.arange(before[-1])
    return indices


def offsets(lengths: Array) -> Ints:
    """Where each of several runs starts when they are laid end to end, and where the last stops.

    >>> offsets(np.array([2, 3]))
    array([0, 2, 5])
    """
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, 0, np.int64, starts[1:])
    return starts


def followed(link: Ints) -> Ints:
    """Where each chain of links ends, in a node that links to itself."""
    while not np.array_equal(further := link[link], link):
        link = further
    return link
