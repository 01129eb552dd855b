"""Scans, tables of categories and blocks without gaps give the bits of a walk down each tree."""

import tracemalloc
from copy import copy
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies
from pureforest.kernels.routing import BLOCK
from pureforest.kernels.scanning import BLOCK_ROWS
from pureforest.prediction import category_tables, chunks, ensembles, scanning, stacking
from pureforest.prediction.routing import leaves_of
from pureforest.records.cells import Cells
from pureforest.records.models import derived
from pureforest.runtime import compiling

pytestmark = pytest.mark.filterwarnings("ignore::pureforest.errors.DataWarning")
EXTREMES = [np.nan, np.inf, -np.inf, -0.0, 0.0, 5e-324, 1e308, -1e308]


def in_bulk(model, rows, *, scanned, threads=None):
    """Estimates by compiled code: by a scan however little it pays, or else by routing."""
    model, verb = copy(model), pf.probabilities if model.schema.classes else pf.predict
    with (
        mock.patch.object(compiling, "worth_compiling", return_value=True),
        mock.patch.object(scanning, "_PER_ROUTE", np.inf if scanned else -np.inf),
        mock.patch.object(ensembles, "scan_chunk", wraps=scanning.scan_chunk) as scans,
    ):
        found = verb(model, rows, threads=threads)
    assert scans.called == scanned
    return found.reshape(len(found), -1)


def walked(model, rows):
    if model.schema.classes:
        return np.array([list(pf.probabilities_one(model, row).values()) for row in rows])
    return np.array([[pf.predict_one(model, row)] for row in rows])


@given(strategies.forests(max_leaves=9) | strategies.boosted(max_leaves=9), st.data())
def test_an_ensemble_in_bulk_gives_the_bits_of_single_rows(model, source):
    rows = source.draw(st.lists(strategies.rows(model), min_size=1, max_size=8))
    copies = BLOCK // len(rows) + 1
    expected = np.tile(walked(model, rows), (copies, 1)).tobytes()
    for scanned in (True, False):
        assert in_bulk(model, rows * copies, scanned=scanned).tobytes() == expected


@pytest.mark.parametrize("gaps", [True, False])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_extreme_cells_in_any_layout_on_any_threads(n_classes, gaps):
    random = np.random.default_rng(0)
    cells = random.normal(size=(2 * BLOCK_ROWS + 70, 3)).round(1)
    odd = random.random(cells.shape) < 0.2
    cells[odd] = random.choice(EXTREMES[0 if gaps else 1 :], odd.sum())
    data = pf.dataset(cells[:300], target=random.integers(n_classes, size=300))
    forest = pf.build_forest(data, trees=5, max_depth=5)
    thresholds = np.concatenate([tree.packed.routes["threshold"] for tree in forest.trees])
    cells[-200:] = random.choice(thresholds, (200, 3))
    with np.errstate(over="ignore"):
        narrow = cells.astype(np.float32)
    mixed = pd.DataFrame({"x0": narrow[:, 0], "x1": cells[:, 1], "x2": cells[:, 2]})
    some = slice(None, None, 9)
    for table in (cells, np.asfortranarray(cells), narrow, mixed):
        routed = in_bulk(forest, table, scanned=False)
        singly = [pf.probabilities(forest, table[at : at + 1]) for at in range(len(table))[some]]
        assert routed[some].tobytes() == np.concatenate(singly).tobytes()
        if table is not mixed:
            assert routed[some].tobytes() == walked(forest, table[some]).tobytes()
        for threads in (1, 3):
            with mock.patch.object(ensembles, "_CHUNK_ROWS", BLOCK_ROWS + 9):
                found = in_bulk(forest, table, scanned=True, threads=threads)
            assert found.tobytes() == routed.tobytes()


def test_a_feature_with_more_thresholds_than_a_code_can_count():
    values = np.arange(70_000.0)
    trees = [
        pf.build(pf.dataset({"x": part}, target=part, task="regression"))
        for part in np.array_split(values, 2)
    ]
    model = pf.Boosted(trees[0].schema, 0, trees)
    lines, _ = scanning.lines_and_moves(model)
    assert len(lines.features) == 3
    cells = np.concatenate([values[::97], values[32_760:32_780], values[65_530:65_545], EXTREMES])
    rows = np.concatenate([cells, cells + 0.5])[:, None]
    assert in_bulk(model, rows, scanned=True).tobytes() == walked(model, rows).tobytes()


@pytest.mark.parametrize(("n_categories", "multiway"), [(3000, False), (40, True), (300, True)])
def test_many_categories_with_gaps_and_strangers(n_categories, multiway):
    random = np.random.default_rng(0)
    names = np.array([None, *(f"c{each}" for each in range(n_categories))], object)
    table = {"a": random.choice(names, 3000), "b": random.choice(names, 3000)}
    data = pf.dataset(table, target=random.normal(size=3000))
    tree = pf.build(data, categories="multiway") if multiway else pf.build(data)
    cells = random.choice([*names, *["stranger", None] * (n_categories // 10)], (600, 2))
    rows = [dict(zip("ab", row, strict=True)) for row in cells]
    expected = walked(tree, rows)
    for scanned in (True, False):
        assert in_bulk(pf.Forest([tree]), rows, scanned=scanned).tobytes() == expected.tobytes()
    tabled = len(derived(tree, category_tables.tables_of).starts) - 1
    if not multiway:  # The deeper cuts have no room for tables, and are searched.
        assert 0 < tabled < len(tree.packed.lookups.cuts)


@pytest.mark.parametrize("limit", ["_MOST_LINES", "_MOST_TABLE_ENTRIES", "_MOST_TERMS"])
def test_a_model_whose_scan_would_take_too_much_memory_is_routed(monkeypatch, limit):
    table = {"a": list("pqrs") * 5, "b": range(20), "y": np.arange(20) % 4 + np.arange(20) / 9}
    forest = pf.Forest([pf.build(table)] * 9)
    assert scanning.plan_for(forest) is not None
    monkeypatch.setattr(scanning, limit, 1)
    assert scanning.plan_for(forest) is None


def test_a_cut_with_many_children_is_tabulated_once():
    names = [f"c{each}" for each in range(1000)]
    data = pf.dataset({"a": names * 3}, target=np.arange(3000) % 1000 / 7, categorical=["a"])
    forest = pf.Forest([pf.build(data, categories="multiway")])
    tracemalloc.start()
    try:
        scanning.lines_and_moves(forest)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert forest.trees[0].n_leaves == 1000
    assert peak < 8 * 1000**2


def test_a_gap_is_seen_in_any_column_of_a_lone_row():
    tree = pf.build({"a": [0, 0, 0], "b": [1, 2, 3], "y": ["low", "high", "high"]})
    row = Cells(1, 2, {0: np.zeros(1), 1: np.array([np.nan])})
    assert leaves_of(tree, row).tolist() == [2]


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_a_small_batch_never_waits_for_a_large_ensemble_to_be_laid_out(monkeypatch, kind):
    cells = np.random.default_rng(0).integers(99, size=(BLOCK + 1, 2)) / 10
    forest = pf.build_forest(pf.dataset(cells[::2], target=cells[::2].sum(axis=1) / 7), trees=30)
    expected = in_bulk(forest, cells, scanned=False).ravel()
    assert np.array_equal(in_bulk(forest, cells, scanned=True).ravel(), expected)
    leaves, few = pf.leaves(forest, cells)[:BLOCK], cells[:BLOCK].astype(kind)
    monkeypatch.setattr(stacking, "_MOST_STACKED", 10)
    large = pf.from_json(pf.to_json(forest))
    with (
        mock.patch.object(scanning, "lines_and_moves", side_effect=AssertionError),
        mock.patch.object(chunks, "float32_thresholds", side_effect=AssertionError),
    ):
        for rows in (few, {"x0": few[:, 0], "x1": few[:, 1]}):
            assert np.array_equal(pf.predict(large, rows), expected[:BLOCK])
            assert np.array_equal(pf.leaves(large, rows), leaves)
    pf.predictor(large)
    with mock.patch.object(ensembles, "scan_chunk", wraps=scanning.scan_chunk) as scans:
        assert np.array_equal(pf.predict(large, few), expected[:BLOCK])
    assert scans.called
