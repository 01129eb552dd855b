"""Labels and ordered values: how they sort, print, and turn into the floats that trees compare."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np

from pureforest.kernels.decimals import NARROW_FLOATS, decimal

Label = bool | int | float | str
Ordered = float | date | datetime | time | timedelta

MICROSECONDS_PER_DAY = 86_400_000_000
_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)

_are_plain = frozenset({bool, int, float, str}).issuperset


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value it stands for; anything else as it is."""
    if not isinstance(value, np.generic):
        return value
    if type(value) in NARROW_FLOATS:
        return decimal(value)
    if isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] != "D":
        return value.astype("datetime64[us]").item()
    if isinstance(value, np.timedelta64):
        return value.astype("timedelta64[us]").item()
    return value.item()


def labels(values: Iterable[Any]) -> tuple[Label, ...]:
    """The values as a tuple of plain Python ones."""
    given = tuple(values)
    return given if not given or _are_plain(map(type, given)) else (*map(plain, given),)


def label_order(label: Label) -> tuple[bool, Label]:
    """The sort key of labels: numbers, then text."""
    return isinstance(label, str), label


def typed(values: tuple[Label, ...]) -> tuple[tuple[Label, ...], tuple[type, ...]]:
    """An equality key under which 1, 1.0 and True differ."""
    return values, tuple(map(type, values))


def to_number(value: Ordered) -> float:
    """The float that stands for a value: whole microseconds, for anything to do with time.

    >>> to_number(date(1970, 1, 2)), to_number(time(0, 0, 1))
    (86400000000.0, 1000000.0)
    """
    if isinstance(value, datetime):
        value = value - (_EPOCH if value.utcoffset() is None else _EPOCH_UTC)
    elif isinstance(value, date):
        value = value - _EPOCH.date()
    elif isinstance(value, time):
        value = datetime.combine(_EPOCH, value, tzinfo=None) - _EPOCH
    return float(value // _MICROSECOND if isinstance(value, timedelta) else value)


# The least and greatest number of each kind of time. The greatest is just past what Python's type
# holds: its last value rounds up to that as a float, and databases end a day with 24:00.
TIME_RANGES = {
    "date": (to_number(datetime.min), to_number(datetime.max)),
    "timestamp": (to_number(datetime.min), to_number(datetime.max)),
    "time": (0.0, float(MICROSECONDS_PER_DAY)),
    "duration": (to_number(timedelta.min), to_number(timedelta.max)),
}


def from_number(number: float, kind: str, zoned: bool = False) -> Ordered:
    """The inverse of `to_number` for a feature of this kind. Zoned timestamps come back in UTC."""
    if kind == "number":
        return number
    elapsed = int(number) * _MICROSECOND
    if kind == "duration":
        return elapsed
    timestamp = (_EPOCH_UTC if zoned else _EPOCH) + elapsed
    if kind == "timestamp":
        return timestamp
    return timestamp.date() if kind == "date" else timestamp.time()


def spelled(value: object) -> str:
    """A value as people write it, and exactly.

    >>> spelled(2.0), spelled(0.1), spelled(date(2024, 2, 29)), spelled(timedelta(hours=-1))
    ('2', '0.1', '2024-02-29', '-1:00:00')
    """
    if type(value) is str:
        return value
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, timedelta) and value < timedelta(0):
        return f"-{-value}" if value > timedelta(days=-1) else f"-({-value})"
    return str(value)


def counted(number: int, one: str, many: str | None = None) -> str:
    """A number and its noun.

    >>> counted(1, "row"), counted(1200, "leaf", "leaves")
    ('1 row', '1,200 leaves')
    """
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"
