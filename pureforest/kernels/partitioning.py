"""Carry out a split: deal the node's rows to its children, in order, and open those."""

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.ordering import gather_ranks, in_second_column, tally_of
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.scoring import child_mean
from pureforest.kernels.sorting import distribute
from pureforest.kernels.workspace import (
    BY_GROUPS,
    BY_PRESENCE,
    HEAVIEST,
    ITEM_MASK,
    N_MEMBERS,
    N_OPEN,
    RANK_SHIFT,
    Findings,
    Focus,
    Harvest,
    Rows,
    Rules,
    Scratch,
    Table,
)


@inlined
def apply_split(
    table: Table,
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    findings: Findings,
    harvest: Harvest,
    position: int,
    closed: Array,
) -> None:
    """Record the feature's finding in the `closed` node, and push the children on the stack."""
    feature, finding = table.features[at(position)], findings.best[at(position)]
    arity, n_members = wide(finding["arity"]), wide(finding["n_members"])
    closed["arity"], closed["feature"], closed["n_members"] = arity, position, n_members
    closed["low"], closed["high"] = finding["low"], finding["high"]
    closed["otherwise"] = heaviest = finding["heaviest"]
    closed["missing"] = heaviest if finding["missing"] == HEAVIEST else finding["missing"]
    closed["gain"] = finding["drop"] / focus.mass * focus.impurity if focus.mass else 0.0
    members = findings.members[feature["member_start"] : feature["member_start"] + n_members]
    for i in range(n_members):
        harvest.members[at(harvest.used[N_MEMBERS] + i)] = members[i]
    harvest.used[N_MEMBERS] += n_members

    numbers = rows.numbers[focus.start : focus.start + focus.size]
    children, ends = scratch.ranks[: focus.size], scratch.counters[:arity]
    gather_ranks(table, rules, feature, numbers, children)
    _ranks_to_children(children, finding, members, wide(feature["n_levels"]), scratch.bin_rank)
    direction = feature["direction"] if finding["low"] >= 0 else 0
    middle = _mean_between(rules, rows, scratch, focus, children) if direction else 0.0
    if arity == 2:
        ends[0], ends[1] = _deal_two_ways(numbers, children), focus.size
    else:
        _deal_many_ways(numbers, children, scratch, ends)

    for child in range(arity):
        opened = harvest.open[at(harvest.used[N_OPEN] + child)]
        opened["start"] = focus.start + (ends[at(child - 1)] if child else 0)
        opened["stop"], opened["depth"] = focus.start + ends[child], closed["depth"] + 1
        side = direction * (2 * child - 1)
        opened["lowest"] = middle if side > 0 else focus.lowest
        opened["highest"] = middle if side < 0 else focus.highest
    harvest.used[N_OPEN] += arity


@spliced
def _ranks_to_children(
    ranks: Array, finding: Array, members: Ints, missing_rank: int, child_of: Ints
) -> None:
    low, missing = wide(finding["low"]), wide(finding["missing"])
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
    rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, children: Array
) -> float:
    """Halfway between two children's means: the bound that keeps their subtrees in order."""
    tally = second = 0
    for i in range(focus.size):
        tally += tally_of(rules, rows, focus.start + i) * wide(children[i])
        second += in_second_column(rules, rows, focus.start + i) * wide(children[i])
    left = child_mean(focus, scratch.total[1] - second, focus.tally - tally)
    return (left + child_mean(focus, second, tally)) / 2
