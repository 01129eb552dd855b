import pickle
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.pruning.methods import prune_below
from tests.pruning.subtrees import (
    RISKS,
    TASKS,
    every_subtree,
    grown_trees,
    is_subtree,
    least_costs,
    noisy_data,
    rescaled,
    risk_as_leaf,
    small_trees,
    smallest_of_the_best,
    total_risk,
)

ALPHAS = st.sampled_from([0, 0.01, 0.05, 0.1, 0.25, 1]) | st.floats(0.001, 5)


def methods(tree):
    options = [
        st.just(pf.Redundant()),
        st.builds(pf.CostComplexity, ALPHAS, RISKS),
        st.builds(pf.MaxLeaves, st.integers(1, tree.n_leaves + 1), RISKS),
        st.builds(pf.ReducedError, strategies.datasets(schema=tree.schema)),
    ]
    if tree.schema.classes:
        options.append(st.builds(pf.Pessimistic, st.floats(0.01, 0.99)))
    return st.one_of(options)


@given(small_trees() | grown_trees(), st.data())
def test_pruning_gives_a_subtree_and_then_changes_nothing_more(tree, draws):
    for by in draws.draw(st.lists(methods(tree), min_size=4, max_size=4)):
        pruned = pf.prune(tree, by=by)
        assert is_subtree(pruned, tree)
        assert pf.Tree.from_root(tree.schema, pruned.root, tree.settings) == pruned
        assert pf.prune(pruned, by=by) == pruned
        assert pickle.loads(pickle.dumps(by)) == by


@given(small_trees() | grown_trees(), RISKS, ALPHAS, ALPHAS)
def test_a_larger_alpha_gives_a_nested_tree(tree, risk, one, other):
    gentle, harsh = (pf.prune(by=pf.CostComplexity(a, risk)) for a in sorted([one, other]))
    assert is_subtree(harsh(tree), gentle(tree))
    assert harsh(gentle(tree)) == harsh(tree)


@given(small_trees(), RISKS, ALPHAS)
def test_cost_complexity_equals_brute_force(tree, risk, drawn):
    subtrees = every_subtree(tree.root, partial(risk_as_leaf, risk=risk))
    for alpha in (drawn, *pf.pruning_path(tree, risk=risk).alphas):
        price = alpha * tree.root.summary.weight
        costs = [(leaves, cost + price * leaves) for leaves, cost in subtrees]
        pruned = pf.prune(tree, by=pf.CostComplexity(alpha, risk))
        assert pruned.n_leaves == smallest_of_the_best(costs)
        least = min(cost for _, cost in costs)
        assert total_risk(pruned, risk) + price * pruned.n_leaves == pytest.approx(least)


@given(small_trees() | grown_trees(rows=60), RISKS)
def test_each_step_of_the_path_holds_from_its_alpha_to_the_next(tree, risk):
    path = pf.pruning_path(tree, risk=risk)
    assert (path[0].alpha, path[-1].leaves) == (0, 1)
    for step in path:
        pruned = pf.prune(tree, by=pf.CostComplexity(step.alpha, risk))
        assert pruned.n_leaves == step.leaves
        assert total_risk(pruned, risk) / tree.root.summary.weight == pytest.approx(step.risk)
    for step, following in pairwise(path):
        assert step.alpha < following.alpha
        just_before = pf.CostComplexity(following.alpha * (1 - 1e-8), risk)
        assert pf.prune(tree, by=just_before).n_leaves == step.leaves > following.leaves


@given(grown_trees(rows=40), RISKS, st.integers(1, 3), st.integers(0, 8))
def test_max_leaves_below_forced_branches_equals_brute_force(tree, risk, n_forced, spare):
    forced = ~tree.table.is_leaf & (np.arange(tree.n_nodes) < n_forced)
    pinned = [node for node, is_forced in zip(tree.nodes, forced, strict=True) if is_forced]
    n = 1 + sum(len(node.children) - 1 for node in pinned) + spare
    costs = least_costs(
        tree.root, lambda node: np.inf if node in pinned else risk_as_leaf(node, risk)
    )
    pruned = prune_below(tree, pf.MaxLeaves(n, risk), forced)
    assert not pruned.table.is_leaf[np.flatnonzero(forced)].any()
    assert pruned.n_leaves <= n
    least = min(cost for leaves, cost in costs.items() if leaves <= n)
    assert total_risk(pruned, risk) == pytest.approx(least)


@given(small_trees(), RISKS)
def test_max_leaves_equals_brute_force(tree, risk):
    subtrees = every_subtree(tree.root, partial(risk_as_leaf, risk=risk))
    check_every_budget(tree, risk, subtrees)
    assert pf.prune(tree, by=pf.MaxLeaves(tree.n_leaves, risk)) == tree


@given(grown_trees(rows=90), RISKS)
def test_max_leaves_equals_the_untrimmed_search(tree, risk):
    check_every_budget(tree, risk, least_costs(tree, partial(risk_as_leaf, risk=risk)).items())


def check_every_budget(tree, risk, subtrees):
    for n in range(1, tree.n_leaves):
        allowed = [(leaves, cost) for leaves, cost in subtrees if leaves <= n]
        pruned = pf.prune(tree, by=pf.MaxLeaves(n, risk))
        assert total_risk(pruned, risk) == pytest.approx(min(cost for _, cost in allowed))
        assert pruned.n_leaves == smallest_of_the_best(allowed)


def loss(tree, data):
    report = pf.evaluate(tree, data)
    return 1 - report.accuracy if tree.schema.classes else report.rmse**2


def every_pruning(tree):
    def branch(node, below):
        choices = [()]
        for child in below:
            choices = [(*earlier, option) for earlier in choices for option in child]
        opened = [pf.Branch(node.split, each, node.summary, node.impurity) for each in choices]
        return [pf.Leaf(node.summary, node.impurity), *opened]

    roots = pf.fold(tree, leaf=lambda node: [node], branch=branch)
    return [pf.Tree.from_root(tree.schema, root) for root in roots]


@given(strategies.trees(max_leaves=8), st.data())
def test_reduced_error_equals_brute_force_and_so_never_hurts(tree, draws):
    data = draws.draw(strategies.datasets(schema=tree.schema))
    options = [(each.n_leaves, loss(each, data)) for each in every_pruning(tree)]
    pruned = pf.prune(tree, by=pf.ReducedError(data))
    assert loss(pruned, data) == pytest.approx(min(cost for _, cost in options))
    assert pruned.n_leaves == smallest_of_the_best(options)


@given(small_trees() | grown_trees(), st.data())
def test_redundant_changes_no_prediction_and_leaves_no_redundant_branch(tree, draws):
    pruned, data = pf.prune(tree), draws.draw(strategies.datasets(schema=tree.schema))
    assert pf.predict(pruned, data).tolist() == pf.predict(tree, data).tolist()
    for node in pf.walk(pruned):
        answers = {below.summary.prediction for below in pf.walk(node)}
        assert isinstance(node, pf.Leaf) or len(answers) > 1


@given(st.integers(0, 999), st.booleans(), st.sampled_from([1, -1]), st.data())
def test_pruning_keeps_a_monotone_tree_monotone(seed, classified, direction, draws):
    random = np.random.default_rng(seed)
    x, z = random.integers(0, 8, (2, 120))
    y = direction * (x - 4) + z % 3 + 3 * random.normal(size=120)
    tree = pf.build({"x": x, "z": z, "y": y > 0 if classified else y}, monotone={"x": direction})
    pruned = pf.prune(tree, by=draws.draw(methods(tree)))
    grid = np.indices((8, 8)).reshape(2, -1).T
    scores = pf.probabilities(pruned, grid)[:, 1] if classified else pf.predict(pruned, grid)
    assert np.all(direction * np.diff(scores.reshape(8, 8), axis=0) >= 0)


@given(st.integers(0, 999), TASKS, RISKS, st.sampled_from([0.1, 1 / 3, 7.0, 1e-9, 1e15]))
def test_the_scale_of_the_weights_breaks_no_tie(seed, task, risk, factor):
    data = noisy_data(seed, task)
    plain, scaled = (
        pf.pruning_path(pf.build(each, max_depth=5), risk=risk)
        for each in (data, rescaled(data, factor))
    )
    assert scaled.leaves == plain.leaves
    assert scaled.alphas == pytest.approx(plain.alphas)
