"""Impurity from node summaries: the figures that a tree stores and `audit` expects."""

from math import log2

from pureforest.kernels.arrays import Floats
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
def measure_nodes(summary: Floats, measure: int, weight: Floats, impurity: Floats) -> None:
    """Fill in the weight and impurity of each summary."""
    for node in range(len(summary)):
        weight[node] = weight_of(summary[node], measure)
        impurity[node] = impurity_of(summary[node], measure)
