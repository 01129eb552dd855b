"""An ensemble's answers for encoded rows. Each row adds up its trees in their order."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve
from toolz import unique, valmap

from pureforest.kernels.routing import BLOCK, add_estimates, add_shares, route
from pureforest.kernels.scanning import scan
from pureforest.prediction.chunks import Chunk, can_read, each_chunk
from pureforest.prediction.routing import (
    STEPS_PER_ROUTE,
    nanoseconds_to_route,
    read_ahead,
    route_chunk,
)
from pureforest.prediction.scanning import plan_for, scan_chunk
from pureforest.prediction.stacking import is_counted, is_large
from pureforest.records.cells import Cells
from pureforest.records.estimates import (
    columns_added_to,
    combined,
    decided,
    node_estimates,
    starting_totals,
)
from pureforest.records.models import Ensemble, Tree, already_derived, derived
from pureforest.runtime.arrays import Array, Floats, read_only
from pureforest.runtime.compiling import Kernel
from pureforest.runtime.threads import checkpoint

# A chunk's cells stay in the cache from tree to tree, and its totals take little memory.
_CHUNK_ROWS, _MOST_TOTALS = 16_384, 2_000_000
# Ctrl-C waits for the scan of a chunk.
_LONGEST_SCAN_NANOSECONDS = 100e6
_FLOAT64 = np.dtype(np.float64)


def ensemble_estimates(model: Ensemble, cells: Cells, threads: int | None = None) -> Floats:
    """Each row's estimate."""
    estimates = np.empty((cells.n_rows, len(model.schema.classes) or 1))
    _estimate(model, cells, threads, estimates.__setitem__)
    return estimates


def ensemble_predictions(model: Ensemble, cells: Cells, threads: int | None = None) -> Array:
    """Each row's position among the classes, or for regression its number."""
    predictions = np.empty(cells.n_rows, np.intp if model.schema.classes else np.float64)

    def decide(rows: slice, estimates: Floats) -> None:
        predictions[rows] = decided(model, estimates)

    _estimate(model, cells, threads, decide)
    return predictions


def prepare_small_batches(model: Ensemble) -> None:
    """Load the kernels that a batch uses beside `route`, which a small one would go without."""
    totals, leaves = np.empty((0, 0)), np.empty(0, np.uint32)
    if plan := derived(model, plan_for):
        no_rows = Chunk(slice(0), None, read_only(np.empty(0)), 0, 0)
        scan_chunk(lambda *arguments: scan.bound(*arguments)(), model, plan, no_rows, totals)
        return
    for tree in model.trees:
        if not is_counted(tree):
            derived(tree, _terms)
    for tree in unique(model.trees, _count_type):
        if is_counted(tree):
            add_shares.bound(tree.packed.summary, leaves, totals)
        else:
            add_estimates.bound(derived(tree, _terms), leaves, 0, totals)


def _estimate(
    model: Ensemble, cells: Cells, threads: int | None, keep: Callable[[slice, Floats], None]
) -> None:
    """Hand each chunk's rows and their estimates to `keep`."""
    start = starting_totals(model)
    most_rows = min(_CHUNK_ROWS, max(BLOCK, _MOST_TOTALS // len(start)))
    run = scan.sized(cells.n_rows * len(model.trees) * STEPS_PER_ROUTE)
    # Uncompiled, a scan is far slower than routing.
    plan = None
    if run is not scan.source and can_read(scan, cells):
        plan = (already_derived if _is_hurried(model, cells) else derived)(model, plan_for)
    cells = spared_float32(model, cells, route if plan is None else scan)
    add = partial(_add_routed, model) if plan is None else partial(scan_chunk, run, model, plan)

    def work(chunk: Chunk) -> None:
        totals = np.tile(start, (chunk.rows.stop - chunk.rows.start, 1))
        add(chunk, totals)
        keep(chunk.rows, combined(model, totals))

    if plan is None:
        each_chunk(work, route, cells, threads, nanoseconds_to_route(model.trees), most_rows)
    else:
        in_time = max(BLOCK, int(_LONGEST_SCAN_NANOSECONDS / plan.nanoseconds_per_row))
        each_chunk(work, scan, cells, threads, plan.nanoseconds_per_row, min(most_rows, in_time))


def _is_hurried(model: Ensemble, cells: Cells) -> bool:
    """Whether preparing the model would take far longer than these rows do without."""
    return cells.n_rows <= BLOCK and derived(model, is_large)


def spared_float32(model: Ensemble, cells: Cells, kernel: Kernel[..., Any]) -> Cells:
    """A few rows as float64, where moving every threshold for float32 would keep them waiting."""
    if not _is_hurried(model, cells) or kernel.would_stall("cells", _FLOAT64):
        return cells
    source = cells.columns
    if isinstance(source, Mapping):
        return evolve(cells, columns=valmap(cells.widened, source))
    return evolve(cells, columns=cells.widened(source))


def _add_routed(model: Ensemble, chunk: Chunk, totals: Floats) -> None:
    # The work has been counted, for the scan.
    run, shares, estimates = route.sized(0), add_shares.sized(0), add_estimates.sized(0)
    leaves = np.empty(len(totals), np.uint32)
    for tree, columns in zip(model.trees, columns_added_to(model), strict=True):
        checkpoint()
        route_chunk(run, tree, chunk, leaves)
        weights = tree.packed.summary if is_counted(tree) else None
        if weights is not None and not add_shares.would_stall("weights", weights.dtype):
            read_ahead(weights, len(leaves))
            shares(weights, leaves, totals)
        elif weights is None and not add_estimates.would_stall("terms", _FLOAT64):
            read_ahead(terms := derived(tree, _terms), len(leaves))
            estimates(terms, leaves, columns.start or 0, totals)
        else:
            totals[:, columns] += node_estimates(tree, leaves)


def _count_type(tree: Tree) -> str | None:
    """Each type has its own compiled code."""
    return tree.packed.summary.dtype.str if is_counted(tree) else None


def _terms(tree: Tree) -> Floats:
    return read_only(node_estimates(tree))
