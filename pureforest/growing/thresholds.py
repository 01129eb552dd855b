"""Place thresholds between neighbouring values: near the middle, and short when written out."""

import numpy as np

from pureforest.records.values import MICROSECONDS_PER_DAY
from pureforest.runtime.arrays import Floats, Ints

_LEEWAY = 0.01
_TIME_STEPS = (MICROSECONDS_PER_DAY, 3_600_000_000, 60_000_000, 1_000_000, 1_000)
# The powers of ten that are exact floats, and NaN for all the others.
_EXACT_POWERS = np.array([*(float(10**places) for places in range(23)), np.nan])
_FEW_VALUES, _PLACES_AT_ONCE = 500, 6


def thresholds_between(low: Floats, high: Floats, kind: str) -> Floats:
    """A finite threshold for each pair of neighbours, with `low <= threshold < high`.

    >>> thresholds_between(np.array([1.9, 0.0]), np.array([3.3, np.inf]), "number")
    array([2.6, 0. ])
    """
    with np.errstate(all="ignore"):
        middle, leeway = (low + high) / 2, (high - low) * _LEEWAY
        is_extreme = np.count_nonzero(np.isfinite(middle + leeway)) < len(middle)
        if is_extreme:
            middle = np.where(np.isinf(middle), low / 2 + high / 2, middle)
            leeway = np.where(np.isinf(leeway), high * _LEEWAY - low * _LEEWAY, leeway)
        if kind == "number":
            rounded = _fewest_places(middle, leeway)
        elif kind == "date":
            rounded = middle - middle % MICROSECONDS_PER_DAY
        else:
            rounded = _roundest_time(middle, leeway)
        thresholds = np.where((low <= rounded) & (rounded < high), rounded, low)
        if is_extreme:
            below_high = np.where(high == np.inf, 0.0, np.nextafter(high, -np.inf))
            thresholds = np.where(low == -np.inf, below_high, thresholds)
    return thresholds + 0.0


def _fewest_places(middle: Floats, leeway: Floats) -> Floats:
    rounded, least = np.rint(middle), 1
    pending = (np.abs(rounded - middle) > leeway).nonzero()[0]
    while len(pending):
        values, allowed = middle[pending], leeway[pending]
        # With few values the calls take the time, so each tries several numbers of places.
        places = np.arange(least, least + (_PLACES_AT_ONCE if len(pending) <= _FEW_VALUES else 1))
        tried = _round(values, places, allowed)
        if len(places) > 1:
            fewest = (np.abs(tried - values) <= allowed).argmax(axis=0)
            tried = tried[fewest, np.arange(len(values))]
        rounded[pending] = tried = tried.ravel()
        pending, least = pending[np.abs(tried - values) > allowed], least + len(places)
    return rounded


def _round(values: Floats, places: Ints, allowed: Floats) -> Floats:
    """A row for each of `places`: Python's exact `round`, wherever the result could be within
    `allowed` of the value."""
    scale = _EXACT_POWERS.take(places, mode="clip")[:, None]
    scaled = values * scale
    nearest: Floats = np.rint(scaled)
    # Scaling rounds too, which can tip a value that is near a half.
    error = np.abs(scaled) * 2.0**-51
    is_sure = 0.5 - np.abs(scaled - nearest) > error
    nearest /= scale
    if np.count_nonzero(is_sure) < is_sure.size:
        rows, columns = (~(is_sure | (allowed * scale + error < 0.25))).nonzero()
        nearest[rows, columns] = list(map(round, values[columns].tolist(), places[rows].tolist()))
    return nearest


def _roundest_time(middle: Floats, leeway: Floats) -> Floats:
    rounded = np.floor(middle)
    for step in reversed(_TIME_STEPS):
        tried = np.rint(middle / step) * step
        rounded = np.where(np.abs(tried - middle) <= leeway, tried, rounded)
    return rounded
