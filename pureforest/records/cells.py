"""Rows in a model's own numbers, ready to be routed."""

from collections.abc import Iterable, Mapping

import numpy as np
from attrs import frozen

from pureforest.kernels.decimals import widened
from pureforest.records.schema import Schema
from pureforest.runtime.arrays import Array

UNSEEN = -1


@frozen(eq=False)
class Cells:
    """A matrix of rows by features, or just the columns that are needed, by feature position.

    Arrays may have any numeric type, and may be the caller's own. A category is its position
    among its feature's categories, or `UNSEEN`; a time is `values.to_number`; missing is NaN.
    A float32 stands for its decimal, unless `binary_float32`; `column` gives that as a float64.
    """

    n_rows: int
    n_features: int
    columns: Array | Mapping[int, Array]
    binary_float32: bool = False

    def column(self, feature: int) -> Array:
        source = self.columns
        return self.widened(source[feature] if isinstance(source, Mapping) else source[:, feature])

    def widened(self, array: Array) -> Array:
        """Some of the cells, with any float32 as the float64 that it stands for."""
        if self.binary_float32 and array.dtype.type is np.float32:
            return array.astype(np.float64)
        return widened(array)

    def part(self, rows: slice) -> "Cells":
        size, source = len(range(self.n_rows)[rows]), self.columns
        if isinstance(source, Mapping):
            source = {at: each[rows] for at, each in source.items()}
        else:
            source = source[rows]
        return Cells(size, self.n_features, source, self.binary_float32)


def still_complete(schema: Schema, cells: Cells, features: Iterable[int]) -> list[str]:
    """`schema.complete`, less those of `features` in which these rows have a gap."""
    gappy = {schema.names[each] for each in features if np.isnan(cells.column(each)).any()}
    return [name for name in schema.complete if name not in gappy]
