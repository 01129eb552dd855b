"""Place thresholds between neighbouring values: near the middle, and short when written out."""

import numpy as np

from pureforest.kernels.arrays import Floats
from pureforest.records.values import MICROSECONDS_PER_DAY

_LEEWAY = 0.01
_TIME_STEPS = (MICROSECONDS_PER_DAY, 3_600_000_000, 60_000_000, 1_000_000, 1_000)
# Powers of ten are exact floats up to here.
_MOST_EXACT_PLACES = 22


def thresholds_between(low: Floats, high: Floats, kind: str) -> Floats:
    """A finite threshold for each pair of neighbours, with `low <= threshold < high`.

    >>> thresholds_between(np.array([1.9, 0.0]), np.array([3.3, np.inf]), "number")
    array([2.6, 0. ])
    """
    with np.errstate(all="ignore"):
        middle = np.where(np.isinf(low + high), low / 2 + high / 2, (low + high) / 2)
        leeway = np.where(
            np.isinf(high - low), high * _LEEWAY - low * _LEEWAY, (high - low) * _LEEWAY
        )
        if kind == "number":
            rounded = _fewest_places(middle, leeway)
        elif kind == "date":
            rounded = middle - middle % MICROSECONDS_PER_DAY
        else:
            rounded = _roundest_time(middle, leeway)
        thresholds = np.where((low <= rounded) & (rounded < high), rounded, low)
        below_high = np.where(high == np.inf, 0.0, np.nextafter(high, -np.inf))
    return np.where(low == -np.inf, below_high, thresholds) + 0.0


def _fewest_places(middle: Floats, leeway: Floats) -> Floats:
    rounded = middle.copy()
    pending = np.flatnonzero(np.isfinite(middle))
    places = 0
    while len(pending):
        values, scale = middle[pending], 10.0 ** min(places, _MOST_EXACT_PLACES)
        scaled = values * scale
        nearest = np.rint(scaled)
        tried = nearest / scale
        allowed = leeway[pending]
        # Scaling rounds too, which matters near a half and for long numbers. `round` is exact.
        off = np.abs(scaled - nearest)
        doubtful = (0.5 - off <= np.abs(scaled) * 2.0**-51) & (
            off <= 2 * allowed * scale + 2**-51 * np.abs(scaled)
        )
        for index in np.flatnonzero(doubtful | (places > _MOST_EXACT_PLACES)).tolist():
            tried[index] = round(values.item(index), places)
        done = np.abs(tried - values) <= allowed
        rounded[pending[done]] = tried[done]
        pending, places = pending[~done], places + 1
    return rounded


def _roundest_time(middle: Floats, leeway: Floats) -> Floats:
    rounded = np.floor(middle)
    for step in reversed(_TIME_STEPS):
        tried = np.rint(middle / step) * step
        rounded = np.where(np.abs(tried - middle) <= leeway, tried, rounded)
    return rounded
