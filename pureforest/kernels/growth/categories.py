"""Splits of unordered categories, each of which is a bin here.

A few categories are tried in every subset. More are sorted by their mean, or by the share of a
class, and then cut like numbers: for regression and two classes, that finds the best subset.
"""

from math import inf, log2

from pureforest.kernels.growth.constraints import child_sizes, within_bounds
from pureforest.kernels.growth.criteria import child_gain, x_log_x
from pureforest.kernels.growth.histograms import add_bin, start_left
from pureforest.kernels.growth.sorting import sort_keys
from pureforest.kernels.growth.structures import (
    BY_GROUPS,
    HEAVIEST,
    IS_BIN,
    ITEM_MASK,
    NO_GAIN,
    ONE_VS_REST,
    RANK_SHIFT,
    FeatureSearch,
    NodeStats,
    Parameters,
    Scratch,
)
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import inlined, spliced

MOST_FOR_EVERY_SUBSET = 10
_MOST_ORDERS = 16
# A rank has 31 bits: for a sign, the octaves of a ratio, and the steps within an octave.
_OCTAVES, _STEPS_PER_OCTAVE = 127, 1 << 23
_MIDDLE_RANK = 1 << 30


@spliced
def tries_every_subset(params: Parameters, stats: NodeStats, n_keys: int) -> bool:
    """Whether the categories are few, and one sorted order could miss the best subset."""
    is_limited = params.min_leaf > 0 or params.min_cases > 0 or params.is_deviance
    constrained = is_limited or stats.lowest > -inf or stats.highest < inf
    return n_keys <= MOST_FOR_EVERY_SUBSET and (stats.width > 2 or constrained or n_keys <= 3)


@inlined
def sort_categories(
    params: Parameters, scratch: Scratch, stats: NodeStats, n_keys: int, column: int
) -> bool:
    """Order the keys by their bins' shares of a tally column, if that order is worth a sweep.

    The column past the last stands for the order of each bin's heaviest class.
    """
    width, keys = stats.width, scratch.keys[:n_keys]
    if width == 2:
        if column != 1:
            return False
    elif column < width and scratch.total[column] < stats.tally // _MOST_ORDERS:
        return False
    for i in range(n_keys):
        bin_ = keys[i] & ITEM_MASK
        cells = scratch.bins[bin_ * stats.stride : (bin_ + 1) * stats.stride]
        if column < width:
            rank = _rank_by_share(
                params, scratch, stats, cells, scratch.bin_tally[at(bin_)], column
            )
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
def _rank_by_share(
    params: Parameters, scratch: Scratch, stats: NodeStats, cells: Ints, tally: int, column: int
) -> int:
    """A rank on a logarithmic scale, which tells shares apart where they crowd: by their odds for
    a class, and by their distance from the node's mean in regression."""
    inside, outside = float(cells[column]), float(tally - cells[column])
    for other in range(stats.width if stats.low_column else 0):
        low = cells[at(stats.low_column + other)] * stats.low_unit
        inside, outside = inside + low * (other == column), outside + low * (other != column)
    if params.is_regression:
        distance = inside / (inside + outside) - scratch.total[1] / stats.tally
        steps = (
            wide(max(log2(abs(distance)) + _OCTAVES - 1, 0) * _STEPS_PER_OCTAVE) if distance else 0
        )
        return _MIDDLE_RANK + (steps if distance > 0 else -steps)
    if inside <= 0 or outside <= 0:
        return ITEM_MASK if inside > 0 else 0
    return wide((log2(inside / outside) + _OCTAVES) * _STEPS_PER_OCTAVE)


@spliced
def note_two_groups(
    scratch: Scratch, search: FeatureSearch, in_order: bool, choice: int, members: Ints
) -> int:
    """Write down the groups that a sweep chose, and give the child that its left side became.

    Child 0 is the group with fewer categories, or else the one with the first of them.
    """
    keys, n_keys, n_pooled = scratch.keys, search.n_keys, search.n_pooled
    n_members, singly = n_keys + n_pooled, search.style == ONE_VS_REST
    n_left, first_member, pool_is_left = 0, ITEM_MASK << RANK_SHIFT, False
    for i in range(n_members):
        if i < n_keys:
            is_left = i <= choice if in_order else i == choice if singly else bool(choice >> i & 1)
            rank = scratch.bin_rank[at(keys[i] & ITEM_MASK)]
            if n_pooled and keys[i] & ITEM_MASK == keys[at(n_keys)] & ITEM_MASK:
                pool_is_left = is_left
        else:
            is_left, rank = pool_is_left, keys[i] >> RANK_SHIFT
        members[i] = rank << RANK_SHIFT | wide(not is_left)
        n_left += wide(is_left)
        first_member = min(first_member, members[i])
    swap = wide(2 * n_left > n_members) if 2 * n_left != n_members else first_member & 1
    for i in range(n_members):
        members[i] ^= swap
    return swap


@inlined
def split_every_way(
    params: Parameters,
    scratch: Scratch,
    stats: NodeStats,
    search: FeatureSearch,
    split: Array,
    members: Ints,
) -> float:
    """Give each category a child, with the missing cells in the one where they gain most."""
    n_keys, missing = search.n_keys, search.missing
    gain, refused, large = 0.0, 0, 0
    for i in range(n_keys):
        part, is_refused, is_large = _judge_child(params, scratch, stats, i, 0)
        gain, refused, large = gain + part, refused + is_refused, large + is_large
        members[i] = scratch.keys[i] >> RANK_SHIFT << RANK_SHIFT | i
    best, host = NO_GAIN, HEAVIEST
    if not missing and not refused and large >= 2:
        best = gain
    for i in range(n_keys if missing else 0):
        hosted, still_refused, still_large = gain, refused, large
        for sign in range(-1, 2, 2):
            part, is_refused, is_large = _judge_child(
                params, scratch, stats, i, missing * (sign > 0)
            )
            hosted += sign * part
            still_refused += sign * is_refused
            still_large += sign * is_large
        if not still_refused and still_large >= 2 and hosted >= best - stats.tolerance:
            best, host = max(best, hosted), i
    split_entropy, most = x_log_x(stats.tally), 0
    for i in range(n_keys):
        tally = scratch.bin_tally[at(scratch.keys[i] & ITEM_MASK)] + missing * (i == host)
        split_entropy -= x_log_x(tally)
        if tally > most:
            split["heaviest"], most = i, tally
    split["low"], split["missing"], split["split_entropy"] = BY_GROUPS, host, split_entropy
    split["arity"] = split["n_members"] = n_keys
    return best


@inlined
def _judge_child(
    params: Parameters, scratch: Scratch, stats: NodeStats, place: int, missing: int
) -> tuple[float, int, int]:
    """A child's part in the gain, whether it is refused, and whether it has `min_cases`."""
    start_left(scratch, stats, missing)
    bin_ = scratch.keys[at(place)] & ITEM_MASK
    tally = missing + add_bin(scratch, stats.stride, bin_, 1, scratch.left)
    is_refused = child_sizes(scratch, stats, tally, params.leaf_measure)[0] < params.min_leaf or (
        params.monotone and not within_bounds(params, stats, scratch.left[1], tally)
    )
    is_refused |= params.is_deviance and not scratch.left[1]
    is_large = child_sizes(scratch, stats, tally, params.cases_measure)[0] >= params.min_cases
    return child_gain(params, scratch, stats, tally), wide(is_refused), wide(is_large)
