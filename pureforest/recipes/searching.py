"""The best tree of a given size that local search can find."""

from typing import Any, Unpack

import numpy as np
from attrs import evolve

from pureforest.errors import SettingsError, real_number, whole_number
from pureforest.growing.evidence import with_evidence
from pureforest.growing.grafting import shared_branches
from pureforest.growing.monotonicity import disordered
from pureforest.growing.searching import Search, searched
from pureforest.growing.training_data import TrainingData, prepare
from pureforest.growing.trees import grow_on
from pureforest.kernels.search.drafts import MISCLASSIFICATION
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_of
from pureforest.progress import Advance, progress_bar, silent
from pureforest.pruning.budget import best_within
from pureforest.pruning.complexity import WeakestLinks, checked_risk, linked
from pureforest.pruning.risks import training_risks
from pureforest.pruning.steps import Risk
from pureforest.records.cells import Cells
from pureforest.records.criteria import CRITERIA
from pureforest.records.dataset import Dataset
from pureforest.records.models import Tree
from pureforest.records.options import Growth, settings_for
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable
from pureforest.runtime.arrays import Array, Floats, Ints
from pureforest.runtime.threads import thread_count
from pureforest.tables.datasets import dataset
from pureforest.tables.sampling import canonical_order

# An effort of 1 is so many times the work of growing the tree, within these bounds on cells read.
_PASSES, _MOST_PASSES = 300, 2000
_LEAST_WORK, _MOST_WORK = 2e8, 2e9


@verb
def search(
    data: Dataset | Any,
    /,
    *,
    effort: float = 1,
    seed: int = 0,
    risk: Risk = "error",
    threads: int | None = None,
    progress: bool = True,
    **options: Unpack[Growth],
) -> Tree:
    """The tree of at most `max_leaves` with the least training loss that local search finds.

    The loss is the `risk` of pruning: by default the cost of the mistakes, or in regression the
    criterion's. The tree is never worse than `build`'s, pruned by `MaxLeaves`, but nothing proves
    it the best. `effort` scales the work, which is counted and not timed. Other options are
    `build`'s; the questions of `start` stay as they are.

    >>> import pureforest as pf
    >>> table = {"x": [0, 0, 1, 1] * 2, "z": [0, 1] * 4, "hint": [0, 1, 1, 0, 0, 1, 0, 0]}
    >>> data = pf.dataset(table, target=[0, 1, 1, 0] * 2)
    >>> pf.evaluate(pf.search(data, max_leaves=4), data).accuracy
    1.0
    """
    data = dataset(data)
    settings = settings_for(data.schema, options)
    if settings.max_leaves is None:
        raise SettingsError("search needs max_leaves. To have the size chosen for you, use learn.")
    if unfit := greedy_options(settings):
        raise SettingsError(
            f"{unfit[0]} is a rule for greedy growing, which search does not follow. Leave it out, "
            "or use build and prune(by=MaxLeaves(n))."
        )
    risk, effort = checked_risk(risk), real_number("effort", effort, most=1e6)
    seed, threads = whole_number("seed", seed), thread_count(threads)
    data = in_canonical_order(data)
    training = prepare(data, settings, data.weights, threads)
    with progress_bar("Searching", 1, progress) as advance:
        search = Search(
            training, settings, data.weights, loss_of(settings, risk), settings.max_leaves
        )
        one_pass = search.work_of_a_pass()
        work = min(max(_PASSES * one_pass, _LEAST_WORK), _MOST_PASSES * one_pass, _MOST_WORK)
        grown = grow_on(training, evolve(settings, max_leaves=None), data.weights, threads, silent)
        links = links_of(grown, training, training_risks(grown, risk)[0])
        return best_tree(data, links, grown, search, effort * work, seed, threads, advance)


def greedy_options(settings: Settings) -> list[str]:
    """The settings that only greedy growing can keep to."""
    given = {
        "categories='multiway'": settings.categories == "multiway",
        "min_cases": settings.min_cases > 0,
        "min_gain": settings.min_gain is not None,
    }
    return [name for name, is_given in given.items() if is_given]


def loss_of(settings: Settings, risk: Risk) -> int:
    """A risk as the kernels number it."""
    criterion = CRITERIA[settings.criterion]
    counts_errors = risk == "error" and criterion.task == "classification"
    return MISCLASSIFICATION if counts_errors else criterion.impurity


def in_canonical_order(data: Dataset) -> Dataset:
    """The rows that have weight, in an order that follows from their contents."""
    order = canonical_order(data)
    if data.weights.min() == 0:
        return data.take(order[data.weights[order] > 0])
    return data.reordered(order)


def best_tree(
    data: Dataset,
    links: WeakestLinks,
    grown: Tree,
    search: Search,
    work: float,
    seed: int,
    threads: int,
    advance: Advance,
) -> Tree:
    """Prune a tree, whose `links` these are, optimally to the budget, and search on from there."""
    settings = search.settings
    greedy = links.table.pruned(best_within(links, search.max_leaves))
    table = greedy
    if work and grown.n_leaves > 1 and search.max_leaves > 1 and len(search.features()):
        # A budget far above what greedy growth could use would only take up memory.
        search = evolve(search, max_leaves=min(search.max_leaves, 2 * grown.n_leaves + 16))
        found = searched(search, greedy, work, seed, threads, advance)
        table = counted(found, data, search.weights, settings)
        # The search keeps to bounds of its own, which rounding or a `start` can make too loose.
        if settings.monotone and len(disordered(data.schema, settings, table)):
            table = greedy
    assert grown.settings is not None
    recorded = evolve(grown.settings, max_leaves=settings.max_leaves)
    return Tree.from_table(grown.schema, table, recorded, grown.decision)


def links_of(tree: Tree, training: TrainingData, risks: Floats) -> WeakestLinks:
    """The weakest links, none of which is a question of a `start`."""
    table, start = tree.table, training.start
    return linked(table, risks, 1.0, start and shared_branches(start.table, table))


def strongest_first(links: WeakestLinks) -> Ints:
    """The branches that save anything, in an order of which every beginning is a subtree."""
    return np.argsort(-links.step, kind="stable")[: np.count_nonzero(links.step)]


def leaves_in(table: NodeTable, data: Dataset, threads: int = 1) -> Array:
    """The node at which each row ends."""
    tree = Tree.from_table(data.schema, table, None)
    columns = {feature: data.columns.values(feature) for feature in tree.asked}
    return leaves_of(tree, Cells(len(data), len(data.columns), columns), threads)


def counted(table: NodeTable, data: Dataset, weights: Floats, settings: Settings) -> NodeTable:
    """The same questions, with the figures of these rows."""
    return with_evidence(table, leaves_in(table, data), data.schema, data.target, weights, settings)
