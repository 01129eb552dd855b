"""Using a tree: classifying, JSON and proofs."""

import json
from copy import copy
from functools import partial

import numpy as np

import pureforest as pf
from tests.benchmarks import peers
from tests.benchmarks.measuring import faster, race
from tests.benchmarks.workloads import dense

SKLEARN, ONNX = "scikit-learn", "ONNX Runtime"


def classifying():
    cells, target = dense()
    for depth, name in ((8, "depth 8"), (None, "full depth")):
        tree = pf.build(pf.dataset(cells, target=target), max_depth=depth)
        fitted = peers.sklearn_tree(cells, target, max_depth=depth)()
        rivals = {
            SKLEARN: partial(fitted.predict, cells.astype(np.float32)),
            ONNX: peers.onnx_classifier(fitted, cells),
        }
        times = race(partial(pf.classify, tree, cells), rivals, rounds=9)
        yield faster(f"classify dense, {name}", times, 3, SKLEARN)
        yield faster(f"classify dense, {name}, ONNX Runtime", times, 1, ONNX)

    rows = list(cells[:200])
    matrices = [row[None].astype(np.float32) for row in rows]
    session = peers.onnx_classifier(fitted, matrices[0])
    rivals = {
        SKLEARN: lambda: [fitted.predict(each) for each in matrices],
        ONNX: lambda: [session() for _ in matrices],
    }
    times = race(lambda: [pf.classify_one(tree, row) for row in rows], rivals)
    times = {name: seconds / len(rows) for name, seconds in times.items()}
    yield faster("classify one row", times, 25, SKLEARN)
    yield faster("classify one row, ONNX Runtime", times, 2, ONNX)


def json_files():
    cells, _ = dense()
    coin = np.random.default_rng(0).integers(2, size=len(cells))
    tree = pf.build(pf.dataset(cells[:, :3], target=coin), max_leaves=50_000)
    text = pf.to_json(tree)
    document = json.loads(text)
    times = race(partial(pf.to_json, tree), {"`json.dumps`": partial(json.dumps, document)})
    yield faster(f"`to_json`, {tree.n_nodes:,} nodes", times, 1)
    times = race(partial(pf.from_json, text), {"`json.loads`": partial(json.loads, text)})
    yield faster(f"`from_json`, {tree.n_nodes:,} nodes", times, 1)


def proofs():
    cells, target = dense()
    first, second = slice(180_000), slice(20_000, None)

    def grow(rows, target=target, **options):
        return pf.build(pf.dataset(cells[rows], target=target[rows]), max_leaves=10_000, **options)

    tree, other = grow(first), grow(second)
    rising = grow(first, cells[:, 0] / 50 + cells[:, 1] * cells[:, 2], monotone={"x0": 1})
    blind = pf.build(pf.dataset(cells * (np.arange(20) > 0), target=target), max_leaves=10_000)
    jobs = {
        "`Always`, false": (tree, pf.Always(1, where={"x0": pf.Between(0, None)})),
        "`Never`, false": (tree, pf.Never(1)),
        "`Within`, true": (rising, pf.Within(-1e3, 1e3)),
        "`Monotone`, true": (rising, pf.Monotone("x0")),
        "`Monotone`, false": (tree, pf.Monotone("x0")),
        "`Ignores`, true": (blind, pf.Ignores("x0")),
        "`Ignores`, false": (tree, pf.Ignores("x0")),
        "`Equivalent`, true": (tree, pf.Equivalent(pf.prune(tree))),
        "`Equivalent`, false": (tree, pf.Equivalent(other)),
    }
    fit = peers.sklearn_tree(cells[first], target[first], max_leaf_nodes=10_000)
    times = race(partial(pf.diff, tree, other), {"scikit-learn's growth": fit}, rounds=2)
    yield faster("`diff` of two 10,000-leaf trees", times, 1)
    for name, (model, claim) in jobs.items():
        assert model.n_leaves == 10_000
        assert pf.prove(model, claim).holds == name.endswith("true")
        # A copy each time, so that nothing worked out before is at hand.
        ours = race(lambda: pf.prove(copy(model), claim), {}, rounds=2)  # noqa: B023
        yield faster(f"`prove` {name}", times | ours, 1)
