"""A cell that a sparse matrix leaves out is missing to XGBoost, and 0 to LightGBM."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from xgboost import XGBRegressor

import pureforest as pf

random = np.random.default_rng(0)
CELLS = random.integers(-2, 3, (300, 3)) * 1.0
TARGET = CELLS[:, 0] + 5 * (CELLS[:, 1] == 0) + random.random(300)
LEFT_OUT = sparse.csr_array(CELLS)
BOTH = LEFT_OUT.copy()
BOTH.data[::5] = 0


@pytest.fixture(scope="module", params=["XGBoost", "LightGBM"])
def pair(request):
    if request.param == "XGBoost":
        fitted = XGBRegressor(n_estimators=5, n_jobs=1).fit(LEFT_OUT, TARGET)
        assert not np.allclose(fitted.predict(LEFT_OUT), fitted.predict(CELLS))
        return pf.from_json(pf.to_json(pf.from_xgboost(fitted))), fitted.predict
    fitted = LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(LEFT_OUT, TARGET)
    return pf.from_lightgbm(fitted), fitted.booster_.predict


@pytest.mark.parametrize("matrix", [LEFT_OUT, BOTH], ids=["left out", "stored zeros too"])
def test_a_sparse_matrix_goes_as_in_the_library(pair, matrix):
    model, theirs = pair
    expected = pytest.approx(theirs(sparse.csr_matrix(matrix)), abs=1e-5)
    forms = matrix, matrix.tocsc(), matrix.tocoo(), sparse.csr_matrix(matrix), matrix.astype(int)
    for form in (*forms, matrix.astype(np.float32), list(matrix)):
        assert pf.predict(model, form) == expected
    assert np.array(list(map(pf.predictor(model).predict, matrix))) == expected
    found = pf.contributions(model, matrix)
    assert found.base + found.values.sum(axis=1) == expected
    assert pf.predict(model, CELLS) == pytest.approx(theirs(CELLS), abs=1e-5)


def test_a_dataset_of_a_sparse_matrix_goes_as_the_matrix_or_is_refused(pair):
    model, _ = pair
    part = pf.dataset(LEFT_OUT, target=TARGET).take(np.arange(50))
    assert np.array_equal(pf.predict(model, part), pf.predict(model, LEFT_OUT[:50]))
    both = pf.dataset(BOTH, target=TARGET)
    if model.schema.sparse_missing:
        with pytest.raises(pf.DataError, match=r"also stores zeros.*array with NaN"):
            pf.evaluate(model, both)
    else:
        assert np.array_equal(pf.predict(model, both), pf.predict(model, BOTH))
