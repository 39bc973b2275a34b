"""The kinds of compiled function.

A `kernel` is called from Python, a `helper` or a `subroutine` from compiled code, and a `primitive`
is an inner loop written with explicit vectors. None allocates or checks a bound: Python does both
first.

numba turns uint64 into int64 or float64 when it meets a signed value, so kernels and helpers
compute only with int64. Words of bits and seeds pass through them untouched, to primitives.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import registry
from numba.extending import intrinsic

from .cache import cache_for
from .vectors import Code, Memory, Value

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime, passing an array costs no atomic reference count.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_VECTORS = (
    ("avx512vpopcntdq", "AVX-512"),
    ("avx512f", "AVX-512 without popcount"),
    ("avx2", "AVX2"),
    ("neon", "NEON"),
)


def kernel(function: Function) -> Function:
    """Compile at the first call, keep the result on disk, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = cache_for(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile into each kernel that calls it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile apart from its callers, which is far quicker where many functions nest."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def primitive(emit: Callable[..., Value | None]) -> Callable[..., int]:
    """Let compiled code call what `emit(code, ...)` writes.

    The caller leaves out `code`. Its contiguous arrays arrive as `Memory`, and its integers as
    64-bit `Value`s. It gets back the scalar that `emit` returns, or 0.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = Code(builder)
        arguments = [
            Memory(
                code, context.make_array(kind)(context, builder, value).data, kind.dtype.bitwidth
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


def cpu_target() -> tuple[str, str]:
    """The CPU that numba compiles for, and the widest vectors among the features it asks for."""
    _, name, features = registry.cpu_target.target_context.codegen().magic_tuple()
    enabled = features.split(",")
    return name, next(
        (text for flag, text in _VECTORS if f"+{flag}" in enabled), "default features"
    )
