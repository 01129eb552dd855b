"""What nodes predict, as floats that can be compared in bulk: means, or positions of classes."""

import numpy as np

from pureforest.records.estimates import node_predictions
from pureforest.records.models import Tree
from pureforest.records.schema import Schema
from pureforest.records.values import Label
from pureforest.runtime.arrays import Floats


def predictions(tree: Tree) -> Floats:
    return np.asarray(node_predictions(tree), np.float64)


def distinct_rows(matrix: Floats) -> Floats:
    """A number for each row, which is the same just for equal rows."""
    whole_rows = np.ascontiguousarray(matrix + 0.0).view(f"V{matrix.itemsize * matrix.shape[1]}")
    return np.unique(whole_rows.ravel(), return_inverse=True)[1].astype(np.float64)


def outcome(schema: Schema, prediction: float) -> Label:
    """What `predict_one` gives for one of `predictions`."""
    return schema.classes[int(prediction)] if schema.classes else float(prediction)
