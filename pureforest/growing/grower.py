"""The growth of one tree: its arrays, and calls of the kernel on them from any thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from pureforest.growing.ground import Ground, are_whole
from pureforest.kernels.arrays import Array, Floats, Ints, joined, positive, read_only
from pureforest.kernels.excerpts import Excerpt
from pureforest.kernels.growth import grow
from pureforest.kernels.impurity import ENTROPY, MEASURES
from pureforest.kernels.ordering import MOST_CELLS
from pureforest.kernels.sorting import WIDEST_DIGIT
from pureforest.kernels.workspace import (
    CLOSED,
    FINDING,
    N_OPEN,
    OPEN,
    ORDERED,
    Findings,
    Harvest,
    Rows,
    Rules,
    Scratch,
    Table,
)
from pureforest.records.settings import Settings

_STEPS_PER_CELL = 8
_MOST_CLOSED, _MOST_SUMMARY_CELLS = 4096, 1 << 19
_SPARE_ROOM = 1024
_MOST_TABULATED = 1 << 16
_FEW_CLASSES = 16
_LARGEST_EXCERPT = 1 << 25


class Batch(NamedTuple):
    """The nodes that a call closed, their summaries and members, and its stack before and after."""

    closed: Array
    summary: Array
    members: Ints
    taken: Array
    open: Array


class _Bench(NamedTuple):
    excerpt: Excerpt
    scratch: Scratch
    findings: Findings
    harvest: Harvest


class Grower:
    """Calls may overlap, so long as they are given different nodes."""

    def __init__(self, ground: Ground, settings: Settings, weights: Floats, threads: int) -> None:
        classes = len(ground.schema.classes)
        whole_counts = bool(classes) and are_whole(weights)
        unit_counts = whole_counts and bool(weights.max() == 1)
        numbers = positive(weights).astype(np.uint32)
        if not whole_counts and settings.sample is None:
            numbers = _in_canonical_order(numbers, ground.target, weights)
        labels = ground.target if classes else np.zeros(0, np.int32)
        values = np.zeros(0) if classes else ground.target
        self.n_rows, self.n_features = len(numbers), len(ground.features)
        self.rules = _rules(ground, settings, whole_counts, unit_counts)
        self.cells_per_row = 1 + (self.rules.max_features or self.n_features)
        inputs = *ground.pools, ground.features, labels, values, weights
        self._table = Table._make(map(read_only, inputs))
        self._rows = Rows(
            numbers,
            tally=np.empty(0 if unit_counts else len(numbers), np.int64),
            column=np.empty(len(numbers) if classes else 0, np.uint16),
            second=np.empty(0 if classes else len(numbers), np.int64),
        )
        self._excerpt_rows = _excerpt_rows(ground, threads)
        self._summary_width = classes or 3
        self._total = int(weights.sum()) if whole_counts else 0
        self._summary_type = np.dtype(np.float64)
        if whole_counts:  # With many classes the summaries are most of a tree.
            heaviest = np.bincount(labels, weights).max() if classes > _FEW_CLASSES else self._total
            self._summary_type = np.min_scalar_type(int(heaviest))
        unordered = ground.features["n_levels"][ground.features["style"] != ORDERED]
        self._most_categories, self._all_categories = unordered.max(initial=0), unordered.sum()
        levels = min(self.rules.max_depth, self.n_rows.bit_length())
        steps = _STEPS_PER_CELL * self.n_rows * self.cells_per_row * max(levels, 1)
        self._grow = grow.sized(steps)
        self._idle_benches: list[_Bench] = []

    def root(self) -> Array:
        return np.array([(0, self.n_rows, 0, -np.inf, np.inf)], OPEN)

    def new_findings(self) -> Findings:
        return Findings(
            np.zeros(self.n_features, FINDING), np.empty(self._all_categories, np.int64)
        )

    def close(self, nodes: Array, budget: int, surveyed: Findings | None = None) -> Batch:
        """Work through a stack of open nodes; or split one whose features are all surveyed."""
        with self._bench() as bench:
            self._call(
                bench, nodes, budget, surveyed, range(0 if surveyed else self.n_features), True
            )
            harvest = bench.harvest
            n_open, n_closed, n_members = harvest.used.tolist()
            return Batch(
                joined([harvest.closed[:n_closed]]),
                harvest.summary[:n_closed].astype(self._summary_type),
                harvest.members[:n_members].copy(),
                nodes,
                joined([nodes[:-_SPARE_ROOM], harvest.open[:n_open]]),
            )

    def survey(self, node: Array, features: range, findings: Findings) -> None:
        """Search one open node on some features, and leave it open."""
        with self._bench() as bench:
            self._call(bench, node, 1, findings, features, False)

    def _call(
        self,
        bench: _Bench,
        nodes: Array,
        budget: int,
        findings: Findings | None,
        features: range,
        decide: bool,
    ) -> None:
        excerpt, scratch, own_findings, harvest = bench
        top = nodes[-_SPARE_ROOM:]
        harvest.open[: len(top)] = top
        harvest.used.fill(0)
        harvest.used[N_OPEN] = len(top)
        state = self._table, excerpt, self.rules, self._rows, scratch, findings or own_findings
        self._grow(*state, harvest, budget, features.start, features.stop, decide)

    @contextmanager
    def _bench(self) -> Iterator[_Bench]:
        """Lend scratch space. There are only as many benches as calls have overlapped."""
        try:
            bench = self._idle_benches.pop()
        except IndexError:
            bench = self._new_bench()
        yield bench
        self._idle_benches.append(bench)

    def _new_bench(self) -> _Bench:
        def ints(size: int) -> Ints:
            return np.empty(size, np.int64)

        width, categories = self._summary_width, int(self._most_categories) + 1
        n_bins = max(min(MOST_CELLS // 8, 2 * self.n_rows + 3), categories)
        n_counters = max(1 << WIDEST_DIGIT, categories)
        tabulated = min(self._total + 1, _MOST_TABULATED) if self.rules.measure == ENTROPY else 1
        spare = ints(self.n_rows)
        scratch = Scratch(
            ranks=spare.view(np.uint32),
            keys=ints(self.n_rows + 1),
            spare=spare,
            counters=ints(n_counters),
            bins=ints(max(min(MOST_CELLS, n_bins * width), min(categories, self.n_rows) * width)),
            bin_tally=ints(n_bins),
            bin_rank=ints(n_bins),
            bin_bound=np.empty(n_bins),
            total=ints(width + 1),
            left=ints(width),
            absent=ints(width),
            price=np.empty(width),
            worth_alone=np.empty(width),
            column_of=ints(width),
            draws=np.arange(self.n_features, dtype=np.int64),
            swaps=ints(self.n_features),
            x_log_x=np.zeros(tabulated),
        )
        n_closed = min(2 * self.n_rows, _MOST_CLOSED, 1 + _MOST_SUMMARY_CELLS // width)
        harvest = Harvest(
            open=np.empty(min(self.n_rows, 2 * _SPARE_ROOM) + n_counters, OPEN),
            closed=np.zeros(n_closed, CLOSED),
            summary=np.empty((n_closed, width)),
            members=ints(2 * n_counters + 4 * n_closed),
            used=ints(3),
        )
        return _Bench(
            _new_excerpt(self._table, self._excerpt_rows), scratch, self.new_findings(), harvest
        )


def _excerpt_rows(ground: Ground, threads: int) -> int:
    """How many rows an excerpt holds. One for each thread adds a quarter of the table at most."""
    size = sum(pool.nbytes for pool in ground.pools)
    parts = max(8, 4 * threads, size // _LARGEST_EXCERPT)
    return len(ground.target) // parts if ground.excerpts else 0


def _new_excerpt(table: Table, n_rows: int) -> Excerpt:
    def room(array: Array) -> Array:
        return np.empty((*array.shape[:-1], n_rows if array.size else 0), array.dtype)

    rooms = [each if each is table.features else room(each) for each in table]
    origins = np.empty(n_rows, np.uint32)
    return Excerpt(Table._make(rooms), Table._make(map(read_only, rooms)), origins)


def _in_canonical_order(numbers: Array, target: Array, weights: Floats) -> Array:
    """Order rows by target and weight. Rows that tie add the same floats, so no sum can vary."""
    own_weights = weights[numbers]
    if own_weights.min() == own_weights.max():
        order = np.argsort(target[numbers])
    else:
        order = np.lexsort((own_weights, target[numbers]))
    ordered: Array = numbers[order]
    return ordered


def _rules(ground: Ground, settings: Settings, whole_counts: bool, unit_counts: bool) -> Rules:
    sample = settings.sample
    seed = np.random.SeedSequence([sample.seed, sample.position, 1]) if sample else None
    return Rules(
        measure=MEASURES[settings.criterion],
        by_ratio=settings.criterion == "gain_ratio",
        by_row=ground.by_row,
        whole_counts=whole_counts,
        unit_counts=unit_counts,
        monotone=bool(settings.monotone),
        max_depth=2**31 if settings.max_depth is None else min(settings.max_depth, 2**31),
        min_split=float(max(settings.min_samples_split, 2 * settings.min_samples_leaf)),
        min_leaf=float(settings.min_samples_leaf),
        min_cases=float(settings.min_cases),
        min_gain=-np.inf if settings.min_gain is None else float(settings.min_gain),
        guard_categories=settings.guard_categories,
        # A bootstrap sample repeats rows, which doubles the gain that luck brings.
        case_weight=ground.case_weight * (2 if sample else 1),
        max_features=sample.max_features if sample else 0,
        seed=int(seed.generate_state(1)[0]) if seed else 0,
    )
