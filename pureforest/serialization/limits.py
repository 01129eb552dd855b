"""How large a document may be. Writing and reading keep to the same limits."""

from pureforest.errors import FormatError
from pureforest.records.limits import MAX_CLASS_CELLS, MAX_NODES

MAX_BYTES = 16 * 2**30
# A compressed file may expand by this much, and past that by `MAX_EXPANSION` bytes for each of its
# own, so a small file cannot claim much memory.
FREE_EXPANSION = 16 * 2**20
MAX_EXPANSION = 100


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise FormatError(f"The document exceeds the limit of {MAX_BYTES:,} bytes.")


def check_nodes(nodes: int, classes: int) -> None:
    """Refuse a tree that is larger than any that can be grown."""
    if nodes > MAX_NODES:
        raise FormatError(f"{nodes:,} nodes exceed the limit of {MAX_NODES:,}.")
    if nodes * classes > MAX_CLASS_CELLS:
        raise FormatError(
            f"{classes:,} classes times {nodes:,} nodes exceed the limit of {MAX_CLASS_CELLS:,}."
        )
