"""Copy a small node's rows out of a large table, so that its subtree grows within the cache.

Far below the root a node's rows lie so far apart that each cell read costs a trip to memory. The
node's slice of row numbers is pointed at the copy, and pointed back if the call ends first. Far
below the root of a large copy the same holds, so a node there is copied again, into the room left.
"""

from typing import NamedTuple

from pureforest.kernels.growth.histograms import gather
from pureforest.kernels.growth.structures import SIZE_COLUMNS, Parameters, RankedTable
from pureforest.runtime.arrays import Array, Ints, at
from pureforest.runtime.compiling import inlined, spliced

FEWEST_ROWS = 16
# A copy of this many rows is copied from again, by nodes this many times smaller.
FEWEST_TO_COPY_FROM, THINNING = 1 << 15, 6
MOST_NESTED = 8
START, FIRST, END = range(3)


class RowCopy(NamedTuple):
    """Room for some rows: the same arrays to write and to read, and where each row came from."""

    room: RankedTable
    table: RankedTable
    origins: Array
    nest: Ints  # For each copy in use: its node's `START`, and its `FIRST` row and `END` here.


@spliced
def is_worth_copying(
    params: Parameters, copy: RowCopy, n_copies: int, node: Array, rows_left: int
) -> bool:
    """Whether the node fits, and two levels of its subtree will be grown in this call."""
    size, room = node["stop"] - node["start"], len(copy.origins)
    if n_copies:
        first, end = copy.nest[n_copies - 1, FIRST], copy.nest[n_copies - 1, END]
        may_nest = end - first >= FEWEST_TO_COPY_FROM and n_copies < MOST_NESTED
        room = min(room - end, (end - first) // THINNING) if may_nest else 0
    has_subtree = node["depth"] + 2 <= params.max_depth and rows_left > 2 * size
    return bool(FEWEST_ROWS <= size <= room and has_subtree)


@inlined
def copy_rows(table: RankedTable, numbers: Array, copy: RowCopy, n_copies: int, start: int) -> None:
    """Copy from the table, which is the room itself if there are copies already."""
    room, first = copy.room, copy.nest[n_copies - 1, END] if n_copies else 0
    copy.nest[n_copies, START], copy.nest[n_copies, FIRST] = start, first
    copy.nest[n_copies, END] = first + len(numbers)
    for slot in range(len(table.ranks8)):
        gather(table.ranks8, slot, False, numbers, room.ranks8[slot, first:])
    for slot in range(len(table.ranks16)):
        gather(table.ranks16, slot, False, numbers, room.ranks16[slot, first:])
    for slot in range(len(table.ranks32)):
        gather(table.ranks32, slot, False, numbers, room.ranks32[slot, first:])
    for i in range(len(numbers)):
        number, place = numbers[i], at(first + i)
        if len(table.labels):
            room.labels[place] = table.labels[number]
        else:
            room.values[place] = table.values[number]
        if len(table.weights):
            room.weights[place] = table.weights[number]
        if len(table.row_weights):
            room.row_weights[place] = table.row_weights[number]
        for measure in range(SIZE_COLUMNS if table.sizes.shape[1] else 0):
            room.sizes[measure, place] = table.sizes[measure, number]
        if len(table.cases):
            room.cases[place] = table.cases[number]
        copy.origins[place], numbers[i] = copy.origins[number] if n_copies else number, place


@inlined
def point_back(numbers: Array, copy: RowCopy) -> None:
    for i in range(len(numbers)):
        numbers[i] = copy.origins[numbers[i]]
