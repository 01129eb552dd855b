"""The impurities: each one's value, its gain, and the bounds on that gain.

This is the only kernel module that tells them apart. Gini impurity and squared error are
*quadratic*: their gain is a sum of squared residuals, where a child's residual in a column is how
far its tally lies above its share. The gain in entropy, or in half the Poisson deviance, is at most
such a sum: Pearson's chi-squared.

Nothing here subtracts two large numbers to get a small one that matters. A node with a weight of
1e12 in one class and 1e-12 in another has its gains as exact, against its impurity, as any other.
"""

from math import inf, log, log1p, log2

from pureforest.kernels.growth.structures import NodeStats, Parameters, Scratch
from pureforest.runtime.arrays import Floats, at
from pureforest.runtime.compiling import Kernel, inlined, inner

GINI, ENTROPY, SQUARED_ERROR, POISSON = range(4)

_LOG_2 = log(2.0)
# Nearer to 1 than this, a share has lost digits that its logarithm needs.
_NEARLY_ALL = 2.0**-10


@inner
def weight_of(summary: Floats, is_regression: bool) -> float:
    """The weight in a summary: class weights, or else weight, mean and variance."""
    total = 0.0
    for column in range(1 if is_regression else len(summary)):
        total += summary[column]
    return total


@inner
def impurity_of(summary: Floats, impurity: int) -> float:
    """The variance, the Gini impurity or the entropy in bits, within its bounds."""
    if impurity >= SQUARED_ERROR:  # Where the variance is 0, so is a deviance.
        return float(summary[2])
    value, present = class_impurity(summary, impurity)
    if present < 2:
        return 0.0
    return min(value, 1 - 1 / present if impurity == GINI else log2(present))


@inlined
def class_impurity(weights: Floats, impurity: int) -> tuple[float, int]:
    """The impurity as it rounds, and the number of classes that have any weight."""
    total = largest = others = 0.0
    for label in range(len(weights)):
        total, others = total + weights[label], others + min(weights[label], largest)
        largest = max(weights[label], largest)
    value, present = 0.0, 0
    for label in range(len(weights)):
        share = weights[label] / total if weights[label] else 0.0
        if share > 0:
            present += 1
            rest = (others if weights[label] == largest else total - weights[label]) / total
            if impurity == GINI:
                value += share * rest
            else:
                value -= share * (log1p(-rest) / _LOG_2 if rest < _NEARLY_ALL else log2(share))
    return value, present


@Kernel
def measure_nodes(summary: Floats, impurity: int, values: Floats) -> None:
    """Fill in the impurity of each summary."""
    for node in range(len(summary)):
        values[node] = impurity_of(summary[node], impurity)


@inlined
def row_loss(impurity: int, value: float, mean: float) -> float:
    """In regression, what predicting `mean` for `value` adds to the impurity."""
    if impurity == SQUARED_ERROR:
        return (value - mean) * (value - mean)
    return _half_deviance(value, mean, value - mean)


@inner
def _half_deviance(observed: float, expected: float, excess: float) -> float:
    if observed <= 0 or expected <= 0:
        return expected if observed <= 0 else inf
    is_near = abs(excess) < expected / 2
    ratio = log1p(excess / expected) if is_near else log(observed) - log(expected)
    return max(observed * ratio - excess, 0.0)


@Kernel
def measure_losses(values: Floats, means: Floats, impurity: int, losses: Floats) -> None:
    for row in range(len(values)):
        losses[row] = row_loss(impurity, values[row], means[row])


@inlined
def two_way_gain(params: Parameters, scratch: Scratch, stats: NodeStats, tally: int) -> float:
    """The gain from parting `scratch.left`, which holds `tally`, from the rest of the node."""
    left, right = _child_weights(scratch, stats, tally)
    if is_quadratic(params):
        return _squared_residuals(scratch, stats, left, right) / (left * right * (left + right))
    if params.impurity == POISSON:
        return _poisson_gain(scratch, stats, 0, left, right) + _poisson_gain(
            scratch, stats, 1, right, left
        )
    return stats.loss - (_entropy(scratch, stats, 0, left) + _entropy(scratch, stats, 1, right))


@inlined
def child_gain(params: Parameters, scratch: Scratch, stats: NodeStats, tally: int) -> float:
    """The part of `scratch.left` in the gain of a split with any number of children."""
    left, right = _child_weights(scratch, stats, tally)
    whole = left + right
    if is_quadratic(params):
        return _squared_residuals(scratch, stats, left, right) / (left * whole * whole)
    if params.impurity == POISSON:
        return _poisson_gain(scratch, stats, 0, left, right)
    return stats.loss * (left / whole) - _entropy(scratch, stats, 0, left)


@inlined
def is_quadratic(params: Parameters) -> bool:
    """Whether the gain equals the bound that `bound_coefficient` gives."""
    return params.impurity == GINI or params.impurity == SQUARED_ERROR


@inlined
def bound_coefficient(params: Parameters, scratch: Scratch, stats: NodeStats, column: int) -> float:
    """A gain is at most the sum over columns of `coefficient * residual**2 / (left * right)`."""
    if params.impurity == POISSON:
        return column / float(scratch.total[1])
    return 1 / (float(stats.tally) if is_quadratic(params) else scratch.total[column] * _LOG_2)


@inlined
def steepest_rise(params: Parameters, stats: NodeStats) -> float:
    """A bound on how much a gain can grow for each unit of tally that changes sides."""
    return 2.0 if is_quadratic(params) else log2(stats.tally) + 2


@inlined
def residual(in_left: float, in_right: float, left: float, right: float) -> float:
    """How far the first child's tally column is above its share, times the node's tally."""
    return in_left * right - in_right * left


@inlined
def column_parts(scratch: Scratch, stats: NodeStats, column: int) -> tuple[float, float]:
    """A tally column's parts in `scratch.left` and in the rest, low words included."""
    left, right = float(scratch.left[column]), float(scratch.total[column] - scratch.left[column])
    if stats.low_column:
        low = at(stats.low_column + column)
        left += scratch.left[low] * stats.low_unit
        right += (scratch.total[low] - scratch.left[low]) * stats.low_unit
    return left, right


@inlined
def _child_weights(scratch: Scratch, stats: NodeStats, tally: int) -> tuple[float, float]:
    if not stats.low_column:
        return float(tally), float(stats.tally - tally)
    left = right = 0.0
    for column in range(stats.width):
        in_left, in_right = column_parts(scratch, stats, column)
        left, right = left + in_left, right + in_right
    return left, right


@inlined
def _squared_residuals(scratch: Scratch, stats: NodeStats, left: float, right: float) -> float:
    """Residuals add up to 0, which gives the heaviest column's without its rounding."""
    squares = others = 0.0
    for column in range(stats.width):
        if column != stats.majority:
            in_left, in_right = column_parts(scratch, stats, column)
            each = residual(in_left, in_right, left, right)
            squares, others = squares + each * each, others + each
    return squares + others * others


@inlined
def _poisson_gain(scratch: Scratch, stats: NodeStats, child: int, own: float, rest: float) -> float:
    """Half the deviance of one child's sum from its share of the node's, given both weights."""
    parts = column_parts(scratch, stats, 1)
    excess = residual(parts[child], parts[1 - child], own, rest) / (own + rest)
    return _half_deviance(parts[child], (parts[0] + parts[1]) * (own / (own + rest)), excess)


@inlined
def _entropy(scratch: Scratch, stats: NodeStats, child: int, weight: float) -> float:
    """One child's entropy times its weight."""
    known = scratch.x_log_x
    if weight < len(known):
        loss = float(known[at(weight)])
        for column in range(stats.width):
            left = scratch.left[column]
            loss -= known[at(scratch.total[column] - left if child else left)]
        return loss
    loss = largest = others = 0.0
    for column in range(stats.width):
        part = column_parts(scratch, stats, column)[child]
        lesser, largest = min(part, largest), max(part, largest)
        if lesser > 0:
            loss, others = loss + lesser * log2(weight / lesser), others + lesser
    return loss + largest * log1p(others / largest) / _LOG_2


@inlined
def tabulate_x_log_x(params: Parameters, known: Floats) -> None:
    """Fill in a table of zeros for whole counts, if it is needed and that has not been done."""
    if len(known) and not known[-1] and params.impurity == ENTROPY:
        for tally in range(1, len(known)):
            known[tally] = x_log_x(tally)


@inlined
def x_log_x(tally: int) -> float:
    return tally * log2(tally)
