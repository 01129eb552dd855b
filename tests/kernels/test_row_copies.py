from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.growing import grower, scheduling, training_data
from pureforest.kernels.growth import row_copies
from tests.growing.options import kernels, problems


@given(problems(n_rows=st.integers(10, 30)), st.integers(2, 60), st.integers(20, 4000))
def test_row_copies_never_change_a_model_wherever_a_call_ends(problem, rows, budget):
    data, options = problem
    learners = pf.build(threads=2, **options), pf.build_forest(trees=1, **options)
    expected = [learner(data) for learner in learners]
    with (
        kernels(compiled=False),
        mock.patch.object(grower, "_rows_in_a_copy", return_value=rows),
        mock.patch.multiple(row_copies, FEWEST_ROWS=2, FEWEST_TO_COPY_FROM=2, THINNING=1),
        mock.patch.multiple(scheduling, _WORTH_SHARING=budget, _STINT=budget, _LOOKAHEAD=budget),
    ):
        assert [learner(data) for learner in learners] == expected


@given(problems(n_rows=st.integers(4, 30)), st.booleans())
def test_moving_a_table_into_canonical_order_never_changes_a_tree(problem, has_start):
    data, options = problem
    if has_start and not options.get("monotone") and options.get("max_depth") != 0:
        options = {"start": pf.build(data, max_depth=1)} | options | {"max_leaves": None}
    expected = pf.build(data, **options)
    with (
        mock.patch.object(training_data, "_CACHE_BYTES", 0),
        mock.patch.object(grower, "_FEWEST_ROWS_MOVED", 0),
    ):
        assert pf.build(data, **options) == expected


def test_a_table_laid_out_by_row_gives_the_same_forest():
    random = np.random.default_rng(0)
    cells = random.random((70_000, 18)) * np.tile([9, 999, 1e9], 6) // 1
    data = pf.dataset(cells, target=cells[:, 0] + cells[:, 1] / 99 + random.normal(size=70_000) > 9)
    grow = pf.build_forest(trees=2, max_features=2, max_depth=6)
    assert training_data.prepare(data, pf.Settings("gini"), data.weights, 1, searched=2).by_row
    by_row = grow(data)
    with mock.patch.object(training_data, "_CACHE_BYTES", np.inf):
        assert grow(data) == by_row
