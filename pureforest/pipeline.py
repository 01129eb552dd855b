"""Verbs, the steps they return when called without a subject, and a typed `pipe`."""

import difflib
import functools
import inspect
from collections.abc import Callable
from copy import copy
from typing import (
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeVar,
    cast,
    get_args,
    overload,
)

import toolz
from attrs import frozen

P = ParamSpec("P")
Subject_contra = TypeVar("Subject_contra", contravariant=True)
Result_co = TypeVar("Result_co", covariant=True)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")


@frozen(repr=False)
class Step(Generic[Subject_contra, Result_co]):
    """A verb and its keywords, awaiting the subject."""

    verb: Callable[..., Result_co]
    keywords: tuple[tuple[str, Any], ...]

    def __call__(self, subject: Subject_contra, /) -> Result_co:
        return self.verb(subject, **dict(self.keywords))

    def __repr__(self) -> str:
        written = ", ".join(f"{name}={value!r}" for name, value in self.keywords)
        return f"{self.verb.__name__}({written})"


class Verb(Protocol[Subject_contra, P, Result_co]):
    """A function that gives its result if handed a subject, and otherwise a `Step`."""

    __name__: str

    @overload
    def __call__(
        self, subject: Subject_contra, /, *args: P.args, **kwargs: P.kwargs
    ) -> Result_co: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Step[Subject_contra, Result_co]: ...


def verb(function: Callable[Concatenate[A, P], B]) -> Verb[A, P, B]:
    """Let `function`, whose first parameter is positional only, also be called as a step.

    A `**keywords: Unpack[SomeTypedDict]` parameter accepts exactly that dictionary's keys.

    >>> @verb
    ... def scale(number, /, *, by):
    ...     return number * by
    >>> scale(2, by=3), scale(by=3), scale(by=3)(2)
    (6, scale(by=3), 6)
    """
    signature = _spelled_out(inspect.signature(function))
    names = frozenset(list(signature.parameters)[1:])

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and not kwargs:
            return function(*args)  # type: ignore[call-arg]
        if not names.issuperset(kwargs):
            raise TypeError(_unknown_keyword(function.__name__, signature, kwargs))
        if args:
            return function(*args, **kwargs)
        try:
            signature.bind(None, **kwargs)
        except TypeError as error:
            raise TypeError(f"{function.__name__}() {error}") from None
        return Step(call, _copied(tuple(kwargs.items())))

    call.__dict__["__signature__"] = signature
    return cast("Verb[A, P, B]", call)


def _copied(value: Any) -> Any:
    """Dicts, lists and sets anew, at any depth, so that the caller's later edits miss a step."""
    if type(value) is dict:
        return toolz.valmap(_copied, value)
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    return copy(value) if isinstance(value, dict | list | set) else value


def _spelled_out(signature: inspect.Signature) -> inspect.Signature:
    """The signature with an unpacked `TypedDict` replaced by its keywords."""
    *named, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD:
        return signature
    (keywords,) = get_args(last.annotation)
    unpacked = [
        inspect.Parameter(name, last.KEYWORD_ONLY, default=..., annotation=annotation)
        for name, annotation in keywords.__annotations__.items()
    ]
    return signature.replace(parameters=[*named, *unpacked])


def _unknown_keyword(name: str, signature: inspect.Signature, kwargs: dict[str, Any]) -> str:
    subject, *names = signature.parameters
    unknown = next(key for key in kwargs if key not in names)
    if unknown == subject:
        return f"{name}() takes {subject} by position: write {name}({subject}, ...)."
    close = difflib.get_close_matches(unknown, names, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"It takes: {', '.join(names) or 'none'}."
    return f"{name}() got an unexpected keyword argument {unknown!r}. {hint}"


@overload
def pipe(value: A, /) -> A: ...
@overload
def pipe(value: A, a: Callable[[A], B], /) -> B: ...
@overload
def pipe(value: A, a: Callable[[A], B], b: Callable[[B], C], /) -> C: ...
@overload
def pipe(value: A, a: Callable[[A], B], b: Callable[[B], C], c: Callable[[C], D], /) -> D: ...
@overload
def pipe(
    value: A, a: Callable[[A], B], b: Callable[[B], C], c: Callable[[C], D], d: Callable[[D], E], /
) -> E: ...
@overload
def pipe(
    value: A,
    a: Callable[[A], B],
    b: Callable[[B], C],
    c: Callable[[C], D],
    d: Callable[[D], E],
    e: Callable[[E], F],
    /,
) -> F: ...
@overload
def pipe(
    value: Any,
    a: Callable[[Any], Any],
    b: Callable[[Any], Any],
    c: Callable[[Any], Any],
    d: Callable[[Any], Any],
    e: Callable[[Any], Any],
    f: Callable[[Any], Any],
    /,
    *steps: Callable[[Any], Any],
) -> Any: ...
def pipe(value: Any, /, *steps: Callable[[Any], Any]) -> Any:
    """Pass `value` through each step in turn: `toolz.pipe`, with types.

    >>> pipe(-2, abs, str)
    '2'
    """
    return toolz.pipe(value, *steps)
