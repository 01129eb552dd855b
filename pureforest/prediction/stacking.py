"""A model's trees end to end in one table, so that one call sends a row down all of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pureforest.kernels.routing import FEATURE_SHIFT, GROUPED, Lookups
from pureforest.records.estimates import node_estimates
from pureforest.records.models import Ensemble, Model, Tree
from pureforest.records.table import class_shares
from pureforest.runtime.arrays import Array, Floats, joined, offsets, read_only

# The first row waits while so many estimates are stacked, for some hundredths of a second.
_MOST_STACKED = 300_000


class Stack(NamedTuple):
    """A copy of each root, and then each tree's nodes. A feature is its place in `model.asked`."""

    routes: Array
    lookups: Lookups
    estimates: Floats


def is_large(model: Ensemble) -> bool:
    """Whether a row or a small batch must not wait for work on all the nodes."""
    width = len(model.trees[0].schema.classes) or 1
    return width * sum(tree.n_nodes for tree in model.trees) > _MOST_STACKED


def stacked(model: Model) -> Stack:
    """The stack of a model's trees."""
    trees = (model,) if isinstance(model, Tree) else model.trees
    n_nodes = np.array([tree.n_nodes for tree in trees])
    roots = offsets(n_nodes)[:-1]
    routes = joined([tree.packed.routes for tree in trees])
    routes["child"] += (roots + len(trees)).astype(np.uint32).repeat(n_nodes)
    places = np.zeros(len(model.schema.features) + 1, np.uint32)
    places[list(model.asked)] = np.arange(len(model.asked)) << FEATURE_SHIFT
    flags = routes["test"] & ((1 << FEATURE_SHIFT) - 1)
    routes["test"] = places.take(routes["test"] >> FEATURE_SHIFT) | flags
    lookups, n_cuts = trees[0].packed.lookups, [len(tree.packed.lookups.cuts) for tree in trees]
    if any(n_cuts):
        earlier_cuts = offsets(np.array(n_cuts))[:-1].repeat(n_nodes)
        routes["threshold"] += earlier_cuts * (flags & GROUPED > 0)
        lookups = _joined_lookups(trees, n_cuts)
    estimates = _joined_estimates(trees)
    return Stack(
        read_only(joined([routes[roots], routes])),
        lookups,
        read_only(np.concatenate([estimates[roots], estimates])),
    )


def _joined_lookups(trees: Sequence[Tree], n_cuts: list[int]) -> Lookups:
    cuts, categories, children = zip(*(tree.packed.lookups for tree in trees), strict=True)
    all_cuts, earlier = joined(cuts), offsets(np.array(list(map(len, categories))))[:-1]
    for end in ("start", "stop"):
        all_cuts[end] += earlier.astype(np.uint32).repeat(n_cuts)
    return Lookups(*map(read_only, (all_cuts, joined(categories), joined(children))))


def _joined_estimates(trees: Sequence[Tree]) -> Floats:
    if all(map(is_counted, trees)):
        return class_shares(np.concatenate([tree.packed.summary for tree in trees]))
    return np.concatenate(list(map(node_estimates, trees)))


def is_counted(tree: Tree) -> bool:
    """Whether its shares follow from class weights, which take less room than they would."""
    return bool(tree.schema.classes) and tree.packed.estimates is None
