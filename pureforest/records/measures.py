"""Impurity and gain for whole columns of summaries."""

import numpy as np

from pureforest.kernels.growth.criteria import measure_losses, measure_nodes
from pureforest.records.criteria import CRITERIA, Criterion
from pureforest.records.table import MEAN, node_weights
from pureforest.runtime.arrays import Array, Floats, read_only


def impurities_and_gains(
    summary: Array, arity: Array, criterion: Criterion, stored: Floats | None = None
) -> tuple[Floats, Floats]:
    """What the summaries of nodes, numbered breadth first, imply. Both are within their bounds.

    A deviance is a node's gain plus its children's `stored` impurities, and a leaf's is its own.
    """
    info, impurity = CRITERIA[criterion], np.empty(len(arity))
    rows = read_only(np.ascontiguousarray(summary, np.float64))
    weight = node_weights(rows, classified=info.task == "classification")
    if info.is_deviance:
        within = np.zeros(len(arity)) if stored is None else stored
        means = rows[:, MEAN]
        between = np.append(0, losses(criterion, means[1:], means.repeat(arity)))
        gain = _over_children(weight, between, arity)
        return np.where(arity > 0, gain + _over_children(weight, within, arity), within), gain
    measure_nodes.sized(3 * summary.size)(rows, info.impurity, impurity)
    return impurity, gains(weight, impurity, arity)


def losses(criterion: Criterion, values: Floats, means: Floats) -> Floats:
    """In regression, the loss of predicting each of `means` for each of `values`."""
    found = np.empty(len(values))
    pair = (read_only(np.ascontiguousarray(each, np.float64)) for each in (values, means))
    measure_losses.sized(3 * len(found))(
        next(pair), next(pair), CRITERIA[criterion].impurity, found
    )
    return found


def gains(weight: Floats, impurity: Floats, arity: Array) -> Floats:
    """Each node's gain, which only rounding could take below 0; 0 at a leaf."""
    return np.where(arity > 0, np.maximum(impurity_decrease(weight, impurity, arity), 0.0), 0.0)


def impurity_decrease(weight: Floats, impurity: Floats, arity: Array) -> Floats:
    """Each node's impurity less the weighted mean of its children's."""
    return impurity - _over_children(weight, impurity, arity)


def _over_children(weight: Floats, values: Floats, arity: Array) -> Floats:
    """The weighted mean of the values of each node's children."""
    parent = np.arange(len(arity)).repeat(arity)
    above = weight[parent]
    share = np.divide(weight[1:], above, out=np.zeros(len(parent)), where=above > 0)
    means = np.bincount(parent, share * np.where(share > 0, values[1:], 0), len(arity))
    return means.astype(np.float64, copy=False)
