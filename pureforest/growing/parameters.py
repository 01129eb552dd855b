"""Settings as the engine's plain numbers. A size limit counts rows, or below 1 is a share."""

import numpy as np

from pureforest.growing.training_data import TrainingData
from pureforest.kernels.growth.structures import ROWS, SIZE_COLUMNS, TIE, WEIGHT, Parameters
from pureforest.records.cases import are_whole
from pureforest.records.criteria import CRITERIA
from pureforest.records.settings import Settings
from pureforest.runtime.arrays import Floats, Ints

_ALL_WEIGHT = 2.0**60
_NO_DEPTH_LIMIT = 2**31
_NO_SIZES = np.zeros((SIZE_COLUMNS, 0), np.int64)


def sizes_for(data: TrainingData, settings: Settings, row_weights: Floats) -> tuple[Ints, float]:
    """Each row's `ROWS` and `WEIGHT`, unless its tally will do for both; and the total weight."""
    limits = _limits(settings)
    counts_rows = CRITERIA[settings.criterion].by_ratio or max(limits) >= 1
    if data.class_factors is None:
        tallies_will_do = not counts_rows or data.has_whole_weights
    else:
        tallies_will_do = not (counts_rows or any(limits))
    total = float(row_weights.sum())
    if tallies_will_do:
        return _NO_SIZES, total
    rows = row_weights if data.has_whole_weights else _times_drawn(row_weights, data.weights)
    sizes = np.rint([rows, row_weights / total * _ALL_WEIGHT]).astype(np.int64)
    return sizes, float(sizes[WEIGHT].sum())


def parameters_for(
    data: TrainingData, settings: Settings, weights: Floats, total_size: float
) -> Parameters:
    """`weights` include the class weights, and `total_size` is what `sizes_for` gave."""
    criterion, sample, limits = CRITERIA[settings.criterion], settings.sample, _limits(settings)
    is_whole = data.has_whole_weights if weights is data.weights else are_whole(weights)
    seed = np.random.SeedSequence([sample.seed, sample.position, 1]) if sample else None
    depth = _NO_DEPTH_LIMIT if settings.max_depth is None else settings.max_depth
    least = [each * (total_size if each < 1 else 1) * (1 - TIE) for each in limits]
    measures = [WEIGHT if 0 < each < 1 else ROWS for each in limits]
    return Parameters(
        impurity=criterion.impurity,
        is_regression=criterion.task == "regression",
        is_deviance=criterion.is_deviance,
        by_ratio=criterion.by_ratio,
        by_row=data.by_row,
        whole_counts=is_whole and criterion.task == "classification",
        unit_weights=is_whole and bool(weights.max() == 1),
        monotone=bool(settings.monotone),
        max_depth=min(depth, _NO_DEPTH_LIMIT),
        min_split=least[0],
        min_leaf=least[1],
        min_cases=least[2],
        split_measure=measures[0],
        leaf_measure=measures[1],
        cases_measure=measures[2],
        min_gain=-np.inf if settings.min_gain is None else float(settings.min_gain),
        guard_categories=data.cases is not None,
        max_features=sample.max_features if sample else 0,
        seed=int(seed.generate_state(1)[0]) if seed else 0,
    )


def _limits(settings: Settings) -> tuple[float, float, float]:
    """Any split has two rows, and one in each child: limits that ask no more are dropped."""
    split, leaf = settings.min_samples_split, settings.min_samples_leaf
    return 0.0 if 1 <= split <= 2 else split, 0.0 if leaf == 1 else leaf, settings.min_cases


def _times_drawn(drawn: Floats, weights: Floats) -> Floats:
    times: Floats = np.divide(drawn, weights, out=np.zeros(len(drawn)), where=drawn > 0)
    return times
