"""Discount a gain for the luck that comes of having many splits to pick from."""

from math import log2, sqrt

from pureforest.kernels.arrays import Ints, at, wide
from pureforest.kernels.impurity import ENTROPY
from pureforest.kernels.ordering import add_bin, start_left
from pureforest.kernels.runtime import inlined
from pureforest.kernels.scoring import squared_surplus
from pureforest.kernels.summarizing import TIE
from pureforest.kernels.workspace import ITEM_MASK, RANK_SHIFT, Focus, Rules, Scratch

MOST_TRUSTED_LEVELS = 10
_STANDARD_DEVIATIONS = 3.0
# So little that any other feature's gain, even zero, ties with it.
_LAST_RESORT = TIE / 10


@inlined
def threshold_cost(keys: Ints, focus: Focus) -> float:
    """C4.5's charge on a threshold, as a drop: the bits that name one among all the cuts."""
    cuts = 0
    for i in range(len(keys) - 1):
        cuts += wide((keys[i] ^ keys[at(i + 1)]) >> RANK_SHIFT != 0)
    return log2(max(cuts, 1)) * focus.case


@inlined
def trust_in_categories(rules: Rules, scratch: Scratch, focus: Focus, n_keys: int) -> float:
    """The part of a feature's gain to believe, from 0 to 1.

    With a child for each category, even noise explains a share of the node's Gini impurity, and
    that share follows about a beta law. What the feature explains beyond the reach of noise counts.
    """
    whole = float(focus.tally)
    mass = focus.mass
    if rules.measure == ENTROPY:
        mass = 0.0
        for column in range(focus.width):
            mass += scratch.total[column] * (float(focus.tally - scratch.total[column]) / whole)
    explained = 0.0
    for i in range(n_keys):
        start_left(scratch, focus, 0)
        tally = add_bin(scratch, focus.width, scratch.keys[i] & ITEM_MASK, 1, scratch.left)
        explained += squared_surplus(scratch, focus, tally) / (tally * whole * whole)
    cases = max(float(focus.size), whole / focus.case)
    # Uneven weights give noise more to work with than their number of rows would.
    unevenness = cases * focus.case / whole
    by_luck = 1 - (1 - (n_keys - 1) / (cases - 1)) ** unevenness
    reach = (
        by_luck + _STANDARD_DEVIATIONS * sqrt(2 * by_luck * (1 - by_luck) / (cases + 1))
    ) * mass
    if explained > reach * (1 + 1e-9):
        return float(1 - reach / explained)
    return _LAST_RESORT if explained >= mass * (1 - 1e-9) else 0.0
