"""What the parts of the Ji and Psaltis report share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ....sim import capacity
from ....sim.progress import Progress
from ...studies import Cell, Results
from ..report import Request, Section

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Record = dict[str, Any]

FEWEST_TRIALS = 200


@dataclass(frozen=True)
class Chapter:
    """A section, with its share of the report's opening. `cut` is what only a full run does."""

    section: Section
    findings: Sequence[str]
    figures: Any
    cut: str | None = None


@dataclass(frozen=True)
class Part:
    cells: Callable[[Request], Sequence[Cell]]
    chapter: Callable[[Request, Results], Chapter]


def hebb_capacity(*, threads: int, progress: Progress, **options: Any) -> Record:
    result = asdict(capacity(rule="hebb", threads=threads, progress=progress, **options))
    return {key: result[key] for key in ("capacity", "interval", "bounds")}


def capacity_cell(
    request: Request, inputs: int, pairs: int | None, epsilon: float, trials: int, labels: str
) -> Cell:
    arguments = {
        "inputs": inputs,
        "pairs": pairs,
        "epsilon": epsilon,
        "trials": trials,
        "label_model": labels,
        "seed": request.seed,
    }
    label = f"{network_name(inputs, pairs)}, epsilon {epsilon:g}"
    return Cell("hebb-capacity", hebb_capacity, arguments, label)


def affordable_trials(request: Request, work: float) -> int:
    """The trials for a size at which one trial takes about this many operations."""
    most, budget = (10_000, 4e10) if request.full else (2_000, 1e10)
    return int(min(most, max(FEWEST_TRIALS, budget // work // 100 * 100)))


def capacity_record(cell: Cell, results: Results) -> Record:
    """A capacity with its arguments, as a row of a CSV."""
    low, high = results[cell]["interval"]
    return {**cell.arguments, "capacity": results[cell]["capacity"], "low": low, "high": high}


def with_interval(record: Mapping[str, Any]) -> str:
    return "{capacity:,} ({low:,} to {high:,})".format(**record)


def network_name(inputs: int, pairs: int | None) -> str:
    return f"N = {inputs:,}" + (f", L = {pairs:,}" if pairs else "")


def column(records: Sequence[Record], key: str) -> list[Any]:
    return [record[key] for record in records]


def grouped(records: Sequence[Record], key: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record[key], []).append(record)
    return groups


def draw_capacities(
    axes: "Axes", records: Sequence[Record], across: str, per: str | None = None, **style: Any
) -> None:
    """Capacities with their intervals against one column, divided by the column `per`."""
    low, middle, high = (
        [record[key] / (record[per] if per else 1) for record in records]
        for key in ("low", "capacity", "high")
    )
    reach = [[abs(end - at) for end, at in zip(ends, middle, strict=True)] for ends in (low, high)]
    axes.errorbar(column(records, across), middle, reach, markersize=4, linewidth=1, **style)


def finish(axes: "Axes", **settings: Any) -> None:
    axes.set(**settings)
    axes.grid(alpha=0.25)
    axes.legend(fontsize="small")
