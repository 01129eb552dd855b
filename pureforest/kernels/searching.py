"""Find the best split of a node on one feature."""

from math import log, log2

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.grouping import (
    note_two_groups,
    sort_categories,
    split_every_way,
    tries_every_subset,
)
from pureforest.kernels.impurity import ENTROPY
from pureforest.kernels.ordering import add_item, order_by, start_left
from pureforest.kernels.narrowing import open_promising_bins
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.scoring import NOTHING, two_way_allowed, two_way_drop, x_log_x
from pureforest.kernels.sweeping import sweep_prefixes, sweep_subsets
from pureforest.kernels.workspace import (
    BY_GROUPS,
    BY_PRESENCE,
    HEAVIEST,
    MULTIWAY,
    ONE_VS_REST,
    ORDERED,
    RANK_SHIFT,
    SUBSET,
    Findings,
    Focus,
    Rows,
    Rules,
    Scratch,
    Table,
)


@spliced
def search_feature(
    table: Table,
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    findings: Findings,
    position: int,
    rival: float,
) -> float:
    """Fill in the feature's finding and give its merit: its drop, less what luck would explain.

    Splits that cannot tie with the merit `rival` are passed over.
    """
    feature, finding = table.features[at(position)], findings.best[at(position)]
    finding["merit"] = NOTHING
    rate = _penalty_rate(rules, feature["style"])
    # A penalty counts the distinct values, which coarse bins would hide.
    exact = feature["style"] != ORDERED or rate > 0
    n_keys, binning = order_by(table, rules, rows, scratch, focus, feature, exact)
    if not n_keys:
        return NOTHING
    absent = 0
    if scratch.keys[at(n_keys - 1)] >> RANK_SHIFT == feature["n_levels"]:
        n_keys, absent = _set_aside_missing(rules, rows, scratch, focus, n_keys)
    penalty = (
        rate * _cost_of_choice(rules, scratch, focus, feature["style"], n_keys) if rate else 0.0
    )
    floor = rival + penalty - 4 * focus.tolerance
    if binning.shift:
        min_tally = _least_side(scratch, focus, True)
        n_keys = open_promising_bins(
            rules, scratch, focus, binning, n_keys, absent, min_tally, feature["direction"], floor
        )
    members = findings.members[feature["member_start"] :]
    if n_keys < 2:
        drop = NOTHING
    elif feature["style"] == MULTIWAY:
        drop = split_every_way(rules, scratch, focus, n_keys, absent, finding, members)
    else:
        drop = _split_two_ways(
            rules, rows, scratch, focus, feature, n_keys, absent, floor, finding, members
        )
    merit = drop - penalty
    if absent:
        presence = _presence_drop(rules, scratch, focus, absent)
        if presence > NOTHING and presence >= merit - focus.tolerance:
            merit, drop = max(merit, presence), presence
            _note_two_ways(rules, scratch, focus, finding, BY_PRESENCE, 1, 0, focus.tally - absent)
    finding["merit"], finding["drop"] = merit, drop
    return merit


@inlined
def _set_aside_missing(
    rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, n_keys: int
) -> tuple[int, int]:
    """Move the last rank into `scratch.absent`. Give the keys that remain, and its tally."""
    for column in range(focus.width):
        scratch.absent[column] = 0
    absent, missing = 0, scratch.keys[at(n_keys - 1)] >> RANK_SHIFT
    while scratch.keys[at(n_keys - 1)] >> RANK_SHIFT == missing:
        n_keys -= 1
        absent += add_item(rules, rows, scratch, focus, scratch.keys[at(n_keys)], scratch.absent)
    return n_keys, absent


@inlined
def _penalty_rate(rules: Rules, style: int) -> float:
    """Gain ratio always charges thresholds in full, as C4.5 does."""
    return max(rules.chance_penalty, 1.0 if rules.by_ratio and style == ORDERED else 0.0)


@inlined
def _cost_of_choice(rules: Rules, scratch: Scratch, focus: Focus, style: int, n_keys: int) -> float:
    """What it costs, as a drop, to say which of the feature's candidate splits was picked."""
    if style == ORDERED:
        cuts = 0
        for i in range(n_keys - 1):
            cuts += wide((scratch.keys[i] ^ scratch.keys[at(i + 1)]) >> RANK_SHIFT != 0)
        bits = log2(max(cuts, 1))
    elif style == ONE_VS_REST:
        bits = log2(n_keys) if n_keys > 2 else 0.0
    else:
        bits = n_keys - 1.0 if n_keys > 2 else 0.0
    if rules.measure == ENTROPY:
        return bits * focus.case
    # Under Gini and squared error, a bit is worth this much where both follow a chi-squared law.
    return bits * focus.case * 2 * log(2.0) * focus.mass / focus.tally / (focus.width - 1)


@spliced
def _split_two_ways(
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    feature: Array,
    n_keys: int,
    absent: int,
    floor: float,
    finding: Array,
    members: Ints,
) -> float:
    """Sweep each order that the feature calls for, with the missing cells on either side."""
    ordered, singly = feature["style"] == ORDERED, feature["style"] == ONE_VS_REST
    min_tally = _least_side(scratch, focus, ordered)
    sorts = feature["style"] == SUBSET and not tries_every_subset(focus, n_keys, min_tally)
    best, best_choice = NOTHING, -1
    for order in range(focus.width + 1 if sorts else 1):
        if sorts and not sort_categories(scratch, focus, n_keys, order):
            continue
        for missing_left in range(2 if absent else 1):
            start, bar = absent * missing_left, max(floor, best - 2 * focus.tolerance)
            start_left(scratch, focus, start)
            if ordered or sorts:
                drop, choice, tally = sweep_prefixes(
                    rules,
                    rows,
                    scratch,
                    focus,
                    n_keys,
                    start,
                    min_tally,
                    feature["direction"],
                    bar,
                )
            else:
                drop, choice, tally = sweep_subsets(
                    rules, scratch, focus, n_keys, singly, start, min_tally, bar
                )
            tied = drop >= best - focus.tolerance and choice >= best_choice
            if choice < 0 or not (drop > best + focus.tolerance or tied):
                continue
            best, best_choice = max(best, drop), choice
            if ordered:
                low, left_child, n_members = scratch.keys[at(choice)] >> RANK_SHIFT, 0, 0
                finding["high"] = scratch.keys[at(choice + 1)] >> RANK_SHIFT
            else:
                low, n_members = BY_GROUPS, n_keys
                left_child = note_two_groups(scratch, n_keys, sorts, singly, choice, members)
            missing = left_child ^ (1 - missing_left) if absent else HEAVIEST
            _note_two_ways(
                rules,
                scratch,
                focus,
                finding,
                low,
                missing,
                n_members,
                focus.tally - tally if left_child else tally,
            )
    return best


@inlined
def _least_side(scratch: Scratch, focus: Focus, is_threshold: bool) -> float:
    """The least tally that either of two children may have."""
    least = max(focus.min_leaf, focus.min_cases)
    if not (is_threshold and focus.min_cases):
        return least
    # C4.5 asks more of a threshold in a large node: a tenth of a class's fair share, up to 25.
    return max(least, min(0.1 * focus.tally / len(scratch.column_of), 25 * focus.case))


@inlined
def _presence_drop(rules: Rules, scratch: Scratch, focus: Focus, absent: int) -> float:
    start_left(scratch, focus, absent)
    if not two_way_allowed(rules, scratch, focus, absent, _least_side(scratch, focus, False), 0):
        return NOTHING
    return two_way_drop(rules, scratch, focus, absent)


@inlined
def _note_two_ways(
    rules: Rules,
    scratch: Scratch,
    focus: Focus,
    finding: Array,
    low: int,
    missing: int,
    n_members: int,
    tally: int,
) -> None:
    finding["low"], finding["missing"] = low, missing
    finding["arity"], finding["n_members"] = 2, n_members
    finding["heaviest"] = wide(focus.tally - tally > tally)
    if rules.by_ratio:
        known = scratch.x_log_x
        sides = x_log_x(known, tally) + x_log_x(known, focus.tally - tally)
        finding["split_entropy"] = x_log_x(known, focus.tally) - sides
