"""Forests whose trees each grow on one partition's worth of rows."""

from functools import partial
from typing import Any, Unpack

import dask
import dask.dataframe
import numpy as np
from attrs import frozen
from toolz import concat, merge_with, valfilter

from pureforest import growing
from pureforest.dask.partitions import partitions_of, require_frame
from pureforest.dask.schemas import (
    Outline,
    Part,
    agreed_schema,
    checked_reading,
    encoded,
    joined,
    outline,
    pilot_size,
    settled,
)
from pureforest.errors import DataError, whole_number
from pureforest.growing.forests import MaxFeatures
from pureforest.pipeline import verb
from pureforest.records.models import Forest, Tree
from pureforest.records.options import Growth
from pureforest.records.schema import Schema, Task
from pureforest.records.values import Label
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.datasets import Names
from pureforest.tables.matching.conforming import dataset_under
from pureforest.tables.roles import header_of

# The shuffle's own columns. While it lasts, the user's go by their positions.
_LOT, _PLACE = "lot", "place"


@frozen(eq=False)
class _Plan:
    schema: Schema
    trees: list[int]  # for each partition
    balance: dict[Label, float]  # the class weights that even out the whole table


@verb
def build_forest(
    table: Any,
    /,
    *,
    target: str | None = None,
    weights: str | None = None,
    groups: str | None = None,
    categorical: Names = None,
    numeric: Names = None,
    ignore: Names = None,
    task: Task | None = None,
    positive: Label | None = None,
    trees: int = 100,
    max_features: MaxFeatures = "auto",
    seed: int = 0,
    **options: Unpack[Growth],
) -> Forest:
    """Mix the rows across partitions, grow a share of the trees on each, and join them.

    The keywords are those of `dataset` and `build_forest`. No task holds more than about one
    partition, or one tree's share of the rows if that is more, so no tree sees more. The work runs
    now, on Dask's current scheduler. The rows of a group go to one partition.
    """
    require_frame(table)
    trees, seed = whole_number("trees", trees, least=1), whole_number("seed", seed)
    reading = checked_reading(
        table,
        {"target": target, "weights": weights, "groups": groups},
        {"categorical": categorical, "numeric": numeric, "ignore": ignore, "task": task},
    )
    lots = _drawn_lots(table, seed)
    pilot = _restored(lots.nsmallest(pilot_size(table), _LOT).compute(), table.columns, _PLACE)
    first, for_partitions, labelling = settled(reading, joined([pilot]))
    # Every partition is to grow a tree, or its rows would go unused.
    keys = list(map(str, header_of(table_of(pilot), None).find_all("groups", groups))) or _LOT
    mixed = lots.shuffle(keys, npartitions=min(lots.npartitions, trees)).to_delayed()
    frames = map(dask.delayed(partial(_restored, columns=table.columns, order=_LOT)), mixed)
    parts = list(map(dask.delayed(partial(encoded, reading=for_partitions)), frames))
    planner = partial(_plan, first, trees, labelling | {"positive": positive})
    plan = dask.delayed(planner)([dask.delayed(outline)(part) for part in parts])
    growth = {**options, "max_features": max_features, "threads": 1, "progress": False}
    shares = [
        dask.delayed(_grown)(part, plan, number, growth | {"seed": seed * len(parts) + number})
        for number, part in enumerate(parts)
    ]
    return Forest(concat(dask.compute(*shares)))


def _drawn_lots(table: Any, seed: int) -> Any:
    """The table with lots."""
    parts = partitions_of(table)
    drawn = [dask.delayed(_with_lots)(part, seed, number) for number, part in enumerate(parts)]
    with dask.config.set({"dataframe.convert-string": False}):
        meta = _with_lots(table._meta, seed, 0)
        return dask.dataframe.from_delayed(drawn, meta, verify_meta=False)


def _with_lots(rows: Any, seed: int, number: int) -> Any:
    """Give each row a random number, which picks its new partition and its place there."""
    lots = np.random.PCG64([seed, number]).random_raw(len(rows)).view(np.int64)
    places = (number << 40) + np.arange(len(rows), dtype=np.int64)
    numbered = rows.set_axis(list(map(str, range(rows.shape[1]))), axis=1).reset_index(drop=True)
    return numbered.assign(**{_LOT: lots, _PLACE: places})


def _restored(rows: Any, columns: Any, order: str) -> Any:
    own = rows.sort_values(order, ignore_index=True).drop(columns=[_LOT, _PLACE])
    return own.set_axis(columns, axis=1)


def _plan(
    pilot: Outline, trees: int, labelling: dict[str, Any], outlines: list[Outline | None]
) -> _Plan:
    growers = [number for number, each in enumerate(outlines) if each and each.has_weight]
    if not growers:
        raise DataError("Every weight is zero. Some row must have a weight above that.")
    shares = np.bincount(np.resize(growers, trees), minlength=len(outlines))
    present = list(filter(None, outlines))
    totals = valfilter(bool, merge_with(sum, [each.totals for each in present]))
    whole = sum(totals.values())
    balance = {label: float(whole / len(totals) / total) for label, total in totals.items()}
    return _Plan(agreed_schema([pilot, *present], labelling), shares.tolist(), balance)


def _grown(part: Part | None, plan: _Plan, number: int, growth: dict[str, Any]) -> tuple[Tree, ...]:
    if part is None or not plan.trees[number]:
        return ()
    agreed = dataset_under(plan.schema, part.data)
    if plan.balance and growth.get("class_weights") == "balanced":
        growth = growth | {"class_weights": plan.balance}
    return growing.build_forest(agreed, trees=plan.trees[number], **growth).trees
