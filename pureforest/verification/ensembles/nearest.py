"""Ever nearer rows that get a wanted answer from an ensemble.

Each feature becomes one more tree, whose leaves are its cells and whose values are less the cost of
moving there. The search first lowers what is counted in a `Cost`, and then the distance.
"""

from collections.abc import Callable, Iterator, Sequence
from math import inf

import numpy as np
from attrs import evolve

from pureforest.regions.algebra import Region
from pureforest.runtime.arrays import Floats, Ints
from pureforest.verification.clock import Clock
from pureforest.verification.ensembles.boxes import Boxes, listed_boxes
from pureforest.verification.ensembles.grid import Grid
from pureforest.verification.ensembles.search import Search
from pureforest.verification.ensembles.sums import Sum
from pureforest.verification.moves import Cost, Move, Mover, Moves

# Distances are told apart to one part in this many.
_RESOLUTION = 2.0**36


def nearer_rows(
    grid: Grid,
    goals: Sequence[Sequence[Sum]],
    mover: Mover,
    is_wanted: Callable[[Moves], bool],
    clock: Clock,
) -> Iterator[Moves]:
    """Rows that reach the sums of any of the goals and are wanted. The last is the nearest."""
    boxes, moves, box = _options(grid, mover, clock)
    costs = np.array([move.cost if move else Cost() for _, move in moves], np.float64)
    counts = costs[:, :3] @ (len(mover.model.asked) + 1.0) ** np.array([2, 1, 0])
    distances, best = np.minimum(costs[:, 3], 1e300), np.empty(0, np.int64)
    clock.portion = 0.5 / max(len(goals), 1)

    def lowering(prices: Floats, kept: list[Sum]) -> Iterator[Moves]:
        nonlocal best
        for goal in goals:
            total = _at_most(boxes, prices, prices[best].sum() - 1 if len(best) else inf)
            search = Search(grid, box, [total, *kept, *goal], clock)
            for witness in search.witnesses():
                picked = witness.leaves[0]
                if -prices[picked].sum() < total.level:  # Another stack has done better meanwhile.
                    continue
                found = {name: move for name, move in map(moves.__getitem__, picked) if move}
                if not is_wanted(found):
                    search.reject(witness)
                    continue
                best, total = picked, evolve(total, level=1 - prices[picked].sum())
                search.improve_on(witness, [total, *kept, *goal])
                yield found

    yield from lowering(counts, [])
    # Each pass tells distances apart more finely, as a part of the least so far.
    scale = inf
    while 0 < distances[best].sum() < scale / 1024:
        scale = distances[best].sum()
        prices = np.floor(np.minimum(distances / scale, 2) * _RESOLUTION)
        yield from lowering(prices, [_at_most(boxes, counts, counts[best].sum())])


def _at_most(boxes: Boxes, prices: Floats, most: float) -> Sum:
    return Sum(((boxes, -prices),), quantum=1.0, level=-most)


def _options(
    grid: Grid, mover: Mover, clock: Clock
) -> tuple[Boxes, list[tuple[str, Move | None]], Ints]:
    """The cells that each feature may be in, the move to each, and the box that the fixed allow."""
    trees, moves, pinned = [], list[tuple[str, Move | None]](), []
    for name in (mover.model.schema.names[each] for each in mover.model.asked):
        clock.check()
        scale = grid.scales[name]
        pieces = enumerate(map(scale.piece, range(len(scale))))
        by_index = {at: each for at, each in pieces if mover.is_in(each) or mover.can_move(each)}
        trees.append(list(map(scale.piece_sides, by_index)))
        allowed = list(by_index.values())
        moves += [(name, None if mover.is_in(each) else mover.move(each)) for each in allowed]
        pinned += allowed * (name in mover.fixed)
    boxes = listed_boxes(trees)
    boxes.leaves["key"] = 0
    return boxes, moves, grid.box(Region(pinned))
