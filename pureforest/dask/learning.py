"""One readable tree from a table of any size: questions from a sample, evidence from all of it."""

from collections.abc import Sequence
from functools import partial
from math import sqrt
from typing import Any, NamedTuple, Unpack

import dask
import numpy as np
from attrs import evolve

from pureforest import recipes
from pureforest.dask.counting import Counted, counted
from pureforest.dask.labelled import LabelledTable, column_position
from pureforest.dask.partitions import errors_in, for_each, partitions_of, require_frame
from pureforest.dask.sampling import Strata, even_sample, first_rows
from pureforest.dask.schemas import FractionsError, checked_reading, joined, pilot_size, settled
from pureforest.dask.surveying import surveyed, whole_schema
from pureforest.errors import DataError, whole_number
from pureforest.growing.monotonicity import put_in_order
from pureforest.growing.training_data import forced_branches, prepare
from pureforest.pipeline import verb
from pureforest.recipes.lessons import tame_range
from pureforest.recipes.smoothing import smoothed
from pureforest.records.dataset import Dataset
from pureforest.records.models import Tree
from pureforest.records.options import Growth, settings_for
from pureforest.records.schema import Range, Schema, Task
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable, node_weights
from pureforest.records.values import Label
from pureforest.runtime.arrays import Flags, Floats, Ints
from pureforest.runtime.threads import thread_count
from pureforest.tables.containers.dispatch import table_of
from pureforest.tables.datasets import Names, dataset
from pureforest.tables.kinds.keys import encode_groups, encode_order
from pureforest.tables.matching.conforming import dataset_under

_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS = 10_000_000, 20_000, 500_000
_LIMITS = "min_samples_split", "min_samples_leaf", "min_cases"
_STANDARD_ERRORS = 3


@verb
def learn(
    table: Any,
    /,
    *,
    target: str | None = None,
    weights: str | None = None,
    groups: str | None = None,
    order: str | None = None,
    categorical: Names = None,
    numeric: Names = None,
    ignore: Names = None,
    task: Task | None = None,
    positive: Label | None = None,
    sample: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **options: Unpack[Growth],
) -> Tree:
    """`learn` the questions from about `sample` rows, and count every row into them.

    The other keywords are those of `dataset` and `learn`. The sample favours rare classes, and by
    default has 10 million cells, in 20,000 to 500,000 rows. A table no larger gives the tree that
    it does in memory. The work runs now, here and on Dask's current scheduler.
    """
    require_frame(table)
    reading = checked_reading(
        table,
        {"target": target, "weights": weights, "groups": groups, "order": order},
        {"categorical": categorical, "numeric": numeric, "ignore": ignore, "task": task},
    )
    seed, threads = whole_number("seed", seed), thread_count(threads)
    if sample is None:
        sample = int(
            np.clip(_SAMPLE_CELLS // len(table.columns), _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS)
        )
    size = whole_number("sample", sample, least=1)
    learner = partial(recipes.learn, seed=seed, threads=threads, progress=progress)
    parts, starts = partitions_of(table), first_rows(table)
    if (n_rows := int(starts[-1])) <= size:
        rows = even_sample(parts, starts, n_rows, seed)
        return learner(dataset(rows, **reading, positive=positive), **options)

    pilot = even_sample(parts, starts, pilot_size(table), seed)
    draw = partial(_drawn, parts, starts, pilot, positive, size, seed)
    try:
        drawn = draw(reading)
    except FractionsError:  # The pilot missed them.
        drawn = draw(reading | {"task": "regression"})
    data = drawn.data
    given = settings_for(data.schema, options)
    limits = _for_the_sample(given, float(data.weights.sum()), drawn.heaviest, drawn.are_whole)
    tree = learner(data, **{**options, **limits})
    whole = LabelledTable(table, data.schema, tree.asked, weights)
    return _recounted(tree, whole, data, given, drawn.tame)


class _Drawn(NamedTuple):
    """A sample under the whole table's schema."""

    data: Dataset
    heaviest: float  # The most weight that a row was given for those left out.
    are_whole: bool  # The table's own weights.
    tame: Range | None  # Where a regression's targets lie, unless they are wild.


def _drawn(
    parts: Sequence[Any],
    starts: Ints,
    pilot: Any,
    positive: Label | None,
    size: int,
    seed: int,
    reading: dict[str, Any],
) -> _Drawn:
    """Draw the sample and survey the partitions, in one read."""
    with errors_in("a sample of the rows"):
        first, for_partitions, labelling = settled(reading, pilot)
    strata = Strata.planned(first.schema, reading["weights"], pilot, int(starts[-1]), size)
    surveys = for_each(partial(surveyed, first, for_partitions), parts)
    agreeing = dask.delayed(partial(whole_schema, first, labelling | {"positive": positive}))
    (schema, are_whole), *drawn = dask.compute(
        agreeing(surveys), *strata.drawn(parts, starts, seed)
    )
    data = _sample(schema, [each for each in drawn if each is not None], reading)
    tame = None if schema.classes else tame_range(strata.numbers(pilot))
    return _Drawn(data, max((strata.thresholds or {}).values(), default=0), are_whole, tame)


def _sample(
    schema: Schema, drawn: Sequence[tuple[Any, Floats]], reading: dict[str, Any]
) -> Dataset:
    frames, weights = zip(*drawn, strict=True)
    if not len(rows := joined(frames)):
        raise DataError("No row with any weight was drawn. Check the weights, or raise sample=.")
    data = evolve(dataset_under(schema, rows), weights=np.concatenate(weights))
    keys: dict[str, Any] = {}
    for option, encode in (("groups", encode_groups), ("order", encode_order)):
        if (position := column_position(rows, option, reading[option])) is not None:
            name = str(rows.columns[position])
            keys[option] = encode(name, table_of(rows).column(position, name))
    return evolve(data, **keys)


def _least_weights(settings: Settings, total: float, are_whole: bool) -> dict[str, float]:
    """The size limits that are in force, as weights. Rows of fractional weight are not among them:
    a node has at least as many of those as its sample does."""
    limits = {name: getattr(settings, name) for name in _LIMITS}
    least = {name: x for name, x in limits.items() if are_whole and x > 1 + (name == _LIMITS[0])}
    return least | {name: x * total for name, x in limits.items() if 0 < x < 1}


def _for_the_sample(
    settings: Settings, total: float, heaviest: float, are_whole: bool
) -> dict[str, Any]:
    """The size limits as shares, with a margin for the luck of the draw."""
    return {
        name: min((least + _STANDARD_ERRORS * sqrt(least * heaviest)) / total, 1 - 2**-20)
        for name, least in _least_weights(settings, total, are_whole).items()
    }


def _recounted(
    tree: Tree, rows: LabelledTable, sample: Dataset, given: Settings, tame: Range | None
) -> Tree:
    """The tree with every row's evidence, and estimates that are smoothed by one row's weight."""
    schema, counts = rows.schema, counted([tree], rows)
    assert tree.settings is not None
    limits = {name: getattr(given, name) for name in _LIMITS}
    settings = evolve(tree.settings, row_weight=counts.row_weight, **limits)
    table = tamed = counts.tables[0]
    if tame and not tame[0] <= counts.extremes[0] <= counts.extremes[1] <= tame[1]:
        tamed = counted([tree], rows, tame).tables[0]
    plain = Settings(settings.criterion)
    training = prepare(sample, plain, sample.weights, 1)
    (estimates,) = smoothed(tamed, training, plain, np.array([counts.mean_weight]))
    table = evolve(table, estimates=estimates)
    kept = _within_limits(table, settings, counts, bool(schema.classes))
    if (forced := forced_branches(sample, given, table)) is not None:
        kept |= forced
    for node in range(1, len(table)):
        kept[node] &= kept[table.parent[node]]
    table = put_in_order(schema, settings, table.pruned(kept))
    decision = settings.decision(schema.classes, table.summary[0])
    return Tree.from_table(schema, table, settings, decision)


def _within_limits(
    table: NodeTable, settings: Settings, counts: Counted, classified: bool
) -> Flags:
    """The branches that keep to the size limits on all the rows."""
    least = dict.fromkeys(_LIMITS, 0.0) | _least_weights(settings, counts.weight, counts.are_whole)
    weights, parents = node_weights(table.summary, classified), table.parent[1:]

    def children_with(name: str) -> Any:
        return np.bincount(parents, weights[1:] >= least[name], len(table))

    kept: Flags = (children_with("min_cases") >= 2) & (weights >= least["min_samples_split"])
    kept &= children_with("min_samples_leaf") == table.arity
    return kept
