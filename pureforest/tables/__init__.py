"""Users' tables as datasets, and parts of those."""

from pureforest.tables.datasets import dataset
from pureforest.tables.sampling import folds, holdout

__all__ = ["dataset", "folds", "holdout"]
