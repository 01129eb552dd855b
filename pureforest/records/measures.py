"""Impurity and gain for whole columns of summaries."""

import numpy as np

from pureforest.kernels.arrays import Array, Floats, read_only
from pureforest.kernels.impurity import MEASURES, measure_nodes
from pureforest.records.settings import Criterion


def impurities_and_gains(
    summary: Array, arity: Array, criterion: Criterion
) -> tuple[Floats, Floats]:
    """What the summaries of nodes, numbered breadth first, imply. Both are within their bounds."""
    impurity, gain = np.empty(len(arity)), np.empty(len(arity))
    measure_nodes.sized(3 * summary.size)(
        read_only(np.ascontiguousarray(summary, np.float64)),
        read_only(np.ascontiguousarray(arity, np.int64)),
        MEASURES[criterion],
        impurity,
        gain,
    )
    return impurity, gain
