"""Two trees side by side, over the rows that both can read: what `Equivalent` and `diff` share."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve, frozen
from toolz import unique

from pureforest.errors import SettingsError
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Model, Tree
from pureforest.records.schema import Schema
from pureforest.records.values import Label
from pureforest.regions.algebra import Region, merged
from pureforest.regions.node_regions import NodeRegions, node_regions
from pureforest.runtime.arrays import Floats, Ints
from pureforest.verification.outcomes import distinct_rows, predictions
from pureforest.verification.overlaps import OutputBounds, disagreements
from pureforest.verification.spaces import Space, shared_space
from pureforest.verification.where import Where, region_where


@frozen(eq=False)
class Comparison:
    """Both trees' answers, in which a class is a position among the `classes` of either.

    With a `tolerance`, an answer is instead a row of `estimates`: a prediction, then its estimate.
    """

    space: Space
    within: Region
    classes: tuple[Label, ...]
    first: OutputBounds
    second: OutputBounds
    tolerance: float | None = None
    estimates: Floats | None = None

    def disagreements(self) -> Iterator[Ints]:
        """Batches of pairs of nodes. Each row on which the trees disagree reaches just one pair."""
        positions = {name: position for position, name in enumerate(self.space.features)}
        for pairs in disagreements(self.first, self.second, positions):
            kept = pairs if self.tolerance is None else pairs[self.changes(pairs) > self.tolerance]
            if len(kept):
                yield kept

    def by_estimates(self, tolerance: float) -> "Comparison":
        """The comparison in which trees disagree if a share or number differs by more than this."""
        both = self.first.regions, self.second.regions
        answers = np.concatenate([self._answers(each) for each in both])
        numbers = distinct_rows(answers)
        first, second = map(OutputBounds.of, both, np.split(numbers, [len(both[0].table)]))
        distinct = np.empty((int(numbers.max()) + 1, answers.shape[1]), order="F")
        distinct[numbers.astype(np.int64)] = answers
        return evolve(self, first=first, second=second, tolerance=tolerance, estimates=distinct)

    def changes(self, pairs: Ints) -> Floats:
        """The greatest difference between the estimates of each pair of nodes."""
        assert self.estimates is not None
        mine = self.first.least[pairs[:, 0]].astype(np.int64)
        theirs = self.second.least[pairs[:, 1]].astype(np.int64)
        changes = np.zeros(len(pairs))
        with np.errstate(over="ignore"):
            for column in self.estimates.T[1:]:
                np.maximum(changes, np.abs(column[mine] - column[theirs]), out=changes)
        return changes

    @cached_property
    def greatest_share_change(self) -> tuple[float, list[int]]:
        """Its size and, unless that is 0, a pair of nodes whose leaves all have that change."""
        exact = evolve(self.by_estimates(0), tolerance=None)
        greatest, pair = 0.0, []
        for pairs in exact.disagreements():
            changes = exact.changes(pairs)
            if changes.max() > greatest:
                greatest, pair = float(changes.max()), pairs[changes.argmax()].tolist()
            if greatest == 1:
                break
        return greatest, pair

    def _answers(self, regions: NodeRegions) -> Floats:
        estimates = over_classes(self.classes, regions.schema, node_estimates(regions.tree))
        return np.column_stack([_predictions(self.classes, regions.tree), estimates])

    def outcomes(self, mine: int, theirs: int) -> tuple[Label, Label]:
        first, second = self.first.least.item(mine), self.second.least.item(theirs)
        if self.estimates is not None:
            first, second = (self.estimates.item(int(each), 0) for each in (first, second))
        if self.classes:
            return self.classes[int(first)], self.classes[int(second)]
        return first, second

    def region(self, mine: int, theirs: int) -> Region:
        """The rows that reach both nodes, in the terms of `space`."""
        return self.first.regions.region(mine) & self.second.regions.region(theirs)

    def readable_region(self, mine: int, theirs: int) -> Region:
        """The same, but with each tree's own condition where their kinds of a feature differ."""
        mixed, shared = self.space.representatives, self.region(mine, theirs)
        if not mixed:
            return shared
        conditions = [each for each in shared.conditions if each.feature.name not in mixed]
        for regions, node in ((self.first.regions, mine), (self.second.regions, theirs)):
            own = merged(map(regions.condition, regions.path(node))).conditions
            conditions += [each for each in own if each.feature.name in mixed]
        return Region(conditions)


def compare(
    a: Tree, b: Tree, where: Where | None = None, tolerance: float | None = None
) -> Comparison:
    classes, (space, translations) = shared_classes(a, b), shared_space(a, b)
    within = region_where(space.feature, where, a, b)
    first, second = (
        OutputBounds.of(node_regions(tree, within, translation), _predictions(classes, tree))
        for tree, translation in zip((a, b), translations, strict=True)
    )
    comparison = Comparison(space, within, classes, first, second)
    return comparison if tolerance is None else comparison.by_estimates(tolerance)


def shared_classes(a: Model, b: Model) -> tuple[Label, ...]:
    """The classes of either model, which must have the same task."""
    if a.schema.task != b.schema.task:
        raise SettingsError(
            f"A {a.schema.task} model cannot be compared with a {b.schema.task} model."
        )
    return tuple(unique(a.schema.classes + b.schema.classes))


def over_classes(classes: Sequence[Label], schema: Schema, estimates: Floats) -> Floats:
    """Estimates with a share for each of `classes`: 0 for one that their schema lacks."""
    if not classes:
        return estimates
    shares = np.zeros((len(estimates), len(classes)))
    shares[:, _places(classes, schema)] = estimates
    return shares


def _places(classes: Sequence[Label], schema: Schema) -> Ints:
    places = {label: place for place, label in enumerate(classes)}
    return np.array([places[each] for each in schema.classes])


def _predictions(classes: Sequence[Label], tree: Tree) -> Floats:
    values = predictions(tree)
    if not classes:
        return values
    return _places(classes, tree.schema)[values.astype(np.int64)].astype(np.float64)
