"""A float32 counts as the decimal that it prints as: 0.2, not 0.20000000298.

That is the shortest decimal that rounds back to it. Let 10^k be the greatest power of ten within
the gap between neighbouring floats. At most one multiple of 10^(k+1) rounds back to a float, and
is then the shortest; failing that, the nearest multiple of 10^k is. Powers up to 10^22 are exact
in float64, so one division gives what parsing the digits would. The few other cells are printed.
"""

from functools import cache
from typing import Any

import numpy as np

from pureforest.runtime.arrays import Array, Floats

# A float16 keeps its binary value. Its decimal is too far from that for another library's
# thresholds, and no nearer to what was measured: 8208 would count as 8210.
NARROW_FLOATS = frozenset({np.float32})

_EXACT_POWERS = 22
# Up to this power of ten, its product with a float32 is exact in float64.
_EXACT_PRODUCTS = 1e12
_QUICKER_TO_PRINT = 16
# The temporary arrays of more cells would each be fresh pages.
_AT_ONCE = 8192


def decimal(number: Any) -> float:
    """`float(str(number))`, whatever NumPy's print options are."""
    return float(np.format_float_scientific(number))


def widened(array: Array) -> Array:
    """An array of narrow floats as their decimals in float64, and any other as it is.

    >>> widened(np.float32([0.2, 123456792])).tolist()
    [0.2, 123456790.0]
    """
    if array.dtype.type not in NARROW_FLOATS:
        return array
    narrow = np.ascontiguousarray(array, array.dtype.type).ravel()
    if len(narrow) <= _QUICKER_TO_PRINT:
        return np.array(list(map(decimal, narrow))).reshape(array.shape)
    decimals = np.empty(len(narrow))
    with np.errstate(all="ignore"):
        for at in range(0, len(narrow), _AT_ONCE):
            decimals[at : at + _AT_ONCE] = _decimals(narrow[at : at + _AT_ONCE])
    return decimals.reshape(array.shape)


def float32_thresholds(thresholds: Floats) -> Array:
    """For each threshold, the greatest float32 whose decimal is at most that."""
    with np.errstate(all="ignore"):
        found = np.nextafter(thresholds.astype(np.float32), np.inf)
        for _ in range(2):
            found = np.where(widened(found) > thresholds, np.nextafter(found, -np.inf), found)
    return found


def _decimals(narrow: Array) -> Floats:
    """Most cells need only exact products."""
    up = _exact_scales().take(narrow.view(np.uint32) >> np.finfo(np.float32).nmant)
    scaled = narrow * up
    digits, fewer = np.rint(scaled), np.rint(scaled * 0.1) * 10
    digits += (fewer - digits) * ((fewer / up).astype(np.float32) == narrow)
    decimals: Floats = digits / up
    if len(rest := (decimals.astype(np.float32) != narrow).nonzero()[0]):
        decimals[rest] = _any_decimals(narrow[rest])
    return decimals


@cache
def _exact_scales() -> Floats:
    up, down = _scales()
    return np.where((up > _EXACT_PRODUCTS) | (down != 1), np.nan, up)


def _any_decimals(narrow: Array) -> Floats:
    exponents = (narrow.view(np.uint32) >> np.finfo(np.float32).nmant).astype(np.intp)
    up, down = (powers.take(exponents) for powers in _scales())
    scaled = narrow * up / down
    digits, fewer = np.rint(scaled), np.rint(scaled / 10) * 10
    # A tie between two last digits may be the doing of an inexact product.
    tied = (np.abs(scaled - digits) == 0.5) & ((up > _EXACT_PRODUCTS) | (down > 1))
    digits += (fewer - digits) * ((fewer * down / up).astype(np.float32) == narrow)
    decimals: Floats = digits * down / up
    doubtful = np.flatnonzero((tied | (decimals.astype(np.float32) != narrow)) & (narrow == narrow))
    decimals[doubtful] = list(map(decimal, narrow[doubtful]))
    return decimals


@cache
def _scales() -> tuple[Floats, Floats]:
    """For each sign and exponent, 10^-k as a numerator and a denominator."""
    bits = np.finfo(np.float32)
    gaps = np.arange(2**bits.nexp).clip(min=1) - 1 + bits.minexp - bits.nmant
    k = np.tile(np.floor(gaps * np.log10(2)).astype(np.int64), 2)
    # With no exact power, a tiny cell comes out as 0 and a huge one as NaN. Both get printed.
    powers = np.array([*(float(10**each) for each in range(_EXACT_POWERS + 1)), np.nan])
    up = np.where(k < -_EXACT_POWERS, 1.0, powers.take(-k, mode="clip"))
    return up, powers.take(k, mode="clip")
