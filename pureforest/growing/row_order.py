"""An order of the rows in which sums of floats cannot vary, and a table laid out in that order."""

import numpy as np

from pureforest.kernels.argsorting import sort_floats
from pureforest.kernels.growth.structures import RankedTable
from pureforest.runtime.arrays import Array, Floats, gathered, read_only
from pureforest.runtime.threads import threaded_map


def in_canonical_order(
    target: Array, weights: Floats, is_classified: bool
) -> tuple[Array, Array, Floats]:
    """An order in which rows that tie add the same floats, and both columns in that order."""
    is_even = weights.min() == weights.max()
    if is_classified:  # Each class has a sum of its own, and that is of weights.
        order, weights = (np.arange(len(target)), weights) if is_even else sort_floats(weights)
        return order, target.take(order), weights
    order, target = sort_floats(target)
    if is_even:
        return order, target, weights
    if not (is_new := target[1:] != target[:-1]).all():
        by_weight, _ = sort_floats(weights.take(order))
        keys = np.append(0, is_new.cumsum()).take(by_weight) << 32 | np.arange(len(order))
        order = order.take(by_weight).take(np.sort(keys) & (1 << 32) - 1)
    return order, target, weights.take(order)


def moved(table: RankedTable, numbers: Array, threads: int) -> RankedTable:
    """Just these rows, in this order, so that a node reads each column from start to end."""
    by_row = {name: each for name, each in table._asdict().items() if name != "features"}
    rooms = {
        name: np.empty((*each.shape[:-1], len(numbers) * (each.shape[-1] > 0)), each.dtype)
        for name, each in by_row.items()
    }
    pairs = [
        pair
        for name, each in by_row.items()
        if each.size
        for pair in zip(np.atleast_2d(each), np.atleast_2d(rooms[name]), strict=True)
    ]
    list(threaded_map(lambda pair: gathered(pair[0], numbers, pair[1]), pairs, threads))
    return table._replace(**{name: read_only(room) for name, room in rooms.items()})
