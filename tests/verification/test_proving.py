import pickle
from datetime import date, datetime, timedelta
from itertools import combinations
from math import inf, nan, nextafter

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from toolz import dissoc, groupby

import pureforest as pf
from pureforest import Always, AtMost, Between, Groups, Ignores, Monotone, Never, Within, strategies
from tests.verification.exhaustive import (
    all_rows,
    comparable,
    is_pinned,
    meets,
    predicted,
    small_schemas,
    small_trees,
    summary_of,
    wheres,
)
from tests.verification.handmade import COLOR, SIZE, deep_tree, tree_of

ORDERED_KINDS = st.sampled_from(["number", "ordinal", "date", "timestamp", "time", "duration"])
LOANS = tree_of(
    ["pay", COLOR, SIZE],
    (
        "pay",
        AtMost(10, missing=1),
        "no",
        ("color", Groups([["red"], ["blue", "green"]], missing=1, otherwise=1), "no", "yes"),
    ),
)
PRICES = tree_of(["area"], ("area", AtMost(50), 100.0, 200.0), classes=())


def lines_along(name, rows):
    """Groups of rows that differ only in one feature."""
    return groupby(lambda row: tuple(dissoc(row, name).values()), rows).values()


@given(small_trees(task="classification"), st.sampled_from([Always, Never]), st.data())
def test_always_and_never_agree_with_enumeration(tree, kind, data):
    label, where = data.draw(st.sampled_from(tree.schema.classes)), data.draw(wheres(tree))
    answers = {summary_of(tree, row).prediction for row in all_rows(tree, where=where)}
    verdict = pf.prove(tree, kind(label, where=where))
    assert verdict.holds == (answers == {label} if kind is Always else label not in answers)
    for row in verdict.counterexample:
        assert meets(row, where)
        assert (predicted(tree, row) == label) == (kind is Never)


@given(small_trees(task="regression"), st.data())
def test_within_agrees_with_enumeration(tree, data):
    means = st.sampled_from([node.summary.mean for node in tree.nodes])
    (low, high), where = sorted(data.draw(st.tuples(means, means))), data.draw(wheres(tree))
    answers = [summary_of(tree, row).mean for row in all_rows(tree, where=where)]
    verdict = pf.prove(tree, Within(low, high, where=where))
    assert verdict.holds == (low <= min(answers) and max(answers) <= high)
    for row in verdict.counterexample:
        assert meets(row, where)
        assert not low <= predicted(tree, row) <= high


@given(small_trees(), st.booleans(), st.data())
def test_ignores_agrees_with_enumeration(tree, shares, data):
    name, where = data.draw(st.sampled_from(tree.schema.names)), data.draw(wheres(tree))
    if is_pinned(tree, name, where, missing=True):
        del where[name]
    claim = Ignores(name, where=where) if shares else Ignores(name, where=where, shares=False)
    shares = shares and bool(tree.schema.classes)

    def answer(row):
        return getattr(summary_of(tree, row), "shares" if shares else "prediction")

    lines = lines_along(name, all_rows(tree, where=where))
    verdict = pf.prove(tree, claim)
    assert verdict.holds == all(len(set(map(answer, line))) == 1 for line in lines)
    if not verdict:
        first, second = verdict.counterexample
        assert dissoc(first, name) == dissoc(second, name)
        assert all(meets(row, where) for row in (first, second))
        assert answer(first) != answer(second)
        assert shares or predicted(tree, first) != predicted(tree, second)


@given(small_trees(kind=ORDERED_KINDS), st.sampled_from([1, -1]), st.data())
def test_monotone_agrees_with_enumeration(tree, direction, data):
    feature, classes = data.draw(st.sampled_from(tree.schema.features)), tree.schema.classes
    label, name = data.draw(st.sampled_from(classes or [None])), feature.name
    where = data.draw(wheres(tree))
    if is_pinned(tree, name, where, missing=False):
        del where[name]

    def answer(row):
        summary = summary_of(tree, row)
        return direction * (summary.shares[classes.index(label)] if classes else summary.mean)

    def place(row):
        return feature.positions[row[name]] if feature.categories else comparable(row[name])

    def flips(low, high):
        chosen = [summary_of(tree, row).prediction == label for row in (low, high)]
        return chosen[::direction] == [True, False]

    rows = [row for row in all_rows(tree, where=where) if row[name] not in (None, "never seen")]
    lines = (sorted(line, key=place) for line in lines_along(name, rows))
    steps = (pair for line in lines for pair in combinations(line, 2))
    falls = [(low, high) for low, high in steps if answer(low) > answer(high)]
    verdict = pf.prove(tree, Monotone(name, direction, label, where=where))
    assert verdict.holds == (not falls)
    if not verdict:
        low, high = verdict.counterexample
        assert dissoc(low, name) == dissoc(high, name)
        assert all(meets(row, where) for row in (low, high))
        assert place(low) < place(high)
        assert answer(low) > answer(high)
        if len(classes) == 2:
            assert flips(low, high) == any(flips(*pair) for pair in falls)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("weighted", [False, True])
def test_trees_grown_monotone_are_confirmed_and_free_ones_refuted(task, weighted):
    random = np.random.default_rng(0)
    table = {name: random.normal(size=2000) for name in ("up", "down", "free")}
    score = table["up"] - table["down"] + np.sin(3 * table["free"]) + random.normal(size=2000)
    table["y"] = score > 0 if task == "classification" else score
    for name in ("up", "free"):
        table[name][random.random(2000) < 0.1] = nan
    data = pf.dataset(table, weights=random.random(2000) if weighted else None)
    bound, free = pf.build(data, monotone={"up": 1, "down": -1}), pf.build(data)
    for claim in (Monotone("up"), Monotone("down", -1)):
        assert pf.prove(bound, claim)
        assert not pf.prove(free, claim)
    assert not pf.prove(bound, Monotone("up", -1))


@given(strategies.datasets(schema=small_schemas(kind=ORDERED_KINDS, n_classes=2)), st.data())
def test_any_tree_grown_monotone_is_confirmed(data, draws):
    names, directions = st.sampled_from(data.schema.names), st.sampled_from([1, -1])
    monotone = draws.draw(st.dictionaries(names, directions, min_size=1))
    if data.schema.classes:
        data = evolve(data, schema=evolve(data.schema, positive=data.schema.classes[-1]))
    tree = pf.build(data, monotone=monotone)
    for name, direction in monotone.items():
        assert pf.prove(tree, Monotone(name, direction))


def test_missing_cells_count_unless_where_leaves_them_out():
    assert pf.prove(LOANS, Never("yes", where={"pay": Between(None, 10)}))
    verdict = pf.prove(LOANS, Never("yes", where={"pay": Between(None, 10, missing=True)}))
    assert verdict.counterexample == ({"pay": None, "color": "blue", "size": "small"},)


def test_an_unseen_category_refutes_when_nothing_else_does():
    cut = Groups([["blue", "green", "red"], []], otherwise=1)
    tree = tree_of([COLOR], ("color", cut, "no", "yes"))
    (row,) = pf.prove(tree, Always("no")).counterexample
    with pytest.warns(pf.DataWarning):
        assert pf.classify_one(tree, row) == "yes"


def test_a_leaf_one_float_wide_is_found_and_an_unreachable_one_is_not():
    after = nextafter(1, 2)
    narrow = tree_of(["x"], ("x", AtMost(1), "no", ("x", AtMost(after), "yes", "no")))
    assert pf.prove(narrow, Never("yes")).counterexample == ({"x": after},)
    shut = tree_of(["x"], ("x", AtMost(1), "no", ("x", AtMost(1), "yes", "no")))
    assert pf.prove(shut, Never("yes"))
    assert pf.prove(shut, Ignores("x"))


@pytest.mark.parametrize(
    ("kind", "threshold"),
    [
        ("number", nextafter(inf, 0)),
        ("date", date.max),
        ("timestamp", datetime.max - timedelta(microseconds=31)),
        ("duration", timedelta(days=timedelta.max.days)),
    ],
)
def test_counterexamples_past_the_last_threshold_are_real_rows(kind, threshold):
    tree = tree_of([pf.Feature("x", kind)], ("x", AtMost(threshold), "no", "yes"))
    (row,) = pf.prove(tree, Never("yes")).counterexample
    assert pf.classify_one(tree, row) == "yes"


def test_monotone_sees_shares_that_fall_while_the_class_stays():
    tree = tree_of(["x"], ("x", AtMost(1), [1, 9], [4, 6]))
    assert pf.prove(tree, Monotone("x")).counterexample == ({"x": 0}, {"x": 2})
    assert pf.prove(tree, Monotone("x", label="no"))
    assert pf.prove(tree, Ignores("x", shares=False))
    assert not pf.prove(tree, Ignores("x"))


def test_booleans_are_ordered():
    owner = pf.Feature("owner", "category", [False, True])
    tree = tree_of([owner], ("owner", Groups([[True], [False]]), "yes", "no"))
    assert pf.prove(tree, Monotone("owner"))
    assert not pf.prove(tree, Monotone("owner", -1))


def test_a_number_names_the_category_that_spells_it():
    doors = pf.Feature("doors", "category", ["2", "4", "5more"])
    tree = tree_of([doors], ("doors", Groups([["2"], ["4", "5more"]]), "no", "yes"))
    assert pf.prove(tree, Always("no", where={"doors": 2}))


@pytest.mark.parametrize(
    ("tree", "claim", "message"),
    [
        (LOANS, Never("Yes"), "Did you mean 'yes'"),
        (LOANS, Never(["yes"]), "no class"),
        (LOANS, Never("yes", where={"pya": None}), "Did you mean 'pay'"),
        (LOANS, Never("yes", where={"color": {"red", "gren"}}), "Did you mean 'green'"),
        (LOANS, Never("yes", where={"color": set()}), "empty"),
        (LOANS, Never("yes", where={"color": Between("blue", "red")}), "no order"),
        (LOANS, Never("yes", where={"size": Between("large", "small")}), "empty"),
        (LOANS, Never("yes", where={"pay": Between(5, 1, missing=True)}), "empty"),
        (LOANS, Never("yes", where={"pay": Between(5, 5, closed="left")}), "empty"),
        (LOANS, Never("yes", where={"pay": Between(nan, 5)}), "no bound"),
        (LOANS, Never("yes", where={"pay": Between("NA", 5)}), "no bound"),
        (LOANS, Never("yes", where={"pay": Between("low", 5)}), "no bound"),
        (LOANS, Never("yes", where={"pay": Between(date(2020, 1, 1))}), "no bound"),
        (LOANS, Never("yes", where={"pay": (0, 5)}), "give Between"),
        (LOANS, Never("yes", where=Between(0, 5)), "must map features"),
        (LOANS, Within(0, 2), "from 0 to 1"),
        (LOANS, Ignores("colour"), "Did you mean 'color'"),
        (LOANS, Monotone("color"), "no order"),
        (LOANS, Monotone("pay", label="maybe"), "no class"),
        (LOANS, Monotone("pay", where={"pay": None}), "no values"),
        (LOANS, Monotone("pay", where={"pay": Between(5, 5, missing=True)}), "any tree would"),
        (LOANS, Ignores("pay", where={"pay": 5}), "any tree would"),
        (LOANS, Ignores("color", where={"color": "blue"}), "any tree would"),
        (tree_of(["x"], "a", classes="abc"), Monotone("x"), "needs label"),
        (PRICES, Never(100.0), "use Within"),
        (PRICES, Monotone("area", label="yes"), "without label="),
        (PRICES, Ignores("y"), "is the target"),
        (PRICES, pf.Equivalent(LOANS), "cannot be compared"),
    ],
)
def test_a_slip_never_proves_anything(tree, claim, message):
    with pytest.raises(pf.SettingsError, match=message):
        pf.prove(tree, claim)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Within(2, 1), "lower one first"),
        (lambda: Within(nan, 1), "two numbers"),
        (lambda: Within("0", 1), "two numbers"),
        (lambda: Ignores("x", shares=None), "True or False"),
        (lambda: Monotone("x", 0), "1 or -1"),
        (lambda: Between(0, 1, closed="rigth"), "Did you mean 'right'"),
        (lambda: Between(0, 1, missing="no"), "True or False"),
    ],
)
def test_senseless_claims_are_refused_at_once(make, message):
    with pytest.raises(pf.SettingsError, match=message):
        make()


def test_only_models_and_claims_are_taken():
    with pytest.raises(TypeError, match="takes a Tree, a Forest"):
        pf.prove([LOANS], Never("yes"))
    with pytest.raises(TypeError, match="takes a Tree, a Forest"):
        pf.Equivalent([LOANS])
    with pytest.raises(TypeError, match="takes a claim"):
        pf.prove(LOANS, Never)


def test_a_verdict_says_what_it_covers_and_what_it_leaves_out():
    assert str(pf.prove(LOANS, Never("yes", where={"pay": Between(0, 10)}))).splitlines() == [
        "Proved: the class is never 'yes'.",
        "Covers rows where 0 <= pay <= 10.",
        "Leaves out rows where pay is missing.",
        "Covers only the class, not its shares.",
    ]
    verdict = pf.prove(LOANS, Never("yes"))
    assert "Leaves out" not in str(verdict)
    assert repr(verdict).endswith("But a row with pay = 11, color = blue gets 'yes'.>")


def test_claims_and_verdicts_are_values():
    where = {"color": {"red"}}
    claim = Never("yes", where=where)
    where["color"].add("blue")
    verdict = pf.pipe(LOANS, pf.prove(claim=claim))
    assert verdict
    assert {pickle.loads(pickle.dumps(verdict))} == {verdict}


def test_every_claim_is_decided_on_a_deep_tree():
    tree = deep_tree()
    assert pf.prove(tree, Always("yes", where={"x": Between(600.6, 601.5)}))
    assert pf.prove(tree, pf.Equivalent(tree))
    for claim in (Never("yes"), Monotone("x"), Ignores("x")):
        assert not pf.prove(tree, claim)
