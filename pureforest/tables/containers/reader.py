"""The one interface that every container gets. A column is read only when it is wanted."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from attrs import frozen
from toolz import frequencies

from pureforest.errors import DataError
from pureforest.kernels.decimals import widened
from pureforest.records.dataset import Zeros
from pureforest.runtime.arrays import Array, Flags
from pureforest.tables.raw.canonical import EXACT_INTEGERS
from pureforest.tables.raw.columns import RawColumn, checked

# A sparse table is encoded like any other, at a byte or more for each cell, zeros included.
MAX_SPARSE_CELLS = 2_000_000_000
MAX_SPARSE_COLUMNS = 2_000_000
# Up to here, the calls for each column take longer than its cells do.
_FEW_ROWS, _FEW_CELLS = 2000, 50_000


@frozen(eq=False)
class TableReader:
    """A table's shape, its own keys for its columns if it has any, and ways to read it."""

    n_rows: int
    width: int
    keys: Sequence[Hashable] | None
    read: Callable[[int], RawColumn]
    # Whether a column's type alone says that it holds numbers.
    holds_numbers: Callable[[int], bool] = lambda position: False
    # All the cells as one numeric array, if they can be had that way cheaply.
    matrix: Callable[[], Array | None] = lambda: None
    # For a table that is or was sparse, which rows of a column hold no cell.
    left_out: Callable[[int], Flags] | None = None
    zeros: Callable[[], Zeros] = lambda: "stored"

    def __attrs_post_init__(self) -> None:
        refuse_repeats(self.keys or ())

    def require_room(self, n_columns: int) -> None:
        """Refuse to read so many columns of a sparse table that they could not be held."""
        is_large = self.n_rows * n_columns > MAX_SPARSE_CELLS or n_columns > MAX_SPARSE_COLUMNS
        if self.left_out and is_large:
            raise DataError(
                f"This sparse table is too large: {self.n_rows:,} rows of {n_columns:,} columns "
                f"would be stored in full, zeros included. The limits are {MAX_SPARSE_CELLS:,} "
                f"cells and {MAX_SPARSE_COLUMNS:,} columns. Pass fewer rows or fewer columns."
            )

    def few_numbers(self, positions: list[int]) -> tuple[Array, bool] | None:
        """These columns as the rows of a float64 matrix, if the table is small and they are all
        ordinary numbers: none is infinite, or so large that it may have been rounded. With them,
        whether they were float32."""
        is_small = self.n_rows <= _FEW_ROWS and self.n_rows * self.width <= _FEW_CELLS
        if not (is_small and positions and all(map(self.holds_numbers, positions))):
            return None
        if (matrix := self.matrix()) is None:
            return None
        numbers = widened(matrix.T[positions]).astype(np.float64, copy=False)
        is_float32 = matrix.dtype.type is np.float32
        return None if (np.abs(numbers) >= EXACT_INTEGERS).any() else (numbers, is_float32)

    def column(self, position: int, name: str) -> RawColumn:
        """A column, under the name that errors should call it."""
        return checked(name, self.read(position))


def refuse_repeats(keys: Sequence[Hashable]) -> None:
    """Refuse column names that are not all different as text."""
    if len(set(map(str, keys))) < len(keys):
        name = next(name for name, count in frequencies(map(str, keys)).items() if count > 1)
        raise DataError(f"Two columns are named {name!r}. Rename or drop one of them.")
