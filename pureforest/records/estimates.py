"""From a node's evidence to its estimate, from trees' estimates to a model's, and on to a label.

An estimate is a row of class shares, or of one number. Every verb goes through `combined` and
`decided`, or writes out what they do.
"""

import numpy as np

from pureforest.kernels.links import apply_link
from pureforest.records.decisions import chosen_classes
from pureforest.records.models import LINKS, Boosted, Ensemble, Model, Tree
from pureforest.records.table import class_shares
from pureforest.runtime.arrays import Array, Floats, read_only

_STEPS_PER_SHARE = 6


def node_estimates(tree: Tree, nodes: Array | None = None) -> Floats:
    """The estimate at each of these nodes, or at every node."""
    evidence, estimates = tree.packed.evidence, tree.packed.estimates
    if estimates is None and not tree.schema.classes:
        return (evidence.means if nodes is None else evidence.means[nodes])[:, None] + 0.0
    if estimates is None:
        if nodes is not None and len(nodes) < tree.n_nodes:
            return class_shares(evidence.summary.take(nodes, axis=0))
        estimates = class_shares(evidence.summary)
    return estimates if nodes is None else estimates.take(nodes, axis=0)


def starting_totals(model: Ensemble) -> Floats:
    """The row that trees' estimates are added to, in the order of the trees."""
    if isinstance(model, Boosted):
        return np.array(model.base)
    return np.zeros(len(model.schema.classes) or 1)


def columns_added_to(model: Ensemble) -> list[slice]:
    """Which of the totals each tree's estimate is added to."""
    if isinstance(model, Boosted):
        return [slice(output, output + 1) for output in model.outputs]
    return [slice(None)] * len(model.trees)


def combined(model: Ensemble, totals: Floats, n_trees: Floats | None = None) -> Floats:
    """An ensemble's estimates: the mean of all its trees or of `n_trees`, or else by its link."""
    if not isinstance(model, Boosted):
        return np.divide(totals, len(model.trees) if n_trees is None else n_trees)
    if model.link == "identity":
        return totals
    estimates = np.empty((len(totals), len(model.schema.classes) or 1))
    link = apply_link.sized(_STEPS_PER_SHARE * estimates.size)
    link(read_only(np.ascontiguousarray(totals)), LINKS[model.link], estimates)
    return estimates


def decided(model: Model, estimates: Floats) -> Array:
    """Each estimate's prediction: a position among the classes, or a number."""
    if model.schema.classes:
        return chosen_classes(model.schema, model.decision, estimates)
    return estimates[:, 0]


def node_predictions(tree: Tree) -> Array:
    """What each node would predict as a leaf."""
    # Class weights are in the order of their shares, and take less room.
    by_weight = tree.schema.classes and tree.decision is None and tree.packed.estimates is None
    return decided(tree, tree.packed.summary if by_weight else node_estimates(tree))
