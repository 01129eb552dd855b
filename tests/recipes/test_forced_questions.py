"""The recipes that prune keep the questions of a `start`, however useless."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pureforest as pf
from pureforest import strategies as pfs
from pureforest.sklearn import TreeClassifier

ROWS = np.arange(80)
TABLE = {"x": ROWS, "noise": ROWS % 4}
DATA = pf.dataset(TABLE, target=ROWS >= 40)
USELESS = pf.Question("noise", pf.AtMost(1.5))


def assert_starts_with(tree, start):
    pairs = [(start.root, tree.root)]
    for forced, grown in pairs:
        if isinstance(forced, pf.Branch):
            assert grown.split.question == forced.split.question
            pairs += zip(forced.children, grown.children, strict=True)


@pytest.mark.parametrize("learner", [pf.learn, pf.c45, pf.build_pruned])
def test_a_useless_question_stays_and_what_is_below_it_is_judged_on_its_own(learner):
    assert learner(DATA, start=USELESS).n_leaves == 4
    lone = pf.dataset(TABLE, target=ROWS == 41)
    assert learner(lone, start=USELESS).root.split.question == USELESS
    assert learner(lone, start=USELESS).n_leaves == 2


@settings(max_examples=settings().max_examples // 4)
@given(pfs.datasets(), st.data())
def test_pruning_recipes_keep_every_forced_question(data, more):
    start = more.draw(pfs.trees(schema=data.schema, max_leaves=4))
    assert_starts_with(pf.build_pruned(data, start=start, k=2, one_se=True), start)
    if data.schema.classes:
        assert_starts_with(pf.c45(data, start=start), start)


@pytest.mark.parametrize("score", ["error", "brier", "auc"])
def test_the_curve_ends_at_the_start(score):
    curve = pf.pruning_curve(DATA, start=USELESS, k=2, score=score)
    assert curve.leaves == (4, 2)
    assert curve.alphas == (0, 0.25)
    assert curve.errors[0] < 0.2 < curve.errors[1]


@pytest.mark.parametrize("learner", ["build", "search", "learn"])
@pytest.mark.parametrize(
    "method",
    [
        pf.Redundant(),
        pf.CostComplexity(1),
        pf.MaxLeaves(2),
        pf.Pessimistic(),
        pf.ReducedError(DATA),
    ],
    ids=lambda method: type(method).__name__,
)
def test_an_estimator_prunes_only_below_its_start(learner, method):
    fitted = TreeClassifier(learner=learner, max_leaves=3, start=USELESS, prune=method)
    for target in (ROWS < 0, ROWS == 41):
        assert fitted.fit(TABLE, target | (ROWS == 2)).model_.root.split.question == USELESS


def test_a_budget_must_hold_the_start():
    with pytest.raises(pf.SettingsError, match="start has 2 leaves"):
        TreeClassifier(start=USELESS, prune=pf.MaxLeaves(1)).fit(TABLE, ROWS >= 40)
