"""Made-up rows, labelled by a teacher, from which a small table's tree learns as from a large one.

A made-up row mixes the cells of a real row with those of a near neighbour, as in Buciluǎ, Caruana
and Niculescu-Mizil's MUNGE. Its cells are values that the table has, so it needs no new ranks.
"""

import numpy as np
from attrs import evolve, frozen

from pureforest.recipes.lessons import Lesson
from pureforest.records.columns import Columns
from pureforest.records.dataset import Dataset
from pureforest.runtime.arrays import Array, Floats, Ints, positive

_ROWS_PER_REAL, _MOST_ROWS, _MOST_CELLS = 20, 8000, 1_000_000
_NEIGHBOURS, _BLOCK = 4, 2000
_STEPS = 15  # Distances are in whole steps, which add up exactly in any order.
_MOST_CATEGORIES_APART = 16
# A made-up row's weight, to be shared between two classes; and how far all may outweigh the real.
_WHOLE_ROW, _MOST_WEIGHT = 16, 4
_REACH = 1.0  # How far a cell may lie beyond its parents', against their distance.


@frozen(eq=False)
class MadeUp:
    """Made-up rows, the two real `parents` of each, and a random number from 0 to 1 for each."""

    columns: Columns
    parents: Ints
    luck: Floats


def made_up_rows(data: Dataset, seed: int) -> MadeUp:
    """Rows near those of a table whose rows all have weight."""
    random = np.random.RandomState(np.random.PCG64(seed))
    size = min(_ROWS_PER_REAL * len(data), _MOST_ROWS, _MOST_CELLS // len(data.columns) + 1)
    below = np.cumsum(data.weights)
    first = below.searchsorted((np.arange(size) + 0.5) / size * below[-1])
    near = _neighbours(data, random)
    second = near[first, random.randint(near.shape[1], size=size)]
    pools = [pool.take(first, axis=1) for pool in data.columns.pools]
    for position, feature in enumerate(data.schema.features):
        ranks, missing = data.columns.ranks(position), len(data.columns.levels(position))
        one, other = ranks[first].astype(np.int64), ranks[second].astype(np.int64)
        along = random.uniform(-_REACH, 1 + _REACH, size)
        mixed = np.where(along < 0.5, one, other)
        if feature.kind != "category":
            between = np.rint(one + along * (other - one)).clip(0, max(missing - 1, 0))
            mixed = np.where(np.maximum(one, other) < missing, between, mixed)
        pools[data.columns.pool[position]][data.columns.slot[position]] = mixed
    columns = evolve(data.columns, pools=pools)
    return MadeUp(columns, np.array([first, second]), random.random_sample(size))


def _neighbours(data: Dataset, random: np.random.RandomState) -> Ints:
    """Each row's nearest others. To save time, they are sought within random blocks of rows."""
    points = as_points(data, data.columns, _STEPS)
    blocks = np.array_split(random.permutation(len(data)), -(-len(data) // _BLOCK))
    count = min(_NEIGHBOURS, len(blocks[-1]) - 1)
    near = np.empty((len(data), count), np.int64)
    for block in blocks:
        own = points[block]
        keys = ((own * own).sum(axis=1) - 2 * own @ own.T) * len(block) + np.arange(len(block))
        np.fill_diagonal(keys, np.inf)
        keys.partition(count - 1)
        near[block] = block[np.sort(keys[:, :count]).astype(np.int64) % len(block)]
    return near


def as_points(data: Dataset, columns: Columns, steps: int) -> Floats:
    """Rows with the levels of `data`, in a space where an ordered feature spans so many whole
    `steps`, and two categories differ by about half as much."""
    axes: list[Array] = [np.zeros(columns.pools[0].shape[1])]
    for position, feature in enumerate(data.schema.features):
        ranks, missing = columns.ranks(position), len(columns.levels(position))
        if feature.kind != "category":
            counts = np.bincount(data.columns.ranks(position), minlength=missing + 1)[:missing]
            middles = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
            axes.append(np.rint(np.append(middles, 0.5) * steps)[ranks])
        elif missing <= _MOST_CATEGORIES_APART:
            axes += [(ranks == each) * np.uint8(steps // 3) for each in range(missing)]
    return np.array(axes, np.float64).T


def end_to_end(first: Columns, second: Columns) -> Columns:
    """The rows of two tables that have the same levels."""
    return evolve(first, pools=map(np.hstack, zip(first.pools, second.pools, strict=True)))


def taught(lesson: Lesson, rows: MadeUp, estimates: Floats) -> Lesson:
    """The lesson's rows that have weight, and then the made-up rows that come from those alone.

    A made-up row comes once with its likeliest class, and once with another, drawn by share.
    """
    data, weights = lesson.data, lesson.weights
    real, own = positive(weights), np.flatnonzero((weights[rows.parents] > 0).all(axis=0))
    scale = max(len(own) / len(real) / _MOST_WEIGHT, 1) * _WHOLE_ROW / weights[real].mean()
    target, amounts = estimates[own, 0], np.full(len(own), float(_WHOLE_ROW))
    if data.schema.classes:
        shares = estimates[own]
        likeliest = shares.argmax(axis=1)
        shares[np.arange(len(own)), likeliest] = 0
        below = shares.cumsum(axis=1)
        other = (below > (rows.luck[own] * below[:, -1])[:, None]).argmax(axis=1)
        rest = np.rint(below[:, -1] * _WHOLE_ROW)
        own, target, amounts = (
            np.tile(own, 2),
            np.append(likeliest, other),
            np.append(amounts - rest, rest),
        )
        own, target, amounts = own[amounts > 0], target[amounts > 0], amounts[amounts > 0]
    columns = end_to_end(data.columns, rows.columns)
    pools = [pool.take(np.append(real, len(data) + own), axis=1) for pool in columns.pools]
    assert data.groups is not None
    both = Dataset(
        data.schema,
        evolve(data.columns, pools=pools),
        np.append(data.target[real], target).astype(data.target.dtype),
        np.append(np.ceil(weights[real] * scale), amounts),
        groups=data.groups[np.append(real, rows.parents[0, own])],  # They add no cases.
    )
    return Lesson(both, both.weights, len(real), both.weights.sum() / len(real))
