"""Slow, plain ways to prune, and trees to try them on."""

from itertools import product

import numpy as np
from attrs import evolve
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies

RISKS = st.sampled_from(["error", "impurity"])


def risk_as_leaf(node, risk):
    summary = node.summary
    if risk == "impurity":
        return summary.weight * node.impurity
    if isinstance(summary, pf.Counts):
        return summary.weight - max(summary.weights)
    return summary.weight * summary.variance


def every_subtree(root, cost):
    """The number of leaves and the total cost of each subtree."""

    def branch(node, below):
        opened = [tuple(map(sum, zip(*parts, strict=True))) for parts in product(*below)]
        return [(1, cost(node)), *opened]

    return pf.fold(root, leaf=lambda node: [(1, cost(node))], branch=branch)


def least_costs(root, cost):
    """For each possible number of leaves, the least cost: the full dynamic programme."""

    def branch(node, below):
        best = {0: 0.0}
        for child in below:
            sums = [(a + b, best[a] + child[b]) for a in best for b in child]
            best = dict(sorted(sums, reverse=True))
        return {1: cost(node), **best}

    return pf.fold(root, leaf=lambda node: {1: cost(node)}, branch=branch)


def total_risk(tree, risk):
    return sum(risk_as_leaf(node, risk) for node in pf.walk(tree) if isinstance(node, pf.Leaf))


def smallest_of_the_best(options):
    """Among pairs of leaves and cost, the fewest leaves at the least cost, rounding aside."""
    least = min(cost for _, cost in options)
    return min(leaves for leaves, cost in options if cost <= least * (1 + 1e-11) + 1e-13)


def is_subtree(small, large):
    pairs = [(small.root, large.root)]
    for mine, theirs in pairs:
        if (mine.summary, mine.impurity) != (theirs.summary, theirs.impurity):
            return False
        if isinstance(mine, pf.Branch):
            if not isinstance(theirs, pf.Branch) or mine.split != theirs.split:
                return False
            pairs += zip(mine.children, theirs.children, strict=True)
    return (small.schema, small.settings) == (large.schema, large.settings)


def noisy_data(seed, task, rows=150, weighted=False):
    """A table whose full tree is bushy, with many tied branches."""
    random = np.random.default_rng(seed)
    table = {
        "x": random.integers(0, 12, rows),
        "z": np.where(random.random(rows) < 0.1, np.nan, random.random(rows).round(2)),
        "c": random.choice(list("pqrst"), rows).tolist(),
    }
    signal = table["x"] / 6 + random.normal(size=rows)
    target = signal.round(1) if task == "regression" else np.digitize(signal, [0.5, 1.5])
    weights = random.choice([0.1, 0.3, 0.7], rows) if weighted else None
    return pf.dataset({**table, "y": target}, task=task, weights=weights)


TASKS = st.sampled_from(["classification", "regression"])


@st.composite
def grown_trees(draw, task=TASKS, rows=150):
    data = noisy_data(draw(st.integers(0, 999)), draw(task), rows, draw(st.booleans()))
    return pf.build(data, categories=draw(st.sampled_from(["subset", "multiway"])))


def small_trees(task=TASKS):
    return strategies.trees(task=task) | grown_trees(task, rows=14)


def rescaled(data, factor):
    return evolve(data, weights=data.weights * factor)
