"""Run a kernel as it is written until compiling it pays; the only module that knows numba.

Both forms give the same bits, so the account of work kept here decides speed and nothing else.
Kernels allocate nothing: they are compiled without reference counts, which threads would contend
for, and fill the arrays they are handed.
"""

import gc
import hashlib
import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")
Function = TypeVar("Function", bound=Callable[..., Any])

# An interpreted step takes about a microsecond, so this many cost as much as loading numba.
STEPS_WORTH_COMPILING = 300_000

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_unregistered: dict[Callable[..., Any], dict[str, bool]] = {}
_spliced: set[Callable[..., Any]] = set()
_steps_asked = 0.0
_lock = Lock()


def inner(function: Function) -> Function:
    """Mark a plain function as one that kernels call."""
    _unregistered[function] = {}
    return function


def inlined(function: Function) -> Function:
    """Mark a function that kernels call in their hottest loops, where a call would show."""
    _unregistered[function] = {"forceinline": True}
    return function


def spliced(function: Function) -> Function:
    """Mark a large function with one caller. Copied into that first, it is optimised only once."""
    _spliced.add(function)
    return function


class Kernel(Generic[P, R]):
    """An entry point. `kernel.sized(steps)` gives the form to call for that much work."""

    def __init__(self, source: Callable[P, R]) -> None:
        self.source = source
        self.__doc__ = source.__doc__
        self._compiled: Callable[P, R] | None = None

    def sized(self, steps: float) -> Callable[P, R]:
        if not worth_compiling(steps):
            return self.source
        if self._compiled is None:
            with _lock:
                self._compiled = self._compiled or _compile(self.source)
        return self._compiled


def worth_compiling(steps: float) -> bool:
    """Whether the work asked for so far, with `steps` more, outweighs loading compiled code."""
    global _steps_asked
    _steps_asked += steps
    return _steps_asked >= STEPS_WORTH_COMPILING


def _compile(source: Callable[P, R]) -> Callable[P, R]:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        function, options = _unregistered.popitem()
        register_jitable(no_cpython_wrapper=True, **_OPTIONS, **options)(function)

    def with_splices(function: Callable[..., Any]) -> FunctionType:
        names = function.__globals__.copy()
        for callee in _spliced:
            if callee.__name__ in function.__code__.co_names:
                names[callee.__name__] = numba.njit(with_splices(callee), inline="always")
        return FunctionType(function.__code__, names, function.__name__)

    # numba's cache watches only the entry point's own file, and ignores bounds checking.
    # Naming the entry for all that it depends on keeps stale code from being loaded.
    entry = with_splices(source)
    entry.__qualname__ = f"{source.__name__}_{_digest(source, numba.config.BOUNDSCHECK)}"
    try:
        compiled = numba.njit(entry, nogil=True, cache=True, **_OPTIONS)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        compiled = numba.njit(entry, nogil=True, **_OPTIONS)
    compiled.compile = _collector_paused()(compiled.compile)
    return cast("Callable[P, R]", compiled)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for garbage takes seconds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _digest(source: Callable[..., Any], bounds_checked: object) -> str:
    """A hash of the kernel's module and of every kernel module that it draws on."""
    modules = [inspect.getmodule(source)]
    for module in modules:
        for used in map(inspect.getmodule, vars(module).values()):
            if used and used.__package__ == __package__ and used not in modules:
                modules.append(used)
    texts = [inspect.getsource(module) for module in modules if module]
    return hashlib.sha256(repr([texts, bool(bounds_checked)]).encode()).hexdigest()[:12]


def _renew_lock() -> None:
    global _lock
    _lock = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
