"""The criteria by which splits are chosen, and all that depends on which one it is."""

from collections.abc import Callable, Mapping
from math import inf, log2
from types import MappingProxyType
from typing import Literal, get_args

from attrs import frozen

from pureforest.errors import DataError, SettingsError, check_choice
from pureforest.kernels.growth.criteria import ENTROPY, GINI, POISSON, SQUARED_ERROR
from pureforest.records.schema import Schema, Task
from pureforest.runtime.arrays import Array

Criterion = Literal["gini", "entropy", "gain_ratio", "squared_error", "poisson"]


@frozen
class CriterionInfo:
    """The `impurity` that a criterion lowers, as the kernels number it, and what it is called.

    A deviance is the mean loss of a node's rows, which its summary does not give. It needs targets
    of 0 or more, and keeps every mean above 0. A loss grows as the target to `loss_degree`.
    """

    task: Task
    impurity: int
    impurity_name: str
    greatest_impurity: Callable[[int], float] = lambda classes: inf
    by_ratio: bool = False
    is_deviance: bool = False
    loss_degree: int = 2


# The first of each task is its default.
CRITERIA: Mapping[Criterion, CriterionInfo] = MappingProxyType(
    {
        "gini": CriterionInfo("classification", GINI, "gini", lambda classes: 1 - 1 / classes),
        "entropy": CriterionInfo("classification", ENTROPY, "entropy", log2),
        "gain_ratio": CriterionInfo("classification", ENTROPY, "entropy", log2, by_ratio=True),
        "squared_error": CriterionInfo("regression", SQUARED_ERROR, "variance"),
        "poisson": CriterionInfo(
            "regression", POISSON, "deviance", is_deviance=True, loss_degree=1
        ),
    }
)


def plain_criteria(task: Task) -> list[Criterion]:
    """The criteria that go by gain alone and suit any target of a task, the default first."""
    plain = (name for name, each in CRITERIA.items() if not (each.by_ratio or each.is_deviance))
    return [name for name in plain if CRITERIA[name].task == task]


_DEFAULTS = {task: plain_criteria(task)[0] for task in get_args(Task)}


def criterion_for(schema: Schema, criterion: Criterion | None) -> Criterion:
    """The criterion, by default the task's own, once it is known to suit the task."""
    if criterion is None:
        return _DEFAULTS[schema.task]
    check_choice("criterion", criterion, CRITERIA)
    if (task := CRITERIA[criterion].task) != schema.task:
        raise SettingsError(
            f"criterion={criterion!r} is for {task}, but {schema.target!r} is a {schema.task} "
            f"target. Change the criterion, or make the dataset with task={task!r}."
        )
    return criterion


def check_target(schema: Schema, criterion: Criterion, target: Array) -> None:
    """Refuse a target that the criterion cannot measure."""
    if CRITERIA[criterion].is_deviance and target.min(initial=0) < 0:
        raise DataError(
            f"criterion={criterion!r} is for counts and rates, but {schema.target!r} has "
            f"{target.min():g} in row {target.argmin()}. Drop such rows, or use 'squared_error'."
        )
