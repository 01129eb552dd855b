"""Count every partition's rows into a model's questions."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from pureforest.dask.labelled import LabelledTable
from pureforest.dask.leaf_sums import LeafSums
from pureforest.growing import editing
from pureforest.prediction.routing import leaves_of
from pureforest.records.cases import are_whole
from pureforest.records.cells import still_complete
from pureforest.records.criteria import check_target
from pureforest.records.estimates import node_estimates
from pureforest.records.models import M, Tree
from pureforest.records.packed import pack
from pureforest.records.schema import Range
from pureforest.records.table import MEAN, NodeTable, node_weights
from pureforest.records.values import Label, label_order
from pureforest.records.verbs import model_verb
from pureforest.runtime.arrays import Floats
from pureforest.tables.matching.conforming import dataset_of
from pureforest.tables.matching.rows import Labelled

# Encoded rows of up to so many cells fit any worker.
_FEW_CELLS = 5_000_000


class _Job(NamedTuple):
    trees: Sequence[Tree]
    asked: Sequence[int]
    origins: list[Floats]
    limits: Range | None


class _Sums(NamedTuple):
    trees: list[LeafSums]
    new_labels: set[Label]
    n_rows: int
    n_weighted: int
    are_whole: bool
    complete: set[str]


class Counted(NamedTuple):
    """Each tree's questions with the evidence of all rows, the `extremes` of their target, and the
    features that are still `complete`."""

    tables: list[NodeTable]
    n_rows: int
    weight: float
    mean_weight: float  # Of the rows that have any.
    are_whole: bool
    extremes: Range
    complete: list[str]

    @property
    def row_weight(self) -> float:
        """As `mean_row_weight` has it."""
        return 1.0 if self.are_whole else self.mean_weight


@model_verb
def refit(model: M, /, data: Any, *, weights: str | None = None) -> M:
    """`refit` to every row of a Dask DataFrame. `weights` names a column.

    The work runs now, on Dask's current scheduler. Past five million cells, means and sums of
    fractional weights may differ from those in memory in their last digits.
    """
    trees = editing.refittable_trees(model)
    table = LabelledTable(data, model.schema, model.asked, weights)
    counts = counted(trees, table)
    if (whole := _for_one_worker(trees, table, counts)) is not None:
        recounted = whole.collect(_counted_together, trees)
    else:
        totals = counts.tables[0].summary[0]
        recounted = [
            editing.with_packed(tree, pack(each), counts.row_weight, totals)
            for tree, each in zip(trees, counts.tables, strict=True)
        ]
    return editing.like(model, editing.borne_out(recounted, counts.complete))


def counted(
    trees: Sequence[Tree], table: LabelledTable, limits: Range | None = None, warns: bool = True
) -> Counted:
    """Read the table once; or again, if some leaf's mean has moved far, against its spread.

    With `limits`, a target beyond them counts as at them.
    """
    schema = trees[0].schema
    origins = [np.zeros(0) if schema.classes else node_estimates(tree)[:, 0] for tree in trees]
    while True:
        sums = table.reduce(_summed, _merged, _Job(trees, table.needed, origins, limits), warns)
        classes = (*schema.classes, *sorted(sums.new_labels, key=label_order))
        editing.require_countable(schema, classes, sums.n_weighted > 0)
        tables, settled = zip(*map(LeafSums.table, sums.trees, trees, origins), strict=True)
        if all(settled):
            break
        origins, warns = [each.summary[:, MEAN] for each in tables], False
    weight, first = node_weights(tables[0].summary[:1], bool(schema.classes)).item(), sums.trees[0]
    extremes = float(first.least.min(initial=inf)), float(first.most.max(initial=-inf))
    whole = sums.are_whole and weight < 2**53
    complete = [name for name in schema.complete if name in sums.complete]
    mean_weight = weight / sums.n_weighted
    return Counted(list(tables), sums.n_rows, weight, mean_weight, whole, extremes, complete)


def _summed(job: _Job, rows: Labelled) -> _Sums:
    schema, weights = job.trees[0].schema, rows.weights
    for criterion in {tree.criterion for tree in job.trees}:
        check_target(schema, criterion, rows.target)
    target = rows.target if job.limits is None else rows.target.clip(*job.limits)
    if new_labels := set(rows.classes[len(schema.classes) :]):  # Refused once all are known.
        target = np.zeros_like(target)
    sums = [
        LeafSums.of(tree, origins, leaves_of(tree, rows.cells), target, weights)
        for tree, origins in zip(job.trees, job.origins, strict=True)
    ]
    sizes = len(target), int(np.count_nonzero(weights))
    complete = set(still_complete(schema, rows.cells, job.asked))
    return _Sums(sums, new_labels, *sizes, are_whole(weights), complete)


def _merged(_: _Job, parts: list[_Sums]) -> _Sums:
    trees, new_labels, n_rows, n_weighted, whole, complete = zip(*parts, strict=True)
    sums = list(map(LeafSums.merged, zip(*trees, strict=True)))
    sizes = sum(n_rows), sum(n_weighted)
    return _Sums(sums, set().union(*new_labels), *sizes, all(whole), set.intersection(*complete))


def _for_one_worker(
    trees: Sequence[Tree], table: LabelledTable, counts: Counted
) -> LabelledTable | None:
    """The table, if one worker can hold it and would count it otherwise than by exact sums.

    It rounds as growing does, and tells the rows that a forest drew its samples from. A table that
    weighs what such a sample does is as large as one that a single machine has held.
    """
    schema, classified = table.schema, bool(table.schema.classes)
    drawn = node_weights(trees[0].packed.summary[:1], classified).item()
    if editing.has_samples(trees) and table.has_every_feature():
        whole = evolve(table, needed=range(len(schema.features)))
        if _is_small(whole, counts) or abs(drawn / counts.weight - 1) < 0.1:
            return whole
    return table if _is_small(table, counts) and not (classified and counts.are_whole) else None


def _is_small(table: LabelledTable, counts: Counted) -> bool:
    return counts.n_rows * (len(table.needed) + 2) <= _FEW_CELLS


def _counted_together(trees: Sequence[Tree], rows: Labelled) -> list[Tree]:
    schema, drawn_from = trees[0].schema, None
    if editing.has_samples(trees) and len(rows.cells.columns) == len(schema.features):
        drawn_from = dataset_of(schema, rows)
    return editing.counted_trees(trees, rows, drawn_from)
