"""A node table as a tree stores it: read-only, small, and ready to route rows."""

from collections.abc import Iterator

import numpy as np
from attrs import field, frozen
from attrs.converters import optional

from pureforest.kernels.routing import (
    FEATURE_SHIFT,
    GROUP_CUT,
    GROUPED,
    MISSING_SECOND,
    ROUTE,
    Lookups,
)
from pureforest.records.schema import reduce_to_fields
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints, read_only


def _sealed(array: Array) -> Array:
    return read_only(np.ascontiguousarray(array))


def _sealed_lookups(lookups: Lookups) -> Lookups:
    return Lookups(*map(_sealed, lookups))


@frozen(eq=False, repr=False)
class PackedTable:
    """The packing is canonical: two tables hold the same tree exactly when their bytes agree."""

    routes: Array = field(converter=_sealed)
    lookups: Lookups = field(converter=_sealed_lookups)
    branch_gain: Floats = field(converter=_sealed)
    impurity: Floats = field(converter=_sealed)
    summary: Array = field(converter=_sealed)
    estimates: Floats | None = field(default=None, converter=optional(_sealed))

    __reduce__ = reduce_to_fields

    def arrays(self) -> Iterator[Array]:
        yield from (self.routes, *self.lookups, self.branch_gain, self.impurity, self.summary)
        if self.estimates is not None:
            yield self.estimates

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PackedTable):
            return NotImplemented
        if (self.estimates is None) != (other.estimates is None):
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
    """Adding 0.0 here and there turns -0.0 into 0.0, which keeps the bytes canonical."""
    leaf, grouped = table.is_leaf, table.is_grouped.nonzero()[0]
    threshold = np.where(leaf, np.inf, table.threshold + 0.0)
    threshold[grouped] = np.arange(len(grouped))
    flags = table.missing * MISSING_SECOND
    flags[grouped] = GROUPED
    routes = np.empty(len(table), ROUTE)
    routes["threshold"] = threshold
    routes["child"] = np.where(leaf, np.arange(len(table)), table.first_child)
    routes["test"] = np.maximum(table.feature, 0) << FEATURE_SHIFT | flags
    cuts = np.empty(len(grouped), GROUP_CUT)
    cuts["start"], cuts["stop"] = table.member_start[grouped], table.member_start[grouped + 1]
    cuts["missing"], cuts["otherwise"] = table.missing[grouped], table.otherwise[grouped]
    members = table.member_category.astype(np.uint32), table.member_child.astype(np.uint32)
    return PackedTable(
        routes,
        Lookups(cuts, *members),
        table.gain[~leaf] + 0.0,
        table.impurity + 0.0,
        _narrowed(table.summary),
        None if table.estimates is None else table.estimates + 0.0,
    )


def unpack(packed: PackedTable) -> NodeTable:
    routes, cuts, size = packed.routes, packed.lookups.cuts, len(packed.routes)
    branches = packed.branches()
    grouped = (routes["test"] & GROUPED > 0).nonzero()[0]

    def column(nodes: Ints, values: Array, elsewhere: float) -> Array:
        filled = np.full(size, elsewhere) if elsewhere else np.zeros(size, type(elsewhere))
        filled[nodes] = values
        return filled

    threshold = column(branches, routes["threshold"][branches], np.nan)
    threshold[grouped] = np.nan
    missing = (routes["test"] & MISSING_SECOND).astype(np.int64)
    missing[grouped] = cuts["missing"]
    starts = np.concatenate([routes["child"][branches], [size]])
    return NodeTable(
        arity=column(branches, starts[1:] - starts[:-1], 0),
        feature=column(branches, packed.features(branches), -1),
        threshold=threshold,
        missing=missing,
        otherwise=column(grouped, cuts["otherwise"], 0),
        n_members=column(grouped, cuts["stop"] - cuts["start"], 0),
        member_category=packed.lookups.categories.astype(np.int64),
        member_child=packed.lookups.children.astype(np.int64),
        gain=column(branches, packed.branch_gain, 0.0),
        impurity=packed.impurity,
        summary=packed.summary.astype(np.float64, copy=False),
        estimates=packed.estimates,
    )


def topmost(packed: PackedTable, size: int) -> PackedTable:
    """So many of the first nodes, which must be whole levels. The last level's become leaves."""
    routes, (cuts, categories, children) = packed.routes[:size].copy(), packed.lookups
    ends = (routes["child"] >= size).nonzero()[0]
    routes["threshold"][ends], routes["child"][ends], routes["test"][ends] = np.inf, ends, 0
    cuts = cuts[: np.count_nonzero(routes["test"] & GROUPED)]
    members = cuts["stop"].max(initial=0)
    return PackedTable(
        routes,
        Lookups(cuts, categories[:members], children[:members]),
        packed.branch_gain[: np.count_nonzero(routes["child"] != np.arange(size))],
        packed.impurity[:size],
        packed.summary[:size],
        None if packed.estimates is None else packed.estimates[:size],
    )


def _narrowed(summary: Array) -> Array:
    """Class weights are mostly small whole numbers, which need only a part of the room."""
    most = summary.max()
    if summary.min() >= 0 and most < 2**32:
        narrow = summary.astype(np.uint16 if most < 2**16 else np.uint32)
        if summary.dtype.kind == "u" or np.array_equal(narrow, summary):
            return narrow
    return summary + 0.0
