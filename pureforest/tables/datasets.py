"""From a user's table to a `Dataset`."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from types import NoneType
from typing import Any, NamedTuple, get_args

import numpy as np

from pureforest.errors import SettingsError, check_choice
from pureforest.kernels.ranking import Ranked
from pureforest.pipeline import pipe, verb
from pureforest.records.columns import Columns, gather_columns, rank_columns
from pureforest.records.dataset import Dataset, Source
from pureforest.records.schema import Feature, Schema, Task
from pureforest.records.values import Label
from pureforest.runtime.arrays import Array, Floats
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.kinds.features import infer_feature, warn_left_out
from pureforest.tables.kinds.keys import encode_groups, encode_order
from pureforest.tables.kinds.targets import check_squares, encode_target, encode_weights, is_ordered
from pureforest.tables.leaks import is_copy, possible_copies
from pureforest.tables.ranks import rank_column, rank_matrix, rank_together
from pureforest.tables.raw.columns import RawColumn, checked, holds_float32
from pureforest.tables.roles import Named, Roles, assign_roles, check_aligned

Names = Iterable[Hashable] | Hashable
_Read = Callable[[int], RawColumn]


@verb
def dataset(
    table: Any,
    /,
    *,
    target: Any = None,
    columns: Iterable[Hashable] | None = None,
    weights: Any = None,
    groups: Any = None,
    order: Any = None,
    categorical: Names = None,
    numeric: Names = None,
    ignore: Names = None,
    task: Task | None = None,
    positive: Label | None = None,
) -> Dataset:
    """Encode a table once, for everything that learns from it.

    The table is a pandas, polars or Arrow dataframe, a 2-D array, a list of rows, a list of dicts
    or a dict of columns. Text, dates and missing cells are taken as they are.

    - `target`, `weights`: a column's name or position, or a sequence with a value for each row.
      The target is the last column unless you say otherwise.
    - `groups`, `order`: given likewise. The rows of a group, such as a patient's visits, are one
      case, which no fold or sample divides. With an order, such as a date, folds only look forward.
    - `columns`: names for unnamed columns, which are otherwise `x0`, `x1`, ... and `y`.
      If the table has names of its own, the columns to use.
    - `categorical`, `numeric`: columns to treat so whatever their type. In a `numeric` column,
      text that is no number becomes missing, in predicting too.
    - `ignore`: columns to leave out.
    - `task`: `"classification"` or `"regression"`, where the target's values do not settle it.
    - `positive`: the class of interest. Of two classes it is by default `True`, the greater
      number, the top of an ordered pair, or "yes" or "true" in any case.

    >>> dataset([["red", 1, "grape"], ["green", 3, "apple"]], columns=["color", "size", "fruit"])
    <Dataset for classification of 'fruit': 2 rows, 2 features>
    """
    per_row = {"weights": weights, "groups": groups, "order": order}
    naming = {"columns": columns, "categorical": categorical, "numeric": numeric, "ignore": ignore}
    if isinstance(table, Dataset):
        options = target, task, positive, *per_row.values(), *naming.values()
        if {*map(type, options)} != {NoneType}:
            raise SettingsError("This is a Dataset already. Give options with the original table.")
        return table
    if task is not None:
        check_choice("task", task, get_args(Task))
    check_aligned(table, target=target, **per_row)
    return pipe(
        table_of(table),
        partial(assign_roles, target=target, per_row=per_row, naming=naming),
        partial(_encode_target_and_weights, task=task),
        _rank_features,
        _drop_target_copies,
        partial(_assemble, positive=positive),
    )


class _Draft(NamedTuple):
    """The parts of a dataset that the stages have made so far."""

    roles: Roles
    classes: tuple[Label, ...]
    target: Array
    weights: Floats
    features: Sequence[Feature] = ()
    columns: Columns = rank_columns([], 0)
    float32: Iterable[str] = ()


def _encode_target_and_weights(roles: Roles, task: Task | None) -> _Draft:
    position, name, cells = roles.target
    if (treatment := roles.treatments.get(position)) and task is None:
        task = "classification" if treatment == "categorical" else "regression"
    classes, target = encode_target(name, cells, task, treatment == "categorical")
    given = roles.per_row.get("weights")
    weights = encode_weights(given.name, given.cells) if given else np.ones(len(target))
    if not classes:
        check_squares(name, target, weights)
    return _Draft(roles, classes, target, weights)


def _rank_features(draft: _Draft) -> _Draft:
    roles, table, positions = draft.roles, draft.roles.table, list(draft.roles.features)
    is_plain = not roles.saved_indexes and roles.treatments.keys().isdisjoint(positions)
    are_numbers = table.is_small and is_plain and all(map(table.holds_numbers, positions))
    matrix = table.matrix() if are_numbers else None
    if matrix is not None and (columns := rank_matrix(matrix.T[positions])):
        names = roles.features.values()
        narrow = names if matrix.dtype.type is np.float32 else ()
        return _Draft(*draft[:4], list(map(Feature, names)), columns, narrow)
    float32: list[str] = []

    def read(position: int) -> RawColumn:
        if holds_float32(column := table.read(position)):
            float32.append(roles.features[position])
        return column

    rank = _rank_small if table.is_small else _rank_large
    return _Draft(*draft[:4], *rank(roles, read), float32)


def _rank_small(roles: Roles, read: _Read) -> tuple[list[Feature], Columns]:
    parsed = [
        (feature, read(position) if column is None else column)
        for position, feature, column in _parsed(roles, read)
    ]
    return [feature for feature, _ in parsed], rank_together(parsed, roles.table.n_rows)


def _rank_large(roles: Roles, read: _Read) -> tuple[list[Feature], Columns]:
    """Columns of numbers are not read until they are ranked, so their copies never pile up."""
    features: dict[int, Feature] = {}
    ready: dict[int, Ranked] = {}
    for position, feature, column in _parsed(roles, read):
        features[position] = feature
        if column is not None:
            ready[position] = rank_column(feature, column)

    def rank(position: int) -> Ranked:
        return ready.pop(position, None) or rank_column(features[position], read(position))

    return list(features.values()), gather_columns(rank, list(features), roles.table.n_rows)


def _parsed(roles: Roles, read: _Read) -> Iterator[tuple[int, Feature, RawColumn | None]]:
    """Each feature, after its position; and its column, if that had to be read to tell its kind."""
    for position, name in roles.features.items():
        treatment = roles.treatments.get(position)
        if position in roles.saved_indexes:
            warn_left_out(name, "it is a saved index, an identifier of rows", "numeric")
        elif treatment is None and roles.table.holds_numbers(position):
            yield position, Feature(name), None
        elif parsed := infer_feature(name, checked(name, read(position)), treatment):
            yield position, *parsed


def _drop_target_copies(draft: _Draft) -> _Draft:
    """A feature that copies a target given as values is the target's own column."""
    roles, features, columns = draft.roles, draft.features, draft.columns
    if roles.target.position is not None:
        return draft
    copies = {
        at: position
        for at in possible_copies(columns, draft.target)
        if (position := roles.header.positions[features[at].name]) not in roles.treatments
        and is_copy(roles.table.read(position), roles.target.cells)
    }
    if not 0 < len(copies) < len(features):
        return draft
    for at in copies:
        option = "categorical" if features[at].is_categorical else "numeric"
        warn_left_out(features[at].name, "it is a copy of the target", option)
    name = roles.target.name if roles.header.is_unnamed else features[min(copies)].name
    kept = [at for at in range(len(features)) if at not in copies]
    rest = gather_columns(
        lambda at: (columns.ranks(at), columns.levels(at)), kept, len(draft.target)
    )
    roles = roles._replace(target=Named(copies[min(copies)], name, roles.target.cells))
    return draft._replace(roles=roles, features=[features[at] for at in kept], columns=rest)


def _assemble(draft: _Draft, positive: Label | None) -> Dataset:
    position, name, cells = draft.roles.target
    layout = [name if at == position else known for at, known in draft.roles.header.names.items()]
    if position is None and len(layout) == len(draft.features):
        layout.append(name)  # As if the target had been the table's last column.
    if positive is None and len(draft.classes) == 2 and is_ordered(cells):
        positive = draft.classes[1]
    schema = Schema(draft.features, name, draft.classes, layout, positive=positive)
    groups, order = (
        encode(given.name, given.cells) if (given := draft.roles.per_row.get(option)) else None
        for option, encode in (("groups", encode_groups), ("order", encode_order))
    )
    source = Source(frozenset(draft.float32), draft.roles.table.zeros())
    return Dataset(schema, draft.columns, draft.target, draft.weights, groups, order, source)
