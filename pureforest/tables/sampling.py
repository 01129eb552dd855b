"""Stratified parts of a dataset, which keep each case whole.

The cases are shuffled, lined up class by class, and dealt out in turn, so that every part gets its
share of each class. A numeric target is cut into quantiles to stand for classes. A table of counts
is dealt as its repeated rows would be, so each part gets some of each row's weight. For a dataset
with groups or an order, see `grouping`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from pureforest.errors import SettingsError, whole_number
from pureforest.kernels.ranking import Ranked, dense_ranks
from pureforest.pipeline import verb
from pureforest.records.dataset import Dataset
from pureforest.records.values import counted
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, offsets, positive, read_only
from pureforest.tables.datasets import dataset
from pureforest.tables.grouping import forward_parts, parts_of_groups
from pureforest.tables.raw.canonical import EXACT_INTEGERS

_MOST_QUANTILES = 10
_LEAST_ROWS_PER_QUANTILE = 20

# The part that each place in a line of so many goes to.
_Pattern = Callable[[int], Ints]


class HeldOut(NamedTuple):
    """Some rows, and how much of the weight of each is held out. `unused` rows take no part."""

    rows: Ints
    weights: Floats
    unused: Ints = read_only(np.zeros(0, np.int64))

    def remaining(self, data: Dataset) -> Floats:
        """The weight of each row that is left to train on."""
        weights = data.weights.copy()
        weights[self.rows] -= self.weights
        weights[self.unused] = 0
        return weights

    def parts(self, data: Dataset) -> tuple[Dataset, Dataset]:
        """`(train, test)`."""
        return self.train(data), data.take(self.rows, self.weights)

    def train(self, data: Dataset) -> Dataset:
        remaining, stays = self.remaining(data), np.ones(len(data), bool)
        stays[self.rows], stays[self.unused] = remaining[self.rows] > 0, False
        return data.take(stays.nonzero()[0], remaining[stays])


@verb
def holdout(data: Any, /, *, test_size: float = 0.2, seed: int = 0) -> tuple[Dataset, Dataset]:
    """Split the rows into `(train, test)`, each with its share of every class.

    `test_size` is a share of the rows, between 0 and 1, or a whole number of them. Copies of a row
    stay together, and a table of counts is split as its repeated rows would be. With `groups=`
    each group stays whole, and with `order=` the test rows are the latest.

    >>> train, test = holdout([[x, x % 2] for x in range(10)], test_size=0.2)
    >>> len(train), len(test)
    (8, 2)
    """
    data = dataset(data)
    n_rows = data.cases.count if data.cases.are_counted else len(data)
    n_test, n_cases = _test_rows(test_size, n_rows), _count_to_deal(data, 2, "A holdout")
    if data.order is not None:
        shares = np.array([1 - n_test / n_rows])
        return _forward(data, data.order, shares, seed, "A holdout", least=1)[0].parts(data)
    if data.groups is not None:
        parts = _grouped(data, data.groups, np.array([n_rows - n_test, n_test], float), seed)
        return _held_out(data, parts == 0, parts == 1).parts(data)
    if data.cases.are_counted:
        quotas = [lambda sizes: np.rint(sizes * (n_test / n_rows)).astype(np.int64)]
        return next(_counts_dealt(data, np.arange(len(data)), seed, quotas)).parts(data)
    share = n_test / n_rows if isinstance(test_size, Integral) else test_size

    def pattern(size: int) -> Ints:
        chosen = round(share * size)
        chosen = min(max(chosen, 1), size - 1) if size >= n_cases else chosen
        parts = np.zeros(size, np.int64)
        # The middle of each of so many equal stretches of the line.
        parts[(2 * np.arange(chosen) + 1) * size // max(2 * chosen, 1)] = 1
        return parts

    rows = positive(_dealt(data, np.arange(len(data)), seed, pattern))
    return HeldOut(rows, data.weights[rows]).parts(data)


@verb
def folds(data: Any, /, *, k: int = 5, seed: int = 0) -> tuple[tuple[Dataset, Dataset], ...]:
    """`k` pairs `(train, test)`, stratified, whose test parts hold every case once.

    With `order=`, the rows are cut into `k + 1` stretches of time. Each but the first is tested,
    after training on those before it.

    >>> [(len(train), len(test)) for train, test in folds([[x, x % 2] for x in range(7)], k=3)]
    [(4, 3), (5, 2), (5, 2)]
    """
    data = dataset(data)
    return tuple(fold.parts(data) for fold in held_out_folds(data, k, seed))


def held_out_folds(data: Dataset, k: int, seed: int, canonical: bool = False) -> list[HeldOut]:
    """What each fold holds out. If `canonical`, that does not depend on the order of the rows,
    and a stretch of time with no group to test is passed over."""
    k = whole_number("k", k, least=2)
    subject = f"k={k} folds"
    if data.order is not None:
        shares = np.arange(1, min(k, len(data)) + 1) / (k + 1)
        return _forward(data, data.order, shares, seed, subject, least=1 if canonical else k)
    _count_to_deal(data, k, subject)
    rows = canonical_order(data) if canonical and data.groups is None else np.arange(len(data))
    if data.cases.are_counted:
        quotas = [partial(_every_kth, k, fold) for fold in range(k)]
        return list(_counts_dealt(data, rows, seed, quotas))
    if data.groups is None:
        parts = _dealt(data, rows, seed, lambda size: np.arange(size) % k)
    else:
        parts = _grouped(data, data.groups, np.ones(k), seed)
    members = (np.flatnonzero(parts == fold) for fold in range(k))
    return [HeldOut(each, data.weights[each]) for each in members]


def most_folds(data: Dataset) -> int:
    """How many folds the rows of any weight can make."""
    if data.order is None:
        return data.cases.count
    times = data.order[data.weights > 0]
    return min(len(np.unique(times)) - 1, data.cases.count)


def _held_out(data: Dataset, train: Flags, test: Flags) -> HeldOut:
    return HeldOut(np.flatnonzero(test), data.weights[test], np.flatnonzero(~(train | test)))


def _forward(
    data: Dataset, order: Ints, shares: Floats, seed: int, subject: str, least: int
) -> list[HeldOut]:
    sides = forward_parts(data, order, shares, seed, subject)
    found = [_held_out(data, train, test) for train, test in sides if test.any()]
    if len(found) < least:
        raise SettingsError(
            f"{subject} would train and test on the same group, since no other has rows by then. "
            "Ask for fewer folds or a larger test_size, or leave out groups= or order=."
        )
    return found


def _grouped(data: Dataset, groups: Ints, sizes: Floats, seed: int) -> Ints:
    weighs = data.weights > 0
    strata = _strata(data.target[weighs], bool(data.schema.classes))
    return parts_of_groups(groups, weighs, strata, sizes, seed)


def _count_to_deal(data: Dataset, least: int, subject: str) -> int:
    """The cases, those of no weight included, once they are known to be enough."""
    cases = data.cases
    if data.groups is not None and cases.count < least:
        raise SettingsError(
            f"{subject} cannot be made of only {counted(cases.count, 'group')}. "
            f"It takes {least} or more: ask for fewer folds, or give finer groups=."
        )
    count = cases.count if cases.are_counted else len(data)
    count = count if cases.of_row is None else int(cases.of_row.max()) + 1
    if count < least:
        what = "row" if cases.are_rows else "case"
        raise SettingsError(
            f"{subject} cannot be made of only {counted(count, what)}"
            f"{'' if cases.of_row is None else ': rows that are copies count once'}. "
            f"It takes {least} or more."
        )
    return count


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


def _dealt(data: Dataset, rows: Ints, seed: int, pattern: _Pattern) -> Ints:
    """Each row's part. Cases of several rows are dealt first, and single rows even things out."""
    case = data.cases.of_row
    if case is None:
        parts = np.empty(len(data), np.int64)
        parts[_lined_up(data, rows, seed)[0]] = pattern(len(data))
        return parts
    line, strata = _lined_up(data, rows[np.sort(np.unique(case[rows], True)[1])], seed)
    size, parts = np.bincount(case)[case[line]], np.empty(len(line), np.int64)
    several, single = positive(size - 1), np.flatnonzero(size == 1)
    several = several[np.lexsort((size[several], strata[several]))]
    parts[several] = pattern(len(several))

    ideal = pattern(len(data))
    k = int(ideal.max()) + 1
    quota = np.bincount(strata.repeat(size) * k + ideal, minlength=(strata[-1] + 1) * k)
    filled = np.bincount(strata[several] * k + parts[several], size[several], len(quota))
    room = np.maximum(quota - filled.astype(np.int64), 0)
    vacancies = (np.arange(len(room)) % k).repeat(room)
    place = np.arange(len(single)) - strata[single].searchsorted(strata[single])
    parts[single] = vacancies[offsets(room)[strata[single] * k] + place]
    if len(np.unique(parts)) < k:  # Large cases have left no room for some part.
        parts = pattern(len(line))
    of_case = np.empty(len(line), np.int64)
    of_case[case[line]] = parts
    return of_case[case]


def _lined_up(data: Dataset, rows: Ints, seed: int) -> tuple[Ints, Ints]:
    """The rows by stratum, and those. Rows of no weight go last, where they displace no other."""
    # The raw stream is the one that NumPy promises never to change.
    stream = np.random.PCG64(whole_number("seed", seed))
    weighs = data.weights[rows] > 0
    line, strata, first = [], [], 0
    for part in [rows] if weighs.all() else [rows[weighs], rows[~weighs]]:
        shuffled = part[np.argsort(stream.random_raw(len(part)))]
        target = data.target[shuffled]
        is_coarse = data.cases.are_counted and not data.schema.classes
        stratum = (
            dense_ranks(target)[0] if is_coarse else _strata(target, bool(data.schema.classes))
        )
        order = np.argsort(stratum, kind="stable")
        line.append(shuffled[order])
        strata.append(stratum[order] + np.int64(first))
        first += int(stratum.max(initial=0)) + 1
    return np.concatenate(line), np.concatenate(strata)


def _strata(target: Array, classified: bool) -> Array:
    """Sixteen bits hold every class, and sort by radix."""
    if classified:
        return target.astype(np.uint16)
    quantiles = max(1, min(_MOST_QUANTILES, len(target) // _LEAST_ROWS_PER_QUANTILE))
    edges = np.sort(target)[np.arange(1, quantiles) * len(target) // quantiles]
    # A value on an edge, such as a very common zero, is a stratum of its own.
    return (edges.searchsorted(target) + edges.searchsorted(target, "right")).astype(np.uint16)


def _every_kth(k: int, fold: int, sizes: Ints) -> Ints:
    return (sizes + fold) // k


def _counts_dealt(
    data: Dataset, rows: Ints, seed: int, quotas: Sequence[Callable[[Ints], Ints]]
) -> Iterator[HeldOut]:
    """A part for each quota, which says how many it takes of the first so many in the line."""
    random = np.random.RandomState(np.random.PCG64(whole_number("seed", seed)))
    line, strata = _lined_up(data, rows, seed)
    edges, left = offsets(np.bincount(strata)), data.weights[line].astype(np.int64)
    ends = offsets(left)[edges]
    for wanted in (np.diff(quota(ends)) for quota in quotas):
        counts = np.zeros(len(data))
        counts[line] = taken = _without_replacement(left, edges, wanted, random)
        left -= taken
        yield HeldOut(positive(counts), counts[counts > 0])


def _without_replacement(
    counts: Ints, edges: Ints, wanted: Ints, random: np.random.RandomState
) -> Ints:
    """How many of each count are drawn, if so many are `wanted` from each run of them.

    A run's draws fall between its halves by the hypergeometric law, and so on down to single rows.
    """
    below, taken = offsets(counts), np.zeros(len(counts), np.int64)
    start, stop = edges[:-1], edges[1:]
    while len(wanted):
        is_done = stop - start == 1
        taken[start[is_done]] = wanted[is_done]
        start, stop, wanted = (each[~is_done & (wanted > 0)] for each in (start, stop, wanted))
        middle = (start + stop) // 2
        lower, upper = below[middle] - below[start], below[stop] - below[middle]
        first = random.hypergeometric(lower, upper, wanted)
        start, stop = np.append(start, middle), np.append(middle, stop)
        wanted = np.append(first, wanted - first)
    return taken


def canonical_order(data: Dataset) -> Ints:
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
    keys = (each for each in (data.groups, data.order) if each is not None)
    yield from map(dense_ranks, (data.target, data.weights, *keys))
