"""The style sheet and the small elements of HTML. Colours of text and paper are the page's."""

from collections.abc import Container, Iterable, Sequence
from html import escape

from pureforest.reading.palette import BarPart

STYLE = """<style>
.pureforest{font:13px/1.5 system-ui,sans-serif;text-align:left;overflow-x:auto}
.pureforest details,.pureforest .pf-end{margin:0}
.pureforest details>details,.pureforest details>.pf-end{margin-left:.5em;padding-left:1em;
border-left:1px solid #8888}
.pureforest summary,.pureforest .pf-row{display:flex;gap:.5em;align-items:baseline;padding:2px 0;
min-width:26em;list-style:none}
.pureforest summary{cursor:pointer}
.pureforest summary::-webkit-details-marker{display:none}
.pureforest summary::before,.pureforest .pf-row::before{content:"";flex:none;width:1em;
text-align:center}
.pureforest summary::before{content:"\\25B8"}
.pureforest details[open]>summary::before{content:"\\25BE"}
.pureforest .pf-bar{display:inline-flex;flex:none;width:5em;height:.8em;background:#8884}
.pureforest .pf-key{display:inline-block;width:.8em;height:.8em;margin:0 .3em 0 1em}
.pureforest .pf-words{white-space:pre-wrap;overflow-wrap:anywhere}
.pureforest small{display:inline-block;font-size:.9em;opacity:.8}
.pureforest h1{font-size:1.6em;margin:.5em 0 .2em;overflow-wrap:anywhere}
.pureforest h2{font-size:1.2em;margin:1.6em 0 .4em;border-bottom:1px solid #8888}
.pureforest table{border-collapse:collapse;margin:.4em 0;font:inherit;color:inherit}
.pureforest th,.pureforest td{padding:2px .7em;text-align:right;vertical-align:baseline;
font-variant-numeric:tabular-nums;border-bottom:1px solid #8883}
.pureforest td{white-space:nowrap}
.pureforest table .pf-words{text-align:left;white-space:pre-wrap;overflow-wrap:break-word;
max-width:42em}
.pureforest .pf-beside{display:flex;flex-wrap:wrap;gap:0 3em;align-items:flex-start}
.pureforest svg text{fill:currentColor;font-size:11px}
</style>"""


class Markup(str):
    """HTML that is not to be escaped."""

    __slots__ = ()


def bar(parts: Iterable[BarPart]) -> Markup:
    spans = [
        f'<span style="width:{share:.1%};background:{colour}"></span>' for share, colour in parts
    ]
    return Markup(f'<span class="pf-bar">{"".join(spans)}</span>')


def notes(texts: Iterable[str]) -> str:
    return "".join(f'<div class="pf-words"><small>{escape(each)}</small></div>' for each in texts)


def table(
    heading: Sequence[str], rows: Iterable[Sequence[str]], words: Container[int] = (0,)
) -> str:
    """Cells of text or `Markup`. The columns in `words` hold words, and the others figures."""

    def line(tag: str, cells: Sequence[str]) -> str:
        starts = (
            f'<{tag} class="pf-words">' if at in words else f"<{tag}>" for at in range(len(cells))
        )
        texts = (cell if isinstance(cell, Markup) else escape(cell) for cell in cells)
        return f"<tr>{''.join(f'{a}{b}</{tag}>' for a, b in zip(starts, texts, strict=True))}</tr>"

    return "\n".join(
        ["<table>", line("th", heading), *(line("td", row) for row in rows), "</table>"]
    )
