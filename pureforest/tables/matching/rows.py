"""Match new rows to a model's schema, by names and values."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import frozen

from pureforest.errors import DataError, listing
from pureforest.records.cells import Cells
from pureforest.records.dataset import Dataset
from pureforest.records.schema import Feature, Schema, are_numbers
from pureforest.records.values import Label, label_order
from pureforest.runtime.arrays import Array, Flags, Floats
from pureforest.tables.containers.dispatch import plain_row, table_of
from pureforest.tables.containers.reader import TableReader
from pureforest.tables.kinds.targets import (
    check_squares,
    refuse_missing_labels,
    target_labels,
    target_numbers,
)
from pureforest.tables.matching.layouts import places_in, require_columns
from pureforest.tables.matching.recoding import recode, usual_number, warn_of_unseen
from pureforest.tables.raw.columns import NO_TIME, Coded, Numbers, RawColumn, Times, with_gaps
from pureforest.tables.raw.labels import LabelIndex
from pureforest.tables.roles import DEFAULT_TARGET

Unseen = list[tuple[Feature, set[Label]]]


@frozen(eq=False)
class Labelled:
    """Rows with their answers: positions among `classes`, or numbers if there are no classes.

    `classes` are the schema's, followed by any labels that it does not know.
    """

    cells: Cells
    target: Array
    weights: Floats
    classes: tuple[Label, ...]


def encode_rows(schema: Schema, rows: Any, needed: Sequence[int]) -> Cells:
    """The `needed` features of any table or `Dataset`, with one warning for unseen categories."""
    if _is_under(schema, rows):
        return _own_cells(rows, needed)
    cells, unseen = _cells(schema, reader_for(rows), needed)
    if unseen:
        warn_of_unseen(unseen)
    return cells


def labelled_rows(schema: Schema, data: Any, needed: Sequence[int]) -> Labelled:
    """`encode_rows` for a `Dataset` or a table that has the target column, with its answers."""
    if _is_under(schema, data) and len(data):
        if not schema.classes:
            check_squares(schema.target, data.target, data.weights)
        return Labelled(_own_cells(data, needed), data.target, data.weights, schema.classes)
    rows, unseen, labels = labelled_part(schema, data, needed)
    refuse_other_labels(schema, labels)
    if unseen:
        warn_of_unseen(unseen)
    return rows


def _is_under(schema: Schema, rows: Any) -> bool:
    """Whether rows are already in the schema's numbers, as those of a fold are."""
    return isinstance(rows, Dataset) and (rows.schema is schema or rows.schema == schema)


def _own_cells(data: Dataset, needed: Sequence[int]) -> Cells:
    return Cells(len(data), len(data.columns), {each: data.columns.values(each) for each in needed})


def labelled_part(
    schema: Schema, data: Any, needed: Sequence[int]
) -> tuple[Labelled, Unseen, list[Label]]:
    """Some rows of a table, and what only all of it can judge: their unseen categories, and the
    labels that they have."""
    table = reader_for(data)
    if not table.n_rows:
        raise DataError("The table has no rows.")
    places = places_in(schema, table.keys, table.width)
    if isinstance(data, Dataset) and DEFAULT_TARGET in (schema.target, data.schema.target):
        places.setdefault(schema.target, table.width - 1)
    require_columns([schema.target], places, "which is the model's target")
    answers = table.column(places[schema.target], schema.target)
    weights = data.weights if isinstance(data, Dataset) else np.ones(table.n_rows)
    if schema.classes:
        classes, target, labels = _class_positions(schema, target_labels(schema.target, answers))
    else:
        classes, target, labels = (), target_numbers(schema.target, answers), []
        check_squares(schema.target, target, weights)
    cells, unseen = _cells(schema, table, needed)
    return Labelled(cells, target, weights, classes), unseen, labels


def refuse_other_labels(schema: Schema, labels: Sequence[Label]) -> None:
    """Refuse a table that has several labels, of which the schema knows none."""
    if len(labels) > 1 and set(schema.classes).isdisjoint(labels):
        raise DataError(
            f"Column {schema.target!r} has the labels {listing(labels)}, and none of them is among "
            f"the model's classes, {listing(schema.classes)}. Spell them alike."
        )


def encode_row(schema: Schema, row: Any, needed: Sequence[int]) -> list[float]:
    """One row as a float for each feature, as in `Cells`; NaN for those that are not needed."""
    if schema.sparse_missing and hasattr(row, "tocsc"):
        return _as_in_a_batch(schema, row, needed)
    row, binary_float32 = plain_row(row), schema.binary_float32
    given = row if type(row) is dict else row_values(schema, row)
    numbers = [np.nan] * len(schema.features)
    for position in needed:
        feature = schema.features[position]
        number = usual_number(feature, given.get(feature.name, NotImplemented), binary_float32)
        if number is None:  # Whatever needs an error or a warning gets the very one of a batch.
            return _as_in_a_batch(schema, row, needed)
        numbers[position] = number
    return numbers


def _as_in_a_batch(schema: Schema, row: Any, needed: Sequence[int]) -> list[float]:
    cells, numbers = encode_rows(schema, [row], needed), [np.nan] * len(schema.features)
    for position in needed:
        numbers[position] = float(cells.column(position)[0])
    return numbers


def row_values(schema: Schema, row: Any) -> dict[str, object]:
    """A row's own cells, as given, by the name of each feature that it has."""
    row = plain_row(row)
    keys, cells = (list(row), list(row.values())) if isinstance(row, dict) else (None, row)
    if keys is None and len(cells) == len(schema.names):
        return dict(zip(schema.names, cells, strict=True))
    places = places_in(schema, keys, len(cells))
    return {name: cells[places[name]] for name in schema.names if name in places}


def _cells(schema: Schema, table: TableReader, needed: Sequence[int]) -> tuple[Cells, Unseen]:
    features, n_features = schema.features, len(schema.features)
    if not (table.n_rows or table.width):
        return Cells(0, n_features, np.empty((0, n_features))), []
    in_order = table.width == n_features if table.keys is None else (*table.keys,) == schema.names
    if in_order and are_numbers(schema, needed):
        matrix = table.matrix()
        if matrix is not None:
            return Cells(table.n_rows, n_features, matrix, schema.binary_float32), []
    places = schema.positions
    if not in_order:
        places = places_in(schema, table.keys, table.width)
        names = (features[each].name for each in needed)
        require_columns(names, places, "which the model asks about")
    table.require_room(len(needed))
    columns, unseen = {}, []
    for position in needed:
        feature = features[position]
        columns[position], labels = read_feature(schema, feature, table, places[feature.name])
        if labels:
            unseen.append((feature, labels))
    return Cells(table.n_rows, n_features, columns, schema.binary_float32), unseen


def read_feature(
    schema: Schema, feature: Feature, table: TableReader, place: int
) -> tuple[Array, set[Label]]:
    """`recode` for the column at this place, by the schema's rules for float32 and sparse cells."""
    column = table.column(place, feature.name)
    decimals = not isinstance(column, Times) and column.decimals
    if schema.sparse_missing and table.left_out:
        column = with_gaps(column, table.left_out(place))
    numbers, unseen = recode(feature, column)
    if schema.binary_float32 and feature.kind == "number" and decimals is not False:
        with np.errstate(over="ignore"):  # A float32's decimal rounds back to it.
            numbers = np.where(decimals, numbers.astype(np.float32), numbers)
    return numbers, unseen


def _class_positions(schema: Schema, labels: Coded) -> tuple[tuple[Label, ...], Array, list[Label]]:
    known = LabelIndex(schema.classes, {label: at for at, label in enumerate(schema.classes)})
    found = {label: _class_position(known, label) for label in labels.present}
    new = sorted((label for label, position in found.items() if position is None), key=label_order)
    for position, label in enumerate(new, start=len(schema.classes)):
        if (like := known.resembling(label)) is not None:
            raise DataError(
                f"Column {schema.target!r} has the label {label!r}, which differs from the class "
                f"{like!r} only in case, spacing or punctuation. Spell them alike."
            )
        found[label] = position
    if new:
        refuse_missing_labels(schema.target, labels, new)
    position_of = np.array([found.get(value, 0) for value in labels.values], np.int32)
    classes = (*schema.classes, *new)
    present = [classes[at] for at in sorted(each or 0 for each in found.values())]
    return classes, position_of.take(labels.codes), present


def _class_position(known: LabelIndex, label: Label) -> int | None:
    """Text that is nearly a class is refused in training, so here it is no match either."""
    is_near = isinstance(label, str) and label not in known.positions and known.resembling(label)
    return None if is_near else known.find(label)


def reader_for(rows: Any) -> TableReader:
    if not isinstance(rows, Dataset):
        return table_of(rows)
    keys = (*rows.schema.names, rows.schema.target)
    left_out = None if rows.source.zeros == "stored" else partial(_left_out, rows)
    return TableReader(len(rows), len(keys), keys, partial(_decoded, rows), left_out=left_out)


def _left_out(data: Dataset, position: int) -> Flags:
    if data.source.zeros == "both":
        raise DataError(
            "To this model, a cell that a sparse matrix leaves out is missing. This Dataset is of "
            "a matrix that also stores zeros, and cannot tell the two apart. Make it from an array "
            "with NaN for the missing cells or, to predict, pass the matrix itself."
        )
    flags: Flags = recode(Feature(""), _decoded(data, position))[0] == 0
    return flags


def _decoded(data: Dataset, position: int) -> RawColumn:
    """A feature of a `Dataset`, or after the last of them its target, as values again."""
    schema, columns = data.schema, data.columns
    if position == len(schema.features):
        return Coded(data.target, schema.classes) if schema.classes else Numbers(data.target)
    feature = schema.features[position]
    if feature.is_categorical:
        used = columns.levels(position).astype(np.int64).tolist()
        return Coded(columns.ranks(position), [*(feature.categories[each] for each in used), None])
    numbers = columns.values(position)
    if feature.kind == "number":
        return Numbers(numbers, feature.name in data.source.float32)
    ticks = np.where(np.isnan(numbers), NO_TIME, numbers)
    kind: Any = "timestamp" if feature.kind == "date" else feature.kind
    return Times(ticks, 1000, kind, feature.zone)
