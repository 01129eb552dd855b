"""Score a forest on its own training rows, each by the trees whose sample missed it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from pureforest.errors import DataError, SettingsError
from pureforest.evaluation.class_sums import blocks
from pureforest.evaluation.matrices import matrix_of
from pureforest.evaluation.reports import Report
from pureforest.evaluation.scoring import report_from
from pureforest.pipeline import verb
from pureforest.prediction.routing import leaves_of
from pureforest.progress import progress_bar
from pureforest.records.cells import Cells
from pureforest.records.dataset import Dataset
from pureforest.records.estimates import combined, node_estimates
from pureforest.records.models import Forest, Model, Tree, trees_of
from pureforest.records.schema import Schema
from pureforest.records.weighting import sampled_weights
from pureforest.runtime.arrays import Array, Floats, Ints
from pureforest.runtime.threads import thread_count, threaded_map
from pureforest.tables.matching.conforming import dataset_under
from pureforest.tables.matching.rows import encode_rows

_ROWS_WORTH_A_THREAD = 5_000
# Each block of rows draws every tree's sample again, so blocks are large.
_MOST_TOTALS = 2_000_000


@verb
def out_of_bag(forest: Model, /, data: Dataset | Any, *, progress: bool = True) -> Report:
    """A `Report` in which each training row is judged only by the trees that did not draw it.

    `data` must be what the forest was grown on: the same rows in the same order, with the same
    `weights`, `groups` and `order`. Rows that every tree drew are left out, so with few trees
    `n_rows` is less than `len(data)`.

    >>> import pureforest as pf
    >>> data = pf.dataset({"x": [0, 1] * 20, "y": ["a", "b"] * 20})
    >>> pf.out_of_bag(pf.build_forest(data, trees=20), data).accuracy
    1.0
    """
    trees, schema = trees_of(forest, "out_of_bag"), forest.schema
    data = _training_data(schema, _fingerprint(trees), data)
    estimates = _estimates(Forest(trees), data, progress)
    return report_from(forest, schema.classes, data.target, data.weights, estimates)


def _estimates(forest: Forest, data: Dataset, progress: bool) -> Iterator[tuple[Ints, Floats]]:
    """In blocks: the rows that some tree missed, and the mean of those trees' estimates."""
    schema, size, width = forest.schema, len(data), len(forest.schema.classes) or 1
    matrix = matrix_of(encode_rows(schema, data, forest.asked), forest.asked, np.arange(size))
    cells, parts = Cells(size, len(schema.features), matrix), blocks(size, width, _MOST_TOTALS)
    threads, n_judged = thread_count() if size >= _ROWS_WORTH_A_THREAD else 1, 0
    with progress_bar("Scoring out of bag", len(forest.trees) * len(parts), progress) as advance:
        for part in parts:
            vote, voters = partial(_votes, data, cells, part), np.zeros(part.stop - part.start)
            totals = np.zeros((len(voters), width))
            for rows, share, votes in threaded_map(vote, forest.trees, threads, ahead=2):
                totals[rows] += votes * share[:, None]
                voters[rows] += share
                advance(1)
            judged = np.flatnonzero(voters)
            n_judged += len(judged)
            yield part.start + judged, combined(forest, totals[judged], voters[judged, None])
    if not n_judged:
        raise DataError("Every tree drew every row, so none is out of bag. Grow more trees.")


def _votes(data: Dataset, cells: Cells, part: slice, tree: Tree) -> tuple[Ints, Floats, Array]:
    """The rows of a part that a tree missed, the share of each that it did, and its estimates."""
    drawn, weights = sampled_weights(data, tree.settings)[part], data.weights[part]
    missed = (drawn == 0) * 1.0
    if tree.settings and tree.settings.sample and tree.settings.sample.unit == "case":
        # Each draw from a count takes one of the rows that it stands for.
        is_count = data.cases.are_counted & (weights > 1)
        missed[is_count] = (1 - 1 / weights[is_count]) ** drawn[is_count]
    rows, leaves = np.flatnonzero(missed * weights), leaves_of(tree, cells.part(part), threads=1)
    return rows, missed[rows], node_estimates(tree, leaves[rows])


def _fingerprint(trees: Sequence[Tree]) -> str:
    """The fingerprint of the one table that all the trees drew their samples from."""
    samples = [tree.settings.sample for tree in trees if tree.settings and tree.settings.sample]
    if len(samples) < len(trees):
        raise SettingsError(
            "out_of_bag needs trees from build_forest, which record the rows that they drew. "
            "Use evaluate on held-out rows, or cross_validate."
        )
    if len({sample.data for sample in samples}) > 1:
        raise DataError(
            "The trees of this forest were grown on different data, so it has no one set of "
            "out-of-bag rows. Use evaluate on held-out rows."
        )
    return samples[0].data


def _training_data(schema: Schema, fingerprint: str, data: Dataset | Any) -> Dataset:
    """`data` under the forest's own schema, once it is known to be the training data."""
    if isinstance(data, Dataset) and data.fingerprint == fingerprint:
        return data
    encoded = dataset_under(schema, data)
    if encoded.fingerprint != fingerprint:
        raise DataError(
            "This is not the data that the forest was grown on: out_of_bag needs the same rows, "
            "in the same order, and with the same weights=, groups= and order=. Pass the Dataset "
            "that it was grown on. For other rows, use evaluate."
        )
    return encoded
