"""Branches and leaves. Nothing here recurses, so a tree may be as deep as it likes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from attrs import field, frozen

from pureforest.records.questions import Split
from pureforest.records.summaries import Summary

R = TypeVar("R")


Estimate = tuple[float, ...] | float


def _estimate(given: Any) -> Estimate | None:
    is_plain = given is None or type(given) is float  # Asking `Iterable` is slow.
    return given if is_plain or not isinstance(given, Iterable) else tuple(given)


@frozen(repr=False)
class Leaf:
    """Where a row ends. Its `summary` is the evidence: the training rows that reached it.

    `estimate` is the class shares or the number that it gives, if that does not follow from them.
    """

    summary: Summary
    impurity: float
    estimate: Estimate | None = field(default=None, converter=_estimate)

    def __repr__(self) -> str:
        return f"Leaf({_figures(self)})"


def _nodes(children: Iterable["Node"]) -> tuple["Node", ...]:
    return tuple(children)


@frozen(eq=False, repr=False)
class Branch:
    """A split, with one child for each answer to its question."""

    split: Split
    children: tuple["Node", ...] = field(converter=_nodes)
    summary: Summary
    impurity: float
    estimate: Estimate | None = field(default=None, converter=_estimate)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Branch):
            return NotImplemented
        pairs = zip(_outline(self), _outline(other), strict=True)
        return self is other or all(mine == theirs for mine, theirs in pairs)

    def __hash__(self) -> int:
        return hash(tuple(_outline(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_outline, (tuple(_outline(self)),)

    def __repr__(self) -> str:
        pieces = []
        waiting: list[Node | str] = [self]
        while waiting:
            item = waiting.pop()
            if isinstance(item, Branch):
                pieces.append(f"Branch(split={item.split!r}, children=(")
                waiting.append(f"), {_figures(item)})")
                waiting += [each for child in item.children[::-1] for each in (child, ", ")][:-1]
            else:
                pieces.append(str(item))
        return "".join(pieces)


Node = Branch | Leaf
_Entry = Leaf | tuple[Split, int, Summary, float, Estimate | None]


def _figures(node: Node) -> str:
    estimate = "" if node.estimate is None else f", estimate={node.estimate!r}"
    return f"summary={node.summary!r}, impurity={node.impurity!r}{estimate}"


def preorder(root: Node) -> Iterator[Node]:
    """Each node, and then the nodes under each of its children in turn."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Branch):
            waiting += node.children[::-1]


def fold_nodes(
    root: Node, leaf: Callable[[Leaf], R], branch: Callable[[Branch, tuple[R, ...]], R]
) -> R:
    """Combine results from the leaves up, visiting children in their order."""
    results: list[R] = []
    waiting = [(root, False)]
    while waiting:
        node, children_done = waiting.pop()
        if isinstance(node, Leaf):
            results.append(leaf(node))
        elif children_done:
            first = len(results) - len(node.children)
            results[first:] = [branch(node, tuple(results[first:]))]
        else:
            waiting.append((node, True))
            waiting += ((child, False) for child in reversed(node.children))
    return results[0]


def _outline(root: Node) -> Iterator[_Entry]:
    """The nodes in preorder, each branch with the number of its children in place of them."""
    for node in preorder(root):
        if isinstance(node, Branch):
            yield node.split, len(node.children), node.summary, node.impurity, node.estimate
        else:
            yield node


def _from_outline(outline: tuple[_Entry, ...]) -> Node:
    built: list[Node] = []
    for entry in reversed(outline):
        if isinstance(entry, tuple):
            split, arity, summary, impurity, estimate = entry
            built.append(
                Branch(split, [built.pop() for _ in range(arity)], summary, impurity, estimate)
            )
        else:
            built.append(entry)
    return built[0]
