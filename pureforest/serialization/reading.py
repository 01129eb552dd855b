"""JSON text as a model. Everything is checked on the way, and each refusal says where."""

import json
import re
import sys
from typing import TypeVar

import msgspec

from pureforest.errors import FormatError, SettingsError
from pureforest.pipeline import pipe
from pureforest.records.decisions import DecisionRule
from pureforest.records.models import Boosted, Forest, Model, Tree, margin_schema
from pureforest.records.schema import Schema
from pureforest.serialization import document
from pureforest.serialization.decisions import read_decision
from pureforest.serialization.refusals import refusals
from pureforest.serialization.schemas import schema_of
from pureforest.serialization.settings import settings_reader
from pureforest.serialization.sizes import check_bytes, check_nesting
from pureforest.serialization.tree_reading import packed_trees

T = TypeVar("T")

_OPENING_BYTES = 256
_SAFE_RECURSION_LIMIT = 5000


class _Header(msgspec.Struct):
    """What every version of the format starts with."""

    format: str = ""
    version: float = document.VERSION


def from_json(text: str | bytes | bytearray) -> Model:
    """The model in a document that `to_json` wrote, or else a `FormatError`.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]}))
    >>> pf.from_json(pf.to_json(tree)) == tree
    True
    """
    if not isinstance(text, str | bytes | bytearray):
        raise TypeError(
            f"from_json takes JSON text, as str or bytes; got {type(text).__name__}. "
            "To read a file, use load."
        )
    check_bytes(len(text))
    with refusals("$"):
        return pipe(text, _utf8, _document, _model)


def check_opening(start: bytes | bytearray) -> None:
    """Refuse by its first bytes what cannot be a JSON object, however long it goes on."""
    opening = (
        start[:_OPENING_BYTES].decode(json.detect_encoding(bytes(start[:4])), "replace").lstrip()
    )
    if opening[:1] not in "{":
        raise FormatError(
            f"This is not a pureforest model, which is a JSON object: it starts with "
            f"{opening[:40]!r}. from_json takes JSON text, and load takes a path."
        )


def _utf8(text: str | bytes | bytearray) -> bytes | bytearray:
    if isinstance(text, str):
        return text.removeprefix("\ufeff").encode()
    encoding = json.detect_encoding(bytes(text[:4]))
    return text if encoding == "utf-8" else text.decode(encoding).encode()


def _document(content: bytes | bytearray) -> document.Document:
    check_opening(content)
    if sys.getrecursionlimit() > _SAFE_RECURSION_LIMIT:
        # The decoder relies on that limit to stop before it overflows the stack.
        check_nesting(content)
    try:
        return _decoded(content, document.Document)
    except msgspec.ValidationError:
        # Another format or version explains any number of other faults, so it comes first.
        _check_header(_decoded(content, _Header))
        raise


def _decoded(content: bytes | bytearray, layout: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=layout)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError as error:
        raise _syntax_fault(content, error) from None


def _check_header(header: _Header) -> None:
    if header.format != document.FORMAT:
        raise FormatError('This is not a pureforest model: it lacks "format": "pureforest".')
    if header.version > document.VERSION:
        raise FormatError(
            f"The document has format version {header.version:g}, which is newer than version "
            f"{document.VERSION}, the last that this pureforest reads. Upgrade pureforest."
        )


def _syntax_fault(content: bytes | bytearray, error: msgspec.DecodeError) -> FormatError:
    place = re.search(r"\(byte (\d+)\)", str(error))
    offset = int(place[1]) if place else len(content)
    line = content.count(b"\n", 0, offset) + 1
    if not place:
        return FormatError(f"The document is cut short: it ends on line {line}, at byte {offset}.")
    nearby = content[max(offset - 30, 0) : offset + 20].decode(errors="replace")
    return FormatError(f"{error}, on line {line}, near {nearby!r}.")


def _model(written: document.Document) -> Model:
    if written.model == "tree" and len(written.trees) > 1:
        raise FormatError(f"The document's model is a tree, but it holds {len(written.trees)}.")
    if (written.model == "boosted") != (written.boosting is not None):
        raise FormatError('A boosted model must have "boosting", and no other model may.')
    schema = schema_of(written)
    try:
        decision = read_decision(schema, written.decision)
    except SettingsError as error:
        raise FormatError(f"The decision is not valid: {error}") from None
    if (boosting := written.boosting) is None:
        trees = _trees(written, schema, decision)
        return Forest(trees) if written.model == "forest" else trees[0]
    trees, outputs = _trees(written, margin_schema(schema), None), map(int, boosting.outputs)
    try:
        return Boosted(schema, boosting.base, trees, boosting.link, outputs, decision)
    except SettingsError as error:
        raise FormatError(f"The boosting is not valid: {error}") from None


def _trees(written: document.Document, schema: Schema, decision: DecisionRule | None) -> list[Tree]:
    read_settings, trees = settings_reader(schema, written.version), []
    packed = packed_trees(schema, [tree.nodes for tree in written.trees])
    for position, tree in enumerate(written.trees):
        try:
            settings = tree.settings and read_settings(tree.settings)
            trees.append(Tree(schema, settings, next(packed), decision))
        except FormatError as error:
            raise FormatError(f"Tree {position}: {error}") from None
    return trees
