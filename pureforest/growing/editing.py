"""Count new rows into a model's questions, and change one question by hand."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
from attrs import evolve

from pureforest.errors import DataError, SettingsError, listing, warn, whole_number
from pureforest.growing.evidence import with_evidence
from pureforest.growing.grafting import grafted, reachable_nodes, restricted, stump
from pureforest.growing.monotonicity import disordered
from pureforest.growing.training_data import mean_row_weight
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_of
from pureforest.records.cells import still_complete
from pureforest.records.criteria import check_target
from pureforest.records.dataset import Dataset
from pureforest.records.models import Boosted, Forest, M, Tree, require_tree, trees_of
from pureforest.records.questions import Question
from pureforest.records.settings import Settings
from pureforest.records.verbs import model_verb
from pureforest.records.weighting import sampled_weights
from pureforest.runtime.threads import thread_count, threaded_map
from pureforest.tables.matching.conforming import dataset_under
from pureforest.tables.matching.rows import Labelled, labelled_rows

_ROWS_WORTH_THREADS = 5_000


@model_verb
def refit(model: M, /, data: Dataset | Any) -> M:
    """The same questions and decision, with the evidence and estimates of other rows.

    A node that no row reaches has a weight of 0 and its parent's estimate. Every tree of a forest
    counts all the rows, unless they are the very ones that it drew its sample from. If the rows do
    not bear out a `monotone` feature, it is dropped from the settings with a warning.

    >>> import pureforest as pf
    >>> tree = pf.build({"x": [1, 3], "y": ["a", "b"]})
    >>> pf.refit(tree, {"x": [0, 1, 2, 5], "y": ["a", "a", "b", "b"]}).nodes[1].summary
    Counts(classes=('a', 'b'), weights=(2.0, 1.0))
    """
    if isinstance(model, Boosted):
        raise SettingsError(
            "refit takes a Tree or a Forest. The leaves of a Boosted model are steps of its own "
            "training, which counting rows cannot give: refit it in its library, and import it."
        )
    trees = _recounted(trees_of(model, "refit"), data)
    return cast("M", trees[0] if isinstance(model, Tree) else Forest(trees))


@verb
def replace(tree: Tree, /, *, node: int, question: Question, data: Dataset | Any) -> Tree:
    """The tree with another question at `tree.nodes[node]`, and then `refit` to `data`.

    Each answer keeps the subtree of the old answer with its number, less any question that the new
    one settles. At a leaf, or if the number of answers changes, each answer gets a leaf.

    >>> import pureforest as pf
    >>> table = {"age": [16, 17, 20, 30], "adult": [False, False, True, True]}
    >>> question = pf.Question("age", pf.AtMost(17))
    >>> tree = pf.replace(pf.build(table), node=0, question=question, data=table)
    >>> print(tree.root.split.question)
    Is age <= 17?
    """
    schema, table = require_tree(tree, "replace").schema, tree.table
    if (node := whole_number("node", node)) >= len(table):
        raise SettingsError(f"There is no node {node}: this tree's are 0 to {len(table) - 1}.")
    new = stump(schema, question)
    first_child = len(table) + new.first_child
    if new.arity[0] == table.arity[node]:
        first_child[0] = table.first_child[node]
    # No node before this one moves, so it keeps its number.
    table = grafted(table, new, first_child, np.array([node]), np.array([0]))
    reachable = reachable_nodes(schema, table)
    if reachable[table.parent == node].sum() < 2:
        raise SettingsError(
            f"Every row that can reach node {node} has the same answer to '{question}' "
            "Ask another question, or replace the one above that settles it."
        )
    edited = Tree.from_table(schema, restricted(table, reachable), tree.settings, tree.decision)
    return _recounted([edited], data)[0]


def _recounted(trees: Sequence[Tree], data: Any) -> list[Tree]:
    schema = trees[0].schema
    asked = sorted({each for tree in trees for each in tree.asked})
    rows = labelled_rows(schema, data, asked)
    if unknown := rows.classes[len(schema.classes) :]:
        raise DataError(
            f"Column {schema.target!r} has labels that the model lacks: {listing(unknown)}. Drop "
            "those rows, or keep the questions under new classes with build(data, start=tree)."
        )
    if not rows.weights.any():
        raise DataError("Every row has a weight of 0, so there is nothing to count.")
    drawn_from, row_weight = _drawn_from(trees, data), mean_row_weight(rows.weights)
    threads = min(thread_count(), len(trees)) if len(rows.target) >= _ROWS_WORTH_THREADS else 1
    results = list(
        threaded_map(lambda tree: _counted(tree, rows, drawn_from, row_weight), trees, threads)
    )
    if lost := sorted({name for _, names in results for name in names}):
        warn(
            f"On these rows the estimates are out of the order that monotone set for "
            f"{listing(lost)}, so that is dropped. To keep it, prune first, or build anew."
        )
    schema = evolve(schema, complete=still_complete(schema, rows.cells, asked))
    return [evolve(tree, schema=schema) for tree, _ in results]


def _drawn_from(trees: Sequence[Tree], data: Any) -> Dataset | None:
    """The data with all its columns, if a tree may have drawn its sample from it."""
    if any(tree.settings and tree.settings.sample for tree in trees):
        with suppress(DataError):  # Then it is not the training table, which had every column.
            return data if isinstance(data, Dataset) else dataset_under(trees[0].schema, data)
    return None


def _counted(
    tree: Tree, rows: Labelled, drawn_from: Dataset | None, row_weight: float
) -> tuple[Tree, set[str]]:
    """A tree with the rows' evidence, and the features in which it is no longer monotone."""
    schema, settings, weights = tree.schema, tree.settings or Settings(tree.criterion), rows.weights
    check_target(schema, tree.criterion, rows.target)
    if settings.sample and drawn_from and settings.sample.data == drawn_from.fingerprint:
        weights = sampled_weights(drawn_from, settings)
    else:
        settings = evolve(settings, sample=None)
    leaves = leaves_of(tree, rows.cells)
    table = with_evidence(tree.table, leaves, schema, rows.target, weights, settings)
    decision = tree.decision
    if settings.weighted_counts and decision is None:  # Its labels lay in the counts.
        totals = np.bincount(rows.target, rows.weights, len(schema.classes))
        decision = settings.decision(schema.classes, totals.astype(np.float64))
    faulty = disordered(schema, settings, table) if settings.monotone else ()
    lost = {schema.names[table.feature[node]] for node in faulty}
    monotone = tuple(each for each in settings.monotone if each[0] not in lost)
    settings = evolve(settings, monotone=monotone, row_weight=row_weight, weighted_counts=False)
    return Tree.from_table(schema, table, tree.settings and settings, decision), lost
