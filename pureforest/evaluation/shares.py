"""The shares that a model gave each class, against what happened: all that scores of risk need."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from math import nan
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from pureforest.kernels.argsorting import sort_floats
from pureforest.records.sums import exact_runs, rounded
from pureforest.runtime.arrays import Array, Flags, Floats, read_only
from pureforest.runtime.threads import thread_count, threaded_map

_LEAST_SHARE = float(np.finfo(np.float64).eps)
_ROUNDING = 1e-10
# Past both limits, shares keep only as many leading bits as leave few enough distinct ones.
_MOST_EXACT_SHARES, _MOST_EXACT_SHARES_PER_ROW = 2_000_000, 30
_WORTH_THREADS, _FEW_CLASSES = 50_000, 16
_FEWEST_BITS, _ALL_BITS = 8, 53


class ShareTally(NamedTuple):
    """The class at position `label` was given `share` in rows that weigh `hits` where it was the
    actual class, and `misses` where it was not. Misses at a share of 0 may be left out."""

    label: Array
    share: Floats
    hits: Floats
    misses: Floats

    @classmethod
    def of_rows(cls, estimates: Floats, actual: Array, weights: Floats, size: int) -> "ShareTally":
        """From each row's estimate and its position among `size` classes."""
        is_actual = actual == np.arange(size)[:, None]
        hits = is_actual * weights
        return cls._of(estimates, hits, weights - hits)

    @classmethod
    def of_leaves(cls, estimates: Floats, class_weights: Floats) -> "ShareTally":
        """From each leaf's estimate and the weight of each class that reached it."""
        return cls._of(estimates, class_weights.T, _of_the_others(class_weights).T)

    @classmethod
    def _of(cls, estimates: Floats, hits: Floats, misses: Floats) -> "ShareTally":
        """`hits` and `misses` have a row for each class."""
        shares, (size, n_rows) = np.zeros(hits.shape), hits.shape
        shares[: estimates.shape[1]] = estimates.T
        label = np.arange(size, dtype=np.min_scalar_type(size)).repeat(n_rows)
        tally = cls(label, shares.ravel(), hits.ravel(), misses.ravel())
        return tally.where((tally.hits > 0) | ((tally.share > 0) & (tally.misses > 0)))

    def where(self, is_kept: Flags) -> "ShareTally":
        kept = is_kept.nonzero()[0]
        return self if len(kept) == len(is_kept) else ShareTally(*(x.take(kept) for x in self))

    @classmethod
    def joined(cls, parts: Sequence["ShareTally"]) -> "ShareTally":
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]

    def merged(self) -> "ShareTally":
        """One entry for each class and share, in that order."""
        if len(self.label) > _WORTH_THREADS and self.label.min() < self.label.max() < _FEW_CLASSES:

            def of_class(label: int) -> ShareTally:
                return self.where(self.label == label).merged()

            labels = range(int(self.label.max()) + 1)
            return ShareTally.joined(list(threaded_map(of_class, labels, thread_count())))
        label, share, hits, misses = self._summed()
        return ShareTally(label, share, rounded(hits), rounded(misses))

    def _summed(self) -> tuple[Array, Floats, Floats, Floats]:
        """Each distinct class and share, in that order, with the terms of its hits and misses."""
        order, share = sort_floats(self.share)
        label = np.sort(self.label, kind="stable")
        if len(label) and label[0] < label[-1]:
            by_label = self.label.take(order).argsort(kind="stable")
            order, share = order.take(by_label), share.take(by_label)
        starts = _are_first(label, share).nonzero()[0]
        hits, misses = (exact_runs(each.take(order), starts) for each in (self.hits, self.misses))
        return label.take(starts), share.take(starts), hits, misses

    def compacted(self, bits: int) -> tuple["ShareTally", int]:
        """A few entries for each class and share, with exactly the same sums. The shares keep as
        many of their `bits` as leave few enough of them, whichever rows were added up first."""
        label, share, hits, misses = self._replace(share=_coarse(self.share, bits))._summed()

        def are_too_many(fewer: int) -> bool:
            return bool(_are_first(label, _coarse(share, fewer)).sum() > _MOST_EXACT_SHARES)

        entries = zip_longest(hits, misses, fillvalue=np.zeros(len(label)))
        tally = ShareTally.joined([ShareTally(label, share, *each) for each in entries])
        if len(label) > _MOST_EXACT_SHARES and bits > _FEWEST_BITS:
            fitting = bisect_left(range(_FEWEST_BITS + 1, bits), True, key=are_too_many)
            return tally.compacted(_FEWEST_BITS + fitting)
        return tally.where((tally.hits != 0) | (tally.misses != 0)), bits


def _are_first(label: Array, share: Floats) -> Flags:
    is_first = np.ones(len(label), bool)
    is_first[1:] = (label[1:] != label[:-1]) | (share[1:] != share[:-1])
    return is_first


def _coarse(shares: Floats, bits: int) -> Floats:
    """The middle of all the shares that have the same leading bits; but 0 and 1 stay."""
    if not (dropped := _ALL_BITS - bits):
        return shares
    middles = (shares.view(np.int64) >> dropped << dropped | 1 << dropped - 1).view(np.float64)
    return np.where(shares > 0, np.minimum(middles, 1), 0)


def _of_the_others(weights: Array) -> Floats:
    """For each weight, the sum of the rest of its row. Subtracting would lose the light ones."""
    others = np.zeros(weights.shape)
    others[..., 1:] = weights[..., :-1].cumsum(axis=-1)
    others[..., :-1] += weights[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return others


def _frozen(tally: ShareTally) -> ShareTally:
    return ShareTally(*map(read_only, tally))


@frozen(eq=False)
class Shares:
    """A tally over `n_classes`, which is sorted, or even made, when a score is first asked for.

    Its shares have kept so many leading `bits`.
    """

    n_classes: int
    _given: ShareTally | Callable[[], ShareTally]
    bits: int = _ALL_BITS

    def __reduce__(self) -> tuple[Any, ...]:
        return Shares, (self.n_classes, self.tally, self.bits)

    @cached_property
    def tally(self) -> ShareTally:
        return _frozen(self._given() if callable(self._given) else self._given)

    @classmethod
    def of(cls, n_classes: int, n_rows: int, parts: Iterable[ShareTally]) -> "Shares":
        """Gather the tallies of some rows, in memory that does not grow as rows times classes."""
        most = max(_MOST_EXACT_SHARES, _MOST_EXACT_SHARES_PER_ROW * n_rows)
        kept: list[ShareTally] = []
        seen, waiting, bits = 0, 0, _ALL_BITS
        for part in parts:
            kept.append(part)
            seen, waiting = seen + len(part.share), waiting + len(part.share)
            if waiting > most:
                so_far, bits = ShareTally.joined(kept).compacted(bits)
                kept, waiting = [so_far], 0
        shares = cls(n_classes, ShareTally.joined(kept), bits)
        return shares.compacted() if seen > most else shares

    @classmethod
    def pooled(cls, n_classes: int, parts: Sequence[tuple[Array, "Shares"]]) -> "Shares":
        """The parts together, each with the new position of each of its classes."""
        kind = np.min_scalar_type(n_classes)
        moved = [
            part.tally._replace(label=places.astype(kind)[part.tally.label])
            for places, part in parts
        ]
        return cls(n_classes, ShareTally.joined(moved), min(part.bits for _, part in parts))

    def compacted(self) -> "Shares":
        """The same, in memory that does not grow with the rows."""
        return Shares(self.n_classes, *self.tally.compacted(self.bits))

    @cached_property
    def whole(self) -> ShareTally:
        """The merged tally, with the misses at a share of 0 written out."""
        tally, size = self.tally.merged(), self.n_classes
        others = _of_the_others(np.bincount(tally.label, tally.hits, size))
        unlisted = others - np.bincount(tally.label, tally.misses, size)
        label = np.flatnonzero(unlisted > _ROUNDING * others).astype(tally.label.dtype)
        if len(new := np.setdiff1d(label, tally.label[tally.share == 0])):
            places = tally.label.searchsorted(new)
            figures = (np.insert(each, places, 0) for each in tally[1:])
            tally = ShareTally(np.insert(tally.label, places, new), *figures)
        tally.misses[tally.label.searchsorted(label)] += unlisted[label]
        return _frozen(tally)

    def of_class(self, position: int) -> ShareTally:
        """One class's part of `whole`."""
        first, stop = self._class_starts[position : position + 2]
        return ShareTally(*(each[first:stop] for each in self.whole))

    @cached_property
    def _class_starts(self) -> Array:
        return np.searchsorted(self.whole.label, np.arange(self.n_classes + 1))

    @property
    def brier(self) -> float:
        _, share, hits, misses = self.whole
        return float((hits * (1 - share) ** 2 + misses * share**2).sum() / hits.sum())

    @property
    def log_loss(self) -> float:
        _, share, hits, _ = self.whole
        return float((hits * -np.log(share.clip(_LEAST_SHARE, 1))).sum() / hits.sum()) + 0.0

    def roc(self, position: int) -> tuple[Floats, Floats] | None:
        """The false and true positive rates as a class's threshold falls, if both are defined."""
        _, _, hits, misses = self.of_class(position)
        false, true = (np.append(0, each[::-1].cumsum()) for each in (misses, hits))
        return (false / false[-1], true / true[-1]) if false[-1] and true[-1] else None

    def auc(self, positions: Iterable[int]) -> float:
        """The mean area under the curves of those of these classes that have one."""
        curves = filter(None, map(self.roc, positions))
        areas = [(np.diff(false) * (true[1:] + true[:-1])).sum() / 2 for false, true in curves]
        return min(float(np.mean(areas)), 1.0) if areas else nan

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Shares):
            return NotImplemented
        return all(map(np.array_equal, self.whole, other.whole))

    def __hash__(self) -> int:
        return self.n_classes
