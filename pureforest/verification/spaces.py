"""The features over which regions are stated: one tree's, or those that two trees share.

Where two trees ask about a feature but know it differently, the cells that both can read fall into
finitely many equivalence classes. One representative of each becomes a category of the shared
feature, and each tree's conditions are translated into sets of those.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice, pairwise
from math import inf, isnan, nan
from typing import Any

from attrs import frozen
from toolz import groupby, unique

from pureforest.errors import SettingsError, suggestion
from pureforest.records.cells import UNSEEN
from pureforest.records.models import Model, derived
from pureforest.records.schema import Feature, Range, Schema
from pureforest.records.values import Label, label_order, spelled
from pureforest.regions.algebra import Region
from pureforest.regions.conditions import CategorySet, Condition, Interval
from pureforest.regions.node_regions import Translation, thresholds
from pureforest.regions.scales import following, kind_of, roundings, value_of
from pureforest.tables.raw.canonical import as_label, read_number
from pureforest.tables.raw.markers import MISSING_MARKERS
from pureforest.verification.where import encoder

_Translate = Callable[[Condition], CategorySet]


@frozen(eq=False)
class Space:
    """Features by name, and their training ranges where those are known.

    A feature that is ordered in one tree and categorical in the other has the categories 0, 1, ...
    and `representatives` gives the cell that each of them stands for.
    """

    features: Mapping[str, Feature]
    ranges: Mapping[str, Range]
    representatives: Mapping[str, Sequence[Any]]

    def feature(self, name: str) -> Feature:
        """A feature that a user named in `where`."""
        if name not in self.features:
            raise SettingsError(f"There is no feature {name!r}. {suggestion(name, self.features)}")
        if name in self.representatives:
            raise SettingsError(
                f"where cannot name {name!r}, which holds categories in only one of the trees."
            )
        return self.features[name]

    @property
    def readable(self) -> Region:
        """All rows. Representatives stand for every value, so there are no others."""
        mixed = (self.features[name] for name in self.representatives)
        return Region(
            CategorySet(each, frozenset(range(len(each.categories))), missing=True)
            for each in mixed
        )

    def example(self, region: Region) -> dict[str, Any]:
        """A row in the region, as ordinary as it allows, with every feature."""
        return {name: self.cell(region.on(feature)) for name, feature in self.features.items()}

    def cell(self, condition: Condition) -> Any:
        """A cell that meets a condition: if it can be, a round one amid the training range."""
        name = condition.feature.name
        if isinstance(condition, Interval) and name in self.ranges:
            low, high = self.ranges[name]
            usual = condition & Interval(condition.feature, low, high)
            return (usual if usual.has_values else condition).example(near=low / 2 + high / 2)
        cell: Any = condition.example()
        return (
            self.representatives[name][cell]
            if name in self.representatives and cell is not None
            else cell
        )


def space_of(schema: Schema) -> Space:
    ranges = {name: ends for name, ends in zip(schema.names, schema.ranges, strict=False) if ends}
    return Space(dict(zip(schema.names, schema.features, strict=True)), ranges, {})


def shared_space(a: Model, b: Model) -> tuple[Space, tuple[Translation, Translation]]:
    """The features of either model, and how to translate the conditions of each in their terms."""
    spaces = space_of(a.schema), space_of(b.schema)
    asked_by_a, asked_by_b = ({tree.schema.names[each] for each in tree.asked} for tree in (a, b))
    features, representatives = dict(spaces[0].features), {}
    translations: tuple[dict[str, _Translate], dict[str, _Translate]] = {}, {}
    for name, theirs in spaces[1].features.items():
        mine = features.get(name)
        if mine is None or (mine.is_categorical and theirs.is_categorical and mine != theirs):
            features[name] = theirs if mine is None else _all_categories(mine, theirs)
        elif _family(mine) == _family(theirs) or name not in asked_by_b:
            continue
        elif name not in asked_by_a:  # A tree does not read a feature that it never asks about.
            features[name] = theirs
        elif mine.is_categorical or theirs.is_categorical:
            ordered, named = (b, mine) if mine.is_categorical else (a, theirs)
            representatives[name] = _representatives(ordered, named)
            features[name] = Feature(name, "category", range(len(representatives[name])))
        else:
            raise SettingsError(
                f"{name!r} is a {kind_of(mine)} in one tree and a {kind_of(theirs)} in the "
                "other, so no value suits both. Give the column one type, and grow one anew."
            )
        if mine is not None and features[name] is not theirs:
            cells = representatives.get(name, features[name].categories)
            for translation, own in zip(translations, (mine, theirs), strict=True):
                translation[name] = _translator(
                    own, features[name], cells, name not in representatives
                )
    ranges = {
        name: ends
        for space in spaces
        for name, ends in space.ranges.items()
        if space.features[name] is features[name]
    }
    return Space(features, ranges, representatives), translations


def _family(feature: Feature) -> tuple[str, bool]:
    """Features of one family read the same cells."""
    return "timestamp" if feature.kind == "date" else feature.kind, feature.zone is None


def _all_categories(mine: Feature, theirs: Feature) -> Feature:
    """One category for each way in which the two features can know a cell."""
    encoders = encoder(mine), encoder(theirs)
    # The first of each way is kept, so the categories themselves lead.
    ways: dict[tuple[str, ...], Label] = {}
    for cell in _spellings(mine.categories + theirs.categories):
        ways.setdefault(
            tuple(str(encode(cell)) for encode in encoders), cell
        )  # As text, NaN is NaN.
    for unlisted in (float(UNSEEN), nan):
        ways.pop((str(unlisted),) * 2, None)
    return Feature(mine.name, "category", sorted(ways.values(), key=label_order))


def _spellings(labels: Sequence[Label]) -> Iterator[Label]:
    """The labels, and then other cells that one feature may take for them and another may not.

    The number 2 matches "2" and "2.0", which do not match each other. A marker such as "NA" is
    missing among numbers and booleans, but among texts a category like any other.
    """
    yield from labels
    known = set(labels)

    def new(text: str, padding: str) -> str:
        while text in known:
            text += padding
        return text

    for label in labels:
        number = read_number(label) if isinstance(label, str) else label
        if number is not None and not isinstance(number, bool) and abs(number) < inf:
            yield as_label(number)
            yield spelled(number)
            digits = f"{Decimal(str(number)):f}"
            yield new(digits + ("0" if "." in digits else ".0"), "0")
        if (text := str(label)).lower() in ("true", "false"):
            yield from (text.lower() == "true", text.swapcase())
        yield new(text, " ")
    yield from ("NA", *sorted(MISSING_MARKERS))


def _representatives(model: Model, named: Feature) -> list[Any]:
    """Ascending cells: the categories that a tree can read, and others around its thresholds.

    Categories that it reads as missing come last.
    """
    ordered = model.schema.feature(named.name)
    number, position = encoder(ordered), encoder(named)
    own = derived(model, thresholds)[model.schema.positions[named.name]]
    edges = [-inf, *sorted(set(own.tolist())), inf]
    readable = [each for each in _spellings(named.categories) if number(each) is not None]
    gaps = [each for each in readable if isnan(number(each))]
    readable = [each for each in readable if not isnan(number(each))]
    cells = [value_of(ordered, number(each)) for each in readable] + readable
    for low, high in pairwise(edges):
        values = _values_in(Interval(ordered, low, high, low_closed=low == -inf))
        cells += islice((each for each in values if position(each) == UNSEEN), 1)
    distinct = unique(cells, key=lambda cell: (number(cell), position(cell)))
    return [*sorted(distinct, key=number), *unique(gaps, key=position)]


def _values_in(interval: Interval) -> Iterator[Any]:
    """Some round values, and then every value from the least up."""
    feature, (least, most) = interval.feature, interval.ends
    if least > most:
        return
    for number in roundings(feature, min(max(0.0, least), most)):
        if least <= number <= most:
            yield value_of(feature, number)
    while least < most:
        yield value_of(feature, least)
        least = following(feature, least)
    yield value_of(feature, most)


def _translator(
    own: Feature, shared: Feature, cells: Sequence[Any], open_ended: bool
) -> _Translate:
    """`open_ended` says whether the shared feature has unseen categories besides `cells`."""
    numbers = list(map(encoder(own), cells))
    places = groupby(numbers.__getitem__, range(len(cells)))
    gaps = frozenset(place for place, number in enumerate(numbers) if isnan(number))
    valued = numbers[: len(numbers) - len(gaps)]

    def translate(condition: Condition) -> CategorySet:
        if isinstance(condition, Interval):
            least, most = condition.ends
            inside = frozenset(range(bisect_left(valued, least), bisect_right(valued, most)))
            inside |= gaps if condition.missing else frozenset()
            return CategorySet(shared, inside, missing=condition.missing)
        listed = frozenset(place for each in condition.listed for place in places.get(each, ()))
        listed |= gaps if condition.missing != condition.others else frozenset()
        translated = CategorySet(shared, listed, condition.others, condition.missing)
        if open_ended:
            return translated
        return CategorySet(shared, frozenset(translated.positions), missing=condition.missing)

    return translate
