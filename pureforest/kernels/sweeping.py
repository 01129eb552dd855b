"""Move rows or bins one by one into the first child, and keep the best place to stop.

Each sweep starts from what `scratch.left` holds (the missing cells, or nothing) and ignores drops
below `floor`. It gives the greatest drop, the last choice that ties with it, and the tally on
the left of that choice.
"""

from pureforest.kernels.arrays import at, wide
from pureforest.kernels.impurity import ENTROPY
from pureforest.kernels.ordering import add_bin, add_item, in_second_column, tally_of
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.scoring import (
    NOTHING,
    steepest_rise,
    surplus,
    two_way_allowed,
    two_way_drop,
)
from pureforest.kernels.workspace import IS_BIN, ITEM_MASK, RANK_SHIFT, Focus, Rows, Rules, Scratch

_SCREEN_SLACK = 1 + 1e-8


@inlined
def sweep_prefixes(
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    tally: int,
    min_tally: float,
    direction: int,
    floor: float,
) -> tuple[float, int, int]:
    """Try every cut between two ranks. The choice is the last key before the cut."""
    best, choice, chosen_tally, bar = NOTHING, -1, 0, floor
    reach = 1 / steepest_rise(focus) if rules.measure == ENTROPY else 0.0
    due, step = 0, -1
    while True:
        if rules.measure == ENTROPY:
            step, tally = _next_due(rules, rows, scratch, focus, n_keys, step, tally, due)
        elif focus.width == 2:
            step, tally = _next_of_two(rules, rows, scratch, focus, n_keys, step, tally, bar)
        else:
            step, tally = _next_of_many(rules, rows, scratch, focus, n_keys, step, tally, bar)
        if step == n_keys:
            return best, choice, chosen_tally
        drop = two_way_drop(rules, scratch, focus, tally)
        if drop < bar:
            due = tally + wide(min((bar - drop) * reach, focus.tally))
        elif two_way_allowed(rules, scratch, focus, tally, min_tally, direction):
            best, choice, chosen_tally = max(best, drop), step, tally
            bar = max(floor, best - focus.tolerance)


@spliced
def _next_due(
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    after: int,
    tally: int,
    due: int,
) -> tuple[int, int]:
    """Advance to the next cut with at least `due` on its left: before that, none can catch up."""
    keys = scratch.keys
    for step in range(after + 1, n_keys - 1):
        key = keys[at(step)]
        tally += add_item(rules, rows, scratch, focus, key, scratch.left)
        if (tally >= due) & ((key ^ keys[at(step + 1)]) >> RANK_SHIFT != 0):
            return step, tally
    return n_keys, tally


@spliced
def _next_of_two(
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    after: int,
    tally: int,
    bar: float,
) -> tuple[int, int]:
    """Advance to the next cut that may reach `bar`.

    With two tally columns the sums stay in registers, and the test needs no division.
    """
    keys, second, total_second = scratch.keys, scratch.left[1], scratch.total[1]
    needed = 0.499999 * max(bar, 0.0) * focus.tally
    for step in range(after + 1, n_keys - 1):
        key = keys[at(step)]
        item = key & ITEM_MASK
        if key & IS_BIN:
            tally += scratch.bin_tally[at(item)]
            second += scratch.bins[at(2 * item + 1)]
        else:
            tally += tally_of(rules, rows, focus.start + item)
            second += in_second_column(rules, rows, focus.start + item)
        excess = surplus(second, tally, total_second, focus.tally)
        promising = excess * excess >= needed * float(tally) * float(focus.tally - tally)
        if promising and (key ^ keys[at(step + 1)]) >> RANK_SHIFT:
            scratch.left[0], scratch.left[1] = tally - second, second
            return step, tally
    return n_keys, tally


@spliced
def _next_of_many(
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    after: int,
    tally: int,
    bar: float,
) -> tuple[int, int]:
    """Advance to the next cut that may reach `bar`, in one step a row however many the classes.

    The squared surplus expands into running sums. They lose digits, so they only screen cuts.
    """
    keys, left, whole = scratch.keys, scratch.left, float(focus.tally)
    needed, stale = max(bar, 0.0) * whole, True
    squares = products = total_squares = 0.0
    for step in range(after + 1, n_keys - 1):
        key = keys[at(step)]
        amount = add_item(rules, rows, scratch, focus, key, left)
        tally += amount
        if stale or key & IS_BIN:
            squares = products = total_squares = 0.0
            for column in range(focus.width):
                part, total = float(left[column]), float(scratch.total[column])
                squares, products = squares + part * part, products + part * total
                total_squares += total * total
            stale = False
        else:
            own = rows.column[at(focus.start + (key & ITEM_MASK))]
            squares += float(amount) * float(2 * left[own] - amount)
            products += float(amount) * float(scratch.total[own])
        part = float(tally)
        positive = (whole * whole * squares + part * part * total_squares) * _SCREEN_SLACK
        promising = positive - 2 * whole * part * products >= needed * part * float(
            focus.tally - tally
        )
        if promising and (key ^ keys[at(step + 1)]) >> RANK_SHIFT:
            return step, tally
    return n_keys, tally


@inlined
def sweep_subsets(
    rules: Rules,
    scratch: Scratch,
    focus: Focus,
    n_keys: int,
    singly: bool,
    tally: int,
    min_tally: float,
    floor: float,
) -> tuple[float, int, int]:
    """Try each bin alone, the choice being its key's place; or every subset, as a bit mask.

    Subsets come in Gray code order, one bin changing sides at a time. The last bin never does.
    """
    best, choice, chosen_tally, members = NOTHING, -1, 0, 0
    for step in range(n_keys if singly else (1 << (n_keys - 1)) - 1):
        if singly:
            if step:
                tally += _move(scratch, focus, step - 1, -1)
            members, place, sign = step, step, 1
        else:
            place = 0
            while step >> place & 1:
                place += 1
            members ^= 1 << place
            sign = 2 * (members >> place & 1) - 1
        tally += _move(scratch, focus, place, sign)
        drop = two_way_drop(rules, scratch, focus, tally)
        if drop >= max(floor, best - focus.tolerance) and two_way_allowed(
            rules, scratch, focus, tally, min_tally, 0
        ):
            best, choice, chosen_tally = max(best, drop), members, tally
    return best, choice, chosen_tally


@inlined
def _move(scratch: Scratch, focus: Focus, place: int, sign: int) -> int:
    return add_bin(scratch, focus.width, scratch.keys[at(place)] & ITEM_MASK, sign, scratch.left)
