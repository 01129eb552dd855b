"""Turn the engine's closed nodes, which speak in ranks, into a node table."""

import numpy as np

from pureforest.growing.thresholds import thresholds_between
from pureforest.growing.training_data import TrainingData
from pureforest.kernels.growth.structures import BY_GROUPS, BY_PRESENCE, ITEM_MASK, RANK_SHIFT
from pureforest.records.measures import gains
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints, offsets, positive, read_only, spans


def places(nodes: Array, levels_down: int = 0) -> Ints:
    """Keys that put open or closed nodes in breadth-first order; or their first descendants."""
    keys: Ints = (nodes["depth"].astype(np.int64) + levels_down) << 32 | nodes["start"]
    return keys


def assemble(
    training: TrainingData, closed: Array, summary: Array, members: Ints, nodes: Ints
) -> NodeTable:
    """The table of the given closed nodes, put in breadth-first order.

    If they have several roots, their gains wait until they are grafted into one tree.
    """
    nodes = nodes[places(closed)[nodes].argsort()]
    listed_counts, closed = closed["n_members"], closed.take(nodes)
    arity, impurity = closed["arity"].astype(np.int64), closed["impurity"].copy()
    branches = positive(arity)
    low_rank = closed["low"][branches]
    feature, missing = np.full(len(nodes), -1, np.int64), np.zeros(len(nodes), np.int64)
    feature[branches], missing[branches] = closed["feature"][branches], closed["missing"][branches]
    threshold = np.full(len(nodes), np.nan)
    threshold[branches[low_rank == BY_PRESENCE]] = np.inf
    cuts = branches[low_rank >= 0]
    threshold[cuts] = _thresholds(
        training, feature[cuts], closed["low"][cuts], closed["high"][cuts]
    )

    otherwise = n_members = read_only(np.zeros(len(nodes), np.int64))
    category = child = n_members[:0]
    if np.count_nonzero(training.n_categories):
        grouped = branches[low_rank == BY_GROUPS]
        counts = closed["n_members"][grouped]
        keys = members[spans(offsets(listed_counts)[nodes[grouped]], counts)]
        owner = grouped.repeat(counts)
        level = training.level_start[feature[owner]] + (keys >> RANK_SHIFT)
        listed = np.array([owner, training.tops[level].astype(np.int64), keys & ITEM_MASK])
        if len(ordinal := cuts[training.n_categories[feature[cuts]] > 0]):
            listed = np.hstack([listed, _ordinal_members(training, feature, threshold, ordinal)])
            threshold[ordinal] = np.nan
        owner, category, child = listed.take((listed[0] << 32 | listed[1]).argsort(), axis=1)
        n_members = np.bincount(owner, minlength=len(nodes))
        otherwise = np.where(n_members > 0, closed["otherwise"], np.int64(0))

    is_one_tree = arity.sum() == len(arity) - 1
    return NodeTable(
        arity=arity,
        feature=feature,
        threshold=threshold,
        missing=missing,
        otherwise=otherwise,
        n_members=n_members,
        member_category=category,
        member_child=child,
        gain=gains(closed["weight"], impurity, arity) if is_one_tree else np.zeros(len(arity)),
        impurity=impurity,
        summary=summary.take(nodes, axis=0),
    )


def _thresholds(training: TrainingData, feature: Ints, low_rank: Array, high_rank: Array) -> Floats:
    first_level = training.level_start[feature]
    low = training.tops[first_level + low_rank]
    high = training.bottoms[first_level + high_rank]
    thresholds = thresholds_between(low, high, "number")
    for kind in set(training.kinds.tolist()) - {"number", "category", "ordinal"}:
        chosen = (training.kinds == kind)[feature]
        thresholds[chosen] = thresholds_between(low[chosen], high[chosen], kind)
    return thresholds


def _ordinal_members(training: TrainingData, feature: Ints, threshold: Floats, cuts: Ints) -> Ints:
    """Node, category and child for every level of the ordinal feature of each of `cuts`."""
    n_levels = training.n_categories[feature[cuts]]
    owner = np.repeat(cuts, n_levels)
    category = spans(np.zeros_like(n_levels), n_levels)
    return np.stack([owner, category, category > threshold[owner]])
