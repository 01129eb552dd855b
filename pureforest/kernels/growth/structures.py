"""What the engine is handed: the table, the parameters, scratch space and room for results.

A node is a slice of one array of row numbers. While it is searched its weights are whole numbers,
*tallies*, so that sums are exact and cannot depend on the order of rows. A histogram's bin, a
child and the node itself are each a run of tally columns:

- A classification node has a column for each class that it holds.
- A regression node has two. Its targets are scaled to run from 0 to 1, and a row's tally is shared
  between the columns so that the second holds weight times target, and the first the rest.
- Where weights are too uneven for 60 bits, as many columns again hold the tallies' low words.
- Where size limits cannot be read from the tallies, two more hold the `ROWS` and the row `WEIGHT`.
"""

from typing import NamedTuple

import numpy as np

from pureforest.runtime.arrays import Array, Floats, Ints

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
# In place of a gain: no split is allowed.
NO_GAIN = -np.inf

# The two measures of size.
ROWS, WEIGHT = range(2)
SIZE_COLUMNS = 2

# Gains this close, relative to the node's impurity, tie; sizes this close to a limit meet it.
TIE = 1e-12

FEATURE = np.dtype(
    [(name, "i8") for name in ("pool", "slot", "n_levels", "style", "direction", "member_start")]
)

# A node that awaits its turn, and the bounds that monotone features put on its mean.
OPEN = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("depth", "i8"), ("lowest", "f8"), ("highest", "f8")]
)

# The best split on one feature. A threshold lies between the ranks `low` and `high`.
SPLIT_INFO = np.dtype(
    [
        ("gain", "f8"),
        ("score", "f8"),  # The gain after penalties.
        ("split_entropy", "f8"),
        ("margin", "f8"),  # The share of the feature's levels that the cut spans.
        *((name, "i8") for name in ("varies", "low", "high", "missing", "heaviest", "arity")),
        ("n_members", "i8"),
    ]
)

# A finished node. Ordered by depth and then start, nodes are in breadth-first order.
CLOSED = np.dtype(
    [
        *((name, "f8") for name in ("weight", "impurity", "gain")),
        *((name, "i4") for name in ("start", "stop", "depth", "arity", "feature", "low", "high")),
        *((name, "i4") for name in ("missing", "otherwise", "n_members")),
    ],
    align=True,
)


class RankedTable(NamedTuple):
    """The training rows. One of `labels` and `values` is empty, and the last three may be.

    Ranks are indexed by slot and then row, or under `Parameters.by_row` the other way round.
    """

    ranks8: Array
    ranks16: Array
    ranks32: Array
    features: Array
    labels: Array
    values: Floats
    weights: Floats  # These choose the splits.
    row_weights: Floats  # The same without costs, for the summaries. If empty, there are no costs.
    sizes: Ints  # Indexed by `ROWS` or `WEIGHT`, and then row. If empty, both are the weight.
    cases: Floats  # How many independent cases each row is. If empty, one.


class Parameters(NamedTuple):
    """The settings as plain numbers. Limits that are not set can never bind."""

    impurity: int
    is_regression: bool
    is_deviance: bool  # The impurity is measured on the rows, and means stay above 0.
    by_ratio: bool
    by_row: bool
    whole_counts: bool  # Classification in which the weights serve as tallies unscaled.
    unit_weights: bool  # Every row weighs 1, so weights need not be read.
    monotone: bool
    max_depth: int
    min_split: float
    min_leaf: float
    min_cases: float
    split_measure: int  # Whether each of those three limits counts `ROWS` or `WEIGHT`.
    leaf_measure: int
    cases_measure: int
    min_gain: float
    guard_categories: bool
    max_features: int  # 0 to search every feature, in order.
    seed: int


class Rows(NamedTuple):
    """Shared by all threads, since each node owns a slice: its rows, and their tallies."""

    numbers: Array
    tally: Ints  # Empty under `unit_weights`.
    column: Array  # In classification, the tally column of the row's class.
    second: Ints  # In regression, the row's part in the second column.
    extras: Ints  # Four for each row: the low words of `tally` and `second`, and its two sizes.


LOW_TALLY, LOW_SECOND, FIRST_SIZE = range(3)


class Scratch(NamedTuple):
    """One thread's working space."""

    ranks: Array  # These two hold something for each row of the node. Both lie in the memory of
    values: Floats  # `spare`, so sorting overwrites them.
    cells: Array  # For a block of rows.
    keys: Ints
    spare: Ints
    counters: Ints
    bins: Ints  # A run of tally columns for each rank or category.
    bin_tally: Ints
    bin_rank: Ints
    bin_figure: Floats  # A coarse bin's bound on the gain, or a category's sum of squares.
    bin_excess: Ints  # In regression, how far a coarse bin's rows lie above the mean, in all.
    in_reach: Array  # For each coarse bin, 1 if its rows must be sorted.
    total: Ints  # These three are runs of tally columns: for the node,
    left: Ints  # for its first child,
    missing: Ints  # and for its rows that miss the feature.
    coefficient: Floats  # These two are for `gain_bounds`, by tally column.
    singleton_gain: Floats
    column_of: Ints
    draws: Ints
    swaps: Ints
    x_log_x: Floats


class BestSplits(NamedTuple):
    """Each feature's `SPLIT_INFO`, and for categories a run of keys: rank, and the child taken."""

    info: Array
    members: Ints


class NodeBuffers(NamedTuple):
    """The stack of `OPEN` nodes, the `CLOSED` ones, and how much of each array is in use."""

    open: Array
    closed: Array
    summary: Floats
    members: Ints
    used: Ints


N_OPEN, N_CLOSED, N_MEMBERS = range(3)


class NodeStats(NamedTuple):
    """The node being searched. Its `loss` is its impurity times its tally, and gains are in the
    same unit: a gain is the node's loss less its children's."""

    start: int
    size: int
    width: int  # The number of columns for classes, or 2; below 2 if the node is pure.
    stride: int  # The number of all its columns.
    low_column: int  # Where the low words start, or 0; and what 1 is worth in those.
    low_unit: float
    size_column: int  # Where the sizes start, or 0.
    majority: int  # The heaviest column.
    weight: float
    impurity: float
    tally: int
    row_tally: int  # Under `unit_weights`, that of every row; else 0.
    loss: float
    tolerance: float
    min_gain: float
    cases: float  # With the category guard: their number, and Kish's effective number.
    effective_cases: float
    # A child's mean is `origin + spread * second column / tally`, and must lie within the bounds.
    origin: float
    spread: float
    lowest: float
    highest: float


class FeatureSearch(NamedTuple):
    """What holds for every cut on one feature of a node."""

    n_keys: int
    missing: int  # The tally of the rows that miss the feature.
    min_cases: float
    direction: int
    style: int
    n_pooled: int  # The rare categories whose keys follow the others': see `penalties`.
