"""Where two trees disagree.

Two large trees can disagree in millions of regions, so the result holds only pairs of node numbers.
A `Difference` is made when it is read, and works out its region when that is.
"""

from collections.abc import Iterator, Sequence
from operator import eq
from typing import Any

import numpy as np
from attrs import field, frozen

from pureforest.errors import real_number
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_of
from pureforest.records.dataset import Dataset
from pureforest.records.models import Tree, require_tree
from pureforest.records.values import Label, counted, spelled
from pureforest.regions.algebra import Region
from pureforest.runtime.arrays import Floats, Ints
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.matching.rows import encode_rows
from pureforest.verification.comparison import Comparison, compare

_SHOWN = 20


def _readable(overlap: tuple[Comparison, int, int]) -> Region:
    return Comparison.readable_region(*overlap)


@frozen(repr=False)
class Difference:
    """A region of rows for which the first tree predicts `a` and the second `b`.

    `rows` is how many rows of the data lie in it; `None` if no data was given.
    """

    a: Label
    b: Label
    rows: int | None
    _overlap: tuple[Comparison, int, int] = field(eq=_readable)

    @property
    def region(self) -> Region:
        return _readable(self._overlap)

    @property
    def example(self) -> dict[str, Any]:
        """A row in the region, with every feature of either tree."""
        comparison, *nodes = self._overlap
        return comparison.space.example(comparison.region(*nodes))

    @property
    def share_change(self) -> float | None:
        """The greatest change in a class share here; `None` unless `diff` compared shares."""
        comparison, *nodes = self._overlap
        if comparison.tolerance is None or not comparison.classes:
            return None
        return float(comparison.changes(np.array([nodes]))[0])

    def __str__(self) -> str:
        count = "" if self.rows is None else f" ({counted(self.rows, 'row')})"
        change = f", a share changes by {self.share_change:.3g}" if self.share_change else ""
        return f"{self.region}: {spelled(self.a)} -> {spelled(self.b)}{change}{count}"

    def __repr__(self) -> str:
        return f"<Difference {self}>"


@frozen(eq=False, repr=False)
class Differences(Sequence[Difference]):
    """A sequence of differences that equals the tuple of them, and prints the first few."""

    _comparison: Comparison
    _pairs: Ints
    _rows: Ints | None = None

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return tuple(map(self._at, places))
        return self._at(places)

    def __iter__(self) -> Iterator[Difference]:
        return map(self._at, range(len(self)))

    def _at(self, place: int) -> Difference:
        mine, theirs = self._pairs.item(place, 0), self._pairs.item(place, 1)
        rows = None if self._rows is None else self._rows.item(place)
        a, b = self._comparison.outcomes(mine, theirs)
        return Difference(a, b, rows, (self._comparison, mine, theirs))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Differences | tuple):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    @property
    def share_change(self) -> float | None:
        """The greatest change in any class share, over every row; `None` for regression."""
        return self._comparison.greatest_share_change[0] if self._comparison.classes else None

    def __repr__(self) -> str:
        agreement = "give each row the same class" if self.share_change else "agree on every row"
        if tolerance := self._comparison.tolerance:
            agreement = f"agree to within {spelled(tolerance)} on every row"
        listing = self._listing() if self else f"The trees {agreement}."
        if not self.share_change:
            return listing
        change, pair = self._comparison.greatest_share_change
        region = self._comparison.readable_region(*pair)
        place = f"where {region}" if region.conditions else "on every row"
        return f"{listing}\nThe greatest change in a class share is {change:.3g}, {place}."

    def _listing(self) -> str:
        rows = self._rows
        count = "" if rows is None else f", with {counted(int(rows.sum()), 'row')} of the data"
        lines = [f"The trees differ in {counted(len(self), 'region')}{count}:"]
        lines += [f"  {each}" for each in self[:_SHOWN]]
        if len(self) > _SHOWN:
            lines.append(f"  ... and {len(self) - _SHOWN:,} more")
        return "\n".join(lines)


@verb
def diff(a: Tree, /, b: Tree, data: Any = None, *, shares: float | None = None) -> Differences:
    """The regions in which two trees predict differently: disjoint, and together all such rows.

    The trees may have different columns, categories and classes. Given `data`, any table, each
    region counts its `rows`, and those with the most come first. For classes, the result's
    `share_change` is the greatest change in any share, which may be large though no class changes.
    With `shares`, the regions are those where a share, or a number, changes by more than that.

    >>> import pureforest as pf
    >>> old = pf.build(pf.dataset({"pay": [10, 30], "loan": ["no", "yes"]}))
    >>> new = pf.build(pf.dataset({"pay": [10, 40], "loan": ["no", "yes"]}))
    >>> pf.diff(old, new, data={"pay": [5, 22, 24]})
    The trees differ in 1 region, with 2 rows of the data:
      20 < pay <= 25: yes -> no (2 rows)
    The greatest change in a class share is 1, where 20 < pay <= 25.
    """
    tolerance = None if shares is None else real_number("shares", shares)
    comparison = compare(require_tree(a, "diff"), require_tree(b, "diff"), tolerance=tolerance)
    pairs = np.concatenate([np.empty((0, 2), np.int64), *comparison.disagreements()])
    if data is None:
        return Differences(comparison, pairs)
    table = data if isinstance(data, Dataset) else table_of(data)  # A stream can be read only once.
    mine, theirs = (
        bounds.constant_root_of[leaves_of(tree, encode_rows(tree.schema, table, tree.asked))]
        for tree, bounds in ((a, comparison.first), (b, comparison.second))
    )
    counts = data.weights if isinstance(data, Dataset) and data.cases.are_counted else None
    rows = _occurrences(pairs[:, 0] * b.n_nodes + pairs[:, 1], mine * b.n_nodes + theirs, counts)
    # Few regions hold any rows, and only those need sorting.
    held = np.flatnonzero(rows)
    order = np.append(held[np.argsort(-rows[held], kind="stable")], np.flatnonzero(rows == 0))
    return Differences(comparison, pairs.take(order, axis=0), rows[order])


def _occurrences(keys: Ints, among: Ints, weights: Floats | None) -> Ints:
    distinct, which = np.unique(np.append(among, np.iinfo(np.int64).max), return_inverse=True)
    counts = np.bincount(which[:-1], weights, len(distinct)).astype(np.int64)
    places = np.searchsorted(distinct, keys)
    return np.where(distinct[places] == keys, counts[places], 0)
