"""Rows to leaves in ONNX.

`TreeEnsemble` is the quick way, and is given only thresholds: ONNX Runtime copies a subtree for
each member of a set, which takes exponential room. So each distinct question about categories is
answered beforehand, in a column of its own. Trees that would need too many such columns, or have
multiway splits, go by a loop that moves every row one level down every tree.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pureforest.exporting.onnx_graph import BOOL, DOUBLE, INT64, Graph, port
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints

# ONNX Runtime loads a `TreeEnsemble` by recursion.
_MOST_DEPTH = 200
# Past this many, a row's answers take several times the memory that the loop does.
_COLUMNS_PER_TREE = 20
_MOST_ANSWERS = 20_000_000


class _Nodes(NamedTuple):
    """The columns of all the trees' tables, end to end. A leaf is its own first child."""

    first_child: Ints
    arity: Ints
    feature: Ints
    threshold: Floats
    missing: Ints
    otherwise: Ints
    n_members: Ints
    member_category: Ints
    member_child: Ints

    @property
    def numbers(self) -> Ints:
        return np.arange(len(self.arity))


class _Answers(NamedTuple):
    """The distinct questions about one feature's categories."""

    nodes: Ints
    questions: Ints  # of each of those nodes
    children: Array  # by code and question; the last two codes are for all others, and missing


def reached(
    graph: Graph, tables: Sequence[NodeTable], roots: Ints, cells: Mapping[int, str]
) -> str:
    """The node at which each row ends, trees by rows, from the cells of each asked feature."""
    nodes = _Nodes(*(np.concatenate([getattr(t, name) for t in tables]) for name in _Nodes._fields))
    first_child = nodes.first_child + np.repeat(roots, list(map(len, tables)))
    nodes = nodes._replace(first_child=np.where(nodes.arity, first_child, nodes.numbers))
    depth = max(len(each.level_start) - 2 for each in tables)
    if depth <= _MOST_DEPTH and nodes.arity.max() == 2:
        answers = _answers(nodes, _COLUMNS_PER_TREE * len(roots))
        if answers is not None:
            return _by_tree_ensemble(graph, nodes, roots, cells, answers)
    return _by_loop(graph, nodes, roots, cells, depth)


def _answers(nodes: _Nodes, most_columns: int) -> dict[int, _Answers] | None:
    """For each feature that is split into groups; `None` if they would take too much room."""
    owners, found = nodes.numbers.repeat(nodes.n_members), {}
    is_grouped, room = np.isnan(nodes.threshold) & (nodes.arity > 0), _MOST_ANSWERS
    for feature in np.unique(nodes.feature[is_grouped]).tolist():
        asking = np.flatnonzero(is_grouped & (nodes.feature == feature))
        members = nodes.feature[owners] == feature
        codes = nodes.member_category[members] + 1
        width = codes.max(initial=0).item() + 3
        if (room := room - width * len(asking)) < 0:
            return None
        children = nodes.otherwise[asking, None].astype(np.uint8).repeat(width, axis=1)
        children[asking.searchsorted(owners[members]), codes] = nodes.member_child[members]
        children[:, -1] = nodes.missing[asking]
        whole_rows = children.view(f"V{width}").ravel()
        _, firsts, questions = np.unique(whole_rows, return_index=True, return_inverse=True)
        if (most_columns := most_columns - len(firsts)) < 0:
            return None
        found[feature] = _Answers(asking, questions, children[firsts].T)
    return found


def _by_tree_ensemble(
    graph: Graph, nodes: _Nodes, roots: Ints, cells: Mapping[int, str], answers: dict[int, _Answers]
) -> str:
    """Each tree is a target of its own, and a leaf's weight is its number."""
    place, threshold = np.searchsorted(list(cells), nodes.feature), nodes.threshold.copy()
    blocks, width = [graph("Transpose", graph.stacked(list(cells.values()), axis=0))], len(cells)
    for feature, (asking, questions, children) in answers.items():
        cell, last = cells[feature], len(children) - 1.0
        code = graph("Where", graph("IsNaN", cell), last, graph("Min", cell, last - 1))
        chosen = graph("Gather", children, graph("Cast", code, to=INT64))
        blocks.append(graph("Cast", chosen, to=DOUBLE))
        place[asking], threshold[asking] = width + questions, 0.5
        width += children.shape[1]

    is_leaf = nodes.arity == 0
    is_listed = ~is_leaf
    is_listed[roots] = True  # A lone leaf is listed as a branch that leads to it both ways.
    branches, leaves = np.flatnonzero(is_listed), np.flatnonzero(is_leaf)
    ends = nodes.first_child[branches] + np.outer([0, 1], ~is_leaf[branches])
    to_leaf, tops = is_leaf[ends], branches.searchsorted(roots)
    position = np.where(to_leaf, leaves.searchsorted(ends), branches.searchsorted(ends))
    # ONNX Runtime 1.21 misreads a root whose two children have the same position, be it in
    # different lists. So a root's leaves are listed again at the end, where no other can match.
    side, top = to_leaf[:, tops].nonzero()
    position[side, tops[top]] = len(leaves) + np.arange(len(top))
    leaves = np.append(leaves, ends[side, tops[top]])
    numbers = graph.ml(
        "TreeEnsemble",
        graph("Concat", *blocks, axis=1),
        n_targets=len(roots),
        tree_roots=tops.tolist(),
        nodes_featureids=place[branches].tolist(),
        nodes_modes=np.zeros(len(branches), np.uint8),  # "at most"
        nodes_splits=np.where(is_leaf, 0.0, threshold)[branches],
        nodes_missing_value_tracks_true=(1 - nodes.missing[branches]).tolist(),
        nodes_truenodeids=position[0].tolist(),
        nodes_trueleafs=to_leaf[0].astype(int).tolist(),
        nodes_falsenodeids=position[1].tolist(),
        nodes_falseleafs=to_leaf[1].astype(int).tolist(),
        leaf_targetids=(roots.searchsorted(leaves, "right") - 1).tolist(),
        leaf_weights=leaves.astype(np.float64),
    )
    return graph("Transpose", graph("Cast", numbers, to=INT64))


def _by_loop(graph: Graph, nodes: _Nodes, roots: Ints, cells: Mapping[int, str], depth: int) -> str:
    matrix = graph.stacked(list(cells.values()), axis=0)
    shape = graph("Concat", [len(roots)], graph("Shape", matrix, start=1), axis=0)
    start = graph("Reshape", graph("Expand", roots[:, None], shape), [-1])
    body = graph.inner()
    level, going, current = (next(graph.names) for _ in range(3))

    def at_nodes(column: Array) -> str:
        return body("GatherElements", column, current)

    places = at_nodes(np.searchsorted(list(cells), nodes.feature).astype(np.int32))
    cell = body("GatherElements", matrix, body("Reshape", places, shape, allowzero=1))
    cell = body("Reshape", cell, [-1])
    # The threshold is NaN, which nothing exceeds, at a leaf and for groups of categories.
    above = body("Cast", body("Greater", cell, at_nodes(nodes.threshold)), to=INT64)
    child = body("Add", at_nodes(nodes.first_child + nodes.otherwise), above)

    owners, codes = nodes.numbers.repeat(nodes.n_members), nodes.member_category + 1
    shifts = nodes.member_child - nodes.otherwise[owners]
    if shifts.any():  # Some categories go to another child than unseen ones do.
        keys = codes.astype(np.int64) * len(nodes.arity) + owners
        table = dict(zip(keys[shifts != 0].tolist(), shifts[shifts != 0].tolist(), strict=True))
        code = body("Cast", body("Clip", cell, 0.0, codes.max() + 1.0), to=INT64)
        key = body("Add", body("Mul", code, len(nodes.arity)), current)
        child = body("Add", child, body.looked_up(key, table))
    child = body("Where", body("IsNaN", cell), at_nodes(nodes.first_child + nodes.missing), child)

    step = body.finished(
        [port(level, INT64, []), port(going, BOOL, []), port(current, INT64, ["paths"])],
        [port(body("Identity", going), BOOL, []), port(child, INT64, ["paths"])],
    )
    return graph("Reshape", graph("Loop", depth, True, start, body=step), shape, allowzero=1)
