"""What a search finds, and the rule that chooses among its designs."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...boards import BoardInfo
from ...sim import FileFit


@dataclass(frozen=True)
class TriedDesign:
    """A design that was trained and fits, with the core that `build` would try first.

    `levels` is the thermometers' K, or None for the encoders that `train` uses without a board.
    `cells` include the serial link.
    """

    shape: tuple[int, ...]
    levels: int | None
    copies: int
    accuracy: float
    arch: str
    cells: int
    ram_blocks: int
    cycles_per_vector: int
    spram_blocks: int = 0


@dataclass(frozen=True)
class BoardSearch:
    """What `train_for_board` found.

    Attributes
    ----------
    fit : FileFit
        The chosen design, trained on all training rows.
    board : BoardInfo
    designs : tuple of TriedDesign
        Smallest first, by cells times cycles. Each has its `shape`, `levels`, `copies` and
        `accuracy`, and its core's `arch`, `cells`, `ram_blocks`, `spram_blocks` and
        `cycles_per_vector`.
    chosen : int
        The index of the first design whose accuracy is within `noise` of the best.
    noise : float
        The standard error of a difference between two accuracies near the best.
    validated_rows : int
        The rows behind each accuracy. Each was scored by a network that had not seen it.
    untried : int
        How many more designs would fit.
    """

    fit: FileFit
    board: BoardInfo
    designs: tuple[TriedDesign, ...]
    chosen: int
    noise: float
    validated_rows: int
    untried: int


def by_size(design: TriedDesign) -> tuple[int, float]:
    """Cells alone would mislead, since `build` spends a chip's spare cells on speed."""
    return design.cells * design.cycles_per_vector, -design.accuracy


def noise(designs: Sequence[TriedDesign], rows: int) -> float:
    # Laplace's estimate, since even a perfect score on a few rows is uncertain.
    chance = (max(design.accuracy for design in designs) * rows + 1) / (rows + 2)
    return float((2 * chance * (1 - chance) / rows) ** 0.5)


def choose(designs: Sequence[TriedDesign], rows: int) -> TriedDesign:
    """The smallest design that is within noise of the most accurate."""
    enough = max(design.accuracy for design in designs) - noise(designs, rows)
    return min((design for design in designs if design.accuracy >= enough), key=by_size)
