from datetime import date
from math import nextafter

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.records.unfolding import flat_question
from tests.verification.exhaustive import meets, predicted, summary_of, wheres
from tests.verification.handmade import COLOR, tree_of

SEARCH = settings(derandomize=True, max_examples=500)
TREE = tree_of(["x", COLOR], ("x", pf.AtMost(0.123), "no", "yes"))


def least(strategy, condition):
    return find(strategy, condition, settings=SEARCH)


@given(strategies.trees())
def test_trees_are_valid(tree):
    assert pf.audit(tree) == ()
    assert pf.Tree.from_root(tree.schema, tree.root) == tree


@given(strategies.trees(task="regression", max_depth=2, max_leaves=st.integers(1, 3)))
def test_keywords_take_a_value_or_a_strategy(tree):
    assert (tree.schema.task, tree.depth <= 2, tree.n_leaves <= 3) == ("regression", True, True)


@given(strategies.datasets(n_rows=7, missing=False, weighted=False))
def test_datasets_follow_their_keywords(data):
    assert data.weights.tolist() == [1] * 7
    assert not any(np.isnan(data.columns.values(each)).any() for each in range(len(data.columns)))


@given(strategies.schemas(), st.data())
def test_questions_fit_their_schema(schema, data):
    question = data.draw(strategies.questions(schema))
    assert flat_question(schema, question).arity == question.cut.arity


@given(strategies.trees(), st.data())
def test_rows_are_real_and_stay_inside_where(tree, data):
    where = data.draw(wheres(tree))
    row = data.draw(strategies.rows(tree, where=where))
    assert tuple(row) == tree.schema.names
    assert meets(row, where)
    assert predicted(tree, row) == summary_of(tree, row).prediction


@given(strategies.rows(pf.Forest([TREE, TREE]), missing=False, unseen=False))
def test_rows_can_do_without_missing_and_unseen_cells(row):
    assert row["x"] is not None
    assert row["color"] in COLOR.categories


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("x", 0.123),
        ("x", nextafter(0.123, 1)),
        ("x", nextafter(0.123, 0)),
        ("x", None),
        ("color", "unseen"),
    ],
)
def test_rows_favour_the_awkward_cells(name, cell):
    assert least(strategies.rows(TREE), lambda row: row[name] == cell)[name] == cell


def test_a_slip_in_where_is_an_error():
    with pytest.raises(pf.SettingsError, match="no bound"):
        least(strategies.rows(TREE, where={"x": pf.Between(date(2020, 1, 1))}), bool)


def test_examples_shrink_to_the_least():
    assert least(strategies.trees(), lambda tree: tree.depth > 1).n_leaves == 3
    tree = least(strategies.trees(), lambda tree: tree.depth > 0)
    assert (tree.n_leaves, tree.schema.features) == (2, (pf.Feature("x0"),))
    data = least(strategies.datasets(), lambda data: len(set(data.target)) > 1)
    assert (len(data), data.schema.features) == (2, (pf.Feature("x0"),))


@given(strategies.models(), st.data())
def test_models_are_valid_and_take_their_rows(model, data):
    assert pf.audit(model) == ()
    answer = predicted(model, data.draw(strategies.rows(model)))
    assert answer in model.schema.classes if model.schema.classes else np.isfinite(answer)


@pytest.mark.parametrize(
    "condition",
    [
        lambda model: isinstance(model, pf.Tree) and model.root.estimate is not None,
        lambda model: isinstance(model, pf.Forest) and isinstance(model.decision, pf.Costs),
        lambda model: isinstance(model, pf.Boosted) and isinstance(model.decision, pf.Threshold),
    ],
)
def test_models_are_of_every_kind(condition):
    # The search ends at its first find, after about 80 draws; 500 can all miss.
    unshrunk = settings(SEARCH, phases=[Phase.generate], max_examples=5000)
    models = strategies.models(task="classification")
    assert condition(find(models, condition, settings=unshrunk))
