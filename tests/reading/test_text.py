import tracemalloc
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.reading import outline
from tests.public_data import read_table
from tests.reading.specimens import FRUIT, ODD, deep, grown, hidden_leaves, named, stump
from tests.serialization.examples import chain_of


def node_lines(tree, **options):
    return [line for line in pf.to_text(tree, **options).splitlines() if line.endswith("]")]


@given(tree=strategies.trees(), depth=st.integers(0, 4))
def test_the_top_of_a_tree_reads_the_same_when_the_rest_is_cut_off_first(tree, depth):
    whole = pf.to_text(tree, max_depth=depth), pf.to_dot(tree, max_depth=depth)
    with patch.object(outline, "_WORTH_CUTTING", 0):
        assert (pf.to_text(tree, max_depth=depth), pf.to_dot(tree, max_depth=depth)) == whole


def test_the_fruit_tree():
    assert pf.to_text(grown(FRUIT)).splitlines() == [
        "Is diameter <= 2?  [gini 0.64, gain 0.3733, n=5; "
        "Apple: 2 (40%), Grape: 2 (40%), Lemon: 1 (20%)]",
        "|-- yes: Grape  [gini 0, n=2; Grape: 2 (100%)]",
        "`-- no: Is color == Green?  [gini 0.4444, gain 0.1111, n=3; "
        "Apple: 2 (67%), Lemon: 1 (33%)]",
        "    |-- yes: Apple  [gini 0, n=1; Apple: 1 (100%)]",
        "    `-- no: Apple  [gini 0.5, n=2; Apple: 1 (50%), Lemon: 1 (50%)]",
        "Where no answer names them, missing cells and new categories take the answer with most "
        "training rows.",
    ]


def test_the_iris_dictionary():
    tree = pf.build(pf.dataset(read_table("examples/iris_train")), criterion="entropy", max_depth=3)
    lengths = {"petal_length <= 4.95": ["Iris-versicolor", "Iris-virginica"]}
    assert pf.to_dict(pf.prune(tree)) == {
        "petal_width <= 0.8": ["Iris-setosa", {"petal_width <= 1.65": [lengths, "Iris-virginica"]}]
    }


def test_a_dictionary_for_each_kind_of_question():
    color = pf.Feature("c", "category", "abcd")
    assert pf.to_dict(stump(color, pf.Groups(["a", "b"]))) == {"c == a": ["low", "high"]}
    assert pf.to_dict(stump(color, pf.Present(), [1, 2])) == {"c present": [1, 2]}
    assert pf.to_dict(stump(color, pf.Groups([["a", "b"], "c"]), [1, 2])) == {"c in {a, b}": [1, 2]}
    multiway = stump(color, pf.Groups([["a", "d"], "b", "c"]), [1, 2, 3])
    assert pf.to_dict(multiway) == {"c": {"a": 1, "d": 1, "b": 2, "c": 3}}
    assert pf.to_dict(grown({"x": [1], "y": [True]})) is True


def test_the_text_says_where_missing_cells_go():
    _, first, second = pf.to_text(grown({"x": [1, None, 8, 9], "y": [0, 0, 1, 1]})).splitlines()
    assert first.startswith("|-- yes or missing: 0")
    assert second.startswith("`-- no: 1")


@given(strategies.trees())
def test_each_node_has_a_line(tree):
    lines = node_lines(tree)
    for line, node in zip(lines, pf.walk(tree), strict=True):
        assert isinstance(node, pf.Leaf) or str(node.split.question) in line


@given(strategies.trees(), st.integers(0, 3))
def test_folds_account_for_every_leaf(tree, depth):
    text = pf.to_text(tree, max_depth=depth)
    whole = sum(
        "gain" not in line and "hidden" not in line for line in node_lines(tree, max_depth=depth)
    )
    assert whole + hidden_leaves(text) == tree.n_leaves


def test_large_means_keep_the_digits_that_differ():
    table = {"x": [1, 1, 2, 2], "y": [1e9 + each for each in (0.1, 0.2, 0.7, 0.8)]}
    text = pf.to_text(pf.build(pf.dataset(table)))
    assert "1000000000.15 " in text
    assert "1000000000.75 " in text


def test_many_classes_are_summed_up():
    text = pf.to_text(grown({"x": [0] * 31, "y": [*range(30), 29]}))
    assert text.endswith("29: 2 (6%), 20 more]")


@pytest.mark.parametrize("text", ODD)
def test_odd_names_keep_to_their_line(text):
    tree, _ = named(text)
    assert len(node_lines(tree)) == tree.n_nodes
    assert text.replace("\n", "\\n") in pf.to_text(tree)


def test_a_deep_tree():
    assert len(node_lines(deep())) == 2399
    nested, depth = pf.to_dict(deep()), 0
    while isinstance(nested, dict):
        (answers,) = nested.values()
        nested, depth = max(answers, key=lambda each: isinstance(each, dict)), depth + 1
    assert depth == 1199


@pytest.mark.parametrize("name", ["to_text", "to_dict", "rules", "to_dot", "plot"])
def test_verbs_for_single_trees_say_so(name):
    with pytest.raises(pf.SettingsError, match=f"{name} takes a single Tree"):
        getattr(pf, name)(pf.Forest([grown(FRUIT)]))


@pytest.mark.parametrize("name", ["to_text", "to_html", "to_dot", "plot"])
def test_a_bad_depth_is_refused(name):
    with pytest.raises(pf.SettingsError, match="max_depth"):
        getattr(pf, name)(grown(FRUIT), max_depth=-1)


@pytest.mark.parametrize(("depth", "classes"), [(10_000, "ab"), (2_000, ""), (1_000, range(300))])
def test_the_text_of_a_chain_grows_as_its_length(depth, classes):
    questions = [pf.Question("x", pf.AtMost(at)) for at in range(depth)]
    tree = chain_of(pf.Schema([pf.Feature("x")], "y", list(classes)), questions)
    tracemalloc.start()
    lines = node_lines(tree)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(lines) == tree.n_nodes
    assert peak < (3000 + 8 * len(classes)) * tree.n_nodes
    assert lines[200].startswith("    " * 99 + "`-- no")
    assert lines[-1].startswith("    " * 100 + f"(depth {depth}) `-- no")
