"""Stratified parts of a dataset.

The rows are shuffled, lined up class by class, and dealt out in turn, so that every part gets its
share of each class to within a row. A numeric target is cut into quantiles to stand for classes.
"""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np

from pureforest.errors import SettingsError, whole_number
from pureforest.kernels.arrays import Array, Flags, Ints
from pureforest.kernels.ranking import Ranked, dense_ranks
from pureforest.pipeline import verb
from pureforest.records.dataset import Dataset
from pureforest.tables.datasets import as_dataset
from pureforest.tables.scalars import EXACT_INTEGERS

_MOST_QUANTILES = 10
_LEAST_ROWS_PER_QUANTILE = 20


@verb
def holdout(data: Any, /, *, test_size: float = 0.2, seed: int = 0) -> tuple[Dataset, Dataset]:
    """Split the rows into `(train, test)`, each with its share of every class.

    `test_size` is a share of the rows, between 0 and 1, or a whole number of them.

    >>> train, test = holdout([[x, x % 2] for x in range(10)], test_size=0.2)
    >>> len(train), len(test)
    (8, 2)
    """
    data = as_dataset(data)
    n_rows, n_test = len(data), _test_rows(test_size, len(data))
    order = _lined_up(data, np.arange(n_rows), seed)
    in_test = np.zeros(n_rows, bool)
    # The middle row of each of `n_test` equal stretches of the line.
    in_test[order[(2 * np.arange(n_test) + 1) * n_rows // (2 * n_test)]] = True
    return _parts(data, in_test)


@verb
def folds(data: Any, /, *, k: int = 5, seed: int = 0) -> tuple[tuple[Dataset, Dataset], ...]:
    """`k` pairs `(train, test)`, stratified, whose test parts hold every row once.

    >>> [(len(train), len(test)) for train, test in folds([[x, x % 2] for x in range(7)], k=3)]
    [(4, 3), (5, 2), (5, 2)]
    """
    data = as_dataset(data)
    numbers = fold_numbers(data, k, seed)
    return tuple(_parts(data, numbers == fold) for fold in range(k))


def fold_numbers(data: Dataset, k: int, seed: int, canonical: bool = False) -> Ints:
    """Each row's fold. If `canonical`, what each fold holds does not depend on the rows' order."""
    k = whole_number("k", k, least=2)
    if k > len(data):
        raise SettingsError(f"k={k} folds need as many rows, but there are only {len(data)}.")
    rows = _canonical_order(data) if canonical else np.arange(len(data))
    numbers = np.empty(len(data), np.int64)
    numbers[_lined_up(data, rows, seed)] = np.arange(len(data)) % k
    return numbers


def _test_rows(test_size: object, n_rows: int) -> int:
    if isinstance(test_size, Integral) and not isinstance(test_size, bool):
        if 0 < int(test_size) < n_rows:
            return int(test_size)
    elif isinstance(test_size, Real) and 0 < float(test_size) < 1 and n_rows > 1:
        return min(max(round(float(test_size) * n_rows), 1), n_rows - 1)
    raise SettingsError(
        f"test_size must be a share between 0 and 1, or a whole number of rows, that leaves a row "
        f"on each side; got {test_size!r} for {n_rows:,} rows."
    )


def _parts(data: Dataset, in_test: Flags) -> tuple[Dataset, Dataset]:
    return data.take(np.flatnonzero(~in_test)), data.take(np.flatnonzero(in_test))


def _lined_up(data: Dataset, rows: Ints, seed: int) -> Ints:
    """The rows class by class. Those of no weight go last, where they displace no other."""
    # The raw stream is the one that NumPy promises never to change.
    stream = np.random.PCG64(whole_number("seed", seed))
    weighs = data.weights[rows] > 0
    line = []
    for part in (rows[weighs], rows[~weighs]):
        shuffled = part[np.argsort(stream.random_raw(len(part)))]
        strata = _strata(data.target[shuffled], bool(data.schema.classes))
        line.append(shuffled[np.argsort(strata, kind="stable")])
    return np.concatenate(line)


def _strata(target: Array, classified: bool) -> Array:
    """Sixteen bits hold every class, and sort by radix."""
    if classified:
        return target.astype(np.uint16)
    quantiles = max(1, min(_MOST_QUANTILES, len(target) // _LEAST_ROWS_PER_QUANTILE))
    edges = np.sort(target)[np.arange(1, quantiles) * len(target) // quantiles]
    # A value on an edge, such as a very common zero, is a stratum of its own.
    return (edges.searchsorted(target) + edges.searchsorted(target, "right")).astype(np.uint16)


def _canonical_order(data: Dataset) -> Ints:
    """The rows sorted by their contents, reading only as many columns as tell them apart."""
    keys, span = np.zeros(len(data), np.int64), 1
    for ranks, levels in _ranked_contents(data):
        if span * (len(levels) + 1) >= EXACT_INTEGERS:
            distinct, keys = np.unique(keys, return_inverse=True)
            if (span := len(distinct)) == len(data):
                break
        keys = keys * (len(levels) + 1) + ranks
        span *= len(levels) + 1
    return np.argsort(keys)


def _ranked_contents(data: Dataset) -> Iterator[Ranked]:
    for feature in range(len(data.columns)):
        yield data.columns.ranks(feature), data.columns.levels(feature)
    yield from map(dense_ranks, (data.target, data.weights))
