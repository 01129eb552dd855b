"""The nearest row that gets another answer.

Going down a single tree only narrows a region, so the cost of moving a row into it only grows. The
search there always follows the cheapest node, and the first wanted leaf it meets is the best.
"""

from collections.abc import Collection, Mapping
from heapq import heappop, heappush
from math import inf
from typing import Any

import numpy as np

from pureforest.errors import PureforestError, SettingsError, warn
from pureforest.pipeline import verb
from pureforest.prediction.batches import predicted
from pureforest.records.cells import Cells
from pureforest.records.models import Model, Tree, derived, kept_table, trees_of
from pureforest.records.pooling import families
from pureforest.records.schema import Feature, Schema
from pureforest.regions.algebra import child_conditions
from pureforest.regions.conditions import Condition, Interval
from pureforest.runtime.arrays import Array, Flags
from pureforest.tables.matching.layouts import places_in
from pureforest.tables.matching.rows import encode_row, row_values
from pureforest.verification.clock import Clock, OutOfTimeError, timed
from pureforest.verification.ensembles.boxes import laid_out
from pureforest.verification.ensembles.nearest import nearer_rows
from pureforest.verification.ensembles.sums import Totals
from pureforest.verification.moves import Cost, Mover, Moves, total_cost
from pureforest.verification.outcomes import predictions
from pureforest.verification.where import (
    Between,
    condition_on,
    encoder,
    is_collection,
    was_left_out,
)

# Positions of classes, or an interval of numbers.
_Wanted = list[int] | Interval


class SearchTimeoutError(PureforestError, TimeoutError):
    """Time ran out before there was any answer to give."""


@verb
def counterfactual(
    model: Model,
    /,
    row: Any,
    *,
    want: Any,
    fixed: Collection[str] | str = (),
    timeout: float | None = 60,
    threads: int | None = None,
) -> dict[str, Any] | None:
    """The nearest row that gets the wanted answer, or `None` if there is none.

    `want` is a class or a set of classes; for regression, a `Between` or a `(low, high)` pair.
    The features named in `fixed` keep their values. Nearest means the fewest changed features,
    then the least change in all, each measured against its feature's range in training. A new value
    has no more decimals than its column. If an ensemble needs more than `timeout` seconds, the
    nearest row so far comes with a `DataWarning`; with none so far, that is a `TimeoutError`.

    >>> import pureforest as pf
    >>> tree = pf.build(pf.dataset({"debt": [10, 31], "loan": ["yes", "no"]}))
    >>> pf.counterfactual(tree, {"debt": 28}, want="yes")
    {'debt': 20.0}
    >>> pf.counterfactual(tree, {"debt": 28}, want="yes", fixed=["debt"]) is None
    True
    """
    trees_of(model, "counterfactual")
    schema, names = model.schema, [fixed] if isinstance(fixed, str) else fixed or ()
    kept = frozenset(schema.feature(name).name for name in names if not was_left_out(schema, name))
    wanted, mover = _wanted(schema, want), Mover(model, encode_row(schema, row, model.asked), kept)
    if isinstance(model, Tree):
        moves = _in_tree(model, mover, wanted)
    else:
        with timed("Searching", timeout, threads) as clock, np.errstate(all="ignore"):
            moves = _in_ensemble(mover, wanted, clock)
    if moves is None:
        return None
    given = dict(row) if isinstance(row, Mapping) else row_values(schema, row)
    keys = list(given)  # They need not be text: pandas also has numbers and tuples for names.
    places = places_in(schema, keys, len(keys))
    return given | {keys[places[name]]: move.value for name, move in moves.items()}


def _wanted(schema: Schema, want: Any) -> _Wanted:
    if schema.classes:
        labels = want if is_collection(want) else [want]
        if not len(labels):
            raise SettingsError("want must name at least one class.")
        return sorted({schema.class_position(label) for label in labels})
    if isinstance(want, tuple | list) and len(want) == 2:
        want = Between(*want)
    interval = condition_on(Feature(schema.target), want)
    if not (isinstance(interval, Interval) and interval.has_values):
        raise SettingsError(f"For regression, want is Between(low, high); got {want!r}.")
    return interval


def _among(wanted: _Wanted, values: Array) -> Flags:
    if isinstance(wanted, Interval):
        return (wanted.ends[0] <= values) & (values <= wanted.ends[1])
    return values == wanted[0] if len(wanted) == 1 else np.isin(values, wanted)


def _in_tree(tree: Tree, mover: Mover, wanted: _Wanted) -> Moves | None:
    table, promising = kept_table(tree), _among(wanted, predictions(tree))
    for branches, children, starts in families(table):
        promising[branches] = np.logical_or.reduceat(promising[children], starts)
    # An entry is a cost, a node, the conditions on the way to it, and the moves that meet them.
    waiting: list[tuple[Cost, int, dict[str, Condition], Moves]]
    waiting = [(Cost(), 0, {}, {})] if promising[0] else []
    while waiting:
        cost, node, path, moves = heappop(waiting)
        if table.is_leaf[node]:
            return moves
        steps = child_conditions(tree.schema, table, node, path)
        for child, step in enumerate(steps, table.first_child.item(node)):
            if not promising[child]:
                continue
            name = step.feature.name
            if mover.is_in(step):
                heappush(waiting, (cost, child, {**path, name: step}, moves))
            elif mover.can_move(step):
                needed = {**moves, name: mover.move(step)}
                heappush(waiting, (total_cost(needed), child, {**path, name: step}, needed))
    return None


def _in_ensemble(mover: Mover, wanted: _Wanted, clock: Clock) -> Moves | None:
    model, schema = mover.model, mover.model.schema

    def is_wanted(moves: Moves) -> bool:
        cells = np.array([mover.cells], np.float64)
        for name, move in moves.items():
            cells[0, schema.positions[name]] = encoder(schema.feature(name))(move.value)
        return bool(_among(wanted, predicted(model, Cells(1, len(mover.cells), cells)))[0])

    clock.warm_up(is_wanted, {})
    if (is_there := is_wanted({})) or not model.asked:
        return {} if is_there else None
    grid, boxes = derived(model, laid_out)
    totals, nearest = Totals(model, boxes), None
    if isinstance(wanted, Interval):
        ends = zip((1, -1), wanted.ends, strict=True)
        goals = [
            [s for sign, end in ends if end != -sign * inf for s in totals.reaching(0, sign, end)]
        ]
    else:
        goals = list(map(totals.choosing, wanted))
    try:
        for found in nearer_rows(grid, goals, mover, is_wanted, clock):
            nearest = found
    except OutOfTimeError:
        advice = "Allow a longer timeout, or fix more features."
        if nearest is None:
            raise SearchTimeoutError(
                f"Time ran out before any row with the wanted answer was found. {advice}"
            ) from None
        warn(
            f"This row gets the wanted answer, but time ran out before it was shown to be the "
            f"nearest. {advice}"
        )
    return nearest
