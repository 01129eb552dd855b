"""Tables of pandas, polars and Arrow. Each library hashes its own text, far faster than Python."""

from contextlib import suppress
from threading import Lock
from typing import Any

import numpy as np

from pureforest.kernels.decimals import NARROW_FLOATS
from pureforest.runtime.arrays import Array, offsets
from pureforest.tables.containers.reader import TableReader, once
from pureforest.tables.raw.canonical import is_from, ticks_of, zone_name
from pureforest.tables.raw.columns import (
    Coded,
    Declared,
    RawColumn,
    Times,
    cells_of,
    column_of_array,
    column_of_cells,
    dictionary,
)

# pandas takes as long to hand over a column as to copy some thousands of cells.
_ROWS_CHEAPER_TO_COPY = 2000
# polars plans a query for each step of numbering its texts.
_ROWS_CHEAPER_TO_LIST = 2000


def frame_table(frame: Any) -> TableReader | None:
    """A table of one of these libraries; `None` for anything else."""
    if is_from(frame, "pandas", "DataFrame"):
        return _pandas_table(frame)
    if is_from(frame, "polars", "DataFrame"):
        return _polars_table(frame)
    if is_from(frame, "pyarrow", "RecordBatchReader"):
        frame = frame.read_all()
    return _arrow_table(frame) if is_from(frame, "pyarrow", "Table", "RecordBatch") else None


def series_column(cells: Any) -> RawColumn | None:
    """A column of one of these libraries; `None` for anything else."""
    is_pandas_array = is_from(cells, "pandas.api.extensions", "ExtensionArray")
    if is_pandas_array or is_from(cells, "pandas", "Series", "Index"):
        return _pandas_column(cells)
    if is_from(cells, "polars", "Series"):
        return _polars_column(cells)
    return _arrow_column(cells) if is_from(cells, "pyarrow", "Array", "ChunkedArray") else None


def _pandas_table(frame: Any) -> TableReader:
    keys = frame.columns.tolist()
    dtypes = once(lambda: frame.dtypes.tolist())
    lock = Lock()

    def read(position: int) -> RawColumn:
        with lock:  # Looking up a key fills a cache in pandas that threads would race for.
            series = frame[keys[position]]
        return _pandas_column(series)

    def matrix() -> "Array | None":
        if len(frame) > _ROWS_CHEAPER_TO_COPY:
            return None
        kinds = set(dtypes())
        if not all(isinstance(each, np.dtype) and each.kind in "iuf" for each in kinds):
            return None
        if len(kinds) == 1:
            return np.asarray(frame.to_numpy())
        is_wide = NARROW_FLOATS.isdisjoint(each.type for each in kinds)
        return frame.to_numpy(np.float64) if is_wide else None

    return TableReader(
        len(frame),
        len(keys),
        keys,
        read,
        lambda position: dtypes()[position].kind in "iuf",
        matrix,
    )


def _polars_table(frame: Any) -> TableReader:
    return TableReader(
        frame.height,
        frame.width,
        frame.columns,
        lambda position: _polars_column(frame.to_series(position)),
        lambda position: frame.to_series(position).dtype.is_numeric(),
    )


def _arrow_table(frame: Any) -> TableReader:
    import pyarrow as pa

    def holds_numbers(position: int) -> bool:
        kind = frame.field(position).type
        return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))

    return TableReader(
        frame.num_rows,
        frame.num_columns,
        frame.schema.names,
        lambda position: _arrow_column(frame.column(position)),
        holds_numbers,
    )


def _pandas_column(series: Any) -> RawColumn:
    """A pandas Series, Index or array as a column."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return column_of_array(np.asarray(series))
    array = getattr(series, "array", series)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.add(array.codes, 1, dtype=np.intp)
        declared: Declared = "ordinal" if dtype.ordered else "category"
        return dictionary(codes, [None, *_pandas_cells(dtype.categories)], declared)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Times(*ticks_of(array.tz_convert(None).to_numpy()), "timestamp", zone_name(dtype.tz))
    if isinstance(dtype, pd.PeriodDtype):
        return column_of_array(array.start_time.to_numpy())
    if isinstance(dtype, pd.SparseDtype) and dtype.kind == "f":
        return column_of_array(np.asarray(array, dtype.subtype))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return _arrow_column(array.__arrow_array__())
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        return column_of_array(array.to_numpy(dtype.type, na_value=dtype.type(0)), array.isna())
    cells = np.asarray(array)
    return _pandas_objects(cells) if cells.dtype.kind == "O" else column_of_array(cells)


def _pandas_cells(series: Any) -> list[Any]:
    """An Index as a list, in which narrow floats are their decimals."""
    is_narrow = series.dtype.kind == "f" and series.dtype != np.float64
    return cells_of(_pandas_column(series)) if is_narrow else list(series.tolist())


def _pandas_objects(cells: Any) -> RawColumn:
    import pandas as pd

    with suppress(TypeError):
        # Given nothing but text, pandas would hash C strings, which end at the first NUL.
        codes, distinct = pd.factorize(np.append(cells, np.array(None)))
        if {str}.issuperset(map(type, distinct)):
            return Coded(codes[:-1] + 1, [None, *distinct])
    return column_of_cells(cells.tolist())


def _polars_column(series: Any) -> RawColumn:
    """A polars Series as a column."""
    import polars as pl

    dtype = series.dtype
    if dtype.is_float():
        return column_of_array(series.to_numpy())
    series = series.alias("")  # polars would take a name such as "^a$" for a pattern.
    if dtype == pl.Enum:
        return _polars_enum(series, "ordinal")
    if dtype == pl.String and len(series) <= _ROWS_CHEAPER_TO_LIST:
        return column_of_cells(series.to_list())
    if dtype in (pl.String, pl.Categorical):
        text = series.cast(pl.String)
        as_enum = text.cast(pl.Enum(text.unique().drop_nulls()))
        return _polars_enum(as_enum, None if dtype == pl.String else "category")
    if dtype == pl.Time:
        return Times(*ticks_of(series.to_physical().cast(pl.Duration("ns")).to_numpy()), "time")
    if dtype == pl.Datetime:
        return Times(*ticks_of(series.to_numpy()), "timestamp", zone_name(dtype.time_zone))
    if dtype.is_temporal():
        return column_of_array(series.to_numpy())
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        if not series.null_count():
            return column_of_array(series.to_numpy())
        filled = series.fill_null(strategy="zero")
        return column_of_array(filled.to_numpy(), series.is_null().to_numpy())
    return column_of_cells(series.to_list())


def _polars_enum(series: Any, declared: Declared | None) -> Coded:
    import polars as pl

    values = series.dtype.categories.to_list()
    codes = series.to_physical().cast(pl.Int64).fill_null(len(values)).to_numpy()
    return Coded(codes, [*values, None], declared)


def _arrow_column(array: Any) -> RawColumn:
    """An Arrow Array or ChunkedArray as a column."""
    import pyarrow as pa

    kind, types = array.type, pa.types
    if types.is_floating(kind) or types.is_date(kind) or types.is_duration(kind):
        return column_of_array(array.to_numpy(zero_copy_only=False))
    if types.is_dictionary(kind):
        return _arrow_dictionary(array, "ordinal" if kind.ordered else "category")
    if types.is_string_view(kind):
        array = array.cast(pa.large_string())
    if array.type in (pa.string(), pa.large_string()):
        return _arrow_dictionary(array.dictionary_encode(), None)
    if types.is_time(kind):
        elapsed = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        return Times(*ticks_of(np.asarray(elapsed)), "time")
    if types.is_timestamp(kind):
        return Times(*ticks_of(np.asarray(array)), "timestamp", zone_name(kind.tz))
    if types.is_integer(kind) or types.is_boolean(kind):
        if not array.null_count:
            return column_of_array(np.asarray(array))
        filled = array.fill_null(pa.scalar(0).cast(kind))
        return column_of_array(np.asarray(filled), np.asarray(array.is_null()))
    return column_of_cells(array.to_pylist())


def _arrow_dictionary(array: Any, declared: Declared | None) -> Coded:
    import pyarrow as pa

    if isinstance(array, pa.ChunkedArray):
        if any(chunk.dictionary.null_count for chunk in array.chunks):  # Arrow cannot join these.
            parts = [_arrow_dictionary(chunk, declared) for chunk in array.chunks]
            starts = offsets(np.array([len(part.values) for part in parts]))
            moved = [part.codes + start for part, start in zip(parts, starts, strict=False)]
            values = [value for part in parts for value in part.values]
            return Coded(np.concatenate(moved), values, declared)
        # Together the chunks may have more categories than their own type of index can number.
        array = array.cast(pa.dictionary(pa.int64(), array.type.value_type, array.type.ordered))
        # Older releases of pyarrow cannot combine no chunks.
        array = array.combine_chunks() if array.num_chunks else pa.nulls(0, array.type)
    codes = array.indices.cast(pa.int64())
    codes = np.asarray(codes.fill_null(len(array.dictionary)) if codes.null_count else codes)
    if declared is None:
        return Coded(codes, [*array.dictionary.to_numpy(zero_copy_only=False), None])
    return Coded(codes, [*cells_of(_arrow_column(array.dictionary)), None], declared)
