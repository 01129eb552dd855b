"""Put a node's rows in the order of one feature, as a run of keys for a search to go along.

Where distinct values are few against the rows, the rows are counted into bins and the keys name
bins. A large node with many values gets *coarse* bins, of several ranks each, few of which
`narrowing` will have to open. Otherwise the keys name the rows themselves, and are sorted.
"""

from typing import NamedTuple

from pureforest.kernels.arrays import Array, Ints, at, wide
from pureforest.kernels.impurity import ENTROPY, SQUARED_ERROR
from pureforest.kernels.runtime import inlined, spliced
from pureforest.kernels.sorting import bit_length, sort_keys
from pureforest.kernels.workspace import (
    IS_BIN,
    ITEM_MASK,
    ORDERED,
    RANK_SHIFT,
    Focus,
    Rows,
    Rules,
    Scratch,
    Table,
)

MOST_CELLS = 1 << 16
# Bins of one rank beat sorting up to this many cells a row, and coarse bins up to this many.
_CELLS_AGAINST_SORTING, _CELLS_AGAINST_COARSE = 4.0, 1.0
_ROWS_PER_COARSE_BIN, _FEWEST_COARSE_BINS, _MOST_COARSE_BINS = 8, 10, 512


class Binning(NamedTuple):
    """The least and the greatest rank each have a bin; the others share, `2**shift` to a bin."""

    least: int
    most: int
    shift: int


@inlined
def gather_ranks(table: Table, rules: Rules, feature: Array, numbers: Array, ranks: Array) -> None:
    """Copy out the ranks of the node's rows, and do no more, so that cache misses overlap."""
    if feature["pool"] == 0:
        gather(table.ranks8, wide(feature["slot"]), rules.by_row, numbers, ranks)
    elif feature["pool"] == 1:
        gather(table.ranks16, wide(feature["slot"]), rules.by_row, numbers, ranks)
    else:
        gather(table.ranks32, wide(feature["slot"]), rules.by_row, numbers, ranks)


@inlined
def gather(pool: Array, slot: int, by_row: bool, numbers: Array, ranks: Array) -> None:
    for i in range(len(numbers)):
        ranks[i] = pool[numbers[i], at(slot)] if by_row else pool[at(slot), numbers[i]]


@inlined
def order_by(
    table: Table,
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    feature: Array,
    exact: bool,
) -> tuple[int, Binning]:
    """Fill `scratch.keys` and give their number, which is 0 for a constant feature."""
    ranks = scratch.ranks[: focus.size]
    gather_ranks(table, rules, feature, rows.numbers[focus.start : focus.start + focus.size], ranks)
    least, most = _extremes(ranks)
    binning = Binning(least, most, 0)
    if least == most:
        return 0, binning
    room = min(min(len(scratch.bins), MOST_CELLS) // focus.width, len(scratch.bin_rank)) - 3
    coarse_bins = 0 if exact else min(focus.size // _ROWS_PER_COARSE_BIN, _MOST_COARSE_BINS, room)
    if rules.measure != ENTROPY:  # Else a sweep too takes a step for each class.
        coarse_bins = min(coarse_bins, int(_CELLS_AGAINST_COARSE * focus.size) // focus.width)
    may_be_coarse = coarse_bins >= _FEWEST_COARSE_BINS
    cells_per_row = _CELLS_AGAINST_COARSE if may_be_coarse else _CELLS_AGAINST_SORTING
    fits = most - least <= room and (most - least) * focus.width <= cells_per_row * focus.size
    if fits or may_be_coarse:
        binning = Binning(least, most, 0 if fits else bit_length((most - least) // coarse_bins))
        _note_bin_ranks(binning, scratch.bin_rank)
    else:
        keys = scratch.keys[: focus.size]
        for i in range(focus.size):
            keys[i] = wide(ranks[i]) << RANK_SHIFT | i
        sort_keys(keys, scratch.spare, scratch.counters, least, most)
        if feature["style"] == ORDERED:
            return focus.size, binning
        binning = Binning(0, _number_distinct_ranks(keys, ranks, scratch.bin_rank) - 1, 0)
    n_bins = bin_of(binning, binning.most) + 1
    _count_into_bins(rules, rows, scratch, focus, binning, n_bins)
    return _key_occupied_bins(scratch, focus.width, n_bins), binning


@inlined
def _extremes(ranks: Array) -> tuple[int, int]:
    least = most = ranks[0]
    for i in range(len(ranks)):
        least, most = min(least, ranks[i]), max(most, ranks[i])
    return wide(least), wide(most)


@inlined
def bin_of(binning: Binning, rank: int) -> int:
    if not binning.shift:
        return rank - binning.least
    return ((rank - binning.least - 1) >> binning.shift) + 1 + wide(rank == binning.most)


@spliced
def _note_bin_ranks(binning: Binning, bin_rank: Ints) -> None:
    """Note the lowest rank that each bin could hold."""
    last = bin_of(binning, binning.most)
    for bin_ in range(last):
        bin_rank[bin_] = binning.least + 1 + ((bin_ - 1) << binning.shift)
    bin_rank[0], bin_rank[at(last)] = binning.least, binning.most


@spliced
def _number_distinct_ranks(keys: Ints, ranks: Array, bin_rank: Ints) -> int:
    """Replace the ranks by 0, 1, 2... along their sorted keys, noting what each stood for."""
    bin_, previous = -1, -1
    for i in range(len(keys)):
        rank = keys[i] >> RANK_SHIFT
        bin_ += wide(rank != previous)
        bin_rank[at(bin_)] = previous = rank
        ranks[at(keys[i] & ITEM_MASK)] = bin_
    return bin_ + 1


@inlined
def _count_into_bins(
    rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, binning: Binning, n_bins: int
) -> None:
    for cell in range(n_bins * focus.width):
        scratch.bins[cell] = 0
    for i in range(focus.size):
        first_cell = bin_of(binning, wide(scratch.ranks[i])) * focus.width
        add_row(rules, rows, focus.start + i, scratch.bins, first_cell)


@spliced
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
        scratch.keys[at(occupied)] = scratch.bin_rank[bin_] << RANK_SHIFT | IS_BIN | bin_
        occupied += wide(tally > 0)
    return occupied


@inlined
def add_row(rules: Rules, rows: Rows, row: int, cells: Ints, first_cell: int) -> int:
    """Add one row to a run of tally columns, and give its tally."""
    tally = tally_of(rules, rows, row)
    if rules.measure == SQUARED_ERROR:
        second = rows.second[at(row)]
        cells[at(first_cell)] += tally - second
        cells[at(first_cell + 1)] += second
    else:
        cells[at(first_cell + wide(rows.column[at(row)]))] += tally
    return tally


@inlined
def tally_of(rules: Rules, rows: Rows, row: int) -> int:
    return 1 if rules.unit_counts else wide(rows.tally[at(row)])


@inlined
def in_second_column(rules: Rules, rows: Rows, row: int) -> int:
    """A row's part in the second of two tally columns."""
    if rules.measure == SQUARED_ERROR:
        return wide(rows.second[at(row)])
    return wide(rows.column[at(row)]) * tally_of(rules, rows, row)


@inlined
def add_bin(scratch: Scratch, width: int, bin_: int, sign: int, columns: Ints) -> int:
    """Add a bin to a run of tally columns, or take it away, and give the change in their tally."""
    for column in range(width):
        columns[column] += sign * scratch.bins[at(bin_ * width + column)]
    return sign * wide(scratch.bin_tally[at(bin_)])


@inlined
def add_item(
    rules: Rules, rows: Rows, scratch: Scratch, focus: Focus, key: int, columns: Ints
) -> int:
    """Add the row or bin that a key names to a run of tally columns, and give its tally."""
    if key & IS_BIN:
        return add_bin(scratch, focus.width, key & ITEM_MASK, 1, columns)
    return add_row(rules, rows, focus.start + (key & ITEM_MASK), columns, 0)


@inlined
def start_left(scratch: Scratch, focus: Focus, absent: int) -> None:
    """Empty the first child, or with a tally of `absent` let it start from the missing cells."""
    for column in range(focus.width):
        scratch.left[column] = scratch.absent[column] if absent else 0
