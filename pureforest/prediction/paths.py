"""One encoded row's way down a tree in plain Python, or down many trees in NumPy."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED, MISSING_SECOND
from pureforest.prediction.stacking import is_large, stacked
from pureforest.records.models import Ensemble, Tree, derived
from pureforest.runtime.arrays import Floats

_TREES_WORTH_NUMPY = 24


def path_of(tree: Tree, encoded_row: Sequence[float]) -> list[int]:
    """The numbers of the nodes that a row visits, from the root to its leaf."""
    thresholds, children, tests, cuts, categories, takers = derived(tree, _views)
    node, path = 0, [0]
    while (child := children[node]) != node:
        test = tests[node]
        cell = encoded_row[test >> FEATURE_SHIFT]
        if not test & GROUPED:
            node = child + (cell > thresholds[node] if cell == cell else test & MISSING_SECOND)
        else:
            start, stop, missing, otherwise = cuts[int(thresholds[node])]
            place = bisect_left(categories, cell, start, stop)
            is_listed = place < stop and categories[place] == cell
            node = child + (takers[place] if is_listed else otherwise if cell == cell else missing)
        path.append(node)
    return path


def level_walker(model: Ensemble) -> Callable[[Sequence[float]], Floats] | None:
    """What gives each tree's estimate for an encoded row, moving down all a level at a time.

    There is none for trees that are few or large, or that group categories.
    """
    trees = model.trees
    has_groups = any(len(tree.packed.lookups.cuts) for tree in trees)
    if len(trees) < _TREES_WORTH_NUMPY or derived(model, is_large) or has_groups:
        return None
    (routes, _, estimates), roots = stacked(model), np.arange(len(trees))
    thresholds, depth = routes["threshold"].copy(), max(tree.depth for tree in trees)
    children, tests = (routes[name].astype(np.intp) for name in ("child", "test"))
    asked = np.array(model.asked, np.intp).repeat(1 << FEATURE_SHIFT)
    # For each test, what a missing cell counts as: the least of all, or at most no threshold.
    gaps = np.where(np.arange(len(asked)) & MISSING_SECOND, np.nan, -np.inf)

    def walk(encoded_row: Sequence[float]) -> Floats:
        cells, nodes = np.fmax(np.array(encoded_row)[asked], gaps), roots
        for _ in range(depth):
            nodes = children[nodes] + ~(cells[tests[nodes]] <= thresholds[nodes])
        return estimates.take(nodes, axis=0)

    return walk


class _Views(NamedTuple):
    """A tree's own arrays, readable as Python numbers without a copy of each node."""

    thresholds: Sequence[float]
    children: Sequence[int]
    tests: Sequence[int]
    cuts: list[tuple[int, int, int, int]]
    categories: Sequence[int]
    takers: Sequence[int]


def _views(tree: Tree) -> _Views:
    routes, (cuts, categories, takers) = tree.packed.routes, tree.packed.lookups
    thresholds, children, tests = (routes[name].data for name in ("threshold", "child", "test"))
    return _Views(thresholds, children, tests, cuts.tolist(), categories.data, takers.data)
