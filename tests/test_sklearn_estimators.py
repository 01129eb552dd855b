import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from attrs import evolve
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pureforest as pf
from pureforest.recipes.sizing import build_pruned
from pureforest.records.options import Growth
from pureforest.sklearn import ForestClassifier, ForestRegressor, TreeClassifier, TreeRegressor

random = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "color": random.choice(["red", "green", "blue"], 120),
        "size": np.where(random.random(120) < 0.1, np.nan, random.integers(0, 10, 120)),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 9, 120), "D"),
    }
)
ripe = (X["color"] == "red") | (X["size"] > 6)
LABELS = pd.Series(np.where(ripe, "ripe", "raw"), name="state")
NUMBERS = pd.Series(100 * ripe + random.integers(0, 20, 120), name="price")
WEIGHTS = random.integers(1, 4, 120)


def expected_failures(estimator):
    failures = {}
    if isinstance(estimator, ForestClassifier | ForestRegressor):
        reason = "A bootstrap sample draws a weighted row whole, but its repeats one by one."
        failures["check_sample_weight_equivalence_on_dense_data"] = reason
        failures["check_sample_weight_equivalence_on_sparse_data"] = reason
    return failures


@parametrize_with_checks(
    [TreeClassifier(), TreeRegressor(), ForestClassifier(trees=5), ForestRegressor(trees=5)],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "grow", "y"),
    [
        (TreeClassifier(), pf.build(), LABELS),
        (TreeRegressor(), pf.build(), NUMBERS),
        (ForestClassifier(), pf.build_forest(), LABELS),
        (
            ForestRegressor(
                trees=3, seed=4, max_features=None, max_leaves=5, guard_categories=False
            ),
            pf.build_forest(
                trees=3, seed=4, max_features=None, max_leaves=5, guard_categories=False
            ),
            NUMBERS,
        ),
        (
            TreeClassifier(
                criterion="entropy", class_weights={"raw": 3}, monotone={"size": 1}, positive="ripe"
            ),
            lambda data: pf.build(
                evolve(data, schema=evolve(data.schema, positive="ripe")),
                criterion="entropy",
                class_weights={"raw": 3},
                monotone={"size": 1},
            ),
            LABELS,
        ),
        (
            TreeRegressor(prune=pf.MaxLeaves(4)),
            lambda data: pf.prune(pf.build(data), by=pf.MaxLeaves(4)),
            NUMBERS,
        ),
        (TreeRegressor(learner="learn", seed=2), pf.learn(seed=2), NUMBERS),
        (
            TreeRegressor(learner="search", max_leaves=4, effort=0.1),
            pf.search(max_leaves=4, effort=0.1),
            NUMBERS,
        ),
        (TreeRegressor(prune="cv", seed=2), build_pruned(seed=2), NUMBERS),
        (TreeRegressor(prune="cv_one_se"), build_pruned(one_se=True), NUMBERS),
    ],
)
def test_an_estimator_holds_the_model_that_the_verbs_grow(estimator, grow, y):
    task = "classification" if y is LABELS else "regression"
    model = grow(pf.dataset(X, target=y, weights=WEIGHTS, task=task))
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(X, y, sample_weight=WEIGHTS)))
    assert fitted.model_ == model
    assert fitted.predict(X).tolist() == pf.predict(model, X).tolist()
    if y is LABELS:
        assert np.array_equal(fitted.predict_proba(X), pf.probabilities(model, X))


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor, ForestClassifier, ForestRegressor])
def test_every_option_of_growing_is_a_parameter(kind):
    assert kind().get_params().keys() >= Growth.__annotations__.keys()
    assert repr(kind(max_depth=2)) == f"{kind.__name__}(max_depth=2)"
    with pytest.raises(NotFittedError):
        kind().predict(X)


def test_grid_search_over_a_pipeline_with_text_columns():
    filling = make_column_transformer((SimpleImputer(), ["size"]), remainder="passthrough")
    grid = {
        "treeclassifier__max_depth": np.array([1, 3]),
        "treeclassifier__prune": [None, pf.CostComplexity(0.001)],
    }
    for output in ("default", "pandas"):
        pipeline = make_pipeline(filling.set_output(transform=output), TreeClassifier())
        search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, LABELS)
        assert search.best_params_["treeclassifier__max_depth"] == 3
        assert search.score(X, LABELS) == 1
    assert cross_val_score(ForestClassifier(trees=9), X, LABELS, scoring="roc_auc").min() > 0.9


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.set_axis([7, 3, 5], axis=1),
    ],
)
def test_any_table_serves(convert):
    fitted = TreeClassifier().fit(convert(X), LABELS.tolist())
    assert fitted.predict(convert(X)).tolist() == LABELS.tolist()
    assert fitted.feature_importances_.round(2).tolist() == (
        TreeClassifier().fit(X, LABELS).feature_importances_.round(2).tolist()
    )


def test_names_on_one_side_only_match_by_position():
    for fitted_on, asked in ((X, X.to_numpy()), (X.to_numpy(), X)):
        with pytest.warns(UserWarning, match="feature names"):
            assert TreeClassifier().fit(fitted_on, LABELS).score(asked, LABELS) == 1


@pytest.mark.parametrize(
    "y", [[500, 20], [True, False], ["2", "1"], np.float32([2, 1]), np.uint8([7, 3])]
)
def test_labels_come_back_as_they_were_given(y):
    fitted = TreeClassifier().fit([[0], [1]], y)
    assert fitted.classes_.tolist() == sorted(y)
    assert fitted.predict([[0], [1]]).tolist() == list(y)
    assert fitted.predict([[0]]).dtype == np.asarray(y).dtype


def test_importances_keep_a_place_for_a_column_that_was_left_out():
    table = X.assign(code=[f"row {number}" for number in range(120)])[["code", *X]]
    with pytest.warns(pf.DataWarning, match="code"):
        fitted = TreeClassifier().fit(table, LABELS)
    shares = pf.importances(fitted.model_)
    assert fitted.feature_importances_.tolist() == [0, *(shares[name] for name in X)]


def test_numbers_can_be_declared_categories():
    fitted = TreeClassifier(categorical=[0], max_depth=1).fit([[1], [2], [3]], ["a", "b", "a"])
    assert fitted.predict([[1], [2], [3]]).tolist() == ["a", "b", "a"]


@pytest.mark.parametrize(
    "option",
    [
        {"prune": 0.01},
        {"prune": "cv", "learner": "learn"},
        {"learner": "grow"},
        {"criterion": "gine"},
        {"max_depth": -1},
    ],
)
def test_a_bad_option_is_named_at_fit(option):
    estimator = TreeClassifier(**option)
    with pytest.raises(pf.SettingsError, match=next(iter(option))):
        estimator.fit(X, LABELS)


@pytest.mark.parametrize(
    ("foreign", "own"),
    [
        ("random_state", "seed="),
        ("n_estimators", "trees="),
        ("n_jobs", "threads="),
        ("class_weight", "class_weights="),
        ("max_leaf_nodes", "max_leaves="),
        ("ccp_alpha", "prune="),
    ],
)
@pytest.mark.parametrize("kind", [TreeClassifier, ForestRegressor])
def test_an_option_of_scikit_learn_names_its_counterpart(kind, foreign, own):
    with pytest.raises(TypeError, match=own):
        kind(**{foreign: 1})
    with pytest.raises(ValueError, match=own):
        kind().set_params(**{foreign: 1})


def test_a_subclass_may_take_such_an_option():
    class Seeded(TreeClassifier):
        def __init__(self, random_state=0):
            self.random_state = random_state

    assert clone(Seeded(random_state=1)).set_params(random_state=2).random_state == 2


@pytest.mark.parametrize("estimator", [TreeClassifier(), ForestClassifier(trees=3)])
@pytest.mark.parametrize(("y", "lacking"), [(LABELS, "rotten"), (ripe.astype(int), 2)])
def test_options_may_name_a_class_that_a_fold_lacks(estimator, y, lacking):
    weights = dict.fromkeys(y, 1) | {y[0]: 3}
    expected = clone(estimator).set_params(class_weights=weights).fit(X, y).model_
    options = {"class_weights": weights | {lacking: 30}, "positive": lacking}
    assert clone(estimator).set_params(**options).fit(X, y).model_ == expected


@pytest.mark.parametrize(("y", "misspelt"), [(LABELS, "Ripe"), (LABELS, 1), (ripe, "1")])
def test_a_misspelt_class_is_still_refused(y, misspelt):
    for options in ({"class_weights": {misspelt: 2}}, {"positive": misspelt}):
        with pytest.raises(pf.SettingsError, match="not a class"):
            TreeClassifier(**options).fit(X, y)


@pytest.mark.parametrize("weights", [{"rpie": 3}, {"raw": 1, "rpie": 3}])
def test_an_unknown_label_is_refused_while_a_class_has_no_weight(weights):
    with pytest.raises(pf.SettingsError, match="Did you mean 'ripe'"):
        TreeClassifier(class_weights=weights).fit(X, LABELS)


@pytest.mark.parametrize("weights", [None, {"raw": 1, "ripe": 2}])
def test_a_misspelt_positive_class_is_refused(weights):
    with pytest.raises(pf.SettingsError, match=r"positive names 'rpie'.*Did you mean 'ripe'"):
        TreeClassifier(positive="rpie", class_weights=weights).fit(X, LABELS)


def test_a_fold_may_lack_the_rare_one_of_two_classes():
    fitted = TreeClassifier(class_weights={"fraud": 30}, positive="fraud")
    fitted.fit([[1], [2]], ["fine", "fine"])
    assert fitted.predict([[3]]).tolist() == ["fine"]


NOISY = LABELS.where(np.arange(120) % 5 > 0, "raw")


@pytest.mark.parametrize("estimator", [TreeClassifier(), ForestClassifier(trees=3)])
@pytest.mark.parametrize("rule", [pf.Threshold("raw", 0.05), pf.Costs({("raw", "ripe"): 19})])
def test_a_decision_changes_the_labels_and_no_share(estimator, rule):
    plain = clone(estimator).set_params(max_depth=2).fit(X, NOISY)
    decided = clone(clone(plain).set_params(decision=rule)).fit(X, NOISY)
    shares = plain.predict_proba(X)
    assert decided.model_ == pf.decide(plain.model_, by=rule)
    assert np.array_equal(decided.predict_proba(X), shares)
    assert np.array_equal(decided.predict(X) == "raw", shares[:, 0] >= 0.05)
    assert np.any(decided.predict(X) != plain.predict(X))


@pytest.mark.parametrize("container", [dict, pf.Costs])
def test_costs_steer_the_tree_and_leave_the_shares_true(container):
    costs = {("raw", "ripe"): 19}
    fitted = TreeClassifier(max_depth=2, costs=container(costs)).fit(X, NOISY)
    assert fitted.model_ == pf.build(pf.dataset(X, target=NOISY), max_depth=2, costs=costs)
    assert fitted.predict_proba(X)[:, 0].mean() == pytest.approx((NOISY == "raw").mean())
    assert np.array_equal(fitted.predict(X) == "raw", fitted.predict_proba(X)[:, 0] >= 0.05)


def test_costs_and_decisions_may_name_a_class_that_a_fold_lacks():
    costs = {("raw", "ripe"): 3}
    expected = TreeClassifier(costs=costs).fit(X, LABELS).model_
    assert TreeClassifier(costs=costs | {("rotten", "ripe"): 9}).fit(X, LABELS).model_ == expected
    options = {"costs": costs | {("rotten", "ripe"): 9}, "decision": pf.Threshold("rotten", 0.1)}
    assert TreeClassifier(**options).fit(X, LABELS).model_ == expected
    lone = TreeClassifier(decision=pf.Threshold("fraud", 0.1)).fit([[1], [2]], ["fine", "fine"])
    assert lone.predict([[3]]).tolist() == ["fine"]


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (TreeClassifier(decision=0.2), LABELS, "decision must be"),
        (TreeClassifier(decision=pf.Threshold("Ripe", 0.2)), LABELS, "no class 'Ripe'"),
        (TreeClassifier(decision=pf.Threshold("rpie", 0.2)), LABELS, "Did you mean 'ripe'"),
        (TreeClassifier(costs={("rpie", "raw"): 2}), LABELS, "Did you mean 'ripe'"),
        (TreeClassifier(costs={("Ripe", "raw"): 2}), LABELS, "no class 'Ripe'"),
        (TreeRegressor(decision=pf.Threshold(1, 0.2)), NUMBERS, "regression target"),
    ],
)
def test_a_bad_decision_is_refused(estimator, y, message):
    with pytest.raises(pf.SettingsError, match=message):
        estimator.fit(X, y)


def test_positive_reaches_the_model():
    assert TreeClassifier(positive="raw").fit(X, LABELS).model_.schema.positive == "raw"


@pytest.mark.parametrize("container", [pd.Series, lambda y: y])
@pytest.mark.parametrize("levels", [["low", "high"], ["low", "mid", "high"], [3, 1, 2]])
def test_an_ordered_target_has_sorted_classes_for_the_scorers(levels, container):
    x = np.arange(60)[:, None] % len(levels)
    y = container(pd.Categorical.from_codes(x[:, 0], levels, ordered=True))
    fitted = TreeClassifier().fit(x, y)
    assert list(fitted.model_.schema.classes) == levels
    assert fitted.classes_.tolist() == sorted(levels)
    assert fitted.predict(x).tolist() == list(y)
    assert fitted.classes_[fitted.predict_proba(x).argmax(axis=1)].tolist() == list(y)
    assert get_scorer("roc_auc_ovr")(fitted, x, y) == 1


@pytest.mark.parametrize("dtype", [float, int, str])
def test_masked_cells_are_missing(dtype):
    x = np.ma.array(np.ones((20, 1), dtype), mask=np.arange(20) % 2)
    y = np.arange(20) % 2
    assert TreeClassifier().fit(x, y).predict(x).tolist() == y.tolist()
    with pytest.raises(pf.DataError, match="needs a label"):
        TreeClassifier().fit(x, np.ma.array(y, mask=y))
    with pytest.raises(pf.DataError, match="needs a weight"):
        TreeClassifier().fit(x, y, np.ma.array(y + 1, mask=y))
