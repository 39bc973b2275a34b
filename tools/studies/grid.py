"""A sweep's TOML file, and the grid of points that it spans."""

import math
import numbers
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, cast

from ...sim.errors import InputError, argument, check_choice, naming, quote
from ...sim.files import PathLike, decode_text
from ...sim.progress import Progress
from ...sim.rules.hebb import Hebb
from ...sim.rules.registry import OWN_RULE, RULES
from .own_values import OwnValue, with_own_values
from .points import (
    NOT_KEYS,
    OPTIONS,
    SEARCH_ONLY,
    Point,
    Value,
    applies,
    at_load,
    check_point,
    describe_point,
    exists,
    naming_keys,
)

MAX_POINTS = 100_000
MAX_FILE_BYTES = 1 << 20

_SIZES = ("load", "samples")
_SYMBOLS = {"n": "inputs", "l": "pairs", "p": "samples", "alpha": "load"}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "a name in quotes"}


@dataclass(frozen=True)
class Grid:
    """The values of each key, in the order of `OPTIONS`. A key at its default is left out."""

    axes: Mapping[str, tuple[Value, ...]]

    @property
    def searches(self) -> bool:
        return not any(key in self.axes for key in _SIZES)

    @property
    def varying(self) -> list[str]:
        return [key for key, values in self.axes.items() if len(values) > 1]

    @property
    def notes(self) -> tuple[str, ...]:
        """How each file of rows was read, after its name in the study."""
        own = (name for name in self.axes.get("patterns", ()) if isinstance(name, OwnValue))
        return tuple(f"{name}: {note}" for name in own for note in name.content.notes)

    @property
    def identity(self) -> dict[str, Any]:
        """What tells this study from others. It ignores the order within a list."""
        return {"command": "sweep"} | {
            key: sorted(values, key=lambda value: (value is not None, value))
            for key, values in self.axes.items()
        }

    @cached_property
    def points(self) -> list[Point]:
        """The distinct grid points, each without the keys that it ignores or has at the default.

        A load has become samples, so loads that round to one size are one grid point.
        """
        distinct: dict[object, Point] = {}
        for values in product(*self.axes.values()):
            given = dict(zip(self.axes, values, strict=True))
            if exists(given):
                point: Point = {
                    key: value
                    for key, value in given.items()
                    if value != OPTIONS[key].default and applies(key, given)
                }
                if "load" in point:
                    with naming(f"at {describe_point(point)}"):
                        point = at_load(point)
                distinct.setdefault(tuple(point.items()), point)
        return list(distinct.values())

    def check(self, progress: Progress) -> None:
        """Refuse a point that cannot be measured, and a value that no point uses."""
        used = {item for point in self.points for item in point.items()}
        used |= {("load", load) for load in self.axes.get("load", ())}  # Each became samples.
        for key in sorted(self.axes, key=lambda key: key != "rule"):
            for value in self.axes[key]:
                is_usual = value == OPTIONS[key].default or value == "independent"
                if not is_usual and (key, value) not in used:
                    raise InputError(
                        f"{key} = {quote(value)} has no meaning for the rules and networks "
                        "(pairs) of this study; leave it out, or add one that uses it"
                    )
        for number, point in enumerate(self.points):
            if number % 100 == 0:
                progress(f"{number:,} of {len(self.points):,} grid points checked")
            with naming(f"at {describe_point(point)}"):
                check_point(point)


def read_study(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"a study's file has at most {MAX_FILE_BYTES:,} bytes")
    text = decode_text(content)
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'not valid TOML: {error}; write lines such as inputs = [63, 255] and rule = "hebb"'
        ) from None


def grid_of(study: Mapping[str, Any], folder: Path = Path()) -> Grid:
    """The files that the study names are found from `folder`."""
    given: dict[str, tuple[Value, ...]] = {}
    for spelling, entry in study.items():
        key = _key(spelling, entry)
        if key in given:
            raise InputError(f"{key} is given twice, with - and with _; keep one")
        is_list = isinstance(entry, Iterable) and not isinstance(entry, str)
        with naming_keys():
            values = with_own_values(key, list(entry) if is_list else [entry], folder)
        given[key] = tuple(dict.fromkeys(_value(key, x) for x in values))
        if not given[key]:
            raise InputError(f"{key} is an empty list; give at least one value")
    if "inputs" not in given:
        raise InputError("the key inputs is missing; add a line such as inputs = [63, 255]")
    # Leave the default rule out. With a single pair, the default may be hebb-positive instead.
    if given.get("rule") == (Hebb.name,) and 1 not in given.get("pairs", ()):
        del given["rule"]
    axes = {
        key: given[key] for key in OPTIONS if given.get(key) not in (None, (OPTIONS[key].default,))
    }
    sizes = [key for key in _SIZES if key in axes]
    if len(sizes) > 1:
        raise InputError("load and samples both give the sizes; keep one")
    if sizes and (unused := sorted(SEARCH_ONLY & set(axes))):
        raise InputError(f"only a search uses {unused[0]}; leave out either it or {sizes[0]}")
    if (size := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise InputError(
            f"the grid has {size:,} points, past the limit of {MAX_POINTS:,}; "
            "shorten a list, or split the study"
        )
    return Grid(axes)


def _key(spelling: object, entry: object) -> str:
    key = str(spelling).replace("-", "_")
    if isinstance(entry, Mapping):
        raise InputError(
            f"{quote(spelling)} is a table, and a study has none; write plain lines such as "
            "inputs = [63, 255], under no [heading]"
        )
    if key in OPTIONS:
        return key
    if key == "per_trial":
        raise InputError(
            f"{key} only adds a file, so it is no key of a study; "
            f"give {argument(key, True)} to sweep"
        )
    if key in (*NOT_KEYS, "scheduler", "plot", "plot_formats", "json"):
        raise InputError(f"{key} changes no result, so it is no key of a study; leave it out")
    close = _SYMBOLS.get(key.lower()) or next(iter(get_close_matches(key.lower(), OPTIONS, 1)), "")
    advice = f"did you mean {close}?" if close else f"the keys are {', '.join(OPTIONS)}"
    raise InputError(f"unknown key {quote(spelling)}; {advice}")


def _value(key: str, value: object) -> Value:
    """Convert a value to its one canonical form, so that equal studies are stored alike."""
    kind, default = OPTIONS[key]
    # TOML has no null.
    if value is None or (isinstance(value, str) and value.lower() == "none"):
        if default is None and key not in ("inputs", *_SIZES):
            return None
    elif isinstance(value, bool | str):
        if key == "rule" and not isinstance(value, OwnValue):
            check_choice("rule", value, [*RULES, OWN_RULE])
        if isinstance(value, kind) and kind is not int:
            return value
    elif isinstance(value, numbers.Real) and abs(number := cast(float, value)) < 2**128:
        if kind is float:
            return float(value) + 0.0  # Which turns -0.0 into 0.0.
        if kind is int and number == int(number):
            return None if key == "pairs" and not value else int(number)
    raise InputError(f"{key} must be {_KINDS[kind]}, or a list of such, not {quote(value)}")
