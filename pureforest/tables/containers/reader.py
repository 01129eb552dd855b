"""The one interface that every container gets. A column is read only when it is wanted."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from attrs import frozen
from toolz import frequencies

from pureforest.errors import DataError
from pureforest.records.columns import FEW_CELLS
from pureforest.records.dataset import Zeros
from pureforest.runtime.arrays import Array, Flags
from pureforest.tables.raw.columns import RawColumn, checked

T = TypeVar("T")

# A sparse table is encoded like any other, at a byte or more for each cell, zeros included.
MAX_SPARSE_CELLS = 2_000_000_000
MAX_SPARSE_COLUMNS = 2_000_000
_FEW_ROWS = 2000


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
        if self.keys:
            refuse_repeats(self.keys)

    def require_room(self, n_columns: int) -> None:
        """Refuse to read so many columns of a sparse table that they could not be held."""
        is_large = self.n_rows * n_columns > MAX_SPARSE_CELLS or n_columns > MAX_SPARSE_COLUMNS
        if self.left_out and is_large:
            raise DataError(
                f"This sparse table is too large: {self.n_rows:,} rows of {n_columns:,} columns "
                f"would be stored in full, zeros included. The limits are {MAX_SPARSE_CELLS:,} "
                f"cells and {MAX_SPARSE_COLUMNS:,} columns. Pass fewer rows or fewer columns."
            )

    @property
    def is_small(self) -> bool:
        """Whether its columns are best ranked together."""
        return self.n_rows <= _FEW_ROWS and self.n_rows * self.width <= FEW_CELLS

    def column(self, position: int, name: str) -> RawColumn:
        """A column, under the name that errors should call it."""
        return checked(name, self.read(position))


def once(make: Callable[[], T]) -> Callable[[], T]:
    """`functools.cache` with no arguments, and none of the microseconds that it takes to set up."""
    made: list[T] = []

    def get() -> T:
        if not made:
            made.append(make())
        return made[0]

    return get


def refuse_repeats(keys: Sequence[Hashable]) -> None:
    """Refuse column names that are not all different as text."""
    if len(set(map(str, keys))) < len(keys):
        name = next(name for name, count in frequencies(map(str, keys)).items() if count > 1)
        raise DataError(f"Two columns are named {name!r}. Rename or drop one of them.")
