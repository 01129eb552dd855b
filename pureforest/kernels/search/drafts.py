"""A draft is a tree that can be edited in place, with its rows dealt out to its nodes.

Siblings are adjacent and come after their parent. New nodes are appended, and those that an edit
cuts off stay behind unused until the draft is copied. As in the engine, a node's rows are a slice
of one array of row numbers.
"""

from math import inf, log2
from typing import NamedTuple

import numpy as np

from pureforest.kernels.growth.criteria import ENTROPY, GINI, row_loss
from pureforest.kernels.growth.structures import BY_GROUPS, RankedTable
from pureforest.runtime.arrays import Array, Floats, Ints, at, wide
from pureforest.runtime.compiling import inlined, inner

# Ranks above `low` go to the second child, unless it is `BY_GROUPS`. A node is `pinned` to that
# node of the tree which the search must start from, or else `FREE`. `mean` is the mean target, or
# the share of the second class; `lowest` and `highest` bound it. Pruning notes the `leaves` of a
# node's subtree, and their `loss_below`.
NODE = np.dtype(
    [
        *((name, "i8") for name in ("arity", "first", "feature", "low", "missing", "pinned")),
        *((name, "i8") for name in ("start", "stop", "depth", "leaves")),
        *((name, "f8") for name in ("loss", "loss_below", "mean", "lowest", "highest")),
    ]
)
FREE = -1
# In place of an impurity: a row loses what the mistake on it costs.
MISCLASSIFICATION = -1
TO_SPLIT, IN_A_LEAF = range(2)
# What log loss takes for the share of a class that a node lacks.
_LEAST_SHARE = 1e-3
# The children of a monotone split must be this far in order, as a share of their means.
_ROUNDING = 1e-12


class Draft(NamedTuple):
    nodes: Array
    sides: Array  # For a node that splits `BY_GROUPS`, the child that each rank takes.
    losses: Floats  # What a row of each class loses at each node.
    numbers: Array
    used: Ints  # One cell: the number of nodes.


class Problem(NamedTuple):
    """What is minimised, and within which limits."""

    loss: int  # An impurity, or `MISCLASSIFICATION`.
    mistake: float  # What a mistake adds to an impurity.
    costs: Floats  # By actual and predicted class, for each unit of a row's weight. May be empty.
    sizes: Floats  # What each row counts `TO_SPLIT` and `IN_A_LEAF`. Empty if there is no limit.
    least: Floats  # Those two limits.
    max_depth: int
    monotone: bool


class Space(NamedTuple):
    """Working room: a queue of nodes, some row numbers, and class weights."""

    queue: Ints
    spare: Array
    totals: Floats


@inlined
def rank_of(table: RankedTable, position: int, row: int) -> int:
    feature = table.features[at(position)]
    if feature["pool"] == 0:
        return wide(table.ranks8[at(feature["slot"]), at(row)])
    if feature["pool"] == 1:
        return wide(table.ranks16[at(feature["slot"]), at(row)])
    return wide(table.ranks32[at(feature["slot"]), at(row)])


@inlined
def answer(table: RankedTable, draft: Draft, place: int, row: int) -> int:
    """The child that a row takes."""
    node = draft.nodes[at(place)]
    rank = rank_of(table, node["feature"], row)
    if node["low"] == BY_GROUPS:
        return wide(draft.sides[at(place), at(rank)])
    if rank == table.features[at(node["feature"])]["n_levels"]:
        return wide(node["missing"])
    return wide(rank > node["low"])


@inner
def copy_node(source: Draft, place: int, target: Draft, to: int) -> None:
    target.nodes[to] = source.nodes[place]
    for rank in range(source.sides.shape[1] if source.nodes[place]["low"] == BY_GROUPS else 0):
        target.sides[to, rank] = source.sides[place, rank]
    for label in range(source.losses.shape[1]):
        target.losses[to, label] = source.losses[place, label]


@inner
def copy_subtree(source: Draft, place: int, target: Draft, to: int) -> None:
    """Copy a node to a place, and append all that is below it."""
    copy_node(source, place, target, to)
    following = target.used[0]
    while to < target.used[0]:
        node = target.nodes[to]
        for child in range(node["arity"]):
            copy_node(source, node["first"] + child, target, target.used[0] + child)
        node["first"] = target.used[0]
        target.used[0] += node["arity"]
        to, following = following, following + 1


@inner
def list_subtree(draft: Draft, place: int, queue: Ints) -> tuple[int, int, float]:
    """Queue a subtree's nodes, breadth first. Give their number, its leaves and its loss."""
    queue[0], done, size, leaves, loss = place, 0, 1, 0, 0.0
    while done < size:
        node = draft.nodes[queue[done]]
        for child in range(node["arity"]):
            queue[size + child] = node["first"] + child
        if not node["arity"]:
            leaves, loss = leaves + 1, loss + node["loss"]
        done, size = done + 1, size + node["arity"]
    return size, leaves, loss


@inner
def deal(table: RankedTable, problem: Problem, draft: Draft, top: int, space: Space) -> int:
    """Deal a measured node's rows down its subtree, and give the number of rows moved.

    A question that parts no rows gives way to the child that has them, and one that breaks a limit
    is cut off. So whatever was done to a subtree, it is then sound and its losses are true.
    """
    space.queue[0], waiting, moved = top, 1, 0
    while waiting:
        waiting -= 1
        place = space.queue[waiting]
        node = draft.nodes[place]
        if not node["arity"]:
            continue
        start, heir, allowed = node["start"], -1, node["depth"] < problem.max_depth
        moved += node["stop"] - start
        for child in range(node["arity"]):
            own, stop = draft.nodes[node["first"] + child], node["stop"]
            if child < node["arity"] - 1:
                rest = draft.numbers[start:stop]
                stop = start + _bring_forward(table, draft, place, child, rest, space.spare)
            own["start"], own["stop"], own["depth"] = start, stop, node["depth"] + 1
            heir = child if stop - start == node["stop"] - node["start"] else heir
            allowed &= _is_large_enough(problem, draft.numbers[start:stop], IN_A_LEAF)
            measure(table, problem, draft, node["first"] + child, space.totals)
            start = stop
        if node["pinned"] == FREE and heir >= 0:
            only = draft.nodes[node["first"] + heir]
            only["depth"], only["lowest"] = node["depth"], node["lowest"]
            only["highest"] = node["highest"]
            copy_node(draft, node["first"] + heir, draft, place)
            only["arity"], waiting = 0, waiting + 1
            continue
        allowed &= _is_large_enough(problem, draft.numbers[node["start"] : start], TO_SPLIT)
        allowed &= not problem.monotone or _bound_children(table, draft, place)
        for child in range(node["arity"]):
            space.queue[waiting + child] = node["first"] + child
            allowed &= draft.nodes[node["first"] + child]["loss"] < inf
        node["arity"] *= allowed or node["pinned"] != FREE
        waiting += node["arity"]
    return moved


@inlined
def _bring_forward(
    table: RankedTable, draft: Draft, place: int, child: int, numbers: Array, others: Array
) -> int:
    """Put first the rows that take a child, and count them."""
    n_own = n_others = 0
    for i in range(len(numbers)):
        row = numbers[i]
        is_own = wide(answer(table, draft, place, row) == child)
        numbers[at(n_own)] = others[at(n_others)] = row
        n_own, n_others = n_own + is_own, n_others + 1 - is_own
    for i in range(n_others):
        numbers[at(n_own + i)] = others[i]
    return n_own


@inner
def _is_large_enough(problem: Problem, numbers: Array, limit: int) -> bool:
    size = 0.0
    for i in range(len(numbers)):
        if size >= problem.least[limit]:
            break
        size += problem.sizes[limit, numbers[i]]
    return bool(size >= problem.least[limit])


@inner
def _bound_children(table: RankedTable, draft: Draft, place: int) -> bool:
    """Pass monotone bounds down, as the engine does, and say whether the children keep them."""
    node = draft.nodes[place]
    feature, first, second = (
        table.features[node["feature"]],
        draft.nodes[node["first"]]["mean"],
        draft.nodes[node["first"] + 1]["mean"],
    )
    direction = feature["direction"] if 0 <= node["low"] < feature["n_levels"] else 0
    error, middle = _ROUNDING * max(abs(first), abs(second)), (first + second) / 2
    holds = not direction or direction * (second - first) >= 2 * error
    for child in range(node["arity"]):
        own, side = draft.nodes[node["first"] + child], direction * (2 * child - 1)
        own["lowest"] = middle if side > 0 else node["lowest"]
        own["highest"] = middle if side < 0 else node["highest"]
        holds &= node["lowest"] + error <= own["mean"] <= node["highest"] - error
    return bool(holds)


@inner
def measure(table: RankedTable, problem: Problem, draft: Draft, place: int, totals: Floats) -> None:
    """Work out what a node predicts as a leaf, and what its rows then lose."""
    node = draft.nodes[place]
    numbers, weight, total, loss = draft.numbers[node["start"] : node["stop"]], 0.0, 0.0, 0.0
    if len(table.values):
        for i in range(len(numbers)):
            weight += table.weights[numbers[i]]
            total += table.weights[numbers[i]] * table.values[numbers[i]]
        mean = total / weight if weight else 0.0
        for i in range(len(numbers)):
            own = row_loss(problem.loss, table.values[numbers[i]], mean)
            loss += table.weights[numbers[i]] * own
        # A mean that no other target could be measured against is not allowed.
        is_hopeless = weight > 0 and row_loss(problem.loss, 1.0, mean) == inf
        node["mean"], node["loss"] = mean, inf if is_hopeless else loss
        return
    for label in range(len(totals)):
        totals[label] = 0.0
    for i in range(len(numbers)):
        totals[at(table.labels[numbers[i]])] += table.weights[numbers[i]]
    node["mean"], node["loss"] = _class_losses(problem, totals, draft.losses[place])


@inner
def _class_losses(problem: Problem, totals: Floats, losses: Floats) -> tuple[float, float]:
    """Fill in what a row of each class loses. Give the second class's share, and the whole loss."""
    weight, squares, predicted, least = 0.0, 0.0, 0, inf
    for label in range(len(totals)):
        weight += totals[label]
    weight = weight or 1.0
    for label in range(len(totals)):
        squares += (totals[label] / weight) * (totals[label] / weight)
        cost = 0.0 if len(problem.costs) else -totals[label]
        for actual in range(len(problem.costs)):
            cost += totals[actual] * problem.costs[actual, label]
        if cost < least:
            predicted, least = label, cost
    loss = 0.0
    for label in range(len(totals)):
        share = totals[label] / weight
        if problem.loss == GINI:
            losses[label] = 1 - 2 * share + squares
        elif problem.loss == ENTROPY:
            losses[label] = -log2(share or _LEAST_SHARE)
        elif problem.loss == MISCLASSIFICATION and len(problem.costs):
            losses[label] = problem.costs[label, predicted]
        else:
            losses[label] = label != predicted
        losses[label] += problem.mistake * (label != predicted)
        loss += totals[label] * losses[label]
    return totals[min(len(totals) - 1, 1)] / weight, loss


@inlined
def loss_below(table: RankedTable, problem: Problem, draft: Draft, place: int, row: int) -> float:
    """What a row would lose, for each unit of its weight, if it were sent down from a node."""
    while draft.nodes[at(place)]["arity"]:
        place = draft.nodes[at(place)]["first"] + answer(table, draft, place, row)
    if len(table.values):
        return row_loss(problem.loss, table.values[at(row)], draft.nodes[at(place)]["mean"])
    return float(draft.losses[at(place), at(table.labels[at(row)])])
