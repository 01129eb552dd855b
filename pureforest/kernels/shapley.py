"""Exact path-dependent Shapley values of one tree, by Gauss-Legendre quadrature.

For each distinct feature on a leaf's path, let r be its cover: the product of the shares of weight
that its tests let through. Let s be 1 if the row passes all those tests, and else 0. The feature's
factor at t is r + t (s - r). A feature gets from the leaf its value times (s - r) times the
integral, from 0 to 1, of the product of the other features' factors. That is a polynomial, so half
as many points as features give it exactly. Every factor is positive, so no error builds up.

The tree is walked depth first, with a block of rows in the innermost loop. The product of all the
factors goes down, and its sum over the leaves, times their values, comes up. An edge credits its
feature with that sum times the change that it makes to (s - r) / factor. Along a path the changes
add up to the last such ratio, which takes the feature's own factor out of the product.
"""

from typing import NamedTuple

import numpy as np

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED, Lookups, look_up
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined

# The edge into a node. `earlier` is the depth that the last edge above it on the same feature leads
# to, or 0; `cover` is the feature's r before this edge, and `share` is what this edge lets through.
EDGE = np.dtype([("share", "f8"), ("cover", "f8"), ("parent", "u4"), ("earlier", "u4")], align=True)
# How a row stands with the tests of an edge's feature, down to that edge.
FAILED_ABOVE, FAILS_HERE, PASSES = 0.0, 1.0, 2.0


class Stack(NamedTuple):
    """Scratch for the path being walked: by depth, then point if any, then row of the block."""

    answers: Floats
    standing: Floats
    products: Floats
    sums: Floats


@Kernel
def trace_paths(feature: Ints, depth: Ints, edges: Array, reach: Floats, distinct: Ints) -> None:
    """Given each edge's share and parent, fill in the rest of it.

    Below the root, also fill each node's share of the whole and how many features its path has.
    """
    for node in range(1, len(edges)):
        parent = above = wide(edges[node]["parent"])
        while above and feature[edges[above]["parent"]] != feature[parent]:
            above = wide(edges[above]["parent"])
        edges[node]["earlier"] = depth[above]
        edges[node]["cover"] = edges[above]["cover"] * edges[above]["share"]
        reach[node] = reach[parent] * edges[node]["share"]
        distinct[node] = distinct[parent] + wide(above == 0)


@Kernel
def add_shapley_values(
    routes: Array,
    lookups: Lookups,
    edges: Array,
    values: Floats,
    points: Floats,
    slots: Ints,
    cells: Floats,
    answers: Floats,
    standing: Floats,
    products: Floats,
    sums: Floats,
    totals: Floats,
) -> None:
    """Add to `totals` for a tree that has a branch. `points` has rows of t, 1 - t and weight.

    `cells` and `totals` have a column for each row, and the line that `slots` gives each feature.
    """
    stack, block = Stack(answers, standing, products, sums), answers.shape[1]
    for i in range(block):
        standing[0, i] = PASSES
        for point in range(len(points)):
            products[0, point, i], sums[0, point, i] = 1.0, 0.0
    for first in range(0, cells.shape[1], block):
        size = min(block, cells.shape[1] - first)
        if size == 1:  # A constant lets the compiler drop the loops over rows.
            _walk(routes, lookups, edges, values, points, slots, cells, stack, totals, first, 1)
        else:
            _walk(routes, lookups, edges, values, points, slots, cells, stack, totals, first, size)


@inlined
def _walk(
    routes: Array,
    lookups: Lookups,
    edges: Array,
    values: Floats,
    points: Floats,
    slots: Ints,
    cells: Floats,
    stack: Stack,
    totals: Floats,
    first: int,
    size: int,
) -> None:
    node, depth, is_descending = wide(0), wide(0), True
    while is_descending or node:
        edge, route = edges[at(node)], routes[at(node)]
        parent = routes[edge["parent"]]
        is_branch = wide(route["child"]) != node
        if is_descending and node:
            _follow(wide(edge["earlier"]), node - wide(parent["child"]), stack, depth, size)
        if is_descending and is_branch:
            if node:
                _carry_down(edge, points, stack, depth, size)
            asked = cells[at(slots[at(wide(route["test"]) >> FEATURE_SHIFT)])]
            _answer(route, lookups, asked, first, stack.answers[at(depth)], size)
            node, depth = wide(route["child"]), depth + 1
            continue
        credits = totals[at(slots[at(wide(parent["test"]) >> FEATURE_SHIFT)])]
        if is_branch:
            _carry_up(edge, points, stack, depth, credits, first, size, False, 0.0)
        else:
            _carry_up(edge, points, stack, depth, credits, first, size, True, values[at(node)])
        is_descending = node + 1 < len(edges) and edges[at(node + 1)]["parent"] == edge["parent"]
        node, depth = (node + 1, depth) if is_descending else (wide(edge["parent"]), depth - 1)


@inlined
def _answer(
    route: Array, lookups: Lookups, cells: Floats, first: int, answers: Floats, size: int
) -> None:
    """The child that each row would take at a branch."""
    test, threshold = wide(route["test"]), float(route["threshold"])
    if test & GROUPED:
        for i in range(size):
            answers[i] = look_up(lookups, int(threshold), cells[at(first + i)])
    else:
        for i in range(size):
            cell = cells[at(first + i)]
            answers[i] = 1.0 if wide(cell > threshold) | (wide(cell != cell) & test) else 0.0


@inlined
def _follow(earlier: int, child: int, stack: Stack, depth: int, size: int) -> None:
    before, after = stack.standing[at(earlier)], stack.standing[at(depth)]
    answers, answer = stack.answers[at(depth - 1)], float(child)
    for i in range(size):
        here = PASSES if answers[i] == answer else FAILS_HERE
        after[i] = here if before[i] == PASSES else FAILED_ABOVE


@inlined
def _by_standing(standing: float, passes: float, fails_here: float, failed_above: float) -> float:
    fails = fails_here if standing == FAILS_HERE else failed_above
    return passes if standing == PASSES else fails


@inlined
def _changes(edge: Array, point: Floats) -> tuple[float, float, float, float]:
    """For a row that passes and one that fails here: the new factor over the old, and the credit.

    For a row that failed above, those are the edge's share and 0.
    """
    t, rest, weight = point[0], point[1], point[2]
    old, new = float(edge["cover"]), float(edge["cover"]) * float(edge["share"])
    inverse, factor = 1 / (old * rest + t), new * rest + t
    credit = weight * inverse
    return factor * inverse, new * rest * inverse, credit * (old - new) / factor, -credit / rest


@inlined
def _carry_down(edge: Array, points: Floats, stack: Stack, depth: int, size: int) -> None:
    standing, share = stack.standing[at(depth)], float(edge["share"])
    for point in range(len(points)):
        passes, fails, _, _ = _changes(edge, points[point])
        above, below = stack.products[at(depth - 1), point], stack.products[at(depth), point]
        sums = stack.sums[at(depth), point]
        for i in range(size):
            below[i], sums[i] = above[i] * _by_standing(standing[i], passes, fails, share), 0.0


@inlined
def _carry_up(
    edge: Array,
    points: Floats,
    stack: Stack,
    depth: int,
    credits: Floats,
    first: int,
    size: int,
    is_leaf: bool,
    value: float,
) -> None:
    """A leaf's sum is made here, from the product above it and its value, and is never stored."""
    standing, share = stack.standing[at(depth)], float(edge["share"])
    for point in range(len(points)):
        passes, fails, gain, loss = _changes(edge, points[point])
        sums = stack.sums[at(depth - 1), point]
        source = stack.products[at(depth - 1), point] if is_leaf else stack.sums[at(depth), point]
        for i in range(size):
            total = source[i]
            if is_leaf:
                total *= _by_standing(standing[i], passes * value, fails * value, share * value)
            credit = total * _by_standing(standing[i], gain, loss, 0.0)
            sums[i] += total
            credits[at(first + i)] += credit
