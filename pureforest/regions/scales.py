"""The values that an ordered feature can take, as the floats that trees compare.

A number is any float, infinities included. A time is a whole number of microseconds within what
Python's types can hold. That goes for a date too, since a date feature accepts any timestamp.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from math import inf, isfinite, nextafter

import numpy as np

from pureforest.records.schema import Feature
from pureforest.records.values import MICROSECONDS_PER_DAY, TIME_RANGES, Ordered, to_number
from pureforest.runtime.arrays import Flags, Floats

EXTREMES = TIME_RANGES | {"number": (-inf, inf), "time": (0.0, to_number(time.max))}
# A day, an hour, a minute and a second.
TIME_UNITS = (MICROSECONDS_PER_DAY, 3_600_000_000, 60_000_000, 1_000_000)


def kind_of(feature: Feature) -> str:
    return f"{feature.kind} with a time zone" if feature.zone else feature.kind


def following(feature: Feature, number: float) -> float:
    """The next value up.

    >>> following(Feature("x"), 1.0), following(Feature("wait", "duration"), 1.0)
    (1.0000000000000002, 2.0)
    """
    after = nextafter(number, inf) + 0.0
    return after if feature.kind == "number" else max(after, number + 1)


def all_following(numbers: Floats, whole: Flags) -> Floats:
    """`following` for many numbers, of which those flagged `whole` are times."""
    with np.errstate(over="ignore", under="ignore"):
        after = np.nextafter(numbers, inf)
    return np.where(whole, np.maximum(after, numbers + 1), after)


def preceding(feature: Feature, number: float) -> float:
    """The next value down."""
    return -following(feature, -number) + 0.0


def value_of(feature: Feature, number: float) -> Ordered:
    """The value that a row would hold: `Feature.value`, but exact for every number on the scale."""
    if feature.kind == "number":
        return number
    # The greatest value of these two types rounds up to a float that the type cannot hold.
    if feature.kind == "duration" and number == EXTREMES["duration"][1]:
        return timedelta.max
    if feature.kind in ("date", "timestamp") and number == EXTREMES["timestamp"][1]:
        return datetime.max.replace(tzinfo=UTC if feature.zone else None)
    if feature.kind == "date" and number % MICROSECONDS_PER_DAY:
        return Feature(feature.name, "timestamp").value(number)
    return feature.value(number)


def roundings(feature: Feature, number: float) -> Iterator[float]:
    """Round values on both sides of a number, the roundest first, and last the number itself."""
    if feature.kind != "number":
        for unit in TIME_UNITS:
            yield from (number // unit * unit, (number // unit + 1) * unit)
    elif isfinite(number):
        for digits in range(16):
            rounded, step = round(number, digits) + 0.0, 10.0**-digits
            yield from (rounded, round(rounded + step, digits), round(rounded - step, digits))
    yield number
