from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pureforest.records.sums import added, exact_sums, rounded

entries = st.lists(st.tuples(st.floats(-1e280, 1e280), st.integers(0, 2)), max_size=30)


@given(entries, st.integers(0, 30))
def test_sums_are_rounded_once_however_they_are_divided(pairs, cut):
    values, groups = np.array([x for x, _ in pairs]), np.array([at for _, at in pairs], np.int64)
    expected = [float(sum(map(Fraction, values[groups == at].tolist()))) for at in range(3)]
    parts = [exact_sums(values[rows], groups[rows], 3) for rows in (slice(cut), slice(cut, None))]
    assert rounded(exact_sums(values, groups, 3)).tolist() == expected
    assert rounded(added(parts)).tolist() == expected
