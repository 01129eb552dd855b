"""Find the columns that are no features: a saved index, and a copy of the target."""

import re

import numpy as np

from pureforest.records.columns import Columns
from pureforest.runtime.arrays import Array
from pureforest.tables.containers.reader import TableReader
from pureforest.tables.raw.columns import Numbers, RawColumn, coded

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__")
# These may name a real feature too, so the cells must look like row numbers.
_LIKELY_INDEX_NAMES = frozenset({"", "index", "level_0", "rownames"})
_FEWEST_ROWS = 10
_ROWS_TO_SCREEN = 32
# A chance agreement of two columns is then rarer than one in e ** 20, or 500 million.
_NATS_BEYOND_CHANCE = 20


def is_saved_index(table: TableReader, position: int, name: str) -> bool:
    """Whether a column is the index of a dataframe that was written to a file."""
    if name not in _LIKELY_INDEX_NAMES:
        return bool(_INDEX_NAME.fullmatch(name))
    if table.n_rows < _FEWEST_ROWS or not isinstance(column := table.read(position), Numbers):
        return False
    return column.stored.dtype.kind in "iu" and len(np.unique(column.stored)) == table.n_rows


def possible_copies(columns: Columns, target: Array) -> list[int]:
    """The features that change where the target does, on a few rows sorted by the target."""
    if len(target) < _FEWEST_ROWS or not _any_ends_alike(columns, target):
        return []
    rows = np.append(np.arange(0, len(target), 1 + len(target) // _ROWS_TO_SCREEN), target.argmax())
    rows = rows[target[rows].argsort()]
    # Classes may be listed in another order than the same values as a feature.
    steps = np.greater if target.dtype.kind == "f" else np.not_equal
    wanted, found = steps(target[rows[1:]], target[rows[:-1]]), []
    for number, pool in enumerate(columns.pools):
        if len(pool):
            ranks = pool.take(rows, axis=1)
            agree = (steps(ranks[:, 1:], ranks[:, :-1]) == wanted).all(axis=1)
            found += np.flatnonzero(columns.pool == number)[agree].tolist()
    return sorted(found)


def _any_ends_alike(columns: Columns, target: Array) -> bool:
    """Whether some feature has the target's greatest number, or a value for each of its classes."""
    if target.dtype.kind == "f":
        stops = columns.level_start[1:]
        return float(target.max()) in columns.all_levels[stops[stops > 0] - 1].tolist()
    return int(target.max()) + 1 in columns.n_levels.tolist()


def is_copy(column: RawColumn, target: RawColumn) -> bool:
    """Whether a column has the target's cells, in more rows than chance explains."""
    column, target = coded(column), coded(target)
    counts = target.counts[target.counts > 0]
    if -(counts * np.log(counts / len(target))).sum() < _NATS_BEYOND_CHANCE:
        return False
    mine, theirs = (np.array(each.values, object).take(each.codes) for each in (column, target))
    return np.array_equal(mine, theirs)
