"""Every container, awkward shapes and every verb, beside scikit-learn's nearest equivalent."""

import pickle
from copy import copy
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import inspection, metrics, model_selection
from sklearn import tree as sktree
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import pureforest as pf
from tests.benchmarks import peers
from tests.benchmarks.forests import memory_per_node
from tests.benchmarks.measuring import OURS, at_most, duration, faster, race
from tests.benchmarks.workloads import dense, ordinal_codes

SKLEARN = "scikit-learn"
quick_race = partial(race, rounds=3, patience=2)


def _in_every_container(cells):
    columns = {f"x{i}": column for i, column in enumerate(np.asfortranarray(cells).T)}
    yield "C array", cells
    yield "Fortran array", np.asfortranarray(cells)
    yield "float32", cells.astype(np.float32)
    yield "int32", (cells * 100).astype(np.int32)
    yield "pandas", pd.DataFrame(columns)
    yield "polars", pl.DataFrame(columns)
    yield "Arrow", pa.table(columns)
    yield "list of rows", cells.tolist()
    yield "list of dicts", [dict(zip(columns, row, strict=True)) for row in cells.tolist()]


def _for_sklearn(name, table):
    return pd.DataFrame(table) if name == "list of dicts" else table


def _build(table, target, options, **reading):
    return pf.build(pf.dataset(table, target=target, **reading), **options)


def containers():
    _build(*dense(), {})  # Until a process has done this much, its kernels run uncompiled.
    for rows in (100, 1_000_000):
        cells, target = dense(rows)
        for name, table in _in_every_container(cells[:, :5].copy()):
            fitted = sktree.DecisionTreeClassifier(max_depth=8)
            ours = partial(_build, table, target, {"max_depth": 8})
            fit = lambda: fitted.fit(_for_sklearn(name, table), target)  # noqa: B023, E731
            yield faster(f"build, {name}, {rows:,} rows", quick_race(ours, {SKLEARN: fit}), 1)
            predict = lambda: fitted.predict(_for_sklearn(name, table))  # noqa: B023, E731
            times = quick_race(partial(pf.classify, ours(), table), {SKLEARN: predict})
            yield faster(f"classify, {name}, {rows:,} rows", times, 1)


def _awkward_shapes():
    """A name, cells, target, weights, and the options for us and for scikit-learn."""
    random = np.random.default_rng(1)
    cells, target = (part[:50_000] for part in dense())
    value = cells[:, 0] * cells[:, 1] + np.abs(cells[:, 2]) + random.normal(size=len(cells))
    wide = random.normal(size=(1000, 5000))
    yield "5,000 columns", wide, wide[:, :9].sum(axis=1) > 0, None, {}, {}
    crowd = np.argsort(np.argsort(value[:20_000])) // 20
    yield "1,000 classes", cells[:20_000, :5], crowd, None, {}, {}
    yield "1,000 random classes", cells[:20_000, :5], random.permutation(crowd), None, {}, {}
    code = random.integers(50_000, size=200_000)
    many = pd.DataFrame({"code": [f"c{each}" for each in code], "x": dense()[0][:, 0]})
    yield "50,000 categories", many, (code % 3 == 0) ^ (many.x > 1), None, {}, {}
    codes = random.integers(200, size=(20_000, 15))
    crowded = pd.DataFrame(codes).rename(columns=str).astype("category")
    label = (codes[:, 0] + codes[:, 1] + random.integers(3, size=len(codes))) % 50
    yield "200 categories and 50 classes", crowded, label, None, {}, {}
    gaps = np.where(random.random(cells.shape) < 0.5, np.nan, cells)
    yield "half missing", gaps, target, None, {}, {}
    idle = np.column_stack([np.sort(cells[:, :5], axis=0), np.zeros((len(cells), 15))])
    yield "sorted and constant", idle, target, None, {}, {}
    yield "random labels", cells, random.integers(2, size=len(cells)), None, {}, {}
    yield "fractional weights", cells, target, random.random(len(cells)), {}, {}
    entropy = {"criterion": "entropy"}
    yield "entropy", cells, target, None, entropy, entropy
    yield "entropy, fractional weights", cells, target, random.random(len(cells)), entropy, entropy
    yield "regression", cells, value, None, {}, {}
    yield "best first", cells, target, None, {"max_leaves": 1000}, {"max_leaf_nodes": 1000}
    monotone = {"monotone": {"x0": 1}}, {"monotonic_cst": [1] + [0] * 19}
    yield "monotone", cells, value, None, *monotone
    yield "1,199 deep", np.arange(1200.0)[:, None], np.arange(1200) % 2, None, {}, {}


def shapes():
    for name, table, target, weights, ours, theirs in _awkward_shapes():
        regression = target.dtype.kind == "f"
        cells = ordinal_codes(table.assign(y=0)) if isinstance(table, pd.DataFrame) else table
        kind = sktree.DecisionTreeRegressor if regression else sktree.DecisionTreeClassifier
        fitted, cells = kind(**theirs), cells.astype(np.float32)
        task = "regression" if regression else "classification"
        build = partial(_build, table, target, ours, weights=weights, task=task)
        times = quick_race(build, {SKLEARN: partial(fitted.fit, cells, target, weights)})
        yield faster(f"build, {name}", times, 1)
        if isinstance(table, pd.DataFrame):  # To classify, both must turn text into codes.
            predict = lambda: fitted.predict(ordinal_codes(table.assign(y=0)))  # noqa: B023, E731
        else:
            predict = partial(fitted.predict, cells)
        yield faster(
            f"predict, {name}",
            quick_race(partial(pf.predict, build(), table), {SKLEARN: predict}),
            1,
        )
    cells = dense()[0][:20_000]
    rest, value = cells[:, 1:], cells[:, 0]
    ours = pf.build_forest(pf.dataset(rest, target=value), trees=2)
    yield memory_per_node("regression", ours, RandomForestRegressor(2).fit(rest, value))


def _verbs(rows):
    """For each verb, our call and scikit-learn's if it has one.

    Trees are copied to drop their caches, but for `explain`, which is called row after row.
    """
    cells, target = dense(rows)[0][:, :4].copy(), np.random.default_rng(0).integers(2, size=rows)
    data, fitted = pf.dataset(cells, target=target), peers.sklearn_tree(cells, target)()
    tree, shallow = pf.build(data), sktree.DecisionTreeClassifier(max_depth=8)
    text = pf.to_json(tree)

    def on_tree(step):
        return lambda: step(copy(tree))

    def report():
        return metrics.classification_report(target, fitted.predict(cells), zero_division=0)

    def shuffle():
        return inspection.permutation_importance(fitted, cells, target, n_jobs=1)

    forest = RandomForestClassifier(20, max_depth=8, n_jobs=peers.CORES)
    return {
        "build_forest": (
            partial(pf.build_forest, data, trees=20, max_depth=8),
            partial(forest.fit, cells, target),
        ),
        "holdout": (
            partial(pf.holdout, data),
            partial(model_selection.train_test_split, cells, target, stratify=target),
        ),
        "cross_validate": (
            partial(pf.cross_validate, data, learner=pf.build(max_depth=8)),
            partial(model_selection.cross_validate, shallow, cells, target),
        ),
        "probabilities": (
            on_tree(pf.probabilities(rows=cells)),
            partial(fitted.predict_proba, cells),
        ),
        "evaluate": (on_tree(pf.evaluate(data=data)), report),
        "importances": (on_tree(pf.importances()), lambda: fitted.feature_importances_),
        "permutation_importances": (on_tree(pf.permutation_importances(data=data)), shuffle),
        "explain": (partial(pf.explain, tree, cells[0]), partial(fitted.decision_path, cells[:1])),
        "to_text": (
            on_tree(pf.to_text()),
            partial(sktree.export_text, fitted, max_depth=500, show_weights=True),
        ),
        "to_dot": (
            on_tree(pf.to_dot(max_depth=4)),
            partial(sktree.export_graphviz, fitted, max_depth=4, filled=True),
        ),
        "pickle": (
            on_tree(lambda tree: pickle.loads(pickle.dumps(tree))),
            lambda: pickle.loads(pickle.dumps(fitted)),
        ),
        "pruning_path": (on_tree(pf.pruning_path()), None),
        "prune": (on_tree(pf.prune(by=pf.MaxLeaves(10))), None),
        "audit": (on_tree(pf.audit(data=data)), None),
        "counterfactual": (on_tree(pf.counterfactual(row=cells[0], want=1 - target[0])), None),
        "walk": (on_tree(lambda tree: sum(1 for _ in pf.walk(tree))), None),
        "from_json": (partial(pf.from_json, text), None),
        **{
            name: (on_tree(getattr(pf, name)()), None)
            for name in ("to_json", "to_dict", "rules", "to_html", "to_python")
        },
        "to_sql": (on_tree(pf.to_sql(dialect="sqlite")), None),
        "learn": (partial(pf.learn, data), None),
    }


def verbs():
    sizes = (100, 40_000, 400_000)
    calls = {rows: _verbs(rows) for rows in sizes}
    for name in calls[100]:
        times = {}
        for rows in sizes:
            ours, theirs = calls[rows][name]
            times[rows] = quick_race(ours, {SKLEARN: theirs} if theirs else {})
        if theirs:
            yield from (faster(f"{name}, {rows:,} rows", times[rows], 1) for rows in sizes[::2])
        less, more = (times[rows][OURS] for rows in sizes[1:])
        # Random labels make deep trees: ten times the rows are also twice as far from their leaves.
        measured = f"{duration(less)}, then {duration(more)}"
        yield at_most(f"{name}, ten times the size", measured, more / less, 30, "{:.1f}x")
