"""The errors and the warning that pureforest raises, and the wording they share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from math import inf
from numbers import Integral, Real
from types import FrameType

import numpy as np


class PureforestError(Exception):
    """The base of every error that pureforest raises on purpose."""


class DataError(PureforestError, ValueError):
    """A table or a row cannot be used as it is."""


class SettingsError(PureforestError, ValueError):
    """An option has a value that makes no sense, by itself or for this model or table."""


class FormatError(PureforestError, ValueError):
    """A model file, or a hand-written tree, is damaged or inconsistent."""


class DataWarning(UserWarning):
    """A table was usable, but part of it was left out or met for the first time."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the caller's line, outside the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith(("pureforest.", "toolz.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)


def listing(values: Collection[object], most: int = 8) -> str:
    """Quote the first few values for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    shown = ", ".join(map(repr, islice(values, most)))
    return shown if len(values) <= most else f"{shown} and {len(values) - most} more"


def suggestion(wrong: object, known: Iterable[object]) -> str:
    """A sentence that offers the closest known value, or else lists them.

    >>> suggestion("gine", ["gini", "entropy"])
    "Did you mean 'gini'?"
    """
    spelled = {str(value): value for value in known}
    close = difflib.get_close_matches(str(wrong), spelled, n=1)
    if close:
        return f"Did you mean {spelled[close[0]]!r}?"
    return f"Choose from {listing(spelled.values())}." if spelled else "There are none."


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise SettingsError(f"{name}={value!r} is not known. {suggestion(value, choices)}")


def flag(name: str, value: object) -> bool:
    """The option as a `bool`, or a `SettingsError` that names it."""
    if not isinstance(value, (bool, np.bool_)):
        raise SettingsError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def whole_number(name: str, value: object, least: int = 0) -> int:
    """The option as an `int`, or a `SettingsError` that names it."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise SettingsError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)


def real_number(name: str, value: object, least: float = 0, most: float = inf) -> float:
    """The option as a finite `float`, or a `SettingsError` that names it."""
    number = inf
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value)
    if not (least <= number <= most and abs(number) < inf):
        span = f"{least} or more" if most == inf else f"from {least} to {most}"
        raise SettingsError(f"{name} must be a finite number, {span}; got {value!r}.")
    return number + 0.0


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that their failure says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This feature needs {error.name}. Install pureforest with its '{extra}' extra: "
            f"in its source folder, run pip install '.[{extra}]'",
            name=error.name,
        ) from error
