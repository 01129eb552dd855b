"""The region algebra: sets of rows, as one condition on each of some features.

Proofs, differences, counterfactuals, rules and SQL all speak of rows in these terms.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cached_property, partial
from math import inf
from typing import TypeVar

from attrs import evolve, field, frozen
from toolz import identity

from pureforest.records.models import Tree
from pureforest.records.schema import Feature, Schema
from pureforest.records.table import NodeTable
from pureforest.records.unfolding import FlatQuestion
from pureforest.regions.conditions import (
    CategorySet,
    Condition,
    Interval,
    anything,
    only_missing,
)

T = TypeVar("T")

_NO_PATH: Mapping[str, Condition] = {}


def _binding(conditions: Iterable[Condition]) -> tuple[Condition, ...]:
    return tuple(each for each in conditions if not (each.missing and each.has_all_values))


@frozen(repr=False)
class Region:
    """The rows that meet all of `conditions`. Those that every cell meets are dropped.

    >>> print(Region([Interval(Feature("age"), high=45, missing=True), Interval(Feature("pay"))]))
    (age <= 45 or missing) and pay is present
    """

    conditions: tuple[Condition, ...] = field(default=(), converter=_binding)

    def __and__(self, other: "Region") -> "Region":
        return merged(self.conditions + other.conditions)

    @property
    def is_empty(self) -> bool:
        return any(each.is_empty for each in self.conditions)

    def on(self, feature: Feature) -> Condition:
        """The condition on one feature."""
        return self._by_name.get(feature.name) or anything(feature)

    @cached_property
    def _by_name(self) -> dict[str, Condition]:
        return {each.feature.name: each for each in reversed(self.conditions)}

    def __str__(self) -> str:
        return _all_of(list(map(str, self.conditions)))

    def __repr__(self) -> str:
        return f"<Region: {self}>"


def _all_of(texts: list[str]) -> str:
    if len(texts) > 1:
        texts = [f"({text})" if " or " in text else text for text in texts]
    return " and ".join(texts) or "any row"


def rule_text(region: Region, complete: Container[str]) -> str:
    """A leaf's region in words, with no "or missing" for features that had no gaps in training."""
    return _all_of([_clause(complete, each) for each in region.conditions])


def _clause(complete: Container[str], condition: Condition) -> str:
    """Nothing if every cell meets the condition."""
    if condition.missing and condition.has_all_values:
        return ""
    return condition.text(condition.missing and condition.feature.name not in complete)


def merged(conditions: Iterable[Condition]) -> Region:
    """The region with one condition for each feature, in the order of their first mention."""
    path: dict[str, Condition] = {}
    for step in conditions:
        name = step.feature.name
        path[name] = path[name] & step if name in path else step
    return Region(path.values())


def child_conditions(
    schema: Schema, table: NodeTable, branch: int, path: Mapping[str, Condition] = _NO_PATH
) -> tuple[Condition, ...]:
    """The cells that a branch sends to each child, of those that the `path` to it lets through."""
    position, threshold = table.feature.item(branch), table.threshold.item(branch)
    feature = schema.features[position]
    arriving = path.get(feature.name)
    if threshold < inf:
        return _sides(feature, threshold, table.missing.item(branch), arriving)
    members = slice(table.member_start.item(branch), table.member_start.item(branch + 1))
    categories, children = table.member_category[members], table.member_child[members]
    question = FlatQuestion(
        table.arity.item(branch),
        position,
        threshold,
        table.missing.item(branch),
        table.otherwise.item(branch),
        tuple(zip(categories.tolist(), children.tolist(), strict=True)),
    )
    steps = question_conditions(schema, question)
    return steps if arriving is None else tuple([arriving & step for step in steps])


def question_conditions(schema: Schema, question: FlatQuestion) -> tuple[Condition, ...]:
    """The cells that get each of the answers to a question."""
    arity, position, threshold, missing, otherwise, members = question
    feature = schema.features[position]
    if threshold == inf:
        return evolve(anything(feature), missing=False), only_missing(feature)
    if not feature.is_categorical:
        return _sides(feature, threshold, missing)
    # The `otherwise` child is known by what it does not take.
    listed: list[list[int]] = [[] for _ in range(arity)]
    for category, child in members:
        if child != otherwise:
            listed[child].append(category)
            listed[otherwise].append(category)
    return tuple(
        CategorySet(feature, frozenset(each), child == otherwise, child == missing)
        for child, each in enumerate(listed)
    )


def _sides(
    feature: Feature, threshold: float, missing: int, within: Condition | None = None
) -> tuple[Interval, Interval]:
    low, high, low_closed, high_closed, has_gaps = -inf, inf, True, True, True
    if isinstance(within, Interval):
        low, high, has_gaps = within.low, within.high, within.missing
        low_closed, high_closed = within.low_closed, within.high_closed
    top, top_closed = (high, high_closed) if high <= threshold else (threshold, True)
    bottom, bottom_closed = (low, low_closed) if low > threshold else (threshold, False)
    return (
        Interval(feature, low, top, low_closed, top_closed, has_gaps and missing == 0),
        Interval(feature, bottom, high, bottom_closed, high_closed, has_gaps and missing == 1),
    )


def leaf_regions(tree: Tree) -> Iterator[tuple[int, Region]]:
    """Each leaf's number and the rows that reach it, from left to right.

    The regions are disjoint and hold every row. A leaf that no row can reach is left out.
    """
    return ((leaf, Region(path)) for leaf, path in _leaf_paths(tree, identity))


def leaf_rules(tree: Tree, complete: Container[str]) -> dict[int, str]:
    """The `rule_text` of each of `leaf_regions`. Leaves share the words of their ancestors."""
    paths = _leaf_paths(tree, partial(_clause, complete))
    return {leaf: _all_of(list(filter(None, clauses))) for leaf, clauses in paths}


def _leaf_paths(tree: Tree, view: Callable[[Condition], T]) -> Iterator[tuple[int, Iterable[T]]]:
    """Each leaf that a row can reach, with a `view` of its condition on each feature."""
    table = tree.table
    is_leaf, first_child = table.is_leaf.data, table.first_child.data
    waiting: list[tuple[int, dict[str, Condition], dict[str, T]]] = [(0, {}, {})]
    while waiting:
        node, path, views = waiting.pop()
        if is_leaf[node]:
            yield node, views.values()
            continue
        steps = child_conditions(tree.schema, table, node, path)
        name = steps[0].feature.name
        for side in reversed(range(len(steps))):
            if not (own := steps[side]).is_empty:
                child = first_child[node] + side
                waiting.append((child, {**path, name: own}, {**views, name: view(own)}))
