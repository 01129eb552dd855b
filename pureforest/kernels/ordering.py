"""Put a node's rows in the order of one feature, as a run of keys for a search to go along.

Where distinct values are few against the rows, the rows are counted into bins and the keys name
bins. Otherwise the keys name the rows themselves, and are sorted.
"""

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.impurity import SQUARED_ERROR
from pureforest.kernels.runtime import inlined
from pureforest.kernels.sorting import sort_keys
from pureforest.kernels.workspace import (
    ITEM_MASK,
    ORDERED,
    RANK_SHIFT,
    Focus,
    Rows,
    Rules,
    Scratch,
    Table,
)

# Counting pays while the bins have no more cells than this for each row, and fit in the cache.
_CELLS_PER_ROW = 4
MOST_CELLS = 1 << 16


@inlined
def gather_keys(table: Table, feature: Array, numbers: Array, keys: Ints) -> tuple[int, int]:
    """Key each of the node's rows by its rank, and give the least and greatest rank."""
    if feature["pool"] == 0:
        return _gather(table.ranks8[at(feature["slot"])], numbers, keys)
    if feature["pool"] == 1:
        return _gather(table.ranks16[at(feature["slot"])], numbers, keys)
    return _gather(table.ranks32[at(feature["slot"])], numbers, keys)


@inlined
def _gather(ranks: Array, numbers: Array, keys: Ints) -> tuple[int, int]:
    least, most = ITEM_MASK, 0
    for i in range(len(numbers)):
        rank = wide(ranks[numbers[i]])
        keys[i] = rank << RANK_SHIFT | i
        least, most = min(least, rank), max(most, rank)
    return least, most


@inlined
def order_by(
    table: Table, rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, feature: Array
) -> tuple[int, bool]:
    """Fill `scratch.keys`. Give their number, 0 for a constant feature, and if they name bins."""
    keys = scratch.keys[: focus.size]
    numbers = rows.numbers[focus.start : focus.start + focus.size]
    least, most = gather_keys(table, feature, numbers, keys)
    if least == most:
        return 0, False
    n_bins = most - least + 1
    if n_bins * focus.width <= min(_CELLS_PER_ROW * focus.size, MOST_CELLS):
        for bin_ in range(n_bins):
            scratch.bin_rank[bin_] = least + bin_
    else:
        sort_keys(keys, scratch.spare, scratch.counters, least, most)
        if feature["style"] == ORDERED:
            return focus.size, False
        n_bins, least = _number_distinct_ranks(keys, scratch.bin_rank), 0
    _count_into_bins(rules, rows, scratch, focus, least, n_bins)
    return _key_occupied_bins(scratch, focus.width, n_bins), True


@inlined
def _number_distinct_ranks(keys: Ints, bin_rank: Ints) -> int:
    """Replace sorted ranks by 0, 1, 2..., noting what each stood for."""
    bin_, previous = -1, -1
    for i in range(len(keys)):
        rank = keys[i] >> RANK_SHIFT
        bin_ += wide(rank != previous)
        bin_rank[at(bin_)] = previous = rank
        keys[i] = bin_ << RANK_SHIFT | keys[i] & ITEM_MASK
    return bin_ + 1


@inlined
def _count_into_bins(
    rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, least: int, n_bins: int
) -> None:
    tallies, labels = rows.tally[focus.start :], rows.label[focus.start :]
    for cell in range(n_bins * focus.width):
        scratch.bins[cell] = 0
    for i in range(focus.size):
        first_cell = ((scratch.keys[i] >> RANK_SHIFT) - least) * focus.width
        row = at(scratch.keys[i] & ITEM_MASK)
        add_row(rules, scratch.bins, first_cell, tallies[row], labels[row])


@inlined
def _key_occupied_bins(scratch: Scratch, width: int, n_bins: int) -> int:
    occupied = 0
    for bin_ in range(n_bins):
        if width == 2:
            tally = scratch.bins[at(2 * bin_)] + scratch.bins[at(2 * bin_ + 1)]
        else:
            tally = 0
            for column in range(width):
                tally += scratch.bins[at(bin_ * width + column)]
        scratch.bin_tally[bin_] = tally
        scratch.keys[at(occupied)] = scratch.bin_rank[bin_] << RANK_SHIFT | bin_
        occupied += wide(tally > 0)
    return occupied


@inlined
def add_row(rules: Rules, cells: Ints, first_cell: int, tally: int, label: int) -> None:
    """Add one row to a run of tally columns."""
    if rules.measure == SQUARED_ERROR:
        cells[at(first_cell)] += tally - label
        cells[at(first_cell + 1)] += label
    else:
        cells[at(first_cell + label)] += tally


@inlined
def add_bin(scratch: Scratch, width: int, bin_: int, sign: int, columns: Ints) -> int:
    """Add a bin to a run of tally columns, or take it away, and give the change in their tally."""
    for column in range(width):
        columns[column] += sign * scratch.bins[at(bin_ * width + column)]
    return sign * wide(scratch.bin_tally[at(bin_)])


@inlined
def add_item(
    rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, key: int, binned: bool, columns: Ints
) -> int:
    """Add the row or bin that a key names to a run of tally columns, and give its tally."""
    if binned:
        return add_bin(scratch, focus.width, key & ITEM_MASK, 1, columns)
    row = at(focus.start + (key & ITEM_MASK))
    add_row(rules, columns, 0, rows.tally[row], rows.label[row])
    return wide(rows.tally[row])
