"""The tree that `learn` returns: as good as the greedy tree of the chosen size, and smaller."""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from pureforest.growing.searching import Search
from pureforest.growing.training_data import prepare
from pureforest.growing.trees import grow_on
from pureforest.progress import Advance, silent
from pureforest.pruning.risks import cost_factors, training_risks, unit_of
from pureforest.pruning.steps import RISK_TOLERANCE
from pureforest.recipes.choosing import Choice
from pureforest.recipes.lessons import Lesson, settings_on
from pureforest.recipes.searching import (
    best_tree,
    counted,
    greedy_options,
    links_of,
    strongest_first,
)
from pureforest.records.criteria import CRITERIA, Criterion
from pureforest.records.measures import impurities_and_gains
from pureforest.records.models import Tree
from pureforest.runtime.arrays import Floats

_PASSES, _MOST_WORK, _STAGES = 120, 3e8, 2
# What a mistake adds to the loss of a row's shares, so that a split which changes a label comes
# before one that only sharpens a share.
_MISTAKES = {"gini": 1.0, "entropy": 0.25}
# Of a taught tree for two classes, a search that cannot save so many leaves has only fitted noise.
_FEWEST_SAVED = 2
_NO_ROUNDS = 0.5  # With this little work, a search only cuts off leaves that have no real row.


class Plan(NamedTuple):
    """What a tree is made from. It is grown on the lesson, unless it has been `grown` on a part."""

    lesson: Lesson
    choice: Choice
    grown: Tree | None = None


def finished(plan: Plan, seed: int, threads: int, advance: Advance) -> Tree:
    """Search from the greedy tree of the chosen size. The evidence is the lesson's.

    Unless the settings give a budget, what each stage of the search gains is spent on dropping
    leaves. Where the greedy tree was the best already, none go.
    """
    lesson, leaves = plan.lesson, plan.choice.leaves
    data, settings = lesson.data, settings_on(lesson, plan.choice.way.settings)
    training = prepare(data, settings, data.weights, threads)
    is_real = np.arange(len(data)) < lesson.n_real if lesson.n_real < len(data) else None
    judge = _judge(len(data.schema.classes), settings.criterion)
    loss, mistake = CRITERIA[judge].impurity, _MISTAKES.get(judge, 0.0)
    search = Search(training, settings, data.weights, loss, leaves, is_real, mistake)
    is_free = settings.max_leaves is None
    stages = 0 if greedy_options(settings) else _STAGES if is_free else 1

    def best(tree: Tree, leaves: int, work: float, advance: Advance = silent) -> Tree:
        links, sized = links_of(tree, training, _risks(tree)), evolve(search, max_leaves=leaves)
        return best_tree(data, links, tree, sized, work, seed, threads, advance)

    unlimited = evolve(settings, max_leaves=None)
    grown = plan.grown or grow_on(training, unlimited, data.weights, threads, silent)
    branches = strongest_first(links_of(grown, training, _risks(grown)))
    kept = branches[np.cumsum(grown.table.arity[branches] - 1) < leaves]
    table = grown.table.pruned(np.isin(np.arange(len(grown.table)), kept))
    table = counted(table, data, data.weights, settings) if plan.grown else table
    tree = greedy = Tree.from_table(grown.schema, table, grown.settings, grown.decision)
    goal = _risks(greedy)[table.is_leaf].sum() * (1 + RISK_TOLERANCE)
    work = min(_PASSES * search.work_of_a_pass(), _MOST_WORK)
    for _ in range(stages):
        tree = best(tree, leaves, work / stages, lambda done: advance(done / stages))
        if is_free:
            links = links_of(tree, training, _risks(tree))
            sizes = links.totals(np.ones(len(tree.table)))
            leaves = int(sizes[links.totals(links.risks) <= goal].min(initial=leaves))
    is_fragile = is_free and is_real is not None and len(data.schema.classes) == 2
    if is_fragile and leaves > greedy.n_leaves - _FEWEST_SAVED:
        return best(greedy, greedy.n_leaves, _NO_ROUNDS)
    return best(tree, leaves, 0)


def _judge(classes: int, criterion: Criterion) -> Criterion:
    """Log loss tells a risk of 1% from one of 5%, which is how two classes are put to use. Among
    more, it would spend leaves on ranking those that are all unlikely. Gini's loss is Brier's."""
    return criterion if not classes else "entropy" if classes == 2 else "gini"


def _risks(tree: Tree) -> Floats:
    """Each node's loss as a leaf. For classes, that of its shares plus its mistakes."""
    if not tree.schema.classes:
        return training_risks(tree, "impurity")[0]
    summary = tree.table.summary * cost_factors(tree.schema, tree.decision)
    summary /= unit_of(summary)
    weights, judge = summary.sum(axis=1), _judge(len(tree.schema.classes), tree.criterion)
    impurity, _ = impurities_and_gains(summary, tree.table.arity, judge)
    risks: Floats = weights * impurity + _MISTAKES[judge] * (weights - summary.max(axis=1))
    return risks
