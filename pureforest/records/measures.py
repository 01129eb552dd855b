"""Impurity and gain for whole columns of summaries."""

import numpy as np

from pureforest.kernels.arrays import Array, Floats, read_only
from pureforest.kernels.impurity import MEASURES, measure_nodes
from pureforest.records.settings import Criterion


def impurities_and_gains(
    summary: Array, arity: Array, criterion: Criterion
) -> tuple[Floats, Floats]:
    """What the summaries of nodes, numbered breadth first, imply. Both are within their bounds."""
    weight, impurity = np.empty((2, len(arity)))
    rows = read_only(np.ascontiguousarray(summary, np.float64))
    measure_nodes.sized(3 * summary.size)(rows, MEASURES[criterion], weight, impurity)
    return impurity, gains(weight, impurity, arity)


def gains(weight: Floats, impurity: Floats, arity: Array) -> Floats:
    """Each node's impurity less the weighted mean of its children's; 0 at a leaf."""
    parent = np.repeat(np.arange(len(arity)), arity)
    above = weight[parent]
    share = np.divide(weight[1:], above, out=np.zeros(len(parent)), where=above > 0)
    remaining = np.bincount(parent, share * impurity[1:], len(arity))
    return np.where(arity > 0, np.maximum(impurity - remaining, 0.0), 0.0)
