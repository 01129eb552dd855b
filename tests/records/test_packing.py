"""Packing keeps every number, whichever form the numbers take."""

import pickle

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pureforest as pf
from pureforest import strategies as pfs
from pureforest.records.packed import pack, pack_each, topmost, unpack
from pureforest.records.structure import check_structure
from pureforest.records.table import end_to_end

EDGES = st.sampled_from([0.0, -0.0, 1.0, 255.0, 65_535.0, 65_536.0, 2.0**32 - 1, 2.0**32])
AMOUNTS = EDGES | st.sampled_from([5e-324, 0.5, 65_534.5, 1e308]) | st.floats(0, 1e6)


@st.composite
def tables(draw):
    """Any shape of tree, with three figures a node that may or may not end with the impurity."""
    table = draw(pfs.trees()).table
    summary = np.column_stack(
        [
            draw(arrays(float, len(table), elements=draw(st.sampled_from([EDGES, AMOUNTS]))))
            for _ in range(3)
        ]
    )
    summary[:, 1] *= draw(st.sampled_from([1, -1]))
    impurity = summary[:, 2].copy()
    if draw(st.booleans()):
        impurity[draw(st.integers(0, len(table) - 1))] = draw(AMOUNTS)
    return evolve(table, summary=summary, impurity=impurity)


def bits(column):
    return None if column is None else (column + 0.0).tobytes()


@given(tables())
def test_packing_keeps_every_bit_but_the_sign_of_zero(table):
    packed = pack(table)
    for twin in (packed, pickle.loads(pickle.dumps(packed))):
        again, evidence = unpack(twin), twin.evidence
        for name in table.__match_args__:
            assert bits(getattr(again, name)) == bits(getattr(table, name)), name
        moments = np.column_stack([evidence.weights, evidence.means, twin.summary[:, 2]])
        assert bits(moments) == bits(twin.summary) == bits(table.summary)
        assert bits(twin.impurity) == bits(table.impurity)
        assert pack(again) == twin == pack(evolve(table, summary=table.summary + 0.0))


@given(tables(), st.data())
def test_the_top_levels_pack_as_the_pruned_table_does(table, data):
    levels = data.draw(st.integers(1, len(table.level_start) - 1))
    top = table.pruned(~table.is_leaf & (table.depth < levels - 1))
    assert topmost(pack(table), len(top)) == pack(top)


@pytest.mark.parametrize("weight", [1, 1000])
def test_a_regression_forest_takes_at_most_36_bytes_a_node(weight):
    cells = np.random.default_rng(0).normal(size=(2000, 3))
    target = cells.sum(axis=1)
    (tree,) = pf.build_forest(pf.dataset(cells, target=target), trees=1).trees
    summary = tree.table.summary * [weight, 1, 1]
    packed = pack(evolve(tree.table, summary=summary))
    assert sum(array.nbytes for array in packed.arrays()) <= 36 * tree.n_nodes


@given(pfs.forests(), st.data())
def test_trees_end_to_end_are_checked_and_packed_as_each_alone(forest, data):
    tables = [evolve(tree.table, estimates=None) for tree in forest.trees * 2]
    together, sizes = end_to_end(tables), list(map(len, tables))
    check_structure(forest.schema, together, sizes)
    assert pack_each(together, sizes) == list(map(pack, tables))
    at, moved = data.draw(st.integers(0, len(sizes) - 2)), data.draw(st.sampled_from([-1, 1]))
    sizes[at : at + 2] = sizes[at] + moved, sizes[at + 1] - moved
    with pytest.raises(pf.FormatError):
        check_structure(forest.schema, together, sizes)
