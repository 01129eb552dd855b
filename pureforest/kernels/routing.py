"""Send rows down a tree.

Rows move a block at a time and a level at a time, so that the processor follows many paths at
once instead of guessing at one. Siblings are adjacent: an answer is added to the first child.
"""

from typing import NamedTuple

import numpy as np

from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined, spliced

# A leaf is its own child, with a test that no cell passes; `Present` is a threshold of infinity.
# Where GROUPED is set, the threshold holds the index of the node's entry in `Lookups.cuts`.
ROUTE = np.dtype([("threshold", "f8"), ("child", "u4"), ("test", "u4")])
MISSING_SECOND = 1
GROUPED = 2
FEATURE_SHIFT = 2

GROUP_CUT = np.dtype([("start", "u4"), ("stop", "u4"), ("missing", "u4"), ("otherwise", "u4")])

BLOCK = 256
_LEVELS_PER_SWEEP = 4
NARROW_ROW = 48
_FEW_TERMS = 4
# A table by category starts with an entry for a missing cell, and one for an unseen category.
FIRST_CATEGORY = 2


class Lookups(NamedTuple):
    """For each `Groups` cut, its run of ascending categories and the child that each takes."""

    cuts: Array
    categories: Array
    children: Array


class Tables(NamedTuple):
    """For the first few `Groups` cuts, a run with the child at each `table_entry`."""

    starts: Ints
    children: Array


@Kernel
def route(
    routes: Array,
    lookups: Lookups,
    tables: Tables,
    cells: Array,
    row_step: int,
    feature_step: int,
    scratch: Array,
    leaves: Array,
) -> None:
    """Fill `leaves` with the node at which each row ends.

    A row's cell is `cells[row * row_step + feature * feature_step]`. `scratch` is 3 by `BLOCK`.
    With a `row_step` of 0, one row goes down many trees, whose roots are the first of `routes`.
    """
    rows, nodes, places = scratch[0], scratch[1], scratch[2]
    has_groups = len(lookups.cuts) > 0
    for first in range(0, len(leaves), BLOCK):
        moving = min(BLOCK, len(leaves) - first)
        for i in range(moving):
            rows[i], nodes[i] = first + i, 0 if row_step else first + i
        is_plain = False
        if feature_step == 1 and 0 < row_step <= NARROW_ROW:
            # Counted from the end, since a single row laid out by column has steps of 1 and 1.
            later = (len(leaves) - first - moving) * row_step
            has_gaps = _has_gaps(cells[first * row_step : len(cells) - later])
            is_plain = not (has_gaps | has_groups)
        while moving:
            for _ in range(_LEVELS_PER_SWEEP):
                if is_plain:
                    for i in range(moving):
                        node = routes[nodes[i]]
                        cell = _cell(node, cells, wide(rows[i]) * row_step, 1)
                        nodes[i] = wide(node["child"]) + wide(cell > node["threshold"])
                    continue
                for i in range(moving):
                    node = routes[nodes[i]]
                    cell = _cell(node, cells, wide(rows[i]) * row_step, feature_step)
                    if has_groups and node["test"] & GROUPED:
                        answer = _child(lookups, tables, int(node["threshold"]), cell)
                    else:
                        is_missing = wide(cell != cell)
                        answer = wide(cell > node["threshold"]) | (is_missing & wide(node["test"]))
                    nodes[i] = wide(node["child"]) + answer
            still_moving = 0
            for i in range(moving):
                leaves[rows[i]] = reached = nodes[i]
                places[i] = still_moving
                still_moving += wide(routes[reached]["child"] != reached)
            # In a loop of its own, since each load would wait to learn where the last store goes.
            place = places[0]
            for i in range(moving):
                row, reached, following = rows[i], nodes[i], places[at(min(i + 1, BLOCK - 1))]
                rows[place], nodes[place], place = row, reached, following
            moving = still_moving


@inlined
def _cell(node: Array, cells: Array, row_start: int, feature_step: int) -> float:
    return np.float64(cells[at(row_start + (wide(node["test"]) >> FEATURE_SHIFT) * feature_step)])


@spliced
def _has_gaps(cells: Array) -> bool:
    """It reads every cell, which pulls the block into the cache."""
    found = False
    for i in range(len(cells)):
        found |= cells[i] != cells[i]
    return found


@spliced
def _child(lookups: Lookups, tables: Tables, index: int, category: float) -> int:
    if index + 1 >= len(tables.starts):
        return look_up(lookups, index, category)
    start, stop = tables.starts[at(index)], tables.starts[at(index + 1)]
    return wide(tables.children[at(start + table_entry(category, stop - start))])


@inlined
def table_entry(category: float, size: int) -> int:
    """A cell's place in a table by category. The last entry stands for all later categories."""
    entry = int(category + FIRST_CATEGORY if category == category else 0.0)
    return entry if entry < size else size - 1


@inlined
def look_up(lookups: Lookups, index: int, category: float) -> int:
    cut = lookups.cuts[at(index)]
    if category != category:
        return wide(cut["missing"])
    low, size = wide(cut["start"]), wide(cut["stop"]) - wide(cut["start"])
    while size > 1:
        half = size >> 1
        low += half * wide(lookups.categories[at(low + half)] <= category)
        size -= half
    if size and lookups.categories[at(low)] == category:
        return wide(lookups.children[at(low)])
    return wide(cut["otherwise"])


@Kernel
def add_shares(weights: Array, leaves: Array, totals: Floats) -> None:
    """Add the class shares of each row's leaf to its row of `totals`."""
    if weights.shape[1] == 2:  # A constant lets the compiler drop the loops over classes.
        _add_shares(weights, leaves, totals, 2)
    else:
        _add_shares(weights, leaves, totals, weights.shape[1])


@inlined
def _add_shares(weights: Array, leaves: Array, totals: Floats, classes: int) -> None:
    for row in range(len(leaves)):
        leaf = leaves[row]
        weight = 0.0
        for label in range(classes):
            weight += float(weights[leaf, label])
        for label in range(classes):
            totals[row, label] += float(weights[leaf, label]) / weight if weight else 1 / classes


@inlined
def add_leaf_terms(terms: Floats, leaves: Array, first_column: int, totals: Floats) -> None:
    """Add the terms of each row's leaf to its row of `totals`, from one column on."""
    if terms.shape[1] <= _FEW_TERMS:
        for term in range(terms.shape[1]):
            for row in range(len(totals)):
                totals[row, at(first_column + term)] += terms[leaves[row], term]
    else:
        for row in range(len(totals)):
            for term in range(terms.shape[1]):
                totals[row, at(first_column + term)] += terms[leaves[row], term]


add_estimates = Kernel(add_leaf_terms)


@Kernel
def add_terms(
    terms: Floats, leaves: Array, columns: Array, start: Floats, divisor: float, totals: Floats
) -> None:
    """Fill one row's `totals`: each tree adds its leaf's terms, from its own column on."""
    for column in range(len(totals)):
        totals[column] = start[column]
    for tree in range(len(leaves)):
        for term in range(terms.shape[1]):
            totals[at(wide(columns[tree]) + term)] += terms[leaves[tree], term]
    for column in range(len(totals)):
        totals[column] /= divisor
