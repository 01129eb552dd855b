"""Sum up a node's rows: first as the floats that a tree stores, then as tallies to search with."""

from math import frexp, ldexp

from pureforest.kernels.arrays import Array, Floats, at, wide
from pureforest.kernels.impurity import SQUARED_ERROR
from pureforest.kernels.runtime import inlined
from pureforest.kernels.workspace import Focus, Rows, Rules, Scratch, Table

# Gains this close, relative to the node's impurity, tie; weights this close to a limit meet it.
TIE = 1e-12
_FULL_TALLY = 2.0**60


@inlined
def count_classes(table: Table, numbers: Array, summary: Floats) -> bool:
    """Fill in the weight of each class, and say whether there are several."""
    for label in range(len(summary)):
        summary[label] = 0.0
    mixed, first = False, table.labels[numbers[0]]
    for i in range(len(numbers)):
        label = table.labels[numbers[i]]
        summary[at(label)] += table.weights[numbers[i]]
        mixed |= label != first
    return mixed


@inlined
def take_moments(table: Table, numbers: Array, summary: Floats) -> float:
    """Fill in weight, mean and variance, and give the greatest distance from the mean.

    Distances are taken before they are added, so that a large common offset costs no precision.
    """
    weight = 0.0
    least = most = table.values[numbers[0]]
    for i in range(len(numbers)):
        weight += table.weights[numbers[i]]
        least, most = min(least, table.values[numbers[i]]), max(most, table.values[numbers[i]])
    scale = _scale_below_one(weight)
    excess = 0.0
    for i in range(len(numbers)):
        excess += table.weights[numbers[i]] * scale * (table.values[numbers[i]] - least)
    mean = min(least + excess / (weight * scale), most)
    squares = 0.0
    for i in range(len(numbers)):
        distance = table.values[numbers[i]] - mean
        squares += table.weights[numbers[i]] * scale * distance * distance
    summary[0], summary[1], summary[2] = weight, mean, squares / (weight * scale)
    return float(max(most - mean, mean - least))


@inlined
def focus_on(
    table: Table,
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    node: Array,
    summary: Floats,
    weight: float,
    impurity: float,
    spread: float,
) -> Focus:
    """Turn the weights of an impure node into tallies, and its limits into the same units."""
    start, stop = wide(node["start"]), wide(node["stop"])
    numbers, tallies, labels = (
        rows.numbers[start:stop],
        rows.tally[start:stop],
        rows.label[start:stop],
    )
    scale = 1.0 if rules.whole_counts else _scale_below_one(weight)
    stretch = 1.0 if rules.whole_counts else _FULL_TALLY
    tally = 0
    for i in range(len(numbers)):
        amount = max(wide(table.weights[numbers[i]] * scale * stretch), 1)
        tallies[i] = amount
        tally += amount

    if rules.measure == SQUARED_ERROR:
        width, centre = 2, float(summary[1])
        second, squares = 0, 0.0
        for i in range(len(numbers)):
            distance = (table.values[numbers[i]] - centre) / spread
            labels[i] = wide(tallies[i] * distance)
            second += labels[i]
            squares += labels[i] * distance
        scratch.total[0], scratch.total[1] = tally - second, second
        mass = 2 * squares
    else:
        width, centre = 0, 0.0
        for label in range(len(summary)):
            scratch.column_of[label], scratch.total[at(width)] = width, 0
            width += wide(summary[label] > 0)
        for i in range(len(numbers)):
            column = scratch.column_of[at(table.labels[numbers[i]])]
            labels[i] = column
            scratch.total[at(column)] += tallies[i]
        mass = impurity * tally

    if rules.min_gain < 0:
        min_gain = rules.min_gain
    else:
        min_gain = (min(rules.min_gain, impurity) / impurity + TIE) * mass if impurity else mass
    return Focus(
        start,
        stop - start,
        width,
        tally,
        mass,
        TIE * mass,
        min_gain,
        _in_tallies(rules.min_leaf, weight, tally),
        _in_tallies(rules.min_cases, weight, tally),
        _in_tallies(rules.case_weight, weight, tally),
        centre,
        spread,
        float(node["lowest"]),
        float(node["highest"]),
    )


@inlined
def _in_tallies(amount: float, weight: float, tally: int) -> float:
    return min(amount, weight) / weight * tally * (1 - TIE)


@inlined
def _scale_below_one(weight: float) -> float:
    """A power of two, which scales without rounding, that brings `weight` just below 1."""
    return ldexp(1.0, min(-frexp(weight)[1], 1023))
