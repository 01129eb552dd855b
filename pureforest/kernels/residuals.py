"""Add up a regression's errors without rounding, as Neal's superaccumulators do.

A value is cut into two halves of its digits, and each is added to a cell that only values of about
the same exponent share. So every sum fits a float, for up to `MOST_ROWS` rows.
"""

import numpy as np

from pureforest.kernels.growth.criteria import POISSON, row_loss
from pureforest.runtime.arrays import Floats, at
from pureforest.runtime.compiling import Kernel, inlined

N_SUMS = 6
WEIGHTS, DISTANCES, SQUARES, SQUARED_ERRORS, ABSOLUTE_ERRORS, LOSSES = range(N_SUMS)
N_CELLS, MOST_ROWS = 512, 1 << 18
_LEADING_HALF = -1 << 26


@Kernel
def add_residuals(
    actual: Floats, predicted: Floats, weights: Floats, origin: float, cells: Floats
) -> tuple[int, bool]:
    """Add to a row of `cells` for each sum. Distances are the target's, from `origin`.

    Give the row with the worst error, and whether the Poisson losses are defined.
    """
    worst, worst_error, are_counts = 0, -1.0, True
    for row in range(len(actual)):
        weight = weights[row]
        if weight > 0:
            error, distance = abs(actual[row] - predicted[row]), actual[row] - origin
            _add(cells, WEIGHTS, weight)
            _add(cells, DISTANCES, weight * distance)
            _add(cells, SQUARES, weight * distance * distance)
            _add(cells, SQUARED_ERRORS, weight * error * error)
            _add(cells, ABSOLUTE_ERRORS, weight * error)
            are_counts = are_counts and actual[row] >= 0 and predicted[row] >= 0
            if are_counts:
                _add(cells, LOSSES, weight * row_loss(POISSON, actual[row], predicted[row]))
            if error > worst_error:
                worst, worst_error = row, error
    return worst, are_counts


@inlined
def _add(cells: Floats, which: int, value: float) -> None:
    bits = np.float64(value).view(np.int64)
    leading = np.int64(bits & _LEADING_HALF).view(np.float64)
    cell = (bits >> 54) & (N_CELLS - 2)  # The exponent's top eight bits, doubled.
    cells[which, at(cell)] += leading
    if leading != value:
        cells[which, at(cell + 1)] += value - leading
