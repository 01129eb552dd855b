"""What the growing kernels are handed: the table, the rules, scratch space and room for results.

A node is a slice of one array of row numbers. While it is searched its weights are whole numbers,
*tallies*, so that sums are exact and cannot depend on the order of rows. A classification node
has a tally column for each class that it holds. A regression node has two, as if each row were
partly of each of two classes: all of the first if it has the node's least target, all of the
second if it has the greatest. The Gini formula then ranks splits by squared error.
"""

from typing import NamedTuple

import numpy as np

from pureforest.kernels.arrays import Array, Floats, Ints

# How a feature may be split.
ORDERED, SUBSET, ONE_VS_REST, MULTIWAY = range(4)

# A key packs a rank above the number of an item (a row of the node, or a bin), to sort as one.
RANK_SHIFT = 32
IS_BIN = 1 << 31
ITEM_MASK = IS_BIN - 1

# In place of a rank: the split is on presence, or by groups.
BY_PRESENCE, BY_GROUPS = -1, -2
# In place of a child: the node saw no missing cell.
HEAVIEST = -1

FEATURE = np.dtype(
    [
        ("pool", "i8"),
        ("slot", "i8"),
        ("n_levels", "i8"),
        ("style", "i8"),
        ("direction", "i8"),
        ("member_start", "i8"),
    ]
)

# A node that awaits its turn, and the bounds that monotone features put on its mean.
OPEN = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("depth", "i8"), ("lowest", "f8"), ("highest", "f8")]
)

# The best split on one feature. A threshold lies between the ranks `low` and `high`.
FINDING = np.dtype(
    [
        ("merit", "f8"),
        ("drop", "f8"),
        ("split_entropy", "f8"),
        ("margin", "f8"),  # The share of the feature's levels that the cut spans.
        ("varies", "i8"),
        ("low", "i8"),
        ("high", "i8"),
        ("missing", "i8"),
        ("heaviest", "i8"),
        ("arity", "i8"),
        ("n_members", "i8"),
    ]
)

# A finished node. Ordered by depth and then start, nodes are in breadth-first order.
CLOSED = np.dtype(
    [
        ("weight", "f8"),
        ("impurity", "f8"),
        ("gain", "f8"),
        *((name, "i4") for name in ("start", "stop", "depth", "arity", "feature", "low", "high")),
        *((name, "i4") for name in ("missing", "otherwise", "n_members")),
    ],
    align=True,
)


class Table(NamedTuple):
    """The training rows. One of `labels` and `values` is empty.

    Ranks are indexed by slot and then row, or under `Rules.by_row` the other way round.
    """

    ranks8: Array
    ranks16: Array
    ranks32: Array
    features: Array
    labels: Array
    values: Floats
    weights: Floats


class Rules(NamedTuple):
    """The settings as plain numbers. Limits that are not set can never bind."""

    measure: int
    by_ratio: bool
    by_row: bool
    whole_counts: bool  # Classification in which the weights serve as tallies unscaled.
    unit_counts: bool  # And in which they are all 1.
    monotone: bool
    max_depth: int
    min_split: float
    min_leaf: float
    min_cases: float
    min_gain: float
    guard_categories: bool
    case_weight: float  # The weight that counts as one observation.
    max_features: int  # 0 to search every feature, in order.
    seed: int


class Rows(NamedTuple):
    """Shared by all threads, since each node owns a slice: its rows, and their tallies."""

    numbers: Array
    tally: Ints  # Empty under `unit_counts`.
    column: Array  # In classification, the tally column of the row's class.
    second: Ints  # In regression, the row's part in the second column.


class Scratch(NamedTuple):
    """One thread's working space."""

    ranks: Array  # It shares memory with `spare`: sorting overwrites it.
    keys: Ints
    spare: Ints
    counters: Ints
    bins: Ints  # A run of tally columns for each rank or category.
    bin_tally: Ints
    bin_rank: Ints
    bin_bound: Floats
    total: Ints  # These three have an entry per tally column: for the node,
    left: Ints  # for its first child,
    absent: Ints  # and for its rows that miss the feature.
    price: Floats
    worth_alone: Floats
    column_of: Ints
    draws: Ints
    swaps: Ints
    x_log_x: Floats


class Findings(NamedTuple):
    """Each feature's `FINDING`, and for categories a run of keys: rank, and the child it takes."""

    best: Array
    members: Ints


class Harvest(NamedTuple):
    """The stack of `OPEN` nodes, the `CLOSED` ones, and how much of each array is in use."""

    open: Array
    closed: Array
    summary: Floats
    members: Ints
    used: Ints


N_OPEN, N_CLOSED, N_MEMBERS = range(3)


class Focus(NamedTuple):
    """The node being searched. After `impurity`, its weights are in tallies.

    A *drop* is a gain in the same units as `mass`, which is the node's impurity times its tally.
    """

    start: int
    size: int
    width: int
    weight: float
    impurity: float
    tally: int
    mass: float
    tolerance: float
    min_gain: float
    min_leaf: float
    min_cases: float
    case: float
    # A child's mean is `least + spread * second column / tally`, and must lie within the bounds.
    least: float
    spread: float
    lowest: float
    highest: float
