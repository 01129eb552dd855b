"""Count rows into a table of questions, to the very bits that growing would have stored."""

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
from pureforest.records.pooling import families, node_summaries
from pureforest.records.schema import Schema
from pureforest.records.settings import Settings
from pureforest.records.table import (
    MEAN,
    N_MOMENTS,
    WEIGHT,
    NodeTable,
    implied_estimates,
    node_weights,
)
from pureforest.runtime.arrays import Array, Floats, Ints, followed, offsets, positive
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
        if self._are_counts:
            counts = node_summaries(table, leaves, self.target, self.weights, self.schema)
            table = evolve(table, summary=counts)
        else:
            table = self._summed_in_order(table, leaves, criterion, threads)
        return estimated(measured(table, criterion), criterion)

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
        leaves, size = leaves.take(order), len(order)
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
        return evolve(table, summary=summary, impurity=deviance)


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
    classified = CRITERIA[criterion].task == "classification"
    lacking = node_weights(table.summary, classified) == 0
    if CRITERIA[criterion].is_deviance and table.summary[0, MEAN]:
        lacking |= table.summary[:, MEAN] == 0
    if not lacking.any():
        return table if table.estimates is None else evolve(table, estimates=None)
    source = followed(np.where(lacking, table.parent, np.arange(len(table))))
    return evolve(table, estimates=implied_estimates(table.summary, classified)[source])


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
