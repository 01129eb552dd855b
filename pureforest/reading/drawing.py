"""The boxes of a drawn tree, with their words broken into lines. DOT and `plot` draw the same."""

import re
from textwrap import wrap
from typing import Any, Literal, NamedTuple, get_args

from pureforest.errors import check_choice
from pureforest.reading.conclusions import Conclusion, estimate_text, mean_text
from pureforest.reading.held_out import node_totals
from pureforest.reading.outline import OutlineItem, Window, caption, outline, window_for
from pureforest.reading.palette import LONGEST_LABEL, BarPart, palette_of
from pureforest.reading.wording import figure, rate, shortened, shown
from pureforest.records.interest import shown_class
from pureforest.records.models import Tree
from pureforest.records.summaries import Counts, Moments
from pureforest.records.values import Label
from pureforest.runtime.arrays import Floats

Direction = Literal["right", "down"]

_MOST = Window(depth=12, children=32, room=80, classes=3)
_MOST_LEAVES = 40
_LONGEST_TEXT, _LONGEST_NOTE = 200, 600
_BETWEEN_PHRASES = re.compile("(?<=[,;]) | (?=[<=]= |in {|or )")
_LONG_WORD = re.compile(r"\S{48}(?=\S)")


class _Widths(NamedTuple):
    """Characters in a line."""

    answer: int
    headline: int
    details: int


_WIDE, _NARROW, _COMPACT = _Widths(28, 34, 42), _Widths(20, 22, 24), _Widths(10, 14, 14)


class NodeLabel(NamedTuple):
    item: OutlineItem
    answer: list[str]
    headline: list[str]
    details: list[str]
    bar: list[BarPart] | None


class Drawing(NamedTuple):
    caption: str
    legend: tuple[tuple[str, str], ...]
    labels: list[NodeLabel]  # each one before its children
    notes: list[str]
    direction: Direction
    compact: bool


def drawing_of(
    tree: Tree, max_depth: int | None, direction: Direction, compact: bool, data: Any
) -> Drawing:
    check_choice("direction", direction, get_args(Direction))
    window, palette = window_for(tree, max_depth, _MOST, _MOST_LEAVES), palette_of(tree)
    widths = _COMPACT if compact else _NARROW if direction == "down" else _WIDE
    totals = None if data is None else node_totals(tree, data)
    items, notes_on_them = outline(tree, window)

    def labelled(item: OutlineItem) -> NodeLabel:
        headline, details, bar = item.headline, [], None
        if compact and item.is_open:
            headline = headline.removeprefix("Is ").removeprefix("What is ").removesuffix("?")
        elif item.conclusion:
            held_out = None if totals is None else totals[item.node]
            describe = _brief_details if compact else _details
            details = describe(tree, item, item.conclusion, held_out)
            bar = palette.bar(item.conclusion)
        lines = [
            line for each in (*details, item.hidden) for line in _wrapped(each, widths.details)
        ]
        answer = _wrapped(item.answer, widths.answer)
        return NodeLabel(item, answer, _wrapped(headline, widths.headline), lines, bar)

    labels = list(map(labelled, items))
    notes = (_key(tree, totals is not None) if compact else []) + notes_on_them()
    notes = [_LONG_WORD.sub(r"\g<0> ", shortened(note, _LONGEST_NOTE)) for note in notes]
    title = shortened(caption(tree, window), _LONGEST_TEXT)
    return Drawing(title, palette.legend, labels, notes, direction, compact)


def _details(
    tree: Tree, item: OutlineItem, conclusion: Conclusion, held_out: Floats | None
) -> list[str]:
    is_leaf = not (item.is_open or item.hidden)
    details = [f"leaf {item.node}, {item.tally}" if is_leaf else item.tally]
    if held_out is not None:
        figures = [f"held out: n={figure(held_out[0])}"]
        if held_out[0]:
            name = f"{shown(_of_interest(tree, conclusion))}:" if tree.schema.classes else "mean"
            figures.append(f"{name} {_held_out_rate(tree, conclusion, held_out)}")
        details.append("; ".join(figures))
    return details


def _brief_details(
    tree: Tree, item: OutlineItem, conclusion: Conclusion, held_out: Floats | None
) -> list[str]:
    summary = conclusion.summary
    details = [f"{'node' if item.hidden else 'leaf'} {item.node}", f"n={figure(summary.weight)}"]
    is_stored = bool(estimate_text(conclusion, len(tree.schema.classes)))
    if isinstance(summary, Counts):
        label = _of_interest(tree, conclusion)
        details += [rate(summary.shares[tree.schema.class_position(label)])] * bool(summary.weight)
        details += [f"est. {rate(conclusion.shares[label])}"] * is_stored
    elif is_stored and summary.weight:
        details.append(f"mean {mean_text(summary.mean, summary.variance)}")
    details += ["as parent"] * conclusion.inherited
    if held_out is not None:
        details.append(f"[n={figure(held_out[0])}]")
        details += [f"[{_held_out_rate(tree, conclusion, held_out)}]"] if held_out[0] else []
    return details


def _key(tree: Tree, has_data: bool) -> list[str]:
    """What the bare figures of a compact picture are."""
    rated = _class_rated(tree)
    label = "the predicted class" if rated is None else shortened(shown(rated), LONGEST_LABEL)
    shares = [f"Percentages are the share of {label}."] * bool(tree.schema.classes)
    return shares + ["Held-out rows are in brackets."] * has_data


def _class_rated(tree: Tree) -> Label | None:
    """The class whose share stands for a node; `None` if that is the node's own prediction."""
    classes, positive = tree.schema.classes, tree.schema.positive
    position = shown_class(classes, positive, tree.packed.summary[0]) if classes else None
    return None if position is None else classes[position]


def _of_interest(tree: Tree, conclusion: Conclusion) -> Label:
    label = _class_rated(tree)
    return conclusion.prediction if label is None else label


def _held_out_rate(tree: Tree, conclusion: Conclusion, totals: Floats) -> str:
    """The mean of held-out rows, or their share of the class of interest."""
    if isinstance(conclusion.summary, Moments):
        mean, variance = totals[1] / totals[0], conclusion.summary.variance
        return mean_text(mean, variance) if variance > 0 else figure(mean)
    return rate(totals[1 + tree.schema.class_position(_of_interest(tree, conclusion))] / totals[0])


def _wrapped(text: str, width: int) -> list[str]:
    """Break after commas or before a comparison if that will do, and in a word only if long."""
    if len(text) <= width and text == text.strip():
        return [text] if text else []
    text = _LONG_WORD.sub(r"\g<0> ", shortened(text, _LONGEST_TEXT))
    lines: list[str] = []
    for phrase in _BETWEEN_PHRASES.split(text):
        if lines and len(lines[-1]) + len(phrase) < width:
            lines[-1] += f" {phrase}"
        elif 0 < len(phrase) <= width and phrase == phrase.strip():
            lines.append(phrase)
        else:
            lines += wrap(phrase, width, break_long_words=False, break_on_hyphens=False)
    return lines
