"""Branch and bound over coarse bins: sort only the rows of those that could hold the best cut.

A gain is at most `sum(coefficient * residual**2) / (left * right)` over the tally columns. Two
things limit that sum anywhere within a bin, and the lower one serves:

- no residual can rise or fall by more than if the bin's rows came in the most telling order;
- no cut does better than if each of the bin's rows had a child to itself.

A bin whose bound is below a gain that some cut reaches is skipped. The result stays exact.
"""

from math import inf

from pureforest.kernels.growth.constraints import two_way_allowed
from pureforest.kernels.growth.criteria import bound_coefficient, residual, two_way_gain
from pureforest.kernels.growth.histograms import (
    BLOCK_ROWS,
    READ_AHEAD,
    Binning,
    bin_of,
    merge_bins,
    note_cells,
    start_left,
)
from pureforest.kernels.growth.sorting import sort_keys
from pureforest.kernels.growth.structures import (
    IS_BIN,
    ITEM_MASK,
    NO_GAIN,
    RANK_SHIFT,
    FeatureSearch,
    NodeStats,
    Parameters,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import hot, inlined, outlined, spliced

# Bounds are raised by these, relative and absolute, so that rounding cannot make one too low.
_ROUNDING, _LEAST_SINGLETON_GAIN = 1 + 1e-6, 1e-15
_EXCESS_ROUNDING = 1e-12
# A cut that ties with one that ties with the best may still decide the winner.
TIES_KEPT = 4
_SKIPPED = -1


@spliced
def prepare_bounds(params: Parameters, scratch: Scratch, stats: NodeStats) -> None:
    """Set each column's coefficient, and what one tally of it would gain in a child of its own."""
    whole, squares = float(stats.tally), 0.0
    for column in range(stats.width):
        scratch.coefficient[column] = bound_coefficient(params, scratch, stats, column)
        squares += scratch.coefficient[column] * scratch.total[column] * scratch.total[column]
    for column in range(stats.width):
        own = scratch.coefficient[column] * (whole - 2 * float(scratch.total[column]))
        scratch.singleton_gain[column] = own + squares / whole + _LEAST_SINGLETON_GAIN


@inlined
def expand_promising_bins(
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    search: FeatureSearch,
    binning: Binning,
    cutoff: float,
) -> int:
    """Replace the keys of coarse bins by those of their rows, or of runs of skipped bins."""
    last, bounds = bin_of(binning, binning.most), scratch.bin_figure
    for bin_ in range(last + 1):
        bounds[bin_] = NO_GAIN
    cutoff = max(cutoff, -float(stats.tally))
    for missing_left in range(2 if search.missing else 1):
        reached = _bound_bins(params, scratch, stats, search, search.missing * missing_left, cutoff)
        cutoff = max(cutoff, reached - TIES_KEPT * stats.tolerance)
    # The end bins hold one rank each, so there is nothing in them to sort.
    bounds[0] = bounds[at(last)] = NO_GAIN
    n_promising = 0
    for bin_ in range(last):
        n_promising += wide(bounds[bin_] >= cutoff)
    if not n_promising and search.n_keys > 2:
        return 0

    n_keys = n_runs = _merge_skipped_bins(scratch, stats.stride, search.n_keys, last, cutoff)
    keys = scratch.keys
    for bin_ in range(last + 1):
        scratch.in_reach[bin_] = bounds[bin_] >= cutoff
    for first in range(0, stats.size, BLOCK_ROWS):
        size = min(BLOCK_ROWS, stats.size - first)
        bins = scratch.cells[: size + READ_AHEAD]
        note_cells(binning, scratch.ranks[first : first + size], wide(1), rows.column[:0], bins)
        n_keys += _list_rows_in_reach(bins, scratch.in_reach, first, keys[n_keys:])
    for place in range(n_runs, n_keys):
        keys[at(place)] |= wide(scratch.ranks[at(keys[at(place)])]) << RANK_SHIFT
    sort_keys(scratch.keys[:n_keys], scratch.spare, scratch.counters, binning.least, binning.most)
    return n_keys


@outlined
def _list_rows_in_reach(bins: Array, in_reach: Array, first_row: int, listed: Ints) -> int:
    """A few rows at once: mostly none is in reach. Else each is written, and most overwritten.

    The zeros after the last row name an end bin, which is never in reach.
    """
    kept = 0
    for first in range(0, len(bins) - READ_AHEAD, READ_AHEAD):
        found = 0
        for i in range(READ_AHEAD):
            found |= wide(in_reach[bins[at(first + i)]]) << i
        if found:
            for i in range(READ_AHEAD):
                listed[at(kept)] = first_row + first + i
                kept += found >> i & 1
    return kept


@inlined
def is_skipped(scratch: Scratch, key: int) -> bool:
    """Whether a key stands for a run of ranks, so that no threshold can be placed beside it."""
    return bool(key & IS_BIN and scratch.bin_rank[at(key & ITEM_MASK)] == _SKIPPED)


@hot
def _bound_bins(
    params: Parameters,
    scratch: Scratch,
    stats: NodeStats,
    search: FeatureSearch,
    tally: int,
    reached: float,
) -> float:
    """Raise each bin's bound on the gains in it and at its edges. Give the best gain at an edge."""
    start_left(scratch, stats, tally)
    at_start = inf if tally else 0.0
    for i in range(search.n_keys):
        bin_ = scratch.keys[i] & ITEM_MASK
        inside, first_cell = scratch.bin_tally[at(bin_)], bin_ * stats.stride
        before, tally = float(tally), tally + inside
        after = float(stats.tally - tally)
        at_end = widest = alone = 0.0
        for column in range(stats.width):
            own, total = scratch.bins[at(first_cell + column)], scratch.total[column]
            scratch.left[column] = in_left = scratch.left[column] + own
            excess = residual(float(in_left), float(total - in_left), float(tally), after)
            rise, fall = _rise_and_fall(params, scratch, stats, bin_, column)
            lowest, highest = excess - rise, excess + fall
            at_end += scratch.coefficient[column] * excess * excess
            widest += scratch.coefficient[column] * max(lowest * lowest, highest * highest)
            alone += scratch.singleton_gain[column] * own
        for column in range(stats.width, stats.stride):
            scratch.left[column] += scratch.bins[at(first_cell + column)]
        bound = inf
        if before and after:
            by_range = widest / min(before * (after + inside), (before + inside) * after)
            bound = min(by_range, (at_start / before + at_end / after) / stats.tally + alone)
        scratch.bin_figure[at(bin_)] = max(scratch.bin_figure[at(bin_)], bound * _ROUNDING)
        at_start = at_end
        if (
            at_end > reached * tally * after
            and i < search.n_keys - 1
            and two_way_allowed(params, scratch, stats, search, tally)
        ):
            reached = max(reached, two_way_gain(params, scratch, stats, tally))
    return reached


@inlined
def _rise_and_fall(
    params: Parameters, scratch: Scratch, stats: NodeStats, bin_: int, column: int
) -> tuple[float, float]:
    """What the rows of a bin that raise a column's residual add to it, and the others take."""
    inside, own = scratch.bin_tally[at(bin_)], scratch.bins[at(bin_ * stats.stride + column)]
    total = scratch.total[column]
    rise, fall = float(own) * float(stats.tally - total), float(inside - own) * float(total)
    if not params.is_regression:
        return rise, fall
    # Those are for targets at the ends of the node's range, where few lie.
    above = (scratch.bin_excess[at(bin_)] + _EXCESS_ROUNDING * inside) * stats.tally
    if column:
        return min(rise, above), min(fall, above + (fall - rise))
    return min(rise, above + (rise - fall)), min(fall, above)


@spliced
def _merge_skipped_bins(
    scratch: Scratch, stride: int, n_keys: int, last: int, cutoff: float
) -> int:
    """Keep a key for each end bin, and one for each run of skipped bins."""
    kept, run = 0, 0
    for i in range(n_keys):
        key = scratch.keys[i]
        bin_ = key & ITEM_MASK
        if scratch.bin_figure[at(bin_)] >= cutoff:
            run = 0
        elif run and bin_ != last:
            merge_bins(scratch, stride, bin_, run)
        else:
            scratch.keys[at(kept)] = key
            kept, run = kept + 1, bin_
            if 0 < bin_ < last:
                scratch.bin_rank[at(bin_)] = _SKIPPED
    return kept
