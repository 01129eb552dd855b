import pickle

import pandas as pd
import pytest
from hypothesis import given

import pureforest as pf
from pureforest import strategies
from tests.reading.specimens import (
    FRUIT,
    ODD,
    branch,
    deep,
    grown,
    leaf,
    named,
    predictions,
    with_rows,
)

pytestmark = pytest.mark.filterwarnings("ignore::pureforest.errors.DataWarning")


def agree(tree, rows):
    rules = pf.rules(tree)
    assert len(rules) == tree.n_leaves
    matched = [[rule.prediction for rule in rules if rule.matches(row)] for row in rows]
    assert matched == [[each] for each in predictions(tree, rows)]


@given(with_rows(strategies.trees()))
def test_each_row_matches_one_rule_and_that_equals_predict(case):
    agree(*case)


@given(strategies.trees())
def test_rules_follow_the_leaves_and_name_each_feature_once(tree):
    leaves = [node for node in pf.walk(tree) if isinstance(node, pf.Leaf)]
    for rule, node in zip(pf.rules(tree), leaves, strict=True):
        assert rule.summary == node.summary == tree.nodes[rule.leaf].summary
        assert len({each.feature for each in rule.conditions}) == len(rule.conditions)


def test_printed_thresholds_select_the_rows_that_the_tree_does():
    xs = [0.001, 0.002, 0.003]
    for rule, own in zip(pf.rules(grown({"x": xs, "y": [0, 1, 0]})), xs, strict=True):
        printed = str(rule).removeprefix("If ").split(",")[0]
        assert [x for x in xs if eval(printed, {"x": x})] == [own]


def test_a_missing_cell_takes_its_learned_route():
    first, second = pf.rules(grown({"x": [1, None, 8, 9], "y": [0, 0, 1, 1]}))
    assert str(first) == "If x <= 4.5 or missing, then y is 0 (support 2, confidence 100%)."
    assert (first.matches({"x": None}), second.matches({"x": None})) == (True, False)


def test_only_a_column_with_gaps_is_said_to_be_missing():
    table = {"x": [1, None, 8, 9, 1], "c": list("aaaab"), "y": [0, 0, 1, 1, 2]}
    tree = pf.from_json(pf.to_json(grown(table)))
    texts = pf.rules(tree).to_table()["conditions"]
    assert texts == [
        "(x <= 4.5 or missing) and (c == a or unseen)",
        "(x <= 4.5 or missing) and c == b",
        "x > 4.5",
    ]
    assert [each.rule for each in pf.segments(tree, table)] == texts
    agree(tree, [{"x": 1, "c": None}])


def test_gaps_in_the_rows_that_are_counted_are_named_too():
    tree, gappy = grown({"x": [1, 2, 9], "y": [0, 0, 1]}), {"x": [1, None, 9], "y": [0, 0, 1]}
    assert pf.rules(tree).to_table()["conditions"][0] == "x <= 5.5"
    assert pf.rules(pf.refit(tree, gappy)).to_table()["conditions"][0] == "x <= 5.5 or missing"
    assert pf.segments(tree, gappy)[0].rule == "x <= 5.5 or missing"


def test_only_categories_that_can_reach_the_leaf_are_named():
    schema = pf.Schema([pf.Feature("c", "category", "abcd")], "y", [0, 1])
    zero, one = leaf(schema, 0), leaf(schema, 1)
    inner = branch("c", pf.Groups([["a", "c"], ["b", "d"]]), zero, one)
    root = branch("c", pf.Groups([["a", "b"], ["c", "d"]], missing=1, otherwise=1), inner, one)
    assert pf.rules(pf.Tree.from_root(schema, root)).to_table()["conditions"] == [
        "c == a",
        "c == b",
        "c in {c, d} or unseen or missing",
    ]


def test_rules_make_a_table_and_are_values():
    rules = pf.rules(grown(FRUIT))
    table = pd.DataFrame(rules.to_table())
    assert table["prediction"].tolist() == ["Grape", "Apple", "Apple"]
    assert (table["support"].tolist(), table["confidence"].tolist()) == ([2, 1, 2], [1, 1, 0.5])
    copy = pickle.loads(pickle.dumps(rules))
    assert (copy, hash(copy), str(copy)) == (rules, hash(rules), str(rules))


def test_a_single_leaf_of_regression():
    (rule,) = pf.rules(pf.build(pf.dataset({"x": [1, 1], "y": [0.5, 1.5]})))
    assert (str(rule), rule.confidence) == ("For any row, y is 1 (support 2, sd 0.5).", None)


@pytest.mark.parametrize("text", ODD)
def test_odd_names(text):
    tree, rows = named(text)
    agree(tree, rows)
    assert len(str(pf.rules(tree)).splitlines()) == tree.n_leaves


def test_a_deep_tree():
    agree(deep(), [{"x": x} for x in (0, 601, 1199, None)])
    assert {len(rule.conditions) for rule in pf.rules(deep())} == {1}
