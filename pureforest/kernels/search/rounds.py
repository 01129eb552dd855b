"""Improve a tree by rounds of local search. Each round works on a copy, the trial:

1. *Perturb*: pick a node and give it another question. Keep what is below it, or copy the old
   subtree to both sides, or drop it.
2. *Grow* that subtree greedily, to half as many leaves again.
3. *Refit* each of its questions with the subtrees below held fixed. Each row then prefers one side,
   so this is a split of two weighted classes (Carreira-Perpiñán and Tavallali's alternating
   optimisation).
4. *Prune* the whole trial's weakest links to the budget, and keep it if it is no worse.

Every question comes from the engine, which is called on one node at a time.
"""

from math import inf
from typing import Any, NamedTuple

from pureforest.kernels.growth.engine import Stint, Workspace
from pureforest.kernels.growth.feature_choice import mixed
from pureforest.kernels.growth.structures import (
    BY_GROUPS,
    BY_PRESENCE,
    ITEM_MASK,
    N_CLOSED,
    N_MEMBERS,
    N_OPEN,
    RANK_SHIFT,
    SUBSET,
    TIE,
    NodeBuffers,
    Parameters,
    RankedTable,
    Rows,
)
from pureforest.kernels.search.drafts import (
    FREE,
    Draft,
    Problem,
    Space,
    answer,
    copy_node,
    copy_subtree,
    deal,
    list_subtree,
    loss_below,
    measure,
    rank_of,
)
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import Kernel, by_reference, call, inner

# The cells of `state`. Work is counted in cells read. Another thread may lower its limit.
# To get out of a local optimum, the first rounds may be `KICKS`, whose trials are always kept.
WORK, WORK_LIMIT, RANDOM, KICKS = range(4)
WORK_PER_SPLIT = 100  # For each feature, however few the rows.
_WORK_PER_STEP = 3  # Of a row from a node to its child.
_KEEP, _COPY, _DROP, _ONLY_GROW = range(4)
_ALL_PREFERENCE = 2.0**40
_WORTH_ANOTHER_REFIT = 0.05


class Engine(NamedTuple):
    """The engine's handle and arguments. `sides` is a table of the same features, whose labels and
    weights, written through `preferred` and `strength`, say which side each row prefers."""

    handle: Any
    table: RankedTable
    params: Parameters
    sides: RankedTable
    side_params: Parameters
    preferred: Array
    strength: Floats
    rows: Rows
    workspace: Workspace
    numbers: Array  # These three are parts of those two.
    draws: Ints
    buffers: NodeBuffers


@Kernel
def improve(
    engine: Engine,
    problem: Problem,
    best: Draft,
    trial: Draft,
    space: Space,
    max_leaves: int,
    state: Ints,
) -> None:
    """Search until the work is used up. `best` needs only its questions and its root's rows."""
    drafts = by_reference(best), by_reference(trial)
    given = by_reference(engine), by_reference(engine.table), by_reference(problem)
    _run_rounds(*given, *drafts, by_reference(space), max_leaves, state)


@inner
def _run_rounds(
    engine: Engine,
    table: RankedTable,
    problem: Problem,
    best: Draft,
    trial: Draft,
    space: Space,
    max_leaves: int,
    state: Ints,
) -> None:
    root = wide(0)
    measure(table, problem, best, root, space.totals)
    deal(table, problem, best, root, space)
    size, leaves, loss = list_subtree(best, root, space.queue)
    _copy_draft(best, trial)
    _copy_draft(trial, best)  # Now a node has the same place in both.
    is_first = True
    while state[WORK] < state[WORK_LIMIT]:
        _copy_draft(best, trial)
        state[WORK] += WORK_PER_SPLIT * size + len(best.numbers) // 8
        place = root if is_first else _pick_node(trial, state)
        node = trial.nodes[place]
        move = _ONLY_GROW if is_first or node["pinned"] != FREE else _draw(state, _ONLY_GROW + 1)
        _, own_leaves, own_loss = list_subtree(trial, place, space.queue)
        wanted = own_leaves + own_leaves // 2 + 2 + max_leaves - leaves
        if move != _ONLY_GROW and node["arity"]:
            _perturb(engine, table, best, trial, place, move, state)
            state[WORK] += _WORK_PER_STEP * deal(table, problem, trial, place, space)
        _grow(engine, table, problem, trial, place, wanted, space, state)
        new_leaves, new_loss, is_first = leaves, inf, False
        for _ in range(2):
            _refit(engine, table, problem, trial, place, space, state)
            if not _prune(trial, max_leaves, space.queue, state):
                break
            new_size, new_leaves, new_loss = list_subtree(trial, root, space.queue)
            if new_loss > loss + _WORTH_ANOTHER_REFIT * own_loss or new_loss == loss:
                break
        is_kick, state[KICKS] = state[KICKS] > 0 and new_loss < inf, state[KICKS] - 1
        if is_kick or new_loss < loss * (1 - TIE) or (new_loss <= loss and new_leaves <= leaves):
            _copy_draft(trial, best)
            size, leaves, loss = new_size, new_leaves, new_loss


@inner
def _draw(state: Ints, below: int) -> int:
    state[RANDOM] += 1
    return mixed(mixed(state[RANDOM]) + (state[RANDOM] >> 32)) * below >> 32


@inner
def _copy_draft(source: Draft, target: Draft) -> None:
    target.used[0] = 1
    copy_subtree(source, wide(0), target, wide(0))
    for i in range(len(source.numbers)):
        target.numbers[i] = source.numbers[i]


@inner
def _pick_node(draft: Draft, state: Ints) -> int:
    """Mostly a branch. A leaf can only grow, at the expense of another."""
    place = _draw(state, draft.used[0])
    for _ in range(3):
        place = place if draft.nodes[place]["arity"] else _draw(state, draft.used[0])
    return place


@inner
def _perturb(
    engine: Engine,
    table: RankedTable,
    best: Draft,
    trial: Draft,
    place: int,
    move: int,
    state: Ints,
) -> None:
    """The question is the best of a few features on some of the rows, and sometimes shifted."""
    node, draws, numbers = trial.nodes[place], engine.draws, engine.numbers
    for i in range(len(draws)):
        other = _draw(state, i + 1)
        draws[i], draws[other] = draws[other], draws[i]
    size, step = node["stop"] - node["start"], 1 << _draw(state, 3)
    n_rows = 0
    for i in range(node["start"], node["stop"]):
        numbers[n_rows] = trial.numbers[i]
        n_rows += wide(_draw(state, step) == 0)
    n_features = 1 + _draw(state, 1 + _draw(state, (len(draws) + 1) // 2))
    if n_rows:
        _ask(engine, False, n_rows, n_features, trial, place, -inf, inf, state)
    if not _draw(state, 4):
        row = trial.numbers[node["start"] + _draw(state, size)]
        rank = rank_of(table, node["feature"], row)
        feature = table.features[node["feature"]]
        if node["low"] == BY_GROUPS:
            is_free = feature["style"] == SUBSET and not engine.params.guard_categories
            trial.sides[place, rank] ^= is_free
        elif rank == feature["n_levels"]:
            node["missing"] ^= 1
        else:
            node["low"] = rank
    first = node["first"]
    if move == _KEEP and _draw(state, 2):
        _swap_children(trial, place)
    for child in range(first, first + 2):
        if move == _COPY:
            copy_subtree(best, place, trial, child)
        elif move == _DROP:
            trial.nodes[child]["arity"] = 0


@inner
def _swap_children(draft: Draft, place: int) -> None:
    first, spare = draft.nodes[place]["first"], draft.used[0] + 1
    copy_node(draft, first, draft, spare)
    copy_node(draft, first + 1, draft, first)
    copy_node(draft, spare, draft, first + 1)


@inner
def _ask(
    engine: Engine,
    by_preference: bool,
    n_rows: int,
    n_features: int,
    draft: Draft,
    place: int,
    lowest: float,
    highest: float,
    state: Ints,
) -> bool:
    """Have the engine split its first rows. If it does, give a node that question."""
    buffers = engine.buffers
    opened, closed, node = buffers.open[0], buffers.closed[0], draft.nodes[place]
    opened["start"], opened["stop"], opened["depth"] = 0, n_rows, 0
    opened["lowest"], opened["highest"] = lowest, highest
    buffers.used[N_OPEN], buffers.used[N_CLOSED], buffers.used[N_MEMBERS] = 1, 0, 0
    table = engine.sides if by_preference else engine.table
    params = engine.side_params if by_preference else engine.params
    stint = Stint(wide(1), wide(0), n_features, n_rows < 0)
    call(engine.handle, (table, params, engine.rows, engine.workspace, stint))
    state[WORK] += (n_rows + WORK_PER_SPLIT) * (n_features + _WORK_PER_STEP)
    if not closed["arity"]:
        return False
    node["feature"], node["missing"] = closed["feature"], closed["missing"]
    feature = table.features[closed["feature"]]
    n_levels = feature["n_levels"]
    if closed["low"] == BY_GROUPS:
        node["low"] = BY_GROUPS
        for rank in range(n_levels):
            draft.sides[place, rank] = closed["otherwise"] if feature["style"] == SUBSET else 1
        draft.sides[place, n_levels] = closed["missing"]
        for key in buffers.members[: closed["n_members"]]:
            draft.sides[place, key >> RANK_SHIFT] = key & ITEM_MASK
    elif closed["low"] == BY_PRESENCE:
        node["low"] = n_levels
    else:
        node["low"] = (wide(closed["low"]) + wide(closed["high"]) - 1) // 2
    return True


@inner
def _grow(
    engine: Engine,
    table: RankedTable,
    problem: Problem,
    draft: Draft,
    top: int,
    wanted: int,
    space: Space,
    state: Ints,
) -> None:
    """Split the leaf that loses most, until the subtree has enough."""
    size, leaves, _ = list_subtree(draft, top, space.queue)
    waiting, n_waiting = space.queue[len(space.queue) // 2 :], 0
    for i in range(size):
        waiting[n_waiting] = space.queue[i]
        n_waiting += wide(draft.nodes[space.queue[i]]["arity"] == 0)
    while n_waiting and leaves < wanted and state[WORK] < state[WORK_LIMIT]:
        worst = 0
        for i in range(n_waiting):
            if draft.nodes[waiting[i]]["loss"] > draft.nodes[waiting[worst]]["loss"]:
                worst = i
        place, n_waiting = waiting[worst], n_waiting - 1
        node, waiting[worst] = draft.nodes[place], waiting[n_waiting]
        if not node["loss"] or node["depth"] >= problem.max_depth:
            continue
        n_rows, n_features = node["stop"] - node["start"], len(engine.draws)
        for i in range(n_rows):
            engine.numbers[i] = draft.numbers[node["start"] + i]
        lowest, highest = node["lowest"], node["highest"]
        if draft.used[0] + 4 > len(draft.nodes) or not _ask(
            engine, False, n_rows, n_features, draft, place, lowest, highest, state
        ):
            continue
        node["arity"], node["first"] = 2, draft.used[0]
        draft.used[0] += 2
        for child in range(node["first"], draft.used[0]):
            own = draft.nodes[child]
            own["arity"], own["low"], own["pinned"] = 0, 0, FREE
            own["lowest"], own["highest"] = lowest, highest
        state[WORK] += _WORK_PER_STEP * deal(table, problem, draft, place, space)
        for child in range(node["arity"]):
            waiting[n_waiting + child] = node["first"] + child
        n_waiting, leaves = n_waiting + node["arity"], leaves + node["arity"] // 2


@inner
def _refit(
    engine: Engine,
    table: RankedTable,
    problem: Problem,
    draft: Draft,
    top: int,
    space: Space,
    state: Ints,
) -> None:
    """From the top down, give each branch a question that sends rows where they lose less."""
    waiting, n_waiting = space.queue[len(space.queue) // 2 :], 1
    waiting[0] = top
    while n_waiting and state[WORK] < state[WORK_LIMIT]:
        n_waiting -= 1
        place, spare = waiting[n_waiting], draft.used[0]
        node = draft.nodes[place]
        if node["arity"] and node["pinned"] == FREE:
            numbers, preferred, strength = engine.numbers, engine.preferred, engine.strength
            n_rows = _note_preferences(table, problem, draft, place, numbers, preferred, strength)
            state[WORK] += 2 * _WORK_PER_STEP * (node["stop"] - node["start"])
            regret, total = _regret(table, draft, place, numbers[:n_rows], preferred, strength)
            copy_node(draft, place, draft, spare)
            n_features = len(engine.draws)
            if regret and _ask(engine, True, n_rows, n_features, draft, spare, -inf, inf, state):
                new, _ = _regret(table, draft, spare, numbers[:n_rows], preferred, strength)
                if min(new, total - new) < regret:
                    copy_node(draft, spare, draft, place)
                    if total - new < new:
                        _swap_children(draft, place)
                    state[WORK] += _WORK_PER_STEP * deal(table, problem, draft, place, space)
        for child in range(node["arity"]):
            waiting[n_waiting + child] = node["first"] + child
        n_waiting += node["arity"]


@inner
def _note_preferences(
    table: RankedTable,
    problem: Problem,
    draft: Draft,
    place: int,
    numbers: Array,
    preferred: Array,
    strength: Floats,
) -> int:
    """List the rows that prefer a side, and how strongly, in whole numbers. Give how many."""
    node, total, n_rows = draft.nodes[place], 0.0, 0
    for row in draft.numbers[node["start"] : node["stop"]]:
        excess = 0.0
        for child in range(2):
            excess = loss_below(table, problem, draft, node["first"] + child, row) - excess
        preferred[row], strength[row] = excess < 0, abs(excess) * table.weights[row]
        total += strength[row]
    for row in draft.numbers[node["start"] : node["stop"] if 0 < total < inf else 0]:
        numbers[at(n_rows)], strength[row] = row, wide(strength[row] / total * _ALL_PREFERENCE)
        n_rows += wide(strength[row] > 0)
    return n_rows


@inner
def _regret(
    table: RankedTable, draft: Draft, place: int, numbers: Array, preferred: Array, strength: Floats
) -> tuple[float, float]:
    """The strength of the rows that a question sends against their preference, and of all."""
    regret = total = 0.0
    for row in numbers:
        regret += strength[row] * (answer(table, draft, place, row) != preferred[row])
        total += strength[row]
    return regret, total


@inner
def _prune(draft: Draft, max_leaves: int, queue: Ints, state: Ints) -> bool:
    """Cut the branches that save nothing, and then the weakest links until the draft fits.

    Leaves cut beyond the excess count for nothing. Give False if the work runs far over first.
    """
    while True:
        size, leaves, _ = list_subtree(draft, wide(0), queue)
        excess, weakest, least = max(leaves - max_leaves, 1), 0, inf
        for i in range(size - 1, -1, -1):
            node, below, n_below = draft.nodes[queue[i]], 0.0, 0
            for child in range(node["first"], node["first"] + node["arity"]):
                below += draft.nodes[child]["loss_below"]
                n_below += draft.nodes[child]["leaves"]
            is_free = node["pinned"] == FREE
            if not n_below or (is_free and below >= node["loss"] * (1 - TIE)):
                node["arity"], below, n_below = 0, node["loss"], 1
            elif is_free and (node["loss"] - below) / min(n_below - 1, excess) < least:
                weakest, least = queue[i], (node["loss"] - below) / min(n_below - 1, excess)
            node["loss_below"], node["leaves"] = below, n_below
        state[WORK] += 4 * size
        if draft.nodes[0]["leaves"] <= max_leaves or state[WORK] > 4 * state[WORK_LIMIT]:
            return bool(draft.nodes[0]["leaves"] <= max_leaves)
        if draft.nodes[0]["leaves"] == leaves:
            draft.nodes[weakest]["arity"] = 0
