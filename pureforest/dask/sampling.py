"""Samples of a table's rows that follow from their positions in it, however it is partitioned."""

from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import dask
import numpy as np

from pureforest.dask.labelled import weights_in
from pureforest.dask.partitions import for_each, partitions_of, shared
from pureforest.dask.schemas import joined
from pureforest.errors import DataError
from pureforest.records.schema import Schema
from pureforest.records.values import spelled
from pureforest.runtime.arrays import Array, Floats, Ints, offsets, positive
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.kinds.targets import target_labels, target_numbers

_TAIL = 0.01
_STEPS = 30


def first_rows(table: Any) -> Ints:
    """The position of each partition's first row, and then the number of rows."""
    first, parts = table.columns[0], partitions_of(table)
    if isinstance(first, str) and len(narrow := partitions_of(table[[first]])) == len(parts):
        parts = narrow  # One column is quicker to read.
    starts = offsets(np.array(dask.compute(*map(dask.delayed(len), parts))))
    if not starts[-1]:
        raise DataError("The table has no rows.")
    return starts


def even_sample(parts: Sequence[Any], starts: Ints, size: int, seed: int) -> Any:
    """About `size` random rows in their own order, or all if there are no more."""
    picked = for_each(partial(_evenly, size / starts[-1], seed), parts, starts.tolist())
    return joined([each for each in dask.compute(*picked) if each is not None])


def _evenly(chance: float, seed: int, rows: Any, start: int) -> Any:
    is_kept = _lots([seed, 0], start, len(rows)) < chance
    is_kept[0] |= not start
    return rows.iloc[is_kept]


def _lots(seed: list[int], start: int, size: int) -> Floats:
    """A number from 0 to 1 for each position. NumPy promises never to change the raw stream."""
    bits = np.random.PCG64(seed).advance(start).random_raw(size)
    lots: Floats = (bits >> np.uint64(11)) * 2.0**-53
    return lots


class Strata(NamedTuple):
    """The classes; or in regression the targets below, within and above the `middle` ones.

    A row is drawn with the chance of its weight over its stratum's `threshold`, and then weighs
    that much at least. A stratum that has none is kept whole.
    """

    schema: Schema
    weights: str | None
    middle: tuple[float, float] = (0, 0)
    thresholds: dict[str, float] | None = None

    @classmethod
    def planned(
        cls, schema: Schema, weights: str | None, pilot: Any, n_rows: int, size: int
    ) -> "Strata":
        """From an even `pilot` sample: share `size` rows equally, less what rare strata lack."""
        strata, amounts, scale = (
            cls(schema, weights),
            weights_in(pilot, weights),
            n_rows / len(pilot),
        )
        if not schema.classes:
            low, high = np.quantile(strata.numbers(pilot), [_TAIL, 1 - _TAIL]).tolist()
            strata = strata._replace(middle=(low, high))
        names, stratum = strata._of_rows(pilot)
        amounts, stratum = amounts[amounts > 0], stratum[amounts > 0]
        counts = np.bincount(stratum, None, len(names)) * scale
        ascending = np.sort(counts)
        quota = ((size - (ascending.cumsum() - ascending)) / np.arange(len(names), 0, -1)).max()
        # Rows that outweigh the threshold are drawn only once, so it falls until they are enough.
        thresholds = np.bincount(stratum, amounts, len(names)) * scale / quota
        for _ in range(_STEPS):
            thresholds *= np.bincount(
                stratum, np.minimum(amounts / thresholds[stratum], 1), len(names)
            )
            thresholds *= scale / quota
        thinned = positive(counts - quota).tolist()
        return strata._replace(thresholds={names[at]: thresholds.item(at) for at in thinned})

    def numbers(self, rows: Any) -> Floats:
        """A regression's target."""
        return target_numbers(self.schema.target, self._target(rows))

    def _target(self, rows: Any) -> Any:
        name = self.schema.target
        return table_of(rows).column(self.schema.columns.index(name), name)

    def _of_rows(self, rows: Any) -> tuple[list[str], Array]:
        """The names of some strata, and each row's position among them."""
        if not self.schema.classes:
            numbers, (low, high) = self.numbers(rows), self.middle
            return ["low", "middle", "high"], (numbers >= low) * 1 + (numbers > high)
        labels = target_labels(self.schema.target, self._target(rows))
        names, places = np.unique(list(map(spelled, labels.values)), return_inverse=True)
        return names.tolist(), places.take(labels.codes)

    def drawn(self, parts: Sequence[Any], starts: Ints, seed: int) -> list[Any]:
        """Each partition's rows of the sample and their new weights, delayed."""
        return for_each(partial(_drawn, seed), parts, starts.tolist(), repeat(shared(self)))


def _drawn(seed: int, rows: Any, start: int, strata: Strata) -> tuple[Any, Floats]:
    (names, stratum), weights = strata._of_rows(rows), weights_in(rows, strata.weights)
    thresholds = np.array([(strata.thresholds or {}).get(each, 0) for each in names]).take(stratum)
    kept = positive(weights - _lots([seed, 1], start, len(rows)) * thresholds)
    return rows.iloc[kept], np.maximum(weights[kept], thresholds[kept])
