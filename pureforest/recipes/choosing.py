"""Choose a way to grow a tree, its size and its smoothing, from held-out losses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pureforest.recipes.curves import PRIORS
from pureforest.records.models import Tree
from pureforest.records.options import StartedSettings
from pureforest.records.settings import Settings
from pureforest.runtime.arrays import Floats

# What a doubling of the leaves must save: the least of these shares of the loss of a single leaf,
# of the part of that which the best tree saves, and of the part which it leaves. A number or a risk
# ranks the cases, and so is worth more leaves than the shares of many classes.
_PRICES_OF_NUMBERS = 0.012, 0.1, 0.2
_PRICES_OF_TWO_CLASSES = 0.012, 0.1, 3
_PRICES_OF_MORE_CLASSES = 0.023, 0.1, 3
_FEW_LEAVES = 8  # Added to the leaves that are charged for, since a small tree is easy to read.
# To split at all must save the loss of so many rows more: two standard errors of that saving.
_ROWS_TO_SPLIT = 4
# A fold's teacher has a fifth of the trees and fewer rows, so its pupil does worse than the last
# one will. A way with no teacher must win by this share of the loss.
_HANDICAP = 0.1
_ROUNDING = 1e-9


class Way(NamedTuple):
    settings: Settings
    is_taught: bool


class Choice(NamedTuple):
    way: Way
    prior: float
    leaves: int


def chosen(ways: Sequence[Way], curves: Sequence[Floats], n_rows: float, classes: int) -> Choice:
    """The least held-out loss, once each doubling of the leaves is charged for.

    The ways with no teacher come first, and any with one follow, by the same criteria.
    """
    settings, fewest = ways[0].settings, 1
    if isinstance(settings, StartedSettings):
        fewest = (
            settings.start.n_leaves
            if isinstance(settings.start, Tree)
            else settings.start.cut.arity
        )
    most = max(min(max(each.shape[1] for each in curves), settings.max_leaves or np.inf), fewest)
    sizes = np.arange(fewest, most + 1)
    losses = np.array([each.take(sizes - 1, axis=1, mode="clip") for each in curves])
    whole, left = curves[0][0, 0], max(losses.min(), 0)
    shares = {0: _PRICES_OF_NUMBERS, 2: _PRICES_OF_TWO_CLASSES}.get(
        classes, _PRICES_OF_MORE_CLASSES
    )
    price = np.multiply(shares, [whole, whole - left, left]).min()
    # No saving smaller than one row's loss can be told from luck.
    price = max(price if settings.max_leaves is None else 0, left / n_rows, _ROUNDING * whole)
    charged = (
        losses + price * np.log2(sizes + _FEW_LEAVES) + (sizes > 1) * _ROWS_TO_SPLIT * left / n_rows
    )
    # The size and the prior go by both criteria's trees together, which is steadier than by either.
    charged = charged.reshape(1 + ways[-1].is_taught, -1, *charged.shape[1:])
    charged[0] += _HANDICAP * left
    teaching, prior, size = _first_least(charged.mean(axis=1), _ROUNDING * whole)
    (criterion,) = _first_least(charged[teaching, :, prior, size], _ROUNDING * whole)
    way = ways[teaching * charged.shape[1] + criterion]
    return Choice(way, PRIORS.item(prior), int(sizes[size]))


def _first_least(losses: Floats, tolerance: float) -> tuple[int, ...]:
    place = np.unravel_index((losses <= losses.min() + tolerance).argmax(), losses.shape)
    return tuple(map(int, place))
