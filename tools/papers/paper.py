"""What a paper is to `reproduce`: cells to compute, and a report made of their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..studies import Cell, Results
from .report import Report


@dataclass(frozen=True)
class Request:
    """What the user asked for. `parts` holds the chosen ones of `Paper.parts`, by default all."""

    full: bool = False
    seed: int = 0
    parts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Paper:
    """`cells` start in the order given, so the costliest should come last.

    `report` finds a result by building its cell again: `results[cell]`. A cell that the default
    and the full run have in common is computed once for a folder. `parts` names what `--only`
    may pick.
    """

    cells: Callable[[Request], Sequence[Cell]]
    report: Callable[[Request, Results], Report]
    parts: tuple[str, ...]
