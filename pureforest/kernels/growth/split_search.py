"""Find the best split of a node on one feature.

1. `histograms` puts the node's rows, or bins of them, in the feature's order as a run of keys.
2. The missing cells are set aside, to be tried on each side.
3. `gain_bounds` skips the coarse bins that cannot win; `penalties` says how far to believe a gain.
4. `sweeps` scores the cuts along the keys, or `categories` gives each its own child.
5. The best of those is compared with parting the missing cells from all the others.
"""

from math import inf

from pureforest.kernels.growth.categories import (
    note_two_groups,
    sort_categories,
    split_every_way,
    tries_every_subset,
)
from pureforest.kernels.growth.constraints import min_cases_of_threshold, two_way_allowed
from pureforest.kernels.growth.criteria import two_way_gain, x_log_x
from pureforest.kernels.growth.gain_bounds import TIES_KEPT, expand_promising_bins
from pureforest.kernels.growth.histograms import add_item, order_by, start_left
from pureforest.kernels.growth.penalties import (
    MOST_UNGUARDED_LEVELS,
    credible_share,
    pool_rare_categories,
    sum_squares,
    threshold_cost,
)
from pureforest.kernels.growth.structures import (
    BY_GROUPS,
    BY_PRESENCE,
    HEAVIEST,
    MULTIWAY,
    NO_GAIN,
    ORDERED,
    RANK_SHIFT,
    SUBSET,
    BestSplits,
    FeatureSearch,
    NodeStats,
    Parameters,
    RankedTable,
    Rows,
    Scratch,
)
from pureforest.kernels.growth.sweeps import sweep_prefixes, sweep_subsets
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import inlined, spliced


@inlined
def search_feature(
    table: RankedTable,
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    splits: BestSplits,
    position: int,
    best_so_far: float,
) -> float:
    """Fill in the feature's best split and give its score, unless it is short of `best_so_far`."""
    feature, split = table.features[at(position)], splits.info[at(position)]
    style, ordered = feature["style"], feature["style"] == ORDERED
    # Gain ratio counts the distinct values, which coarse bins hide; bounds read no low words.
    exact = params.by_ratio or not ordered or stats.low_column > 0
    n_keys, binning = order_by(table, params, rows, scratch, stats, feature, exact)
    split["score"], split["varies"] = NO_GAIN, n_keys > 0
    if not n_keys:
        return NO_GAIN
    missing, n_pooled, credible, cost = 0, 0, 1.0, 0.0
    if scratch.keys[at(n_keys - 1)] >> RANK_SHIFT == feature["n_levels"]:
        n_keys, missing = _set_aside_missing(params, rows, scratch, stats, n_keys)
    is_guarded = not ordered and feature["n_levels"] > MOST_UNGUARDED_LEVELS
    if params.guard_categories and is_guarded and n_keys > 1:
        if params.is_regression:
            sum_squares(rows, scratch, stats, binning)
        n_pooled = pool_rare_categories(params, scratch, stats, n_keys) if style == SUBSET else 0
        n_keys -= n_pooled
        credible = credible_share(params, scratch, stats, scratch.keys[:n_keys])
    if params.by_ratio and ordered:
        cost = threshold_cost(scratch, stats, n_keys)
    cutoff = (best_so_far - TIES_KEPT * stats.tolerance) / credible if credible else inf
    min_cases = min_cases_of_threshold(params, scratch, stats) if ordered else params.min_cases
    search = FeatureSearch(
        n_keys, missing, min_cases, wide(feature["direction"]), wide(style), n_pooled
    )
    if binning.shift:
        n_keys = expand_promising_bins(params, rows, scratch, stats, search, binning, cutoff)
        search = FeatureSearch(n_keys, missing, min_cases, search.direction, search.style, 0)

    members = splits.members[feature["member_start"] :]
    if n_keys < 2 or cutoff > stats.loss + stats.tolerance:
        gain = NO_GAIN
    elif style == MULTIWAY:
        gain = split_every_way(params, scratch, stats, search, split, members)
    else:
        gain = _split_two_ways(params, rows, scratch, stats, search, cutoff, split, members)
    score = gain * credible - cost if credible else NO_GAIN
    if missing:
        by_presence = _gain_by_presence(params, scratch, stats, missing)
        if by_presence > NO_GAIN and by_presence >= score - stats.tolerance:
            score, gain = max(score, by_presence), by_presence
            split["low"], split["n_members"] = BY_PRESENCE, 0
            _note_children(params, stats, split, 1, stats.tally - missing)
    split["score"], split["gain"] = score, gain
    split["margin"] = (split["high"] - split["low"] if split["low"] >= 0 else 1) / feature[
        "n_levels"
    ]
    return score


@spliced
def _set_aside_missing(
    params: Parameters, rows: Rows, scratch: Scratch, stats: NodeStats, n_keys: int
) -> tuple[int, int]:
    """Move the last rank into `scratch.missing`. Give the keys that remain, and its tally."""
    for column in range(stats.stride):
        scratch.missing[column] = 0
    tally, rank = 0, scratch.keys[at(n_keys - 1)] >> RANK_SHIFT
    while scratch.keys[at(n_keys - 1)] >> RANK_SHIFT == rank:
        n_keys -= 1
        tally += add_item(params, rows, scratch, stats, scratch.keys[at(n_keys)], scratch.missing)
    return n_keys, tally


@spliced
def _split_two_ways(
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    search: FeatureSearch,
    cutoff: float,
    split: Array,
    members: Ints,
) -> float:
    """Sweep each order that the feature calls for, with the missing cells on either side."""
    sorts = search.style == SUBSET and not tries_every_subset(params, stats, search.n_keys)
    in_order = sorts or search.style == ORDERED
    best, best_choice = NO_GAIN, -1
    for order in range(stats.width + 1 if sorts else 1):
        if sorts and not sort_categories(params, scratch, stats, search.n_keys, order):
            continue
        for missing_left in range(2 if search.missing else 1):
            tally, target = search.missing * missing_left, max(cutoff, best - 2 * stats.tolerance)
            start_left(scratch, stats, tally)
            if in_order:
                found = sweep_prefixes(params, rows, scratch, stats, search, tally, target)
            else:
                found = sweep_subsets(params, scratch, stats, search, tally, target)
            gain, choice, tally = found
            is_later_tie = gain >= best - stats.tolerance and choice >= best_choice
            if choice >= 0 and (gain > best + stats.tolerance or is_later_tie):
                best, best_choice = max(best, gain), choice
                left_child = _note_cut(scratch, search, in_order, choice, split, members)
                missing = left_child ^ (1 - missing_left) if search.missing else HEAVIEST
                first_tally = stats.tally - tally if left_child else tally
                _note_children(params, stats, split, missing, first_tally)
    return best


@spliced
def _note_cut(
    scratch: Scratch,
    search: FeatureSearch,
    in_order: bool,
    choice: int,
    split: Array,
    members: Ints,
) -> int:
    """Write down a sweep's choice, and give the child that its left side became."""
    if search.style == ORDERED:
        split["low"], split["n_members"] = scratch.keys[at(choice)] >> RANK_SHIFT, 0
        split["high"] = scratch.keys[at(choice + 1)] >> RANK_SHIFT
        return 0
    split["low"], split["n_members"] = BY_GROUPS, search.n_keys + search.n_pooled
    return note_two_groups(scratch, search, in_order, choice, members)


@spliced
def _gain_by_presence(
    params: Parameters, scratch: Scratch, stats: NodeStats, missing: int
) -> float:
    start_left(scratch, stats, missing)
    unordered = FeatureSearch(0, missing, params.min_cases, 0, SUBSET, 0)
    if not two_way_allowed(params, scratch, stats, unordered, missing):
        return NO_GAIN
    return two_way_gain(params, scratch, stats, missing)


@inlined
def _note_children(
    params: Parameters, stats: NodeStats, split: Array, missing: int, first_tally: int
) -> None:
    second_tally = stats.tally - first_tally
    split["arity"], split["missing"] = 2, missing
    split["heaviest"] = wide(second_tally > first_tally)
    if params.by_ratio:
        children = x_log_x(first_tally) + x_log_x(second_tally)
        split["split_entropy"] = x_log_x(stats.tally) - children
