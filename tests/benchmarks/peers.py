"""Each peer as a call with nothing left to prepare: it has all cores and its best form of input."""

import os

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

CORES = len(os.sched_getaffinity(0))
UNLIMITED_DEPTH = 200


def sklearn_tree(cells, target, regression=False, **options):
    cells = np.asfortranarray(cells, np.float32)
    model = (DecisionTreeRegressor if regression else DecisionTreeClassifier)(**options)
    return lambda: model.fit(cells, target)


def sklearn_forest(cells, target, trees):
    cells = np.asfortranarray(cells, np.float32)
    return lambda: RandomForestClassifier(trees, n_jobs=CORES).fit(cells, target)


def xgboost_tree(cells, target, max_depth):
    import xgboost

    cells = np.ascontiguousarray(cells, np.float32)
    options = {"tree_method": "exact", "max_depth": max_depth or UNLIMITED_DEPTH, "eta": 1}
    options |= {"min_child_weight": 0, "reg_lambda": 0, "nthread": CORES}
    return lambda: xgboost.train(options, xgboost.DMatrix(cells, target), 1)


def lightgbm_tree(cells, target, max_depth):
    import lightgbm

    cells, labels = np.ascontiguousarray(cells, np.float32), target.astype(np.float32)
    options = {"objective": "binary" if target.dtype == bool else "regression", "verbose": -1}
    options |= {"max_depth": max_depth, "num_leaves": 2**max_depth, "num_threads": CORES}
    return lambda: lightgbm.train(options, lightgbm.Dataset(cells, labels), 1)


def columns_of(cells, target):
    columns = np.asfortranarray(cells, np.float32).T
    return {f"x{i}": column for i, column in enumerate(columns)} | {"y": target}


def _ydf(name, table, regression=False, max_depth=None, **options):
    import ydf

    ydf.verbose(0)
    learner = getattr(ydf, name)(
        label=list(table)[-1],
        task=ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
        max_depth=max_depth + 1 if max_depth else -1,  # It counts nodes, not questions.
        min_examples=1,
        num_threads=CORES,
        **options,
    )
    return lambda: learner.train(table)


def ydf_tree(table, **options):
    return _ydf("CartLearner", table, validation_ratio=0.0, **options)


def ydf_forest(table, trees):
    return _ydf("RandomForestLearner", table, num_trees=trees, compute_oob_performances=False)


def onedal_forest(cells, target, trees):
    from sklearnex.ensemble import RandomForestClassifier

    cells = np.ascontiguousarray(cells, np.float32)
    return lambda: RandomForestClassifier(trees, n_jobs=CORES, max_bins=256).fit(cells, target)


def onnx_classifier(fitted, cells):
    import onnxruntime
    from skl2onnx import to_onnx

    cells = np.ascontiguousarray(cells, np.float32)
    graph = to_onnx(fitted, cells[:1], options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda: session.run(["label"], {"X": cells})
