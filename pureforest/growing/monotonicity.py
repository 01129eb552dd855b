"""`monotone` for questions that the engine did not choose.

A question on a monotone feature puts pairs of its children in order. It keeps that order if no
estimate at or below the lower child exceeds any at or below the upper. Then it holds for every row,
and after any pruning.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from attrs import evolve

from pureforest.errors import SettingsError
from pureforest.growing.training_data import TrainingData, directions
from pureforest.records.pooling import families
from pureforest.records.schema import Schema
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable, class_shares, implied_estimates, node_weights
from pureforest.records.unfolding import question_at
from pureforest.runtime.arrays import Floats, Ints, spans


class _Pairs(NamedTuple):
    """Siblings in order of their means, and the `top` of the lower and `bottom` of the upper."""

    lower: Ints
    upper: Ints
    top: Floats
    bottom: Floats


def disordered(schema: Schema, settings: Settings, table: NodeTable) -> Ints:
    """The branches whose estimates are not in the order that `settings.monotone` demands."""
    pairs = _pairs(schema, settings, table, _constrained(schema, table))
    return np.unique(table.parent[pairs.lower[pairs.top > pairs.bottom]])


def _constrained(schema: Schema, table: NodeTable) -> Floats:
    """It is the positive class's own share that must hold, to its last digit."""
    estimates = _estimates(schema, table)
    return -estimates[:, 0] if _is_first_positive(schema) else estimates[:, -1]


def _is_first_positive(schema: Schema) -> bool:
    return bool(schema.classes) and schema.positive == schema.classes[0]


def put_in_order(schema: Schema, settings: Settings, table: NodeTable) -> NodeTable:
    """The table with estimates that keep to `monotone`, as isotonic regression would make them.

    From the deepest pair up, the estimates on the wrong side are pooled at their weighted mean.
    """
    if not settings.monotone:
        return table
    means = _constrained(schema, table).copy()
    weights = node_weights(table.summary, bool(schema.classes)) * table.is_leaf
    pools = True  # Pooling a pair can upset a third sibling. From then on, estimates only rise.
    while ((pairs := _pairs(schema, settings, table, means)).top > pairs.bottom).any():
        for pair in np.argsort(-table.parent[pairs.lower], kind="stable").tolist():
            below, above = _subtree(table, pairs.lower[pair]), _subtree(table, pairs.upper[pair])
            if (top := means[below].max()) > (bottom := means[above].min()):
                cuts = np.unique(means[np.append(below, above)].clip(bottom, top))[:, None]
                raised = (weights[above] * (cuts - means[above]).clip(0)).sum(axis=1)
                lowered = (weights[below] * (means[below] - cuts).clip(0)).sum(axis=1)
                cut = np.interp(0, raised - lowered, cuts[:, 0]).clip(bottom, top) if pools else top
                means[below], means[above] = means[below].clip(None, cut), means[above].clip(cut)
        pools = False
    columns = [-means, 1 + means] if _is_first_positive(schema) else [1 - means, means]
    return evolve(table, estimates=np.column_stack(columns if schema.classes else [means]))


def _subtree(table: NodeTable, node: int) -> Ints:
    levels = [np.array([node])]
    while len(levels[-1]):
        levels.append(spans(table.first_child[levels[-1]], table.arity[levels[-1]]))
    return np.concatenate(levels)


def inherited_bounds(
    training: TrainingData, settings: Settings, table: NodeTable, strict: bool
) -> tuple[Floats, Floats]:
    """The bounds on each node's mean. If `strict`, a table that is out of order is refused.

    As in the engine, a bound lies halfway between two siblings, unless a node below is past it.
    """
    schema = training.schema
    if strict and len(faulty := disordered(schema, settings, table)):
        rows = "a tree's bootstrap sample" if settings.sample else "these rows"
        raise SettingsError(
            f"start breaks monotone: on {rows}, the estimates below node {faulty[0]} "
            f"({question_at(schema, table, faulty[0])}) are out of order. "
            "Start from other questions, or take that feature out of monotone."
        )
    estimates = _estimates(schema, table)
    if training.class_factors is not None:  # The engine orders shares as the costs weigh them.
        factors = np.zeros(len(schema.classes))
        factors[training.target] = training.class_factors
        has_rows = np.any(table.summary, axis=1, keepdims=True)
        estimates = class_shares(np.where(has_rows, table.summary, estimates) * factors)
    means = estimates[:, -1]
    lower, upper, top, bottom = _pairs(schema, settings, table, means)
    middle = np.clip((means[lower] + means[upper]) / 2, top, bottom)
    lowest, highest = np.full(len(table), -np.inf), np.full(len(table), np.inf)
    np.maximum.at(lowest, upper, middle)
    np.minimum.at(highest, lower, middle)
    for level in (slice(*ends) for ends in pairwise(table.level_start[1:].tolist())):
        lowest[level] = np.maximum(lowest[level], lowest[table.parent[level]])
        highest[level] = np.minimum(highest[level], highest[table.parent[level]])
    return lowest, highest


def _estimates(schema: Schema, table: NodeTable) -> Floats:
    stored = table.estimates
    return implied_estimates(table.summary, bool(schema.classes)) if stored is None else stored


def _pairs(schema: Schema, settings: Settings, table: NodeTable, means: Floats) -> _Pairs:
    """`means` are the numbers, or the shares of the second class."""
    found = [np.zeros((2, 0), np.int64)]
    for position, direction in directions(schema, settings):
        asking = table.feature == position
        first = table.first_child[asking & np.isfinite(table.threshold)]
        found.append(np.stack([first, first + 1])[::direction])
        for node in np.flatnonzero(asking & table.is_grouped).tolist():
            members = slice(*table.member_start[node : node + 2])
            child = np.full(len(schema.features[position].categories), table.otherwise[node])
            child[table.member_category[members]] = table.member_child[members]
            steps = np.stack([child[:-1], child[1:]])[::direction, child[:-1] != child[1:]]
            found.append(table.first_child[node] + steps)
    lower, upper = np.hstack(found)
    least, most = means.copy(), means.copy()
    for branches, children, starts in families(table):
        least[branches] = np.minimum(means[branches], np.minimum.reduceat(least[children], starts))
        most[branches] = np.maximum(means[branches], np.maximum.reduceat(most[children], starts))
    return _Pairs(lower, upper, most[lower], least[upper])
