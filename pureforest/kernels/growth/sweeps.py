"""Move rows or bins one by one into the first child, and keep the best place to stop.

Each sweep starts from what `scratch.left` holds (the missing cells, or nothing) and ignores gains
below `cutoff`. It gives the greatest gain, the last choice that ties with it, and the tally on
the left of that choice.
"""

from pureforest.kernels.growth.constraints import two_way_allowed
from pureforest.kernels.growth.criteria import is_quadratic, residual, steepest_rise, two_way_gain
from pureforest.kernels.growth.gain_bounds import is_skipped
from pureforest.kernels.growth.histograms import add_bin, add_item, in_second_column, tally_of
from pureforest.kernels.growth.structures import (
    IS_BIN,
    ITEM_MASK,
    NO_GAIN,
    ONE_VS_REST,
    RANK_SHIFT,
    FeatureSearch,
    NodeStats,
    Parameters,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import at, wide
from pureforest.runtime.compiling import hot, inlined

_SCREEN_SLACK = 1 + 1e-6  # Far more than rounding could need.


@inlined
def sweep_prefixes(
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    search: FeatureSearch,
    tally: int,
    cutoff: float,
) -> tuple[float, int, int]:
    """Try every cut between two ranks. The choice is the last key before the cut."""
    best, choice, chosen_tally, target = NO_GAIN, -1, 0, cutoff
    # The quick tests of a cut read high words only, and the quickest keep no other column.
    tally_per_gain = 0.0 if stats.low_column else 1 / steepest_rise(params, stats)
    is_screened = is_quadratic(params) and stats.stride == stats.width
    keys, n_keys, due, step = scratch.keys, search.n_keys, 0, -1
    while True:
        if not is_screened:
            step, tally = _next_due(params, rows, scratch, stats, n_keys, step, tally, due)
        elif stats.width == 2:
            step, tally = _next_of_two(params, rows, scratch, stats, n_keys, step, tally, target)
        else:
            step, tally = _next_of_many(params, rows, scratch, stats, n_keys, step, tally, target)
        if step == n_keys:
            return best, choice, chosen_tally
        gain = two_way_gain(params, scratch, stats, tally)
        if gain < target:
            due = tally + wide(min((target - gain) * tally_per_gain, stats.tally))
        elif two_way_allowed(params, scratch, stats, search, tally) and not (
            is_skipped(scratch, keys[at(step)]) or is_skipped(scratch, keys[at(step + 1)])
        ):
            best, choice, chosen_tally = max(best, gain), step, tally
            target = max(cutoff, best - stats.tolerance)


@hot
def _next_due(
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    n_keys: int,
    after: int,
    tally: int,
    due: int,
) -> tuple[int, int]:
    """Advance to the next cut with at least `due` on its left: before that, none can catch up."""
    keys = scratch.keys
    for step in range(after + 1, n_keys - 1):
        key = keys[at(step)]
        tally += add_item(params, rows, scratch, stats, key, scratch.left)
        if (tally >= due) & ((key ^ keys[at(step + 1)]) >> RANK_SHIFT != 0):
            return step, tally
    return n_keys, tally


@hot
def _next_of_two(
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    n_keys: int,
    after: int,
    tally: int,
    target: float,
) -> tuple[int, int]:
    """Advance to the next cut that may reach `target`.

    With two tally columns the sums stay in registers, and the test needs no division.
    """
    keys, second, total_second = scratch.keys, scratch.left[1], scratch.total[1]
    needed = max(target, 0.0) * stats.tally / (2 * _SCREEN_SLACK)
    for step in range(after + 1, n_keys - 1):
        key = keys[at(step)]
        item = key & ITEM_MASK
        if key & IS_BIN:
            tally += scratch.bin_tally[at(item)]
            second += scratch.bins[at(2 * item + 1)]
        else:
            tally += tally_of(rows, stats, stats.start + item)
            second += in_second_column(params, rows, stats, stats.start + item)
        left, right = float(tally), float(stats.tally - tally)
        excess = residual(float(second), float(total_second - second), left, right)
        promising = excess * excess >= needed * left * right
        if promising and (key ^ keys[at(step + 1)]) >> RANK_SHIFT:
            scratch.left[0], scratch.left[1] = tally - second, second
            return step, tally
    return n_keys, tally


@hot
def _next_of_many(
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    n_keys: int,
    after: int,
    tally: int,
    target: float,
) -> tuple[int, int]:
    """Advance to the next cut that may reach `target`, in one step a row however many the classes.

    The squared residuals expand into running sums. They lose digits, so they only screen cuts.
    """
    keys, left, whole = scratch.keys, scratch.left, float(stats.tally)
    needed, stale = max(target, 0.0) * whole, True
    squares = products = total_squares = 0.0
    for step in range(after + 1, n_keys - 1):
        key = keys[at(step)]
        amount = add_item(params, rows, scratch, stats, key, left)
        tally += amount
        if stale or key & IS_BIN:
            squares = products = total_squares = 0.0
            for column in range(stats.width):
                part, total = float(left[column]), float(scratch.total[column])
                squares, products = squares + part * part, products + part * total
                total_squares += total * total
            stale = False
        else:
            own = rows.column[at(stats.start + (key & ITEM_MASK))]
            squares += float(amount) * float(2 * left[own] - amount)
            products += float(amount) * float(scratch.total[own])
        part = float(tally)
        positive = (whole * whole * squares + part * part * total_squares) * _SCREEN_SLACK
        promising = positive - 2 * whole * part * products >= needed * part * float(
            stats.tally - tally
        )
        if promising and (key ^ keys[at(step + 1)]) >> RANK_SHIFT:
            return step, tally
    return n_keys, tally


@inlined
def sweep_subsets(
    params: Parameters,
    scratch: Scratch,
    stats: NodeStats,
    search: FeatureSearch,
    tally: int,
    cutoff: float,
) -> tuple[float, int, int]:
    """Try each bin alone, the choice being its key's place; or every subset, as a bit mask.

    Subsets come in Gray code order, one bin changing sides at a time. The last bin never does.
    """
    best, choice, chosen_tally, members = NO_GAIN, -1, 0, 0
    singly = search.style == ONE_VS_REST
    for step in range(search.n_keys if singly else (1 << (search.n_keys - 1)) - 1):
        if singly:
            if step:
                tally += _move(scratch, stats, step - 1, -1)
            members, place, sign = step, step, 1
        else:
            place = 0
            while step >> place & 1:
                place += 1
            members ^= 1 << place
            sign = 2 * (members >> place & 1) - 1
        tally += _move(scratch, stats, place, sign)
        gain = two_way_gain(params, scratch, stats, tally)
        if gain >= max(cutoff, best - stats.tolerance) and two_way_allowed(
            params, scratch, stats, search, tally
        ):
            best, choice, chosen_tally = max(best, gain), members, tally
    return best, choice, chosen_tally


@inlined
def _move(scratch: Scratch, stats: NodeStats, place: int, sign: int) -> int:
    return add_bin(scratch, stats.stride, scratch.keys[at(place)] & ITEM_MASK, sign, scratch.left)
