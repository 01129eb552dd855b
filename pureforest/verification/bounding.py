"""The least and the greatest answer over a region."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import inf, nextafter
from typing import NamedTuple

import numpy as np

from pureforest.pipeline import verb
from pureforest.records.interest import required_class
from pureforest.records.models import Model, derived, trees_of
from pureforest.records.values import Label
from pureforest.regions.algebra import Region
from pureforest.runtime.arrays import Ints
from pureforest.verification.clock import Clock, OutOfTimeError, timed
from pureforest.verification.counterexamples import Row, answers
from pureforest.verification.ensembles.boxes import laid_out
from pureforest.verification.ensembles.grid import Grid
from pureforest.verification.ensembles.search import Search
from pureforest.verification.ensembles.sums import Totals
from pureforest.verification.spaces import space_of
from pureforest.verification.verdicts import Bounds
from pureforest.verification.where import Where, named_feature, region_where


@verb
def bounds(
    model: Model,
    /,
    *,
    where: Where | None = None,
    label: Label | None = None,
    timeout: float | None = 60,
    threads: int | None = None,
) -> Bounds:
    """The least and the greatest prediction, or share of `label`, of any row in `where`.

    `label` is by default the class of interest. If `timeout` seconds are not enough, the result is
    not `exact`: no row goes beyond it, but its rows are only the furthest that were found.

    >>> import pureforest as pf
    >>> step = pf.build({"x": [1, 3], "y": [-0.5, 0.5]})
    >>> found = pf.bounds(pf.Boosted(step.schema, base=10, trees=[step, step]))
    >>> found.low, found.high, found.high_row
    (9.0, 11.0, {'x': 3.0})
    """
    trees_of(model, "bounds")
    label = required_class(model.schema, label, "bounds")
    region = region_where(partial(named_feature, model.schema), where, model)
    with timed("Bounding", timeout, threads) as clock:
        return bounds_over(model, label, region, clock)


class Extreme(NamedTuple):
    """What no row goes beyond in one direction, and the furthest that a `row` has reached."""

    limit: float
    reached: float
    row: Row


def bounds_over(model: Model, label: Label | None, region: Region, clock: Clock) -> Bounds:
    low, high = furthest(model, label, region, (-1, 1), clock)
    reached = low.reached, high.reached
    exact = reached == (low.limit, high.limit)
    return Bounds(low.limit, high.limit, exact, label, reached, (low.row, high.row))


@np.errstate(all="ignore")
def furthest(
    model: Model, label: Label | None, region: Region, signs: Sequence[int], clock: Clock
) -> list[Extreme]:
    """The directions take turns, so that each has got somewhere when time runs out."""
    (grid, boxes), space = derived(model, laid_out), space_of(model.schema)
    column = 0 if label is None else model.schema.class_position(label)
    totals, box, clock.portion = Totals(model, boxes), grid.box(region), 1 / len(signs)
    searches = {sign: _further(grid, totals, box, column, sign, clock) for sign in signs}
    best = dict.fromkeys(signs, box)
    with suppress(OutOfTimeError):
        while searches:
            for sign, search in list(searches.items()):
                if (found := next(search, None)) is None:
                    del searches[sign]
                else:
                    best[sign] = found
    rows = [space.example(region & grid.region(each)) for each in best.values()]
    reached = answers(model, rows)[1][:, column].tolist()
    return [
        Extreme(_never_beyond(totals, box, column, sign) if sign in searches else own, own, row)
        for sign, own, row in zip(signs, reached, rows, strict=True)
    ]


def _further(
    grid: Grid, totals: Totals, box: Ints, column: int, sign: int, clock: Clock
) -> Iterator[Ints]:
    """After each round of the search, the box with the furthest answer so far in a direction."""
    best, reached = box, -sign * inf
    search = Search(grid, box, totals.reaching(column, sign, reached), clock)
    for witnesses in search.rounds():
        for witness in witnesses:
            leaves = totals.boxes.estimates[witness.leaves[0]]
            answer = totals.estimates(totals.added(leaves)[None]).item(0, column)
            if sign * answer > sign * reached or best is box:
                best, reached = witness.box, answer
                further = totals.reaching(column, sign, nextafter(reached, sign * inf))
                search.improve_on(witness, further)
            else:
                search.reject(witness)
        yield best


def _never_beyond(totals: Totals, box: Ints, column: int, sign: int) -> float:
    """The answer if each tree gave its furthest leaf in the box."""
    boxes = totals.boxes.take(totals.boxes.meeting(box))
    least, most = (
        totals.added(each.reduceat(boxes.estimates, boxes.tree_starts))
        for each in (np.minimum, np.maximum)
    )
    rising = totals.unit(column) > 0
    answer = totals.estimates(np.where(rising == (sign > 0), most, least)[None]).item(0, column)
    if totals.link == "identity":
        return answer
    # A link keeps the order of its margins only up to rounding.
    return min(answer * (1 + sign * 1e-12), 1.0 if totals.model.schema.classes else inf)
