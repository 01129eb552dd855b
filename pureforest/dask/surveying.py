"""The schema of a whole table, with its ranges, from one look at each partition."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from attrs import evolve

from pureforest.dask.labelled import weights_in
from pureforest.dask.schemas import Outline, agreed_schema, encoded, outline
from pureforest.errors import DataError
from pureforest.kernels.decimals import widened
from pureforest.records.cases import are_whole
from pureforest.records.schema import Schema
from pureforest.runtime.arrays import Array
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.matching.recoding import recode
from pureforest.tables.roles import header_of


class Extent(NamedTuple):
    """A feature's least and greatest finite value in rows with weight; and if none lacks it."""

    least: float
    most: float
    is_complete: bool


class Survey(NamedTuple):
    """A partition's outline, its features' extents, and whether its weights are whole."""

    outline: Outline
    extents: list[Extent]
    are_whole: bool


def surveyed(pilot: Outline, reading: dict[str, Any], rows: Any) -> Survey:
    """Columns of numbers need no ranks for this, so `dataset` is spared them."""
    table, weights = table_of(rows), weights_in(rows, reading["weights"])
    header, features = header_of(table, None), pilot.schema.features
    places = {each.name: header.find("columns", each.name) for each in features}
    numbers = [x for x in features if x.kind == "number" and table.holds_numbers(places[x.name])]
    unread = [*reading["ignore"], *(x.name for x in numbers), *header.references(reading["groups"])]
    found = cast("Outline", outline(encoded(rows, reading | {"ignore": unread, "groups": None})))
    own = {each.name: each for each in (*found.schema.features, *numbers)}
    counted, extents, filled = slice(None) if weights.all() else weights > 0, [], set(found.filled)
    for feature in features:
        name, reader = feature.name, own.get(feature.name, feature)
        if reader.is_categorical and not feature.is_categorical and name in pilot.filled:
            reader = feature  # Which refuses the cells that do not suit it.
        cells, _ = recode(reader, table.column(places[name], name))
        extents.append(_extent(cells[counted]))
        filled |= set() if np.isnan(np.fmax.reduce(cells)) else {name}
    schema = evolve(found.schema, features=own.values())
    return Survey(evolve(found, schema=schema, filled=filled), extents, are_whole(weights))


def _extent(cells: Array) -> Extent:
    is_complete = bool((is_finite := np.isfinite(cells)).all()) or not np.isnan(cells).any()
    cells = cells if is_finite.all() else cells[is_finite]
    ends = widened(np.array([cells.min(), cells.max()])) if len(cells) else (np.inf, -np.inf)
    return Extent(float(ends[0]) + 0.0, float(ends[1]) + 0.0, is_complete)


def whole_schema(
    pilot: Outline, labelling: dict[str, Any], surveys: Sequence[Survey | None]
) -> tuple[Schema, bool]:
    """The schema that `learn` would store in memory, and whether every weight is whole."""
    outlines, extents, whole = zip(*filter(None, surveys), strict=True)
    if not any(each.has_weight for each in outlines):
        raise DataError("Every weight is zero. Some row must have a weight above that.")
    schema, figures = agreed_schema([pilot, *outlines], labelling), np.array(extents, np.float64)
    least, most, is_complete = figures.T if len(schema.names) else np.zeros((3, 0, 1))
    ranges = [
        None if each.is_categorical or low > high else (low, high)
        for each, low, high in zip(
            schema.features, least.min(axis=1).tolist(), most.max(axis=1).tolist(), strict=True
        )
    ]
    complete = [name for name, flags in zip(schema.names, is_complete, strict=True) if flags.all()]
    return evolve(schema, ranges=ranges, complete=complete), all(whole)
