"""Weights and targets over 24 orders of magnitude, through every path of the engine."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.growing import grower, scheduling
from pureforest.kernels.growth import histograms, row_copies
from tests import naive
from tests.growing.options import any_options, kernels, plain_options, problems

_ORDERS = st.integers(-12, 12) | st.sampled_from([-12, -11, 12])
MAGNITUDES = st.builds(lambda digits, order: digits * 10.0**order, st.floats(1, 9), _ORDERS)


@st.composite
def extreme_problems(draw, options):
    data, chosen = draw(problems(options, n_rows=st.integers(2, 24)))

    def column(cells):
        return np.array(draw(st.lists(cells, min_size=len(data), max_size=len(data))))

    if not data.schema.classes and draw(st.booleans()):
        data = evolve(data, target=column(MAGNITUDES) * column(st.sampled_from([1, -1])))
    weights = column(MAGNITUDES)
    return evolve(data, weights=draw(st.sampled_from([weights, weights, np.ceil(weights)]))), chosen


@contextmanager
def every_fast_path():
    """Coarse bins, row copies and nodes shared among threads, on a tiny table."""
    with ExitStack() as stack:
        for change in (
            kernels(compiled=False),
            mock.patch.multiple(histograms, _ROWS_PER_COARSE_BIN=3, _FEWEST_COARSE_BINS=1),
            mock.patch.object(grower, "_rows_in_a_copy", return_value=8),
            mock.patch.object(row_copies, "FEWEST_ROWS", 2),
            mock.patch.multiple(scheduling, _WORTH_SHARING=12, _STINT=200),
        ):
            stack.enter_context(change)
        yield


def assert_naive_gains(tree, data):
    waiting, criterion = [(tree.root, naive.rows_of(data), 0)], tree.settings.criterion
    for node, rows, depth in waiting:
        assert node.impurity == pytest.approx(naive.impurity(rows, criterion), rel=1e-7, abs=0)
        best = naive.best_questions(rows, data, tree.settings, depth)
        most = naive.gain(rows, naive.partition(rows, best[-1]), criterion) if best else 0
        slack = 1e-7 * node.impurity
        if isinstance(node, pf.Leaf):
            assert not best or most - tree.settings.min_gain <= slack
            continue
        parts = naive.partition(rows, node.split.question)
        assert naive.gain(rows, parts, criterion) == pytest.approx(most, abs=slack, rel=0)
        assert node.split.gain == pytest.approx(most, abs=slack, rel=0)
        waiting += zip(node.children, parts, [depth + 1] * len(parts), strict=True)


@given(extreme_problems(plain_options))
def test_every_node_has_the_naive_gain_whatever_the_magnitudes(problem):
    data, options = problem
    with every_fast_path():
        tree = pf.build(data, threads=2, **options)
    assert_naive_gains(tree, data)
    assert pf.audit(tree, data) == ()


@given(extreme_problems(any_options))
def test_every_option_gives_a_sound_model_whatever_the_magnitudes(problem):
    data, options = problem
    learners = pf.build(threads=2, **options), pf.build_forest(trees=1, **options)
    for learner in learners:
        with every_fast_path():
            model = learner(data)
        assert pf.audit(model, data) == ()
        with kernels(compiled=True):
            assert learner(data) == model


@pytest.mark.parametrize("criterion", ["gini", "entropy", "gain_ratio", "squared_error"])
@pytest.mark.parametrize("weighing", ["decay", "log-uniform", "one heavy row", "whole"])
def test_uneven_weights_fit_every_row(criterion, weighing):
    random = np.random.default_rng(3)
    cells = random.normal(size=(1000, 3))
    target = cells[:, 0] + random.normal(size=1000) * 0.5
    target = target if criterion == "squared_error" else target > 0
    weights = {
        "decay": 0.95 ** np.arange(1000),
        "log-uniform": 10 ** random.uniform(-12, 12, 1000),
        "one heavy row": np.append(1e12, np.full(999, 1e-12)),
        "whole": np.ceil(10 ** random.uniform(0, 13, 1000)),
    }[weighing]
    data = pf.dataset(cells, target=target, weights=weights)
    tree = pf.build(data, criterion=criterion)
    assert np.array_equal(pf.predict(tree, cells), target)
    assert pf.audit(tree, data) == ()
    assert pf.audit(pf.build_forest(data, trees=3, criterion=criterion), data) == ()


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_many_categories_are_sorted_rightly_under_uneven_weights(criterion):
    random = np.random.default_rng(1)
    level, target = random.integers(11, size=40), random.normal(size=40)
    level[:11], weights = range(11), np.append(1e12, 10 ** random.uniform(-12, -10, 39))
    target = target if criterion == "squared_error" else target > 0
    data = pf.dataset({"level": level}, target=target, weights=weights, categorical="level")
    assert_naive_gains(pf.build(data, criterion=criterion, max_depth=1), data)


@pytest.mark.parametrize("seed", range(8))
def test_heavy_tails_pass_the_audit(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=200_000)
    noise = random.standard_cauchy(len(x)) ** 3 if seed < 6 else -random.pareto(0.3, len(x))
    data = pf.dataset({"x": x, "y": x + noise})
    assert pf.audit(pf.build(data, max_depth=2, min_samples_leaf=100), data) == ()


def test_too_many_categories_for_the_classes_are_refused():
    rows = np.arange(100_000)
    data = pf.dataset({"x": rows, "y": rows // 2}, categorical=["x", "y"])
    with pytest.raises(pf.DataError, match="50,000 classes make 5,000,000,000 counts"):
        pf.build(data)
