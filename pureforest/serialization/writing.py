"""A model as JSON text, with a line for each feature and for each node."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from pureforest.errors import FormatError
from pureforest.pipeline import pipe, verb
from pureforest.records.models import Boosted, Forest, Model, trees_of
from pureforest.records.schema import Schema
from pureforest.records.settings import Settings
from pureforest.records.values import plain
from pureforest.serialization import document
from pureforest.serialization.decisions import write_decision
from pureforest.serialization.node_writing import NodeWriter
from pureforest.serialization.schemas import read_schema, write_schema
from pureforest.serialization.settings import SettingsLayout, settings_reader, write_settings
from pureforest.serialization.sizes import check_bytes, check_nodes


@verb
def to_json(model: Model, /) -> str:
    """A model as a JSON document, which `from_json` turns back into an equal model.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 3], "y": ["a", "b"]}))
    >>> print(pf.to_json(tree).splitlines()[-3])
    {"type":"leaf","id":2,"impurity":0.0,"summary":[0,1]}
    """
    trees_of(model, "to_json")
    return pipe(model, document_pieces, b"".join, bytes.decode)


def document_pieces(model: Model) -> Iterator[bytes]:
    """The document in UTF-8, a piece at a time. What could not be loaded again is refused."""
    size = 0
    try:
        for piece in _pieces(model):
            size += len(piece)
            check_bytes(size)
            yield piece
    except UnicodeEncodeError as error:
        raise FormatError(
            f"{error.object!r} is not valid Unicode, so JSON cannot hold it."
        ) from None
    except msgspec.ValidationError as error:
        raise FormatError(f"The model's schema or settings are not valid: {error}.") from None


def _pieces(model: Model) -> Iterator[bytes]:
    kind = {Forest: "forest", Boosted: "boosted"}.get(type(model), "tree")
    trees = trees_of(model, "to_json")
    header = f'"format": "{document.FORMAT}", "version": {document.VERSION}, "model": "{kind}"'
    yield b"{%b,\n" % header.encode()
    yield b'"schema": %b,\n' % _schema(model.schema)
    if model.decision is not None:
        yield b'"decision": %b,\n' % _encoder.encode(write_decision(model.schema, model.decision))
    if isinstance(model, Boosted):
        boosting = document.BoostingLayout(model.link, [*model.base], [*model.outputs])
        yield b'"boosting": %b,\n' % _encoder.encode(boosting)
    yield b'"trees": [\n'
    writer, reader = NodeWriter(trees[0].schema), settings_reader(trees[0].schema, document.VERSION)
    for tree in trees:
        check_nodes(tree.n_nodes, len(tree.schema.classes))
    openings = (b'{"settings": %b,\n"nodes": [\n' % _settings(x.settings, reader) for x in trees)
    closing = b""
    for first, nodes in writer.batches(trees):
        yield b",\n" if first else closing + next(openings)
        yield _lines(nodes)
        closing = b"\n]},\n"
    yield b"\n]}\n]}\n"


def _schema(schema: Schema) -> bytes:
    written = write_schema(schema)
    before_features = _encoder.encode(msgspec.structs.replace(written, features=[]))[:-2]
    text = b"%b\n%b\n]}" % (before_features, _lines(written.features))
    read_schema(msgspec.json.decode(text, type=document.SchemaLayout))
    return text


def _settings(settings: Settings | None, reader: Callable[[Any], Settings]) -> bytes:
    if settings is None:
        return b"null"
    # Going by way of reading both checks hand-written settings and spells equal ones alike.
    written = msgspec.convert(write_settings(settings), SettingsLayout)
    return _encoder.encode(write_settings(reader(written)))


def _lines(items: Iterable[object]) -> bytes:
    return _encoder.encode_lines(items)[:-1].replace(b"\n", b",\n")


_encoder = msgspec.json.Encoder(enc_hook=plain)
