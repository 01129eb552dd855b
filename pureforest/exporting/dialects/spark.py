"""Spark SQL. It checks every cast before it runs a query, so casts go by way of text."""

from collections.abc import Container, Mapping

from pureforest.errors import SettingsError
from pureforest.exporting.dialects.base import ESCAPED_WHITESPACE, TimeType
from pureforest.exporting.dialects.textual import Textual
from pureforest.records.values import Label

_TYPES = {
    "timestamp": "date|timestamp.*",
    "timestamptz": "timestamp",
    "time": "time[(].*",
    "interval": "interval (day|hour|minute|second).*",
}


class Spark(Textual):
    """Spark replaces ${name} with a setting anywhere in a query, even inside quotes."""

    name = "spark"
    counts_microseconds = False

    def identifier(self, name: str) -> str:
        if "${" in name:
            raise SettingsError(f"spark takes the ${{ in {name!r} for a variable. Rename it.")
        return super().identifier(name)

    def literal(self, value: Label) -> str:
        return super().literal(value).replace("${", "$\\u007b")

    def is_number(self, column: str) -> str:
        return self._has_type(column, "double|float|decimal.*|[a-z]*int|boolean")

    def as_number(self, column: str) -> str:
        """Before Java 19 a FLOAT's own text can be too long, so try shorter ones first."""
        text = f"STRING({column})"
        single = f"FLOAT({text})"
        lengths = f"IF(ABS({single}) < 1e7, ARRAY(5, 6), ARRAY(5, 6, 7))"
        each = f"{column[:-1]}_`"  # Any name but the column's own.
        decimals = f"TRANSFORM({lengths}, {each} -> FORMAT_STRING('%.' || {each} || 'e', {single}))"
        same = f"GET(FILTER({decimals}, {each} -> FLOAT({each}) = {single}), 0)"
        return (
            f"NANVL(DOUBLE(CASE TYPEOF({column}) WHEN 'float' THEN COALESCE({same}, {text}) "
            f"WHEN 'boolean' THEN STRING(INT(BOOLEAN({text}))) ELSE {text} END), NULL)"
        )

    def stored_number(self, column: str) -> str:
        return f"IF(TYPEOF({column}) = 'float', NANVL(DOUBLE(FLOAT(STRING({column}))), NULL), NULL)"

    def is_time(self, column: str, kind: TimeType) -> str:
        return self._has_type(column, _TYPES[kind])

    def as_time(self, column: str, kind: TimeType) -> str:
        if kind == "interval":
            seconds = f"CAST(CAST({column} AS INTERVAL DAY TO SECOND) AS DECIMAL(20, 6))"
            return f"DOUBLE({seconds} * 1000000)"
        if kind == "timestamptz":  # Its text is ambiguous when the clocks go back.
            return f"DOUBLE(UNIX_MICROS(TIMESTAMP({column})))"
        return super().as_time(column, kind)

    def as_text(self, column: str) -> str:
        """Bytes have no collation."""
        return f"STRING(BINARY(STRING({column})))"

    def as_hex(self, column: str) -> str:
        return f"HEX(BINARY(STRING({column})))"

    def trimmed(self, text: str) -> str:
        return f"BTRIM({text}, '{ESCAPED_WHITESPACE}')"

    def character(self, code: int) -> str:
        return f"'\\u{code:04x}'"

    def matches(self, text: str, pattern: str) -> str:
        return f"{text} RLIKE '{pattern}'"

    def since_epoch(self, text: str) -> str:
        in_utc = f"CONCAT({text}, IF(LENGTH({text}) > 10, 'Z', ' 00:00:00Z'))"
        return f"UNIX_MICROS(TRY_CAST({in_utc} AS TIMESTAMP))"

    def error(self, message: str) -> str:
        return f"DOUBLE(RAISE_ERROR({message}))"

    def let(
        self, values: Mapping[str, str], body: str, scope: str = "cell", texts: Container[str] = ()
    ) -> str:
        return f"TRANSFORM(ARRAY(STRUCT({self._aliased(values)})),\n{scope} -> {body})[0]"

    def variable(self, name: str, scope: str = "cell") -> str:
        return f"{scope}.{self.identifier(name)}"

    def array(self, numbers: list[str]) -> str:
        return f"ARRAY({', '.join(numbers)})"

    def _has_type(self, column: str, pattern: str) -> str:
        return self.matches(f"TYPEOF({column})", f"^({pattern})$")
