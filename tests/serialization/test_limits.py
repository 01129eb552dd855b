import gzip
import json
import tracemalloc
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from attrs import evolve

import pureforest as pf
from pureforest.records.limits import MAX_CLASSES
from pureforest.serialization import node_writing, reading, sizes, tree_reading
from tests.serialization.examples import chain_of, classifier, document_of, forest

MEGABYTE = 2**20


@contextmanager
def refused(message, within=64 * MEGABYTE):
    tracemalloc.start()
    try:
        with pytest.raises(pf.FormatError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < within
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (b"", b"\0", "not a pureforest model"),
        (b"", b" ", "expands past"),
        (b'{"format": "', b"a", "expands past"),
    ],
)
def test_a_small_file_that_expands_to_gigabytes_is_refused(tmp_path, start, filler, message):
    path = tmp_path / "model.json.gz"
    path.write_bytes(gzip.compress(start) + gzip.compress(filler * MEGABYTE) * 4096)
    with refused(message):
        pf.load(path)


@pytest.mark.parametrize(
    ("size", "message"), [(sizes.MAX_BYTES + 1, "limit of"), (2**32, "not a pureforest")]
)
def test_a_huge_file_is_refused_unread(tmp_path, size, message):
    with open(tmp_path / "sparse", "wb") as stream:
        stream.truncate(size)
    with refused(message):
        pf.load(tmp_path / "sparse")


@pytest.mark.parametrize("opening", ["[", '{"a":'])
@pytest.mark.parametrize("after", ['"nodes": ', '"settings": ', '"values":', '"format": '])
def test_deep_nesting_is_refused(opening, after):
    with refused(None):
        pf.from_json(pf.to_json(classifier()).replace(after, after + opening * 200_000, 1))


def test_nesting_is_measured_where_the_recursion_limit_would_not_stop_the_decoder(monkeypatch):
    monkeypatch.setattr(reading, "_SAFE_RECURSION_LIMIT", 0)
    with pytest.raises(pf.FormatError, match="limit of 100 levels"):
        pf.from_json('{"a":' + '["]\\\\", "\\"]",' * 100)
    brackets = chain_of(pf.Schema([], "y", ['\\"' + "[" * 200, "\\", "{" * 200]), [])
    assert pf.from_json(pf.to_json(brackets)) == brackets


def test_too_many_classes_are_refused():
    document = document_of(classifier())
    document["schema"]["classes"]["values"] = list(range(MAX_CLASSES + 1))
    with refused("50,001 classes exceed"):
        pf.from_json(json.dumps(document))


def test_too_many_classes_times_nodes_are_refused_before_any_table_is_made(monkeypatch):
    document = document_of(classifier())
    document["schema"]["classes"]["values"] = list(range(MAX_CLASSES))
    del document["schema"]["positive"], document["decision"]
    document["trees"] = [{"settings": None, "nodes": document["trees"][0]["nodes"][-1:] * 20_001}]
    text = json.dumps(document)
    with refused("50,000 classes times 20,001 nodes"):
        pf.from_json(text)
    monkeypatch.setattr(tree_reading, "_BYTES_WORTH_COUNTING", 0)
    monkeypatch.delattr(tree_reading, "_nodes_decoder")  # A very long list is not even decoded.
    with pytest.raises(pf.FormatError, match="50,000 classes times 20,001 nodes"):
        pf.from_json(text)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_NODES", "MAX_CLASS_CELLS"])
def test_writing_and_reading_stop_at_the_same_size(tmp_path, monkeypatch, limit):
    tree, path = classifier(), tmp_path / "model.json.gz"
    text = pf.to_json(tree)
    size = {"MAX_BYTES": len(text), "MAX_NODES": 20, "MAX_CLASS_CELLS": 40}[limit]
    monkeypatch.setattr(sizes, limit, size)
    pf.save(tree, path)
    assert pf.load(path) == pf.from_json(text) == tree
    monkeypatch.setattr(sizes, limit, size - 1)
    for call in (lambda: pf.to_json(tree), lambda: pf.from_json(text), lambda: pf.load(path)):
        with pytest.raises(pf.FormatError, match="limit of"):
            call()


def test_save_never_compresses_further_than_load_allows(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "FREE_EXPANSION", 0)
    name, path = "x" * 50_000, tmp_path / "model.json.gz"
    tree = chain_of(pf.Schema([pf.Feature(name)], "y"), [pf.Question(name, pf.Present())] * 50)
    pf.save(tree, path)
    assert pf.load(path) == tree
    path.write_bytes(gzip.compress(pf.to_json(tree).encode()))
    with pytest.raises(pf.FormatError, match="decompress it first"):
        pf.load(path)


@pytest.mark.parametrize(("classes", "rows"), [(1000, 1500), (5000, 900), (300, 4000)])
def test_many_classes_are_written_in_the_memory_of_their_text(tmp_path, classes, rows):
    summary = np.zeros((2 * rows + 1, classes), np.uint16)
    summary[:, 0] = 1
    schema = pf.Schema([pf.Feature("x")], "y", range(classes))
    chain = chain_of(schema, [pf.Question("x", pf.Present())] * rows)
    tree = pf.Tree.from_table(schema, evolve(chain.table, summary=summary), None)
    tracemalloc.start()
    size = len(pf.to_json(tree))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * size
    pf.save(tree, tmp_path / "model.gz")
    assert pf.load(tmp_path / "model.gz") == tree


@pytest.mark.parametrize("cells", [1, 70, 600])
@pytest.mark.parametrize("example", [classifier, forest])
def test_the_text_does_not_depend_on_the_batches(monkeypatch, example, cells):
    expected = pf.to_json(example())
    monkeypatch.setattr(node_writing, "_CELLS_AT_ONCE", cells)
    assert pf.to_json(example()) == expected


@pytest.mark.parametrize(("trees", "width"), [(300, 300), (50, 4000), (1000, 50)])
def test_loading_does_not_go_through_every_feature_for_every_tree(trees, width):
    schema = pf.Schema([pf.Feature(f"x{at}") for at in range(width)], "y")
    model = pf.Forest([chain_of(schema, [pf.Question("x7", pf.AtMost(0))])] * trees)
    text = pf.to_json(model)
    with mock.patch.object(pf.Feature, "is_categorical", new_callable=mock.PropertyMock) as read:
        read.return_value = False
        assert pf.from_json(text) == model
    assert width <= read.call_count <= 3 * (trees + width)
