"""Which class a verb is about: the one that `label` names, or else the schema's `positive`.

With neither, the order of the classes never decides. A verb whose result is a claim or bare numbers
asks for a class, and a display, which prints the class's name, takes the rarer of two.
"""

from collections.abc import Sequence

from pureforest.errors import SettingsError, listing
from pureforest.records.schema import Schema
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array


def named_class(schema: Schema, label: Label | None, asker: str) -> Label | None:
    """The class that is named in either way, as the schema spells it."""
    if label is None:
        return schema.positive
    if not schema.classes:
        raise SettingsError(f"A regression model has no classes: use {asker} without label=.")
    return schema.classes[schema.class_position(label)]


def required_class(schema: Schema, label: Label | None, asker: str) -> Label | None:
    """`named_class`, which only regression may lack."""
    named = named_class(schema, label, asker)
    if named is None and schema.classes:
        raise SettingsError(
            f"{asker} needs label=, to say which class is meant: {listing(schema.classes)}. "
            "Or name the class of interest in dataset(..., positive=)."
        )
    return named


def shown_class(classes: Sequence[Label], named: Label | None, weights: Array) -> int | None:
    """The position of the `named` class, or else of the rarer of two by their `weights`."""
    if named is not None:
        return classes.index(named)
    return int(weights[1] <= weights[0]) if len(weights) == 2 else None
