"""Put tables of questions together. The figures in them are left for `evidence` to set right."""

import numpy as np
from attrs import evolve, fields

from pureforest.errors import SettingsError
from pureforest.records.models import Tree
from pureforest.records.questions import Groups, Question
from pureforest.records.schema import Schema
from pureforest.records.table import N_MOMENTS, NodeTable
from pureforest.records.unfolding import FlatQuestion, flat_question, question_at, question_table
from pureforest.regions.node_regions import node_regions
from pureforest.runtime.arrays import Flags, Floats, Ints, followed, offsets, spans

DROPPED = -1


def stump(schema: Schema, question: Question) -> NodeTable:
    """One question, and a leaf for each answer."""
    flat = flat_question(schema, question)
    if flat.arity < 2:
        raise SettingsError(f"A question needs two groups or more; got {question.cut!r}.")
    return _blank(schema, [flat] + [FlatQuestion()] * flat.arity)


def questions_under(schema: Schema, tree: Tree) -> NodeTable:
    """A tree's questions in another schema's numbers, less the categories that this one lacks."""
    table = tree.table
    if tree.schema.features == schema.features:
        return evolve(table, summary=_no_figures(schema, len(table))[:, 2:], estimates=None)
    flat = [FlatQuestion()] * len(table)
    for node in np.flatnonzero(table.arity).tolist():
        question = question_at(tree.schema, table, node)
        if isinstance(cut := question.cut, Groups):
            known = schema.feature(question.feature).positions
            groups = [[each for each in group if each in known] for group in cut.groups]
            if any(groups):  # Else it is refused.
                question = evolve(question, cut=evolve(cut, groups=groups))
        flat[node] = flat_question(schema, question)
    return _blank(schema, flat)


def _no_figures(schema: Schema, n_nodes: int) -> Floats:
    return np.zeros((n_nodes, 2 + (len(schema.classes) or N_MOMENTS)))


def _blank(schema: Schema, questions: list[FlatQuestion]) -> NodeTable:
    return question_table(questions, _no_figures(schema, len(questions)))


def grafted(
    stock: NodeTable, scion: NodeTable, first_child: Ints, places: Ints, roots: Ints
) -> NodeTable:
    """`stock`, with the nodes `roots` of `scion`, and all below them, in these `places`.

    `first_child` is the scion's, and numbers the stock's nodes first and then its own.
    """
    names = [each.name for each in fields(NodeTable) if each.name != "estimates"]
    both = {name: np.concatenate([getattr(stock, name), getattr(scion, name)]) for name in names}
    table = NodeTable(**both)
    stand_in = np.arange(len(table))
    stand_in[places] = len(stock) + roots
    nodes = _breadth_first(np.append(stock.first_child, first_child), table.arity, stand_in)
    return table.select(nodes, table.is_leaf[nodes])


def shared_branches(top: NodeTable, table: NodeTable) -> Flags:
    """The branches of `table` that it has from `top`, which is a pruning of it."""
    shared, places = np.zeros(len(table), bool), [0]
    for origin, arity in enumerate(top.arity.tolist()):
        first = table.first_child[places[origin]]
        shared[places[origin]] = arity > 0
        places += range(first, first + arity)
    return shared


def _breadth_first(first_child: Ints, arity: Ints, stand_in: Ints) -> Ints:
    """The nodes from the root down, with its `stand_in` for each, unless that is `DROPPED`."""
    levels = [stand_in[:1]]
    while len(level := levels[-1]):
        children = stand_in[spans(first_child[level], arity[level])]
        levels.append(children[children != DROPPED])
    return np.concatenate(levels)


def reachable_nodes(schema: Schema, table: NodeTable) -> Flags:
    """Whether any possible row reaches each node."""
    return node_regions(Tree.from_table(schema, table, None)).reachable


def restricted(table: NodeTable, kept: Flags) -> NodeTable:
    """Only the `kept` nodes. A question that is left with one answer gives way to that child."""
    if kept.all():
        return table
    children = np.flatnonzero(kept)[1:]
    arity = np.bincount(table.parent[children], minlength=len(table))
    only = children[arity[table.parent[children]] == 1]
    stand_in = np.arange(len(table))
    stand_in[table.parent[only]] = only
    stand_in = np.where(kept, followed(stand_in), DROPPED)
    before = offsets(kept)

    def renumbered(branch: Ints, answer: Ints) -> Ints:
        first = np.where(table.is_leaf, 0, table.first_child)[branch]
        return np.where(kept[first + answer], before[first + answer] - before[first], DROPPED)

    every = np.arange(len(table))
    owner = np.repeat(every, table.n_members)
    member_child = renumbered(owner, table.member_child)
    listed = member_child != DROPPED
    narrowed = evolve(
        table,
        arity=arity,
        missing=np.maximum(renumbered(every, table.missing), 0),
        otherwise=np.maximum(renumbered(every, table.otherwise), 0),
        n_members=np.bincount(owner[listed], minlength=len(table)),
        member_category=table.member_category[listed],
        member_child=member_child[listed],
    )
    nodes = _breadth_first(table.first_child, table.arity, stand_in)
    return narrowed.select(nodes, table.is_leaf[nodes])
