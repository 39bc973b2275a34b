"""What the parts of the Ji and Psaltis report share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from matplotlib.axes import Axes

from ....sim import capacity
from ....sim.theory.bounds import printed_counting_bound
from ...reports.plot_text import axis_label, setting, stated_trials
from ...studies.cells import Cell, Results
from ..report import Request, Section

Record = dict[str, Any]


@dataclass(frozen=True)
class Chapter(Section):
    """A part's section, with its findings. `cut` says what a default run leaves out."""

    findings: Sequence[str]
    figures: Any
    cut: str | None = None


def hebb_capacity(**options: Any) -> Record:
    result = asdict(capacity(rule="hebb", **options))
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


def capacity_record(cell: Cell, results: Results) -> Record:
    """A capacity with its arguments, as a row of a CSV."""
    low, high = results[cell]["interval"]
    return {**cell.arguments, "capacity": results[cell]["capacity"], "low": low, "high": high}


def paper_counting_bound(inputs: int, pairs: int | None) -> float:
    """log2 of the paper's count of networks. Its W takes both rows of a pair, equal or not."""
    return printed_counting_bound(inputs, pairs, free_rows=pairs is not None)


def stated_capacity(records: Sequence[Record]) -> list[str]:
    """What a plot states of the records of `capacity_record`."""
    labels, seed = (setting(key, records[0][key]) for key in ("label_model", "seed"))
    trials = stated_trials(column(records, "trials"))
    return [setting("rule", "hebb"), labels, setting("eta", 0.1), trials, seed]


def network_name(inputs: int, pairs: int | None) -> str:
    return f"N = {inputs:,}" + (f", L = {pairs:,}" if pairs else "")


def column(records: Sequence[Record], key: str) -> list[Any]:
    return [record[key] for record in records]


def grouped(records: Sequence[Record], key: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record[key], []).append(record)
    return groups


def size_axis(axes: Axes, records: Sequence[Record], key: str) -> None:
    """A logarithmic horizontal axis, with a tick at each size that was measured."""
    sizes = sorted(set(column(records, key)))
    axes.set(xscale="log", xlabel=axis_label(key))
    axes.set_xticks(sizes, map(str, sizes), fontsize="small")
    axes.set_xticks([], minor=True)


def draw_capacities(
    axes: Axes, records: Sequence[Record], across: str, per: str | None = None, **style: Any
) -> None:
    """Capacities with their intervals against one column, divided by the column `per`."""
    low, middle, high = (
        [record[key] / (record[per] if per else 1) for record in records]
        for key in ("low", "capacity", "high")
    )
    reach = [[abs(end - at) for end, at in zip(ends, middle, strict=True)] for ends in (low, high)]
    axes.errorbar(column(records, across), middle, reach, **style)
