"""The errors that threshnet raises on purpose, and the checks of arguments that raise them."""

import math
import numbers
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import numpy as np

_LONGEST_QUOTE = 60
_AS_FLAGS = ContextVar("as_flags", default=False)


class ThreshnetError(Exception):
    """The base of every error that threshnet raises on purpose. Its message is one line.

    Attributes
    ----------
    status : int
        The exit status of a command that meets it: 1 if a check failed or a design does not fit,
        and 2 for bad input or a missing tool.
    """

    status = 2


class InputError(ThreshnetError, ValueError):
    """An argument or a file is wrong, or exceeds a documented limit. It is also a ValueError."""


class MissingToolError(ThreshnetError):
    """A program or an optional package is missing. The message says how to install it."""


def missing_extra(problem: str, extra: str) -> MissingToolError:
    """The error for a missing extra. Its pip command works however threshnet was installed."""
    return MissingToolError(f"{problem}; run: pip install 'threshnet[{extra}]'")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put `place` before the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


@contextmanager
def arguments_as_flags(as_flags: bool = True) -> Iterator[None]:
    """Make `argument` spell arguments as the command line's flags."""
    token = _AS_FLAGS.set(as_flags)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)


def argument(name: str, value: object = None, *, flag: str | None = None) -> str:
    """Spell an argument for a message, as the caller would write it.

    `argument("stream_width", 8)` is `stream_width=8` in Python, and `--stream-width 8` on the
    command line. `flag` is the whole text for a command line that does not follow the name.
    """
    if not _AS_FLAGS.get():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    words = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return flag or (f"--no-{words}" if value is False else f"--{words}")
    return flag or f"--{words} {value}"


def quote(value: object) -> str:
    """Show a user's value inside a message: short, and with control characters escaped."""
    item = getattr(value, "item", None)
    text = repr(item() if item and getattr(value, "ndim", None) == 0 else value)
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."


def in_words(items: Sequence[str], conjunction: str) -> str:
    """Such as "a, b or c"."""
    return f" {conjunction} ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def check_integer(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int, provided that it is an integer from `low` to `high`."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number <= high:
            return number
    raise InputError(f"{name} must be an integer from {low:,} to {high:,}, not {quote(value)}")


def check_real(name: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, provided that it is a number from `low` to `high`."""
    if low <= (number := as_real(value)) <= high:
        return number
    raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {quote(value)}")


def check_between(name: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, provided that `low` < `value` < `high`."""
    if low < (number := as_real(value)) < high:
        return number
    upper = "finite" if high == math.inf else f"below {high:g}"
    raise InputError(f"{name} must be above {low:g} and {upper}, not {quote(value)}")


def check_below(name: str, value: object, high: float) -> float:
    """Return `value` as a float, provided that 0 <= `value` < `high`."""
    if 0 <= (number := as_real(value)) < high:
        return number
    raise InputError(f"{name} must be at least 0 and below {high:g}, not {quote(value)}")


def as_real(value: object) -> float:
    """`value` as a float. Anything else becomes NaN, which fails every check of a range."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            return float(value) + 0.0  # Adding 0 turns -0.0 into 0.0.
    return math.nan


def check_switch(name: str, value: object) -> bool:
    """Return `value` as a bool, provided that it is one. A text such as "no" would be true."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {quote(value)}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {quote(value)}")


def warn_caller(message: str) -> None:
    """Give a warning at the line that called threshnet, however deep inside it this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("threshnet."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def check_list(name: str, items: object, *, ordered: bool = True) -> tuple[Any, ...]:
    """Return `items` as a tuple, provided that they are neither a text nor a mapping.

    If their order matters, a set gives a warning.
    """
    if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be a list, not {quote(items)}")
    if ordered and isinstance(items, set | frozenset) and len(items) > 1:
        warn_caller(f"the order of {name} matters, but a set's can differ in each run; give a list")
    return tuple(items)


def check_field(record: object, name: str, check: Callable[..., object], *limits: float) -> None:
    """Check a frozen record's field that is also an argument, and keep what `check` returns.

    That is a plain Python number, which neither overflows nor troubles JSON as numpy's would.
    """
    object.__setattr__(record, name, check(argument(name), getattr(record, name), *limits))
