"""What a node remembers of the rows that reached it."""

from collections.abc import Iterable
from functools import reduce
from operator import add

from attrs import field, frozen

from pureforest.records.values import Label, labels


def _floats(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, values))


@frozen
class Counts:
    """The weight of each class.

    >>> counts = Counts(("Apple", "Lemon"), (1, 3))
    >>> counts.prediction, counts.weight, counts.shares
    ('Lemon', 4.0, (0.25, 0.75))
    """

    classes: tuple[Label, ...] = field(converter=labels)
    weights: tuple[float, ...] = field(converter=_floats)

    @property
    def weight(self) -> float:
        # Not `sum`, whose rounding differs between Python versions and from the kernels'.
        return reduce(add, self.weights, 0.0)

    @property
    def prediction(self) -> Label:
        """The heaviest class; the first of them in a tie."""
        return self.classes[self.weights.index(max(self.weights))]

    @property
    def shares(self) -> tuple[float, ...]:
        """Each class's part of the weight; equal parts if there is no weight."""
        total = self.weight
        return tuple([each / total if total else 1 / len(self.weights) for each in self.weights])


@frozen
class Moments:
    """The weight, mean and variance of a numeric target."""

    weight: float
    mean: float
    variance: float

    @property
    def prediction(self) -> float:
        return self.mean


Summary = Counts | Moments
