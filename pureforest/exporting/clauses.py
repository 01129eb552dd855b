"""A tree as clauses that are tried in order, which nest only a little however deep the tree is.

Once a branch's other children have been ruled out, its last child needs no test and no nesting.
Putting the bushiest child last leaves at most log2(leaves) levels; a chain of any length has one.
Where even that is too many, a clause makes several tests at once.
"""

from collections.abc import Callable, Iterator
from functools import cache
from math import isfinite
from sys import maxsize

import numpy as np

from pureforest.records.models import Tree
from pureforest.records.table import NodeTable
from pureforest.regions.algebra import child_conditions
from pureforest.regions.conditions import Condition, Interval
from pureforest.runtime.arrays import Array

# A level, tests and a leaf. If all the tests pass, the answer is that of the leaf; with no leaf,
# that of the next level. A clause with no tests is the last of its level.
Clause = tuple[int, tuple[str, ...], int | None]
Clauses = Callable[[Array], Iterator[Clause]]


def clauses_of(tree: Tree, written: Callable[[Condition], str], levels: int = maxsize) -> Clauses:
    """A function from an outcome for each node to the clauses that find a row's outcome.

    A subtree whose leaves all have the same outcome is a single clause.
    """
    table = tree.table
    first_child = table.first_child.tolist()
    last_child, nesting = _last_children(table)
    first_leaf, last_leaf, leaves = _leaf_runs(table)
    leftmost = leaves[first_leaf].tolist()

    @cache
    def tested_children(branch: int) -> list[tuple[int, str]]:
        children = enumerate(child_conditions(tree.schema, table, branch), first_child[branch])
        return [(child, written(each)) for child, each in children if child != last_child[branch]]

    def tests_per_clause(node: int, level: int) -> int:
        return max(1, nesting[node] // (levels - level)) if level + 1 < levels else maxsize

    def clauses(outcomes: Array) -> Iterator[Clause]:
        changes = np.cumsum(np.append(False, outcomes[leaves[1:]] != outcomes[leaves[:-1]]))
        settled = (changes[first_leaf] == changes[last_leaf]).tolist()
        waiting: list[tuple[int, int, tuple[str, ...], int]] = [(0, 0, (), tests_per_clause(0, 0))]
        while waiting:
            node, level, tests, most = waiting.pop()
            if settled[node]:
                yield level, tests, leftmost[node]
            elif len(tests) == most:
                yield level, tests, None
                waiting.append((node, level + 1, (), tests_per_clause(node, level + 1)))
            else:
                waiting.append((last_child[node], level, tests, most))
                for child, test in reversed(tested_children(node)):
                    waiting.append((child, level, (*tests, test), most))

    return clauses


def comparison_of(answer: Interval) -> tuple[str, float] | None:
    """The sign and threshold of a branch's answer; `None` if it is only about presence."""
    if isfinite(answer.high):
        return "<=", answer.high
    return (">", answer.low) if isfinite(answer.low) else None


def _last_children(table: NodeTable) -> tuple[list[int], list[int]]:
    """Each branch's bushiest child, and the levels that each node needs with that child last."""
    last_child, nesting = [0] * len(table), [0] * len(table)
    # In a tie, the child whose test would be longest or least natural.
    preferred = np.where(table.is_grouped, table.otherwise, 1) + table.first_child
    branches = np.flatnonzero(table.arity)[::-1]
    columns = branches, table.first_child[branches], table.arity[branches], preferred[branches]
    for branch, first, arity, last in zip(*(each.tolist() for each in columns), strict=True):
        below = nesting[first : first + arity]
        most = max(below)
        last_child[branch] = last if nesting[last] == most else first + below.index(most)
        nesting[branch] = most + (below.count(most) > 1)
    return last_child, nesting


def _leaf_runs(table: NodeTable) -> tuple[Array, Array, Array]:
    """Where each node's leaves start and end among all leaves, and those from left to right."""
    parents = table.parent.tolist()
    count = table.is_leaf.astype(int).tolist()
    for node in range(len(table) - 1, 0, -1):
        count[parents[node]] += count[node]
    start = [0] * len(table)
    for node in range(1, len(table)):
        follows_sibling = parents[node - 1] == parents[node]
        start[node] = start[node - 1] + count[node - 1] if follows_sibling else start[parents[node]]
    first, leaves = np.array(start), np.flatnonzero(table.is_leaf)
    return first, first + count - 1, leaves[np.argsort(first[leaves])]
