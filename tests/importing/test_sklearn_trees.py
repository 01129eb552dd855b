from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import pureforest as pf
from pureforest.sklearn import from_sklearn

LARGEST = float(np.finfo(np.float32).max)
ESTIMATORS = [
    tree.DecisionTreeClassifier(),
    tree.DecisionTreeClassifier(criterion="log_loss", class_weight="balanced", max_depth=4),
    tree.DecisionTreeClassifier(max_leaf_nodes=9, class_weight={0: 0.1, 1: 0.7, 2: 0.3}),
    tree.DecisionTreeClassifier(ccp_alpha=0.01),
    tree.ExtraTreeClassifier(min_samples_leaf=2),
    tree.DecisionTreeRegressor(),
    tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=4),
    tree.DecisionTreeRegressor(criterion="poisson", max_depth=4),
    tree.DecisionTreeRegressor(monotonic_cst=[1, 0, -1]),
    tree.ExtraTreeRegressor(),
    ensemble.RandomForestClassifier(4),
    ensemble.RandomForestClassifier(6, min_samples_leaf=3),
    ensemble.RandomForestClassifier(4, class_weight="balanced_subsample"),
    ensemble.ExtraTreesClassifier(4, max_depth=5, class_weight="balanced"),
    ensemble.RandomForestRegressor(3, max_depth=6),
    ensemble.ExtraTreesRegressor(3, max_depth=6),
]


def rows_around_thresholds(fitted, X):
    """For each split, a row that reaches it, with cells on both sides of each rounding edge."""
    rows = [X]
    for member in getattr(fitted, "estimators_", [fitted]):
        source, reached = member.tree_, member.decision_path(X).toarray()
        for node in np.flatnonzero(source.children_left > 0):
            single = np.float32(np.clip(source.threshold[node], -LARGEST, LARGEST))
            singles = np.float64([np.nextafter(single, end) for end in (-LARGEST, single, LARGEST)])
            edges = np.array([*singles, *(singles[1:] + singles[:-1]) / 2, source.threshold[node]])
            cells = np.concatenate([edges, *(np.nextafter(edges, end) for end in (-1e300, 1e300))])
            probes = np.tile(X[reached[:, node].argmax()], (len(cells) + 1, 1))
            probes[:, source.feature[node]] = [*cells.clip(-LARGEST, LARGEST), np.nan]
            rows.append(probes)
    return np.concatenate(rows)


def assert_predicts_the_same(fitted, X):
    model = from_sklearn(fitted)
    with np.errstate(over="ignore", invalid="ignore"):  # scikit-learn adds up the cells.
        rows = rows_around_thresholds(fitted, X)
        if not fitted.__sklearn_tags__().input_tags.allow_nan:
            rows = rows[~np.isnan(rows).any(axis=1)]
        assert np.array_equal(pf.predict(model, rows), fitted.predict(rows))
        if is_classifier(fitted):
            shares = fitted.predict_proba(rows)
            assert np.array_equal(pf.probabilities(model, rows), shares.clip(0, 1))
    assert pf.audit(model) == ()
    assert pf.from_json(pf.to_json(model)) == model


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_row_gets_the_same_answer(estimator, weighted):
    random = np.random.default_rng(weighted)
    X = random.normal(size=(150, 3)) * [1, 1e-4, 1e9]
    y = (X[:, 0] > 0) + random.integers(0, 2, 150)
    if estimator.__sklearn_tags__().input_tags.allow_nan and estimator.monotonic_cst is None:
        X[(random.random(150) < 0.5) & (y == 2), 1] = np.nan
    y = y if is_classifier(estimator) else y + random.random(150)
    weights = random.choice([0, 0.1, 0.3, 2], 150) if weighted else None
    fitted = clone(estimator).set_params(random_state=0).fit(X, y, sample_weight=weights)
    assert_predicts_the_same(fitted, X)


@given(
    st.lists(
        st.tuples(st.floats(width=32, allow_infinity=False), st.integers(0, 2)),
        min_size=2,
        max_size=12,
    ),
    st.sampled_from([tree.DecisionTreeClassifier, tree.ExtraTreeClassifier]),
)
def test_any_float32_cells(pairs, kind):
    X, y = np.array(pairs)[:, :1], np.array(pairs)[:, 1]
    with np.errstate(over="ignore", invalid="ignore"):
        fitted = kind(random_state=0).fit(X, y)
    assert_predicts_the_same(fitted, X)


def test_clipped_leaves_of_a_monotone_classifier():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(150, 2)), random.integers(0, 2, 150)
    fitted = tree.DecisionTreeClassifier(monotonic_cst=[1, 0], random_state=0).fit(X, y)
    assert_predicts_the_same(fitted, X)


def test_an_infinite_threshold_becomes_a_question_of_presence():
    fitted = tree.DecisionTreeClassifier().fit([[7], [7], [np.nan], [np.nan]], [0, 0, 1, 1])
    assert fitted.tree_.threshold[0] == np.inf
    assert from_sklearn(fitted).root.split.question == pf.Question("x0", pf.Present())


def test_ties_and_narrow_wins_go_the_same_way():
    for weight in np.random.default_rng(0).random(40):
        for other in (weight, np.nextafter(weight, 2)):
            weights = [weight, other, weight / 3]
            fitted = tree.DecisionTreeClassifier().fit([[0]] * 3, list("abc"), weights)
            assert pf.classify_one(from_sklearn(fitted), [0]) == fitted.predict([[0]])[0]


def test_counts_names_and_labels_carry_over():
    X = pd.DataFrame({"y": [1, 1, 3, 3, 3], "size": [5, 5, 5, 5, 5]})
    fitted = tree.DecisionTreeClassifier().fit(X, [False, False, False, True, True])
    model = from_sklearn(fitted)
    assert (model.schema.names, model.schema.target, model.settings) == (("y", "size"), "y_", None)
    assert [node.summary.weights for node in model.nodes] == [(3, 2), (2, 0), (1, 2)]
    assert [node.impurity for node in model.nodes] == pytest.approx(fitted.tree_.impurity)
    assert pf.classify_one(model, {"y": 3}) is True
    renamed = from_sklearn(fitted, feature_names=["a", "b"], target="ripe").schema
    assert renamed.columns == ("a", "b", "ripe")


@pytest.mark.parametrize("kind", [tree.DecisionTreeClassifier, tree.DecisionTreeRegressor])
def test_pruning_a_converted_tree_equals_refitting_with_ccp_alpha(kind):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 2)), random.integers(0, 3, 200)
    model = from_sklearn(kind(random_state=0).fit(X, y))
    pruned = pf.prune(model, by=pf.CostComplexity(0.0071, risk="impurity"))
    refitted = kind(random_state=0, ccp_alpha=0.0071).fit(X, y)
    assert 1 < pruned.n_leaves == refitted.get_n_leaves() < model.n_leaves
    assert pf.predict(pruned, X) == pytest.approx(refitted.predict(X))


def test_a_poisson_tree_keeps_its_deviance():
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(200, 2)), random.poisson(3, 200), random.random(200)
    kind = partial(tree.DecisionTreeRegressor, criterion="poisson", max_depth=5, random_state=0)
    fitted = kind().fit(X, y, weights)
    model = from_sklearn(fitted)
    assert model.criterion == "poisson"
    assert sorted(model.table.impurity) == pytest.approx(sorted(fitted.tree_.impurity))
    pruned = pf.prune(model, by=pf.CostComplexity(0.01, risk="impurity"))
    refitted = kind(ccp_alpha=0.01).fit(X, y, weights)
    assert 1 < pruned.n_leaves == refitted.get_n_leaves() < model.n_leaves


def test_a_deep_tree():
    X, y = np.arange(1200.0)[:, None], np.arange(1200) % 2
    model = from_sklearn(tree.DecisionTreeClassifier().fit(X, y))
    assert model.depth == 1199
    assert np.array_equal(pf.classify(model, X), y)


def test_refusals():
    X, y = [[0], [1]], [0, 1]
    with pytest.raises(pf.SettingsError, match="2 outputs"):
        from_sklearn(tree.DecisionTreeRegressor().fit(X, [[0, 1], [1, 0]]))
    with pytest.raises(NotFittedError):
        from_sklearn(ensemble.RandomForestClassifier())
    for other in (ensemble.AdaBoostRegressor(), make_pipeline(tree.ExtraTreeRegressor())):
        with pytest.raises(TypeError, match=type(other).__name__):
            from_sklearn(other.fit(X, y))
    with pytest.raises(pf.SettingsError, match="feature_names"):
        from_sklearn(tree.DecisionTreeClassifier().fit(X, y), feature_names=["a", "b"])


def test_an_entropy_tree_stays_one_when_it_is_saved_and_refitted():
    x, y = np.arange(12.0)[:, None], np.arange(12) % 5 > 1
    model = from_sklearn(tree.DecisionTreeClassifier(criterion="log_loss", max_depth=2).fit(x, y))
    refitted = pf.refit(pf.from_json(pf.to_json(model)), {"x0": x[:, 0], "y": y})
    assert refitted.table.impurity == pytest.approx(model.table.impurity)
