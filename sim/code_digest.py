"""A digest of a function as it is in memory: its code, and all of the user's that it refers to.

Its source would not do: a notebook's may be gone, and a file may have been edited since it ran.
Comments, docstrings, line numbers and the file's place do not count. Libraries count by name.
"""

import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .user_code import is_users

_PLAIN = (type(None), bool, float, complex, str, bytes)
# What Python itself keeps in a class.
_UNUSED = {
    *("__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl"),
}


def code_digest(function: object) -> str:
    """A short name that changes when the function's code, or a value that it uses, does."""
    inner = function.func if isinstance(function, partial) else function
    return _Walk(getattr(inner, "__module__", None)).digest(function, ())[:16]


class _Walk:
    def __init__(self, home: str | None) -> None:
        self._home = home  # The function's own module counts even if it is installed.
        # Each value is kept, so that no other takes its id.
        self._seen: dict[object, tuple[object, str]] = {}

    def digest(self, value: object, names: tuple[str, ...]) -> str:
        """`names` are those that the code at hand mentions: all that it can take from a module."""
        if type(value) in _PLAIN:
            return repr(value)
        if type(value) is int:
            return hex(value)
        key = (id(value), names if isinstance(value, ModuleType) else ())
        if key not in self._seen:
            self._seen[key] = value, "itself"
            if isinstance(value, FunctionType):
                names = tuple(_names(value.__code__))
            parts = [self.digest(part, names) for part in self._parts(value, names)]
            text = repr(sorted(parts) if isinstance(value, set | frozenset) else parts)
            self._seen[key] = value, hashlib.sha256(text.encode()).hexdigest()
        return self._seen[key][1]

    def _is_followed(self, namespace: Mapping[str, Any]) -> bool:
        return is_users(namespace) or namespace.get("__name__") == self._home

    def _parts(self, value: Any, names: tuple[str, ...]) -> Iterator[object]:
        yield type(value).__name__
        if type(value) in (tuple, list, set, frozenset):
            yield from value
        elif type(value) is dict:
            yield from value.items()
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, CodeType):
            yield from (value.co_argcount, value.co_varnames, value.co_exceptiontable)
            yield from ((step.opname, step.argval) for step in dis.get_instructions(value))
        elif isinstance(value, ModuleType):
            yield _used(vars(value), names) if self._is_followed(vars(value)) else value.__name__
        elif isinstance(value, FunctionType):
            yield from self._function_parts(value)
        elif isinstance(value, type):
            yield value.__qualname__
            module = sys.modules.get(value.__module__)
            if module is None or self._is_followed(vars(module)):
                yield value.__bases__
                yield {name: each for name, each in vars(value).items() if name not in _UNUSED}
        else:
            yield from _object_parts(value)

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        if self._is_followed(function.__globals__):
            yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
            yield vars(function)
            yield _used(function.__globals__, _names(function.__code__, "GLOBAL"))
        elif hasattr(function, "__wrapped__"):
            yield function.__wrapped__
            return
        else:
            yield function.__qualname__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                yield cell.cell_contents


def _object_parts(value: Any) -> Iterator[object]:
    """What a decorator wraps, or else what pickle would store. A lock or a file has only a type."""
    yield type(value)
    if isinstance(value, property):
        yield value.fget
    elif isinstance(value, cached_property):
        yield value.func
    else:
        with suppress(Exception):
            if not is_users(vars(sys.modules[type(value).__module__])):
                yield value.__wrapped__
                return
        with suppress(Exception):
            state = value.__reduce_ex__(4)
            for part in [state] if isinstance(state, str) else state:
                yield list(part) if isinstance(part, Iterator) else part


def _names(code: CodeType, kind: str = "") -> Iterator[str]:
    """The globals and attributes that code mentions, in instructions with `kind` in their name."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _names(step.argval, kind)
        elif step.opcode in dis.hasname and kind in step.opname:
            yield step.argval


def _used(namespace: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace and name[:2] != "__"}
