"""Run a kernel as it is written until compiling it pays.

Both forms give the same bits, so the account of work kept here decides speed and nothing else.
Kernels allocate nothing: they are compiled without reference counts, which threads would contend
for, and fill the arrays they are handed.
"""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from threading import RLock, Thread
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

from pureforest.runtime.caching import CacheFiles, digest
from pureforest.runtime.threads import checkpoint, settle, started

P = ParamSpec("P")
R = TypeVar("R")
Function = TypeVar("Function", bound=Callable[..., Any])

# An interpreted step takes about a microsecond, so this many cost as much as loading numba.
STEPS_WORTH_COMPILING = 300_000
_SECONDS_BETWEEN_CHECKPOINTS = 0.1

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# The functions that kernels call, each with the name of its mark.
_callees: dict[Callable[..., Any], str] = {}
_registered: set[Callable[..., Any]] = set()
_steps_asked = 0.0
_compiling = RLock()
_may_load = ContextVar("may_load", default=True)


def inner(function: Function) -> Function:
    """Mark a plain function as one that kernels call."""
    _callees[function] = "inner"
    return function


def inlined(function: Function) -> Function:
    """Mark a function that kernels call in their hottest loops, where a call would show."""
    _callees[function] = "inlined"
    return function


def hot(function: Function) -> Function:
    """Mark a function whose loop tests flags. Optimised alone, it gets a loop for each outcome."""
    _callees[function] = "hot"
    return function


def outlined(function: Function) -> Function:
    """Mark a tight loop over a few arrays. Optimised alone and called, it has all the registers."""
    _callees[function] = "outlined"
    return function


def spliced(function: Function) -> Function:
    """Mark a function with one caller. Copied into that first, it needs no compile of its own.

    That shortens the first compile, until callers grow so large that they are slow to type.
    """
    _callees[function] = "spliced"
    return function


def compact(function: Function) -> Function:
    """Mark a large entry point whose time goes to `hot` functions. The rest compiles sooner."""
    _callees[function] = "compact"
    return function


class Kernel(Generic[P, R]):
    """An entry point. `kernel.sized(steps)` gives the form to call for that much work."""

    def __init__(self, source: Callable[P, R]) -> None:
        self.source = source
        self.__doc__ = source.__doc__
        self._compiled: Callable[P, R] | None = None
        # numba's own table of the code for each signature.
        self._overloads: Mapping[Any, Any] = {}
        self._stalls: dict[tuple[str, Any, int], bool] = {}

    def sized(self, steps: float) -> Callable[P, R]:
        if not _may_load.get():
            return self._compiled if self._overloads and self._compiled else self.source
        if not worth_compiling(steps):
            return self.source
        if self._compiled is None:
            return _aside(self._load)
        return self._compiled

    def handle(self, is_compiled: bool, *arguments: Any) -> Any:
        """What another kernel, compiled or not, hands to `call` to run this one on such arguments.

        Compiled, it is the address of the code. Calling by name would compile all of that again.
        """
        if not is_compiled:
            return self.source
        code = self._code_for(arguments)
        return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)

    def bound(self, *arguments: P.args, **_: P.kwargs) -> Callable[[], R]:
        """The compiled kernel on these very arguments: loaded now, and their types checked once."""
        code = self._code_for(arguments)
        return partial(code.entry_point if code else self.source, *arguments)

    def would_stall(self, parameter: str, dtype: Any) -> bool:
        """Whether, `without_loading`, there is no code yet for such an array as this parameter.

        Ask this of a kernel that takes arrays of several types, since each has its own code.
        """
        if _may_load.get():
            return False
        question = parameter, dtype, len(self._overloads)  # More code may change the answer.
        if (stalls := self._stalls.get(question)) is None:
            place = self.source.__code__.co_varnames.index(parameter)
            stalls = all(dtype != types[place].dtype.name for types in list(self._overloads))
            self._stalls[question] = stalls
        return stalls

    def _code_for(self, arguments: tuple[Any, ...]) -> Any:
        form: Any = self._compiled or _aside(self._load)
        if form is self.source:  # numba is switched off.
            return None
        types = tuple(map(form.typeof_pyval, arguments))
        if types not in form.overloads:
            form.compile(types)
        return form.overloads[types]

    def _load(self) -> Callable[P, R]:
        self._compiled = self._compiled or _compile(self.source)
        self._overloads = getattr(self._compiled, "overloads", {})
        return self._compiled


def call(handle: Any, arguments: tuple[Any, ...]) -> None:
    """In a kernel, run another by its `handle`. The arguments must have the same types."""
    handle(*arguments)


def by_reference(value: R) -> R:
    """In a kernel, a named tuple as an address, which lasts until the calling function returns.

    It has the same attributes, and is quicker to compile into calls than the tuple's many words.
    """
    return value


def worth_compiling(steps: float) -> bool:
    """Whether the work asked for so far, with `steps` more, outweighs loading compiled code."""
    global _steps_asked
    _steps_asked += steps
    return _steps_asked >= STEPS_WORTH_COMPILING


def without_loading(work: Callable[..., R], *arguments: object) -> R:
    """Do work that must never wait for numba. On this thread, only code already loaded is used."""
    token = _may_load.set(False)
    try:
        return work(*arguments)
    finally:
        _may_load.reset(token)


def _compile(source: Callable[P, R]) -> Callable[P, R]:
    import numba

    from pureforest.runtime import linking

    if numba.config.DISABLE_JIT:
        return source

    def with_splices(function: Callable[..., Any]) -> FunctionType:
        names = function.__globals__.copy()
        for name in function.__code__.co_names:
            if isinstance(names.get(name), FunctionType) and _callees.get(names[name]) == "spliced":
                names[name] = numba.njit(with_splices(names[name]), inline="always")
        return FunctionType(function.__code__, names, function.__name__)

    if call not in _registered:
        linking.register_call_by_address(call)
        linking.register_references(by_reference)
        _registered.add(call)
    for callee, mark in _callees.copy().items():
        if mark not in ("spliced", "compact") and callee not in _registered:
            linking.register_callee(callee, partial(with_splices, callee), mark)
            _registered.add(callee)
    # numba's cache watches only the entry point's own file, and ignores bounds checking.
    # Naming the entry for all that it depends on keeps stale code from being loaded.
    compiler = (
        _compile.__code__,
        linking.CODE,
        _OPTIONS,
        numba.__version__,
        bool(numba.config.BOUNDSCHECK),
    )
    entry = with_splices(source)
    entry.__qualname__ = f"{source.__name__}_{digest(source, _callees, compiler)}"
    pipeline = linking.CompactPipeline if _callees.get(source) == "compact" else linking.Pipeline
    jit = numba.njit(nogil=True, pipeline_class=pipeline, **_OPTIONS)
    try:
        compiled = _with_cache(jit(entry), entry.__qualname__)
    except Exception:  # No folder is writable, or numba has changed: each process compiles anew.
        compiled = jit(entry)
    compiled.compile = partial(_aside, compiled.compile)
    return cast("Callable[P, R]", compiled)


def _with_cache(compiled: Any, name: str) -> Any:
    """Replace numba's files with `CacheFiles`, which relies on numba's private parts."""
    from numba.core.serialize import dumps

    compiled.enable_caching()
    cache = compiled._cache
    cache._impl.locator.ensure_cache_path()  # For a zip, numba has not tried the folder yet.
    del cache._cache_file  # Fails if numba no longer keeps its files there.
    cache._cache_file = CacheFiles(Path(cache.cache_path), name, dumps)
    return compiled


def _aside(work: Callable[..., R], *arguments: object) -> R:
    """Do numba's work on a thread of its own, which finishes even if nobody waits any more.

    Ctrl-C inside numba can be lost or leave it half set up. Here it ends only the waiting.
    """
    outcome: Future[R] = Future()

    def run() -> R:
        with _compiling:
            return work(*arguments)

    compiler = Thread(target=settle, args=(outcome, run), name="pureforest-compiler", daemon=False)
    if not started(compiler):
        return run()
    while not wait([outcome], timeout=_SECONDS_BETWEEN_CHECKPOINTS).done:
        checkpoint()
    compiler.join()
    return outcome.result()


# A fork waits for the compiler, whose locks the child would otherwise find taken for good.
# Later hooks run first, so this one precedes that of `logging`, which the compiler needs.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )
