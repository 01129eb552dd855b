"""Floats of each width go as in the library, whichever it was trained on."""

import pickle
from functools import cache

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from xgboost import XGBRegressor

import pureforest as pf
from pureforest.sklearn import from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

IMPORTS = {
    "LightGBM": (lambda: LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1), pf.from_lightgbm),
    "histograms": (lambda: HistGradientBoostingRegressor(max_iter=5, max_bins=20), from_sklearn),
    "XGBoost": (lambda: XGBRegressor(n_estimators=5, n_jobs=1), pf.from_xgboost),
}
TENTHS = np.append(np.arange(-60, 60) / 10, np.nan)[:, None]
NARROW = TENTHS.astype(np.float32)


@cache
def trained(library, kind=np.float64):
    """Training has every other tenth, so each threshold lies on a tenth."""
    estimator, imported = IMPORTS[library]
    cells = np.repeat(TENTHS[:-1:2].astype(kind), 21, axis=0)
    fitted = estimator().fit(cells, np.random.default_rng(0).random(1260))
    return imported(fitted), fitted.predict


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("library", IMPORTS)
def test_cells_of_any_type_go_as_in_the_library(library, kind):
    model, theirs = trained(library, kind)
    copies = model, pf.from_json(pf.to_json(model)), pickle.loads(pickle.dumps(model))
    for cells in (TENTHS, NARROW, TENTHS.astype(np.float16)):
        expected, ready = theirs(cells), pf.predictor(model)
        for each in copies:
            assert_close(pf.predict(each, cells), expected)
        assert_close(pf.predict(model, np.tile(cells, (30, 1))), np.tile(expected, 30))
        assert_close([pf.predict_one(model, row) for row in cells], expected)
        assert_close(list(map(ready.predict, cells)), expected)


@settings(max_examples=max(settings.default.max_examples // 5, 1))
@given(st.lists(st.floats(width=32, allow_nan=False), min_size=2, max_size=6))
def test_any_float32_beside_a_threshold_goes_as_in_lightgbm(values):
    cells = np.repeat(values, 3)[:, None]
    options = {"objective": "l2", "min_data_in_leaf": 1, "min_data_in_bin": 1}
    fitted = IMPORTS["LightGBM"][0]().set_params(n_estimators=1, **options)
    model = pf.from_lightgbm(fitted.fit(cells, np.arange(len(cells))))
    with np.errstate(over="ignore"):
        nearest = np.float32(model.trees[0].table.threshold)[:, None]
        rows = np.nextafter(nearest, np.float32([-np.inf, np.inf])).reshape(-1, 1)
    for each in (nearest, rows, nearest.astype(str).astype(float)):
        assert_close(pf.predict(model, each), fitted.booster_.predict(each))


FORMS = {
    "columns": lambda cells: {"x0": cells[:, 0]},
    "swapped bytes": lambda cells: {"x0": cells[:, 0].astype(">f4")},
    "swapped matrix": lambda cells: cells.astype(">f4"),
    "pandas": lambda cells: pd.DataFrame(cells, columns=["x0"]),
    "nullable": lambda cells: pd.DataFrame(cells, columns=["x0"], dtype="Float32"),
    "polars": lambda cells: pl.DataFrame({"x0": cells[:, 0]}),
    "Arrow": lambda cells: pa.table({"x0": cells[:, 0]}),
    "Dataset": lambda cells: pf.dataset(cells, target=np.arange(121) / 7).take(np.arange(121)),
    "Dataset of columns": lambda cells: pf.dataset({"x0": cells[:, 0], "y": np.arange(121) / 7}),
}
ROWS = {
    "arrays": list,
    "lists": lambda cells: list(map(list, cells)),
    "among floats": lambda cells: [*map(list, cells[:-1]), [np.nan]],
    "among text": lambda cells: [*({"x0": each} for each in cells[:-1, 0]), {"x0": "NA"}],
    "pandas": lambda cells: [pd.Series(row, ["x0"]) for row in cells],
    "polars": lambda cells: list(map(pl.Series, cells)),
    "Arrow": lambda cells: [[each] for each in pa.array(cells[:, 0], from_pandas=True)],
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_float32_keeps_its_binary_value_in_any_table(form):
    model, theirs = trained("LightGBM")
    assert np.mean(theirs(NARROW) != theirs(TENTHS)) > 0.05
    assert_close(pf.predict(model, form(NARROW)), theirs(NARROW))
    found = pf.contributions(model, form(NARROW))
    assert_close(found.base + found.values.sum(axis=1), theirs(NARROW))


@pytest.mark.parametrize("form", ROWS.values(), ids=ROWS)
def test_float32_keeps_its_binary_value_in_any_row(form):
    (model, theirs), rows, module = trained("LightGBM"), form(NARROW), {}
    exec(pf.to_python(model), module)
    assert_close(pf.predict(model, rows), theirs(NARROW))
    for answer in (pf.predictor(model).predict, module["predict"]):
        assert_close(list(map(answer, rows)), theirs(NARROW))
    member = model.trees[0]
    assert_close([pf.predict_one(member, row) for row in rows], pf.predict(member, NARROW))


@pytest.mark.parametrize("cells", [NARROW, TENTHS], ids=["float32", "float64"])
def test_claims_and_exports_read_a_cell_as_predict_does(cells):
    model, theirs = trained("LightGBM")
    table = pa.table({"x0": cells[:, 0]})
    sql = f"SELECT {pf.to_sql(model, dialect='duckdb')} FROM cells"
    assert_close(np.ravel(duckdb.from_arrow(table).query("cells", sql).fetchall()), theirs(cells))
    session = onnxruntime.InferenceSession(pf.to_onnx(model).SerializeToString())
    assert_close(session.run(None, {"x0": cells[:, 0].astype(float)})[0], theirs(cells))
    for row in np.flatnonzero(theirs(NARROW) != theirs(TENTHS))[:3]:
        named = {"x0": cells[row, 0]}
        for where in (named, pf.around(named, {}), pf.around(named, {"x0": 0})):
            found = pf.bounds(model, where=where)
            assert_close([found.low, found.high], theirs(cells)[row])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("step", [1_234_567_000, 12_345_679, 5_000_000])
@pytest.mark.parametrize("library", ["LightGBM", "histograms"])
def test_large_cells_go_as_in_the_library(library, step, kind):
    (estimator, imported), random = IMPORTS[library], np.random.default_rng(0)
    cells = random.integers(-60, 60, (999, 1)) * step
    fitted = estimator().fit(cells.astype(kind), random.random(999))
    for each in (cells.astype(np.float32), cells.astype(np.float64)):
        assert_close(pf.predict(imported(fitted), each), fitted.predict(each))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_categories_that_may_be_float32_are_asked_for(kind):
    frame = pd.DataFrame({"c": pd.Categorical(np.float32([0.1, 0.2, 0.7] * 150).astype(kind))})
    fitted = IMPORTS["LightGBM"][0]().fit(frame, frame["c"].cat.codes)
    with pytest.raises(pf.SettingsError, match=r"float32.*Pass categories="):
        pf.from_lightgbm(fitted)
    model = pf.from_lightgbm(fitted, categories={"c": frame["c"].cat.categories})
    assert_close(pf.predict(model, frame), fitted.predict(frame))


def test_histogram_boosting_can_set_minus_infinity_apart():
    cells = np.repeat([-np.inf, -1e308, 0, np.inf], 30)[:, None]
    fitted = IMPORTS["histograms"][0]().fit(cells, np.repeat([5, 0, 1, 9], 30))
    assert_close(pf.predict(from_sklearn(fitted), cells), fitted.predict(cells))
