"""Binary trees as other libraries hold them, and the tables that they become."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import field, frozen

from pureforest.errors import FormatError
from pureforest.importing.schemas import Coding
from pureforest.records.schema import Schema
from pureforest.records.structure import check_structure
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Flags, Floats, Ints

# With more categories than this, a node does not list those that go where all others do.
_MOST_LISTED = 255
# Where the float32 after the greatest would be: from halfway to it, values round to infinity.
_FLOAT32_END = 2.0**128


@frozen(eq=False)
class SourceTrees:
    """Trees of these `sizes`, end to end. Each has a row per node, in any order but with the root
    first. `children` count from their own tree's root, and a leaf's are negative.

    A cell goes to the first child if it is at most `threshold`; or, at a node in `sets`, if its
    code is there. An unseen category goes to the second child, or else with the missing cells.
    """

    sizes: Sequence[int]
    children: Ints
    feature: Ints
    threshold: Floats
    missing_second: Flags
    summary: Floats
    sets: Mapping[int, Ints] = field(factory=dict)
    unseen_as_missing: bool = False


def leaf_moments(cover: Array, value: Array) -> Floats:
    """Summaries for a boosted tree, whose library keeps no spread within a leaf."""
    return np.column_stack([cover, value, np.zeros(len(value))])


def bitset_members(words: Array) -> Ints:
    """The places of the set bits in 32-bit words, the lowest first."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def float64_thresholds(thresholds: Floats) -> Floats:
    """For each t, the greatest float64 x for which `float32(x) <= t`. Infinities stay."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        low = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        ends = np.array([low, np.nextafter(low, np.float32(np.inf))], np.float64)
        halfway = np.add(*ends.clip(-_FLOAT32_END, _FLOAT32_END)) / 2
        # A value exactly halfway rounds to the even neighbour, which may be either one.
        rounds_down = halfway.astype(np.float32) <= thresholds
    moved = np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))
    return np.where(np.isinf(thresholds), thresholds, moved)


def breadth_first(children: Ints) -> Ints:
    """The nodes that the root leads to, level by level."""
    is_branch = children >= 0
    linked = np.append(0, children[is_branch])
    if linked.max() >= len(children) or np.any(is_branch[:, 0] != is_branch[:, 1]):
        raise FormatError("A node has a child that does not exist.")
    if np.bincount(linked).max() > 1:
        raise FormatError("A node is reached in two ways, as in a cycle.")
    levels = [np.zeros(1, np.int64)]
    while len(levels[-1]):
        below = children.take(levels[-1], axis=0).ravel()
        levels.append(below[below >= 0])
    return np.concatenate(levels)


class TreeReader:
    """Turns the trees of one model into node tables, whose branches have no figures yet."""

    def __init__(self, schema: Schema, coding: Coding) -> None:
        self.schema = schema
        # By feature, the library's code for each of the schema's categories.
        self.codes = {
            at: np.array(sorted(of, key=lambda code: schema.features[at].positions[of[code]]))
            for at, of in coding.items()
        }

    def table(self, source: SourceTrees, order: Ints) -> NodeTable:
        """Of one tree, whose nodes have this `breadth_first` order."""
        branch = source.children[order, 0] >= 0
        feature = np.where(branch, source.feature[order], -1)
        missing = (branch & source.missing_second[order]).astype(np.int64)
        threshold = np.where(branch, source.threshold[order], np.nan)
        # Infinity sets missing cells apart. Where they too go first, the highest float will do.
        threshold[(threshold == np.inf) & (missing == 0)] = np.finfo(np.float64).max
        otherwise, n_members = np.zeros((2, len(order)), np.int64)
        members = [np.zeros((2, 0), np.int64)]
        for node in self._grouped(source, order, feature):
            first = source.sets.get(order.item(node))
            sides = self._sides(feature.item(node), first, threshold.item(node))
            otherwise[node] = missing[node] if source.unseen_as_missing or first is None else 1
            listed = np.flatnonzero((sides != otherwise[node]) | (len(sides) <= _MOST_LISTED))
            members.append(np.array([listed, sides[listed]]))
            threshold[node], n_members[node] = np.nan, len(listed)
        category, child = np.concatenate(members, axis=1)
        table = NodeTable(
            arity=2 * branch,
            feature=feature,
            threshold=threshold,
            missing=missing,
            otherwise=otherwise,
            n_members=n_members,
            member_category=category,
            member_child=child,
            gain=np.zeros(len(order)),
            impurity=np.zeros(len(order)),
            summary=source.summary[order],
        )
        check_structure(self.schema, table)
        return table

    def _grouped(self, source: SourceTrees, order: Ints, feature: Ints) -> list[int]:
        if not (self.codes or source.sets):
            return []
        has_set = np.isin(order, list(source.sets)) & (source.children[order, 0] >= 0)
        return np.flatnonzero(np.isin(feature, list(self.codes)) | has_set).tolist()

    def _sides(self, feature: int, first: Ints | None, threshold: float) -> Array:
        """The child that each of a feature's categories goes to."""
        if feature not in self.codes:
            raise FormatError("A node groups a feature with no categories.")
        codes = self.codes[feature]
        if first is None:
            return codes > threshold
        sides = np.isin(codes, first, invert=True)
        if len(codes) - sides.sum() != len(first):
            name = self.schema.names[feature]
            raise FormatError(f"A node lists a code that is no category of {name!r}.")
        return sides
