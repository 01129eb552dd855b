"""Lazy predictions."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from pureforest import prediction
from pureforest.dask.partitions import require_frame, shared
from pureforest.pipeline import verb
from pureforest.records.models import Model
from pureforest.runtime.arrays import Array


@verb
def classify(model: Model, /, rows: Any, *, threads: int | None = 1) -> Any:
    """The class of each row of a Dask DataFrame, as a lazy Series. `threads` are a partition's."""
    return _lazily(prediction.classify, model, rows, threads)


@verb
def predict(model: Model, /, rows: Any, *, threads: int | None = 1) -> Any:
    """The number or class of each row of a Dask DataFrame, as a lazy Series."""
    return _lazily(prediction.predict, model, rows, threads)


@verb
def probabilities(model: Model, /, rows: Any, *, threads: int | None = 1) -> Any:
    """Each row's class shares, as a lazy DataFrame whose columns are `model.schema.classes`."""
    return _lazily(prediction.probabilities, model, rows, threads)


def _lazily(answer: Callable[..., Array], model: Model, rows: Any, threads: int | None) -> Any:
    require_frame(rows)
    # Trying the empty frame reports an absent column now, and gives the type of the result.
    meta = _answers(rows._meta, answer, model, threads)
    return rows.map_partitions(_answers, answer, shared(model), threads, meta=meta)


def _answers(rows: Any, answer: Callable[..., Array], model: Model, threads: int | None) -> Any:
    answers = answer(model, rows, threads=threads)
    if answers.ndim > 1:
        return pd.DataFrame(answers, rows.index, list(model.schema.classes))
    # From an empty column of objects, Parquet could not tell that text is to come.
    is_text = set(map(type, model.schema.classes)) == {str}
    dtype = "string" if is_text else answers.dtype
    return pd.Series(answers, rows.index, dtype, model.schema.target)
