"""A predictor gives a batch's answers, and nothing that serves waits for numba."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.kernels.routing import BLOCK
from pureforest.prediction.batches import SMALL_BATCH
from pureforest.runtime.compiling import Kernel
from tests.prediction.test_single import ODD_CELLS
from tests.prediction.walking import outcome
from tests.processes import output_of

numeric_models = strategies.models(schema=strategies.schemas(kind="number"))
models = strategies.models() | numeric_models


def assert_serves_as_a_batch(ready, row):
    model = ready.model
    assert outcome(lambda: ready.predict(row)) == outcome(
        lambda: pf.predict(model, [row]).tolist()[0]
    )
    if model.schema.classes:
        assert outcome(lambda: ready.probabilities(row)) == outcome(
            lambda: dict(zip(model.schema.classes, pf.probabilities(model, [row])[0], strict=True))
        )


@given(models, st.data())
def test_a_predictor_equals_a_batch(model, source):
    ready = pf.predictor(model)
    for row in source.draw(st.lists(strategies.rows(model), min_size=1, max_size=3)):
        cells = [row[name] for name in model.schema.names]
        for form in (row, cells, (*cells, "label"), cells[1:]):
            assert_serves_as_a_batch(ready, form)


@given(numeric_models, st.data())
def test_a_predictor_reads_arrays_and_odd_cells_as_a_batch_does(model, source):
    ready, row = pf.predictor(model), source.draw(strategies.rows(model, missing=False))
    cells = np.array([row[name] for name in model.schema.names], float)
    with np.errstate(all="ignore"):
        arrays = [cells.astype(kind) for kind in ("f8", "f4", "f2", "i8")]
    name = source.draw(st.sampled_from(model.schema.names))
    for form in (*arrays, *({**row, name: cell} for cell in [*ODD_CELLS, np.nan])):
        assert_serves_as_a_batch(ready, form)


@given(models, st.data())
def test_a_small_batch_is_the_same_with_no_kernel_loaded(model, source):
    rows = source.draw(st.lists(strategies.rows(model, unseen=False), min_size=1, max_size=4))
    verbs = [pf.leaves, pf.predict, *[pf.probabilities] * bool(model.schema.classes)]
    pf.predictor(model)
    compiled = [verb(model, rows).tolist() for verb in verbs]
    with mock.patch.object(Kernel, "would_stall", return_value=True):
        assert [verb(model, rows).tolist() for verb in verbs] == compiled


def ladder(n_trees):
    """Stumps on x, with thresholds at 0.1, 0.2 and so on."""
    schema = pf.Schema([pf.Feature("x")], "y", [False, True])
    low, high, both = (pf.Counts(schema.classes, each) for each in ([2, 1], [0, 1], [2, 2]))

    def stump(step):
        split = pf.Split(pf.Question("x", pf.AtMost(step / 10)), 0.5)
        root = pf.Branch(split, (pf.Leaf(low, 0.0), pf.Leaf(high, 0.0)), both, 0.5)
        return pf.Tree.from_root(schema, root)

    return pf.Forest(map(stump, range(1, n_trees + 1)))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_threads_share_a_predictor_of_more_trees_than_a_block(dtype):
    forest = ladder(BLOCK + 30)
    rows = (np.arange(3000) / 100).astype(dtype)[:, None]
    with ThreadPoolExecutor(4) as pool:
        shares = [each[True] for each in pool.map(pf.predictor(forest).probabilities, rows)]
    assert shares == pf.probabilities(forest, rows)[:, 1].tolist()


def margin_step():
    low, high, both = pf.Moments(1, -0.5, 0), pf.Moments(1, 0.5, 0), pf.Moments(2, 0, 0.5)
    split = pf.Split(pf.Question("x", pf.AtMost(0.5)), 0.25)
    root = pf.Branch(split, (pf.Leaf(low, 0.0), pf.Leaf(high, 0.0)), both, 0.25)
    return pf.Tree.from_root(pf.Schema([pf.Feature("x")], "y"), root)


def test_a_predictor_is_a_value_that_pickles():
    ready = pf.predictor(ladder(3))
    copied = pickle.loads(pickle.dumps(ready))
    assert copied == ready
    assert copied.predict([1]) is True


def test_a_predictor_refuses_what_it_cannot_do():
    with pytest.raises(TypeError, match="predictor takes a Tree"):
        pf.predictor("model.json")
    with pytest.raises(pf.SettingsError, match="regression model"):
        pf.predictor(margin_step()).probabilities([1])


TRAFFIC = """
import pickle, sys
import numpy as np
import pureforest as pf
from pureforest.runtime import compiling

compiling.STEPS_WORTH_COMPILING = 0  # As after any amount of traffic.
with open(sys.argv[1], "rb") as file:
    models = pickle.load(file)

def traffic():
    answers = []
    for model in models:
        for size in (1, 10, int(sys.argv[2])):
            for dtype in ("f8", "f4", "u1"):
                rows = (np.arange(size) / 10).astype(dtype)[:, None]
                for table in (rows, {"x": rows[:, 0], "other": rows[:, 0]}):
                    for verb in (pf.classify, pf.predict, pf.probabilities, pf.leaves):
                        answers.append(verb(model, table).tolist())
        for verb in (pf.classify_one, pf.predict_one, pf.probabilities_one):
            answers += [verb(model, [x / 10]) for x in range(200)]
    return answers

before = traffic()
print("numba" in sys.modules)
ready = list(map(pf.predictor, models))
compiling.Thread = None  # Any more loading would fail.
print(traffic() == before, *(each.predict(np.float32([9])) for each in ready))
"""


def test_single_rows_and_small_batches_never_load_numba(tmp_path):
    forest = ladder(5)
    boosted = pf.Boosted(forest.schema, 0, [margin_step()] * 2, link="logit")
    (tmp_path / "models").write_bytes(pickle.dumps([forest.trees[0], forest, boosted]))
    printed = output_of("-c", TRAFFIC, tmp_path / "models", SMALL_BATCH)
    assert printed.split() == ["False", "True", "True", "True", "True"]


GROWING = """
import numpy as np
import pureforest as pf
from pureforest.prediction import routing

cells = np.random.default_rng(0).normal(size=(20_000, 3))
tree = pf.build(pf.dataset(cells, target=cells[:, 0] > 0))
routing.path_of = None  # Routing in plain Python would fail.
print(*(pf.classify(tree, np.array([[9, 0, 0]], kind))[0] for kind in ("f8", "f4", "i8")))
"""


def test_small_batches_run_compiled_once_growing_has_loaded_numba():
    assert output_of("-c", GROWING).split() == ["True"] * 3


EXPLAINING = """
import pickle, sys
import numpy as np
import pureforest as pf
from pureforest.runtime import compiling

with open(sys.argv[1], "rb") as file:
    classifier, regressor, held_out = pickle.load(file)

def request(rows):
    for model in (classifier, regressor):
        pf.contributions(model, rows), pf.reasons(model, rows), pf.leaves(model, rows)
        pf.explain(model, rows[0]), pf.explain(model.trees[0], rows[0])
    pf.intervals(regressor, rows, data=held_out)

request([[0.0]])
print("numba" in sys.modules)
compiling.Thread = None  # Any more loading would fail.
compiling.worth_compiling(float("inf"))  # As after any amount of traffic.
for size in (1, 10, int(sys.argv[2])):
    for dtype in ("f8", "f4", "u1"):
        request((np.arange(size) / 10).astype(dtype)[:, None])
"""


@pytest.mark.parametrize(("n_trees", "loads"), [(2, False), (200, True)])
def test_explaining_a_small_batch_loads_numba_at_the_first_call_or_never(tmp_path, n_trees, loads):
    step, held_out = margin_step(), {"x": np.arange(50.0), "y": np.arange(50.0)}
    served = ladder(n_trees), pf.Boosted(step.schema, 0, [step] * n_trees, link="log"), held_out
    (tmp_path / "models").write_bytes(pickle.dumps(served))
    size = 20 if loads else SMALL_BATCH
    assert output_of("-c", EXPLAINING, tmp_path / "models", size).split() == [str(loads)]
