"""A user's own function, such as a learning rule: naming it, calling it, and sending it away."""

import inspect
import io
import marshal
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Literal

import numpy as np

from .code_digest import code_digest
from .errors import InputError, ThreshnetError, argument, counted, quote
from .user_code import is_users, load_module, reason

# The argument that takes the function.
Role = Literal["rule", "patterns"]

_PARAMETERS = {"rule": ("x", "y", "rng"), "patterns": ("rng", "samples", "inputs")}
# The streams of docs/formats.md that the built-in counterparts draw from.
_STREAMS = {"rule": 2, "patterns": 0}
# One call at a time, so that threads cannot change the result of a function with global state.
_TURN = threading.RLock()
# The command exits from here when it gets a signal, which is no fault of the function.
_COMMANDS = "threshnet.tools"
_IMPORTERS_OWN = ("__builtins__", "__loader__", "__path__", "__spec__")


class UserFunctionError(ThreshnetError):
    """A user's function failed. It is no InputError, which a study would store as a result."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Keep the cause on the way back from a worker, if it can travel."""
        state = {}
        with suppress(Exception):
            state["__cause__"] = pickle.loads(pickle.dumps(self.__cause__))
        return type(self), self.args, state


@dataclass(frozen=True, eq=False)  # Not every callable can be hashed.
class UserFunction:
    """A user's callable. Its `name` always holds a colon, so no built-in rule has the same."""

    role: Role
    name: str
    function: Callable[..., Any]

    @classmethod
    def of(cls, role: Role, given: object, folder: Path = Path()) -> "UserFunction":
        """From a callable, or from FILE.py:NAME or MODULE:NAME as found from `folder`."""
        if isinstance(given, UserFunction):
            return given
        function = _load(role, given, folder) if isinstance(given, str) else given
        wanted = f"a function of ({', '.join(_PARAMETERS[role])})"
        if not callable(function):
            raise InputError(f"{argument(role)} must be {wanted}, not {quote(function)}")
        made = cls(role, given if isinstance(given, str) else _name(function), function)
        try:
            signature = inspect.signature(function, follow_wrapped=False)
        except (TypeError, ValueError):  # A compiled function may not tell.
            return made
        try:
            signature.bind(*_PARAMETERS[role])
        except TypeError as error:
            raise InputError(f"{made} must be {wanted}: {error}{made._place}") from None
        return made

    def __str__(self) -> str:
        return f"the {self.role} {self.name}"

    def generator(self, seed: int, trial: int) -> np.random.Generator:
        """The function's random numbers in one trial."""
        key = (_STREAMS[self.role], *divmod(trial, 1 << 32))
        return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=key)))

    def call(self, trial: int | str, *arguments: object) -> Any:
        """Call the function in a trial, given by its number or in words. A failure is one line."""
        try:
            with _TURN:
                return self.function(*arguments)
        except (Exception, SystemExit) as error:
            *_, (last, _) = traceback.walk_tb(error.__traceback__)
            if isinstance(error, SystemExit) and last.f_globals.get("__package__") == _COMMANDS:
                raise
            raise UserFunctionError(f"{self} failed{_during(trial)}: {reason(error)}") from error

    def wrong_result(self, trial: int | str, found: str, remedy: str) -> UserFunctionError:
        """The error for a call that returned `found`, which is in words."""
        return UserFunctionError(f"{self} returned {found}{_during(trial)}{self._place}; {remedy}")

    @cached_property
    def digest(self) -> str:
        """Changes when the function does. Ask before any call, which may fill its caches."""
        try:
            return code_digest(self.function)
        except RecursionError:
            raise InputError(f"{self} uses values that are nested too deeply to compare") from None

    @property
    def _place(self) -> str:
        function = inspect.unwrap(self.function)
        while isinstance(function, partial):
            function = inspect.unwrap(function.func)
        code = getattr(function, "__code__", None)
        return f" ({code.co_filename}, line {code.co_firstlineno})" if code else ""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.role, self.name, self._pickled)

    @cached_property
    def _pickled(self) -> bytes:
        """The function with the user's own modules, which a worker may not have."""
        cloudpickle = import_module("cloudpickle")  # It comes with Dask.

        class Sender(cloudpickle.Pickler):  # type: ignore[misc, name-defined]
            def reducer_override(self, value: Any) -> Any:
                if type(value) is type(_unpickled):  # A cached helper would go by its name.
                    return cache, (value.__wrapped__,)
                if isinstance(value, CodeType):  # cloudpickle would drop the file's name.
                    return marshal.loads, (marshal.dumps(value),)
                if isinstance(value, ModuleType) and is_users(vars(value)):
                    # Made first and filled later, since modules may import each other.
                    state = {key: x for key, x in vars(value).items() if key not in _IMPORTERS_OWN}
                    return ModuleType, (value.__name__,), state
                if type(value).__name__ == "_CustomPickled":  # numba would use its own pickler.
                    return type(value), (value.ctor, value.states)
                return super().reducer_override(value)

        added = [
            module
            for name, module in list(sys.modules.items())
            if (namespace := getattr(module, "__dict__", {})).get("__name__") == name
            and str(namespace.get("__file__")).endswith(".py")
            and is_users(namespace)
            and name not in cloudpickle.list_registry_pickle_by_value()
        ]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            Sender(file := io.BytesIO()).dump(self.function)
            return file.getvalue()
        except Exception as error:
            raise UserFunctionError(
                f"cannot send {self} to a worker: {reason(error)}; make that inside the function"
            ) from error
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


def is_function(given: object) -> bool:
    """Whether an argument is, or names, a user's function. Look for built-in names first."""
    if isinstance(given, str):
        return ":" in given or given.lower().endswith(".py")
    return callable(given) or isinstance(given, UserFunction)


@lru_cache(maxsize=16)
def _unpickled(role: Role, name: str, pickled: bytes) -> UserFunction:
    try:
        return UserFunction(role, name, pickle.loads(pickled))
    except Exception as error:
        raise UserFunctionError(
            f"a worker cannot load the {role} {name}: {reason(error)}; install what it needs there"
        ) from error


def _load(role: Role, text: str, folder: Path) -> object:
    source, _, name = text.rpartition(":")  # The last colon, since a drive has one too.
    is_source = source.lower().endswith(".py") or all(map(str.isidentifier, source.split(".")))
    if not is_source or not name.isidentifier():
        raise InputError(
            f"{argument(role)} names a function as FILE.py:NAME or MODULE:NAME, not {quote(text)}"
        )
    module = load_module(source, f"the {role}", folder)
    if not callable(function := getattr(module, name, None)):
        own = [
            key
            for key, value in vars(module).items()
            if callable(value) and getattr(value, "__module__", None) == module.__name__
        ]
        others = f"it has {', '.join(own)}" if own else "define it there"
        raise InputError(f"{source} has no function {quote(name)}; {others}")
    return function


def _name(function: object) -> str:
    """MODULE:NAME, with those arguments of a partial function that are short and always alike."""
    if isinstance(function, partial):
        given = [("", x) for x in function.args]
        given += [(f"{key}=", x) for key, x in function.keywords.items()]
        shown = (key + (quote(x) if np.isscalar(x) else "...") for key, x in given)
        return f"{_name(function.func)}({', '.join(shown)})"
    named: Any = function if hasattr(function, "__name__") else type(function)
    return f"{getattr(named, '__module__', None) or ''}:{named.__name__}"


def _during(trial: int | str) -> str:
    if isinstance(trial, str):
        return f" {trial}"
    samples, number = divmod(trial, 1 << 32)  # A measurement numbers its trials by their size too.
    return f" in trial {number:,} of {counted(samples, 'sample')}" if samples else ""
