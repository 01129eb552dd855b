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
    A narrow float stands for its decimal, which is what `column` gives.
    """

    n_rows: int
    n_features: int
    columns: Array | Mapping[int, Array]

    def column(self, feature: int) -> Array:
        if isinstance(self.columns, Mapping):
            return widened(self.columns[feature])
        return widened(self.columns[:, feature])

    def part(self, rows: slice) -> "Cells":
        size, source = len(range(self.n_rows)[rows]), self.columns
        if isinstance(source, Mapping):
            return Cells(size, self.n_features, {at: each[rows] for at, each in source.items()})
        return Cells(size, self.n_features, source[rows])


def still_complete(schema: Schema, cells: Cells, features: Iterable[int]) -> list[str]:
    """`schema.complete`, less those of `features` in which these rows have a gap."""
    gappy = {schema.names[each] for each in features if np.isnan(cells.column(each)).any()}
    return [name for name in schema.complete if name not in gappy]
