"""Guard a credit model. The applicants are made up. Run it with pytest."""

import numpy as np
import pytest
from hypothesis import given

import pureforest as pf
from pureforest import strategies


def applicants(count):
    random = np.random.default_rng(0)
    income = random.uniform(2_000, 90_000, count).round(-2)
    debt = random.uniform(0, 1, count).round(2)
    job = random.choice(["salaried", "freelance", "none"], count)
    score = income / 90_000 - debt - 0.3 * (job == "none") + random.normal(0, 0.1, count)
    approved = (score > 0) & (income > 12_000)
    sex = random.choice(["f", "m"], count)
    return {"income": income, "debt": debt, "job": job, "sex": sex, "approved": approved}


DATA = pf.dataset(applicants(2_000), target="approved", ignore="sex")
train = pf.build(max_depth=3, monotone={"income": 1, "debt": -1})
MODEL = train(DATA)


def test_the_model_comes_from_this_data():
    assert pf.audit(MODEL, DATA) == ()


@pytest.mark.parametrize(
    "claim",
    [
        pf.Never(True, where={"income": pf.Between(None, 10_000, closed="left")}),
        pf.Always(True, where={"income": pf.Between(70_000), "debt": pf.Between(0, 0.2)}),
        pf.Monotone("income"),
        pf.Monotone("debt", direction=-1),
        pf.Ignores("sex"),
    ],
    ids=str,
)
def test_policy(claim):
    verdict = pf.prove(MODEL, claim)
    assert verdict, str(verdict)


def test_retraining_changes_nothing_for_low_incomes():
    retrained = train(pf.dataset(applicants(2_500), target="approved", ignore="sex"))
    assert pf.diff(MODEL, retrained)
    assert pf.prove(MODEL, pf.Equivalent(retrained, where={"income": pf.Between(0, 15_000)}))


@given(strategies.rows(MODEL, where={"job": {"salaried", "freelance"}}, unseen=False))
def test_every_applicant_has_a_way_to_approval(row):
    advice = pf.counterfactual(MODEL, row, want=True, fixed=["job", "sex"])
    assert pf.classify_one(MODEL, advice) is True
