"""The start of every module that `to_python` writes: this file's text, after this docstring.

It restates how `predict_one` reads a row with the standard library alone, and the tests hold the
two to the same answers.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from functools import reduce
from math import exp, inf, nan
from numbers import Real
from operator import add
from typing import Any
from unicodedata import normalize
from uuid import UUID

_Reader = Callable[[Any], Any]
_EPOCH = datetime(1970, 1, 1)
_UTC = timezone(timedelta(0))
_MARKERS: set[str] = set()  # The texts for a missing cell, which are listed further down.
_BINARY_FLOAT32: set[str] = set()  # Likewise the features in which a float32 is not its decimal.


def _read(row: Any, readers: Mapping[str, _Reader], layouts: Mapping[int, Any]) -> dict[str, Any]:
    """The cells that the model asks about, from a mapping or a sequence."""
    record_type = getattr(row, "dtype", None)
    if type(record_type).__name__ == "Float32":  # polars would hand out its cells as float64.
        row = row.to_numpy()
    if names := getattr(row, "_fields", None) or getattr(record_type, "names", None):
        row = dict(zip(names, row, strict=True))
    if hasattr(row, "keys") and len(row) and not all(name in row for name in readers):
        row = _renamed(dict(row), dict(zip(readers, layouts[max(layouts)], strict=True)))
    if not hasattr(row, "keys"):
        if isinstance(row, (str, bytes)) or len(row) not in layouts:
            raise ValueError(f"A row must be a mapping, or have one of {sorted(layouts)} cells.")
        row = {name: row[place] for name, place in zip(readers, layouts[len(row)], strict=True)}
    cells = {}
    for name, reader in readers.items():
        if name not in row:
            raise ValueError(f"The row has no {name!r}, which the model asks about.")
        try:
            cells[name] = reader(_plain(row[name], name in _BINARY_FLOAT32))
        except (TypeError, ValueError):
            raise ValueError(f"{name!r} cannot hold the value {row[name]!r}.") from None
    return cells


def _renamed(row: dict[Any, Any], places: Mapping[str, int]) -> Any:
    """A row whose keys are not text. Numbers stand for the columns that had no names."""
    named = {str(key): cell for key, cell in row.items()}
    if list(row) == list(range(len(row))) and named.keys().isdisjoint(places):
        return list(row.values())
    return {
        f"x{at}": row[at] for name, at in places.items() if name == f"x{at}" and at in row
    } | named


def _plain(cell: Any, binary_float32: bool) -> Any:
    """A cell from any library as a built-in value; None if it is missing."""
    if type(cell) not in (float, int, str):
        kind = type(cell).__name__
        if kind in ("NAType", "MaskedConstant"):
            return None
        if kind in ("Interval", "Period"):  # From pandas.
            return str(cell) if kind == "Interval" else cell.start_time
        if kind in ("FloatScalar", "HalfFloatScalar") and cell.is_valid:  # From Arrow.
            cell = cell.type.to_pandas_dtype()(cell.as_py())
        if isinstance(cell, Enum):
            cell = cell.value if isinstance(cell, (str, Real)) else cell.name
        elif hasattr(cell, "as_py"):
            cell = cell.as_py()
        elif getattr(cell, "dtype", None) == "float32" and not (cell.shape or binary_float32):
            cell = float(str(cell))
        elif hasattr(cell, "dtype") and not cell.shape:
            cell = (
                cell.astype(f"{cell.dtype.kind}8[us]") if cell.dtype.kind in "mM" else cell
            ).item()
        if isinstance(cell, Decimal):
            return _spelled_number(str(cell))
        if isinstance(cell, (bytes, UUID)):
            return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return cell if cell == cell else None


def _spelled_number(text: str) -> Any:
    for kind in (int, float):
        try:
            number = kind(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            continue
        return number if number == number and "_" not in text else None
    return None


def _or_missing(reader: _Reader, markers: set[str], *texts: str) -> _Reader:
    """A reader for which a marker, in any case, or exactly one of `texts` is a missing cell."""
    exact = set(texts)

    def read(cell: Any) -> Any:
        is_missing = isinstance(cell, str) and (cell in exact or cell.strip().casefold() in markers)
        return nan if cell is None or is_missing else reader(cell)

    return read


def _number(cell: Any) -> float:
    try:
        return float(_spelled_number(cell) if isinstance(cell, str) else cell)
    except OverflowError:
        return inf if Decimal(cell) > 0 else -inf


def _microseconds(kind: str, zoned: bool = False) -> _Reader:
    """A reader of one kind of time, which it counts from 1970, from midnight or from zero."""
    epoch = _EPOCH.replace(tzinfo=_UTC) if zoned else _EPOCH

    def read(cell: Any) -> float:
        if isinstance(cell, str):
            cell = (time if kind == "time" else datetime).fromisoformat(cell.strip())
        if kind == "time":
            cell = datetime.combine(epoch, cell, tzinfo=None)
        elif isinstance(cell, date) and not isinstance(cell, datetime):
            cell = datetime.combine(cell, time())
        elapsed = cell if kind == "duration" else cell - epoch
        return float(elapsed // timedelta(microseconds=1))

    return read


def _category(*categories: Any) -> _Reader:
    """A reader under which a number or a boolean matches the text that spells it, and back."""
    known = set(categories)
    texts, by_loose_form = _sole_texts(categories, _reading), _sole_texts(categories, _loose_form)
    are_booleans = set(map(type, categories)) == {bool}

    def read(cell: Any) -> Any:
        if isinstance(cell, (date, time, timedelta)):
            cell = _spelled_time(cell)
        if cell is None or cell in known:
            return cell
        if isinstance(cell, str):
            if are_booleans and cell.strip().casefold() in _MARKERS:
                return None
            other = by_loose_form.get(_loose_form(cell), _reading(cell))
            return other if other in known else cell
        number = cell if isinstance(cell, int) else float(cell)
        text = str(int(number) if isinstance(number, float) and number.is_integer() else number)
        return text if text in known else texts.get(cell, cell)

    return read


def _sole_texts(categories: tuple[Any, ...], key: _Reader) -> dict[Any, str]:
    """The text categories by their keys, but for those that share one."""
    keys = {each: key(each) for each in categories if isinstance(each, str)}
    uses = Counter(keys.values())
    return {shared: text for text, shared in keys.items() if uses[shared] == 1}


def _loose_form(text: str) -> str:
    return normalize("NFKC", text).strip().casefold()


def _reading(text: str) -> Any:
    return {"true": True, "false": False}.get(text.lower(), _spelled_number(text))


def _spelled_time(cell: Any) -> str:
    if isinstance(cell, datetime) and cell.utcoffset() is not None:
        return str(cell.astimezone(_UTC))
    if isinstance(cell, timedelta):
        size = abs(timedelta(cell.days, cell.seconds, cell.microseconds))
        return str(size) if cell.days >= 0 else f"-({size})" if size.days else f"-{size}"
    return str(cell).removesuffix(" 00:00:00")


def _exp(exponent: float) -> float:
    try:
        return exp(exponent)
    except OverflowError:
        return inf


def _sum_in_order(terms: list[float]) -> float:
    return reduce(add, terms)
