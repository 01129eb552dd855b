"""A tree as lines of text, and as a nested dictionary."""

from math import inf
from sys import maxsize
from typing import Any

import numpy as np

from pureforest.pipeline import verb
from pureforest.prediction.batches import node_answers
from pureforest.reading.outline import Window, depth_limit, outline
from pureforest.records.models import Tree, require_tree
from pureforest.records.questions import Groups
from pureforest.records.schema import Schema
from pureforest.records.table import NodeTable
from pureforest.records.unfolding import question_at
from pureforest.records.values import spelled

# Indenting without end would make the text of a chain grow as the square of its length.
_DEEPEST_INDENT = 100


@verb
def to_text(tree: Tree, /, *, max_depth: int | None = None) -> str:
    """The tree with a line for each node, down to `max_depth` questions if that is given.

    A line starts with the answer that leads to it, and `n` is the weight of its training rows. Last
    come notes: where the cells go that no answer names, and the tree's decision if it has one.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 3, 4], "y": ["a", "b", "b"]}))
    >>> print(pf.to_text(tree))
    Is x <= 2?  [gini 0.4444, gain 0.4444, n=3; a: 1 (33%), b: 2 (67%)]
    |-- yes: a  [gini 0, n=1; a: 1 (100%)]
    `-- no: b  [gini 0, n=2; b: 2 (100%)]
    Where no answer names them, missing cells take the answer with most training rows.
    """
    require_tree(tree, "to_text")
    window = Window(maxsize if max_depth is None else depth_limit(tree, max_depth))
    lines, margins = [], [""]
    items, notes = outline(tree, window)
    for _, _, depth, is_last, answer, is_open, headline, measures, tally, _, hidden in items:
        start = ""
        if depth:
            fork, below = ("`-- ", "    ") if is_last else ("|-- ", "|   ")
            if depth > _DEEPEST_INDENT:
                margin = f"{margins[-1]}(depth {depth}) "
            else:
                margin = margins[depth - 1]
                if is_open:
                    margins[depth:] = [margin + below]
            start = f"{margin}{fork}{answer}: "
        note = f" ({hidden})" if hidden else ""
        lines.append(f"{start}{headline}{note}  [{measures}, {tally}]")
    return "\n".join(lines + notes())


@verb
def to_dict(tree: Tree, /) -> Any:
    """The tree as `{question: [yes, no]}`, nested, with each leaf's prediction in its own type.

    A question with more than two answers is `{feature: {category: answer}}`. This short form
    leaves out where missing cells and unlisted categories go; `to_json` keeps everything.

    >>> import pureforest as pf
    >>> pf.to_dict(pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]})))
    {'x <= 2': ['a', 'b']}
    """
    schema, table = require_tree(tree, "to_dict").schema, tree.table
    nested = node_answers(tree).tolist()
    for branch in np.flatnonzero(table.arity)[::-1].tolist():
        first = table.first_child.item(branch)
        nested[branch] = _nested(
            schema, table, branch, nested[first : first + table.arity.item(branch)]
        )
    return nested[0]


def _nested(schema: Schema, table: NodeTable, branch: int, children: list[Any]) -> Any:
    feature, threshold = schema.features[table.feature.item(branch)], table.threshold.item(branch)
    if feature.kind == "number" and threshold < inf:  # The usual question needs no record.
        return {f"{feature.name} <= {spelled(threshold + 0.0)}": children}
    question = question_at(schema, table, branch)
    if len(children) > 2 and isinstance(question.cut, Groups):
        pairs = zip(question.cut.groups, children, strict=True)
        return {feature.name: {each: child for group, child in pairs for each in group}}
    return {str(question).removeprefix("Is ").removesuffix("?"): children}
