"""The weight that each training row carried in a tree."""

import numpy as np

from pureforest.kernels.arrays import Floats, Ints, positive
from pureforest.records.dataset import Dataset
from pureforest.records.settings import Sample, Settings


def training_weights(data: Dataset, settings: Settings | None) -> Floats:
    """Row weights times class weights, times the row's count in a forest's bootstrap sample."""
    if settings is None:
        return data.weights
    weights = data.weights
    if settings.class_weights is not None:
        weights = weights * _class_factors(data, settings)[data.target]
    if settings.sample is not None:
        weights = weights * bootstrap_counts(weights, settings.sample)
    return weights


def bootstrap_counts(weights: Floats, sample: Sample) -> Ints:
    """How often each row is drawn, in as many draws as there are rows with any weight."""
    eligible = positive(weights)
    # The raw stream is the one that NumPy promises never to change.
    bits = np.random.PCG64([sample.seed, sample.position]).random_raw(len(eligible))
    bits >>= np.uint64(32)
    bits *= np.uint64(len(eligible))
    bits >>= np.uint64(32)
    draws = bits.view(np.int64)
    return np.bincount(
        draws if len(eligible) == len(weights) else eligible[draws], None, len(weights)
    )


def class_totals(data: Dataset) -> Floats:
    """Each class's weight, added smallest first so that row order cannot change the rounding."""
    order = np.argsort(data.weights)
    totals = np.bincount(data.target[order], data.weights[order], len(data.schema.classes))
    return totals.astype(np.float64, copy=False)


def _class_factors(data: Dataset, settings: Settings) -> Floats:
    if settings.class_weights == "balanced":
        totals = class_totals(data)
        share = totals.sum() / np.count_nonzero(totals)
        factors: Floats = np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)
        return factors
    given = dict(settings.class_weights or ())
    return np.array([given.get(label, 1.0) for label in data.schema.classes])
