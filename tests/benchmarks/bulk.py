"""Many rows through ensembles, beside the library that grew them. All are handed float32."""

from functools import partial

import numpy as np
import pandas as pd

import pureforest as pf
from tests.benchmarks.measuring import faster, race
from tests.benchmarks.peers import CORES
from tests.benchmarks.workloads import dense, pixels

quick_race = partial(race, patience=2)
TRAINING_ROWS = 30_000


def boosted(table, target, rounds=100, **options):
    import xgboost

    rows = slice(TRAINING_ROWS)
    data = xgboost.DMatrix(table[rows], target[rows], enable_categorical=True)
    return xgboost.train({"objective": "binary:logistic", "nthread": CORES} | options, data, rounds)


def against_xgboost(job, booster, table, factor):
    ours = partial(pf.probabilities, pf.from_xgboost(booster), table)
    theirs = partial(booster.inplace_predict, table)
    assert np.allclose(ours()[:, -1], theirs().reshape(len(table), -1)[:, -1], atol=1e-4)
    return faster(job, quick_race(ours, {"XGBoost": theirs}), factor)


def with_categories(cells):
    """Five of the columns become bands, of 3 to 200 categories, in no order."""
    table, random = pd.DataFrame(cells).add_prefix("x"), np.random.default_rng(0)
    for name, count in zip(table, (3, 5, 10, 30, 200), strict=False):
        bands = pd.qcut(table[name], count, labels=False)
        table[name] = pd.Categorical(random.permutation(count)[bands])
    return table


def from_xgboost():
    cells, target = dense()[0].astype(np.float32), dense()[1]
    booster = boosted(cells, target, max_depth=6)
    yield against_xgboost("200,000 rows, 100 trees of depth 6", booster, cells, 2)
    yield against_xgboost("1,000 rows, the same trees", booster, cells[:1000], 1)
    booster = boosted(cells, target, 1000, max_depth=4, eta=0.05)
    yield against_xgboost("200,000 rows, 1,000 trees of depth 4", booster, cells, 1)
    bands = np.digitize(cells[:, 0] + cells[:, 1] * cells[:, 2], [-2, -0.5, 0.5, 2])
    booster = boosted(cells, bands, 20, objective="multi:softprob", num_class=5)
    yield against_xgboost("200,000 rows, five classes", booster, cells, 1)
    gaps = np.where(np.random.default_rng(0).random(cells.shape) < 0.2, np.nan, cells)
    yield against_xgboost("200,000 rows, a fifth missing", boosted(gaps, target), gaps, 1)
    table = with_categories(cells)
    yield against_xgboost("200,000 rows with categories", boosted(table, target), table, 1)
    wide, labels = pixels()[0].astype(np.float32), pixels()[1] % 2
    booster = boosted(wide[:5000], labels[:5000], colsample_bynode=0.1)
    yield against_xgboost("30,000 rows of 784 pixels", booster, wide, 1)


def from_lightgbm():
    import lightgbm

    cells, target = dense()[0].astype(np.float32), dense()[1]
    data = lightgbm.Dataset(cells[:TRAINING_ROWS], target[:TRAINING_ROWS])
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, data, 100)
    ours = partial(pf.probabilities, pf.from_lightgbm(booster), cells)
    times = quick_race(ours, {"LightGBM": partial(booster.predict, cells, num_threads=CORES)})
    yield faster("200,000 rows, 100 trees of 31 leaves", times, 1)


def forests():
    """Each side grows its own forest with the same options."""
    from sklearnex.ensemble import RandomForestClassifier

    cells, target = dense()[0].astype(np.float32), dense()[1]
    for name, trees, depth in (("depth 8", 100, 8), ("full depth", 20, None)):
        ours = pf.build_forest(pf.dataset(cells, target=target), trees=trees, max_depth=depth)
        theirs = RandomForestClassifier(trees, max_depth=depth, n_jobs=CORES, random_state=0)
        rival = {"oneDAL": partial(theirs.fit(cells, target).predict, cells)}
        times = quick_race(partial(pf.classify, ours, cells), rival)
        yield faster(f"200,000 rows, a forest of {trees} trees of {name}", times, 2)


def ensembles():
    for peer in (from_xgboost, from_lightgbm, forests):
        yield from peer()
