"""Where two trees disagree.

Two large trees can disagree in millions of regions, and finding one takes a twentieth of the time
that making a record does. So the regions stay in a table of node pairs until they are read.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat
from operator import eq
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.kernels.arrays import Ints
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_of
from pureforest.records.models import Tree, require_tree
from pureforest.records.values import Label, spelled
from pureforest.tables.matching import encode_rows
from pureforest.verification.comparison import Comparison, compare
from pureforest.verification.regions import Region

_SHOWN = 20


@frozen(eq=False)
class _Table:
    comparison: Comparison
    pairs: Ints
    rows: Ints | None


@frozen(eq=False, repr=False)
class Difference:
    """A region of rows for which the first tree predicts `a` and the second `b`."""

    _table: _Table
    _index: int

    @property
    def region(self) -> Region:
        return self._table.comparison.readable_region(*self._nodes())

    @property
    def a(self) -> Label:
        return self._table.comparison.outcomes(*self._nodes())[0]

    @property
    def b(self) -> Label:
        return self._table.comparison.outcomes(*self._nodes())[1]

    @property
    def rows(self) -> int | None:
        """How many rows of the data lie in the region; `None` if no data was given."""
        return None if self._table.rows is None else self._table.rows.item(self._index)

    @property
    def example(self) -> dict[str, Any]:
        """A row in the region, with every feature of either tree."""
        comparison = self._table.comparison
        return comparison.space.example(comparison.region(*self._nodes()))

    def _nodes(self) -> list[int]:
        nodes: list[int] = self._table.pairs[self._index].tolist()
        return nodes

    def _key(self) -> tuple[object, ...]:
        return self.region, self.a, self.b, self.rows

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, Difference) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        count = "" if self.rows is None else f" ({_counted(self.rows, 'row')})"
        return f"{self.region}: {spelled(self.a)} -> {spelled(self.b)}{count}"

    def __repr__(self) -> str:
        return f"<Difference {self}>"


class Differences(tuple[Difference, ...]):
    """A tuple of differences whose items are made as they are read. It prints the first few."""

    _table: _Table

    def __new__(cls, table: _Table) -> "Differences":
        differences = tuple.__new__(cls)
        differences._table = table
        return differences

    def __reduce__(self) -> tuple[Any, ...]:
        return Differences, (self._table,)

    # The underlying tuple holds nothing, so all that would read it is defined anew.
    __contains__ = Sequence.__contains__
    index = Sequence.index  # type: ignore[assignment]
    count = Sequence.count

    def __len__(self) -> int:
        return len(self._table.pairs)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return tuple(map(Difference, repeat(self._table), chosen))
        return Difference(self._table, chosen)

    def __iter__(self) -> Iterator[Difference]:
        return map(Difference, repeat(self._table), range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and len(self) == len(other) and all(map(eq, self, other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Any) -> Any:
        return tuple(self) + other

    def __radd__(self, other: Any) -> Any:
        return other + tuple(self)

    def __mul__(self, times: Any) -> Any:
        return tuple(self) * times

    __rmul__ = __mul__

    def __repr__(self) -> str:
        if not self:
            return "The trees agree on every row."
        rows = self._table.rows
        count = "" if rows is None else f", with {_counted(int(rows.sum()), 'row')} of the data"
        lines = [f"The trees differ in {_counted(len(self), 'region')}{count}:"]
        lines += [f"  {each}" for each in self[:_SHOWN]]
        if len(self) > _SHOWN:
            lines.append(f"  ... and {len(self) - _SHOWN:,} more")
        return "\n".join(lines)


@verb
def diff(a: Tree, /, b: Tree, data: Any = None) -> Differences:
    """The regions in which two trees predict differently: disjoint, and together all such rows.

    The trees may have different columns, categories and classes. Given `data`, any table, each
    region counts its `rows`, and those with the most come first.

    >>> import pureforest as pf
    >>> old = pf.build(pf.dataset({"pay": [10, 30], "loan": ["no", "yes"]}))
    >>> new = pf.build(pf.dataset({"pay": [10, 40], "loan": ["no", "yes"]}))
    >>> pf.diff(old, new, data={"pay": [5, 22, 24]})
    The trees differ in 1 region, with 2 rows of the data:
      20 < pay <= 25: yes -> no (2 rows)
    """
    comparison = compare(require_tree(a, "diff"), require_tree(b, "diff"))
    pairs = np.concatenate([np.empty((0, 2), np.int64), *comparison.quarrels()])
    if data is None:
        return Differences(_Table(comparison, pairs, None))
    mine, theirs = (
        answers.settled_above[leaves_of(tree, encode_rows(tree.schema, data, tree.asked))]
        for tree, answers in ((a, comparison.first), (b, comparison.second))
    )
    rows = _occurrences(pairs[:, 0] * b.n_nodes + pairs[:, 1], among=mine * b.n_nodes + theirs)
    # Few regions hold any rows, and only those need sorting.
    held = np.flatnonzero(rows)
    order = np.append(held[np.argsort(-rows[held], kind="stable")], np.flatnonzero(rows == 0))
    return Differences(_Table(comparison, pairs.take(order, axis=0), rows[order]))


def _occurrences(keys: Ints, among: Ints) -> Ints:
    distinct, counts = np.unique(np.append(among, np.iinfo(np.int64).max), return_counts=True)
    places = np.searchsorted(distinct, keys)
    return np.where(distinct[places] == keys, counts[places], 0)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
