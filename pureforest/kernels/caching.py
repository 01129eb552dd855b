"""Keep compiled kernels on disk, so that stale, damaged or mixed-up code is never loaded."""

import gzip
import hashlib
import pickle
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import frozen

# Read on import, since an upgrade may replace the files under a running process.
_SOURCES = {path.stem: path.read_bytes() for path in Path(__file__).parent.glob("*.py")}


def digest(module: str, *circumstances: object) -> str:
    """A hash of a kernel module and of every kernel module that it draws on."""
    names, texts = [module.rpartition(".")[2]], []
    for name in names:
        texts.append(_SOURCES.get(name, b""))
        imported = map(bytes.decode, re.findall(rb"pureforest\.kernels\.(\w+) import", texts[-1]))
        names.extend(other for other in imported if other not in names)
    return _hash(texts, circumstances)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@frozen
class Entries:
    """A kernel's cache: one checksummed file for each signature.

    It stands in for numba's numbered files and their index. There, two processes that compile
    different signatures at once can take the same number, and one's code then runs on the other's
    arrays; and a file cut short fails every later call.
    """

    folder: Path
    name: str
    dumps: Callable[[object], bytes]

    def load(self, key: object) -> Any:
        try:
            saved_key, code = pickle.loads(gzip.decompress(self._path(key).read_bytes()))
        except Exception:  # Whatever is wrong with the file, compiling replaces it.
            return None
        return code if saved_key == key else None

    def save(self, key: object, code: object) -> None:
        draft = self.folder / f"{secrets.token_hex(8)}.tmp"
        with suppress(OSError):  # On a full disk, the next process compiles again.
            try:
                draft.write_bytes(gzip.compress(self.dumps((key, code)), compresslevel=1))
                draft.replace(self._path(key))
            finally:
                draft.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        return self.folder / f"{self.name}-{_hash(key, sys.implementation.cache_tag)}.nbc"
