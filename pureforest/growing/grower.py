"""The growth of one tree: its arrays, and calls of the engine on them from any thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from pureforest.errors import DataError
from pureforest.growing.parameters import parameters_for, sizes_for
from pureforest.growing.row_order import in_canonical_order, moved
from pureforest.growing.training_data import TrainingData
from pureforest.kernels.growth.engine import Stint, Workspace, grow
from pureforest.kernels.growth.histograms import (
    BLOCK_ROWS,
    END_BINS,
    MOST_CELLS,
    READ_AHEAD,
    SUMS_PER_COARSE_BIN,
)
from pureforest.kernels.growth.node_stats import LIGHT
from pureforest.kernels.growth.row_copies import END, MOST_NESTED, RowCopy
from pureforest.kernels.growth.sorting import WIDEST_DIGIT
from pureforest.kernels.growth.structures import (
    CLOSED,
    FEATURE,
    FIRST_SIZE,
    N_OPEN,
    OPEN,
    ORDERED,
    SIZE_COLUMNS,
    SPLIT_INFO,
    BestSplits,
    NodeBuffers,
    RankedTable,
    Rows,
    Scratch,
)
from pureforest.kernels.ranking import RANK_TYPES
from pureforest.records.cases import are_whole
from pureforest.records.settings import Settings
from pureforest.records.table import N_MOMENTS
from pureforest.runtime.arrays import Array, Floats, Ints, joined, positive, read_only

_STEPS_PER_CELL = 8
_MOST_CLOSED, _MOST_SUMMARY_CELLS = 4096, 1 << 19
_MOST_NODES_TAKEN = 1024
_MOST_BINS = MOST_CELLS // 2
_LARGEST_HISTOGRAM = 4_000_000_000  # Its cells are numbered in 32 bits.
_MOST_TABULATED = 1 << 16
_FEW_CLASSES = 16
_FEWEST_ROWS_MOVED = 1 << 18  # From here on, a column read at random misses the cache.
_LARGEST_COPY, _FEWEST_COPIES_PER_TABLE, _COPIES_PER_THREAD = 1 << 25, 8, 4


class Batch(NamedTuple):
    """The nodes that a call closed, their summaries and members, and its stack before and after."""

    closed: Array
    summary: Array
    members: Ints
    taken: Array
    open: Array


class Grower:
    """Calls may overlap, so long as they are given different nodes.

    With several roots, `places` gives each row the start of its root's slice.
    """

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        row_weights: Floats,
        threads: int,
        places: Ints | None = None,
    ) -> None:
        classes = len(data.schema.classes)
        weights = row_weights if data.class_factors is None else row_weights * data.class_factors
        sizes, per_weight = sizes_for(data, settings, row_weights)
        self.params = params = parameters_for(data, settings, weights, per_weight)
        numbers = positive(weights).astype(np.uint32)
        has_whole_summaries = params.whole_counts and (
            weights is row_weights or are_whole(row_weights)
        )
        if not has_whole_summaries and settings.sample is None:
            rows = numbers if len(numbers) < len(weights) else slice(None)
            order, _, _ = in_canonical_order(data.target[rows], row_weights[rows], classes > 0)
            numbers = numbers[order] if rows is numbers else order.astype(np.uint32, copy=False)
        if places is not None:
            numbers = numbers[places[numbers].argsort(kind="stable")]
        labels = data.target if classes else np.zeros(0, np.int32)
        values = np.zeros(0) if classes else data.target
        self.n_rows, self.n_features = len(numbers), len(data.features)
        self.cells_per_row = 1 + (params.max_features or self.n_features)
        cases = data.cases_per_row(row_weights, is_bootstrap=settings.sample is not None)
        uncosted = np.zeros(0) if data.class_factors is None else row_weights
        inputs = *data.pools, data.features, labels, values, weights, uncosted, sizes, cases
        self._table = RankedTable._make(map(read_only, inputs))
        if params.unit_weights and data.copies_rows:  # The engine will not read them.
            self._table = self._table._replace(weights=read_only(weights[:0]))
        is_long = data.copies_rows and self.n_rows >= _FEWEST_ROWS_MOVED
        if is_long and (numbers[1:] < numbers[:-1]).any():
            self._table = moved(self._table, numbers, threads)
            numbers = np.arange(self.n_rows, dtype=np.uint32)
        total = weights.sum()
        lightest = 1.0 if params.unit_weights else weights.min(where=weights > 0, initial=np.inf)
        # Twice, since a node adds its weights in another order.
        has_light_rows = not params.whole_counts and lightest < 2 * LIGHT * total
        has_extras = has_light_rows or sizes.size > 0
        self._rows = Rows(
            numbers,
            tally=np.empty(0 if params.unit_weights else len(numbers), np.int64),
            column=np.empty(len(numbers) if classes else 0, np.uint16),
            second=np.empty(0 if classes else len(numbers), np.int64),
            extras=np.empty((len(numbers) * has_extras, FIRST_SIZE + SIZE_COLUMNS), np.int64),
        )
        self._copy_rows = _rows_in_a_copy(data, threads)
        self._summary_width = classes or N_MOMENTS
        self._stride = self._summary_width * (1 + has_light_rows) + SIZE_COLUMNS * has_extras
        self._tabulated = min(int(total) + 1, _MOST_TABULATED) if params.whole_counts else 0
        self._summary_type = np.dtype(np.float64)
        if has_whole_summaries:  # With many classes the summaries are most of a tree.
            is_narrow = classes > _FEW_CLASSES or weights is not row_weights
            heaviest = np.bincount(labels, row_weights).max() if is_narrow else total
            self._summary_type = np.min_scalar_type(int(heaviest))
        unordered = data.features["n_levels"][data.features["style"] != ORDERED].tolist()
        self._most_categories, self._all_categories = max(unordered, default=0), sum(unordered)
        _check_histogram(min(self._most_categories + 1, self.n_rows), classes, self._stride)
        levels = min(params.max_depth, self.n_rows.bit_length())
        self._grow = grow.sized(_STEPS_PER_CELL * self.n_rows * self.cells_per_row * max(levels, 1))
        self._idle: list[Workspace] = []

    def root(self) -> Array:
        return np.array([(0, self.n_rows, 0, -np.inf, np.inf)], OPEN)

    def new_splits(self) -> BestSplits:
        members = np.empty(self._all_categories, np.int64)
        return BestSplits(np.zeros(self.n_features, SPLIT_INFO), members)

    def arguments(self) -> tuple[RankedTable, Rows, Workspace]:
        """The table, its rows and a new workspace, for a caller that drives the engine itself."""
        return self._table, self._rows, self._new_workspace()

    def close(self, nodes: Array, budget: int, searched: BestSplits | None = None) -> Batch:
        """Work through a stack of open nodes; or split one whose features are all `searched`."""
        stint = Stint(budget, 0, 0 if searched else self.n_features, stops_short=False)
        with self._run(nodes, stint, searched) as buffers:
            n_open, n_closed, n_members = buffers.used.tolist()
            return Batch(
                joined([buffers.closed[:n_closed]]),
                buffers.summary[:n_closed].astype(self._summary_type),
                buffers.members[:n_members].copy(),
                nodes,
                joined([nodes[:-_MOST_NODES_TAKEN], buffers.open[:n_open]]),
            )

    def search(self, node: Array, features: range, splits: BestSplits) -> None:
        """Search one open node on some features, and leave it open."""
        with self._run(node, Stint(1, features.start, features.stop, stops_short=True), splits):
            pass

    @contextmanager
    def _run(self, nodes: Array, stint: Stint, splits: BestSplits | None) -> Iterator[NodeBuffers]:
        """Call the engine and lend its results. Calls that overlap get a workspace each."""
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._new_workspace()
        buffers, top = workspace.buffers, nodes[-_MOST_NODES_TAKEN:]
        buffers.open[: len(top)] = top
        buffers.used.fill(0)
        buffers.used[N_OPEN] = len(top)
        used = workspace._replace(splits=splits) if splits else workspace
        self._grow(self._table, self.params, self._rows, used, stint)
        yield buffers
        self._idle.append(workspace)

    def _new_workspace(self) -> Workspace:
        def ints(size: int) -> Ints:
            return np.empty(size, np.int64)

        width, stride, categories = self._summary_width, self._stride, self._most_categories + 1
        n_bins = max(min(_MOST_BINS, 2 * self.n_rows + END_BINS), categories)
        n_counters = max(1 << WIDEST_DIGIT, categories)
        spare = ints(self.n_rows + 1)
        scratch = Scratch(
            ranks=spare.view(np.uint32),
            values=spare.view(np.float64),
            cells=np.empty(BLOCK_ROWS + READ_AHEAD, np.uint32),
            keys=ints(max(self.n_rows + 1, SUMS_PER_COARSE_BIN * n_bins)),
            spare=spare,
            counters=ints(n_counters),
            bins=ints(max(min(MOST_CELLS, n_bins * stride), min(categories, self.n_rows) * stride)),
            bin_tally=ints(n_bins),
            bin_rank=ints(n_bins),
            bin_figure=np.empty(n_bins),
            bin_excess=ints(n_bins),
            in_reach=np.empty(n_bins, np.uint8),
            total=ints(2 * width + SIZE_COLUMNS),
            left=ints(stride),
            missing=ints(stride),
            coefficient=np.empty(width),
            singleton_gain=np.empty(width),
            column_of=ints(width),
            draws=np.arange(self.n_features, dtype=np.int64),
            swaps=ints(self.n_features),
            x_log_x=np.zeros(self._tabulated),
        )
        n_closed = min(2 * self.n_rows, _MOST_CLOSED, 1 + _MOST_SUMMARY_CELLS // width)
        buffers = NodeBuffers(
            open=np.empty(min(self.n_rows, 2 * _MOST_NODES_TAKEN) + n_counters, OPEN),
            closed=np.zeros(n_closed, CLOSED),
            summary=np.empty((n_closed, width)),
            members=ints(2 * n_counters + 4 * n_closed),
            used=ints(3),
        )
        copy = _new_copy(self._table, self._copy_rows) if self._copy_rows else _NO_COPY
        return Workspace(scratch, self.new_splits(), buffers, copy)


def _check_histogram(categories: int, classes: int, stride: int) -> None:
    if categories * stride > _LARGEST_HISTOGRAM:
        raise DataError(
            f"A feature's categories and the {classes:,} classes make {categories * stride:,} "
            f"counts; the limit is {_LARGEST_HISTOGRAM:,}. Merge rare categories or classes, or "
            "leave out the feature that has the most categories."
        )


def _rows_in_a_copy(data: TrainingData, threads: int) -> int:
    """One copy for each thread adds a quarter of the table at most."""
    if not data.copies_rows:
        return 0
    size = sum(pool.nbytes for pool in data.pools)
    parts = max(_FEWEST_COPIES_PER_TABLE, _COPIES_PER_THREAD * threads, size // _LARGEST_COPY)
    return len(data.target) // parts


def _new_copy(table: RankedTable, n_rows: int) -> RowCopy:
    def room(array: Array) -> Array:
        return np.empty((*array.shape[:-1], n_rows if array.size else 0), array.dtype)

    rooms = [each if each is table.features else room(each) for each in table]
    origins, nest = np.empty(n_rows, np.uint32), np.empty((MOST_NESTED, END + 1), np.int64)
    return RowCopy(
        RankedTable._make(rooms), RankedTable._make(map(read_only, rooms)), origins, nest
    )


# With room for no row it is never written to, so all can share it.
_NO_COPY = _new_copy(
    RankedTable._make(
        [
            *(np.empty((0, 0), kind) for kind in RANK_TYPES),
            read_only(np.empty(0, FEATURE)),
            *(np.empty(0, kind) for kind in (np.int32, float, float, float)),
            np.empty((SIZE_COLUMNS, 0), np.int64),
            np.empty(0),
        ]
    ),
    n_rows=0,
)
