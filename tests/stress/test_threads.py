import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pandas as pd
import pytest
from toolz import compose_left

import pureforest as pf
from tests.stress.scenes import PATIENCE, table

THREADS = 8


@pytest.fixture(autouse=True)
def _frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def at_once(steps, subject):
    """Each thread takes all the steps, starting from a different one."""
    start = Barrier(THREADS)

    def work(first):
        start.wait(PATIENCE)
        order = [(first + index) % len(steps) for index in range(len(steps))]
        results = {index: steps[index](subject) for index in order}
        return [results[index] for index in range(len(steps))]

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, range(THREADS)))


@pytest.mark.parametrize("learner", [pf.build(max_depth=6), pf.build_forest(trees=4, max_depth=4)])
def test_many_threads_share_one_model(learner):
    rows = pd.DataFrame(table(3000))
    model = learner(rows)
    steps = [
        compose_left(pf.classify(rows=rows), list),
        compose_left(pf.probabilities(rows=rows), bytes),
        lambda model: [pf.classify_one(model, row) for row in rows[:50].to_dict("records")],
        pf.evaluate(data=rows),
        pf.importances(),
        pf.audit(),
        pf.to_json(),
        pf.to_python(),
        hash,
    ]
    # In a copy, nothing that a model works out on first use is there yet.
    unused = pickle.loads(pickle.dumps(model))
    assert at_once(steps, unused) == [[step(model) for step in steps]] * THREADS


def test_many_threads_grow_from_one_table():
    rows = pd.DataFrame(table(3000))
    steps = [pf.build(), pf.build(max_leaves=20), pf.build_forest(trees=3), pf.build_pruned(k=3)]
    expected = [[step(rows) for step in steps]] * THREADS
    assert at_once(steps, rows) == expected
    assert at_once(steps, pf.dataset(rows)) == expected
