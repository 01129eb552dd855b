"""Feature columns as dense ranks: all that growing needs to know about their values."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from attrs import field, frozen

from pureforest.kernels.arrays import Array, Floats, Ints, offsets, read_only
from pureforest.kernels.ranking import RANK_TYPES, Ranked, dense_ranks
from pureforest.kernels.threads import thread_count, threaded_map
from pureforest.records.schema import reduce_to_fields

A = TypeVar("A")

_CELLS_PER_TASK = 200_000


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

    def ranks(self, feature: int) -> Array:
        ranks: Array = self.pools[self.pool[feature]][self.slot[feature]]
        return ranks

    def levels(self, feature: int) -> Floats:
        return self.all_levels[self.level_start[feature] : self.level_start[feature + 1]]

    def values(self, feature: int) -> Floats:
        """The column as floats, with NaN for a missing cell."""
        values: Floats = np.append(self.levels(feature), np.nan).take(self.ranks(feature))
        return values

    def take(self, rows: Ints) -> "Columns":
        """The columns that just these rows would have given."""

        def rerank(feature: int) -> Ranked:
            ranks, used = dense_ranks(self.ranks(feature).take(rows))
            levels = self.levels(feature)
            return ranks, levels[used[used < len(levels)].astype(np.int64)]

        return gather_columns(rerank, range(len(self)), len(rows))

    def arrays(self) -> Iterator[Array]:
        yield from (*self.pools, self.pool, self.all_levels, self.level_start)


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
    # A bytearray grows in place, where joining arrays at the end would need the room twice.
    pools, all_levels = [bytearray() for _ in RANK_TYPES], bytearray()
    filled = [0 for _ in RANK_TYPES]
    layout = []
    for ranked in threaded_map(lambda task: list(map(rank, task)), tasks, workers):
        for ranks, levels in ranked:
            pool = RANK_TYPES.index(ranks.dtype)
            layout.append((pool, filled[pool], len(levels)))
            filled[pool] += 1
            pools[pool] += ranks.data
            all_levels += levels.data
    pool_of, slot_of, n_levels = np.array(layout, np.int64).reshape(-1, 3).T.copy()
    matrices = [
        np.frombuffer(buffer, kind).reshape(count, n_rows)
        for buffer, kind, count in zip(pools, RANK_TYPES, filled, strict=True)
    ]
    return Columns(matrices, pool_of, slot_of, np.frombuffer(all_levels), offsets(n_levels))
