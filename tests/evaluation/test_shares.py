import tracemalloc
from functools import partial
from math import isnan

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from sklearn import metrics

import pureforest as pf
from pureforest.evaluation import bagging, class_sums, shares
from tests.evaluation.populations import rare_events
from tests.evaluation.test_scoring import models_and_data
from tests.pruning.subtrees import noisy_data


def assert_equals_scikit_learn(model, data):
    report, estimates = pf.evaluate(model, data), pf.probabilities(model, data)
    classes, actual, weights = data.schema.classes, data.target, data.weights
    options = {"sample_weight": weights, "labels": range(len(classes))}
    brier = metrics.brier_score_loss(actual, estimates, **options, scale_by_half=False)
    assert report.brier == pytest.approx(brier)
    assert report.log_loss == pytest.approx(metrics.log_loss(actual, estimates, **options))
    said = list(map(classes.index, pf.classify(model, data)))
    f1 = metrics.f1_score(actual, said, **options, average=None, zero_division=np.nan)
    assert list(report.f1.values()) == pytest.approx(f1, nan_ok=True)
    present = np.unique(actual[weights > 0])
    if len(present) == 1:
        assert isnan(report.auc)
        return
    areas = [
        metrics.roc_auc_score(actual == each, estimates[:, each], sample_weight=weights)
        for each in (present if classes[2:] else [1])
    ]
    assert report.auc == pytest.approx(np.mean(areas))


@given(models_and_data("classification"))
def test_scores_of_shares_equal_scikit_learns(drawn):
    if drawn[1].schema.classes[1:]:
        assert_equals_scikit_learn(*drawn)


def test_a_boosted_model_and_extreme_weights_equal_scikit_learns():
    table = rare_events(0, 300)
    data = pf.dataset(table, weights=10 ** np.random.default_rng(0).uniform(-12, 12, 300))
    term = pf.build({**table, "y": table["y"] * 1.5}, max_depth=3)
    assert_equals_scikit_learn(pf.Boosted(data.schema, -3, [term], "logit"), data)
    assert_equals_scikit_learn(pf.build(table, max_depth=3), data)


@given(models_and_data("classification"))
def test_row_order_changes_no_report_of_counts(drawn):
    model, data = drawn
    data = evolve(data, weights=np.ceil(data.weights))
    report = pf.evaluate(model, data)
    assert report == pf.evaluate(model, data.take(np.arange(len(data))[::-1]))
    rated = report.calibration[0].label
    hits = sum(each.weight * each.observed for each in report.calibration)
    assert hits == pytest.approx(report.weight if rated is None else report.support[rated])


def test_a_decision_changes_the_cost_and_no_score_of_shares():
    table = {"x": [1] * 4 + [9], "y": ["fine"] * 3 + ["fraud", "fine"]}
    tree = pf.build(table)
    costs = {("fraud", "fine"): 20, ("fine", "fraud"): 2}
    for model in (tree, pf.Forest([tree])):
        plain, wary = (
            pf.evaluate(pf.decide(model, by=by), table) for by in (None, pf.Costs(costs))
        )
        assert (plain.cost, wary.cost, wary.recall["fraud"]) == (1 / 5, 6 / 5, 1)
        assert (plain.auc, plain.brier, plain.calibration) == (
            wary.auc,
            wary.brier,
            wary.calibration,
        )
        assert ("cost" in str(plain), "cost" in str(wary)) == (False, True)
    result = pf.cross_validate(
        rare_events(0, 300), learner=pf.build(max_depth=1, class_weights={True: 9})
    )
    (_, false_alarms), (misses, _) = result.pooled.confusion
    assert result.cost == pytest.approx((false_alarms + 9 * misses) / 300)


def test_calibration_tells_small_shares_apart():
    table = {"x": [0] * 1000 + [1] * 100, "y": [1] * 3 + [0] * 1095 + [1] * 2}
    calibration = pf.evaluate(pf.build(table), table).calibration
    assert np.array(calibration) == pytest.approx(
        np.array([(1, 0.002, 0.005, 1000, 0.003, 0.003), (1, 0.02, 0.05, 100, 0.02, 0.02)])
    )
    assert calibration.to_table()["weight"] == [1000, 100]
    assert str(calibration).splitlines()[1] == "0.002 to 0.005   1,000     0.0030    0.0030"


def test_blocks_of_rows_change_no_score_out_of_bag(monkeypatch):
    data = noisy_data(0, "classification")
    forest = pf.build_forest(data, trees=1)
    whole = pf.out_of_bag(forest, data)
    missed = np.flatnonzero(bagging.sampled_weights(data, forest.trees[0].settings) == 0)
    monkeypatch.setattr(bagging, "_MOST_TOTALS", 7)
    assert pf.out_of_bag(forest, data) == whole == pf.evaluate(forest, data.take(missed))


def test_rounding_a_great_many_shares_hardly_moves_a_score(monkeypatch):
    data = noisy_data(0, "classification")
    forest = pf.build_forest(data, trees=5, max_depth=3)
    exact = pf.evaluate(forest, data)
    monkeypatch.setattr(shares, "_MOST_EXACT_SHARES", 0)
    monkeypatch.setattr(shares, "_MOST_EXACT_SHARES_PER_ROW", 0)
    rough = pf.evaluate(forest, data)
    assert rough != exact
    assert (rough.auc, rough.brier) == pytest.approx((exact.auc, exact.brier), abs=1e-3)


def test_many_classes_take_no_room_for_each_row_and_class():
    size, classes = 20_000, 1000
    table = {"x": np.arange(size) % classes, "y": np.arange(size) % classes}
    data = pf.dataset(table, task="classification")
    tree = pf.build(data, max_depth=2)
    tracemalloc.start()
    area = pf.evaluate(tree, data).auc
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert area > 0.5
    assert peak < size * classes


def test_forward_folds_pool_only_the_rows_that_they_test():
    data = pf.dataset(rare_events(0, 300), order=np.arange(300))
    result = pf.cross_validate(data, learner=pf.build(max_depth=1), k=3)
    pairs = [(pf.build(train, max_depth=1), test) for train, test in pf.folds(data, k=3)]
    actual = np.concatenate([test.target for _, test in pairs])
    risks = np.concatenate([pf.probabilities(tree, test)[:, 1] for tree, test in pairs])
    assert result.pooled.n_rows == len(actual) < 300
    assert result.auc == pytest.approx(metrics.roc_auc_score(actual, risks))


def in_tens(blocks, n_rows, *_):
    return blocks(n_rows, 1, 10)


def test_blocks_and_threads_change_no_report(monkeypatch):
    data = noisy_data(0, "classification")
    forest = pf.build_forest(data, trees=5, max_depth=3)
    expected = pf.evaluate(forest, data)
    assert expected.auc > 0.5
    monkeypatch.setattr(class_sums, "blocks", partial(in_tens, class_sums.blocks))
    monkeypatch.setattr(shares, "_WORTH_THREADS", 0)
    assert pf.evaluate(forest, data) == expected
