"""A node table as JSON objects, made a column at a time for each type of node."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from pureforest.records.models import Tree
from pureforest.records.packed import PackedTable, unpack
from pureforest.records.schema import Schema
from pureforest.records.table import N_MOMENTS, NodeTable, end_to_end, own_numbers
from pureforest.runtime.arrays import Array, Flags, Ints, offsets
from pureforest.serialization import document
from pureforest.serialization.scalars import exact
from pureforest.serialization.schemas import holds_times

_CELLS_AT_ONCE, _CELLS_BESIDE_SUMMARY = 40_000, 20


class NodeWriter:
    """Writes the trees of one schema."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.names = np.array(schema.names, object)
        self.holds_times = np.array(list(map(holds_times, schema.features)), bool)
        self.category_start = offsets(np.array([len(each.categories) for each in schema.features]))
        categories = (exact(each) for feature in schema.features for each in feature.categories)
        self.categories = np.fromiter(categories, object)

    def batches(self, trees: Sequence[Tree]) -> Iterator[tuple[int, list[document.Layout]]]:
        """The nodes in order, a few at a time, with the number of the first within its tree.

        As objects they are many times their text's size. A batch holds no two trees' nodes.
        """
        width = len(self.schema.classes) or N_MOMENTS
        step = max(_CELLS_AT_ONCE // (width + _CELLS_BESIDE_SUMMARY), 1)
        for run in _alike(trees, step):
            # Whole weights are packed as integers, which are written without ".0".
            table = end_to_end([unpack(packed, summary) for packed, summary in run])
            sizes = [len(summary) for _, summary in run]
            numbering = own_numbers(table, sizes)
            for start in range(0, len(table), step):
                nodes = self._nodes(table, *numbering, slice(start, start + step))
                for first, stop in pairwise([0, *accumulate(sizes[:-1]), len(nodes)]):
                    yield start, nodes[first:stop]

    def _nodes(
        self, table: NodeTable, ids: Ints, first_child: Ints, run: slice
    ) -> list[document.Layout]:
        threshold = table.threshold[run]
        nodes = np.empty(len(threshold), object)

        def numbers(flags: Flags) -> Ints:
            found: Ints = flags.nonzero()[0] + run.start
            return found

        def place(layout: type[document.Layout], at: Ints, *middle: Iterable[Any]) -> None:
            rows = _rows(table.summary.take(at, axis=0))
            summaries = rows if self.schema.classes else starmap(document.MomentsLayout, rows)
            figures = [table.impurity[at].tolist(), summaries]
            if table.estimates is not None:
                layout, stored = document.ESTIMATED[layout], table.estimates[at]
                figures.append(_rows(stored) if self.schema.classes else stored[:, 0].tolist())
            made = map(layout, ids[at].tolist(), *middle, *figures)
            nodes[at - run.start] = np.fromiter(made, object)

        def place_branches(layout: type[document.Layout], at: Ints, *cut: Iterable[Any]) -> None:
            names = self.names[table.feature[at]].tolist()
            children = _children(first_child[at], table.arity[at])
            place(layout, at, names, *cut, children, table.gain[at].tolist())

        place(document.LeafLayout, numbers(table.is_leaf[run]))
        if len(at := numbers(np.isfinite(threshold))):
            thresholds = self._thresholds(table.feature[at], table.threshold[at])
            place_branches(document.AtMostLayout, at, thresholds, table.missing[at].tolist())
        if len(at := numbers(table.is_grouped[run])):
            routes = table.missing[at].tolist(), table.otherwise[at].tolist()
            place_branches(document.GroupsLayout, at, self._groups(table, at), *routes)
        if len(at := numbers(threshold == np.inf)):
            place_branches(document.PresentLayout, at)
        written: list[document.Layout] = nodes.tolist()
        return written

    def _thresholds(self, features: Ints, numbers: Array) -> list[Any]:
        """Numbers as they are, and times as the values that the encoder writes as ISO 8601."""
        thresholds: list[Any] = numbers.tolist()
        timed = self.holds_times[features].nonzero()[0]
        for index, position in zip(timed.tolist(), features[timed].tolist(), strict=True):
            thresholds[index] = self.schema.features[position].value(thresholds[index])
        return thresholds

    def _groups(self, table: NodeTable, at: Ints) -> Iterator[tuple[Any, ...]]:
        first_group = offsets(table.arity[at])
        own = slice(table.member_start[at[0]], table.member_start[at[-1] + 1])
        group = np.repeat(first_group[:-1], table.n_members[at]) + table.member_child[own]
        start = np.repeat(self.category_start[table.feature[at]], table.n_members[at])
        order = group.argsort(kind="stable")
        members = self.categories[(start + table.member_category[own])[order]]
        groups = _runs(members.tolist(), offsets(np.bincount(group, minlength=first_group[-1])))
        return _runs(groups, first_group)


def _alike(trees: Iterable[Tree], most: int) -> Iterator[list[tuple[PackedTable, Array]]]:
    """Runs of trees with their summaries: one tree, or several of one form and `most` nodes."""
    run, size, last = list[tuple[PackedTable, Array]](), 0, None
    for tree in trees:
        summary = tree.packed.summary
        form = summary.dtype.kind, tree.packed.estimates is None
        if run and (form != last or size + len(summary) > most):
            yield run
            run, size = [], 0
        run.append((tree.packed, summary))
        size, last = size + len(summary), form
    yield run


def _rows(matrix: Array) -> Iterator[tuple[Any, ...]]:
    """Each row as a tuple, which unlike a list soon drops out of the garbage collector's sight."""
    return zip(*[iter(matrix.ravel().tolist())] * matrix.shape[1], strict=True)


def _runs(values: Iterable[Any], starts: Ints) -> Iterator[tuple[Any, ...]]:
    return map(tuple(values).__getitem__, starmap(slice, pairwise(starts.tolist())))


def _children(first: Ints, arity: Ints) -> Iterator[tuple[int, ...]]:
    if arity.max() == 2:
        return zip(first.tolist(), (first + 1).tolist(), strict=True)
    return map(tuple, map(range, first.tolist(), (first + arity).tolist()))
