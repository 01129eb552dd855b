"""gzip that is the same on every run, and that a small file cannot use to fill the memory."""

import gzip
import io
import struct
import zlib
from collections.abc import Iterable, Iterator

from pureforest.errors import FormatError
from pureforest.kernels.threads import thread_count, threaded_map
from pureforest.serialization import limits

GZIP_START = b"\x1f\x8b"
BLOCK = 2**20

# Deflate, with no file name, no time and no operating system.
_HEADER = GZIP_START + b"\x08\0\0\0\0\0\0\xff"
_LAST_BLOCK = b"\x03\0"
_LEVEL = 5


def compressed(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """One gzip stream, whose blocks are compressed apart from each other, on all cores."""
    checksum = size = 0
    yield _HEADER
    for block, deflated in threaded_map(_with_deflated, _blocks(pieces), thread_count(), ahead=2):
        checksum, size = zlib.crc32(block, checksum), size + len(block)
        yield deflated
    yield _LAST_BLOCK + struct.pack("<II", checksum, size % 2**32)


def expanded(content: bytes | bytearray) -> Iterator[bytes]:
    """The blocks of what was compressed, for as long as they keep within the limit."""
    source, size = io.BytesIO(content), 0
    try:
        with gzip.GzipFile(fileobj=source) as stream:
            while block := stream.read(BLOCK):
                size += len(block)
                if size > limits.FREE_EXPANSION + limits.MAX_EXPANSION * source.tell():
                    raise FormatError(
                        f"The file expands past the limit of {limits.MAX_EXPANSION} times its "
                        "size. If you trust it, decompress it first."
                    )
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"The gzip data is damaged or cut short: {error}.") from None


def _blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    waiting = bytearray()
    for piece in pieces:
        waiting += piece
        while len(waiting) >= BLOCK:
            yield bytes(waiting[:BLOCK])
            del waiting[:BLOCK]
    yield bytes(waiting)


def _with_deflated(block: bytes) -> tuple[bytes, bytes]:
    deflated = _deflated(block, zlib.Z_DEFAULT_STRATEGY)
    if len(block) > limits.MAX_EXPANSION * len(deflated):
        # The zeros of thousands of classes would shrink further than loading allows.
        deflated = _deflated(block, zlib.Z_HUFFMAN_ONLY)
    return block, deflated


def _deflated(block: bytes, strategy: int) -> bytes:
    compressor = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS, strategy=strategy)
    return compressor.compress(block) + compressor.flush(zlib.Z_SYNC_FLUSH)
