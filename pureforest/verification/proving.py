"""Decide a claim exactly, over every possible row."""

from functools import partial

import numpy as np
from attrs import evolve

from pureforest.errors import SettingsError
from pureforest.pipeline import verb
from pureforest.records.interest import required_class
from pureforest.records.models import Model, Tree, trees_of
from pureforest.records.schema import Feature, Schema
from pureforest.regions.algebra import Region
from pureforest.regions.conditions import CategorySet, Condition, Interval
from pureforest.verification import single_trees
from pureforest.verification.bounding import bounds_over
from pureforest.verification.claims import (
    Always,
    Claim,
    Equivalent,
    Ignores,
    Monotone,
    Never,
    Within,
)
from pureforest.verification.clock import Clock, OutOfTimeError, timed
from pureforest.verification.comparison import shared_classes
from pureforest.verification.counterexamples import Trial
from pureforest.verification.ensembles import goals
from pureforest.verification.spaces import shared_space, space_of
from pureforest.verification.verdicts import Bounds, Verdict
from pureforest.verification.where import named_feature, region_where, was_left_out

# When time has run out, this share of it is added to find the bounds that the verdict gives.
_OVERTIME = 0.05


@verb
def prove(
    model: Model, /, claim: Claim, *, timeout: float | None = 60, threads: int | None = None
) -> Verdict:
    """Whether a claim holds for every possible row, missing cells and unseen categories included.

    The claim is an `Always`, `Never`, `Within`, `Monotone`, `Ignores` or `Equivalent`. A feature,
    label or category that the model does not know, or an empty `where`, is a `SettingsError`.
    If an ensemble needs more than `timeout` seconds, the verdict is unknown, and falsy.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"pay": [10, 30], "loan": ["no", "yes"]}))
    >>> pf.prove(tree, pf.Never("yes", where={"pay": pf.Between(None, 15)})).holds
    True
    >>> pf.prove(tree, pf.Never("yes", where={"pay": pf.Between(None, 25)})).counterexample
    ({'pay': 21.0},)
    """
    trees_of(model, "prove")
    if not isinstance(claim, Claim):
        raise TypeError(
            "prove takes a claim, such as Never(label, where=...) or Monotone(feature); "
            f"got {claim!r}."
        )
    with timed("Proving", timeout, threads) as clock, np.errstate(all="ignore"):
        if isinstance(claim, Equivalent):
            shared_classes(model, claim.other)
            space, translations = shared_space(model, claim.other)
            region = region_where(space.feature, claim.where, model, claim.other)
            trial = Trial(model, claim, space, region & space.readable, translations)
        else:
            region = region_where(partial(named_feature, model.schema), claim.where, model)
            claim, region = _suited(model.schema, claim, region)
            trial = Trial(model, claim, space_of(model.schema), region)
        verdict = Verdict(
            claim, region, shares=_covers_shares(claim) if model.schema.classes else None
        )
        if isinstance(claim, Ignores) and was_left_out(model.schema, claim.feature):
            return evolve(verdict, reason="that column was left out in training")
        try:
            return _decided(verdict, trial, clock)
        except OutOfTimeError:
            clock.extend(_OVERTIME * (timeout or 0))
            known = _known_bounds(trial, clock)
            return evolve(verdict, reason="time ran out", timed_out=True, bounds=known)


def _decided(verdict: Verdict, trial: Trial, clock: Clock) -> Verdict:
    model = trial.model
    if isinstance(model, Tree) and isinstance(getattr(trial.claim, "other", model), Tree):
        found = single_trees.counterexample(model, trial)
    else:
        found = goals.counterexample(trial, clock)
    if found is None:
        return verdict
    reason = trial.objection(found)
    assert reason is not None
    return evolve(verdict, counterexample=found.rows, reason=reason)


def _known_bounds(trial: Trial, clock: Clock) -> Bounds | None:
    """Those of the answer that the claim is about, unless it compares two models."""
    schema = trial.model.schema
    if isinstance(trial.claim, Equivalent):
        return None
    choices = getattr(trial.claim, "label", None), schema.positive, *schema.classes[:1]
    label = next((each for each in choices if each is not None), None)
    return bounds_over(trial.model, label, trial.region, clock)


def _covers_shares(claim: Claim) -> bool:
    if isinstance(claim, Equivalent):
        return claim.within is not None
    return claim.shares if isinstance(claim, Ignores) else isinstance(claim, Monotone | Within)


def _suited(
    schema: Schema, claim: Always | Never | Within | Monotone | Ignores, region: Region
) -> tuple[Claim, Region]:
    """The claim with its label filled in, and the region that it covers; or else an error."""
    if isinstance(claim, Always | Never):
        if not schema.classes:
            name = type(claim).__name__
            raise SettingsError(
                f"This {name} is a claim about classification; for regression, use Within."
            )
        schema.class_position(claim.label)
        return claim, region
    if isinstance(claim, Within):
        return evolve(claim, label=required_class(schema, claim.label, "Within")), region
    if isinstance(claim, Ignores) and was_left_out(schema, claim.feature):
        return claim, region
    feature = named_feature(schema, claim.feature)
    if feature.name in (claim.where or ()):
        _require_room(claim, region.on(feature))
    if isinstance(claim, Ignores):
        return claim, region
    region &= Region([_ordered_values(feature)])
    if region.is_empty:
        raise SettingsError(f"{feature.name!r} has no values to be monotone in.")
    return evolve(claim, label=required_class(schema, claim.label, "Monotone")), region


def _ordered_values(feature: Feature) -> Condition:
    if not feature.is_categorical:
        return Interval(feature)
    if feature.kind == "category" and set(map(type, feature.categories)) != {bool}:
        raise SettingsError(
            f"The categories of {feature.name!r} have no order to be monotone in. Make the column "
            "an ordered categorical, or claim Always or Never for each category."
        )
    return CategorySet(feature, frozenset(range(len(feature.categories))))


def _require_room(claim: Monotone | Ignores, allowed: Condition) -> None:
    """Both rows lie in `where`, so if it pins the feature the claim would hold of any tree."""
    if isinstance(allowed, Interval):
        values = allowed.has_values + (allowed.ends[0] < allowed.ends[1])
    else:
        values = len(allowed.listed)
    if values + (allowed.missing and isinstance(claim, Ignores)) < 2:
        raise SettingsError(
            f"where leaves {claim.feature!r} no values to change between, so any tree would pass "
            f"this {type(claim).__name__}. Leave it out of where, or allow it more."
        )
