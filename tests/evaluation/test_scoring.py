import pickle
from math import fsum, isnan

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from toolz import compose_left

import pureforest as pf
from pureforest import strategies
from pureforest.evaluation.reports import pooled_report
from tests.pruning.subtrees import noisy_data
from tests.public_data import read_table

STUMP = {"x": [1, 3], "y": ["a", "b"]}


@st.composite
def models_and_data(draw, task):
    schema = draw(strategies.schemas(task=task))
    trees = draw(st.lists(strategies.trees(schema=schema, max_leaves=5), min_size=1, max_size=3))
    data = draw(strategies.datasets(schema=schema, n_rows=st.integers(2, 20)))
    return pf.Forest(trees) if trees[1:] else trees[0], data


@given(models_and_data("classification"))
def test_classification_figures_equal_scikit_learns(drawn):
    model, data = drawn
    report, classes = pf.evaluate(model, data), data.schema.classes
    pairs = data.target, list(map(classes.index, pf.classify(model, data)))
    options = {"sample_weight": data.weights, "labels": range(len(classes))}
    assert report.accuracy == pytest.approx(
        metrics.accuracy_score(*pairs, sample_weight=data.weights)
    )
    assert report.confusion == pytest.approx(metrics.confusion_matrix(*pairs, **options))
    theirs = metrics.precision_recall_fscore_support(*pairs, **options, zero_division=np.nan)
    assert list(report.precision.values()) == pytest.approx(theirs[0], nan_ok=True)
    assert list(report.recall.values()) == pytest.approx(theirs[1], nan_ok=True)
    assert report.support == pytest.approx(dict(zip(classes, theirs[3], strict=True)))


@given(models_and_data("regression"))
def test_regression_figures_equal_scikit_learns(drawn):
    model, data = drawn
    report, pairs = pf.evaluate(model, data), (data.target, pf.predict(model, data))
    weights = {"sample_weight": data.weights}
    assert report.rmse == pytest.approx(metrics.root_mean_squared_error(*pairs, **weights))
    assert report.mae == pytest.approx(metrics.mean_absolute_error(*pairs, **weights))
    if np.ptp(data.target):
        assert report.r2 == pytest.approx(metrics.r2_score(*pairs, **weights))
    else:
        assert report.r2 == (report.rmse == 0)


@given(models_and_data("classification") | models_and_data("regression"), st.data())
def test_pooling_the_parts_gives_the_whole(drawn, draws):
    model, data = drawn
    parts = np.split(np.arange(len(data)), [draws.draw(st.integers(1, len(data) - 1))])
    whole, joined = pf.evaluate(model, data), [pf.evaluate(model, data.take(p)) for p in parts]
    figures = (
        ["accuracy", "confusion", "cost", "auc", "brier", "log_loss"]
        if data.schema.classes
        else ["rmse", "mae", "r2"]
    )
    for figure in ["n_rows", "weight", *figures]:
        expected = pytest.approx(getattr(whole, figure), nan_ok=True)
        assert getattr(pooled_report(joined), figure) == expected
    assert {whole, pickle.loads(pickle.dumps(whole))} == {pf.evaluate(model, data)}


def test_a_report_prints_its_tables_and_lists_a_new_label():
    report = pf.evaluate(pf.build(STUMP), {"y": list("abbc"), "x": [0, 0, 4, 4]})
    assert (report.classes, report.new_labels) == (("a", "b", "c"), ("c",))
    assert isnan(report.precision["c"])
    assert str(report).splitlines() == [
        "Predicting 'y' on 4 rows",
        "accuracy   0.5000",
        "auc        0.6111",
        "brier      1.0000",
        "log_loss  18.0218",
        "",
        "class  precision  recall      f1  support",
        "a         0.5000  1.0000  0.6667        1",
        "b         0.5000  0.5000  0.5000        2",
        "c              -  0.0000  0.0000        1",
        "",
        "actual \\ predicted  a  b  c",
        "a                   1  0  0",
        "b                   1  1  0",
        "c                   0  1  0",
        "",
        "Labels new to the model, counted as misses: 'c'",
    ]


def test_a_report_cannot_be_changed():
    report = pf.evaluate(pf.build(STUMP), STUMP)
    for each in (report, pickle.loads(pickle.dumps(report))):
        with pytest.raises(ValueError, match="read-only"):
            each.confusion[0, 0] = 5
    assert report != pf.evaluate(pf.build(STUMP), {"x": [3, 1], "y": ["a", "b"]})


def test_a_figure_of_the_other_task_says_what_there_is():
    numbers = {"x": [1, 3], "y": [0.5, 1.5]}
    with pytest.raises(AttributeError, match="it has rmse"):
        _ = pf.evaluate(pf.build(numbers), numbers).accuracy
    with pytest.raises(pf.SettingsError, match="it has accuracy"):
        _ = pf.evaluate(pf.build(STUMP), STUMP).rmse


def test_r2_stays_accurate_beside_a_large_offset():
    data = noisy_data(0, "regression")
    near, far = data, evolve(data, target=data.target + 1e9)
    scores = [pf.evaluate(pf.build(each, max_depth=2), each).r2 for each in (near, far)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)


@pytest.mark.parametrize(("count", "shows"), [(12, "#12"), (1000, "Commonest mistakes")])
def test_many_classes_print_briefly(count, shows):
    labels = [f"a long name {each}" for each in range(count)]
    tree = pf.build(pf.dataset({"x": range(count), "y": labels}, categorical="y"))
    report = pf.evaluate(tree, {"x": [1, *range(1, count)], "y": labels})
    assert report.confusion.shape == (count, count)
    assert report.accuracy == (count - 1) / count
    lines = str(report).splitlines()
    assert shows in str(report)
    assert len(lines) < 55
    assert max(map(len, lines)) <= 100


def test_a_label_spelled_another_way_is_refused():
    tree = pf.build(read_table("examples/user_knowledge_train"))
    with pytest.raises(pf.DataError, match=r"(?=.*Very Low)(?=.*very_low)"):
        pf.evaluate(tree, read_table("examples/user_knowledge_test"))


def test_the_model_comes_first():
    with pytest.raises(TypeError, match="evaluate takes a Tree, a Forest or a Boosted model first"):
        pf.evaluate(STUMP, pf.build(STUMP))


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    "learner",
    [compose_left(pf.build(), pf.prune(by=pf.MaxLeaves(4))), pf.build_forest(trees=3), pf.build],
)
def test_cross_validation_is_a_loop_over_folds(task, learner):
    data = noisy_data(0, task, weighted=True)
    result = pf.pipe(data, pf.cross_validate(learner=learner, k=3, seed=5))
    by_hand = [pf.evaluate(learner(train), test) for train, test in pf.folds(data, k=3, seed=5)]
    assert list(result.reports) == by_hand
    weights = [each.weight for each in by_hand]
    if task == "regression":
        squared = np.average([each.rmse**2 for each in by_hand], weights=weights)
        assert result.rmse == pytest.approx(squared**0.5)
    else:
        accuracies = [each.accuracy for each in by_hand]
        assert result.accuracy == pytest.approx(np.average(accuracies, weights=weights))
        assert (result.precision, result.recall) == (result.pooled.precision, result.pooled.recall)
    assert {result, pickle.loads(pickle.dumps(result))} == {result}
    assert str(result).splitlines()[-1].split()[:2] == ["pooled", "150"]


def test_a_category_or_class_in_one_fold_only_is_no_warning(recwarn):
    table = {"c": [*"pq" * 5, "rare"], "y": [*"ab" * 5, "lone"]}
    result = pf.cross_validate(table, learner=pf.build(categories="multiway"), k=3)
    assert (result.accuracy, result.pooled.new_labels, len(recwarn)) == (10 / 11, (), 0)


def test_a_learner_must_turn_data_into_a_model():
    data = noisy_data(0, "classification")
    with pytest.raises(pf.SettingsError, match="use evaluate"):
        pf.cross_validate(data, learner=pf.build(data))
    with pytest.raises(pf.SettingsError, match="returned int"):
        pf.cross_validate(data, learner=len)
    with pytest.raises(TypeError, match="learner"):
        pf.cross_validate(k=3)


def test_a_target_too_large_to_square_is_refused_as_in_training():
    with pytest.raises(pf.DataError, match="too large to square"):
        pf.evaluate(pf.build({"x": [1, 2], "y": [0.5, 1.5]}), {"x": [1], "y": [1e200]})


@pytest.mark.parametrize("rows", [50, 70_000])
def test_a_regressions_sums_are_exact_in_any_order(rows):
    random = np.random.default_rng(0)
    table = {"x": random.normal(size=rows), "y": random.lognormal(0, 9, rows)}
    data = pf.dataset(table, weights=10.0 ** random.uniform(-12, 12, rows))
    tree = pf.build(data.take(np.arange(20)))
    report = pf.evaluate(tree, data)
    errors, total = np.abs(data.target - pf.predict(tree, data)), fsum(data.weights)
    assert (report.weight, report.mae) == (total, fsum(data.weights * errors) / total)
    assert report == pf.evaluate(tree, data.take(random.permutation(rows)))
