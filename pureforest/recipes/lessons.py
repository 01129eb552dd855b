"""The rows that `learn` grows its trees on, which are not quite the user's.

Copies are merged, weights lose their scale, and a wild target is tamed. So none of those can sway
the questions.
"""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from pureforest.records.dataset import Dataset
from pureforest.records.settings import Settings
from pureforest.runtime.arrays import Floats, Ints

_HEAVIEST = 2.0**24
# Made-up rows could be split without end, so a branch of theirs must stand for so many real rows.
_ROWS_IN_A_BRANCH = 3
# The rows that may be wild at each end: two, and one in a thousand.
_WILD_ROWS, _WILD_SHARE, _FEWEST_TO_TELL = 2, 0.001, 20


_RARE = 0.2  # A class with less than this part of an even share is sampled as if it had that.


class Lesson(NamedTuple):
    """Rows under some `weights`. The first `n_real` are real, and any others made up."""

    data: Dataset
    weights: Floats
    n_real: int
    row_weight: float  # What one real row comes to, with its share of the made-up ones.


class Fold(NamedTuple):
    """The weight of each of a lesson's rows that is trained on, and that is held out."""

    kept: Floats
    held: Floats


def counts_rows(settings: Settings) -> bool:
    """Whether a limit needs the rows and their weights as they were given."""
    return bool(settings.min_samples_split or settings.min_samples_leaf or settings.min_cases)


def settings_on(lesson: Lesson, settings: Settings) -> Settings:
    """The settings under which a tree is grown on a lesson."""
    if lesson.n_real == len(lesson.data):
        return settings
    return evolve(settings, min_samples_split=min(_ROWS_IN_A_BRANCH / lesson.n_real, 0.5))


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
        weights = _whole(weights)
    target = data.target if data.schema.classes else _tamed(data.target)
    data = Dataset(data.schema, data.columns, target, weights, groups=case)
    return Lesson(data, weights, len(data), float(weights.mean())), rows


def _whole(weights: Floats) -> Floats:
    scale = 1 if weights.min() == weights.max() else _HEAVIEST
    whole: Floats = np.maximum(np.rint(weights / weights.max() * scale), 1)
    return whole


def _tamed(target: Floats) -> Floats:
    return target.clip(*ends) if (ends := tame_range(target)) else target


def tame_range(target: Floats) -> tuple[float, float] | None:
    """The few most extreme values may lie beyond the others by no more than the others' range."""
    if len(target) < _FEWEST_TO_TELL:
        return None
    wild = _WILD_ROWS + int(_WILD_SHARE * len(target))
    low, high = np.partition(target, [wild, -1 - wild])[[wild, -1 - wild]]
    return (low - (high - low), high + (high - low)) if low < high else None


def sampled(lesson: Lesson, size: int, seed: int) -> tuple[Lesson, Ints]:
    """About so many rows of a lesson with none made up, and which they are.

    Heavy rows and rare classes are drawn more often, and then weigh that much less.
    """
    data, worth = lesson.data, lesson.weights
    if data.schema.classes:
        shares = np.bincount(data.target, worth) / worth.sum()
        least = _RARE / len(shares)
        worth = worth * (least / shares.clip(1 / len(data), least))[data.target]
    chance = np.minimum(worth * (size / worth.sum()), 1)
    rows = np.flatnonzero(np.random.RandomState(np.random.PCG64(seed)).rand(len(data)) < chance)
    weights = _whole(lesson.weights[rows] / chance[rows])
    data = evolve(data.take(rows), weights=weights)
    return Lesson(data, weights, len(rows), float(weights.mean())), rows
