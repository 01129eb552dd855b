"""A tree as columns with one entry per node: the form that bulk work uses.

Nodes are numbered breadth first. So the root is 0, siblings are adjacent, a child comes after its
parent, `arity` alone fixes the shape, and equal trees have equal columns.
"""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.runtime.arrays import Array, Flags, Floats, Ints, offsets, read_only, spans

# The columns of `summary` in a regression tree.
N_MOMENTS = 3
WEIGHT, MEAN, VARIANCE = range(N_MOMENTS)
# Up to this many, adding column by column beats adding row by row.
_FEW_CLASSES = 32


@frozen(eq=False)
class NodeTable:
    """Read-only columns to compute with. `Tree.table` unpacks one; `Tree.from_table` packs one.

    A `Groups` node lists `n_members` categories. They lie end to end in `member_category`, as
    positions among the feature's categories, ascending within each node; `member_child` is the
    group that each is in.
    """

    arity: Ints  # 0 at a leaf
    feature: Ints  # a position in the schema; -1 at a leaf
    threshold: Floats  # infinity for `Present`; NaN for `Groups` and at a leaf
    missing: Ints  # 1 for `Present`; 0 at a leaf
    otherwise: Ints  # 0 but for `Groups`
    n_members: Ints
    member_category: Ints
    member_child: Ints
    gain: Floats  # 0 at a leaf
    impurity: Floats
    summary: Floats  # a row per node: the class weights, or WEIGHT, MEAN and VARIANCE
    estimates: Floats | None = None  # a row per node, unless they follow from `summary`

    def __attrs_post_init__(self) -> None:
        for name in self.__match_args__:
            if (column := getattr(self, name)) is not None and column.flags.writeable:
                object.__setattr__(self, name, read_only(column))

    def __len__(self) -> int:
        return len(self.arity)

    @cached_property
    def is_leaf(self) -> Flags:
        return read_only(self.arity == 0)

    @cached_property
    def is_grouped(self) -> Flags:
        return read_only(np.isnan(self.threshold) & ~self.is_leaf)

    @cached_property
    def first_child(self) -> Ints:
        """Where each node's children start, or for a leaf would start."""
        return read_only(self.arity.cumsum(dtype=np.int64) - self.arity + 1)

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent; -1 for the root."""
        return read_only(np.concatenate([[-1], np.arange(len(self)).repeat(self.arity)]))

    @cached_property
    def member_start(self) -> Ints:
        """Where each node's members start, and where the last one's stop."""
        return read_only(offsets(self.n_members))

    @cached_property
    def level_start(self) -> Ints:
        """The first node at each depth, and then the number of nodes."""
        starts, first_child = [0, 1], self.first_child
        while starts[-1] < len(self):
            starts.append(first_child.item(starts[-1]))
        return read_only(np.array(starts))

    @cached_property
    def depth(self) -> Ints:
        """The number of questions above each node."""
        sizes = self.level_start[1:] - self.level_start[:-1]
        return read_only(np.arange(len(sizes)).repeat(sizes))

    def pruned(self, kept: Flags) -> "NodeTable":
        """The subtree with just the `kept` branches, whose parents must be kept too."""
        nodes = np.flatnonzero(np.concatenate([[True], kept[self.parent[1:]]]))
        return self.select(nodes, ~kept[nodes])

    def select(self, nodes: Ints, as_leaves: Flags) -> "NodeTable":
        """The given nodes in the given order, those flagged among them made into leaves."""
        n_members = np.where(as_leaves, 0, self.n_members[nodes])
        members = spans(self.member_start[nodes], n_members)
        return NodeTable(
            arity=np.where(as_leaves, 0, self.arity[nodes]),
            feature=np.where(as_leaves, -1, self.feature[nodes]),
            threshold=np.where(as_leaves, np.nan, self.threshold[nodes]),
            missing=np.where(as_leaves, 0, self.missing[nodes]),
            otherwise=np.where(as_leaves, 0, self.otherwise[nodes]),
            n_members=n_members,
            member_category=self.member_category[members],
            member_child=self.member_child[members],
            gain=np.where(as_leaves, 0.0, self.gain[nodes]),
            impurity=self.impurity[nodes],
            summary=self.summary.take(nodes, axis=0),
            estimates=None if self.estimates is None else self.estimates.take(nodes, axis=0),
        )


def end_to_end(tables: Sequence[NodeTable]) -> NodeTable:
    """Several trees as one table, to save calls. Its links mean nothing: see `own_numbers`."""
    if len(tables) == 1:
        return tables[0]
    columns = zip(*map(attrgetter(*NodeTable.__match_args__), tables), strict=True)
    joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in columns]
    return NodeTable(*joined)


def own_numbers(table: NodeTable, sizes: Sequence[int]) -> tuple[Ints, Ints]:
    """Of trees that lie end to end, each node's number and first child within its own tree."""
    numbers, first_child = np.arange(len(table)), table.first_child
    if len(sizes) == 1:
        return numbers, first_child
    roots = offsets(np.array(sizes))[:-1].repeat(sizes)
    return numbers - roots, first_child - first_child[roots] + 1


def node_weights(summary: Array, classified: bool) -> Floats:
    """Each node's weight, added up in the same order as `Counts.weight`."""
    if not classified:
        return summary[:, WEIGHT].astype(np.float64, copy=False)
    if summary.dtype.kind == "u" and summary.shape[1] > _FEW_CLASSES:
        counted: Floats = summary.sum(axis=1, dtype=np.float64)  # Exact in any order.
        return counted
    total = np.zeros(len(summary))
    for column in summary.T:
        total += column
    return total


def class_shares(weights: Array) -> Floats:
    """`Counts.shares` for each row of class weights."""
    total = node_weights(weights, classified=True)[:, None]
    if np.count_nonzero(total) == len(total):
        return weights / total
    shares = np.full(weights.shape, 1 / weights.shape[1])
    np.divide(weights, total, out=shares, where=total > 0)
    return shares


def implied_estimates(summary: Array, classified: bool) -> Floats:
    """The estimates that follow from rows of summaries: class shares, or a column of means."""
    return class_shares(summary) if classified else summary[:, MEAN : MEAN + 1] + 0.0
