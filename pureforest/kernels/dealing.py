"""Sum up each node's rows as growing would, when each row's leaf is already known.

A node is a slice of the rows, as in growing, and dealing them to its children keeps their order.
A row's place is where its leaf's slice starts: its child is the last that starts there or before.
"""

from typing import NamedTuple

from pureforest.kernels.growth.criteria import POISSON, SQUARED_ERROR
from pureforest.kernels.growth.moments import RowWeights, mean_loss, take_moments
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined


class DealtRows(NamedTuple):
    """Each row's target, weight and place."""

    values: Floats
    weights: Floats
    places: Array
    impurity: int


class Slices(NamedTuple):
    """For each node. A child's `cursor` moves from its start to its stop."""

    first_child: Ints
    arity: Ints
    start: Ints
    stop: Ints
    cursor: Ints


@Kernel
def sum_and_deal(
    nodes: Ints,
    slices: Slices,
    numbers: Array,
    rows: DealtRows,
    dealt: DealtRows,
    weights_vary: bool,
    summary: Floats,
    deviance: Floats,
) -> None:
    """Fill in the nodes' `summary` and any `deviance`, and their children's rows in `dealt`.

    `numbers` count the rows from 0.
    """
    for node in nodes:
        own = numbers[slices.start[node] : slices.stop[node]]
        if rows.impurity < SQUARED_ERROR:
            for i in own:
                summary[node, at(rows.values[i])] += rows.weights[i]
        else:
            values = rows.values[slices.start[node] : slices.stop[node]]
            weights = RowWeights(rows.weights, own, not weights_vary and rows.weights[0] == 1)
            _, spread, _ = take_moments(values, weights, summary[node])
            if spread and rows.impurity == POISSON:
                deviance[node] = mean_loss(values, weights, rows.impurity, summary[node])
        if slices.arity[node]:
            _deal(node, slices, rows, dealt, weights_vary)


@inlined
def _deal(node: int, slices: Slices, rows: DealtRows, dealt: DealtRows, weights_vary: bool) -> None:
    first, arity = slices.first_child[node], slices.arity[node]
    # Two children's cursors stay in registers.
    left, middle = slices.start[first], slices.start[first + 1]
    right = middle
    for i in range(slices.start[node], slices.stop[node]):
        place = rows.places[at(i)]
        if arity == 2:
            is_right = wide(place >= middle)
            to = left + is_right * (right - left)
            left, right = left + 1 - is_right, right + is_right
        else:
            child, size = first, arity
            while size > 1:
                half = size >> 1
                child += half * wide(slices.start[at(child + half)] <= place)
                size -= half
            to = slices.cursor[at(child)]
            slices.cursor[at(child)] += 1
        dealt.values[at(to)], dealt.places[at(to)] = rows.values[at(i)], place
        if weights_vary:
            dealt.weights[at(to)] = rows.weights[at(i)]
