"""Encoded rows as kernels read them: in chunks that fit the cache and spread over the cores."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen
from toolz import count

from pureforest.kernels.decimals import float32_thresholds
from pureforest.kernels.routing import BLOCK
from pureforest.records.cells import Cells
from pureforest.records.models import Tree
from pureforest.runtime.arrays import Array, Floats, read_only
from pureforest.runtime.compiling import Kernel
from pureforest.runtime.threads import thread_count, threaded_map

_NANOSECONDS_WORTH_A_THREAD = 300_000
_CHUNK_ROWS = 32_768
_CHUNK_CELLS = 4_000_000
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# The kernel reads these where they lie; it is compiled once for each.
_READ_IN_PLACE = (_FLOAT64, _FLOAT32, np.dtype(np.uint8))


@frozen
class Float32Routes:
    """Derives a tree's routes for cells that are float32: in these features, or else in all.

    Each threshold moves so that a float32 passes it just when its decimal passes the tree's own.
    That spares converting the cells.
    """

    features: frozenset[int] | None = None

    def __call__(self, tree: Tree) -> Array:
        routes, branches = tree.packed.routes.copy(), tree.packed.branches()
        thresholds = routes["threshold"][branches]
        routes["threshold"][branches] = self.moved(thresholds, tree.packed.features(branches))
        return read_only(routes)

    def moved(self, thresholds: Floats, features: Array) -> Floats:
        """These thresholds, each on its own feature, as they must be for such cells."""
        is_narrow = slice(None) if self.features is None else np.isin(features, list(self.features))
        moved = thresholds.copy()
        moved[is_narrow] = float32_thresholds(thresholds[is_narrow])
        return moved


_ALL_FLOAT32 = Float32Routes()


class Chunk(NamedTuple):
    """Some rows, with the cells and steps that `route` takes."""

    rows: slice
    float32: Float32Routes | None
    cells: Array
    row_step: int
    feature_step: int
    # The rows for `path_of`, where the kernel is not loaded and must not be waited for.
    encoded: list[Sequence[float]] | None = None


def each_chunk(
    work: Callable[[Chunk], None],
    kernel: Kernel[..., Any],
    cells: Cells,
    threads: int | None,
    nanoseconds_per_row: float,
    most_rows: int = _CHUNK_ROWS,
) -> None:
    """Do work that hands the cells to this kernel."""
    worthwhile = int(cells.n_rows * nanoseconds_per_row / _NANOSECONDS_WORTH_A_THREAD)
    workers = min(thread_count(threads), worthwhile) if worthwhile > 1 else 1
    if 0 < cells.n_rows <= BLOCK and workers == 1:  # Planning would cost as much as routing.
        work(_ready_chunk(kernel, cells, slice(0, cells.n_rows)))
        return
    size = min(most_rows, max(BLOCK, _CHUNK_CELLS // max(cells.n_features, 1)))
    chunks = -(-cells.n_rows // (size * workers)) * workers
    edges = [cells.n_rows * index // max(chunks, 1) for index in range(chunks + 1)]
    parts = map(slice, edges, edges[1:])
    count(threaded_map(lambda rows: work(_ready_chunk(kernel, cells, rows)), parts, workers))


def can_read(kernel: Kernel[..., Any], cells: Cells) -> bool:
    """Whether the kernel may be used on these cells: not if it would keep a small batch waiting."""
    kind = _FLOAT64 if isinstance(cells.columns, Mapping) else cells.columns.dtype
    return not (kernel.would_stall("cells", _FLOAT64) and kernel.would_stall("cells", kind))


def _ready_chunk(kernel: Kernel[..., Any], cells: Cells, rows: slice) -> Chunk:
    """A chunk in a form that can be routed with no wait for numba, if there must be none."""
    chunk = _chunk(cells, rows)
    if not kernel.would_stall("cells", chunk.cells.dtype):
        return chunk
    if not kernel.would_stall("cells", _FLOAT64):
        return Chunk(rows, chunk.float32, read_only(chunk.cells.astype(np.float64)), *chunk[3:])
    if isinstance(cells.columns, Mapping):
        matrix = np.empty((rows.stop - rows.start, cells.n_features))
        for feature, column in cells.columns.items():
            matrix[:, feature] = cells.widened(column[rows])
    else:
        matrix = cells.widened(cells.columns[rows]).astype(np.float64)
    return chunk._replace(encoded=[row.data for row in matrix])


def _chunk(cells: Cells, rows: slice) -> Chunk:
    source, size = cells.columns, rows.stop - rows.start
    if not isinstance(source, np.ndarray):
        # Features that are never asked about are left unwritten, and so cost nothing.
        matrix, narrow = np.empty((max(source, default=0) + 1, size)), []
        for feature, column in source.items():
            matrix[feature] = column[rows]
            if column.dtype == _FLOAT32 and not cells.binary_float32:
                narrow.append(feature)
        float32 = Float32Routes(frozenset(narrow)) if narrow else None
        return Chunk(rows, float32, read_only(matrix.ravel()), 1, size)
    float32 = _ALL_FLOAT32 if source.dtype == _FLOAT32 and not cells.binary_float32 else None
    if source.dtype not in _READ_IN_PLACE:
        matrix = cells.widened(source[rows]).astype(np.float64, order="C", copy=False)
    elif not source.flags.aligned:
        matrix = source[rows].copy()
    elif source.flags.f_contiguous:
        return Chunk(rows, float32, read_only(source.ravel("F")[rows.start :]), 1, cells.n_rows)
    else:
        matrix = source[rows]
    return Chunk(rows, float32, read_only(matrix.ravel()), cells.n_features, 1)
