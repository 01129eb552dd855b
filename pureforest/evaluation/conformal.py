"""Prediction intervals from a model's errors on held-out rows."""

from math import ceil
from typing import Any

import numpy as np

from pureforest.errors import DataError, SettingsError
from pureforest.evaluation.uncertainty import case_moments, checked_level, rows_and_cases
from pureforest.pipeline import verb
from pureforest.prediction.batches import predict, predicted_again
from pureforest.records.dataset import Dataset
from pureforest.records.models import Model, trees_of
from pureforest.records.text_tables import amount
from pureforest.runtime.arrays import Floats

# 0.9 of 10 cases is 9 of them, however the floats round.
_NEARLY = 1 - 1e-12


@verb
def intervals(model: Model, /, rows: Any, *, data: Dataset | Any, coverage: float = 0.9) -> Floats:
    """The low and high end of an interval round each row's prediction, as rows by 2.

    On average over new rows like those of `data`, at least the share `coverage` of the targets
    fall within. `data` has the target column, and must be rows that the model has not seen.

    >>> import pureforest as pf
    >>> tree = pf.build({"x": [1, 9], "y": [10.5, 20.5]})
    >>> held_out = {"x": [1, 2, 3, 8], "y": [10, 11.5, 8.5, 25]}
    >>> pf.intervals(tree, [[0], [7]], data=held_out, coverage=0.6)
    array([[ 8.5, 12.5],
           [18.5, 22.5]])
    """
    trees_of(model, "intervals")
    if model.schema.classes:
        raise SettingsError(
            f"intervals is for regression, but {model.schema.target!r} has classes. "
            "Use probabilities, or segments for the confidence interval of each leaf's rate."
        )
    reach = _conformal_reach(model, data, checked_level("coverage", coverage))
    answers = predict(model, rows)
    return np.column_stack([answers - reach, answers + reach])


def _conformal_reach(model: Model, data: Dataset | Any, coverage: float) -> float:
    """The quantile of the absolute errors, among which one more case counts as infinite."""
    held_out, cases = rows_and_cases(model, data)
    actual, weights = held_out.target, held_out.weights
    answers = predicted_again(model, held_out.cells)
    errors = np.abs(actual - answers)
    are_equal, count = weights.min() == weights.max(), float(len(errors))
    if not (are_equal and cases.are_rows):
        whole = np.zeros(len(errors), np.int64)
        count = case_moments(errors, weights, cases, whole, 1).cases.item()
    level = coverage * (count + 1) / count * _NEARLY
    if level > 1:
        raise DataError(
            f"A coverage of {coverage:g} needs {ceil(coverage / (1 - coverage) * _NEARLY):,} "
            f"held-out cases or more, but data is worth {amount(count)}. Hold out more, or lower "
            "the coverage."
        )
    if are_equal:
        place = ceil(level * len(errors)) - 1
        reach = float(np.partition(errors, place)[place])
    else:
        order = np.lexsort((weights, errors))
        covered = np.cumsum(weights[order] / weights.max())
        reach = float(errors[order[covered.searchsorted(level * covered[-1])]])
    # Many rows may have just this error, and rounding must not leave them outside.
    is_outside = (actual < answers - reach) | (actual > answers + reach)
    return float(np.nextafter(reach, np.inf)) if is_outside[errors == reach].any() else reach
