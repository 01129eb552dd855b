"""A tree in Graphviz's DOT language."""

from collections.abc import Iterator
from html import escape
from textwrap import wrap
from typing import Any

from toolz import partition_all

from pureforest.errors import needs_extra
from pureforest.pipeline import verb
from pureforest.reading.drawing import Direction, Drawing, NodeLabel, drawing_of
from pureforest.reading.palette import EDGE, FAINT_INK, INK, LEAF_PAPER, PAPER, TRACK, BarPart
from pureforest.records.dataset import Dataset
from pureforest.records.models import Tree, require_tree

_BAR_POINTS, _COMPACT_BAR_POINTS = 100, 40
_NOTE_WIDTH, _KEYS_IN_A_ROW = 70, 4
# Curved edges would cut through the corners of their labels.
_LAYOUT = {"ordering": "out", "splines": "polyline", "labelloc": "b", "pad": "0.2"}
_TIGHT = {"nodesep": "0.06", "ranksep": "0.1", "pad": "0.05"}
_TIGHT_BOXES = {"margin": "0.03", "width": "0", "height": "0"}
_PLAIN_TABLE = 'BORDER="0" CELLSPACING="0" CELLPADDING="0"'


@verb
def to_dot(
    tree: Tree,
    /,
    *,
    max_depth: int | None = None,
    direction: Direction = "right",
    compact: bool = False,
    data: Dataset | Any = None,
) -> str:
    """The tree as DOT source, for Graphviz to draw. It needs the `plot` extra.

    The keywords are those of `plot`, and a large tree is folded as it is there.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]}))
    >>> pf.to_dot(tree).splitlines()[0]
    'digraph {'
    """
    with needs_extra("plot"):
        import graphviz

    drawing = drawing_of(require_tree(tree, "to_dot"), max_depth, direction, compact, data)
    font = {"fontname": "Helvetica", "fontsize": "11", "fontcolor": INK}
    tight, tight_boxes = (_TIGHT, _TIGHT_BOXES) if compact else ({}, {})
    graph = graphviz.Digraph(
        graph_attr={**_LAYOUT, "rankdir": "TB" if direction == "down" else "LR", **tight, **font},
        node_attr={"shape": "box", "style": "rounded,filled", "color": EDGE, **tight_boxes, **font},
        edge_attr={"color": EDGE, "arrowsize": "0.7", **font, "fontsize": "10"},
    )
    graph.attr(label=f"<{_caption(drawing)}>")
    points = _COMPACT_BAR_POINTS if compact else _BAR_POINTS
    graph.body += [line for label in drawing.labels for line in _statements(label, points)]
    return str(graph.source)


def _statements(label: NodeLabel, bar_points: int) -> Iterator[str]:
    """A node and the edge to it. Users' text is only in HTML labels, which take no quotes."""
    item = label.item
    fill = PAPER if item.is_open else LEAF_PAPER
    style = ' style="rounded,filled,dashed"' if item.hidden else ""
    yield f'\t{item.node} [label=<{_box(label, bar_points)}> fillcolor="{fill}"{style}]\n'
    if item.depth:
        answer = f" [label=<{_padded(_markup(label.answer))}>]" if label.answer else ""
        yield f"\t{item.parent} -> {item.node}{answer}\n"


def _markup(lines: list[str]) -> str:
    """Even in an HTML label, Graphviz reads a backslash as the start of an escape."""
    return "<BR/>".join([escape(line, quote=False) for line in lines]).replace("\\", "\\\\")


def _padded(text: str) -> str:
    return f'<TABLE BORDER="0" CELLSPACING="3"><TR><TD>{text}</TD></TR></TABLE>'


def _small(lines: list[str]) -> str:
    return f'<FONT POINT-SIZE="9" COLOR="{FAINT_INK}">{_markup(lines)}</FONT>'


def _caption(drawing: Drawing) -> str:
    keys = [
        f'<FONT COLOR="{colour}">&#9632;</FONT> {_markup([name])}'
        for name, colour in drawing.legend
    ]
    rows = [
        f"<B>{_markup([drawing.caption])}</B>",
        *map("   ".join, partition_all(_KEYS_IN_A_ROW, keys)),
        *(_small(wrap(note, _NOTE_WIDTH)) for note in drawing.notes),
    ]
    return _column(rows)


def _column(rows: list[str]) -> str:
    cells = "".join(f"<TR><TD>{row}</TD></TR>" for row in rows)
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="2">{cells}</TABLE>'


def _box(label: NodeLabel, bar_points: int) -> str:
    headline = _markup(label.headline)
    rows = [headline if label.item.is_open else f"<B>{headline}</B>"]
    if label.bar is not None:
        rows.append(_bar(label.bar, bar_points))
    if label.details:
        rows.append(_small(label.details))
    return _column(rows)


def _bar(parts: list[BarPart], points: int) -> str:
    rest = BarPart(1 - sum(each.share for each in parts), TRACK)
    widths = [(round(share * points), colour) for share, colour in (*parts, rest)]
    cells = "".join(
        f'<TD WIDTH="{width}" HEIGHT="6" BGCOLOR="{colour}"></TD>'
        for width, colour in widths
        if width > 0
    )
    size = f'FIXEDSIZE="TRUE" WIDTH="{sum(width for width, _ in widths)}" HEIGHT="6"'
    return f"<TABLE {_PLAIN_TABLE} {size}><TR>{cells}</TR></TABLE>"
