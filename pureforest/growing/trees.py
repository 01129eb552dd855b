"""Grow one tree."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Unpack

import numpy as np
from attrs import evolve

from pureforest.errors import SettingsError
from pureforest.growing.assembly import assemble, places
from pureforest.growing.default_routes import with_default_routes
from pureforest.growing.evidence import estimated, measured, slices_of, with_evidence
from pureforest.growing.grafting import grafted
from pureforest.growing.grower import Batch, Grower
from pureforest.growing.monotonicity import inherited_bounds
from pureforest.growing.scheduling import BestFirst, grow_in_full
from pureforest.growing.training_data import Start, TrainingData, prepare
from pureforest.pipeline import verb
from pureforest.prediction.routing import load_routing
from pureforest.progress import Advance, progress_bar, silent
from pureforest.records.dataset import Dataset
from pureforest.records.limits import MAX_CLASS_CELLS, MAX_NODES
from pureforest.records.models import Tree
from pureforest.records.options import Growth, StartedSettings, settings_for
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints, joined
from pureforest.runtime.threads import checkpoint, thread_count
from pureforest.tables.datasets import dataset


@verb
def build(
    data: Dataset | Any,
    /,
    *,
    threads: int | None = None,
    progress: bool = True,
    **options: Unpack[Growth],
) -> Tree:
    """Grow a tree on a `Dataset`, or on a table whose last column is the target.

    By default the tree grows until every leaf is pure or its rows cannot be told apart.

    - `criterion`: "gini" (the default), "entropy" or "gain_ratio"; for regression, "squared_error"
      or "poisson", which is for counts, or for rates with their exposure as weights.
    - `categories`: "subset" (the default), "one_vs_rest" or "multiway".
    - `max_depth`: the most questions on a path.
    - `max_leaves`: grow best first, up to this many leaves.
    - `min_samples_split`, `min_samples_leaf`: the fewest rows in a branch, and in each child. A
      whole weight counts as that many rows, and a value below 1 is a share of the total weight.
    - `min_cases`: C4.5's rule, under which only two of the children need this many rows.
    - `min_gain`: a split must gain more than this. By default even a gain of zero will do.
    - `costs`: a mapping from `(actual, predicted)` to what that mistake costs; others cost 1. Costs
      steer the splits, the pruning and the labels, and change no count or share.
    - `class_weights`: the shorthand for one cost on every mistake on a class, or "balanced".
    - `monotone`: a mapping from feature to 1 or -1, the only way in which it may move the mean or
      the share of the positive class.
    - `max_bins`: try thresholds only between this many bins of each ordered feature.
    - `guard_categories`: believe a feature of more than ten categories only as far as it does
      better than noise with as many would.
    - `start`: a `Question` to ask first, or a `Tree` whose questions to grow on from. They count
      toward `max_depth` and `max_leaves`, and are asked whatever their gain or size.
    - `threads`: all cores by default. The tree does not depend on it.
    - `progress`: whether long work may show a bar.

    >>> build({"diameter": [1, 1, 3], "fruit": ["Grape", "Grape", "Apple"]}).root.split.question
    Question(feature='diameter', cut=AtMost(threshold=2.0, missing=0))
    """
    data = dataset(data)
    settings = settings_for(data.schema, options)
    with progress_bar("Growing", 1, progress) as advance:
        return grow_tree(data, settings, threads=threads, advance=advance)


def grow_tree(
    data: Dataset,
    settings: Settings,
    weights: Floats | None = None,
    threads: int | None = None,
    advance: Advance = silent,
) -> Tree:
    """Grow with checked settings. `weights` stand in for the rows' own; 0 leaves a row out."""
    weights = data.weights if weights is None else weights
    training = prepare(data, settings, weights, threads)
    return grow_on(training, settings, weights, thread_count(threads), advance)


def grow_on(
    training: TrainingData, settings: Settings, weights: Floats, threads: int, advance: Advance
) -> Tree:
    """Grow on prepared data. `advance` is told fractions that add up to about 1."""
    if isinstance(settings, StartedSettings):
        settings = settings.recorded()
    if training.start is not None:
        table = grow_from(training, settings, weights, training.start, threads, advance)
    else:
        table, _, _ = _grow_table(training, settings, weights, None, threads, advance)
        if training.decision is not None:  # The engine's figures are those of the costs.
            table = measured(table, settings.criterion)
    if training.decision is not None:
        table = with_default_routes(table, training, weights)
    if settings.row_weight != training.row_weight:
        settings = evolve(settings, row_weight=training.row_weight)
    tree = Tree.from_table(training.schema, table, settings, training.decision)
    load_routing(tree)
    return tree


def grow_from(
    training: TrainingData,
    settings: Settings,
    weights: Floats,
    start: Start,
    threads: int,
    advance: Advance = silent,
) -> NodeTable:
    """The questions of `start`, with a subtree grown at each of its leaves that has rows."""
    schema, leaves = training.schema, start.leaves
    top = with_evidence(start.table, leaves, schema, training.target, weights, settings)
    nodes = slices_of(top, leaves[weights > 0])
    if settings.monotone:
        # A fold's tree is only scored, so its luck with the rows is no reason to refuse.
        is_fold = weights is not training.weights and settings.sample is None
        nodes["lowest"], nodes["highest"] = inherited_bounds(training, settings, top, not is_fold)
    tips = np.flatnonzero(top.is_leaf & (nodes["start"] < nodes["stop"]))
    tips = tips[nodes["start"][tips].argsort()]
    if settings.max_leaves is not None:
        empty = int(top.is_leaf.sum()) - len(tips)
        settings = evolve(settings, max_leaves=settings.max_leaves - empty)
    dealt = _Dealt(nodes[tips], nodes["start"][leaves])
    below, closed, kept = _grow_table(training, settings, weights, dealt, threads, advance)
    order = np.sort(places(closed)[kept])
    first_child = len(top) + order.searchsorted(np.sort(places(closed, levels_down=1)[kept]))
    table = grafted(top, below, first_child, tips, order.searchsorted(places(dealt.roots)))
    return estimated(measured(table, settings.criterion), settings.criterion)


class _Dealt(NamedTuple):
    """Open nodes from left to right, and for each row the start of its node's slice."""

    roots: Array
    place: Ints


def _grow_table(
    training: TrainingData,
    settings: Settings,
    weights: Floats,
    dealt: _Dealt | None,
    threads: int,
    advance: Advance,
) -> tuple[NodeTable, Array, Ints]:
    """The table of what grew, the engine's closed nodes, and which of those the table has."""
    # The scratch space is as large as the arrays that are made next, so it is let go first.
    parts, choice = _grow_nodes(training, settings, weights, dealt, threads, advance)
    closed, summary, members = map(joined, zip(*parts, strict=True)) if parts[1:] else parts[0]
    del parts
    nodes = np.arange(len(closed))
    if choice:
        nodes, split = map(np.array, choice)
        closed["arity"][np.setdiff1d(nodes, split, assume_unique=True)] = 0
    return assemble(training, closed, summary, members, nodes), closed, nodes


def _grow_nodes(
    training: TrainingData,
    settings: Settings,
    weights: Floats,
    dealt: _Dealt | None,
    threads: int,
    advance: Advance,
) -> tuple[list[tuple[Array, ...]], tuple[list[int], list[int]] | None]:
    """The closed nodes and, if the tree gets only some, which are kept and which of those split."""
    weights, place = np.ascontiguousarray(weights, np.float64), dealt.place if dealt else None
    grower = Grower(training, settings, weights, threads, place)
    roots = dealt.roots if dealt else grower.root()
    if settings.max_leaves is None:
        return _collect(grow_in_full(grower, threads, roots), roots, advance), None
    growth = BestFirst(grower, threads, roots, settings.max_leaves)
    return _collect(growth, roots, advance), (growth.kept, growth.split)


def _collect(batches: Iterable[Batch], root: Array, advance: Advance) -> list[tuple[Array, ...]]:
    parts: list[tuple[Array, ...]] = []
    n_nodes = 0
    for batch in batches:
        checkpoint()
        parts.append(batch[:3])
        n_nodes += len(batch.closed)
        if n_nodes > MAX_NODES or n_nodes * batch.summary.shape[1] > MAX_CLASS_CELLS:
            raise SettingsError(
                f"The tree has outgrown the limit of {MAX_NODES:,} nodes, or {MAX_CLASS_CELLS:,} "
                "nodes times classes. Set max_leaves, max_depth or min_samples_leaf."
            )
        if advance is not silent:
            advance((_work_below(batch.taken) - _work_below(batch.open)) / _work_below(root))
    return parts


def _work_below(nodes: Array) -> float:
    """A guess at the work that open nodes hold, in proportion, for the progress bar."""
    sizes = nodes["stop"] - nodes["start"]
    return float((sizes * np.log2(sizes + 1)).sum())
