"""Growing trees and forests, and the textbook pieces that it is made of."""

from pureforest.growing.forests import build_forest
from pureforest.growing.trees import build

__all__ = ["build", "build_forest"]
