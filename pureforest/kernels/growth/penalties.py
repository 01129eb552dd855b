"""Penalise a gain for the luck that comes of having many splits to pick from.

The category guard is an analysis of variance. With a child for each category, even noise explains
a share of the Gini impurity or squared error, and that share follows about a beta law. Only what
the categories explain beyond the reach of noise is believed. Rare categories are tested on their
own first, lest they be sorted by their noise on the credit of the common ones: if they show
nothing, they go one way together.
"""

from math import log2, sqrt

from pureforest.kernels.growth.constraints import node_size
from pureforest.kernels.growth.histograms import (
    Binning,
    add_bin,
    bin_of,
    merge_bins,
    start_left,
    tally_of,
)
from pureforest.kernels.growth.structures import (
    ITEM_MASK,
    RANK_SHIFT,
    ROWS,
    TIE,
    NodeStats,
    Parameters,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import Ints, at, wide
from pureforest.runtime.compiling import inlined, spliced

MOST_UNGUARDED_LEVELS = 10
_STANDARD_DEVIATIONS = 3.0
_MOST_CASES_IF_RARE = 4.5
_ROUNDING = 1e-9
# So little that any other feature's gain, even zero, ties with it.
_LAST_RESORT = TIE / 10


@spliced
def threshold_cost(scratch: Scratch, stats: NodeStats, n_keys: int) -> float:
    """C4.5's charge on a threshold: the bits that name one among all the cuts."""
    cuts = 0
    for i in range(n_keys - 1):
        cuts += wide((scratch.keys[i] ^ scratch.keys[at(i + 1)]) >> RANK_SHIFT != 0)
    return log2(max(cuts, 1)) * (stats.tally / node_size(scratch, stats, ROWS))


@spliced
def sum_squares(rows: Rows, scratch: Scratch, stats: NodeStats, binning: Binning) -> None:
    """In regression, note each bin's sum of squares about the node's mean."""
    mean = scratch.total[1] / stats.tally
    for bin_ in range(bin_of(binning, binning.most) + 1):
        scratch.bin_figure[bin_] = 0.0
    for i in range(stats.size):
        tally = tally_of(rows, stats, stats.start + i)
        excess = rows.second[at(stats.start + i)] - mean * tally
        scratch.bin_figure[at(bin_of(binning, wide(scratch.ranks[i])))] += excess * excess / tally


@spliced
def pool_rare_categories(
    params: Parameters, scratch: Scratch, stats: NodeStats, n_keys: int
) -> int:
    """Merge the rare bins into the first of them, unless they differ beyond luck or are all there
    is. Give the number that went: their keys come last, and name the bin that they are in."""
    most = _MOST_CASES_IF_RARE * stats.tally / stats.cases
    keys, rare, n_rare = scratch.keys, scratch.spare, 0
    for i in range(n_keys):
        rare[at(n_rare)] = keys[i]
        n_rare += wide(scratch.bin_tally[at(keys[i] & ITEM_MASK)] < most)
    if not 1 < n_rare < n_keys or credible_share(params, scratch, stats, rare[:n_rare]) > TIE:
        return 0
    pool, kept = rare[0] & ITEM_MASK, 0
    for i in range(n_keys):
        keys[at(kept)] = key = keys[i]
        kept += wide(key == rare[0] or scratch.bin_tally[at(key & ITEM_MASK)] >= most)
    for i in range(1, n_rare):
        merge_bins(scratch, stats.stride, rare[i] & ITEM_MASK, pool)
        if params.is_regression:
            scratch.bin_figure[at(pool)] += scratch.bin_figure[at(rare[i] & ITEM_MASK)]
        keys[at(kept + i - 1)] = rare[i] >> RANK_SHIFT << RANK_SHIFT | pool
    return n_rare - 1


@inlined
def credible_share(params: Parameters, scratch: Scratch, stats: NodeStats, keys: Ints) -> float:
    """The part to believe, from 0 to 1, of what is gained by parting these bins from each other."""
    start_left(scratch, stats, 0)
    tally, pooled = 0, scratch.left
    for i in range(len(keys)):
        tally += add_bin(scratch, stats.stride, keys[i] & ITEM_MASK, 1, pooled)
    whole, loss, explained = float(tally), 0.0, 0.0
    for i in range(len(keys)):
        bin_ = keys[i] & ITEM_MASK
        inside = float(scratch.bin_tally[at(bin_)])
        for column in range(stats.width):
            excess = (
                scratch.bins[at(bin_ * stats.stride + column)] - pooled[column] / whole * inside
            )
            explained += excess * excess / inside
        loss += 2 * scratch.bin_figure[at(bin_)] if params.is_regression else 0.0
    if params.is_regression:
        loss -= 2 * whole * (pooled[1] / whole - scratch.total[1] / stats.tally) ** 2
    else:
        for column in range(stats.width):
            loss += pooled[column] * (float(tally - pooled[column]) / whole)

    cases = max(stats.cases * (whole / stats.tally), float(len(keys)))
    # Uneven weights give noise more to work with than the number of cases would.
    unevenness = stats.cases / stats.effective_cases
    by_luck = 1 - (1 - (len(keys) - 1) / (cases - 1)) ** unevenness
    deviation = sqrt(2 * by_luck * (1 - by_luck) / (cases + 1))
    reach = (by_luck + _STANDARD_DEVIATIONS * deviation) * loss
    if explained > reach * (1 + _ROUNDING) > 0:
        return float(1 - reach / explained)
    return _LAST_RESORT if explained >= loss * (1 - _ROUNDING) else 0.0
