import copy
import pickle
from collections import defaultdict, namedtuple
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.prediction.paths import path_of
from pureforest.tables.matching.rows import encode_row
from tests.prediction.walking import leaf_of, outcome

ODD_CELLS = [None, pd.NA, True, "2", "?", "", "nan", b"a", 2**53 + 1, 10**400, Fraction(3, 10), [1]]
ODD_CELLS += [Decimal("0.3"), np.float32(0.3), np.int8(2), np.datetime64(1, "ns"), date.min, 1j]


def assert_agrees_with_a_batch(model, row):
    single = outcome(lambda: pf.predict_one(model, row))
    assert single == outcome(lambda: pf.predict(model, [row]).tolist()[0])


@st.composite
def models(draw):
    schema = draw(strategies.schemas() | strategies.schemas(kind="number"))
    trees = strategies.trees(schema=schema)
    return draw(trees | st.lists(trees, min_size=1, max_size=3).map(pf.Forest))


@given(models(), st.data())
def test_one_row_equals_a_batch_of_one(model, source):
    row = source.draw(strategies.rows(model))
    cells = [row[name] for name in model.schema.names]
    for form in (
        row,
        cells,
        (*cells, "label"),
        np.array(cells, object),
        pd.Series(row, dtype=object),
    ):
        assert_agrees_with_a_batch(model, form)


@given(models(), st.data())
def test_errors_and_warnings_equal_a_batchs_too(model, source):
    row = source.draw(strategies.rows(model))
    name = source.draw(st.sampled_from(model.schema.names))
    for cell in ODD_CELLS:
        assert_agrees_with_a_batch(model, {**row, name: cell})
    del row[name]
    assert_agrees_with_a_batch(model, row)
    assert_agrees_with_a_batch(model, list(row.values()))


@pytest.mark.parametrize("threshold", [0.3, 2.0**53])
@pytest.mark.parametrize(
    "row",
    [
        *([cell, 1] for cell in ODD_CELLS),
        *(
            np.array([0.3, 1]).astype(kind)
            for kind in ["?", "u1", "i8", "f2", "f4", ">f8", "g", "U", "m8[ns]", "c16"]
        ),
        np.array([2**53 + 1, 1]),
        np.array([np.nan, 1]),
        np.ma.masked_equal([9, 1], 9),
        np.array([(1, 9)], [("b", "i4"), ("a", "f8")])[0],
        np.ones((1, 2)),
        np.ones(4),
        np.array(1),
        namedtuple("Row", "b a")(9, 0),
        defaultdict(float, b=1),
        {0: 9, 1: 1},
        pd.Series([9, 1]),
        pd.DataFrame({"a": [1]}),
        range(2),
        "ab",
        [],
        {},
        None,
    ],
    ids=lambda row: repr(row)[:30],
)
def test_the_shortcut_for_numbers_changes_nothing(threshold, row):
    schema = pf.Schema([pf.Feature("a"), pf.Feature("b")], "y", [0, 1])
    first, second, both = (pf.Counts([0, 1], weights) for weights in ([1, 0], [0, 1], [1, 1]))
    split = pf.Split(pf.Question("a", pf.AtMost(threshold, missing=1)), 0.5)
    root = pf.Branch(split, (pf.Leaf(first, 0), pf.Leaf(second, 0)), both, 0.5)
    assert_agrees_with_a_batch(pf.Tree.from_root(schema, root), row)


@pytest.mark.filterwarnings("ignore::pureforest.errors.DataWarning")
@given(strategies.trees(), st.data())
def test_a_path_runs_from_the_root_to_the_rows_leaf(tree, source):
    row = source.draw(strategies.rows(tree))
    path = path_of(tree, encode_row(tree.schema, row, tree.asked))
    assert tree.table.parent[path].tolist() == [-1, *path[:-1]]
    assert tree.nodes[path[-1]] is leaf_of(tree, row)


def test_a_large_forest_adds_up_exactly_as_a_batch_does():
    generator = np.random.default_rng(0)
    matrix = generator.random((30, 3))
    forest = pf.build_forest(pf.dataset(matrix), trees=40)
    assert [pf.predict_one(forest, row) for row in matrix] == pf.predict(forest, matrix).tolist()


def test_a_very_deep_tree_predicts_and_still_copies_afterwards():
    rows = [[x, x % 2] for x in range(1200)]
    tree = pf.build(pf.dataset(rows))
    labels = [label for _, label in rows]
    assert [pf.classify_one(tree, row) for row in rows] == labels
    assert pf.classify(tree, rows).tolist() == labels
    assert pf.pipe(tree, pf.classify_one(row=["1199"])) == 1
    assert pickle.loads(pickle.dumps(tree)) == copy.deepcopy(tree) == tree


@given(strategies.models(schema=strategies.schemas(kind="number")) | strategies.models(), st.data())
def test_one_row_through_many_trees_equals_a_batch_of_one(model, source):
    if isinstance(model, pf.Boosted):
        many = evolve(model, trees=model.trees * 24, outputs=model.outputs * 24)
    else:
        many = pf.Forest(getattr(model, "trees", (model,)) * 24)
    row = source.draw(strategies.rows(model, unseen=False))
    assert_agrees_with_a_batch(many, row)
    if many.schema.classes:
        shares = list(pf.probabilities_one(many, row).values())
        assert shares == pf.probabilities(many, [row])[0].tolist()
