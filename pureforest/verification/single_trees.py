"""The quick way to a counterexample in a single tree, whose leaves can simply be listed.

A claim about one row is a search among the leaves that its region reaches. A claim that compares
two rows, or two trees, is a search among the pairs of nodes that share rows.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar, cast

import numpy as np

from pureforest.records.estimates import node_estimates
from pureforest.records.models import Tree
from pureforest.regions.algebra import Region
from pureforest.regions.conditions import CategorySet, Condition
from pureforest.regions.node_regions import NodeRegions, node_regions
from pureforest.runtime.arrays import Ints
from pureforest.verification.claims import Equivalent, Ignores, Monotone
from pureforest.verification.comparison import compare
from pureforest.verification.counterexamples import Counterexample, Trial, breaking
from pureforest.verification.outcomes import distinct_rows, predictions
from pureforest.verification.overlaps import OutputBounds, disagreements

T = TypeVar("T")

# So many counterexamples are looked through for one that needs no missing or unseen cell.
_CANDIDATES = 16


def counterexample(tree: Tree, trial: Trial) -> Counterexample | None:
    claim = trial.claim
    found: Iterable[Region]
    if isinstance(claim, Equivalent):
        comparison = compare(tree, cast("Tree", claim.other), claim.where, claim.within)
        pairs = next(comparison.disagreements(), None)
        if pairs is None:
            return None
        found = (comparison.region(*each) for each in _spread(pairs))
    elif isinstance(claim, Monotone | Ignores):
        regions = node_regions(tree, trial.region)
        pairs = _falls(regions, claim) if isinstance(claim, Monotone) else _changes(regions, claim)
        return None if pairs is None else trial.example(*_two_rows(regions, claim, pairs))
    else:
        regions = node_regions(tree, trial.region)
        broken = breaking(tree, claim, predictions(tree), node_estimates(tree))
        leaves = regions.heaviest_first(broken & regions.reachable & regions.table.is_leaf)
        if not len(leaves):
            return None
        found = map(regions.region, leaves[:_CANDIDATES].tolist())
    return trial.example(_plainest(found, lambda region: region))


def _changes(regions: NodeRegions, claim: Ignores) -> Ints | None:
    values = predictions(regions.tree)
    if claim.shares and regions.schema.classes:
        # Rounding may give equal shares to leaves of different classes.
        values = distinct_rows(np.column_stack([node_estimates(regions.tree), values]))
    bounds = OutputBounds.of(regions, values)
    return next(disagreements(bounds, bounds, regions.schema.positions, claim.feature), None)


def _falls(regions: NodeRegions, claim: Monotone) -> Ints | None:
    """Pairs in which the predicted class itself goes the wrong way, if there are any such."""
    schema, first = regions.schema, None
    values = classes = predictions(regions.tree)
    if schema.classes:
        position = schema.class_position(claim.label)
        values = node_estimates(regions.tree)[:, position]
        classes = (classes == position).astype(np.float64)
    bounds, decisions = (OutputBounds.of(regions, claim.direction * at) for at in (values, classes))
    for pairs in disagreements(bounds, bounds, schema.positions, claim.feature, rising=True):
        flipped = decisions.least[pairs[:, 0]] > decisions.most[pairs[:, 1]]
        if flipped.any():
            return pairs[flipped]
        first = pairs if first is None else first
    return first


def _two_rows(
    regions: NodeRegions, claim: Monotone | Ignores, pairs: Ints
) -> tuple[Region, list[Condition]]:
    """For one of the pairs, the rows that both nodes share but for a feature, and its two cells."""
    feature = regions.schema.feature(claim.feature)

    def candidate(nodes: list[int]) -> tuple[Region, list[Condition]]:
        first, second = map(regions.region, nodes)
        others = Region(each for each in second.conditions if each.feature.name != feature.name)
        return first & others, [first.on(feature), second.on(feature)]

    region, moving = _plainest(map(candidate, _spread(pairs)), lambda each: each[0])
    if isinstance(claim, Monotone) and feature.is_categorical:  # Sets of levels may interleave.
        before, after = (cast("CategorySet", each).positions for each in moving)
        moving = [CategorySet(feature, frozenset([each])) for each in (before[0], after[-1])]
    return region, moving


def _spread(pairs: Ints) -> list[list[int]]:
    chosen: list[list[int]] = pairs[:: -(-len(pairs) // _CANDIDATES)].tolist()
    return chosen


def _plainest(candidates: Iterable[T], region_of: Callable[[T], Region]) -> T:
    """The first of those that need the fewest missing or unseen cells."""
    scored = []
    for candidate in candidates:
        unknown = sum(not each.has_known_values for each in region_of(candidate).conditions)
        if not unknown:
            return candidate
        scored.append((unknown, candidate))
    return min(scored, key=lambda pair: pair[0])[1]
