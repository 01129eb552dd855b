"""A node table as a tree stores it: read-only, small, and ready to route rows."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.kernels.routing import (
    FEATURE_SHIFT,
    GROUP_CUT,
    GROUPED,
    MISSING_SECOND,
    ROUTE,
    Lookups,
)
from pureforest.records.packed_evidence import ByMoment, ByNode, PackedEvidence, pack_evidence
from pureforest.records.table import NodeTable, own_numbers
from pureforest.runtime.arrays import Array, Floats, Ints, positive, read_only


def _sealed(array: Array) -> Array:
    return read_only(np.ascontiguousarray(array))


def _lookups(cuts: Array, categories: Array, children: Array) -> Lookups:
    return Lookups(*map(_sealed, (cuts, categories, children))) if len(cuts) else _NO_LOOKUPS


_NO_LOOKUPS = Lookups(*(np.frombuffer(b"", each) for each in (GROUP_CUT, np.uint32, np.uint32)))
_NO_MEMBERS = read_only(np.zeros(0, np.int64))


@frozen(init=False, eq=False, repr=False, getstate_setstate=False)
class PackedTable:
    """The packing is canonical: two tables hold the same tree exactly when their bytes agree."""

    routes: Array
    lookups: Lookups
    branch_gain: Floats
    evidence: PackedEvidence
    estimates: Floats | None

    def __init__(
        self,
        routes: Array,
        lookups: Lookups,
        branch_gain: Floats,
        impurity: Floats,
        summary: Array,
        estimates: Floats | None = None,
    ) -> None:
        """The pickles of version 0.1.0 make this call too."""
        self.__attrs_init__(
            _sealed(routes),
            _lookups(*lookups),
            _sealed(branch_gain),
            pack_evidence(summary, impurity),
            None if estimates is None else _sealed(estimates),
        )

    def __getstate__(self) -> tuple[Any, ...]:
        """Bytes, which pickle several times as fast as small arrays, and load as read-only ones."""
        return (
            self.routes.tobytes(),
            [each.tobytes() for each in self.lookups] if len(self.lookups.cuts) else None,
            self.branch_gain.tobytes(),
            [(each.shape, each.dtype.str, each.tobytes()) for each in self.evidence],
            None if self.estimates is None else self.estimates.tobytes(),
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        routes, lookups, gain, evidence, estimates = state
        routes, types = np.frombuffer(routes, ROUTE), (each.dtype for each in _NO_LOOKUPS)
        form = ByNode if len(evidence) == len(ByNode._fields) else ByMoment
        self.__attrs_init__(
            routes,
            Lookups(*map(np.frombuffer, lookups, types)) if lookups else _NO_LOOKUPS,
            np.frombuffer(gain),
            form(*[np.ndarray(*each) for each in evidence]),
            None if estimates is None else np.frombuffer(estimates).reshape(len(routes), -1),
        )

    @property
    def summary(self) -> Array:
        """A row per node, which in regression is put together on each use."""
        return self.evidence.summary

    @property
    def impurity(self) -> Floats:
        return self.evidence.impurity

    def arrays(self) -> Iterator[Array]:
        yield from (self.routes, *self.lookups, self.branch_gain, *self.evidence)
        if self.estimates is not None:
            yield self.estimates

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PackedTable):
            return NotImplemented
        if (self.estimates is None) != (other.estimates is None):
            return False
        if type(self.evidence) is not type(other.evidence):
            return False
        pairs = zip(self.arrays(), other.arrays(), strict=True)
        return all(mine.tobytes() == theirs.tobytes() for mine, theirs in pairs)

    def __hash__(self) -> int:
        return hash(self.routes.tobytes())

    def branches(self) -> Ints:
        children = self.routes["child"]
        return (children > np.arange(len(children), dtype=children.dtype)).nonzero()[0]

    def features(self, branches: Ints) -> Ints:
        """The feature that each of these branches asks about."""
        return np.asarray(self.routes["test"][branches] >> FEATURE_SHIFT, np.int64)


def pack(table: NodeTable) -> PackedTable:
    return pack_each(table, [len(table)])[0]


def pack_each(table: NodeTable, sizes: Sequence[int]) -> list[PackedTable]:
    """The trees that lie end to end in a table. Adding 0.0 turns -0.0 into the canonical 0.0."""
    branches, (numbers, first_child) = positive(table.arity), own_numbers(table, sizes)
    threshold, flags = table.threshold[branches] + 0.0, table.missing[branches] * MISSING_SECOND
    if len(grouped := np.isnan(threshold).nonzero()[0]):
        # Such a route holds the place of its cut among those of its own tree.
        nodes = branches[grouped]
        threshold[grouped] = np.arange(len(nodes)) - nodes.searchsorted(nodes - numbers[nodes])
        flags[grouped] = GROUPED
    routes = np.zeros(len(numbers), ROUTE)
    routes["threshold"], routes["child"] = np.inf, numbers
    routes["threshold"][branches] = threshold
    routes["child"][branches] = first_child[branches]
    routes["test"][branches] = table.feature[branches] << FEATURE_SHIFT | flags
    gain, packed, start, first = table.gain[branches] + 0.0, [], 0, 0
    for stop in accumulate(sizes):
        own, last = slice(start, stop), bisect_left(branches.data, stop, first)
        lookups = _packed_groups(table, own) if len(grouped) else _NO_LOOKUPS
        estimates = None if table.estimates is None else table.estimates[own] + 0.0
        evidence = table.impurity[own], table.summary[own]
        packed.append(PackedTable(routes[own], lookups, gain[first:last], *evidence, estimates))
        start, first = stop, last
    return packed


def _packed_groups(table: NodeTable, nodes: slice) -> Lookups:
    """The lookups of the tree that has these nodes."""
    grouped = table.is_grouped[nodes].nonzero()[0] + nodes.start
    starts, cuts = table.member_start, np.empty(len(grouped), GROUP_CUT)
    own = slice(starts.item(nodes.start), starts.item(nodes.stop))
    cuts["start"], cuts["stop"] = starts[grouped] - own.start, starts[grouped + 1] - own.start
    cuts["missing"], cuts["otherwise"] = table.missing[grouped], table.otherwise[grouped]
    members = table.member_category[own], table.member_child[own]
    return Lookups(cuts, *(each.astype(np.uint32) for each in members))


def unpack(packed: PackedTable, summary: Array | None = None) -> NodeTable:
    """A given `summary` stands in for the tree's own, which can be costly to widen to floats."""
    (cuts, categories, children), size = packed.lookups, len(packed.routes)
    branches, evidence = packed.branches(), packed.evidence.first(size)
    routes = packed.routes.take(branches)
    tests, starts = routes["test"].astype(np.int64), routes["child"].astype(np.int64)
    arity = size - starts
    arity[:-1] -= arity[1:]

    def column(nodes: Ints, values: Array, elsewhere: float) -> Array:
        filled = np.zeros(size, type(elsewhere))
        if elsewhere:
            filled.fill(elsewhere)
        filled[nodes] = values
        filled.setflags(write=False)
        return filled

    threshold, missing = routes["threshold"], tests & MISSING_SECOND
    if len(cuts):
        grouped = positive(tests & GROUPED)
        threshold[grouped], missing[grouped] = np.nan, cuts["missing"]
        otherwise = column(branches[grouped], cuts["otherwise"], 0)
        n_members = column(branches[grouped], cuts["stop"] - cuts["start"], 0)
        categories, children = categories.astype(np.int64), children.astype(np.int64)
    else:
        otherwise = n_members = read_only(np.zeros(size, np.int64))
        categories = children = _NO_MEMBERS
    return NodeTable(
        arity=column(branches, arity, 0),
        feature=column(branches, tests >> FEATURE_SHIFT, -1),
        threshold=column(branches, threshold, np.nan),
        missing=column(branches, missing, 0),
        otherwise=otherwise,
        n_members=n_members,
        member_category=categories,
        member_child=children,
        gain=column(branches, packed.branch_gain, 0.0),
        impurity=evidence.impurity,
        summary=evidence.summary.astype(np.float64, copy=False) if summary is None else summary,
        estimates=packed.estimates,
    )


def topmost(packed: PackedTable, size: int) -> PackedTable:
    """So many of the first nodes, which must be whole levels. The last level's become leaves."""
    routes, (cuts, categories, children) = packed.routes[:size].copy(), packed.lookups
    ends = (routes["child"] >= size).nonzero()[0]
    routes["threshold"][ends], routes["child"][ends], routes["test"][ends] = np.inf, ends, 0
    cuts = cuts[: np.count_nonzero(routes["test"] & GROUPED)]
    members, evidence = cuts["stop"].max(initial=0), packed.evidence.first(size)
    return PackedTable(
        routes,
        Lookups(cuts, categories[:members], children[:members]),
        packed.branch_gain[: np.count_nonzero(routes["child"] != np.arange(size))],
        evidence.impurity,
        evidence.summary,
        None if packed.estimates is None else packed.estimates[:size],
    )
