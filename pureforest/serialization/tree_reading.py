"""Lists of nodes in JSON as packed trees, decoded in batches that stay in the processor's cache.

A large tree takes several batches, and small trees share one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Raw
from toolz import count

from pureforest.errors import FormatError
from pureforest.records.packed import PackedTable, pack_each
from pureforest.records.schema import Schema
from pureforest.records.structure import check_structure
from pureforest.serialization import document
from pureforest.serialization.node_reading import Fields, NodeReader
from pureforest.serialization.refusals import refusals
from pureforest.serialization.sizes import MAX_BYTES, check_nodes

_BYTES_AT_ONCE = 120_000
# Decoded nodes take several times the room of their text, so a very long list is counted first.
_BYTES_WORTH_COUNTING = 100_000_000
_ONE_PER_NODE = re.compile(rb'"impurity"\s*:')
_ESTIMATE = re.compile(rb'"estimate"\s*:')
# In valid JSON this is never inside a string. A cut at any other depth leaves a bracket open.
_BETWEEN_NODES = re.compile(rb',(?=\s*\{\s*"type")')

_Decoder = msgspec.json.Decoder[list[Any]]


def packed_trees(schema: Schema, texts: Sequence[Raw]) -> Iterator[PackedTable]:
    """Each list's tree. A fault is raised when its tree's turn comes."""
    reader = NodeReader(schema)
    for run in _runs(texts):
        try:
            yield from _read(reader, texts, run, _BYTES_AT_ONCE)
        except FormatError:  # Only a tree that is read alone and whole has its own place for it.
            for position in run:
                yield from _read(reader, texts, range(position, position + 1), MAX_BYTES)


def _runs(texts: Sequence[Raw]) -> Iterator[range]:
    start = size = 0
    for position, text in enumerate(texts):
        if size and size + len(text) > _BYTES_AT_ONCE:
            yield range(start, position)
            start, size = position, 0
        size += len(text)
    yield range(start, len(texts))


def _read(reader: NodeReader, texts: Sequence[Raw], run: range, step: int) -> list[PackedTable]:
    own, classes = [memoryview(texts[each]) for each in run], len(reader.schema.classes)
    if len(own[0]) > _BYTES_WORTH_COUNTING:
        check_nodes(count(_ONE_PER_NODE.finditer(own[0])), classes)

    def by(decoder: _Decoder) -> list[PackedTable]:
        parts, sizes = _decoded(reader, own, step, decoder)
        table = reader.table(parts, sizes)
        check_structure(reader.schema, table, sizes)
        return pack_each(table, sizes)

    with refusals(f"$.trees[{run.start}].nodes"):
        try:
            return by(_nodes_decoder)
        except msgspec.ValidationError:
            if not _ESTIMATE.search(own[0]):
                raise
            return by(_estimated_decoder)


def _decoded(
    reader: NodeReader, texts: Iterable[memoryview], step: int, decoder: _Decoder
) -> tuple[list[Fields], list[int]]:
    """The fields of each batch of nodes, and each tree's number of nodes."""
    parts, sizes, nodes = list[Fields](), list[int](), list[Any]()
    for text in texts:
        sizes.append(0)
        for number, piece in enumerate(_pieces(text, step)):
            if number:
                parts.append(reader.fields(nodes))
                nodes.clear()
            before = len(nodes)
            nodes += decoder.decode(piece)
            sizes[-1] += len(nodes) - before
            check_nodes(sizes[-1], len(reader.schema.classes))
    return [*parts, reader.fields(nodes)], sizes


def _pieces(text: memoryview, step: int) -> Iterator[bytes | memoryview]:
    """A list as several lists, each of about `step` bytes."""
    start, opening = 0, b""
    while cut := _BETWEEN_NODES.search(text, start + step):
        yield b"".join([opening, text[start : cut.start()], b"]"])
        start, opening = cut.end(), b"["
    yield b"[" + text[start:] if start else text


_nodes_decoder: _Decoder = msgspec.json.Decoder(document.Nodes)
_estimated_decoder: _Decoder = msgspec.json.Decoder(document.EstimatedNodes)
