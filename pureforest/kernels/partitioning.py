"""Carry out a split: deal the node's rows to its children, and open those."""

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.impurity import SQUARED_ERROR
from pureforest.kernels.ordering import gather_keys
from pureforest.kernels.runtime import inlined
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
    numbers, keys = rows.numbers[focus.start : focus.start + focus.size], scratch.keys[: focus.size]
    members = findings.members[feature["member_start"] : feature["member_start"] + n_members]
    for i in range(n_members):
        harvest.members[at(harvest.used[N_MEMBERS] + i)] = members[i]
    harvest.used[N_MEMBERS] += n_members

    gather_keys(table, feature, numbers, keys)
    _key_by_child(scratch, keys, numbers, finding, members, feature["n_levels"])
    heaviest = _weigh_children(rows, scratch, focus, arity)
    middle = _mean_between(rules, rows, scratch, focus) if feature["direction"] else 0.0
    ends = scratch.counters[:arity]
    distribute(keys, scratch.spare, ends, 0, 0, ITEM_MASK)
    for i in range(focus.size):
        numbers[i] = scratch.spare[i] & ITEM_MASK

    closed["arity"], closed["feature"], closed["n_members"] = arity, position, n_members
    closed["low"], closed["high"] = finding["low"], finding["high"]
    closed["missing"] = heaviest if finding["missing"] == HEAVIEST else finding["missing"]
    closed["otherwise"] = heaviest
    direction = feature["direction"] if finding["low"] >= 0 else 0
    for child in range(arity):
        opened = harvest.open[at(harvest.used[N_OPEN] + child)]
        opened["start"] = focus.start + (ends[at(child - 1)] if child else 0)
        opened["stop"], opened["depth"] = focus.start + ends[child], closed["depth"] + 1
        side = direction * (2 * child - 1)
        opened["lowest"] = middle if side > 0 else focus.lowest
        opened["highest"] = middle if side < 0 else focus.highest
    harvest.used[N_OPEN] += arity


@inlined
def _key_by_child(
    scratch: Scratch, keys: Ints, numbers: Array, finding: Array, members: Ints, missing_rank: int
) -> None:
    """Replace each key by the child that its row goes to, above the row's number."""
    low, missing = wide(finding["low"]), wide(finding["missing"])
    if low == BY_GROUPS:
        child_of = scratch.bin_rank
        child_of[at(missing_rank)] = missing
        for i in range(len(members)):
            child_of[at(members[i] >> RANK_SHIFT)] = members[i] & ITEM_MASK
        for i in range(len(keys)):
            keys[i] = child_of[at(keys[i] >> RANK_SHIFT)] << RANK_SHIFT | wide(numbers[i])
        return
    low = missing_rank if low == BY_PRESENCE else low
    for i in range(len(keys)):
        rank = keys[i] >> RANK_SHIFT
        child = missing if rank == missing_rank else wide(rank > low)
        keys[i] = child << RANK_SHIFT | wide(numbers[i])


@inlined
def _weigh_children(rows: Rows, scratch: Scratch, focus: Focus, arity: int) -> int:
    """Leave each child's tally in `scratch.bin_tally`, and give the first of the heaviest."""
    tallies, child_tally = rows.tally[focus.start :], scratch.bin_tally
    for child in range(arity):
        child_tally[child] = 0
    for i in range(focus.size):
        child_tally[at(scratch.keys[i] >> RANK_SHIFT)] += tallies[i]
    heaviest = 0
    for child in range(arity):
        heaviest = child if child_tally[child] > child_tally[at(heaviest)] else heaviest
    return heaviest


@inlined
def _mean_between(rules: Rules, rows: Rows, scratch: Scratch, focus: Focus) -> float:
    """Halfway between two children's means: the bound that keeps their subtrees in order."""
    second = 0
    for i in range(focus.size):
        amount, label = rows.tally[at(focus.start + i)], rows.label[at(focus.start + i)]
        in_second_column = label if rules.measure == SQUARED_ERROR else label * amount
        second += in_second_column * (scratch.keys[i] >> RANK_SHIFT)
    left = child_mean(focus, scratch.total[1] - second, scratch.bin_tally[0])
    return (left + child_mean(focus, second, scratch.bin_tally[1])) / 2
