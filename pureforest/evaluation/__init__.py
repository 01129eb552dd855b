"""How good a model is, and which features it leans on."""

from pureforest.evaluation.rankings import Importances
from pureforest.evaluation.reports import Report

__all__ = ["Importances", "Report"]
