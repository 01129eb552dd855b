"""The schema of an imported model, from what its library recorded and what the user adds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pureforest.errors import FormatError, SettingsError, suggestion
from pureforest.records.schema import Feature, Schema
from pureforest.records.values import Label, label_order, labels
from pureforest.tables.raw.canonical import as_label, canonical
from pureforest.tables.roles import default_name

# By a feature's position, the category that each of the library's codes stands for.
Coding = Mapping[int, Mapping[int, Label]]
Categories = Mapping[str, Iterable[Any]] | None

MAX_FEATURES = 5_000_000


def names_for(width: int, recorded: Iterable[str], given: Iterable[str] | None) -> list[str]:
    """The features' names: those given, or else those recorded, or else x0, x1, ..."""
    if not 0 < width <= MAX_FEATURES:
        raise FormatError(f"A model must have 1 to {MAX_FEATURES:,} features, not {width:,}.")
    if given is None:
        names = list(recorded) or list(map(default_name, range(width)))
        if len(names) != width:
            raise FormatError(f"The model has {width} features, but {len(names)} names.")
        return list(map(str, names))
    names = list(map(str, given))
    if isinstance(given, str) or not len(names) == len(set(names)) == width:
        raise SettingsError(f"feature_names must be {width} different names; got {given!r}.")
    return names


def classes_for(count: int, source: object, given: Iterable[Any] | None) -> tuple[Label, ...]:
    """The classes: those given, or else an estimator's, or else 0, 1, ..."""
    classes = labels(getattr(source, "classes_", range(count)) if given is None else given)
    if isinstance(given, str) or not len(classes) == len(set(classes)) == count:
        raise SettingsError(
            f"The model's objective gives {count or 'no'} classes, but they are named {classes!r}."
        )
    return classes


def by_code(values: Iterable[Any]) -> dict[int, Label]:
    """Categories as a table's cells would be read, without any that stands for missing."""
    cells = enumerate(map(canonical, values))
    return {code: as_label(cell) for code, cell in cells if cell is not None}


def given_coding(names: Sequence[str], categories: Categories) -> Coding:
    """The option `categories`, checked."""
    if not isinstance(categories, Mapping | None):
        raise SettingsError(f"categories must map feature names to lists; got {categories!r}.")
    coding = {}
    for name, values in (categories or {}).items():
        if name not in names:
            raise SettingsError(f"categories names no feature {name!r}. {suggestion(name, names)}")
        is_list = isinstance(values, Iterable) and not isinstance(values, str | set | frozenset)
        # pandas would hand out a float32 as a float64.
        cells = np.asarray(values) if getattr(values, "dtype", None) == "float32" else values
        found = by_code(listed := list(cells) if is_list else [])
        if not 0 < len(set(found.values())) == len(listed):
            raise SettingsError(
                f"categories[{name!r}] must list different values, in the order of their codes; "
                f"got {values!r}."
            )
        coding[names.index(name)] = found
    return coding


def completed_coding(
    names: Sequence[str], used: Mapping[int, Iterable[int]], named: Coding, given: Coding
) -> Coding:
    """The categories that were given, or else named by the model; or else the `used` codes."""
    for at in given.keys() & used.keys():
        if len(given[at]) <= (highest := max(used[at], default=0)):
            raise SettingsError(f"categories[{names[at]!r}] needs {highest + 1} values or more.")
    return {**{at: {code: code for code in codes} for at, codes in used.items()}, **named, **given}


def schema_for(
    names: Sequence[str],
    target: str,
    classes: Sequence[Label],
    coding: Coding,
    ordered: Collection[int] = (),
) -> Schema:
    """Features with a coding are categories, or ordinal if their codes are `ordered`."""

    def feature(position: int, name: str) -> Feature:
        if position not in coding:
            return Feature(name)
        if position in ordered:
            return Feature(name, "ordinal", coding[position].values())
        return Feature(name, "category", sorted(coding[position].values(), key=label_order))

    while target in names:
        target += "_"
    return Schema([feature(*each) for each in enumerate(names)], target, classes)
