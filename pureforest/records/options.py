"""The options of growing, checked against a schema and frozen as `Settings`."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, Literal, TypedDict, TypeVar, get_args

from attrs import astuple, field, frozen

from pureforest.errors import (
    SettingsError,
    check_choice,
    flag,
    real_number,
    suggestion,
    whole_number,
)
from pureforest.records.criteria import Criterion, criterion_for
from pureforest.records.decisions import Costs, checked_rule
from pureforest.records.models import Tree
from pureforest.records.questions import Cut, Question
from pureforest.records.schema import Schema
from pureforest.records.settings import Categories, Settings
from pureforest.records.values import Label

N = TypeVar("N")

_CATEGORIES = get_args(Categories)


class Steering(TypedDict, total=False):
    """The two ways to say what mistakes cost."""

    class_weights: Mapping[Any, float] | Literal["balanced"] | None
    costs: Mapping[tuple[Any, Any], float] | Costs | None


class Growth(Steering, total=False):
    """The keywords that shape a tree. `build` describes them."""

    criterion: Criterion | None
    categories: Categories
    max_depth: int | None
    max_leaves: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_cases: float
    min_gain: float | None
    monotone: Mapping[str, int] | None
    max_bins: int | None
    guard_categories: bool
    start: Question | Tree | None


@frozen
class StartedSettings(Settings):
    """Settings, and the top of the tree to grow on from. The tree records only the settings."""

    start: Question | Tree = field(kw_only=True)

    def recorded(self) -> Settings:
        return Settings(*astuple(self, recurse=False)[:-1])


def settings_for(schema: Schema, options: Growth) -> Settings:
    """The options as `Settings`, or a `SettingsError` that names the one at fault."""
    optional = partial(_optional, options)
    categories = options.get("categories", "subset")
    check_choice("categories", categories, _CATEGORIES)
    settings = Settings(
        criterion=criterion_for(schema, options.get("criterion")),
        categories=categories,
        max_depth=optional("max_depth", whole_number),
        max_leaves=optional("max_leaves", whole_number, 1),
        min_samples_split=optional("min_samples_split", real_number) or 0.0,
        min_samples_leaf=optional("min_samples_leaf", real_number) or 0.0,
        min_cases=optional("min_cases", real_number) or 0.0,
        min_gain=optional("min_gain", real_number),
        class_weights=_class_weights(schema, options.get("class_weights")),
        costs=_costs(schema, options),
        monotone=_monotone(schema, options.get("monotone")),
        max_bins=optional("max_bins", whole_number, 2),
        guard_categories=flag("guard_categories", options.get("guard_categories", False)),
    )
    start = options.get("start")
    return settings if start is None else _started(settings, start)


def _optional(
    options: Mapping[str, object], name: str, check: Callable[..., N], least: int = 0
) -> N | None:
    value = options.get(name)
    return None if value is None else check(name, value, least)


def _started(settings: Settings, start: object) -> StartedSettings:
    if isinstance(start, Tree):
        depth, leaves = start.depth, start.n_leaves
    elif isinstance(start, Question) and isinstance(start.cut, Cut):
        depth, leaves = 1, start.cut.arity
    else:
        raise SettingsError(
            f"start must be a single Tree, or a Question with AtMost, Groups or Present: {start!r}."
        )
    for name, needed in (("max_depth", depth), ("max_leaves", leaves)):
        if (limit := getattr(settings, name)) is not None and limit < needed:
            raise SettingsError(
                f"start is already past {name}={limit}. Raise that to {needed} or more, "
                "or start from a smaller tree."
            )
    return StartedSettings(*astuple(settings, recurse=False), start=start)


def _class_weights(
    schema: Schema, given: object
) -> tuple[tuple[Label, float], ...] | Literal["balanced"] | None:
    if given is None:
        return None
    if not schema.classes:
        raise SettingsError(
            "class_weights is for classification. To weight rows, use dataset(weights=...)."
        )
    if isinstance(given, str) and given == "balanced":
        return "balanced"
    if not isinstance(given, Mapping):
        raise SettingsError(
            f"class_weights must be 'balanced' or a mapping from class to weight; got {given!r}."
        )
    for label in given.keys() - set(schema.classes):
        advice = suggestion(label, schema.classes)
        raise SettingsError(f"class_weights names {label!r}, which is not a class. {advice}")
    return tuple(
        (label, real_number(f"class_weights[{label!r}]", given[label]))
        for label in schema.classes
        if label in given
    )


def _costs(schema: Schema, options: Growth) -> tuple[tuple[Label, Label, float], ...]:
    if (given := options.get("costs")) is None:
        return ()
    if options.get("class_weights") is not None:
        raise SettingsError("class_weights is a shorthand for costs. Pass only one of them.")
    costs = checked_rule(schema, given if isinstance(given, Costs) else Costs(given))
    assert isinstance(costs, Costs)
    pairs = []
    for key, cost in costs.entries:
        if len(key) == 1:
            raise SettingsError(
                f"costs= takes (actual, predicted) pairs; got {key[0]!r}. "
                "To put one cost on every mistake on a class, use class_weights."
            )
        pairs.append((key[0], key[1], cost))
    return tuple(pairs)


def _monotone(schema: Schema, given: object) -> tuple[tuple[str, int], ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise SettingsError(f"monotone must map feature names to 1 or -1; got {given!r}.")
    for name, direction in given.items():
        if schema.feature(name).kind == "category":
            raise SettingsError(
                f"monotone names {name!r}, whose categories have no order. "
                "Make the column an ordered categorical, or a number."
            )
        if (
            isinstance(direction, bool)
            or not isinstance(direction, Real)
            or direction not in (1, -1)
        ):
            raise SettingsError(f"monotone[{name!r}] must be 1 or -1; got {direction!r}.")
    if given and len(schema.classes) > 2:
        raise SettingsError(
            f"monotone needs regression or two classes, but {schema.target!r} has "
            f"{len(schema.classes)}. Merge them into two, or leave monotone out."
        )
    if given and len(schema.classes) == 2 and schema.positive is None:
        raise SettingsError(
            f"monotone constrains the share of one class, but is that {schema.classes[0]!r} or "
            f"{schema.classes[1]!r}? Say which with dataset(positive=...)."
        )
    return tuple((name, int(given[name])) for name in schema.names if name in given)
