"""Run the branch and bound in short calls, on several threads, with the same result on any number.

The open nodes are spread over stacks, whose number depends only on the work done so far. In each
round every stack does a fixed amount of work, and what they found is then taken in their order.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from math import inf, isqrt
from random import Random
from typing import NamedTuple

import numpy as np
from attrs import define

from pureforest.kernels.proving.branch_and_bound import branch_and_bound
from pureforest.kernels.proving.layout import (
    CELLS_PER_BLOCK,
    NODE,
    POINTS_PER_AXIS,
    SUM,
    Problem,
    Scratch,
    Stack,
)
from pureforest.runtime.arrays import Array, Floats, Ints, joined, offsets
from pureforest.runtime.threads import threaded_map
from pureforest.verification.clock import Clock
from pureforest.verification.ensembles.boxes import leaves_in, listed_boxes
from pureforest.verification.ensembles.grid import Categorical, Grid
from pureforest.verification.ensembles.sums import Sum

# Work is counted in leaves looked at. This much takes about a hundredth of a second.
_WORK_PER_CALL = 400_000
_LEAST_WORK = 100
_STEPS_PER_LEAF = 30
_MOST_STACKS = 64
_NEIGHBOURHOODS = 30
_FIRST_DEPTH = 32
_LISTS_PER_STACK, _SPARE_ROOM = 4, 100_000
_REJECTIONS_KEPT = 2 * _MOST_STACKS


class Witness(NamedTuple):
    """A box whose rows all reach the levels, and its leaf in each tree of each term."""

    box: Ints
    leaves: list[Ints]
    totals: Floats
    keys: Ints


@define
class _Worker:
    nodes: Array
    boxes: Ints
    live: Array
    scratch: Scratch
    size: int = 0

    def start(self, box: Ints, part: float, n_leaves: int) -> None:
        self.nodes[0], self.boxes[0], self.size = (0, n_leaves, n_leaves, -1, part), box, 1

    def give_oldest(self, other: "_Worker", n_leaves: int) -> None:
        other.start(self.boxes[0], self.nodes["part"][0], n_leaves)
        self.nodes[:-1], self.boxes[:-1], self.size = self.nodes[1:], self.boxes[1:], self.size - 1

    def make_room(self) -> None:
        if self.size == len(self.nodes):
            self.nodes, self.boxes = joined([self.nodes] * 2), np.concatenate([self.boxes] * 2)


class Search:
    """The witnesses in a box. Each comes again until it is rejected, or the levels rise past it."""

    def __init__(self, grid: Grid, box: Ints, sums: Sequence[Sum], clock: Clock) -> None:
        self._grid, self._box, self._clock = grid, box, clock
        self._problem, self._origin, self._term_starts = _problem(grid, box, sums, clock)
        self._rejected = np.empty((0, len(self._problem.sum_of_tree)), np.int64)
        self._nearby: Iterator[Ints] = iter(())
        self._random = Random(0)
        self.require(sums)

    def require(self, sums: Sequence[Sum]) -> None:
        """Go on with the same sums at levels that are no lower."""
        self._problem.sums[:] = [
            (
                each.base,
                each.level,
                each.span if each.quantum < inf else 0,
                each.factor,
                each.family,
            )
            for each in sums
        ]

    def improve_on(self, witness: Witness, sums: Sequence[Sum]) -> None:
        """`require` more than a witness gave, and look for it near that witness too."""
        self.require(sums)
        self._nearby = _neighbourhoods(self._box, witness.box, self._random)

    def reject(self, witness: Witness) -> None:
        """Pass over all rows whose leaves have the same keys."""
        self._rejected = np.vstack([self._rejected[1 - _REJECTIONS_KEPT :], witness.keys])

    def witnesses(self, most_work: float = inf) -> Iterator[Witness]:
        return chain.from_iterable(self.rounds(most_work))

    def rounds(self, most_work: float = inf) -> Iterator[list[Witness]]:
        n_leaves, clock = len(self._problem.leaves), self._clock
        workers, work, left, spent = [self._worker()], 0, 1.0, _LEAST_WORK
        workers[0].start(self._box, left, n_leaves)
        local = cache(self._worker)
        while (busy := [each for each in workers if each.size]) and work < most_work:
            budget = min(max(work, _LEAST_WORK), _WORK_PER_CALL)
            if work > _WORK_PER_CALL and (near := next(self._nearby, None)) is not None:
                local().start(near, 0, n_leaves)
                busy.append(local())
            idle = self._problem, self._stack(busy[0]), busy[0].scratch, 0, 0
            run = clock.ready(branch_and_bound, _STEPS_PER_LEAF * (spent + n_leaves), *idle)
            step = partial(self._step, run, budget)
            outcomes = list(threaded_map(step, busy, min(clock.threads, len(busy))))
            work += (spent := sum(each for each, _ in outcomes))
            yield [witness for _, witness in outcomes if witness]
            still = sum(float(each.nodes["part"][: each.size].sum()) for each in workers)
            clock.advance(clock.portion * (left - still))
            left = still
            wanted = min(_MOST_STACKS, 1 << isqrt(work // _WORK_PER_CALL // 8).bit_length())
            workers += [self._worker() for _ in range(wanted - len(workers))]
            for worker in workers:
                if not worker.size and (giver := max(workers, key=_oldest_part)).size > 1:
                    giver.give_oldest(worker, n_leaves)

    def _step(
        self, run: Callable[..., tuple[int, int, bool]], budget: int, worker: _Worker
    ) -> tuple[int, Witness | None]:
        self._clock.check()
        worker.make_room()
        scratch, stack = worker.scratch, self._stack(worker)
        with np.errstate(all="ignore"):
            worker.size, unspent, found = run(self._problem, stack, scratch, worker.size, budget)
        if not found:
            return int(budget - unspent), None
        leaves = np.split(self._origin[scratch.picked], self._term_starts[1:-1])
        keys = self._problem.leaves["key"][scratch.picked].astype(np.int64)
        witness = Witness(scratch.witness.copy(), leaves, scratch.totals.copy(), keys)
        return int(budget - unspent), witness

    def _stack(self, worker: _Worker) -> Stack:
        return Stack(worker.nodes, worker.boxes, worker.live, self._rejected)

    def _worker(self) -> _Worker:
        grid, (leaves, _, trees, sums) = self._grid, self._problem
        live = np.empty(_LISTS_PER_STACK * len(leaves) + _SPARE_ROOM, np.uint32)
        live[: len(leaves)] = np.arange(len(leaves))
        scratch = Scratch(
            first=np.empty(len(trees) + 1, np.int64),
            picked=np.empty(len(trees), np.int64),
            totals=np.empty(len(sums)),
            slack=np.empty(len(sums)),
            witness=np.empty_like(self._box),
            losses=np.zeros((grid.n_cells, 2, 2)),
            touched=np.zeros(grid.n_cells // CELLS_PER_BLOCK, bool),
            point_losses=np.zeros((grid.n_axes, POINTS_PER_AXIS, 2)),
            conflicts=np.zeros(grid.n_axes),
            cuts=np.empty(grid.n_cells + 1, np.int64),
            split=np.empty(4, np.int64),
        )
        boxes = np.empty((_FIRST_DEPTH, *self._box.shape), np.int64)
        return _Worker(np.zeros(_FIRST_DEPTH, NODE), boxes, live, scratch)


def _neighbourhoods(whole: Ints, best: Ints, random: Random) -> Iterator[Ints]:
    """Boxes that are the best one on some of the axes. A good start prunes much of the search."""
    for _ in range(_NEIGHBOURHOODS):
        kept = random.uniform(0.2, 0.6)
        yield np.where([[random.random() < kept] for _ in whole], best, whole)


def _oldest_part(worker: _Worker) -> float:
    return float(worker.nodes["part"][0]) if worker.size > 1 else -1.0


def _problem(
    grid: Grid, box: Ints, sums: Sequence[Sum], clock: Clock
) -> tuple[Problem, Ints, Ints]:
    """The kernel's problem, each leaf's place in its term, and each term's first tree."""
    terms = [(place, *term) for place, each in enumerate(sums) for term in each.terms]
    wide = (each for each in grid.scales.values() if isinstance(each, Categorical))
    if choices := [each.choices() for each in wide if len(each.axes) > 1]:
        terms.append((0, extra := listed_boxes(choices), extra.estimates[:, 0]))
    sides = {id(boxes.sides): boxes.sides for _, boxes, _ in terms}
    first_side = dict(
        zip(sides, offsets(np.array([*map(len, sides.values())])).tolist(), strict=False)
    )
    parts, orders, sum_of_tree, term_starts = [], [], list[int](), [0]
    for place, boxes, values in terms:
        kept = leaves_in(box, boxes, clock)
        orders.append(kept[np.lexsort((-values[kept], boxes.tree[kept]))])
        parts.append(leaves := boxes.leaves.take(orders[-1]))
        leaves["value"] = values[orders[-1]]
        leaves["tree"] = len(sum_of_tree) + np.cumsum(np.diff(boxes.tree[kept], prepend=-1) > 0) - 1
        leaves["start"] += first_side[id(boxes.sides)]
        leaves["stop"] += first_side[id(boxes.sides)]
        sum_of_tree += [place] * len(boxes.tree_starts)
        term_starts.append(len(sum_of_tree))
    all_sides = joined([*sides.values()]) if len(sides) > 1 else terms[0][1].sides
    problem = Problem(joined(parts), all_sides, np.array(sum_of_tree), np.zeros(len(sums), SUM))
    return problem, np.concatenate(orders), np.array(term_starts)
