"""A tree's settings in JSON. Their layout follows from the fields of `Settings`."""

from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Any, Union, cast, get_args, get_origin

import attrs
import msgspec

from pureforest.errors import FormatError, SettingsError, real_number, whole_number
from pureforest.records.options import Growth, settings_for
from pureforest.records.schema import Schema
from pureforest.records.settings import Sample, Settings
from pureforest.records.values import Label, plain
from pureforest.serialization.scalars import BigInteger, JsonLabel, Whole, as_integer, exact


def _layout(hint: Any) -> Any:
    """The type that a field of this type has in JSON."""
    if hint is int:
        return Whole | BigInteger
    if hint == Label:
        return JsonLabel
    if attrs.has(hint):
        fields = [(each.name, _layout(each.type), _default(each)) for each in attrs.fields(hint)]
        return msgspec.defstruct(
            f"{hint.__name__}Layout", fields, frozen=True, kw_only=True, forbid_unknown_fields=True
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
_WRITTEN_IF_SET = ("costs", "weighted_counts")


def write_settings(value: Any) -> Any:
    """`Settings`, or any part of them, as what the encoder takes."""
    if value is None or type(value) in (str, bool):
        return value
    if isinstance(value, Settings | Sample):
        parts = ((name, getattr(value, name)) for name in value.__match_args__)
        return {name: write_settings(x) for name, x in parts if x or name not in _WRITTEN_IF_SET}
    is_run = isinstance(value, tuple | list)
    return tuple(map(write_settings, value)) if is_run else exact(plain(value))


def settings_reader(schema: Schema, version: float) -> Callable[[Any], Settings]:
    """A reader of settings, which must be ones that `build` would take for this schema.

    In version 1, class weights were multiplied into the counts.
    """

    @cache  # The trees of a forest differ only in their sample.
    def shared(written: Any) -> Settings:
        options = attrs.asdict(msgspec.convert(_with_integers(written), Settings), recurse=False)
        row_weight, written_costs = options["row_weight"], options["costs"]
        if not real_number("row_weight", row_weight):
            raise SettingsError("row_weight must be above 0.")
        for name in ("class_weights", "monotone"):
            if isinstance(options[name], tuple):
                options[name] = dict(options[name])
        options["costs"] = {entry[:2]: entry[2] for entry in written_costs} or None
        if len(options["costs"] or ()) < len(written_costs):
            raise SettingsError("costs lists a cost twice.")
        settings = settings_for(schema, cast("Growth", options))
        weighted = options["weighted_counts"] or (version == 1 and bool(settings.class_weights))
        return attrs.evolve(settings, row_weight=row_weight, weighted_counts=weighted)

    def read(written: Any) -> Settings:
        try:
            settings = shared(msgspec.structs.replace(written, sample=None))
            return attrs.evolve(settings, sample=written.sample and _sample(written.sample))
        except SettingsError as error:
            raise FormatError(f"Its settings are not valid: {error}") from None

    return read


def _sample(written: Any) -> Sample:
    sample = msgspec.convert(_with_integers(written), Sample)
    for name, least in (("seed", 0), ("position", 0), ("max_features", 1)):
        whole_number(name, getattr(sample, name), least)
    return sample


def _with_integers(value: Any) -> Any:
    """Whole numbers as `int`: conversion makes floats of them again where a field asks for one."""
    if (integer := as_integer(value)) is not None:
        return integer
    if isinstance(value, msgspec.Struct):
        return {name: _with_integers(getattr(value, name)) for name in value.__struct_fields__}
    return tuple(map(_with_integers, value)) if isinstance(value, tuple) else value
