"""Find a row for which sums over trees reach given levels, by depth-first branch and bound.

A leaf is a box with a value, and each tree adds to one sum. Within the box of a node of the search,
a sum is at most that of each tree's best live leaf. Its slack is how far that bound is above the
level. At each node the search:

1. drops the leaves that miss the box, or fall short of their tree's best by more than the slack;
2. works out what the bounds lose in each cell, and cuts off the cells that lose too much. With each
   tree's loss shared out among its axes, the axes' least losses add up, and may exceed the slack;
3. picks for each tree in turn the best leaf that meets those picked so far, which may be a witness;
4. splits the box where the product of the losses on the two sides is greatest.
"""

from math import exp, inf, log

import numpy as np

from pureforest.kernels.proving.boxes import bit, choose_split, first_apart, is_apart_on
from pureforest.kernels.proving.layout import (
    HIGH,
    LOW,
    POINTS,
    ROUNDING,
    Problem,
    Record,
    Scratch,
    Stack,
)
from pureforest.kernels.proving.losses import tighten
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined, inner


@Kernel
def branch_and_bound(
    problem: Problem, stack: Stack, scratch: Scratch, size: int, budget: int
) -> tuple[int, int, bool]:
    """Work on the `size` open nodes. Return the size and budget left, and if there is a witness.

    It also stops once it has looked at about `budget` leaves, or the stack is full.
    """
    while 0 < size < len(stack.nodes) and budget > 0:
        node, box = stack.nodes[size - 1], stack.boxes[size - 1]
        budget -= node["stop"] - node["start"] + box.size
        if not (
            _total_best(problem, stack.live, node, box, scratch) and _slacks(problem.sums, scratch)
        ):
            size -= 1
            continue
        _drop_leaves(problem, stack.live, node, box, scratch)
        score = tighten(problem, stack.live, node, box, scratch)
        if score < 0:
            size -= 1
        elif not node["changed"]:
            reached = _dive(problem, stack.live, box, scratch, score == 0)
            if reached and not _was_rejected(problem.leaves, stack.rejected, scratch.picked):
                return size, budget, True
            if reached and not _split_keys(problem, stack.live, box, scratch):
                size -= 1
            else:
                _branch(stack, size, len(problem.leaves), scratch.split)
                size += 1
    return size, budget, False


@inner
def _total_best(problem: Problem, live: Array, node: Record, box: Ints, scratch: Scratch) -> bool:
    """Find and total each tree's best leaf that meets the box. False if a tree has none."""
    for each in range(len(problem.sums)):
        scratch.totals[each] = problem.sums[each]["base"]
    place, stop, changed = wide(node["start"]), wide(node["stop"]), wide(node["changed"])
    leaves, sides = problem.leaves, problem.sides
    for tree in range(len(problem.sum_of_tree)):
        end = _end_of_tree(leaves, live, place, stop)
        while place < end and is_apart_on(changed, sides, leaves[live[at(place)]], box):
            place += 1
        if place == end:
            return False
        scratch.totals[problem.sum_of_tree[tree]] += leaves[live[at(place)]]["value"]
        scratch.first[tree], place = place, end
    return True


@inlined
def _end_of_tree(leaves: Array, live: Array, place: int, stop: int) -> int:
    """Where the listed leaves of one tree end, by galloping from the first."""
    tree, step, is_growing = leaves[live[at(place)]]["tree"], 1, True
    while step:
        if place + step < stop and leaves[live[at(place + step)]]["tree"] == tree:
            place += step
        else:
            is_growing = False
        step = 2 * step if is_growing else step // 2
    return place + 1


@inner
def _slacks(sums: Array, scratch: Scratch) -> bool:
    """How far each total may fall while the others stay. False if one is too low already."""
    for mine in range(len(sums)):
        slack = min(scratch.totals[mine] - sums[mine]["level"], sums[mine]["span"])
        if sums[mine]["factor"]:
            slack = min(slack, _slack_in_family(sums, scratch.totals, mine))
        if slack < 0:
            return False
        scratch.slack[mine] = slack
    return True


@inner
def _slack_in_family(sums: Array, totals: Floats, mine: int) -> float:
    family, greatest, own, others = sums[mine]["family"], -inf, 0.0, 0.0
    for each in range(len(sums)):
        if sums[each]["family"] == family:
            greatest = max(greatest, totals[each] * np.sign(sums[each]["factor"]))
    for each in range(len(sums)):
        if sums[each]["family"] == family:
            factor = sums[each]["factor"]
            term = factor * exp(totals[each] * np.sign(factor) - greatest)
            term += abs(term) * ROUNDING + 1e-300
            own, others = (term, others) if each == mine else (own, others + term)
    if own + others < 0:
        return -1.0
    if sums[mine]["factor"] > 0:
        return inf if others >= 0 else log(own) - log(-others) + ROUNDING
    return inf if own >= 0 else log(others) - log(-own) + ROUNDING


@inner
def _drop_leaves(problem: Problem, live: Array, node: Record, box: Ints, scratch: Scratch) -> None:
    """From each tree's best on, keep the leaves that are within the slack and meet the box."""
    kept, changed = wide(node["free"]), wide(node["changed"])
    for tree in range(len(problem.sum_of_tree)):
        start, scratch.first[tree] = scratch.first[tree], kept
        best, slack = problem.leaves[live[start]]["value"], scratch.slack[problem.sum_of_tree[tree]]
        for place in range(start, node["stop"]):
            leaf = problem.leaves[live[at(place)]]
            if leaf["tree"] != tree or best - leaf["value"] > slack:
                break
            if not is_apart_on(changed, problem.sides, leaf, box):
                live[at(kept)] = live[at(place)]
                kept += 1
    node["start"], node["stop"], node["changed"], scratch.first[-1] = node["free"], kept, 0, kept


@inner
def _split_at(side: Record, box: Ints, split: Ints) -> None:
    """Split off some of the box that lies outside a side, to be searched last."""
    axis = side["axis"]
    low, high, points = box[axis, LOW], box[axis, HIGH], box[axis, POINTS]
    if max(low, side["low"]) > min(high, side["high"]):
        choose_split(split, axis, 1, 0, points & side["points"])
    elif points & ~side["points"]:
        choose_split(split, axis, low, high, points & side["points"])
    elif side["low"] > low:
        choose_split(split, axis, side["low"], high, points)
    else:
        choose_split(split, axis, low, side["high"], points)


@inner
def _dive(problem: Problem, live: Array, box: Ints, scratch: Scratch, wants_split: bool) -> bool:
    """Pick leaves greedily, and say whether they reach the levels.

    If a split is wanted, it is where the first best leaf that was passed over missed the others.
    """
    witness = scratch.witness
    for axis in range(len(box)):
        for part in range(3):
            witness[axis, part] = box[axis, part]
    for tree in range(len(problem.sum_of_tree)):
        place, stop, mine = scratch.first[tree], scratch.first[tree + 1], problem.sum_of_tree[tree]
        best = problem.leaves[live[place]]
        while (
            place < stop
            and first_apart(problem.sides, problem.leaves[live[at(place)]], witness) >= 0
        ):
            place += 1
        loss = best["value"] - problem.leaves[live[place]]["value"] if place < stop else inf
        if loss and wants_split:
            _split_at(problem.sides[first_apart(problem.sides, best, witness)], box, scratch.split)
            wants_split = False
        scratch.slack[mine] -= loss
        scratch.totals[mine] -= loss
        if scratch.slack[mine] < 0:
            return False
        scratch.picked[tree] = live[place]
        leaf = problem.leaves[live[place]]
        for each in range(leaf["start"], leaf["stop"]):
            side = problem.sides[at(each)]
            axis = side["axis"]
            witness[axis, LOW] = max(witness[axis, LOW], side["low"])
            witness[axis, HIGH] = min(witness[axis, HIGH], side["high"])
            witness[axis, POINTS] &= side["points"]
    return _slacks(problem.sums, scratch)


@inner
def _was_rejected(leaves: Array, rejected: Ints, picked: Ints) -> bool:
    for keys in rejected:
        tree = 0
        while tree < len(picked) and keys[tree] == leaves[picked[tree]]["key"]:
            tree += 1
        if tree == len(picked):
            return True
    return False


@inner
def _split_keys(problem: Problem, live: Array, box: Ints, scratch: Scratch) -> bool:
    """Split between a picked leaf and one with another key. False if no tree has such a leaf."""
    for place in range(scratch.first[0], scratch.first[-1]):
        leaf = problem.leaves[live[place]]
        if leaf["key"] != problem.leaves[scratch.picked[leaf["tree"]]]["key"]:
            apart = first_apart(problem.sides, leaf, scratch.witness)
            _split_at(problem.sides[apart], box, scratch.split)
            return True
    return False


@inner
def _branch(stack: Stack, size: int, n_leaves: int, split: Ints) -> None:
    """Put the chosen part of the top node's box in a new node above it, and leave it the rest."""
    rest, chosen = stack.nodes[size - 1], stack.nodes[size]
    box, axis, low, high, points = stack.boxes[size - 1], split[0], split[1], split[2], split[3]
    for each in range(len(box)):
        for part in range(3):
            stack.boxes[size, each, part] = box[each, part]
    stack.boxes[size, axis, LOW], stack.boxes[size, axis, HIGH] = low, high
    stack.boxes[size, axis, POINTS] = points
    box[axis, POINTS] &= ~points
    if low <= high and low > box[axis, LOW]:
        box[axis, HIGH] = low - 1
    elif low <= high:
        box[axis, LOW] = high + 1
    rest["changed"], chosen["free"] = bit(axis), rest["stop"]
    # Memory stays bounded: with no room left, both start from all leaves.
    if rest["stop"] + n_leaves > len(stack.live):
        rest["start"], rest["stop"], rest["changed"], chosen["free"] = 0, n_leaves, -1, rest["free"]
    chosen["start"], chosen["stop"] = rest["start"], rest["stop"]
    chosen["changed"] = rest["changed"]
    chosen["part"] = rest["part"] = rest["part"] / 2
