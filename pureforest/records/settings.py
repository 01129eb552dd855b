"""How a tree was grown."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from attrs import frozen

from pureforest.records.criteria import Criterion
from pureforest.records.decisions import Costs
from pureforest.records.schema import reduce_to_fields
from pureforest.records.values import Label
from pureforest.runtime.arrays import Floats

Categories = Literal["subset", "one_vs_rest", "multiway"]


class OnSecondClass(tuple[tuple[str, int], ...]):
    """`monotone` as version 0.1.0 pickled it. A `Tree` then makes its second class `positive`."""


@frozen
class Sample:
    """Which tree of which forest this is: all that its randomness follows from.

    `data` is the fingerprint of the table that the forest was grown on. `unit` is what the
    bootstrap drew: rows, or cases where those differ.
    """

    data: str
    seed: int
    position: int
    max_features: int
    unit: Literal["row", "case"] = "row"

    __reduce__ = reduce_to_fields

    def __setstate__(self, state: dict[str, Any]) -> None:
        """From a pickle of version 0.1.0."""
        Sample.__init__(self, **state)


@frozen
class Settings:
    """The options of `build`, with mappings as pairs in the schema's order.

    `row_weight` is the mean weight of a training row, or 1 if whole weights stood for rows.
    `weighted_counts` marks a tree from a version 1 file, whose counts include its class weights.
    """

    criterion: Criterion
    categories: Categories = "subset"
    max_depth: int | None = None
    max_leaves: int | None = None
    min_samples_split: float = 0.0
    min_samples_leaf: float = 0.0
    min_cases: float = 0.0
    min_gain: float | None = None
    class_weights: tuple[tuple[Label, float], ...] | Literal["balanced"] | None = None
    monotone: tuple[tuple[str, int], ...] = ()
    max_bins: int | None = None
    guard_categories: bool = False
    sample: Sample | None = None
    row_weight: float = 1.0
    costs: tuple[tuple[Label, Label, float], ...] = ()
    weighted_counts: bool = False

    __reduce__ = reduce_to_fields

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "weighted_counts" not in state:  # Version 0.1.0 meant what a version 1 file does.
            state = state | {
                "weighted_counts": bool(state["class_weights"]),
                "monotone": OnSecondClass(state["monotone"]) or (),
            }
        Settings.__init__(self, **state)

    def decision(self, classes: Sequence[Label], totals: Floats) -> Costs | None:
        """The costs that these settings stand for, given the weight of each class in training."""
        if self.costs:
            return Costs({(actual, predicted): cost for actual, predicted, cost in self.costs})
        if self.class_weights != "balanced":
            return Costs(self.class_weights) if self.class_weights else None
        even = totals.sum() / max(np.count_nonzero(totals), 1)
        return Costs(
            {each: even / total for each, total in zip(classes, totals, strict=True) if total}
        )
