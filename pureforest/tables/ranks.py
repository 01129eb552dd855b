"""Step 4: rank a parsed column, unless float64 would merge two of its values."""

from collections.abc import Callable, Mapping, Sequence
from math import inf, nan
from operator import attrgetter
from typing import Any

import numpy as np

from pureforest.errors import DataError
from pureforest.kernels.decimals import widened
from pureforest.kernels.ranking import Ranked, dense_ranks
from pureforest.records.columns import Columns, few_columns, gather_columns
from pureforest.records.schema import Feature
from pureforest.runtime.arrays import Array
from pureforest.tables.raw.canonical import EXACT_INTEGERS, to_float
from pureforest.tables.raw.columns import (
    NO_TIME,
    Coded,
    Numbers,
    RawColumn,
    Times,
    are_exact,
    coded,
)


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


def rank_together(parsed: Sequence[tuple[Feature, RawColumn]], n_rows: int) -> Columns:
    """`rank_column` for each column of a small table: all at once, if their numbers allow."""
    numbers = np.empty((len(parsed), n_rows))
    for row, (feature, column) in enumerate(parsed):
        numbers[row] = _plain_numbers(feature, column)
    return rank_matrix(numbers) or gather_columns(lambda each: rank_column(*each), parsed, n_rows)


def _plain_numbers(feature: Feature, column: RawColumn) -> Array | float:
    """The column as floats; infinity, if its values must first be checked for merging."""
    if isinstance(column, Numbers):
        return widened(column.stored)
    if isinstance(column, Times):
        return inf if column.nanoseconds < 1000 else column.numbers
    if not feature.is_categorical:
        return inf
    positions: Mapping[Any, int] = feature.positions
    return np.array(list(map(positions.get, column.values)), np.float64).take(column.codes)


def rank_matrix(numbers: Array) -> Columns | None:
    """What `rank_columns` makes of the rows of a small matrix, all at once; `None` if some number
    is infinite, or so large that it may have been rounded."""
    numbers = widened(numbers).astype(np.float64, copy=False)
    if not numbers.size or np.count_nonzero(np.abs(numbers) >= EXACT_INTEGERS):
        return None
    numbers = np.fmin(numbers, inf, order="C")  # NaN would slow the sort, and differ from itself.
    order = numbers.argsort(axis=1)
    order += np.arange(0, numbers.size, numbers.shape[1])[:, None]
    ascending, is_new = numbers.take(order), np.empty(numbers.shape, bool)
    np.not_equal(ascending.ravel()[1:], ascending.ravel()[:-1], out=is_new.ravel()[1:])
    is_new[:, 0] = True
    counts = np.add.accumulate(is_new, 1, np.uint16)
    ranks, n_ranks = np.empty(numbers.shape, np.uint16), counts[:, -1]
    ranks.ravel()[order] = counts - 1
    levels = ascending[is_new & (ascending < inf)] + 0.0
    return few_columns(ranks, n_ranks, levels, n_ranks - (ascending[:, -1] == inf))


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
