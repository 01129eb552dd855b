"""An ensemble as the lines and moves of `kernels/scanning.py`, where scanning it beats routing."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED, MISSING_SECOND, NARROW_ROW, Lookups
from pureforest.kernels.scanning import (
    BLOCK_ROWS,
    MISSING_CODE,
    MOVE,
    MOVES_AT_ONCE,
    Lines,
    Moves,
)
from pureforest.prediction.category_tables import table_sizes, tabulated
from pureforest.prediction.chunks import Chunk, Float32Routes
from pureforest.prediction.stacking import stacked
from pureforest.records.estimates import columns_added_to
from pureforest.records.models import Ensemble, already_derived, derived
from pureforest.runtime.arrays import Array, Floats, Ints, followed, offsets, read_only

_CODE_BITS = 16
_THRESHOLDS_PER_LINE = MISSING_CODE - 1
_MOST_LEAVES, _MOST_LINES = 2**_CODE_BITS - MOVES_AT_ONCE, 8192
_MOST_TERMS, _MOST_TABLE_ENTRIES = 8_000_000, 32_000_000
# What one row costs, in nanoseconds. A level costs more with categories, or out of the cache.
_PER_MOVE, _PER_TREE, _PER_LINE, _PER_HALVING = 0.02, 0.4, 0.5, 0.4
_PER_LEVEL, _PER_SLOW_LEVEL, _PER_ROUTE = 1.2, 3.0, 5.0


class Plan(NamedTuple):
    lines: Lines
    moves: Moves
    nanoseconds_per_row: float


def plan_for(model: Ensemble) -> Plan | None:
    """`None` if the trees are too large or too few for a scan to pay."""
    n_leaves = np.array([tree.n_leaves for tree in model.trees])
    is_slow = len(model.schema.features) > NARROW_ROW or any(
        len(tree.packed.lookups.cuts) for tree in model.trees
    )
    per_level = _PER_SLOW_LEVEL if is_slow else _PER_LEVEL
    routing = (_PER_ROUTE + per_level * np.log2(n_leaves)).sum()
    scanning = (_PER_TREE + _PER_MOVE * n_leaves).sum()
    n_terms = n_leaves.sum() * (len(model.trees[0].schema.classes) or 1)
    if scanning > routing or n_leaves.max() > _MOST_LEAVES or n_terms > _MOST_TERMS:
        return None
    if (planned := lines_and_moves(model)) is None:
        return None
    lines, moves = planned
    halvings = np.log2(lines.sizes[~lines.are_grouped]).sum()
    scanning += _PER_LINE * len(lines.features) + _PER_HALVING * halvings
    return Plan(lines, moves, scanning) if scanning <= routing else None


def scan_chunk(
    run: Callable[..., None], model: Ensemble, plan: Plan, chunk: Chunk, totals: Floats
) -> None:
    """Add every tree's estimates to `totals`. `run` is a form of `scan`."""
    lines = plan.lines if chunk.float32 is None else derived(model, _Float32Lines(chunk.float32))
    codes = np.empty((len(lines.features) + 1, BLOCK_ROWS), np.uint16)
    run(lines, plan.moves, *chunk[2:5], np.empty(BLOCK_ROWS), codes[1:], codes[0], totals)


@frozen
class _Float32Lines:
    """Derives the lines for float32 cells. Thresholds keep their order, so the moves hold."""

    float32: Float32Routes

    def __call__(self, model: Ensemble) -> Lines:
        plan = derived(model, plan_for)
        assert plan is not None
        lines = plan.lines
        features = np.repeat(lines.features, lines.sizes * ~lines.are_grouped)
        return lines._replace(thresholds=read_only(self.float32.moved(lines.thresholds, features)))


def lines_and_moves(model: Ensemble) -> tuple[Lines, Moves] | None:
    """`None` if the lines would take too much memory."""
    stack, n_trees = already_derived(model, stacked) or stacked(model), len(model.trees)
    routes, nodes = stack.routes[n_trees:], np.arange(len(stack.routes) - n_trees)
    first_child = routes["child"].astype(np.int64) - n_trees
    tree_of = np.repeat(np.arange(n_trees), [tree.n_nodes for tree in model.trees])
    parent, position = _parents(first_child, tree_of)
    movers, leaves = np.flatnonzero(position), np.flatnonzero(first_child == nodes)
    tests = _tests(model, stack.lookups, routes[parent[movers]], position[movers])
    if tests is None:
        return None
    lines, asked = tests

    counts = np.bincount(tree_of[movers], minlength=n_trees)
    starts = offsets(-(-counts // MOVES_AT_ONCE) * MOVES_AT_ONCE)
    places = np.zeros(len(nodes), np.int64)
    places[movers] = 1 + np.arange(len(movers)) - offsets(counts)[tree_of[movers]]
    places = places[followed(np.where(position, nodes, parent))]
    asked["source"] = places[parent[movers]]
    moves = np.zeros(starts[-1], MOVE)
    moves["bound"] = _THRESHOLDS_PER_LINE  # So the padding moves no row.
    moves[starts[tree_of[movers]] + places[movers] - 1] = asked
    terms = np.zeros((starts[-1] + n_trees, stack.estimates.shape[1]))
    terms[(starts[tree_of] + tree_of + places)[leaves]] = stack.estimates[n_trees + leaves]
    columns = np.array([each.start or 0 for each in columns_added_to(model)], np.int64)
    return lines, Moves(*map(read_only, (moves, starts, columns, terms)))


def _parents(first_child: Ints, tree_of: Ints) -> tuple[Ints, Ints]:
    """Each node's parent, and its position among its siblings. A root is its own parent, at 0."""
    nodes = np.arange(len(first_child))
    is_root, branches = np.diff(tree_of, prepend=-1) > 0, np.flatnonzero(first_child > nodes)
    parent = nodes * is_root
    parent[first_child[branches]] = branches
    parent = np.maximum.accumulate(parent)
    return parent, np.where(is_root, 0, nodes - first_child[parent])


class _Line(NamedTuple):
    """A line's thresholds or its table of codes, and the tests that some moves make of it."""

    values: Array
    askers: Ints
    masks: Array
    bounds: Array | int


def _tests(
    model: Ensemble, lookups: Lookups, questions: Array, children: Ints
) -> tuple[Lines, Array] | None:
    """For each question, a move that the rows bound for one of its children will make."""
    kinds = (questions["test"] >> FEATURE_SHIFT) * 2 + (questions["test"] & GROUPED > 0)
    order, counts = np.argsort(kinds, kind="stable"), np.bincount(kinds)
    moves, sizes, room = np.zeros(len(questions), MOVE), table_sizes(lookups), _MOST_TABLE_ENTRIES
    kind_of_line, values, ends = list[int](), list[Array](), offsets(counts)
    for kind in np.flatnonzero(counts).tolist():
        own = order[ends[kind] : ends[kind + 1]]
        if kind % 2:
            cuts, cut_of = np.unique(
                questions["threshold"][own].astype(np.int64), return_inverse=True
            )
            size = int(sizes[cuts].max())
            if (room := room - size * len(own)) < 0:
                return None
            tables = tabulated(lookups, lookups.cuts[cuts], np.full(len(cuts), size))
            found = _category_lines(tables.reshape(-1, size)[cut_of] == children[own, None])
        else:
            found = _number_lines(questions[own])
        for line in found:
            if len(values) == _MOST_LINES:
                return None
            askers = own[line.askers]
            moves["line"][askers], moves["mask"][askers] = len(values), line.masks
            moves["bound"][askers] = line.bounds
            kind_of_line.append(kind)
            values.append(line.values)
    return _joined_lines(model, np.array(kind_of_line, np.int64), values), moves


def _number_lines(questions: Array) -> Iterator[_Line]:
    thresholds, ranks = np.unique(questions["threshold"], return_inverse=True)
    masks = MISSING_CODE * (questions["test"] & MISSING_SECOND) + MISSING_CODE - 1
    for line, first in enumerate(range(0, len(thresholds), _THRESHOLDS_PER_LINE)):
        part = thresholds[first : first + _THRESHOLDS_PER_LINE]
        askers = np.flatnonzero(ranks // _THRESHOLDS_PER_LINE == line)
        yield _Line(_search_tree(part), askers, masks[askers], ranks[askers] - first)


def _search_tree(ascending: Floats) -> Floats:
    """Level by level from entry 1, filled up with infinity."""
    levels = len(ascending).bit_length()
    padded = np.full(2**levels, np.inf)
    padded[1 : len(ascending) + 1] = ascending
    gaps = (2**level for level in reversed(range(levels)))
    return np.concatenate([padded[:1], *(padded[gap :: 2 * gap] for gap in gaps)])


def _category_lines(passes: Array) -> Iterator[_Line]:
    """`passes` is tests by table entries. Each distinct test gets one bit of a line."""
    whole_rows = passes.view(f"V{passes.shape[1]}").ravel()
    _, firsts, ranks = np.unique(whole_rows, return_index=True, return_inverse=True)
    for line, first in enumerate(range(0, len(firsts), _CODE_BITS)):
        tests = passes[firsts[first : first + _CODE_BITS]]
        askers = np.flatnonzero(ranks // _CODE_BITS == line)
        yield _Line(2 ** np.arange(len(tests)) @ tests, askers, 1 << (ranks[askers] - first), 0)


def _joined_lines(model: Ensemble, kinds: Ints, values: list[Array]) -> Lines:
    features, are_grouped = np.array(model.asked, np.int64)[kinds // 2], kinds % 2 > 0
    sizes = np.array(list(map(len, values)), np.int64)
    starts = np.where(
        are_grouped, offsets(sizes * are_grouped)[:-1], offsets(sizes * ~are_grouped)[:-1]
    )
    entries, is_code = np.concatenate([[], *values]), np.repeat(are_grouped, sizes)
    thresholds, codes = entries[~is_code], entries[is_code].astype(np.uint16)
    return Lines(*map(read_only, (features, starts, sizes, are_grouped, thresholds, codes)))
