"""What is kept of a classifier's labels: enough to give every figure, and to pool."""

from collections.abc import Sequence
from functools import cached_property
from math import fsum, prod
from typing import NamedTuple

import numpy as np
from attrs import field, frozen
from toolz import concat, unique

from pureforest.records.schema import reduce_to_fields
from pureforest.records.sums import exact_sums, rounded
from pureforest.records.values import Label, typed
from pureforest.runtime.arrays import Array, Floats, Ints, read_only

_DENSE_CELLS_PER_ROW = 4


class PairSums(NamedTuple):
    """The distinct pairs of positions that have any weight, in order, and the `terms` of each's."""

    first: Ints
    second: Ints
    terms: Floats

    @classmethod
    def of(cls, first: Array, second: Array, weights: Floats, shape: tuple[int, int]) -> "PairSums":
        """Add up weighted pairs."""
        pairs, cells, size = np.multiply(first, shape[1], dtype=np.int64), None, prod(shape)
        np.add(pairs, second, out=pairs, casting="unsafe")
        if size > len(pairs) * _DENSE_CELLS_PER_ROW:
            cells, pairs = np.unique(pairs, return_inverse=True)
            size = len(cells)
        terms = exact_sums(weights, pairs, size)
        used = np.logical_or.reduce(terms).nonzero()[0]
        cells = used if cells is None else cells[used]
        first, second = np.divmod(cells, shape[1])
        return cls(first, second, terms.take(used, axis=1))

    @classmethod
    def merged(cls, parts: Sequence["PairSums"], shape: tuple[int, int]) -> "PairSums":
        """The pairs of all the parts."""
        if len(parts) == 1:
            return parts[0]
        entries = [(part.first, part.second, term) for part in parts for term in part.terms]
        first, second, weights = map(np.concatenate, zip(*entries, strict=True))
        return cls.of(first, second, weights, shape)

    @property
    def total(self) -> float:
        return fsum(self.terms.ravel().tolist())


@frozen
class Confusion:
    """The cells of a confusion matrix that have any weight: with many classes, few do.

    `actual` and `predicted` are positions in `classes`.
    """

    classes: tuple[Label, ...] = field(eq=typed)
    new_labels: tuple[Label, ...]
    actual: Ints = field(converter=read_only, eq=np.ndarray.tobytes)
    predicted: Ints = field(converter=read_only, eq=np.ndarray.tobytes)
    weights: Floats = field(converter=read_only, eq=np.ndarray.tobytes)

    __reduce__ = reduce_to_fields

    @classmethod
    def of(
        cls,
        classes: tuple[Label, ...],
        new_labels: tuple[Label, ...],
        actual: Array,
        predicted: Array,
        weights: Floats,
    ) -> "Confusion":
        """Add up weighted pairs of class positions."""
        first, second, terms = PairSums.of(actual, predicted, weights, (len(classes),) * 2)
        return cls(classes, new_labels, first, second, rounded(terms))

    @classmethod
    def pooled(cls, parts: Sequence["Confusion"]) -> "Confusion":
        """The parts added up, matched by label."""
        classes = tuple(unique(concat(part.classes for part in parts)))
        moves = [(part.places_in(classes), part) for part in parts]
        return cls.of(
            classes,
            tuple(unique(concat(part.new_labels for part in parts))),
            np.concatenate([moved[part.actual] for moved, part in moves]),
            np.concatenate([moved[part.predicted] for moved, part in moves]),
            np.concatenate([part.weights for part in parts]),
        )

    def places_in(self, classes: Sequence[Label]) -> Ints:
        """The position of each of its own classes among these."""
        places = {label: place for place, label in enumerate(classes)}
        return np.array([places[label] for label in self.classes])

    @cached_property
    def matrix(self) -> Floats:
        matrix = np.zeros((len(self.classes), len(self.classes)))
        matrix[self.actual, self.predicted] = self.weights
        return read_only(matrix)

    @property
    def hits(self) -> Floats:
        """Each cell's weight if it is on the diagonal, else 0."""
        return np.where(self.actual == self.predicted, self.weights, 0.0)

    def totals(self, side: Ints) -> Array:
        """The weight of each class, as `actual` or as `predicted`."""
        return np.bincount(side, self.weights, len(self.classes))

    def hit_rates(self, side: Ints) -> Floats:
        """The share of each of `totals(side)` that is right; NaN where there is none."""
        totals = self.totals(side)
        rates = np.full(len(totals), np.nan)
        np.divide(np.bincount(side, self.hits, len(totals)), totals, out=rates, where=totals > 0)
        return rates

    @property
    def f1(self) -> Floats:
        """Each class's harmonic mean of precision and recall; NaN if it has neither."""
        both = self.totals(self.actual) + self.totals(self.predicted)
        hits, scores = np.bincount(self.actual, self.hits, len(both)), np.full(len(both), np.nan)
        np.divide(2 * hits, both, out=scores, where=both > 0)
        return scores


def weighted_mean(values: Array, weights: Floats) -> float:
    """Not a dot product, whose rounding depends on the machine and its threads."""
    return float((values * weights).sum() / weights.sum())
