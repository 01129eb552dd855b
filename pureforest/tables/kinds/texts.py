"""Decide what a column of text holds, from the forms of its distinct values."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import datetime, time
from typing import Any, Literal

import numpy as np

from pureforest.records.values import to_number
from pureforest.tables.raw.canonical import Cell, read_time, zone_name
from pureforest.tables.raw.columns import NO_TIME, Coded, Times, refuse_cells
from pureforest.tables.raw.markers import is_marker

TextKind = Literal["category", "codes", "number", "time"]

# Up to this many whole numbers may well be the names of categories.
_FEW = 10
_FEW_THAT_DIFFER = 3
_FEW_STRAYS = 3
_MOST_UNITS = 6
NEARLY_ALL = 0.9
_POSTCODE_DIGITS = 5
# A sixth of the values may already hold more strays than `NEARLY_ALL` leaves room for.
_GLANCE, _TOO_MANY_STRAYS = 6, 0.11

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢£¥฿\u20a0-\u20c0]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|BRL|SEK|NOK|DKK|PLN|CZK"
    r"|HUF|MXN|ZAR|NZD|SGD|HKD|KRW|RUB|AED|IDR|Rs\.?|Rp\.?|kr\.?|zł|Kč)"
)
_UNIT = (
    r"(?:[%‰k]|°\s?[CF]?|[mµ]?g|[cm]?m[²³2]?|k?Wh?|ms"
    r"|(?i:kg|km|cm|ml|lbs?|oz|ft|sq\s?ft|mi|miles|mph|km/h|kcal|sec|min|hrs))"
)
_WORD = r"[^\W\d_]{1,12}(?:/[^\W\d_]{1,4})?[²³.]?"
# Any unit at all: a word or a mark such as that for inches, and whatever follows it.
_ANY_UNIT = r"(?:[^\W\d_]|['\"°\u2032\u2033]|/[^\W\d_]).{0,23}"
_DIGITS = r"(?:(?:\d{1,3}(?:(?:,\d\d)*[,.'\u2019\s]\d{3})+|\d+)(?:[.,]\d+)?|\.\d+)"
_SIGN = r"[-+\u2212]?"
_CLOCK = r"\d{1,3}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]\.?m\.?)?"
_ZONE = r"(?:\s?(?:[a-z]{1,4}|[-+]\d\d(?::?\d\d)?)){0,2}"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:1[89]|2[01])\d\d"
_COMPACT_DATE = rf"{_YEAR}[01]\d[0-3]\d"
_DATES = (
    rf"{_COMPACT_DATE}[-_t\s](?:\d{{4}}(?:\d\d)?|{_CLOCK}){_ZONE}",
    r"[0-3]?\d[-/][0-3]?\d[-/]\d\d|[0-3]\d\.[0-3]\d\.\d\d",
    rf"[0-3]?\d[-/.]\s?[0-3]?\d[-/.]\s?\d{{4}}|{_YEAR}[-/.][01]?\d[-/.][0-3]?\d",
    rf"(?:{_DAY}\.?|{_YEAR})[-/\s]?{_MONTH},?[-/\s]?\d\d(?:\d\d)?",
    rf"{_DAY}\.?\s[^\W\d]{{3,10}}\.?\s{_YEAR}|{_MONTH}\s+{_DAY}\s{_CLOCK}{_ZONE}\s{_YEAR}",
    rf"{_MONTH}[-/\s](?:{_DAY},?[-/\s])?\d\d(?:\d\d)?",
    rf"{_YEAR}(?:[-/](?:0[1-9]|1[0-2])|[-\s]?q[1-4]|-?w\d\d(?:-?[1-7])?)|(?:[01]?\d[-/]|q[1-4][-\s]){_YEAR}",
)
# The first form that fits the whole of a stripped text is its form.
_FORMS = {
    "code": r"0\d+(?:\.\d+)?",
    "whole": rf"{_SIGN}\d+",
    "fraction": rf"{_SIGN}(?:(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE]{_SIGN}\d+)?|(?i:inf(?:inity)?))",
    "iso": r"(?:\d{4}-\d\d-\d\d|(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d[:.\d]*(?:Z|[-+][:\d]+)?)"
    rf"|{_COMPACT_DATE}T\d{{4}}(?:\d\d(?:\.\d+)?)?(?:Z|[-+][:\d]+)?",
    "date": rf"(?i:(?:[a-z]{{3,9}},?\s)?(?:{'|'.join(_DATES)})(?:,?[t\s]+{_CLOCK}{_ZONE})?"
    rf"|(?:-?\d+\sdays?,?\s\+?)?{_CLOCK}{_ZONE})",
    "formatted": rf"\(?{_SIGN}(?:{_CURRENCY}\s?{_SIGN})?{_DIGITS}(?:\s?(?:{_CURRENCY}|{_UNIT}))?\)?"
    rf"|{_SIGN}\d+[.,]\d+\s?{_WORD}",
    # `12 apples`, but `4WD` and `12A` too: only many numbers with few words are a quantity.
    "suffixed": rf"{_SIGN}{_DIGITS}(?:[eE]{_SIGN}\d+)?\s?(?!(?:st|nd|rd|th)\b)"
    rf"(?P<word>{_ANY_UNIT})",
}
_match = re.compile("|".join(f"(?P<{form}>{text})" for form, text in _FORMS.items())).fullmatch
_has_digit = re.compile(r"\d").search
_LONGEST_FORM = 64
_NUMBERS = ("code", "whole", "fraction")

_NOT_ISO = (
    ", a date or time that is not in ISO 8601. Parse the column first, with "
    "pd.to_datetime(..., format=...), pd.to_timedelta or polars' str.to_datetime"
)
_AMONG_ISO = ", among ISO 8601 dates or times. Correct or clear such cells"
_AMONG_NUMBERS = ", but otherwise reads as numbers. Pass numeric=[{!r}] to make such cells missing"


def text_kind(name: str, column: Coded) -> TextKind:
    """What a column with text in it holds, or a `DataError` if it must be converted first.

    "codes" are many whole numbers that are written as postcodes are.
    """
    if not any(map(_has_digit, map(str, column.present))):
        return "category"
    glance = len(column.present) // _GLANCE
    forms = list(map(_form, column.present[:glance]))
    if glance > _FEW and _rule_out_the_rest(column, forms):
        return "category"
    forms += map(_form, column.present[glance:])
    distinct = Counter(forms)
    n_markers = distinct.pop("marker", 0)
    n_values = distinct.total()

    # A short column shows by never repeating itself that its numbers are no set of categories.
    never_repeats = n_values <= _FEW and _never_repeats(column, forms)
    few = _FEW_THAT_DIFFER if never_repeats else _FEW

    def count(*wanted: str) -> int:
        return sum(distinct[form] for form in wanted)

    def prevail(*wanted: str) -> bool:
        """Whether all values but a few strays, or nine tenths of the cells, have these forms."""
        strays = n_values - count(*wanted)
        if strays <= max(min(_FEW_STRAYS, n_values // 3), n_values // 10):
            return True
        cells = column.counts[column.is_present]
        fitting = cells[[form in wanted for form in forms]].sum()
        return bool(fitting / cells[[form != "marker" for form in forms]].sum() >= NEARLY_ALL)

    if count("iso") == n_values:
        return "time"
    if count("iso", "date") and prevail("iso", "date"):
        if count("date") >= count("iso"):
            _refuse(name, column, ("date",), _NOT_ISO)
        _refuse(name, column, {*_FORMS, "other"} - {"iso"}, _AMONG_ISO)
    if count(*_NUMBERS) == n_values:
        if (n_markers or count("fraction")) and not count("code"):
            return "number"
        if count("code") or _have_one_width(column.present):
            return "codes" if n_values > _FEW else "category"
        return "number" if n_values > few else "category"
    amounts = (*_NUMBERS, *_with_units(column.present, forms, few))
    is_measured = count(*amounts) > 2 and count("fraction", "formatted")
    is_formatted = never_repeats and count("formatted") > 1
    if (is_measured or is_formatted or count(*amounts) > few) and prevail(*amounts):
        refuse_formatted(name, column, amounts[len(_NUMBERS) :])
        _refuse(name, column, ("other", "iso", "date", "suffixed"), _AMONG_NUMBERS.format(name))
    return "category"


def _form(cell: Cell) -> str:
    if not isinstance(cell, str):
        return "whole" if type(cell) is int else "fraction" if type(cell) is float else "other"
    if len(text := cell.strip()) <= _LONGEST_FORM and (match := _match(text)):
        return str(match.lastgroup)
    return "marker" if is_marker(text) else "other"


def _rule_out_the_rest(column: Coded, first_forms: list[str]) -> bool:
    """Whether the first values hold so many strays, and in so many cells, that no form prevails."""
    cells, strays = column.counts[column.is_present], np.array(first_forms) == "other"
    least = min(strays.sum() / len(cells), cells[: len(strays)][strays].sum() / cells.sum())
    return bool(least > _TOO_MANY_STRAYS)


def _never_repeats(column: Coded, forms: list[str]) -> bool:
    """Whether each value is in one row, and they are more than the single digits of a scale."""
    rows = zip(column.counts[column.is_present].tolist(), forms, strict=True)
    are_unique = all(count == 1 or form == "marker" for count, form in rows)
    return are_unique and any(re.search(r"\d\d", str(cell)) for cell in column.present)


def _have_one_width(cells: list[Any]) -> bool:
    widths = {len(str(cell).strip()) for cell in cells}
    return len(widths) == 1 and min(widths) >= _POSTCODE_DIGITS


def _with_units(cells: list[Any], forms: list[str], few: int) -> tuple[str, ...]:
    """The forms in which these cells are numbers with a unit."""
    texts = (cell for cell, form in zip(cells, forms, strict=True) if form == "suffixed")
    matches = filter(None, map(_match, map(str.strip, texts)))
    words = {match["word"] for match in matches}
    # Several single letters make codes, such as seats, unless they are thousands and millions.
    are_codes = any(re.fullmatch(r"[^kKM]\d*", word) for word in words)
    are_units = forms.count("suffixed") > few and len(words) <= (1 if are_codes else _MOST_UNITS)
    return ("formatted", "suffixed") if are_units else ("formatted",)


def _refuse(name: str, column: Coded, forms: Collection[str], complaint: str) -> None:
    complaint = f"{complaint}, or {_as_categories(name)}"
    refuse_cells(name, column, lambda cell: cell is not None and _form(cell) in forms, complaint)


def _as_categories(name: str) -> str:
    return f"pass categorical=[{name!r}] if these are categories."


def refuse_formatted(name: str, column: Coded, forms: Collection[str] = ()) -> None:
    """Refuse numbers that only their writer can read: `1,234` is one number here, another there."""
    forms = forms or _with_units(column.present, list(map(_form, column.present)), _FEW)
    bracketed = column.map(lambda cell: cell if str(cell).lstrip().startswith("(") else None)
    _refuse(name, bracketed, forms, ", a number in parentheses. Write negatives with a minus sign")
    complaint = (
        ", a number with a unit, a currency, a thousands separator or a decimal comma. Convert "
        "the column to plain numbers (read_csv takes thousands= and decimal=)"
    )
    _refuse(name, column, forms, complaint)


def refuse_codes(name: str, column: Coded) -> None:
    """Refuse numbers that could be codes, and show one with a leading zero if there is one."""
    complaint = f", which reads as a number but looks like a code. Pass numeric=[{name!r}]"
    _refuse(name, column, ("code",), complaint)
    _refuse(name, column, _NUMBERS, complaint)


def read_times(name: str, column: Coded) -> Times:
    """A column that `text_kind` found to hold times."""
    present = np.flatnonzero(column.is_present).tolist()
    used = [at for at in present if not is_marker(column.values[at])]
    texts = [str(column.values[at]).strip() for at in used]
    kind: Literal["time", "timestamp"] = "time" if texts[0][2] == ":" else "timestamp"
    parse: Any = (time if kind == "time" else datetime).fromisoformat
    try:
        times = list(map(parse, texts))
    except ValueError:
        complaint = f", which is no valid {kind}. Correct or clear it, or {_as_categories(name)}"
        invalid = {text for text in texts if not read_time(text, kind)}
        refuse_cells(name, column, lambda cell: str(cell).strip() in invalid, complaint)
        raise
    zones = set(map(zone_name, {each.tzinfo for each in times})) if kind != "time" else {None}
    if None in zones and len(zones) > 1:
        naive = {text for text, each in zip(texts, times, strict=True) if each.tzinfo is None}
        complaint = ", with no time zone, though other cells have one. Give one to all or to none."
        refuse_cells(name, column, lambda cell: str(cell).strip() in naive, complaint)
    ticks = np.full(len(column.values), NO_TIME)
    ticks[used] = list(map(to_number, times))
    return Times(ticks.take(column.codes), 1000, kind, zones.pop() if len(zones) == 1 else "UTC")
