"""Copy a small node's rows out of a large table, so that its subtree grows within the cache.

Far below the root a node's rows lie so far apart that each cell read costs a trip to memory. The
node's slice of row numbers is pointed at the copy, and pointed back if the call ends first.
"""

from typing import NamedTuple

from pureforest.kernels.arrays import Array
from pureforest.kernels.ordering import gather
from pureforest.kernels.runtime import inlined
from pureforest.kernels.workspace import Table

FEWEST_ROWS = 16


class Excerpt(NamedTuple):
    """Room for some rows: the same arrays to write and to read, and where each row came from."""

    room: Table
    table: Table
    origins: Array


@inlined
def copy_rows(table: Table, numbers: Array, excerpt: Excerpt) -> None:
    room = excerpt.room
    for slot in range(len(table.ranks8)):
        gather(table.ranks8, slot, False, numbers, room.ranks8[slot])
    for slot in range(len(table.ranks16)):
        gather(table.ranks16, slot, False, numbers, room.ranks16[slot])
    for slot in range(len(table.ranks32)):
        gather(table.ranks32, slot, False, numbers, room.ranks32[slot])
    for i in range(len(numbers)):
        if len(table.labels):
            room.labels[i] = table.labels[numbers[i]]
        else:
            room.values[i] = table.values[numbers[i]]
        room.weights[i] = table.weights[numbers[i]]
        excerpt.origins[i], numbers[i] = numbers[i], i


@inlined
def point_back(numbers: Array, excerpt: Excerpt) -> None:
    for i in range(len(numbers)):
        numbers[i] = excerpt.origins[numbers[i]]
