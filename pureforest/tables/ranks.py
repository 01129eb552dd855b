"""Step 4: rank a parsed column, unless float64 would merge two of its values."""

from collections.abc import Callable
from math import nan
from operator import attrgetter
from typing import Any

import numpy as np

from pureforest.errors import DataError
from pureforest.kernels.ranking import RANK_TYPES, Ranked, dense_ranks
from pureforest.records.columns import Columns
from pureforest.records.schema import Feature
from pureforest.runtime.arrays import Floats, offsets
from pureforest.tables.raw.canonical import to_float
from pureforest.tables.raw.columns import NO_TIME, Coded, Numbers, RawColumn, are_exact, coded


def rank_column(feature: Feature, column: RawColumn) -> Ranked:
    """The ranks of a column that holds nothing but the feature's values."""
    if isinstance(column, Numbers):
        ranked = dense_ranks(column.stored)
        if column.stored.dtype.kind == "f" or are_exact(ranked[1]):
            return ranked
        column = coded(column)
    if isinstance(column, Coded):
        if feature.is_categorical:
            return _rank_values(column, feature.positions.__getitem__)
        number = to_float if feature.kind == "number" else attrgetter("number")
        seen: dict[float, Any] = {}
        for value in column.present:
            if (first := seen.setdefault(number(value), value)) != value:
                raise _merged(feature, first, value)
        return _rank_values(column, number)
    ranks, levels = dense_ranks(column.numbers)
    if column.nanoseconds < 1000 or not are_exact(levels):
        # One tick stands for each rank; a row with another has been merged with it.
        standing = np.full(len(levels) + 1, NO_TIME)
        standing[ranks] = column.ticks
        if not np.array_equal(standing.take(ranks), column.ticks):
            raise _merged(feature)
    return ranks, levels


def rank_matrix(numbers: Floats) -> Columns:
    """What `rank_columns` makes of the rows of a small matrix with no infinity, all at once."""
    width, n_rows = numbers.shape
    order = numbers.argsort(axis=1)
    order += np.arange(0, numbers.size, n_rows)[:, None]
    ascending = numbers.take(order)  # With NaN last.
    is_present, is_new = ascending == ascending, np.zeros(numbers.shape, bool)
    is_new[:, 1:] = (ascending[:, 1:] != ascending[:, :-1]) & is_present[:, :-1]
    ranks, in_order = np.empty(numbers.shape, np.uint16), is_new.cumsum(axis=1, dtype=np.uint16)
    ranks.ravel()[order] = in_order
    is_new[:, 0] = True
    levels = ascending[is_new & is_present] + 0.0
    highest = in_order[:, -1]
    pool, slot, pools = (highest >= 2**8).astype(np.int64), np.empty(width, np.int64), []
    for number, kind in enumerate(RANK_TYPES):
        members = (pool == number).nonzero()[0]
        slot[members] = np.arange(len(members))
        pools.append(ranks.take(members, axis=0).astype(kind, copy=False))
    return Columns(pools, pool, slot, levels, offsets(highest + is_present[:, -1]))


def _rank_values(column: Coded, number: Callable[[Any], float]) -> Ranked:
    """Rank the distinct values by their numbers, and hand the ranks out to the rows."""
    used = np.flatnonzero(column.counts)
    values = map(column.values.__getitem__, used.tolist())
    ranks, levels = dense_ranks(np.array([nan if x is None else number(x) for x in values]))
    rank_of = np.zeros(len(column.values), ranks.dtype)
    rank_of[used] = ranks
    return rank_of.take(column.codes), levels


def _merged(feature: Feature, first: object = None, second: object = None) -> DataError:
    if feature.kind == "number":
        return DataError(
            f"Column {feature.name!r} holds {first!r} and {second!r}, which are the same as "
            "float64. Subtract an offset, or name the column in categorical= or ignore=."
        )
    return DataError(
        f"Column {feature.name!r} holds different times that are the same as whole microseconds in "
        "float64. Round the column, or convert it to numbers."
    )
