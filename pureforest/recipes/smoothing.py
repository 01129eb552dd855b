"""Estimates that lean toward the parent's where a node has few cases."""

from itertools import pairwise

import numpy as np
from attrs import evolve

from pureforest.growing.monotonicity import inherited_bounds
from pureforest.growing.training_data import TrainingData
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable, implied_estimates, node_weights
from pureforest.runtime.arrays import Floats

# So many real rows in a node count as much as its teacher, whose faults would else never fade.
_ROWS_TO_MATCH_A_TEACHER = 200


def smoothed(
    table: NodeTable,
    training: TrainingData,
    settings: Settings,
    priors: Floats,
    real: Floats | None = None,
) -> Floats:
    """For each prior, each node's estimate if it also held that much weight at its parent's.

    This is Cestnik's m-estimate. Under `monotone` it is kept within the bounds that growing set.
    If the table counts made-up rows too, `real` is the summary of the others, in rows.
    """
    classified = bool(training.schema.classes)
    own, weights = (
        implied_estimates(table.summary, classified),
        node_weights(table.summary, classified),
    )
    if real is not None:
        rows = node_weights(real, classified)[:, None]
        own = own + rows / (rows + _ROWS_TO_MATCH_A_TEACHER) * (
            implied_estimates(real, classified) - own
        )
    trust = (weights / (weights + priors[:, None]))[..., None]
    estimates = np.tile(own, (len(priors), 1, 1))
    for level in (slice(*ends) for ends in pairwise(table.level_start[1:].tolist())):
        above = estimates[:, table.parent[level]]
        estimates[:, level] = above + trust[:, level] * (own[level] - above)
    if settings.monotone:
        bounds = inherited_bounds(evolve(training, class_factors=None), settings, table, False)
        estimates[..., -1] = estimates[..., -1].clip(*bounds)
        estimates[..., :-1] = 1 - estimates[..., 1:]
    return estimates.clip(0, 1) if classified else estimates
