"""Splits of unordered categories, each of which is a bin here."""

from math import inf, log2

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.ordering import add_bin, start_left
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.scoring import NOTHING, child_drop, within_bounds, x_log_x
from pureforest.kernels.sorting import sort_keys
from pureforest.kernels.workspace import (
    BY_GROUPS,
    HEAVIEST,
    IS_BIN,
    ITEM_MASK,
    RANK_SHIFT,
    Focus,
    Rules,
    Scratch,
)

MOST_FOR_EVERY_SUBSET = 10
_STEPS_PER_BIT = 1 << 24
_MOST_ORDERS = 16


@inlined
def tries_every_subset(focus: Focus, n_keys: int, min_tally: float) -> bool:
    """Whether the categories are few, and one sorted order could miss the best subset."""
    constrained = min_tally > 0 or focus.lowest > -inf or focus.highest < inf
    return n_keys <= MOST_FOR_EVERY_SUBSET and (focus.width > 2 or constrained or n_keys <= 3)


@inlined
def sort_categories(scratch: Scratch, focus: Focus, n_keys: int, column: int) -> bool:
    """Order the keys by their bins' shares of a tally column, if that order is worth a sweep.

    The column past the last stands for the order of each bin's heaviest class.
    """
    width, keys = focus.width, scratch.keys[:n_keys]
    if width == 2:
        if column != 1:
            return False
    elif column < width and scratch.total[column] < focus.tally // _MOST_ORDERS:
        return False
    for i in range(n_keys):
        bin_ = keys[i] & ITEM_MASK
        cells = scratch.bins[bin_ * width : (bin_ + 1) * width]
        if column < width:
            rank = _log_odds(cells[column], scratch.bin_tally[at(bin_)] - cells[column])
        else:
            rank = 0
            for other in range(width):
                rank = other if cells[other] > cells[at(rank)] else rank
        keys[i] = rank << RANK_SHIFT | bin_
    sort_keys(keys, scratch.spare, scratch.counters, 0, ITEM_MASK)
    for i in range(n_keys):
        keys[i] = i << RANK_SHIFT | IS_BIN | keys[i] & ITEM_MASK
    return True


@spliced
def _log_odds(inside: int, outside: int) -> int:
    """A rank that rises with a share, and still tells shares apart when they are near 0 or 1."""
    if not (inside and outside):
        return ITEM_MASK if inside else 0
    return wide((log2(float(inside) / float(outside)) + 63) * _STEPS_PER_BIT)


@inlined
def note_two_groups(
    scratch: Scratch, n_keys: int, in_order: bool, singly: bool, choice: int, members: Ints
) -> int:
    """Write down the groups that a sweep chose, and give the child that its left side became.

    Child 0 is the group with fewer categories, or else the one with the first of them.
    """
    n_left, first_member = 0, ITEM_MASK << RANK_SHIFT
    for i in range(n_keys):
        left = i <= choice if in_order else i == choice if singly else bool(choice >> i & 1)
        rank = scratch.bin_rank[at(scratch.keys[i] & ITEM_MASK)]
        members[i] = rank << RANK_SHIFT | wide(not left)
        n_left += wide(left)
        first_member = min(first_member, members[i])
    swap = wide(2 * n_left > n_keys) if 2 * n_left != n_keys else first_member & 1
    for i in range(n_keys):
        members[i] ^= swap
    return swap


@inlined
def split_every_way(
    rules: Rules,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    absent: int,
    finding: Array,
    members: Ints,
) -> float:
    """Give each category a child, with the missing cells in the one where they gain most."""
    drop, refused, large = 0.0, 0, 0
    for i in range(n_keys):
        part, is_refused, is_large = _judge_child(rules, scratch, focus, i, 0)
        drop, refused, large = drop + part, refused + is_refused, large + is_large
        members[i] = scratch.keys[i] >> RANK_SHIFT << RANK_SHIFT | i
    best, host = NOTHING, HEAVIEST
    if not absent and not refused and large >= 2:
        best = drop
    for i in range(n_keys if absent else 0):
        hosted, still_refused, still_large = drop, refused, large
        for sign in range(-1, 2, 2):
            part, is_refused, is_large = _judge_child(rules, scratch, focus, i, absent * (sign > 0))
            hosted += sign * part
            still_refused += sign * is_refused
            still_large += sign * is_large
        if not still_refused and still_large >= 2 and hosted >= best - focus.tolerance:
            best, host = max(best, hosted), i
    split_entropy, most = x_log_x(scratch.x_log_x, focus.tally), 0
    for i in range(n_keys):
        tally = scratch.bin_tally[at(scratch.keys[i] & ITEM_MASK)] + absent * (i == host)
        split_entropy -= x_log_x(scratch.x_log_x, tally)
        if tally > most:
            finding["heaviest"], most = i, tally
    finding["low"], finding["missing"], finding["split_entropy"] = BY_GROUPS, host, split_entropy
    finding["arity"] = finding["n_members"] = n_keys
    return best


@inlined
def _judge_child(
    rules: Rules, scratch: Scratch, focus: Focus, place: int, absent: int
) -> tuple[float, int, int]:
    """A child's part in the drop, whether it is refused, and whether it has `min_cases`."""
    start_left(scratch, focus, absent)
    bin_ = scratch.keys[at(place)] & ITEM_MASK
    tally = absent + add_bin(scratch, focus.width, bin_, 1, scratch.left)
    refused = tally < focus.min_leaf or (
        rules.monotone and not within_bounds(rules, focus, scratch.left[1], tally)
    )
    return child_drop(rules, scratch, focus, tally), wide(refused), wide(tally >= focus.min_cases)
