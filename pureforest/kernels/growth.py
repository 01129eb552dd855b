"""The one entry point that grows every kind of tree, a bounded amount of work at a time."""

from pureforest.kernels.arrays import at, wide
from pureforest.kernels.choosing import (
    NO_FEATURE,
    choose_feature,
    draw_feature,
    has_drawn_enough,
    put_back_features,
)
from pureforest.kernels.excerpts import FEWEST_ROWS, Excerpt, copy_rows, point_back
from pureforest.kernels.narrowing import price_columns
from pureforest.kernels.partitioning import apply_split
from pureforest.kernels.runtime import Kernel, spliced
from pureforest.kernels.scoring import NOTHING, tabulate_x_log_x
from pureforest.kernels.searching import search_feature
from pureforest.kernels.summarizing import TIE, focus_on
from pureforest.kernels.workspace import (
    N_CLOSED,
    N_MEMBERS,
    N_OPEN,
    Findings,
    Harvest,
    Rows,
    Rules,
    Scratch,
    Table,
)


@Kernel
def grow(
    whole_table: Table,
    excerpt: Excerpt,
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
    tabulate_x_log_x(scratch.x_log_x)
    used = harvest.used
    # Nodes leave the stack from right to left, so those from this place on are in the excerpt.
    excerpt_start = len(rows.numbers)
    in_excerpt = False
    while used[N_OPEN] and budget > 0 and _has_room(harvest, len(scratch.counters)):
        used[N_OPEN] -= 1
        node, closed = harvest.open[at(used[N_OPEN])], harvest.closed[at(used[N_CLOSED])]
        numbers = rows.numbers[node["start"] : node["stop"]]
        if node["start"] < excerpt_start:
            in_excerpt = (
                FEWEST_ROWS <= len(numbers) <= len(excerpt.origins)
                and node["depth"] + 2 <= rules.max_depth
                and budget > 2 * len(numbers) * len(scratch.draws)
            )
            if in_excerpt:
                copy_rows(whole_table, numbers, excerpt)
                excerpt_start = node["start"]
        table = excerpt.table if in_excerpt else whole_table
        focus = focus_on(table, rules, rows, scratch, node, harvest.summary[at(used[N_CLOSED])])
        used[N_CLOSED] += 1
        closed["start"], closed["stop"], closed["depth"] = focus.start, node["stop"], node["depth"]
        closed["weight"], closed["impurity"] = focus.weight, focus.impurity
        closed["arity"] = closed["n_members"] = 0
        budget -= focus.size + len(scratch.total)
        too_light = focus.weight < rules.min_split * (1 - TIE)
        if focus.width < 2 or node["depth"] >= rules.max_depth or too_light:
            continue

        price_columns(rules, scratch, focus)
        best, drawn, varying = NOTHING, first_feature, 0
        while drawn < stop_feature:
            if rules.max_features:
                if has_drawn_enough(rules, focus, drawn, varying, best):
                    break
                draw_feature(rules, scratch, focus, drawn)
            # Gain ratio needs every feature's gain, however poor, for the average.
            rival, position = NOTHING if rules.by_ratio else best, wide(scratch.draws[at(drawn)])
            merit = search_feature(table, rules, rows, scratch, focus, findings, position, rival)
            best, drawn = max(best, merit), drawn + 1
            varying += findings.best[at(position)]["varies"]
        if not decide:
            return
        budget -= focus.size * drawn

        searched = scratch.draws[: drawn if rules.max_features else len(scratch.draws)]
        winner = choose_feature(rules, focus, findings.best, searched)
        if rules.max_features:
            put_back_features(scratch, drawn)
        if winner != NO_FEATURE:
            apply_split(table, rules, rows, scratch, focus, findings, harvest, winner, closed)
    if in_excerpt and used[N_OPEN]:
        unfinished = harvest.open[at(used[N_OPEN] - 1)]["stop"]
        point_back(rows.numbers[excerpt_start:unfinished], excerpt)


@spliced
def _has_room(harvest: Harvest, most_children: int) -> bool:
    used = harvest.used
    return bool(
        used[N_CLOSED] < len(harvest.closed)
        and used[N_OPEN] + most_children <= len(harvest.open)
        and used[N_MEMBERS] + most_children <= len(harvest.members)
    )
