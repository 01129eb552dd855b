"""Sets of cells of one feature: an interval or a set of categories, with or without missing.

Both kinds meet with `&`, and answer `in` for a cell encoded as in `Cells`.
"""

from math import inf

from attrs import frozen

from pureforest.records.cells import UNSEEN
from pureforest.records.schema import Feature
from pureforest.records.values import Label, Ordered, spelled
from pureforest.regions.scales import EXTREMES, following, preceding, roundings, value_of

# A set with more categories than this is worded by those it leaves out, if they are fewer.
_LONG_LIST = 8


@frozen
class Interval:
    """The values of an ordered feature from `low` to `high`, which are encoded as in `Cells`.

    >>> age = Feature("age")
    >>> print(Interval(age, low=30, low_closed=False) & Interval(age, high=45))
    30 < age <= 45
    """

    feature: Feature
    low: float = -inf
    high: float = inf
    low_closed: bool = True
    high_closed: bool = True
    missing: bool = False

    def __and__(self, other: "Condition") -> "Interval":
        assert isinstance(other, Interval)
        low, low_open = max((self.low, not self.low_closed), (other.low, not other.low_closed))
        high, high_closed = min((self.high, self.high_closed), (other.high, other.high_closed))
        missing = self.missing and other.missing
        return Interval(self.feature, low, high, not low_open, high_closed, missing)

    def __contains__(self, cell: float) -> bool:
        if cell != cell:
            return self.missing
        above = self.low <= cell if self.low_closed else self.low < cell
        return above and (cell <= self.high if self.high_closed else cell < self.high)

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value inside; the wrong way round if there is none."""
        if self.low == self.high and not (self.low_closed and self.high_closed):
            return inf, -inf
        first, last = EXTREMES[self.feature.kind]
        least = self.low if self.low_closed else following(self.feature, self.low)
        most = self.high if self.high_closed else preceding(self.feature, self.high)
        return least if least >= first else first, most if most <= last else last

    @property
    def has_values(self) -> bool:
        """Whether any cell but a missing one is inside."""
        if self.feature.kind == "number" and self.high_closed and self.low < self.high:
            return True
        least, most = self.ends
        return least <= most

    has_known_values = has_values

    @property
    def has_all_values(self) -> bool:
        first, last = EXTREMES[self.feature.kind]
        return self.low <= first and last <= self.high and self.ends == (first, last)

    @property
    def is_empty(self) -> bool:
        return not (self.missing or self.has_values)

    @property
    def bounds(self) -> tuple[tuple[str, Ordered], ...]:
        """The comparisons that a value must pass, such as `((">", 30.0), ("<=", 45.0))`.

        There are none if the interval has all values, and they mean nothing if it has no values.
        """
        (least, most), (first, last) = self.ends, EXTREMES[self.feature.kind]
        bounds: tuple[tuple[str, Ordered], ...] = ()
        if least > first:
            bounds += ((">=" if self.low_closed else ">", value_of(self.feature, self.low)),)
        if most < last:
            bounds += (("<=" if self.high_closed else "<", value_of(self.feature, self.high)),)
        return bounds

    def example(self, near: float = 0.0) -> Ordered | None:
        """A round value inside, close to `near`; `None` if only missing cells are inside."""
        least, most = self.ends
        if least > most:
            return None
        candidates = roundings(self.feature, min(max(near, least), most))
        return value_of(self.feature, next(each for each in candidates if least <= each <= most))

    def __str__(self) -> str:
        return self.text(self.missing)

    def text(self, or_missing: bool) -> str:
        """In words, which name missing cells beside the values only if `or_missing`."""
        name = self.feature.name
        if not (self.has_values and (bounds := self.bounds)):
            return _by_presence(self, or_missing)
        if self.low == self.high:
            return _or_missing(or_missing, f"{name} == {spelled(value_of(self.feature, self.low))}")
        (above, low), (sign, value) = bounds[0], bounds[-1]
        start = f"{spelled(low)} {above.replace('>', '<')} " if len(bounds) > 1 else ""
        return _or_missing(or_missing, f"{start}{name} {sign} {spelled(value)}")


@frozen
class CategorySet:
    """The categories at the `listed` positions or, if `others`, every category but those.

    So `others` also says whether categories that the feature does not know are inside.

    >>> color = Feature("color", "category", ["blue", "green", "red"])
    >>> print(CategorySet(color, frozenset({1}), others=True, missing=True))
    color in {blue, red} or unseen or missing
    """

    feature: Feature
    listed: frozenset[int] = frozenset()
    others: bool = False
    missing: bool = False

    def __and__(self, other: "Condition") -> "CategorySet":
        assert isinstance(other, CategorySet)
        if self.others:
            listed = self.listed | other.listed if other.others else other.listed - self.listed
        else:
            listed = self.listed - other.listed if other.others else self.listed & other.listed
        others, missing = self.others and other.others, self.missing and other.missing
        return CategorySet(self.feature, listed, others, missing)

    def __contains__(self, cell: float) -> bool:
        return self.missing if cell != cell else (cell in self.listed) != self.others

    @property
    def positions(self) -> list[int]:
        """The positions of the known categories inside, ascending."""
        if not self.others:
            return sorted(self.listed)
        return [each for each in range(len(self.feature.categories)) if each not in self.listed]

    @property
    def categories(self) -> tuple[Label, ...]:
        """The known categories inside, in the feature's order."""
        known = self.feature.categories
        return tuple([known[each] for each in self.positions])

    @property
    def excluded(self) -> tuple[Label, ...]:
        """The known categories outside, in the feature's order."""
        return CategorySet(self.feature, self.listed, not self.others).categories

    @property
    def has_values(self) -> bool:
        """Whether any cell but a missing one is inside."""
        return self.others or bool(self.listed)

    @property
    def has_known_values(self) -> bool:
        return len(self.listed) != (len(self.feature.categories) if self.others else 0)

    @property
    def has_all_values(self) -> bool:
        return self.others and not self.listed

    @property
    def is_empty(self) -> bool:
        return not (self.missing or self.has_values)

    def example(self, near: float = UNSEEN) -> Label | None:
        """The known category inside that is closest to position `near`; else missing, or unseen."""
        if positions := self.positions:
            return self.feature.categories[min(positions, key=lambda each: abs(each - near))]
        return None if self.missing else unseen_category(self.feature)

    def __str__(self) -> str:
        return self.text(self.missing)

    def text(self, or_missing: bool) -> str:
        """In words, which name missing cells beside the values only if `or_missing`."""
        name = self.feature.name
        if not self.has_values or self.has_all_values:
            return _by_presence(self, or_missing)
        n_others = len(self.feature.categories) - len(self.listed)
        if self.others and n_others > max(_LONG_LIST, len(self.listed)):
            return _or_missing(or_missing, f"{name} not in {_braced(self.excluded)}")
        inside = self.categories
        if not inside:
            return _or_missing(or_missing, f"{name} is unseen")
        test = f"== {spelled(inside[0])}" if len(inside) == 1 else f"in {_braced(inside)}"
        return _or_missing(or_missing, f"{name} {test}{' or unseen' if self.others else ''}")


Condition = Interval | CategorySet


def anything(feature: Feature) -> Condition:
    """Every cell of a feature."""
    if feature.is_categorical:
        return CategorySet(feature, others=True, missing=True)
    return Interval(feature, missing=True)


def only_missing(feature: Feature) -> Condition:
    if feature.is_categorical:
        return CategorySet(feature, missing=True)
    return Interval(feature, inf, -inf, missing=True)


def unseen_category(feature: Feature) -> Label:
    """A category that the feature does not know: if it can be, of the type of those it does."""
    known = feature.positions
    if list(map(type, known)) == [bool]:
        return not feature.categories[0]
    if known and {int, float}.issuperset(map(type, known)):
        return next(number for number in range(2, len(known) + 3) if number not in known)
    names = ("unseen" + "_" * count for count in range(len(known) + 1))
    return next(name for name in names if name not in known)


def _by_presence(condition: Condition, or_missing: bool) -> str:
    if condition.has_values:
        return f"{condition.feature.name} is {'anything' if or_missing else 'present'}"
    return f"{condition.feature.name} is {'missing' if condition.missing else 'impossible'}"


def _or_missing(is_named: bool, text: str) -> str:
    return f"{text} or missing" if is_named else text


def _braced(categories: tuple[Label, ...]) -> str:
    names = [each if type(each) is str else spelled(each) for each in categories]
    return f"{{{', '.join(names)}}}"
