import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pureforest as pf
from pureforest import strategies
from tests.evaluation.populations import rare_events


@given(st.data())
def test_segments_part_the_rows_as_leaves_does(draws):
    tree = draws.draw(strategies.trees(max_leaves=5))
    data = draws.draw(strategies.datasets(schema=tree.schema, n_rows=st.integers(1, 20)))
    found, leaves = pf.segments(tree, data), pf.leaves(tree, data)
    assert len(found) == tree.n_leaves
    assert pickle.loads(pickle.dumps(found)) == found
    for row in found:
        weights, figure = data.weights * (leaves == row.leaf), row[-4]
        assert row.weight == pytest.approx(weights.sum())
        if not row.rows:
            assert np.isnan(row[-4:]).all()
            continue
        classes = tree.schema.classes
        values = data.target == classes.index(row.label) if classes else data.target
        assert figure == pytest.approx(np.average(values, weights=weights), abs=1e-9)
        assert row.low <= figure <= row.high


def test_a_rate_has_wilsons_interval_and_a_lift():
    tree, table = pf.build(rare_events(0), max_depth=1), rare_events(1)
    found = pf.segments(tree, table, confidence=0.9)
    for row, rule in zip(found, pf.rules(tree).to_table()["conditions"], strict=True):
        events = table["y"][pf.leaves(tree, table) == row.leaf]
        theirs = stats.binomtest(events.sum(), len(events)).proportion_ci(0.9, "wilson")
        assert (row.rule, row.rows, row.rate) == (rule, len(events), events.mean())
        assert (row.low, row.high) == pytest.approx(theirs)
        assert row.lift == pytest.approx(events.mean() / table["y"].mean())
    assert pd.DataFrame(found).equals(pd.DataFrame(found.to_table()))
    assert pf.segments(tree, table, label=False)[0].rate == pytest.approx(1 - found[0].rate)


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("size", [2, 3, 10, 5000])
def test_a_mean_has_students_interval(size, confidence):
    table = {"x": np.arange(size), "y": np.random.default_rng(0).normal(size=size)}
    (row,) = pf.segments(pf.build(table, max_depth=0), table, confidence=confidence)
    theirs = stats.ttest_1samp(table["y"], 0).confidence_interval(confidence)
    assert (row.low, row.high) == pytest.approx(theirs)


def test_intervals_go_by_cases():
    table = pd.DataFrame(rare_events(0, 200))
    tree, weights = pf.build(table, max_depth=0), np.linspace(0.1, 3, 200)
    (plain,) = pf.segments(tree, table)
    visits = table.loc[table.index.repeat(5)]
    jittered = visits.assign(noise=np.arange(1000) / 1000)
    for data in (visits, pf.dataset(jittered, groups=visits.index.to_numpy())):
        (row,) = pf.segments(tree, data)
        assert (row.rows, row.cases, *row[-4:]) == pytest.approx((1000, 200, *plain[-4:]))
    for scale in (1e-100, 1, 1e100):
        (row,) = pf.segments(tree, pf.dataset(table, weights=weights * scale))
        assert row.cases == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    events = int(table["y"].sum())
    counts = pf.dataset({"x": [0, 0], "y": [True, False]}, weights=[events, 200 - events])
    assert pf.segments(tree, counts)[0][3:] == pytest.approx(plain[3:])


def test_a_leaf_that_no_row_reaches_says_so():
    tree = pf.build({"x": [1, 1, 3], "z": [0, 0, 0], "y": ["fine", "fine", "fraud"]})
    assert str(pf.segments(tree, {"x": [0], "y": ["fine"]})).splitlines() == [
        "leaf  predicts  rows  rate of fraud     low    high  lift  rule",
        "1     fine         1         0.0000  0.0000  0.7935     -  x <= 2",
        "2     fraud        0              -       -       -     -  x > 2  (no row reaches it)",
    ]


def test_bad_input_to_segments_is_refused():
    table, numbers = {"x": [1, 3], "y": ["a", "b"]}, {"x": [1, 3], "y": [0.5, 1.5]}
    with pytest.raises(pf.SettingsError, match="single Tree"):
        pf.segments(pf.build_forest(table, trees=2), table)
    with pytest.raises(pf.SettingsError, match="'c'"):
        pf.segments(pf.build(table), table, label="c")
    with pytest.raises(pf.SettingsError, match="has no classes"):
        pf.segments(pf.build(numbers), numbers, label="a")
    with pytest.raises(pf.SettingsError, match="below 1"):
        pf.segments(pf.build(table), table, confidence=1)
