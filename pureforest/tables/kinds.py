"""Decide from a column's values what kind of feature it is, and rank its cells."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from math import inf, nan
from typing import Any, Literal

import numpy as np
from toolz import unique

from pureforest.errors import DataError, warn
from pureforest.kernels.arrays import Floats
from pureforest.kernels.ranking import Ranked, dense_ranks
from pureforest.records.schema import Feature
from pureforest.records.values import MICROSECONDS_PER_DAY, Label, spelled, to_number
from pureforest.tables.columns import (
    NO_TIME,
    Coded,
    Column,
    Numbers,
    Times,
    are_exact,
    coded,
    refuse_cells,
)
from pureforest.tables.scalars import (
    Cell,
    Moment,
    TimeKind,
    as_label,
    read_number,
    to_float,
)

Treatment = Literal["categorical", "numeric"]
Encoded = tuple[Feature, Ranked]

_MOST_CATEGORIES_THAT_SPELL_NUMBERS = 10
_MOST_CATEGORIES_THAT_ARE_UNIQUE = 50
# Digits with a decimal comma, thousands separators, a currency, a per cent sign or a unit.
_DRESSED_NUMBER = re.compile(
    r"\s*[-+\u2212(]?[$€£¥]?\s?-?\d+([.,'\s]\d+)*(\s?[%$€£¥]|\s[^\d\s]{1,6})?\)?\s*"
)
_LONGEST = to_number(timedelta(days=timedelta.max.days))
_TIME_LIMITS = {
    "timestamp": (to_number(date.min), to_number(datetime.max)),
    "time": (0, MICROSECONDS_PER_DAY),
    "duration": (-_LONGEST, _LONGEST),
}


def encode_feature(name: str, column: Column, treatment: Treatment | None) -> Encoded | None:
    """The feature that a column makes and its ranks; `None` if it is only an identifier."""
    if treatment == "categorical" or (treatment is None and _declares_categories(column)):
        return _categories(name, coded(column))
    if isinstance(column, Numbers):
        return Feature(name), rank_numbers(name, column)
    if isinstance(column, Times):
        return _times(name, column)
    types = set(map(type, column.present))
    if Moment in types:
        return _moments(name, column)
    if treatment is None and str in types:
        return _text(name, column)
    if treatment is None and types == {bool}:
        return _categories(name, column)
    return Feature(name), rank_numbers(name, column)


def _declares_categories(column: Column) -> bool:
    return isinstance(column, Coded) and column.declared is not None and bool(_listed(column))


def _listed(column: Coded) -> list[Any]:
    """The values that become categories: those in use, or every level of an ordinal."""
    if column.declared == "ordinal":
        return [each for each in column.values if each is not None]
    return column.present


def rank_numbers(name: str, column: Column) -> Ranked:
    """Rank a column as numbers. Text that spells none is missing."""
    if isinstance(column, Numbers):
        ranked = dense_ranks(column.array)
        if column.array.dtype.kind == "f" or are_exact(ranked[1]):
            return ranked
    column = coded(column)
    exact = [read_number(each) if isinstance(each, str) else each for each in column.values]
    numbers = Coded(column.codes, exact)
    if column.present and not numbers.present:
        raise DataError(
            f"Column {name!r} is named in numeric=, but none of its cells reads as a number: "
            f"{column.present[0]!r}, for one. Convert the column first."
        )
    if merged := _merged(numbers.present, to_float):
        raise DataError(
            f"Column {name!r} holds {merged[0]!r} and {merged[1]!r}, which are the same as "
            f"float64. Subtract an offset, or name the column in categorical= or ignore=."
        )
    return _ranked(numbers, to_float)


def _merged(values: Iterable[Any], number: Callable[[Any], float]) -> tuple[Any, Any] | None:
    """Two different values that have the same number, if there are any."""
    seen: dict[float, Any] = {}
    for value in values:
        if (first := seen.setdefault(number(value), value)) != value:
            return first, value
    return None


def _ranked(column: Coded, number: Callable[[Any], float]) -> Ranked:
    """Rank the distinct values by their numbers, and hand the ranks out to the rows."""
    used = np.flatnonzero(column.counts)
    values = map(column.values.__getitem__, used.tolist())
    ranks, levels = dense_ranks(
        np.array([nan if each is None else number(each) for each in values])
    )
    rank_of = np.zeros(len(column.values), ranks.dtype)
    rank_of[used] = ranks
    return rank_of.take(column.codes), levels


def _categories(name: str, column: Coded) -> Encoded:
    values = _listed(column)
    labels = _one_family(values)
    if labels is not values:
        if inf in labels or -inf in labels:
            infinite = (value in (inf, -inf) for value in column.values)
            refuse_cells(name, column, infinite, ", which cannot be a category.")
        label_of = dict(zip(zip(map(type, values), values, strict=True), labels, strict=True))
        relabelled = [label_of.get((type(value), value)) for value in column.values]
        column = Coded(column.codes, relabelled, column.declared)
    if column.declared == "ordinal":
        feature = Feature(name, "ordinal", unique(labels))
    else:
        feature = Feature(name, "category", sorted(set(labels)))
    return feature, _ranked(column, feature.positions.__getitem__)


def _one_family(values: Sequence[Any]) -> Sequence[Label]:
    """The values as categories that are all text, all booleans or all numbers."""
    if set(map(type, values)) in ({str}, {int}, {bool}):
        return values
    labels = list(map(as_label, values))
    if str in set(map(type, labels)):
        return list(map(spelled, labels))
    return [int(label) if isinstance(label, bool) else label for label in labels]


def _text(name: str, column: Coded) -> Encoded | None:
    if mostly(column, spells_number):
        stray = column.first(each is not None and not spells_number(each) for each in column.values)
        but = f", but row {stray[0]} has {stray[1]!r}" if stray else ""
        raise DataError(
            f"Column {name!r} is text that reads as numbers{but}. Pass numeric=[{name!r}] to use "
            f"the numbers (other cells become missing), or categorical=[{name!r}] for codes."
        )
    counts = column.counts[column.is_present]
    is_dressed = mostly(column, lambda cell: bool(_DRESSED_NUMBER.fullmatch(str(cell))))
    convert = " It looks like numbers with separators, symbols or units; convert it if so."
    if len(counts) > _MOST_CATEGORIES_THAT_ARE_UNIQUE and _nine_tenths(
        np.count_nonzero(counts == 1), counts.sum()
    ):
        warn(
            f"Column {name!r} is left out: nearly all of its cells differ, as identifiers do."
            f"{convert if is_dressed else ''} Pass categorical=[{name!r}] to keep it, "
            f"or ignore=[{name!r}] to silence this."
        )
        return None
    if is_dressed:
        warn(
            f"Column {name!r} is text, such as {min(map(str, column.present))!r}, so it is taken "
            f"as categories.{convert} Pass categorical=[{name!r}] to silence this."
        )
    return _categories(name, column)


def spells_number(cell: Cell) -> bool:
    """Whether a cell is a number, or text that reads as one."""
    return read_number(cell) is not None if isinstance(cell, str) else type(cell) in (int, float)


def mostly(column: Coded, test: Callable[[Cell], bool]) -> bool:
    """Whether a column has over ten values, and nine tenths of its present cells pass a test."""
    if len(column.present) <= _MOST_CATEGORIES_THAT_SPELL_NUMBERS:
        return False
    counts = column.counts[column.is_present]
    total = passing = int(counts.sum())
    for value, count in zip(column.present, counts.tolist(), strict=True):
        if not test(value):
            passing -= count
            if not _nine_tenths(passing, total):
                return False
    return True


def _nine_tenths(part: Any, whole: Any) -> bool:
    return bool(10 * part >= 9 * whole)


def _times(name: str, column: Times) -> Encoded:
    ranks, levels = dense_ranks(column.numbers())
    if column.nanoseconds < 1000 or not are_exact(levels):
        # One tick stands for each rank; a row with another has been merged with it.
        standing = np.full(len(levels) + 1, NO_TIME)
        standing[ranks] = column.ticks
        if not np.array_equal(standing.take(ranks), column.ticks):
            raise _too_close(name)
    return _time_feature(name, column.kind, column.zone, levels), (ranks, levels)


def _moments(name: str, column: Coded) -> Encoded:
    first = next(each for each in column.present if isinstance(each, Moment))

    def differs(cell: Cell) -> bool:
        if not isinstance(cell, Moment):
            return cell is not None
        return (cell.kind, cell.zone is None) != (first.kind, first.zone is None)

    complaint = (
        f", beside {first!r}. A column of times must hold one kind of them, and nothing else; "
        "either all timestamps have a time zone or none has."
    )
    refuse_cells(name, column, map(differs, column.values), complaint)
    if _merged((each.nanoseconds for each in column.present), lambda each: float(each // 1000)):
        raise _too_close(name)
    zones = {each.zone for each in column.present}
    ranked = _ranked(column, lambda moment: moment.number)
    zone = first.zone if len(zones) == 1 else "UTC"
    return _time_feature(name, first.kind, zone, ranked[1]), ranked


def _too_close(name: str) -> DataError:
    return DataError(
        f"Column {name!r} holds different times that are the same as whole microseconds in "
        "float64. Round the column, or convert it to numbers."
    )


def _time_feature(name: str, kind: TimeKind, zone: str | None, levels: Floats) -> Feature:
    if not len(levels):
        return Feature(name)
    least, most = _TIME_LIMITS[kind]
    if levels[0] < least or levels[-1] > most:
        raise DataError(f"Column {name!r} holds a {kind} outside the range of Python's datetime.")
    if kind == "timestamp" and zone is None and not (levels % MICROSECONDS_PER_DAY).any():
        return Feature(name, "date")
    return Feature(name, kind, zone=zone)
