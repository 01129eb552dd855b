"""The least change that takes a row's cell into a condition, and what that change costs.

A number moves to a value with no more decimals than its column has, and a time to a whole day,
minute or the like. A threshold is a value of its column or halfway between two, so the thresholds,
the training range and the row's own cell show which those are, in any model.
"""

from collections.abc import Mapping
from functools import cache
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from pureforest.records.cells import UNSEEN
from pureforest.records.models import Model, derived
from pureforest.records.schema import Feature
from pureforest.records.values import MICROSECONDS_PER_DAY as DAY
from pureforest.regions.conditions import CategorySet, Condition, Interval
from pureforest.regions.node_regions import thresholds
from pureforest.regions.scales import TIME_UNITS, value_of
from pureforest.runtime.arrays import Flags, Floats

# A step's numerator and denominator, so that its multiples are rounded just once.
_Step = tuple[int, int]
_DECIMAL_STEPS = tuple((1, 10**digits) for digits in range(16))
_TIME_STEPS = tuple((int(unit), 1) for unit in (*TIME_UNITS, 1000, 1))
# Another library's threshold may lie a float32 away from the value that it stands for.
_THRESHOLD_ERROR = 2e-7
_NEARLY_ZERO = 1e-30
_GLANCE = 32


class Cost(NamedTuple):
    """What makes a row far, the weightiest first.

    A value with too many decimals is `unlike` its column if the model knows its training range,
    and otherwise `unknown`, as a missing or unseen cell is.
    """

    unlike: int = 0
    changed: int = 0
    unknown: int = 0
    distance: float = 0.0


class Move(NamedTuple):
    value: Any
    cost: Cost


Moves = Mapping[str, Move]


def total_cost(moves: Moves) -> Cost:
    return Cost(*map(sum, zip(*(each.cost for each in moves.values()), strict=True)))


@frozen(eq=False)
class Mover:
    """A row, as encoded `cells`, of which the features named in `fixed` may not change."""

    model: Model
    cells: list[float]
    fixed: frozenset[str]

    def is_in(self, condition: Condition) -> bool:
        return self.cells[self.model.schema.positions[condition.feature.name]] in condition

    def can_move(self, into: Condition) -> bool:
        return not (into.feature.name in self.fixed or into.is_empty)

    def move(self, into: Condition) -> Move:
        feature = into.feature
        position = self.model.schema.positions[feature.name]
        cell = self.cells[position]
        if not into.has_known_values:
            return Move(into.example(), Cost(changed=1, unknown=1))
        if not isinstance(into, CategorySet):
            return self._move_value(position, cell, into)
        if feature.kind != "ordinal" or cell != cell or cell == UNSEEN:
            return Move(into.example(), Cost(changed=1, distance=1.0))
        level = into.example(near=cell)
        steps = abs(feature.positions[level] - cell)  # type: ignore[index]
        return Move(level, Cost(changed=1, distance=steps / (len(feature.categories) - 1)))

    def _move_value(self, position: int, cell: float, into: Interval) -> Move:
        feature, ranges, (least, most) = into.feature, self.model.schema.ranges, into.ends
        known = ranges[position] if ranges else None
        low, high = known or (0.0, 0.0)
        start = cell if cell == cell else low / 2 + high / 2
        value, is_between = min(max(start, least), most), False
        for step in derived(self.model, _Steps(position)):
            if _suits(feature, step, cell):
                multiple = _nearest_multiple(step, value, least, most)
                if multiple is not None:
                    value = multiple
                    break
                is_between = True
        # Halves cannot overflow.
        half_range = high / 2 - low / 2 or (0.5 if feature.kind == "number" else DAY / 2)
        distance = abs(value / 2 - cell / 2) / half_range if cell == cell else 1.0
        unlike = is_between and known is not None
        return Move(value_of(feature, value), Cost(unlike, 1, is_between and not unlike, distance))


def _nearest_multiple(step: _Step, number: float, least: float, most: float) -> float | None:
    if not isfinite(count := number * step[1] / step[0]):
        return None
    for offset in (0, 1, -1):
        if least <= (multiple := (round(count) + offset) * step[0] / step[1]) <= most:
            return multiple
    return None


def _suits(feature: Feature, step: _Step, cell: float) -> bool:
    """Whether a cell is a multiple of a step; for a number, as far as seven digits say."""
    count = cell * step[1] / step[0]
    error = _THRESHOLD_ERROR * abs(count) if feature.kind == "number" else 0
    return not isfinite(count) or abs(count - round(count)) <= error


@frozen
class _Steps:
    """Derives the steps that a feature's values could be multiples of, the coarsest first."""

    position: int

    def __call__(self, model: Model) -> tuple[_Step, ...]:
        feature, ranges = model.schema.features[self.position], model.schema.ranges
        steps = _DECIMAL_STEPS if feature.kind == "number" else _TIME_STEPS
        ends = ranges[self.position] if ranges else None
        with np.errstate(all="ignore"):
            values = np.concatenate([2 * derived(model, thresholds)[self.position], ends or ()])
            # A few values rule out most steps.
            for at in _are_multiples(feature, values[:_GLANCE], steps).nonzero()[0].tolist():
                if len(values) <= _GLANCE or _are_multiples(feature, values, steps[at : at + 1]):
                    return steps[at:]
        return ()


@cache
def _columns(steps: tuple[_Step, ...]) -> tuple[Floats, ...]:
    return tuple(np.array(steps, np.float64).T[:, :, None])


def _are_multiples(feature: Feature, values: Floats, steps: tuple[_Step, ...]) -> Flags:
    """For each step, whether all the values are."""
    error = np.abs(values) * _THRESHOLD_ERROR + _NEARLY_ZERO if feature.kind == "number" else 2
    above, below = _columns(steps)
    are_off = np.abs(values - np.rint(values * below / above) * above / below) > error
    return np.asarray(~np.logical_or.reduce(are_off, axis=1))
