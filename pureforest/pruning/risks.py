"""What each node would risk as a leaf, and what each branch saves.

Under a decision, a row counts for its weight times its class's factor, as it does in choosing
splits. Risks are per unit of that weight, so scaling all the costs changes no alpha.
"""

from math import frexp, ldexp

import numpy as np

from pureforest.kernels.pruning import add_losses, keep_bottom_up
from pureforest.kernels.ranking import dense_ranks
from pureforest.prediction.routing import leaves_of
from pureforest.pruning.steps import RISK_TOLERANCE, Risk
from pureforest.records.cells import Cells
from pureforest.records.criteria import CRITERIA
from pureforest.records.decisions import DecisionRule, cost_matrix
from pureforest.records.estimates import node_predictions
from pureforest.records.measures import impurities_and_gains, losses
from pureforest.records.models import Tree
from pureforest.records.schema import Schema
from pureforest.records.table import VARIANCE, NodeTable, node_weights
from pureforest.runtime.arrays import Array, Flags, Floats, read_only

_LEVELS_PER_CALL = 50_000_000


def cost_factors(schema: Schema, decision: DecisionRule | None) -> Floats:
    """What the weight of each class is multiplied by: 0 only if the class can cost nothing."""
    costs = cost_matrix(schema, decision)
    factors = costs.class_factors
    for position, row in costs.rows.items():
        factors[position] = factors[position] or row.max()
    return factors


def weights_of(tree: Tree) -> Floats:
    """The training weight at each node, with any costs applied."""
    if not tree.schema.classes:
        return tree.packed.evidence.weights
    return node_weights(_weighted_summary(tree), classified=True)


def _weighted_summary(tree: Tree) -> Array:
    if tree.decision is None:
        return tree.packed.summary
    weighted: Floats = tree.packed.summary * cost_factors(tree.schema, tree.decision)
    return weighted


def label_costs(tree: Tree, decision: DecisionRule | None) -> Floats:
    """What each node's label costs on a row of each class, and last on one of an unknown class."""
    of_node, labels = dense_ranks(node_predictions(tree))
    actual, predicted = np.indices((len(tree.schema.classes) + 1, len(labels)))
    costs = cost_matrix(tree.schema, decision).of(actual, labels.astype(np.int64)[predicted])
    return costs.T.take(of_node, axis=0)


def training_costs(tree: Tree) -> Floats:
    """The cost of each node's label on its training rows."""
    costs: Array
    if tree.decision is None:
        costs = node_predictions(tree)[:, None] != np.arange(len(tree.schema.classes))
    else:
        costs = label_costs(tree, tree.decision)[:, :-1]
    return node_weights(tree.packed.summary * costs, classified=True)


def training_risks(tree: Tree, risk: Risk) -> tuple[Floats, float]:
    """Each node's risk as a leaf, and the total weight. Both are scaled by a power of two: counts
    stay exact, and no product overflows."""
    weights = weights_of(tree)
    total, exponent = frexp(weights.item(0) or 1.0)
    if risk == "error" and tree.schema.classes:
        return np.ldexp(training_costs(tree), -exponent), total
    per_unit = _impurities(tree) if risk == "impurity" else _mean_losses(tree)
    return np.ldexp(weights, -exponent) * np.where(weights > 0, per_unit, 0.0), total


def _impurities(tree: Tree) -> Floats:
    if tree.decision is None:
        return tree.packed.impurity
    return impurities_and_gains(_weighted_summary(tree), tree.table.arity, tree.criterion)[0]


def _mean_losses(tree: Tree) -> Floats:
    """In regression: the loss about each node's mean, plus that of its estimate on the mean."""
    packed = tree.packed
    spread = (
        packed.impurity if CRITERIA[tree.criterion].is_deviance else packed.summary[:, VARIANCE]
    )
    if packed.estimates is None:
        return spread
    return spread + losses(tree.criterion, packed.evidence.means, packed.estimates[:, 0])


def pessimistic_errors(weights: Floats, errors: Floats, confidence: float) -> Floats:
    """C4.5's upper confidence limit on each node's errors, as Weka's J48 works it out.

    A weight is taken as a number of rows. The limit is exact for no errors, the normal
    approximation from one error up, and a straight line between the two.

    >>> pessimistic_errors(np.array([6.0, 16.0]), np.array([0.0, 1.0]), 0.25).round(3)
    array([1.238, 2.476])
    """
    from statistics import NormalDist  # Slow to import, and needed nowhere else.

    z = -NormalDist().inv_cdf(confidence)
    rows = np.maximum(weights, np.finfo(np.float64).tiny)

    def approximate(wrong: Floats) -> Floats:
        corrected = np.minimum(wrong + 0.5, rows)
        deviation = np.sqrt(corrected * (1 - corrected / rows) + z * z / 4)
        limit = (corrected + z * z / 2 + z * deviation) * (rows / (rows + z * z))
        return np.where(corrected < rows, limit, np.maximum(rows, wrong))

    faultless = rows * (1 - confidence ** (1 / rows))
    from_one = approximate(np.maximum(errors, 1.0))
    below_one = faultless + np.minimum(errors, 1.0) * (from_one - faultless)
    return np.where(weights > 0, np.where(errors < 1, below_one, from_one), 0.0)


def unit_of(values: Array) -> float:
    """The power of two at or below the largest size among `values`. Dividing by it rounds nothing,
    and leaves numbers whose fourth powers neither overflow nor vanish."""
    return ldexp(0.5, frexp(np.abs(values).max())[1])


def row_losses(
    tree: Tree,
    table: NodeTable,
    cells: Cells,
    target: Array,
    weights: Floats,
    by_class: Floats | None,
    unit: float,
    threads: int | None,
) -> tuple[Floats, Floats]:
    """At each node, the weighted sum of the losses that it would give these rows as a leaf, and
    of their squares. A loss is the node's `by_class`, or else the criterion's in `unit`s."""
    if by_class is None:
        by_class, predictions = np.zeros((0, 0)), node_predictions(tree) / unit
    else:
        predictions, target = np.zeros(0), np.minimum(target, by_class.shape[1] - 1)
    nodes = read_only(table.parent), by_class, predictions, CRITERIA[tree.criterion].impurity
    # Sums of floats depend on their order, and rows that tie here add the same amounts.
    order = np.lexsort((weights, target))
    rows: tuple[Array, ...] = (
        leaves_of(tree, cells, threads)[order].astype(np.int64),
        target[order] / (1.0 if len(by_class) else unit),
        weights[order],
    )
    levels = len(table.level_start)
    add, totals = add_losses.sized(3 * len(order) * levels), np.zeros((len(table), 2))
    per_call = max(_LEVELS_PER_CALL // levels, 1)
    for first in range(0, len(order), per_call):
        leaves, actual, weight = (column[first : first + per_call] for column in rows)
        add(*nodes, leaves, actual, weight, totals)
    return totals[:, 0], totals[:, 1]


def over_children(table: NodeTable, values: Array) -> Floats:
    """The sum of each node's children's values."""
    return np.bincount(table.parent[1:], values[1:], len(table)).astype(np.float64, copy=False)


def savings(table: NodeTable, risks: Floats, forced: Flags | None = None) -> Floats:
    """Each branch's risk less its children's; 0 at a leaf, and where it is only rounding.

    That of a `forced` branch is infinite, so that nothing is worth cutting it for.
    """
    saved = risks - over_children(table, risks)
    if forced is not None:
        saved[forced] = np.inf
    return np.where(table.is_leaf | (np.abs(saved) <= RISK_TOLERANCE * np.abs(risks)), 0.0, saved)


def kept_bottom_up(table: NodeTable, saving: Floats, margin: Floats | float) -> Flags:
    """From the leaves up, the branches whose remaining subtree saves more than `margin`."""
    margins, kept = np.full(len(table), margin, np.float64), np.empty(len(table), bool)
    keep_bottom_up.sized(2 * len(table))(read_only(table.parent), margins, saving.copy(), kept)
    return kept
