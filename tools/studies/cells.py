"""The unit of work that a study runs, stores and never repeats. To users, a cell is a job."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...sim.progress import Progress

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


def canonical(value: object) -> str:
    """JSON on one line of ASCII, the same for equal objects. NaN and infinity are refused."""
    return _CANONICAL.encode(value)


def digest(value: object) -> str:
    """A short name for a JSON value, which only equal values share."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


def cell_key(task: str, arguments: Mapping[str, Any]) -> str:
    return canonical([task, arguments])


@dataclass(frozen=True, eq=False)
class Cell:
    """One stored unit of a study: the call `function(**arguments, threads=..., progress=...)`.

    The function must be defined at the top level of a module, so that a cell can be pickled. It
    returns JSON that depends only on `arguments`, which are JSON too, so no timings. It should call
    `progress` with a line of text every second or so, since only there can it be abandoned.

    Cells are equal when their `task` and `arguments` are. Journals store both with the result, so
    none of the three may change form. Leave a new argument out where it has the old meaning, and
    read results so that a new key may be missing. `label` only names the cell in progress lines.
    """

    task: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    label: str = ""
    # For the fingerprint of a user's own value: its key and name. It concerns no other results.
    concerns: tuple[str, str] | None = None

    @cached_property
    def key(self) -> str:
        return cell_key(self.task, self.arguments)

    def compute(self, threads: int = 1, progress: Progress = lambda _: None) -> Any:
        return self.function(**self.arguments, threads=threads, progress=progress)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


Results = Mapping[Cell, Any]
