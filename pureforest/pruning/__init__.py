"""Pure functions from a tree to a smaller tree."""

from pureforest.pruning.steps import CurveStep, PathStep, PruningCurve, PruningPath

__all__ = ["CurveStep", "PathStep", "PruningCurve", "PruningPath"]
