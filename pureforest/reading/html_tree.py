"""A tree as nested, collapsible HTML."""

from html import escape

from pureforest.reading.html_parts import bar, notes
from pureforest.reading.outline import OutlineItem, Window, caption, outline, window_for
from pureforest.reading.palette import Palette, palette_of
from pureforest.records.models import Tree

_MOST = Window(depth=24, children=40, room=160, classes=5)
_MOST_LEAVES = 256
_LEAVES_OPEN_AT_FIRST = 32
# Browsers stop nesting elements at a depth of 512, of which the page needs some.
_DEEPEST = 400


def tree_html(tree: Tree, max_depth: int | None) -> str:
    window = window_for(tree, max_depth, _MOST, _MOST_LEAVES)
    window = window._replace(depth=min(window.depth, _DEEPEST))
    open_depth = max(1, window_for(tree, None, _MOST, _LEAVES_OPEN_AT_FIRST).depth)
    palette = palette_of(tree)
    legend = "".join(
        f'<span class="pf-key" style="background:{colour}"></span>{escape(name)} '
        for name, colour in palette.legend
    )
    lines = [
        f'<div class="pf-words"><b>{escape(caption(tree, window))}</b>{legend}</div>',
    ]
    nested = 0
    items, notes_on_them = outline(tree, window)
    for item in items:
        closing, row = "</details>" * (nested - item.depth), _row(item, palette)
        if item.is_open:
            state = " open" if item.depth < open_depth else ""
            lines.append(f"{closing}<details{state}><summary>{row}</summary>")
        else:
            lines.append(f'{closing}<div class="pf-end"><div class="pf-row">{row}</div></div>')
        nested = item.depth + item.is_open
    return "\n".join([*lines, "</details>" * nested + notes(notes_on_them())])


def _row(item: OutlineItem, palette: Palette) -> str:
    hidden = f" <i>({item.hidden})</i>" if item.hidden else ""
    if item.conclusion is None:
        return f'<span class="pf-words">{item.headline}{hidden}</span>'
    answer = f"{escape(item.answer)}: " if item.answer else ""
    number = "" if item.is_open or item.hidden else f"leaf {item.node}, "
    headline = escape(item.headline) if item.is_open else f"<b>{escape(item.headline)}</b>"
    figures = escape(f"{number}{item.tally}; {item.measures}")
    return (
        f'{bar(palette.bar(item.conclusion))}<span class="pf-words">{answer}{headline}{hidden}  '
        f"<small>{figures}</small></span>"
    )
