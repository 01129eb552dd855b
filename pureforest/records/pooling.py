"""Summaries of unions: of rows in a leaf, and of children in their parent."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from pureforest.records.criteria import Criterion
from pureforest.records.measures import impurities_and_gains
from pureforest.records.models import Tree
from pureforest.records.schema import Schema
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints


def pooled_moments(parts: Floats, owner: Array, size: int) -> Floats:
    """Join rows of weight, mean and variance into `size` such rows, each part in its owner's."""

    def added(values: Floats) -> Array:
        return np.bincount(owner, values, size)

    weight, mean, variance = parts.T
    total = added(weight)
    share = np.divide(weight, total[owner], out=np.zeros(len(parts)), where=weight > 0)
    # A second pass takes out the rounding of the first, which matters for targets far from zero.
    rough = added(share * mean)
    offset = np.where(share > 0, mean - rough[owner], 0.0)
    error = added(share * offset)
    spread = added(share * (variance + (offset - error[owner]) ** 2))
    return np.column_stack([total, rough + error, spread])


def summarize_parts(target: Array, weights: Floats, part: Array, size: int, classes: int) -> Floats:
    """The class weights, or else the weight, mean and variance, of each `part` of some rows."""
    if classes:
        cells = np.bincount(part * classes + target, weights, size * classes)
        return np.asarray(cells, np.float64).reshape(size, classes)
    return pooled_moments(np.column_stack([weights, target, np.zeros(len(part))]), part, size)


def pooled(parts: Floats, starts: Ints, classified: bool) -> Floats:
    """The summary of each run of summaries. A run lasts from its start to the next, or the end."""
    if classified:
        return np.add.reduceat(parts, starts)
    run = np.bincount(starts, minlength=len(parts)).cumsum() - 1
    return pooled_moments(parts, run, len(starts))


def summed_up(table: NodeTable, of_leaves: Floats, classified: bool) -> Floats:
    """Every node's summary, as it follows from the leaves' rows of `of_leaves`."""
    summary = of_leaves.copy()
    for branches, children, starts in families(table):
        summary[branches] = pooled(summary[children], starts, classified)
    return summary


def tree_from_leaves(schema: Schema, table: NodeTable, criterion: Criterion) -> Tree:
    """The tree with every figure worked out from its leaves' summaries."""
    return Tree.from_table(schema, table_from_leaves(schema, table, criterion), settings=None)


def table_from_leaves(schema: Schema, table: NodeTable, criterion: Criterion) -> NodeTable:
    """`tree_from_leaves`, as a table."""
    summary = summed_up(table, table.summary, bool(schema.classes))
    impurity, gain = impurities_and_gains(summary, table.arity, criterion)
    return evolve(table, summary=summary, impurity=impurity, gain=gain)


def families(table: NodeTable) -> Iterator[tuple[Ints, slice, Ints]]:
    """From the deepest level up: its branches, all their children, and where each one's start."""
    edges = table.level_start.tolist()
    branches = (~table.is_leaf).nonzero()[0]
    first_child, places = table.first_child[branches], branches.searchsorted(edges).tolist()
    for level in reversed(range(len(edges) - 2)):
        own, below = slice(places[level], places[level + 1]), edges[level + 1]
        yield branches[own], slice(below, edges[level + 2]), first_child[own] - below


def node_summaries(
    table: NodeTable, leaves: Array, target: Array, weights: Floats, schema: Schema
) -> Floats:
    """Each node's summary of the rows that end at `leaves`. Whole counts are exact."""
    classes = len(schema.classes)
    by_leaf = summarize_parts(target, weights, leaves.astype(np.int64), len(table), classes)
    return summed_up(table, by_leaf, classes > 0)
