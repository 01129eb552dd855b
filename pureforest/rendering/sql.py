"""A model as one SQL expression.

The clauses are joined as text: a syntax tree of a large model would take many times as long.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from toolz import groupby, partition_all

from pureforest.errors import SettingsError, check_choice, listing, needs_extra
from pureforest.kernels.arrays import Array
from pureforest.pipeline import verb
from pureforest.prediction.batches import node_answers
from pureforest.records.models import Model, Tree, trees_of
from pureforest.records.schema import Schema
from pureforest.records.table import class_shares
from pureforest.rendering.clauses import Clauses, clauses_of, comparison_of
from pureforest.verification.conditions import Condition, Interval

if TYPE_CHECKING:
    from pureforest.rendering.dialects import Dialect

DIALECTS = ("sqlite", "duckdb", "postgres", "postgresql")

# SQLite's parser overflows at under 20 CASEs, and the query around ours needs some of that room.
_MOST_NESTED_CASES = 6
# SQLite and DuckDB refuse an expression 1,000 operators deep.
_MOST_TERMS = 400
_MANY_NODES = 2000


@verb
def to_sql(model: Model, /, *, dialect: str = "sqlite") -> str:
    """One SQL expression whose value is `predict`'s for each row. It needs the `sql` extra.

    `dialect` is "sqlite", "duckdb", or "postgres" (also "postgresql"). Columns are found by the
    features' names. SQLite is expected to hold dates and times as ISO 8601 text, and durations as
    whole microseconds.

    >>> import pureforest as pf
    >>> print(pf.to_sql(pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]})), dialect="sqlite"))
    CASE
      WHEN COALESCE(CAST(`x` AS REAL) <= 2.0, 1) THEN 'a'
      ELSE 'b'
    END
    """
    trees, schema = trees_of(model, "to_sql"), model.schema
    sql = _dialect(dialect, model)
    test, number = _tester(schema, sql), cache(sql.number)
    labels = sql.labels(schema.classes)
    if isinstance(model, Tree):
        spell = dict(zip(schema.classes, labels, strict=True)).__getitem__ if labels else number
        return _case(clauses_of(model, test, _MOST_NESTED_CASES), node_answers(model), spell)
    # One sum for each class, or one of the means. Adding zero changes no sum.
    terms: list[list[str]] = [[] for _ in range(len(labels) or 1)]
    for tree in trees:
        clauses = clauses_of(tree, test, _MOST_NESTED_CASES)
        columns = class_shares(tree.packed.summary).T if labels else [node_answers(tree)]
        for addends, column in zip(terms, columns, strict=True):
            if column.any():
                addends.append(_case(clauses, column, number))
    means = [f"({_sum(each, schema, sql)}) / {len(trees)}" for each in terms]
    return _winner(means, labels, sql) if labels else f"({means[0]})"


def _dialect(name: str, model: Model) -> "Dialect":
    check_choice("dialect", name, DIALECTS)
    with needs_extra("sql"):
        from pureforest.rendering.dialects import DuckDB, Postgres, SQLite

    if name.startswith("postgres"):
        return Postgres()
    asked = (model.schema.names[each] for each in model.asked)
    for alike in groupby(lambda each: each.encode(errors="replace").lower(), asked).values():
        if len(alike) > 1:
            raise SettingsError(
                f"{name} takes {listing(alike)} for one column, as it ignores case. Rename one."
            )
    nodes = sum(tree.n_nodes for tree in trees_of(model, "to_sql"))
    return DuckDB() if name == "duckdb" else SQLite(shielded=nodes > _MANY_NODES)


def _tester(schema: Schema, sql: "Dialect") -> Callable[[Condition], str]:
    """A function that writes one answer of a branch. Where it fails it is false or NULL."""
    cells_of = cache(
        lambda name: (sql.cell(schema.feature(name)), sql.cell_or_null(schema.feature(name)))
    )
    categories_of = cache(lambda name: sql.categories(schema.feature(name)))

    def test(condition: Condition) -> str:
        feature = condition.feature
        bare, cell = cells_of(feature.name)
        if isinstance(condition, Interval) and (bound := comparison_of(condition)):
            sign, operand = bound[0], sql.threshold(feature, bound[1])
        elif not isinstance(condition, Interval) and condition.listed:
            spelled = categories_of(feature.name)
            sign = "NOT IN" if condition.others else "IN"
            operand = f"({', '.join(spelled[each] for each in sorted(condition.listed))})"
        elif condition.has_values:
            return "1 = 1" if condition.missing else f"{cell} IS NOT NULL"
        else:
            return f"{cell} IS NULL" if condition.missing else "1 = 0"
        # The bare cell is quicker, and will do where NaN goes the way of missing cells anyway.
        nan_passes = sign in (">", "NOT IN")
        passes = f"{bare if nan_passes == condition.missing else cell} {sign} {operand}"
        return f"COALESCE({passes}, {sql.true})" if condition.missing else passes

    return test


def _case(clauses: Clauses, outcomes: Array, spell: Callable[[Any], str]) -> str:
    lines = ["CASE"]
    for level, tests, leaf in clauses(outcomes):
        margin = "  " * level
        result = "CASE" if leaf is None else spell(outcomes.item(leaf))
        if tests:
            lines.append(f"{margin}  WHEN {' AND '.join(tests)} THEN {result}")
        elif len(lines) == 1:
            return result
        else:
            lines.append(f"{margin}  ELSE {result}\n{margin}END")
    return "\n".join(lines)


def _sum(terms: list[str], schema: Schema, sql: "Dialect") -> str:
    """The terms added strictly from left to right, since other orders round otherwise."""
    zero = sql.number(0.0)
    if len(terms) <= _MOST_TERMS:
        return " + ".join(terms) or zero
    # A recursive query carries the total from one run of terms to the next. Its own names have
    # more underscores than any feature's, so that they hide no column.
    mark = "_" * (1 + max((name.count("_") for name in schema.names), default=0))
    sums, step, total = (f"{name}{mark}" for name in ("sums", "step", "total"))
    runs = list(partition_all(_MOST_TERMS, terms))
    steps = "".join(f"WHEN {at} THEN {' + '.join([total, *run])}\n" for at, run in enumerate(runs))
    return (
        f"WITH RECURSIVE {sums}({step}, {total}) AS (SELECT 0, {zero} UNION ALL\n"
        f"SELECT {step} + 1, CASE {step}\n{steps}END FROM {sums} WHERE {step} < {len(runs)})\n"
        f"SELECT {total} FROM {sums} WHERE {step} = {len(runs)}"
    )


def _winner(shares: list[str], labels: list[str], sql: "Dialect") -> str:
    if len(labels) == 1:
        return labels[0]
    if len(labels) == 2:
        return f"CASE WHEN {shares[0]} >= {shares[1]} THEN {labels[0]} ELSE {labels[1]} END"
    return sql.first_greatest(shares, labels)
