"""Sum up a node's rows: as the floats that a tree stores, and as tallies to search with."""

from math import frexp, ldexp

from pureforest.kernels.arrays import Array, Floats, Ints, at, wide
from pureforest.kernels.impurity import SQUARED_ERROR, impurity_of, weight_of
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.workspace import Focus, Rows, Rules, Scratch, Table

# Gains this close, relative to the node's impurity, tie; weights this close to a limit meet it.
TIE = 1e-12
_FULL_TALLY = 2.0**60


@inlined
def focus_on(
    table: Table, rules: Rules, rows: Rows, scratch: Scratch, node: Array, summary: Floats
) -> Focus:
    """Fill in the node's summary and its rows' tallies. A pure node has a width below 2."""
    start, stop = wide(node["start"]), wide(node["stop"])
    numbers = rows.numbers[start:stop]
    tallies, columns, seconds = (
        rows.tally[start:stop],
        rows.column[start:stop],
        rows.second[start:stop],
    )
    least, spread, soft_mass = 0.0, 1.0, 0.0
    if rules.measure == SQUARED_ERROR:
        least, spread = _take_moments(table, numbers, summary)
        width = 2 if spread else 0
        if spread:
            soft_mass = _tally_values(
                table, numbers, summary, least, spread, tallies, seconds, scratch.total
            )
    else:
        _tally_classes(table, rules, numbers, summary, tallies, scratch.total)
        width = _drop_absent_classes(scratch.total, scratch.column_of)
        # Threads that share a node all write these, so each cell only ever gets its final value.
        for i in range(len(numbers) if width > 1 else 0):
            columns[i] = scratch.column_of[at(table.labels[numbers[i]])]
    tally = 0
    for column in range(width):
        tally += scratch.total[column]
    weight, impurity = weight_of(summary, rules.measure), impurity_of(summary, rules.measure)
    mass = soft_mass if rules.measure == SQUARED_ERROR else impurity * tally
    least_share = min(rules.min_gain, impurity) / impurity if impurity else 1.0
    min_gain = rules.min_gain if rules.min_gain < 0 else (least_share + TIE) * mass
    return Focus(
        start=start,
        size=stop - start,
        width=width,
        weight=weight,
        impurity=impurity,
        tally=tally,
        mass=mass,
        tolerance=TIE * mass,
        min_gain=min_gain,
        min_leaf=_in_tallies(rules.min_leaf, weight, tally),
        min_cases=_in_tallies(rules.min_cases, weight, tally),
        case=_in_tallies(rules.case_weight, weight, tally),
        least=least,
        spread=spread,
        lowest=float(node["lowest"]),
        highest=float(node["highest"]),
    )


@spliced
def _tally_classes(
    table: Table,
    rules: Rules,
    numbers: Array,
    summary: Floats,
    tallies: Ints,
    total: Ints,
) -> None:
    for label in range(len(summary)):
        summary[label], total[label] = 0.0, 0
    scale = stretch = 1.0
    if not rules.whole_counts:
        for i in range(len(numbers)):
            summary[at(table.labels[numbers[i]])] += table.weights[numbers[i]]
        scale, stretch = _scale_below_one(weight_of(summary, rules.measure)), _FULL_TALLY
    for i in range(len(numbers)):
        amount = 1
        if not rules.unit_counts:
            tallies[i] = amount = _at_least_one(table.weights[numbers[i]] * scale * stretch)
        total[at(table.labels[numbers[i]])] += amount
    if rules.whole_counts:
        for label in range(len(summary)):
            summary[label] = total[label]


@spliced
def _drop_absent_classes(total: Ints, column_of: Ints) -> int:
    """Give the classes that are present the first tally columns, and count them."""
    width = 0
    for label in range(len(column_of)):
        amount = total[label]
        column_of[label], total[at(width)] = width, amount
        width += wide(amount > 0)
    return width


@spliced
def _take_moments(table: Table, numbers: Array, summary: Floats) -> tuple[float, float]:
    """Fill in weight, mean and variance, and give the least value and the range.

    Distances are taken before they are added, so that a large common offset costs no precision.
    """
    weight = 0.0
    least = most = float(table.values[numbers[0]])
    for i in range(len(numbers)):
        weight += table.weights[numbers[i]]
        least, most = min(least, table.values[numbers[i]]), max(most, table.values[numbers[i]])
    scale = _scale_below_one(weight)
    excess = 0.0
    for i in range(len(numbers)):
        excess += table.weights[numbers[i]] * scale * (table.values[numbers[i]] - least)
    excess = min(excess / (weight * scale), most - least)
    squares = 0.0
    for i in range(len(numbers)):
        distance = table.values[numbers[i]] - least - excess
        squares += table.weights[numbers[i]] * scale * distance * distance
    summary[0], summary[1], summary[2] = (
        weight,
        min(least + excess, most),
        squares / (weight * scale),
    )
    return least, most - least


@spliced
def _tally_values(
    table: Table,
    numbers: Array,
    summary: Floats,
    least: float,
    spread: float,
    tallies: Ints,
    seconds: Ints,
    total: Ints,
) -> float:
    """Share each row between the two tally columns by its value, and give the node's mass."""
    scale, centre = _scale_below_one(summary[0]), (summary[1] - least) / spread
    tally, second, squares = 0, 0, 0.0
    for i in range(len(numbers)):
        position = (table.values[numbers[i]] - least) / spread
        tallies[i] = amount = _at_least_one(table.weights[numbers[i]] * scale * _FULL_TALLY)
        seconds[i] = part = wide(amount * position)
        tally, second = tally + amount, second + part
        squares += amount * (position - centre) * (position - centre)
    total[0], total[1] = tally - second, second
    return 2 * squares


@inlined
def _at_least_one(amount: float) -> int:
    return wide(max(amount, 1.0))


@inlined
def _in_tallies(amount: float, weight: float, tally: int) -> float:
    return min(amount, weight) / weight * tally * (1 - TIE)


@inlined
def _scale_below_one(weight: float) -> float:
    """A power of two, which scales without rounding, that brings `weight` just below 1."""
    return ldexp(1.0, min(-frexp(weight)[1], 1023))
