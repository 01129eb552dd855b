"""The teacher that labels made-up rows: a forest and, for classes, a linear discriminant.

Each fold has its own, grown without the rows that will judge its pupil. A small table's forest is
unsteady where the classes lie along a slant, which is where the discriminant is at its best. They
are blended in the proportion that does best on the held-out rows (Wolpert's stacking).
"""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from pureforest.growing.training_data import prepare
from pureforest.growing.trees import grow_on
from pureforest.prediction.routing import leaves_of
from pureforest.progress import silent
from pureforest.recipes.lessons import Fold, Lesson
from pureforest.recipes.teaching import MadeUp, as_points, end_to_end
from pureforest.records.cases import Cases
from pureforest.records.cells import Cells
from pureforest.records.dataset import Dataset
from pureforest.records.estimates import node_estimates
from pureforest.records.settings import Sample, Settings
from pureforest.records.weighting import bootstrap
from pureforest.runtime.arrays import Floats
from pureforest.runtime.threads import threaded_map

_TREES = 10
_SHARE_OF_FEATURES = 0.33
_STEPS, _MOST_AXES = 63, 500
_PRIOR_ROWS_PER_AXIS = 0.5
# Coefficients are rounded to this, so that no way of ordering a sum can change a label.
_GRAIN = 2.0**-24


def taught_estimates(
    lesson: Lesson, settings: Settings, rows: MadeUp, folds: Sequence[Fold], seed: int, threads: int
) -> Floats:
    """What each fold's teacher makes of each made-up row."""
    data, n_real = lesson.data, len(lesson.data)
    columns = end_to_end(data.columns, rows.columns)
    values = np.array([columns.values(feature) for feature in range(len(columns))]).T
    cells = Cells(len(values), len(columns), values)

    def forest(position: int) -> Floats:
        return _forest(data, folds[position].kept, settings, cells, seed * len(folds) + position)

    linear = None  # It comes first, since the threads of NumPy's BLAS stay busy for a while after.
    if data.schema.classes and (points := as_points(data, columns, _STEPS)).shape[1] <= _MOST_AXES:
        linear = np.array([_discriminant(data, fold.kept, points) for fold in folds])
    estimates = np.array(list(threaded_map(forest, range(len(folds)), threads)))
    if linear is not None:
        change = linear - estimates
        misses = np.eye(len(data.schema.classes))[data.target] - estimates[:, :n_real]
        weighed = change[:, :n_real] * np.array([fold.held for fold in folds])[..., None]
        share = (weighed * misses).sum() / ((weighed * change[:, :n_real]).sum() or 1)
        estimates += np.clip(share, 0, 1) * change
    return estimates[:, n_real:]


def _forest(data: Dataset, weights: Floats, settings: Settings, cells: Cells, seed: int) -> Floats:
    drawn = int(np.ceil(max(len(data.columns) * _SHARE_OF_FEATURES, len(data.columns) ** 0.5)))
    criterion = "entropy" if data.schema.classes else settings.criterion
    plain = Settings(
        criterion, monotone=settings.monotone, guard_categories=settings.guard_categories
    )
    training = prepare(data, plain, weights, 1, drawn)

    def estimates(position: int) -> Floats:
        sample = Sample("", seed, position, drawn)
        in_bag = bootstrap(weights, Cases(0), sample)
        tree = grow_on(training, evolve(plain, sample=sample), in_bag, 1, silent)
        return node_estimates(tree, leaves_of(tree, cells, 1))

    total: Floats = sum(map(estimates, range(1, _TREES)), estimates(0))
    return total / _TREES


def _discriminant(data: Dataset, weights: Floats, points: Floats) -> Floats:
    """Fisher's shares for the points, of which the first are the rows of `data`.

    The covariance is shrunk toward that of independent axes, as if by a few rows for each.
    """
    own, axes = points[: len(data)], points.shape[1]
    by_class = np.eye(len(data.schema.classes))[data.target] * weights[:, None]
    totals, sums = by_class.sum(axis=0), own.T @ by_class
    means = sums / np.maximum(totals, 1)
    prior = _PRIOR_ROWS_PER_AXIS * axes * weights[weights > 0].mean()
    scatter = (own.T * weights) @ own - means @ sums.T + prior * _STEPS**2 / 12 * np.eye(axes)
    slopes = np.rint(np.linalg.solve(scatter / (totals.sum() + prior), means) / _GRAIN) * _GRAIN
    margins = np.where(totals > 0, points @ slopes - (means * slopes).sum(axis=0) / 2, -np.inf)
    odds: Floats = totals * np.exp(margins - margins.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
