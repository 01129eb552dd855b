"""One table in every container, and a dataset's cells as plain values again."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import strategies as st

import pureforest as pf


def rows_of(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


def dicts_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)]


def in_chunks(columns):
    table = pa.table(columns)
    return pa.concat_tables([table[:1], table[1:]])


NAMED = {
    "columns": dict,
    "dicts": dicts_of,
    "generator": lambda columns: iter(dicts_of(columns)),
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(
        {name: pd.array(cells) for name, cells in columns.items()}
    ),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow chunks": in_chunks,
    "Arrow batch": pa.RecordBatch.from_pydict,
}
UNNAMED = {
    "lists": rows_of,
    "tuples": lambda columns: tuple(map(tuple, rows_of(columns))),
    "object array": lambda columns: np.array(rows_of(columns), dtype=object),
}

_YEARS = {"min_value": pd.Timestamp(1900, 1, 1), "max_value": pd.Timestamp(2200, 1, 1)}
_CENTURY = pd.Timedelta(days=36_500).to_pytimedelta()
_MOMENTS = {key: value.to_pydatetime() for key, value in _YEARS.items()}
CELLS = [
    st.floats(allow_nan=False),
    st.integers(-(2**53), 2**53),
    st.integers(0, 3),
    st.booleans(),
    st.text("ab \0价", max_size=3),
    st.dates(),
    st.datetimes(**_MOMENTS),
    st.datetimes(**_MOMENTS).map(lambda moment: pd.Timestamp(moment, tz="UTC").to_pydatetime()),
    st.times(),
    st.timedeltas(-_CENTURY, _CENTURY),
]
LABELS = [st.sampled_from("abc"), st.booleans(), st.integers(0, 3), st.sampled_from([0.5, 1.25])]


@st.composite
def tables(draw):
    """A dict of columns with gaps, of every kind, whose last column is a target."""
    n_rows = draw(st.integers(1, 8))
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))
    cells = {f"c{number}": st.none() | kind for number, kind in enumerate(kinds)}
    cells["label"] = draw(st.sampled_from(LABELS))
    return {
        name: draw(st.lists(each, min_size=n_rows, max_size=n_rows)) for name, each in cells.items()
    }


def one_column(cells, **options):
    """A dataset whose only feature is `x`."""
    labels = [number % 2 for number in range(len(cells))]
    return pf.dataset({"x": cells, "label": labels}, **options)


def feature_of(cells, **options):
    return one_column(cells, **options).schema.features[0]


def decoded(data, position=0):
    feature = data.schema.features[position]
    value = (lambda at: feature.categories[int(at)]) if feature.is_categorical else feature.value
    return [
        value(each) if each == each else None for each in data.columns.values(position).tolist()
    ]
