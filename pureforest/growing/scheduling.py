"""The order in which nodes are grown, and on which thread. The tree never depends on either."""

import heapq
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import NamedTuple

import numpy as np
from toolz import count, dissoc

from pureforest.growing.grower import Batch, Grower
from pureforest.runtime.arrays import Array, Ints
from pureforest.runtime.threads import thread_pool

# Work is counted in cells read, at a few nanoseconds each.
_WORTH_SHARING = 100_000
_STINT = 4_000_000
_LONGEST_CALL = 40_000_000
_LOOKAHEAD = 20_000
_DOMINANT_SHARE = 0.8


def grow_in_full(grower: Grower, threads: int, nodes: Array) -> Iterator[Batch]:
    """Close these open nodes, given from left to right, and every node below them."""
    cells = grower.n_rows * grower.cells_per_row
    stint = min(max(_STINT, grower.n_rows * grower.n_features), _LONGEST_CALL)
    if cells > _LONGEST_CALL or (threads > 1 and cells >= _WORTH_SHARING):
        yield from _grow_in_pool(grower, threads, nodes, stint)
        return
    while len(nodes):
        batch = grower.close(nodes, stint)
        nodes = batch.open
        yield batch


def _grow_in_pool(grower: Grower, threads: int, roots: Array, stint: int) -> Iterator[Batch]:
    """Stacks of open nodes are tasks, halved whenever one is handed back."""
    waiting = [roots]
    running: dict[Future[Batch], int] = {}  # With the cells of each.
    with thread_pool(threads) as pool:
        while waiting or running:
            # While threads may go idle, tasks come back soon to be halved.
            hungry = threads > 1 and len(running) + len(waiting) < 2 * threads
            budget = _WORTH_SHARING if hungry else stint
            waiting.sort(key=lambda nodes: _cells(grower, nodes))
            alone = threads == 1 or _dominates(grower, waiting, sum(running.values()))
            if waiting and (alone or _cells(grower, waiting[-1][-1:]) > _LONGEST_CALL):
                batches = [_close(grower, waiting.pop(), budget, pool, threads)]
            else:
                while waiting:
                    nodes = waiting.pop()
                    running[pool.submit(grower.close, nodes, budget)] = _cells(grower, nodes)
                done, _ = wait(running, return_when=FIRST_COMPLETED)
                running = dissoc(running, *done)
                batches = [future.result() for future in done]
            for batch in batches:
                waiting += _halves(grower, batch.open, threads)
                yield batch


class _Known(NamedTuple):
    number: int
    stop: int
    arity: int
    gain: float


class BestFirst:
    """Always make the split that lowers total impurity most, until there are `max_leaves`.

    A node must be split to learn what that is worth, so iterating closes more nodes than the tree
    gets. Counting them in that order, `kept` then lists its nodes, and `split` its branches.
    """

    def __init__(self, grower: Grower, threads: int, roots: Array, max_leaves: int) -> None:
        self._grower, self._threads, self._max_leaves = grower, threads, max_leaves
        self.kept: list[int] = []
        self.split: list[int] = []
        self._roots = roots
        # A node goes by its depth and the start of its slice.
        self._open: dict[tuple[int, int], Array] = {}
        self._note_open(roots)
        self._known: dict[tuple[int, int], _Known] = {}

    def __iter__(self) -> Iterator[Batch]:
        known = self._known
        offers: list[tuple[float, int, int]] = []
        runs, leaves = self._roots[["depth", "start", "stop"]].tolist(), len(self._roots)
        with thread_pool(self._threads) as pool:
            while True:
                while runs:  # Of siblings that have just joined the tree.
                    depth, start, stop = runs.pop()
                    if (depth, start) not in known:
                        yield self._close(depth, start, pool)
                    child = known[depth, start]
                    self.kept.append(child.number)
                    if child.arity:
                        heapq.heappush(offers, (-child.gain, depth, start))
                    if child.stop < stop:
                        runs.append((depth, child.stop, stop))
                while offers and leaves + known[offers[0][1:]].arity - 1 > self._max_leaves:
                    heapq.heappop(offers)
                if not offers:
                    return
                _, depth, start = heapq.heappop(offers)
                chosen = known[depth, start]
                self.split.append(chosen.number)
                runs, leaves = [(depth + 1, start, chosen.stop)], leaves + chosen.arity - 1

    def _close(self, depth: int, start: int, pool: Executor) -> Batch:
        batch = _close(
            self._grower, self._open.pop((depth, start)), _LOOKAHEAD, pool, self._threads
        )
        fields = ["depth", "start", "stop", "arity", "gain", "weight"]
        for *place, stop, arity, gain, weight in batch.closed[fields].tolist():
            self._known[place[0], place[1]] = _Known(len(self._known), stop, arity, gain * weight)
        self._note_open(batch.open)
        return batch

    def _note_open(self, nodes: Array) -> None:
        for index, place in enumerate(nodes[["depth", "start"]].tolist()):
            self._open[place[0], place[1]] = nodes[index : index + 1]


def _close(grower: Grower, nodes: Array, budget: int, pool: Executor, threads: int) -> Batch:
    """Work on a stack here and now, sharing out the features of its top node if that is large."""
    cells = _cells(grower, nodes[-1:])
    shares = max(threads if cells > 4 * _WORTH_SHARING else 1, -(-cells // _LONGEST_CALL))
    if shares == 1 or grower.params.max_features:
        return grower.close(nodes, budget)
    splits = grower.new_splits()
    edges = [grower.n_features * share // shares for share in range(shares + 1)]
    parts = filter(None, map(range, edges, edges[1:]))
    count(pool.map(lambda features: grower.search(nodes[-1:], features, splits), parts))
    return grower.close(nodes, 1, splits)


def _sizes(nodes: Array) -> Ints:
    sizes: Ints = nodes["stop"] - nodes["start"]
    return sizes


def _cells(grower: Grower, nodes: Array) -> int:
    return int(_sizes(nodes).sum()) * grower.cells_per_row


def _dominates(grower: Grower, waiting: list[Array], cells_running: int) -> bool:
    """Whether one node is so much of the open work that other threads would only wait for it."""
    cells = cells_running + sum(_cells(grower, nodes) for nodes in waiting)
    return any(_cells(grower, nodes[-1:]) > _DOMINANT_SHARE * cells for nodes in waiting[-1:])


def _halves(grower: Grower, nodes: Array, threads: int) -> list[Array]:
    if len(nodes) < 2 or threads == 1 or _cells(grower, nodes) < _WORTH_SHARING // 10:
        return [nodes] if len(nodes) else []
    below = np.cumsum(_sizes(nodes))
    cut = 1 + int(np.abs(2 * below[:-1] - below[-1]).argmin())
    return [nodes[:cut], nodes[cut:]]
