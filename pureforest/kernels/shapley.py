"""Exact path-dependent Shapley values of one tree, by Gauss-Legendre quadrature.

For each distinct feature on a leaf's path, let r be its cover: the product of the shares of weight
that its tests let through. Let s be 1 if the row passes all those tests, and else 0. The feature's
factor at t is r + t (s - r). A feature gets from the leaf its value times (s - r) times the
integral, from 0 to 1, of the product of the other features' factors. That is a polynomial, so half
as many points as features give it exactly.

Take a branch whose feature has the factor F and the cover r so far. The edge to a child multiplies
F by `share + u t / F`. Here u, the row's *shift*, is the change in s less that expected by the
child's share: it is 0 for a row that failed above, and the same at every t. No such multiplier
exceeds 1, so no error builds up.

The tree is walked depth first, with a block of rows in the innermost loop. The product of the
multipliers goes down. Each child's value, under the multipliers below it, comes up into two sums:
by its share, and by its shift. The branch credits its feature with the second, times the product
and r / F**2. Along a path those credits add up to the leaf's term.
"""

from typing import NamedTuple

import numpy as np

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED, Lookups, look_up
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined

# The edge into a node. `earlier` is the depth that the last edge above it on the same feature leads
# to, or 0; `cover` is the feature's r before this edge, and `share` is what this edge lets through.
EDGE = np.dtype([("share", "f8"), ("cover", "f8"), ("parent", "u4"), ("earlier", "u4")], align=True)


class Stack(NamedTuple):
    """Scratch for the path being walked, by depth and row of the block.

    The last three also go by point, and lie one deeper, below an entry for the root's parent.
    """

    answers: Floats
    passes: Floats  # The s of the feature that led here.
    shifts: Floats
    products: Floats
    by_share: Floats
    by_shift: Floats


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
    lines: Floats,
    planes: Floats,
    totals: Floats,
) -> None:
    """Add to `totals` for a tree that has a branch. `points` has rows of t, 1 - t and weight.

    `cells` and `totals` have a column for each row, and the line that `slots` gives each feature.
    `lines` and `planes` each hold three arrays of the `Stack`.
    """
    stack = Stack(lines[0], lines[1], lines[2], planes[0], planes[1], planes[2])
    block = lines.shape[2]
    for i in range(block):
        stack.passes[0, i], stack.shifts[0, i] = 1.0, 0.0
        for point in range(len(points)):
            stack.products[0, point, i] = 1.0
            stack.by_share[0, point, i] = stack.by_shift[0, point, i] = 0.0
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
    """Visit each branch, on the way down and on the way up. Its leaves are summed at once."""
    node, depth, is_descending = wide(0), wide(0), True
    while depth >= 0:
        edge, route = edges[at(node)], routes[at(node)]
        child, slot = wide(route["child"]), at(slots[at(wide(route["test"]) >> FEATURE_SHIFT)])
        if is_descending:
            if node:
                answer = node - wide(routes[edge["parent"]]["child"])
                _follow(edge, answer, stack, depth, size)
            _answer(route, lookups, cells[slot], first, stack.answers[at(depth)], size)
            of_leaves = _sum_leaves(routes, edges, values, child, stack, depth, size)
            _carry_down(edge, of_leaves, points, stack, depth, size)
            following = _next_branch(routes, edges, node, child)
            node, depth, is_descending = following or node, depth + (following > 0), following > 0
        else:
            cover = float(edges[at(child)]["cover"])
            _carry_up(edge, cover, points, stack, depth, totals[slot][first:], size)
            parent = wide(edge["parent"])
            following = _next_branch(routes, edges, parent, node + 1) if node else 0
            node, depth, is_descending = following or parent, depth - (not following), following > 0


@inlined
def _is_child(edges: Array, node: int, parent: int) -> bool:
    return bool(node < len(edges) and edges[at(node)]["parent"] == parent)


@inlined
def _next_branch(routes: Array, edges: Array, parent: int, child: int) -> int:
    """The first of a parent's children, from this one on, that is a branch; 0 if none is."""
    while _is_child(edges, child, parent):
        if routes[at(child)]["child"] != child:
            return child
        child += 1
    return 0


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
def _follow(edge: Array, answer: int, stack: Stack, depth: int, size: int) -> None:
    """Note who passes the edge into a branch, and their shifts."""
    before, answers = stack.passes[edge["earlier"]], stack.answers[at(depth - 1)]
    passes, shifts, share = stack.passes[at(depth)], stack.shifts[at(depth)], float(edge["share"])
    for i in range(size):
        passes[i], shifts[i] = _passing(before[i], answers[i], answer, share)


@inlined
def _passing(before: float, answer: float, child: int, share: float) -> tuple[float, float]:
    """A row's s after the edge to a child, and its shift."""
    after = before if answer == float(child) else 0.0
    return after, after - share * before


@inlined
def _sum_leaves(
    routes: Array,
    edges: Array,
    values: Floats,
    first_child: int,
    stack: Stack,
    depth: int,
    size: int,
) -> float:
    """Sum a branch's leaves by their shares, and into the next line of `shifts` by those."""
    answers, by_shift, by_share = stack.answers[at(depth)], stack.shifts[at(depth + 1)], 0.0
    child, parent = first_child, wide(edges[at(first_child)]["parent"])
    before = stack.passes[edges[at(child)]["earlier"]]
    for i in range(size):
        by_shift[i] = 0.0
    while _is_child(edges, child, parent):
        if routes[at(child)]["child"] == child:
            share, value = float(edges[at(child)]["share"]), float(values[at(child)])
            by_share += share * value
            for i in range(size):
                by_shift[i] += (
                    value * _passing(before[i], answers[i], child - first_child, share)[1]
                )
        child += 1
    return by_share


@inlined
def _carry_down(
    edge: Array, of_leaves: float, points: Floats, stack: Stack, depth: int, size: int
) -> None:
    """Take the product across the edge, and start the two sums from the branch's leaves."""
    shifts, leaves_by_shift = stack.shifts[at(depth)], stack.shifts[at(depth + 1)]
    share, above, own = float(edge["share"]), at(depth), at(depth + 1)
    for point in range(len(points)):
        t, rest = points[point, 0], points[point, 1]
        slope = t / (edge["cover"] * rest + t)
        before, products = stack.products[above, point], stack.products[own, point]
        by_share, by_shift = stack.by_share[own, point], stack.by_shift[own, point]
        for i in range(size):
            products[i] = before[i] * (share + shifts[i] * slope)
            by_share[i], by_shift[i] = of_leaves, leaves_by_shift[i]


@inlined
def _carry_up(
    edge: Array, cover: float, points: Floats, stack: Stack, depth: int, credits: Floats, size: int
) -> None:
    """Credit the feature of a branch whose sums are whole, and add its value to its parent's."""
    shifts, share = stack.shifts[at(depth)], float(edge["share"])
    above, own = at(depth), at(depth + 1)
    for point in range(len(points)):
        t, rest, weight = points[point, 0], points[point, 1], points[point, 2]
        inverse = 1 / (cover * rest + t)
        slope, credit = t * inverse, weight * cover * inverse * inverse
        products = stack.products[own, point]
        by_share, by_shift = stack.by_share[own, point], stack.by_shift[own, point]
        to_share, to_shift = stack.by_share[above, point], stack.by_shift[above, point]
        for i in range(size):
            value = by_share[i] + slope * by_shift[i]
            credits[i] += credit * products[i] * by_shift[i]
            to_share[i] += share * value
            to_shift[i] += shifts[i] * value
