"""SQL that reads a cell as `predict` does, from a column of any type.

A number comes out as a double, a time as the dialect keeps it, and a category as its name. A
missing cell comes out as NULL.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from math import inf, isfinite, nextafter
from unicodedata import normalize

import numpy as np
from toolz import groupby

from pureforest.exporting.dialects.base import EPOCH, Dialect, TimeType
from pureforest.records.schema import Feature
from pureforest.records.values import Label, spelled, to_number
from pureforest.tables.matching.recoding import category_index
from pureforest.tables.raw.canonical import (
    EXACT_INTEGERS,
    MINUS_SIGN,
    canonical,
    read_number,
    to_float,
)
from pureforest.tables.raw.labels import loose_form
from pureforest.tables.raw.markers import MISSING_MARKERS

_DURATION = re.compile(r"(-?)\(?(?:(\d{1,9}) days?, )?(\d\d?):(\d\d):(\d\d)(?:\.(\d{6}))?\)?")
# Printable ASCII, without quotes and the backslash.
_PLAIN = re.compile(r"[ !#-&(-\[\]-~]*")
_ESCAPED_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")
# Characters in common use whose loose form gives no hint of them.
_LOOK_ALIKES = "ßẞς\xa0"


def threshold(sql: Dialect, feature: Feature, number: float) -> str:
    """A literal to compare with `ordered_cell`."""
    if feature.kind in ("number", "duration"):
        return sql.number(number)
    # Far from 1970 several microseconds round to one float: take the last that rounds to this.
    last = int(number) + int(nextafter(number, inf) - number) // 2
    last -= float(last) > number
    return sql.moment(EPOCH + timedelta(microseconds=last), _time_type(feature))


def ordered_cell(sql: Dialect, feature: Feature, binary_float32: bool) -> str:
    """The cell of a feature that is a number or a time."""
    column, kind = sql.identifier(feature.name), _time_type(feature)
    number = sql.as_number(column)
    if binary_float32 and (stored := sql.stored_number(column)):
        number = f"COALESCE({stored}, {number})"
    typed = [(sql.is_number(column), number)]
    if feature.kind != "number":
        typed = typed if kind == "interval" and sql.counts_microseconds else []
        if is_time := sql.is_time(column, kind):
            typed.append((is_time, sql.as_time(column, kind)))

    def read(text: str) -> str:
        if feature.kind == "number":
            parsed = sql.parsed_number(_with_hyphens(sql, text), feature)
        else:
            parsed = sql.parsed_time(text, kind, feature)
        missing = f"{text} IS NULL OR {_is_marker(sql, text)}"
        if texts := sorted({each.strip() for each in feature.missing_texts}):
            missing += f" OR {text} IN {sql.literals(texts)}"
        return f"CASE WHEN {missing} THEN NULL ELSE {parsed} END"

    return _first(typed, sql.with_text(sql.trimmed(sql.as_text(column)), read, float))


def direct_cell(sql: Dialect, feature: Feature) -> str:
    """A short expression that equals the cell's reading if the cell is tidy, and never fails."""
    column = sql.identifier(feature.name)
    if feature.is_categorical:
        return sql.as_text(column)
    if feature.kind == "duration":
        return sql.as_time(f"TRY_CAST({column} AS INTERVAL)", "interval")
    kind = "double" if feature.kind == "number" else _time_type(feature)
    return f"TRY_CAST({column} AS {kind.upper()})"


def category_names(feature: Feature) -> list[str]:
    """A different text for each category, and lastly one for all those that are unseen."""
    taken = {each for each in feature.categories if _is_text(each)}

    def unused(name: str) -> str:
        while name in taken:
            name += "*"
        taken.add(name)
        return name

    def name(label: Label) -> str:
        text = str(label).lower() if isinstance(label, bool) else spelled(label)
        return str(label) if _is_text(label) else unused(text.replace("\0", "\\0"))

    return [*map(name, feature.categories), unused("(other)")]


def category_cell(sql: Dialect, feature: Feature, asked: Iterable[int]) -> str:
    """The name of a cell's category. It is right for those `asked`; the rest all go one way."""
    column = sql.identifier(feature.name)
    *every_name, other = category_names(feature)
    names = {feature.categories[at]: every_name[at] for at in sorted(asked)}
    texts = {label: name for label, name in names.items() if isinstance(label, str)}
    known = [each for each in feature.categories if _is_text(each)]

    def found(*lookups: str | None) -> str:
        options = [*filter(None, lookups), sql.literal(other)]
        return f"COALESCE({', '.join(options)})" if len(options) > 1 else options[0]

    number, numbers = sql.as_number(column), _numbers_for(feature, names)
    by_number = found(
        _lookup(sql, sql.as_text(column), _flags_for(feature, [*every_name, other])),
        _number_lookup(sql, number, sql.as_text(column), numbers),
        _widened_lookup(sql, column, numbers),
    )
    if is_nan := sql.is_nan(column):
        by_number = f"CASE WHEN {is_nan} THEN NULL ELSE {by_number} END"
    typed = [
        (f"{column} IS NULL", "NULL"),
        (sql.is_number(column), by_number),
        *((test, found(lookup)) for test, lookup in _time_lookups(sql, column, texts)),
    ]
    aliases = {
        each: name
        for label, name in texts.items()
        for each in sql.other_texts(label)
        if each not in feature.positions
    }

    def read(text: str) -> str:
        inexact = found(
            _lookup(sql, text, {sql.literal(each): name for each, name in aliases.items()}),
            _loose_lookup(sql, feature, text, texts),
            _reading_lookup(sql, feature, text, names),
        )
        if known:
            inexact = f"CASE WHEN {text} IN {sql.literals(known)} THEN {text} ELSE {inexact} END"
        if category_index(feature).are_booleans:
            inexact = f"CASE WHEN {_is_marker(sql, sql.trimmed(text))} THEN NULL ELSE {inexact} END"
        return inexact

    by_text = sql.with_text(sql.as_decoded(column), read, str)
    digits = sql.as_hex(column)
    by_bytes = digits and _lookup(sql, digits, _hexadecimals(texts))
    return _first(typed, f"COALESCE({by_bytes}, {by_text})" if by_bytes else by_text)


def _is_marker(sql: Dialect, trimmed: str) -> str:
    return f"{sql.lower(trimmed)} IN {sql.literals(sorted(MISSING_MARKERS))}"


def _with_hyphens(sql: Dialect, text: str) -> str:
    return f"REPLACE({text}, {sql.character(ord(MINUS_SIGN))}, '-')"


def _time_type(feature: Feature) -> TimeType:
    if feature.kind in ("time", "duration"):
        return "time" if feature.kind == "time" else "interval"
    return "timestamptz" if feature.zone else "timestamp"


def _is_text(label: Label) -> bool:
    return isinstance(label, str) and "\0" not in label


def _first(options: list[tuple[str, str]], otherwise: str) -> str:
    whens = "".join(f"\n  WHEN {test} THEN {value}" for test, value in options)
    return f"CASE{whens}\n  ELSE {otherwise} END" if options else otherwise


def _lookup(sql: Dialect, subject: str, names: Mapping[str, str]) -> str | None:
    """The name that goes with the literal which `subject` equals, or NULL."""
    whens = "".join(f" WHEN {key} THEN {sql.literal(name)}" for key, name in names.items())
    return f"CASE {subject}{whens} END" if names else None


def _numbers_for(feature: Feature, names: Mapping[Label, str]) -> dict[float, str]:
    """The numbers that stand for these categories. False and true are 0 and 1."""
    known = category_index(feature)
    spelt = (read_number(each) if isinstance(each, str) else each for each in names)
    found = {each: known.find(each) for each in (*spelt, 0, 1) if each is not None}
    labels = {each: feature.categories[at] for each, at in found.items() if at is not None}
    return {
        each: names[label]
        for each, label in labels.items()
        if label in names and isfinite(to_float(each))
    }


def _flags_for(feature: Feature, names: list[str]) -> dict[str, str]:
    """Where a boolean is not the category that its number is, as among "1" and "True"."""
    find = category_index(feature).find
    flags = {"'false'": (find(False), find(0)), "'true'": (find(True), find(1))}
    return {
        word: names[-1 if at is None else at] for word, (at, other) in flags.items() if at != other
    }


def _number_lookup(sql: Dialect, number: str, text: str, names: Mapping[float, str]) -> str | None:
    """Integers too large for a double are told apart by their digits."""
    doubles = {sql.number(float(each)): name for each, name in names.items() if float(each) == each}
    if all(abs(each) < EXACT_INTEGERS for each in names):
        return _lookup(sql, number, doubles)
    digits = {f"'{int(each)}'": name for each, name in names.items() if each == int(each)}
    is_integer = sql.spells_integer(text)
    by_double = _lookup(sql, number, doubles) or "NULL"
    return f"CASE WHEN {is_integer} THEN {_lookup(sql, text, digits)} ELSE {by_double} END"


def _widened_lookup(sql: Dialect, column: str, names: Mapping[float, str]) -> str | None:
    """For categories that a driver made by widening a float32: 0.10000000149011612 for 0.1."""
    with np.errstate(over="ignore"):
        narrow = {each: np.float32(each) for each in names}
    widened = {
        sql.number(float(each)): names[each]
        for each, single in narrow.items()
        if float(single) == each != float(str(single))
    }
    stored = sql.stored_number(column)
    return stored and _lookup(sql, stored, widened)


def _reading_lookup(
    sql: Dialect, feature: Feature, text: str, names: Mapping[Label, str]
) -> str | None:
    """For text that spells a category which is a number or a boolean."""
    numbers = {label: name for label, name in names.items() if not isinstance(label, str)}
    if not numbers:
        return None

    def read(trimmed: str) -> str:
        lookup = _number_lookup(sql, sql.parsed_number(trimmed, feature), trimmed, numbers)
        return f"CASE WHEN {sql.spells_number(trimmed)} THEN {lookup} END"

    by_number = sql.with_text(_with_hyphens(sql, sql.trimmed(text)), read, str)
    flags = {f"'{str(each).lower()}'": numbers[each] for each in (False, True) if each in numbers}
    by_word = _lookup(sql, sql.lower(text), flags)
    return f"{by_word}, {by_number}" if by_word else by_number


def _loose_lookup(
    sql: Dialect, feature: Feature, text: str, names: Mapping[str, str]
) -> str | None:
    """For text whose loose form is that of just one category.

    No database has `casefold`, so the letters beyond ASCII that matter here are replaced by name.
    """
    spellings = groupby(loose_form, (each for each in feature.categories if isinstance(each, str)))
    labels = [each for each in names if _is_text(each) and len(spellings[loose_form(each)]) == 1]

    def folded(text: str) -> str:
        return normalize(sql.normal_form, normalize("NFKC", text).casefold())

    forms = {folded(each).strip(): names[each] for each in labels}
    joined = "\0".join(forms)
    seen = "".join(labels) + joined
    cases = seen + seen.upper() + seen.lower() + _LOOK_ALIKES
    letters = {*cases, *normalize("NFC", cases), *normalize("NFD", cases)}
    changes = {
        each: folded(each)
        for each in sorted(letters)
        if not each.isascii() and each != folded(each) and folded(each) in joined
    }
    changes |= {each: folded(each) for each, wrong in sql.misfolded.items() if wrong in joined}
    subject = sql.lower(sql.replaced(sql.normalized(sql.trimmed(text)), changes))
    return _lookup(sql, subject, {sql.literal(form): name for form, name in forms.items()})


def _time_lookups(sql: Dialect, column: str, names: Mapping[str, str]) -> list[tuple[str, str]]:
    """A test of the column's type and a lookup, for each type of time that made categories."""
    literals: dict[TimeType, dict[str, str]] = {}
    for label, name in names.items():
        for kind, literal in _times_spelled(sql, label):
            literals.setdefault(kind, {})[literal] = name
    return [
        (test, lookup)
        for kind, each in literals.items()
        if (test := sql.is_time(column, kind))
        and (lookup := _lookup(sql, sql.as_time(column, kind), each))
    ]


def _times_spelled(sql: Dialect, label: str) -> list[tuple[TimeType, str]]:
    """The type and literal of each time that has exactly this text as a category."""
    if not label[:1].isdigit() and not label.startswith("-"):
        return []
    values: list[datetime | time | timedelta] = []
    for kind in (datetime, time):
        with suppress(ValueError):
            values.append(kind.fromisoformat(label))
    if parts := _DURATION.fullmatch(label):
        days, hours, minutes, seconds, rest = (int(each or 0) for each in parts.groups()[1:])
        length = timedelta(days, seconds, rest, minutes=minutes, hours=hours)
        values.append(-length if parts[1] else length)
    return [_time_literal(sql, each) for each in values if repr(canonical(each)) == label]


def _time_literal(sql: Dialect, value: datetime | time | timedelta) -> tuple[TimeType, str]:
    if isinstance(value, timedelta):
        return "interval", sql.number(to_number(value))
    if isinstance(value, time):
        return "time", sql.moment(datetime.combine(date.min, value), "time")
    if value.tzinfo:
        return "timestamptz", sql.moment(value.astimezone(UTC).replace(tzinfo=None), "timestamptz")
    return "timestamp", sql.moment(value, "timestamp")


def _hexadecimals(names: Mapping[str, str]) -> dict[str, str]:
    """The bytes that would give each category, where `as_decoded` would not spell them so."""
    unusual = (each for each in names if not _PLAIN.fullmatch(each))
    encoded = {each: each.encode(errors="replace") for each in unusual}
    return {
        f"'{data.hex().upper()}'": names[label]
        for label, plain in encoded.items()
        for data in (plain, _ESCAPED_BYTE.sub(lambda x: bytes.fromhex(x[1].decode()), plain))
        if canonical(data) == label
    }
