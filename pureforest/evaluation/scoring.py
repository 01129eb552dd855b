"""Score a model on labelled rows, or a learner on folds."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve, frozen

from pureforest.errors import SettingsError
from pureforest.evaluation.calibration import Calibration
from pureforest.evaluation.class_sums import ClassSums
from pureforest.evaluation.metrics import weighted_mean
from pureforest.evaluation.reports import Report, headline, pooled_report
from pureforest.evaluation.residuals import ErrorSums, residuals_of
from pureforest.evaluation.uncertainty import require_weight
from pureforest.pipeline import verb
from pureforest.prediction.batches import predicted
from pureforest.progress import progress_bar
from pureforest.records.dataset import Dataset
from pureforest.records.decisions import Costs, cost_matrix
from pureforest.records.models import Model, trees_of
from pureforest.records.text_tables import aligned
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, Floats, Ints
from pureforest.tables.datasets import dataset
from pureforest.tables.matching.rows import Labelled, labelled_rows
from pureforest.tables.sampling import held_out_folds


@verb
def evaluate(model: Model, /, data: Dataset | Any) -> Report:
    """A `Report` on how a model does on a `Dataset`, or a table with the target column.

    A label that the model has never seen is a miss, and is listed. One that differs from a known
    label only in case, spacing or punctuation is a `DataError`.

    >>> import pureforest as pf
    >>> tree = pf.build({"x": [1, 3], "y": ["a", "b"]})
    >>> report = pf.evaluate(tree, {"x": [0, 1, 4, 5], "y": ["a", "b", "b", "b"]})
    >>> report.accuracy, report.precision
    (0.75, {'a': 0.5, 'b': 1.0})
    """
    trees_of(model, "evaluate")
    return report_on(model, labelled_rows(model.schema, data, model.asked))


def report_on(model: Model, rows: Labelled) -> Report:
    """`evaluate`, on rows that are already encoded."""
    if model.schema.classes:
        return classes_report(model, ClassSums.of(model, rows))
    answers = predicted(model, rows.cells)
    return numbers_report(model, partial(ErrorSums.of, rows.target, answers, rows.weights))


def report_from(
    model: Model,
    classes: tuple[Label, ...],
    actual: Array,
    weights: Floats,
    estimates: Iterable[tuple[Ints, Floats]],
) -> Report:
    """A report on the rows that `estimates` gives, block by block, each with its estimates."""
    if classes:
        return classes_report(model, ClassSums.by_row(model, classes, actual, weights, estimates))
    rows, numbers = map(np.concatenate, zip(*estimates, strict=True))
    return numbers_report(model, partial(ErrorSums.of, actual[rows], numbers[:, 0], weights[rows]))


def numbers_report(model: Model, sums_about: Callable[[float], ErrorSums]) -> Report:
    """The report of a regression, given a way to sum up its rows about any origin."""
    return Report(model.schema.target, *residuals_of(model, sums_about))


def classes_report(model: Model, sums: ClassSums) -> Report:
    """The report of a classifier."""
    require_weight(sums.pairs.terms)
    (tally, shares), cost = sums.judged(model), None
    if isinstance(model.decision, Costs):
        costs = cost_matrix(model.schema, model.decision).of(tally.actual, tally.predicted)
        cost = weighted_mean(costs, tally.weights)
    schema = model.schema
    return Report(
        schema.target, sums.n_rows, sums.pairs.total, tally, shares, schema.positive, cost
    )


@frozen(repr=False)
class CrossValidation:
    """Each fold's `Report` in `reports`, and in `pooled` one on all their rows together.

    Its scores, such as `accuracy`, `auc`, `calibration` and `rmse`, are the pooled ones.
    """

    reports: tuple[Report, ...]
    pooled: Report

    @property
    def accuracy(self) -> float:
        """The share of all held-out rows that is classified rightly."""
        return self.pooled.accuracy

    @property
    def cost(self) -> float:
        """The mean cost over all held-out rows."""
        return self.pooled.cost

    @property
    def auc(self) -> float:
        """The area under the ROC curve of all held-out rows together."""
        return self.pooled.auc

    @property
    def brier(self) -> float:
        """The Brier score over all held-out rows, summed over the classes."""
        return self.pooled.brier

    @property
    def log_loss(self) -> float:
        """The log loss over all held-out rows."""
        return self.pooled.log_loss

    @property
    def precision(self) -> dict[Label, float]:
        """Each class's precision over all held-out rows."""
        return self.pooled.precision

    @property
    def recall(self) -> dict[Label, float]:
        """Each class's recall over all held-out rows."""
        return self.pooled.recall

    @property
    def f1(self) -> dict[Label, float]:
        """Each class's F1 score over all held-out rows."""
        return self.pooled.f1

    @property
    def calibration(self) -> Calibration:
        """The calibration table of all held-out rows."""
        return self.pooled.calibration

    @property
    def deviance(self) -> float:
        """The mean Poisson deviance over all held-out rows."""
        return self.pooled.deviance

    @property
    def rmse(self) -> float:
        """The root of the mean squared error over all held-out rows."""
        return self.pooled.rmse

    @property
    def mae(self) -> float:
        """The mean absolute error over all held-out rows."""
        return self.pooled.mae

    @property
    def r2(self) -> float:
        """The share of the target's variance that the held-out predictions explain."""
        return self.pooled.r2

    def __repr__(self) -> str:
        named = [*enumerate(self.reports, start=1), ("pooled", self.pooled)]
        lines = [{"fold": str(at), "rows": f"{x.n_rows:,}", **headline(x)} for at, x in named]
        headings = list(lines[-1])
        return aligned([headings, *([line.get(each, "-") for each in headings] for line in lines)])


@verb
def cross_validate(
    data: Dataset | Any,
    /,
    *,
    learner: Callable[[Dataset], Model],
    k: int = 5,
    seed: int = 0,
    progress: bool = True,
) -> CrossValidation:
    """Train on all but one of the `k` folds that `folds` gives and test on that one, for each.

    `learner` is any function from a `Dataset` to a model, such as `build(max_depth=3)` or
    `compose_left(build, prune)`.

    >>> import pureforest as pf
    >>> table = {"x": [1, 2, 3, 4, 11, 12, 13, 14], "y": list("aaaabbbb")}
    >>> pf.cross_validate(table, learner=pf.build(max_depth=1), k=2)
    fold    rows  accuracy     auc   brier  log_loss
    1          4    1.0000  1.0000  0.0000    0.0000
    2          4    1.0000  1.0000  0.0000    0.0000
    pooled     8    1.0000  1.0000  0.0000    0.0000
    """
    if not callable(learner):
        raise SettingsError(
            "learner must be a function from a Dataset to a model, such as build(max_depth=3); "
            f"got {learner!r}. To score a model that is already grown, use evaluate."
        )
    data = dataset(data)
    folds = held_out_folds(data, k, seed)
    reports = []
    # One fold at a time, since a learner uses every core itself and may not be safe on threads.
    with progress_bar("Cross-validating", len(folds), progress) as advance:
        for fold in folds:
            model = learner(fold.train(data))
            if not isinstance(model, Model):
                raise SettingsError(
                    f"learner must return a model, such as a Tree; {learner!r} returned "
                    f"{type(model).__name__}."
                )
            report = evaluate(model, data.reordered(fold.rows, fold.weights))
            reports.append(
                evolve(report, n_rows=int(report.weight)) if data.cases.are_counted else report
            )
            advance(1)
    return CrossValidation(tuple(reports), pooled_report(reports))
