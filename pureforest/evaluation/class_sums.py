"""A classifier's answers on some rows, as sums that add up exactly with those on other rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import NamedTuple, cast

import numpy as np

from pureforest.evaluation.metrics import Confusion, PairSums
from pureforest.evaluation.shares import Shares, ShareTally
from pureforest.prediction.batches import estimated
from pureforest.prediction.routing import leaves_of
from pureforest.records.estimates import decided, node_estimates, node_predictions
from pureforest.records.models import Model, Tree, derived
from pureforest.records.sums import rounded
from pureforest.records.values import Label, label_order
from pureforest.runtime.arrays import Array, Floats, Ints
from pureforest.runtime.threads import thread_count, threaded_map
from pureforest.tables.matching.rows import Labelled

_MOST_SHARES_AT_ONCE = 250_000
# Until its shares are tallied a report holds on to the tree, so that must not be a huge one.
_MOST_SHARES_PUT_OFF = 1_000_000


def blocks(n_rows: int, n_columns: int, most: int = _MOST_SHARES_AT_ONCE) -> list[slice]:
    """Runs of rows whose estimates have about `most` cells."""
    step = max(1, most // n_columns)
    return [slice(first, min(first + step, n_rows)) for first in range(0, n_rows, step)]


class ClassSums(NamedTuple):
    """The weights of `pairs` of a predicted and an actual class, and the `shares` that were given.

    A tree gives all the rows of a leaf one estimate, so its pairs are of a leaf and an actual
    class, and its shares follow from those.
    """

    classes: tuple[Label, ...]
    n_rows: int
    pairs: PairSums
    shares: Shares | None = None

    @classmethod
    def of(cls, model: Model, rows: Labelled) -> "ClassSums":
        """Sum up a model's answers."""
        n_rows, size = len(rows.target), len(rows.classes)
        if isinstance(model, Tree):
            leaves, shape = leaves_of(model, rows.cells), (model.n_nodes, size)
            return cls(rows.classes, n_rows, PairSums.of(leaves, rows.target, rows.weights, shape))
        parts = blocks(n_rows, size)
        threads = thread_count() if len(parts) > 1 else 1
        if threads > 1:  # Blocks of one size, as many for each thread.
            n_parts = -(-len(parts) // threads) * threads
            parts = blocks(n_rows, 1, -(-n_rows // n_parts))

        def judged(part: slice) -> tuple[PairSums, ShareTally]:
            block = estimated(model, rows.cells.part(part), 1 if threads > 1 else None)
            return _judged(model, size, block, rows.target[part], rows.weights[part])

        return cls._of_blocks(rows.classes, n_rows, threaded_map(judged, parts, threads, ahead=2))

    @classmethod
    def by_row(
        cls,
        model: Model,
        classes: tuple[Label, ...],
        actual: Array,
        weights: Floats,
        estimates: Iterable[tuple[Ints, Floats]],
    ) -> "ClassSums":
        """Sum up the rows that `estimates` gives, block by block, each with its estimates."""
        sizes = []

        def judged(rows: Ints, block: Floats) -> tuple[PairSums, ShareTally]:
            sizes.append(len(rows))
            return _judged(model, len(classes), block, actual[rows], weights[rows])

        sums = cls._of_blocks(classes, len(actual), starmap(judged, estimates))
        return sums._replace(n_rows=sum(sizes))

    @classmethod
    def _of_blocks(
        cls, classes: tuple[Label, ...], n_rows: int, judged: Iterable[tuple[PairSums, ShareTally]]
    ) -> "ClassSums":
        size, pairs = len(classes), list[PairSums]()

        def tally(own_pairs: PairSums, own_shares: ShareTally) -> ShareTally:
            pairs.append(own_pairs)
            return own_shares

        shares = Shares.of(size, n_rows, starmap(tally, judged))
        return cls(classes, n_rows, PairSums.merged(pairs, (size, size)), shares)

    @classmethod
    def merged(cls, model: Model, parts: Sequence["ClassSums"]) -> "ClassSums":
        """The sums of all the parts' rows, in memory that does not grow with those."""
        known = model.schema.classes
        new = {label for part in parts for label in part.classes[len(known) :]}
        classes = (*known, *sorted(new, key=label_order))
        place, size = {label: at for at, label in enumerate(classes)}, len(classes)
        moves = [(np.array([place[label] for label in each.classes]), each) for each in parts]
        pairs = [each.pairs._replace(second=to[each.pairs.second]) for to, each in moves]
        n_rows = sum(part.n_rows for part in parts)
        if isinstance(model, Tree):
            return cls(classes, n_rows, PairSums.merged(pairs, (model.n_nodes, size)))
        shares = Shares.pooled(size, [(to, each.shares) for to, each in moves if each.shares])
        return cls(classes, n_rows, PairSums.merged(pairs, (size, size)), shares.compacted())

    def judged(self, model: Model) -> tuple[Confusion, Shares]:
        """What a report keeps."""
        (answers, actual, terms), shares = self.pairs, self.shares
        weights, new_labels = rounded(terms), self.classes[len(model.schema.classes) :]
        if shares is None:
            tree = cast("Tree", model)
            shares = self._shares_at_leaves(tree, weights)
            answers = derived(tree, node_predictions)[answers]
        return Confusion.of(self.classes, new_labels, actual, answers, weights), shares

    def _shares_at_leaves(self, tree: Tree, weights: Floats) -> Shares:
        size = len(self.classes)
        tallies = partial(_leaf_tallies, tree, self.pairs, weights, size)
        if tree.n_nodes * size > _MOST_SHARES_PUT_OFF:
            return Shares.of(size, self.n_rows, tallies())
        return Shares(size, lambda: ShareTally.joined(list(tallies())))


def _leaf_tallies(tree: Tree, pairs: PairSums, weights: Floats, size: int) -> Iterator[ShareTally]:
    is_new = np.ones(len(weights), bool)
    is_new[1:] = pairs.first[1:] != pairs.first[:-1]
    leaves, place = pairs.first[is_new], is_new.cumsum() - 1
    for part in blocks(len(leaves), size):
        own = slice(*place.searchsorted([part.start, part.stop]))
        class_weights = np.zeros((len(leaves[part]), size))
        class_weights[place[own] - part.start, pairs.second[own]] = weights[own]
        yield ShareTally.of_leaves(node_estimates(tree, leaves[part]), class_weights)


def _judged(
    model: Model, size: int, estimates: Floats, actual: Array, weights: Floats
) -> tuple[PairSums, ShareTally]:
    pairs = PairSums.of(decided(model, estimates), actual, weights, (size, size))
    return pairs, ShareTally.of_rows(estimates, actual, weights, size)
