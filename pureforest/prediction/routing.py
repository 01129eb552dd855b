"""Encoded rows to leaves."""

from collections.abc import Callable, Sequence

import numpy as np

from pureforest.kernels.routing import BLOCK, route
from pureforest.prediction.category_tables import NO_TABLES, tables_of
from pureforest.prediction.chunks import Chunk, each_chunk
from pureforest.prediction.paths import path_of
from pureforest.records.cells import Cells
from pureforest.records.models import Tree, derived
from pureforest.runtime.arrays import Array
from pureforest.runtime.compiling import without_loading, worth_compiling
from pureforest.runtime.threads import checkpoint

STEPS_PER_ROUTE = 40
_NANOSECONDS_PER_ROUTE, _NANOSECONDS_WITH_GROUPS = 15, 60
_CUTS_WORTH_A_ROW = 8
_CACHE_LINE, _LINES_WORTH_A_READ, _BYTES_WORTH_A_CALL = 64, 4, 32_768


def leaves_of(tree: Tree, cells: Cells, threads: int | None = None) -> Array:
    """The number of the node at which each row ends."""
    leaves: Array = leaves_in_each([tree], cells, threads)[0]
    return leaves


def leaves_in_each(trees: Sequence[Tree], cells: Cells, threads: int | None = None) -> Array:
    """`leaves_of` each tree, as the rows of a matrix."""
    leaves = np.empty((len(trees), cells.n_rows), np.uint32)
    run = route.sized(leaves.size * STEPS_PER_ROUTE)

    def fill(chunk: Chunk) -> None:
        for place, tree in enumerate(trees):
            checkpoint()
            route_chunk(run, tree, chunk, leaves[place, chunk.rows])

    each_chunk(fill, route, cells, threads, nanoseconds_to_route(trees))
    return leaves


def found_at_leaves(tree: Tree, cells: Cells, by_node: Array, threads: int | None = None) -> Array:
    """`by_node[leaves_of(tree, cells)]`, looked up chunk by chunk while those are in the cache."""
    found = np.empty(cells.n_rows, by_node.dtype)
    run = route.sized(cells.n_rows * STEPS_PER_ROUTE)

    def look_up(chunk: Chunk) -> None:
        part = found[chunk.rows]
        leaves = np.empty(len(part), np.uint32)
        route_chunk(run, tree, chunk, leaves)
        by_node.take(leaves, None, part, "clip")  # Any other mode writes to a copy first.

    each_chunk(look_up, route, cells, threads, nanoseconds_to_route([tree]))
    return found


def load_routing(tree: Tree) -> None:
    """If this process uses numba already, load the kernel that a small batch would not wait for."""
    if worth_compiling(0) and without_loading(route.would_stall, "cells", np.dtype(np.float64)):
        n_features = len(tree.schema.features)
        leaves_of(tree, Cells(1, n_features, np.zeros((1, n_features))), threads=1)


def nanoseconds_to_route(trees: Sequence[Tree]) -> int:
    """About how long one row takes."""
    has_groups = len(trees[0].packed.lookups.cuts) > 0
    return len(trees) * (_NANOSECONDS_WITH_GROUPS if has_groups else _NANOSECONDS_PER_ROUTE)


def read_ahead(array: Array, n_reads: int) -> None:
    """Pull an array into the cache in order, if that beats so many fetches on demand."""
    if _BYTES_WORTH_A_CALL < array.nbytes <= n_reads * _LINES_WORTH_A_READ * _CACHE_LINE:
        np.frombuffer(array, np.uint8)[::_CACHE_LINE].max()


def route_chunk(run: Callable[..., None], tree: Tree, chunk: Chunk, leaves: Array) -> None:
    """Fill `leaves`. `run` is a form of `route`."""
    if tree.n_nodes == 1:  # There may be no cell to read.
        leaves.fill(0)
    elif chunk.encoded is not None:
        leaves[:] = [path_of(tree, row)[-1] for row in chunk.encoded]
    else:
        scratch, lookups = np.empty((3, BLOCK), np.uint32), tree.packed.lookups
        routes = tree.packed.routes if chunk.float32 is None else derived(tree, chunk.float32)
        tables_pay = len(leaves) > BLOCK and 0 < len(lookups.cuts) < len(leaves) * _CUTS_WORTH_A_ROW
        tables = derived(tree, tables_of) if tables_pay else NO_TABLES
        read_ahead(routes, len(leaves))
        cells, row_step, feature_step = chunk.cells, chunk.row_step, chunk.feature_step
        run(routes, lookups, tables, cells, row_step, feature_step, scratch, leaves)
