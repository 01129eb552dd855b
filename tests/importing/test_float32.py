"""Narrow floats go as in the library that was trained on them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from xgboost import XGBRegressor

import pureforest as pf
from pureforest.importing.trees import past_decimals
from pureforest.kernels.decimals import widened
from pureforest.sklearn import from_sklearn

IMPORTS = {
    "LightGBM": (LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1), pf.from_lightgbm),
    "histograms": (HistGradientBoostingRegressor(max_iter=5, max_bins=20), from_sklearn),
    "XGBoost": (XGBRegressor(n_estimators=5, n_jobs=1), pf.from_xgboost),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("library", IMPORTS)
def test_cells_of_the_type_in_training_go_as_in_the_library(library, kind):
    """Training has every other tenth, so each threshold lies on a tenth."""
    estimator, imported = IMPORTS[library]
    random, cells = np.random.default_rng(0), (np.arange(-60, 60)[:, None] / 10).astype(kind)
    fitted = estimator.fit(np.repeat(cells[::2], 21, axis=0), random.random(1260))
    model, expected = imported(fitted), fitted.predict(cells)
    for rows in (cells, cells.astype(float), pf.dataset(cells, target=expected)):
        np.testing.assert_allclose(pf.predict(model, rows), expected, rtol=1e-6)
    assert [pf.predict_one(model, row) for row in cells] == pytest.approx(expected)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("step", [1_234_567_000, 12_345_679, 5_000_000])
def test_large_cells_go_as_in_histogram_boosting(step, kind):
    random = np.random.default_rng(0)
    cells = (random.integers(-60, 60, (999, 1)) * step).astype(kind)
    fitted = IMPORTS["histograms"][0].fit(cells, random.random(999))
    assert pf.predict(from_sklearn(fitted), cells) == pytest.approx(fitted.predict(cells))


def test_histogram_boosting_can_set_minus_infinity_apart():
    cells = np.repeat([-np.inf, -1e308, 0, np.inf], 30)[:, None]
    fitted = IMPORTS["histograms"][0].fit(cells, np.repeat([5, 0, 1, 9], 30))
    assert pf.predict(from_sklearn(fitted), cells) == pytest.approx(fitted.predict(cells))


@given(st.floats(-(2**23), 2**23, width=32), st.integers(0, 2**24), st.booleans())
def test_no_float32_changes_sides_at_a_midpoint(low, steps, is_raised):
    low = np.float32(low)
    middle = np.array([float(low) + float(abs(np.spacing(low))) * steps / 2])
    threshold = np.nextafter(middle, np.inf) if is_raised else middle
    cells = np.nextafter(np.float32(threshold), np.float32([-np.inf, threshold[0], np.inf]))
    for read in (widened(cells), cells):
        assert np.array_equal(read <= past_decimals(threshold), cells <= threshold)


def test_thresholds_between_whole_numbers_stay():
    halves = np.add.outer(2.0 ** np.arange(53), np.arange(-99, 99) / 2).ravel()
    for thresholds in (halves, np.nextafter(halves, np.inf)):
        assert np.array_equal(past_decimals(thresholds), thresholds)
