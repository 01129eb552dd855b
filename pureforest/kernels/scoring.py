"""What a split is worth, and whether it is allowed. `scratch.left` holds the child in question."""

from math import inf, log2

from pureforest.kernels.arrays import Floats, at
from pureforest.kernels.impurity import ENTROPY
from pureforest.kernels.runtime import inlined
from pureforest.kernels.workspace import Focus, Rules, Scratch

NOTHING = -inf


@inlined
def x_log_x(known: Floats, tally: int) -> float:
    """`tally * log2(tally)`, looked up where it has been worked out before."""
    if tally < len(known):
        return float(known[at(tally)])
    return tally * log2(tally)


@inlined
def tabulate_x_log_x(known: Floats) -> None:
    """Fill in a table of zeros, unless that has been done."""
    if not known[-1]:
        for tally in range(1, len(known)):
            known[tally] = tally * log2(tally)


@inlined
def surplus(part: int, part_tally: int, whole: int, whole_tally: int) -> float:
    """How far a child's tally column is above its fair share, times the node's tally."""
    return float(part) * float(whole_tally) - float(whole) * float(part_tally)


@inlined
def squared_surplus(scratch: Scratch, focus: Focus, tally: int) -> float:
    if focus.width == 2:
        second = surplus(scratch.left[1], tally, scratch.total[1], focus.tally)
        return 2 * second * second
    squares = 0.0
    for column in range(focus.width):
        each = surplus(scratch.left[column], tally, scratch.total[column], focus.tally)
        squares += each * each
    return squares


@inlined
def two_way_drop(rules: Rules, scratch: Scratch, focus: Focus, tally: int) -> float:
    """The drop from parting `scratch.left` from the rest of the node."""
    rest = focus.tally - tally
    if rules.measure != ENTROPY:
        return squared_surplus(scratch, focus, tally) / (float(tally) * float(rest) * focus.tally)
    known = scratch.x_log_x
    remaining = x_log_x(known, tally) + x_log_x(known, rest)
    for column in range(focus.width):
        left = scratch.left[column]
        remaining -= x_log_x(known, left) + x_log_x(known, scratch.total[column] - left)
    return focus.mass - remaining


@inlined
def child_drop(rules: Rules, scratch: Scratch, focus: Focus, tally: int) -> float:
    """One child's part in the drop of a split with any number of children."""
    if rules.measure != ENTROPY:
        return squared_surplus(scratch, focus, tally) / (float(tally) * focus.tally * focus.tally)
    remaining = x_log_x(scratch.x_log_x, tally)
    for column in range(focus.width):
        remaining -= x_log_x(scratch.x_log_x, scratch.left[column])
    return focus.mass * (float(tally) / float(focus.tally)) - remaining


@inlined
def steepest_rise(focus: Focus) -> float:
    """A bound on how much a drop in entropy can grow for each unit of tally that changes sides."""
    return log2(focus.tally) + 2


@inlined
def child_mean(focus: Focus, second: int, tally: int) -> float:
    """A child's mean, or its share of the second class."""
    return focus.least + focus.spread * (float(second) / float(tally))


@inlined
def _doubt(rules: Rules, focus: Focus, tally: int) -> float:
    """How far `child_mean` may be from the float that the child will store."""
    if rules.whole_counts:
        return 0.0
    return focus.spread * (1e-10 + 2 * focus.size / tally) + 1e-15 * abs(focus.least)


@inlined
def within_bounds(rules: Rules, focus: Focus, second: int, tally: int) -> bool:
    mean, doubt = child_mean(focus, second, tally), _doubt(rules, focus, tally)
    return focus.lowest <= mean - doubt and mean + doubt <= focus.highest


@inlined
def two_way_allowed(
    rules: Rules, scratch: Scratch, focus: Focus, tally: int, min_tally: float, direction: int
) -> bool:
    """Whether both children are heavy enough, within the bounds, and in the order demanded."""
    rest = focus.tally - tally
    if min(tally, rest) < min_tally:
        return False
    if not rules.monotone:
        return True
    second, rest_second = scratch.left[1], scratch.total[1] - scratch.left[1]
    rise = child_mean(focus, rest_second, rest) - child_mean(focus, second, tally)
    return (
        (not direction or direction * rise >= 2 * _doubt(rules, focus, min(tally, rest)))
        and within_bounds(rules, focus, second, tally)
        and within_bounds(rules, focus, rest_second, rest)
    )
