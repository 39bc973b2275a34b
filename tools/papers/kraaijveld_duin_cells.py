"""The cell behind each experiment of Kraaijveld and Duin, and what is cut to make it affordable."""

from dataclasses import asdict, dataclass
from typing import Any

from ...sim import shatter
from ...sim.progress import Progress
from ..studies import Cell, Results
from .kraaijveld_duin_tables import STANDARD, SUBSETS, Entry, Experiment, PaperTable
from .paper import Request


def subsets_for(experiment: Experiment, full: bool) -> int:
    """How many subsets of a size must fail. The cuts follow the cost, not the result."""
    if full or experiment == STANDARD:
        return SUBSETS
    if experiment.updates >= 10**7:
        return 16
    if experiment.updates >= 10**6 or experiment.inputs >= 10:
        return 100
    is_cheap = experiment.hidden < STANDARD.hidden or experiment.updates < STANDARD.updates
    return SUBSETS if is_cheap else 250


def effective_capacity(*, threads: int, progress: Progress, **options: Any) -> dict[str, Any]:
    result = shatter(**options, threads=threads, progress=progress)
    return {
        "capacity": result.effective_capacity,
        "bounds": result.bounds,
        "witness": asdict(result.witness),
    }


def cell_of(experiment: Experiment, request: Request) -> Cell:
    settings, standard = asdict(experiment), asdict(STANDARD)
    changes = [f"{name} {value:g}" for name, value in settings.items() if value != standard[name]]
    return Cell(
        "effective-capacity",
        effective_capacity,
        {**settings, "subsets": subsets_for(experiment, request.full), "seed": request.seed},
        ", ".join(changes).replace("_", " ") or "the standard experiment",
    )


def rough_cost(cell: Cell) -> float:
    """Only for starting the costly cells last."""
    given = cell.arguments
    return float(given["subsets"] * given["updates"] * (given["hidden"] + 1) * given["inputs"])


@dataclass(frozen=True)
class Outcome:
    """An entry of a table, with what we measured for it."""

    table: PaperTable
    entry: Entry
    cell: Cell
    result: dict[str, Any]

    @property
    def capacity(self) -> int:
        return int(self.result["capacity"])

    @property
    def subsets(self) -> int:
        return int(self.cell.arguments["subsets"])

    @property
    def agrees(self) -> bool:
        return abs(self.capacity - self.entry.paper) <= 1

    @property
    def value(self) -> float:
        """What the table's setting is in this entry."""
        value: float = self.cell.arguments[self.table.varies]
        return value

    @property
    def setting(self) -> str:
        return f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:g}"

    @property
    def place(self) -> str:
        place = f"{self.table.mention} at {self.table.symbol} = {self.setting}"
        if self.table.has_realisations:
            place += f" (realisation {self.entry.experiment.init_seed + 1})"
        return place


def outcomes(table: PaperTable, request: Request, results: Results) -> list[Outcome]:
    cells = ((entry, cell_of(entry.experiment, request)) for entry in table.entries)
    return [Outcome(table, entry, cell, results[cell]) for entry, cell in cells]
