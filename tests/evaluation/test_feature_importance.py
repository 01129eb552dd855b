import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.ensemble import RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.tree import DecisionTreeRegressor

import pureforest as pf
from pureforest import strategies
from pureforest.sklearn import from_sklearn
from tests.evaluation.populations import rare_events
from tests.pruning.subtrees import noisy_data


@given(strategies.trees())
def test_importances_are_shares_of_the_weighted_gains(tree):
    gains = dict.fromkeys(tree.schema.names, 0.0)
    for node in pf.walk(tree):
        if isinstance(node, pf.Branch):
            gains[node.split.question.feature] += node.summary.weight * node.split.gain
    total = sum(gains.values()) or 1
    expected = {name: gain / total for name, gain in gains.items()}
    assert dict(pf.importances(tree)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("peer", "scoring"),
    [
        (DecisionTreeRegressor(max_depth=5, random_state=0), "neg_root_mean_squared_error"),
        (RandomForestClassifier(3, max_depth=5, random_state=0), "accuracy"),
    ],
)
def test_both_kinds_agree_with_scikit_learn(peer, scoring):
    random = np.random.default_rng(0)
    cells, weights = random.normal(size=(2000, 3)), random.integers(0, 4, 2000)
    target = 2 * cells[:, 0] + cells[:, 1]
    target = target > 0 if scoring == "accuracy" else target
    frame = pd.DataFrame(cells, columns=list("abc"))
    model = from_sklearn(peer.fit(frame, target))
    assert list(pf.importances(model).values()) == pytest.approx(peer.feature_importances_)
    data = pf.dataset(frame.assign(**{model.schema.target: target}), weights=weights)
    score = "accuracy" if scoring == "accuracy" else None
    ours = pf.permutation_importances(model, data, score=score, repeats=10)
    theirs = permutation_importance(
        peer, frame, target, scoring=scoring, n_repeats=10, random_state=0, sample_weight=weights
    )
    assert ours.scores == pytest.approx(theirs.importances_mean, rel=0.05, abs=0.005)


def test_shuffles_follow_the_seed_and_leave_the_table_alone():
    cells = np.asfortranarray(np.random.default_rng(0).integers(0, 3, (80, 4)).astype(float))
    cells[:, 1] = 7
    cells.setflags(write=False)
    tree = pf.build(cells)
    first, again, other = (pf.permutation_importances(tree, cells, seed=s) for s in (1, 1, 2))
    assert first == again != other
    assert first == pf.permutation_importances(tree, pf.dataset(cells), seed=1)
    assert first.scores[1] == first.spreads[1] == 0 < first.scores[0]


def test_a_lone_leaf_leans_on_nothing():
    data = noisy_data(0, "classification")
    stump = pf.build(data, max_depth=0)
    nothing = {"x": 0, "z": 0, "c": 0}
    assert pf.importances(stump) == pf.permutation_importances(stump, data) == nothing


def test_importances_are_a_mapping_that_prints_largest_first():
    scores = pf.Importances(("age", "价格"), (0.25, 0.75), "share of gain")
    assert pd.Series(scores).to_dict() == {"age": 0.25, "价格": 0.75}
    assert {scores, pickle.loads(pickle.dumps(scores))} == {scores}
    assert str(scores).splitlines() == [
        "feature  share of gain",
        "价格            0.7500",
        "age             0.2500",
    ]
    wide = pf.Importances(tuple(map(str, range(5000))), (0.0,) * 5000, "share of gain")
    assert str(wide).endswith("... and 4,960 more")


def test_repeats_must_be_a_count():
    data = noisy_data(0, "regression")
    with pytest.raises(pf.SettingsError, match="repeats"):
        pf.permutation_importances(pf.build(data), data, repeats=0)


def test_the_cause_of_a_rare_event_is_important():
    table = rare_events(0)
    scores = pf.permutation_importances(pf.build(table, max_depth=1), table)
    assert (scores.measure, scores["noise"]) == ("rise in brier", 0)
    assert scores["x"] == pytest.approx(4 * 0.2 * 0.8 * 0.29**2, rel=0.25)


@pytest.mark.parametrize("score", ["brier", "log_loss", "auc", "mae", "r2", "deviance"])
def test_every_score_gets_worse_by_what_evaluate_says(score):
    table = rare_events(0, 300)
    if score in ("mae", "r2", "deviance"):
        table["y"] = table["y"] + 0.5
    tree, order = pf.build(table, max_depth=1), np.random.PCG64([0, 0]).random_raw(300).argsort()
    before, after = (
        getattr(pf.evaluate(tree, {**table, "x": x}), score)
        for x in (table["x"], table["x"][order])
    )
    ours = pf.permutation_importances(tree, table, score=score, repeats=1)
    assert ours["x"] == pytest.approx(abs(after - before))


def test_a_shuffle_draws_cells_by_weight():
    x = np.arange(2000) / 2000
    weights = np.where(x < 0.5, 49.5, 1.01)
    data = pf.dataset({"x": x, "y": x < 0.5}, weights=weights)
    scores = pf.permutation_importances(pf.build(data), data, score="accuracy", repeats=20)
    assert scores["x"] == pytest.approx(2 * 0.98 * 0.02, rel=0.1)


def test_a_score_must_suit_the_task_and_the_rows():
    table = {"x": [1, 3], "y": ["a", "b"]}
    with pytest.raises(pf.SettingsError, match="Use one of: brier"):
        pf.permutation_importances(pf.build(table), table, score="rmse")
    with pytest.raises(pf.DataError, match="needs two classes"):
        pf.permutation_importances(pf.build(table), {"x": [1], "y": ["a"]}, score="auc")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_gain_on_the_training_rows_is_the_training_gain(task):
    data = noisy_data(0, task, weighted=True)
    tree = pf.build(data, categories="multiway")
    assert dict(pf.importances(tree, data)) == pytest.approx(dict(pf.importances(tree)))


@pytest.mark.parametrize("learner", [pf.build, pf.build_forest(trees=5)])
def test_on_new_rows_noise_ranks_below_a_real_flag(learner):
    noise, flag, luck = np.random.default_rng(0).random((3, 2, 2000))
    train, test = (
        {"noise": a, "flag": b < 0.5, "y": c < np.where(b < 0.5, 0.7, 0.3)}
        for a, b, c in zip(noise, flag, luck, strict=True)
    )
    model = learner(train)
    assert pf.importances(model).ranked[0][0] == "noise"
    assert pf.importances(model, test).ranked[0][0] == "flag"


def test_a_boosted_models_trees_count_by_their_gain():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0.5, 1.5, 3.5, 4.5]}
    first = pf.build(table, max_depth=1)
    second = pf.build({**table, "y": table["y"] - pf.predict(first, table)})
    model = pf.Boosted(first.schema, 0, [first, second])
    for scores in (pf.importances(model), pf.importances(model, table)):
        assert scores.scores == pytest.approx((0.9, 0.1))


def test_a_tree_s_losses_by_leaf_are_those_of_its_rows():
    random = np.random.default_rng(0)
    cells = random.normal(size=(400, 3))
    labels = (cells[:, 0] + random.normal(size=400)).round().clip(-1, 2).astype(int)
    known = labels < 2
    tree = pf.build(pf.dataset(cells[known], target=labels[known]), max_leaves=12)
    data = pf.dataset(cells, target=labels, weights=random.random(400))
    ours, general = (pf.permutation_importances(x, data) for x in (tree, pf.Forest([tree])))
    assert ours.scores == pytest.approx(general.scores, abs=1e-12)
    assert ours["x0"] > 0.05
