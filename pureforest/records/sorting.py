"""Sort a column of floats and learn its order."""

import numpy as np

from pureforest.kernels.argsorting import packed_keys, sort_packed
from pureforest.runtime.arrays import Array, Floats

_WORTH_PACKING = 10_000


def sort_floats(column: Floats) -> tuple[Array, Floats]:
    """The order that sorts a column with no NaN, and its values in that order."""
    if len(column) >= _WORTH_PACKING:
        return sort_packed(*packed_keys(np.ascontiguousarray(column)))
    order = column.argsort()
    return order, column.take(order)
