"""The cells of the rows being explained, kept so that they can be shown beside their values."""

from contextlib import suppress
from math import isnan
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from pureforest.errors import DataError
from pureforest.records.cells import UNSEEN, Cells
from pureforest.records.models import Model
from pureforest.records.schema import Feature, reduce_to_fields
from pureforest.records.values import TIME_RANGES
from pureforest.runtime.arrays import Array, Floats, read_only
from pureforest.tables.matching.layouts import places_in
from pureforest.tables.matching.rows import encode_rows, read_feature, reader_for
from pureforest.tables.raw.columns import coded


@frozen(eq=False)
class Inputs:
    """A line of `numbers` for each feature, as in `Cells`, and the unseen categories' own names."""

    features: tuple[Feature, ...]
    numbers: Floats = field(converter=read_only)
    _unseen: dict[int, Array]

    __reduce__ = reduce_to_fields

    @property
    def n_rows(self) -> int:
        return int(self.numbers.shape[1])

    @property
    def cells(self) -> Cells:
        return Cells(self.n_rows, len(self.features), self.numbers.T)

    def select(self, rows: Array) -> "Inputs":
        unseen = {position: column[rows] for position, column in self._unseen.items()}
        return evolve(self, numbers=self.numbers[:, rows], unseen=unseen)

    def value(self, row: int, position: int) -> Any:
        """A cell as the model read it; `None` if it is missing."""
        feature, number = self.features[position], self.numbers.item(position, row)
        if isnan(number):
            return None
        if feature.is_categorical:
            known = number != UNSEEN
            return feature.categories[int(number)] if known else self._unseen[position][row]
        if feature.kind == "number":
            return number
        least, beyond = TIME_RANGES[feature.kind]
        return feature.value(min(max(number, least), np.nextafter(beyond, 0)))


def inputs_of(model: Model, rows: Any) -> Inputs:
    """A feature that the model never asks about may be absent or unreadable. It is then missing."""
    schema, table, asked = model.schema, reader_for(rows), set(model.asked)
    cells = encode_rows(schema, table, model.asked)
    numbers, unseen = np.full((len(schema.features), cells.n_rows), np.nan), {}
    places = places_in(schema, table.keys, table.width) if cells.n_rows else {}
    for position, feature in enumerate(schema.features):
        if feature.name not in places:
            continue
        place = places[feature.name]
        if position in asked:
            numbers[position] = cells.column(position)
        else:
            with suppress(DataError):
                numbers[position] = cells.widened(read_feature(schema, feature, table, place)[0])
        if feature.is_categorical and (numbers[position] == UNSEEN).any():
            column = coded(table.read(place))
            unseen[position] = np.fromiter(column.values, object)[column.codes]
    return Inputs(schema.features, numbers, unseen)
