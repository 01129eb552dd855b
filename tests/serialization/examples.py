"""Hand-written models that use every part of the format."""

import json
from datetime import UTC, date, datetime, time, timedelta

import pureforest as pf

FEATURES = [
    pf.Feature("size"),
    pf.Feature("color", "category", ["blue", "green", "red"]),
    pf.Feature("grade", "ordinal", [3, 1, 2]),
    pf.Feature("day", "date"),
    pf.Feature("local", "timestamp"),
    pf.Feature("seen", "timestamp", zone="Europe/Paris"),
    pf.Feature("opens", "time"),
    pf.Feature("wait", "duration"),
]
QUESTIONS = [
    pf.Question("size", pf.AtMost(3, missing=1)),
    pf.Question("color", pf.Groups([["red"], ["blue"], ["green"]], missing=2, otherwise=1)),
    pf.Question("grade", pf.Groups([[3, 1], [2]])),
    pf.Question("day", pf.AtMost(date(2024, 2, 29))),
    pf.Question("local", pf.AtMost(datetime(1969, 12, 31, 23, 59, 59, 999_999))),
    pf.Question("seen", pf.AtMost(datetime(2024, 3, 31, 1, 30, tzinfo=UTC))),
    pf.Question("opens", pf.AtMost(time(9, 30))),
    pf.Question("wait", pf.AtMost(timedelta(hours=-36, microseconds=5))),
    pf.Question("size", pf.Present()),
]


def chain_of(schema, questions, settings=None):
    """A tree that asks each question in the last child of the one before."""
    if schema.classes:
        summary = pf.Counts(schema.classes, range(1, len(schema.classes) + 1))
    else:
        summary = pf.Moments(2, 0.1, 0.25)
    node = leaf = pf.Leaf(summary, 0.25)
    for question in reversed(questions):
        children = [leaf] * (question.cut.arity - 1) + [node]
        node = pf.Branch(pf.Split(question, 0.125), children, summary, 0.5)
    return pf.Tree.from_root(schema, node, settings)


def classifier():
    ranges = [(0.0, 7.5)] + [None] * 6 + [(-1e12, 1e12)]
    columns = ["id", "y", *(feature.name for feature in FEATURES)]
    settings = pf.Settings(
        "entropy",
        max_depth=9,
        min_gain=0.0,
        class_weights=((1.0, 2.0), (2.5, 0.5)),
        monotone=(("size", -1),),
        sample=pf.Sample("0123", seed=2**64 + 1, position=3, max_features=2),
    )
    return chain_of(pf.Schema(FEATURES, "y", [1.0, 2.5], columns, ranges), QUESTIONS, settings)


def regressor():
    return chain_of(pf.Schema(FEATURES, "y"), QUESTIONS)


def forest():
    return pf.Forest([regressor(), chain_of(regressor().schema, QUESTIONS[:1])])


def document_of(model):
    return json.loads(pf.to_json(model))


def places(value, path=()):
    """The path to every value inside a document."""
    inside = value.items() if isinstance(value, dict) else ()
    for key, item in enumerate(value) if isinstance(value, list) else inside:
        yield (*path, key)
        yield from places(item, (*path, key))
