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


def threaded_map(
    function: Callable[[A], B], items: Iterable[A], threads: int, ahead: float = 8
) -> Iterator[B]:
    """`map` on several threads, the caller's among them, in order.

    It runs `ahead` by so many items a thread: more keeps threads busy, and holds more results.

    >>> list(threaded_map(abs, [-1, -2, -3], threads=2))
    [1, 2, 3]
    """
    if threads <= 1:
        yield from map(function, items)
        return
    started: deque[tuple[A, Future[B]]] = deque()

    def oldest_result() -> B:
        for place in range(len(started)):
            item, future = started[place]
            if started[0][1].done():
                break
            if future.cancel():  # No thread has taken it yet, so do it here rather than wait.
                started[place] = item, Future()
                started[place][1].set_result(function(item))
        return started.popleft()[1].result()

    with thread_pool(threads - 1) as pool:
        for item in items:
            started.append((item, pool.submit(function, item)))
            if len(started) > threads * ahead:
                yield oldest_result()
        while started:
            yield oldest_result()
