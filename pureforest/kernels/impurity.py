"""Impurity and gain from node summaries: the figures that a tree stores and `audit` expects."""

from math import log2

from pureforest.kernels.arrays import Floats, Ints
from pureforest.kernels.runtime import Kernel, inner

GINI, ENTROPY, SQUARED_ERROR = range(3)
# Gain ratio picks splits in its own way, but the impurity it lowers is entropy.
MEASURES = {"gini": GINI, "entropy": ENTROPY, "gain_ratio": ENTROPY, "squared_error": SQUARED_ERROR}


@inner
def weight_of(summary: Floats, measure: int) -> float:
    """The weight in a summary: class weights, or else weight, mean and variance."""
    total = 0.0
    for column in range(1 if measure == SQUARED_ERROR else len(summary)):
        total += summary[column]
    return total


@inner
def impurity_of(summary: Floats, measure: int) -> float:
    """The variance, the Gini impurity or the entropy in bits, within its bounds."""
    if measure == SQUARED_ERROR:
        return float(summary[2])
    total = weight_of(summary, measure)
    impurity, present = 0.0, 0
    for label in range(len(summary)):
        share = summary[label] / total if summary[label] else 0.0
        if share > 0:
            present += 1
            rest = (total - summary[label]) / total
            impurity += share * rest if measure == GINI else -share * log2(share)
    if present < 2:
        return 0.0
    return min(impurity, 1 - 1 / present if measure == GINI else log2(present))


@Kernel
def measure_nodes(
    summary: Floats, arity: Ints, measure: int, impurity: Floats, gain: Floats
) -> None:
    """Fill in the impurity and gain of nodes that are numbered breadth first."""
    stop = len(arity)
    for node in range(len(arity) - 1, -1, -1):
        impurity[node] = impurity_of(summary[node], measure)
        weight = weight_of(summary[node], measure)
        remaining = 0.0
        for child in range(stop - arity[node], stop):
            if weight > 0:
                remaining += weight_of(summary[child], measure) / weight * impurity[child]
        stop -= arity[node]
        gain[node] = max(impurity[node] - remaining, 0.0) if arity[node] else 0.0
