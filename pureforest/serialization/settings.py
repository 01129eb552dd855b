"""A tree's settings in JSON. Their layout follows from the fields of `Settings`."""

from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import attrs
import msgspec

from pureforest.errors import FormatError, SettingsError, real_number, suggestion, whole_number
from pureforest.records.schema import Schema
from pureforest.records.settings import Sample, Settings
from pureforest.records.values import Label, plain
from pureforest.serialization.scalars import BigInteger, JsonLabel, Whole, as_integer, exact

T = TypeVar("T")

# Every other number among the settings may be as low as 0.
_LEAST = {"max_leaves": 1, "max_bins": 2, "max_features": 1}


def _layout(hint: Any) -> Any:
    """The type that a field of this type has in JSON."""
    if hint is int:
        return Whole | BigInteger
    if hint == Label:
        return JsonLabel
    if attrs.has(hint):
        fields = [(each.name, _layout(each.type), _default(each)) for each in attrs.fields(hint)]
        return msgspec.defstruct(
            hint.__name__, fields, frozen=True, kw_only=True, forbid_unknown_fields=True
        )
    if get_origin(hint) in (Union, UnionType):
        return reduce(or_, map(_layout, get_args(hint)))
    if get_origin(hint) is tuple:
        return get_origin(hint)[tuple(map(_layout, get_args(hint)))]
    return hint


def _default(field: "attrs.Attribute[Any]") -> Any:
    """A field with a default may be absent, as it is from files older than the field."""
    return msgspec.NODEFAULT if field.default is attrs.NOTHING else field.default


SettingsLayout: Any = _layout(Settings)


def write_settings(settings: Settings) -> Any:
    return attrs.asdict(settings, value_serializer=lambda _, __, value: exact(plain(value)))


def settings_reader(schema: Schema) -> Callable[[Any], Settings]:
    """A reader of settings, which must be ones that a tree with this schema could have."""

    @cache  # The trees of a forest differ only in their sample.
    def shared(written: Any) -> Settings:
        settings = _record(written, Settings)
        _check_fit(settings, schema)
        return _with_typed_classes(settings, schema)

    def read(written: Any) -> Settings:
        try:
            settings = shared(msgspec.structs.replace(written, sample=None))
            return attrs.evolve(settings, sample=written.sample and _record(written.sample, Sample))
        except SettingsError as error:
            raise FormatError(f"Its settings are not valid: {error}") from None

    return read


def _record(written: Any, kind: type[T]) -> T:
    values = _with_integers(written)
    record = msgspec.convert(values, kind)
    for name in values:
        value = getattr(record, name)
        if type(value) is int:
            whole_number(name, value, _LEAST.get(name, 0))
        elif type(value) is float:
            real_number(name, value)
    return record


def _with_integers(value: Any) -> Any:
    """Whole numbers as `int`: conversion makes floats of them again where a field asks for one."""
    if (integer := as_integer(value)) is not None:
        return integer
    if isinstance(value, msgspec.Struct):
        return {name: _with_integers(getattr(value, name)) for name in value.__struct_fields__}
    return tuple(map(_with_integers, value)) if isinstance(value, tuple) else value


def _check_fit(settings: Settings, schema: Schema) -> None:
    if (settings.criterion == "squared_error") != (schema.task == "regression"):
        raise SettingsError(f"criterion={settings.criterion!r} is not for {schema.task}.")
    if settings.class_weights and not schema.classes:
        raise SettingsError("class_weights is not for regression.")
    for name, direction in settings.monotone:
        if schema.feature(name).kind == "category" or direction not in (1, -1):
            raise SettingsError(f"monotone needs an ordered feature and 1 or -1, for {name!r}.")


def _with_typed_classes(settings: Settings, schema: Schema) -> Settings:
    if not isinstance(settings.class_weights, tuple):
        return settings
    classes = {label: label for label in schema.classes}
    pairs = []
    for label, weight in settings.class_weights:
        if label not in classes:
            raise SettingsError(f"There is no class {label!r}. {suggestion(label, classes)}")
        pairs.append((classes[label], real_number(f"The weight of {label!r}", weight)))
    return attrs.evolve(settings, class_weights=tuple(pairs))
