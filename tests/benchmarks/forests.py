"""Growing and using a forest of 20."""

from functools import partial

import numpy as np
from sklearn.datasets import make_regression
from sklearn.ensemble import RandomForestRegressor

import pureforest as pf
from tests.benchmarks import peers
from tests.benchmarks.measuring import at_most, faster, race
from tests.benchmarks.workloads import dense, pixels

TREES = 20


def grow(cells, target, **options):
    return pf.build_forest(pf.dataset(cells, target=target), trees=TREES, **options)


def growing_and_classifying():
    for name, (cells, target) in (("dense", dense()), ("pixels", pixels())):
        fit = peers.sklearn_forest(cells, target, TREES)
        ydf = peers.ydf_forest(peers.columns_of(cells, target), TREES)
        times = race(partial(grow, cells, target), {"scikit-learn": fit, "YDF": ydf})
        yield faster(f"forest, {name}", times, 5, "scikit-learn")
        yield faster(f"forest, {name}, YDF", times, 2, "YDF")
        onedal = {"oneDAL": peers.onedal_forest(cells, target, TREES)}
        times = race(partial(grow, cells, target, max_bins=256), onedal)
        yield faster(f"forest, {name}, `max_bins=256`", times, 2)

        ours, theirs = grow(cells, target), fit()
        yield memory_per_node(name, ours, theirs)
        if name == "dense":
            rivals = {
                "scikit-learn": partial(theirs.predict, cells.astype(np.float32)),
                "ONNX Runtime": peers.onnx_classifier(theirs, cells),
            }
            yield faster(
                "forest, classify dense", race(partial(pf.classify, ours, cells), rivals), 2
            )

    cells, target = make_regression(100_000, 8, noise=10, random_state=0)
    theirs = RandomForestRegressor(TREES, n_jobs=peers.CORES).fit(cells, target)
    yield memory_per_node("regression", grow(cells, target), theirs)


def memory_per_node(name, ours, theirs):
    our_bytes = sum(array.nbytes for tree in ours.trees for array in tree.packed.arrays())
    mine = our_bytes / sum(tree.n_nodes for tree in ours.trees)
    states = [tree.tree_.__getstate__() for tree in theirs.estimators_]
    their_bytes = sum(state["nodes"].nbytes + state["values"].nbytes for state in states)
    other = their_bytes / sum(state["node_count"] for state in states)
    measured = f"{mine:.0f} bytes; scikit-learn {other:.0f} bytes"
    return at_most(f"forest, {name}, memory per node", measured, mine / other, 0.5)
