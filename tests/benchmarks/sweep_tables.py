"""The sweep's tables of data: every container, and awkward shapes."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import tree as sktree

import pureforest as pf
from tests.benchmarks.measuring import OURS, duration
from tests.benchmarks.sweep_measuring import against, times_of
from tests.benchmarks.workloads import dense, ordinal_codes


def orders(rows, seed=0):
    """A table of numbers with gaps, text and dates; and a class and a number for each row."""
    random = np.random.default_rng(seed)
    price, age, noise = random.lognormal(3, 1, rows).round(2), *random.normal(size=(2, rows))
    channel, town = random.integers(6, size=rows), random.zipf(1.3, rows) % 150
    day, items = random.integers(1000, size=rows), random.poisson(3, rows)
    table = {
        "price": price,
        "age": np.where(random.random(rows) < 0.1, np.nan, age),
        "noise": noise,
        "items": items,
        "channel": np.array([f"channel {each}" for each in range(6)])[channel],
        "town": np.array([f"town {each}" for each in range(150)])[town],
        "day": np.datetime64("2020-01-01", "us") + day.astype("timedelta64[D]"),
    }
    risk = np.log(price) * (channel % 3) / 3 + age * (items > 2) + (town % 4 == 0) + day / 500
    risk += random.logistic(size=rows) / 2
    return pd.DataFrame(table), risk > 3.5, risk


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
    """Five dense columns, to depth 8, against scikit-learn on the same container."""
    yield (
        "Container",
        *(
            f"`{verb}`, {rows}"
            for verb in ("build", "classify")
            for rows in ("100 rows", "a million")
        ),
    )
    built, classified = {}, {}
    for rows in (100, 1_000_000):
        cells, target = dense(rows)
        for name, table in _in_every_container(cells[:, :5].copy()):
            fitted, theirs = sktree.DecisionTreeClassifier(max_depth=8), partial(_for_sklearn, name)
            ours = partial(_build, table, target, {"max_depth": 8})
            times = times_of(ours, lambda: fitted.fit(theirs(table), target))  # noqa: B023
            built.setdefault(name, []).append(against(times))
            ours = partial(pf.classify, ours(), table)
            times = times_of(ours, lambda: fitted.predict(theirs(table)))  # noqa: B023
            classified.setdefault(name, []).append(against(times))
    yield from ((name, *built[name], *classified[name]) for name in built)


def _untidy_containers(table):
    arrow = pa.Table.from_pandas(table)
    dicts = arrow.to_pylist()
    return {
        "pandas": table,
        "polars": pl.from_arrow(arrow),
        "Arrow": arrow,
        "arrays": {name: column.to_numpy() for name, column in table.items()},
        "rows": [list(each.values()) for each in dicts],
        "dicts": dicts,
    }


def _row_verbs(names):
    """Each verb as a function of a table whose last column is the class."""
    table, label, number = orders(20_000)
    tree = pf.build(pf.dataset(table, target=label), max_leaves=100)
    regression = pf.build(pf.dataset(table, target=number), max_leaves=100)
    table, _, number = orders(1000, seed=2)
    held_out = pf.dataset(table, target=number)
    return {
        "dataset": lambda rows: pf.dataset(
            rows, columns=names if isinstance(rows, list) and isinstance(rows[0], list) else None
        ),
        "probabilities": partial(pf.probabilities, tree),
        "leaves": partial(pf.leaves, tree),
        "intervals": partial(pf.intervals, regression, data=held_out),
        "contributions": partial(pf.contributions, tree),
        "reasons": partial(pf.reasons, tree),
        "evaluate": partial(pf.evaluate, tree),
        "segments": partial(pf.segments, tree),
        "importances": partial(pf.importances, tree),
        "refit": partial(pf.refit, tree),
        "decide": lambda rows: pf.decide(tree, by=pf.Recall(True, 0.8, rows)),
    }


def untidy():
    """The verbs that take rows, with a tree of 100 leaves: 100 rows of `orders`, then 50,000."""
    table, label, _ = orders(50_000, seed=1)
    table = table.assign(y=label)
    few, many = _untidy_containers(table[:100]), _untidy_containers(table)
    yield "Verb", *few
    for name, verb in _row_verbs(list(table)).items():
        times = [
            [times_of(partial(verb, size[each]), rounds=2)[OURS] for size in (few, many)]
            for each in few
        ]
        yield f"`{name}`", *("; ".join(map(duration, each)) for each in times)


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
    """Trees of full depth, against scikit-learn, which treats categories as numbers."""
    yield "Shape", "`build`", "`predict`"
    for name, table, target, weights, ours, theirs in _awkward_shapes():
        regression = target.dtype.kind == "f"
        cells = ordinal_codes(table.assign(y=0)) if isinstance(table, pd.DataFrame) else table
        kind = sktree.DecisionTreeRegressor if regression else sktree.DecisionTreeClassifier
        fitted, cells = kind(**theirs), cells.astype(np.float32)
        task = "regression" if regression else "classification"
        build = partial(_build, table, target, ours, weights=weights, task=task)
        built = times_of(build, partial(fitted.fit, cells, target, weights))
        if isinstance(table, pd.DataFrame):  # To classify, both must turn text into codes.
            predict = lambda: fitted.predict(ordinal_codes(table.assign(y=0)))  # noqa: B023, E731
        else:
            predict = partial(fitted.predict, cells)
        yield name, against(built), against(times_of(partial(pf.predict, build(), table), predict))
