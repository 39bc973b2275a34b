"""Keeps compiled kernels on disk, and treats a stale, damaged or unwritable entry as a miss.

numba's own files notice an edit only in the kernel's own module, not in what it calls, and are
loaded unchecked. Here an entry is one file, sealed by a hash of itself and of all kernels.
"""

import hashlib
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, NullCache
from numba.core.serialize import dumps

_SOURCES = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
_STAMP = hashlib.sha256(
    f"{numba.__version__} {llvmlite.__version__}".encode()
    + b"".join(path.read_bytes() for path in _SOURCES)
).digest()


def cache_for(function: Callable[..., Any]) -> object:
    """What a numba dispatcher of `function` should use as its cache."""
    if _SOURCES:  # Inside an archive there is nothing to stamp an entry with.
        with suppress(RuntimeError, OSError):  # numba found no folder that it can write to.
            return _Cache(function)
    return NullCache()


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        module = function.__module__.rpartition(".")[2]
        self._cache_file = _Entries(Path(self.cache_path), f"{module}.{function.__name__}")

    def load_overload(self, signature: object, context: object) -> object:
        # numba would first import all that its compiler knows, scipy.linalg included, which
        # takes a quarter of a second. Finished kernels call none of it.
        return self._load_overload(signature, context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _Entries:
    """One kernel's files. A key names the argument types, the CPU and the bytecode."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name

    def load(self, key: object) -> object:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        seal, payload = content[: len(_STAMP)], content[len(_STAMP) :]
        return pickle.loads(payload) if seal == _seal(key, payload) else None

    def save(self, key: object, compiled: object) -> None:
        payload = dumps(compiled)
        draft = self._folder / f"{secrets.token_hex(8)}.tmp"
        try:
            draft.write_bytes(_seal(key, payload) + payload)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        variant = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{variant}.kernel"


def _seal(key: object, payload: bytes) -> bytes:
    return hashlib.sha256(_STAMP + repr(key).encode() + payload).digest()
