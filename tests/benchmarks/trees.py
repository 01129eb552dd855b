"""Growing one tree."""

import subprocess
from functools import partial

import pandas as pd

import pureforest as pf
from tests.benchmarks import peers
from tests.benchmarks.measuring import OURS, at_most, duration, faster, race
from tests.benchmarks.workloads import dense, normal_columns, ordinal_codes, pixels
from tests.public_data import data_path, read_table

SKLEARN = "scikit-learn"

RPART = """
library(rpart)
table <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
control <- rpart.control(cp = 0, minsplit = 2, xval = 10, maxsurrogate = 0, maxcompete = 0)
cat(min(replicate(3, system.time({
  fit <- rpart(income ~ ., table, control = control)
  prune(fit, fit$cptable[which.min(fit$cptable[, "xerror"]), "CP"])
})[["elapsed"]])))
"""


def grow(table, max_depth=None, max_bins=None, **reading):
    return pf.build(pf.dataset(table, **reading), max_depth=max_depth, max_bins=max_bins)


def _race_on_array(cells, target, max_depth, with_xgboost):
    rivals = {
        SKLEARN: peers.sklearn_tree(cells, target, max_depth=max_depth),
        "YDF": peers.ydf_tree(peers.columns_of(cells, target), max_depth=max_depth),
    }
    if with_xgboost:
        rivals["XGBoost"] = peers.xgboost_tree(cells, target, max_depth)
    return race(partial(grow, cells, max_depth, target=target), rivals)


def growing():
    for depth, name, lead in ((8, "depth 8", 2), (None, "full depth", 3)):
        times = _race_on_array(*dense(), depth, with_xgboost=True)
        yield faster(f"tree, dense, {name}", times, 15, SKLEARN)
        yield faster(f"tree, dense, {name}, fastest peer", times, lead)
        times = _race_on_array(*pixels(), depth, with_xgboost=False)
        yield faster(f"tree, pixels, {name}", times, 15, SKLEARN)
        yield faster(f"tree, pixels, {name}, YDF", times, 2, "YDF")
    for name in ("adult", "flights", "diamonds_price", "letter"):
        table, regression = read_table(f"tables/{name}"), name == "diamonds_price"
        target = table.iloc[:, -1].to_numpy() if regression else pd.factorize(table.iloc[:, -1])[0]
        rivals = {
            SKLEARN: peers.sklearn_tree(ordinal_codes(table), target, regression),
            "YDF": peers.ydf_tree(table, regression=regression),
        }
        ours = partial(grow, table, task="regression" if regression else None)
        yield faster(f"tree, {name}", race(ours, rivals), 3)
    times = _race_on_array(*dense(1000), None, with_xgboost=True)
    yield faster("tree, small", times, 5, SKLEARN)
    yield faster("tree, small, fastest peer", times, 2)


def large_tables():
    cells, targets = normal_columns(5_000_000)
    for name, target in targets.items():
        rivals = {
            "binned": partial(grow, cells, 10, 255, target=target),
            "tenth": partial(grow, cells[:500_000], 10, target=target[:500_000]),
            "LightGBM": peers.lightgbm_tree(cells, target, 10),
        }
        times, job = race(partial(grow, cells, 10, target=target), rivals), f"5M x 8, {name}"
        yield faster(f"tree, {job}", times, 1.5 if target.dtype == bool else 1, "LightGBM")
        yield faster(f"`max_bins=255`, {job}", times | {OURS: times["binned"]}, 1.5, "LightGBM")
        measured = f"{duration(times['tenth'])}, then {duration(times[OURS])}"
        growth = times[OURS] / times["tenth"]
        yield at_most(f"from 500,000 rows to {job}", measured, growth, 14, "{:.1f}x")


def cross_validated():
    table = read_table("tables/adult")
    times = race(lambda: pf.build_pruned(pf.dataset(table), k=10), {})
    command = ["Rscript", "-e", RPART.strip(), data_path("tables/adult.csv.gz")]
    times["rpart"] = float(subprocess.run(command, capture_output=True, check=True).stdout)
    yield faster("grow and prune by 10-fold CV, adult", times, 4)
