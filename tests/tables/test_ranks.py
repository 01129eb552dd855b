"""A small table of numbers is ranked all at once, and must come out as it would by columns."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import pureforest as pf


def check(cells):
    target = np.arange(len(cells)) / 7 + 0.01
    by_columns = pf.dataset({f"x{at}": each for at, each in enumerate(cells.T)}, target=target)
    for table in (cells, pd.DataFrame(cells)):
        data = pf.dataset(table, target=target)
        assert data == by_columns
        assert data.fingerprint == by_columns.fingerprint
        assert data.columns.slot.tolist() == by_columns.columns.slot.tolist()


@given(
    arrays(
        st.sampled_from(["f8", "f4", "f2", ">f4", "i4", "u1"]),
        array_shapes(min_dims=2, max_dims=2, max_side=9),
    )
)
def test_a_matrix_is_ranked_as_its_columns_are(cells):
    check(cells)


def test_each_column_gets_its_own_width_of_rank():
    cells = np.minimum(np.arange(600.0)[:, None], [599, 254, 255, 256, 254, 255, 0])
    cells[-1, 4:6], cells[:, 6] = np.nan, np.nan
    check(np.random.default_rng(0).permutation(cells))


def test_integers_that_float64_would_merge_are_refused_beside_floats_too():
    table = pd.DataFrame({"id": [2**60, 2**60 + 1], "x": [0.5, 1.5]})
    with pytest.raises(pf.DataError, match="the same as float64"):
        pf.dataset(table, target=["a", "b"])
