"""The summaries and impurities of a tree's nodes, in as little room as keeps every bit."""

from typing import NamedTuple

import numpy as np

from pureforest.records.table import MEAN, N_MOMENTS, VARIANCE, WEIGHT
from pureforest.runtime.arrays import Array, Floats, read_only

_HEAVIEST_LIGHT = float(np.iinfo(np.uint16).max)


class ByNode(NamedTuple):
    """A row and a number for each node. Rows of whole numbers are kept as narrow integers.

    `weights` and `means` are for regression.
    """

    summary: Array
    impurity: Floats

    @property
    def weights(self) -> Floats:
        return self.summary[:, WEIGHT].astype(np.float64, copy=False)

    @property
    def means(self) -> Array:
        return self.summary[:, MEAN]

    def first(self, size: int) -> "ByNode":
        return ByNode(self.summary[:size], self.impurity[:size])


class ByMoment(NamedTuple):
    """Moments whose variance is also the impurity, column by column.

    Weights fall from the root down, so those after the first few are mostly small whole numbers.
    A bit for each node says whether it has any variance, which the leaves of a full tree lack.
    """

    heavy_weights: Floats
    light_weights: Array
    means: Floats
    has_variance: Array
    nonzero_variances: Floats

    @property
    def weights(self) -> Floats:
        return np.concatenate([self.heavy_weights, self.light_weights])

    @property
    def summary(self) -> Floats:
        return self.first(len(self.means)).summary

    @property
    def impurity(self) -> Floats:
        return self._variances(len(self.means))

    def first(self, size: int) -> ByNode:
        summary, variances = np.empty((size, N_MOMENTS)), self._variances(size)
        heavy = self.heavy_weights[:size]
        summary[: len(heavy), WEIGHT] = heavy
        summary[len(heavy) :, WEIGHT] = self.light_weights[: size - len(heavy)]
        summary[:, MEAN], summary[:, VARIANCE] = self.means[:size], variances
        return ByNode(read_only(summary), variances)

    def _variances(self, size: int) -> Floats:
        nodes = np.unpackbits(self.has_variance, count=size).view(bool).nonzero()[0]
        variances = np.zeros(size)
        variances[nodes] = self.nonzero_variances[: len(nodes)]
        return read_only(variances)


PackedEvidence = ByNode | ByMoment


def pack_evidence(summary: Array, impurity: Floats) -> PackedEvidence:
    """The form follows from the numbers alone. Adding 0.0 copies, and turns -0.0 into 0.0."""
    rows = _narrowed(summary)
    if rows is None:
        if summary.shape[1] == N_MOMENTS and not np.count_nonzero(summary[:, VARIANCE] != impurity):
            return _by_moment(summary[:, WEIGHT], summary[:, MEAN], impurity)
        rows = np.add(summary, 0.0, order="C")
    return ByNode(read_only(rows), read_only(impurity + 0.0))


def _narrowed(summary: Array) -> Array | None:
    if summary.item(0, -1) % 1:  # The root's variance settles it for nearly all moments.
        return None
    most, is_unsigned = summary.max(), summary.dtype.kind == "u"
    if not (most < 2**32 and (is_unsigned or summary.min() >= 0)):
        return None
    narrow = summary.astype(np.uint16 if most < 2**16 else np.uint32, order="C")
    return narrow if is_unsigned or not np.count_nonzero(narrow != summary) else None


def _by_moment(weights: Floats, means: Floats, variances: Floats) -> ByMoment:
    light = np.fmin(weights, _HEAVIEST_LIGHT).astype(np.uint16)
    misfits = (light != weights).nonzero()[0]
    n_heavy = misfits.item(-1) + 1 if len(misfits) else 0
    has_variance = variances != 0
    columns: tuple[Array, ...] = (
        weights[:n_heavy] + 0.0,
        light[n_heavy:].copy(),
        means + 0.0,
        np.packbits(has_variance),
        variances.compress(has_variance),
    )
    return ByMoment(*map(read_only, columns))
