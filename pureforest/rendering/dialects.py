"""How each database must be asked for its answer to be exactly the model's.

sqlglot spells the names, text and types. What it cannot know is here: how each database reads a
decimal literal, whether it has NaN, and how it keeps time.
"""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import inf, nextafter

from attrs import frozen
from sqlglot import exp
from toolz import partition_all

from pureforest.errors import SettingsError
from pureforest.records.schema import Feature
from pureforest.records.values import Label, spelled
from pureforest.tables.recoding import spellings_of
from pureforest.tables.scalars import EXACT_INTEGERS, read_number

_EPOCH = datetime(1970, 1, 1)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
# SQLite has 64-bit integers, and refuses a call with 128 arguments.
_LARGEST_SHIFT, _MOST_ARGUMENTS = 62, 100


@frozen
class Dialect:
    """What DuckDB and PostgreSQL have in common, and SQLite departs from."""

    name: str
    true = "TRUE"

    def identifier(self, name: str) -> str:
        if not name:
            raise SettingsError("SQL cannot refer to a column whose name is empty. Rename it.")
        return exp.to_identifier(_writable(name), quoted=True).sql(self.name)

    def literal(self, value: Label) -> str:
        if isinstance(value, float):
            return self.number(value)
        return exp.convert(_writable(value) if isinstance(value, str) else value).sql(self.name)

    def number(self, number: float) -> str:
        """An expression of type double with exactly this value."""
        raise NotImplementedError

    def labels(self, labels: tuple[Label, ...]) -> list[str]:
        """Literals for one column, which is text if the labels have no type in common."""
        kinds = set(map(type, labels))
        common = float if kinds == {int, float} else spelled
        return [self.literal(each if len(kinds) == 1 else common(each)) for each in labels]

    def cell(self, feature: Feature) -> str:
        """A column, ready to compare with `threshold` or `categories`."""
        column = self.identifier(feature.name)
        if _is_double(feature):
            return self._cast(column, "double")  # Or a float32 column would round the threshold.
        kinds = set(map(type, feature.categories))
        if str in kinds or (bool in kinds and len(kinds) > 1):
            return self._as_text(feature, column)
        return self._microseconds(column) if feature.kind == "duration" else column

    def cell_or_null(self, feature: Feature) -> str:
        """`cell`, with NULL for NaN, which would otherwise count as the greatest number."""
        cell = self.cell(feature)
        return f"NULLIF({cell}, 'NaN')" if _is_double(feature) else cell

    def categories(self, feature: Feature) -> list[str]:
        """For each of a feature's categories, what stands for it in an IN list."""
        literals, kinds = self.labels(feature.categories), set(map(type, feature.categories))
        if str not in kinds:
            return literals
        return [
            ", ".join([literal, *map(self.literal, _other_texts(feature, label))])
            for literal, label in zip(literals, feature.categories, strict=True)
        ]

    def threshold(self, feature: Feature, number: float) -> str:
        if feature.kind == "number":
            return self.number(number)
        # Far from 1970 several microseconds round to one float: take the last that rounds to this.
        last = int(number) + int(nextafter(number, inf) - number) // 2
        last -= float(last) > number
        if feature.kind == "duration":
            return str(last)
        return self._moment(feature, _EPOCH + timedelta(microseconds=last))

    def first_greatest(self, shares: list[str], labels: list[str]) -> str:
        """The label of the greatest share, or the first of them. Arrays compare item by item."""
        pairs = ",\n".join(f"ARRAY[-{share}, {at}]" for at, share in enumerate(shares, start=1))
        return f"(ARRAY[{', '.join(labels)}])[{self._cast(f'(LEAST({pairs}))[2]', 'int')}]"

    def _moment(self, feature: Feature, moment: datetime) -> str:
        if feature.kind == "time":
            return self._cast(f"'{moment.time()}'", "time")
        if feature.zone:
            return self._cast(f"'{moment.replace(tzinfo=UTC)}'", "timestamptz")
        return self._cast(f"'{moment}'", "timestamp")

    def _microseconds(self, interval: str) -> str:
        raise NotImplementedError

    def _as_text(self, feature: Feature, column: str) -> str:
        return self._cast(column, "text")

    def _cast(self, value: str, to: str) -> str:
        return f"CAST({value} AS {exp.DataType.build(to).sql(self.name)})"


@frozen
class Postgres(Dialect):
    name: str = "postgres"

    def number(self, number: float) -> str:
        return f"{number!r}::FLOAT8"

    def _microseconds(self, interval: str) -> str:
        return f"EXTRACT(EPOCH FROM {interval}) * 1000000"


@frozen
class DuckDB(Dialect):
    name: str = "duckdb"

    def number(self, number: float) -> str:
        """Without an exponent it would be a DECIMAL, whose cast to double can be off by a bit."""
        return text if "e" in (text := spelled(number)) else f"{text}e0"

    def _microseconds(self, interval: str) -> str:
        return f"EPOCH_US({interval})"

    def _as_text(self, feature: Feature, column: str) -> str:
        text = super()._as_text(feature, column)
        if all(read_number(spelled(each)) is None for each in feature.categories):
            return text
        # The category "2" in a column of floats would be spelled "2.0".
        whole = f"NULLIF(REGEXP_REPLACE({text}, '[.]0$', ''), 'nan')"
        return f"IF(TYPEOF({column}) IN ('FLOAT', 'DOUBLE'), {whole}, {text})"


@frozen
class SQLite(Dialect):
    """SQLite compares each constant with all those before it, unless it is inside a function.

    So for a large model, `shielded` puts each number in ABS(), or preparing would take minutes.
    """

    name: str = "sqlite"
    shielded: bool = False
    true = "1"

    def identifier(self, name: str) -> str:
        """In backticks: in double quotes, the name of an absent column would be taken for text."""
        return Dialect("mysql").identifier(name)

    def literal(self, value: Label) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)

    def number(self, number: float) -> str:
        size = _exact_in_sqlite(abs(number))
        return "-" * (number < 0) + (f"ABS({size})" if self.shielded else size)

    def labels(self, labels: tuple[Label, ...]) -> list[str]:
        return list(map(self.literal, labels))

    def cell(self, feature: Feature) -> str:
        column = self.identifier(feature.name)
        if feature.is_categorical:
            return f"+{column}"  # The plus stops SQLite from converting the categories' types.
        if feature.kind in ("number", "duration"):
            return self._cast(column, "double" if feature.kind == "number" else "bigint")
        if not feature.zone:
            return column if feature.kind == "time" else f"REPLACE({column}, 'T', ' ')"
        # DATETIME converts to UTC but drops microseconds, so the fraction goes round it.
        rest = f"SUBSTR({column}, 20)"
        offset = f"LTRIM({rest}, '.0123456789')"
        return f"DATETIME(SUBSTR({column}, 1, 19) || {offset}) || REPLACE({rest}, {offset}, '')"

    def cell_or_null(self, feature: Feature) -> str:
        return self.cell(feature)  # SQLite stores NaN as NULL.

    def categories(self, feature: Feature) -> list[str]:
        """A column may hold numbers and text alike, so list each category as both if it is both."""
        known, lists = spellings_of(feature), []
        for position, label in enumerate(feature.categories):
            twin = read_number(label) if isinstance(label, str) else spelled(label)
            forms = [label, *_other_texts(feature, label)]
            if twin is not None and twin not in (inf, -inf) and known.find(twin) == position:
                forms.append(twin)
            lists.append(", ".join(map(self.literal, forms)))
        return lists

    def first_greatest(self, shares: list[str], labels: list[str]) -> str:
        rivals = shares
        while len(rivals) > 1:
            groups = partition_all(_MOST_ARGUMENTS, rivals)
            rivals = [f"MAX({', '.join(each)})" if len(each) > 1 else each[0] for each in groups]
        wins = map("WHEN {} THEN {}".format, shares, labels[:-1])
        return "\n".join([f"CASE {rivals[0]}", *wins, f"ELSE {labels[-1]} END"])

    def _moment(self, feature: Feature, moment: datetime) -> str:
        """With all six decimals, since ISO text that stops earlier then still sorts rightly."""
        text = moment.isoformat(" ", "microseconds")
        return f"'{text.split()[1] if feature.kind == 'time' else text}'"


def _exact_in_sqlite(size: float) -> str:
    """SQLite reads some longer decimals one bit off, but its arithmetic on integers is exact.

    >>> _exact_in_sqlite(2.6), _exact_in_sqlite(0.123456), _exact_in_sqlite(2.0**-70)
    ('2.6', '(123456 / 1e6)', '(1.0 * 1 / 4611686018427387904 / 256)')
    """
    _, digits, exponent = Decimal(repr(size)).as_tuple()
    places = -int(exponent)
    if len(digits) <= 15 and 0 <= places <= 15:
        return repr(size) if places <= 4 else f"({''.join(map(str, digits))} / 1e{places})"
    whole, divisor = size.as_integer_ratio()
    raised = max(whole.bit_length() - 53, 0)
    sign, shift = ("*", raised) if raised else ("/", divisor.bit_length() - 1)
    steps = (min(_LARGEST_SHIFT, left) for left in range(shift, 0, -_LARGEST_SHIFT))
    return f"(1.0 * {whole >> raised}{''.join(f' {sign} {1 << step}' for step in steps)})"


def _other_texts(feature: Feature, label: Label) -> list[str]:
    """How else a database spells a category: a day as its midnight, a whole number as a float."""
    if isinstance(label, str):
        texts = [f"{label} 00:00:00"] if _DAY.fullmatch(label) else []
    else:
        texts = [f"{label}.0"] if type(label) is int and abs(label) < EXACT_INTEGERS else []
    return [each for each in texts if each not in feature.positions]


def _is_double(feature: Feature) -> bool:
    """Whether a feature is a number, or its categories are all numbers that a double can hold."""
    if feature.kind == "number":
        return True
    return bool(feature.categories) and all(
        isinstance(each, float) or (type(each) is int and abs(each) < EXACT_INTEGERS)
        for each in feature.categories
    )


def _writable(text: str) -> str:
    if "\0" in text:
        raise SettingsError(f"SQL cannot hold the NUL character in {text!r}. Remove it and refit.")
    return text
