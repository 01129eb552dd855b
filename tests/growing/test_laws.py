import pickle
from collections import defaultdict
from unittest import mock

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies as pfs
from pureforest.growing import scheduling
from pureforest.prediction.routing import leaves_of
from pureforest.records.columns import rank_columns
from pureforest.records.measures import impurity_decrease
from pureforest.records.table import node_weights
from pureforest.tables.matching.rows import encode_rows
from tests import naive
from tests.growing.options import directions, kernels, plain_options, problems


def leaves(tree, data):
    return leaves_of(tree, encode_rows(tree.schema, data, tree.asked)).tolist()


def branches(tree):
    return [node for node in pf.walk(tree) if isinstance(node, pf.Branch)]


@given(problems())
def test_compiled_equals_uncompiled(problem):
    data, options = problem
    grown = []
    for compiled in (False, True):
        with kernels(compiled):
            grown.append((pf.build(data, **options), pf.build_forest(data, trees=2, **options)))
    assert grown[0] == grown[1]


@given(problems(), st.randoms())
def test_row_order_changes_nothing(problem, random):
    data, options = problem
    shuffled = data.take(np.array(random.sample(range(len(data)), len(data))))
    assert pf.to_json(pf.build(shuffled, **options)) == pf.to_json(pf.build(data, **options))


@given(problems(), st.integers(2, 5))
def test_thread_count_changes_nothing(problem, threads):
    data, options = problem
    alone = pf.build(data, threads=1, **options)
    with mock.patch.multiple(scheduling, _WORTH_SHARING=1, _STINT=30, _LOOKAHEAD=1):
        assert pf.build(data, threads=threads, **options) == alone


@given(problems(task="classification", weighted=False), st.data())
def test_whole_weights_equal_repeated_rows(problem, drawn):
    data, options = problem
    options.pop("class_weights", None)
    counts = st.lists(st.integers(0, 3), min_size=len(data), max_size=len(data)).filter(any)
    weights = np.array(drawn.draw(counts))
    repeated = data.take(np.repeat(np.arange(len(data)), weights))
    weighted = evolve(data, weights=weights.astype(float))
    assert pf.to_json(pf.build(weighted, **options)) == pf.to_json(pf.build(repeated, **options))


@given(pfs.datasets(), st.sampled_from([2.0**-900, 2.0**-20, 2.0**70, 2.0**900]))
def test_the_scale_of_weights_changes_no_split(data, scale):
    scaled = evolve(data, weights=data.weights * scale)
    assert leaves(pf.build(scaled), data) == leaves(pf.build(data), data)


@given(problems())
def test_children_add_up_and_gains_are_within_bounds(problem):
    data, options = problem
    tree = pf.build(data, **options)
    assert pf.audit(tree, data) == ()
    for node in branches(tree):
        weights = [child.summary.weight for child in node.children]
        assert min(weights) > 0
        assert sum(weights) == pytest.approx(node.summary.weight)
        assert node.split.gain <= node.impurity
    table = tree.table
    weights = node_weights(table.summary, bool(data.schema.classes))
    unclamped = impurity_decrease(weights, table.impurity, table.arity)
    assert (unclamped >= -1e-14 * table.impurity).all()


@given(problems())
def test_every_limit_holds_together(problem):
    data, options = problem
    tree = pf.build(data, **options)
    assert tree.depth <= options.get("max_depth", len(data))
    assert tree.n_leaves <= options.get("max_leaves", len(data))
    waiting = [(tree.root, naive.rows_of(data))]
    for node, rows in waiting:
        if isinstance(node, pf.Branch):
            parts = naive.partition(rows, node.split.question)
            assert naive.reaches(rows, options.get("min_samples_split", 0), data)
            assert all(naive.reaches(p, options.get("min_samples_leaf", 0), data) for p in parts)
            assert sum(naive.reaches(p, options.get("min_cases", 0), data) for p in parts) >= 2
            assert node.split.gain > options.get("min_gain", -1)
            waiting += zip(node.children, parts, strict=True)


@given(problems())
def test_a_full_tree_fits_consistent_data(problem):
    data, options = problem
    shape = {name: options[name] for name in options.keys() & {"criterion", "categories"}}
    cells_at, targets_at = defaultdict(set), defaultdict(set)
    reached = leaves(pf.build(data, **shape), data)
    for leaf, (cells, target, _) in zip(reached, naive.rows_of(data), strict=True):
        cells_at[leaf].add(tuple(cells.values()))
        targets_at[leaf].add(target)
    assert all(len(targets_at[leaf]) == 1 or len(cells_at[leaf]) == 1 for leaf in reached)


@given(problems(plain_options, schema=pfs.schemas(kind="number")))
def test_stretching_a_feature_moves_no_training_row(problem):
    data, options = problem
    ranks = [data.columns.ranks(each) for each in range(len(data.columns))]
    gaps = [np.isnan(data.columns.values(each)) for each in range(len(data.columns))]
    cubes = [np.where(gap, np.nan, rank**3.0 - 7) for rank, gap in zip(ranks, gaps, strict=True)]
    stretched = evolve(data, columns=rank_columns(cubes, len(data)))
    assert leaves(pf.build(stretched, **options), stretched) == leaves(
        pf.build(data, **options), data
    )


@given(problems(plain_options), st.integers(1, 6))
def test_best_first_growth_takes_the_most_valuable_splits(problem, max_leaves):
    data, options = problem
    options["categories"] = "subset"

    def worth(node):
        return node.split.gain * node.summary.weight

    frontier, total = [pf.build(data, **options).root], 0
    while len(frontier) < max_leaves:
        offers = sorted((each for each in frontier if isinstance(each, pf.Branch)), key=worth)
        if len(offers) > 1 and worth(offers[-1]) == pytest.approx(worth(offers[-2])):
            max_leaves = len(frontier)
        elif offers:
            frontier = [each for each in frontier if each is not offers[-1]] + [
                *offers[-1].children
            ]
            total += worth(offers[-1])
        else:
            break
    tree = pf.build(data, max_leaves=max_leaves, **options)
    assert tree.n_leaves == len(frontier)
    assert sum(map(worth, branches(tree))) == pytest.approx(total)


@given(problems(schema=pfs.schemas(n_classes=2)), st.data())
def test_monotone_holds_over_the_whole_input_space(problem, drawn):
    data, options = problem
    options["monotone"] = drawn.draw(directions(data.schema))
    tree = pf.build(data, **options)
    for name, direction in options["monotone"].items():
        assert pf.prove(tree, pf.Monotone(name, direction))


@given(problems(schema=pfs.schemas(kind="number")), st.integers(2, 4))
def test_max_bins_bounds_the_places_where_a_feature_is_cut(problem, max_bins):
    data, options = problem
    one_feature = evolve(
        data,
        schema=pf.Schema(data.schema.features[:1], "y", data.schema.classes),
        columns=rank_columns([data.columns.values(0)], len(data)),
    )
    options.update(max_bins=max_bins, monotone=None)
    assert pf.build(one_feature, **options).n_leaves <= max_bins + 1
    roomy, exact = (pf.build(data, **options | {"max_bins": n}) for n in (len(data) + 1, None))
    assert roomy.root == exact.root


@given(st.integers(3, 400), st.integers(2, 300))
def test_distinct_values_are_binned_as_if_each_were_counted(n_rows, max_bins):
    def thresholds(copies):
        x = np.arange(n_rows).repeat(copies) + 0.5
        tree = pf.build(pf.dataset({"x": x}, target=x * x), max_bins=max_bins)
        return np.unique(tree.table.threshold[tree.table.arity > 0]).tolist()

    assert thresholds(1) == thresholds(2)
    assert len(thresholds(1)) == min(n_rows, max_bins) - 1


@given(problems())
def test_inputs_are_never_changed(problem):
    before = pickle.dumps(problem)
    pf.build(problem[0], **problem[1])
    assert pickle.loads(before) == problem
