"""Read partitions under a model's schema, with the checks and the warning of one whole table."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from attrs import evolve, frozen
from toolz import merge_with

from pureforest.dask.partitions import for_each, merged, partitions_of, require_frame, shared
from pureforest.errors import SettingsError
from pureforest.records.cells import Cells
from pureforest.records.schema import Schema
from pureforest.records.values import Label, label_order
from pureforest.runtime.arrays import Floats
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.kinds.targets import check_squares, weights_of_part
from pureforest.tables.matching.layouts import places_in
from pureforest.tables.matching.recoding import warn_of_unseen
from pureforest.tables.matching.rows import Labelled, labelled_part, refuse_other_labels
from pureforest.tables.roles import header_of

R = TypeVar("R")


class _Read(NamedTuple):
    """What was made of some rows, their unseen categories by feature, and their labels."""

    result: Any
    unseen: dict[str, set[Label]]
    labels: set[Label]


@frozen(eq=False)
class LabelledTable:
    """A Dask DataFrame that has a schema's target, its `needed` features and any `weights`."""

    table: Any
    schema: Schema
    needed: Sequence[int]
    weights: str | None

    def reduce(
        self,
        summarize: Callable[[Any, Labelled], R],
        merge: Callable[[Any, list[R]], R],
        given: object,
        warns: bool = True,
    ) -> R:
        """Read the table once, and merge a summary of each partition. Both steps take `given`."""
        given = shared(given)
        whole = merged(partial(_merged_reads, merge), self._reads(summarize, given), given)
        refuse_other_labels(self.schema, sorted(whole.labels, key=label_order))
        if whole.unseen and warns:
            features = (each for each in self.schema.features if each.name in whole.unseen)
            warn_of_unseen((each, whole.unseen[each.name]) for each in features)
        result: R = whole.result
        return result

    def collect(self, work: Callable[[Any, Labelled], R], given: object) -> R:
        """Do `work(given, rows)` on one worker, with all the rows of a table that is sound."""
        reads = self._reads(partial(_as_columns, self.needed), None)
        result: R = dask.delayed(partial(_together, work))(shared(given), reads).compute()
        return result

    def _reads(self, summarize: Callable[[Any, Labelled], Any], given: Any) -> list[Any]:
        require_frame(self.table)
        parts, reading = partitions_of(self._projected()), shared(evolve(self, table=None))
        return for_each(partial(_read, summarize), parts, repeat(reading), repeat(given))

    def _projected(self) -> Any:
        """Just the columns in use, where names tell them, so that a Parquet read skips the rest."""
        keys, schema = list(self.table.columns), self.schema
        names = {schema.target, *(schema.names[each] for each in self.needed)}
        weighing = column_position(self.table._meta, "weights", self.weights)
        if isinstance(self.weights, str | None) and names <= set(keys):
            return self.table[
                [key for at, key in enumerate(keys) if key in names or at == weighing]
            ]
        return self.table

    def has_every_feature(self) -> bool:
        keys = list(self.table.columns)
        return places_in(self.schema, keys, len(keys)).keys() >= set(self.schema.names)


def column_position(rows: Any, option: str, wanted: object) -> int | None:
    """The position of the column that an option names, if it is given."""
    header = header_of(table_of(rows), None)
    if not header.is_reference(wanted):
        raise SettingsError(
            f"On a Dask DataFrame, {option}= must name a column; got {type(wanted).__name__}. "
            "Add the values as a column with assign."
        )
    return None if wanted is None else header.find(option, wanted)


def weights_in(rows: Any, weights: str | None) -> Floats:
    """A partition's weights, which may all be 0."""
    if (position := column_position(rows, "weights", weights)) is None:
        return np.ones(len(rows))
    name = str(rows.columns[position])
    return weights_of_part(name, table_of(rows).column(position, name))


def _read(
    summarize: Callable[[Any, Labelled], R], frame: Any, reading: LabelledTable, given: Any
) -> _Read:
    schema = reading.schema
    rows, unseen, labels = labelled_part(schema, frame, reading.needed)
    if reading.weights is not None:
        rows = evolve(rows, weights=weights_in(frame, reading.weights))
        if not schema.classes:
            check_squares(schema.target, rows.target, rows.weights)
    return _Read(summarize(given, rows), {each.name: new for each, new in unseen}, set(labels))


def _merged_reads(merge: Callable[[Any, list[R]], R], given: Any, reads: list[_Read]) -> _Read:
    results, unseen, labels = zip(*reads, strict=True)
    all_unseen = merge_with(lambda sets: set().union(*sets), unseen)
    return _Read(merge(given, list(results)), all_unseen, set().union(*labels))


def _as_columns(needed: Sequence[int], _: None, rows: Labelled) -> Labelled:
    columns = {each: rows.cells.column(each) for each in needed}
    return evolve(rows, cells=evolve(rows.cells, columns=columns))


def _together(work: Callable[[Any, Labelled], R], given: Any, reads: list[_Read | None]) -> R:
    parts = [each.result for each in reads if each]
    columns = merge_with(np.concatenate, [each.cells.columns for each in parts])
    target = np.concatenate([each.target for each in parts])
    weights = np.concatenate([each.weights for each in parts])
    cells = Cells(len(target), parts[0].cells.n_features, columns)
    return work(given, Labelled(cells, target, weights, parts[0].classes))
