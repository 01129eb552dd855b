"""Decide a table's schema from a pilot sample, and widen it by what each partition holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from attrs import evolve, frozen
from toolz import concat, unique

from pureforest.dask.labelled import column_position, weights_in
from pureforest.errors import DataError
from pureforest.records.dataset import Dataset
from pureforest.records.schema import Feature, Schema
from pureforest.records.values import Label, spelled
from pureforest.tables.containers.dispatch import column_of, table_of
from pureforest.tables.datasets import dataset
from pureforest.tables.kinds.features import infer_feature
from pureforest.tables.raw.canonical import as_label, canonical
from pureforest.tables.roles import header_of

# The size of the sample from which the columns' roles and kinds are decided.
_PILOT_CELLS, _FEWEST_PILOT_ROWS = 2_000_000, 2_000


class FractionsError(DataError):
    """A target that the pilot took for labels is a quantity."""


@frozen(eq=False)
class Part:
    """A partition, or the pilot, as `dataset` read it."""

    data: Dataset
    has_weight: bool
    labels: Any  # the distinct classes, as a Series of the target's own type


@frozen(eq=False)
class Outline:
    """The little of a `Part` that the schema needs."""

    schema: Schema
    has_weight: bool
    labels: Any
    filled: set[str]  # the features that have any value
    totals: dict[Label, float]  # each class's weight


def pilot_size(table: Any) -> int:
    return max(_PILOT_CELLS // max(len(table.columns), 1), _FEWEST_PILOT_ROWS)


def checked_reading(table: Any, per_row: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """The options for `dataset`, once those in `per_row` are known to name columns."""
    for option, wanted in per_row.items():
        if option != "target" or not isinstance(wanted, str):  # Which may be an unnamed one's "y".
            column_position(table._meta, option, wanted)
    return per_row | others


def joined(frames: Sequence[Any]) -> Any:
    """Rows of several partitions. A column that only some of them parsed as text is all text."""
    rows = pd.concat([each for each in frames if len(each)] or frames, ignore_index=True)
    for position in np.flatnonzero(rows.dtypes == np.dtype(object)).tolist():
        cells = rows.iloc[:, position]
        types = set(map(type, cells.dropna()))
        if str in types and len(types) > 1:
            rows.isetitem(position, cells.map(_as_text, na_action="ignore"))
    return rows


def _as_text(cell: Any) -> str:
    return spelled(as_label(canonical(cell)))


def settled(reading: dict[str, Any], pilot: Any) -> tuple[Outline, dict[str, Any], dict[str, Any]]:
    """The pilot's outline, and the options to read a partition, and the target alone, like it."""
    if (first := outline(encoded(pilot, reading))) is None:
        raise DataError("The table has no rows.")
    schema, header = first.schema, header_of(table_of(pilot), None)
    target = schema.columns.index(schema.target)
    kept = {target, *header.find_all("weights", reading["weights"])}
    kept |= header.find_all("groups", reading["groups"]) | header.find_all("columns", schema.names)
    categorical = [each.name for each in schema.features if each.kind == "category"]
    for_partitions = reading | {
        "order": None,
        "target": header.names[target],
        "task": schema.task,
        "categorical": categorical + [header.names[target]] * bool(schema.classes),
        "ignore": [name for position, name in header.names.items() if position not in kept],
    }
    is_declared = target in header.find_all("categorical", reading["categorical"])
    labelling = {"categorical": [schema.target] * is_declared, "task": reading["task"]}
    return first, for_partitions, labelling


def encoded(rows: Any, reading: dict[str, Any]) -> Part | None:
    if not len(rows):
        return None
    has_weight = bool(weights_in(rows, reading["weights"]).any())
    if not has_weight:  # Such rows grow no tree, but their values belong in the schema.
        rows = rows.copy()
        rows.isetitem(column_position(rows, "weights", reading["weights"]), np.ones(len(rows)))
    data = dataset(rows, **reading)
    target = rows.iloc[:, data.schema.columns.index(data.schema.target)]
    labels = target.drop_duplicates() if data.schema.classes else None
    return Part(data, has_weight, labels)


def outline(part: Part | None) -> Outline | None:
    if part is None:
        return None
    data, schema = part.data, part.data.schema
    filled = {name for at, name in enumerate(schema.names) if len(data.columns.levels(at))}
    weights = np.bincount(data.target, data.weights) if schema.classes and part.has_weight else ()
    totals = dict(zip(schema.classes, weights, strict=False))
    return Outline(schema, part.has_weight, part.labels, filled, totals)


def agreed_schema(outlines: Sequence[Outline], labelling: dict[str, Any]) -> Schema:
    """The schema that suits the pilot, which comes first, and every partition."""
    first = outlines[0].schema
    features = [_agreed_feature(name, outlines) for name in first.names]
    if not first.classes:
        return evolve(first, features=features, positive=labelling["positive"])
    # `dataset` orders and checks the classes of all partitions. Repeated, they are no identifiers.
    labels = joined([each.labels.to_frame(0) for each in outlines])[0].drop_duplicates().repeat(10)
    frame = pd.DataFrame({f"{first.target}_": 0, first.target: labels.array})
    whole = dataset(frame, target=first.target, **labelling).schema
    if not whole.classes:
        raise FractionsError(
            f"The target {first.target!r} looks like labels in most rows, but has fractions in "
            "some. Pass task='classification' or task='regression'."
        )
    return evolve(first, features=features, classes=whole.classes, positive=whole.positive)


def _agreed_feature(name: str, outlines: Sequence[Outline]) -> Feature:
    """The pilot's kind holds. A partition's cells that do not suit it are refused when recoded."""
    filled = [each for each in outlines if name in each.filled] or outlines[:1]
    versions = [each.schema.feature(name) for each in filled]
    kinds = {each.kind for each in versions}
    differ = len(kinds) > 1 and kinds != {"date", "timestamp"}
    is_left_out = any(name not in each.schema.positions for each in outlines)
    if is_left_out or (differ and name not in outlines[0].filled):
        raise DataError(
            f"Column {name!r} does not read as the same kind of feature in every partition. "
            "Convert it first, or name it in categorical=, numeric= or ignore=."
        )
    agreed = versions[0]
    if agreed.kind == "date":  # As timestamps are called where all fall at midnight.
        agreed = next((each for each in versions if each.kind == "timestamp"), agreed)
    categories = list(unique(concat(each.categories for each in versions if agreed.is_categorical)))
    if agreed.kind == "category" and categories:  # Some may be numbers, and others their text.
        parsed = infer_feature(name, column_of(categories), "categorical")
        categories = list(parsed[0].categories if parsed else ())
    read = [each.schema.feature(name) for each in outlines]
    missing_texts = sorted(set(concat(each.missing_texts for each in read)))
    return evolve(agreed, categories=categories, missing_texts=missing_texts)
