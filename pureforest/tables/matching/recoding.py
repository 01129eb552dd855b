"""Turn cells into the numbers that a model's feature compares."""

from collections.abc import Callable, Iterable
from math import nan
from typing import Any

import numpy as np

from pureforest.errors import listing, warn
from pureforest.records.cells import UNSEEN
from pureforest.records.schema import Feature
from pureforest.records.values import Label, label_order
from pureforest.runtime.arrays import Array
from pureforest.tables.raw.canonical import (
    CELL_TYPES,
    Cell,
    TimeValue,
    as_label,
    as_number,
    canonical,
    in_binary,
    read_time,
    to_float,
)
from pureforest.tables.raw.columns import Coded, Numbers, RawColumn, Times, coded, refuse_cells
from pureforest.tables.raw.labels import LabelIndex
from pureforest.tables.raw.markers import is_marker

_WANTED = {
    "number": "a number",
    "date": "a date, or a timestamp with no time zone",
    "timestamp": "a timestamp with no time zone",
    "time": "a time of day",
    "duration": "a duration",
}


def ordered_number(feature: Feature, cell: Cell) -> float | None:
    """A cell's number under a feature that is not categorical; `None` if it does not fit."""
    if cell is None or is_marker(cell) or cell in feature.missing_text_set:
        return nan
    if feature.kind == "number":
        return to_float(number) if isinstance(number := as_number(cell), int | float) else None
    value = read_time(cell, feature.kind) if isinstance(cell, str) else cell
    return value.number if isinstance(value, TimeValue) and _takes(feature, value) else None


def category_number(known: LabelIndex, cell: Cell) -> float:
    """A cell's position among the known categories, or `UNSEEN`."""
    if cell is None or (is_marker(cell) and known.are_booleans):
        return nan
    position = known.find(cell)
    return float(UNSEEN if position is None else position)


def usual_number(feature: Feature, value: Any, binary_float32: bool) -> float | None:
    """The number for one value of any type; `None` if it calls for an error or a warning."""
    kind = type(value)
    if kind is str and (position := feature.positions.get(value)) is not None:
        return float(position)
    if (kind is float or kind is int) and feature.kind == "number":
        return to_float(value)
    if binary_float32 and feature.kind == "number":
        value = in_binary(value)
    if type(cell := canonical(value)) not in CELL_TYPES:
        return None
    if not feature.is_categorical:
        return ordered_number(feature, cell)
    number = category_number(category_index(feature), cell)
    return None if number == UNSEEN else number


def category_index(feature: Feature) -> LabelIndex:
    """The lookup of a feature's categories."""
    return LabelIndex(feature.categories, feature.positions)


def _takes(feature: Feature, times: Times | TimeValue) -> bool:
    kind = "timestamp" if feature.kind == "date" else feature.kind
    return kind == times.kind and (feature.zone is None) == (times.zone is None)


def recode(feature: Feature, column: RawColumn) -> tuple[Array, set[Label]]:
    """A column as the feature's numbers, and the categories in it that the feature lacks."""
    if isinstance(column, Numbers) and feature.kind == "number":
        return column.stored, set()
    if isinstance(column, Times) and _takes(feature, column):
        return column.numbers, set()
    column = coded(column)
    if not feature.is_categorical:
        numbers = [ordered_number(feature, value) for value in column.values]
        if None in numbers:
            wanted = "a timestamp with a time zone" if feature.zone else _WANTED[feature.kind]
            why = f", where the model needs {wanted}. Convert the cell, or make it missing."
            refuse_cells(feature.name, column, lambda x: ordered_number(feature, x) is None, why)
        return np.array(numbers, np.float64).take(column.codes), set()
    if len(column.values) > len(column):  # A few rows of a categorical type with many levels.
        used, codes = np.unique(column.codes, return_inverse=True)
        column = Coded(codes, [column.values[code] for code in used.tolist()])
    known = category_index(feature)
    exact: Callable[[Any], int | None] = feature.positions.get
    positions = np.array(list(map(exact, column.values)), np.float64)
    for code in np.flatnonzero(np.isnan(positions)).tolist():
        positions[code] = category_number(known, column.values[code])
    unknown = np.flatnonzero(positions == UNSEEN).tolist()
    unseen = (column.values[code] for code in unknown if column.counts[code])
    return positions.take(column.codes), {as_label(each) for each in unseen if each is not None}


def warn_of_unseen(unseen: Iterable[tuple[Feature, set[Label]]]) -> None:
    """Issue one warning for all the categories that a call met for the first time."""
    sentences = []
    for feature, labels in unseen:
        known, values = category_index(feature), sorted(labels, key=label_order)
        sentences.append(f"Column {feature.name!r} has unseen categories: {listing(values)}.")
        resemblances = [(each, like) for each in values if (like := known.resembling(each))]
        sentences += [
            f"{each!r} differs from the known {like!r} only in case, spacing or punctuation."
            for each, like in resemblances[:8]
        ]
    warn(f"{' '.join(sentences)} Such cells take the branch for all other categories.")
