"""Shapley values of encoded rows: what the kernel needs of each tree, and the sum over trees."""

from collections.abc import Callable
from functools import partial
from math import fsum
from typing import Any, NamedTuple, TypeVar

import numpy as np
from attrs import frozen
from toolz import count

from pureforest.attribution.quadrature import gauss_legendre
from pureforest.kernels.shapley import EDGE, add_shapley_values, trace_paths
from pureforest.prediction.batches import SMALL_BATCH
from pureforest.prediction.routing import read_ahead
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Boosted, Model, Tree, derived, trees_of
from pureforest.records.table import node_weights
from pureforest.runtime.arrays import Array, Floats, Ints, read_only
from pureforest.runtime.compiling import STEPS_WORTH_COMPILING, without_loading
from pureforest.runtime.threads import checkpoint, thread_count, threaded_map

R = TypeVar("R")

_BLOCK, _MOST_STACK_CELLS = 128, 2_000_000
_MOST_BLOCKS_AT_ONCE, _MOST_STEPS_AT_ONCE = 16, 200_000_000
_NODES_WORTH_READING_AHEAD = 2000
_STEPS_WORTH_A_THREAD = 1_000_000
_STEPS_PER_NODE, _STEPS_PER_POINT = 10, 4


class _Paths(NamedTuple):
    edges: Array
    leaves: Ints
    reach: Floats  # Each leaf's share of the training weight.
    points: Floats


def _paths(tree: Tree) -> _Paths:
    """Children share their parent by their weights, or evenly if none has any."""
    table = tree.table
    parent, weight = table.parent[1:], node_weights(table.summary, bool(tree.schema.classes))[1:]
    whole = np.bincount(parent, weight)[parent]
    edges = np.zeros(len(table), EDGE)
    edges["share"][0] = edges["cover"][0] = 1
    edges["share"][1:] = np.divide(weight, whole, out=1 / table.arity[parent], where=whole > 0)
    edges["parent"][1:] = parent
    reach, distinct = np.ones(len(table)), np.zeros(len(table), np.int64)
    trace = trace_paths.sized(_STEPS_PER_NODE * len(table))
    trace(table.feature, table.depth, edges, reach, distinct)
    points = gauss_legendre(max(1, (int(distinct.max()) + 1) // 2))
    return _Paths(read_only(edges), np.flatnonzero(table.is_leaf), reach[table.is_leaf], points)


class _Sum(NamedTuple):
    """An answer as `base` plus a term for each tree, which is the kernel's first arguments."""

    base: float
    terms: list[tuple[Any, ...]]
    slots: Ints
    depth: int
    n_points: int
    steps: list[int]  # For one row, in each tree.
    idle: list["_Workspace"]  # For single rows. Popping and appending are atomic.


@frozen
class _SumFor:
    """Derives the sum for a class's share or margin, by position; for regression that is 0."""

    position: int

    def __call__(self, model: Model) -> _Sum:
        trees = trees_of(model, "contributions")
        column, scale, means = self.position, 1 / len(trees), []
        if isinstance(model, Boosted):
            margin = self.position if model.link == "softmax" else 0
            # The log-odds of the first of two classes are those of the second, negated.
            column, scale = 0, -1 if (model.link, self.position) == ("logit", 0) else 1
            trees = tuple(x for x, to in zip(trees, model.outputs, strict=True) if to == margin)
            means.append(scale * model.base[margin])
        terms, steps, depth, n_points = [], [], 0, 0
        for tree in trees:
            edges, leaves, reach, points = derived(tree, _paths)
            values = scale * node_estimates(tree)[:, column]
            means.append(fsum((reach * values[leaves]).tolist()))
            if np.ptp(values[leaves]):
                # No feature gets a part of a constant, so the mean would only cost digits.
                centred = read_only(values - means[-1])
                terms.append((tree.packed.routes, tree.packed.lookups, edges, centred, points))
                steps.append(_STEPS_PER_POINT * len(points) * len(edges))
                depth, n_points = max(depth, tree.depth), max(n_points, len(points))
        slots = np.zeros(len(model.schema.features), np.int64)
        slots[list(model.asked)] = range(len(model.asked))
        return _Sum(fsum(means), terms, read_only(slots), depth, n_points, steps, [])


class _Workspace(NamedTuple):
    """Buffers for some rows, and the calls that fill `totals` from `cells`."""

    cells: Floats
    totals: Floats
    calls: list[Callable[[], None]]


def _workspace(total: _Sum, bind: Callable[..., Any], cells: Floats, block: int) -> _Workspace:
    levels, totals, calls = total.depth + 1, np.zeros(cells.shape), list[Callable[[], None]]()
    stack = np.empty((3, levels, block)), np.empty((3, levels, total.n_points, block))
    inputs = total.slots, read_only(cells)
    for term in total.terms:
        routes, _, edges, values, _ = term
        if len(edges) > _NODES_WORTH_READING_AHEAD:
            calls += (partial(read_ahead, each, len(edges)) for each in (routes, edges, values))
        calls.append(bind(*term, *inputs, *stack, totals))
    return _Workspace(cells, totals, calls)


def _one_row(total: _Sum, cells: Floats) -> Floats:
    """Its calls are bound once: checking their types each time would take a fifth of the time."""
    try:
        workspace = total.idle.pop()
    except IndexError:
        workspace = _workspace(total, add_shapley_values.bound, np.empty(cells.shape), 1)
    workspace.cells[:], workspace.totals[:] = cells, 0
    for call in workspace.calls:
        call()
    found = workspace.totals.copy()
    total.idle.append(workspace)
    return found


def as_request(work: Callable[[], R], model: Model, n_rows: int) -> R:
    """Do work that explains some rows. A small batch never starts to load numba in mid-traffic.

    The model alone decides. If a full one could take longer than loading, its first call loads.
    """
    if n_rows > SMALL_BATCH:
        return work()
    derived(model, _load_if_slow)
    return without_loading(work)


def _load_if_slow(model: Model) -> None:
    trees = trees_of(model, "contributions")
    points = sum(tree.n_nodes * (min(tree.depth, len(tree.asked)) + 1) // 2 for tree in trees)
    if SMALL_BATCH * _STEPS_PER_POINT * points < STEPS_WORTH_COMPILING:
        return
    # These arguments give only their types.
    packed, table = trees[0].packed, trees[0].table
    edges, integers = np.empty(0, EDGE), np.empty(0, np.int64)
    floats, matrix, lines, planes = (np.empty([0] * axes) for axes in (1, 2, 3, 4))
    trace_paths.bound(table.feature, table.depth, edges, floats, integers)
    inputs: tuple[Any, ...] = (
        packed.routes,
        packed.lookups,
        *map(read_only, (edges, floats, matrix, integers, matrix)),
    )
    add_shapley_values.bound(*inputs, lines, planes, matrix)  # type: ignore[call-arg]


def shapley_values(
    model: Model, cells: Floats, position: int, threads: int | None
) -> tuple[Floats, float]:
    """Rows by features, and the base. `cells` has a line for each feature in `model.asked`.

    A row's values come from the same operations in the same order, whatever rows are beside it.
    """
    total, n_rows = derived(model, _SumFor(position)), cells.shape[1]
    values = np.zeros((n_rows, len(model.schema.features)))
    steps, levels = sum(total.steps) * n_rows, total.depth + 1
    workers = 1 if threads is None and n_rows == 1 else thread_count(threads)
    if not steps:
        return values, total.base
    workers = max(1, min(workers, steps // _STEPS_WORTH_A_THREAD))
    run = add_shapley_values.sized(steps)
    if n_rows == 1 and run is not add_shapley_values.source:
        values[:, list(model.asked)] = _one_row(total, cells).T
        return values, total.base
    block = max(1, min(_BLOCK, _MOST_STACK_CELLS // (levels * total.n_points), n_rows))
    blocks = min(_MOST_BLOCKS_AT_ONCE, 1 + _MOST_STEPS_AT_ONCE // (block * max(total.steps)))
    size = -(-n_rows // (-(-n_rows // (block * blocks * workers)) * workers))

    def fill(first: int) -> None:
        part = np.ascontiguousarray(cells[:, first : first + size])
        _, totals, calls = _workspace(total, partial(partial, run), part, block)
        for call in calls:
            checkpoint()
            call()
        values[first : first + size, list(model.asked)] = totals.T

    count(threaded_map(fill, range(0, n_rows, size), workers))
    return values, total.base
