"""Leaves as boxes on a grid, and the overlaps of the leaves of two trees."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen

from pureforest.kernels.proving.boxes import pair_up
from pureforest.kernels.proving.layout import LAST_CELL, LEAF, SIDE
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Model, trees_of
from pureforest.regions.node_regions import NodeRegions, Translation, node_regions
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, joined, offsets, spans
from pureforest.verification.clock import Clock
from pureforest.verification.ensembles.grid import (
    NO_CELLS,
    Grid,
    Ordered,
    Side,
    asked_features,
    grid_of,
)
from pureforest.verification.outcomes import distinct_rows, predictions

_TRIALS_PER_CALL = 2_000_000
_MOST_OVERLAPS = 1_000_000


@frozen(eq=False)
class Boxes:
    """The `leaves` of some trees, in order of tree, with a row of `estimates` for each."""

    leaves: Array
    sides: Array
    estimates: Floats

    @property
    def tree(self) -> Array:
        return self.leaves["tree"]

    @property
    def tree_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.tree, prepend=-1))

    def take(self, chosen: Flags | Ints) -> "Boxes":
        return Boxes(self.leaves[chosen], self.sides, self.estimates[chosen])

    def own_sides(self) -> tuple[Ints, Ints]:
        """The places of the leaves' sides, and the leaf that each belongs to."""
        start = self.leaves["start"].astype(np.int64)
        counts = self.leaves["stop"] - start
        return spans(start, counts), np.repeat(np.arange(len(counts)), counts)

    def meeting(self, box: Ints) -> Flags:
        """Which leaves share rows with a box."""
        places, owner = self.own_sides()
        apart = owner[~meets(self.sides[places], box)]
        return np.asarray(np.bincount(apart, minlength=len(self.leaves)) == 0)

    def freed(self, axes: range) -> "Boxes":
        """The same leaves, with nothing said of these axes."""
        sides = self.sides.copy()
        freed = np.isin(sides["axis"], axes)
        sides["low"][freed], sides["high"][freed], sides["points"][freed] = 0, LAST_CELL, -1
        return evolve(self, sides=sides)


def meets(sides: Array, box: Ints) -> Flags:
    low, high, points = box[sides["axis"]].T
    has_cells = np.maximum(sides["low"], low) <= np.minimum(sides["high"], high)
    return np.asarray(has_cells | (sides["points"] & points != 0))


def boxes_of(sides: Array, owner: Ints, tree: Array, estimates: Floats) -> Boxes:
    """Boxes from their sides, which are in order of `owner`. Each has a key of its own."""
    leaves = np.zeros(len(tree), LEAF)
    starts = offsets(np.bincount(owner, minlength=len(tree)))
    leaves["start"], leaves["stop"], leaves["tree"] = starts[:-1], starts[1:], tree
    leaves["key"] = np.arange(len(tree))
    np.bitwise_or.at(leaves["axes"], owner, 1 << (sides["axis"].astype(np.int64) & 63))
    return Boxes(leaves, sides, estimates)


def listed_boxes(trees: Iterable[Iterable[Sequence[Side]]]) -> Boxes:
    """Boxes from the sides of each leaf of each tree, with estimates of 0."""
    leaves = [(tree, sides) for tree, each in enumerate(trees) for sides in each]
    sides = np.array([side for _, each in leaves for side in each], SIDE)
    owner = np.repeat(np.arange(len(leaves)), [len(each) for _, each in leaves])
    return boxes_of(
        sides, owner, np.array([each for each, _ in leaves]), np.zeros((len(leaves), 1))
    )


def regions_of(model: Model, translation: Translation | None = None) -> list[NodeRegions]:
    return [node_regions(tree, translation=translation) for tree in trees_of(model, "prove")]


def laid_out(model: Model) -> tuple[Grid, Boxes]:
    """A model's own grid, and its leaves on that."""
    trees = regions_of(model)
    grid = grid_of(model.schema.features, trees)
    return grid, leaf_boxes(grid, trees)


def leaf_boxes(grid: Grid, trees: Sequence[NodeRegions]) -> Boxes:
    """The leaves that some row reaches."""
    first = offsets(np.array([len(each.table) for each in trees]))
    tree = np.repeat(np.arange(len(trees)), np.diff(first))
    parent = np.concatenate([each.table.parent for each in trees])
    parent = np.where(parent < 0, -1, parent + first[tree])
    features = [each.feature for each in grid.scales.values()]
    asked = np.concatenate([*asked_features(features, trees), [-1]])[parent]
    sides, counts = _node_sides(grid, trees, first, asked)
    leaves = np.flatnonzero(np.concatenate([each.reachable & each.table.is_leaf for each in trees]))
    owner, nodes = _deepest_on_each_feature(leaves, parent, asked, len(features))
    sides = sides[spans(offsets(counts)[nodes], counts[nodes])]
    estimates = np.concatenate([node_estimates(each.tree) for each in trees])[leaves]
    boxes = boxes_of(sides, owner.repeat(counts[nodes]), tree[leaves], estimates)
    # A lone tree may decide by its counts, where rounding has made the shares equal.
    answers = np.concatenate([predictions(each.tree) for each in trees])[leaves]
    boxes.leaves["key"] = distinct_rows(np.column_stack([estimates, answers]))
    return boxes


def _node_sides(
    grid: Grid, trees: Sequence[NodeRegions], first: Ints, asked: Ints
) -> tuple[Array, Ints]:
    """The sides of every node's condition, end to end, and how many each node has."""
    counts = np.array([*(len(each.axes) for each in grid.scales.values()), 0])[asked]
    start, sides = offsets(counts), np.zeros(counts.sum(), SIDE)
    least, most, missing = (
        np.concatenate([getattr(each, name) for each in trees])
        for name in ("least", "most", "missing")
    )
    order = asked.argsort(kind="stable")
    edges = asked[order].searchsorted(np.arange(len(grid.scales) + 1)).tolist()
    for scale, (low, high) in zip(grid.scales.values(), pairwise(edges), strict=True):
        if low < high and isinstance(scale, Ordered):
            nodes = order[low:high]
            places, has_cells = start[nodes], least[nodes] <= most[nodes]
            sides["axis"][places], sides["points"][places] = scale.axes[0], missing[nodes]
            for name, ends, none in zip(("low", "high"), (least, most), NO_CELLS, strict=True):
                sides[name][places] = np.where(has_cells, scale.cells_of(ends[nodes]), none)
    for tree, before in zip(trees, first.tolist(), strict=False):
        for node, condition in tree.sets.items():
            own = grid.scales[condition.feature.name].sides(condition)
            sides[start[before + node] : start[before + node + 1]] = own
    return sides, counts


def _deepest_on_each_feature(
    leaves: Ints, parent: Ints, asked: Ints, n_features: int
) -> tuple[Ints, Ints]:
    """Each leaf's place, with each node on its path that has the last word on a feature."""
    owner, nodes, steps = np.arange(len(leaves)), leaves, []
    while len(nodes):
        below_root = parent[nodes] >= 0
        steps.append((owner[below_root], nodes[below_root]))
        owner, nodes = steps[-1][0], parent[steps[-1][1]]
    owner, nodes = map(np.concatenate, zip(*steps, strict=True))
    lowest = np.unique(owner * n_features + asked[nodes], return_index=True)[1]
    return owner[lowest], nodes[lowest]


def leaves_in(box: Ints, boxes: Boxes, clock: Clock) -> Ints:
    """The places of the leaves that share rows with a box, and of each tree's first in any case."""
    everything, found = np.zeros(1, LEAF), np.empty((len(boxes.leaves), 2), np.int64)
    given = boxes.sides, boxes.leaves, boxes.sides, np.array([[0, len(found)]]), box, found
    count = clock.ready(pair_up, 10 * len(found), everything[:0], *given)(everything, *given)
    is_kept = np.zeros(len(found), bool)
    is_kept[found[:count, 1]] = is_kept[boxes.tree_starts] = True
    return is_kept.nonzero()[0]


def overlaps(grid: Grid, first: Boxes, second: Boxes, clock: Clock) -> Ints | None:
    """The pairs of leaves, of one tree in both, that share rows; `None` if there are too many."""
    runs = second.tree.searchsorted(np.column_stack([first.tree, first.tree + 1]))
    before = offsets(runs[:, 1] - runs[:, 0])
    box, parts, start = np.tile([0, LAST_CELL, -1], (grid.n_axes, 1)), [np.empty((0, 2), int)], 0
    while start < len(runs):
        stop = max(start + 1, int(before.searchsorted(before[start] + _TRIALS_PER_CALL)) - 1)
        found = np.empty((before[stop] - before[start], 2), np.int64)
        given = first.sides, second.leaves, second.sides
        run = clock.ready(pair_up, 10 * len(found), first.leaves[:0], *given, runs, box, found)
        count = run(first.leaves[start:stop], *given, runs[start:stop], box, found)
        parts.append(found[:count] + np.array([start, 0]))
        if sum(map(len, parts)) > _MOST_OVERLAPS:
            return None
        start = stop
    return np.concatenate(parts)


def intersections(first: Boxes, second: Boxes) -> Boxes:
    """What each pair of leaves shares, with the first's estimate less the second's."""
    (mine, my_owner), (theirs, their_owner) = first.own_sides(), second.own_sides()
    sides = joined([first.sides[mine], second.sides[theirs]])
    keys = np.append(my_owner, their_owner) << 32 | sides["axis"]
    order = np.argsort(keys, kind="stable")
    sides, starts = sides[order], np.flatnonzero(np.diff(keys[order], prepend=-1))
    shared = sides[starts]
    for name, combine in (("low", np.maximum), ("high", np.minimum), ("points", np.bitwise_and)):
        shared[name] = combine.reduceat(sides[name], starts)
    changes = first.estimates - second.estimates
    boxes = boxes_of(shared, keys[order[starts]] >> 32, first.tree, changes)
    boxes.leaves["key"] = 0
    return boxes
