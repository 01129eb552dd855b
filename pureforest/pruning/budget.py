"""The best subtree within a number of leaves.

The pruning path nearly gives it: take its groups of branches, best first, while they fit. If that
leaves room to spare, the first group that did not fit bounds what the room can be worth, and an
exact search looks only within that bound.
"""

import numpy as np

from pureforest.kernels.knapsack import Knapsack, SavingTables, fill_tables, trace_back
from pureforest.pruning.complexity import WeakestLinks
from pureforest.pruning.risks import savings
from pureforest.pruning.steps import RISK_TOLERANCE
from pureforest.runtime.arrays import Flags, read_only

_ROUNDING = 4 * RISK_TOLERANCE  # Wide enough that no subtree which ties with the best is trimmed.


def best_within(links: WeakestLinks, leaves: int) -> Flags:
    """The branches of the subtree of least risk with at most `leaves`; of those, the smallest.

    Any forced branches must fit within `leaves`, and stay.
    """
    table, most = links.table, leaves - 1
    useful = links.step > 0
    heads = np.flatnonzero(useful & (links.head == np.arange(len(table))))
    heads = heads[np.argsort(-links.step[heads], kind="stable")]
    added = np.cumsum(np.bincount(links.head, table.arity - 1, len(table))[heads])
    fitting = np.count_nonzero(added <= most)
    spare = most - (added.item(fitting - 1) if fitting else 0)
    if spare == 0 or fitting == len(heads):
        return np.isin(links.head, heads[:fitting])
    price = links.alphas.item(links.step[heads[fitting]]) * links.total_weight
    saving = savings(table, links.risks)
    gap = price * spare + _ROUNDING * float(np.abs(saving).sum())
    # Without a forced branch, a subtree then falls short by more than the gap.
    forced = links.step == len(links.alphas)
    saving[forced] = price * table.arity[forced] + gap
    shape = read_only(table.arity), read_only(table.first_child)
    return _search(Knapsack(*shape, saving, most, price, gap))


def _search(problem: Knapsack) -> Flags:
    size = len(problem.arity)
    start, least, added = np.zeros((3, 2 * size), np.int64)
    pool = np.zeros(4 * size)  # A first guess: it is doubled whenever it is full.
    tables = SavingTables(start, np.ones_like(start), least, np.ones(1, np.int64), pool)
    fill = fill_tables.sized(size * min(10 + problem.most, 100))
    sums, waiting = np.empty(problem.most + 1), size
    while waiting := fill(problem, tables, sums, waiting):
        if tables.used[0] > len(tables.pool):
            tables = tables._replace(pool=np.resize(tables.pool, 2 * tables.used[0]))
    at_root = tables.pool[start[0] : tables.stop[0]]
    added[0] = least[0] + np.argmax(at_root >= at_root.max() * (1 - RISK_TOLERANCE))
    kept = np.empty(size, bool)
    trace_back.sized(size)(problem, tables, added, kept)
    return kept
