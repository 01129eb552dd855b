"""What a tree or a forest says about rows."""

from pureforest.prediction.batches import classify, predict, probabilities
from pureforest.prediction.single import classify_one, predict_one

__all__ = ["classify", "classify_one", "predict", "predict_one", "probabilities"]
