"""A digest of a function as it is in memory: its code, and all of the user's that it refers to.

Its source would not do: a notebook's may be gone, and a file may have been edited since it ran.
Comments, docstrings, line numbers and the file's place do not count. Libraries count by name.
"""

import dis
import hashlib
import os
import sys
from collections.abc import Iterator, Mapping, MappingView
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from .user_code import is_users

Namespace = Mapping[str, Any]

_PLAIN = (type(None), bool, float, complex, bytes)
# What Python itself keeps in a class.
_UNUSED = {
    *("__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl"),
}
# With these, code can use a name that it does not spell out: one of its own module, or of any.
_OWN_LOOKUPS = {"globals", "eval", "exec"}
_LOOKUPS = {"getattr", "vars", "__dict__", *_OWN_LOOKUPS}


def code_digest(function: object) -> str:
    """A short name that changes when the function's code, or a value that it uses, does."""
    inner = function.func if isinstance(function, partial) else function
    walk = _Walk(_package(getattr(inner, "__module__", None)))
    return _hashed([walk.digest(function), *walk.module_digests()])[:16]


class _Walk:
    def __init__(self, home: str) -> None:
        self._home = home  # The function's own package counts even if it is installed.
        # Each value is kept, so that no other takes its id.
        self._seen: dict[int, tuple[object, str]] = {}
        self._modules: dict[int, Namespace] = {}
        self._words: set[str] = set()  # Every name and string met, in the code or in a value.
        self._folders: list[str] = []

    def digest(self, value: object) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if type(value) is int:
            return hex(value)
        if type(value) is str:
            self._words.add(value)
            folder = next((each for each in self._folders if (value + os.sep).startswith(each)), "")
            return "beside " * bool(folder) + repr(value[len(folder) :])
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, _hashed([*map(self.digest, self._parts(value))])
        return self._seen[id(value)][1]

    def module_digests(self) -> list[tuple[str, str, str]]:
        """What may be taken from the modules that were met. One can be handed to any code."""
        found: dict[tuple[int, str], tuple[str, str, str]] = {}
        while new := [
            (key, name)
            for key, module in self._modules.items()
            for name in sorted(self._reachable(module))
            if (key, name) not in found
        ]:
            for key, name in new:
                module = self._modules[key]
                found[key, name] = str(module.get("__name__")), name, self.digest(module[name])
        return sorted(found.values())

    def _reachable(self, module: Namespace) -> list[str]:
        # A script or a notebook also holds its results.
        is_open = self._words & _LOOKUPS and module.get("__name__") != "__main__"
        return [n for n in module if (is_open or n in self._words) and not _is_special(n)]

    def _is_followed(self, namespace: Namespace) -> bool:
        return is_users(namespace) or _package(namespace.get("__name__")) == self._home

    def _parts(self, value: Any) -> Iterator[object]:
        yield type(value).__name__
        if type(value) in (tuple, list) or isinstance(value, MappingView):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif type(value) in (dict, MappingProxyType):
            yield from value.items()
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, PurePath):
            yield str(value)
        elif isinstance(value, CodeType):
            yield from (value.co_argcount, value.co_varnames, value.co_exceptiontable)
            yield from ((step.opname, step.argval) for step in dis.get_instructions(value))
        elif isinstance(value, ModuleType):
            yield value.__name__
            if self._is_followed(vars(value)):
                self._modules[id(vars(value))] = vars(value)
        elif isinstance(value, FunctionType):
            yield from self._function_parts(value)
        elif isinstance(value, type):
            yield value.__qualname__
            module = sys.modules.get(value.__module__)
            if module is None or self._is_followed(vars(module)):
                yield value.__bases__
                if type(value).__name__ != "JitClassType":  # numba's adds only addresses.
                    yield {name: x for name, x in vars(value).items() if name not in _UNUSED}
        else:
            yield from _object_parts(value)

    def _function_parts(self, function: FunctionType) -> Iterator[object]:
        namespace, code = function.__globals__, function.__code__
        if self._is_followed(namespace):
            if not self._folders and isinstance(file := namespace.get("__file__"), str):
                places = Path(file).absolute(), Path(file).resolve()
                self._folders = [os.path.join(place.parent, "") for place in places]  # noqa: PTH118
            yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
            names = [name for name in _global_names(code) if not _is_special(name)]
            yield {name: namespace[name] for name in names if name in namespace}
            if _OWN_LOOKUPS.intersection(names):
                self._modules[id(namespace)] = namespace
            yield [each for each in _imports(code, namespace) if self._is_followed(vars(each))]
        elif hasattr(function, "__wrapped__"):
            yield function.__wrapped__
            yield getattr(function, "registry", None)  # That of singledispatch.
            return
        else:
            yield from (_package(function.__module__), function.__qualname__)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                yield cell.cell_contents


def _object_parts(value: Any) -> Iterator[object]:
    """What a decorator wraps, or else what pickle would store. A lock or a file has only a type."""
    yield type(value)
    if isinstance(value, property):
        yield from (value.fget, value.fset)
    elif isinstance(value, cached_property):
        yield value.func
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    # Each of scipy's distributions holds numpy's global generator, which every process seeds anew.
    elif value is not getattr(np.random.rand, "__self__", None):
        with suppress(Exception):
            if not is_users(vars(sys.modules[type(value).__module__])):
                yield value.__wrapped__
                return
        with suppress(Exception):
            state = value.__reduce_ex__(4)
            for part in [state] if isinstance(state, str) else state:
                if type(part) is dict:  # Use fills the cached properties.
                    yield from (item for item in part.items() if not _is_cached(value, item[0]))
                elif part is not None:
                    yield list(part) if isinstance(part, Iterator) else part


def _is_cached(value: object, name: object) -> bool:
    return isinstance(getattr(type(value), str(name), None), cached_property)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions, with those of any function or class within."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)
        elif step.opname != "EXTENDED_ARG":
            yield step


def _global_names(code: CodeType) -> list[str]:
    return [s.argval for s in _steps(code) if "GLOBAL" in s.opname or s.opname == "LOAD_NAME"]


def _imports(code: CodeType, namespace: Namespace) -> Iterator[ModuleType]:
    """The modules that the code imports when it runs, as far as they can be found."""
    steps = list(_steps(code))
    for level, taken, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(Exception):
                yield __import__(step.argval, dict(namespace), None, taken.argval, level.argval)


def _is_special(name: str) -> bool:
    return name[:2] == name[-2:] == "__"


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _hashed(parts: list[Any]) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
