"""A model as one SQL expression.

It reads each cell that it needs once, and then asks its questions of those values. The clauses are
joined as text: a syntax tree of a large model would take many times as long.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Literal, get_args

import numpy as np
from attrs import Factory, frozen

from pureforest.errors import SettingsError, check_choice
from pureforest.exporting.arithmetic import estimates, prediction
from pureforest.exporting.clauses import Clauses, clauses_of
from pureforest.exporting.dialects.base import Dialect, label_type
from pureforest.exporting.dialects.bigquery import BigQuery
from pureforest.exporting.dialects.duckdb import DuckDB
from pureforest.exporting.dialects.mysql import MySQL
from pureforest.exporting.dialects.postgres import Postgres
from pureforest.exporting.dialects.snowflake import Snowflake
from pureforest.exporting.dialects.spark import Spark
from pureforest.exporting.dialects.sqlite import SQLite
from pureforest.exporting.sql_cells import (
    direct_cell,
)
from pureforest.exporting.sql_questions import Questions
from pureforest.pipeline import verb
from pureforest.prediction.batches import require_classes
from pureforest.records.estimates import (
    columns_added_to,
    node_estimates,
    node_predictions,
    starting_totals,
)
from pureforest.records.interest import required_class
from pureforest.records.models import Ensemble, Model, Tree, trees_of
from pureforest.records.schema import Feature
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array

Output = Literal["prediction", "probability", "leaf"]
_DIALECTS: dict[str, Callable[[], Dialect]] = {
    "sqlite": SQLite,
    "duckdb": DuckDB,
    "postgres": Postgres,
    "postgresql": Postgres,
    "mysql": MySQL,
    "spark": Spark,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
}

# SQLite's parser overflows at under 20 CASEs, and the query around ours needs some of that room.
_MOST_NESTED_CASES = 6
_MANY_NODES = 2000


@verb
def to_sql(
    model: Model,
    /,
    *,
    dialect: str = "sqlite",
    output: Output = "prediction",
    label: Label | None = None,
) -> str:
    """One SQL expression whose value is the model's for each row. It needs the `sql` extra.

    - `dialect`: "sqlite", "duckdb", "postgres" (also "postgresql"), "mysql" (also for MariaDB),
      "spark", "bigquery" or "snowflake".
    - `output`: the "prediction" of `predict`, the "probability" of one class, or the number of the
      "leaf". An ensemble's leaves are an array with one for each tree: in SQLite and MySQL, JSON.
    - `label`: the class whose probability is given. By default it is the class of interest.

    Columns are found by the features' names. SQLite is expected to hold dates and times as ISO 8601
    text, and durations as whole microseconds.

    >>> import pureforest as pf
    >>> sql = pf.to_sql(pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]})), dialect="sqlite")
    >>> print(sql[: sql.index("\\nFROM")])
    (SELECT CASE
      WHEN COALESCE(`x` <= 2.0, 1) THEN 'a'
      ELSE 'b'
    END
    """
    trees = trees_of(model, "to_sql")
    check_choice("output", output, get_args(Output))
    column = _class_asked_for(model, output, label)
    nodes = sum(tree.n_nodes for tree in trees)
    sql = _dialect(dialect, nodes)
    sql.check_names(model.schema.names[each] for each in model.asked)
    questions = Questions(model.schema, sql, partial(_variable, sql))
    expression = questions.with_cells(_answer(model, questions, output, column))
    if isinstance(sql, DuckDB) and nodes > _MANY_NODES:
        # DuckDB sets up a lambda anew for every 2,048 rows, which takes longer than running it.
        direct = Questions(model.schema, sql, partial(direct_cell, sql))
        expression = direct.where_exact(_answer(model, direct, output, column), expression)
    expression = sql.typed(expression, _result_type(model, output))
    if len(expression) > sql.most_characters:
        raise SettingsError(
            f"{sql.name} takes a query of {sql.most_characters:,} characters at most, and this "
            f"model needs {len(expression):,}. Export a model with fewer or smaller trees."
        )
    return expression


def _result_type(model: Model, output: Output) -> type:
    if output == "leaf":
        return int if isinstance(model, Tree) else list
    classes = model.schema.classes
    return label_type(classes) if classes and output == "prediction" else float


def _class_asked_for(model: Model, output: Output, label: Label | None) -> int | None:
    if output != "probability":
        if label is not None:
            raise SettingsError(f"label= goes with output='probability', not with {output!r}.")
        return None
    require_classes(model, "output='probability'", instead="output='prediction'")
    return model.schema.class_position(required_class(model.schema, label, "output='probability'"))


def _dialect(name: str, nodes: int) -> Dialect:
    check_choice("dialect", name, _DIALECTS)
    return SQLite(shielded=nodes > _MANY_NODES) if name == "sqlite" else _DIALECTS[name]()


def _variable(sql: Dialect, feature: Feature) -> str:
    return sql.typed(sql.variable(feature.name), str if feature.is_categorical else float)


def _answer(model: Model, questions: Questions, output: Output, column: int | None) -> str:
    trees, sql = trees_of(model, "to_sql"), questions.sql
    members = [clauses_of(tree, questions.test, _MOST_NESTED_CASES) for tree in trees]
    if output == "leaf":
        pairs = zip(members, trees, strict=True)
        numbers = [_case(clauses, np.arange(tree.n_nodes), str) for clauses, tree in pairs]
        return numbers[0] if isinstance(model, Tree) else sql.array(numbers)
    if not isinstance(model, Tree):
        return _ensemble_answer(model, members, column, sql)
    if column is None and model.schema.classes:
        labels = sql.labels(model.schema.classes)
        return _case(members[0], node_predictions(model), labels.__getitem__)
    return _case(members[0], node_estimates(model)[:, column or 0], cache(sql.number))


def _ensemble_answer(
    model: Ensemble, members: list[Clauses], column: int | None, sql: Dialect
) -> str:
    write, number, start = _Steps(sql), cache(sql.number), starting_totals(model).tolist()

    def totals(wanted: Sequence[int]) -> list[str]:
        # Adding zero changes no sum.
        terms = {at: [number(start[at])] if start[at] else [] for at in wanted}
        for tree, clauses, place in zip(model.trees, members, columns_added_to(model), strict=True):
            for at, values in zip(range(len(start))[place], node_estimates(tree).T, strict=True):
                if at in terms and values.any():
                    terms[at].append(_case(clauses, values, number))
        return [f"({sql.sum(terms[at], model.schema.names)})" for at in wanted]

    estimate = partial(estimates, model, write, totals)
    if column is not None:
        return write.giving(estimate([column])[0])
    return write.giving(prediction(model, write, estimate, sql.labels(model.schema.classes)))


@frozen
class _Steps:
    """The `Notation` of a dialect. Each set of named values holds the later steps in its scope."""

    sql: Dialect
    _scopes: dict[str, dict[str, str]] = Factory(dict)

    def giving(self, answer: str) -> str:
        for scope, values in reversed(self._scopes.items()):
            answer = self.sql.let(values, answer, scope)
        return answer if self._scopes else f"({answer})"

    def number(self, number: float) -> str:
        return self.sql.number(number)

    def named(self, name: str, values: list[str]) -> list[str]:
        scope = f"{name}_of"
        self._scopes[scope] = {f"{name}{at}": value for at, value in enumerate(values)}
        return [
            self.sql.typed(self.sql.variable(each, scope), float) for each in self._scopes[scope]
        ]

    def sum(self, terms: list[str]) -> str:
        return f"({self.sql.sum(terms, ())})"

    def greatest(self, values: list[str]) -> str:
        return self.sql.greatest(values) if values[1:] else values[0]

    def exp(self, exponent: str) -> str:
        return self.sql.exp(exponent)

    def choice(self, test: str, passed: str, failed: str) -> str:
        return f"CASE WHEN {test} THEN {passed} ELSE {failed} END"

    def first_greatest(self, scores: list[str], labels: list[str]) -> str:
        names = self.named("score", scores)
        wins = map("WHEN {} THEN {}".format, names, labels[:-1])
        return "\n  ".join([f"CASE {self.greatest(names)}", *wins, f"ELSE {labels[-1]} END"])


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
