"""What a dialect must be able to say, and the wording that most databases share.

sqlglot spells names and text. What it cannot know is in the dialects: how each database reads a
decimal literal, tells a column's type, compares text and keeps time. Apart from the methods that
write literals, all take SQL and give SQL. A method that reads a `column` must compile whatever the
column's type, which a model does not know.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from math import inf
from typing import ClassVar, Literal

from toolz import groupby, partition_all

from pureforest.errors import SettingsError, listing, needs_extra
from pureforest.records.schema import Feature
from pureforest.records.values import Label, spelled

# What `str.strip` removes.
WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
ESCAPED_WHITESPACE = "".join(f"\\u{ord(each):04x}" for each in WHITESPACE)
EPOCH = datetime(1970, 1, 1)
# SQLite allows a query 2,000 columns, and PostgreSQL 1,664.
_MOST_COLUMNS = 1000
# A feature may have 50,000 categories, and sqlglot is slow.
_NEEDS_NO_ESCAPE = re.compile(r"[A-Za-z0-9 _./-]*")

TimeType = Literal["timestamp", "timestamptz", "time", "interval"]
_DAY, _CLOCK = "[0-9]{4}-?[0-9]{2}-?[0-9]{2}", "[0-9]{2}[0-9:.,]*"
_ZONE = " ?(Z|[+-][0-9:]+)"
_ISO_8601 = {
    "timestamp": f"^{_DAY}([Tt ]{_CLOCK})?$",
    "timestamptz": f"^{_DAY}[Tt ]{_CLOCK}{_ZONE}$",
    "time": f"^[0-9]{{2}}:{_CLOCK}({_ZONE})?$",
}
_WANTED = {
    "number": "a number",
    "timestamp": "an ISO 8601 time with no zone",
    "timestamptz": "an ISO 8601 time with a zone",
    "time": "an ISO 8601 time",
    "interval": "a duration",
}


class Dialect(ABC):
    name: ClassVar[str]
    true: ClassVar[str] = "TRUE"
    # The Unicode form in which `normalized` leaves text.
    normal_form: ClassVar[Literal["NFC", "NFD", "NFKC"]] = "NFD"
    # Letters that `lower` turns into something other than their `casefold`, with what that is.
    misfolded: ClassVar[Mapping[str, str]] = {}
    # The longest chain of additions. SQLite and DuckDB refuse an expression 1,000 operators deep.
    most_terms: ClassVar[int] = 400
    most_characters: ClassVar[float] = inf
    labels_have_64_bits: ClassVar[bool] = False
    # Whether a number stands for a duration, for want of a type that holds them all.
    counts_microseconds: ClassVar[bool] = True

    def identifier(self, name: str) -> str:
        if not name:
            raise SettingsError("SQL cannot refer to a column whose name is empty. Rename it.")
        return _quoted(name, self.name, is_name=True)

    def check_names(self, names: Iterable[str]) -> None:
        """Refuse names that the database would take for one column."""
        for alike in groupby(lambda each: each.encode(errors="replace").lower(), names).values():
            if len(alike) > 1:
                raise SettingsError(
                    f"{self.name} takes {listing(alike)} for one column, as it ignores case. "
                    "Rename one."
                )

    def literal(self, value: Label) -> str:
        if isinstance(value, float):
            return self.number(value)
        if self.labels_have_64_bits and isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise SettingsError(
                f"{self.name} cannot hold the label {value}, as its integers have 64 bits. "
                "Make the labels text, and refit."
            )
        if not isinstance(value, str):
            return str(value).upper()
        return f"'{value}'" if _NEEDS_NO_ESCAPE.fullmatch(value) else _quoted(value, self.name)

    def literals(self, values: Iterable[Label]) -> str:
        return f"({', '.join(map(self.literal, values))})"

    def number(self, number: float) -> str:
        """An expression of type double with exactly this value.

        Without an exponent it would be a DECIMAL, whose cast to double can be off by a bit.
        """
        return text if "e" in (text := spelled(number)) else f"{text}e0"

    def labels(self, labels: tuple[Label, ...]) -> list[str]:
        """Literals for one column."""
        kind = label_type(labels)
        return [self.literal(spelled(each) if kind is str else kind(each)) for each in labels]

    def moment(self, moment: datetime, kind: TimeType) -> str:
        """A literal to compare with `parsed_time`. A time of day is that of `moment`."""
        if kind == "time":
            return f"TIME '{moment.time()}'"
        return f"{kind.upper()} '{moment.replace(tzinfo=UTC) if kind == 'timestamptz' else moment}'"

    @abstractmethod
    def is_number(self, column: str) -> str:
        """Whether the cell is a number or a boolean."""

    @abstractmethod
    def as_number(self, column: str) -> str:
        """Such a cell as a double: NULL for NaN, and for a float32 the decimal it prints as."""

    def is_nan(self, column: str) -> str | None:
        """For a cell that is a number; `None` if the database holds no NaN."""
        return f"LOWER({self.as_text(column)}) LIKE '%nan'"

    def stored_number(self, column: str) -> str | None:
        """`as_number` as the driver gives it, if it widens a float32 instead."""
        return None

    @abstractmethod
    def is_time(self, column: str, kind: TimeType) -> str | None:
        """Whether the cell is of this type; `None` if the database has no such type."""

    def as_time(self, column: str, kind: TimeType) -> str:
        """Such a cell, to compare with `moment`; an interval as a double of microseconds."""
        return f"CAST({column} AS {kind.upper()})"

    @abstractmethod
    def as_text(self, column: str) -> str:
        """Any cell as text that compares byte by byte, whatever the settings of the session."""

    def as_decoded(self, column: str) -> str:
        """`as_text`, in which a binary cell that is plain ASCII is that text."""
        return self.as_text(column)

    @abstractmethod
    def as_hex(self, column: str) -> str | None:
        """The bytes of a binary cell, in upper case hexadecimal, if they can be had."""

    def other_texts(self, category: str) -> list[str]:
        """How else the database may hold the value that a category was made from."""
        return []

    @abstractmethod
    def trimmed(self, text: str) -> str:
        """The text without `WHITESPACE` at either end."""

    def normalized(self, text: str) -> str:
        return text

    def lower(self, text: str) -> str:
        """The text with at least its ASCII letters in lower case."""
        return f"LOWER({text})"

    def character(self, code: int) -> str:
        """A character beyond ASCII, written in ASCII."""
        return f"CHR({code})"

    def replaced(self, text: str, characters: Mapping[str, str]) -> str:
        for old, new in characters.items():
            text = f"REPLACE({text}, {self.literal(old)}, {self.literal(new)})"
        return text

    @abstractmethod
    def spells_number(self, text: str) -> str:
        """Whether trimmed text is a number."""

    def spells_integer(self, text: str) -> str:
        """Whether a number's text is only digits and a sign."""
        return f"LTRIM({text}, '-0123456789') = ''"

    @abstractmethod
    def parsed_number(self, text: str, feature: Feature) -> str:
        """The double that trimmed text spells, or an error."""

    @abstractmethod
    def parsed_time(self, text: str, kind: TimeType, feature: Feature) -> str:
        """What trimmed ISO 8601 text spells, as `as_time` gives it, or an error."""

    def let(
        self, values: Mapping[str, str], body: str, scope: str = "cell", texts: Container[str] = ()
    ) -> str:
        """`body`, in which `variable(name, scope)` stands for each value, worked out once a row.

        The values are numbers or times, but for those named in `texts`.
        """
        parts = enumerate(map(dict, partition_all(_MOST_COLUMNS, values.items())))
        tables = [self._one_row(self._aliased(each), f"{scope}{at or ''}") for at, each in parts]
        return f"(SELECT {body}\nFROM {', '.join(tables)})"

    def variable(self, name: str, scope: str = "cell") -> str:
        return self.identifier(name)

    def typed(self, value: str, kind: type) -> str:
        """A `variable` or the result of a `let`, for a database in which those lose their type."""
        return value

    def with_text(self, text: str, body: Callable[[str], str], kind: type) -> str:
        """`body` of the text, which is worked out only once. `kind` is the type of the result."""
        scope = "cell"
        while scope in text:  # It is inside another such scope.
            scope += "_"
        variable = self.typed(self.variable("text", scope), str)
        return self.typed(self.let({"text": text}, body(variable), scope, ["text"]), kind)

    def sum(self, terms: list[str], names: Iterable[str]) -> str:
        """Terms that use these variables, added left to right: other orders round otherwise."""
        if len(terms) > self.most_terms:
            return self._long_sum(terms, names)
        return " + ".join(terms) or self.number(0.0)

    def _long_sum(self, terms: list[str], names: Iterable[str]) -> str:
        # A recursive query carries the total from one run of terms to the next.
        mark = unused_suffix(names)
        sums, step, total = (f"{name}{mark}" for name in ("sums", "step", "total"))
        runs = [" + ".join([total, *run]) for run in partition_all(self.most_terms, terms)]
        steps = "".join(f"WHEN {at} THEN {run}\n" for at, run in enumerate(runs))
        return (
            f"WITH RECURSIVE {sums}({step}, {total}) AS (SELECT 0, {self.number(0.0)} UNION ALL\n"
            f"SELECT {step} + 1, CASE {step}\n{steps}END FROM {sums} WHERE {step} < {len(runs)})\n"
            f"SELECT {total} FROM {sums} WHERE {step} = {len(runs)}"
        )

    def greatest(self, values: list[str]) -> str:
        return f"GREATEST({', '.join(values)})"

    def exp(self, exponent: str) -> str:
        """Infinite or zero where a double cannot hold it."""
        return f"EXP({exponent})"

    def array(self, numbers: list[str]) -> str:
        return f"ARRAY[{', '.join(numbers)}]"

    def _iso_only(self, text: str, kind: TimeType) -> str:
        """The text, spoilt for a cast unless it is ISO 8601: a cast would guess at 03/04/05."""
        spoilt = f"'not an ISO 8601 {kind}: ' || {text}"
        return f"CASE WHEN {text} ~ '{_ISO_8601[kind]}' THEN {text} ELSE {spoilt} END"

    def _aliased(self, values: Mapping[str, str]) -> str:
        return ",\n".join(f"{value} AS {self.identifier(name)}" for name, value in values.items())

    def _one_row(self, columns: str, name: str) -> str:
        return f"(SELECT {columns}) AS {name}"


def label_type(labels: tuple[Label, ...]) -> type:
    """The type of a column that holds these, which is text if they have no type in common."""
    kinds = set(map(type, labels))
    if kinds == {int, float} and all(each == float(each) for each in labels):
        return float
    return kinds.pop() if len(kinds) == 1 else str


def unused_suffix(names: Iterable[str]) -> str:
    """More underscores than any of the names has, so that a name which ends so hides none."""
    return "_" * (1 + max((name.count("_") for name in names), default=0))


def complaint(feature: Feature, wanted: str) -> str:
    """The start of the error for a cell that is not a number, or not of this `TimeType`."""
    return f"Column {feature.name} needs {_WANTED[wanted]}, but holds "


# A model names each of its features many times, and sqlglot is slow.
@lru_cache(maxsize=4096)
def _quoted(text: str, dialect: str, is_name: bool = False) -> str:
    with needs_extra("sql"):
        from sqlglot import exp

    if "\0" in text:
        raise SettingsError(f"SQL cannot hold the NUL character in {text!r}. Remove it and refit.")
    return (exp.to_identifier(text, quoted=True) if is_name else exp.convert(text)).sql(dialect)
