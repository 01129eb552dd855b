import copy
import pickle
from collections import Counter
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import pytest
from attrs import evolve, has
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import AtMost, Between, Equivalent, Groups, strategies
from pureforest.records.values import to_number
from pureforest.runtime.compiling import Kernel, worth_compiling
from tests.verification.exhaustive import (
    all_rows,
    differ,
    meets,
    predicted,
    quietly,
    small_schemas,
    summary_of,
    wheres,
)
from tests.verification.handmade import CLASSES, COLOR, deep_tree, tree_of

DOORS = pf.Feature("doors", "category", ["2", "4", "5more"])


@st.composite
def tree_pairs(draw, **options):
    """Trees whose schemas share only some features, categories and classes."""

    def some(values):
        return values and draw(st.lists(st.sampled_from(values), min_size=1, unique=True))

    whole, pair = draw(small_schemas()), []
    for _ in range(2):
        features = [evolve(each, categories=some(each.categories)) for each in some(whole.features)]
        own = pf.Schema(features, "y", some(whole.classes))
        pair.append(
            draw(strategies.trees(schema=st.sampled_from([whole, own]), max_leaves=6, **options))
        )
    return pair


def holds(region, row):
    def inside(condition):
        feature, cell = condition.feature, row[condition.feature.name]
        if cell is None:
            return condition.missing
        code = feature.positions.get(cell, -1) if feature.is_categorical else to_number(cell)
        return code in condition

    return all(map(inside, region.conditions))


def answers(trees, row):
    return tuple(summary_of(tree, row).prediction for tree in trees)


@given(tree_pairs())
def test_the_regions_hold_each_disagreement_once_and_nothing_else(trees):
    rows = all_rows(*trees)
    differences = quietly(pf.diff, *trees, data=rows)
    regions, counts = [each.region for each in differences], Counter()
    for row in rows:
        first, second = answers(trees, row)
        found = [differences[i] for i, region in enumerate(regions) if holds(region, row)]
        assert [(each.a, each.b) for each in found] == [(first, second)] * (first != second)
        counts.update(found)
    assert [each.rows for each in differences] == [counts[each] for each in differences]
    for each in differences:
        assert [predicted(tree, each.example) for tree in trees] == [each.a, each.b]


@given(tree_pairs(), st.data())
def test_equivalent_agrees_with_enumeration(trees, data):
    where = data.draw(wheres(trees[0]))
    verdict = pf.prove(trees[0], Equivalent(trees[1], where=where))
    assert verdict.holds == all(
        len(set(answers(trees, r))) == 1 for r in all_rows(*trees, where=where)
    )
    for row in verdict.counterexample:
        assert meets(row, where)
        assert predicted(trees[0], row) != predicted(trees[1], row)


@given(strategies.trees())
def test_a_tree_is_equivalent_to_itself_without_redundant_splits(tree):
    assert pf.prove(tree, Equivalent(pf.prune(tree)))
    assert pf.diff(tree, tree) == ()


def test_the_order_of_questions_does_not_matter():
    def both(first, second):
        return tree_of("xz", (first, AtMost(0), "no", (second, AtMost(0), "no", "yes")))

    assert pf.prove(both("x", "z"), Equivalent(both("z", "x")))


def test_trees_may_differ_on_missing_cells_alone():
    a, b = (tree_of(["x"], ("x", AtMost(1, missing=side), "no", "yes")) for side in (0, 1))
    assert str(pf.diff(a, b)).splitlines() == [
        "The trees differ in 1 region:",
        "  x is missing: no -> yes",
        "The greatest change in a class share is 1, where x is missing.",
    ]
    assert pf.prove(a, Equivalent(b, where={"x": Between()}))


def test_a_number_matches_the_text_category_that_spells_it():
    text = tree_of([DOORS], ("doors", Groups([["4", "5more"], ["2"]]), "yes", "no"))
    counted = pf.Feature("doors", "category", [2, 4])
    (only,) = pf.diff(text, tree_of([counted], ("doors", Groups([[4], [2]]), "yes", "no")))
    assert only.example == {"doors": "2.0"}
    other = tree_of([counted], ("doors", Groups([[4], [2]], otherwise=1), "yes", "no"))
    assert pf.prove(text, Equivalent(other, where={"doors": {2, 4}}))
    assert not pf.prove(text, Equivalent(other, where={"doors": "5more"}))


def test_a_feature_may_hold_numbers_in_one_tree_and_categories_in_the_other():
    text = tree_of([DOORS], ("doors", Groups([["2"], ["4", "5more"]]), "no", "yes"))
    number = tree_of(["doors"], ("doors", AtMost(3), "no", "yes"))
    (only,) = quietly(pf.diff, number, text, data={"doors": [2, 3, 4, 5, 6, None]})
    assert str(only) == "doors > 3 and (doors == 2 or unseen or missing): yes -> no (2 rows)"
    for trees in ((number, text), (text, number)):
        (row,) = pf.prove(trees[0], Equivalent(trees[1])).counterexample
        assert (predicted(number, row), predicted(text, row)) == ("yes", "no")
    below = float(np.nextafter(4, 0))
    point = tree_of(["doors"], ("doors", AtMost(below), "no", ("doors", AtMost(4, 1), "yes", "no")))
    assert pf.prove(point, Equivalent(text)).counterexample == ({"doors": "4.0"},)


@given(
    strategies.trees(schema=pf.Schema([pf.Feature("doors")], "y", CLASSES)),
    strategies.trees(schema=pf.Schema([evolve(DOORS, categories=["0", "1.5", "x"])], "y", CLASSES)),
)
def test_numbers_against_categories_agree_with_enumeration(number, text):
    rows = [*all_rows(number), {"doors": 1.5}]
    disagreeing = sum(predicted(number, row) != predicted(text, row) for row in rows)
    for trees in ((number, text), (text, number)):
        differences = quietly(pf.diff, *trees, data=rows)
        assert sum(each.rows for each in differences) == disagreeing
        for each in differences:
            assert [predicted(tree, each.example) for tree in trees] == [each.a, each.b]


def test_dates_are_compared_with_timestamps_but_not_with_numbers():
    def cut_at(kind, threshold):
        return tree_of([pf.Feature("t", kind)], ("t", AtMost(threshold), "no", "yes"))

    daily = cut_at("date", date(2024, 1, 1))
    (only,) = pf.diff(daily, cut_at("timestamp", datetime(2024, 1, 1, 12)))
    assert str(only.region) == "2024-01-01 < t <= 2024-01-01 12:00:00"
    with pytest.raises(pf.SettingsError, match="'t' is a date in one tree and a number"):
        pf.diff(daily, cut_at("number", 1))


def test_many_regions_are_counted_and_printed_briefly():
    tree = deep_tree()
    differences = pf.diff(tree, tree_of([COLOR], "no"), data={"x": [5, 5, 7, 8]})
    lines = str(differences).splitlines()
    assert lines[:2] == [
        "The trees differ in 600 regions, with 3 rows of the data:",
        "  4.5 < x <= 5.5: yes -> no (2 rows)",
    ]
    assert lines[-2] == "  ... and 580 more"


def test_the_result_reads_as_a_tuple_of_frozen_records():
    tree = tree_of("x", ("x", AtMost(1), "yes", ("x", AtMost(2), "no", "yes")))
    differences = pf.diff(tree, tree_of("x", "no"))
    first, last = plain = tuple(differences)
    assert has(pf.Difference)
    assert (len(differences), bool(differences), bool(pf.diff(tree, tree))) == (2, True, False)
    assert plain == differences == pickle.loads(pickle.dumps(differences))
    assert differences != ()
    assert hash(differences) == hash(plain)
    assert (differences[-1], differences[:1], differences.index(last)) == (last, (first,), 1)
    assert first in differences
    assert [*reversed(differences)] == [last, first]
    assert (differences[::-1], differences[np.int64(0)]) == ((last, first), first)
    assert differences != (last, first)
    assert differences != [first, last]
    assert pickle.loads(pickle.dumps(first)) == first != evolve(first, rows=1)
    with pytest.raises(IndexError):
        differences[2]
    assert not first != copy.deepcopy(first)  # noqa: SIM202
    with pytest.raises(AttributeError):
        first.rows = 1


def test_a_difference_is_made_only_when_it_is_read(monkeypatch):
    made = []
    monkeypatch.setattr("pureforest.verification.differences.Difference", lambda *f: made.append(f))
    differences = pf.diff(deep_tree(), tree_of([COLOR], "no"), data={"x": [5, 5, 7, 8]})
    assert (len(differences), made) == (600, [])
    differences[10:13]
    assert len(made) == 3


def test_large_trees_are_walked_in_batches_without_losing_a_row():
    random = np.random.default_rng(0)
    cells = random.normal(size=(6000, 12))
    a, b = (pf.build(pf.dataset(cells, target=random.random(6000) < 0.5)) for _ in range(2))
    differences = pf.diff(a, b, data=cells)
    assert len(differences) > 100_000
    disagreements = np.count_nonzero(pf.classify(a, cells) != pf.classify(b, cells))
    assert sum(each.rows for each in differences) == disagreements


@given(tree_pairs())
def test_the_walk_is_the_same_compiled_and_uncompiled(trees):
    worth_compiling(np.inf)
    compiled = pf.diff(*trees)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "sized", lambda kernel, steps: kernel.source)
        assert pf.diff(*trees) == compiled


def test_forests_are_refused():
    tree = tree_of(["x"], "no")
    with pytest.raises(pf.SettingsError, match="diff takes a single Tree"):
        pf.diff(tree, pf.Forest([tree]))


@given(tree_pairs())
def test_the_greatest_change_in_a_share_agrees_with_enumeration(trees):
    def change(row):
        first, second = (
            dict(zip(tree.schema.classes, summary_of(tree, row).shares, strict=True))
            for tree in trees
        )
        return max(abs(first.get(each, 0) - second.get(each, 0)) for each in first | second)

    differences = pf.diff(*trees)
    expected = max(map(change, all_rows(*trees))) if trees[0].schema.classes else None
    assert differences.share_change == expected
    assert ("greatest change" in str(differences)) == bool(expected)


@pytest.mark.parametrize(
    ("before", "after", "ending"),
    [
        ([2, 98], [30, 70], "0.28, on every row."),
        ([2, 98], ("x", AtMost(1), [2, 98], [30, 70]), "0.28, where x > 1."),
        (
            ("x", AtMost(1), [0, 9], [4, 6]),
            ("x", AtMost(2), [1, 9], [4, 6]),
            "0.3, where 1 < x <= 2.",
        ),
    ],
)
def test_trees_of_one_class_may_differ_in_risk(before, after, ending):
    a, b = (tree_of("x", each, classes=("bad", "good")) for each in (before, after))
    differences = pf.diff(a, b)
    assert differences == ()
    assert str(pickle.loads(pickle.dumps(differences))).splitlines() == [
        "The trees give each row the same class.",
        f"The greatest change in a class share is {ending}",
    ]
    assert "only the class" in str(pf.prove(a, Equivalent(b)))
    assert str(pf.diff(a, a)) == "The trees agree on every row."


SPELLINGS = [2, "2", "2.0", "02", " 2", 2.5, "2.50", "+2.5", True, "true", "TRUE", "tRue", "NA"]
SPELLINGS += ["red", "Red", "RED", "red ", "2.00", 1, "1", "1.0", "", "other", "?", None]


@st.composite
def respelled_trees(draw):
    family = draw(
        st.sampled_from([[], [1, 2, 2.5], [True], ["2", "2.0", "true", "red", "Red", "NA"]])
    )
    known = family and draw(st.lists(st.sampled_from(family), min_size=1, unique=True))
    feature = pf.Feature("x", "category" if known else "number", sorted(known))
    return draw(strategies.trees(schema=pf.Schema([feature], "y", CLASSES), max_leaves=4))


@given(respelled_trees(), respelled_trees())
def test_no_spelling_of_a_cell_escapes_a_comparison(a, b):
    found = set()
    for cell in SPELLINGS:
        with suppress(pf.DataError):
            found.add((predicted(a, [cell]), predicted(b, [cell])))
    differences = pf.diff(a, b)
    assert {pair for pair in found if pair[0] != pair[1]} <= {(d.a, d.b) for d in differences}
    for each in differences:
        assert [predicted(tree, each.example) for tree in (a, b)] == [each.a, each.b]


def test_a_stream_of_rows_is_counted():
    a, b = (tree_of("x", ("x", AtMost(each), "no", "yes")) for each in (1, 5))
    assert pf.diff(a, b, data=iter([[0], [2], [3]]))[0].rows == 2


def test_a_marker_is_missing_to_one_tree_and_a_category_to_the_other():
    number = tree_of(["doors"], ("doors", pf.Present(), "no", "yes"))
    text = tree_of([DOORS], ("doors", pf.Present(), "no", "yes"))
    assert pf.prove(number, Equivalent(text)).counterexample == ({"doors": "NA"},)


@given(tree_pairs(decided=True, estimates=st.booleans()), st.sampled_from([None, 0, 0.25, 0.5]))
def test_comparisons_follow_decisions_estimates_and_a_tolerance(trees, tolerance):
    rows = all_rows(*trees)
    differing = differ(*trees, rows, tolerance)
    differences = quietly(pf.diff, *trees, data=rows, shares=tolerance)
    assert sum(each.rows for each in differences) == differing.sum()
    for each in differences:
        assert differ(*trees, [each.example], tolerance).all()
        assert [predicted(tree, each.example) for tree in trees] == [each.a, each.b]
    assert pf.prove(trees[0], Equivalent(trees[1], within=tolerance)).holds == (not differing.any())


def test_a_change_of_risk_is_listed_though_the_class_stays():
    a, b = tree_of("x", [98, 2]), tree_of("x", ("x", AtMost(1), [97, 3], [70, 30]))
    assert list(map(str, pf.diff(a, b, shares=0.05))) == [
        "x > 1: no -> no, a share changes by 0.28"
    ]
    assert str(pf.diff(a, b, shares=0.3)).startswith("The trees agree to within 0.3 on every row.")
    with pytest.raises(pf.SettingsError, match="shares must be a finite number"):
        pf.diff(a, b, shares=-1)


def test_a_table_of_counts_gives_the_rows_that_it_stands_for():
    data = pf.dataset({"x": [1, 1, 2, 2], "y": [0, 1, 0, 1], "n": [900, 10, 80, 10]}, weights="n")
    tree = pf.build(data)
    (only,) = pf.diff(tree, pf.decide(tree, by=pf.Threshold(1, 0.1)), data=data)
    assert only.rows == 90
