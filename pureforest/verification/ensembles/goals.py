"""The ways in which an ensemble could break a claim, and the search through them.

A claim about two rows, or two models, pairs each tree's leaves on one side with those on the other.
Only trees that differ then take part, and each with its own difference.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from math import inf, nextafter
from operator import eq

import numpy as np
from attrs import evolve, frozen
from toolz import groupby

from pureforest.records.models import Boosted, Model, derived, trees_of
from pureforest.regions.algebra import Region
from pureforest.regions.conditions import CategorySet, Condition
from pureforest.runtime.arrays import Flags, Floats, Ints
from pureforest.verification.claims import Always, Equivalent, Ignores, Monotone, Never, Within
from pureforest.verification.clock import Clock, OutOfTimeError
from pureforest.verification.comparison import shared_classes
from pureforest.verification.counterexamples import Counterexample, Trial
from pureforest.verification.ensembles.boxes import (
    Boxes,
    intersections,
    laid_out,
    leaf_boxes,
    meets,
    overlaps,
    regions_of,
)
from pureforest.verification.ensembles.grid import Grid, Ordered, Scale, grid_of
from pureforest.verification.ensembles.search import Search, Witness
from pureforest.verification.ensembles.sums import Sum, Totals, change_sum, weighted_sum

# A counterexample with a missing or unseen cell is kept if so much work finds no other.
_WORK_FOR_A_PLAIN_ROW = 2_000_000
# Models with different links are compared over so many ranges of a share.
_RANGES = 64
_NO_PAIRS = np.empty((0, 2), np.int64)


@frozen(eq=False)
class _Goal:
    """Sums that some counterexamples reach, with their feature `moving` between two conditions.

    The answers also depend on the trees of `omitted`. Up to `rounding`, the first sum may be above
    its level by rounding alone.
    """

    sums: list[Sum]
    omitted: Sequence[Totals] = ()
    rounding: float = 0.0
    moving: tuple[Condition, ...] = ()


def counterexample(trial: Trial, clock: Clock) -> Counterexample | None:
    """One that `predict` confirms, or `None` if there is none."""
    model, claim = trial.model, trial.claim
    if isinstance(claim, Equivalent):
        both = list(map(regions_of, (model, claim.other), trial.translations))
        grid = grid_of(trial.space.features.values(), [*both[0], *both[1]])
        first, second = (leaf_boxes(grid, each) for each in both)
        goals = _between_models(
            grid, Totals(model, first), Totals(claim.other, second), claim, clock
        )
    else:
        grid, boxes = derived(model, laid_out)
        totals = Totals(model, boxes)
        if isinstance(claim, Monotone | Ignores):
            goals = _between_rows(grid, totals, claim, trial.region, clock)
        else:
            goals = _shared_out(map(_Goal, _for_one_row(totals, claim)), clock)
    return _first(grid, goals, trial, clock)


def _shared_out(goals: Iterable[_Goal], clock: Clock) -> Iterator[_Goal]:
    """The goals, with an equal share of the progress bar each."""
    listed, portion = list(goals), clock.portion
    clock.portion /= max(len(listed), 1)
    yield from listed
    clock.portion = portion


def _first(grid: Grid, goals: Iterable[_Goal], trial: Trial, clock: Clock) -> Counterexample | None:
    """Goals in which only rounding or the omitted trees could break the claim wait for the rest."""
    box, close_calls = grid.box(trial.region), []

    def confirmed(goal: _Goal, witness: Witness, within: Region) -> Counterexample | None:
        found = trial.example(within & grid.region(witness.box), goal.moving)
        clock.warm_up(trial.objection, found)
        return found if trial.objection(found) else None

    def exhaustively(goal: _Goal, within: Region, most_work: float) -> Counterexample | None:
        sums = goal.sums + [each.anything() for each in goal.omitted]
        search = Search(grid, grid.box(within), sums, clock)
        for witness in search.witnesses(most_work):
            if found := confirmed(goal, witness, within):
                return found
            search.reject(witness)
        return None

    def plainest(goal: _Goal, found: Counterexample) -> Counterexample:
        if all(each.has_known_values for each in found.region.conditions):
            return found
        with suppress(OutOfTimeError):
            found = exhaustively(goal, trial.plain_region, _WORK_FOR_A_PLAIN_ROW) or found
        return found

    for goal in goals:
        (first, *others), is_close = goal.sums, False
        search = Search(grid, box, goal.sums, clock)
        clear = evolve(goal, sums=[evolve(first, level=first.level + goal.rounding), *others])
        for witness in search.witnesses():
            is_clear = witness.totals[0] >= clear.sums[0].level
            if is_clear and (found := confirmed(goal, witness, trial.region)):
                return plainest(clear, found)
            is_close = True
            if is_clear:
                break
            search.require(clear.sums)
        if is_close:
            close_calls.append(goal)
    for goal in close_calls:
        if found := exhaustively(goal, trial.region, inf):
            return plainest(goal, found)
    return None


def _for_one_row(totals: Totals, claim: Always | Never | Within) -> Iterator[list[Sum]]:
    schema = totals.model.schema
    column = 0 if claim.label is None else schema.class_position(claim.label)
    if isinstance(claim, Never):
        yield totals.choosing(column)
    elif isinstance(claim, Always):
        yield from (totals.beating(at, column) for at in range(len(schema.classes)) if at != column)
    else:
        for sign, end in zip((-1, 1), claim.ends, strict=True):
            if end != sign * inf:
                yield totals.reaching(column, sign, nextafter(end, sign * inf))


@frozen(eq=False)
class _Pair:
    """Two sides to compare, and each differing tree's change between them, if that is known.

    Otherwise `twins` pairs the leaves of the trees that both sides have, in whatever place.
    """

    first: Totals
    second: Totals
    changes: Boxes | None
    twins: Ints = _NO_PAIRS

    @property
    def swapped(self) -> "_Pair":
        changes = self.changes and evolve(self.changes, estimates=-self.changes.estimates)
        return _Pair(self.second, self.first, changes, self.twins[:, ::-1])

    def differing(self, by_class: bool, tolerance: float) -> Iterator[_Goal]:
        """For the sides to give other classes, or else estimates that differ by over so much."""
        classes = shared_classes(self.first.model, self.second.model)
        if not (by_class and classes):
            for pair in (self, self.swapped):
                yield from (
                    goal for each in classes or [None] for goal in pair.above(each, tolerance)
                )
            return
        moved = []
        if self.changes and self.first.model.decision == self.second.model.decision:
            changed = np.where(self.changes.estimates.any(axis=1), 1.0, 0.0)
            moved = [Sum(((self.changes, changed),), 2.0**-20, level=1)]
        for mine, label in enumerate(self.first.model.schema.classes):
            for theirs, other in enumerate(self.second.model.schema.classes):
                if label != other:
                    yield _Goal(moved + self.first.choosing(mine) + self.second.choosing(theirs))

    def above(self, label: object, tolerance: float) -> Iterator[_Goal]:
        """For a share, or the number, to be more than `tolerance` higher on the first side."""
        first, second = self.first, self.second
        mine, theirs = (_column(each, label) for each in (first, second))
        classes = first.model.schema.classes
        if mine is None:
            return
        if theirs is None:
            yield _Goal(first.reaching(mine, 1, nextafter(tolerance, inf)))
        elif first.link == second.link == "identity":
            yield self._gap(first.unit(mine), second.unit(theirs), tolerance)
        elif first.link == second.link == "log":
            yield self._gap(first.unit(0), second.unit(0), 0)
        elif classes == second.model.schema.classes and "identity" not in (first.link, second.link):
            # A share rises only if its margin gains on another, by four times as much.
            for rival in (each for each in range(len(classes)) if each != mine):
                ours, others = (each.unit(mine) - each.unit(rival) for each in (first, second))
                yield self._gap(ours, others, max(4 * tolerance - 1e-12, 0))
        elif classes:
            for low, high in pairwise(np.linspace(tolerance, 1, _RANGES + 1).tolist()):
                below = second.reaching(theirs, -1, high - tolerance + 1e-15)
                yield _Goal(first.reaching(mine, 1, low) + [evolve(s, family=2) for s in below])
        else:
            yield _Goal([first.sum(first.unit(0)), second.sum(-second.unit(0))])

    def _gap(self, mine: Floats, theirs: Floats, gap: float) -> _Goal:
        first, second = self.first, self.second
        if self.changes is None:
            parts = (first, mine / first.divisor), (second, -theirs / second.divisor)
            total = _netted(weighted_sum(parts, loose=True), self.twins).at_least(gap)
        else:
            total = change_sum((first, second), self.changes, mine)
            # With a tolerance, the rounding of a mean counts too.
            level = gap * first.divisor - (first.allowance(total.quantum) if gap else 0)
            total = total.at_least(max(level, 0), strictly=True)
        rounding = (first.n_trees + second.n_trees) * 2 * first.allowance(total.quantum)
        omitted = () if self.changes is None else (first, second)
        return _Goal([total], omitted, rounding if rounding < inf else 0)


def _netted(total: Sum, twins: Ints) -> Sum:
    """A sum of two terms, with the second's values moved to their twins in the first."""
    (first, mine), (second, theirs) = total.terms
    mine = mine + np.bincount(twins[:, 0], theirs[twins[:, 1]], len(mine))
    rest = np.delete(np.arange(len(theirs)), twins[:, 1])
    terms = (first, mine), (second.take(rest), theirs[rest])
    return evolve(total, terms=terms if len(rest) else terms[:1])


def _twins(first: Totals, second: Totals) -> Ints:
    if first.model.schema.features != second.model.schema.features:
        return _NO_PAIRS
    mine, theirs = (
        zip(
            ((tree.packed, tree.schema.classes) for tree in trees_of(each.model, "prove")),
            np.split(np.arange(len(each.boxes.leaves)), each.boxes.tree_starts[1:]),
            strict=True,
        )
        for each in (first, second)
    )
    # A tree may come several times. Each has one twin at most, or it would be netted out twice.
    free = groupby(0, mine)
    pairs = (
        np.column_stack([free[tree].pop()[1], leaves]) for tree, leaves in theirs if free.get(tree)
    )
    return np.concatenate([_NO_PAIRS, *pairs])


def _column(totals: Totals, label: object) -> int | None:
    classes = totals.model.schema.classes or (None,)
    return classes.index(label) if label in classes else None


def _between_models(
    grid: Grid, first: Totals, second: Totals, claim: Equivalent, clock: Clock
) -> Iterator[_Goal]:
    changes, a, b = None, first.model, second.model
    if _shape(a) == _shape(b) and not _is_reordered(a, b):
        pairs = zip(trees_of(a, "prove"), trees_of(b, "prove"), strict=True)
        alike = a.schema.features == b.schema.features
        differs = np.array([not alike or mine.packed != theirs.packed for mine, theirs in pairs])
        if not differs.any() and (claim.within is not None or a.decision == b.decision):
            return
        mine, theirs = (each.boxes.take(differs[each.boxes.tree]) for each in (first, second))
        if differs.any() and (met := overlaps(grid, mine, theirs, clock)) is not None:
            changes = intersections(mine.take(met[:, 0]), theirs.take(met[:, 1]))
    pair = _Pair(first, second, changes, _NO_PAIRS if changes else _twins(first, second))
    yield from _shared_out(pair.differing(claim.within is None, claim.within or 0), clock)


def _is_reordered(a: Model, b: Model) -> bool:
    """Whether more trees are shared in another place than in the same one."""
    mine, theirs = ([tree.packed for tree in trees_of(each, "prove")] for each in (a, b))
    return len({*mine} & {*theirs}) > 2 * sum(map(eq, mine, theirs))


def _shape(model: Model) -> tuple[object, ...]:
    """Models of one shape give the same answer wherever their trees do."""
    boosting = (model.base, model.link, model.outputs) if isinstance(model, Boosted) else ()
    return type(model), len(trees_of(model, "prove")), model.schema.classes, *boosting


def _holding(grid: Grid, boxes: Boxes, axes: range, pieces: Iterable[Condition]) -> Iterator[Flags]:
    """For each piece of one feature, which leaves have it."""
    places, owner = boxes.own_sides()
    chosen = np.isin(boxes.sides["axis"][places], axes)
    sides, owner = boxes.sides[places[chosen]], owner[chosen]
    for piece in pieces:
        apart = owner[~meets(sides, grid.box(Region([piece])))]
        yield np.bincount(apart, minlength=len(boxes.leaves)) == 0


def _between_rows(
    grid: Grid, totals: Totals, claim: Monotone | Ignores, region: Region, clock: Clock
) -> Iterator[_Goal]:
    """An answer that changes between any two cells does so between two that are next in order."""
    model, scale = totals.model, grid.scales[claim.feature]
    pieces, boxes = _pieces(scale, region.on(scale.feature)), totals.boxes.freed(scale.axes)
    held = _holding(grid, totals.boxes, scale.axes, pieces)
    clock.portion = 1 / max(len(pieces) - 1, 1)
    for moving, (before, after) in zip(pairwise(pieces), pairwise(held), strict=True):
        clock.check()
        left, right = np.flatnonzero(before & ~after), np.flatnonzero(after & ~before)
        if not len(left):
            continue
        changes = None
        if (met := overlaps(grid, boxes.take(left), boxes.take(right), clock)) is not None:
            met = np.column_stack([left[met[:, 0]], right[met[:, 1]]])
            same = np.flatnonzero(before & after & np.isin(boxes.tree, boxes.tree[left]))
            met = np.vstack([met, np.column_stack([same, same])])
            met = met[np.argsort(met[:, 0], kind="stable")]
            changes = intersections(boxes.take(met[:, 0]), boxes.take(met[:, 1]))
        pair = _Pair(Totals(model, boxes.take(before)), Totals(model, boxes.take(after)), changes)
        if isinstance(claim, Ignores):
            goals = pair.differing(not claim.shares, 0)
        else:
            goals = (pair if claim.direction > 0 else pair.swapped).above(claim.label, 0)
        yield from _shared_out((evolve(each, moving=moving) for each in goals), clock)


def _pieces(scale: Scale, allowed: Condition) -> list[Condition]:
    """The parts of a condition that the trees tell apart: values in order, and then the rest."""
    if isinstance(scale, Ordered):
        pieces = list(map(scale.piece, range(len(scale))))
    else:
        feature = scale.feature
        is_ordered = feature.kind == "ordinal" or len(feature.categories) == 2
        levels = range(len(feature.categories)) if is_ordered else scale.listed
        pieces = [CategorySet(feature, frozenset([each])) for each in levels]
        pieces += [CategorySet(feature, frozenset(levels), others=True), scale.piece(0)]
    return [part for each in pieces if not (part := each & allowed).is_empty]
