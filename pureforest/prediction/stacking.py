"""A model's trees end to end in one table, so that one call sends a row down all of them."""

from typing import NamedTuple

import numpy as np

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED, Lookups
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Model, Tree
from pureforest.runtime.arrays import Array, Floats, joined, offsets, read_only


class Stack(NamedTuple):
    """A copy of each root, and then each tree's nodes. A feature is its place in `model.asked`."""

    routes: Array
    lookups: Lookups
    estimates: Floats


def stacked(model: Model) -> Stack:
    """The stack of a model's trees."""
    trees = (model,) if isinstance(model, Tree) else model.trees
    cuts, categories, children = zip(*(tree.packed.lookups for tree in trees), strict=True)
    n_nodes, n_cuts = np.array([tree.n_nodes for tree in trees]), np.array(list(map(len, cuts)))
    roots = offsets(n_nodes)[:-1]
    routes = joined([tree.packed.routes for tree in trees])
    routes["child"] += np.repeat(roots + len(trees), n_nodes).astype(np.uint32)
    features, flags = np.divmod(routes["test"], 1 << FEATURE_SHIFT)
    routes["test"] = np.searchsorted(model.asked, features) << FEATURE_SHIFT | flags
    routes["threshold"] += np.repeat(offsets(n_cuts)[:-1], n_nodes) * (flags & GROUPED > 0)
    all_cuts = joined(cuts)
    earlier = np.repeat(offsets(np.array(list(map(len, categories))))[:-1], n_cuts)
    for end in ("start", "stop"):
        all_cuts[end] += earlier.astype(np.uint32)
    estimates = list(map(node_estimates, trees))
    return Stack(
        read_only(joined([routes[roots], routes])),
        Lookups(*map(read_only, (all_cuts, joined(categories), joined(children)))),
        read_only(np.concatenate([*(each[:1] for each in estimates), *estimates])),
    )
