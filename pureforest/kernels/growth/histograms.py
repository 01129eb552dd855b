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
from pureforest.runtime.compiling import hot, inlined, spliced

MOST_CELLS = 1 << 16
END_BINS = 3  # For the least rank, the greatest, and a remainder.
SUMS_PER_COARSE_BIN = 4  # In regression: three, and a spare that keeps them in one cache line.
# Bins of one rank beat sorting up to this many cells a row, and coarse bins up to this many.
_CELLS_AGAINST_SORTING, _CELLS_AGAINST_COARSE = 4.0, 1.0
_ROWS_PER_COARSE_BIN, _FEWEST_COARSE_BINS = 8, 10
# Noise in a gain grows as the root of the rows. Bins must be finer than that for bounds to prune.
_COARSE_BINS_PER_ROOT = 10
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
    ranks, bins = scratch.ranks[: stats.size], scratch.row_bins[: stats.size]
    room = min(min(len(scratch.bins), MOST_CELLS) // stats.stride, len(scratch.bin_rank)) - END_BINS
    are_bins = n_levels <= room and n_levels * stats.width * _ROWS_PER_SURE_CELL <= stats.size
    gather_ranks(table, params, feature, numbers, bins if are_bins else ranks)
    least, most = (0, wide(n_levels)) if are_bins else _extremes(ranks)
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
    if not are_bins:
        _note_bins(binning, ranks, bins)
    for cell in range(n_bins * stats.stride):
        scratch.bins[cell] = 0
    if params.is_regression and binning.shift:
        _count_with_excess(rows, scratch, stats, n_bins)
    else:
        _count_into_bins(params, rows, scratch, stats)
    for i in range(stats.size if stats.stride > stats.width else 0):
        _add_extras(
            params, rows, stats, stats.start + i, scratch.bins[wide(bins[i]) * stats.stride :]
        )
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


@hot
def _note_bins(binning: Binning, ranks: Array, bins: Array) -> None:
    """In a loop of its own this is done for many rows at once."""
    for i in range(len(ranks)):
        bins[i] = bin_of(binning, wide(ranks[i]))


@hot
def _count_into_bins(params: Parameters, rows: Rows, scratch: Scratch, stats: NodeStats) -> None:
    """Each row's cell is found three rows early. Where no load may pass a store whose address is
    not yet known, each row would otherwise wait for the one before."""
    bins, last = scratch.row_bins, stats.size - 1
    cell = _binned_cell(params, rows, stats, bins, 0)
    second = _binned_cell(params, rows, stats, bins, 1)
    third = _binned_cell(params, rows, stats, bins, min(2, last))
    for i in range(stats.size):
        later = _binned_cell(params, rows, stats, bins, min(i + 3, last))
        _add_at(params, rows, stats, stats.start + i, scratch.bins, cell)
        cell, second, third = second, third, later


@inlined
def _binned_cell(params: Parameters, rows: Rows, stats: NodeStats, bins: Array, i: int) -> int:
    return _cell_of(params, rows, stats.start + i, wide(bins[at(i)]) * stats.stride)


@hot
def _count_with_excess(rows: Rows, scratch: Scratch, stats: NodeStats, n_bins: int) -> None:
    """In regression, count into the bins and note their `bin_excess`, reading each row once.

    Meanwhile a bin's sums lie together, among the keys. Bins are read early, as in counting.
    """
    bins, mean, last = scratch.row_bins, scratch.total[1] / stats.tally, stats.size - 1
    sums, step = scratch.keys, SUMS_PER_COARSE_BIN
    for place in range(step * n_bins):
        sums[place] = 0
    place, following = step * wide(bins[0]), step * wide(bins[1])
    for i in range(stats.size):
        second, tally = rows.second[at(stats.start + i)], tally_of(rows, stats, stats.start + i)
        later = step * wide(bins[at(min(i + 2, last))])
        _share(tally, second, sums, place)
        sums[at(place + 2)] += max(second - wide(mean * tally), 0)
        place, following = following, later
    for bin_ in range(n_bins):
        scratch.bins[at(bin_ * stats.stride)] = sums[at(step * bin_)]
        scratch.bins[at(bin_ * stats.stride + 1)] = sums[at(step * bin_ + 1)]
        scratch.bin_excess[bin_] = sums[at(step * bin_ + 2)]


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
def _add_row(
    params: Parameters, rows: Rows, stats: NodeStats, row: int, cells: Ints, first_cell: int
) -> int:
    """Add one row to a run of tally columns, and give its tally."""
    return _add_at(params, rows, stats, row, cells, _cell_of(params, rows, row, first_cell))


@inlined
def _cell_of(params: Parameters, rows: Rows, row: int, first_cell: int) -> int:
    """The first cell that a row adds to, in a run of tally columns."""
    return first_cell if params.is_regression else first_cell + wide(rows.column[at(row)])


@inlined
def _add_at(
    params: Parameters, rows: Rows, stats: NodeStats, row: int, cells: Ints, cell: int
) -> int:
    tally = tally_of(rows, stats, row)
    if params.is_regression:
        _share(tally, rows.second[at(row)], cells, cell)
    else:
        cells[at(cell)] += tally
    return tally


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
    return _add_row(params, rows, stats, row, columns, 0)


@inlined
def merge_bins(scratch: Scratch, stride: int, bin_: int, into: int) -> None:
    scratch.bin_tally[at(into)] += add_bin(scratch, stride, bin_, 1, scratch.bins[into * stride :])


@inlined
def start_left(scratch: Scratch, stats: NodeStats, missing: int) -> None:
    """Empty the first child, or with a tally of `missing` let it start from the missing cells."""
    for column in range(stats.stride):
        scratch.left[column] = scratch.missing[column] if missing else 0
