"""Score a model on every partition."""

from typing import Any

from pureforest.dask.labelled import LabelledTable
from pureforest.evaluation.class_sums import ClassSums
from pureforest.evaluation.reports import Report
from pureforest.evaluation.residuals import ErrorSums
from pureforest.evaluation.scoring import classes_report, numbers_report
from pureforest.pipeline import verb
from pureforest.prediction.batches import predicted
from pureforest.records.models import Model, trees_of
from pureforest.tables.matching.rows import Labelled


@verb
def evaluate(model: Model, /, data: Any, *, weights: str | None = None) -> Report:
    """The `Report` that `evaluate` gives in memory, for a Dask DataFrame with the target column.

    `weights` names a column. The work runs now, on Dask's current scheduler.
    """
    trees_of(model, "evaluate")
    table = LabelledTable(data, model.schema, model.asked, weights)
    if model.schema.classes:
        return classes_report(model, table.reduce(_class_sums, ClassSums.merged, model))
    origins: list[float] = []

    def sums_about(origin: float) -> ErrorSums:
        origins.append(origin)
        return table.reduce(_error_sums, _merged_errors, (model, origin), len(origins) == 1)

    return numbers_report(model, sums_about)


def _class_sums(model: Model, rows: Labelled) -> ClassSums:
    return ClassSums.merged(model, [ClassSums.of(model, rows)])


def _error_sums(given: tuple[Model, float], rows: Labelled) -> ErrorSums:
    model, origin = given
    return ErrorSums.of(rows.target, predicted(model, rows.cells), rows.weights, origin)


def _merged_errors(_: object, parts: list[ErrorSums]) -> ErrorSums:
    return ErrorSums.merged(parts)
