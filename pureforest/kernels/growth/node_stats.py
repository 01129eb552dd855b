"""Sum up a node's rows: as the floats that a tree stores, and as tallies to search with.

Whole class weights are their own tallies. Other weights are scaled so that the node holds about
2**60, and rounded down to no less than 1. That is ample unless nearly all of the impurity comes
from rows that weigh next to nothing. Such a node also keeps what the rounding lost, as low words.

Threads that share a node all write its rows' tallies, so each cell only ever gets its final value.
"""

from math import inf, ldexp

from pureforest.kernels.growth.criteria import impurity_of, weight_of
from pureforest.kernels.growth.moments import (
    RowWeights,
    mean_loss,
    row_weight,
    scale_below_one,
    take_moments,
)
from pureforest.kernels.growth.sorting import bit_length
from pureforest.kernels.growth.structures import (
    FIRST_SIZE,
    LOW_SECOND,
    LOW_TALLY,
    SIZE_COLUMNS,
    TIE,
    NodeStats,
    Parameters,
    RankedTable,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import hot, inlined, spliced

_FULL_TALLY = 2.0**60
_BITS_IN_A_SUM = 61
# A row this light against its node has lost half of its tally's bits.
LIGHT = 2.0**-30
# With its low word, the least that a row weighs: enough to outlast the rounding of a float sum.
_LEAST_AMOUNT = 2.0**-48


@inlined
def summarize_node(
    table: RankedTable,
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    node: Array,
    summary: Floats,
) -> NodeStats:
    """Fill in the node's `summary`, its rows' tallies, and their sums in `scratch.total`."""
    start, stop = wide(node["start"]), wide(node["stop"])
    own = Rows(
        rows.numbers[start:stop],
        rows.tally[start:stop],
        rows.column[start:stop],
        rows.second[start:stop],
        rows.extras[start:stop],
    )
    origin, spread, majority, values = 0.0, 1.0, 0, scratch.values[: stop - start]
    weights = RowWeights(table.weights, own.numbers, params.unit_weights)
    if params.is_regression:
        for i in range(len(values)):
            values[i] = table.values[own.numbers[i]]
        origin, spread, lightest = take_moments(values, weights, summary)
    else:
        lightest = _weigh_classes(table, params, own.numbers, summary, scratch)
    weight = weight_of(summary, params.is_regression)
    impurity = impurity_of(summary, params.impurity)
    if params.is_deviance and spread:  # Its gains need the means themselves, not their distances.
        origin, spread = 0.0, origin + spread
        impurity = mean_loss(values, weights, params.impurity, summary)
    low_unit = 0.0
    if lightest < LIGHT * weight and spread:
        scaled = summary[2] / spread / spread if params.is_regression else impurity
        if scaled < LIGHT * (stop - start):
            low_unit = ldexp(1.0, bit_length(stop - start) - _BITS_IN_A_SUM)

    width, tally, loss = 0, 0, 0.0
    if node["depth"] >= params.max_depth:
        pass  # It will not be searched.
    elif not params.is_regression:
        width = _tally_classes(table, params, own, scratch, summary, low_unit)
        for column in range(width):
            tally += scratch.total[column]
            majority = column if scratch.total[column] > scratch.total[at(majority)] else majority
        is_exact = params.whole_counts or width < 2
        loss = impurity * tally if is_exact else _class_loss(params, scratch, width, low_unit)
    elif spread:
        # Measured from the least target, heavy rows would lose their digits to a light outlier.
        origin = summary[1] if low_unit and not params.is_deviance else origin
        loss = _tally_values(weights, own, scratch, summary, origin, spread, low_unit)
        width, tally = 2, scratch.total[0] + scratch.total[1]
        loss = impurity / spread * tally if params.is_deviance else loss

    low_column, size_column, cases, effective_cases = width if low_unit else 0, 0, 0.0, 0.0
    stride, row_tally = width + low_column, tally // (stop - start) if params.unit_weights else 0
    if table.sizes.shape[1]:
        size_column, stride = stride, stride + SIZE_COLUMNS
        _copy_sizes(table, own, scratch.total[size_column:])
    if params.guard_categories and width > 1:
        cases, effective_cases = _count_cases(table, own, tally, row_tally)
    if len(table.row_weights):
        _weigh_without_costs(table, own.numbers, summary)
    least_share = min(params.min_gain, impurity) / impurity if impurity else 1.0
    min_gain = params.min_gain if params.min_gain < 0 else (least_share + TIE) * loss
    return NodeStats(
        start=start,
        size=stop - start,
        width=width,
        stride=stride,
        low_column=low_column,
        low_unit=low_unit,
        size_column=size_column,
        majority=majority,
        weight=weight,
        impurity=impurity,
        tally=tally,
        row_tally=row_tally,
        loss=loss,
        tolerance=TIE * loss,
        min_gain=min_gain,
        cases=cases,
        effective_cases=effective_cases,
        origin=origin,
        spread=spread,
        lowest=float(node["lowest"]),
        highest=float(node["highest"]),
    )


@spliced
def _weigh_classes(
    table: RankedTable, params: Parameters, numbers: Array, summary: Floats, scratch: Scratch
) -> float:
    """Fill in the class weights, and give the least weight of a row if rounding could matter.

    The rows' labels are left in `scratch.ranks`.
    """
    lightest = inf if params.whole_counts else float(table.weights[numbers[0]])
    labels, counts, label_sum = scratch.ranks, scratch.total, 0
    for label in range(len(summary)):
        summary[label], counts[label] = 0.0, 0
    for i in range(len(numbers)):
        labels[i] = table.labels[numbers[i]]
        label_sum += wide(labels[i])
    if not params.whole_counts:
        for i in range(len(numbers)):
            summary[labels[i]] += table.weights[numbers[i]]
            lightest = min(lightest, table.weights[numbers[i]])
    elif params.unit_weights and len(summary) == 2:
        summary[0], summary[1] = len(numbers) - label_sum, label_sum
    else:  # A chain of additions is quicker in integers.
        upcoming = labels[0]  # Read a row early, so that no load waits for the store before it.
        for i in range(len(numbers)):
            own, upcoming = upcoming, labels[i + 1]
            counts[own] += 1 if params.unit_weights else wide(table.weights[numbers[i]])
        for label in range(len(summary)):
            summary[label] = counts[label]
    return lightest


@spliced
def _weigh_without_costs(table: RankedTable, numbers: Array, summary: Floats) -> None:
    for label in range(len(summary)):
        summary[label] = 0.0
    for i in range(len(numbers)):
        summary[at(table.labels[numbers[i]])] += table.row_weights[numbers[i]]


@spliced
def _tally_classes(
    table: RankedTable,
    params: Parameters,
    own: Rows,
    scratch: Scratch,
    summary: Floats,
    low_unit: float,
) -> int:
    """Give each class that is present a tally column, and count those."""
    width, total = 0, scratch.total
    for label in range(len(summary)):
        scratch.column_of[label] = width
        total[at(width)] = wide(summary[label]) if params.whole_counts else 0
        width += wide(summary[label] > 0)
    if width < 2:
        return width
    for i in range(len(own.numbers)):
        own.column[i] = scratch.column_of[scratch.ranks[i]]
    if params.whole_counts:
        for i in range(0 if params.unit_weights else len(own.numbers)):
            own.tally[i] = wide(table.weights[own.numbers[i]])
        return width
    for column in range(width, 2 * width):
        total[column] = 0
    scale = scale_below_one(weight_of(summary, False))
    for i in range(len(own.numbers)):
        amount = table.weights[own.numbers[i]] * scale * _FULL_TALLY
        own.tally[i] = tally = wide(max(amount, 1.0))
        total[own.column[i]] += tally
        if low_unit:
            own.extras[i, LOW_TALLY] = low = _low_word(amount, tally, low_unit)
            total[at(width + wide(own.column[i]))] += low
    return width


@spliced
def _class_loss(params: Parameters, scratch: Scratch, width: int, low_unit: float) -> float:
    """The loss of the tallies as they were rounded, from which gains are taken."""
    weights = scratch.coefficient[:width]
    for column in range(width):
        weights[column] = scratch.total[column] + scratch.total[at(width + column)] * low_unit
    return impurity_of(weights, params.impurity) * weight_of(weights, False)


@hot
def _tally_values(
    weights: RowWeights,
    own: Rows,
    scratch: Scratch,
    summary: Floats,
    origin: float,
    spread: float,
    low_unit: float,
) -> float:
    """Share each row between the two tally columns by its value, and give the node's loss."""
    scale, centre = scale_below_one(summary[0]), (summary[1] - origin) / spread
    all_tally = all_second = low_tally = low_second = 0
    squares, total = 0.0, scratch.total
    for i in range(len(own.numbers)):
        position = (scratch.values[i] - origin) / spread
        amount = row_weight(weights, i) * scale * _FULL_TALLY
        tally = wide(max(amount, 1.0))
        if not weights.are_unit:
            own.tally[i] = tally
        amount = max(amount, low_unit, _LEAST_AMOUNT) if low_unit else float(tally)
        own.second[i] = second = wide(amount * position) or wide(position > 0)
        all_tally, all_second = all_tally + tally, all_second + second
        squares += amount * (position - centre) * (position - centre)
        if low_unit:
            own.extras[i, LOW_TALLY] = _low_word(amount, tally, low_unit)
            own.extras[i, LOW_SECOND] = wide((amount * position - second) / low_unit)
            low_tally += own.extras[i, LOW_TALLY]
            low_second += own.extras[i, LOW_SECOND]
    total[0], total[1] = all_tally - all_second, all_second
    total[2], total[3] = low_tally - low_second, low_second
    return 2 * squares


@inlined
def _low_word(amount: float, tally: int, low_unit: float) -> int:
    """What rounding to `tally` lost."""
    return wide((max(amount, low_unit, _LEAST_AMOUNT) - tally) / low_unit)


@spliced
def _copy_sizes(table: RankedTable, own: Rows, total: Ints) -> None:
    for measure in range(SIZE_COLUMNS):
        total[measure] = 0
        for i in range(len(own.numbers)):
            own.extras[i, FIRST_SIZE + measure] = size = table.sizes[measure, own.numbers[i]]
            total[measure] += size


@spliced
def _count_cases(table: RankedTable, own: Rows, tally: int, row_tally: int) -> tuple[float, float]:
    """The number of cases, and of equally heavy ones that would give a mean as steady."""
    cases, squares, per_tally = 0.0, 0, 1 / tally  # Whole, so that row order cannot round it.
    for i in range(len(own.numbers)):
        share = (row_tally or own.tally[i]) * per_tally
        square = share * share * _FULL_TALLY
        if len(table.cases):
            cases, square = (
                cases + table.cases[own.numbers[i]],
                square / table.cases[own.numbers[i]],
            )
        squares += wide(square)
    cases = cases or float(len(own.numbers))
    return cases, min(cases, _FULL_TALLY / max(squares, 1))
