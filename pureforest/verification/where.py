"""Read a user's `where` mapping as a region. Anything doubtful is an error, never a proof."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Set
from contextlib import suppress
from datetime import date, datetime, timedelta
from fractions import Fraction
from math import inf, isfinite
from typing import Any, Literal, TypeGuard, get_args

import numpy as np
from attrs import evolve, frozen

from pureforest.errors import SettingsError, check_choice, listing, real_number, suggestion
from pureforest.records.cells import UNSEEN
from pureforest.records.models import Model
from pureforest.records.schema import Feature, Schema
from pureforest.records.values import MICROSECONDS_PER_DAY, Label, plain
from pureforest.regions.algebra import Region
from pureforest.regions.conditions import CategorySet, Condition, Interval, anything, only_missing
from pureforest.regions.scales import kind_of, preceding
from pureforest.tables.matching.recoding import category_index, category_number, ordered_number
from pureforest.tables.raw.canonical import (
    TimeValue,
    as_number,
    canonical,
    in_binary,
    is_float32,
    is_from,
)
from pureforest.tables.raw.markers import is_marker
from pureforest.tables.roles import default_name

Closed = Literal["both", "left", "right", "neither"]
Where = Mapping[str, Any]


@frozen
class Between:
    """The values from `low` to `high`, where `None` is no bound.

    `closed` names the bounds that belong to it: "both", "left", "right" or "neither". Missing
    cells belong to it only with `missing=True`. It suits numbers, times and ordered categories.
    On timestamps, a date as a bound stands for its whole day.

    >>> Between(None, 10_000, closed="left")
    Between(low=None, high=10000, closed='left', missing=False)
    """

    low: Any = None
    high: Any = None
    closed: Closed = "both"
    missing: bool = False

    def __attrs_post_init__(self) -> None:
        check_choice("closed", self.closed, get_args(Closed))
        if not isinstance(plain(self.missing), bool):
            raise SettingsError(f"missing must be True or False; got {self.missing!r}.")


@frozen(eq=False, repr=False)
class _FrozenWhere(Mapping[str, Any]):
    _conditions: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self._conditions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._conditions)

    def __len__(self) -> int:
        return len(self._conditions)

    def __repr__(self) -> str:
        return repr(self._conditions)


@frozen
class _Cell:
    """A row's own cell: read as in predicting, and passed over in a column that is no feature."""

    value: Any


def around(row: Mapping[str, Any], radii: Mapping[str, Any]) -> Where:
    """A `where` of the rows near one row. Cells that have no radius stay as they are.

    A radius is a number, or a `timedelta` for a time. In its place may stand a `Between` or a set
    of categories. A missing cell stays missing.

    >>> around({"age": 40, "job": "cook"}, {"age": 2})["age"]
    Between(low=38, high=42, closed='both', missing=False)
    """
    if not (hasattr(row, "keys") and isinstance(radii, Mapping)):
        raise SettingsError(
            "around takes a row with named cells and a radius for some of them, as in "
            "around({'age': 40, 'job': 'cook'}, {'age': 2})."
        )
    cells = {str(name): cell for name, cell in dict(row).items()}
    where: dict[str, Any] = {name: _Cell(cell) for name, cell in cells.items()}
    for name, radius in ((str(name), radius) for name, radius in radii.items()):
        if name not in cells:
            raise SettingsError(f"The row has no cell {name!r}. {suggestion(name, cells)}")
        where[name] = _frozen(_near(name, cells[name], radius))
    return _FrozenWhere(where)


def _near(name: str, given: Any, radius: Any) -> object:
    if isinstance(radius, Between) or is_collection(radius):
        return radius
    if not isinstance(radius, timedelta | np.timedelta64):
        real_number(f"The radius of {name!r}", radius)
    cell, radius = canonical(given), plain(radius)
    if cell is None or is_marker(cell):
        return None
    if not radius and is_float32(type(given)):  # Only the model knows how to read it.
        return Between(given, given)
    centre = given if isinstance(cell, TimeValue) else as_number(cell)
    try:
        low, high = centre - radius, centre + radius
    except TypeError:
        raise SettingsError(
            f"{radius!r} is no radius around {given!r}, the cell of {name!r}. Give a number for a "
            "number, a timedelta for a date or duration, and otherwise a Between or a set."
        ) from None
    if isinstance(low, float) and isfinite(high - low):
        # 1.1 - 0.2 is 0.9000000000000001, which would leave out the 0.9 that was meant.
        middle, reach = Fraction(str(centre)), Fraction(str(radius))
        low, high = min(low, float(middle - reach)), max(high, float(middle + reach))
    return Between(low, high)


def frozen_where(where: Where | None) -> Where | None:
    """A copy that cannot be changed, down to its collections of categories."""
    if not isinstance(where, Mapping):
        return where
    return _FrozenWhere({name: _frozen(wanted) for name, wanted in where.items()})


def _frozen(wanted: object) -> object:
    if isinstance(wanted, Hashable) or not is_collection(wanted):
        return wanted
    return frozenset(wanted) if isinstance(wanted, Set) else tuple(wanted)


def was_left_out(schema: Schema, name: str) -> bool:
    """Whether the training table had this column, but not as a feature or the target."""
    return name in schema.columns and name not in schema.positions and name != schema.target


def named_feature(schema: Schema, name: str) -> Feature:
    """The feature that a claim names, or an error that says why there is none."""
    if name == schema.target:
        raise SettingsError(f"{name!r} is the target. Name a feature.")
    if was_left_out(schema, name):
        raise SettingsError(
            f"{name!r} was left out in training, so the model knows nothing of its values. "
            f"Ignores({name!r}) proves that; name it nowhere else in a claim."
        )
    return schema.feature(name)


def encoder(feature: Feature) -> Callable[[Any], Any]:
    """A cell's number under a feature, just as in predicting; `None` if it cannot be read."""
    if feature.is_categorical:
        known = category_index(feature)
        return lambda cell: category_number(known, canonical(cell))
    return lambda cell: ordered_number(feature, canonical(cell))


def region_where(find: Callable[[str], Feature], where: Where | None, *models: Model) -> Region:
    """The region that `where` describes, given a way to `find` a feature by its name.

    As in predicting, a row's cell may hold anything if none of the `models` asks about it.
    """
    if where is None:
        return Region()
    if not isinstance(where, Mapping):
        raise SettingsError(
            f"where must map features to conditions, as in {{'age': Between(18, 65)}}; "
            f"got {where!r}."
        )
    conditions, is_row = [], any(isinstance(each, _Cell) for each in where.values())
    for name, wanted in where.items():
        try:
            feature = _feature_of_cell(find, name, where) if is_row else find(name)
        except SettingsError:
            if isinstance(wanted, _Cell):
                continue
            raise
        if feature.kind == "number" and models[0].schema.binary_float32:
            wanted = _in_binary(wanted)
        if isinstance(wanted, _Cell) and encoder(feature)(wanted.value) is None:
            asked = (model.schema.names[at] for model in models for at in model.asked)
            if feature.name not in asked:
                conditions.append(anything(feature))
                continue
        conditions.append(condition_on(feature, wanted))
    if is_row and not conditions:
        raise SettingsError(
            f"The row has the cells {listing(where)}, and none of them is a feature of the model. "
            "Name them as in model.schema.names."
        )
    return Region(conditions)


def _in_binary(wanted: object) -> object:
    if isinstance(wanted, Between):
        return evolve(wanted, low=in_binary(wanted.low), high=in_binary(wanted.high))
    return _Cell(in_binary(wanted.value)) if isinstance(wanted, _Cell) else in_binary(wanted)


def _feature_of_cell(find: Callable[[str], Feature], name: str, row: Where) -> Feature:
    """As in predicting, spaces may stand for underscores, and a number for an unnamed column."""
    try:
        return find(name)
    except SettingsError:
        other = default_name(int(name)) if str(name).isdecimal() else str(name).replace(" ", "_")
        if other not in row:
            with suppress(SettingsError):
                return find(other)
        raise


def condition_on(feature: Feature, wanted: object) -> Condition:
    """The cells that a `Between`, a value, a collection of categories or `None` stands for."""
    if isinstance(wanted, _Cell):
        number = encoder(feature)(wanted.value)
        if feature.is_categorical and number == UNSEEN:
            return CategorySet(feature, frozenset(range(len(feature.categories))), others=True)
        return condition_on(feature, wanted.value if number == number else None)
    if isinstance(wanted, Between):
        condition = _between(feature, wanted)
    elif is_collection(wanted):
        condition = _among(feature, wanted)
    elif wanted is None:
        condition = only_missing(feature)
    elif feature.is_categorical:
        condition = _among(feature, [wanted])
    else:
        condition = _between(feature, Between(wanted, wanted))
    # A reversed range is a slip even when it lets missing cells in.
    if condition.is_empty or (isinstance(wanted, Between) and not condition.has_values):
        raise SettingsError(f"{wanted!r} is empty: no value of {feature.name!r} is in it.")
    return condition


def is_collection(value: object) -> TypeGuard[Collection[Any]]:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _between(feature: Feature, between: Between) -> Condition:
    if feature.kind == "category":
        raise SettingsError(
            f"The categories of {feature.name!r} have no order: give a set of them, not Between."
        )

    def encode(bound: object, last: bool) -> float:
        if feature.is_categorical:
            return _position(feature, bound)
        return _last_number(feature, bound) if last else _number(feature, bound)

    low_closed, high_closed = (between.closed in ("both", side) for side in ("left", "right"))
    ordered = Feature(feature.name) if feature.is_categorical else feature
    interval = Interval(
        ordered,
        -inf if between.low is None else encode(between.low, last=not low_closed),
        inf if between.high is None else encode(between.high, last=high_closed),
        between.low is None or low_closed,
        between.high is None or high_closed,
        bool(between.missing),
    )
    if not feature.is_categorical:
        return interval
    levels = frozenset(filter(interval.__contains__, range(len(feature.categories))))
    return CategorySet(feature, levels, missing=interval.missing)


def _among(feature: Feature, values: Collection[object]) -> CategorySet:
    if not feature.is_categorical:
        raise SettingsError(
            f"{feature.name!r} is a {feature.kind}: give Between(low, high), not {values!r}."
        )
    positions = frozenset(_position(feature, each) for each in values if each is not None)
    return CategorySet(feature, positions, missing=any(each is None for each in values))


def _position(feature: Feature, category: object) -> int:
    cell = canonical(category)
    position = category_index(feature).find(cell) if isinstance(cell, Label | TimeValue) else None
    if position is None:
        advice = suggestion(category, feature.categories)
        raise SettingsError(f"{feature.name!r} has no category {category!r}. {advice}")
    return position


def _number(feature: Feature, bound: object) -> float:
    """A bound, read just as a cell would be."""
    cell = canonical(bound)
    number = ordered_number(feature, cell) if isinstance(cell, Label | TimeValue) else None
    if number is None or number != number:
        raise SettingsError(
            f"{bound!r} is no bound for {feature.name!r}, which is a {kind_of(feature)}. "
            "Give a value of that kind, or None for no bound."
        )
    return number + 0.0


def _last_number(feature: Feature, bound: Any) -> float:
    """The last value in a bound, which may name a whole day, month or other period."""
    first = _number(feature, bound)
    if feature.kind not in ("date", "timestamp"):
        return first
    if isinstance(bound, str):
        with suppress(ValueError):
            bound = date.fromisoformat(bound.strip())
    if isinstance(bound, date) and not isinstance(bound, datetime):
        after = first + MICROSECONDS_PER_DAY
    elif is_from(bound, "pandas", "Period") or (
        isinstance(bound, np.datetime64) and np.datetime_data(bound.dtype)[0] in "YMWD"
    ):
        after = _number(feature, bound + 1)
    else:
        return first
    if feature.kind == "date":
        return max(first, after - MICROSECONDS_PER_DAY)
    return max(first, preceding(feature, after))
