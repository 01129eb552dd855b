"""Records are values, at any depth."""

import copy
import pickle

import attrs
import pytest
from hypothesis import given

import pureforest as pf
from pureforest import strategies as pfs


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@given(pfs.trees())
def test_records_and_table_hold_the_same_tree(tree):
    assert pf.Tree.from_root(tree.schema, tree.root, tree.settings) == tree
    assert pf.Tree.from_table(tree.schema, tree.table, tree.settings) == tree
    assert pf.fold(tree, leaf=lambda _: 1, branch=lambda _, each: sum(each)) == tree.n_leaves
    assert pf.fold(tree, leaf=lambda _: 0, branch=lambda _, each: 1 + max(each)) == tree.depth
    assert len(list(pf.walk(tree))) == tree.n_nodes


@given(pfs.trees())
def test_folding_with_the_constructors_changes_nothing(tree):
    def rebuild(node, children):
        return attrs.evolve(node, children=children)

    assert pf.fold(tree, leaf=lambda node: node, branch=rebuild) == tree.root


@given(pfs.trees() | pfs.datasets())
def test_copies_are_equal_and_stay_read_only(value):
    for twin in (pickled(value), copy.deepcopy(value)):
        assert twin == value
        assert hash(twin) == hash(value)
        arrays = twin.packed.arrays() if isinstance(twin, pf.Tree) else twin._arrays()
        assert not any(array.flags.writeable for array in arrays)
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        value.schema = None


@given(pfs.trees(), pfs.trees())
def test_trees_are_equal_when_their_records_are(one, other):
    assert (one == other) == ((one.schema, one.root) == (other.schema, other.root))


def test_label_types_tell_trees_apart():
    labels = [(0, 1), (False, True), (0.0, 1.0), ("0", "1")]
    assert len({pf.build({"x": [1, 2], "y": each}) for each in labels}) == 4


def test_a_tree_deeper_than_the_recursion_limit():
    def grow(size):
        return pf.build({"x": range(size), "y": [each % 2 for each in range(size)]})

    tree = grow(1200)
    assert tree.depth == 1199
    for value, other in ((tree, grow(1199)), (tree.root, tree.root.children[0])):
        assert pickled(value) == copy.deepcopy(value) == value != other
        assert hash(pickled(value)) == hash(value)
    assert repr(tree.root).count("Leaf(") == 1200
    assert pf.Tree.from_root(tree.schema, tree.root, tree.settings) == tree


def test_a_branch_prints_as_it_is_written():
    root = pf.build({"x": [1, 3, 5], "y": list("aba")}).root
    assert eval(repr(root), {name: getattr(pf, name) for name in pf.__all__}) == root


SCHEMA = pf.Schema([pf.Feature("x"), pf.Feature("c", "category", "ab")], "y", [0, 1])
LEAF = pf.Leaf(pf.Counts([0, 1], [1, 1]), 0.5)


def branch(feature, cut, children=(LEAF, LEAF), gain=0):
    return pf.Branch(pf.Split(pf.Question(feature, cut), gain), children, LEAF.summary, 0.5)


@pytest.mark.parametrize(
    ("root", "complaint"),
    [
        (branch("z", pf.AtMost(1)), "no feature 'z'"),
        (branch("x", pf.AtMost(float("nan"))), "finite number"),
        (branch("x", pf.AtMost(float("inf"))), "finite number"),
        (branch("x", pf.AtMost("1")), "finite number"),
        (branch("x", pf.AtMost(1, missing=2)), "missing=2"),
        (branch("x", pf.AtMost(1), [LEAF]), "needs 2 children"),
        (branch("x", pf.AtMost(1), [LEAF, "leaf"]), "Node 2"),
        (branch("x", pf.AtMost(1), gain=float("nan")), "gain"),
        (branch("x", pf.Groups("ab")), "use AtMost"),
        (branch("c", pf.AtMost(1)), "use Groups"),
        (branch("c", pf.Groups("aa")), "twice"),
        (branch("c", pf.Groups("az")), "no category 'z'"),
        (branch("c", pf.Groups("ab", otherwise=-1)), "otherwise=-1"),
        (branch("c", pf.Groups("a"), [LEAF]), "two or more"),
        (pf.Leaf(pf.Counts([0], [1]), 0), "a weight for each"),
        (pf.Leaf(pf.Counts([0, 1], [1, -1]), 0), "negative"),
        (pf.Leaf(pf.Moments(1, 0, 0), 0), "Expected Counts"),
        (pf.Leaf(LEAF.summary, None), "must be numbers"),
    ],
)
def test_a_faulty_hand_written_tree_is_refused(root, complaint):
    with pytest.raises(pf.FormatError, match=complaint):
        pf.Tree.from_root(SCHEMA, root)
