"""Share work among threads. A pool lasts one call, since a long-lived one hangs after a fork."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

from pureforest.errors import whole_number

A = TypeVar("A")
B = TypeVar("B")

# In a pool's thread: the signals of that pool, and of those whose tasks it serves.
_abandonment: ContextVar[tuple[Event, ...]] = ContextVar("abandonment", default=())


def thread_count(threads: object = None) -> int:
    """The `threads` option as a number: by default, every core this process may use."""
    if threads is not None:
        return whole_number("threads", threads, least=1)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose tasks, on the way out, are dropped or stop at their next `checkpoint`."""
    abandoned = Event()
    signals = (*_abandonment.get(), abandoned)
    pool = ThreadPoolExecutor(threads, "pureforest", _abandonment.set, (signals,))
    try:
        yield pool
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def checkpoint() -> None:
    """End a task that nobody waits for any more: Ctrl-C reaches only the main thread."""
    if any(signal.is_set() for signal in _abandonment.get()):
        raise CancelledError


def threaded_map(function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """`map` on several threads, in order, holding only a few results at a time.

    >>> list(threaded_map(abs, [-1, -2, -3], threads=2))
    [1, 2, 3]
    """
    if threads <= 1:
        yield from map(function, items)
        return
    with thread_pool(threads) as pool:
        started: deque[Future[B]] = deque()
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
