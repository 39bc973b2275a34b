"""The decorators that compile a function, and the disk cache of compiled kernels.

A `kernel` is called from Python, and a `helper` or a `subroutine` from compiled code. A `primitive`
is an inner loop written with explicit vectors. None allocates memory or checks a bound, so the
Python caller must do both.

numba turns uint64 into int64 or float64 when it meets a signed value. Kernels and helpers therefore
compute only with int64, and hand words of bits and seeds to primitives unchanged.

numba's own cache notices an edit only in a kernel's own module, not in what the kernel calls, and
loads its files unchecked. Here a cache entry is one file that starts with a hash of its content and
of every source file under kernels/. A stale, damaged or unwritable entry is a miss.
"""

import functools
import hashlib
import pickle
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import intrinsic

from .vectors import Code, Memory, Value

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime, passing an array costs no atomic reference count.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_SOURCES = sorted(Path(__file__).parents[1].rglob("[!.]*.py"))
_SOURCE_HASH = hashlib.sha256(
    f"{numba.__version__} {llvmlite.__version__}".encode()
    + b"".join(path.read_bytes() for path in _SOURCES)
).digest()


def kernel(function: Function) -> Function:
    """Compile at the first call, keep the result on disk, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # With no source to hash (in an archive) or no writable folder, numba's empty cache stays.
    if _SOURCES:
        with suppress(RuntimeError, OSError):
            dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Inline a function into each kernel that calls it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function apart from its callers: quicker to compile where many calls nest."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def primitive(emit: Callable[..., Value | None]) -> Callable[..., int]:
    """Turn `emit(code, ...)`, which generates vector code, into a function for compiled code.

    Callers leave out `code`. Their contiguous arrays reach `emit` as `Memory`, and their integers
    as 64-bit `Value`s. They get back the scalar that `emit` returns, or 0.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = Code(builder)
        arguments = [
            Memory(
                code,
                context.make_array(kind)(context, builder, value).data,
                kind.dtype.bitwidth,
                is_uint8=kind.dtype == numba.uint8,
            )
            if isinstance(kind, numba.types.Array)
            else Value(code, context.cast(builder, value, kind, numba.int64))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        result = emit(code, *arguments)
        return (code.constant(0) if result is None else result).ir

    @functools.wraps(emit)
    def declare(_context: Any, *kinds: Any) -> Any:
        if any(getattr(kind, "layout", "C") != "C" for kind in kinds):
            return None
        return numba.int64(*kinds), lower

    return cast(Callable[..., int], intrinsic(declare))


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
    """The cache files of one kernel. A key names the argument types, the CPU and the bytecode."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder = folder
        self._name = name

    def load(self, key: object) -> object:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, payload = content[: len(_SOURCE_HASH)], content[len(_SOURCE_HASH) :]
        return pickle.loads(payload) if checksum == _checksum(key, payload) else None

    def save(self, key: object, compiled: object) -> None:
        payload = dumps(compiled)
        draft = self._folder / f"{secrets.token_hex(8)}.tmp"
        try:
            draft.write_bytes(_checksum(key, payload) + payload)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        variant = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}-{variant}.kernel"


def _checksum(key: object, payload: bytes) -> bytes:
    return hashlib.sha256(_SOURCE_HASH + repr(key).encode() + payload).digest()
