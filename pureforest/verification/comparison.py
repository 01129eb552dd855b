"""Two trees side by side, over the rows that both can read: what `Equivalent` and `diff` share."""

from collections.abc import Iterator

import numpy as np
from attrs import frozen
from toolz import unique

from pureforest.errors import SettingsError
from pureforest.kernels.arrays import Ints
from pureforest.records.models import Tree
from pureforest.records.values import Label
from pureforest.verification.outcomes import predictions
from pureforest.verification.overlaps import Answers, quarrels
from pureforest.verification.reach import reach_of
from pureforest.verification.regions import Region, merged
from pureforest.verification.spaces import Space, shared_space
from pureforest.verification.where import Where, region_where


@frozen(eq=False)
class Comparison:
    """Both trees' answers, in which a class is a position among the `classes` of either."""

    space: Space
    within: Region
    classes: tuple[Label, ...]
    first: Answers
    second: Answers

    def quarrels(self) -> Iterator[Ints]:
        """Batches of pairs of nodes. Each row on which the trees disagree reaches just one pair."""
        positions = {name: position for position, name in enumerate(self.space.features)}
        return quarrels(self.first, self.second, positions)

    def outcomes(self, mine: int, theirs: int) -> tuple[Label, Label]:
        first, second = self.first.least.item(mine), self.second.least.item(theirs)
        if self.classes:
            return self.classes[int(first)], self.classes[int(second)]
        return first, second

    def region(self, mine: int, theirs: int) -> Region:
        """The rows that reach both nodes, in the terms of `space`."""
        return self.first.reach.region(mine) & self.second.reach.region(theirs)

    def readable_region(self, mine: int, theirs: int) -> Region:
        """The same, but with each tree's own condition where their kinds of a feature differ."""
        mixed = self.space.stand_ins
        shared = self.region(mine, theirs).conditions
        conditions = [each for each in shared if each.feature.name not in mixed]
        for reach, node in ((self.first.reach, mine), (self.second.reach, theirs)) if mixed else ():
            own = merged(map(reach.answer, reach.path(node))).conditions
            conditions += [each for each in own if each.feature.name in mixed]
        return Region(conditions)


def compare(a: Tree, b: Tree, where: Where | None = None) -> Comparison:
    if a.schema.task != b.schema.task:
        raise SettingsError(
            f"A {a.schema.task} tree cannot be compared with a {b.schema.task} tree."
        )
    space, restatings = shared_space(a, b)
    within = region_where(space.feature, where)
    classes = tuple(unique(a.schema.classes + b.schema.classes))
    positions = {label: position for position, label in enumerate(classes)}
    sides = []
    for tree, restating in zip((a, b), restatings, strict=True):
        reach = reach_of(tree, within, restating)
        values = predictions(reach.table, tree.schema)
        if classes:
            shared = np.array([positions[label] for label in tree.schema.classes], np.float64)
            values = shared[values.astype(np.int64)]
        sides.append(Answers.of(reach, values))
    return Comparison(space, within, classes, *sides)
