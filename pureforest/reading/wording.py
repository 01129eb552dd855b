"""The words for questions, answers and summaries that every readable form shares."""

import re
from collections.abc import Sequence

from pureforest.records.questions import Groups, Question
from pureforest.records.values import Label, spelled

SCIENTIFIC_FROM = 1e15
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Text on one line, with line breaks and other control characters spelled out.

    >>> print(printable("R&D\n价格"))
    R&D\n价格
    """
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda match: repr(match[0])[1:-1], text)


def shown(value: object) -> str:
    """A name, a label or a cell, exactly and on one line; in quotes if it is blank."""
    if type(value) in (int, bool):
        return str(value)
    text = printable(value if type(value) is str else spelled(value))
    return text if text.strip() else f"'{text}'"


def shortened(text: str, most: int) -> str:
    """At most so many characters. Both ends stay, since similar names differ at either."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def figure(number: float) -> str:
    """A measurement to four digits, or to the unit if that is finer.

    >>> figure(0.37333), figure(12345.6), figure(2.0)
    ('0.3733', '12,346', '2')
    """
    return f"{round(number):,}" if 1000 <= abs(number) < SCIENTIFIC_FROM else f"{number:.4g}"


def percent(share: float) -> str:
    """A share in whole percent, where 0% and 100% mean exactly that.

    >>> percent(0.5), percent(0.001), percent(0.999)
    ('50%', '<1%', '>99%')
    """
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def rate(share: float) -> str:
    """A share in percent, to two digits even if it is rare.

    >>> rate(0.0042), rate(0.068), rate(0.3), rate(0.999)
    ('0.42%', '6.8%', '30%', '>99%')
    """
    return f"{100 * share:.2g}%" if 0 < share < 0.1 else percent(share)


def braced(categories: Sequence[Label], room: int) -> str:
    """A set of categories: the first, and as many more as fit in `room` characters.

    >>> braced("abcd", 10), braced("abcd", 4)
    ('{a, b, c, d}', '{a, b and 2 more}')
    """
    named: list[str] = []
    for name in map(shown, categories):
        if named and len(name) > room:
            return f"{{{', '.join(named)} and {len(categories) - len(named):,} more}}"
        named.append(name)
        room -= len(name) + len(", ")
    return f"{{{', '.join(named)}}}"


def question_text(question: Question, room: int) -> str:
    """`str(question)` on one line, with its categories cut to fit `room`."""
    cut = question.cut
    if isinstance(cut, Groups) and cut.arity == 2 and len(cut.groups[0]) > 1:
        return f"Is {shown(question.feature)} in {braced(cut.groups[0], room)}?"
    return printable(str(question))
