"""Grow a random forest, on this machine's threads or on an executor."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from math import ceil, log2, sqrt
from numbers import Integral
from typing import Any, Literal, Unpack

from attrs import evolve, frozen
from toolz import identity, partition_all

from pureforest.errors import SettingsError, check_choice, real_number, whole_number
from pureforest.growing.training_data import TrainingData, prepare
from pureforest.growing.trees import grow_on
from pureforest.pipeline import verb
from pureforest.progress import progress_bar, silent
from pureforest.records.cases import Cases
from pureforest.records.dataset import Dataset
from pureforest.records.models import Forest, Tree
from pureforest.records.options import Growth, settings_for
from pureforest.records.schema import Schema
from pureforest.records.settings import Sample, Settings
from pureforest.records.weighting import bootstrap
from pureforest.runtime.threads import thread_count, threaded_map
from pureforest.tables.datasets import dataset

MaxFeatures = int | float | Literal["auto", "sqrt", "log2"] | None

# An executor that cannot keep the table is sent it with every task, so its tasks are few.
_TASKS_PER_CORE = 4
# If a tree searches fewer cells at its root, threads would only queue for the interpreter.
_CELLS_WORTH_THREADS = 1500


@frozen(eq=False)
class _Job:
    """All that a tree needs besides its position."""

    training: TrainingData
    settings: Settings
    cases: Cases
    sample: Sample

    def grow(self, position: int, threads: int = 1) -> Tree:
        sample = evolve(self.sample, position=position)
        weights = bootstrap(self.training.weights, self.cases, sample)
        return grow_on(
            self.training, evolve(self.settings, sample=sample), weights, threads, silent
        )


@verb
def build_forest(
    data: Dataset | Any,
    /,
    *,
    trees: int = 100,
    max_features: MaxFeatures = "auto",
    seed: int = 0,
    executor: Executor | Any | None = None,
    threads: int | None = None,
    progress: bool = True,
    **options: Unpack[Growth],
) -> Forest:
    """Grow each of `trees` trees on its own bootstrap sample of the cases.

    Other options are `build`'s, with `guard_categories` on by default.

    Each node searches `max_features` random features: a count, a share, "sqrt", "log2", or `None`
    for all. "auto" is the square root for classification and a third for regression.

    `executor` is a `concurrent.futures.Executor` or a `distributed.Client`; without one, trees
    grow on `threads`. The forest follows from the data and `seed` alone.

    >>> table = {"x": [1, 2, 3, 4], "y": ["a", "a", "b", "b"]}
    >>> len((build_forest(table, trees=3) + build_forest(table, trees=2, seed=1)).trees)
    5
    """
    data = dataset(data)
    positions = range(whole_number("trees", trees, least=1))
    settings = settings_for(data.schema, Growth(guard_categories=True) | options)
    drawn = _features_drawn(data.schema, max_features)
    unit: Literal["row", "case"] = "row" if data.cases.are_rows else "case"
    sample = Sample(data.fingerprint, whole_number("seed", seed), 0, drawn, unit)
    job = _Job(prepare(data, settings, data.weights, threads, drawn), settings, data.cases, sample)
    if executor is None:
        growing = _on_threads(job, positions, thread_count(threads))
    else:
        growing = _on_executor(job, positions, executor, thread_count(threads))
    grown = []
    with progress_bar("Growing trees", len(positions), progress) as advance:
        for tree in growing:
            grown.append(tree)
            advance(1)
    return Forest(grown)


def _features_drawn(schema: Schema, max_features: MaxFeatures) -> int:
    available = max(len(schema.features), 1)
    if max_features is None:
        return available
    if isinstance(max_features, str):
        counts = {
            "auto": ceil(sqrt(available) if schema.classes else available / 3),
            "sqrt": int(sqrt(available)),
            "log2": max(int(log2(available)), 1),
        }
        check_choice("max_features", max_features, counts)
        return counts[max_features]
    if isinstance(max_features, Integral):
        count = whole_number("max_features", max_features, least=1)
    else:
        count = ceil(real_number("max_features", max_features, most=1) * available - 1e-9)
    if not 0 < count <= available:
        raise SettingsError(
            f"max_features={max_features!r} must be a count from 1 to {available}, "
            "or a share above 0 and at most 1."
        )
    return count


def _on_threads(job: _Job, positions: Sequence[int], threads: int) -> Iterator[Tree]:
    cells = len(job.training.target) * job.sample.max_features
    workers = min(threads, len(positions)) if cells >= _CELLS_WORTH_THREADS else 1
    return threaded_map(lambda each: job.grow(each, threads // workers), positions, workers)


def _grow_several(job: _Job, positions: Sequence[int]) -> list[Tree]:
    return [job.grow(position) for position in positions]


def _on_executor(job: _Job, positions: range, executor: Any, threads: int) -> Iterator[Tree]:
    futures, done = [], 0
    try:
        for task in _submitted(job, positions, executor):
            futures.append(task)
        for future in futures:
            for tree in future.result():
                done += 1
                yield tree
    except BrokenExecutor:
        # A process pool that loses a worker takes no more tasks. Nothing else is lost with it.
        yield from _on_threads(job, positions[done:], threads)
    finally:
        for future in futures:
            if not future.done():
                future.cancel()


def _submitted(job: _Job, positions: range, executor: Any) -> Iterator[Any]:
    if isinstance(executor, Executor):
        n_tasks = _TASKS_PER_CORE * (os.cpu_count() or 1)
        for several in partition_all(ceil(len(positions) / n_tasks), positions):
            yield executor.submit(_grow_several, job, several)
    elif hasattr(executor, "scatter"):
        # Scattered data dies with its worker. As a task, the scheduler can hand it out again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            kept = executor.submit(identity, job, pure=False)
        for position in positions:
            yield executor.submit(_grow_several, kept, [position], pure=False)
    else:
        raise SettingsError(
            "executor must be a concurrent.futures.Executor or a distributed.Client; "
            f"got {type(executor).__name__}."
        )
