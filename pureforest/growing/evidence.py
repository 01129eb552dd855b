"""Count rows into a table of questions, to the very bits that growing would have stored."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from attrs import evolve, frozen
from toolz import count

from pureforest.growing.row_order import in_canonical_order
from pureforest.kernels.dealing import DealtRows, Slices, sum_and_deal
from pureforest.kernels.growth.structures import OPEN
from pureforest.records.cases import are_whole
from pureforest.records.criteria import CRITERIA, Criterion
from pureforest.records.measures import gains, impurities_and_gains
from pureforest.records.models import Tree
from pureforest.records.packed import PackedTable, pack, pack_each
from pureforest.records.pooling import families, summed_up
from pureforest.records.schema import Schema
from pureforest.records.settings import Settings
from pureforest.records.table import (
    MEAN,
    N_MOMENTS,
    WEIGHT,
    NodeTable,
    end_to_end,
    implied_estimates,
    node_weights,
    own_numbers,
)
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, followed, offsets, positive, spans
from pureforest.runtime.threads import checkpoint, threaded_map

_STEPS_PER_ROW = 12
_ROWS_WORTH_A_THREAD = 100_000


@frozen(eq=False)
class Evidence:
    """Rows to count into any number of trees. Those of a bootstrap sample keep their order."""

    schema: Schema
    target: Array
    weights: Floats
    is_sample: bool = False

    def counted_into(
        self, table: NodeTable, leaves: Array, criterion: Criterion, threads: int = 1
    ) -> NodeTable:
        """The same questions, with every figure that of the rows, which end at `leaves`."""
        return estimated(self._counted(table, leaves[None], criterion, threads), criterion)

    def counted_into_each(
        self, trees: Sequence[Tree], leaves: Array, threads: int
    ) -> list[PackedTable]:
        """`counted_into` for trees of one criterion, each with its own line of `leaves`.

        Small trees cost more in calls than in rows, so they are counted as the subtrees of one.
        """
        tables, criterion = [tree.table for tree in trees], trees[0].criterion
        if len(tables) == 1:
            return [pack(self.counted_into(tables[0], leaves[0], criterion, threads))]
        sizes = np.array(list(map(len, tables)))
        whole, places, roots = *_under_one_root(tables, sizes), offsets(sizes)[:-1]
        whole = self._counted(whole, places.take(leaves + roots[:, None]), criterion, threads)
        stores = np.logical_or.reduceat(_lacking(whole, criterion)[places], roots)

        def packed(table: NodeTable, picked: Flags) -> Iterator[PackedTable]:
            nodes = places[picked.repeat(sizes)]
            yield from pack_each(table.select(nodes, table.is_leaf[nodes]), sizes[picked].tolist())

        plain, stored = packed(whole, ~stores), packed(estimated(whole, criterion), stores)
        return [next(stored if each else plain) for each in stores.tolist()]

    def _counted(
        self, table: NodeTable, leaves: Array, criterion: Criterion, threads: int
    ) -> NodeTable:
        """Without estimates. The rows count once for each line of `leaves`."""
        if self._are_counts:
            classes = len(self.schema.classes)
            cells = leaves.astype(np.int64, copy=False) * classes + self.target
            weights = _tiled(self.weights, len(leaves))
            counts: Array = np.bincount(cells.ravel(), weights, len(table) * classes)
            summary = summed_up(table, counts.reshape(-1, classes), classified=True)
            table = evolve(table, summary=summary, estimates=None)
        else:
            table = self._summed_in_order(table, leaves, criterion, threads)
        return measured(table, criterion)

    @cached_property
    def _are_counts(self) -> bool:
        """Such sums are exact in any order."""
        return bool(self.schema.classes) and are_whole(self.weights)

    @cached_property
    def _in_order(self) -> tuple[Array, Floats, Floats]:
        """The rows that have weight as the engine adds them, and their targets and weights."""
        rows, target, weights = None, self.target.astype(np.float64, copy=False), self.weights
        if self.is_sample or weights.min() == 0:
            rows = positive(weights)
            target, weights = target[rows], weights[rows]
            if self.is_sample:
                return rows, target, weights
        order, target, weights = in_canonical_order(target, weights, bool(self.schema.classes))
        return order if rows is None else rows.take(order), target, weights

    def _summed_in_order(
        self, table: NodeTable, leaves: Array, criterion: Criterion, threads: int
    ) -> NodeTable:
        order, target, weights = self._in_order
        target, weights = (_tiled(each, len(leaves)) for each in (target, weights))
        leaves, size = leaves.take(order, axis=1).ravel(), len(target)
        nodes = slices_of(table, leaves)
        start, stop = (nodes[each].astype(np.int64) for each in ("start", "stop"))
        slices = Slices(table.first_child, table.arity, start, stop, start.copy())
        places, weights_vary = start.astype(np.uint32).take(leaves), weights.min() < weights.max()
        rows = DealtRows(target.copy(), weights.copy(), places, CRITERIA[criterion].impurity)
        spare = np.empty(size) if weights_vary else rows.weights
        dealt = DealtRows(np.empty(size), spare, np.empty_like(places), rows.impurity)
        numbers, deviance = np.arange(size, dtype=np.uint32), np.zeros(len(table))
        summary = np.zeros((len(table), len(self.schema.classes) or N_MOMENTS))
        kernel = sum_and_deal.sized(_STEPS_PER_ROW * size * len(table.level_start))

        def work(nodes: Ints) -> None:
            kernel(nodes, slices, numbers, rows, dealt, bool(weights_vary), summary, deviance)

        sizes = stop - start
        for first, last in pairwise(table.level_start.tolist()):
            checkpoint()
            level = first + positive(sizes[first:last])
            if threads > 1 and sizes[level].sum() > 2 * _ROWS_WORTH_A_THREAD:
                _, cuts = np.unique(start[level] // _ROWS_WORTH_A_THREAD, return_index=True)
                count(threaded_map(work, np.split(level, cuts[1:]), threads))
            else:
                work(level)
            rows, dealt = dealt, rows
        return evolve(table, summary=summary, impurity=deviance, estimates=None)


def _tiled(values: Floats, times: int) -> Floats:
    return values if times == 1 else np.tile(values, times)


def _under_one_root(tables: Sequence[NodeTable], sizes: Ints) -> tuple[NodeTable, Ints]:
    """The trees as the children of a new root; and the number there of each of their nodes."""
    bare = [each if each.estimates is None else evolve(each, estimates=None) for each in tables]
    table, roots = end_to_end(bare), offsets(sizes)[:-1]
    first_child = own_numbers(table, sizes.tolist())[1] + roots.repeat(sizes)
    levels = [roots[:1], roots]  # The new root starts as a copy of the first.
    while len(level := levels[-1]):
        levels.append(spans(first_child[level], table.arity[level]))
    order = np.concatenate(levels)
    whole = table.select(order, table.is_leaf[order])
    return evolve(whole, arity=np.append(len(tables), whole.arity[1:])), order[1:].argsort() + 1


def with_evidence(
    table: NodeTable,
    leaves: Array,
    schema: Schema,
    target: Array,
    weights: Floats,
    settings: Settings,
) -> NodeTable:
    """`Evidence.counted_into`, for one tree that has these settings."""
    evidence = Evidence(schema, target, weights, settings.sample is not None)
    return evidence.counted_into(table, leaves, settings.criterion)


def measured(table: NodeTable, criterion: Criterion) -> NodeTable:
    """With the impurities and gains that the summaries give. A deviance is taken as it stands."""
    if CRITERIA[criterion].is_deviance:
        return evolve(table, gain=gains(table.summary[:, WEIGHT], table.impurity, table.arity))
    impurity, gain = impurities_and_gains(table.summary, table.arity, criterion)
    return evolve(table, impurity=impurity, gain=gain)


def estimated(table: NodeTable, criterion: Criterion) -> NodeTable:
    """With its parent's estimate stored at each node whose rows give none.

    Such a node has no rows; or, under a deviance, a mean of 0, whose loss could be infinite.
    """
    lacking = _lacking(table, criterion)
    if not lacking.any():
        return table if table.estimates is None else evolve(table, estimates=None)
    source = followed(np.where(lacking, table.parent, np.arange(len(table))))
    classified = CRITERIA[criterion].task == "classification"
    return evolve(table, estimates=implied_estimates(table.summary, classified)[source])


def _lacking(table: NodeTable, criterion: Criterion) -> Flags:
    lacking: Flags = node_weights(table.summary, CRITERIA[criterion].task == "classification") == 0
    if CRITERIA[criterion].is_deviance and table.summary[0, MEAN]:
        lacking |= table.summary[:, MEAN] == 0
    return lacking


def slices_of(table: NodeTable, leaves: Array) -> Array:
    """Each node as an unbounded `OPEN` one, were the rows that end at `leaves` dealt to it."""
    sizes = np.bincount(leaves, minlength=len(table))
    for branches, children, starts in families(table):
        sizes[branches] = np.add.reduceat(sizes[children], starts)
    before, start = offsets(sizes), np.zeros(len(table), np.int64)
    for first, stop in pairwise(table.level_start[1:].tolist()):
        parent = table.parent[first:stop]
        start[first:stop] = start[parent] + before[first:stop] - before[table.first_child[parent]]
    nodes = np.empty(len(table), OPEN)
    nodes["start"], nodes["stop"], nodes["depth"] = start, start + sizes, table.depth
    nodes["lowest"], nodes["highest"] = -np.inf, np.inf
    return nodes
