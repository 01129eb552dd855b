"""Pure functions from a tree to a smaller tree."""

from pureforest.pruning.complexity import pruning_path
from pureforest.pruning.methods import (
    CostComplexity,
    MaxLeaves,
    Pessimistic,
    ReducedError,
    Redundant,
    prune,
)
from pureforest.pruning.steps import CurveStep, PathStep, PruningCurve, PruningPath

__all__ = [
    "CostComplexity",
    "CurveStep",
    "MaxLeaves",
    "PathStep",
    "Pessimistic",
    "PruningCurve",
    "PruningPath",
    "ReducedError",
    "Redundant",
    "prune",
    "pruning_path",
]
