"""The argument `patterns`: where the samples of a measurement's trials come from."""

import hashlib
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..distribution import Distribution
from ..errors import InputError, argument, arguments_as_flags, naming, quote
from ..functions import UserFunction, is_function
from ..model.bits import pack
from ..rules import Setup
from ..rules.rule import as_written
from ..words import Packed, Signs

PatternFunction = Callable[[np.random.Generator, int, int], tuple[ArrayLike, ArrayLike]]


class _Number(NamedTuple):
    """The number after a built-in name. It is below 1."""

    meaning: str
    may_be_zero: bool = False


_INPUT_KINDS = {
    "biased": _Number("the chance that an input is +1"),
    "sparse": _Number("the fraction of each pattern's inputs that are +1"),
    "correlated": _Number("the mean overlap of a pattern with the one before", may_be_zero=True),
}
_LABEL_KINDS = {
    "unbalanced": _Number("the chance that a label is +1"),
    "teacher": _Number("the chance that a label is flipped", may_be_zero=True),
}
_NAME = f"({'|'.join(['fair', 'rows', *_INPUT_KINDS, *_LABEL_KINDS])})" + r"(?=:|\s*\+|$)"
_CHOICES = (
    "fair, biased:P, sparse:F, correlated:C, rows:FILE, unbalanced:P, teacher[:NOISE], "
    "two of them joined by +, or a function as FILE.py:NAME"
)
# Spelled as the arguments of `shatter`, since the advice of the code that reads a table names them.
_SWITCHES = ("labelled", "header", "keep_case")
_READING = re.compile(rf",\s*({'|'.join(('label', 'encode', 'points', *_SWITCHES))})=")


@dataclass(frozen=True, eq=False)
class PatternSource:
    """A built-in kind of inputs and one of labels, or a user's function.

    It holds the rows of any file, so it can go to a worker that shares no disk. `notes` tell how
    they were read.
    """

    name: str = "fair"
    input_kind: str = "biased"
    input_value: float = 0.5
    label_kind: str = "unbalanced"
    label_value: float = 0.5
    function: UserFunction | None = None
    rows: Packed | None = None
    width: int = 0
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: object, folder: Path = Path()) -> "PatternSource":
        """From the argument `patterns`. A file's name is taken from `folder`."""
        if isinstance(given, PatternSource):
            return given
        if isinstance(given, str) and re.match(_NAME, given.strip()):
            with naming(f"{argument('patterns')} {quote(given)}"):
                return _built_in(given.strip(), folder)
        is_misspelt = isinstance(given, str) and re.search(r":[\d.]+(\+|$)", given)
        if is_misspelt or not is_function(given):
            raise InputError(f"{argument('patterns')} must be {_CHOICES}; not {quote(given)}")
        function = UserFunction.of("patterns", given, folder)
        return cls(function.name, function=function)

    def __str__(self) -> str:
        return self.name

    @property
    def digest(self) -> str | None:
        """Changes when the function or the rows do. It is None if the name says all."""
        if self.rows is not None:
            return hashlib.sha256(b"%d " % self.width + self.rows.tobytes()).hexdigest()[:16]
        return self.function.digest if self.function else None

    @property
    def has_teacher(self) -> bool:
        return self.label_kind == "teacher"

    @property
    def labels_each_sample(self) -> bool:
        """Whether the labels come with the patterns, so that they cannot be grouped."""
        return self.has_teacher or self.function is not None

    @property
    def has_fair_labels(self) -> bool:
        """Whether the labels are known to be fair, and independent of the inputs."""
        return not self.labels_each_sample and self.label_value == 0.5

    @property
    def is_fair(self) -> bool:
        return self.has_fair_labels and (self.input_kind, self.input_value) == ("biased", 0.5)

    def check(self, setup: Setup) -> None:
        """Refuse a network that these patterns do not suit."""
        if setup.groups and self.labels_each_sample:
            raise InputError(
                f"the patterns {self} give each sample its own label, so labels cannot be grouped; "
                f"use {argument('label_model', 'independent')}"
            )
        if self.rows is not None and self.width != setup.inputs:
            raise InputError(
                f"the patterns {self} have {self.width:,} inputs once encoded, not "
                f"{setup.inputs:,}; give {argument('inputs', self.width)} ({'; '.join(self.notes)})"
            )
        if self.input_kind == "sparse" and not 0 < (on := self._active(setup)) < setup.inputs:
            raise InputError(
                f"{self} has {on:,} of {setup.inputs:,} inputs on, so all patterns are alike; "
                "choose a fraction nearer 0.5, or more inputs"
            )

    def check_samples(self, samples: int) -> None:
        if self.rows is not None and samples > len(self.rows):
            raise InputError(
                f"the patterns {self} have {len(self.rows):,} distinct rows, too few for "
                f"{samples:,} samples; use fewer samples, or a longer file"
            )

    def distribution(self, setup: Setup) -> Distribution:
        voters = setup.rows * self.has_teacher
        labelled = partial(Distribution, voters=voters, label_chance=self.label_value)
        if self.input_kind == "sparse":
            return labelled("sparse", active=self._active(setup))
        if self.input_kind == "correlated":
            return labelled("correlated", input_chance=(1 - self.input_value) / 2)
        if self.input_kind == "rows":
            return labelled("rows", rows=self.rows)
        return labelled(input_chance=self.input_value)

    def _active(self, setup: Setup) -> int:
        return math.floor(2 * as_written(self.input_value) * setup.inputs + 1) // 2


FAIR_PATTERNS = PatternSource()


def has_fair_labels(name: str) -> bool:
    """What `PatternSource` says, from a result's `patterns` alone and without reading a file."""
    labels = (part for part in _parts(name) if part.partition(":")[0] in _LABEL_KINDS)
    return bool(re.match(_NAME, name)) and all(part == "unbalanced:0.5" for part in labels)


def _parts(text: str) -> list[str]:
    """Cut only before a built-in name, since a file's name may hold a + too."""
    return re.split(rf"\s*\+\s*(?={_NAME})", text)[::2]


def _built_in(text: str, folder: Path) -> PatternSource:
    inputs: dict[str, Any] = {}
    labels: dict[str, Any] = {}
    for part in _parts(text):
        kind, _, value = part.partition(":")
        if part == "fair":
            continue
        side = labels if kind in _LABEL_KINDS else inputs
        if side or kind not in ("rows", *_INPUT_KINDS, *_LABEL_KINDS):
            raise InputError(f"join at most one kind of inputs and one of labels, from {_CHOICES}")
        if kind == "rows":
            inputs |= {"name": part, "input_kind": kind, **_read_rows(value, folder)}
            continue
        number = _number(kind, value)
        prefix = "label" if side is labels else "input"
        name = "teacher" if (kind, number) == ("teacher", 0) else f"{kind}:{number}"
        side |= {"name": name, f"{prefix}_kind": kind, f"{prefix}_value": number}
    name = "+".join(side.pop("name") for side in (inputs, labels) if side)
    source = PatternSource(name or "fair", **inputs, **labels)
    if source.has_teacher and source.rows is not None:
        raise InputError("a file has no fresh rows to test a teacher's student on; use only one")
    return source


def _number(kind: str, text: str) -> float:
    meaning, may_be_zero = (_INPUT_KINDS | _LABEL_KINDS)[kind]
    try:
        number = float(text or "0" * (kind == "teacher")) + 0.0
    except ValueError:
        number = math.nan
    high = 0.5 if kind == "teacher" else 1
    if 0 < number < high or (may_be_zero and number == 0):
        return number
    raise InputError(
        f"write {kind}:NUMBER, such as {kind}:0.1, for {meaning}; "
        f"it is {'at least' if may_be_zero else 'above'} 0 and below {high}"
    )


def _read_rows(text: str, folder: Path) -> dict[str, Any]:
    """The fields of a `PatternSource` for FILE[,OPTION=VALUE...]."""
    from ..shattering.tables import Reading, file_pool
    from ..tables.choosing import parse_requests

    path, *words = _READING.split(text)
    if not path:
        raise InputError("write rows:FILE, with the name of a data file")
    options: dict[str, Any] = {"encode": []}
    for key, written in zip(words[::2], words[1::2], strict=True):
        value = written.strip(" '\"")
        if key in _SWITCHES:
            if value.lower() not in ("true", "false"):
                raise InputError(f"{key} is true or false, not {quote(value)}")
            options[key] = value.lower() == "true"
        elif key == "points":
            if not re.fullmatch("[1-9][0-9]{0,9}", value):
                raise InputError(f"points is how many rows to read, not {quote(value)}")
            options[key] = int(value)
        else:
            options[key] = [*options[key], value] if key == "encode" else value
    count = options.pop("points", None)
    file = folder / (Path(path).expanduser() if path[:2] == "~/" else path)  # No shell does it.
    with arguments_as_flags(False):
        options["encode"] = parse_requests(options["encode"])
        pool = file_pool(file, count, Reading(**options), lambda _: None, is_real=False)
    return {"rows": pack(pool.points), "width": pool.points.shape[1], "notes": pool.notes}


@dataclass(frozen=True)
class UserDraws:
    """The samples of every trial of one size, as a user's function draws them."""

    function: UserFunction
    inputs: int
    samples: int
    seed: int

    def samples_of(self, trial: int) -> tuple[Packed, Signs]:
        rng = self.function.generator(self.seed, trial)
        result = self.function.call(trial, rng, self.samples, self.inputs)
        if not isinstance(result, tuple | list) or len(result) != 2:
            found = "None" if result is None else f"a value of type {type(result).__name__}"
            raise self.function.wrong_result(trial, found, "return the two arrays x, y")
        x = self._signs(trial, "x", result[0], (self.samples, self.inputs))
        return pack(x), self._signs(trial, "y", result[1], (self.samples,))

    def _signs(self, trial: int, name: str, given: object, shape: tuple[int, ...]) -> Signs:
        def wrong(found: str, remedy: str) -> Exception:
            return self.function.wrong_result(trial, f"{name} {found}", remedy)

        wanted = f"return an array of +1 and -1 with the shape {shape}"
        try:
            array = np.asarray(given)
        except (TypeError, ValueError):
            raise wrong("that is no array", wanted) from None
        if array.shape != shape:
            raise wrong(f"with the shape {array.shape}", wanted)
        if array.dtype.kind not in "iuf":
            is_bool = array.dtype == bool
            raise wrong(f"of type {array.dtype}", f"return 2 * {name} - 1" if is_bool else wanted)
        if (others := np.abs(array) != 1).any():
            place = np.unravel_index(others.argmax(), shape)
            remedy = f"use +1 and -1 only, such as np.where({name} > 0, 1, -1)"
            at = ", ".join(map(str, place))
            raise wrong(f"with {name}[{at}] = {quote(array[place])}", remedy)
        return array.astype(np.int8)  # A copy, since the function may fill its array again.
