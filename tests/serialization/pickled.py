"""What the kept pickles hold. For a release whose models pickle differently, keep another:

python tests/serialization/pickled.py tests/serialization/pickles/VERSION.pickle.gz
"""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pureforest as pf
from pureforest import sklearn as estimators

_STEP = np.arange(60)
ROWS = pd.DataFrame(
    {
        "size": np.where(_STEP % 11, _STEP * 7 % 23, np.nan),
        "color": np.array(["red", "green", "blue"])[_STEP % 3],
        "day": pd.to_datetime(_STEP * 13 % 17, unit="D"),
    }
)
NUMBERS = (_STEP * 7 % 23 + _STEP % 3 * 4 + _STEP % 5) / 4
ANSWERS = np.where(NUMBERS > 5, "no", "Yes")
GRADES = pd.Series(pd.cut(NUMBERS, 3, labels=["low", "fair", "high"]), name="grade")


def answers_of(thing):
    if hasattr(thing, "fit"):
        shares = thing.predict_proba(ROWS) if hasattr(thing, "classes_") else np.zeros(0)
        return thing.predict(ROWS).tolist(), shares.tolist(), list(getattr(thing, "classes_", ()))
    shares = pf.probabilities(thing, ROWS) if thing.schema.classes else np.zeros(0)
    return pf.predict(thing, ROWS).tolist(), shares.tolist()


def _things():
    answers, numbers = (pf.dataset(ROWS, target=each) for each in (ANSWERS, NUMBERS))
    tree, rising, few = pf.build(numbers, max_depth=3), {"size": 1}, {"trees": 2, "max_depth": 2}
    yield "tree", pf.build(answers, max_depth=3)
    yield "regression tree", tree
    yield "weighted tree", pf.build(answers, max_depth=2, class_weights={"Yes": 3})
    yield "monotone regression", pf.build(numbers, max_depth=2, monotone=rising)
    yield "monotone forest", pf.build_forest(answers, monotone=rising, **few)
    yield "balanced forest", pf.build_forest(answers, class_weights="balanced", **few)
    yield "TreeClassifier", estimators.TreeClassifier(prune=pf.MaxLeaves(4)).fit(ROWS, GRADES)
    yield "TreeRegressor", estimators.TreeRegressor(max_depth=2).fit(ROWS, NUMBERS)
    yield "ForestClassifier", estimators.ForestClassifier(**few).fit(ROWS, ANSWERS)
    yield "ForestRegressor", estimators.ForestRegressor(**few).fit(ROWS, NUMBERS)
    if hasattr(pf, "Boosted"):
        yield "boosted", pf.Boosted(tree.schema, 1, [tree, tree])
        yield "learned", pf.decide(pf.learn(answers), by=pf.Threshold("Yes", 0.2))


if __name__ == "__main__":
    kept = {
        name: (thing, pf.to_json(getattr(thing, "model_", thing)), answers_of(thing))
        for name, thing in _things()
    }
    Path(sys.argv[1]).write_bytes(gzip.compress(pickle.dumps(kept, 4), mtime=0))
