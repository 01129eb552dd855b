import pickle

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.records.weighting import training_weights
from tests.growing.options import problems
from tests.growing.test_cases import FRUIT


@given(problems(), st.integers(0, 2**70))
def test_a_tree_follows_from_the_seed_and_its_position(problem, seed):
    data, options = problem
    few = pf.build_forest(data, trees=2, seed=seed, threads=1, **options)
    many = pf.build_forest(data, trees=4, seed=seed, threads=3, **options)
    assert many.trees[:2] == few.trees
    assert pf.audit(many, data) == ()
    assert pickle.loads(pickle.dumps(many)) == many == pf.from_json(pf.to_json(many))


def test_a_member_is_the_tree_of_its_bootstrap_sample():
    random = np.random.default_rng(0)
    data = pf.dataset(random.random((300, 1)), target=random.integers(3, size=300))
    for member in pf.build_forest(data, trees=3).trees:
        weights = training_weights(data, member.settings)
        assert weights.sum() == 300
        assert 0.55 < np.mean(weights > 0) < 0.72
        assert pf.build(evolve(data, weights=weights)).root == member.root


@pytest.mark.parametrize("max_features", [1, 2, None])
def test_ties_between_features_favour_no_column(max_features):
    x = list(range(8))
    table = {"a": x, "b": x, "c": x, "d": x, "y": [0, 1] * 4}
    forest = pf.build_forest(table, trees=200, max_features=max_features)
    asked = np.bincount([each for tree in forest.trees for each in tree.table.feature if each >= 0])
    assert len(asked) == 4
    assert asked.max() < 1.35 * asked.min()


def test_constant_features_do_not_end_a_branch():
    table = {f"idle{each}": [0] * 40 for each in range(9)} | {"x": range(40), "y": [0, 1] * 20}
    for tree in pf.build_forest(table, trees=5, max_features=1).trees:
        assert not tree.table.impurity[tree.table.is_leaf].any()


def test_forests_join_unless_they_repeat_each_other():
    first, second = (pf.build_forest(FRUIT, trees=2, seed=seed) for seed in (0, 1))
    assert (first + second).trees == first.trees + second.trees
    with pytest.raises(pf.SettingsError, match="another seed"):
        first + second + pf.build_forest(FRUIT, trees=1)
    with pytest.raises(pf.SettingsError, match="same schema"):
        first + pf.build_forest(FRUIT[:4], trees=1)
    wider = first + pf.build_forest(FRUIT.assign(diameter=FRUIT.diameter * 2), trees=1)
    assert wider.schema.ranges == (None, (1, 6))


@pytest.mark.parametrize(
    ("max_features", "drawn"),
    [("auto", 4), ("sqrt", 3), ("log2", 3), (0.3, 3), (1.0, 10), (1, 1), (None, 10)],
)
def test_max_features(max_features, drawn):
    forest = pf.build_forest(np.eye(11), trees=1, max_features=max_features)
    assert forest.trees[0].settings.sample.max_features == drawn


@pytest.mark.parametrize(
    "options",
    [
        {"trees": 0},
        {"seed": -1},
        {"max_features": 3},
        {"max_features": 0.0},
        {"max_features": "half"},
        {"executor": 4},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(pf.SettingsError, match=next(iter(options))):
        pf.build_forest(FRUIT, **options)
