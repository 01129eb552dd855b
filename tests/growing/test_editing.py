import warnings

import numpy as np
import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies as pfs
from pureforest.growing.monotonicity import put_in_order
from tests.growing.options import kernels, problems

fewer = settings(max_examples=settings().max_examples // 2)

X = pf.dataset(
    {"x": [1, 2, 3, 4, 5, 6, 7, 8], "c": list("pqrpqrpq"), "y": [0, 0, 0, 1, 0, 1, 1, 1]}
)


def at_most(threshold):
    return pf.Question("x", pf.AtMost(threshold))


def questions(tree):
    return [each.split.question if isinstance(each, pf.Branch) else None for each in tree.nodes]


@st.composite
def all_problems(draw):
    """With Poisson's criterion too."""
    data, options = draw(problems())
    if not data.schema.classes and draw(st.booleans()):
        return evolve(data, target=np.abs(data.target)), options | {"criterion": "poisson"}
    return data, options


def unless_refused(words, step, subject):
    try:
        return step(subject)
    except pf.SettingsError as error:
        if words not in str(error):
            raise
        return None


def assert_sound(model, data):
    assert pf.audit(model, data) == ()
    assert pf.from_json(pf.to_json(model)) == model
    for tree in getattr(model, "trees", [model]):
        assert pf.audit(pf.prune(tree, by=pf.MaxLeaves(3)), data) == ()
        for name, direction in tree.settings.monotone if tree.settings else ():
            assert pf.prove(tree, pf.Monotone(name, direction))


@given(all_problems(), st.booleans())
def test_refit_on_the_training_data_changes_nothing(problem, compiled):
    data, options = problem
    with kernels(compiled):
        for model in pf.build(data, **options), pf.build_forest(data, trees=2, **options):
            assert pf.refit(model, data) == model


@given(all_problems(), st.integers(1, 5))
def test_growing_on_from_a_pruning_gives_the_full_tree(problem, n):
    data, options = problem
    options = options | {"max_leaves": None}
    full = pf.build(data, **options)
    assert pf.build(data, start=pf.prune(full, by=pf.MaxLeaves(n)), **options) == full


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_both_laws_hold_on_a_large_table_and_its_threads(task):
    random = np.random.default_rng(0)
    table = random.normal(size=(40_000, 4))
    target = table[:, 0] + random.normal(size=len(table))
    target = target > 0 if task == "classification" else target + 1e6
    data = pf.dataset(table, target=target, weights=random.lognormal(0, 2, len(table)))
    full = pf.build(data)
    assert pf.refit(full, data) == full
    assert pf.build(data, start=pf.build(data, max_depth=14), threads=2) == full


@fewer
@given(all_problems(), st.data())
def test_a_start_is_kept_within_the_limits_or_refused(problem, more):
    data, options = problem
    start = more.draw(pfs.trees(schema=data.schema, max_leaves=4))
    options |= {"max_depth": start.depth + 1, "max_leaves": start.n_leaves + 2}
    tree = unless_refused("breaks monotone", pf.build(start=start, **options), data)
    if tree is None:
        assert options["monotone"]
        return
    assert_sound(tree, data)
    assert tree.depth <= options["max_depth"]
    assert tree.n_leaves <= options["max_leaves"]
    pairs = [(start.root, tree.root)]
    for forced, grown in pairs:
        if isinstance(forced, pf.Branch):
            assert grown.split.question == forced.split.question
            pairs += zip(forced.children, grown.children, strict=True)


@fewer
@given(all_problems(), st.data())
def test_refit_to_other_rows_is_sound(problem, more):
    data, options = problem
    other = more.draw(pfs.datasets(schema=data.schema))
    other = evolve(other, target=np.abs(other.target))
    tree = pf.build(data, **options)
    with warnings.catch_warnings(action="ignore", category=pf.DataWarning):
        refitted = pf.refit(tree, other)
        assert_sound(pf.refit(pf.build_forest(data, trees=2, **options), other), other)
    assert (questions(refitted), refitted.decision) == (questions(tree), tree.decision)
    assert_sound(refitted, other)


@fewer
@given(pfs.datasets(), st.data())
def test_replace_sends_rows_as_the_edited_records_would(data, more):
    tree = more.draw(pfs.trees(schema=data.schema))
    node, question = (
        more.draw(st.integers(0, tree.n_nodes - 1)),
        more.draw(pfs.questions(data.schema)),
    )
    step = pf.replace(node=node, question=question, data=data)
    if (edited := unless_refused("same answer", step, tree)) is None:
        assert node > 0
        return
    assert_sound(edited, data)
    assert questions(edited)[:node] == questions(tree)[:node]

    def by_hand(at):
        record, first = tree.nodes[at], tree.table.first_child[at]
        children = [by_hand(first + each) for each in range(tree.table.arity[at])]
        if at != node:
            return evolve(record, children=children) if children else record
        if len(children) != question.cut.arity:
            children = [pf.Leaf(record.summary, 0)] * question.cut.arity
        return pf.Branch(pf.Split(question, 0), children, record.summary, 0)

    naive = pf.refit(pf.Tree.from_root(data.schema, by_hand(0)), data)
    assert pf.prove(edited, pf.Equivalent(naive))


def test_a_leaf_that_no_row_reaches_has_its_parents_estimate():
    for tree in (
        pf.build(X, start=at_most(20)),
        pf.replace(pf.build(X), node=0, question=at_most(20), data=X),
        pf.refit(pf.build({"x": [10, 30], "y": [0, 1]}), X),
    ):
        assert (tree.nodes[2].summary.weight, tree.nodes[2].estimate) == (0, (0.5, 0.5))


def test_a_poisson_leaf_never_predicts_zero():
    data = pf.dataset({"x": [1, 2, 3, 4], "y": [0, 0, 2, 6]}, task="regression")
    tree = pf.build(data, criterion="poisson", start=at_most(2))
    assert pf.predict(tree, [[1], [3]]).tolist() == [2, 2]
    assert tree.nodes[1].summary.mean == 0


def test_recipes_and_forests_take_a_start():
    for learner in pf.learn, pf.build_pruned, pf.c45, pf.id3:
        assert learner(X, start=at_most(3)).root.split.question == at_most(3)
    forest = pf.build_forest(X, trees=3, start=at_most(3))
    assert {tree.root.split.question for tree in forest.trees} == {at_most(3)}
    assert_sound(forest, X)


def test_a_start_from_another_table_goes_by_names():
    start = pf.build({"c": list("aqrs"), "z": [1, 2, 3, 4]}, categories="multiway")
    tree = pf.build(X, start=start)
    assert tree.root.split.question.cut.groups == ((), ("q",), ("r",))
    assert_sound(tree, X)


def test_a_refitted_forest_has_no_out_of_bag_rows():
    fewer = X.take(np.arange(6))
    forest = pf.refit(pf.build_forest(X, trees=3), fewer)
    assert [tree.root.summary.weights for tree in forest.trees] == [(4, 2)] * 3
    with pytest.raises(pf.SettingsError, match="held-out"):
        pf.out_of_bag(forest, fewer)


def test_monotone_is_dropped_when_new_rows_break_it():
    tree = pf.build(X, monotone={"x": 1})
    with pytest.warns(pf.DataWarning, match="monotone set for 'x'"):
        assert pf.refit(tree, evolve(X, target=1 - X.target)).settings.monotone == ()


def test_weighted_counts_become_true_counts_and_a_decision():
    tree = pf.build(X, class_weights={1: 5}, max_depth=1)
    old = evolve(tree, decision=None, settings=evolve(tree.settings, weighted_counts=True))
    assert pf.refit(old, X) == tree


def test_bad_input_names_the_way_out():
    tree, step = pf.build(X), pf.build({"x": [1, 3], "y": [-0.5, 0.5]})
    for call, words in [
        (lambda: pf.build(X, start="x"), "Tree, or a Question"),
        (lambda: pf.build(X, start=pf.Question("xx", pf.Present())), "Did you mean 'x'"),
        (lambda: pf.build(X, start=pf.Question("c", pf.Groups([["p"]]))), "two groups"),
        (lambda: pf.build(X, start=tree, max_depth=1), "past max_depth=1"),
        (lambda: pf.build(X, start=at_most(3), max_leaves=1), "past max_leaves=1"),
        (lambda: pf.build(X, start=at_most(3), monotone={"x": -1}), "breaks monotone"),
        (lambda: pf.replace(tree, node=99, question=at_most(3), data=X), "no node 99"),
        (lambda: pf.replace(tree, node=1, question=at_most(20), data=X), "same answer"),
        (lambda: pf.refit(step, {"x": [], "y": []}), "no rows"),
        (lambda: pf.refit(tree, {"x": [1, 2], "c": ["p", "q"], "y": [0, 2]}), "lacks: 2"),
        (lambda: pf.refit(pf.Boosted(step.schema, 0, [step]), X), "Boosted"),
    ]:
        with pytest.raises(pf.PureforestError, match=words):
            call()


@given(pfs.datasets(task="classification"), st.sampled_from([2, 8]))
def test_the_textbook_functions_follow_costs(data, cost):
    costs = {"class_weights": {data.schema.classes[0]: cost}}
    candidates = pf.candidate_questions(data, **costs)
    if split := pf.best_split(data, **costs):
        best = max(pf.information_gain(data, each, **costs) for each in candidates)
        assert pf.information_gain(data, split.question, **costs) == pytest.approx(best, abs=1e-9)
        assert split.gain == pytest.approx(pf.information_gain(data, split.question), abs=1e-9)


@given(st.data())
def test_estimates_can_be_put_in_any_monotone_order(more):
    schema = more.draw(pfs.schemas().filter(lambda each: len(each.classes) in (0, 2)))
    schema = evolve(schema, positive=more.draw(st.sampled_from(schema.classes or [None])))
    tree = more.draw(pfs.trees(schema=schema))
    ordered = [each.name for each in schema.features if each.kind != "category"]
    monotone = tuple((name, more.draw(st.sampled_from([1, -1]))) for name in ordered)
    stated = pf.Settings(tree.criterion, monotone=monotone)
    mended = pf.Tree.from_table(schema, put_in_order(schema, stated, tree.table), None)
    assert all(pf.prove(mended, pf.Monotone(*each)) for each in monotone)
    again = put_in_order(schema, stated, mended.table)
    assert pf.Tree.from_table(schema, again, None) == mended


def test_estimates_out_of_order_are_pooled_by_weight():
    tree = pf.build({"x": [1, 2, 2, 2, 3], "y": [4.0, 0, 0, 0, 9.5]}, start=at_most(1.5))
    stated = pf.Settings("squared_error", monotone=(("x", 1),))
    mended = pf.Tree.from_table(tree.schema, put_in_order(tree.schema, stated, tree.table), None)
    assert pf.predict(mended, {"x": [1, 2, 3]}) == pytest.approx([1, 1, 9.5])


@fewer
@pytest.mark.filterwarnings("ignore::pureforest.errors.DataWarning")
@given(problems(), st.data())
def test_a_forest_is_refitted_as_each_of_its_trees_would_be(problem, more):
    data, options = problem
    tree, numbers = pf.build(data, **options), st.integers(0, len(data) - 1)
    rows = data.take(np.array([data.weights.argmax(), *more.draw(st.lists(numbers))]))
    trees = [pf.prune(tree, by=pf.MaxLeaves(n)) for n in (2, 1, 5)] + [pf.refit(tree, rows), tree]
    trees = [evolve(each, decision=tree.decision) for each in trees]
    for each in (data, rows):
        assert pf.refit(pf.Forest(trees), each).trees == tuple(map(pf.refit(data=each), trees))
