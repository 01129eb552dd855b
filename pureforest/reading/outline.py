"""The part of a tree that is shown, put into words. Text, HTML, DOT and plots only lay it out."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from sys import maxsize
from typing import NamedTuple

import numpy as np
from attrs import evolve

from pureforest.errors import whole_number
from pureforest.reading.conclusions import (
    Conclusion,
    conclusion_fields,
    decision_notes,
    prediction_text,
    tally_text,
)
from pureforest.reading.edges import Edge, Edges
from pureforest.reading.wording import figure, shown
from pureforest.records.criteria import CRITERIA
from pureforest.records.models import Tree, derived, kept_table
from pureforest.records.packed import topmost
from pureforest.records.values import counted

_CELLS_REMEMBERED = 200_000
# Fewer nodes are unpacked as quickly as the top of a tree is cut off.
_WORTH_CUTTING = 2000


class Window(NamedTuple):
    """The most that is shown of each thing."""

    depth: int  # questions on a path
    children: int = maxsize  # of one branch
    room: int = maxsize  # characters in a list of categories
    classes: int = 10  # in one tally


class OutlineItem(NamedTuple):
    """A node; or, with no conclusion, a stand-in for the children of a branch that are left out."""

    node: int
    parent: int
    depth: int
    is_last: bool  # among its siblings
    answer: str  # what leads here from the parent
    is_open: bool  # its children follow
    headline: str  # the question if it is open, and else the prediction
    measures: str = ""
    tally: str = ""
    conclusion: Conclusion | None = None
    hidden: str = ""


def depth_limit(tree: Tree, max_depth: int | None) -> int:
    return tree.depth if max_depth is None else whole_number("max_depth", max_depth)


def window_for(tree: Tree, max_depth: int | None, most: Window, leaves: int) -> Window:
    """The depth that was asked for; or else as much of `most` as ends in so many `leaves`."""
    if max_depth is not None:
        return most._replace(depth=depth_limit(tree, max_depth), children=maxsize)
    shape, level, ends = derived(tree, _Shape), [0], 1
    for depth in range(most.depth):
        families = [
            shape.children(each)[: most.children] for each in filter(shape.is_branch, level)
        ]
        level = [child for family in families for child in family]
        ends += len(level) - len(families)
        if ends > leaves:
            return most._replace(depth=depth)
    return most


def caption(tree: Tree, window: Window) -> str:
    """What the tree predicts, its size, and where it is folded if it is."""
    depth = len(derived(tree, _Shape).level_ends) - 1
    folded = f", shown to depth {window.depth:,}" if window.depth < depth else ""
    leaves = counted(tree.n_leaves, "leaf", "leaves")
    return f"{shown(tree.schema.target)}: {leaves}, depth {depth:,}{folded}"


def outline(tree: Tree, window: Window) -> tuple[Iterator[OutlineItem], Callable[[], list[str]]]:
    """The items within the window, each one before its children; and then the notes on them."""
    shape = derived(tree, _Shape)
    if tree.n_nodes > _WORTH_CUTTING and window.depth < len(shape.level_ends) - 1:
        tree = evolve(tree, packed=topmost(tree.packed, shape.level_ends[window.depth]))
    edges = Edges(tree, window.room)

    def notes() -> list[str]:
        return edges.notes() + decision_notes(tree.schema, tree.decision)

    return _items(tree, window, edges, shape), notes


class _Shape:
    """Counts the nodes of a whole tree without unpacking it.

    The children of a run of nodes are again a run of nodes.
    """

    def __init__(self, tree: Tree) -> None:
        self._branches: Sequence[int] = tree.packed.branches().data
        self._children: Sequence[int] = tree.packed.routes["child"].data
        self._below = cache(partial(_below, self._branches, self._children))  # Runs share ends.

    def is_branch(self, node: int) -> bool:
        return self._children[node] != node

    def children(self, branch: int) -> range:
        return range(self._children[branch], self._below(branch + 1)[1])

    @cached_property
    def level_ends(self) -> list[int]:
        """The number of nodes down to each depth."""
        ends = [1]
        while ends[-1] < len(self._children):
            ends.append(self._below(ends[-1])[1])
        return ends

    def hidden(self, start: int, stop: int) -> str:
        """What lies at and under a run of siblings."""
        leaves = 0
        while start < stop:
            leaves += stop - start
            (first, start), (last, stop) = self._below(start), self._below(stop)
            leaves -= last - first
        return f"{counted(leaves, 'leaf', 'leaves')} hidden"


def _below(branches: Sequence[int], children: Sequence[int], node: int) -> tuple[int, int]:
    """The number of branches before a node, and the first child of any from that node on."""
    before = bisect_left(branches, node)
    return before, len(children) if before == len(branches) else children[branches[before]]


def _items(tree: Tree, window: Window, edges: Edges, shape: _Shape) -> Iterator[OutlineItem]:
    schema, table = tree.schema, kept_table(tree)
    measure = CRITERIA[tree.settings.criterion].impurity_name if tree.settings else "impurity"
    arities, first_children = table.arity.data, table.first_child.data
    impurities, gains = table.impurity.data, table.gain.data

    # The small nodes of a large tree mostly have the same few figures: word each one once.
    remembered: dict[bytes, tuple[Conclusion, str, str]] = {}
    capacity = _CELLS_REMEMBERED // max(len(schema.classes), 1) if table.estimates is None else 0
    rows = np.ascontiguousarray(table.summary).view(f"V{table.summary[0].nbytes}").ravel()

    def described(node: int, row: bytes) -> tuple[Conclusion, str, str]:
        conclusion = Conclusion(*conclusion_fields(tree, node))
        words = conclusion, prediction_text(conclusion), tally_text(conclusion, window.classes)
        if len(remembered) < capacity:
            remembered[row] = words
        return words

    impurity_text = cache(lambda impurity: f"{measure} {figure(impurity)}")
    gain_text = cache(lambda gain: f", gain {figure(gain)}")
    # A node waits as the fields that its parent knows, which come first, and the edge to it.
    waiting: list[OutlineItem | tuple[int, int, int, bool, Edge]] = [(0, -1, 0, True, ("", {}))]
    while waiting:
        item = waiting.pop()
        if isinstance(item, OutlineItem):
            yield item
            continue
        node, parent, depth, is_last, (answer, reach) = item
        conclusion, headline, tally = remembered.get(row := rows.item(node)) or described(node, row)
        measures = impurity_text(impurities[node])
        arity, hidden = arities[node], ""
        if is_open := arity > 0 and depth < window.depth:
            kept = arity if arity <= window.children else window.children - 1
            (headline, leading), first = edges.of(node, reach, kept), first_children[node]
            measures += gain_text(gains[node])
            if kept < arity:
                rest = f"{arity - kept:,} more answers"
                below = shape.hidden(first + kept, first + arity)
                waiting.append(
                    OutlineItem(first + kept, node, depth + 1, True, "", False, rest, hidden=below)
                )
            for child in range(kept - 1, -1, -1):
                waiting.append((first + child, node, depth + 1, child == arity - 1, leading[child]))
        elif depth == window.depth and shape.is_branch(node):
            hidden = shape.hidden(node, node + 1)
        yield OutlineItem(
            node, parent, depth, is_last, answer,
            is_open, headline, measures, tally, conclusion, hidden,
        )  # fmt: skip
