"""Another library's trees as one `Boosted` model."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from toolz import partition_all

from pureforest.errors import FormatError, SettingsError
from pureforest.importing.schemas import Coding
from pureforest.importing.trees import SourceTrees, TreeReader, breadth_first
from pureforest.records.models import Boosted, Link, Tree, margin_schema
from pureforest.records.packed import pack_each
from pureforest.records.pooling import table_from_leaves
from pureforest.records.schema import Schema
from pureforest.runtime.arrays import Array, Ints

T = TypeVar("T")

_TREES_AT_ONCE = 100


def boosted_model(
    schema: Schema,
    coding: Coding,
    theirs: Iterable[T],
    as_source: Callable[[Sequence[T]], SourceTrees],
    base: Iterable[float],
    link: Link,
    outputs: Sequence[int] = (),
) -> Boosted:
    """A model whose branches are summed up from the leaves, so that it passes `audit`."""
    reader, trees = TreeReader(margin_schema(schema), coding), list[Tree]()
    with np.errstate(over="raise"):
        for batch in partition_all(_TREES_AT_ONCE, theirs):
            try:
                trees += _read(reader, as_source(batch))
            except (FormatError, FloatingPointError):  # One by one, they show which is at fault.
                try:
                    for each in batch:
                        trees += _read(reader, as_source([each]))
                except (FormatError, FloatingPointError) as error:
                    raise FormatError(f"Tree {len(trees)}: {error}") from None
    try:
        return Boosted(schema, base, trees, link, outputs)
    except SettingsError as error:
        raise FormatError(str(error)) from None


def _read(reader: TreeReader, sources: SourceTrees) -> list[Tree]:
    """Small trees cost more in calls than in nodes, so they are read as the subtrees of one."""
    source, roots = _joined(sources)
    numbers = breadth_first(source.children)
    table = reader.table(source, numbers)
    try:
        table = table_from_leaves(reader.schema, table, "squared_error")
    except FloatingPointError as error:
        raise FormatError(f"Its leaves are too large to add up: {error}") from None
    owner = roots.searchsorted(numbers, side="right")
    order, sizes = owner.argsort(kind="stable")[roots[0] :], np.bincount(owner)[1:].tolist()
    each = pack_each(table.select(order, table.is_leaf[order]), sizes)
    return [Tree(reader.schema, None, packed) for packed in each]


def _joined(sources: SourceTrees) -> tuple[SourceTrees, Ints]:
    """The trees under a balanced tree of idle questions, which come first; and their roots."""
    sizes = np.array(sources.sizes)
    idle = len(sizes) - 1
    roots = idle + sizes.cumsum() - sizes

    def below(at_top: Any, column: Array) -> Array:
        return np.concatenate([np.full((idle, *column.shape[1:]), at_top), column])

    if (sources.children >= sizes.repeat(sizes)[:, None]).any():
        raise FormatError("A node has a child that does not exist.")
    children = below(0, sources.children + (sources.children >= 0) * roots.repeat(sizes)[:, None])
    children[:idle] = np.concatenate([np.arange(idle), roots])[1:].reshape(idle, 2)
    return SourceTrees(
        [len(children)],
        children,
        below(0, sources.feature),
        below(np.inf, sources.threshold),
        below(True, sources.missing_second),
        below(0.0, sources.summary),
        {idle + node: codes for node, codes in sources.sets.items()},
        sources.unseen_as_missing,
    ), roots
