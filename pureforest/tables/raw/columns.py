"""The three forms that a column takes once it has left its container.

`Numbers` and `Times` are arrays. All else is `Coded`, so that each rule about cells runs once per
distinct value rather than once per row.
"""

import reprlib
import struct
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from itertools import compress, count
from types import NoneType
from typing import Any, Literal, NoReturn, cast

import numpy as np
from attrs import evolve, frozen

from pureforest.errors import DataError
from pureforest.kernels.decimals import NARROW_FLOATS
from pureforest.kernels.ranking import dense_ranks
from pureforest.runtime.arrays import Array, Flags, Floats, Ints
from pureforest.tables.raw.canonical import (
    CELL_TYPES,
    EXACT_INTEGERS,
    Cell,
    TimeKind,
    TimeValue,
    canonical,
    is_float32,
    ticks_of,
)

Declared = Literal["category", "ordinal"]

NO_TIME = np.iinfo(np.int64).min
_FLOAT_TYPES = frozenset({float, np.float64})
_INTEGER_TYPES = frozenset({int, np.int64, np.int32, np.uint8})
_NUMBER_TYPES = _FLOAT_TYPES | _INTEGER_TYPES


@frozen(eq=False)
class Numbers:
    """Integers, or floats with NaN for a missing cell. The array may be the caller's own.

    `decimals` flags any rows, or all, in which the decimal of a float32 has taken its place.
    """

    stored: Array
    decimals: Flags | bool = False

    def __len__(self) -> int:
        return len(self.stored)


@frozen(eq=False)
class Times:
    """Counts of a unit that is `nanoseconds` long, with `NO_TIME` for a missing cell."""

    ticks: Array
    nanoseconds: int
    kind: TimeKind
    zone: str | None = None

    def __len__(self) -> int:
        return len(self.ticks)

    @cached_property
    def numbers(self) -> Floats:
        """Whole microseconds, with NaN for a missing cell."""
        finer = self.nanoseconds < 1000
        numbers = (self.ticks // 1000) * 1.0 if finer else self.ticks * (self.nanoseconds / 1000)
        return np.where(self.ticks == NO_TIME, np.nan, numbers)


@frozen(eq=False)
class Coded:
    """Row i holds `values[codes[i]]`. A value may be listed twice, or be in no row.

    `declared` is set if the container's own type says that these are categories. `decimals` is as
    in `Numbers`.
    """

    codes: Array
    values: Sequence[Cell]
    declared: Declared | None = None
    decimals: Flags | bool = False

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def counts(self) -> Ints:
        """How many rows hold each of `values`."""
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def is_present(self) -> Flags:
        """Which of `values` some row holds, the missing one aside."""
        flags: Flags = (self.counts > 0) & [value is not None for value in self.values]
        return flags

    @cached_property
    def present(self) -> list[Any]:
        return [each for each in compress(self.values, self.counts.tolist()) if each is not None]

    def map(self, convert: Callable[[Any], Cell]) -> "Coded":
        """The column with each value converted. Missing cells stay missing."""
        values = [None if each is None else convert(each) for each in self.values]
        return Coded(self.codes, values, self.declared)


RawColumn = Numbers | Times | Coded


def refuse_row(name: str, column: RawColumn, row: int, complaint: str) -> NoReturn:
    """Raise an error that says where a cell is, what it holds and what is wrong with that."""
    column = coded(column)
    cell = column.values[column.codes[row]]
    shown = "a missing value" if cell is None else reprlib.repr(cell)
    raise DataError(f"Column {name!r} has {shown} in row {row}{complaint}")


def refuse_cells(name: str, column: Coded, is_faulty: Callable[[Any], bool], why: str) -> None:
    """Refuse the first row that holds a faulty value, if one does."""
    flags = list(map(is_faulty, column.values))
    if any(flags) and column.counts[flags].any():
        refuse_row(name, column, int(np.take(flags, column.codes).argmax()), why)


def checked(name: str, column: RawColumn) -> RawColumn:
    """The column, unless it holds something that is not a `Cell`."""
    if isinstance(column, Coded) and not CELL_TYPES.issuperset(map(type, column.values)):
        complaint = ". A cell must be one number, text, boolean, date, time or duration."
        refuse_cells(name, column, lambda cell: type(cell) not in CELL_TYPES, complaint)
    return column


def dictionary(codes: Array, values: Collection[Any], declared: Declared | None = None) -> Coded:
    """A `Coded` column of values in any library's types."""
    plain = {str, int, bool, NoneType}.issuperset(map(type, values))
    return Coded(codes, list(values if plain else map(canonical, values)), declared)


def coded(column: RawColumn) -> Coded:
    """Any column as its distinct values, which stay exact."""
    if isinstance(column, Coded):
        return column
    if isinstance(column, Times):
        ticks, codes = np.unique(column.ticks, return_inverse=True)
        times = [
            None
            if each == NO_TIME
            else TimeValue(column.kind, each * column.nanoseconds, column.zone)
            for each in ticks.tolist()
        ]
        return Coded(codes, times)
    codes, levels = dense_ranks(column.stored)
    if column.stored.dtype.kind == "f":
        return Coded(codes, [*levels.tolist(), None])
    if are_exact(levels):
        return Coded(codes, levels.astype(np.int64).tolist())
    integers, codes = np.unique(column.stored, return_inverse=True)
    return Coded(codes, integers.tolist())


def cells_of(column: RawColumn) -> list[Cell]:
    """Each row's cell."""
    column = coded(column)
    return [column.values[code] for code in column.codes.tolist()]


def are_alike(first: RawColumn, second: RawColumn) -> bool:
    """Whether two columns from the same kind of container hold the same cells."""
    first, second = coded(first), coded(second)
    return first.values == second.values and np.array_equal(first.codes, second.codes)


def are_exact(levels: Floats) -> bool:
    """Whether ascending floats lie where each integer has a float to itself."""
    return not len(levels) or bool(levels[0] > -EXACT_INTEGERS and levels[-1] < EXACT_INTEGERS)


def holds_float32(column: RawColumn) -> bool:
    """Whether the column's type is float32."""
    return isinstance(column, Numbers) and column.stored.dtype.type is np.float32


def column_of_array(array: Array, gaps: Flags | None = None) -> RawColumn:
    """A 1-D NumPy array as a column. Cells flagged in `gaps`, or masked, are missing."""
    if type(array) is not np.ndarray:
        array, gaps = np.asarray(array), np.ma.getmaskarray(array) if gaps is None else gaps
    if gaps is not None and gaps.any():
        return with_gaps(column_of_array(array), gaps)
    kind = array.dtype.kind
    if kind in "iuf":
        is_odd = kind == "f" and array.itemsize not in (4, 8)
        if array.dtype.isnative and not is_odd:
            return Numbers(array)
        return Numbers(array.astype(np.float64 if is_odd else array.dtype.newbyteorder("=")))
    if kind == "b":
        return Coded(array.astype(np.uint8), (False, True))
    if kind in "mM":
        return Times(*ticks_of(array), "timestamp" if kind == "M" else "duration")
    return column_of_cells(array.tolist())


def with_gaps(column: RawColumn, gaps: Flags) -> RawColumn:
    """The column with the flagged cells missing."""
    if isinstance(column, Times):
        return Times(np.where(gaps, NO_TIME, column.ticks), column.nanoseconds, column.kind)
    if isinstance(column, Numbers):
        floats = np.where(gaps, np.nan, column.stored)
        if column.stored.dtype.kind == "f" or not _any_inexact(floats):
            return Numbers(floats)
    column = coded(column)
    return Coded(np.where(gaps, np.intp(len(column.values)), column.codes), [*column.values, None])


def _any_inexact(floats: Floats) -> bool:
    return bool(np.count_nonzero(np.abs(floats) >= EXACT_INTEGERS))


def column_of_cells(cells: Sequence[Any]) -> RawColumn:
    """A list of Python objects as a column."""
    types = set(map(type, cells))
    if any(map(is_float32, types)):
        if types - {NoneType} == NARROW_FLOATS:
            return column_of_array(np.array(cells, np.float32))
        narrow = [is_float32(type(each)) for each in cells]
        wide = [canonical(each) if flag else each for each, flag in zip(cells, narrow, strict=True)]
        return evolve(cast("Numbers | Coded", column_of_cells(wide)), decimals=np.array(narrow))
    if types - {NoneType} <= _NUMBER_TYPES and (numbers := _numbers(cells, types)) is not None:
        return numbers
    if len(types - {str, NoneType}) > 1:
        # Hashing would merge True with 1, and let the order of the rows decide between them.
        keys: Sequence[Any] = list(zip(map(type, cells), cells, strict=True))
    else:
        keys = cells
    try:
        code_of = dict(zip(dict.fromkeys(keys), count()))
    except TypeError:  # Some cell cannot be hashed; `checked` will say which.
        return dictionary(np.arange(len(cells)), cells)
    codes = np.fromiter(map(code_of.__getitem__, keys), np.intp, len(keys))
    return dictionary(codes, code_of if keys is cells else [cell for _, cell in code_of])


def _numbers(cells: Sequence[Any], types: set[type]) -> Numbers | None:
    """The cells as an array, unless that would round an integer."""
    try:
        if NoneType in types:
            floats = np.array(cells, np.float64)
        else:  # Quicker than NumPy's own conversion.
            floats = np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
    except (OverflowError, struct.error):
        return None
    if types & _INTEGER_TYPES and _any_inexact(floats):
        return None
    return Numbers(floats.astype(np.int64) if types <= _INTEGER_TYPES else floats)
