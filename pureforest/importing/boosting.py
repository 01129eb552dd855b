"""Another library's trees as one `Boosted` model."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from toolz import partition_all

from pureforest.errors import FormatError, SettingsError
from pureforest.importing.schemas import Coding
from pureforest.importing.trees import SourceTree, TreeReader, breadth_first
from pureforest.records.models import Boosted, Link, Tree, margin_schema
from pureforest.records.pooling import table_from_leaves, tree_from_leaves
from pureforest.records.schema import Schema
from pureforest.runtime.arrays import Array, Ints, offsets

_TREES_AT_ONCE = 100


def boosted_model(
    schema: Schema,
    coding: Coding,
    sources: Iterable[SourceTree],
    base: Iterable[float],
    link: Link,
    outputs: Sequence[int] = (),
) -> Boosted:
    """A model whose branches are summed up from the leaves, so that it passes `audit`."""
    reader, read = TreeReader(margin_schema(schema), coding), list[SourceTree]()
    with _blaming(read):
        read += sources
    trees = list[Tree]()
    for batch in partition_all(_TREES_AT_ONCE, read):
        try:
            with np.errstate(over="raise"):
                trees += _read_together(reader, batch)
        except (FormatError, FloatingPointError):  # One by one, they show which is at fault.
            with _blaming(trees):
                trees += (_read_alone(reader, source) for source in batch)
    try:
        return Boosted(schema, base, trees, link, outputs)
    except SettingsError as error:
        raise FormatError(str(error)) from None


@contextmanager
def _blaming(done: Sized) -> Iterator[None]:
    """Name the tree after those that are `done` in any error."""
    try:
        with np.errstate(over="raise"):
            yield
    except (FormatError, FloatingPointError) as error:
        raise FormatError(f"Tree {len(done)}: {error}") from None


def _read_alone(reader: TreeReader, source: SourceTree) -> Tree:
    table = reader.table(source)
    try:
        return tree_from_leaves(reader.schema, table, "squared_error")
    except FloatingPointError as error:
        raise FormatError(f"Its leaves are too large to add up: {error}") from None


def _read_together(reader: TreeReader, sources: Sequence[SourceTree]) -> list[Tree]:
    """Small trees cost more in calls than in nodes, so they are read as the subtrees of one."""
    source, starts = _joined(sources)
    table = table_from_leaves(reader.schema, reader.table(source), "squared_error")
    owner = starts.searchsorted(breadth_first(source.children), side="right")
    order = owner.argsort(kind="stable")
    table, edges = table.select(order, table.is_leaf[order]), np.bincount(owner).cumsum()
    runs = (table.run(*each) for each in pairwise(edges.tolist()))
    return [Tree.from_table(reader.schema, run, None) for run in runs]


def _joined(sources: Sequence[SourceTree]) -> tuple[SourceTree, Ints]:
    """The trees under a balanced tree of idle questions, which come first; and their roots."""
    idle, sizes = len(sources) - 1, np.array([len(each.children) for each in sources])
    roots = idle + offsets(sizes)[:-1]

    def column(name: str, at_top: Any) -> Array:
        parts = [getattr(each, name) for each in sources]
        return np.concatenate([np.full((idle, *parts[0].shape[1:]), at_top), *parts])

    children = column("children", 0)
    if np.any(children[idle:] >= sizes.repeat(sizes)[:, None]):
        raise FormatError("A node has a child that does not exist.")
    children[idle:] += (children[idle:] >= 0) * roots.repeat(sizes)[:, None]
    children[:idle] = np.append(np.arange(idle), roots)[1:].reshape(idle, 2)
    placed = zip(roots.tolist(), sources, strict=True)
    return SourceTree(
        children,
        column("feature", 0),
        column("threshold", np.inf),
        column("missing_second", True),
        column("summary", 0.0),
        {root + node: codes for root, each in placed for node, codes in each.sets.items()},
        sources[0].unseen_as_missing,
    ), roots
