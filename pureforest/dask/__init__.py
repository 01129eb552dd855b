"""The verbs for a Dask DataFrame, which may be too large for any one machine."""

from pureforest.errors import needs_extra

with needs_extra("dask"):
    import dask.dataframe  # noqa: F401

from pureforest.dask.counting import refit
from pureforest.dask.forests import build_forest
from pureforest.dask.learning import learn
from pureforest.dask.predicting import classify, predict, probabilities
from pureforest.dask.scoring import evaluate

__all__ = ["build_forest", "classify", "evaluate", "learn", "predict", "probabilities", "refit"]
