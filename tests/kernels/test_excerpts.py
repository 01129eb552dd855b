from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

import pureforest as pf
from pureforest.growing import grower, scheduling
from pureforest.kernels import growth
from tests.growing.options import kernels, problems


@given(problems(n_rows=st.integers(10, 30)), st.integers(2, 30), st.integers(20, 400))
def test_excerpts_never_change_a_model_wherever_a_call_ends(problem, rows, budget):
    data, options = problem
    learners = pf.build(threads=2, **options), pf.build_forest(trees=1, **options)
    expected = [learner(data) for learner in learners]
    with (
        kernels(compiled=False),
        mock.patch.object(grower, "_excerpt_rows", return_value=rows),
        mock.patch.object(growth, "FEWEST_ROWS", 2),
        mock.patch.multiple(scheduling, _WORTH_SHARING=budget, _STINT=budget, _LOOKAHEAD=budget),
    ):
        assert [learner(data) for learner in learners] == expected
