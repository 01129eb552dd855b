from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.kernels.growth import gain_bounds, histograms
from tests.growing.options import kernels, problems


def coarseness(rows_per_bin, fewest_bins):
    """The uncompiled kernels read these as they run."""
    return mock.patch.multiple(
        histograms, _ROWS_PER_COARSE_BIN=rows_per_bin, _FEWEST_COARSE_BINS=fewest_bins
    )


@given(problems(n_rows=st.integers(10, 40)), st.integers(2, 9))
def test_coarse_bins_never_change_a_tree(problem, rows_per_bin):
    data, options = problem
    with kernels(compiled=False):
        with coarseness(rows_per_bin, 1):
            narrowed = pf.build(data, **options)
        with coarseness(1, np.inf):
            assert narrowed == pf.build(data, **options)


@given(problems(n_rows=st.integers(10, 40)))
def test_a_bin_for_every_level_never_changes_a_tree(problem):
    data, options = problem
    with kernels(compiled=False):
        with mock.patch.object(histograms, "_ROWS_PER_SURE_CELL", 1):
            direct = pf.build(data, **options)
        with mock.patch.object(histograms, "_ROWS_PER_SURE_CELL", 99):
            assert direct == pf.build(data, **options)


@given(problems(n_rows=st.integers(10, 40)), st.integers(1, 20))
def test_blocks_of_rows_never_change_a_tree(problem, block):
    data, options = problem
    with kernels(compiled=False), coarseness(3, 1):
        whole = pf.build(data, **options)
        with (
            mock.patch.object(histograms, "BLOCK_ROWS", block),
            mock.patch.object(gain_bounds, "BLOCK_ROWS", block),
        ):
            assert pf.build(data, **options) == whole


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gini", "entropy"])
@pytest.mark.parametrize("signal", [0, 0.02, 1])
@pytest.mark.parametrize("tail", [1, 9])
def test_a_long_column_is_cut_where_trying_every_cut_would(criterion, signal, tail):
    random = np.random.default_rng([tail, int(100 * signal)])
    x, weights = np.arange(300_000.0), random.random(300_000) ** (tail - 1)
    y = (signal * np.sin(x / 50_000) + random.exponential(size=len(x)) + 1) ** tail
    y = y > np.median(y) if criterion in ("gini", "entropy") else y
    left = np.cumsum([weights, weights * y], axis=1, dtype=np.longdouble)[:, :-1]
    right = np.cumsum([weights[::-1], (weights * y)[::-1]], axis=1, dtype=np.longdouble)[:, -2::-1]

    def purity(weight, total):
        if criterion in ("squared_error", "gini"):
            return total**2 / weight
        parts = [total] if criterion == "poisson" else [total, weight - total]
        return sum(part * np.log(np.maximum(part / weight, 1e-300)) for part in parts)

    rows = random.permutation(len(x))
    data = pf.dataset({"x": x[rows] + 0.5}, target=y[rows], weights=weights[rows])
    cut = pf.build(data, criterion=criterion, max_depth=1).root.split.question.cut
    gains = purity(*left) + purity(*right)
    assert gains[int(cut.threshold) - 1] >= gains.max() - 1e-9 * np.ptp(gains)
