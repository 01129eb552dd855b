"""Feature columns as dense ranks: all that growing needs to know about their values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from attrs import field, frozen

from pureforest.kernels.ranking import RANK_TYPES, Ranked, dense_ranks
from pureforest.records.schema import reduce_to_fields
from pureforest.runtime.arrays import Array, Floats, Ints, offsets, read_only
from pureforest.runtime.threads import thread_count, threaded_map

A = TypeVar("A")

# Up to here, the calls for each column take longer than its cells do. Sixteen bits hold any rank.
FEW_CELLS = 50_000
_GAP = np.array([np.nan])
_CELLS_PER_TASK = 200_000
_MOST_RESERVED = 64  # Times the room that a buffer needs so far.
_FULL_ENOUGH = 0.75


def _all_read_only(arrays: Iterable[Array]) -> tuple[Array, ...]:
    return tuple(map(read_only, arrays))


@frozen(eq=False, repr=False)
class Columns:
    """Each column's distinct values in ascending order, its *levels*, and each cell's rank.

    A missing cell ranks just past the last level. Ranks take the narrowest of `RANK_TYPES`:
    those of feature f are `pools[pool[f]][slot[f]]`, so one compiled kernel reads every table.
    """

    pools: tuple[Array, ...] = field(converter=_all_read_only)
    pool: Ints = field(converter=read_only)
    slot: Ints = field(converter=read_only)
    all_levels: Floats = field(converter=read_only)
    level_start: Ints = field(converter=read_only)

    __reduce__ = reduce_to_fields

    def __len__(self) -> int:
        return len(self.pool)

    @property
    def n_levels(self) -> Ints:
        return self.level_start[1:] - self.level_start[:-1]

    def ranks(self, feature: int) -> Array:
        ranks: Array = self.pools[self.pool[feature]][self.slot[feature]]
        return ranks

    def levels(self, feature: int) -> Floats:
        return self.all_levels[self.level_start[feature] : self.level_start[feature + 1]]

    def values(self, feature: int) -> Floats:
        """The column as floats, with NaN for a missing cell."""
        values: Floats = np.concatenate([self.levels(feature), _GAP]).take(self.ranks(feature))
        return values

    def take(self, rows: Ints) -> "Columns":
        """The columns that just these rows would have given."""
        if len(rows) * len(self) + len(self.all_levels) <= FEW_CELLS:
            return self._take_at_once(rows)

        def rerank(feature: int) -> Ranked:
            ranks, used = dense_ranks(self.ranks(feature).take(rows))
            levels = self.levels(feature)
            return ranks, levels[used[used < len(levels)].astype(np.int64)]

        return gather_columns(rerank, range(len(self)), len(rows))

    def _take_at_once(self, rows: Ints) -> "Columns":
        """Every feature's ranks, that of a missing cell included, get places in one run."""
        first = self.level_start + np.arange(len(self) + 1)
        places = np.empty((len(self), len(rows)), np.intp)
        for number, pool in enumerate(self.pools):
            if len(pool):
                places[self.pool == number] = pool.take(rows, axis=1)
        places += first[:-1, None]
        is_used, is_level = np.zeros((2, first[-1]), bool)
        is_used[places] = is_level[:] = True
        is_level[gaps := first[1:] - 1] = False
        used_before = offsets(is_used)
        lowest, past = used_before[first[:-1]], used_before[first[1:]]
        ranks = used_before.take(places) - lowest[:, None]
        levels = self.all_levels[is_used[is_level]]
        return few_columns(ranks, past - lowest, levels, used_before[gaps] - lowest)

    def arrays(self) -> Iterator[Array]:
        yield from (*self.pools, self.pool, self.all_levels, self.level_start)


def few_columns(ranks: Array, n_ranks: Array, levels: Floats, n_levels: Array) -> Columns:
    """Pool a matrix of ranks with a row for each feature, and at most `FEW_CELLS`."""
    is_wide = n_ranks > 2**8
    wide, narrow = is_wide.nonzero()[0], (~is_wide).nonzero()[0]
    slot = np.empty(len(ranks), np.int64)
    slot[narrow], slot[wide] = np.arange(len(narrow)), np.arange(len(wide))
    pools = map(np.asarray, (ranks.take(narrow, 0), ranks.take(wide, 0), ranks[:0]), RANK_TYPES)
    return Columns(pools, is_wide.astype(np.int64), slot, levels, offsets(n_levels))


def rank_columns(columns: Sequence[Array], n_rows: int) -> Columns:
    """Encode columns of any numeric type and stride, with NaN for a missing cell."""
    return gather_columns(dense_ranks, columns, n_rows)


def gather_columns(
    rank: Callable[[A], Ranked], sources: Sequence[A], n_rows: int, threads: int | None = None
) -> Columns:
    """Rank each source, on several threads if the table is large, and pool the results."""
    per_task = max(1, _CELLS_PER_TASK // max(n_rows, 1))
    tasks = [sources[first : first + per_task] for first in range(0, len(sources), per_task)]
    workers = min(thread_count(threads), len(tasks))
    pools, all_levels = [_Buffer(kind) for kind in RANK_TYPES], _Buffer(np.dtype(np.float64))
    layout: list[tuple[int, int, int]] = []
    for ranked in threaded_map(lambda task: list(map(rank, task)), tasks, workers, ahead=1.25):
        while ranked:  # Each column's own arrays are let go as soon as they are copied.
            ranks, levels = ranked.pop(0)
            pool, to_come = RANK_TYPES.index(ranks.dtype), len(sources) - len(layout) - 1
            layout.append((pool, pools[pool].count, len(levels)))
            pools[pool].add(ranks, to_come)
            all_levels.add(levels, to_come)
    pool_of, slot_of, n_levels = np.array(layout, np.int64).reshape(-1, 3).T.copy()
    matrices = [pool.finished().reshape(pool.count, n_rows) for pool in pools]
    return Columns(matrices, pool_of, slot_of, all_levels.finished(), offsets(n_levels))


class _Buffer:
    """Arrays laid end to end as they come: joining them afterwards would need the room twice.

    It reserves room as if all that is to come were as long. Room never written takes no memory.
    """

    def __init__(self, kind: np.dtype[Any]) -> None:
        self._room, self._used, self.count = np.empty(0, kind), 0, 0

    def add(self, array: Array, to_come: int) -> None:
        needed = self._used + len(array)
        if needed > len(self._room):
            size = needed + to_come * (len(array) + len(array) // 8)
            while size > _MOST_RESERVED * needed:
                size //= _MOST_RESERVED // 4
            room = np.empty(size, self._room.dtype)
            room[: self._used] = self._room[: self._used]
            self._room = room
        self._room[self._used : needed] = array
        self._used, self.count = needed, self.count + 1

    def finished(self) -> Array:
        if self._used < _FULL_ENOUGH * len(self._room):  # Shrinking may copy.
            self._room.resize(self._used, refcheck=False)
        return self._room[: self._used]
