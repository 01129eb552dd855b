"""`probabilities`, `evaluate`, `refit` and `learn` on partitions, against the same in memory."""

import warnings
from functools import partial
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import pureforest as pf
import pureforest.dask as pfd
from pureforest.dask import counting, learning, schemas
from pureforest.evaluation import shares

fewer = settings(max_examples=settings().max_examples // 2)
two_trees = partial(pf.build_forest, trees=2)
cuts = st.lists(st.integers(0, 60), max_size=10)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


@pytest.fixture
def small_pilot(monkeypatch):
    monkeypatch.setattr(schemas, "_PILOT_CELLS", 0)
    monkeypatch.setattr(schemas, "_FEWEST_PILOT_ROWS", 300)


def of_parts(parts):
    delayed = [dask.delayed(each, traverse=False) for each in parts]
    return dd.from_delayed(delayed, parts[0][:0], verify_meta=False)


def divided(table, at):
    return of_parts([table[a:b] for a, b in pairwise([0, *sorted(at), len(table)])])


def population(seed, rows, task="classes", weighing="unit"):
    random = np.random.default_rng(seed)
    x, kind = random.normal(size=rows), random.choice(list("abc"), rows)
    signal = x + (kind == "a") + random.normal(size=rows)
    target = {
        "classes": np.array(["low", "mid", "top"])[np.digitize(signal, [0, 1.5])],
        "event": signal > 0.5,
        "number": signal,
        "far": signal * 1e-3 + 1e6 * (seed % 3),
        "count": random.poisson(np.exp(signal - 1)) * 1.5,
    }[task]
    weights = {
        "unit": np.ones(rows),
        "whole": random.integers(0, 4, rows),
        "fractional": random.random(rows) * (np.arange(rows) > rows / 3),
        "extreme": 10.0 ** random.uniform(-12, 12, rows),
    }[weighing]
    x[random.random(rows) < 0.1] = np.nan
    return pd.DataFrame({"x": x, "kind": kind, "y": target, "w": weights})


def encoded(table, **options):
    task = "regression" if table.y.dtype.kind == "f" else None
    return pf.dataset(table, target="y", weights="w", task=task, **options)


@st.composite
def models_and_tables(draw):
    """A model, and other rows that are sorted by their target or else by their weight."""
    task = draw(st.sampled_from(["classes", "event", "number", "far", "count"]))
    weighing = draw(st.sampled_from(["unit", "whole", "fractional", "extreme"]))
    seed, grow = draw(st.integers(0, 99)), draw(st.sampled_from([pf.build, two_trees]))
    options = {"count": {"criterion": "poisson"}, "event": {"costs": {(True, False): 3}}}
    model = grow(encoded(population(seed, 60, task)), max_depth=4, **options.get(task, {}))
    table = population(seed + 1, 60, task, weighing)
    return model, table.sort_values(draw(st.sampled_from(["y", "w"])))


@given(models_and_tables(), cuts)
def test_evaluate_equals_the_report_in_memory(problem, at):
    model, table = problem
    expected = pf.evaluate(model, encoded(table.sort_index()))
    report = pfd.evaluate(model, divided(table, at), weights="w")
    assert (report, repr(report)) == (expected, repr(expected))
    assert not model.schema.classes or report.calibration == expected.calibration


@fewer
@given(models_and_tables(), cuts)
def test_refit_of_a_small_table_equals_that_in_memory(problem, at):
    model, table = problem
    assert pfd.refit(model, divided(table, at), weights="w") == pf.refit(model, encoded(table))


@given(models_and_tables(), cuts)
def test_refit_by_sums_agrees_with_memory_and_ignores_the_partitions(problem, at):
    model, table = problem
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_for_one_worker", lambda *_: None)
        refitted = pfd.refit(model, divided(table, at), weights="w")
        assert refitted == pfd.refit(model, divided(table[::-1], [7]), weights="w")
    assert pf.audit(refitted, encoded(table)) == ()
    expected = pf.refit(model, encoded(table))
    assert refitted.schema.complete == expected.schema.complete
    for ours, theirs in zip(*(getattr(x, "trees", [x]) for x in (refitted, expected)), strict=True):
        assert ours.settings.row_weight == pytest.approx(theirs.settings.row_weight)
        assert (ours.packed.estimates is None) == (theirs.packed.estimates is None)
        assert ours.table.summary == pytest.approx(theirs.table.summary, rel=1e-6)
        assert ours.table.impurity == pytest.approx(theirs.table.impurity, rel=1e-6)
    assert refitted == expected or not (model.schema.classes and (table.w % 1 == 0).all())


def test_a_forest_knows_its_training_rows_at_any_size(monkeypatch):
    monkeypatch.setattr(counting, "_FEW_CELLS", 0)
    table = population(0, 200, "number").drop(columns="w")
    forest = pf.build_forest(table, trees=3)
    assert pfd.refit(forest, divided(table, [50, 90])) == forest


def test_refit_drops_a_monotone_feature_that_the_rows_break(monkeypatch):
    monkeypatch.setattr(counting, "_FEW_CELLS", 0)
    table = population(0, 200, "number")
    tree = pf.build(encoded(table), monotone={"x": 1}, max_depth=2)
    with pytest.warns(pf.DataWarning, match="monotone"):
        assert not pfd.refit(tree, divided(table.assign(y=-table.y), [90])).settings.monotone


def test_a_boosted_model_is_scored_but_not_refitted():
    table = population(0, 100, "event")
    step = pf.build(encoded(table.assign(y=table.y - 0.5)), max_depth=3)
    boosted = pf.Boosted(encoded(table).schema, base=0, trees=[step, step], link="logit")
    assert pfd.evaluate(boosted, divided(table, [30])) == pf.evaluate(boosted, table)
    with pytest.raises(pf.SettingsError, match="Boosted"):
        pfd.refit(boosted, divided(table, [30]))


def test_too_many_shares_are_rounded_alike_under_any_partitioning(monkeypatch):
    table = population(0, 3000, "event", "fractional")
    forest = pf.build_forest(encoded(table), trees=5, max_depth=7)
    exact = pf.evaluate(forest, encoded(table))
    monkeypatch.setattr(shares, "_MOST_EXACT_SHARES", len(exact.shares.whole.share) * 4 // 5)
    few, many = (
        pfd.evaluate(forest, divided(table, at), weights="w") for at in ([], range(0, 3000, 150))
    )
    assert few == many != exact
    assert 8 < many.shares.bits < 53
    assert len(many.shares.whole.share) <= shares._MOST_EXACT_SHARES + 2
    assert (many.auc, many.brier) == pytest.approx((exact.auc, exact.brier), abs=1e-3)


@pytest.mark.parametrize("grow", [pf.build, two_trees])
def test_what_is_new_is_judged_on_the_whole_table(grow):
    table = population(0, 60)
    model = grow(encoded(table))
    odd = table.assign(y=["z", "b", "c", "a", *table.y[4:]], kind=["p", *table.kind[2:], "q"])
    with pytest.warns(pf.DataWarning, match="'p', 'q'") as caught:
        report = pfd.evaluate(model, divided(odd, [2, 4, 30]))
    with warnings.catch_warnings(action="ignore"):
        assert (len(caught), report) == (1, pf.evaluate(model, odd))
        with pytest.raises(pf.DataError, match="'a', 'b', 'c', 'z'"):
            pfd.refit(model, divided(odd, [2, 4, 30]))
        with pytest.raises(pf.DataError, match="none of them"):
            pfd.evaluate(model, divided(odd[:2], [1]))


def test_bad_tables_are_refused_with_the_cause():
    table = population(0, 60, "number")
    tree = pf.build(encoded(table))
    for verb in (pfd.evaluate, pfd.refit):
        for rows, words in (
            (divided(table[:0], [0]), "no rows"),
            (divided(table.assign(w=0), [9]), "weight"),
            (divided(table.assign(w=[1] * 59 + [-1]), [50]), "partition 1.* row 9"),
            (divided(table.drop(columns="y"), [9]), "no column 'y'"),
            (table, "Dask DataFrame"),
        ):
            with pytest.raises(pf.DataError, match=words):
                verb(tree, rows, weights="w")
    with pytest.raises(pf.SettingsError, match="must name a column"):
        pfd.learn(divided(table, [9]), groups=table.kind)
    with pytest.raises(pf.DataError, match="zero"):
        pfd.learn(divided(table.assign(w=0), [9]), target="y", weights="w", sample=20)


@pytest.mark.parametrize("task", ["classes", "event"])
def test_probabilities_are_lazy_and_equal_the_eager_ones(task):
    table = population(0, 60, task)
    forest = pf.build_forest(encoded(table), trees=2)
    lazy = pfd.probabilities(forest, divided(table, [0, 20]))
    expected = pd.DataFrame(pf.probabilities(forest, table), columns=list(forest.schema.classes))
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_exact=True)
    label = forest.schema.classes[-1]
    assert lazy[label].compute().tolist() == expected[label].tolist()
    with pytest.raises(pf.SettingsError, match="regression"):
        pfd.probabilities(pf.build(encoded(population(0, 9, "number"))), divided(table, []))


@pytest.mark.parametrize("task", ["event", "number"])
def test_learn_on_a_small_table_equals_learn_in_memory(task):
    table = population(0, 80, task, "whole").assign(day=np.arange(80) // 4)
    options = {"seed": 3, "monotone": {"x": 1}}
    tree = pfd.learn(divided(table, [0, 9, 50]), target="y", weights="w", order="day", **options)
    assert pf.to_json(tree) == pf.to_json(pf.learn(encoded(table, order="day"), **options))


@pytest.mark.parametrize(
    ("task", "weighing", "reading", "options"),
    [
        ("classes", "whole", {"groups": "key"}, {"class_weights": "balanced"}),
        ("event", "fractional", {"positive": False}, {"monotone": {"x": -1}, "max_leaves": 9}),
        ("event", "unit", {"order": "key"}, {"costs": {(True, False): 5}, "min_samples_leaf": 90}),
        ("number", "extreme", {}, {"monotone": {"x": 1}, "max_leaves": 12}),
        ("count", "unit", {"task": "regression"}, {"criterion": "poisson", "min_cases": 0.1}),
    ],
)
def test_learn_counts_every_row_and_ignores_the_partitions(
    task, weighing, reading, options, small_pilot
):
    table = population(1, 2000, task, weighing).assign(key=np.arange(2000) // 10).sort_values("y")
    reading = {"target": "y", "weights": "w", **reading}
    learn = pfd.learn(sample=400, min_gain=0, **reading, **options)
    tree, data = learn(divided(table, [0, 300, 1999])), pf.dataset(table, **reading)
    assert pf.to_json(tree) == pf.to_json(learn(divided(table, [1000])))
    assert tree.n_leaves > 1
    assert pf.audit(tree, data) == ()
    grown = pf.build(data, **options)
    assert evolve(tree.settings, row_weight=1, min_gain=None, criterion=grown.criterion) == evolve(
        grown.settings, row_weight=1, guard_categories=True
    )
    assert (tree.schema, tree.decision) == (grown.schema, grown.decision)
    assert (tree.schema.ranges, tree.schema.complete) == (
        grown.schema.ranges,
        grown.schema.complete,
    )
    assert min(each.summary.weight for each in tree.nodes) >= options.get("min_samples_leaf", 0)
    for name, direction in tree.settings.monotone:
        assert pf.prove(tree, pf.Monotone(name, direction))


@pytest.mark.parametrize("kind", [bool, float])
def test_learn_finds_an_event_that_an_even_sample_would_miss(kind, small_pilot):
    x, noise, luck = np.random.default_rng(0).random((3, 100_000))
    table = pd.DataFrame({"x": x, "noise": noise, "y": ((x > 0.99) & (luck < 0.04)).astype(kind)})
    task = "regression" if kind is float else None
    frame = divided(table.sort_values("y"), [50_000])
    tree = pfd.learn(frame, sample=6000, task=task)
    assert tree.root.split.question.cut.threshold == pytest.approx(0.99, abs=0.003)
    assert tree.root.summary.weight == len(table)
    rows = {"x": [0.5, *[0.996] * 100], "noise": noise[:101]}
    risks = pf.predict(tree, rows) if task else pf.probabilities(tree, rows)[:, 1]
    assert 0 < risks[0] < 1e-4
    assert risks[1:].mean() == pytest.approx(0.04, abs=0.02)


def test_learn_takes_in_what_one_partition_holds_or_parses_otherwise(small_pilot):
    table = population(0, 3000, "event").drop(columns="w").assign(kind=np.arange(3000) % 3)
    table = table.assign(y=table.y.astype(int), x=table.x.round(3))
    texts = table[:500].astype(str).fillna("NA").astype(object)
    texts.loc[7, "kind"] = "other"
    texts.loc[[3, 4, 5], ["x", "y"]] = "99", "2"
    parts = [texts, table[500:900].astype(float), table[900:]]
    tree = pfd.learn(of_parts(parts), categorical="kind", sample=600, max_leaves=8)
    assert tree.schema.classes == ("0", "1", "2")
    assert tree.schema.feature("kind").categories == ("0", "1", "2", "other")
    assert tree.root.summary.weights[2] == 3
    assert pfd.evaluate(tree, of_parts(parts)).support == dict(
        zip("012", tree.root.summary.weights, strict=True)
    )
    assert 0 < tree.packed.estimates.min() < tree.packed.estimates.max() < 1


def test_a_wild_target_is_counted_but_shapes_no_estimate(small_pilot):
    table = population(0, 3000, "number").drop(columns="w")
    table.loc[5, "y"] = 1e9
    tree = pfd.learn(divided(table, [1000]), sample=600, min_gain=0)
    assert pf.audit(tree, table) == ()
    assert pf.predict(tree, table).max() < 5


def test_learn_prunes_what_all_rows_prove_too_small_but_keeps_a_start(small_pilot, monkeypatch):
    monkeypatch.setattr(learning, "_STANDARD_ERRORS", -7)
    table, start = population(0, 3000, "number").drop(columns="w"), pf.Question("x", pf.AtMost(-3))
    options = {"start": start, "min_samples_leaf": 400, "min_gain": 0, "max_leaves": 30}
    tree = pfd.learn(divided(table, [1000]), sample=600, **options)
    assert tree.root.split.question == start
    assert tree.n_leaves > 2
    assert [each.summary.weight < 400 for each in tree.nodes].count(True) == 1


def test_fractions_that_the_pilot_misses_make_a_regression(small_pilot):
    table = pd.DataFrame({"x": np.arange(9000), "y": [0] * 8999 + [1.5]})
    tree = pfd.learn(divided(table, [4000]), sample=500)
    assert tree.root.summary.mean == pytest.approx(1.5 / 9000)
