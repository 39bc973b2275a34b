"""A panel for each table of Kraaijveld and Duin, with their effective capacities and ours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...reports.plots import COLOURS
from .experiments import SUBSETS, Outcome, PaperTable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PAPER, _OURS = "#555555", COLOURS[0]


def _grid(panels: int) -> tuple[int, int]:
    columns = min(panels, 2)
    return -(-panels // columns), columns


def plot_size(panels: int) -> tuple[float, float]:
    rows, columns = _grid(panels)
    return 2 + 4 * columns, 1 + 2.5 * rows


def draw_tables(measured: Sequence[tuple[PaperTable, Sequence[Outcome]]], figure: "Figure") -> None:
    legend: dict[str, Artist] = {}
    for number, (table, found) in enumerate(measured, 1):
        axes = figure.add_subplot(*_grid(len(measured)), number)
        _draw_table(axes, table, found)
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=4, fontsize="small")


def _draw_table(axes: "Axes", table: PaperTable, found: Sequence[Outcome]) -> None:
    from matplotlib.ticker import MaxNLocator

    places = range(len(found))
    paper = [outcome.entry.paper for outcome in found]
    band = "paper, give or take 1"
    axes.bar(places, 2, 0.7, [value - 1 for value in paper], color=_PAPER, alpha=0.15, label=band)
    axes.hlines(paper, [x - 0.35 for x in places], [x + 0.35 for x in places], _PAPER)
    for place, outcome in enumerate(found):
        is_cut = outcome.subsets < SUBSETS
        label, filling = ("ours, with fewer subsets", "white") if is_cut else ("ours", _OURS)
        axes.plot(place, outcome.capacity, "o", color=_OURS, mfc=filling, label=label)

    # Realisations of one setting share a tick.
    groups: dict[str, list[int]] = {}
    for place, outcome in enumerate(found):
        groups.setdefault(f"{outcome.value:g}", []).append(place)
    axes.set_xticks([sum(group) / len(group) for group in groups.values()], list(groups))
    axes.tick_params(labelsize="small")
    axes.set_ylim(0, max(*paper, *(outcome.capacity for outcome in found)) + 1.5)
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    axes.set_title(table.title, fontsize="medium")
    axes.set_xlabel(table.symbol + ", five realisations of each" * table.has_realisations)
    axes.set_ylabel("effective capacity")
    axes.grid(axis="y", alpha=0.25)
