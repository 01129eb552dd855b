"""Which features a model leans on: by what its splits gain, in training or on new rows."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from functools import cached_property, reduce
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.evaluation.uncertainty import require_weight
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_of
from pureforest.records.dataset import Dataset
from pureforest.records.estimates import combined, node_estimates, starting_totals
from pureforest.records.models import Boosted, Model, Tree, trees_of
from pureforest.records.pooling import summarize_parts, summed_up
from pureforest.records.schema import reduce_to_fields
from pureforest.records.table import node_weights
from pureforest.records.text_tables import MOST_LINES, aligned, name
from pureforest.runtime.arrays import Array, Floats
from pureforest.tables.matching.rows import Labelled, labelled_rows


@frozen(eq=False, repr=False)
class Importances(Mapping[str, float]):
    """A read-only mapping from each feature's name to its importance, in the schema's order.

    It prints as a table, largest first, and equals any mapping with the same items. `measure`
    says what the scores are. `spreads` holds their standard deviations, if they were repeated.
    """

    names: tuple[str, ...]
    scores: tuple[float, ...]
    measure: str
    spreads: tuple[float, ...] = ()

    __reduce__ = reduce_to_fields

    @cached_property
    def _scores(self) -> dict[str, float]:
        return dict(zip(self.names, self.scores, strict=True))

    def __getitem__(self, feature: str) -> float:
        return self._scores[feature]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    @property
    def ranked(self) -> tuple[tuple[str, float], ...]:
        """Pairs of name and score, largest first."""
        return tuple(sorted(self.items(), key=lambda pair: -pair[1]))

    def __repr__(self) -> str:
        largest = max(map(abs, self.scores), default=0)
        spelling = ",.4f" if largest == 0 or 0.01 <= largest < 1e9 else ".3e"
        columns = (self.scores, self.spreads) if self.spreads else (self.scores,)
        top = sorted(zip(self.names, *columns, strict=True), key=lambda row: -row[1])[:MOST_LINES]
        rows = [(name(row[0]), *(format(each, spelling) for each in row[1:])) for row in top]
        table = aligned([("feature", self.measure, "spread")[: 1 + len(columns)], *rows])
        hidden = len(self) - len(rows)
        return f"{table}\n... and {hidden:,} more" if hidden else table


@verb
def importances(model: Model, /, data: Dataset | Any = None) -> Importances:
    """Each feature's share of what a model's splits gained in training, or gain on `data`.

    The training gain flatters features with many values. On rows that the model has not seen, a
    feature of pure noise gains about 0, and may fall below. The shares above 0 add up to 1.

    >>> import pureforest as pf
    >>> dict(pf.importances(pf.build({"x": [1, 3], "z": [0, 0], "y": ["a", "b"]})))
    {'x': 1.0, 'z': 0.0}
    """
    trees = trees_of(model, "importances")
    gains: Iterable[Array]
    if data is not None:
        gains = _held_out_gains(model, trees, labelled_rows(model.schema, data, model.asked))
    elif isinstance(model, Boosted):  # Later trees gain less, and count for less.
        gains = (_gains(tree, unit=1.0) for tree in trees)
    elif isinstance(model, Tree):
        gains = [_gains(model)]
    else:
        gains = (_shares(_gains(tree)) for tree in trees)
    scores = _shares(reduce(np.add, gains))
    measure = "share of gain" if data is None else "share of held-out gain"
    return Importances(model.schema.names, tuple(scores.tolist()), measure)


def _gains(tree: Tree, unit: float | None = None) -> Array:
    """By feature, with weights counted in `unit`s: by default, the heaviest node's."""
    packed, branches = tree.packed, tree.packed.branches()
    if tree.schema.classes:
        weights = node_weights(packed.summary.take(branches, axis=0), classified=True)
    else:
        weights = packed.evidence.weights[branches]
    gains = weights / (unit or weights.max(initial=0) or 1.0) * packed.branch_gain
    return np.bincount(packed.features(branches), gains, len(tree.schema.features))


def _shares(amounts: Array) -> Floats:
    shares: Floats = amounts / (np.maximum(amounts, 0).sum() or -amounts.sum() or 1.0)
    return shares


def _held_out_gains(model: Model, trees: Iterable[Tree], rows: Labelled) -> Iterator[Array]:
    """Each tree's gains by feature. A boosted tree's target is what those before it left over."""
    weights = rows.weights / require_weight(rows.weights)
    if not isinstance(model, Boosted):
        target = rows.target if rows.classes else rows.target - rows.target[weights.argmax()]
        for tree in trees:
            yield _covariances(tree, leaves_of(tree, rows.cells), target, weights, rows.classes)
        return
    totals = np.tile(starting_totals(model), (len(weights), 1))
    for tree, output in zip(trees, model.outputs, strict=True):
        column, leaves = 1 if model.link == "logit" else output, leaves_of(tree, rows.cells)
        actual = rows.target == column if rows.classes else rows.target
        yield _covariances(tree, leaves, actual - combined(model, totals)[:, column], weights, ())
        totals[:, output] += node_estimates(tree, leaves)[:, 0]


def _covariances(
    tree: Tree, leaves: Array, target: Array, weights: Floats, classes: Sized
) -> Array:
    """By feature, how far each step from a node to its child moves the estimate, times how far it
    moves these rows' mean. On the training rows that is the fall in Gini impurity or variance."""
    table, leaves = tree.table, leaves.astype(np.int64)
    sums: Array
    if classes:
        sums = summarize_parts(target, weights, leaves, len(table), len(classes))
    else:
        sums = np.bincount(leaves, weights * target, len(table))[:, None]
    at_leaves: Array = np.column_stack([np.bincount(leaves, weights, len(table)), sums])
    at_nodes = summed_up(table, at_leaves, classified=True)
    estimates, parent = node_estimates(tree), table.parent[1:]
    weight, sums = at_nodes[:, :1], at_nodes[:, 1 : 1 + estimates.shape[1]]
    means = sums / np.where(weight, weight, 1)
    products = weight[1:] * (estimates[1:] - estimates[parent]) * (means[1:] - means[parent])
    return np.bincount(table.feature[parent], products.sum(axis=1), len(tree.schema.features))
