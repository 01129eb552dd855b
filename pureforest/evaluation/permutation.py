"""Which features a model leans on, by what shuffling each one costs it."""

from collections.abc import Callable
from functools import partial
from math import isfinite, sqrt
from typing import Any, Literal

import numpy as np

from pureforest.errors import DataError, SettingsError, check_choice, whole_number
from pureforest.evaluation.class_sums import blocks
from pureforest.evaluation.feature_importance import Importances
from pureforest.evaluation.matrices import matrix_of
from pureforest.evaluation.metrics import weighted_mean
from pureforest.evaluation.scoring import report_on
from pureforest.evaluation.uncertainty import require_weight
from pureforest.pipeline import verb
from pureforest.prediction.batches import SMALL_BATCH, estimated, predicted
from pureforest.prediction.routing import found_at_leaves
from pureforest.progress import progress_bar
from pureforest.records.cells import Cells
from pureforest.records.dataset import Dataset
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Model, Tree, trees_of
from pureforest.records.schema import Schema
from pureforest.runtime.arrays import Array, Floats, Ints, positive
from pureforest.tables.matching.rows import Labelled, labelled_rows

Score = Literal[
    "brier", "accuracy", "error", "log_loss", "auc", "cost",
    "rmse", "squared_error", "mae", "r2", "deviance",
]  # fmt: skip

# The first of each task is its default.
_SCORES = {
    "classification": ("brier", "accuracy", "error", "log_loss", "auc", "cost"),
    "regression": ("rmse", "squared_error", "mae", "r2", "deviance"),
}
_HIGHER_IS_BETTER = ("accuracy", "auc", "r2")
# These need no report: each takes the predictions, the target and the weights.
_FROM_PREDICTIONS: dict[str, Callable[[Array, Array, Floats], float]] = {
    "accuracy": lambda said, actual, weights: weighted_mean(said == actual, weights),
    "error": lambda said, actual, weights: weighted_mean(said != actual, weights),
    "squared_error": lambda said, actual, weights: weighted_mean((said - actual) ** 2, weights),
    "rmse": lambda *given: sqrt(_FROM_PREDICTIONS["squared_error"](*given)),
}
_MOST_REPEATED_ROWS = 1_000_000
_MOST_NODE_LOSSES = 4_000_000


@verb
def permutation_importances(
    model: Model,
    /,
    data: Dataset | Any,
    *,
    score: Score | None = None,
    repeats: int = 5,
    seed: int = 0,
    progress: bool = True,
) -> Importances:
    """How much worse a score gets on `data` when one feature's cells are shuffled.

    For classes `score` is "brier" (the default), "accuracy", "error", "log_loss", "auc" or "cost";
    for regression "rmse" (the default), "squared_error", "mae", "r2" or "deviance". Each figure is
    the mean of `repeats` shuffles. Use rows that the model has not seen.

    >>> import pureforest as pf
    >>> table = {"x": range(100), "z": [0] * 100, "y": ["a"] * 50 + ["b"] * 50}
    >>> scores = pf.permutation_importances(pf.build(table), table, score="accuracy")
    >>> round(scores["x"], 1), scores["z"]
    (0.5, 0.0)
    """
    trees_of(model, "permutation_importances")
    repeats, seed = whole_number("repeats", repeats, least=1), whole_number("seed", seed)
    schema, asked = model.schema, model.asked
    name, labelled = _checked_score(schema, score), labelled_rows(schema, data, asked)
    rows, weights = _evened_out(labelled.weights, data)
    matrix = matrix_of(labelled.cells, asked, rows)
    cells = Cells(len(rows), len(schema.features), matrix)
    shuffled = Labelled(cells, labelled.target[rows], weights, labelled.classes)
    loss = _loss(name, model, shuffled)

    baseline, rises = loss(), np.zeros((repeats, len(schema.features)))
    if not isfinite(baseline):
        raise DataError(
            f"score={name!r} is not finite on these rows: 'auc' needs two classes, and 'deviance' "
            "targets of 0 or more and predictions above 0. Choose another score."
        )
    with progress_bar("Shuffling", repeats * len(asked), progress) as advance:
        for repeat in range(repeats):
            donors = _donors(weights, np.random.PCG64([seed, repeat]))
            for feature in asked:
                column = matrix[:, feature].copy()
                matrix[:, feature] = column[donors]
                rises[repeat, feature] = loss() - baseline
                matrix[:, feature] = column
                advance(1)
    with np.errstate(invalid="ignore"):  # A deviance can rise without limit.
        means, spreads = rises.mean(axis=0).tolist(), rises.std(axis=0).tolist()
    measure = f"{'fall' if name in _HIGHER_IS_BETTER else 'rise'} in {name}"
    return Importances(schema.names, tuple(means), measure, tuple(spreads))


def _checked_score(schema: Schema, score: str | None) -> str:
    offered = _SCORES[schema.task]
    if score is None:
        return offered[0]
    check_choice("score", score, [each for names in _SCORES.values() for each in names])
    if score not in offered:
        raise SettingsError(
            f"score={score!r} does not suit {schema.task}. Use one of: {', '.join(offered)}."
        )
    return score


def _loss(score: str, model: Model, rows: Labelled) -> Callable[[], float]:
    """A function that scores the rows as their cells then are. Less is better."""
    if score != "brier":
        return partial(_other_loss, score, model, rows)
    width = len(model.schema.classes) + 1
    if not isinstance(model, Tree) or model.n_nodes * width > _MOST_NODE_LOSSES:
        return partial(_brier, model, rows)
    # By node and actual class, of which the last stands for those that the tree does not know.
    shares, losses = node_estimates(model), np.empty((model.n_nodes, width))
    losses[:, -1] = np.einsum("ij,ij->i", shares, shares) + 1
    losses[:, :-1] = losses[:, -1:] - 2 * shares
    starts, actual = np.arange(0, losses.size, width), np.minimum(rows.target, width - 1)
    threads = 1 if len(actual) <= SMALL_BATCH else None
    return lambda: weighted_mean(
        losses.take(found_at_leaves(model, rows.cells, starts, threads) + actual), rows.weights
    )


def _other_loss(score: str, model: Model, rows: Labelled) -> float:
    if score in _FROM_PREDICTIONS:
        value = _FROM_PREDICTIONS[score](predicted(model, rows.cells), rows.target, rows.weights)
    else:
        value = getattr(report_on(model, rows), score)
    return -value if score in _HIGHER_IS_BETTER else value


def _brier(model: Model, rows: Labelled) -> float:
    """`Report.brier`, without the sorting that other scores need."""
    losses, classes = np.empty(len(rows.target)), np.arange(len(model.schema.classes))
    for part in blocks(len(losses), len(classes)):
        actual = rows.target[part]
        errors = estimated(model, rows.cells.part(part)) - (actual[:, None] == classes)
        losses[part] = np.einsum("ij,ij->i", errors, errors) + (actual >= len(classes))
    return weighted_mean(losses, rows.weights)


def _evened_out(weights: Floats, data: Dataset | Any) -> tuple[Ints, Floats]:
    """The rows of any weight, with heavy ones in pieces that can each get another cell."""
    total, rows = require_weight(weights), positive(weights)
    weights = weights[rows]
    if isinstance(data, Dataset) and weights.max() > 1 and data.cases.are_counted:
        pieces = np.ceil(weights * min(_MOST_REPEATED_ROWS / total, 1))
    else:
        pieces = np.rint(weights / total * len(rows)).clip(1)
    times = pieces.astype(np.int64)
    return rows.repeat(times), (weights / times).repeat(times)


def _donors(weights: Floats, stream: np.random.PCG64) -> Ints:
    """The row that each takes its cell from. A row gives as often as its weight deserves."""
    # The raw stream is the one that NumPy promises never to change.
    order = stream.random_raw(len(weights)).argsort()
    if weights.min() == weights.max():
        return order
    ends, offset = weights.cumsum(), stream.random_raw() / 2**64
    evenly_spaced = (np.arange(len(weights)) + offset) / len(weights) * ends[-1]
    donors: Ints = ends.searchsorted(evenly_spaced)[order]
    return donors
