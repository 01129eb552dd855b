"""What a model knows about the table it came from."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from itertools import starmap
from math import isfinite
from operator import attrgetter
from types import MappingProxyType
from typing import Any, Literal, get_args

from attrs import Factory, field, fields, frozen
from toolz import frequencies

from pureforest.errors import FormatError, SettingsError, suggestion
from pureforest.records.limits import MAX_CLASSES
from pureforest.records.values import Label, Ordered, from_number, labels, plain, typed

Kind = Literal["number", "date", "timestamp", "time", "duration", "category", "ordinal"]
Task = Literal["classification", "regression"]
Range = tuple[float, float]


def as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    """`tuple`, as a converter that type checkers understand."""
    return tuple(items)


def reduce_to_fields(record: Any) -> tuple[type, tuple[Any, ...]]:
    """Pickle a record as a call of its class, which leaves its caches behind."""
    return type(record), _field_getter(record.__class__)(record)


@cache
def _field_getter(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    names = [each.name for each in fields(kind)]
    get = attrgetter(*names)
    return get if len(names) > 1 else lambda record: (get(record),)


@frozen
class Feature:
    """A column that a tree may ask about.

    A "category" has its `categories` sorted and an "ordinal" has them in their own order; the
    other kinds are ordered values and have none. `zone` names the time zone of a "timestamp".
    `missing_texts` are the texts, beyond the usual markers, that training read as missing cells.

    >>> Feature("size", "ordinal", ["small", "large"]).positions["large"]
    1
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Label, ...] = field(default=(), converter=labels, eq=typed)
    zone: str | None = None
    missing_texts: tuple[str, ...] = field(default=(), converter=as_tuple, eq=False, repr=False)

    __reduce__ = reduce_to_fields

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise FormatError(f"A feature's name must be text; got {self.name!r}.")
        if self.kind not in _KINDS:
            advice = suggestion(self.kind, _KINDS)
            raise FormatError(f"Feature {self.name!r} has the unknown kind {self.kind!r}. {advice}")
        if self.categories and not self.is_categorical:
            raise FormatError(f"Feature {self.name!r} is a {self.kind}, so it has no categories.")
        if self.zone is not None and self.kind != "timestamp":
            raise FormatError(f"Feature {self.name!r} is a {self.kind}, so it has no time zone.")
        if self.missing_texts and self.is_categorical:
            raise FormatError(f"Feature {self.name!r} is a {self.kind}, so no text is missing.")
        if self.categories:
            _check_labels(self.categories, f"The categories of {self.name!r}")

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("category", "ordinal")

    @cached_property
    def positions(self) -> Mapping[Label, int]:
        """Each category's place in `categories`: the number that stands for it in arrays."""
        return _positions(self.categories)

    @cached_property
    def missing_text_set(self) -> frozenset[str]:
        """`missing_texts`, for lookups."""
        return frozenset(self.missing_texts)

    def value(self, number: float) -> Ordered:
        """The value of an ordered feature that a number in an array stands for."""
        return from_number(number, self.kind, self.zone is not None)


def _positive(given: Label | None, classes: tuple[Label, ...]) -> Label | None:
    """The class of interest, as `classes` spells it."""
    if given is not None:
        if not classes:
            raise SettingsError(f"positive={given!r} names a class, but regression has none.")
        if not isinstance(given := plain(given), Label) or given not in classes:
            raise SettingsError(f"positive={given!r} is not a class. {suggestion(given, classes)}")
        return classes[classes.index(given)]
    if len(classes) != 2:
        return None
    if isinstance(classes[0], (int, float)) and isinstance(classes[1], (int, float)):
        return max(classes)
    affirmative = [each for each in classes if str(each).strip().lower() in ("yes", "true")]
    return affirmative[0] if len(affirmative) == 1 else None


@frozen
class Schema:
    """The features, the target's name and, for classification, its classes.

    `columns` names every column of the training table in order, for rows that come unnamed.
    `ranges` holds each ordered feature's least and greatest finite value in training, where that
    is known. Ranges give `counterfactual` its scale. `complete` names the features that are known
    to have had no missing cell in training. None of the three takes part in equality.
    `positive` is the class of interest. Of two classes it is by default `True`, the greater
    number, or "yes" or "true" in any case; otherwise there is none.

    An imported model reads rows as its library does. With `binary_float32`, a float32 number keeps
    its binary value, and is not the decimal that it prints as. With `sparse_missing`, a cell that a
    sparse matrix leaves out is missing, and not 0.

    >>> Schema([Feature("age")], "approved", [False, True]).task
    'classification'
    """

    features: tuple[Feature, ...] = field(converter=as_tuple)
    target: str
    classes: tuple[Label, ...] = field(default=(), converter=labels, eq=typed)
    columns: tuple[str, ...] = field(
        default=Factory(lambda self: (*self.names, self.target), takes_self=True),
        converter=as_tuple,
        eq=False,
    )
    ranges: tuple[Range | None, ...] = field(default=(), converter=as_tuple, eq=False, repr=False)
    positive: Label | None = None
    complete: tuple[str, ...] = field(default=(), converter=as_tuple, eq=False, repr=False)
    binary_float32: bool = field(default=False, repr=False)
    sparse_missing: bool = field(default=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Features go as plain tuples, which pickle far more quickly than a call for each."""
        features, *others = _field_getter(Schema)(self)
        return restored_schema, (list(map(_field_getter(Feature), features)), *others)

    def __attrs_post_init__(self) -> None:
        _check_labels((*self.names, self.target), "The names of the features and the target")
        _check_labels(self.columns, "The columns")
        _check_labels(self.classes, "The classes")
        if not set(self.columns).issuperset(self.names):
            raise FormatError("The columns must include every feature.")
        if len(self.classes) > MAX_CLASSES:
            raise FormatError(f"{len(self.classes):,} classes exceed the limit of {MAX_CLASSES:,}.")
        if len(self.ranges) not in (0, len(self.features)):
            raise FormatError("There must be one range for each feature, or none at all.")
        object.__setattr__(self, "positive", _positive(self.positive, self.classes))

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features' names."""
        return tuple([feature.name for feature in self.features])

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """Each feature's place in `features`, by name."""
        return _positions(self.names)

    @cached_property
    def _numbers(self) -> frozenset[int]:
        return frozenset(at for at, each in enumerate(self.features) if each.kind == "number")

    @cached_property
    def _class_positions(self) -> dict[Label, int]:
        return {label: position for position, label in enumerate(self.classes)}

    def class_position(self, label: object) -> int:
        """The place of a class that a user named, or a `SettingsError` that suggests one."""
        label = plain(label)
        if not (isinstance(label, Label) and label in self._class_positions):
            raise SettingsError(f"There is no class {label!r}. {suggestion(label, self.classes)}")
        return self._class_positions[label]

    def feature(self, name: str) -> Feature:
        """The feature of that name, or a `SettingsError` that suggests one."""
        if name not in self.positions:
            raise SettingsError(f"There is no feature {name!r}. {suggestion(name, self.names)}")
        return self.features[self.positions[name]]


_KINDS = get_args(Kind)
_ALWAYS_LABELS = frozenset({bool, int, str})


def restored_schema(features: list[tuple[Any, ...]], *others: Any) -> Schema:
    return Schema(starmap(Feature, features), *others)


def _positions(values: Iterable[Any]) -> Mapping[Any, int]:
    return MappingProxyType({value: position for position, value in enumerate(values)})


def _check_labels(values: tuple[Label, ...], subject: str) -> None:
    if not _ALWAYS_LABELS.issuperset(map(type, values)):
        for value in values:
            if not (isinstance(value, int | str) or (isinstance(value, float) and isfinite(value))):
                raise FormatError(f"{subject} must be text, booleans or finite numbers: {value!r}.")
    if len(set(values)) < len(values):
        repeated = next(value for value, count in frequencies(values).items() if count > 1)
        raise FormatError(f"{subject} must all differ, but {repeated!r} comes twice.")


def as_trained(schema: Schema, ranges: Iterable[Range | None], complete: Iterable[str]) -> Schema:
    """With these `ranges`, one for each feature, and `complete`. No name is checked again."""
    trained, assign = object.__new__(Schema), object.__setattr__
    for name in schema.__match_args__:
        assign(trained, name, getattr(schema, name))
    assign(trained, "ranges", tuple(ranges))
    assign(trained, "complete", tuple(complete))
    return trained


def are_numbers(schema: Schema, positions: Iterable[int]) -> bool:
    """Whether the features at these places are all of the kind "number"."""
    return schema._numbers.issuperset(positions)
