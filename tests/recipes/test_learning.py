import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies as pfs
from tests.public_data import read_table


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
