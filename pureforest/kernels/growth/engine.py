"""The one entry point that grows every kind of tree, a bounded amount of work at a time.

It takes open nodes from a stack. For each, `node_stats` sums up its rows, `split_search` finds the
best split on each feature, `feature_choice` picks the winner, and `partition` deals the rows to
the children and pushes those. The node is then closed.
"""

from typing import NamedTuple

from pureforest.kernels.growth.constraints import may_split
from pureforest.kernels.growth.criteria import tabulate_x_log_x
from pureforest.kernels.growth.feature_choice import (
    NO_FEATURE,
    choose_feature,
    draw_feature,
    has_drawn_enough,
    put_back_features,
)
from pureforest.kernels.growth.gain_bounds import prepare_bounds
from pureforest.kernels.growth.node_stats import summarize_node
from pureforest.kernels.growth.partition import apply_split
from pureforest.kernels.growth.row_copies import (
    START,
    RowCopy,
    copy_rows,
    is_worth_copying,
    point_back,
)
from pureforest.kernels.growth.split_search import search_feature
from pureforest.kernels.growth.structures import (
    N_CLOSED,
    N_MEMBERS,
    N_OPEN,
    NO_GAIN,
    BestSplits,
    NodeBuffers,
    NodeStats,
    Parameters,
    RankedTable,
    Rows,
    Scratch,
)
from pureforest.runtime.arrays import Array, Ints, at, wide
from pureforest.runtime.compiling import Kernel, compact, spliced


class Workspace(NamedTuple):
    """All that one call writes to, besides the slices of `Rows` that its nodes own."""

    scratch: Scratch
    splits: BestSplits
    buffers: NodeBuffers
    copy: RowCopy


class Stint(NamedTuple):
    """How much a call does. To share one large node among threads, each searches some features
    and `stops_short` of splitting it, and a last call searches none."""

    budget: int  # The cells that it may read.
    first_feature: int
    stop_feature: int
    stops_short: bool


@Kernel
@compact
def grow(
    whole_table: RankedTable, params: Parameters, rows: Rows, workspace: Workspace, stint: Stint
) -> None:
    """Close nodes from the top of the stack, until the budget is spent or room runs short."""
    scratch, splits, buffers, copy = workspace
    tabulate_x_log_x(params, scratch.x_log_x)
    used, budget = buffers.used, stint.budget
    n_copies = wide(0)
    while used[N_OPEN] and budget > 0 and _has_room(buffers, len(scratch.counters)):
        used[N_OPEN] -= 1
        node = buffers.open[at(used[N_OPEN])]
        # Nodes leave the stack from right to left, so a copy is done with once they pass its start.
        while n_copies and node["start"] < copy.nest[n_copies - 1, START]:
            n_copies -= 1
        table = copy.table if n_copies else whole_table
        if is_worth_copying(params, copy, n_copies, node, budget // max(len(scratch.draws), 1)):
            numbers = rows.numbers[node["start"] : node["stop"]]
            copy_rows(table, numbers, copy, n_copies, node["start"])
            table, n_copies = copy.table, n_copies + 1
        stats = summarize_node(table, params, rows, scratch, node, buffers.summary[used[N_CLOSED]])
        closed = _close_as_leaf(buffers, node, stats)
        budget -= stats.size + len(scratch.column_of)
        if not may_split(params, scratch, stats, node["depth"]):
            continue
        searched = _search_features(table, params, rows, scratch, stats, splits, stint)
        if stint.stops_short:
            return
        budget -= stats.size * searched
        winner = choose_feature(params, stats, splits.info, _candidates(params, scratch, searched))
        put_back_features(params, scratch, searched)
        if winner != NO_FEATURE:
            apply_split(table, params, rows, scratch, stats, splits, buffers, winner, closed)
    if n_copies and used[N_OPEN]:
        unfinished = buffers.open[at(used[N_OPEN] - 1)]["stop"]
        point_back(rows.numbers[copy.nest[0, START] : unfinished], copy)


@spliced
def _has_room(buffers: NodeBuffers, most_children: int) -> bool:
    used = buffers.used
    return bool(
        used[N_CLOSED] < len(buffers.closed)
        and used[N_OPEN] + most_children <= len(buffers.open)
        and used[N_MEMBERS] + most_children <= len(buffers.members)
    )


@spliced
def _close_as_leaf(buffers: NodeBuffers, node: Array, stats: NodeStats) -> Array:
    closed: Array = buffers.closed[at(buffers.used[N_CLOSED])]
    buffers.used[N_CLOSED] += 1
    closed["start"], closed["stop"], closed["depth"] = node["start"], node["stop"], node["depth"]
    closed["weight"], closed["impurity"] = stats.weight, stats.impurity
    closed["arity"] = closed["n_members"] = 0
    return closed


@spliced
def _search_features(
    table: RankedTable,
    params: Parameters,
    rows: Rows,
    scratch: Scratch,
    stats: NodeStats,
    splits: BestSplits,
    stint: Stint,
) -> int:
    """Search the stint's features, or in a forest draw some. Give the place where that ended."""
    prepare_bounds(params, scratch, stats)
    best, place, varying = NO_GAIN, stint.first_feature, 0
    while place < stint.stop_feature:
        if params.max_features:
            if has_drawn_enough(params, stats, place, varying, best):
                break
            draw_feature(params, scratch, stats, place)
        # Gain ratio needs every feature's gain, however poor, for the average.
        to_beat, position = NO_GAIN if params.by_ratio else best, wide(scratch.draws[at(place)])
        score = search_feature(table, params, rows, scratch, stats, splits, position, to_beat)
        best, place = max(best, score), place + 1
        varying += splits.info[at(position)]["varies"]
    return place


@spliced
def _candidates(params: Parameters, scratch: Scratch, drawn: int) -> Ints:
    return scratch.draws[: drawn if params.max_features else len(scratch.draws)]
