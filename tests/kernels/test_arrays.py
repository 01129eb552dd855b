from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from pureforest.kernels import argsorting
from pureforest.kernels.growth.sorting import WIDEST_DIGIT, sort_keys
from pureforest.kernels.growth.structures import RANK_SHIFT
from pureforest.kernels.ranking import dense_ranks

columns = st.one_of(
    hnp.arrays(
        st.sampled_from([np.float64, np.float32, np.int8, np.uint8, np.int32]), st.integers(0, 40)
    ),
    st.lists(st.integers(-3, 300) | st.just(np.nan), max_size=40).map(np.array),
)


@given(columns)
def test_ranks_lead_back_to_the_values(column):
    assume(np.finfo(np.float64).min not in column.tolist())
    ranks, levels = dense_ranks(column)
    column = np.array([float(str(cell)) for cell in column])
    assert np.array_equal(levels, np.unique(column[column == column]))
    assert np.array_equal(np.append(levels, np.nan)[ranks], column, equal_nan=True)
    assert not np.signbit(levels[levels == 0]).any()


@pytest.mark.parametrize("step", [1, 2, 0.5])
@pytest.mark.parametrize("size", [255, 256, 257, 65_535, 65_536, 65_537])
@pytest.mark.parametrize("gap", [[], [np.nan]])
def test_ranks_take_the_narrowest_type(size, step, gap):
    ranks, _ = dense_ranks(np.append(np.arange(size) * step, gap))
    assert np.array_equal(ranks, np.arange(size + len(gap)))
    assert ranks.dtype == np.min_scalar_type(size + len(gap) - 1)


@pytest.mark.parametrize("scale", [1, -1, 2.0**-50, 5e-324, 1e308])
@pytest.mark.parametrize("offset", [0, 1, -1])
def test_long_columns_rank_exactly_however_close_their_values(scale, offset):
    column = offset + scale * np.random.default_rng(0).uniform(-1, 1, 40_000)
    column[:4] = np.inf, -np.inf, 0.0, -0.0
    levels, ranks = np.unique(column, return_inverse=True)
    assert all(map(np.array_equal, dense_ranks(column), (ranks, levels)))


@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0]), min_size=1))
def test_packing_rows_into_values_sorts_any_floats(cells):
    with mock.patch.object(argsorting, "FEWEST_TO_PACK", 0):
        order, values = argsorting.sort_floats(np.array(cells))
    assert sorted(order) == list(range(len(cells)))
    assert values.tolist() == [cells[row] for row in order] == sorted(cells)
    levels, ranks = np.unique(cells, return_inverse=True)
    assert all(map(np.array_equal, argsorting.rank_floats(np.array(cells)), (ranks, levels)))


@given(st.integers(2, 300), st.integers(1, 2**31 - 1), st.randoms())
def test_keys_are_sorted_stably(size, most, random):
    ranks = [0, most, *(random.randint(0, most) for _ in range(size))]
    keys = np.array(ranks) << RANK_SHIFT | np.arange(len(ranks))
    expected = np.sort(keys)
    sort_keys(keys, np.empty_like(keys), np.empty(1 << WIDEST_DIGIT, np.int64), 0, most)
    assert np.array_equal(keys, expected)
