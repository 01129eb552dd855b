"""How well a model did, as figures and as tables."""

from collections.abc import Iterator, Sequence
from math import nan, sqrt
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.errors import SettingsError, listing
from pureforest.evaluation.calibration import Calibration, calibration_of
from pureforest.evaluation.metrics import Confusion, weighted_mean
from pureforest.evaluation.residuals import Residuals
from pureforest.evaluation.shares import Shares
from pureforest.records.interest import shown_class
from pureforest.records.schema import Task
from pureforest.records.text_tables import aligned, amount, name, share
from pureforest.records.values import Label, counted
from pureforest.runtime.arrays import Array, Floats

_MOST_CLASSES = 30
_MOST_MISTAKES = 10
_LINE_WIDTH = 100
_FOR_REGRESSION = "This report is for regression: it has rmse, mae, r2 and deviance."


class OtherTaskError(SettingsError, AttributeError):
    """A report was asked for a figure of the other task."""


@frozen(repr=False)
class Report:
    """A model's answers against the truth, on `n_rows` rows. Every figure counts weight.

    Classification has `accuracy`, `cost`, `confusion`, `precision`, `recall`, `f1`, `support`,
    `classes` and `new_labels`, which follow the model's decision, and `auc`, `brier`, `log_loss`
    and `calibration`, which judge its shares. Regression has `rmse`, `mae`, `r2` and `deviance`.
    It prints as tables.
    """

    target: str
    n_rows: int
    weight: float
    tally: Confusion | Residuals
    shares: Shares | None = None
    positive: Label | None = None
    stated_cost: float | None = None

    @property
    def task(self) -> Task:
        """Which of the two sets of figures there is."""
        return "classification" if isinstance(self.tally, Confusion) else "regression"

    @property
    def accuracy(self) -> float:
        """The share that is classified rightly."""
        return float(self._confusion.hits.sum() / self._confusion.weights.sum())

    @property
    def cost(self) -> float:
        """The mean cost under the model's `Costs`. Without any, each mistake costs 1."""
        if self.stated_cost is not None:
            return self.stated_cost
        confusion = self._confusion
        return weighted_mean(confusion.actual != confusion.predicted, confusion.weights)

    @property
    def auc(self) -> float:
        """The area under the ROC curve; NaN if the rows are all of one class.

        With more than two classes it is the mean of each one's against the rest, if it has rows.
        """
        size = len(self.classes)
        focus = class_in_focus(self) if size == 2 else None
        return self._shares.auc(range(size) if focus is None else [focus])

    @property
    def brier(self) -> float:
        """The mean squared error of the shares, summed over the classes: from 0 to 2."""
        return self._shares.brier

    @property
    def log_loss(self) -> float:
        """The mean of minus the natural log of the actual class's share, taken as 2e-16 or more."""
        return self._shares.log_loss

    @property
    def calibration(self) -> Calibration:
        """The shares of the positive class in bins, each with how often that class came about.

        Without one it is for the rarer of two classes, or else for all classes' shares together.
        """
        if (position := class_in_focus(self)) is None:
            return calibration_of(None, self._shares.whole)
        return calibration_of(self.classes[position], self._shares.of_class(position))

    @property
    def classes(self) -> tuple[Label, ...]:
        """The model's classes, followed by `new_labels`."""
        return self._confusion.classes

    @property
    def new_labels(self) -> tuple[Label, ...]:
        """Labels in the data that the model does not know. Their rows count as misses."""
        return self._confusion.new_labels

    @property
    def confusion(self) -> Floats:
        """A read-only matrix: a row for each actual class, a column for each predicted one."""
        return self._confusion.matrix

    @property
    def precision(self) -> dict[Label, float]:
        """The share of each class's predictions that are right; NaN if it is never predicted."""
        return self._by_class(self._confusion.hit_rates(self._confusion.predicted))

    @property
    def recall(self) -> dict[Label, float]:
        """The share of each class that is found; NaN if it has no rows."""
        return self._by_class(self._confusion.hit_rates(self._confusion.actual))

    @property
    def f1(self) -> dict[Label, float]:
        """Each class's harmonic mean of precision and recall; NaN if both are."""
        return self._by_class(self._confusion.f1)

    @property
    def support(self) -> dict[Label, float]:
        """The weight of each class's rows."""
        return self._by_class(self._confusion.totals(self._confusion.actual))

    @property
    def rmse(self) -> float:
        """The root of the mean squared error."""
        return sqrt(self._residuals.squared)

    @property
    def mae(self) -> float:
        """The mean absolute error."""
        return self._residuals.absolute

    @property
    def r2(self) -> float:
        """The share of the target's variance explained. If it has none: 1 when exact, else 0."""
        squared, variance = self._residuals.squared, self._residuals.variance
        return 1 - squared / variance if variance else float(squared == 0)

    @property
    def deviance(self) -> float:
        """The mean Poisson deviance; NaN if a target or a prediction is negative."""
        return nan if self._residuals.deviance is None else self._residuals.deviance

    @property
    def _confusion(self) -> Confusion:
        if not isinstance(self.tally, Confusion):
            raise OtherTaskError(_FOR_REGRESSION)
        return self.tally

    @property
    def _shares(self) -> Shares:
        if self.shares is None:
            raise OtherTaskError(_FOR_REGRESSION)
        return self.shares

    @property
    def _residuals(self) -> Residuals:
        if not isinstance(self.tally, Residuals):
            raise OtherTaskError(
                "This report is for classification: it has accuracy, auc, brier, recall and more."
            )
        return self.tally

    def _by_class(self, figures: Array) -> dict[Label, float]:
        return dict(zip(self.classes, figures.tolist(), strict=True))

    def __repr__(self) -> str:
        rows = counted(self.n_rows, "row")
        weighing = "" if self.weight == self.n_rows else f" of weight {amount(self.weight)}"
        summary = f"Predicting {self.target!r} on {rows}{weighing}\n"
        summary += aligned(headline(self).items())
        if isinstance(self.tally, Residuals):
            return summary
        return "\n\n".join([summary, *_class_tables(self.tally)])


def class_in_focus(report: Report) -> int | None:
    """The position of the one class that calibration and curves are for, if there is one."""
    confusion = report._confusion
    known = len(confusion.classes) - len(confusion.new_labels)
    return shown_class(
        confusion.classes, report.positive, confusion.totals(confusion.actual)[:known]
    )


def headline(report: Report) -> dict[str, str]:
    """A report's main figures, spelled out, by name."""
    if report.task == "classification":
        names = "accuracy", "auc", "brier", "log_loss"
        cost = {} if report.stated_cost is None else {"cost": amount(report.cost)}
        return {each: share(getattr(report, each)) for each in names} | cost
    return {"rmse": amount(report.rmse), "mae": amount(report.mae), "r2": share(report.r2)}


def pooled_report(reports: Sequence[Report]) -> Report:
    """One report on all the rows of several, which are for the same task."""
    weights = np.array([report.weight for report in reports])
    parts: list[Any] = [report.tally for report in reports]
    first, n_rows = reports[0], sum(report.n_rows for report in reports)
    heading = first.target, n_rows, float(weights.sum())
    if first.task == "regression":
        return Report(*heading, Residuals.pooled(parts, weights))
    whole = Confusion.pooled(parts)
    moves = [(each._confusion.places_in(whole.classes), each._shares) for each in reports]
    has_costs = any(report.stated_cost is not None for report in reports)
    cost = weighted_mean(np.array([each.cost for each in reports]), weights) if has_costs else None
    return Report(*heading, whole, Shares.pooled(len(whole.classes), moves), first.positive, cost)


def _class_tables(confusion: Confusion) -> Iterator[str]:
    yield _per_class(confusion)
    if len(confusion.classes) <= _MOST_CLASSES:
        yield _matrix(confusion)
    elif np.any(confusion.actual != confusion.predicted):
        yield _commonest_mistakes(confusion)
    if confusion.new_labels:
        yield f"Labels new to the model, counted as misses: {listing(confusion.new_labels)}"


def _per_class(confusion: Confusion) -> str:
    rates = *map(confusion.hit_rates, (confusion.predicted, confusion.actual)), confusion.f1
    support = confusion.totals(confusion.actual)
    heaviest = np.sort(np.argsort(-support, kind="stable")[:_MOST_CLASSES])
    rows = [
        (name(confusion.classes[i]), *(share(each[i]) for each in rates), amount(support[i]))
        for i in heaviest
    ]
    hidden = len(support) - len(heaviest)
    table = aligned([("class", "precision", "recall", "f1", "support"), *rows])
    return f"{table}\n... and {hidden:,} more, none with more support" if hidden else table


def _matrix(confusion: Confusion) -> str:
    def table(sides: Sequence[str], headings: Sequence[str]) -> str:
        rows = zip(sides, *(map(amount, column) for column in confusion.matrix.T), strict=True)
        return aligned([("actual \\ predicted", *headings), *rows])

    names = list(map(name, confusion.classes))
    named = table(names, names)
    if named.index("\n") <= _LINE_WIDTH:
        return named
    numbers = [f"#{place + 1}" for place in range(len(names))]
    return table(list(map("{:<3} {}".format, numbers, names)), numbers)


def _commonest_mistakes(confusion: Confusion) -> str:
    wrong = np.flatnonzero(confusion.actual != confusion.predicted)
    commonest = wrong[np.argsort(-confusion.weights[wrong], kind="stable")[:_MOST_MISTAKES]]
    names = np.array(list(map(name, confusion.classes)), object)
    actual, predicted = names[confusion.actual[commonest]], names[confusion.predicted[commonest]]
    rows = zip(actual, predicted, map(amount, confusion.weights[commonest]), strict=True)
    return "Commonest mistakes\n" + aligned([("actual", "predicted", "weight"), *rows], names=2)
