"""Put every question of many small trees to a whole block of rows, in loops that vectorise.

A block's cells first become lines of 16-bit codes. A row starts each tree at place 0. A first child
shares its parent's place; each other child has a move, whose number in the tree, from 1, is its
place. A row makes the move if it is at the parent's place and `code & mask > bound`. A block of
numbers with no gaps is *plain*: its codes need no mask.
"""

from typing import Any, NamedTuple

import numpy as np

from pureforest.kernels.routing import add_leaf_terms, table_entry
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, inlined, spliced

MOVE = np.dtype([("line", "u2"), ("mask", "u2"), ("bound", "u2"), ("source", "u2")])
# A number's code is how many of its line's thresholds it exceeds, or else this bit.
MISSING_CODE = 1 << 15
MOVES_AT_ONCE = 4
BLOCK_ROWS, VECTOR_ROWS = 1024, 128


class Lines(NamedTuple):
    """How each line's codes are found: from a run of `thresholds`, or else of `category_codes`.

    A run of thresholds is a complete search tree: entry n, from 1, has the children 2n and 2n + 1.
    """

    features: Ints
    starts: Ints
    sizes: Ints
    are_grouped: Flags
    thresholds: Floats
    category_codes: Array


class Moves(NamedTuple):
    """Each tree's run of moves, its first column of the totals, and the terms at its places."""

    moves: Array
    starts: Ints
    columns: Ints
    terms: Floats


@Kernel
def scan(
    lines: Lines,
    trees: Moves,
    cells: Array,
    row_step: int,
    feature_step: int,
    column: Floats,
    codes: Array,
    places: Array,
    totals: Floats,
) -> None:
    """Add each tree's terms to `totals`, in order. Cells lie as for `route`.

    `column`, `places` and each line of `codes` are scratch, for `BLOCK_ROWS` rows.
    """
    for first in range(0, len(totals), BLOCK_ROWS):
        size, is_plain = min(BLOCK_ROWS, len(totals) - first), True
        for line in range(len(lines.features)):
            feature = lines.features[line]
            if line == 0 or feature != lines.features[line - 1]:
                for i in range(size):
                    column[i] = cells[at((first + i) * row_step + feature * feature_step)]
            is_plain &= _encode(lines, line, column, codes[line], size)
        # Whole vectors are quicker than a remainder. The rows past `size` are never read.
        padded = (size + VECTOR_ROWS - 1) // VECTOR_ROWS * VECTOR_ROWS
        for tree in range(len(trees.columns)):
            start, stop = trees.starts[tree], trees.starts[tree + 1]
            if is_plain:  # With a constant, each call gets a loop of its own.
                _make_moves(trees.moves[start:stop], codes, places, padded, True)
            else:
                _make_moves(trees.moves[start:stop], codes, places, padded, False)
            terms = trees.terms[start + tree :]
            add_leaf_terms(terms, places, trees.columns[tree], totals[first : first + size])


@spliced
def _encode(lines: Lines, line: int, column: Floats, codes: Array, size: int) -> bool:
    """Fill `codes`, and say whether they are plain."""
    start, length = lines.starts[line], lines.sizes[line]
    if lines.are_grouped[line]:
        for i in range(size):
            codes[i] = lines.category_codes[at(start + table_entry(column[i], length))]
        return False
    # A binary search for all rows in step, with no branch to guess.
    heap, level = lines.thresholds[start:], 2
    for i in range(size):
        codes[i] = 2 + wide(column[i] > heap[1])
    while (level := 2 * level) <= length:
        for i in range(size):
            codes[i] = 2 * wide(codes[i]) + wide(column[i] > heap[codes[i]])
    has_gaps = False
    for i in range(size):
        codes[i] = wide(codes[i]) - length + MISSING_CODE * wide(column[i] != column[i])
        has_gaps |= column[i] != column[i]
    return not has_gaps


@inlined
def _make_moves(moves: Array, codes: Array, places: Array, size: int, is_plain: bool) -> None:
    for i in range(size):
        places[i] = 0
    for done in range(0, len(moves), MOVES_AT_ONCE):
        a, b = _ready(moves, done, codes), _ready(moves, done + 1, codes)
        c, d = _ready(moves, done + 2, codes), _ready(moves, done + 3, codes)
        for i in range(size):
            place = _moved(b, i, _moved(a, i, places[i], is_plain), is_plain)
            places[i] = _moved(d, i, _moved(c, i, place, is_plain), is_plain)


@inlined
def _ready(moves: Array, index: int, codes: Array) -> tuple[Any, ...]:
    move = moves[at(index)]
    return codes[move["line"]], move["mask"], move["bound"], move["source"], np.uint16(index + 1)


@inlined
def _moved(move: tuple[Any, ...], row: int, place: int, is_plain: bool) -> int:
    codes, mask, bound, source, target = move
    # Many processors compare vectors of signed integers in one step, and unsigned ones in two.
    code = codes[row]
    passes = np.int16(code) > np.int16(bound) if is_plain else np.uint16(code & mask) > bound
    return target if (place == source) & passes else place
