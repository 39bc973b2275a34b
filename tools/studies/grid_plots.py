"""Plots of a sweep, laid out by how many keys vary and over how many values."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..reports.plots import new_figure, save_figure
from .grid import Grid
from .points import OPTIONS, Row, describe_point, value_text

_MOST_LINES, _MOST_PANELS, _MOST_TICKS, _MOST_MARKERS = 10, 12, 12, 30
_MARKERS = "osD^vP<X>*"
_INTERVALS = "with 95% intervals"
_Groups = dict[tuple[Any, ...], list[Row]]


class _Quantity(NamedTuple):
    column: str
    label: str
    has_interval: bool


_CAPACITY = (_Quantity("capacity", "capacity, in samples", True),)
_CURVE = (
    _Quantity("success", "chance of success", True),
    _Quantity("mean_error", "mean error", False),
)


def plot_names(searches: bool) -> list[str]:
    return [f"{quantity.column}.png" for quantity in (_CAPACITY if searches else _CURVE)]


def draw_plots(rows: Sequence[Row], grid: Grid, folder: Path) -> list[Path]:
    """Draw each measured quantity, unless no point has a result."""
    measured = [row for row in rows if row["error"] is None]
    if not measured:
        return []
    paths = [folder / name for name in plot_names(grid.searches)]
    for quantity, path in zip(_CAPACITY if grid.searches else _CURVE, paths, strict=True):
        save_figure(_figure(measured, grid, quantity), path)
    return paths


def _figure(rows: list[Row], grid: Grid, quantity: _Quantity) -> Figure:
    figure = new_figure(8, 5)
    aligned = _at_listed_loads(rows, grid)
    counts = {key: len(_groups(aligned, [key])) for key in grid.varying}

    def rank(key: str) -> tuple[bool, ...]:
        """Rank a key for the horizontal axis: the size first, then numbers with many values."""
        is_number = OPTIONS[key].kind in (int, float) and key != "seed"
        return key in ("load", "samples"), is_number, counts[key] > 2

    keys = [key for key in counts if counts[key] > 1]
    keys.sort(key=lambda key: (*rank(key), counts[key]), reverse=True)
    figure.suptitle(textwrap.fill(_title(aligned, grid, keys), 90), fontsize="medium")

    x, *others = keys or ["inputs"]
    for split in range(len(others) + 1):
        if split and len(others) == 1:
            _heat_map(figure, aligned, x, others[0], quantity)
            return figure
        inner, outer = others[: len(others) - split], others[len(others) - split :]
        lines, panels = list(_groups(rows, inner)), _groups(rows, outer)
        if len(lines) <= _MOST_LINES and len(panels) <= _MOST_PANELS:
            scale = _Scale(rows, x)
            all_axes = _panels(figure, len(panels), quantity, rows)
            for axes, (values, panel) in zip(all_axes, panels.items(), strict=True):
                axes.set_title(textwrap.fill(_name(outer, values), 40), fontsize="small")
                for line, members in _groups(panel, inner).items():
                    _line(axes, members, scale, quantity, lines.index(line), _name(inner, line))
                scale.apply(axes)
            if quantity.has_interval:
                # In the axis label, since a single line has no legend.
                for axes in all_axes:
                    axes.set_ylabel(f"{quantity.label}\n{_INTERVALS}" * bool(axes.get_ylabel()))
            if inner:
                _legend(figure, all_axes)
            return figure
    _overview(figure, aligned, keys, quantity)
    return figure


def _at_listed_loads(rows: list[Row], grid: Grid) -> list[Row]:
    """Rounding gives each network loads of its own. Move them to the nearest that was asked for."""
    if "load" not in grid.axes:
        return rows
    listed = np.array(grid.axes["load"], float)
    nearest = (listed[np.abs(listed - load).argmin()] for load in _column(rows, "load"))
    return [row | {"load": float(load)} for row, load in zip(rows, nearest, strict=True)]


def _title(rows: Sequence[Row], grid: Grid, drawn: Sequence[str]) -> str:
    """List the options that no axis, line or panel shows, with the values that were used."""
    used = {
        key: [value_text(value) for (value,) in _groups(rows, [key]) if value is not None]
        for key in OPTIONS
        if key in ("rule", "label_model", *grid.axes) and key not in drawn
    }
    # Grouped labels are easier to store, so a plot that mixes the two models must say so.
    if len(used.get("label_model", ())) > 1 and "label_model" not in grid.axes:
        used["label_model"] = ["grouped for hebb with pairs"]
    return describe_point({key: " or ".join(values) for key, values in used.items() if values})


def _groups(rows: Sequence[Row], keys: Sequence[str]) -> _Groups:
    groups: _Groups = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def _name(keys: Sequence[str], values: Sequence[Any]) -> str:
    """Label a line or a panel. Unused options are left out, but no pairs stays: it means N-1."""
    given = zip(keys, values, strict=True)
    said = {key: x for key, x in given if x is not None or key == "pairs" or len(keys) == 1}
    return describe_point(said)


def _is_wide(values: Sequence[float]) -> bool:
    return min(values) > 0 and max(values) >= 15 * min(values)


class _Scale:
    """Where a key's values lie on an axis: numbers at their size, anything else evenly spaced."""

    def __init__(self, rows: Sequence[Row], key: str, *, evenly: bool = False) -> None:
        self.key = key
        self.values = [value for (value,) in _groups(rows, [key])]
        is_number = OPTIONS[key].kind in (int, float)
        if is_number:
            none_at = -math.inf if key == "pairs" else math.inf
            self.values.sort(key=lambda value: none_at if value is None else value)
        self.is_even = evenly or not is_number or None in self.values or key == "seed"
        self.places = {x: index if self.is_even else x for index, x in enumerate(self.values)}

    def ticks(self) -> tuple[list[float], list[str]]:
        shown = self.values[:: -(-len(self.values) // _MOST_TICKS)]
        labels = [f"{x:g}" if isinstance(x, float) else value_text(x) for x in shown]
        return [self.places[x] for x in shown], labels

    def apply(self, axes: Axes) -> None:
        axes.set_xlabel(self.key)
        steps = np.diff(list(self.places.values()))
        is_log = not self.is_even and _is_wide(self.values) and steps.max() > 2 * steps.min()
        if is_log:
            axes.set_xscale("log")
        if self.is_even or (len(self.values) <= 6 and (is_log or self.values[0] >= 1)):
            axes.set_xticks(*self.ticks())
            axes.set_xticks([], minor=True)


def _panels(figure: Figure, count: int, quantity: _Quantity, rows: list[Row]) -> list[Axes]:
    columns = 2 if count == 4 else min(count, 3)
    height = -(-count // columns)
    if count > 1:
        figure.set_size_inches(2 + 3.6 * columns, 1 + 3 * height)
    panels: list[Axes] = []
    for index in range(count):
        axes = figure.add_subplot(height, columns, index + 1, sharey=panels[0] if panels else None)
        axes.grid(alpha=0.25)
        axes.set_ylabel(quantity.label * (index % columns == 0))
        panels.append(axes)
    if quantity.column == "capacity" and _is_wide(_column(rows, "capacity")):
        panels[0].set_yscale("log")
        _plain_numbers(panels[0].yaxis)
    return panels


def _plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis 10, 20, 50, not in powers of ten."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(NullFormatter())


def _column(rows: Sequence[Row], column: str) -> Any:
    return np.array([row[column] for row in rows], float)


def _line(
    axes: Axes, rows: list[Row], scale: _Scale, quantity: _Quantity, index: int, label: str
) -> None:
    rows = sorted(rows, key=lambda row: scale.places[row[scale.key]])
    x, color = [scale.places[row[scale.key]] for row in rows], f"C{index}"
    is_sparse = len(rows) <= _MOST_MARKERS
    style = _MARKERS[index] * is_sparse + "-" * (OPTIONS[scale.key].kind in (int, float))
    axes.plot(x, _column(rows, quantity.column), style, color=color, label=label, ms=4, lw=1.2)
    if quantity.has_interval:
        low, high = (_column(rows, f"{quantity.column}_{end}") for end in ("low", "high"))
        if is_sparse:
            axes.vlines(x, low, high, color=color, linewidth=1)
        else:
            axes.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0)


def _legend(figure: Figure, panels: Sequence[Axes]) -> None:
    lines = {str(line.get_label()): line for axes in panels for line in axes.get_lines()}
    columns = 2 if max(map(len, lines)) > 20 else 4
    figure.legend(
        lines.values(),
        [label.replace("pairs = none", "N-1") for label in lines],
        loc="outside lower center",
        ncols=columns,
        fontsize="small",
    )


def _heat_map(figure: Figure, rows: list[Row], x: str, y: str, quantity: _Quantity) -> None:
    across, up = _Scale(rows, x, evenly=True), _Scale(rows, y, evenly=True)
    image = np.full((len(up.values), len(across.values)), np.nan)
    for row in rows:
        image[up.places[row[y]], across.places[row[x]]] = row[quantity.column]
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    shown = axes.imshow(image, origin="lower", aspect="auto", interpolation="nearest")
    axes.set_xticks(*across.ticks())
    axes.set_yticks(*up.ticks())
    figure.colorbar(shown, label=quantity.label)


def _overview(figure: Figure, rows: list[Row], keys: list[str], quantity: _Quantity) -> None:
    """A panel for each key, with the spread over all the others."""
    panels = _panels(figure, len(keys), quantity, rows)
    for axes, key in zip(panels, keys, strict=True):
        scale, groups = _Scale(rows, key), _groups(rows, [key])
        columns = [_column(groups[(value,)], quantity.column) for value in scale.values]
        least, low, high, most = np.transpose([np.percentile(c, [0, 25, 75, 100]) for c in columns])
        x = list(scale.places.values())
        axes.fill_between(x, least, most, color="C0", alpha=0.12, lw=0, label="range")
        axes.fill_between(x, low, high, color="C0", alpha=0.3, lw=0, label="middle half")
        style = "o" * (len(x) <= _MOST_MARKERS) + "-"
        axes.plot(x, [c.mean() for c in columns], style, ms=4, label="mean over the other keys")
        scale.apply(axes)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
