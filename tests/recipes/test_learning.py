import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies as pfs
from tests.growing.options import problems
from tests.public_data import read_table
from tests.recipes.test_searching import noisy


@settings(max_examples=20)
@given(pfs.datasets(), st.randoms())
def test_learn_gives_a_sound_tree_whatever_the_row_order(data, random):
    tree = pf.learn(data)
    assert pf.audit(tree, data) == ()
    shuffled = data.take(np.array(random.sample(range(len(data)), len(data))))
    assert pf.to_json(pf.learn(shuffled, threads=1)) == pf.to_json(tree)


@pytest.fixture(scope="module")
def cells():
    random = np.random.default_rng(0)
    codes = {
        name: random.integers(size, size=3000) for name, size in (("noise", 500), ("town", 40))
    }
    return pd.DataFrame(codes).astype("category").assign(x=random.random(3000))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_learn_finds_the_real_structure_among_many_categories(cells, task):
    flipped = np.random.default_rng(1).random(len(cells)) < 0.15
    target = ((cells.town.cat.codes % 2 == 0) & (cells.x > 0.4)) ^ flipped
    data = pf.dataset(cells, target=target.astype(int), task=task)
    assert pf.build(data).asked == (0, 1, 2)
    tree = pf.learn(data)
    assert (tree.n_leaves, tree.asked) == (3, (1, 2))


def test_a_guarded_feature_may_still_finish_what_it_alone_explains():
    table = {"letter": list("abcdefghijklmnop") * 2, "y": [0, 1, 2, 3] * 8}
    assert pf.build(table, guard_categories=True).n_leaves == 4


def test_learn_takes_constraints(cells):
    data = pf.dataset(cells, target=np.sin(9 * cells.x.to_numpy()) + 3 * cells.x.to_numpy())
    tree = pf.learn(data, monotone={"x": 1}, max_depth=3)
    assert 1 < tree.depth <= 3
    assert pf.prove(tree, pf.Monotone("x"))


@pytest.mark.parametrize("learner", [pf.learn(), pf.build_forest(trees=50)], ids=repr)
def test_ids_and_random_categories_cost_under_a_point(learner):
    clean = read_table("tables/segment")
    levels = np.random.default_rng(0).integers(500, size=len(clean))
    added = {
        "id": [f"row {each}" for each in clean.index],
        "noise": [f"c{each}" for each in levels],
    }
    with pytest.warns(pf.DataWarning, match="'id'"):
        noisy = pf.dataset(pd.concat([pd.DataFrame(added), clean], axis=1))
    before, after = (pf.cross_validate(each, learner=learner).accuracy for each in (clean, noisy))
    assert after > before - 0.01


def test_a_rare_event_gets_its_split_and_its_shares():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((4000, 3)), columns=["x", "u", "v"])
    data = pf.dataset(table, target=random.random(4000) < np.where(table.x > 0.8, 0.3, 0.01))
    tree = pf.learn(data)
    assert (tree.n_leaves, tree.root.split.question.feature) == (2, "x")
    shares = pf.probabilities(tree, {"x": [0.5, 0.9]})[:, 1]
    assert shares == pytest.approx([0.01, 0.3], rel=0.3)
    assert pf.audit(tree, data) == ()
    costly = pf.learn(data, costs={(True, False): 10})
    assert pf.classify(costly, {"x": [0.5, 0.9]}).tolist() == [False, True]
    assert pf.classify(tree, {"x": [0.5, 0.9]}).tolist() == [False, False]


def test_a_skewed_count_with_a_weak_signal_gets_the_small_tree_that_helps():
    random = np.random.default_rng(0)
    cells = random.random((50_000, 5))
    rates = random.gamma(0.3, 1 / 0.3, len(cells)) * np.where(cells[:, 0] > 0.7, 1, 0.5)
    data = pf.dataset(cells, target=random.poisson(rates), task="regression")
    train, test = pf.holdout(data, test_size=47_000)
    for criterion in (None, "poisson"):
        tree = pf.learn(train, criterion=criterion)
        assert 1 < tree.n_leaves < 6
        assert pf.evaluate(tree, test).r2 > 0.015  # The true rates give 0.025.


def test_one_wild_target_does_little_harm():
    table = read_table("tables/auto_mpg")
    is_test = np.arange(len(table)) % 5 == 0
    scores = []
    for row in range(0, 300, 60):
        train = table[~is_test].copy()
        train.iloc[row, -1] *= 10
        scores.append(pf.evaluate(pf.learn(train), table[is_test]).r2)
    assert np.median(scores) > 0.75


def test_noise_mostly_gives_one_leaf():
    randoms = map(np.random.default_rng, range(8))
    tables = (pf.dataset(each.random((300, 5)), target=each.random(300) < 0.5) for each in randoms)
    assert sum(pf.learn(each).n_leaves == 1 for each in tables) >= 7


def test_shares_are_smoothed_and_counts_are_real():
    data = pf.dataset({"x": range(12), "y": list("aaaaaabbbbbb")})
    tree = pf.learn(data)
    assert tree.table.summary.tolist() == [[6, 6], [6, 0], [0, 6]]
    assert 0.8 < pf.probabilities(tree, {"x": [0]})[0, 0] < 1


@settings(max_examples=30)
@given(problems(n_rows=st.integers(1, 60)))
def test_learn_keeps_to_any_options(problem):
    data, options = problem
    tree = pf.learn(data, **options)
    assert pf.audit(tree, data) == ()
    assert tree.n_leaves <= options.get("max_leaves", len(data))
    assert tree.depth <= options.get("max_depth", len(data))
    assert pf.from_json(pf.to_json(tree)) == tree
    for name, direction in options.get("monotone", {}).items():
        assert pf.prove(tree, pf.Monotone(name, direction))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("seed", range(3))
def test_smoothed_estimates_stay_monotone_after_any_pruning(task, seed):
    data = noisy(seed, 500, task)
    costs = {"class_weights": "balanced"} if task == "classification" and seed else {}
    tree = pf.learn(data, monotone={"w": 1, "z": -1}, **costs)
    assert tree.n_leaves > 3
    for size in range(2, tree.n_leaves + 1, 2):
        pruned = pf.prune(tree, by=pf.MaxLeaves(size, "impurity"))
        assert pf.prove(pruned, pf.Monotone("w"))
        assert pf.prove(pruned, pf.Monotone("z", -1))


def test_max_leaves_beats_the_greedy_tree_of_that_size_on_new_rows():
    data, test = noisy(0, 1500), noisy(1, 5000)
    trees = pf.learn(data, max_leaves=10), pf.build(data, max_leaves=10)
    ours, greedy = (pf.evaluate(tree, test).brier for tree in trees)
    assert (7 < trees[0].n_leaves <= 10, ours < greedy) == (True, True)


def test_the_questions_of_a_start_stay():
    useless = pf.Question("z", pf.AtMost(2.0, missing=0))
    data = noisy(0)
    tree = pf.learn(data, start=useless)
    assert (tree.root.split.question, pf.audit(tree, data)) == (useless, ())
    assert tree.n_leaves > 2


@pytest.fixture
def _small_samples(monkeypatch):
    monkeypatch.setattr("pureforest.recipes.learning._LARGEST_SAMPLE", 2000)


@pytest.mark.usefixtures("_small_samples")
def test_a_large_table_gets_its_questions_from_a_sample_and_its_figures_from_every_row():
    random = np.random.default_rng(0)
    cells = random.random((30_000, 3))
    target = (cells[:, 0] > 0.3) * (1 + (cells[:, 1] > 0.6)) + random.normal(size=30_000) / 2
    data = pf.dataset(cells, target=target)
    tree = pf.learn(data)
    assert (tree.n_leaves, pf.audit(tree, data)) == (3, ())
    assert pf.predict(tree, data) == pytest.approx(pf.predict(pf.refit(tree, data), data), abs=0.01)
    assert tree.schema == pf.build(data, max_depth=0).schema
    assert pf.learn(data.take(random.permutation(30_000)), threads=1) == tree


@pytest.mark.usefixtures("_small_samples")
@pytest.mark.parametrize("rarity", ["a rare class", "a few heavy rows"])
def test_a_sample_keeps_the_rows_that_matter(rarity):
    random = np.random.default_rng(0)
    cells = random.random((100_000, 2))
    is_chosen = random.random(len(cells)) < np.where(cells[:, 0] > 0.9, 0.01, 0)
    if rarity == "a rare class":
        data = pf.dataset(cells, target=is_chosen & (cells[:, 1] > 0.5))
    else:
        weights = np.where(is_chosen, 999.5, 1)
        data = pf.dataset(cells, target=is_chosen & (cells[:, 1] > 0.5), weights=weights)
    shares = pf.probabilities(pf.learn(data), [[0.95, 0.7], [0.95, 0.3], [0.5, 0.7]])[:, 1]
    assert shares[0] > 10 * max(shares[1:])


@pytest.mark.usefixtures("_small_samples")
def test_limits_hold_on_the_rows_that_a_sample_leaves_out():
    data = noisy(0, 20_000)
    limited, monotone = pf.learn(data, min_samples_leaf=900), pf.learn(data, monotone={"z": 1})
    assert 900 <= np.unique(pf.leaves(limited, data), return_counts=True)[1].min() < 2000
    assert pf.prove(monotone, pf.Monotone("z"))


def test_every_leaf_of_a_target_that_is_a_tree_stays():
    cells = np.random.default_rng(0).random((6000, 3))
    target = (cells > 0.5) @ [1, 2, 4] + 8 * (cells[:, 0] > 0.9)
    data = pf.dataset(cells, target=target, task="classification")
    tree = pf.learn(data)
    assert (tree.n_leaves, pf.evaluate(tree, data).accuracy) == (12, 1)


@pytest.mark.parametrize("n_rows", [24, 40, 100])
@pytest.mark.parametrize("seed", range(3))
def test_rows_that_all_agree_are_not_parted(n_rows, seed):
    cells = np.random.default_rng(seed).random((n_rows, 3))
    assert pf.learn(pf.dataset(cells, target=cells[:, 0] > 0.5)).n_leaves == 2
