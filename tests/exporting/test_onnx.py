"""What is particular to ONNX. The law for every form is in test_forms.py."""

import json
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.exporting import onnx_graph, onnx_routing
from tests.exporting.forms import check, in_onnx, onnx_session
from tests.exporting.test_forms import X, at_margins, steps
from tests.processes import output_of
from tests.reading.specimens import CLOSE, deep, grown, rows_of, stump, wide


def sorter(categories):
    """A tree with a leaf for each category, and one each for missing and unseen cells."""
    size = len(categories)
    cut = pf.Groups([[each] for each in categories] + [[], []], missing=size, otherwise=size + 1)
    return stump(pf.Feature("x", "category", categories), cut, range(size + 2))


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("classes", ["", "ab", "abc"])
def test_ensembles_are_exact_on_any_number_of_threads(classes, threads):
    random = np.random.default_rng(0)
    trees = [steps(*random.normal(size=40)) for _ in range(30)]
    link = {0: "log", 2: "logit", 3: "softmax"}[len(classes)]
    base = [0.1] * (3 if link == "softmax" else 1)
    model = pf.Boosted(pf.Schema([X], "y", classes), base, trees, link)
    rows = rows_of({"x": random.uniform(0, 40, 2001).tolist()})
    check(partial(in_onnx, threads=threads), model, rows)
    if not classes:
        check(partial(in_onnx, threads=threads), pf.Forest(trees), rows)


@given(margins=st.lists(st.floats(-40, 40), min_size=1, max_size=20))
def test_a_threshold_at_a_row_s_own_share_flags_it(margins):
    model, rows = at_margins("logit", "ab", margins)
    share = pf.probabilities(model, rows)[0, 1]
    check(in_onnx, pf.decide(model, by=pf.Threshold("b", share)), rows)


@pytest.mark.parametrize("pair", CLOSE)
def test_thresholds_part_neighbours(pair):
    rows = rows_of({"x": list(pair)})
    assert in_onnx(grown({"x": list(pair), "y": ["a", "b"]}), rows).predictions == ["a", "b"]


def test_deep_and_wide_trees():
    check(in_onnx, deep(), rows_of({"x": [0, 1, 600, 1198, 1199, None]}))
    cities = wide(600).schema.features[0].categories
    cells = [*cities, *(f" {each.upper()}" for each in cities), "Elsewhere", None]
    check(in_onnx, wide(600), rows_of({"city": cells}))


def operators(model):
    return {each.op_type for each in pf.to_onnx(model).graph.node}


@pytest.mark.parametrize("limit", [None, "_MOST_DEPTH", "_COLUMNS_PER_TREE", "_MOST_ANSWERS"])
def test_both_ways_to_the_leaves_are_exact(limit, monkeypatch):
    random = np.random.default_rng(0)
    table = {
        "x": random.choice([None, 0.5, 1.5, 2.5, 3.5], 300).tolist(),
        "shop": random.choice([None, *"abcdef"], 300).tolist(),
        "town": random.choice([*"uvw"], 300).tolist(),
    }
    data = pf.dataset(table, target=random.normal(size=300))
    sizes = (1, 2, 3, 1, 8, 15)
    forest = pf.Forest([pf.build(data, max_leaves=each) for each in sizes])
    if limit:
        monkeypatch.setattr(onnx_routing, limit, 0)
    assert operators(forest) & {"Loop", "TreeEnsemble"} == {"Loop" if limit else "TreeEnsemble"}
    unusual = {"x": [np.inf, -np.inf], "shop": ["new", None], "town": [None, "new"]}
    check(in_onnx, forest, rows_of(table) + rows_of(unusual))


def test_an_imported_model_with_hundreds_of_categories():
    random = np.random.default_rng(0)
    codes = random.integers(0, 400, 4000)
    table = pd.DataFrame({"shop": pd.Categorical([f"s{each}" for each in codes])})
    options = {"min_data_per_group": 1, "cat_smooth": 1, "min_child_samples": 2, "n_jobs": 1}
    fitted = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1, **options)
    model = pf.from_lightgbm(fitted.fit(table, codes % 3))
    assert not model.trees[0].root.split.question.cut.groups[1]
    check(in_onnx, model, rows_of({"shop": [*table["shop"].cat.categories, "new", None]}))


@pytest.mark.parametrize(
    ("categories", "cells"),
    [
        (["Café", "a.c", "x|y"], [" CAFÉ\n", "cafe\u0301", "cafe", "A.C", "abc", "x", "X|Y\xa0"]),
        (["Straße", "a", "A", "None"], ["STRASSE", "straße", "a", "A", " a", "None", "NONE", None]),
        ([1, 2.5, "many"], [1, 2.5, "Many", 3, None]),
        ([2**60, 2**60 + 1], [2**60, 2**60 + 1, 5, None]),
        ([-1, 0, 0.5], [-1, -0.0, 0.5, 2, np.inf, None]),
    ],
)
def test_cells_find_their_categories(categories, cells):
    check(in_onnx, sorter(categories), rows_of({"x": cells}))


def test_the_nulls_of_a_dataframe_are_missing():
    cells = np.array(["a", None, np.nan, pd.NA, "", "z"], object)
    found, _ = onnx_session(sorter(["a", "b"])).run(None, {"x": cells})
    assert found.tolist() == [0, 2, 2, 2, 2, 3]


def test_empty_text_can_be_a_category():
    session = onnx_session(sorter(["", "b"]))
    assert session.run(None, {"x": np.array(["", None], object)})[0].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("classes", "expected"),
    [([False, True], True), ([1, 2**60], 2**60), ([0.5, 2.5], 2.5), (["a", 2], "2")],
)
def test_labels_keep_their_type_if_they_share_one(classes, expected):
    session = onnx_session(stump(X, pf.AtMost(0), classes))
    (found,) = session.run(["prediction"], {"x": np.ones(1)})[0].tolist()
    assert (found, type(found)) == (expected, type(expected))
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == classes


@pytest.mark.parametrize("name", ["t0", "t5", "prediction", "probabilities", "leaves", "rows"])
def test_a_feature_keeps_a_name_that_the_graph_would_use(name):
    check(in_onnx, stump(pf.Feature(name), pf.AtMost(0)), rows_of({name: [0.0, 1.0]}))


def test_a_batch_may_be_empty():
    session = onnx_session(at_margins("softmax", "abc", [0, 1])[0], leaves=True)
    assert [each.shape for each in session.run(None, {"x": np.ones(0)})] == [(0,), (0, 3), (0, 1)]


def test_what_onnx_cannot_hold_is_refused(monkeypatch):
    with pytest.raises(pf.SettingsError, match="needs a name"):
        pf.to_onnx(stump(pf.Feature(""), pf.AtMost(0)))
    with pytest.raises(pf.SettingsError, match="no way to say that 'x' is missing"):
        pf.to_onnx(sorter(["", "None", "nan", "<NA>"]))
    monkeypatch.setattr(onnx_graph, "_MOST_BYTES", 1000)
    with pytest.raises(pf.SettingsError, match="fewer or smaller trees"):
        pf.to_onnx(deep())


def test_without_the_package_the_error_names_the_extra():
    program = """
import sys
sys.modules["onnx"] = None
import pureforest as pf
try:
    pf.to_onnx(pf.build([[1, "a"], [2, "b"]]))
except ModuleNotFoundError as error:
    print(error)
"""
    assert "'onnx' extra" in output_of("-c", program)
