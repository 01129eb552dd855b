"""Carry out a split: deal the node's rows to its children, and open those.

Each rank is turned into the number of its child, and the node's slice is partitioned in place. The
rows keep their order, so that the floats of each child are added in the same order every time.
"""

from pureforest.kernels.growth.constraints import child_mean
from pureforest.kernels.growth.histograms import gather_ranks, in_second_column, tally_of
from pureforest.kernels.growth.sorting import distribute
from pureforest.kernels.growth.structures import (
    BY_GROUPS,
    BY_PRESENCE,
    HEAVIEST,
    ITEM_MASK,
    N_MEMBERS,
    N_OPEN,
    RANK_SHIFT,
    BestSplits,
    NodeBuffers,
    NodeStats,
    Parameters,
    RankedTable,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import hot, inlined, spliced


@inlined
def apply_split(
    table: RankedTable,
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    splits: BestSplits,
    buffers: NodeBuffers,
    position: int,
    closed: Array,
) -> None:
    """Record the feature's best split in the `closed` node, and push the children on the stack."""
    feature, split = table.features[at(position)], splits.info[at(position)]
    arity, n_members = wide(split["arity"]), wide(split["n_members"])
    closed["arity"], closed["feature"], closed["n_members"] = arity, position, n_members
    closed["low"], closed["high"] = split["low"], split["high"]
    closed["otherwise"] = heaviest = split["heaviest"]
    closed["missing"] = heaviest if split["missing"] == HEAVIEST else split["missing"]
    closed["gain"] = split["gain"] / stats.loss * stats.impurity if stats.loss else 0.0
    members = splits.members[feature["member_start"] : feature["member_start"] + n_members]
    for i in range(n_members):
        buffers.members[at(buffers.used[N_MEMBERS] + i)] = members[i]
    buffers.used[N_MEMBERS] += n_members

    numbers = rows.numbers[stats.start : stats.start + stats.size]
    children, ends = scratch.ranks[: stats.size], scratch.counters[:arity]
    gather_ranks(table, params, feature, numbers, children)
    _ranks_to_children(children, split, members, wide(feature["n_levels"]), scratch.bin_rank)
    direction = feature["direction"] if split["low"] >= 0 else 0
    middle = _mean_between(params, rows, scratch, stats, children) if direction else 0.0
    if arity == 2:
        ends[0], ends[1] = _deal_two_ways(numbers, children), stats.size
    else:
        _deal_many_ways(numbers, children, scratch, ends)

    for child in range(arity):
        opened = buffers.open[at(buffers.used[N_OPEN] + child)]
        opened["start"] = stats.start + (ends[at(child - 1)] if child else 0)
        opened["stop"], opened["depth"] = stats.start + ends[child], closed["depth"] + 1
        side = direction * (2 * child - 1)
        opened["lowest"] = middle if side > 0 else stats.lowest
        opened["highest"] = middle if side < 0 else stats.highest
    buffers.used[N_OPEN] += arity


@hot
def _ranks_to_children(
    ranks: Array, split: Array, members: Ints, missing_rank: int, child_of: Ints
) -> None:
    low, missing = wide(split["low"]), wide(split["missing"])
    if low == BY_GROUPS:
        child_of[at(missing_rank)] = missing
        for i in range(len(members)):
            child_of[at(members[i] >> RANK_SHIFT)] = members[i] & ITEM_MASK
        for i in range(len(ranks)):
            ranks[i] = child_of[ranks[i]]
        return
    low = missing_rank if low == BY_PRESENCE else low
    for i in range(len(ranks)):
        rank = wide(ranks[i])
        ranks[i] = missing if rank == missing_rank else wide(rank > low)


@spliced
def _deal_two_ways(numbers: Array, children: Array) -> int:
    """Write each row to both sides and advance one of them: there is no branch to guess."""
    n_left = n_right = 0
    right = children  # It is overwritten no faster than it is read.
    for i in range(len(numbers)):
        number, child = numbers[i], wide(children[i])
        numbers[at(n_left)] = right[at(n_right)] = number
        n_left, n_right = n_left + 1 - child, n_right + child
    for i in range(n_right):
        numbers[at(n_left + i)] = right[i]
    return n_left


@spliced
def _deal_many_ways(numbers: Array, children: Array, scratch: Scratch, ends: Ints) -> None:
    keys = scratch.keys[: len(numbers)]
    for i in range(len(numbers)):
        keys[i] = wide(children[i]) << RANK_SHIFT | wide(numbers[i])
    distribute(keys, scratch.spare, ends, 0, 0, ITEM_MASK)
    for i in range(len(numbers)):
        numbers[i] = scratch.spare[i] & ITEM_MASK


@spliced
def _mean_between(
    params: Parameters, rows: Rows, scratch: Scratch, stats: NodeStats, children: Array
) -> float:
    """Halfway between two children's means: the bound that keeps their subtrees in order."""
    tally = second = 0
    for i in range(stats.size):
        tally += tally_of(rows, stats, stats.start + i) * wide(children[i])
        second += in_second_column(params, rows, stats, stats.start + i) * wide(children[i])
    left = child_mean(stats, scratch.total[1] - second, stats.tally - tally)
    return (left + child_mean(stats, second, tally)) / 2
