from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.pruning.risks import training_risks
from tests.growing.options import criteria, directions, kernels, problems

SLIGHT = 0.02


def search_options(schema):
    classes = schema.classes
    return st.fixed_dictionaries(
        {"criterion": criteria(schema, "gain_ratio"), "max_leaves": st.integers(1, 16)},
        optional={
            "categories": st.just("one_vs_rest"),
            "max_depth": st.integers(0, 4),
            "min_samples_split": st.sampled_from([0.4, 5]),
            "min_samples_leaf": st.sampled_from([0.1, 2, 3]),
            "max_bins": st.integers(2, 5),
            "guard_categories": st.booleans(),
            "monotone": directions(schema),
            "costs": st.just({(classes[0], classes[-1]): 7.5} if classes[1:] else None),
        },
    )


def loss(tree, risk="error"):
    risks, weight = training_risks(tree, risk)
    return risks[tree.table.is_leaf].sum() / weight


def greedy(data, max_leaves, risk="error", **options):
    return pf.prune(pf.build(data, **options), by=pf.MaxLeaves(max_leaves, risk))


def noisy(seed, rows=300, task="classification"):
    random = np.random.default_rng(seed)
    x, z, w = random.normal(size=(3, rows))
    kind = random.integers(7, size=rows)
    signal = x * z + w + kind % 2 + random.normal(size=rows) / 2
    x[random.random(rows) < 0.1] = np.nan
    target = signal > 0.5 if task == "classification" else np.exp(signal / 2).round()
    table = {"x": x, "z": z, "w": w, "kind": kind}
    return pf.dataset(table, target=target, categorical="kind", task=task)


@given(problems(search_options), st.sampled_from(["error", "impurity"]), st.randoms())
def test_search_is_sound_repeatable_and_never_worse_than_greedy(problem, risk, random):
    data, options = problem
    tree = pf.search(data, effort=SLIGHT, risk=risk, threads=3, **options)
    assert pf.audit(tree, data) == ()
    assert tree.n_leaves <= options["max_leaves"]
    assert tree.depth <= options.get("max_depth", 99)
    assert loss(tree, risk) <= loss(greedy(data, risk=risk, **options), risk) * (1 + 1e-9)
    for name, direction in options.get("monotone", {}).items():
        assert pf.prove(tree, pf.Monotone(name, direction))
    shuffled = data.take(np.array(random.sample(range(len(data)), len(data))))
    assert pf.search(shuffled, effort=SLIGHT, risk=risk, threads=1, **options) == tree


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_search_reaches_the_optimum_of_enumeration(task):
    reached = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        cells, leaves = random.integers(5, size=(24, 3)), 3 + seed % 3
        target = random.integers(3 if task == "classification" else 9, size=24)

        @cache
        def least(rows, leaves, cells=cells, target=target):
            if leaves == 1:
                own, is_count = target[list(rows)], task == "classification"
                return len(own) - np.bincount(own).max() if is_count else own.var() * len(own)
            best = least(rows, 1)
            for column in cells.T.tolist():
                for cut in sorted({column[row] for row in rows})[:-1]:
                    low = tuple(row for row in rows if column[row] <= cut)
                    high = tuple(row for row in rows if column[row] > cut)
                    for first in range(1, leaves):
                        best = min(best, least(low, first) + least(high, leaves - first))
            return best

        tree = pf.search(pf.dataset(cells, target=target, task=task), max_leaves=leaves)
        assert loss(tree) * 24 >= least(tuple(range(24)), leaves) - 1e-9
        reached += loss(tree) * 24 <= least(tuple(range(24)), leaves) + 1e-9
    assert reached >= 95


@pytest.mark.parametrize("max_leaves", [6, 40])
@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("classification", {}),
        ("classification", {"costs": {(True, False): 5}, "min_samples_leaf": 8}),
        ("classification", {"monotone": {"w": 1}, "categories": "one_vs_rest"}),
        ("regression", {"max_depth": 6, "monotone": {"w": 1}}),
        ("regression", {"criterion": "poisson", "min_samples_leaf": 8}),
    ],
)
def test_search_beats_greedy_within_its_limits(task, options, max_leaves):
    data = noisy(0, 1000, task)
    tree = pf.search(data, max_leaves=max_leaves, effort=0.2, **options)
    assert loss(tree) < loss(greedy(data, max_leaves, **options))
    assert pf.audit(tree, data) == ()
    assert np.unique(pf.leaves(tree, data), return_counts=True)[1].min() >= options.get(
        "min_samples_leaf", 1
    )
    assert "monotone" not in options or pf.prove(tree, pf.Monotone("w"))
    cuts = [node.split.question.cut for node in tree.nodes if isinstance(node, pf.Branch)]
    if "categories" in options:
        assert {len(cut.groups[0]) for cut in cuts if isinstance(cut, pf.Groups)} <= {1}


def test_the_questions_of_a_start_stay():
    data = noisy(1)
    useless = pf.Question("kind", pf.Groups([[0, 1], [2, 3], [4, 5, 6]], missing=0, otherwise=1))
    top = pf.build(data, start=useless, max_depth=2)
    for start in (pf.Question("z", pf.AtMost(9.0, missing=1)), useless, top):
        tree = pf.search(data, max_leaves=12, start=start, effort=0.2)
        given = top.nodes[:4] if start is top else pf.build(data, start=start).nodes[:1]
        assert [x.split.question for x in tree.nodes[: len(given)]] == [
            x.split.question for x in given
        ]
        assert (tree.n_leaves <= 12, pf.audit(tree, data)) == (True, ())
        assert loss(tree) < loss(pf.build(data, start=start, max_leaves=12))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_search_is_the_same_compiled_and_not(task):
    trees = []
    for compiled in (False, True):
        with kernels(compiled):
            trees.append(pf.search(noisy(2, 40, task), max_leaves=5, effort=0.01))
    assert trees[0] == trees[1]


def test_no_effort_gives_the_greedy_tree():
    data = noisy(3)
    assert pf.search(data, max_leaves=7, effort=0).packed == greedy(data, 7).packed


@pytest.mark.parametrize(
    "options",
    [
        {"max_leaves": None},
        {"effort": -1},
        {"risk": "gini"},
        {"min_gain": 0},
        {"min_cases": 2},
        {"categories": "multiway"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(pf.SettingsError, match=next(iter(options))):
        pf.search(noisy(0), **{"max_leaves": 4} | options)
