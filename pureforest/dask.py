"""Forests from a Dask DataFrame that is too large for one worker, and lazy predictions on one."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from attrs import evolve
from toolz import concat, unique

from pureforest import growing, prediction
from pureforest.errors import DataError, needs_extra, whole_number
from pureforest.growing.forests import MaxFeatures
from pureforest.growing.options import Growth
from pureforest.pipeline import verb
from pureforest.records.columns import rank_columns
from pureforest.records.dataset import Dataset
from pureforest.records.models import Forest, Model, Tree
from pureforest.records.schema import Feature, Schema, Task
from pureforest.records.values import label_order
from pureforest.tables.datasets import Names, dataset
from pureforest.tables.matching import labelled_rows

with needs_extra("dask"):
    import dask
    import dask.dataframe
    import pandas as pd

__all__ = ["build_forest", "classify", "predict"]

_LOT = "pureforest's random lot"


@verb
def build_forest(
    table: Any,
    /,
    *,
    target: str | None = None,
    weights: str | None = None,
    categorical: Names = None,
    numeric: Names = None,
    ignore: Names = None,
    task: Task | None = None,
    trees: int = 100,
    max_features: MaxFeatures = "auto",
    seed: int = 0,
    **options: Unpack[Growth],
) -> Forest:
    """Mix the rows across partitions, grow a share of the trees on each, and join them.

    The keywords are those of `dataset` and `build_forest`. No task holds more than about one
    partition, so no tree sees more. The work runs now, on Dask's current scheduler.
    """
    _require_frame(table)
    trees, seed = whole_number("trees", trees, least=1), whole_number("seed", seed)
    reading: dict[str, Any] = {"target": target, "weights": weights, "task": task}
    reading |= {"categorical": categorical, "numeric": numeric, "ignore": ignore}
    lots = table.map_partitions(_with_lots, seed, meta=table._meta.assign(**{_LOT: np.int64()}))
    parts = [dask.delayed(_encoded)(part, reading) for part in lots.shuffle(_LOT).to_delayed()]
    plan = dask.delayed(_plan)([dask.delayed(_outline)(part) for part in parts], trees)
    growth = {**options, "max_features": max_features, "threads": 1, "progress": False}
    shares = [
        dask.delayed(_grown)(part, plan, number, growth | {"seed": seed * len(parts) + number})
        for number, part in enumerate(parts)
    ]
    return Forest(concat(dask.compute(*shares)))


@verb
def classify(model: Model, /, rows: Any) -> Any:
    """The class of each row of a Dask DataFrame, as a lazy Series."""
    return _lazily(prediction.classify, model, rows)


@verb
def predict(model: Model, /, rows: Any) -> Any:
    """The number or class of each row of a Dask DataFrame, as a lazy Series."""
    return _lazily(prediction.predict, model, rows)


def _lazily(answer: Any, model: Model, rows: Any) -> Any:
    _require_frame(rows)
    # Trying the empty frame reports an absent column now, and gives the type of the result.
    meta = _answers(rows._meta, answer, model)
    return rows.map_partitions(_answers, answer, dask.delayed(model), meta=meta)


def _answers(rows: Any, answer: Any, model: Model) -> Any:
    answers = answer(model, rows, threads=1)
    return pd.Series(answers, rows.index, answers.dtype, model.schema.target)


def _require_frame(table: object) -> None:
    if not isinstance(table, dask.dataframe.DataFrame):
        raise DataError(
            f"Expected a Dask DataFrame; got {type(table).__name__}. "
            "For a table in memory, use the function of the same name in pureforest."
        )


def _with_lots(rows: Any, seed: int, partition_info: dict[str, Any] | None = None) -> Any:
    """Give each row a random number, which picks its new partition and its place there."""
    stream = np.random.PCG64([seed, partition_info["number"] if partition_info else 0])
    return rows.assign(**{_LOT: stream.random_raw(len(rows)).view(np.int64)})


def _encoded(rows: Any, reading: dict[str, Any]) -> Dataset | None:
    return dataset(rows.sort_values(_LOT).drop(columns=_LOT), **reading) if len(rows) else None


def _outline(data: Dataset | None) -> Schema | None:
    return None if data is None else data.schema


def _plan(outlines: list[Schema | None], trees: int) -> tuple[Schema, list[int]]:
    """The schema that suits every partition, and the number of trees that each is to grow."""
    schemas = {number: schema for number, schema in enumerate(outlines) if schema}
    if not schemas:
        raise DataError("The table has no rows.")
    shares = np.bincount(np.resize(list(schemas), trees), minlength=len(outlines))
    return _agreed(list(schemas.values())), shares.tolist()


def _agreed(schemas: Sequence[Schema]) -> Schema:
    first = schemas[0]
    if any(each.task != first.task for each in schemas):
        raise DataError(
            f"The target {first.target!r} looks like labels in some partitions and like a quantity "
            "in others. Pass task='classification' or task='regression'."
        )
    # A column that any partition took for an identifier is left out of them all.
    names = [name for name in first.names if all(name in each.positions for each in schemas)]
    features = [_agreed_feature([each.feature(name) for each in schemas]) for name in names]
    classes = sorted(set(concat(each.classes for each in schemas)), key=label_order)
    return Schema(features, first.target, classes, first.columns)


def _agreed_feature(versions: Sequence[Feature]) -> Feature:
    """A partition with no value in a column calls it a number; one with only midnights, a date."""
    widest = max(versions, key=lambda each: (each.kind != "number", each.kind != "date"))
    categories = list(unique(concat(each.categories for each in versions)))
    if widest.kind == "category":
        categories.sort(key=label_order)
    return evolve(widest, categories=categories)


def _grown(
    data: Dataset | None, plan: tuple[Schema, list[int]], number: int, growth: dict[str, Any]
) -> tuple[Tree, ...]:
    schema, shares = plan
    if data is None or not shares[number]:
        return ()
    features = range(len(schema.features))
    rows = labelled_rows(schema, data, features)
    columns = rank_columns([rows.cells.column(each) for each in features], len(data))
    agreed = Dataset(schema, columns, rows.target, rows.weights)
    return growing.build_forest(agreed, trees=shares[number], **growth).trees
