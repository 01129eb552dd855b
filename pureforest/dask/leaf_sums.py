"""The rows at each leaf of a tree, as sums that add up exactly with those of other rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from attrs import evolve

from pureforest.growing.evidence import estimated, measured
from pureforest.records.criteria import CRITERIA
from pureforest.records.measures import losses
from pureforest.records.models import Tree
from pureforest.records.pooling import families, summed_up
from pureforest.records.sums import MOST_CANCELLED, added, exact_sums, rounded, spread_about
from pureforest.records.table import MEAN, WEIGHT, NodeTable
from pureforest.runtime.arrays import Array, Floats, positive


class LeafSums(NamedTuple):
    """The terms of each node's class weights. Or in regression, those of its weight, of the
    distances from its origin, their squares and any losses; and its `least` and `most` target."""

    sums: list[Floats]
    least: Floats = np.zeros(0)
    most: Floats = np.zeros(0)

    @classmethod
    def of(
        cls, tree: Tree, origins: Floats, leaves: Array, target: Array, weights: Floats
    ) -> "LeafSums":
        """Sum up the rows that end at `leaves`."""
        size, leaves = tree.n_nodes, leaves.astype(np.int64)
        if classes := len(tree.schema.classes):
            return cls([exact_sums(weights, leaves * classes + target, size * classes)])
        if weights.min() == 0:
            rows = positive(weights)
            leaves, target, weights = leaves[rows], target[rows], weights[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            distances = target - origins.take(leaves)
            columns = [weights, weights * distances, weights * distances * distances]
            if CRITERIA[tree.criterion].is_deviance:
                means = _above_zero(origins).take(leaves)
                columns.append(weights * losses(tree.criterion, target, means))
        least, most = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(least, leaves, target)
        np.maximum.at(most, leaves, target)
        return cls([exact_sums(each, leaves, size) for each in columns], least, most)

    @classmethod
    def merged(cls, parts: Sequence["LeafSums"]) -> "LeafSums":
        sums, least, most = zip(*parts, strict=True)
        return cls(list(map(added, zip(*sums, strict=True))), np.min(least, 0), np.max(most, 0))

    def table(self, tree: Tree, origins: Floats) -> tuple[NodeTable, bool]:
        """The tree's questions with this evidence, and whether that has kept its precision.
        If not, its means are the origins to take the sums from."""
        table, criterion, classified = tree.table, tree.criterion, bool(tree.schema.classes)
        weight, *moments = map(rounded, self.sums)
        if classified:
            summary = summed_up(table, weight.reshape(len(table), -1), classified)
            return estimated(measured(evolve(table, summary=summary), criterion), criterion), True
        mean, variance, settled = spread_about(origins, weight, *moments[:2])
        varies, deviance = self.least < self.most, np.zeros(len(table))
        is_origin = mean == origins
        mean = np.where(weight > 0, np.clip(mean, self.least, self.most), 0)
        if CRITERIA[criterion].is_deviance:
            # The loss about any point is that about the mean, plus the mean's about the point.
            offset = losses(criterion, mean, _above_zero(origins))[varies]
            deviance[varies] = np.maximum(moments[2][varies] / weight[varies] - offset, 0)
            settled[varies] &= (offset <= MOST_CANCELLED * deviance[varies]) | is_origin[varies]
        of_leaves = np.column_stack([weight, mean, np.where(varies, variance, 0)])
        table = evolve(table, summary=summed_up(table, of_leaves, classified), impurity=deviance)
        if CRITERIA[criterion].is_deviance:
            table = evolve(table, impurity=_deviances(tree, table))
        return estimated(measured(table, criterion), criterion), bool(settled[varies].all())


def _above_zero(origins: Floats) -> Floats:
    return np.where(origins > 0, origins, 1)


def _deviances(tree: Tree, table: NodeTable) -> Floats:
    """Each branch's deviance, from its leaves'."""
    deviance, weight, mean = table.impurity.copy(), *table.summary.T[[WEIGHT, MEAN]]
    between = losses(tree.criterion, mean, mean[table.parent])
    for branches, children, starts in families(table):
        total = np.add.reduceat(weight[children] * (deviance[children] + between[children]), starts)
        deviance[branches] = total / np.where(weight[branches] > 0, weight[branches], 1)
    return deviance
