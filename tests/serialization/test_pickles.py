"""Pickles by earlier releases, which every later one must load. Never write them again."""

import gzip
import pickle

import pytest
from attrs import asdict

import pureforest as pf
from pureforest.records import pickling
from tests.serialization.examples import KEPT, boosted, classifier

pytest.importorskip("sklearn")
from sklearn.base import clone

from tests.serialization.pickled import ROWS, answers_of


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_kept_pickle_loads_as_its_json_does_and_answers_as_it_did(version):
    kept = pickle.loads(gzip.decompress((KEPT / f"pickles/{version}.pickle.gz").read_bytes()))
    assert len(kept) >= 10
    for name, (thing, text, answers) in kept.items():
        model, from_text = getattr(thing, "model_", thing), pf.from_json(text)
        assert model == from_text, name
        assert asdict(model.schema) == asdict(from_text.schema), name
        assert pf.to_json(model) == pf.to_json(from_text), name
        assert answers_of(thing) == answers_of(pickle.loads(pickle.dumps(thing))) == answers, name
        if thing is not model:
            assert repr(clone(thing).fit(ROWS, thing.predict(ROWS))) == repr(thing)


@pytest.mark.parametrize("model", [classifier(), pf.Forest([classifier()]), boosted()], ids=repr)
def test_a_newer_pickle_is_refused_before_its_parts_are_looked_up(model, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(pickling, "PICKLE_FORMAT", pickling.PICKLE_FORMAT + 1)
        pickled = pickle.dumps(model).replace(b"Schema", b"Scheme")
    with pytest.raises(pf.FormatError, match=r"format 3, which is newer .* as JSON"):
        pickle.loads(pickled)
