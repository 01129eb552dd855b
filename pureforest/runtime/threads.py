"""Share work among threads. A pool lasts one call, since a long-lived one hangs after a fork."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

from pureforest.errors import whole_number
from pureforest.runtime.cores import usable_cores

A = TypeVar("A")
B = TypeVar("B")

# In a pool's thread: the signals of that pool, and of those whose tasks it serves.
_abandonment: ContextVar[tuple[Event, ...]] = ContextVar("abandonment", default=())


def thread_count(threads: object = None) -> int:
    """The `threads` option as a number: by default, every core this process may use."""
    return usable_cores() if threads is None else whole_number("threads", threads, least=1)


def started(thread: Thread) -> bool:
    """Start a thread if that is allowed. From Python 3.12 it is not while the program exits."""
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


def settle(future: Future[B], work: Callable[[], B]) -> None:
    """Give a future the outcome of the work, unless it has been cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)


class _Pool(Executor):
    """The standard pool takes no task once the main thread has ended. This one does.

    Where it can start no thread at all, `submit` does the work itself.
    """

    def __init__(self, threads: int) -> None:
        self._size = threads
        self._threads: list[Thread] = []
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._abandoned = Event()
        self._signals = (*_abandonment.get(), self._abandoned)

    def submit(self, function: Callable[..., B], /, *arguments: Any, **keywords: Any) -> Future[B]:
        future: Future[B] = Future()
        if len(self._threads) < self._size:
            # A daemon, so that a pool in an unfinished generator cannot hold up the exit.
            thread = Thread(target=self._serve, name="pureforest", daemon=True)
            if started(thread):
                self._threads.append(thread)
        if self._threads:
            self._tasks.put((future, partial(function, *arguments, **keywords)))
        else:
            future.set_result(function(*arguments, **keywords))
        return future

    def abandon(self) -> None:
        self._abandoned.set()
        self._tasks.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        _abandonment.set(self._signals)
        while task := self._tasks.get():
            if self._abandoned.is_set():
                task[0].cancel()
            settle(*task)
            del task  # An idle thread must not keep a large result alive.
        self._tasks.put(None)  # For the next thread.


@contextmanager
def thread_pool(threads: int) -> Iterator[Executor]:
    """A pool whose tasks, on the way out, are dropped or stop at their next `checkpoint`."""
    pool = _Pool(threads)
    try:
        yield pool
    finally:
        pool.abandon()


def checkpoint() -> None:
    """End a task that nobody waits for any more: Ctrl-C reaches only the main thread."""
    for signal in _abandonment.get():
        if signal.is_set():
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
    pending: deque[tuple[A, Future[B]]] = deque()

    def oldest_result() -> B:
        for place in range(len(pending)):
            item, future = pending[place]
            if pending[0][1].done():
                break
            if future.cancel():  # No thread has taken it yet, so do it here rather than wait.
                pending[place] = item, Future()
                pending[place][1].set_result(function(item))
        return pending.popleft()[1].result()

    with thread_pool(threads - 1) as pool:
        for item in items:
            pending.append((item, pool.submit(function, item)))
            if len(pending) > threads * ahead:
                yield oldest_result()
        while pending:
            yield oldest_result()
