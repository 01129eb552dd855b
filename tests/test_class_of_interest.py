"""Every verb that is about one class chooses it by one rule."""

import pytest

import pureforest as pf

TABLE = {"x": [1] * 10 + [2] * 10, "y": ["bad"] * 1 + ["good"] * 15 + ["bad"] * 4}
ASKING = {
    "contributions": lambda tree, **label: pf.contributions(tree, TABLE, **label),
    "to_sql": lambda tree, **label: pf.to_sql(tree, output="probability", **label),
    "bounds": lambda tree, **label: pf.bounds(tree, **label),
    "Within": lambda tree, **label: pf.prove(tree, pf.Within(0, 0.5, **label)),
    "Monotone": lambda tree, **label: pf.prove(tree, pf.Monotone("x", **label)),
}


def tree_with(positive):
    return pf.build(pf.dataset(TABLE, positive=positive))


@pytest.mark.parametrize("verb", ASKING.values(), ids=ASKING)
def test_a_claim_or_a_bare_number_is_about_a_class_that_was_named(verb):
    with pytest.raises(pf.SettingsError, match=r"needs label=.*'bad'.*positive="):
        verb(tree_with(None))
    bad, good = (verb(tree_with(None), label=each) for each in ("bad", "good"))
    assert verb(tree_with("bad")) == bad != good == verb(tree_with("good"))
    assert verb(tree_with("good"), label="bad") == bad


@pytest.mark.parametrize("decision", [None, pf.Threshold("good", 0.7)])
@pytest.mark.parametrize(("positive", "shown"), [(None, "bad"), ("good", "good")])
def test_a_display_names_the_positive_class_or_the_rarer(positive, shown, decision):
    tree = tree_with(positive)
    tree = pf.decide(tree, by=decision) if decision else tree
    assert pf.segments(tree, TABLE)[0].label == shown
    assert pf.evaluate(tree, TABLE).calibration[0].label == shown
    assert f"share of {shown}" in pf.to_dot(tree, compact=True).replace("'", "")


def test_within_still_takes_only_shares_for_the_positive_class():
    with pytest.raises(pf.SettingsError, match="from 0 to 1"):
        pf.prove(tree_with("bad"), pf.Within(0, 50))


def test_a_model_with_one_margin_needs_no_class_for_its_contributions():
    step = pf.build({"x": [1, 3], "y": [-0.5, 0.5]})
    model = pf.Boosted(tree_with(None).schema, 0, [step], "logit")
    found = pf.contributions(model, [[3]])
    assert (found.label, found.values.item()) == ("good", pytest.approx(0.5))
