"""DuckDB. It settles TYPEOF as it plans a query, so other types' branches cost nothing."""

from collections.abc import Container, Iterable, Mapping
from typing import ClassVar

from pureforest.exporting.dialects.base import Dialect, TimeType
from pureforest.records.schema import Feature

_SPACES = r"[\pZ\t-\r\x1c-\x1f\x85]+"
_TYPES = {
    "timestamp": "DATE|TIMESTAMP(_.*)?",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "time": "TIME( .*|_NS)?",
    "interval": "INTERVAL",
}


class DuckDB(Dialect):
    name = "duckdb"
    counts_microseconds = False
    normal_form = "NFC"
    misfolded: ClassVar[Mapping[str, str]] = {"İ": "i"}

    def is_number(self, column: str) -> str:
        return _has_type(column, "DOUBLE|FLOAT|DECIMAL.*|[A-Z]*INT(EGER)?|BOOLEAN")

    def as_number(self, column: str) -> str:
        """A FLOAT's own text is not always its shortest decimal, so try each length."""
        double = f"{column}::DOUBLE"
        each = f'{column[:-1]}_"'  # Any name but the column's own.
        decimals = f"[FORMAT('{{:.{{}}g}}', {double}, {each})::DOUBLE FOR {each} IN [6, 7, 8, 9]]"
        same = f"TRY_CAST({each} AS FLOAT) = {column}::FLOAT"
        shortest = f"[{each} FOR {each} IN {decimals} IF {same}][1]"
        return (
            f"NULLIF(CASE WHEN TYPEOF({column}) = 'FLOAT' THEN {shortest} "
            f"WHEN {_has_type(column, 'DECIMAL.*|U?HUGEINT')} THEN {column}::TEXT::DOUBLE "
            f"ELSE {double} END, 'NaN')"
        )

    def stored_number(self, column: str) -> str:
        return f"IF(TYPEOF({column}) = 'FLOAT', NULLIF({column}::DOUBLE, 'NaN'), NULL)"

    def is_time(self, column: str, kind: TimeType) -> str:
        return _has_type(column, _TYPES[kind])

    def as_time(self, column: str, kind: TimeType) -> str:
        if kind == "interval":
            return f"EPOCH_US({column}::INTERVAL)::DOUBLE"
        # A direct cast would round nanoseconds.
        cut, cast = super().as_time(f"{column}::TEXT", kind), super().as_time(column, kind)
        return cast if kind == "timestamptz" else f"IF({_has_type(column, '.*_NS')}, {cut}, {cast})"

    def as_text(self, column: str) -> str:
        """Bytes have no collation."""
        return f"DECODE(ENCODE({column}::TEXT))"

    def as_hex(self, column: str) -> str:
        return f"HEX(IF(TYPEOF({column}) = 'BLOB', {column}::TEXT::BLOB, ENCODE({column}::TEXT)))"

    def trimmed(self, text: str) -> str:
        return f"REGEXP_REPLACE({text}, '^{_SPACES}|{_SPACES}$', '', 'g')"

    def normalized(self, text: str) -> str:
        return f"NFC_NORMALIZE({text})"

    def spells_number(self, text: str) -> str:
        return f"TRY_CAST({text} AS DOUBLE) IS NOT NULL AND NOT CONTAINS({text}, '_')"

    def parsed_number(self, text: str, feature: Feature) -> str:
        return f"NULLIF({text}::DOUBLE, 'NaN')"

    def parsed_time(self, text: str, kind: TimeType, feature: Feature) -> str:
        if kind == "interval":
            return self.as_time(text, kind)
        return f"REPLACE({self._iso_only(text, kind)}, ',', '.')::{kind.upper()}"

    def let(
        self, values: Mapping[str, str], body: str, scope: str = "cell", texts: Container[str] = ()
    ) -> str:
        """A subquery would become a join, which is slower and may shuffle the rows."""
        named = ",\n".join(f"{self.literal(name)}: {value}" for name, value in values.items())
        return f"[{body}\nFOR {scope} IN [{{{named}}}]][1]"

    def variable(self, name: str, scope: str = "cell") -> str:
        return f"{scope}[{self.literal(name)}]"

    def _long_sum(self, terms: list[str], names: Iterable[str]) -> str:
        return f"LIST_REDUCE([{', '.join(terms)}], LAMBDA total, term: total + term)"


def _has_type(column: str, pattern: str) -> str:
    return f"TYPEOF({column}) SIMILAR TO '{pattern}'"
