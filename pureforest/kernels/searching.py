"""Find the best split of a node on one feature."""

from math import inf

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.discounting import MOST_TRUSTED_LEVELS, threshold_cost, trust_in_categories
from pureforest.kernels.grouping import (
    note_two_groups,
    sort_categories,
    split_every_way,
    tries_every_subset,
)
from pureforest.kernels.narrowing import open_promising_bins
from pureforest.kernels.ordering import add_item, order_by, start_left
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
    ordered, direction = feature["style"] == ORDERED, wide(feature["direction"])
    # Gain ratio counts the distinct values, which coarse bins would hide.
    exact = rules.by_ratio or not ordered
    n_keys, binning = order_by(table, rules, rows, scratch, focus, feature, exact)
    finding["merit"], finding["varies"] = NOTHING, n_keys > 0
    if not n_keys:
        return NOTHING
    trust, absent = 1.0, 0
    if rules.guard_categories and not ordered and feature["n_levels"] > MOST_TRUSTED_LEVELS:
        trust = trust_in_categories(rules, scratch, focus, n_keys)
    if scratch.keys[at(n_keys - 1)] >> RANK_SHIFT == feature["n_levels"]:
        n_keys, absent = _set_aside_missing(rules, rows, scratch, focus, n_keys)
    cost = threshold_cost(scratch.keys[:n_keys], focus) if rules.by_ratio and ordered else 0.0
    floor = (rival - 4 * focus.tolerance) / trust if trust else inf
    if binning.shift:
        min_tally = _least_side(scratch, focus, True)
        n_keys = open_promising_bins(
            rules, scratch, focus, binning, n_keys, absent, min_tally, direction, floor
        )
    members = findings.members[feature["member_start"] :]
    if n_keys < 2 or floor > focus.mass + focus.tolerance:
        drop = NOTHING
    elif feature["style"] == MULTIWAY:
        drop = split_every_way(rules, scratch, focus, n_keys, absent, finding, members)
    else:
        drop = _split_two_ways(
            rules, rows, scratch, focus, feature, n_keys, absent, floor, finding, members
        )
    merit = drop * trust - cost if trust else NOTHING
    if absent:
        presence = _presence_drop(rules, scratch, focus, absent)
        if presence > NOTHING and presence >= merit - focus.tolerance:
            merit, drop = max(merit, presence), presence
            _note_two_ways(rules, scratch, focus, finding, BY_PRESENCE, 1, 0, focus.tally - absent)
    finding["merit"], finding["drop"] = merit, drop
    span = finding["high"] - finding["low"] if finding["low"] >= 0 else 1
    finding["margin"] = span / feature["n_levels"]
    return merit


@spliced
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
                    wide(feature["direction"]),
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


@spliced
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
