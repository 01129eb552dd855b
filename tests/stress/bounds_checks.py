"""Run by name beside the kernels' tests under NUMBA_BOUNDSCHECK=1, to show that it took effect."""

import numpy as np
import pytest

from pureforest.kernels.routing import add_shares


def test_an_index_past_the_end_is_caught():
    # The row past the end is real memory, so without the checks this fails and does no harm.
    weights = np.ones((2, 2))[:1]
    with pytest.raises(IndexError):
        add_shares.sized(np.inf)(weights, np.ones(1, np.uint32), np.zeros((1, 2)))
    assert add_shares.sized(np.inf).signatures
