"""A dataset as the engine sees it: what all the trees grown on the same rows have in common."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress, pairwise
from math import inf
from typing import NamedTuple

import numpy as np
from attrs import frozen

from pureforest.errors import SettingsError
from pureforest.growing.grafting import (
    questions_under,
    reachable_nodes,
    restricted,
    shared_branches,
    stump,
)
from pureforest.kernels.growth.penalties import MOST_UNGUARDED_LEVELS
from pureforest.kernels.growth.structures import FEATURE, MULTIWAY, ONE_VS_REST, ORDERED, SUBSET
from pureforest.kernels.ranking import Ranked, rank_type
from pureforest.prediction.routing import leaves_of
from pureforest.records.cases import Cases, are_whole
from pureforest.records.cells import Cells
from pureforest.records.columns import Columns, gather_columns
from pureforest.records.criteria import check_target
from pureforest.records.dataset import Dataset
from pureforest.records.decisions import Costs
from pureforest.records.models import Tree
from pureforest.records.options import StartedSettings
from pureforest.records.questions import Question
from pureforest.records.schema import Kind, Range, Schema, as_trained
from pureforest.records.settings import Settings
from pureforest.records.table import NodeTable
from pureforest.records.weighting import class_factors, grown_decision
from pureforest.runtime.arrays import Array, Flags, Floats, Ints, gathered, offsets, positive

_STYLES = {"subset": SUBSET, "one_vs_rest": ONE_VS_REST, "multiway": MULTIWAY}
_CACHE_BYTES = 1 << 21
_CASE_UNIT = 2.0**-30
_LEAST_FACTOR = 2.0**-50
_FEATURES_COPIED_PER_SEARCH = 8


class Start(NamedTuple):
    """The questions at the top of a tree, and the leaf of theirs at which each row ends."""

    table: NodeTable
    leaves: Array


@frozen(eq=False)
class TrainingData:
    """A level's value is in `tops` and `bottoms`, which differ where `max_bins` has merged some.

    A table too large for the cache is laid out `by_row`, or the engine `copies_rows` from it.
    `weights` are the whole table's, and `cases` are known only if the category guard needs them.
    """

    schema: Schema
    pools: tuple[Array, ...]
    by_row: bool
    copies_rows: bool
    level_start: Ints
    tops: Floats
    bottoms: Floats
    features: Array
    kinds: Array
    n_categories: Ints
    target: Array
    weights: Floats
    has_whole_weights: bool
    decision: Costs | None
    class_factors: Floats | None
    cases: Cases | None
    start: Start | None = None

    @cached_property
    def row_weight(self) -> float:
        return 1.0 if self.has_whole_weights else mean_row_weight(self.weights)

    def cases_per_row(self, weights: Floats, is_bootstrap: bool) -> Floats:
        """For the engine: nothing if each row is one case, and else sums that are exact."""
        if self.cases is None or self.cases.are_rows:
            return np.zeros(0)
        # A bootstrap sample repeats cases, which doubles the gain that luck brings.
        cases = self.cases.per_row(weights / 2 if is_bootstrap else weights)
        rounded: Floats = np.ceil(cases / _CASE_UNIT) * _CASE_UNIT
        return rounded


def mean_row_weight(weights: Floats) -> float:
    """The mean weight of a row, a whole weight counting as that many."""
    if are_whole(weights):
        return 1.0
    return float(np.sort(weights[weights > 0]).mean())  # In any order of the rows.


def steering_factors(data: Dataset, decision: Costs | None) -> Floats | None:
    """`class_factors`, none of them quite 0: rows whose mistakes cost nothing must be counted."""
    factors = class_factors(data, decision)
    if factors is None:
        return None
    return np.where(factors == 0, factors.max() * _LEAST_FACTOR, factors)


def prepare(
    data: Dataset, settings: Settings, row_weights: Floats, threads: int | None, searched: int = 0
) -> TrainingData:
    """Prepare the rows that have any weight. In a forest, a few features are `searched`."""
    decision = grown_decision(data, settings)
    factors, weights = steering_factors(data, decision), row_weights
    with np.errstate(over="ignore"):
        if factors is not None:
            weights = row_weights * factors
        total = weights.sum()
    if not 0 < total < np.inf:
        raise SettingsError(
            "With costs or class_weights applied, the rows' weights must add up to a finite number "
            "above 0. Give some mistake a cost, and rescale any that are extreme."
        )
    check_target(data.schema, settings.criterion, data.target)
    columns, bottoms = data.columns, data.columns.all_levels
    if settings.max_bins is not None:
        columns, bottoms = _binned(data, weights, settings.max_bins, threads)
    rows = None if np.count_nonzero(weights) == len(weights) else positive(weights)
    schema = as_trained(data.schema, _ranges(data, rows), _complete(data, rows))
    kinds = [each.kind for each in schema.features]
    n_categories = np.array([len(each.categories) for each in schema.features], np.int64)
    features = _features(schema, columns, kinds, settings)
    is_guarded = settings.guard_categories and any(
        features["n_levels"][features["style"] != ORDERED] > MOST_UNGUARDED_LEVELS
    )
    is_large = sum(pool.nbytes for pool in columns.pools) > _CACHE_BYTES
    # Copying rows would take every feature for the sake of a few. Whole rows stay in the cache too.
    sparing = 0 < searched * _FEATURES_COPIED_PER_SEARCH < len(columns)
    by_row = is_large and sparing and len(data) > _FEATURES_COPIED_PER_SEARCH * len(columns)
    return TrainingData(
        schema=schema,
        pools=tuple(np.ascontiguousarray(pool.T) if by_row else pool for pool in columns.pools),
        by_row=by_row,
        copies_rows=is_large and not sparing,
        level_start=columns.level_start,
        tops=columns.all_levels,
        bottoms=bottoms,
        features=features,
        kinds=np.array(kinds, str),
        n_categories=n_categories,
        target=data.target,
        weights=data.weights,
        has_whole_weights=are_whole(data.weights),
        decision=decision,
        class_factors=factors,
        cases=data.cases if is_guarded else None,
        start=_start(data, settings.start) if isinstance(settings, StartedSettings) else None,
    )


def forced_branches(data: Dataset, settings: Settings, table: NodeTable) -> Flags | None:
    """The branches of a table grown with these settings that ask the questions of any `start`."""
    if not isinstance(settings, StartedSettings):
        return None
    return shared_branches(_questions_of(data.schema, settings.start), table)


def _questions_of(schema: Schema, start: Question | Tree) -> NodeTable:
    table = questions_under(schema, start) if isinstance(start, Tree) else stump(schema, start)
    return restricted(table, reachable_nodes(schema, table))


def _start(data: Dataset, start: Question | Tree) -> Start:
    schema, table = data.schema, _questions_of(data.schema, start)
    top = Tree.from_table(schema, table, None)
    columns = {feature: data.columns.values(feature) for feature in top.asked}
    return Start(table, leaves_of(top, Cells(len(data), len(schema.features), columns)))


def _features(schema: Schema, columns: Columns, kinds: list[Kind], settings: Settings) -> Array:
    features = np.zeros(len(columns), FEATURE)
    features["pool"], features["slot"] = columns.pool, columns.slot
    features["n_levels"] = columns.n_levels
    features["style"] = ORDERED
    if "category" in kinds:
        unordered = np.array([kind == "category" for kind in kinds])
        features["style"][unordered] = _STYLES[settings.categories]
        features["member_start"] = offsets(features["n_levels"] * unordered)[:-1]
    for position, direction in directions(schema, settings):
        features["direction"][position] = direction
    return features


def directions(schema: Schema, settings: Settings) -> list[tuple[int, int]]:
    """Each monotone feature, and the way it moves the mean or the share of the second class."""
    sign = -1 if schema.classes and schema.positive == schema.classes[0] else 1
    return [(schema.positions[name], sign * direction) for name, direction in settings.monotone]


def _ranges(data: Dataset, rows: Ints | None) -> list[Range | None]:
    edges = pairwise(data.columns.level_start.tolist())
    return [
        None if feature.is_categorical else _finite_range(data.columns, position, *ends, rows)
        for position, (feature, ends) in enumerate(zip(data.schema.features, edges, strict=True))
    ]


def _complete(data: Dataset, rows: Ints | None) -> Iterator[str]:
    """The features that none of these rows lacks. A missing cell ranks past every level."""
    columns, tops = data.columns, np.empty(len(data.columns), np.int64)
    for at, pool in enumerate(columns.pools):
        if len(pool):
            tops[columns.pool == at] = (pool if rows is None else pool.take(rows, 1)).max(axis=1)
    return compress(data.schema.names, (tops < columns.n_levels).tolist())


def _finite_range(
    columns: Columns, feature: int, start: int, stop: int, rows: Ints | None
) -> Range | None:
    if start == stop:
        return None
    level = columns.all_levels.item
    least, most = level(start), level(stop - 1)
    if rows is None and -inf < least <= most < inf:
        return least, most
    first, last = start + (least == -inf), stop - 1 - (most == inf)
    if rows is not None:
        ranks = columns.ranks(feature).take(rows)
        if ranks.min() < first - start or ranks.max() > last - start:
            ranks = ranks[(ranks >= first - start) & (ranks <= last - start)]
        first, last = (start + int(ranks.min()), start + int(ranks.max())) if len(ranks) else (1, 0)
    return (level(first), level(last)) if first <= last else None


def _binned(
    data: Dataset, weights: Floats, max_bins: int, threads: int | None
) -> tuple[Columns, Floats]:
    """Merge the levels of each ordered feature into bins of about equal weight."""
    if not are_whole(weights):
        weights = np.ceil(weights / weights.max() * (2**52 // len(weights)))
    uniform = weights.min() == weights.max()
    bottoms = [data.columns.levels(feature) for feature in range(len(data.columns))]
    merged = [
        not feature.is_categorical and len(levels) > max_bins
        for feature, levels in zip(data.schema.features, bottoms, strict=True)
    ]
    if not any(merged):
        return data.columns, data.columns.all_levels

    def merge(feature: int) -> Ranked:
        ranks, levels = data.columns.ranks(feature), data.columns.levels(feature)
        if not merged[feature]:
            return ranks, levels
        if uniform and len(levels) == len(ranks):  # Each level is one row.
            last = np.ceil(_even_shares(len(levels), max_bins)).astype(np.int64) - 1
            first, has_gaps = np.append(0, last[:-1] + 1), False
        else:
            level_weights = np.bincount(ranks, None if uniform else weights, len(levels))
            first, last = _bin_ends(level_weights[: len(levels)], max_bins)
            has_gaps = len(level_weights) > len(levels) and len(first) > 0
        bottoms[feature] = levels[first]
        n_bins = max(len(first), 1) + has_gaps
        bins = np.arange(n_bins, dtype=rank_type(n_bins - 1))
        bin_of = bins.repeat(np.diff([0, *first[1:], len(levels), len(levels) + 1])[:n_bins])
        return gathered(bin_of, ranks, np.empty(len(ranks), bins.dtype)), levels[last]

    columns = gather_columns(merge, range(len(bottoms)), len(data), threads)
    return columns, np.concatenate(bottoms)


def _bin_ends(level_weights: Array, max_bins: int) -> tuple[Ints, Ints]:
    """The first and last level of each bin, among the levels that have any weight."""
    used = positive(level_weights)
    if len(used) <= max_bins:
        return used, used
    below = np.cumsum(level_weights[used])
    # A level that outweighs a whole bin counts as one bin, so that it does not use up several.
    fair = -(-below[-1] // max_bins)
    if level_weights.max() > fair:
        below = np.cumsum(np.minimum(level_weights[used], fair))
    last = np.unique(np.searchsorted(below, _even_shares(below[-1], max_bins)))
    return used[np.append(0, last[:-1] + 1)], used[last]


def _even_shares(total: float, bins: int) -> Floats:
    """The weight up to the end of each bin, were all equal."""
    shares: Floats = total * (np.arange(1, bins + 1) / bins)
    return shares
