"""Work on each partition of a Dask DataFrame, and merge the results on the workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import dask
import dask.dataframe
from toolz import partition_all

from pureforest.errors import DataError

R = TypeVar("R")

_MERGED_AT_ONCE = 8


def require_frame(table: object) -> None:
    if not isinstance(table, dask.dataframe.DataFrame):
        raise DataError(
            f"Expected a Dask DataFrame; got {type(table).__name__}. "
            "For a table in memory, use the function of the same name in pureforest."
        )


def partitions_of(table: Any) -> list[Any]:
    """The partitions that the user sees, delayed.

    Dask's full optimizer would merge the partitions of a Parquet read that takes only some columns.
    """
    return list(table.simplify().to_delayed(optimize_graph=False))


def shared(value: object) -> Any:
    """A value that many tasks take, which each worker is sent once."""
    return dask.delayed(value, traverse=False)


def for_each(work: Callable[..., R], parts: Sequence[Any], *others: Iterable[Any]) -> list[Any]:
    """Delayed `map` over partitions, in which an empty one gives `None`."""
    task = dask.delayed(partial(_unless_empty, work))
    return [task(number, *each) for number, each in enumerate(zip(parts, *others, strict=False))]


def _unless_empty(work: Callable[..., R], number: int, rows: Any, *others: Any) -> R | None:
    with errors_in(f"partition {number}"):
        return work(rows, *others) if len(rows) else None


@contextmanager
def errors_in(part: str) -> Iterator[None]:
    """Name a part of the table in its errors, which count rows from the start of it."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"In {part}: {error}") from None


def merged(merge: Callable[..., R], results: Sequence[Any], *given: Any) -> R:
    """Compute `merge(*given, results)` of what `for_each` gave, a few results at a time."""
    task = dask.delayed(partial(_of_those_present, merge))
    while len(results) > 1:
        results = [task(list(few), *given) for few in partition_all(_MERGED_AT_ONCE, results)]
    whole: R | None = results[0].compute()
    if whole is None:
        raise DataError("The table has no rows.")
    return whole


def _of_those_present(merge: Callable[..., R], results: list[Any], *given: Any) -> R | None:
    present = [each for each in results if each is not None]
    return merge(*given, present) if present else None
