"""What is kept of a regression's answers: enough to give every figure, and to pool."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from attrs import field, frozen

from pureforest.evaluation.metrics import weighted_mean
from pureforest.evaluation.uncertainty import require_weight
from pureforest.kernels.residuals import MOST_ROWS, N_CELLS, N_SUMS, add_residuals
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Boosted, Model, trees_of
from pureforest.records.pooling import pooled
from pureforest.records.schema import reduce_to_fields
from pureforest.records.sums import added, rounded, spread_about
from pureforest.runtime.arrays import Floats, Ints, positive, read_only
from pureforest.runtime.threads import thread_count, threaded_map

_STEPS_PER_ROW = 40
_ROWS_AT_ONCE = MOST_ROWS // 4
_MOST_POINTS = 2_000
_GOLDEN_STEPS = np.sort(np.arange(1, _MOST_POINTS) * (5**0.5 - 1) / 2 % 1)


class ErrorSums(NamedTuple):
    """The `terms` of the kernel's sums over some rows, which add up exactly with other rows'.

    `points` has a prediction, its residual and the weight that it stands for, for some of the rows.
    """

    n_rows: int
    terms: Floats
    are_counts: bool
    points: Floats

    @classmethod
    def of(cls, actual: Floats, predicted: Floats, weights: Floats, origin: float) -> "ErrorSums":
        """Sum up weighted pairs of numbers, with the target measured from `origin`."""
        columns = [read_only(np.ascontiguousarray(each)) for each in (actual, predicted, weights)]
        add = add_residuals.sized(_STEPS_PER_ROW * len(actual))

        def summed(first: int) -> tuple[Floats, int, bool]:
            cells, rows = np.zeros((N_SUMS, N_CELLS)), slice(first, first + _ROWS_AT_ONCE)
            with np.errstate(over="ignore"):
                worst, are_counts = add(
                    columns[0][rows], columns[1][rows], columns[2][rows], origin, cells
                )
            return cells.T[cells.any(axis=0)], first + worst, are_counts

        firsts = range(0, len(actual), _ROWS_AT_ONCE)
        threads = thread_count() if len(firsts) > 1 else 1
        terms, worst, are_counts = zip(*threaded_map(summed, firsts, threads), strict=True)
        worst_of_all = max(worst, key=lambda at: (weights[at] > 0, abs(actual[at] - predicted[at])))
        rows, stood_for = _rows_to_draw(weights, worst_of_all)
        points = np.column_stack([predicted[rows], actual[rows] - predicted[rows], stood_for])
        return cls(len(actual), np.concatenate(terms), all(are_counts), points)

    @classmethod
    def merged(cls, parts: Sequence["ErrorSums"]) -> "ErrorSums":
        """The sums of all the parts' rows, which were measured from one origin."""
        n_rows, terms, are_counts, drawn = zip(*parts, strict=True)
        points = np.concatenate(drawn)
        if len(points):
            rows, stood_for = _rows_to_draw(points[:, 2], int(np.abs(points[:, 1]).argmax()))
            points = np.column_stack([points[rows, :2], stood_for])
        return cls(sum(n_rows), added(terms), all(are_counts), points)


def _rows_to_draw(weights: Floats, worst: int) -> tuple[Ints, Floats]:
    """All that have weight; or of many, the worst and a sample by weight that has no period."""
    if len(weights) > _MOST_POINTS and weights.min() == weights.max() > 0:
        total, rows = weights[0] * len(weights), (_GOLDEN_STEPS * len(weights)).astype(np.int64)
    elif np.count_nonzero(weights) > _MOST_POINTS:
        ends = weights.cumsum()
        total, rows = ends[-1], ends.searchsorted(_GOLDEN_STEPS * ends[-1])
    else:
        return positive(weights), weights[weights > 0]
    rows, times = np.unique(np.append(rows, worst), return_counts=True)
    return rows, times * (total / _MOST_POINTS)


@frozen
class Residuals:
    """Weighted means of the squared and absolute errors and of the Poisson deviances, and the
    target's mean and variance. The deviance is `None` for a negative target or prediction.

    `points` has a prediction and its residual for some of the rows, to draw.
    """

    squared: float
    absolute: float
    mean: float
    variance: float
    deviance: float | None
    points: Floats = field(converter=read_only, eq=False)

    __reduce__ = reduce_to_fields

    @classmethod
    def pooled(cls, parts: Sequence["Residuals"], weights: Floats) -> "Residuals":
        """The residuals of all the parts' rows together, given the weight of each part."""
        figures = [(part.squared, part.absolute, part.mean, part.variance) for part in parts]
        squared, absolute, means, variances = np.array(figures).T
        moments = np.column_stack([weights, means - means[0], variances])
        _, mean, variance = pooled(moments, np.array([0]), classified=False)[0].tolist()
        errors = weighted_mean(squared, weights), weighted_mean(absolute, weights)
        deviances = np.array([part.deviance for part in parts])
        deviance = None if None in deviances else weighted_mean(deviances, weights)
        points = np.concatenate([part.points for part in parts])
        return cls(*errors, parts[0].mean + mean, variance, deviance, points)


def residuals_of(
    model: Model, sums_about: Callable[[float], ErrorSums]
) -> tuple[int, float, Residuals]:
    """The number of some rows, their weight and their residuals, given a way to sum them up.

    The model's own mean is nearly always close enough to the target's to measure that from.
    """
    origin = _centre(model)
    while True:
        sums = sums_about(origin)
        totals = rounded(sums.terms)
        weight, _, _, squared, absolute, losses = totals.tolist()
        require_weight(totals[:1])
        spread = spread_about(np.array([origin]), *totals[:3, None])
        origin = spread.mean.item()
        if spread.settled.item():
            break
    deviance = 2 * losses / weight if sums.are_counts else None
    figures = squared / weight, absolute / weight, origin, spread.variance.item(), deviance
    return sums.n_rows, weight, Residuals(*figures, sums.points[:, :2])


def _centre(model: Model) -> float:
    if isinstance(model, Boosted):
        return model.base[0]
    return node_estimates(trees_of(model, "evaluate")[0], np.zeros(1, np.int64)).item()
