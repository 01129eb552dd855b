"""The weight, mean, variance and deviance of a node's targets, as a tree stores them."""

from math import frexp, ldexp
from typing import NamedTuple

from pureforest.kernels.growth.criteria import row_loss
from pureforest.runtime.arrays import Array, Floats
from pureforest.runtime.compiling import hot, inlined


class RowWeights(NamedTuple):
    """The weights of a node's rows are `column[numbers]`. If all are 1, they are never read."""

    column: Floats
    numbers: Array
    are_unit: bool


@inlined
def row_weight(weights: RowWeights, row: int) -> float:
    return 1.0 if weights.are_unit else float(weights.column[weights.numbers[row]])


@hot
def take_moments(
    values: Floats, weights: RowWeights, summary: Floats
) -> tuple[float, float, float]:
    """Fill in weight, mean and variance. Give the least value, the range and the least weight.

    Distances are added up, not values: first from the heaviest row, and then from the mean that
    gave, which corrects it. So neither a large offset nor an outlier costs any precision.
    """
    heaviest = lightest = row_weight(weights, 0)
    weight, centre = float(len(values)) * weights.are_unit, float(values[0])
    for i in range(0 if weights.are_unit else len(values)):
        own_weight = row_weight(weights, i)
        centre = values[i] if own_weight > heaviest else centre
        weight, heaviest = weight + own_weight, max(heaviest, own_weight)
        lightest = min(lightest, own_weight)
    scale, excess, least, most = scale_below_one(weight), 0.0, centre, centre
    for i in range(len(values)):
        value = values[i]
        excess += row_weight(weights, i) * scale * (value - centre)
        least, most = value if value < least else least, value if value > most else most
    centre += excess / (weight * scale)
    excess = squares = 0.0
    for i in range(len(values)):
        distance = values[i] - centre
        weighted = row_weight(weights, i) * scale * distance
        excess, squares = excess + weighted, squares + weighted * distance
    error = excess / (weight * scale)
    summary[0], summary[1] = weight, min(max(centre + error, least), most)
    summary[2] = max(squares / (weight * scale) - error * error, 0.0)
    return least, most - least, lightest


@inlined
def mean_loss(values: Floats, weights: RowWeights, impurity: int, summary: Floats) -> float:
    loss = 0.0
    for i in range(len(values)):
        loss += row_weight(weights, i) / summary[0] * row_loss(impurity, values[i], summary[1])
    return loss


@inlined
def scale_below_one(weight: float) -> float:
    """A power of two, which scales without rounding, that brings `weight` just below 1."""
    return ldexp(1.0, min(-frexp(weight)[1], 1023))
