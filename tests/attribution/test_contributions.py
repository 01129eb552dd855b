"""Contributions are Shapley values: by their definition, by other libraries, and at any depth."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.attribution import shapley
from pureforest.runtime import compiling
from pureforest.sklearn import from_sklearn
from tests.attribution.exact import by_polynomials, over_all_subsets

pytestmark = pytest.mark.filterwarnings("ignore::pureforest.errors.DataWarning")


def untidy(n_rows=400):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(n_rows, 4)).round(2), columns=list("abcd"))
    table["town"] = pd.Categorical(random.choice(list("pqrst"), n_rows))
    signal = table.a * table.b + table.c + table.town.isin(["p", "s"]) + random.normal(size=n_rows)
    table.loc[random.random(n_rows) < 0.2, "a"] = np.nan
    return table, signal


def chain(depth, n_features):
    """Each question peels off one leaf. The features take turns."""
    random, names = np.random.default_rng(depth), [f"x{each}" for each in range(n_features)]

    def leaf(level):
        mean = random.random() if level % 10 == 0 else 0.0  # Keeps the fractions quick.
        return pf.Leaf(pf.Moments(int(random.integers(1, 30)), mean, 0), 0)

    node = leaf(0)
    for level in reversed(range(depth)):
        question, end = pf.Question(names[level % n_features], pf.AtMost(level)), leaf(level)
        summary = pf.Moments(node.summary.weight + end.summary.weight, 0, 0)
        node = pf.Branch(pf.Split(question, 0), [end, node], summary, 0)
    return pf.Tree.from_root(pf.Schema(map(pf.Feature, names), "y"), node)


@given(strategies.models(), st.data())
def test_contributions_are_the_shapley_values_over_all_subsets(model, data):
    rows = data.draw(st.lists(strategies.rows(model), min_size=1, max_size=2))
    classes = model.schema.classes
    position = data.draw(st.integers(0, max(len(classes) - 1, 0)))
    found = pf.contributions(model, rows, label=classes[position] if classes else None)
    for row, values in zip(rows, found.values, strict=True):
        base, exact = over_all_subsets(model, row, position)
        error = 1e-12 * max(1, abs(base), *map(abs, exact))
        assert [found.base, *values] == pytest.approx([base, *exact], rel=0, abs=error)
    assert found.data.shape == found.values.shape


@pytest.mark.parametrize(("depth", "n_features"), [(150, 150), (150, 41), (5, 3)])
def test_a_deep_tree_is_within_1e_12_of_exact_fractions(depth, n_features):
    tree, random = chain(depth, n_features), np.random.default_rng(1)
    cells = np.where(random.random((2, n_features)) < [[0], [0.1]], depth / 2, depth)
    rows = pd.DataFrame(cells, columns=tree.schema.names).to_dict("records")
    for row, values in zip(rows, pf.contributions(tree, rows).values, strict=True):
        exact = by_polynomials(tree, row, 0)
        assert values == pytest.approx(exact, rel=0, abs=1e-12)
        assert depth > 5 or exact == over_all_subsets(tree, row, 0)[1]


@pytest.mark.parametrize("orders", [8, 100])
def test_uneven_weights_cost_no_precision(orders):
    random = np.random.default_rng(orders)
    cells, weights = random.random((40, 3)), 10.0 ** random.uniform(-orders, orders, 40)
    tree = pf.build(pf.dataset(cells, target=random.random(40), weights=weights))
    rows = pd.DataFrame(cells[:8], columns=tree.schema.names).to_dict("records")
    assert tree.n_leaves > 10
    for row, values in zip(rows, pf.contributions(tree, rows).values, strict=True):
        assert values == pytest.approx(by_polynomials(tree, row, 0), rel=0, abs=1e-12)


@pytest.mark.parametrize("n_features", [1, 1200])
def test_contributions_add_up_at_any_depth(n_features):
    tree = chain(1200, n_features)
    rows = np.repeat([[-1.0], [600], [1200], [np.nan]], n_features, axis=1)
    found = pf.contributions(tree, rows)
    assert found.values.sum(1) + found.base == pytest.approx(pf.predict(tree, rows), 0, 1e-12)


def test_contributions_equal_shap():
    import shap
    from sklearn.ensemble import RandomForestClassifier

    table, signal = untidy()
    cells = table.drop(columns="town")
    fitted = RandomForestClassifier(5, max_depth=6, random_state=0).fit(cells, signal // 2 % 3)
    peer = shap.TreeExplainer(fitted)(cells)
    for at, label in enumerate(fitted.classes_):
        ours = pf.contributions(from_sklearn(fitted), cells, label=label).to_shap()
        np.testing.assert_allclose(ours.values, peer.values[:, :, at], rtol=0, atol=1e-12)
        np.testing.assert_allclose(ours.base_values, peer.base_values[:, at], rtol=0, atol=1e-12)
        np.testing.assert_array_equal(ours.data, peer.data)
        assert ours.feature_names == peer.feature_names


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_contributions_equal_xgboost(classes):
    import xgboost

    table, signal = untidy()
    learner = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    fitted = learner(n_estimators=8, max_depth=4, enable_categorical=True, n_jobs=1)
    fitted.fit(table, pd.qcut(signal, classes, labels=False) if classes else signal)
    matrix = xgboost.DMatrix(table, enable_categorical=True)
    peer = fitted.get_booster().predict(matrix, pred_contribs=True)
    found = pf.contributions(pf.from_xgboost(fitted), table, label=2 if classes > 2 else None)
    ours = np.column_stack([found.values, np.full(len(table), found.base)])
    np.testing.assert_allclose(ours, peer[:, 2] if classes > 2 else peer, rtol=0, atol=1e-5)


def test_a_row_gets_the_same_bits_on_any_threads_in_any_batch_compiled_or_not(monkeypatch):
    table, signal = untidy()
    forest = pf.build_forest(table.assign(y=signal > 0), trees=4)
    monkeypatch.setattr(shapley, "_STEPS_WORTH_A_THREAD", 1)
    found = pf.contributions(forest, table, threads=1)
    shares = pf.probabilities(forest, table)[:, 1]
    assert found.values.sum(1) + found.base == pytest.approx(shares, 0, 1e-12)
    assert all(pf.contributions(forest, table, threads=each) == found for each in (2, 3, 7))
    assert pf.contributions(forest, table[200:201]) == found[200] != found[201]
    with ThreadPoolExecutor(4) as pool:
        singly = pool.map(lambda row: pf.contributions(forest, table[row : row + 1]), range(40))
    assert list(singly) == [found[row] for row in range(40)]
    monkeypatch.setattr(compiling.Kernel, "sized", lambda kernel, steps: kernel.source)
    assert pf.contributions(forest, table[:2]) == found[:2]


def test_the_table_is_taken_as_it_is():
    days = [date(2024, 1, day) for day in (1, 2, 3, 4)]
    columns = {"town": ["p", "q", "p", "q"], "day": days, "same": [7] * 4}
    data = pf.dataset({**columns, "y": [0.5, 4.5, 2.5, 6.5]})
    tree = pf.build(data)
    found = pf.contributions(tree, data)
    assert found == pf.contributions(tree, pd.DataFrame(columns)[["day", "town"]])
    assert found == pickle.loads(pickle.dumps(found))
    assert found.data[1].tolist() == ["q", days[1], 7]
    frame = pd.DataFrame(found.to_table())
    assert frame.loc[1].to_dict() == pytest.approx({"town": 2, "day": -1, "same": 0})
    odd = pf.contributions(tree, iter([{"town": "new", "day": None, "same": "junk"}]))
    assert odd.data.tolist() == [["new", None, None]]
    assert pf.contributions(tree, []).values.shape == (0, 3)


def test_the_class_is_that_of_interest_and_is_never_guessed():
    def label_for(labels, label=None, **options):
        tree = pf.build(pf.dataset({"x": range(len(labels)), "y": labels}, **options))
        return pf.contributions(tree, [[0]], label=label).label

    assert label_for(["yes", "no"]) == "yes"
    assert label_for(["a", "b"], positive="a") == "a"
    assert label_for([False, True], label=False) is False
    for labels, label, advice in [
        (["a", "b"], None, "needs label="),
        (["a", "b", "c"], None, "needs label="),
        (["a", "b"], "c", "no class 'c'"),
        ([0.5, 1.5], "a", "without label="),
    ]:
        with pytest.raises(pf.SettingsError, match=advice):
            label_for(labels, label)
