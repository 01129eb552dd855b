"""One cell, whatever library it came from, as one of a few plain types."""

import sys
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from enum import Enum
from math import inf
from numbers import Complex, Integral, Number, Real
from types import NoneType
from typing import Any, Literal

import numpy as np
from attrs import frozen

from pureforest.kernels.decimals import NARROW_FLOATS, decimal
from pureforest.records.values import MICROSECONDS_PER_DAY, Label, from_number, spelled
from pureforest.runtime.arrays import Array

TimeKind = Literal["timestamp", "time", "duration"]

# Up to here float64 holds every integer.
EXACT_INTEGERS = 2**53
MINUS_SIGN = "\N{MINUS SIGN}"

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@frozen(repr=False)
class TimeValue:
    """Any value to do with time, held exactly. A date is a timestamp at midnight, with no zone."""

    kind: TimeKind
    nanoseconds: int
    zone: str | None = None

    @property
    def number(self) -> float:
        """The whole microseconds that trees compare."""
        return float(self.nanoseconds // 1000)

    def __repr__(self) -> str:
        is_date = self.kind == "timestamp" and not (self.zone or self.number % MICROSECONDS_PER_DAY)
        try:
            value = from_number(self.number, "date" if is_date else self.kind, bool(self.zone))
        except OverflowError:
            return f"a {self.kind} of {self.number / 1e6:g} seconds"
        return spelled(value)


Cell = Label | TimeValue | None
CELL_TYPES = frozenset({bool, int, float, str, TimeValue, NoneType})


def canonical(value: Any) -> Any:
    """The value as a `Cell`, with `None` for every kind of missing. Others come back unchanged.

    >>> canonical(np.float32("nan")), canonical(np.int8(3)), canonical(date(2024, 2, 29))
    (None, 3, 2024-02-29)
    """
    if type(value) in CELL_TYPES:
        return value if value == value else None
    if type(value) in NARROW_FLOATS:
        return canonical(decimal(value))
    if isinstance(value, Enum):
        return canonical(value.value) if isinstance(value, str | Number) else value.name
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        ticks, nanoseconds = ticks_of(np.asarray(value))
        kind: TimeKind = "timestamp" if isinstance(value, np.datetime64) else "duration"
        return None if np.isnat(value) else TimeValue(kind, int(ticks) * nanoseconds)
    if isinstance(value, date | time | timedelta):
        return _time_value(value) if value == value else None
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return canonical(float(value))
    if isinstance(value, Number) and not isinstance(value, Complex):
        return read_number(str(value))  # A Decimal.
    return _library_scalar(value)


def _library_scalar(value: Any) -> Any:
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA:
            return None
        if isinstance(value, pandas.Period):
            return _time_value(value.start_time)
        if isinstance(value, pandas.Interval):
            return str(value)
    if is_from(value, "uuid", "UUID"):
        return str(value)
    if is_from(value, "pyarrow", "FloatScalar", "HalfFloatScalar") and value.is_valid:
        return canonical(np.dtype(f"f{value.type.byte_width}").type(value.as_py()))
    if is_from(value, "pyarrow", "Scalar"):
        return canonical(value.as_py())
    return None if value is np.ma.masked else value


def is_float32(kind: type) -> bool:
    """Whether this is NumPy's or Arrow's type for one such cell."""
    return kind is np.float32 or kind.__name__ == "FloatScalar"


def in_binary(value: Any) -> Any:
    """A float32 as the float of its binary value, and any other value as it is."""
    if not is_float32(type(value)):
        return value
    return float(value) if isinstance(value, np.float32) else value.as_py()


def is_from(value: object, module: str, *classes: str) -> bool:
    """`isinstance` for the classes of a library, without importing it."""
    if library := sys.modules.get(module):
        for name in classes:
            if isinstance(value, getattr(library, name, ())):
                return True
    return False


def _time_value(value: date | time | timedelta) -> TimeValue:
    if isinstance(value, timedelta):
        seconds = value.days * 86_400 + value.seconds
        microseconds = seconds * 10**6 + value.microseconds
        return TimeValue("duration", microseconds * 1000 + getattr(value, "nanoseconds", 0))
    if isinstance(value, time):
        seconds = value.hour * 3600 + value.minute * 60 + value.second
        return TimeValue("time", (seconds * 10**6 + value.microsecond) * 1000)
    elapsed = (value.toordinal() - date(1970, 1, 1).toordinal()) * MICROSECONDS_PER_DAY * 1000
    if not isinstance(value, datetime):
        return TimeValue("timestamp", elapsed)
    elapsed += _time_value(value.time()).nanoseconds + getattr(value, "nanosecond", 0)
    if (offset := value.utcoffset()) is None:
        return TimeValue("timestamp", elapsed)
    return TimeValue(
        "timestamp", elapsed - _time_value(offset).nanoseconds, zone_name(value.tzinfo)
    )


def zone_name(zone: tzinfo | str | None) -> str | None:
    """A zone's name in the tz database, or its fixed offset, or else "UTC"."""
    if isinstance(zone, tzinfo):
        offset = time(tzinfo=zone).isoformat().removeprefix("00:00:00")
        zone = getattr(zone, "key", None) or getattr(zone, "zone", None) or offset
    return "UTC" if zone in ("", "+00:00", "utc", "Etc/UTC") else zone


def ticks_of(times: Array) -> tuple[Array, int]:
    """NumPy times as int64, and the nanoseconds that each unit of those stands for."""
    unit, _ = np.datetime_data(times.dtype)
    if unit not in _NANOSECONDS:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = times.astype(f"{times.dtype.char}8[{unit}]", copy=False).view(np.int64)
    return ticks, _NANOSECONDS[unit]


def read_number(text: str) -> int | float | None:
    """The number that a text spells, if any. Integers stay exact.

    >>> read_number(" 2 "), read_number("2e-1"), read_number("1_000"), read_number("nan")
    (2, 0.2, None, None)
    """
    try:
        number = float(text := text.replace(MINUS_SIGN, "-"))
    except ValueError:
        return None
    if number != number or "_" in text:
        return None
    if number.is_integer() and "." not in text:
        with suppress(ValueError):
            return int(text)
    return number


def as_number(cell: Any) -> Any:
    """Text as the number that it spells, or else `None`; any other cell as it is."""
    return read_number(cell) if isinstance(cell, str) else cell


def read_time(text: str, kind: str) -> TimeValue | None:
    """The date, timestamp or time of day that a text spells in ISO 8601, if any."""
    try:
        return _time_value((time if kind == "time" else datetime).fromisoformat(text.strip()))
    except ValueError:
        return None


def to_float(number: float) -> float:
    """`float`, but an integer too large for one is infinite."""
    try:
        return float(number)
    except OverflowError:
        return inf if number > 0 else -inf


def as_label(cell: Label | TimeValue) -> Label:
    """A cell as a category: a time is its text, and a whole float is an integer."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**64:
        return int(cell)
    return repr(cell) if isinstance(cell, TimeValue) else cell
