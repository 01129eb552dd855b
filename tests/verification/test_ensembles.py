"""Every claim, and `bounds`, against the answers for all rows that small models tell apart."""

from itertools import combinations
from math import inf, nextafter

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from toolz import dissoc, groupby

import pureforest as pf
from pureforest import Always, Equivalent, Ignores, Monotone, Never, Within, strategies
from tests.verification.exhaustive import (
    all_rows,
    answers,
    comparable,
    differ,
    is_pinned,
    meets,
    small_ensembles,
    small_schemas,
    wheres,
)

ORDERED_KINDS = st.sampled_from(["number", "ordinal", "date", "timestamp", "time", "duration"])


def labels(model):
    return st.sampled_from(model.schema.classes or [None])


def lines_along(name, rows):
    """The places of rows that differ only in one feature."""
    return groupby(lambda at: tuple(dissoc(rows[at], name).values()), range(len(rows))).values()


def refuting(verdict, where):
    assert all(meets(row, where) for row in verdict.counterexample)
    return list(verdict.counterexample)


@given(small_ensembles(task="classification"), st.data())
def test_always_and_never_agree_with_enumeration(model, data):
    where = data.draw(wheres(model))
    found = set(answers(model, all_rows(model, where=where)))
    for label in model.schema.classes:
        for kind, holds in ((Always, found == {label}), (Never, label not in found)):
            verdict = pf.prove(model, kind(label, where=where))
            assert verdict.holds == holds
            if not holds:
                assert (answers(model, refuting(verdict, where))[0] == label) == (kind is Never)


@given(small_ensembles() | strategies.models(schema=small_schemas()), st.data())
def test_bounds_and_within_agree_with_enumeration_to_the_last_bit(model, data):
    where, label = data.draw(wheres(model)), data.draw(labels(model))
    values = answers(model, all_rows(model, where=where), label)
    low, high = values.min(), values.max()
    found = pf.bounds(model, where=where, label=label)
    assert (found.low, found.high, found.exact) == (low, high, True)
    assert all(meets(row, where) for row in (found.low_row, found.high_row))
    assert answers(model, [found.low_row, found.high_row], label).tolist() == [low, high]
    hurried = pf.bounds(model, where=where, label=label, timeout=0)
    assert hurried.low <= low <= high <= hurried.high
    assert pf.prove(model, Within(low, high, where, label=label))
    for ends in ((nextafter(low, inf), None), (None, nextafter(high, -inf))):
        if label is None or 0 <= (ends[0] or ends[1] or 0) <= 1:
            verdict = pf.prove(model, Within(*ends, where, label=label))
            assert answers(model, refuting(verdict, where), label)[0] in (low, high)


@given(small_ensembles(), st.booleans(), st.data())
def test_ignores_agrees_with_enumeration(model, shares, data):
    name, where = data.draw(st.sampled_from(model.schema.names)), data.draw(wheres(model))
    where = dissoc(where, name) if is_pinned(model, name, where, missing=True) else where

    def outcomes(rows):
        columns = [None, *model.schema.classes * shares]
        return list(zip(*(answers(model, rows, each) for each in columns), strict=True))

    rows = all_rows(model, where=where)
    found = outcomes(rows)
    verdict = pf.prove(model, Ignores(name, where=where, shares=shares))
    assert verdict.holds == all(
        len({found[at] for at in at}) == 1 for at in lines_along(name, rows)
    )
    if not verdict:
        first, second = refuting(verdict, where)
        assert dissoc(first, name) == dissoc(second, name)
        assert len(set(outcomes([first, second]))) == 2


@given(small_ensembles(kind=ORDERED_KINDS), st.sampled_from([1, -1]), st.data())
def test_monotone_agrees_with_enumeration(model, direction, data):
    feature, label = data.draw(st.sampled_from(model.schema.features)), data.draw(labels(model))
    name, where = feature.name, data.draw(wheres(model))
    where = dissoc(where, name) if is_pinned(model, name, where, missing=False) else where

    def place(row):
        return feature.positions[row[name]] if feature.categories else comparable(row[name])

    rows = [row for row in all_rows(model, where=where) if row[name] not in (None, "never seen")]
    rows.sort(key=place)
    values = direction * answers(model, rows, label)
    steps = (pair for line in lines_along(name, rows) for pair in combinations(line, 2))
    verdict = pf.prove(model, Monotone(name, direction, label, where=where))
    assert verdict.holds == all(values[low] <= values[high] for low, high in steps)
    if not verdict:
        low, high = refuting(verdict, where)
        assert dissoc(low, name) == dissoc(high, name)
        assert place(low) < place(high)
        assert direction * np.diff(answers(model, [low, high], label)) < 0


@st.composite
def model_pairs(draw):
    """An ensemble with any model, perhaps of fewer classes, or with itself changed a little."""
    model = draw(small_ensembles(n_features=st.integers(1, 2)))
    schema, trees = model.schema, model.trees
    fewer = evolve(schema, classes=schema.classes[1:], positive=None)
    tree = draw(strategies.trees(schema=trees[0].schema, max_leaves=3, estimates=True))
    alike = [
        trees,
        trees[::-1],
        trees + trees[:1],
        (evolve(tree, decision=trees[0].decision), *trees[1:]),
    ]
    turns = {"outputs": ()} if isinstance(model, pf.Boosted) else {}
    other = draw(
        st.sampled_from([evolve(model, trees=each, **turns) for each in alike])
        | strategies.decisions(schema).map(lambda by: pf.decide(model, by=by) if by else model)
        | strategies.models(schema=st.sampled_from([schema, fewer]))
    )
    return draw(st.permutations([model, other]))


@pytest.mark.parametrize("copies", [(1, 2), (2, 1), (2, 5), (5, 2)])
def test_a_tree_that_comes_several_times_counts_each_time(copies):
    tree = pf.build(pf.dataset({"x": [0, 1], "y": [0.0, 0.25]}, task="regression"))
    first, second = (pf.Boosted(tree.schema, [0.0], [tree] * each) for each in copies)
    gap = 0.25 * abs(copies[0] - copies[1])
    assert pf.prove(first, Equivalent(second, within=gap))
    for within in (None, nextafter(gap, 0)):
        assert pf.prove(first, Equivalent(second, within=within)).holds is False


@given(model_pairs(), st.data())
def test_equivalent_agrees_with_enumeration(models, data):
    where = data.draw(wheres(models[0]))
    rows = all_rows(*models, where=where)
    classes = {each for model in models for each in model.schema.classes} or [None]
    gap = max(abs(np.subtract(*(answers(m, rows, at) for m in models))).max() for at in classes)
    for within in (None, 0, gap, nextafter(gap, 0)):
        verdict = pf.prove(models[0], Equivalent(models[1], within=within, where=where))
        assert verdict.holds == (not differ(*models, rows, within).any())
        assert verdict or differ(*models, refuting(verdict, where), within).all()
