"""The laws that hold for every exported form."""

import pymysql
import pytest
from hypothesis import given

import pureforest as pf
from pureforest import strategies
from tests.exporting.forms import FORMS, check, opened
from tests.reading.specimens import ODD, branch, named, rows_of, with_rows

X = pf.Feature("x")
LINKS = [("log", ""), ("logit", "ab"), ("softmax", "abc")]
MARGINS = [-1e300, -800, -680, -37, -1e-17, 0, 1e-17, 37, 680, 709.79, 800, 1e300]


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    with opened(request.param) as each:
        yield each


def storable(model, rows):
    """No column of booleans can hold an unseen category that is text."""
    flags = [each.name for each in model.schema.features if bool in map(type, each.categories)]
    return [{**row, **{name: True for name in flags if isinstance(row[name], str)}} for row in rows]


def steps(*values):
    """A regression tree that gives each x from 0 up the next of these values."""
    *others, node = (pf.Leaf(pf.Moments(1, each, 0), 0) for each in values)
    for x, each in reversed(list(enumerate(others))):
        node = branch("x", pf.AtMost(x), each, node)
    return pf.Tree.from_root(pf.Schema([X], "y"), node)


def at_margins(link, classes, margins):
    """A boosted model, and a row at which it has each of these margins."""
    base = [0.0] * (3 if link == "softmax" else 1)
    model = pf.Boosted(pf.Schema([X], "y", classes), base, [steps(*margins)], link)
    return model, rows_of({"x": [float(x) for x in range(len(margins))]})


@given(case=with_rows(strategies.models()))
def test_every_form_gives_the_label_shares_and_leaf_of_the_library(form, case):
    check(form, case[0], storable(*case))


def test_a_tie_of_costs_that_rounding_would_break(form):
    """The scores of b and d are equal, but for their last bits."""
    schema = pf.Schema([X], "y", list("abcd"))
    trees = [
        pf.Tree.from_root(schema, pf.Leaf(pf.Counts(schema.classes, counts), 0))
        for counts in ([0, 1, 0, 1], [1, 2, 0, 3])
    ]
    check(form, pf.decide(pf.Forest(trees), by=pf.Costs({("a", "b"): 0})), rows_of({"x": [0.0]}))


@pytest.mark.parametrize("text", ODD)
def test_text_stays_text_in_every_form(form, text):
    tree, rows = named(text)
    check(form, tree, rows)
    check(form, pf.decide(pf.Forest([tree]), by=pf.Threshold(text, 0.5)), rows)


@pytest.mark.parametrize(("link", "classes"), LINKS)
def test_links_hold_at_extreme_margins(form, link, classes, request):
    if link == "log" and "mysql" in request.node.name:  # It has no infinity.
        with pytest.raises(pymysql.OperationalError, match="out of range"):
            form(*at_margins(link, classes, [0, 709.79]))
        check(form, *at_margins(link, classes, [each for each in MARGINS if each < 709]))
    else:
        check(form, *at_margins(link, classes, MARGINS))


@pytest.mark.parametrize(
    "rule",
    [
        None,
        pf.Threshold("b", 1 / 3),
        pf.Threshold("c", 0),
        pf.Costs({"c": 1}),
        pf.Costs({("c", "a"): 2, ("b", "a"): 0}),
    ],
)
def test_ties_are_decided_alike(form, rule):
    trees = [steps(0, 1, 0, 1), steps(0, 1, 1, 0), steps(0, 0, 1, 1)]
    model = pf.Boosted(pf.Schema([X], "y", "abc"), [0, 0, 0], trees, "softmax", decision=rule)
    check(form, model, rows_of({"x": [0.0, 1.0, 2.0, 3.0]}))
