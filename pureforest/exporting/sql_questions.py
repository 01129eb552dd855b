"""A model's questions in SQL, joined to the reading of the cells that they ask about."""

from collections.abc import Callable, Iterable

from attrs import Factory, frozen

from pureforest.exporting.clauses import comparison_of
from pureforest.exporting.dialects.base import Dialect
from pureforest.exporting.sql_cells import (
    category_cell,
    category_names,
    ordered_cell,
    threshold,
)
from pureforest.records.schema import Feature, Schema
from pureforest.regions.conditions import Condition, Interval


@frozen
class Questions:
    """Writes a model's tests, and notes the features and the categories that they ask about."""

    schema: Schema
    sql: Dialect
    cell: Callable[[Feature], str]
    _asked: dict[str, set[int]] = Factory(dict)
    _names: dict[str, list[str]] = Factory(dict)

    def test(self, condition: Condition) -> str:
        """One answer of a branch. Where it fails it is false or NULL."""
        feature, sql = condition.feature, self.sql
        if feature.name not in self._asked:
            self._asked[feature.name] = set()
            self._names[feature.name] = list(map(sql.literal, category_names(feature)))
        cell = self.cell(feature)
        if isinstance(condition, Interval) and (bound := comparison_of(condition)):
            passes = f"{cell} {bound[0]} {threshold(sql, feature, bound[1])}"
        elif not isinstance(condition, Interval) and condition.listed:
            self._asked[feature.name].update(condition.listed)
            listed = ", ".join(self._names[feature.name][each] for each in sorted(condition.listed))
            passes = f"{cell} {'NOT IN' if condition.others else 'IN'} ({listed})"
        elif condition.has_values:
            return "1 = 1" if condition.missing else f"{cell} IS NOT NULL"
        else:
            return f"{cell} IS NULL" if condition.missing else "1 = 0"
        return f"COALESCE({passes}, {sql.true})" if condition.missing else passes

    def with_cells(self, answer: str) -> str:
        """An expression made of tests, with the reading of the cells that they need."""
        cells = {each.name: self._read(each, self._asked[each.name]) for each in self._features()}
        texts = {each.name for each in self.schema.features if each.is_categorical}
        return self.sql.let(cells, answer, texts=texts) if cells else answer

    def where_exact(self, answer: str, otherwise: str) -> str:
        """An expression made of tests, for the rows in which each `cell` is what reading gives."""
        exact = {each: self._read(each, range(len(each.categories))) for each in self._features()}
        checks = [f"{self.cell(each)} IS NOT DISTINCT FROM {to}" for each, to in exact.items()]
        all_hold = "\nAND ".join(checks)
        return f"CASE WHEN {all_hold}\nTHEN {answer}\nELSE {otherwise} END" if checks else answer

    def _features(self) -> list[Feature]:
        return [each for each in self.schema.features if each.name in self._asked]

    def _read(self, feature: Feature, categories: Iterable[int]) -> str:
        if feature.is_categorical:
            return category_cell(self.sql, feature, categories)
        return ordered_cell(self.sql, feature, self.schema.binary_float32)
