"""The one entry point that grows every kind of tree, a bounded amount of work at a time."""

from pureforest.kernels.arrays import Array, at, wide
from pureforest.kernels.choosing import NO_FEATURE, choose_feature, draw_feature, put_back_features
from pureforest.kernels.impurity import SQUARED_ERROR, impurity_of, weight_of
from pureforest.kernels.partitioning import apply_split
from pureforest.kernels.runtime import Kernel, inlined
from pureforest.kernels.scoring import NOTHING, tabulate_x_log_x
from pureforest.kernels.searching import search_feature
from pureforest.kernels.summarizing import TIE, count_classes, focus_on, take_moments
from pureforest.kernels.workspace import (
    N_CLOSED,
    N_MEMBERS,
    N_OPEN,
    Findings,
    Focus,
    Harvest,
    Rows,
    Rules,
    Scratch,
    Table,
)


@Kernel
def grow(
    table: Table,
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    findings: Findings,
    harvest: Harvest,
    budget: int,
    first_feature: int,
    stop_feature: int,
    decide: bool,
) -> None:
    """Close nodes from the top of the stack, until `budget` cells are read or room runs short.

    Only the features from `first_feature` to `stop_feature` are searched. To share one large node
    among threads, each searches some with `decide` off, and a last call searches none.
    """
    if len(scratch.x_log_x) > 2 and not scratch.x_log_x[2]:
        tabulate_x_log_x(scratch.x_log_x)
    used, most_children = harvest.used, len(scratch.counters)
    while used[N_OPEN] and budget > 0 and _has_room(harvest, most_children):
        used[N_OPEN] -= 1
        node = harvest.open[at(used[N_OPEN])]
        closed, summary = harvest.closed[at(used[N_CLOSED])], harvest.summary[at(used[N_CLOSED])]
        used[N_CLOSED] += 1
        spread = _close_as_leaf(table, rules, rows, node, closed, summary)
        weight, impurity = float(closed["weight"]), float(closed["impurity"])
        budget -= len(summary)
        if not spread or node["depth"] >= rules.max_depth or weight < rules.min_split * (1 - TIE):
            continue

        focus = focus_on(table, rules, rows, scratch, node, summary, weight, impurity, spread)
        drawn = _search(table, rules, rows, scratch, focus, findings, first_feature, stop_feature)
        budget -= (focus.size + focus.width) * (drawn + 1)
        if not decide:
            return
        winner = choose_feature(rules, focus, findings.best, scratch.draws[:drawn])
        if rules.max_features:
            put_back_features(scratch, drawn)
        if winner != NO_FEATURE:
            drop = findings.best[at(winner)]["drop"]
            closed["gain"] = drop / focus.mass * impurity if focus.mass else 0.0
            apply_split(table, rules, rows, scratch, focus, findings, harvest, winner, closed)


@inlined
def _has_room(harvest: Harvest, most_children: int) -> bool:
    used = harvest.used
    return bool(
        used[N_CLOSED] < len(harvest.closed)
        and used[N_OPEN] + most_children <= len(harvest.open)
        and used[N_MEMBERS] + most_children <= len(harvest.members)
    )


@inlined
def _close_as_leaf(
    table: Table, rules: Rules, rows: Rows, node: Array, closed: Array, summary: Array
) -> float:
    """Record the node as a leaf, and give the spread of its target: 0 if it is pure."""
    numbers = rows.numbers[node["start"] : node["stop"]]
    if rules.measure == SQUARED_ERROR:
        spread = take_moments(table, numbers, summary)
    else:
        spread = 1.0 if count_classes(table, numbers, summary) else 0.0
    closed["start"], closed["stop"], closed["depth"] = node["start"], node["stop"], node["depth"]
    closed["weight"] = weight_of(summary, rules.measure)
    closed["impurity"] = impurity_of(summary, rules.measure) if spread else 0.0
    closed["arity"] = closed["n_members"] = 0
    return spread


@inlined
def _search(
    table: Table,
    rules: Rules,
    rows: Rows,
    scratch: Scratch,
    focus: Focus,
    findings: Findings,
    first_feature: int,
    stop_feature: int,
) -> int:
    """Search features in the order of `scratch.draws`, and give the number that are in the running.

    A forest's node draws `max_features` of them, and more for as long as none offers a split.
    """
    best = NOTHING
    for drawn in range(first_feature, stop_feature):
        if rules.max_features:
            if drawn >= rules.max_features and best > focus.min_gain:
                return drawn
            draw_feature(rules, scratch, focus, drawn)
        # Gain ratio needs every feature's gain, however poor, for the average.
        rival = NOTHING if rules.by_ratio else best
        position = wide(scratch.draws[at(drawn)])
        best = max(
            best, search_feature(table, rules, rows, scratch, focus, findings, position, rival)
        )
    return len(scratch.draws)
