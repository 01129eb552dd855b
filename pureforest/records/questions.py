"""What a branch asks. Every cut says where a missing cell goes, so every row has one answer."""

from collections.abc import Iterable
from typing import Any

from attrs import field, frozen

from pureforest.records.values import Label, Ordered, label_order, labels, plain, spelled


def _threshold(value: Any) -> Ordered:
    if type(value) is not float:
        value = plain(value)
    threshold: Ordered = value + 0.0 if type(value) in (float, int) else value
    return threshold


def _sorted_groups(groups: Iterable[Iterable[Label] | Label]) -> tuple[tuple[Label, ...], ...]:
    members = ([each] if isinstance(each, str | int | float) else each for each in groups)
    return tuple(tuple(sorted(labels(each), key=label_order)) for each in members)


@frozen
class AtMost:
    """Child 0 if the cell is at most `threshold`, else child 1; child `missing` if it is empty.

    The threshold of a date, timestamp, time or duration is a value of that type.
    """

    threshold: Ordered = field(converter=_threshold)
    missing: int = 0

    @property
    def arity(self) -> int:
        return 2


@frozen
class Groups:
    """Child i takes the categories in group i, which are kept as a sorted tuple.

    Child `missing` takes empty cells, and child `otherwise` any category that no group lists.

    >>> Groups([{"red", "blue"}, {"green"}]).groups
    (('blue', 'red'), ('green',))
    """

    groups: tuple[tuple[Label, ...], ...] = field(converter=_sorted_groups)
    missing: int = 0
    otherwise: int = 0

    @property
    def arity(self) -> int:
        return len(self.groups)


@frozen
class Present:
    """Child 0 if the cell has a value, else child 1."""

    @property
    def missing(self) -> int:
        return 1

    @property
    def arity(self) -> int:
        return 2


Cut = AtMost | Groups | Present


@frozen
class Question:
    """A feature's name and the cut made on it.

    >>> print(Question("diameter", AtMost(2)))
    Is diameter <= 2?
    >>> print(Question("color", Groups([["Green"], ["Red", "Yellow"]])))
    Is color == Green?
    """

    feature: str
    cut: Cut

    def __str__(self) -> str:
        match self.cut:
            case AtMost(threshold):
                return f"Is {self.feature} <= {spelled(threshold)}?"
            case Groups(((category,), _)):
                return f"Is {self.feature} == {spelled(category)}?"
            case Groups((first, _)):
                return f"Is {self.feature} in {{{', '.join(map(spelled, first))}}}?"
            case Groups():
                return f"What is {self.feature}?"
        return f"Is {self.feature} present?"


@frozen
class Split:
    """A question and its gain: the node's impurity less the weighted mean of its children's."""

    question: Question
    gain: float
