"""Put a node's rows in the order of one feature, as a run of keys for a search to go along.

Where distinct values are few against the rows, the rows are counted into bins and the keys name
bins. A large node with many values gets *coarse* bins, of several ranks each, few of which
`gain_bounds` will have to open. Otherwise the keys name the rows themselves, and are sorted.
"""

from math import sqrt
from typing import NamedTuple

from pureforest.kernels.growth.criteria import is_quadratic
from pureforest.kernels.growth.sorting import bit_length, sort_keys
from pureforest.kernels.growth.structures import (
    FIRST_SIZE,
    IS_BIN,
    ITEM_MASK,
    LOW_SECOND,
    LOW_TALLY,
    ORDERED,
    RANK_SHIFT,
    SIZE_COLUMNS,
    NodeStats,
    Parameters,
    RankedTable,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import hot, inlined, outlined, spliced

MOST_CELLS = 1 << 16
END_BINS = 3  # For the least rank, the greatest, and a remainder.
SUMS_PER_COARSE_BIN = 4  # In regression: three, and a spare that keeps them in one cache line.
# Rows go through several loops a block at a time, and so stay in the cache from one to the next.
BLOCK_ROWS = 2048
READ_AHEAD = 16  # After the cells of a block come so many zeros, which loops may read early.
# Bins of one rank beat sorting up to this many cells a row, and coarse bins up to this many.
_CELLS_AGAINST_SORTING, _CELLS_AGAINST_COARSE = 4.0, 1.0
_ROWS_PER_COARSE_BIN, _FEWEST_COARSE_BINS = 8, 10
# Noise in a gain grows as the root of the rows. Bins must be finer than that for bounds to prune.
_COARSE_BINS_PER_ROOT = 7
# With so many rows for each cell, a bin for every level costs less than finding those in use.
_ROWS_PER_SURE_CELL = 8
_RANK_MASK = (1 << RANK_SHIFT) - 1


class Binning(NamedTuple):
    """The least and the greatest rank each have a bin; the others share, `2**shift` to a bin."""

    least: int
    most: int
    shift: int


@inlined
def gather_ranks(
    table: RankedTable, params: Parameters, feature: Array, numbers: Array, ranks: Array
) -> None:
    """Copy out the ranks of the node's rows, and do no more, so that cache misses overlap."""
    if feature["pool"] == 0:
        gather(table.ranks8, wide(feature["slot"]), params.by_row, numbers, ranks)
    elif feature["pool"] == 1:
        gather(table.ranks16, wide(feature["slot"]), params.by_row, numbers, ranks)
    else:
        gather(table.ranks32, wide(feature["slot"]), params.by_row, numbers, ranks)


@hot
def gather(pool: Array, slot: int, by_row: bool, numbers: Array, ranks: Array) -> None:
    for i in range(len(numbers)):
        ranks[i] = pool[numbers[i], at(slot)] if by_row else pool[at(slot), numbers[i]]


@inlined
def order_by(
    table: RankedTable,
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    feature: Array,
    exact: bool,
) -> tuple[int, Binning]:
    """Fill `scratch.keys` and give their number, which is 0 for a constant feature."""
    numbers, n_levels = rows.numbers[stats.start : stats.start + stats.size], feature["n_levels"]
    ranks = scratch.ranks[: stats.size]
    room = min(min(len(scratch.bins), MOST_CELLS) // stats.stride, len(scratch.bin_rank)) - END_BINS
    are_bins = n_levels <= room and n_levels * stats.width * _ROWS_PER_SURE_CELL <= stats.size
    least, most = (0, wide(n_levels)) if are_bins else (wide(n_levels), 0)
    for first in range(0, stats.size, BLOCK_ROWS):
        block = ranks[first : first + BLOCK_ROWS]
        gather_ranks(table, params, feature, numbers[first : first + BLOCK_ROWS], block)
        if not are_bins:
            low, high = _extremes(block)
            least, most = min(least, low), max(most, high)
    binning = Binning(least, most, 0)
    if least == most:
        return 0, binning
    wanted = min(stats.size // _ROWS_PER_COARSE_BIN, int(_COARSE_BINS_PER_ROOT * sqrt(stats.size)))
    coarse_bins = 0 if exact else min(wanted, room)
    if is_quadratic(params):  # Else a sweep too takes a step for each class.
        coarse_bins = min(coarse_bins, int(_CELLS_AGAINST_COARSE * stats.size) // stats.width)
    may_be_coarse = coarse_bins >= _FEWEST_COARSE_BINS
    cells_per_row = _CELLS_AGAINST_COARSE if may_be_coarse else _CELLS_AGAINST_SORTING
    fits = most - least <= room and (most - least) * stats.width <= cells_per_row * stats.size
    if fits or may_be_coarse:
        binning = Binning(least, most, 0 if fits else bit_length((most - least) // coarse_bins))
        _note_bin_ranks(binning, scratch.bin_rank)
    else:
        keys = scratch.keys[: stats.size]
        for i in range(stats.size):
            keys[i] = wide(ranks[i]) << RANK_SHIFT | i
        sort_keys(keys, scratch.spare, scratch.counters, least, most)
        if feature["style"] == ORDERED:
            return stats.size, binning
        binning = Binning(0, _number_distinct_ranks(keys, ranks, scratch.bin_rank) - 1, 0)
    n_bins = bin_of(binning, binning.most) + 1
    _count_into_bins(params, rows, scratch, stats, binning, n_bins)
    n_keys = _key_occupied_bins(scratch, stats, n_bins)
    return n_keys if n_keys > 1 else 0, binning


@hot
def _extremes(ranks: Array) -> tuple[int, int]:
    least = most = ranks[0]
    for i in range(len(ranks)):
        least, most = min(least, ranks[i]), max(most, ranks[i])
    return wide(least), wide(most)


@inlined
def bin_of(binning: Binning, rank: int) -> int:
    if not binning.shift:
        return rank - binning.least
    # The masks change nothing, but show the compiler that 32 bits will do.
    above = rank - binning.least + (1 << binning.shift) - 1 & _RANK_MASK
    return (above >> (binning.shift & RANK_SHIFT - 1)) + wide(rank == binning.most & _RANK_MASK)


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
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    binning: Binning,
    n_bins: int,
) -> None:
    stride, mean = stats.stride, scratch.total[1] / stats.tally
    # Coarse bins of regression have a third sum. Meanwhile their sums lie together, among the keys.
    has_excess = params.is_regression and binning.shift > 0
    sums, step = (scratch.keys, SUMS_PER_COARSE_BIN) if has_excess else (scratch.bins, stride)
    for cell in range(n_bins * step):
        sums[cell] = 0
    for first in range(0, stats.size, BLOCK_ROWS):
        size, start = min(BLOCK_ROWS, stats.size - first), stats.start + first
        columns = rows.column[start : 0 if params.is_regression else start + size]
        seconds = rows.second[start : start + size if params.is_regression else 0]
        tallies, cells = rows.tally[start:], scratch.cells[: size + READ_AHEAD]
        note_cells(binning, scratch.ranks[first : first + size], step, columns, cells)
        if has_excess:
            _add_with_excess(cells, stats.row_tally, tallies, seconds, mean, sums)
        else:
            _add_rows(cells, stats.row_tally, tallies, seconds, sums)
    for bin_ in range(n_bins if has_excess else 0):
        for column in range(stride):
            own = sums[at(step * bin_ + column)] if column < 2 else 0
            scratch.bins[at(bin_ * stride + column)] = own
        scratch.bin_excess[bin_] = sums[at(step * bin_ + 2)]
    for i in range(stats.size if stride > stats.width else 0):
        first_cell = bin_of(binning, wide(scratch.ranks[i])) * stride
        _add_extras(params, rows, stats, stats.start + i, scratch.bins[first_cell:])


@outlined
def note_cells(binning: Binning, ranks: Array, step: int, columns: Array, cells: Array) -> None:
    """For each row: `step` times its bin, plus its entry of any `columns`.

    In a loop of its own this is done for many rows at once.
    """
    for i in range(len(ranks)):
        column = wide(columns[i]) if len(columns) else 0
        cells[i] = bin_of(binning, wide(ranks[i])) * step + column
    for i in range(READ_AHEAD):
        cells[at(len(ranks) + i)] = 0


@outlined
def _add_rows(cells: Array, row_tally: int, tallies: Ints, seconds: Ints, sums: Ints) -> None:
    """Cells are read early. Where no load may pass a store whose address is not yet known, each
    row would otherwise wait for the one before."""
    cell, next_cell, third_cell = cells[0], cells[1], cells[2]
    for i in range(len(cells) - READ_AHEAD):
        later, tally = cells[at(i + 3)], row_tally or tallies[i]
        if len(seconds):
            _share(tally, seconds[i], sums, wide(cell))
        else:
            sums[cell] += tally
        cell, next_cell, third_cell = next_cell, third_cell, later


@outlined
def _add_with_excess(
    cells: Array, row_tally: int, tallies: Ints, seconds: Ints, mean: float, sums: Ints
) -> None:
    """The third sum of a bin is how far its rows lie above the mean."""
    cell, next_cell = wide(cells[0]), wide(cells[1])
    for i in range(len(cells) - READ_AHEAD):
        later, tally, second = wide(cells[at(i + 2)]), row_tally or tallies[i], seconds[i]
        _share(tally, second, sums, cell)
        sums[at(cell + 2)] += max(second - wide(mean * tally), 0)
        cell, next_cell = next_cell, later


@hot
def _key_occupied_bins(scratch: Scratch, stats: NodeStats, n_bins: int) -> int:
    occupied = 0
    for bin_ in range(n_bins):
        if stats.stride == 2:
            tally = scratch.bins[at(2 * bin_)] + scratch.bins[at(2 * bin_ + 1)]
        else:
            tally = 0
            for column in range(stats.width):
                tally += scratch.bins[at(bin_ * stats.stride + column)]
        scratch.bin_tally[bin_] = tally
        scratch.keys[at(occupied)] = scratch.bin_rank[bin_] << RANK_SHIFT | IS_BIN | bin_
        occupied += wide(tally > 0)
    return occupied


@inlined
def _share(tally: int, second: int, cells: Ints, first_cell: int) -> None:
    cells[at(first_cell)] += tally - second
    cells[at(first_cell + 1)] += second


@inlined
def _add_extras(params: Parameters, rows: Rows, stats: NodeStats, row: int, cells: Ints) -> None:
    """Add one row's low words and sizes to a run of tally columns."""
    extras, low = rows.extras[at(row)], stats.low_column
    if low and params.is_regression:
        cells[at(low)] += extras[LOW_TALLY] - extras[LOW_SECOND]
        cells[at(low + 1)] += extras[LOW_SECOND]
    elif low:
        cells[at(low + wide(rows.column[at(row)]))] += extras[LOW_TALLY]
    for measure in range(SIZE_COLUMNS if stats.size_column else 0):
        cells[at(stats.size_column + measure)] += extras[FIRST_SIZE + measure]


@inlined
def tally_of(rows: Rows, stats: NodeStats, row: int) -> int:
    return stats.row_tally or wide(rows.tally[at(row)])


@inlined
def in_second_column(params: Parameters, rows: Rows, stats: NodeStats, row: int) -> int:
    """A row's part in the second of two tally columns."""
    if params.is_regression:
        return wide(rows.second[at(row)])
    return wide(rows.column[at(row)]) * tally_of(rows, stats, row)


@inlined
def add_bin(scratch: Scratch, stride: int, bin_: int, sign: int, columns: Ints) -> int:
    """Add a bin to a run of tally columns, or take it away, and give the change in their tally."""
    for column in range(stride):
        columns[column] += sign * scratch.bins[at(bin_ * stride + column)]
    return sign * wide(scratch.bin_tally[at(bin_)])


@inlined
def add_item(
    params: Parameters, rows: Rows, scratch: Scratch, stats: NodeStats, key: int, columns: Ints
) -> int:
    """Add the row or bin that a key names to a run of tally columns, and give its tally."""
    if key & IS_BIN:
        return add_bin(scratch, stats.stride, key & ITEM_MASK, 1, columns)
    row = stats.start + (key & ITEM_MASK)
    if stats.stride > stats.width:
        _add_extras(params, rows, stats, row, columns)
    tally = tally_of(rows, stats, row)
    if params.is_regression:
        _share(tally, rows.second[at(row)], columns, 0)
    else:
        columns[rows.column[at(row)]] += tally
    return tally


@inlined
def merge_bins(scratch: Scratch, stride: int, bin_: int, into: int) -> None:
    scratch.bin_tally[at(into)] += add_bin(scratch, stride, bin_, 1, scratch.bins[into * stride :])


@inlined
def start_left(scratch: Scratch, stats: NodeStats, missing: int) -> None:
    """Empty the first child, or with a tally of `missing` let it start from the missing cells."""
    for column in range(stats.stride):
        scratch.left[column] = scratch.missing[column] if missing else 0
