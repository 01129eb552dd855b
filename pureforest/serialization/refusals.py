"""The decoder's errors, as ones that say where in the document the fault is."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from pureforest.errors import FormatError


@contextmanager
def refusals(path: str) -> Iterator[None]:
    """Turn the ways in which decoding the value at `path` can fail into a `FormatError`."""
    try:
        yield
    except msgspec.DecodeError as error:
        reason, _, place = str(error).partition(" - at `$")
        raise FormatError(f"{reason}, at {path}{place.removesuffix('`')}.") from None
    except UnicodeError as error:
        raise FormatError(f"The text in {path} is not valid Unicode: {error}.") from None
    except RecursionError:
        raise FormatError("The document is nested far deeper than the format allows.") from None
