"""`learn`: cross-validate a few ways to grow a tree at every size, then search at the best.

A fold's trees are greedy, since one of those can be scored at every size and every smoothing at
once. Only the tree that is returned is searched for, in `finishing`.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, Unpack

import numpy as np
from attrs import evolve
from toolz import partition

from pureforest.errors import whole_number
from pureforest.growing.evidence import Evidence
from pureforest.growing.training_data import forced_branches, mean_row_weight, prepare
from pureforest.pipeline import verb
from pureforest.progress import Advance, progress_bar
from pureforest.recipes.choosing import Way, chosen
from pureforest.recipes.curves import added, held_out_curve
from pureforest.recipes.finishing import Plan, finished
from pureforest.recipes.lessons import Fold, Lesson, counts_rows, lesson_from, sampled
from pureforest.recipes.searching import (
    greedy_options,
    in_canonical_order,
    leaves_in,
)
from pureforest.recipes.smoothing import smoothed
from pureforest.recipes.teachers import taught_estimates
from pureforest.recipes.teaching import made_up_rows, taught
from pureforest.records.criteria import check_target, plain_criteria
from pureforest.records.dataset import Dataset
from pureforest.records.models import Tree
from pureforest.records.options import Growth, StartedSettings, settings_for
from pureforest.records.pooling import node_summaries
from pureforest.records.schema import Schema
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable
from pureforest.records.weighting import grown_decision
from pureforest.runtime.arrays import Array, Floats, Ints
from pureforest.runtime.threads import thread_count, threaded_map
from pureforest.tables.datasets import dataset
from pureforest.tables.sampling import held_out_folds, most_folds

_FOLDS, _FEWEST_FOLDS = 5, 2
# Folds are scored until so many rows have been held out. A larger table is sampled to this size.
_ENOUGH_HELD_OUT, _LARGEST_SAMPLE = 20_000, 200_000
_FEWEST_TAUGHT, _MOST_TAUGHT = 20, 5000
_SHARE_OF_TIME_IN_FOLDS = 0.4


@verb
def learn(
    data: Dataset | Any,
    /,
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **options: Unpack[Growth],
) -> Tree:
    """A small, accurate tree for either task, with nothing to tune.

    Cross-validation picks its size by Brier score or squared error, and `search` finds its
    questions; on a small table, with the help of rows that a teacher labels. Its shares or numbers
    are smoothed, and its counts are those of the real rows. Options are `build`'s, with
    `guard_categories` on. With `max_leaves`, it is the best tree for new rows within that size.

    >>> learn({"x": range(40), "y": list("aaaaabaaaaaaaaaaaaaa" + "b" * 20)}).n_leaves
    2
    """
    data, options = dataset(data), Growth(guard_categories=True) | options
    given = settings_for(data.schema, options)
    seed, threads = whole_number("seed", seed), thread_count(threads)
    check_target(data.schema, given.criterion, data.target)
    data = in_canonical_order(data)
    whole, rows = lesson_from(data, given)
    with progress_bar("Learning", 1, progress) as advance:
        plan = _planned(data, rows, whole, given, options, seed, threads, advance)
        rest = 1 - _SHARE_OF_TIME_IN_FOLDS
        table = finished(plan, seed, threads, lambda done: advance(done * rest)).table
    if plan.choice.way.is_taught and data.schema.classes:
        table = _without_pure_branches(table, data, given, threads)
    way, leaves = plan.choice.way, leaves_in(table, data, threads)
    schema, estimates = _estimates(table, plan, whole, leaves[rows], threads)
    settings = evolve(given, criterion=way.settings.criterion)
    settings = settings.recorded() if isinstance(settings, StartedSettings) else settings
    settings = evolve(settings, row_weight=mean_row_weight(data.weights))
    evidence = Evidence(data.schema, data.target, data.weights)
    table = evolve(
        evidence.counted_into(table, leaves, settings.criterion, threads), estimates=estimates
    )
    return Tree.from_table(schema, table, settings, grown_decision(data, settings))


def _without_pure_branches(
    table: NodeTable, data: Dataset, settings: Settings, threads: int
) -> NodeTable:
    """A teacher blurs a sharp boundary, and so would part real rows that all agree."""
    leaves = leaves_in(table, data, threads)
    real = node_summaries(table, leaves, data.target, data.weights, data.schema)
    kept, forced = np.count_nonzero(real, axis=1) > 1, forced_branches(data, settings, table)
    return table.pruned(~table.is_leaf & (kept if forced is None else kept | forced))


def _estimates(
    table: NodeTable, plan: Plan, whole: Lesson, leaves: Array, threads: int
) -> tuple[Schema, Floats]:
    """The tree's schema and smoothed estimates. The rows of the `whole` lesson end at `leaves`."""
    lesson, (way, prior, _), data = plan.lesson, plan.choice, whole.data
    real = node_summaries(table, leaves, data.target, whole.weights / whole.row_weight, data.schema)
    if plan.grown is not None:  # A sample gave the questions, and gives nothing else.
        lesson, table = whole._replace(row_weight=1), evolve(table, summary=real)
    training = prepare(lesson.data, way.settings, lesson.weights, threads)
    priors = np.array([prior * lesson.row_weight])
    (estimates,) = smoothed(table, training, way.settings, priors, real if way.is_taught else None)
    return training.schema, estimates


def _planned(
    data: Dataset,
    rows: Ints,
    whole: Lesson,
    settings: Settings,
    options: Growth,
    seed: int,
    threads: int,
    advance: Advance,
) -> Plan:
    """Cross-validate the ways to grow a tree. The `whole` one has these `rows` of the data."""
    lesson, is_taught = whole, _may_be_taught(data, settings, len(rows))
    # A sample would upset whatever counts rows.
    if len(rows) > _LARGEST_SAMPLE and not (data.cases.are_counted or counts_rows(settings)):
        lesson, drawn = sampled(whole, _LARGEST_SAMPLE, seed)
        rows = rows[drawn]
    folds, ways = _folds(data, rows, lesson, seed), _ways(data, settings, options, is_taught)
    lessons = [[*(lesson._replace(weights=fold.kept) for fold in folds), lesson]]
    if is_taught:
        lessons.append(_taught(lessons[0], settings, folds, seed, threads))
    curves, trees = _curves(lessons, ways, folds, threads, advance)
    n_rows = lesson.weights.sum() / lesson.row_weight
    choice = chosen(ways, curves, n_rows, len(data.schema.classes))
    if choice.way.is_taught:
        return Plan(lessons[-1][-1], choice)
    if lesson is whole or settings.monotone or greedy_options(settings):  # Of all the rows.
        return Plan(whole, choice)
    # A greedy tree grown afresh can be far worse than the one that was scored, by luck alone.
    return Plan(lesson, choice, trees[ways.index(choice.way)])


def _folds(data: Dataset, rows: Ints, lesson: Lesson, seed: int) -> list[Fold]:
    """The last folds of a lesson of these rows, which under `order` have the most to train on."""
    if len(rows) < len(data):  # Copies that were merged must not sway the deal either.
        data = evolve(data.take(rows), weights=np.ones(len(rows)))
    k, folds = min(_FOLDS, most_folds(data)), []
    if data.groups is not None or data.order is not None:
        k = max(k, _FEWEST_FOLDS)  # A lone group or time is refused.
    wanted = -(-_ENOUGH_HELD_OUT * k // len(rows))
    for fold in held_out_folds(data, k, seed)[-wanted:] if k > 1 else ():
        parts = fold.remaining(data), np.bincount(fold.rows, fold.weights, len(data))
        kept, held = (lesson.weights * (each / data.weights) for each in parts)
        is_counted = lesson.data.groups is None  # Counts must stay whole.
        folds.append(Fold(np.rint(kept) if is_counted else kept, held))
    return folds


def _may_be_taught(data: Dataset, settings: Settings, n_rows: int) -> bool:
    """Limits are about real rows; and folds that look forward leave the latest rows no teacher."""
    return (
        min(n_rows, data.cases.count) >= _FEWEST_TAUGHT
        and n_rows <= _MOST_TAUGHT
        and len(data.columns) > 0
        and data.order is None
        and not (data.cases.are_counted or counts_rows(settings) or greedy_options(settings))
    )


def _ways(data: Dataset, settings: Settings, options: Growth, is_taught: bool) -> list[Way]:
    if settings.class_weights == "balanced" and (costs := grown_decision(data, settings)):
        settings = evolve(settings, class_weights=tuple((key[0], x) for key, x in costs.entries))
    criteria = (
        [settings.criterion] if options.get("criterion") else plain_criteria(data.schema.task)
    )
    teaching = (False, True) if is_taught else (False,)
    return [Way(evolve(settings, criterion=name), each) for each in teaching for name in criteria]


def _taught(
    lessons: Sequence[Lesson], settings: Settings, folds: Sequence[Fold], seed: int, threads: int
) -> list[Lesson]:
    """Each fold's lesson with its own teacher's rows; and the last, with those of all together."""
    made_up = made_up_rows(lessons[-1].data, seed)
    by_fold = taught_estimates(lessons[-1], settings, made_up, folds, seed, threads)
    estimates = *by_fold, by_fold.mean(axis=0)
    return [taught(one, made_up, own) for one, own in zip(lessons, estimates, strict=True)]


def _curves(
    lessons: Sequence[Sequence[Lesson]],
    ways: Sequence[Way],
    folds: Sequence[Fold],
    threads: int,
    advance: Advance,
) -> tuple[list[Floats], list[Tree]]:
    """Each way's held-out loss by prior and size, and its last fold's tree.

    `lessons` are by `is_taught`, and then by fold.
    """
    if not folds:
        return [np.zeros((1, 1)) for _ in ways], []
    jobs = list(product(ways, range(len(folds))))
    data, workers = lessons[False][-1].data, min(threads, len(jobs))

    def curve(job: tuple[Way, int]) -> tuple[Floats, Tree]:
        (settings, is_taught), fold = job
        lesson, held = lessons[is_taught][fold], folds[fold].held
        found = held_out_curve(lesson, settings, data, held, threads // workers)
        advance(_SHARE_OF_TIME_IN_FOLDS / len(jobs))
        return found

    curves, trees = zip(*threaded_map(curve, jobs, workers), strict=True)
    k = len(folds)
    return list(map(added, partition(k, curves))), list(trees[k - 1 :: k])
