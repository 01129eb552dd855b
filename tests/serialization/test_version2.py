"""Files of format version 2, which every later release must load. Never write them again."""

import json

import pytest

import pureforest as pf
from tests.serialization.examples import (
    KEPT,
    assert_answers_as_kept,
    boosted,
    decided,
    kept_names,
    places,
)

EXPECTED = KEPT / "version2/expected.json"


@pytest.mark.parametrize("name", kept_names(EXPECTED))
def test_a_kept_file_answers_as_it_did_when_it_was_saved(name):
    assert_answers_as_kept(EXPECTED, name)


@pytest.mark.parametrize("example", [decided, boosted])
def test_a_kept_file_with_every_new_part(example):
    assert pf.load(EXPECTED.with_name(f"every_part_{example.__name__}.json")) == example()


def test_the_kept_files_use_every_field_of_the_format():
    documents = (json.loads(path.read_bytes()) for path in EXPECTED.parent.glob("*.json"))
    used = {path[-1] for document in documents for path in places(document)}
    fields = {path[-1] for path in places(pf.json_schema()) if path[-2:-1] == ("properties",)}
    assert "missing_texts" in fields
    assert fields <= used
