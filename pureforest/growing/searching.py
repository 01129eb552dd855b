"""Share out a local search among threads. The tree does not depend on how many there are.

The search goes in stages. In each, a few chains of rounds set out from the same tree, and the best
result is kept. Then each of that tree's small subtrees is searched on its own, at its own size.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import log2
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from pureforest.growing.grower import Grower
from pureforest.growing.sketches import Sketch, sketch_of, table_of
from pureforest.growing.training_data import TrainingData
from pureforest.kernels.growth.criteria import GINI
from pureforest.kernels.growth.engine import Stint, grow
from pureforest.kernels.growth.penalties import MOST_UNGUARDED_LEVELS
from pureforest.kernels.growth.structures import BY_GROUPS, ORDERED, Rows
from pureforest.kernels.search.drafts import MISCLASSIFICATION, NODE, Draft, Problem, Space
from pureforest.kernels.search.rounds import (
    WORK_LIMIT,
    WORK_PER_SPLIT,
    Engine,
    improve,
)
from pureforest.progress import Advance
from pureforest.records.decisions import cost_matrix
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints, positive, read_only
from pureforest.runtime.threads import thread_pool

_FEW_LEAVES, _MOST_LEAVES_IN_A_PART, _FEWEST_PARTS = 12, 32, 3
_SHARE_FOR_PARTS = 0.6
# A chain on the whole tree is of use only if it can afford to grow and refit it, about so often.
_PASSES_PER_CHAIN, _MOST_STAGES = 4, 6
# For each chain. A kicked one needs longer to catch up, so those run only if work is plentiful.
_KICKS, _PLENTY = (0, 0, 10, 30), 64


@frozen(eq=False)
class Search:
    """A search for a tree of `max_leaves` with the least `loss`, a number of the kernels'.

    If `is_real` is given, each leaf must hold a row of those.
    """

    training: TrainingData
    settings: Settings
    weights: Floats
    loss: int
    max_leaves: int
    is_real: Array | None = None
    mistake: float = 0.0

    def features(self) -> Ints:
        """Those that it may ask about. Tried so often, noise would get past the category guard,
        so any question about a guarded feature has to come from the tree that it sets out from."""
        features = self.training.features
        is_guarded = (features["style"] != ORDERED) & (features["n_levels"] > MOST_UNGUARDED_LEVELS)
        return np.flatnonzero(~(is_guarded & self.settings.guard_categories)).copy()

    def work_of_a_pass(self, rows: int = 0, leaves: int = 0) -> float:
        """About what it takes to grow the tree, or a part of it, in cells read."""
        rows, leaves = rows or int(np.count_nonzero(self.weights)), leaves or self.max_leaves
        cells = len(self.training.features) + 10
        return (rows * log2(2 * leaves) + WORK_PER_SPLIT * leaves) * cells


class _Task(NamedTuple):
    """A search of the subtree at `top`."""

    sketch: Sketch
    top: int
    max_leaves: int
    work: float
    kicks: int = 0


def searched(
    search: Search, table: NodeTable, work: float, seed: int, threads: int, advance: Advance
) -> NodeTable:
    """The questions that so much work finds, setting out from those of `table`.

    Sums are taken in the order of the rows, so the caller puts those in a canonical one.
    """
    numbers = positive(search.weights).astype(np.uint32)
    sketch = sketch_of(search.training, table, numbers)
    for_parts = _SHARE_FOR_PARTS * work if search.max_leaves > _FEW_LEAVES else 0.0
    affordable = int((work - for_parts) / search.work_of_a_pass() / _PASSES_PER_CHAIN)
    chains = len(_KICKS) if affordable >= _PLENTY else min(affordable, 2)
    stages = min(max(affordable // max(2 * chains, 1), 1), _MOST_STAGES)
    for_parts = for_parts if chains else work
    with _running(search, work, seed, threads, advance) as run:
        for _ in range(stages):
            each = (work - for_parts) / stages / max(chains, 1)
            whole = _Task(sketch, 0, search.max_leaves, each)
            tasks = [whole._replace(kicks=kicks) for kicks in _KICKS[: max(chains, 1)]]
            sketch = min(run(tasks), key=lambda found: found.loss)
            if for_parts:
                parts = _parts(search, sketch, for_parts / stages)
                (sketch,) = run(
                    [_Task(_joined(sketch, parts, run(parts)), 0, search.max_leaves, 0)]
                )
    return table_of(search.training, sketch, search.weights)


def _parts(search: Search, sketch: Sketch, work: float) -> list[_Task]:
    """A task for each largest subtree that is small enough, the longest first."""
    arity, first = sketch.nodes["arity"].tolist(), sketch.nodes["first"].tolist()
    leaves, above = [1] * len(arity), [np.inf] * len(arity)
    for place in np.flatnonzero(arity)[::-1].tolist():
        children = slice(first[place], first[place] + arity[place])
        leaves[place] = sum(leaves[children])
        above[children] = [leaves[place]] * arity[place]
    most = min(max(leaves[0] // _FEWEST_PARTS, _FEW_LEAVES), _MOST_LEAVES_IN_A_PART)
    tops = [place for place, own in enumerate(leaves) if 2 < own <= most < above[place]]
    sizes = {top: search.work_of_a_pass(len(sketch.rows(top)), leaves[top]) for top in tops}
    total = sum(sizes.values())
    tasks = (_Task(sketch, top, leaves[top], work * sizes[top] / total) for top in tops)
    return sorted(tasks, key=lambda task: -task.work)


def _joined(sketch: Sketch, tasks: list[_Task], found: list[Sketch]) -> Sketch:
    """The sketch with what each task found in place of its subtree."""
    pieces, sides, size = [sketch.nodes.copy()], dict(sketch.sides), len(sketch.nodes)
    for task, part in zip(tasks, found, strict=True):
        part.nodes["first"] += size - 1
        pieces[0][task.top] = part.nodes[0]
        pieces.append(part.nodes[1:])
        sides |= {at + size - 1 if at else task.top: each for at, each in part.sides.items()}
        size += len(part.nodes) - 1
    return Sketch(np.concatenate(pieces), sides, sketch.numbers)


@contextmanager
def _running(
    search: Search, work: float, seed: int, threads: int, advance: Advance
) -> Iterator[Callable[[list[_Task]], list[Sketch]]]:
    """A function that does tasks. If it is interrupted, those under way stop at their next step."""
    seeds, idle, states = np.random.PCG64(seed), list[_Worker](), list[Ints]()

    def do(task: _Task, state: Ints) -> Sketch:
        try:
            worker = idle.pop()
        except IndexError:
            worker = _Worker(search, work)
        found = worker.run(task, state)
        idle.append(worker)
        advance(task.work / (work or 1))
        return found

    def run(tasks: list[_Task]) -> list[Sketch]:
        states[:] = (np.array([0, int(x.work), seeds.random_raw() >> 2, x.kicks]) for x in tasks)
        return list(pool.map(do, tasks, states))

    with thread_pool(threads) as pool:
        try:
            yield run
        finally:
            for state in states:
                state[WORK_LIMIT] = 0


class _Worker:
    """One thread's arrays."""

    def __init__(self, search: Search, work: float) -> None:
        self._improve = improve.sized(work)
        self._engine = engine = _engine(search, self._improve is not improve.source)
        self._problem = _problem(search, engine)
        features, classes = search.training.features, len(search.training.schema.classes)
        # A round may copy the whole tree twice over, and then grow it.
        size, n_rows = 8 * search.max_leaves + 16, len(engine.rows.numbers)
        is_listed = (features["style"] != ORDERED) | (search.training.n_categories > 0)
        levels = features["n_levels"][is_listed].max(initial=0) + 1

        def ints(length: int) -> Ints:
            return np.zeros(length, np.int64)

        def draft() -> Draft:
            sides, losses = np.empty((size, levels), np.int32), np.zeros((size, classes))
            return Draft(np.zeros(size, NODE), sides, losses, np.empty(n_rows, np.uint32), ints(1))

        self._drafts = draft(), draft()
        self._space = Space(ints(2 * size), np.empty(n_rows, np.uint32), np.empty(classes))

    def run(self, task: _Task, state: Ints) -> Sketch:
        sketch, rows = task.sketch, np.sort(task.sketch.rows(task.top))
        best, trial = (each._replace(numbers=each.numbers[: len(rows)]) for each in self._drafts)
        best.nodes[: len(sketch.nodes)], best.numbers[:] = sketch.nodes, rows
        for place, sides in sketch.sides.items():
            best.sides[place, : len(sides)] = sides
        best.nodes[0], best.sides[0] = best.nodes[task.top], best.sides[task.top]
        best.nodes["start"][0], best.nodes["stop"][0] = 0, len(rows)
        self._engine.workspace.scratch.draws.sort()  # The last task has shuffled them.
        self._improve(self._engine, self._problem, best, trial, self._space, task.max_leaves, state)
        nodes = best.nodes[: best.used[0]].copy()
        grouped = np.flatnonzero((nodes["low"] == BY_GROUPS) & (nodes["arity"] > 0)).tolist()
        return Sketch(nodes, {at: best.sides[at].copy() for at in grouped}, best.numbers.copy())


def _engine(search: Search, is_compiled: bool) -> Engine:
    training = evolve(search.training, copies_rows=False)
    grower = Grower(training, search.settings, search.weights, 1)
    table, rows, workspace = grower.arguments()
    # Features are drawn, as in a forest, so that a stint can take just a few.
    params = grower.params._replace(max_features=len(table.features), max_depth=1)
    workspace = workspace._replace(scratch=workspace.scratch._replace(draws=search.features()))
    preferred, strength = np.zeros(len(search.weights), np.int32), np.zeros(len(search.weights))
    sides = table._replace(
        labels=read_only(preferred),
        values=table.values[:0],
        weights=read_only(strength),
        row_weights=table.row_weights[:0],
        sizes=read_only(np.zeros((len(table.sizes), 0), np.int64)),
    )
    side_params = params._replace(
        impurity=GINI,
        is_regression=False,
        is_deviance=False,
        by_ratio=False,
        whole_counts=True,
        unit_weights=False,
        monotone=False,
        min_split=0.0,
        min_leaf=0.0,
    )
    tally, second = np.empty((2, grower.n_rows), np.int64)
    rows = Rows(rows.numbers, tally, np.empty(grower.n_rows, np.uint16), second, rows.extras)
    handle = grow.handle(is_compiled, table, params, rows, workspace, Stint(0, 0, 0, False))
    parts = rows, workspace, rows.numbers, workspace.scratch.draws, workspace.buffers
    return Engine(handle, table, params, sides, side_params, preferred, strength, *parts)


def _problem(search: Search, engine: Engine) -> Problem:
    training, params, costs = search.training, engine.params, np.zeros((0, 0))
    if training.class_factors is not None and search.loss == MISCLASSIFICATION:
        # The table's weights have the classes' factors in them already.
        factors = np.ones(len(training.schema.classes))
        factors[training.target] = training.class_factors
        actual, predicted = np.indices((len(factors), len(factors)))
        costs = cost_matrix(training.schema, training.decision).of(actual, predicted)
        costs = (costs - costs.min(axis=1, keepdims=True)) / factors[:, None]
    least, sizes = np.array([params.min_split, params.min_leaf]), np.zeros((2, 0))
    if search.is_real is not None:
        least, sizes = np.array([0.0, 1.0]), np.array([search.is_real] * 2, np.float64)
    elif least.any() and engine.table.sizes.size:
        sizes = engine.table.sizes[[params.split_measure, params.leaf_measure]].astype(np.float64)
    elif least.any():
        sizes = np.array([search.weights] * 2)
    depth = search.settings.max_depth
    depth = search.max_leaves if depth is None else min(depth, search.max_leaves)
    return Problem(search.loss, search.mistake, costs, sizes, least, depth, params.monotone)
