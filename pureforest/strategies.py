"""Hypothesis strategies for schemas, datasets, questions, models and rows.

Every keyword takes a plain value or a strategy for one. What they draw by default is tiny, and
shrinks towards one numeric feature, two classes, one row and one leaf.
"""

from collections.abc import Sequence
from math import inf, isfinite
from typing import Any, TypeAlias, TypeVar, cast, get_args

import numpy as np
from attrs import evolve

from pureforest.errors import check_choice, needs_extra, whole_number
from pureforest.records.columns import rank_columns
from pureforest.records.criteria import Criterion
from pureforest.records.dataset import Dataset
from pureforest.records.decisions import Costs, DecisionRule, Threshold, checked_rule
from pureforest.records.models import Boosted, Forest, Link, Model, Tree, derived, trees_of
from pureforest.records.nodes import Branch, Leaf, Node
from pureforest.records.pooling import tree_from_leaves
from pureforest.records.questions import AtMost, Groups, Present, Question, Split
from pureforest.records.schema import Feature, Kind, Schema, Task
from pureforest.records.summaries import Counts, Moments
from pureforest.records.unfolding import flat_question, flatten
from pureforest.records.values import MICROSECONDS_PER_DAY as DAY
from pureforest.regions.algebra import Region, question_conditions
from pureforest.regions.conditions import CategorySet, Interval, unseen_category
from pureforest.regions.node_regions import thresholds
from pureforest.regions.scales import following, preceding, value_of
from pureforest.verification.where import Where, region_where

with needs_extra("verify"):
    from hypothesis import strategies as st

__all__ = [
    "boosted",
    "datasets",
    "decisions",
    "forests",
    "models",
    "questions",
    "rows",
    "schemas",
    "trees",
]

T = TypeVar("T")
Drawn: TypeAlias = T | st.SearchStrategy[T]
_Path = tuple[int, ...]

_ANY_KIND: st.SearchStrategy[Any] = st.sampled_from(("number", "category") * 2 + get_args(Kind))
_ANY_TASK = st.sampled_from(get_args(Task))
_FEW_FEATURES, _FEW_CLASSES, _FEW_CATEGORIES = map(st.integers, (1, 2, 1), (4, 4, 5))
_FEW_ROWS, _FEW_TREES, _EITHER = st.integers(1, 20), st.integers(1, 4), st.booleans()

_CENTURY = 36_500 * DAY
# Mostly a few round values, so that cells tie and thresholds meet; sometimes any at all.
_NUMBERS: dict[str, tuple[st.SearchStrategy[float], st.SearchStrategy[float]]] = {
    "number": (st.integers(-6, 6).map(lambda halves: halves / 2), st.floats(allow_nan=False)),
    "date": (
        st.integers(0, 6).map(lambda days: days * DAY),
        st.integers(-36_500, 36_500).map(lambda days: days * DAY),
    ),
    "timestamp": (st.integers(0, 6).map(lambda n: n * DAY / 2), st.integers(-_CENTURY, _CENTURY)),
    "time": (st.integers(0, 7).map(lambda n: n * DAY / 8), st.integers(0, DAY - 1)),
    "duration": (st.integers(-3, 3).map(lambda n: n * DAY / 2), st.integers(-_CENTURY, _CENTURY)),
}
_TARGETS = st.integers(-4, 4).map(float) | st.floats(-1000, 1000).map(lambda y: round(y, 3) + 0.0)
_WEIGHTS = st.sampled_from([1.0, 2.0, 3.0, 0.5, 0.1, 0.7])
_COSTS = st.sampled_from([1.0, 2.0, 3.0, 0.5, 0.0, 20.0])
_SHARES = st.sampled_from([0.5, 0.25, 0.75, 0.1, 1 / 3, 0.0, 1.0])
# Quarters tie exactly, and tenths only up to rounding.
_TERMS = st.builds(lambda n, parts: n / parts, st.integers(-8, 8), st.sampled_from([4, 10]))


@st.composite
def schemas(
    draw: st.DrawFn,
    *,
    task: Drawn[Task] = _ANY_TASK,
    kind: Drawn[Kind] = _ANY_KIND,
    n_features: Drawn[int] = _FEW_FEATURES,
    n_classes: Drawn[int] = _FEW_CLASSES,
    n_categories: Drawn[int] = _FEW_CATEGORIES,
) -> Schema:
    """Schemas with the features x0, x1, ... and the target y.

    `kind` and `n_categories` are drawn anew for each feature. Classes and categories are text,
    whole numbers or booleans.
    """
    features = []
    for position in range(whole_number("n_features", _drawn(draw, n_features), least=1)):
        feature = Feature(f"x{position}", _drawn(draw, kind))
        if feature.is_categorical:
            names = _labels(draw, whole_number("n_categories", _drawn(draw, n_categories), 1))
            ordered = draw(st.permutations(names)) if feature.kind == "ordinal" else names
            feature = evolve(feature, categories=ordered)
        elif feature.kind == "timestamp":
            feature = evolve(feature, zone=draw(st.sampled_from([None, "UTC"])))
        features.append(feature)
    task = _drawn(draw, task)
    check_choice("task", task, get_args(Task))
    if task == "regression":
        return Schema(features, "y")
    count = whole_number("n_classes", _drawn(draw, n_classes), least=1)
    return Schema(features, "y", _labels(draw, count))


@st.composite
def datasets(
    draw: st.DrawFn,
    *,
    schema: Drawn[Schema] | None = None,
    task: Drawn[Task] = _ANY_TASK,
    n_rows: Drawn[int] = _FEW_ROWS,
    missing: Drawn[bool] = _EITHER,
    weighted: Drawn[bool] = _EITHER,
) -> Dataset:
    """Datasets, in which cells may be `missing` and rows `weighted`.

    `task` applies when there is no `schema`. As in a sample of a larger table, some of the
    schema's categories and classes may not occur.
    """
    schema = _schema(draw, schema, task)
    size = whole_number("n_rows", _drawn(draw, n_rows), least=1)
    gaps = _drawn(draw, missing)

    def column(cells: st.SearchStrategy[float], kind: type = np.float64) -> Any:
        return np.array(draw(st.lists(cells, min_size=size, max_size=size)), kind)

    cells = [_cells(each) for each in schema.features]
    columns = [column(_mostly(each, st.just(np.nan)) if gaps else each) for each in cells]
    classes = len(schema.classes)
    target = column(st.integers(0, classes - 1), np.int32) if classes else column(_TARGETS)
    weights = column(_WEIGHTS) if _drawn(draw, weighted) else np.ones(size)
    return Dataset(schema, rank_columns(columns, size), target, weights)


@st.composite
def questions(draw: st.DrawFn, schema: Drawn[Schema] | None = None) -> Question:
    """Questions that fit a schema: thresholds, groups of categories and tests of presence."""
    feature = draw(st.sampled_from(_schema(draw, schema, _ANY_TASK).features))
    size = len(feature.categories)
    if (feature.is_categorical and size < 2) or draw(st.integers(0, 7)) == 7:
        return Question(feature.name, Present())
    if not feature.is_categorical:
        threshold = feature.value(draw(_cells(feature).filter(isfinite)))
        return Question(feature.name, AtMost(threshold, missing=draw(st.integers(0, 1))))
    members = list(feature.categories)
    if feature.kind == "category":
        members = draw(st.permutations(members))[draw(st.integers(0, size - 2)) :]
    edges = [0, *sorted(draw(st.sets(st.integers(1, len(members) - 1), min_size=1))), len(members)]
    groups = [members[part] for part in map(slice, edges, edges[1:])]
    child = st.integers(0, len(groups) - 1)
    return Question(feature.name, Groups(groups, missing=draw(child), otherwise=draw(child)))


@st.composite
def decisions(draw: st.DrawFn, schema: Drawn[Schema] | None = None) -> DecisionRule | None:
    """Rules that fit a schema: `None`, a `Threshold` or `Costs`. Regression has only `None`."""
    schema = _schema(draw, schema, "classification")
    if not schema.classes:
        return None
    label = st.sampled_from(schema.classes)
    costs = st.dictionaries(label | st.tuples(label, label), _COSTS, min_size=1, max_size=3)
    rules = st.none() | st.builds(Threshold, label, _SHARES) | costs.map(Costs)
    return checked_rule(schema, draw(rules))


@st.composite
def trees(
    draw: st.DrawFn,
    *,
    schema: Drawn[Schema] | None = None,
    task: Drawn[Task] = _ANY_TASK,
    max_depth: Drawn[int] = 5,
    max_leaves: Drawn[int] = 12,
    decided: Drawn[bool] = False,
    estimates: Drawn[bool] = False,
) -> Tree:
    """Arbitrary trees that pass `audit`: some row reaches each node, and the figures add up.

    They have questions and leaves that no learner would choose. `task` applies when there is no
    `schema`. If `decided`, a tree may hold a decision; with `estimates`, it stores its own.
    """
    schema = _schema(draw, schema, task)
    deepest = whole_number("max_depth", _drawn(draw, max_depth))
    most = whole_number("max_leaves", _drawn(draw, max_leaves), least=1)
    attempt = st.tuples(st.integers(0, most), questions(schema))
    # Several lists, since one is mostly short and a least size would keep it from shrinking.
    attempts = [each for _ in range(-(-most // 4)) for each in draw(st.lists(attempt, max_size=12))]
    # Each attempt splits one of the leaves so far, if its question can divide that leaf.
    leaves: dict[_Path, Region] = {(): Region()}
    splits: dict[_Path, Question] = {}
    for pick, question in attempts:
        path = list(leaves)[pick % len(leaves)]
        answers = question_conditions(schema, flat_question(schema, question))
        parts = [leaves[path] & Region([answer]) for answer in answers]
        fits = len(path) < deepest and len(leaves) + len(parts) - 1 <= most
        if fits and not any(part.is_empty for part in parts):
            del leaves[path]
            splits[path] = question
            leaves.update(((*path, child), part) for child, part in enumerate(parts))
    nodes: dict[_Path, Node] = {path: _leaf(draw, schema) for path in leaves}
    for path, question in reversed(splits.items()):
        children = [nodes[(*path, child)] for child in range(question.cut.arity)]
        nodes[path] = Branch(Split(question, 0), children, children[0].summary, 0)
    measures: Sequence[Criterion] = ["gini", "entropy"] if schema.classes else ["squared_error"]
    tree = tree_from_leaves(schema, flatten(schema, nodes[()]), draw(st.sampled_from(measures)))
    tree = _with_estimates(draw, tree) if _drawn(draw, estimates) else tree
    return evolve(tree, decision=draw(decisions(schema))) if _drawn(draw, decided) else tree


@st.composite
def forests(
    draw: st.DrawFn,
    *,
    schema: Drawn[Schema] | None = None,
    task: Drawn[Task] = _ANY_TASK,
    n_trees: Drawn[int] = _FEW_TREES,
    max_depth: Drawn[int] = 3,
    max_leaves: Drawn[int] = 4,
    decided: Drawn[bool] = _EITHER,
    estimates: Drawn[bool] = _EITHER,
) -> Forest:
    """Forests of arbitrary `trees`, with the same keywords. `estimates` is drawn for each tree."""
    schema = _schema(draw, schema, task)
    rule = draw(decisions(schema)) if _drawn(draw, decided) else None
    member = trees(schema=schema, max_depth=max_depth, max_leaves=max_leaves, estimates=estimates)
    count = whole_number("n_trees", _drawn(draw, n_trees), least=1)
    return Forest(evolve(draw(member), decision=rule) for _ in range(count))


@st.composite
def boosted(
    draw: st.DrawFn,
    *,
    schema: Drawn[Schema] | None = None,
    task: Drawn[Task] = _ANY_TASK,
    n_trees: Drawn[int] = _FEW_TREES,
    max_depth: Drawn[int] = 3,
    max_leaves: Drawn[int] = 4,
    decided: Drawn[bool] = _EITHER,
) -> Boosted:
    """Boosted models of arbitrary `trees`, with any link that suits the schema."""
    schema = _schema(draw, schema, task)
    classes = len(schema.classes)
    links: dict[int, list[Link]] = {0: ["identity", "log"], 2: ["logit", "softmax"]}
    link = draw(st.sampled_from(links.get(classes, ["softmax"])))
    base = [draw(_TERMS) for _ in range(classes if link == "softmax" else 1)]
    terms = evolve(schema, classes=(), positive=None)
    member = trees(schema=terms, max_depth=max_depth, max_leaves=max_leaves, estimates=True)
    count = whole_number("n_trees", _drawn(draw, n_trees), least=1)
    members = [draw(member) for _ in range(count)]
    rule = draw(decisions(schema)) if _drawn(draw, decided) else None
    return Boosted(schema, base, members, link, decision=rule)


def models(
    *, schema: Drawn[Schema] | None = None, task: Drawn[Task] = _ANY_TASK
) -> st.SearchStrategy[Model]:
    """Trees, forests and boosted models, with or without decisions and stored estimates."""
    # A drawn decision is often `None` as it is.
    shared: dict[str, Any] = {"schema": schema, "task": task, "decided": True}
    return trees(max_leaves=8, estimates=_EITHER, **shared) | forests(**shared) | boosted(**shared)


@st.composite
def rows(
    draw: st.DrawFn,
    model: Drawn[Model],
    *,
    where: Drawn[Where | None] = None,
    missing: Drawn[bool] = True,
    unseen: Drawn[bool] = True,
) -> dict[str, Any]:
    """Rows for any model, as dicts with every feature, inside `where` (as in a claim).

    They favour the model's thresholds, the values next to them, `missing` cells (`None`) and
    `unseen` categories. Classifying a row with an unseen category gives a `DataWarning`.
    """
    subject = cast("Model", _drawn(draw, model))
    trees_of(subject, "rows")
    schema = subject.schema
    region = region_where(schema.feature, _drawn(draw, where), subject)
    gaps, strangers = _drawn(draw, missing), _drawn(draw, unseen)
    row = {}
    distinct = map(np.unique, derived(subject, thresholds))
    for feature, marks in zip(schema.features, distinct, strict=True):
        allowed = region.on(feature)
        if not allowed.has_values:
            cells: st.SearchStrategy[Any] = st.none()
        elif isinstance(allowed, Interval):
            cells = _values(allowed, marks)
        else:
            cells = _categories(allowed, strangers)
        row[feature.name] = draw(_mostly(cells, st.none()) if gaps and allowed.missing else cells)
    return row


def _drawn(draw: st.DrawFn, given: Drawn[T]) -> T:
    return draw(given) if isinstance(given, st.SearchStrategy) else given


def _schema(draw: st.DrawFn, given: Drawn[Schema] | None, task: Drawn[Task]) -> Schema:
    schema = _drawn(draw, schemas(task=task) if given is None else given)
    if not isinstance(schema, Schema):
        raise TypeError(f"schema must be a Schema, such as model.schema; got {schema!r}.")
    return schema


def _mostly(usual: st.SearchStrategy[T], rare: st.SearchStrategy[T]) -> st.SearchStrategy[T]:
    return st.integers(0, 4).flatmap(lambda pick: rare if pick == 4 else usual)


def _labels(draw: st.DrawFn, count: int) -> list[Any]:
    text = sorted(chr(ord("a") + each % 26) * (1 + each // 26) for each in range(count))
    options: list[list[Any]] = [text, list(range(count)), [False, True]]
    return draw(st.sampled_from([each for each in options if len(each) == count]))


def _cells(feature: Feature) -> st.SearchStrategy[float]:
    """Cells in a schema's numbers."""
    if not feature.is_categorical:
        return _mostly(*_NUMBERS[feature.kind]).map(lambda number: number + 0.0)
    return st.sampled_from(range(len(feature.categories)) or [np.nan])


def _leaf(draw: st.DrawFn, schema: Schema) -> Leaf:
    weight = draw(_WEIGHTS)
    if not schema.classes:
        return Leaf(Moments(weight, draw(_TARGETS), draw(st.integers(0, 4))), 0)
    weights = [draw(st.integers(0, 3)) * weight for _ in schema.classes]
    weights[draw(st.integers(0, len(weights) - 1))] += weight
    return Leaf(Counts(schema.classes, weights), 0)


def _with_estimates(draw: st.DrawFn, tree: Tree) -> Tree:
    schema = tree.schema
    if schema.classes:
        leaves = (_leaf(draw, schema).summary for _ in range(tree.n_nodes))
        stored = np.array([cast("Counts", each).shares for each in leaves])
    else:
        stored = np.array([[draw(_TERMS)] for _ in range(tree.n_nodes)])
    return Tree.from_table(schema, evolve(tree.table, estimates=stored), None)


def _values(allowed: Interval, thresholds: Any) -> st.SearchStrategy[Any]:
    feature, (least, most) = allowed.feature, allowed.ends
    daily = feature.kind == "date" and most // DAY * DAY >= least
    if daily:
        least, most = -(-least // DAY) * DAY, most // DAY * DAY
    bounds = [end for end in (allowed.low, allowed.high) if abs(end) < inf]
    marks = [*thresholds[(least <= thresholds) & (thresholds <= most)].tolist(), *bounds]

    def around(mark: float) -> st.SearchStrategy[float]:
        if daily:
            return st.sampled_from([(mark // DAY + days) * DAY for days in (0, 1, -1)])
        return st.sampled_from([mark, following(feature, mark), preceding(feature, mark)])

    choices = [_cells(feature)]
    if marks:
        choices = [st.sampled_from(marks).flatmap(around), *choices]
    if len(bounds) == 2 and not daily:
        whole = feature.kind != "number"
        choices.append(st.floats(least, most).map(lambda number: number // 1 if whole else number))
    return st.one_of(choices).map(lambda number: value_of(feature, min(max(number, least), most)))


def _categories(allowed: CategorySet, unseen: bool) -> st.SearchStrategy[Any]:
    feature = allowed.feature
    known = st.sampled_from(allowed.categories or [None])
    # No column of booleans holds a third value.
    if unseen and allowed.others and list(map(type, feature.categories)) != [bool, bool]:
        return _mostly(known, st.just(unseen_category(feature)))
    return known
