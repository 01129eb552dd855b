"""Read the target and the row weights."""

from collections.abc import Iterable
from math import inf, isfinite, nan
from typing import Any

import numpy as np
from toolz import unique

from pureforest.errors import DataError
from pureforest.kernels.decimals import widened
from pureforest.records.limits import MAX_CLASSES
from pureforest.records.schema import Task
from pureforest.records.values import Label, label_order
from pureforest.runtime.arrays import Array, Floats
from pureforest.tables.kinds.texts import text_kind
from pureforest.tables.raw.canonical import Cell, TimeValue, as_number, to_float
from pureforest.tables.raw.columns import Coded, Numbers, RawColumn, coded, refuse_cells, refuse_row
from pureforest.tables.raw.labels import bare_form
from pureforest.tables.raw.markers import MISSING_MARKERS, is_marker

_SMALL_LABELS = (-1, 10)
_MOST_CLASSES_THAT_ARE_RARE = 50
# Counts take several values, and it takes some rows, or a long tail, to see them thin out.
_FEWEST_COUNTS, _ROWS_TO_THIN_OUT, _LONG_TAIL = 4, 20, 6
# The other markers are the names of real classes too.
_MISSING_LABELS = MISSING_MARKERS - {"none", "nat", "-", "--", ".", "\\n"}
_NEEDS_LABEL = ", but every row needs a label. Drop such rows, or name another target."


def encode_target(
    name: str, column: RawColumn, task: Task | None, is_categorical: bool
) -> tuple[tuple[Label, ...], Array]:
    """The classes, if any, and each row's position among them or else its number.

    The labels of a target that is named in `categorical=` are taken as they are.
    """
    if not is_categorical and isinstance(column, Coded):
        column = _read_text(name, column, task)
    if (task or _task_of(name, column)) == "regression":
        return (), target_numbers(name, column)
    column = target_labels(name, column)
    if is_ordered(column):
        classes = list(unique(column.present))
    else:
        classes = sorted(set(column.present), key=label_order)
    if len(classes) > MAX_CLASSES:
        raise DataError(
            f"The target {name!r} has {len(classes):,} classes; the limit is {MAX_CLASSES:,}. "
            "If it is a quantity, pass task='regression'."
        )
    if not is_categorical:
        _check_classes(name, column, classes)
    positions: dict[Cell, int] = {label: position for position, label in enumerate(classes)}
    position_of = np.array([positions.get(value, 0) for value in column.values], np.int32)
    return tuple(classes), position_of.take(column.codes)


def is_ordered(column: RawColumn) -> bool:
    """Whether the container's own type gives the column's categories an order."""
    return isinstance(column, Coded) and column.declared == "ordinal"


def _task_of(name: str, column: RawColumn) -> Task:
    if not isinstance(column, Numbers):
        column = target_labels(name, column)
        types = set(map(type, column.present))
        if column.declared is not None or not types <= {int, float}:
            return "classification"
    if isinstance(column, Numbers) and column.stored.dtype.kind != "f":
        numbers = column.stored.astype(np.float64)
    elif np.count_nonzero((numbers := target_numbers(name, column)) != np.rint(numbers)):
        return "regression"
    least, most = numbers.min().item(), numbers.max().item()
    are_small = least >= _SMALL_LABELS[0] and most <= _SMALL_LABELS[1]
    are_codes = are_small and not (least == 0 and most > 2 and _are_counts(numbers))
    if are_codes or ((numbers == least) | (numbers == most)).all():
        return "classification"
    raise DataError(
        f"The target {name!r} holds whole numbers from {least:.0f} to {most:.0f}, which could be "
        "labels or a quantity. Pass task='classification' or task='regression'."
    )


def _are_counts(numbers: Floats) -> bool:
    """Whether small whole numbers thin out from 0, as counts do and codes need not."""
    rows = np.bincount(numbers.astype(np.intp))
    are_many = len(numbers) >= _ROWS_TO_THIN_OUT
    if np.count_nonzero(rows) < _FEWEST_COUNTS or not (are_many or len(rows) >= _LONG_TAIL):
        return False
    upper_half = rows[(len(rows) + 1) // 2 :].sum()
    return bool(2 * rows[0] > len(numbers) or (are_many and 5 * upper_half < len(numbers)))


def _read_text(name: str, column: Coded, task: Task | None) -> Coded:
    """A target of text under the checks of a feature, and as numbers if it holds those."""
    if column.declared is not None or str not in set(map(type, column.present)):
        return column
    kind = text_kind(name, column)
    if kind == "time":
        complaint = f", but a target cannot hold times. Convert it, or {_as_labels(name)}"
        refuse_cells(name, column, lambda cell: cell is not None, complaint)
    if kind != "number":
        return column
    refuse_cells(name, column, is_marker, _NEEDS_LABEL)
    numbers = column.map(as_number)
    return numbers if (task or _task_of(name, numbers)) == "regression" else column


def _check_classes(name: str, column: Coded, classes: list[Label]) -> None:
    if len(classes) > _MOST_CLASSES_THAT_ARE_RARE and 3 * len(classes) > 2 * len(column):
        raise DataError(
            f"The target {name!r} has {len(classes):,} classes in {len(column):,} rows, such as "
            f"{classes[0]!r:.60}: nearly one for each row. Name another target, convert it to "
            f"numbers for task='regression', or {_as_labels(name)}"
        )
    refuse_missing_labels(name, column, classes)
    seen: dict[str, str] = {}
    for label in classes:
        if isinstance(label, str) and (like := seen.setdefault(bare_form(label), label)) != label:
            raise DataError(
                f"The target {name!r} has the labels {like!r} and {label!r}, which differ only in "
                f"case, spacing or punctuation. Spell them alike, or {_as_labels(name)}"
            )


def refuse_missing_labels(name: str, column: Coded, labels: Iterable[Label]) -> None:
    """Refuse any of these labels that is a marker for a missing one."""
    if markers := {each for each in labels if str(each).strip().casefold() in _MISSING_LABELS}:
        complaint = f", which marks a missing label. Drop such rows, or {_as_labels(name)}"
        refuse_cells(name, column, markers.__contains__, complaint)


def _as_labels(name: str) -> str:
    return f"pass categorical=[{name!r}] to dataset to take the labels as they are."


def target_labels(name: str, column: RawColumn) -> Coded:
    """The column as labels, which keep their own types."""
    column = _with_no_gaps(name, column)
    types = set(map(type, column.present))
    if types & {float, TimeValue}:
        complaint = ", but a target holds text, booleans or finite numbers."
        refuse_cells(name, column, lambda x: type(x) is TimeValue or x in (inf, -inf), complaint)
    # Numbers of several types take the widest, as they would in a dataframe.
    numeric = [kind for kind in (bool, int, float) if kind in types]
    if len(numeric) < 2:
        return column
    widen: Any = to_float if float in types else int
    return column.map(lambda label: widen(label) if type(label) in numeric else label)


def target_numbers(name: str, column: RawColumn) -> Floats:
    """The column as the finite numbers of a regression target."""
    numbers = _floats(column)
    if not (finite := np.isfinite(numbers)).all():
        column = _with_no_gaps(name, column)
        complaint = ", but a numeric target must be finite numbers. Convert or drop such rows."
        refuse_row(name, column, int(finite.argmin()), complaint)
    return numbers


def _with_no_gaps(name: str, column: RawColumn) -> Coded:
    column = coded(column)
    refuse_cells(name, column, lambda cell: cell is None, _NEEDS_LABEL)
    return column


def encode_weights(name: str, column: RawColumn) -> Floats:
    """The column as row weights."""
    if not (weights := weights_of_part(name, column)).any():
        raise DataError(f"All weights in {name!r} are 0. Some row must have a weight above 0.")
    return weights


def weights_of_part(name: str, column: RawColumn) -> Floats:
    """The weights of some of a table's rows, which may all be 0."""
    weights = _floats(column)
    if not (fit := np.isfinite(weights) & (weights >= 0)).all():
        row = int(fit.argmin())
        fault = "negative" if weights[row] < 0 else "infinite" if weights[row] > 0 else "missing"
        complaint = f", so that weight is {fault}. Weights must be finite numbers, 0 or more."
        refuse_row(name, column, row, complaint)
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == inf:
        raise DataError(f"The weights in {name!r} add up to more than a float holds. Rescale them.")
    return weights


def check_squares(name: str, numbers: Floats, weights: Floats) -> None:
    """Refuse a regression target whose squared errors could add up to infinity."""
    span = 2 * max(-float(numbers.min()), float(numbers.max()))
    if not isfinite(span * span * max(float(weights.sum()), 1.0)):
        raise DataError(
            f"The target {name!r} is too large to square and add up: it reaches {span / 2:.3g}. "
            "Rescale it, or the weights."
        )


def _floats(column: RawColumn) -> Floats:
    """A new array, with NaN for any cell that is no number, and 0.0 for -0.0."""
    if isinstance(column, Numbers):
        return np.asarray(np.add(widened(column.stored), 0.0, dtype=np.float64))
    column = coded(column)
    return np.array([_float(each) + 0.0 for each in column.values]).take(column.codes)


def _float(cell: Cell) -> float:
    return to_float(number) if isinstance(number := as_number(cell), int | float) else nan
