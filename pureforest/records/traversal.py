"""The two ways to visit a tree's records without recursion."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from pureforest.pipeline import verb
from pureforest.records.models import Tree, require_tree
from pureforest.records.nodes import Branch, Leaf, Node, fold_nodes, preorder

R = TypeVar("R")


@verb
def walk(tree: Tree | Node, /) -> Iterator[Node]:
    """Every node of a tree, or from a node down: each one before its children.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]}))
    >>> [type(node).__name__ for node in pf.walk(tree)]
    ['Branch', 'Leaf', 'Leaf']
    """
    return preorder(_root(tree, "walk"))


@verb
def fold(
    tree: Tree | Node, /, leaf: Callable[[Leaf], R], branch: Callable[[Branch, tuple[R, ...]], R]
) -> R:
    """Reduce a tree from the leaves up, by `leaf(node)` and `branch(node, results)`.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]}))
    >>> pf.fold(tree, leaf=lambda node: 1, branch=lambda node, counts: sum(counts))
    2
    """
    return fold_nodes(_root(tree, "fold"), leaf, branch)


def _root(tree: Tree | Node, name: str) -> Node:
    return tree if isinstance(tree, Branch | Leaf) else require_tree(tree, name).root
