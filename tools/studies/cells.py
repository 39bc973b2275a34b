"""The unit of work that a study runs, stores and never repeats."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...sim.progress import Progress


def canonical(value: object) -> str:
    """JSON on one line of ASCII, the same for equal objects. NaN and infinity are refused."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest(value: object) -> str:
    """A short name for a JSON value, which only equal values share."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


def cell_key(task: str, arguments: Mapping[str, Any]) -> str:
    return canonical([task, arguments])


@dataclass(frozen=True, eq=False)
class Cell:
    """A call `function(**arguments, threads=..., progress=...)` that returns JSON.

    The function stands at the top level of a module, so that a cell can be pickled. Its result
    depends on `arguments` alone, which are JSON too, and holds no timings. It should call
    `progress` with a line of text every second or so: that is also where it is abandoned.

    Cells are equal when their `task` and `arguments` are. Journals hold both, and the result, so
    none of them may change its spelling: a new argument is left out where it has the old meaning,
    and whoever reads a result must do without a new key. `label` only names the cell while it runs.
    """

    task: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    label: str = ""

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
