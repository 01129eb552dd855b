"""A figure for each feature."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from attrs import frozen

from pureforest.evaluation.layout import aligned, name
from pureforest.records.schema import reduce_to_fields

_MOST_LINES = 40


@frozen(eq=False, repr=False)
class Importances(Mapping[str, float]):
    """A read-only mapping from each feature's name to its importance, in the schema's order.

    It prints as a table, largest first, and equals any mapping with the same items. `measure`
    says what the scores are. `spreads` holds their standard deviations, if they were repeated.
    """

    names: tuple[str, ...]
    scores: tuple[float, ...]
    measure: str
    spreads: tuple[float, ...] = ()

    __reduce__ = reduce_to_fields

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {feature: position for position, feature in enumerate(self.names)}

    def __getitem__(self, feature: str) -> float:
        return self.scores[self._positions[feature]]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __hash__(self) -> int:
        return hash(frozenset(self.items()))

    @property
    def ranked(self) -> tuple[tuple[str, float], ...]:
        """Pairs of name and score, largest first."""
        return tuple(sorted(self.items(), key=lambda pair: -pair[1]))

    def __repr__(self) -> str:
        largest = max(map(abs, self.scores), default=0)
        spelling = ",.4f" if largest == 0 or 0.01 <= largest < 1e9 else ".3e"
        columns = (self.scores, self.spreads) if self.spreads else (self.scores,)
        rows = [
            (name(feature), *(f"{each[self._positions[feature]]:{spelling}}" for each in columns))
            for feature, _ in self.ranked[:_MOST_LINES]
        ]
        table = aligned([("feature", self.measure, "spread")[: 1 + len(columns)], *rows])
        hidden = len(self) - len(rows)
        return f"{table}\n... and {hidden:,} more" if hidden else table
