"""The ways to prune, and the verb that applies one."""

from numbers import Real
from typing import Any

import numpy as np
from attrs import field, frozen

from pureforest.errors import SettingsError, real_number, whole_number
from pureforest.pipeline import verb
from pureforest.pruning.budget import best_within
from pureforest.pruning.complexity import checked_risk, weakest_links
from pureforest.pruning.risks import (
    kept_bottom_up,
    label_costs,
    over_children,
    pessimistic_errors,
    row_losses,
    savings,
    training_costs,
    unit_of,
    weights_of,
)
from pureforest.pruning.steps import RISK_TOLERANCE, Risk
from pureforest.records.criteria import check_target
from pureforest.records.dataset import value_or_identity
from pureforest.records.estimates import node_predictions
from pureforest.records.models import Tree, require_tree
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Flags
from pureforest.tables.matching.rows import labelled_rows

# C4.5 keeps a subtree only if it is expected to save more than this many errors.
_LEAST_ERRORS_SAVED = 0.1 * (1 + RISK_TOLERANCE)


def _alpha(alpha: float) -> float:
    return np.inf if isinstance(alpha, Real) and alpha == np.inf else real_number("alpha", alpha)


def _leaves(n: int) -> int:
    return whole_number("n", n, least=1)


def _confidence(confidence: float) -> float:
    share = real_number("confidence", confidence, most=1)
    if share in (0, 1):
        raise SettingsError(f"confidence must be above 0 and below 1; got {confidence!r}.")
    return share


@frozen
class Redundant:
    """Cut the branches under which every node predicts the same. No prediction changes."""

    def _kept(self, tree: Tree, table: NodeTable, forced: Flags | None = None) -> Flags:
        answers = node_predictions(tree)
        changes = over_children(table, answers != answers[table.parent])
        if forced is not None:
            changes[forced] = np.inf
        return kept_bottom_up(table, changes, margin=0)


@frozen
class CostComplexity:
    """CART's pruning: the smallest of the subtrees with the least `risk + alpha * leaves`.

    The risk is per unit of training weight: "error" is the share misclassified, or the mean squared
    error, as in rpart; "impurity" is what scikit-learn's `ccp_alpha` weighs. Both apply the costs
    of the tree's decision.
    """

    alpha: float = field(converter=_alpha)
    risk: Risk = field(default="error", converter=checked_risk)

    def _kept(self, tree: Tree, table: NodeTable, forced: Flags | None = None) -> Flags:
        return weakest_links(tree, table, self.risk, forced).kept(self.alpha)


@frozen
class MaxLeaves:
    """The subtree with the least training risk of all that have at most `n` leaves.

    It is exact, also at the sizes that the pruning path skips, and a tie gives the smaller tree.
    A tree that has no more than `n` leaves is left as it is.
    """

    n: int = field(converter=_leaves)
    risk: Risk = field(default="error", converter=checked_risk)

    def _kept(self, tree: Tree, table: NodeTable, forced: Flags | None = None) -> Flags:
        if tree.n_leaves <= self.n:
            return ~table.is_leaf
        if forced is not None and (least := 1 + int((table.arity[forced] - 1).sum())) > self.n:
            raise SettingsError(
                f"start has {least} leaves, so MaxLeaves({self.n}) would cut its questions. "
                "Allow more leaves."
            )
        return best_within(weakest_links(tree, table, self.risk, forced), self.n)


@frozen
class ReducedError:
    """The smallest of the subtrees with the least error, or cost, on rows the tree has not seen.

    `data` is a `Dataset` or a table with the target column. Nodes keep their training summaries.
    """

    data: Any = field(eq=value_or_identity)

    def _kept(self, tree: Tree, table: NodeTable, forced: Flags | None = None) -> Flags:
        rows = labelled_rows(tree.schema, self.data, tree.asked)
        check_target(tree.schema, tree.criterion, rows.target)
        unit = unit_of(np.append(rows.target, node_predictions(tree)))
        weights = rows.weights / unit_of(rows.weights)
        costs = label_costs(tree, tree.decision) if tree.schema.classes else None
        losses, _ = row_losses(tree, table, rows.cells, rows.target, weights, costs, unit, None)
        return kept_bottom_up(table, savings(table, losses, forced), margin=RISK_TOLERANCE * losses)


@frozen
class Pessimistic:
    """C4.5's pruning: cut where an upper limit on a leaf's errors is as good as its subtree's.

    A lower `confidence` prunes more. It counts rows, a whole weight as that many. It is for
    classification only, and never raises a subtree into its parent's place.
    """

    confidence: float = field(default=0.25, converter=_confidence)

    def _kept(self, tree: Tree, table: NodeTable, forced: Flags | None = None) -> Flags:
        if not tree.schema.classes:
            raise SettingsError(
                "Pessimistic counts misclassified rows, so it cannot prune a regression tree. "
                "Use CostComplexity, MaxLeaves or ReducedError."
            )
        per_row = tree.settings.row_weight if tree.settings else 1.0
        rows, wrong = weights_of(tree) / per_row, training_costs(tree) / per_row
        errors = pessimistic_errors(rows, wrong, self.confidence)
        return kept_bottom_up(table, savings(table, errors, forced), margin=_LEAST_ERRORS_SAVED)


Method = Redundant | CostComplexity | MaxLeaves | ReducedError | Pessimistic


@verb
def prune(tree: Tree, /, *, by: Method = Redundant()) -> Tree:
    """A subtree: the same tree with some of its branches made into leaves.

    `by` is `Redundant()`, `CostComplexity(alpha)`, `MaxLeaves(n)`, `ReducedError(data)` or
    `Pessimistic(confidence)`. Pruning again in the same way changes nothing.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 2, 3, 4, 5, 6], "y": list("aaabba")}))
    >>> tree.n_leaves, pf.prune(tree, by=pf.MaxLeaves(2)).n_leaves
    (3, 2)
    """
    table = require_tree(tree, "prune").table
    if not isinstance(by, Method):
        raise SettingsError(
            "by must be Redundant(), CostComplexity(alpha), MaxLeaves(n), ReducedError(data) or "
            f"Pessimistic(confidence); got {by!r}."
        )
    return _subtree(tree, table, by._kept(tree, table))


def prune_below(tree: Tree, by: Method, forced: Flags | None) -> Tree:
    """`prune`, among the subtrees that have all the `forced` branches."""
    table = tree.table
    return _subtree(tree, table, by._kept(tree, table, forced))


def _subtree(tree: Tree, table: NodeTable, kept: Flags) -> Tree:
    if kept[table.parent[1:]].all():
        return tree
    return Tree.from_table(tree.schema, table.pruned(kept), tree.settings, tree.decision)
