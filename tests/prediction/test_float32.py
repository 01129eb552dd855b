"""A float32 cell counts as the decimal that it prints as."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

import pureforest as pf
from pureforest.kernels.decimals import float32_thresholds, widened
from pureforest.sklearn import TreeRegressor, from_sklearn
from tests.verification.handmade import tree_of


def printed(array):
    return np.array([float(str(cell)) for cell in array.ravel()]).reshape(array.shape)


def named(matrix):
    return {f"x{position}": column for position, column in enumerate(matrix.T.copy())}


def frame(matrix):
    return pd.DataFrame(named(matrix))


TABLES = {
    "array": lambda matrix: matrix,
    "by column": np.asfortranarray,
    "strided": lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
    "big-endian": lambda matrix: matrix.astype(">f4"),
    "masked": np.ma.masked_invalid,
    "arrays": list,
    "scalars": lambda matrix: [list(row) for row in matrix],
    "scalars and floats": lambda matrix: [*map(list, matrix[:9]), *printed(matrix[9:]).tolist()],
    "objects": lambda matrix: np.array([list(row) for row in matrix], object),
    "sparse": scipy.sparse.csr_array,
    "columns": named,
    "pandas": frame,
    "mixed pandas": lambda matrix: frame(matrix).assign(x1=printed(matrix[:, 1])),
    "nullable pandas": lambda matrix: frame(matrix).astype("Float32"),
    "sparse pandas": lambda matrix: frame(matrix).astype("Sparse[float32]"),
    "Arrow in pandas": lambda matrix: frame(matrix).astype("float32[pyarrow]"),
    "Series": lambda matrix: [row for _, row in frame(matrix).iterrows()],
    "records": lambda matrix: list(frame(matrix).to_records(index=False)),
    "polars": lambda matrix: pl.DataFrame(named(matrix)).fill_nan(None),
    "Arrow": lambda matrix: pa.table(frame(matrix)),
}
ROWS = [
    lambda row: row,
    list,
    np.ma.masked_invalid,
    pl.Series,
    pa.array,
    lambda row: dict(zip(["x0", "x1"], row, strict=True)),
    lambda row: pd.Series(row, ["x0", "x1"]),
    lambda row: pd.Series(row, ["x0", "x1"], "Float32"),
]


@pytest.fixture(scope="module")
def tenths():
    """Rows whose decimals lie on thresholds, and a target that tells the leaves apart."""
    random = np.random.default_rng(0)
    rows = np.float32(random.integers(-20, 20, (80, 2)) / 10)
    rows[::11, 0] = np.nan
    data = pf.dataset(random.integers(-10, 10, (300, 2)) / 5 + 0.1, target=random.random(300))
    return rows, pf.build(data), pf.build_forest(data, trees=2)


def test_many_float32_are_widened_to_what_they_print_as():
    random = np.random.default_rng(0)
    edges = (np.arange(512)[:, None] << 23) + np.arange(-2, 3)
    singles = np.append(edges, random.integers(0, 2**32, 100_000)).astype(np.uint32).view("f4")
    short = np.float32(random.integers(0, 1000, 20_000) * 10.0 ** random.integers(-20, 30, 20_000))
    ties = np.float32(2**21 + np.arange(200) / 4)
    for cells in (singles, short, ties, ties[:3]):
        assert np.array_equal(widened(cells), printed(cells), equal_nan=True)


@given(st.floats(allow_nan=False) | st.floats(width=32, allow_nan=False).map(np.float32).map(str))
def test_a_float32_threshold_is_the_last_whose_decimal_passes(threshold):
    found = float32_thresholds(np.array([float(threshold)]))
    with np.errstate(over="ignore"):
        following = np.nextafter(found, np.inf)
    assert printed(found) <= float(threshold)
    assert found == np.inf or printed(following) > float(threshold)


@pytest.mark.parametrize("cells", [(0.1, 0.2, 0.3), (0.5, 0.6, 0.7), (-0.4, -0.3, -0.2)])
def test_a_cell_on_a_threshold_gets_the_class_of_its_decimal(cells):
    low, middle, high = cells
    tree = pf.build({"x": [low, high], "y": ["a", "b"]})
    expected, row = pf.classify_one(tree, [middle]), np.float32([middle])
    assert pf.classify_one(tree, row) == pf.classify_one(tree, {"x": row[0]}) == expected
    assert pf.classify(tree, row[None]) == pf.classify(tree, {"x": row}) == [expected]


@pytest.mark.parametrize("form", TABLES)
def test_a_float32_table_is_the_table_of_its_decimals(tenths, form):
    rows, *models = tenths
    table, target = TABLES[form](rows), rows[::-1, 1]
    data = pf.dataset(table, target=target, weights=abs(target))
    expected = pf.dataset(printed(rows), target=printed(target), weights=printed(abs(target)))
    assert (data, data.schema.ranges) == (expected, expected.schema.ranges)
    for model in models:
        answers = pf.predict(model, printed(rows))
        assert np.array_equal(pf.predict(model, table), answers)
        assert not np.array_equal(pf.predict(model, rows.astype(float)), answers)


@pytest.mark.parametrize("make", ROWS)
def test_a_float32_row_is_the_row_of_its_decimals(tenths, make):
    rows, *models = tenths
    for model in models:
        answers = [pf.predict_one(model, make(row)) for row in rows]
        assert answers == pf.predict(model, printed(rows)).tolist()


@given(st.lists(st.floats(width=32), min_size=2, max_size=40))
def test_any_float32_column_gives_the_tree_of_its_decimals(cells):
    rows, target = np.float32(cells)[:, None], np.arange(len(cells)) / 4
    tree = pf.build(pf.dataset(rows, target=target))
    assert tree == pf.build(pf.dataset(printed(rows), target=target))
    assert np.array_equal(pf.predict(tree, rows), pf.predict(tree, printed(rows)))


@pytest.mark.parametrize(
    "make", [np.array, list, pd.Categorical, lambda cells: pa.array(cells).dictionary_encode()]
)
def test_categories_and_classes_are_decimals(make):
    cells = make(np.float32([0.1, 0.7]))
    data = pf.dataset({"x": cells, "y": cells}, categorical=["x", "y"])
    assert data.schema.features[0].categories == data.schema.classes == (0.1, 0.7)
    assert pf.classify(pf.build(data), {"x": cells}).tolist() == [0.1, 0.7]


def test_bounds_and_thresholds_are_decimals():
    tree = tree_of("x", ("x", pf.AtMost(np.float32(0.2)), 0.1, 0.7), classes=())
    assert tree.root.split.question.cut == pf.AtMost(0.2)
    where = {"x": pf.Between(None, np.float32(0.2))}
    assert pf.prove(tree, pf.Within(np.float32(0.1), np.float32(0.1), where=where))


def test_importances_and_estimators_see_decimals(tenths):
    rows, tree, _ = tenths
    table = {**named(rows), "y": rows[::-1, 1]}
    decimals = {name: printed(cells) for name, cells in table.items()}
    assert pf.permutation_importances(tree, table) == pf.permutation_importances(tree, decimals)
    fitted = TreeRegressor().fit(rows, table["y"])
    expected = TreeRegressor().fit(printed(rows), decimals["y"]).predict(printed(rows))
    assert np.array_equal(fitted.predict(rows), expected)


def test_a_converted_model_agrees_with_scikit_learn_on_float32_rows():
    random = np.random.default_rng(0)
    steps = np.float32([1e-3, 0.1, 3e9]).view(np.int32) + random.integers(0, 400, (900, 3))
    rows = steps.astype(np.int32).view(np.float32)
    fitted = RandomForestRegressor(3, random_state=0).fit(rows[:300], random.random(300))
    assert np.array_equal(pf.predict(from_sklearn(fitted), rows), fitted.predict(rows))
