"""The experiments of Kraaijveld and Duin (1994): their tables, and the cells that repeat them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ....sim import shatter
from ...studies.cells import Cell, Results
from ..report import Request


@dataclass(frozen=True)
class ShatterSettings:
    """Arguments of `shatter`, as journals store them. The defaults are the standard experiment."""

    inputs: int = 2
    hidden: int = 100
    init_range: float = 0.01
    init_seed: int = 0
    learning_rate: float = 0.1
    momentum: float = 0.0
    updates: int = 100_000
    scale: float = 1.0


STANDARD = ShatterSettings()
SUBSETS = 1000


@dataclass(frozen=True)
class Entry:
    """One entry of a table: an experiment, and the effective capacity that the paper found.

    `sizes` are the printed W, lower bound and upper bound, where the paper has them.
    """

    experiment: ShatterSettings
    paper: int
    sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class PaperTable:
    """One of the paper's tables. It `varies` one setting, whose heading is `symbol`."""

    name: str
    title: str
    varies: str
    symbol: str
    entries: Sequence[Entry]

    @property
    def mention(self) -> str:
        """Its name within a sentence."""
        return self.title.partition(":")[0].lower()

    @property
    def has_realisations(self) -> bool:
        return any(entry.experiment.init_seed for entry in self.entries)


def _vary(
    field: str, values: Iterable[Any], printed: Iterable[int], base: ShatterSettings = STANDARD
) -> list[Entry]:
    return [
        Entry(replace(base, **{field: value}), paper)
        for value, paper in zip(values, printed, strict=True)
    ]


def _with_sizes(entries: Iterable[Entry], *rows: Iterable[int]) -> list[Entry]:
    return [
        replace(entry, sizes=tuple(sizes)) for entry, *sizes in zip(entries, *rows, strict=True)
    ]


LINEAR = PaperTable(
    "linear",
    "The linear check",
    "inputs",
    "inputs d",
    _vary("inputs", range(1, 6), range(2, 7), ShatterSettings(hidden=0)),
)

TABLES = (
    PaperTable(
        "table-2",
        "Table 2: hidden units",
        "hidden",
        "hidden units h",
        _with_sizes(
            _vary("hidden", (1, 2, 5, 10, 20, 50, 100), (3, 5, 6, 7, 7, 6, 5)),
            (5, 9, 21, 41, 81, 201, 401),
            (3, 4, 8, 20, 40, 100, 200),
            (24, 54, 169, 401, 945, 2860, 6496),
        ),
    ),
    PaperTable(
        "table-3",
        "Table 3: initial weights",
        "init_range",
        "initial range",
        [
            *_vary("init_seed", range(5), (5, 6, 6, 6, 6)),
            *_vary("init_seed", range(5), (6, 6, 7, 7, 7), ShatterSettings(init_range=1.0)),
            *_vary("init_seed", range(5), (1, 2, 2, 1, 2), ShatterSettings(init_range=100.0)),
        ],
    ),
    PaperTable(
        "table-4",
        "Table 4: learning rate",
        "learning_rate",
        "learning rate",
        _vary(
            "learning_rate",
            (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0),
            (1, 1, 2, 3, 4, 5, 5, 1),
        ),
    ),
    PaperTable(
        "table-5",
        "Table 5: updates",
        "updates",
        "updates",
        _vary("updates", (10**power for power in range(8)), (1, 1, 1, 3, 4, 5, 6, 6)),
    ),
    PaperTable(
        "table-6",
        "Table 6: scale of the data",
        "scale",
        "scale",
        _vary(
            "scale",
            (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0),
            (2, 3, 3, 4, 5, 7, 7, 7, 7),
        ),
    ),
    PaperTable(
        "table-7",
        "Table 7: dimension",
        "inputs",
        "inputs d",
        _with_sizes(
            _vary("inputs", (1, 2, 5, 10, 20), (4, 5, 7, 11, 15)),
            (301, 401, 701, 1201, 2201),
            (100, 200, 500, 1000, 2000),
            (4876, 6496, 11357, 19458, 35660),
        ),
    ),
)


def subsets_for(experiment: ShatterSettings, full: bool) -> int:
    """How many subsets of a size must fail. A default run cuts it by cost, never by result."""
    if full or experiment == STANDARD:
        return SUBSETS
    if experiment.updates >= 10**7:
        return 16
    if experiment.updates >= 10**6 or experiment.inputs >= 10:
        return 100
    is_cheap = experiment.hidden < STANDARD.hidden or experiment.updates < STANDARD.updates
    return SUBSETS if is_cheap else 250


def effective_capacity(**options: Any) -> dict[str, Any]:
    result = shatter(**options)
    return {
        "capacity": result.effective_capacity,
        "bounds": result.bounds,
        "witness": asdict(result.witness),
    }


def cell_of(experiment: ShatterSettings, request: Request) -> Cell:
    settings, standard = asdict(experiment), asdict(STANDARD)
    changes = [f"{name} {value:g}" for name, value in settings.items() if value != standard[name]]
    return Cell(
        "effective-capacity",
        effective_capacity,
        {**settings, "subsets": subsets_for(experiment, request.full), "seed": request.seed},
        ", ".join(changes).replace("_", " ") or "the standard experiment",
    )


def rough_cost(cell: Cell) -> float:
    """A cell's relative cost, good only for starting the costly ones last."""
    given = cell.arguments
    return float(given["subsets"] * given["updates"] * (given["hidden"] + 1) * given["inputs"])


@dataclass(frozen=True)
class EntryOutcome:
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
        """This entry's value of the setting that its table varies."""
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


def outcomes(table: PaperTable, request: Request, results: Results) -> list[EntryOutcome]:
    cells = ((entry, cell_of(entry.experiment, request)) for entry in table.entries)
    return [EntryOutcome(table, entry, cell, results[cell]) for entry, cell in cells]
