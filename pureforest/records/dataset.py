"""A table, encoded once for everything that learns from it."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np
from attrs import evolve, field, frozen
from attrs.converters import optional

from pureforest.records.cases import Cases, cases_of_groups, find_cases
from pureforest.records.columns import Columns
from pureforest.records.schema import Schema, reduce_to_fields
from pureforest.records.values import counted
from pureforest.runtime.arrays import Array, Floats, Ints, read_only
from pureforest.runtime.threads import thread_count, threaded_map

Zeros = Literal["stored", "left out", "both"]

_PIECE = 1 << 20


def value_or_identity(data: object) -> object:
    """The equality key of a record's `data`: other tables than a `Dataset` do not compare."""
    return data if isinstance(data, Dataset) else id(data)


@frozen
class Source:
    """What encoding loses of a table, which an imported model may need to read it rightly.

    `float32` names the columns of that type. `zeros` says whether a sparse matrix left those out.
    """

    float32: frozenset[str] = frozenset()
    zeros: Zeros = "stored"


@frozen(eq=False, repr=False)
class Dataset:
    """Read-only columns, target and row weights, as `dataset` makes them.

    A categorical column's values are positions among its feature's categories. `target` holds
    int32 positions among the schema's classes, or float64 numbers for regression. `groups` and
    `order`, if given, number each row's group and time in sorted order; a part keeps the numbers.
    """

    schema: Schema
    columns: Columns
    target: Array = field(converter=read_only)
    weights: Floats = field(converter=read_only)
    groups: Ints | None = field(default=None, converter=optional(read_only))
    order: Ints | None = field(default=None, converter=optional(read_only))
    source: Source = Source()

    __reduce__ = reduce_to_fields

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Ints, weights: Floats | None = None) -> "Dataset":
        """The given rows, in the given order, under the same schema and any other `weights`."""
        return self._with(self.columns.take(rows), rows, weights)

    def reordered(self, order: Ints, weights: Floats | None = None) -> "Dataset":
        """`take`, but quicker. It keeps every level, so only all the rows are fit to grow on."""
        pools = [pool.take(order, axis=1) for pool in self.columns.pools]
        return self._with(evolve(self.columns, pools=pools), order, weights)

    def _with(self, columns: Columns, rows: Ints, weights: Floats | None = None) -> "Dataset":
        groups, order = (each if each is None else each[rows] for each in (self.groups, self.order))
        weights = self.weights[rows] if weights is None else weights
        return Dataset(self.schema, columns, self.target[rows], weights, groups, order, self.source)

    @property
    def _keys(self) -> dict[str, Ints]:
        keys = {"groups": self.groups, "order": self.order}
        return {name: each for name, each in keys.items() if each is not None}

    @cached_property
    def cases(self) -> Cases:
        """The independent observations, which folds and samples keep whole, and their `count`."""
        if self.groups is not None:
            return cases_of_groups(self.groups, self.weights)
        return find_cases(self.schema, self.columns, self.target, self.weights, self.order)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the rows and their order, the same on every machine."""
        features = [(each.name, each.kind, each.categories) for each in self.schema.features]
        flat = (
            np.ravel(each.astype(each.dtype.newbyteorder("<"), copy=False))
            for each in self._arrays()
        )
        pieces = [each[at : at + _PIECE] for each in flat for at in range(0, len(each), _PIECE)]
        threads = thread_count() if len(self) * len(self.columns) > _PIECE else 1
        digests = threaded_map(lambda piece: hashlib.sha256(piece.data).digest(), pieces, threads)
        whole = ascii((features, self.schema.classes, *digests, *self._keys))
        return hashlib.sha256(whole.encode()).hexdigest()[:32]

    def _arrays(self) -> Iterator[Array]:
        yield from (*self.columns.arrays(), self.target, self.weights)
        for each in self._keys.values():
            yield np.unique(each, return_inverse=True)[1].astype(np.int64)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dataset):
            return NotImplemented
        same_arrays = map(np.array_equal, self._arrays(), other._arrays())
        same_keys = self._keys.keys() == other._keys.keys()
        return self.schema == other.schema and same_keys and all(same_arrays)

    def __hash__(self) -> int:
        return hash((self.schema, len(self)))

    def __repr__(self) -> str:
        cases = "" if self.cases.count == len(self) else f" ({counted(self.cases.count, 'case')})"
        shape = (
            f"{counted(len(self), 'row')}{cases}, {counted(len(self.schema.features), 'feature')}"
        )
        return f"<Dataset for {self.schema.task} of {self.schema.target!r}: {shape}>"
