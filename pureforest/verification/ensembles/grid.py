"""The features as axes of cells, within each of which no tree tells one row from another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from math import inf

import numpy as np
from attrs import frozen

from pureforest.kernels.proving.layout import (
    CELLS_PER_BLOCK,
    HIGH,
    LOW,
    POINTS,
    POINTS_PER_AXIS,
)
from pureforest.records.schema import Feature
from pureforest.regions.algebra import Region
from pureforest.regions.conditions import CategorySet, Condition, Interval, anything, only_missing
from pureforest.regions.node_regions import NodeRegions
from pureforest.runtime.arrays import Floats, Ints, offsets

# The `points`, `axis`, `low` and `high` of a box on one axis.
Side = tuple[int, int, int, int]

NO_CELLS = 1, 0
_MISSING, _UNLISTED, _FIRST_LISTED = range(3)
# A feature with more points than this takes several axes. On all but one of those, a row has the
# last point, which stands for "on another axis".
_WIDTH = POINTS_PER_AXIS - 1
_ELSEWHERE = 1 << _WIDTH


@frozen(eq=False)
class Ordered:
    """An axis with a cell up to each of `thresholds` and one above; its one point is missing."""

    feature: Feature
    axes: range
    first_cell: int
    thresholds: Floats

    def __len__(self) -> int:
        return len(self.thresholds) + 2

    def piece(self, index: int) -> Condition:
        """The cells in order, and then the point."""
        return only_missing(self.feature) if index == len(self) - 1 else self._cells(index, index)

    def piece_sides(self, index: int) -> list[Side]:
        return self.sides(self.piece(index))

    def cells_of(self, values: Floats) -> Ints:
        return self.first_cell + self.thresholds.searchsorted(values)

    def sides(self, condition: Condition) -> list[Side]:
        assert isinstance(condition, Interval)
        least, most = condition.ends
        low, high = self.cells_of(np.array([least, most])).tolist() if least <= most else NO_CELLS
        return [(condition.missing, self.axes[0], low, high)]

    def condition(self, box: Ints) -> Condition:
        low, high, missing = box[self.axes[0]].tolist()
        if low > high:
            return only_missing(self.feature)
        return self._cells(low - self.first_cell, high - self.first_cell, bool(missing))

    def _cells(self, first: int, last: int, missing: bool = False) -> Interval:
        low = self.thresholds.item(first - 1) if first else -inf
        high = self.thresholds.item(last) if last < len(self.thresholds) else inf
        return Interval(self.feature, low, high, not first, True, missing)


@frozen(eq=False)
class Categorical:
    """Axes of points: missing, all categories that no tree names, and each that one does."""

    feature: Feature
    axes: range
    listed: Sequence[int]

    def __len__(self) -> int:
        return len(self.listed) + _FIRST_LISTED

    def piece(self, index: int) -> Condition:
        if index < _FIRST_LISTED:
            return self._points(1 << index)
        return CategorySet(self.feature, frozenset([self.listed[index - _FIRST_LISTED]]))

    def piece_sides(self, index: int) -> list[Side]:
        """Only the point's own axis: `choices` puts a row that is on it on no other."""
        place, point = divmod(index, _WIDTH)
        return [(1 << point, self.axes[place], *NO_CELLS)]

    @cached_property
    def _point_of(self) -> dict[int, int]:
        return {category: point for point, category in enumerate(self.listed, _FIRST_LISTED)}

    def sides(self, condition: Condition) -> list[Side]:
        assert isinstance(condition, CategorySet)
        named = {self._point_of.get(each, _UNLISTED) for each in condition.listed}
        bits = sum(1 << point for point in named)
        if condition.others:
            bits = ((1 << len(self)) - 1 - bits) & ~(1 << _MISSING) | 1 << _UNLISTED
        bits |= condition.missing << _MISSING
        words = [bits >> _WIDTH * place & _ELSEWHERE - 1 for place in range(len(self.axes))]
        used = sum(map(bool, words))
        return [
            (word | _ELSEWHERE * (used > bool(word)), axis, *NO_CELLS)
            for axis, word in zip(self.axes, words, strict=True)
        ]

    def condition(self, box: Ints) -> Condition:
        words = enumerate((box[self.axes, POINTS] & _ELSEWHERE - 1).tolist())
        return self._points(sum(word << _WIDTH * place for place, word in words))

    def choices(self) -> list[list[Side]]:
        """The ways for a row to be on just one of the axes."""
        return [
            [(_ELSEWHERE - (axis == own), axis, *NO_CELLS) for axis in self.axes]
            for own in self.axes
        ]

    def _points(self, bits: int) -> CategorySet:
        others = bool(bits >> _UNLISTED & 1)
        listed = (each for each, point in self._point_of.items() if bits >> point & 1 != others)
        return CategorySet(self.feature, frozenset(listed), others, bool(bits >> _MISSING & 1))


Scale = Ordered | Categorical


@frozen(eq=False)
class Grid:
    """Each feature's scale, by name. A box has a row for each axis: LOW, HIGH and POINTS."""

    scales: Mapping[str, Scale]
    n_axes: int
    n_cells: int

    @cached_property
    def everything(self) -> Ints:
        box = np.empty((self.n_axes, 3), np.int64)
        return self._narrowed(box, (anything(each.feature) for each in self.scales.values()))

    def box(self, region: Region) -> Ints:
        """The cells that hold any row of a region."""
        return self._narrowed(self.everything.copy(), region.conditions)

    def region(self, box: Ints) -> Region:
        is_narrow = (box != self.everything).any(axis=1).tolist()
        scales = (each for each in self.scales.values() if any(is_narrow[at] for at in each.axes))
        return Region(each.condition(box) for each in scales)

    def _narrowed(self, box: Ints, conditions: Iterable[Condition]) -> Ints:
        for condition in conditions:
            for points, axis, low, high in self.scales[condition.feature.name].sides(condition):
                box[axis, LOW], box[axis, HIGH], box[axis, POINTS] = low, high, points
        return box


def grid_of(features: Iterable[Feature], trees: Sequence[NodeRegions]) -> Grid:
    """The coarsest grid on which the leaves of these trees are boxes."""
    listed: dict[str, set[int]] = {}
    for each in (each for tree in trees for each in tree.sets.values()):
        listed.setdefault(each.feature.name, set()).update(each.listed)
    features = list(features)
    asked, threshold = np.concatenate(list(asked_features(features, trees))), _thresholds(trees)
    asked[~np.isfinite(threshold)] = -1
    order, starts = np.argsort(asked), offsets(np.bincount(asked + 1, minlength=len(features) + 1))
    scales: dict[str, Scale] = {}
    axis = cell = 0
    for position, feature in enumerate(features, 1):
        if feature.is_categorical:
            named = sorted(listed.get(feature.name, ()))
            axes = range(axis, axis - (len(named) + _FIRST_LISTED) // -_WIDTH)
            scales[feature.name] = Categorical(feature, axes, named)
        else:
            own = np.unique(threshold[order[starts[position] : starts[position + 1]]])
            scales[feature.name] = Ordered(feature, range(axis, axis + 1), cell, own)
            cell += (len(own) // CELLS_PER_BLOCK + 1) * CELLS_PER_BLOCK
        axis = scales[feature.name].axes.stop
    return Grid(scales, axis, cell)


def asked_features(features: Sequence[Feature], trees: Iterable[NodeRegions]) -> Iterator[Ints]:
    """For each tree, the place among `features` of what each node asks about; -1 at a leaf."""
    places, numbers = {each.name: place for place, each in enumerate(features)}, {}
    for tree in trees:
        if id(tree.schema) not in numbers:
            numbers[id(tree.schema)] = np.array([*map(places.get, tree.schema.names), -1])
        yield numbers[id(tree.schema)][tree.table.feature]


def _thresholds(trees: Iterable[NodeRegions]) -> Floats:
    return np.concatenate([each.table.threshold for each in trees])
