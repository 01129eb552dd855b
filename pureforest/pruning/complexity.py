"""Cost-complexity: the alpha at which each branch goes, worked out for all alphas at once."""

from typing import get_args

import numpy as np
from attrs import frozen

from pureforest.errors import check_choice
from pureforest.kernels.pruning import link_branches
from pureforest.pipeline import verb
from pureforest.pruning.risks import kept_bottom_up, savings, training_risks
from pureforest.pruning.steps import RISK_TOLERANCE, PathStep, PruningPath, Risk
from pureforest.records.models import Tree, require_tree
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Flags, Floats, Ints, read_only


@frozen(eq=False)
class WeakestLinks:
    """When each branch is cut as alpha rises: a node is a branch only before its step of the path.

    Branches that can only go together form a group, and `head` is the top of each one's group.
    """

    table: NodeTable
    risks: Floats
    total_weight: float
    alphas: Floats
    step: Ints  # 0 at a leaf; past the last step at a forced branch
    head: Ints

    def kept(self, alpha: float) -> Flags:
        """The branches of the best subtree at `alpha`."""
        kept: Flags = self.step > steps_at(self.alphas, np.array([alpha]))
        return kept

    def totals(self, risks: Floats) -> Floats:
        """At each step, the sum of `risks` over the leaves of that step's tree."""
        steps = len(self.alphas)
        lost = np.bincount(self.step, savings(self.table, risks), steps)[:steps]
        totals: Floats = np.maximum(risks.compress(self.table.is_leaf).sum() + np.cumsum(lost), 0.0)
        return totals

    def path(self, risk: Risk) -> PruningPath:
        """The size and risk of each step's tree. `risk` names what `risks` are."""
        leaves = self.totals(np.ones(len(self.table))).astype(np.int64)
        risks = self.totals(self.risks) / self.total_weight
        steps = map(PathStep, self.alphas.tolist(), leaves.tolist(), risks.tolist())
        return PruningPath(tuple(steps), risk)


def steps_at(path_alphas: Floats, alphas: Floats) -> Ints:
    """The step of a path that is in force at each of `alphas`."""
    return np.searchsorted(path_alphas / (1 + RISK_TOLERANCE), alphas, side="right") - 1


def checked_risk(risk: Risk) -> Risk:
    """The `risk` option, or a `SettingsError`."""
    check_choice("risk", risk, get_args(Risk))
    return risk


def weakest_links(
    tree: Tree, table: NodeTable, risk: Risk, forced: Flags | None = None
) -> WeakestLinks:
    """The weakest links of a tree, whose unpacked `table` the caller has at hand."""
    return linked(table, *training_risks(tree, risk), forced)


def linked(
    table: NodeTable, risks: Floats, total_weight: float, forced: Flags | None = None
) -> WeakestLinks:
    """The weakest links of a table whose nodes would have these risks as leaves.

    No alpha cuts the `forced` branches, whose parents must be forced too.
    """
    size = len(table)
    rate, head = np.empty(size), np.empty(size, np.int64)
    saving = savings(table, risks, forced)
    link_branches.sized(10 * size)(
        read_only(table.arity),
        saving.copy(),
        np.empty(size, np.int64),
        np.empty((2, size), np.int64),
        rate,
        head,
    )
    rate = np.maximum(rate, 0.0)[head]
    if saving.min() < 0:  # A loss and a saving below it may cancel but for rounding.
        rate *= kept_bottom_up(table, saving, margin=RISK_TOLERANCE * risks)
    if forced is not None:
        rate[forced] = 0.0
    # Leaves have the rate 0, so the first step is always there.
    rates, place = np.unique(rate / total_weight, return_inverse=True)
    distinct = np.concatenate([[True], rates[1:] / (1 + RISK_TOLERANCE) > rates[:-1]])
    step = np.cumsum(distinct)[place] - 1
    if forced is not None:
        step[forced] = np.count_nonzero(distinct)
    return WeakestLinks(table, risks, total_weight, rates[distinct] + 0.0, step, head)


@verb
def pruning_path(tree: Tree, /, *, risk: Risk = "error") -> PruningPath:
    """Every tree that `CostComplexity` can give, as steps of alpha, leaves and risk.

    It is exact, and needs no data. `risk` is "error" (the share of the training weight that is
    misclassified, each mistake at its cost; or the mean squared error) or "impurity". The first
    step has alpha 0 and the last is the root alone; `CostComplexity(step.alpha, risk)` gives a
    step's tree.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"x": [1, 2, 3, 4, 5], "y": list("aabba")}))
    >>> pf.pruning_path(tree)
            alpha       leaves         risk
                0            3            0
              0.2            1          0.4
    """
    links = weakest_links(require_tree(tree, "pruning_path"), tree.table, checked_risk(risk))
    return links.path(risk)
