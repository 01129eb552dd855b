"""Predictions for whole tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pureforest.errors import SettingsError, whole_number
from pureforest.kernels.routing import route
from pureforest.pipeline import verb
from pureforest.prediction.ensembles import ensemble_estimates, ensemble_predictions, spared_float32
from pureforest.prediction.routing import (
    STEPS_PER_ROUTE,
    found_at_leaves,
    leaves_in_each,
    leaves_of,
)
from pureforest.records.cells import Cells
from pureforest.records.estimates import node_estimates, node_predictions
from pureforest.records.models import Model, Tree, derived, trees_of
from pureforest.runtime.arrays import Array, Floats
from pureforest.runtime.compiling import STEPS_WORTH_COMPILING, without_loading
from pureforest.tables.matching.rows import encode_rows

# Up to this many rows may be a request that somebody waits for.
SMALL_BATCH = 256


class NotAClassifierError(SettingsError, TypeError):
    """A verb about classes was given a regression model."""


@verb
def classify(model: Model, /, rows: Any, *, threads: int | None = None) -> Array:
    """The class of each row of a table or `Dataset`.

    Booleans and numbers come back in an array of their own type, and text as `str` objects.

    >>> from pureforest import build
    >>> classify(build([[1, "low"], [9, "high"]]), [[2], [8]])
    array(['low', 'high'], dtype=object)
    """
    require_classes(model, "classify", instead="predict")
    return on_rows(_answers, model, rows, threads)


@verb
def predict(model: Model, /, rows: Any, *, threads: int | None = None) -> Array:
    """The number that a regression model gives each row, or the class that a classifier does.

    >>> from pureforest import build
    >>> predict(build([[1, 0.5], [9, 2.5]]), [[2], [8]])
    array([0.5, 2.5])
    """
    trees_of(model, "predict")
    return on_rows(_answers, model, rows, threads)


@verb
def probabilities(model: Model, /, rows: Any, *, threads: int | None = None) -> Floats:
    """Each row's class shares, with a column for each of `model.schema.classes`.

    >>> from pureforest import build
    >>> probabilities(build([[1, "a"], [1, "b"], [9, "b"]]), [[2], [8]])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    require_classes(model, "probabilities", instead="predict")
    return on_rows(estimated, model, rows, threads)


@verb
def leaves(model: Model, /, rows: Any, *, threads: int | None = None) -> Array:
    """The number of the leaf that each row reaches: its place in `tree.nodes`.

    For a forest or a boosted model there is a column for each tree.

    >>> from pureforest import build
    >>> leaves(build([[1, "low"], [9, "high"]]), [[2], [8]])
    array([1, 2], dtype=int32)
    """
    trees_of(model, "leaves")
    found = on_rows(_leaves, model, rows, threads).view(np.int32)
    return found[0] if isinstance(model, Tree) else found.T


def estimated(model: Model, cells: Cells, threads: int | None = None) -> Floats:
    """Each row's class shares, or for regression a column of numbers."""
    if isinstance(model, Tree):
        return node_estimates(model, leaves_of(model, cells, threads))
    return ensemble_estimates(model, cells, threads)


def predicted(model: Model, cells: Cells, threads: int | None = None) -> Array:
    """Each row's position among the classes, or for regression its number."""
    if isinstance(model, Tree):
        return found_at_leaves(model, cells, derived(model, node_predictions), threads)
    return ensemble_predictions(model, cells, threads)


def predicted_again(model: Model, cells: Cells) -> Array:
    """`predicted` for rows that come with every request: it loads numba at once, or never."""
    steps = cells.n_rows * len(trees_of(model, "predict")) * STEPS_PER_ROUTE
    if steps >= STEPS_WORTH_COMPILING:
        return predicted(model, cells)
    return without_loading(predicted, model, cells, 1)


def require_classes(model: Model, verb: str, instead: str) -> None:
    """Refuse anything but a model that classifies."""
    trees_of(model, verb)
    if not model.schema.classes:
        raise NotAClassifierError(
            f"{verb} needs classes, but this is a regression model of {model.schema.target!r}. "
            f"Use {instead}, or make the dataset with task='classification'."
        )


def node_answers(tree: Tree) -> Array:
    """The label or number that each node predicts."""
    return _labelled(tree, node_predictions(tree))


def on_rows(work: Callable[..., Array], model: Model, rows: Any, threads: int | None) -> Array:
    """Encode the rows and work on them. A small batch waits for neither numba nor a thread."""
    if threads is not None:
        whole_number("threads", threads, least=1)
    cells = encode_rows(model.schema, rows, model.asked)
    if cells.n_rows <= SMALL_BATCH:
        return without_loading(work, model, cells, 1)
    return work(model, cells, threads)


def _leaves(model: Model, cells: Cells, threads: int | None) -> Array:
    if not isinstance(model, Tree):
        cells = spared_float32(model, cells, route)
    return leaves_in_each(trees_of(model, "leaves"), cells, threads)


def _answers(model: Model, cells: Cells, threads: int | None) -> Array:
    """Each row's label or number."""
    if isinstance(model, Tree):
        return found_at_leaves(model, cells, derived(model, node_answers), threads)
    return _labelled(model, predicted(model, cells, threads))


def _labelled(model: Model, predictions: Array) -> Array:
    return derived(model, _labels).take(predictions) if model.schema.classes else predictions


def _labels(model: Model) -> Array:
    """The classes as an array that gives each back exactly, in its own type."""
    classes = model.schema.classes
    types = set(map(type, classes))
    fits = types == {int} and all(-(2**63) <= int(label) < 2**63 for label in classes)
    return np.array(classes, None if fits or types in ({bool}, {float}) else object)
