"""What happens in each leaf of a tree, on any rows."""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from pureforest.evaluation.metrics import weighted_mean
from pureforest.evaluation.row_tables import RowTable
from pureforest.evaluation.uncertainty import (
    CaseMoments,
    case_moments,
    checked_level,
    rows_and_cases,
    student_interval,
    wilson_interval,
)
from pureforest.pipeline import verb
from pureforest.prediction.batches import node_answers
from pureforest.prediction.routing import leaves_of
from pureforest.records.cells import Cells, still_complete
from pureforest.records.dataset import Dataset
from pureforest.records.estimates import node_predictions
from pureforest.records.interest import named_class, shown_class
from pureforest.records.models import Tree, require_tree
from pureforest.records.text_tables import aligned, amount, name, share
from pureforest.records.values import Label
from pureforest.regions.algebra import leaf_rules
from pureforest.runtime.arrays import Array

_MOST_LINES = 60


class RateSegment(NamedTuple):
    """A leaf of a classifier, and the rate of `label` among the rows that reach it."""

    leaf: int
    rule: str
    prediction: Label
    rows: int
    weight: float
    cases: float
    label: Label
    rate: float
    low: float
    high: float
    lift: float


class MeanSegment(NamedTuple):
    """A leaf of a regression tree, and the mean target of the rows that reach it."""

    leaf: int
    rule: str
    prediction: float
    rows: int
    weight: float
    cases: float
    mean: float
    low: float
    high: float
    lift: float


class Segments(RowTable[RateSegment | MeanSegment]):
    """A row for each leaf, from left to right. It prints as a table, and makes a dataframe.

    A row has `leaf`, `rule`, `prediction`, `rows`, `weight`, `cases` (the effective number), then
    `label` and its `rate`, or else `mean`; that figure's interval, `low` to `high`; and `lift`.
    """

    __slots__ = ()

    def __repr__(self) -> str:
        shown = self[:_MOST_LINES]
        labels = {row.label for row in self if isinstance(row, RateSegment)}
        measure = f"rate of {name(*labels)}" if len(labels) == 1 else "rate" if labels else "mean"
        heading = ("leaf", "predicts", "rows", measure, "low", "high", "lift")
        figures = aligned([heading, *map(_figures, shown)], names=2).splitlines()
        rules = [name(row.rule) + ("" if row.rows else "  (no row reaches it)") for row in shown]
        lines = list(map("{}  {}".format, figures, ["rule", *rules]))
        hidden = len(self) - len(shown)
        return "\n".join([*lines, f"... and {hidden:,} more"] if hidden else lines)


def _figures(row: RateSegment | MeanSegment) -> tuple[str, ...]:
    if isinstance(row, RateSegment):
        prediction, figures = name(row.prediction), map(share, (row.rate, row.low, row.high))
    else:
        prediction, figures = amount(row.prediction), map(amount, (row.mean, row.low, row.high))
    lift = "-" if isnan(row.lift) else f"{row.lift:,.2f}"
    return str(row.leaf), prediction, f"{row.rows:,}", *(figures if row.rows else "---"), lift


@verb
def segments(
    tree: Tree, /, data: Dataset | Any, *, label: Label | None = None, confidence: float = 0.95
) -> Segments:
    """Each leaf's rule, its rows in `data`, their rate or mean with an interval, and its lift.

    The rate is of `label`: by default the class of interest, or else the rarer of two in
    training. With more classes it is then of each leaf's own prediction. Lift is the rate or mean
    over that of all of `data`. A leaf that no row reaches has NaN for these.

    >>> import pureforest as pf
    >>> table = {"x": range(20), "y": [0] * 12 + [1, 1, 1, 0] * 2}
    >>> pf.segments(pf.build(table, max_depth=1), table)
    leaf  predicts  rows  rate of 1     low    high  lift  rule
    1     0           12     0.0000  0.0000  0.2425  0.00  x <= 11.5
    2     1            8     0.7500  0.4093  0.9285  2.50  x > 11.5
    """
    schema = require_tree(tree, "segments").schema
    confidence, size = checked_level("confidence", confidence), tree.n_nodes
    rated = _rated_classes(tree, label)
    rows, cases = rows_and_cases(tree, data)
    leaf, weights = leaves_of(tree, rows.cells).astype(np.int64), rows.weights
    if rated is None:
        values, overall = rows.target, np.full(size, weighted_mean(rows.target, weights))
    else:
        values = (rows.target == rated[leaf]) * 1.0
        overall = np.bincount(rows.target, weights, len(schema.classes))[rated] / weights.sum()
    moments = case_moments(values, weights, cases, leaf, size)
    weight = np.bincount(leaf, weights, size)
    counts = weight if cases.are_counted else np.bincount(leaf[weights > 0], minlength=size)

    figures, reached = np.full((4, size), np.nan), weight > 0
    known = CaseMoments(*(each[reached] for each in moments))
    if rated is not None:  # A ratio of two sums is exact for counts.
        hits = np.bincount(leaf, weights * values, size)
        known = known._replace(mean=hits[reached] / weight[reached])
    interval = student_interval if rated is None else wilson_interval
    figures[:3, reached] = known.mean, *interval(known, confidence)
    np.divide(figures[0], overall, out=figures[3], where=overall != 0)

    rules = _rules(tree, rows.cells)
    nodes = list(rules)
    of_nodes = node_answers(tree), counts.astype(np.int64), weight, moments.cases
    first = [nodes, rules.values(), *(each[nodes].tolist() for each in of_nodes)]
    last = figures[:, nodes].tolist()
    if rated is None:
        return Segments(map(MeanSegment, *first, *last))
    return Segments(map(RateSegment, *first, [schema.classes[at] for at in rated[nodes]], *last))


def _rules(tree: Tree, cells: Cells) -> dict[int, str]:
    """Each leaf's conditions. Only a hand-written tree has leaves that no row can reach."""
    rules = leaf_rules(tree, set(still_complete(tree.schema, cells, tree.asked)))
    leaves = np.flatnonzero(tree.table.is_leaf).tolist()
    return rules | {leaf: "no possible row" for leaf in leaves if leaf not in rules}


def _rated_classes(tree: Tree, label: Label | None) -> Array | None:
    """The position of the class whose rate is given at each node; `None` in regression."""
    classes, named = tree.schema.classes, named_class(tree.schema, label, "segments")
    if not classes:
        return None
    position = shown_class(classes, named, tree.packed.summary[0])
    return node_predictions(tree) if position is None else np.full(tree.n_nodes, position)
