"""Open only those coarse bins that could hold the best threshold. The result stays exact.

A drop is at most `sum(price * surplus**2) / (left * right)` over the tally columns: exactly that
for Gini, and for entropy with the prices of Pearson's chi-squared, which bounds it. Two things
limit that sum anywhere within a bin, and the lower one serves:

- no surplus can leave the range that the bin's own rows allow;
- no cut does better than if each of the bin's rows had a child to itself.
"""

from math import inf, log

from pureforest.kernels.arrays import at, wide
from pureforest.kernels.impurity import ENTROPY
from pureforest.kernels.ordering import Binning, add_bin, bin_of, start_left
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.scoring import NOTHING, surplus, two_way_allowed, two_way_drop
from pureforest.kernels.sorting import sort_keys
from pureforest.kernels.workspace import ITEM_MASK, RANK_SHIFT, Focus, Rules, Scratch

_ROUNDING = 1 + 1e-6


@inlined
def price_columns(rules: Rules, scratch: Scratch, focus: Focus) -> None:
    """Set each column's price, and what one tally of it would gain in a child of its own."""
    whole, squares = float(focus.tally), 0.0
    for column in range(focus.width):
        total = float(scratch.total[column])
        scratch.price[column] = 1 / (total * log(2.0) if rules.measure == ENTROPY else whole)
        squares += scratch.price[column] * total * total
    for column in range(focus.width):
        own = scratch.price[column] * (whole - 2 * float(scratch.total[column]))
        scratch.worth_alone[column] = own + squares / whole + 1e-15


@inlined
def open_promising_bins(
    rules: Rules,
    scratch: Scratch,
    focus: Focus,
    binning: Binning,
    n_keys: int,
    absent: int,
    min_tally: float,
    direction: int,
    floor: float,
) -> int:
    """Replace the keys of coarse bins by those of their rows, or of runs of hopeless bins."""
    for bin_ in range(bin_of(binning, binning.most) + 1):
        scratch.bin_bound[bin_] = NOTHING
    floor = max(floor, -float(focus.tally))
    for missing_left in range(2 if absent else 1):
        reached = _bound_bins(
            rules, scratch, focus, n_keys, absent * missing_left, min_tally, direction, floor
        )
        floor = max(floor, reached - 4 * focus.tolerance)
    # The end bins hold one rank each, so there is nothing in them to open.
    last = bin_of(binning, binning.most)
    scratch.bin_bound[0] = scratch.bin_bound[at(last)] = NOTHING
    hopeful = False
    for bin_ in range(last):
        hopeful |= scratch.bin_bound[bin_] >= floor
    if not hopeful and n_keys > 2:
        return 0

    n_keys = _merge_hopeless_bins(scratch, focus.width, n_keys, last, floor)
    for i in range(focus.size):
        rank = wide(scratch.ranks[i])
        scratch.keys[at(n_keys)] = rank << RANK_SHIFT | i
        n_keys += wide(scratch.bin_bound[at(bin_of(binning, rank))] >= floor)
    sort_keys(scratch.keys[:n_keys], scratch.spare, scratch.counters, binning.least, binning.most)
    return n_keys


@spliced
def _bound_bins(
    rules: Rules,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    tally: int,
    min_tally: float,
    direction: int,
    floor: float,
) -> float:
    """Raise each bin's bound on the drops in it and at its edges. Give the best drop at an edge."""
    start_left(scratch, focus, tally)
    whole, reached, at_start = float(focus.tally), floor, inf if tally else 0.0
    for i in range(n_keys):
        bin_ = scratch.keys[i] & ITEM_MASK
        inside = float(scratch.bin_tally[at(bin_)])
        before, tally = float(tally), tally + scratch.bin_tally[at(bin_)]
        after = float(focus.tally - tally)
        at_end = widest = alone = 0.0
        for column in range(focus.width):
            own, total = scratch.bins[at(bin_ * focus.width + column)], scratch.total[column]
            scratch.left[column] += own
            excess = surplus(scratch.left[column], tally, total, focus.tally)
            lowest = excess - own * (whole - total)
            highest = excess + (inside - own) * total
            at_end += scratch.price[column] * excess * excess
            widest += scratch.price[column] * max(lowest * lowest, highest * highest)
            alone += scratch.worth_alone[column] * own
        if before and after:
            by_range = widest / min(before * (after + inside), (before + inside) * after)
            by_parts = (at_start / before + at_end / after) / whole + alone
            bound = min(by_range, by_parts)
        else:
            bound = inf
        scratch.bin_bound[at(bin_)] = max(scratch.bin_bound[at(bin_)], bound * _ROUNDING)
        at_start = at_end
        if (
            at_end > reached * tally * after
            and i < n_keys - 1
            and two_way_allowed(rules, scratch, focus, tally, min_tally, direction)
        ):
            reached = max(reached, two_way_drop(rules, scratch, focus, tally))
    return reached


@spliced
def _merge_hopeless_bins(scratch: Scratch, width: int, n_keys: int, last: int, floor: float) -> int:
    """Keep a key for each end bin, and one for each run of bins that stay shut."""
    kept, run = 0, 0
    for i in range(n_keys):
        key = scratch.keys[i]
        bin_ = key & ITEM_MASK
        if scratch.bin_bound[at(bin_)] >= floor:
            run = 0
        elif run and bin_ != last:
            scratch.bin_tally[at(run)] += add_bin(
                scratch, width, bin_, 1, scratch.bins[run * width :]
            )
        else:
            scratch.keys[at(kept)] = key
            kept, run = kept + 1, bin_
    return kept
