"""A labelled table as a `Dataset` under a schema that is already settled."""

from typing import Any

import numpy as np
from attrs import evolve

from pureforest.records.columns import rank_columns
from pureforest.records.dataset import Dataset
from pureforest.records.schema import Schema
from pureforest.tables.matching.rows import Labelled, labelled_rows


def dataset_under(schema: Schema, data: Any) -> Dataset:
    """Every feature is read as in predicting. Labels that the schema lacks follow its classes."""
    if isinstance(data, Dataset) and data.schema == schema:
        return data if data.schema is schema else evolve(data, schema=schema)
    rows = labelled_rows(schema, data, range(len(schema.features)))
    whole = dataset_of(schema, rows)
    return (
        evolve(whole, groups=data.groups, order=data.order) if isinstance(data, Dataset) else whole
    )


def dataset_of(schema: Schema, rows: Labelled) -> Dataset:
    """Rows that have every feature."""
    cells = map(rows.cells.column, range(len(schema.features)))
    target = rows.target.astype(np.int32 if schema.classes else np.float64)
    columns = rank_columns(list(cells), rows.cells.n_rows)
    return Dataset(evolve(schema, classes=rows.classes), columns, target, rows.weights)
