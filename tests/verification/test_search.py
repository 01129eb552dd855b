"""What the search must get right beyond small random models: ties, rounding, size and time."""

from datetime import date, timedelta
from functools import cache
from itertools import product
from math import inf, nan, nextafter

import numpy as np
import pytest
from hypothesis import given, settings

import pureforest as pf
from pureforest import Always, AtMost, Between, Equivalent, Groups, Ignores, Monotone, Never, Within
from pureforest.runtime.compiling import Kernel, worth_compiling
from pureforest.verification.clock import Clock, OutOfTimeError
from pureforest.verification.ensembles import boxes, search
from tests.verification.exhaustive import all_rows, answers, small_ensembles
from tests.verification.handmade import COLOR, tree_of


def added(features, *outlines, link="identity", classes=()):
    trees = [tree_of(features, each, classes=()) for each in outlines]
    schema = pf.Schema(trees[0].schema.features, "y", classes)
    return pf.Boosted(schema, [0] * (len(classes) if link == "softmax" else 1), trees, link)


@cache
def coarse_forest(classes):
    """Trees on five columns of few values, so that all rows can still be listed."""
    random = np.random.default_rng(0)
    cells = random.integers(0, 4, (400, 5)).astype(float)
    cells[random.random(cells.shape) < 0.05] = nan
    target = random.integers(0, classes, 400) if classes else random.normal(size=400)
    forest = pf.build_forest(pf.dataset(cells, target=target), trees=16)
    grid = np.stack(np.meshgrid(*[[0, 1, 2, 3, nan]] * 5), axis=-1).reshape(-1, 5)
    return forest, grid


def test_a_fall_by_rounding_alone_is_found():
    # The first and last tree cancel exactly, but 0.1 is rounded away between them.
    up, down = ("x", AtMost(0), 0.0, 2.0**60), ("x", AtMost(0), 0.0, -(2.0**60))
    model = added("xz", up, ("z", AtMost(0), 0.0, 0.1), down)
    low, high = pf.prove(model, Monotone("x")).counterexample
    assert pf.predict(model, [low, high]).tolist() == [0.1, 0]
    assert pf.prove(model, Ignores("x", where={"z": Between(None, 0)}))


def test_a_real_fall_is_preferred_to_one_by_rounding():
    steps = [("x", AtMost(0), 0.1, 0.3), ("x", AtMost(0), 0.2, 0.0), ("x", AtMost(5), 0.0, -1.0)]
    assert pf.prove(added("x", *steps), Monotone("x")).counterexample[1] == {"x": 6}


def test_tied_votes_are_not_gone_through_one_by_one():
    names = [f"x{each}" for each in range(40)]
    votes = [
        tree_of(names, (name, AtMost(0), "yes", ("x0", AtMost(0), "yes", "no"))) for name in names
    ]
    forest = pf.Forest(votes + [tree_of(names, "no")] * 40)
    assert pf.prove(forest, Never("yes"))
    assert pf.bounds(forest).high == 0.5
    assert not pf.prove(pf.decide(forest, by=pf.Threshold("yes", 0.5)), Never("yes"))
    assert pf.prove(pf.decide(forest, by=pf.Threshold("yes", nextafter(0.5, 1))), Never("yes"))


@pytest.mark.parametrize("size", [5e-324, 1e-300, 40.0, 800.0, 1e200, 8e307])
@pytest.mark.parametrize(
    ("link", "classes"), [("identity", ()), ("log", ()), ("logit", (0, 1)), ("softmax", (0, 1, 2))]
)
def test_extreme_leaves_have_exact_bounds(size, link, classes):
    outlines = [(name, AtMost(0), -size, size) for name in "xz"] + [
        ("x", AtMost(1), 0.0, -size / 8)
    ]
    model, label = added("xz", *outlines, link=link, classes=classes), 1 if classes else None
    values, found = answers(model, all_rows(model), label), pf.bounds(model, label=label)
    assert (found.low, found.high, found.exact) == (values.min(), values.max(), True)
    assert pf.prove(model, Monotone("z", label=label))


def test_a_feature_may_have_more_categories_than_an_axis_has_points():
    random, code = np.random.default_rng(0), pf.Feature("code", "category", range(150))
    halves = (np.split(random.permutation(150), 2) for _ in range(12))
    cuts = [
        Groups([each.tolist() for each in pair], at % 2, at // 6) for at, pair in enumerate(halves)
    ]
    model = added([code], *(("code", cut, *random.normal(size=2).tolist()) for cut in cuts))
    rows = all_rows(model)
    values, found = answers(model, rows), pf.bounds(model)
    assert (found.low, found.high) == (values.min(), values.max())
    assert pf.bounds(model, where={"code": {3, 149}}).high == values[[3, 149]].max()
    assert not pf.prove(model, Ignores("code"))
    assert pf.counterfactual(model, {"code": 0}, want=values[140]) == {"code": 140}
    for value in values[:150:15].tolist():
        moved = pf.counterfactual(model, {"code": 70}, want=value)
        assert pf.predict_one(model, moved) == value
    assert pf.counterfactual(model, {"code": 70}, want=values[140], fixed="code") is None


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_many_stacks_with_little_room_agree_with_enumeration(classes, monkeypatch):
    for name, value in (
        ("_WORK_PER_CALL", 500),
        ("_LISTS_PER_STACK", 2),
        ("_SPARE_ROOM", 0),
        ("_FIRST_DEPTH", 2),
    ):
        monkeypatch.setattr(search, name, value)
    (forest, rows), label = coarse_forest(classes), 1 if classes else None
    whole = {name: Between(0, 3, missing=True) for name in forest.schema.names}
    found, again = (pf.bounds(forest, label=label, where=whole, threads=each) for each in (1, 3))
    assert found == again
    halves = np.stack(np.meshgrid(*[[*np.arange(0, 3.5, 0.5), nan]] * 5), axis=-1).reshape(-1, 5)
    values = answers(forest, halves, label)
    assert (found.low, found.high) == (values.min(), values.max())
    assert pf.prove(forest, Within(found.low, found.high, whole, label=label), threads=2)
    want = pf.predict(forest, rows).max()
    changes = ~((rows == rows[0]) | (np.isnan(rows) & np.isnan(rows[0])))
    fewest = changes[pf.predict(forest, rows) >= want].sum(axis=1).min()
    nearest = pf.counterfactual(forest, rows[0], want=want if classes else (want, None))
    assert sum(cell != 0 for cell in nearest.values()) == fewest


def test_sides_with_too_many_overlaps_are_searched_apart(monkeypatch):
    monkeypatch.setattr(boxes, "_MOST_OVERLAPS", 0)
    model = added(
        "xz", ("x", AtMost(0), 0.0, ("z", AtMost(0), 1.0, -0.5)), ("z", AtMost(1), 0.1, 0.2)
    )
    assert pf.prove(model, Monotone("x", where={"z": Between(None, 0)}))
    assert not pf.prove(model, Monotone("x"))


@settings(max_examples=15)
@given(small_ensembles())
def test_the_search_is_the_same_compiled_and_uncompiled(model):
    def results():
        label = (*model.schema.classes, None)[0]
        return pf.bounds(model, label=label), pf.prove(model, Ignores("x0"))

    worth_compiling(inf)
    compiled = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "sized", lambda kernel, steps: kernel.source)
        assert results() == compiled


def test_a_verdict_without_time_is_unknown_and_falsy():
    forest, rows = coarse_forest(2)
    verdict, shares = pf.prove(forest, Never(1), timeout=0), pf.probabilities(forest, rows)[:, 1]
    assert (verdict.holds, bool(verdict), verdict.counterexample) == (None, False, ())
    assert "unknown" in str(verdict)
    assert "unknown" in repr(verdict)
    assert not verdict.bounds.exact
    assert verdict.bounds.low <= shares.min() <= shares.max() <= verdict.bounds.high
    with pytest.raises(pf.SettingsError, match="timeout must be"):
        pf.prove(forest, Never(1), timeout=-1)


def test_a_counterfactual_says_that_time_ran_out(monkeypatch):
    forest, rows = coarse_forest(2)
    want = 1 - pf.predict_one(forest, rows[0])
    with pytest.raises(TimeoutError, match="before any row"):
        pf.counterfactual(forest, rows[0], want=want, timeout=0)

    def run_out(self, sums):
        monkeypatch.setattr(Clock, "check", lambda clock: (_ for _ in ()).throw(OutOfTimeError))

    monkeypatch.setattr(
        search.Search, "improve_on", lambda self, witness, sums: run_out(self, sums)
    )
    with pytest.warns(pf.DataWarning, match="before it was shown to be the nearest"):
        assert pf.predict_one(forest, pf.counterfactual(forest, rows[0], want=want)) == want


def test_a_counterexample_has_ordinary_cells_if_it_can():
    model = added("xz", ("x", pf.Present(), ("z", AtMost(0), 0.0, 2.0), 5.0))
    assert pf.prove(model, Within(0, 1)).counterexample == ({"x": 0, "z": 1},)
    assert pf.prove(model, Within(0, 3)).counterexample[0]["x"] is None


def test_ensembles_may_read_a_feature_differently():
    doors = pf.Feature("doors", "category", ["2", "4"])
    text = pf.Forest([tree_of([doors], ("doors", Groups([["2"], ["4"]]), "no", "yes"))])
    number = pf.Forest([tree_of(["doors"], ("doors", AtMost(3), "no", "yes"))])
    (row,) = pf.prove(number, Equivalent(text)).counterexample
    assert (answers(number, [row])[0], answers(text, [row])[0]) == ("yes", "no")


@pytest.mark.parametrize(("cell", "radius", "edge"), [(1.1, 0.2, 0.9), (0.7, 0.1, 0.8)])
def test_around_reaches_the_decimal_at_its_edge(cell, radius, edge):
    cut = AtMost(edge if edge < cell else np.nextafter(edge, 0))
    found = pf.bounds(
        added(["x"], ("x", cut, 0.0, 1.0)), where=pf.around({"x": cell}, {"x": radius})
    )
    assert (found.low, found.high) == (0, 1)


@pytest.mark.parametrize("keys", [("a b", "x1"), ("a_b", 1)])
def test_around_matches_cells_as_predicting_does(keys):
    model = added(["a_b", "x1"], ("a_b", AtMost(1), 0.0, 1.0), ("x1", AtMost(1), 0.0, 10.0))
    row = dict.fromkeys(keys, 2)
    assert pf.prove(model, pf.Within(11, 11, where=pf.around(row, {})))
    assert pf.predict_one(model, row) == 11
    assert [pf.bounds(model, where=pf.around(row, {key: 1})).low for key in keys] == [10, 1]
    with pytest.raises(pf.SettingsError, match="none of them is a feature"):
        pf.bounds(model, where=pf.around({"c": 1}, {}))


def test_around_reads_only_the_cells_that_predicting_does():
    model, row = added(["x", "unasked"], ("x", AtMost(1), 0.0, 1.0)), {"x": 2, "unasked": "text"}
    assert pf.bounds(model, where=pf.around(row, {})).low == pf.predict_one(model, row) == 1
    with pytest.raises(pf.SettingsError, match="'text' is no bound for 'x'"):
        pf.bounds(model, where=pf.around({"x": "text"}, {}))


def test_around_keeps_the_cells_that_have_no_radius():
    day = pf.Feature("day", "date")
    colors = ("color", Groups([["blue", "green", "red"], []], otherwise=1), 0.0, 10.0)
    model = added(
        ["x", COLOR, day],
        ("x", AtMost(1), 0.0, 1.0),
        colors,
        ("day", AtMost(date(2024, 1, 3)), 0.0, 100.0),
    )
    row = {"x": 0.5, "color": "red", "day": date(2024, 1, 1), "y": 7, "note": "kept"}

    def reach(row, **radii):
        found = pf.bounds(model, where=pf.around(row, radii))
        return found.low, found.high

    assert (reach(row, x=0.5), reach(row, x=0.6)) == ((0, 0), (0, 1))
    assert (reach(row, day=timedelta(2)), reach(row, day=timedelta(3))) == ((0, 0), (0, 100))
    assert reach(row | {"color": "pink"}) == (10, 10)
    assert reach(row | {"color": "pink"}, color={"red", "blue"}) == (0, 0)
    assert reach(row | {"x": nan}, x=5) == reach(row | {"x": "NA"}) == (0, 0)
    for radii, message in [
        ({"x": -1}, "0 or more"),
        ({"colour": 1}, "Did you mean 'color'"),
        ({"color": 1}, "no radius around 'red'"),
        ({"y": 1}, "is the target"),
    ]:
        with pytest.raises(pf.SettingsError, match=message):
            reach(row, **radii)


def test_a_share_needs_its_label():
    forest = coarse_forest(3)[0]
    with pytest.raises(pf.SettingsError, match="bounds needs label="):
        pf.bounds(forest)
    with pytest.raises(pf.SettingsError, match="A share is from 0 to 1"):
        Within(0, 30, label=1)
    assert pf.prove(forest, Always(1)).shares is False


def test_shared_trees_cancel_wherever_they_stand():
    names = [f"x{each}" for each in range(60)]
    steps = [(name, AtMost(0), 0.0, 0.1 + at / 1000) for at, name in enumerate(names)]
    model, shorter = added(names, *steps), added(names, *steps[:0:-1])
    assert pf.prove(model, Equivalent(shorter, within=0.1001), timeout=20)
    assert pf.prove(model, Equivalent(shorter, within=0.0999), timeout=20).holds is False
    assert pf.prove(model, Equivalent(added(names, *steps[::-1]), within=1e-9), timeout=20)


def tangled(seed):
    """Two dozen trees that disagree, on few enough cells to list every row."""
    random, names = np.random.default_rng(seed), "abcd"
    classes = [(), (0, 1), (0, 1, 2)][seed % 3]
    is_forest = bool(classes) and seed % 2

    def outline(depth):
        if not depth:
            return random.integers(0, 3, len(classes)).tolist() if is_forest else random.normal()
        name, missing, otherwise = (
            random.choice([*names, "color"]),
            *random.integers(0, 2, 2).tolist(),
        )
        first, *others = random.permutation(COLOR.categories).tolist()
        threshold = AtMost(int(random.integers(0, 3)), missing)
        cut = Groups([[first], others], missing, otherwise) if name == "color" else threshold
        return str(name), cut, outline(depth - 1), outline(depth - 1)

    features, outlines = [*names, COLOR], [outline(3) for _ in range(24)]
    if is_forest:
        model = pf.Forest(tree_of(features, each, classes) for each in outlines)
    else:
        link = {0: "identity", 2: "logit", 3: "softmax"}[len(classes)]
        model = added(features, *outlines, link=link, classes=classes)
    if classes and seed % 4 > 1:
        model = pf.decide(model, by=pf.Costs({(0, 1): 3, 1: 0.5}))
    columns = [[0, 1, 2, 3, None]] * 4 + [[*COLOR.categories, "pink", None]]
    return model, [dict(zip(model.schema.names, each, strict=True)) for each in product(*columns)]


@pytest.mark.parametrize("seed", range(12))
def test_pruning_loses_no_row(seed):
    model, rows = tangled(seed)
    label, given = 1 if model.schema.classes else None, answers(model, rows)
    values, found = answers(model, rows, label), pf.bounds(model, label=label)
    assert (found.low, found.high) == (values.min(), values.max())
    for start in range(0, len(rows), 625):
        where = {"a": rows[start]["a"], "b": 1, "color": "red"}
        inside = [all(row[name] == cell for name, cell in where.items()) for row in rows]
        for each in model.schema.classes:
            assert pf.prove(model, Never(each, where)).holds == (each not in given[inside])
    want = np.sort(given)[-20]
    changes = np.array([sum(cell != rows[0][name] for name, cell in row.items()) for row in rows])
    nearest = pf.counterfactual(model, rows[0], want=want if label else (want, None))
    assert (
        sum(cell != rows[0][name] for name, cell in nearest.items()) == changes[given >= want].min()
    )
