"""The pair of functions that joins a tree's two forms: nested records and a flat table."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import repeat
from math import inf, isfinite, nan
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from toolz import concat, unique

from pureforest.errors import FormatError, SettingsError, suggestion
from pureforest.records.nodes import Branch, Leaf, Node
from pureforest.records.questions import AtMost, Cut, Groups, Present, Question, Split
from pureforest.records.schema import Feature, Kind, Schema
from pureforest.records.summaries import Counts, Moments, Summary
from pureforest.records.table import NodeTable, implied_estimates
from pureforest.records.values import Label, to_number
from pureforest.runtime.arrays import Floats, Ints

_THRESHOLD_TYPES: dict[Kind, type] = {
    "date": date,
    "timestamp": datetime,
    "time": time,
    "duration": timedelta,
}


class FlatQuestion(NamedTuple):
    """A question as one row of a `NodeTable`. The defaults are a leaf's."""

    arity: int = 0
    feature: int = -1
    threshold: float = nan
    missing: int = 0
    otherwise: int = 0
    members: tuple[tuple[int, int], ...] = ()


def unfold(schema: Schema, table: NodeTable) -> tuple[Node, ...]:
    """The record of every node, numbered as in the table: the root comes first."""
    # From the last node back. Lists of the columns would slow each pass of the garbage collector.
    branches = table.arity.nonzero()[0][::-1]
    splits = map(Split, _questions(schema, table, branches), table.gain[branches].data)
    figures = zip(
        reversed(summaries_of(schema.classes, table.summary)),
        table.impurity[::-1].data,
        _stored_estimates(schema, table),
        strict=False,
    )
    nodes: list[Node] = []
    claimed = 0
    for arity, (summary, impurity, estimate) in zip(table.arity[::-1].data, figures, strict=True):
        if arity:
            children = nodes[claimed : (claimed := claimed + arity)][::-1]
            nodes.append(Branch(next(splits), children, summary, impurity, estimate))
        else:
            nodes.append(Leaf(summary, impurity, estimate))
    return tuple(reversed(nodes))


def _questions(schema: Schema, table: NodeTable, branches: Ints) -> Iterator[Question]:
    """`question_at` each branch. The usual question needs only three columns, read at once."""
    names = [each.name if each.kind == "number" else None for each in schema.features]
    columns = (each[branches].data for each in (table.feature, table.threshold, table.missing))
    for branch, feature, threshold, missing in zip(branches.data, *columns, strict=True):
        if (name := names[feature]) is not None and threshold < inf:
            yield Question(name, AtMost(threshold, missing))
        else:
            yield question_at(schema, table, branch)


def _stored_estimates(schema: Schema, table: NodeTable) -> Iterator[Any]:
    """From the last node back."""
    if table.estimates is None:
        return repeat(None)
    estimates: list[Any] = (table.estimates if schema.classes else table.estimates[:, 0]).tolist()
    return iter(estimates[::-1])


def summaries_of(classes: tuple[Label, ...], rows: Floats) -> list[Summary]:
    """`summary_of` each row. The small nodes of a large tree share the same few `Counts`."""
    record: Callable[..., Summary] = (
        cache(lambda *row: Counts(classes, row)) if classes else Moments
    )
    return list(map(record, *rows.T.astype(float).tolist()))


def summary_of(classes: tuple[Label, ...], row: Sequence[float]) -> Summary:
    """The record of one row of a table's `summary`."""
    return Counts(classes, row) if classes else Moments(*map(float, row))


def question_at(schema: Schema, table: NodeTable, index: int) -> Question:
    """The question that one branch asks."""
    feature = schema.features[table.feature.item(index)]
    threshold, missing = table.threshold.item(index), table.missing.item(index)
    if isfinite(threshold):
        return Question(feature.name, AtMost(feature.value(threshold), missing))
    if threshold == inf:
        return Question(feature.name, Present())
    members = slice(table.member_start.item(index), table.member_start.item(index + 1))
    groups: list[list[Label]] = [[] for _ in range(table.arity.item(index))]
    for category, child in zip(
        table.member_category[members].tolist(), table.member_child[members].tolist(), strict=True
    ):
        groups[child].append(feature.categories[category])
    return Question(feature.name, Groups(groups, missing, table.otherwise.item(index)))


def flatten(schema: Schema, root: Node) -> NodeTable:
    """The table of a nested tree. A record that does not fit the schema is a `FormatError`."""
    nodes = [root]
    questions, figures = [], []
    for index, node in enumerate(nodes):
        try:
            question, gain = _flat_split(schema, node)
            figures.append(
                _checked_numbers(gain, node.impurity, *_flat_summary(schema, node.summary))
            )
        except SettingsError as error:
            raise FormatError(f"Node {index}, counting breadth first: {error}") from None
        questions.append(question)
        nodes += node.children if isinstance(node, Branch) else ()
    numbers = np.array(figures, np.float64)
    return question_table(questions, numbers, _flat_estimates(schema, nodes, numbers[:, 2:]))


def question_table(
    questions: Sequence[FlatQuestion], numbers: Floats, estimates: Floats | None = None
) -> NodeTable:
    """The table of these nodes. A row of `numbers` is a gain, an impurity and a summary."""
    arity, feature, threshold, missing, otherwise, members = zip(*questions, strict=True)
    pairs = np.array([pair for each in members for pair in each], np.int64).reshape(-1, 2)
    return NodeTable(
        arity=np.array(arity, np.int64),
        feature=np.array(feature, np.int64),
        threshold=np.array(threshold, np.float64),
        missing=np.array(missing, np.int64),
        otherwise=np.array(otherwise, np.int64),
        n_members=np.array(list(map(len, members)), np.int64),
        member_category=pairs[:, 0],
        member_child=pairs[:, 1],
        gain=numbers[:, 0],
        impurity=numbers[:, 1],
        summary=numbers[:, 2:],
        estimates=estimates,
    )


def _flat_estimates(schema: Schema, nodes: Sequence[Node], summary: Floats) -> Floats | None:
    """If any node has an estimate of its own, the others' are filled in from their summaries."""
    given = [
        (index, node.estimate) for index, node in enumerate(nodes) if node.estimate is not None
    ]
    if not given:
        return None
    estimates, width = implied_estimates(summary, bool(schema.classes)), len(schema.classes)
    for index, estimate in given:
        numbers = estimate if isinstance(estimate, tuple) else (estimate,)
        is_numbers = all(isinstance(each, Real) for each in numbers)
        if not (is_numbers and len(numbers) == (width or 1)):
            wanted = f"a share for each of {width} classes" if width else "one number"
            raise FormatError(
                f"Node {index}, counting breadth first: its estimate must be {wanted}."
            )
        estimates[index] = numbers
    return estimates


def flat_question(schema: Schema, question: Question) -> FlatQuestion:
    """A question in the schema's numbers, or a `SettingsError` that says why it does not fit."""
    _check_is_question(question)
    feature, cut = schema.feature(question.feature), question.cut
    position, missing = schema.positions[feature.name], _child("missing", cut.missing, cut.arity)
    match cut:
        case AtMost(threshold):
            return FlatQuestion(2, position, _flat_threshold(feature, threshold), missing)
        case Groups(groups):
            otherwise = _child("otherwise", cut.otherwise, cut.arity)
            members = _flat_members(feature, groups)
            return FlatQuestion(cut.arity, position, nan, missing, otherwise, members)
    return FlatQuestion(2, position, inf, missing)


def feature_asked(question: Question) -> Feature:
    """As much of a feature as a question gives away."""
    _check_is_question(question)
    match question.cut:
        case Groups(groups):
            return Feature(question.feature, "category", unique(concat(groups)))
        case AtMost(datetime() as moment):
            zone = None if moment.utcoffset() is None else "UTC"
            return Feature(question.feature, "timestamp", zone=zone)
        case AtMost(threshold):
            for kind, its_type in _THRESHOLD_TYPES.items():
                if isinstance(threshold, its_type):
                    return Feature(question.feature, kind)
    return Feature(question.feature)


def _check_is_question(question: object) -> None:
    if not (isinstance(question, Question) and isinstance(question.cut, Cut)):
        raise SettingsError(f"Expected a Question with AtMost, Groups or Present: {question!r}.")


def _flat_split(schema: Schema, node: object) -> tuple[FlatQuestion, float]:
    if isinstance(node, Leaf):
        return FlatQuestion(), 0.0
    if not (isinstance(node, Branch) and isinstance(node.split, Split)):
        raise SettingsError(f"Expected a Leaf, or a Branch with a Split; got {type(node)}.")
    question = flat_question(schema, node.split.question)
    if question.arity != len(node.children):
        raise SettingsError(f"It needs {question.arity} children but has {len(node.children)}.")
    return question, node.split.gain


def _child(name: str, child: object, arity: int) -> int:
    if not (isinstance(child, int | Integral) and 0 <= int(child) < arity):
        raise SettingsError(f"{name}={child!r} must be the number of a child, below {arity}.")
    return int(child)


def _flat_threshold(feature: Feature, threshold: Any) -> float:
    if feature.is_categorical:
        raise SettingsError(f"{feature.name!r} holds categories: use Groups, not AtMost.")
    fits = isinstance(threshold, _THRESHOLD_TYPES.get(feature.kind, float))
    if fits and isinstance(threshold, datetime):
        fits = (threshold.utcoffset() is None) == (feature.zone is None)
    if not (fits and isfinite(to_number(threshold))):
        wanted = f"{feature.kind} with a time zone" if feature.zone else feature.kind
        raise SettingsError(
            f"The threshold of {feature.name!r} must be a finite {wanted}; got {threshold!r}."
        )
    return to_number(threshold)


def _flat_members(
    feature: Feature, groups: tuple[tuple[Label, ...], ...]
) -> tuple[tuple[int, int], ...]:
    if not feature.is_categorical:
        raise SettingsError(f"{feature.name!r} is a {feature.kind}: use AtMost, not Groups.")
    children: dict[int, int] = {}
    for child, group in enumerate(groups):
        for category in group:
            if category not in feature.positions:
                advice = suggestion(category, feature.categories)
                raise SettingsError(f"{feature.name!r} has no category {category!r}. {advice}")
            if feature.positions[category] in children:
                raise SettingsError(f"The category {category!r} is listed twice.")
            children[feature.positions[category]] = child
    return tuple(sorted(children.items()))


def _flat_summary(schema: Schema, summary: object) -> tuple[float, ...]:
    if not schema.classes:
        if not isinstance(summary, Moments):
            raise SettingsError(f"A regression tree needs Moments; got {summary!r}.")
        return summary.weight, summary.mean, summary.variance
    if not (
        isinstance(summary, Counts)
        and summary.classes == schema.classes
        and len(summary.weights) == len(schema.classes)
    ):
        raise SettingsError(f"Expected Counts with a weight for each of {schema.classes!r}.")
    return summary.weights


def _checked_numbers(*values: float) -> tuple[float, ...]:
    for value in values:
        if not isinstance(value, float | Real):
            raise SettingsError(f"Gains, impurities and moments must be numbers; got {value!r}.")
    return values
