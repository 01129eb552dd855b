"""Score a greedy tree on held-out rows, at every size and every smoothing at once."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from pureforest.growing.training_data import prepare
from pureforest.growing.trees import grow_on
from pureforest.progress import silent
from pureforest.pruning.risks import cost_factors, over_children, training_risks, unit_of
from pureforest.recipes.lessons import Lesson, settings_on
from pureforest.recipes.searching import leaves_in, links_of, strongest_first
from pureforest.recipes.smoothing import smoothed
from pureforest.records.dataset import Dataset
from pureforest.records.models import Tree
from pureforest.records.pooling import node_summaries
from pureforest.records.settings import Settings
from pureforest.records.table import MEAN, VARIANCE, WEIGHT, NodeTable, class_shares
from pureforest.runtime.arrays import Floats

PRIORS = 2.0 ** np.arange(-1, 7)  # In rows.


def held_out_curve(
    lesson: Lesson, settings: Settings, data: Dataset, held: Floats, threads: int
) -> tuple[Floats, Tree]:
    """Grow a tree. Give the loss on the `held` weights for each prior and size, and the tree."""
    settings = evolve(settings_on(lesson, settings), max_leaves=None)
    training = prepare(lesson.data, settings, lesson.weights, threads)
    grown = grow_on(training, settings, lesson.weights, threads, silent)
    links = links_of(grown, training, training_risks(grown, "impurity")[0])
    table = links.table
    estimates = smoothed(table, training, settings, PRIORS * lesson.row_weight)
    factors = cost_factors(data.schema, training.decision)
    losses = _squared_errors(table, estimates, data, held / unit_of(data.weights), factors)
    branches = strongest_first(links)
    changes = np.array([over_children(table, each) - each for each in losses])[:, branches]
    by_step = np.cumsum(np.hstack([losses[:, :1], changes]), axis=1)
    return by_step.repeat(np.append(table.arity[branches] - 1, 1), axis=1), grown


def added(curves: Sequence[Floats]) -> Floats:
    """The sum of the folds' curves. A tree that is smaller than the others keeps its last loss."""
    sizes = np.arange(max(curve.shape[1] for curve in curves))
    total: Floats = np.sum([curve.take(sizes, axis=1, mode="clip") for curve in curves], axis=0)
    return total


def _squared_errors(
    table: NodeTable, estimates: Floats, data: Dataset, weights: Floats, factors: Floats
) -> Floats:
    """What the rows lose at each node, under each set of estimates. Costs weigh the classes."""
    classes = len(data.schema.classes)
    unit = 1 if classes else unit_of(data.target)
    target = data.target if classes else data.target / unit
    seen = node_summaries(table, leaves_in(table, data), target, weights, data.schema)
    if not classes:
        bias = estimates[..., 0] / unit - seen[:, MEAN]
        losses: Floats = seen[:, WEIGHT] * (seen[:, VARIANCE] + bias**2)
        return losses
    seen = seen * (factors / factors.max())
    shares = class_shares((estimates * factors).reshape(-1, classes)).reshape(estimates.shape)
    brier: Floats = (seen * (1 - 2 * shares + (shares**2).sum(axis=2, keepdims=True))).sum(axis=2)
    return brier
