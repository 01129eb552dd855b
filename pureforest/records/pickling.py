"""A model's pickle: its fields, behind the number of their layout.

A field may be added at the end of a record, with a default. Any other change to what a model holds
takes a new `PICKLE_FORMAT`, and must leave the calls that earlier pickles make working.
"""

from typing import Any

from pureforest.errors import FormatError
from pureforest.records.schema import reduce_to_fields

PICKLE_FORMAT = 2


class _Format:
    """It unpickles first, so a newer layout is refused before any part of it is looked up."""

    def __reduce__(self) -> tuple[Any, ...]:
        return checked_format, (PICKLE_FORMAT,)


_FORMAT = _Format()


def checked_format(number: int) -> int:
    if number > PICKLE_FORMAT:
        raise FormatError(
            f"This model has pickle format {number}, which is newer than format {PICKLE_FORMAT}, "
            "the last that this pureforest reads. Upgrade pureforest, or save the model as JSON "
            "where it was made, with pureforest.save."
        )
    return number


def reduce_model(model: Any) -> tuple[Any, ...]:
    kind, fields = reduce_to_fields(model)
    return restored, (_FORMAT, kind, *fields)


def restored(_format: object, kind: type, *fields: Any) -> Any:
    return kind(*fields)
