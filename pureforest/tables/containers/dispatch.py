"""Recognise the containers that tables, columns and rows come in."""

import os
import struct
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import reduce
from itertools import chain, islice
from operator import attrgetter, iadd, itemgetter
from typing import Any

import numpy as np
from toolz import unique

from pureforest.errors import DataError
from pureforest.kernels.decimals import NARROW_FLOATS
from pureforest.records.dataset import Zeros
from pureforest.runtime.arrays import Array, Flags
from pureforest.tables.containers.dataframes import frame_table, series_column
from pureforest.tables.containers.reader import TableReader, once, refuse_repeats
from pureforest.tables.raw.canonical import is_from
from pureforest.tables.raw.columns import (
    Numbers,
    RawColumn,
    cells_of,
    column_of_array,
    column_of_cells,
)

_KINDS = "a dataframe, a 2-D array, a list of rows, a list of dicts or a dict of columns"
_ONE_ROW = "For a single row, use classify_one or predict_one, or put the row in a list."
_NOT_NUMBERS = (TypeError, ValueError, ArithmeticError, struct.error)
_CELLS_AT_ONCE = 4096


def table_of(source: Any) -> TableReader:
    """Any of the containers that pureforest takes."""
    if isinstance(source, np.ndarray):
        return _of_array(source)
    if isinstance(source, (list, tuple)):
        return _of_rows(source)
    if table := frame_table(source):
        return table
    if isinstance(source, Mapping) and not hasattr(source, "tocsc"):  # A dok_array is a dict.
        return _of_columns(source)
    if is_from(source, "scipy.sparse", "sparray", "spmatrix"):
        return _of_sparse(source)
    if isinstance(source, TableReader):
        return source
    if isinstance(source, str | bytes | os.PathLike):
        raise DataError(f"A table must be {_KINDS}. Read a file with pandas or polars first.")
    return _of_anything_else(source)


def _of_anything_else(source: Any) -> TableReader:
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise DataError(
            f"This {type(source).__name__} is lazy. Compute it first, with .collect(), .compute() "
            "or .df(); for a Dask table too large for that, see pureforest.dask."
        )
    if isinstance(frame, nw.DataFrame):
        return table_of(frame.to_native() if frame is source else frame.to_arrow())
    if hasattr(source, "__array__"):
        return _of_array(np.asarray(source))
    if isinstance(source, Iterable) and not isinstance(source, Set):
        return _of_rows(list(source))
    raise DataError(f"A table must be {_KINDS}; got {type(source).__name__}.")


def _of_array(array: Array) -> TableReader:
    if array.ndim == 1 and (names := array.dtype.names):
        return _of_columns({name: array[name] for name in names})
    if array.ndim == 1 and (array.dtype.kind == "O" or not len(array)):
        return _of_rows(array.tolist())
    if array.ndim != 2:
        advice = f" {_ONE_ROW} For a single column, reshape(-1, 1)." if array.ndim == 1 else ""
        raise DataError(f"An array of rows must be 2-D; this has shape {array.shape}.{advice}")
    if type(array) is not np.ndarray and not np.ma.is_masked(array):
        array = np.asarray(array)
    is_numeric = array.dtype.kind in "iuf" and type(array) is np.ndarray
    return TableReader(
        len(array),
        array.shape[1],
        None,
        lambda position: column_of_array(array[:, position]),
        lambda position: is_numeric,
        lambda: array if is_numeric else _objects_as_floats(array),
    )


def _objects_as_floats(array: Array) -> Array | None:
    with suppress(*_NOT_NUMBERS):
        if array.dtype.kind == "O" and type(array) is np.ndarray and _are_numbers(array.flat):
            return array.astype(np.float64)
    return None


@np.errstate(all="ignore")
def _are_numbers(cells: Iterable[Any]) -> bool:
    """Whether all the cells are Python's own numbers. Adding them up is the quickest check."""
    return type(sum(cells, 0.0)) is float


def _of_sparse(matrix: Any) -> TableReader:
    if matrix.ndim != 2:
        raise DataError(f"A sparse table must be 2-D; this has shape {matrix.shape}.")
    by_column = once(matrix.tocsc)

    def read(position: int) -> RawColumn:
        return column_of_array(by_column()[:, position : position + 1].toarray().ravel())

    def left_out(position: int) -> Flags:
        flags, (start, stop) = np.ones(n_rows, bool), by_column().indptr[position : position + 2]
        flags[by_column().indices[start:stop]] = False
        return flags

    def zeros() -> Zeros:
        return "left out" if by_column().data.all() else "both"

    n_rows, width = matrix.shape
    is_numeric = matrix.dtype.kind in "iuf"
    return TableReader(
        n_rows, width, None, read, lambda _: is_numeric, left_out=left_out, zeros=zeros
    )


def _of_columns(source: Mapping[Any, Any]) -> TableReader:
    keys = list(source)
    columns = [sized_cells(f"Column {key!r}", source[key], f" {_ONE_ROW}")[0] for key in keys]
    n_rows = len(columns[0]) if columns else 0
    for key, column in zip(keys, columns, strict=True):
        if len(column) != n_rows:
            raise DataError(
                f"The columns are ragged: {key!r} has {len(column):,} rows, "
                f"but {keys[0]!r} has {n_rows:,}."
            )
    return TableReader(n_rows, len(keys), keys, lambda position: column_of(columns[position]))


def sized_cells(subject: str, cells: Any, advice: str = "") -> tuple[Any, Hashable]:
    """A run of cells in a form that has a length and that `column_of` reads, and its own name."""
    if isinstance(cells, (str, bytes, Mapping, Set)) or not isinstance(cells, Iterable):
        raise DataError(f"{subject} must be a sequence of cells; got {cells!r:.60}.{advice}")
    shape: tuple[int, ...] = getattr(cells, "shape", (0,))
    if len(shape) == 2 and shape[1] == 1:
        table = table_of(cells)
        return table.read(0), table.keys[0] if table.keys else None
    if len(shape) != 1:
        raise DataError(f"{subject} must have one cell for each row; it has shape {shape}.")
    return cells if hasattr(cells, "__len__") else list(cells), getattr(cells, "name", None)


def column_of(cells: Any) -> RawColumn:
    """What `sized_cells` gave, as a column."""
    if isinstance(cells, np.ndarray):
        return column_of_array(cells)
    if isinstance(cells, list | tuple):
        return column_of_cells(cells)
    if isinstance(cells, RawColumn):
        return cells
    if (column := series_column(cells)) is not None:
        return column
    if is_from(cells, "narwhals", "Series"):
        return column_of(cells.to_native())
    return column_of(np.asarray(cells) if hasattr(cells, "__array__") else list(cells))


def plain_row(row: Any, number: int = 0) -> dict[Any, Any] | Sequence[Any]:
    """A row as a dict if its cells have names, and otherwise as a list or tuple."""
    if type(row) is dict or type(row) is list or type(row) is tuple:
        return row
    if isinstance(row, Mapping):
        return dict(row)
    if is_from(row, "pandas", "Series"):
        refuse_repeats(keys := row.index.tolist())
        is_narrow = row.dtype.kind == "f" and row.dtype != float
        return dict(zip(keys, _series_cells(row) if is_narrow else row.tolist(), strict=True))
    if is_from(row, "sqlite3", "Row"):
        refuse_repeats(keys := row.keys())
        return dict(zip(keys, row, strict=True))
    if is_from(row, "polars", "Series") and row.dtype.is_float():
        return _series_cells(row)
    if names := row.dtype.names if isinstance(row, np.void) else getattr(row, "_fields", None):
        return dict(zip(names, row, strict=True))
    is_flat = len(getattr(row, "shape", (0,))) == 1
    if is_flat and isinstance(row, np.ndarray) and row.dtype.kind not in "mM":
        return list(row if row.dtype.type in NARROW_FLOATS else row.tolist())
    if is_flat and isinstance(row, Iterable) and not isinstance(row, str | bytes | Set):
        return list(row)
    advice = "" if hasattr(row, "shape") and row.shape else f" {_ONE_ROW}"
    raise DataError(
        f"A row must be a mapping or a flat sequence of cells, but row {number} is "
        f"{type(row).__name__} {row!r:.60}.{advice}"
    )


def _series_cells(series: Any) -> Sequence[Any]:
    """A Series of floats as a list, in which a float32 is still one and `None` is missing."""
    column = column_of(series)
    if isinstance(column, Numbers) and column.stored.dtype.type in NARROW_FLOATS:
        return [each if each == each else None for each in column.stored]
    return cells_of(column)


def _of_rows(rows: Sequence[Any]) -> TableReader:
    types = set(map(type, rows))
    if len(types) == 1 and issubclass(kind := next(iter(types)), tuple):
        return _of_sequences(rows, getattr(kind, "_fields", None))
    if types == {np.ndarray} and _can_be_stacked(rows):
        return _of_array(_stacked(rows))
    if not types <= {dict, list, tuple}:
        if all(hasattr(kind, "tocsc") for kind in types):
            stack = sys.modules["scipy.sparse"].vstack
            return _of_sparse(stack([row.reshape(1, -1) for row in rows]))
        rows = [plain_row(row, number) for number, row in enumerate(rows)]
        types = set(map(type, rows))
    if dict not in types:
        return _of_sequences(rows, None)
    if len(types) > 1:
        is_named = [type(row) is dict for row in rows]
        odd = is_named.index(not is_named[0])
        raise DataError(f"Of rows 0 and {odd}, only one names its cells. All must, or none.")
    return _of_dicts(rows)


def _can_be_stacked(rows: Sequence[Array]) -> bool:
    traits = ("ndim", "size", "dtype")
    alike = all(len(set(map(attrgetter(trait), rows))) == 1 for trait in traits)
    return alike and rows[0].ndim == 1 and rows[0].dtype.kind in "iuf"


def _stacked(rows: Sequence[Any]) -> Array:
    try:
        return np.frombuffer(b"".join(rows), rows[0].dtype).reshape(len(rows), rows[0].size)
    except TypeError:  # Joining is quicker, but only for rows that each lie in one piece.
        return np.array(rows)


def _of_sequences(rows: Sequence[Sequence[Any]], keys: Sequence[str] | None) -> TableReader:
    width = len(rows[0]) if rows else 0
    if len(set(map(len, rows))) > 1:
        odd = next(number for number, row in enumerate(rows) if len(row) != width)
        raise DataError(
            f"The rows are ragged: row {odd} has {len(rows[odd])} cells, but row 0 has {width}. "
            "Write None for a missing cell."
        )
    cells = once(lambda: reduce(iadd, rows, list[Any]()))
    return TableReader(
        len(rows),
        width,
        keys,
        lambda position: column_of_cells(cells()[position::width]),
        matrix=lambda: _float_matrix(rows, len(rows), width),
    )


def _float_matrix(rows: Iterable[Iterable[Any]], n_rows: int, width: int) -> Array | None:
    """Rows of nothing but Python numbers as a matrix, a few at a time to stay in the cache."""
    matrix, step = np.empty((n_rows, width)), 1 + _CELLS_AT_ONCE // (width + 1)
    remaining = iter(rows)
    try:
        for first in range(0, n_rows, step):
            cells: list[Any] = reduce(iadd, islice(remaining, step), [])
            if not _are_numbers(cells):
                return None
            packed = struct.Struct(f"{len(cells)}d").pack(*cells)
            matrix[first : first + step] = np.frombuffer(packed).reshape(-1, width)
    except _NOT_NUMBERS:
        return None
    return matrix


def _of_dicts(rows: Sequence[dict[Any, Any]]) -> TableReader:
    keys = list(rows[0])
    alike = reduce(iadd, rows, list[Any]()) == keys * len(rows)
    if not alike:
        # The commonest order of keys leads, so that the order of the rows decides nothing.
        orders = Counter(map(tuple, rows))
        keys = list(unique(chain(*sorted(orders, key=lambda each: (-orders[each], repr(each))))))

    def matrix() -> "Array | None":
        return _float_matrix(map(dict.values, rows), len(rows), len(keys)) if alike else None

    def read(position: int) -> RawColumn:
        key = keys[position]
        try:
            return column_of_cells(list(map(itemgetter(key), rows)))
        except KeyError:
            odd = next(number for number, row in enumerate(rows) if key not in row)
            raise DataError(
                f"The rows are ragged: row {odd} has no key {key!r}. Write None for a missing cell."
            ) from None

    return TableReader(len(rows), len(keys), keys, read, matrix=matrix)
