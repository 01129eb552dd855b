"""Count new rows into a model's questions, and change one question by hand."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, cast

import numpy as np
from attrs import evolve
from toolz import concat, partition_all

from pureforest.errors import DataError, SettingsError, listing, warn, whole_number
from pureforest.growing.evidence import Evidence
from pureforest.growing.grafting import grafted, reachable_nodes, restricted, stump
from pureforest.growing.monotonicity import disordered
from pureforest.growing.training_data import mean_row_weight
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_in_each
from pureforest.records.cells import still_complete
from pureforest.records.criteria import check_target
from pureforest.records.dataset import Dataset
from pureforest.records.models import Boosted, Forest, M, Model, Tree, require_tree, trees_of
from pureforest.records.packed import PackedTable
from pureforest.records.questions import Question
from pureforest.records.schema import Schema
from pureforest.records.values import Label
from pureforest.records.verbs import model_verb
from pureforest.records.weighting import sampled_weights
from pureforest.runtime.arrays import Floats
from pureforest.runtime.threads import thread_count, threaded_map
from pureforest.tables.matching.conforming import dataset_under
from pureforest.tables.matching.rows import Labelled, labelled_rows

_ROWS_WORTH_THREADS = 5_000
# Trees are counted together while all their rows stay in the cache.
_ROWS_AT_ONCE = 100_000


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
    return like(model, _recounted(refittable_trees(model), data))


def refittable_trees(model: Model) -> tuple[Tree, ...]:
    """The trees of a model that `refit` takes."""
    if isinstance(model, Boosted):
        raise SettingsError(
            "refit takes a Tree or a Forest. The leaves of a Boosted model are steps of its own "
            "training, which counting rows cannot give: refit it in its library, and import it."
        )
    return trees_of(model, "refit")


def like(model: M, trees: Sequence[Tree]) -> M:
    """These trees as a model of the same kind."""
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
    require_countable(schema, rows.classes, bool(rows.weights.any()))
    recounted = counted_trees(trees, rows, _drawn_from(trees, data))
    return borne_out(recounted, still_complete(schema, rows.cells, asked))


def require_countable(schema: Schema, classes: Sequence[Label], has_weight: bool) -> None:
    """Refuse rows with other classes than the schema's, or with no weight."""
    if unknown := classes[len(schema.classes) :]:
        raise DataError(
            f"Column {schema.target!r} has labels that the model lacks: {listing(unknown)}. Drop "
            "those rows, or keep the questions under new classes with build(data, start=tree)."
        )
    if not has_weight:
        raise DataError("Every row has a weight of 0, so there is nothing to count.")


def has_samples(trees: Sequence[Tree]) -> bool:
    """Whether some tree remembers which rows it drew."""
    return any(tree.settings and tree.settings.sample for tree in trees)


def _drawn_from(trees: Sequence[Tree], data: Any) -> Dataset | None:
    """The data with all its columns, if a tree may have drawn its sample from it."""
    if has_samples(trees):
        with suppress(DataError):  # Then it is not the training table, which had every column.
            return data if isinstance(data, Dataset) else dataset_under(trees[0].schema, data)
    return None


def counted_trees(trees: Sequence[Tree], rows: Labelled, drawn_from: Dataset | None) -> list[Tree]:
    """The trees with the rows' evidence, which may break `monotone`."""
    schema, row_weight = trees[0].schema, mean_row_weight(rows.weights)
    for criterion in {tree.criterion for tree in trees}:
        check_target(schema, criterion, rows.target)
    whole, totals = Evidence(schema, rows.target, rows.weights), np.zeros(0)
    if any(tree.settings and tree.settings.weighted_counts for tree in trees):
        totals = np.bincount(rows.target, rows.weights, len(schema.classes)).astype(np.float64)
    threads = thread_count() if len(rows.target) >= _ROWS_WORTH_THREADS else 1
    threads_each = max(threads // len(trees), 1)

    def is_own(tree: Tree) -> bool:
        sample = tree.settings.sample if tree.settings else None
        return bool(sample and drawn_from and sample.data == drawn_from.fingerprint)

    def counted(batch: Sequence[Tree]) -> list[Tree]:
        evidence, first = whole, batch[0]
        if drawn_from and is_own(first):
            sample = sampled_weights(drawn_from, first.settings)
            evidence = Evidence(schema, rows.target, sample, True)
        leaves = leaves_in_each(batch, rows.cells, threads_each)
        packed = evidence.counted_into_each(batch, leaves, threads_each)
        return [
            with_packed(tree, each, row_weight, totals, evidence.is_sample)
            for tree, each in zip(batch, packed, strict=True)
        ]

    largest = max(len(rows.target), *(tree.n_nodes * (len(schema.classes) or 1) for tree in trees))
    batches = (
        batch
        for (own, _), alike in groupby(trees, lambda tree: (is_own(tree), tree.criterion))
        for batch in partition_all(1 if own else max(_ROWS_AT_ONCE // largest, 1), alike)
    )
    return list(concat(threaded_map(counted, batches, min(threads, len(trees)))))


def with_packed(
    tree: Tree, packed: PackedTable, row_weight: float, totals: Floats, keeps_sample: bool = False
) -> Tree:
    """The tree with nodes of new evidence, and settings that are true of that.

    `totals` are the classes' weights in all the rows.
    """
    settings, decision = tree.settings, tree.decision
    if settings is not None:
        if settings.weighted_counts and decision is None:  # Its labels lay in the counts.
            decision = settings.decision(tree.schema.classes, totals)
        sample = settings.sample if keeps_sample else None
        settings = evolve(settings, sample=sample, row_weight=row_weight, weighted_counts=False)
    return Tree(tree.schema, settings, packed, decision)


def borne_out(trees: Sequence[Tree], complete: Iterable[str]) -> list[Tree]:
    """The trees with only these features `complete`, and less each `monotone` feature that their
    estimates break, with one warning."""
    schema, kept, all_lost = evolve(trees[0].schema, complete=complete), [], set[str]()
    for tree in trees:
        if (settings := tree.settings) and settings.monotone:
            table = tree.table
            faulty = disordered(tree.schema, settings, table)
            lost = {tree.schema.names[table.feature[node]] for node in faulty}
            monotone = tuple(each for each in settings.monotone if each[0] not in lost)
            tree = evolve(tree, settings=evolve(settings, monotone=monotone))
            all_lost |= lost
        kept.append(evolve(tree, schema=schema))
    if all_lost:
        warn(
            f"On these rows the estimates are out of the order that monotone set for "
            f"{listing(sorted(all_lost))}, so that is dropped. To keep it, prune first, or build "
            "anew."
        )
    return kept
