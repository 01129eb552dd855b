"""The rows that reach every node of a tree at once: the region algebra, by columns.

A node keeps only its condition on the feature that its parent asks about, narrowed by every
question above. The intervals of all nodes are worked out together; sets of categories one by one.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import cast

import numpy as np
from attrs import frozen
from toolz import identity

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED
from pureforest.records.models import Model, Tree, trees_of
from pureforest.records.pooling import families
from pureforest.records.schema import Schema
from pureforest.records.table import NodeTable, node_weights
from pureforest.regions.algebra import Region, child_conditions, merged
from pureforest.regions.conditions import CategorySet, Condition
from pureforest.regions.scales import EXTREMES, all_following
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, joined

# By feature name, how to put a tree's own condition in terms that it shares with another tree.
Translation = Mapping[str, Callable[[Condition], CategorySet]]
_ALL_ROWS = Region()


@frozen(eq=False)
class NodeRegions:
    """Which rows of the region `within` reach each node.

    A node's condition is in `sets` if it is there, and else in `least`, `most` and `missing`.
    """

    tree: Tree
    schema: Schema
    table: NodeTable
    within: Region
    least: Floats
    most: Floats
    missing: Flags
    sets: Mapping[int, CategorySet]

    @cached_property
    def reachable(self) -> Flags:
        possible: Flags = (self.least <= self.most) | self.missing
        possible[list(self.sets)] = [not each.is_empty for each in self.sets.values()]
        possible[0] = True
        return along(np.maximum(self.table.parent, 0), np.logical_and, possible)

    def region(self, node: int) -> Region:
        """The rows of `within` that reach a node."""
        steps = [self.sets.get(each) or self.condition(each) for each in self.path(node)]
        return self.within & merged(steps)

    def path(self, node: int) -> list[int]:
        """The nodes from just below the root down to this one."""
        nodes = []
        while node:
            nodes.append(node)
            node = self.table.parent.item(node)
        return nodes[::-1]

    def condition(self, node: int) -> Condition:
        """The cells that its parent sends to a node, in the tree's own terms."""
        branch = self.table.parent.item(node)
        return child_conditions(self.schema, self.table, branch)[
            node - self.table.first_child.item(branch)
        ]

    def heaviest_first(self, chosen: Flags) -> Ints:
        """The chosen nodes, those that held the most training rows first."""
        nodes = np.flatnonzero(chosen)
        weights = node_weights(self.table.summary[nodes], bool(self.schema.classes))
        return nodes[np.argsort(-weights, kind="stable")]

    def extremes(self, values: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest of `values` over the reachable leaves under each node."""
        least, most = (np.where(self.reachable, values, none) for none in (np.inf, -np.inf))
        for branches, children, starts in families(self.table):
            least[branches] = np.minimum.reduceat(least[children], starts)
            most[branches] = np.maximum.reduceat(most[children], starts)
        return least, most


def node_regions(
    tree: Tree, within: Region = _ALL_ROWS, translation: Translation | None = None
) -> NodeRegions:
    """Where the rows of a region go; by default, of all rows."""
    schema, table, translation = tree.schema, tree.table, translation or {}
    branch = np.maximum(table.parent, 0)
    side = np.arange(len(table)) - table.first_child[branch]
    feature = np.where(table.parent < 0, -1, table.feature[branch])
    earlier = _earlier_on_same_feature(branch, feature)

    # One entry for each feature that is asked about, and a last one for the root and the leaves.
    features, place = (
        [schema.features[each] for each in tree.asked],
        np.full(len(schema.features) + 1, -1),
    )
    place[list(tree.asked)] = np.arange(len(features))
    starts, feature = list(map(within.on, features)), place[feature]
    ends = [(0.0, 0.0) if isinstance(each, CategorySet) else each.ends for each in starts]
    first, last = np.array([*ends, EXTREMES["number"]])[feature].T
    whole = np.array([each.kind != "number" for each in features] + [False])[feature]
    takes_missing = np.array([each.missing for each in starts] + [True])[feature]

    threshold = table.threshold[branch]
    least = np.where(side == 1, np.maximum(first, all_following(threshold, whole)), first)
    most = np.where(side == 0, np.minimum(last, threshold), last)
    most[(side == 1) & (threshold == np.inf)] = -np.inf
    missing = takes_missing & (side == table.missing[branch])

    in_sets = [each.is_categorical or each.name in translation for each in features]
    asking = np.flatnonzero(np.array([*in_sets, False])[place[table.feature]])
    sets: dict[int, CategorySet] = {}
    for parent in asking.tolist():
        steps = enumerate(child_conditions(schema, table, parent), table.first_child.item(parent))
        for node, own in steps:
            step = cast("CategorySet", translation.get(own.feature.name, identity)(own))
            above = earlier.item(node)
            sets[node] = step & (within.on(step.feature) if above == node else sets[above])
    return NodeRegions(
        tree,
        schema,
        table,
        within,
        along(earlier, np.maximum, least),
        along(earlier, np.minimum, most),
        along(earlier, np.logical_and, missing),
        sets,
    )


def thresholds(model: Model) -> list[Floats]:
    """Each feature's thresholds, in no order and with repeats."""
    routes = joined([tree.packed.routes for tree in trees_of(model, "thresholds")])
    is_compared = (routes["threshold"] < np.inf) & (routes["test"] & GROUPED == 0)
    routes = routes.compress(is_compared)
    feature, threshold = routes["test"] >> FEATURE_SHIFT, routes["threshold"]
    ends = np.bincount(feature, minlength=len(model.schema.features)).cumsum()
    narrow = feature.astype(np.min_scalar_type(len(ends)))  # Which sorts by radix.
    threshold = threshold[narrow.argsort(kind="stable")]
    return [threshold[start:stop] for start, stop in pairwise([0, *ends.tolist()])]


def _earlier_on_same_feature(parent: Ints, feature: Ints) -> Ints:
    """Each node's nearest ancestor with the same feature; the node itself if it has none."""
    earlier = np.arange(len(parent))
    nodes, above = earlier[1:], parent[1:]
    while len(nodes):
        same = feature[above] == feature[nodes]
        looking = ~same & (above > 0)
        found, nodes = nodes[same], nodes[looking]
        earlier[found] = above[same]
        above = parent[above[looking]]
    return earlier


def along(link: Ints, combine: np.ufunc, values: Array) -> Array:
    """Combine each value with all that links lead to from it, doubling the stride each round."""
    while True:
        values = np.asarray(combine(values, values[link]))
        further = link[link]
        if not np.count_nonzero(further != link):
            return values
        link = further
