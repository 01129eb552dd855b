"""Whether a leaf meets a box, and which leaves of two trees meet."""

from pureforest.kernels.proving.layout import HIGH, LAST_CELL, LOW, POINTS, Record
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined


@inlined
def _meets(side: Record, box: Ints) -> bool:
    axis = at(side["axis"])
    low, high = max(side["low"], box[axis, LOW]), min(side["high"], box[axis, HIGH])
    return bool((low <= high) | (side["points"] & box[axis, POINTS] != 0))


@inlined
def covers(side: Record, box: Ints) -> bool:
    axis = at(side["axis"])
    low, high = box[axis, LOW], box[axis, HIGH]
    has_cells = low > high or (side["low"] <= low and high <= side["high"])
    return bool(has_cells and not box[axis, POINTS] & ~side["points"])


@inlined
def first_apart(sides: Array, leaf: Record, box: Ints) -> int:
    """The first of a leaf's sides that misses the box; -1 if the two meet."""
    for side in range(leaf["start"], leaf["stop"]):
        if not _meets(sides[at(side)], box):
            return wide(side)
    return -1


@inlined
def is_apart_on(axes: int, sides: Array, leaf: Record, box: Ints) -> bool:
    """Whether a leaf misses the box on one of these axes, given as `bit`s."""
    axes &= leaf["axes"]
    for place in range(leaf["start"], leaf["stop"] if axes else 0):
        if axes & bit(sides[at(place)]["axis"]) and not _meets(sides[at(place)], box):
            return True
    return False


@inlined
def bit(position: int) -> int:
    return wide(1) << (position & 63)


@inlined
def choose_split(split: Ints, axis: int, low: int, high: int, points: int) -> None:
    split[0], split[1], split[2], split[3] = axis, low, high, points


@Kernel
def pair_up(
    leaves: Array,
    sides: Array,
    others: Array,
    other_sides: Array,
    runs: Ints,
    box: Ints,
    found: Ints,
) -> int:
    """Write to `found` each leaf with those of its run of `others` that it meets; count them.

    `box` must hold everything on the axes that `leaves` have sides on, and is left so.
    """
    count = 0
    for mine in range(len(leaves)):
        own = sides[leaves[mine]["start"] : leaves[mine]["stop"]]
        for side in own:
            box[side["axis"], LOW], box[side["axis"], HIGH] = side["low"], side["high"]
            box[side["axis"], POINTS] = side["points"]
        for theirs in range(runs[mine, 0], runs[mine, 1]):
            if first_apart(other_sides, others[theirs], box) < 0:
                found[count, 0], found[count, 1] = mine, theirs
                count += 1
        for side in own:
            box[side["axis"], LOW], box[side["axis"], HIGH] = 0, LAST_CELL
            box[side["axis"], POINTS] = -1
    return count
