"""The rows that `learn` grows its trees on, which are not quite the user's.

Copies are merged, weights lose their scale, and a wild target is tamed. So none of those can sway
the questions.
"""

from typing import NamedTuple

import numpy as np

from pureforest.records.dataset import Dataset
from pureforest.records.settings import Settings
from pureforest.runtime.arrays import Floats, Ints

_HEAVIEST = 2.0**24
# The rows that may be wild at each end: two, and one in a thousand.
_WILD_ROWS, _WILD_SHARE, _FEWEST_TO_TELL = 2, 0.001, 20


class Lesson(NamedTuple):
    """Rows under some `weights`. The first `n_real` are real, and any others made up."""

    data: Dataset
    weights: Floats
    n_real: int
    row_weight: float  # What one real row comes to, with its share of the made-up ones.


def counts_rows(settings: Settings) -> bool:
    """Whether a limit needs the rows and their weights as they were given."""
    return bool(settings.min_samples_split or settings.min_samples_leaf or settings.min_cases)


def lesson_from(data: Dataset, settings: Settings) -> tuple[Lesson, Ints]:
    """The lesson in a table whose rows all have weight, and which row each of its own is."""
    rows, cases = np.arange(len(data)), data.cases
    if cases.are_counted:
        return Lesson(data, data.weights, len(data), 1.0), rows
    weights, case = data.weights, rows if cases.of_row is None else cases.of_row
    if not counts_rows(settings):
        weights = weights / weights.max()
        if cases.of_row is not None and data.groups is None:
            is_first = np.append(True, (np.diff(case) != 0) | (np.diff(data.target) != 0))
            rows = np.flatnonzero(is_first)
            data, case, weights = data.take(rows), case[rows], np.add.reduceat(weights, rows)
        scale = 1 if weights.min() == weights.max() else _HEAVIEST
        weights = np.maximum(np.rint(weights / weights.max() * scale), 1)
    target = data.target if data.schema.classes else _tamed(data.target)
    data = Dataset(data.schema, data.columns, target, weights, groups=case)
    return Lesson(data, weights, len(data), float(weights.mean())), rows


def _tamed(target: Floats) -> Floats:
    return target.clip(*ends) if (ends := tame_range(target)) else target


def tame_range(target: Floats) -> tuple[float, float] | None:
    """The few most extreme values may lie beyond the others by no more than the others' range."""
    if len(target) < _FEWEST_TO_TELL:
        return None
    wild = _WILD_ROWS + int(_WILD_SHARE * len(target))
    low, high = np.partition(target, [wild, -1 - wild])[[wild, -1 - wild]]
    return (low - (high - low), high + (high - low)) if low < high else None


def thinned(lesson: Lesson, rows: Ints) -> Lesson:
    """Just these rows of a lesson with none made up."""
    return lesson._replace(
        data=lesson.data.take(rows), weights=lesson.weights[rows], n_real=len(rows)
    )
