"""Plots of a sweep, laid out by how many keys vary and over how many values."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from ...sim.montecarlo.loads import sizes_at
from ..reports.plot_text import (
    QUANTITIES,
    axis_label,
    listed,
    setting,
    settings,
    state,
    state_above,
    stated_trials,
    value_label,
    with_bars,
)
from ..reports.plots import (
    CHANCE_LIMITS,
    COLOURS,
    finish,
    given_axes,
    legend_below,
    new_figure,
    plain_log_ticks,
    round_ticks,
    save_plot,
    series_style,
)
from .grid import Grid
from .points import OPTIONS, Row, setup_at

_MOST_LINES, _MOST_PANELS, _MOST_TICKS, _MOST_MARKERS = 10, 12, 12, 30
# The other options go without saying where they are at their defaults.
_ALWAYS_STATED = ("k", "epsilon", "eta", "patterns", "seed")
_DECIDE_SIZES = ("inputs", "pairs", "free_rows", "label_model")
_Groups = dict[tuple[Any, ...], list[Row]]


def quantities(searches: bool) -> tuple[str, ...]:
    """The columns that are drawn. Each names its plot."""
    return ("capacity",) if searches else ("success", "mean_error")


def plot_names(searches: bool, formats: Sequence[str]) -> list[str]:
    return [f"{quantity}.{suffix}" for quantity in quantities(searches) for suffix in formats]


def draw_plots(rows: Sequence[Row], grid: Grid, folder: Path, formats: Sequence[str]) -> list[Path]:
    """Save a plot of each measured quantity, unless no point has a result."""
    paths: list[Path] = []
    if any(row["error"] is None for row in rows):
        for quantity in quantities(grid.searches):
            first, *_ = draw_grid(rows, grid.varying, grid.axes.get("load", ()), quantity)
            paths += save_plot(first, folder / quantity, formats)
    return paths


def draw_grid(
    rows: Sequence[Row],
    varying: Sequence[str],
    loads: Sequence[Any],
    quantity: str,
    ax: object = None,
) -> list[Axes]:
    """Draw one quantity on the axes `ax`, or in a new figure, and return the panels."""
    rows = [row for row in rows if row["error"] is None]
    aligned = _at_listed_loads(rows, loads)
    counts = {key: len(_groups(aligned, [key])) for key in varying}

    def rank(key: str) -> tuple[bool, ...]:
        """Rank a key for the horizontal axis: the size first, then numbers with many values."""
        is_number = OPTIONS[key].kind in (int, float) and key != "seed"
        return key in ("load", "samples"), is_number, counts[key] > 2

    keys = [key for key in counts if counts[key] > 1]
    keys.sort(key=lambda key: (*rank(key), counts[key]), reverse=True)
    sheet = _Sheet(ax, _stated(aligned, keys))

    x, *others = keys or ["inputs"]
    for split in range(len(others) + 1):
        if split and len(others) == 1:
            return _heat_map(sheet, aligned, x, others[0], quantity)
        inner, outer = others[: len(others) - split], others[len(others) - split :]
        if len(_groups(rows, inner)) <= _MOST_LINES and len(_groups(rows, outer)) <= _MOST_PANELS:
            return _lines(sheet, rows, x, inner, outer, quantity)
    return _overview(sheet, aligned, keys, quantity)


def _at_listed_loads(rows: Sequence[Row], loads: Sequence[Any]) -> Sequence[Row]:
    """Rounding gives each network loads of its own. Repeat a row at each load that came to it."""
    if not loads:
        return rows
    aligned: list[Row] = []
    for network, members in _groups(rows, _DECIDE_SIZES).items():
        given = {key: x for key, x in zip(_DECIDE_SIZES, network, strict=True) if x is not None}
        by_size = _groups(members, ["samples"])
        for load, samples in zip(loads, sizes_at(setup_at(given), loads), strict=True):
            aligned += [row | {"load": load} for row in by_size.get((samples,), ())]
    return aligned


def _stated(rows: Sequence[Row], drawn: Sequence[str]) -> list[str]:
    """The options that no axis, line or panel shows, with the values that were used."""
    phrases = []
    for key, option in OPTIONS.items():
        if key in drawn or (key == "samples" and "load" in rows[0]):
            continue
        unlisted = option.default if key == "patterns" else None
        used: list[Any] = list(dict.fromkeys(row.get(key, unlisted) for row in rows))
        used = [value for value in used if value is not None]
        if key == "label_model" and len(used) > 1:
            # Grouped labels are easier to store, so a plot that mixes the two models must say so.
            phrases.append("grouped labels for hebb with pairs, else independent")
        elif key == "trials" and used:
            phrases.append(stated_trials(used))
        elif used and (key in _ALWAYS_STATED or used != [option.default]):
            phrases.append(setting(key, *used))
        elif key == "pairs":
            phrases.append(setting(key, None))
    return phrases


class _Sheet:
    """Where a plot goes. A new figure has one title and one legend for all its panels."""

    def __init__(self, ax: object, stated: Sequence[str]) -> None:
        self.ax, self.stated = ax, stated
        self.figure = new_figure(8, 5)

    def panels(self, names: Sequence[Sequence[str]], ylabel: str, run: int = 0) -> list[Axes]:
        """A panel for each name, which is a list of phrases. Each `run` of them belong in a row."""
        if self.ax is not None:
            panels = given_axes(self.ax, len(names))
            for axes, name in zip(panels, names, strict=True):
                state(axes, [*name, *self.stated])
                axes.set_ylabel(ylabel)
            return panels
        usual = 2 if len(names) == 4 else min(len(names), 3)
        columns = run if 2 <= run <= 4 else usual
        height = -(-len(names) // columns)
        if len(names) > 1:
            self.figure.set_size_inches(2 + 3.6 * columns, 1 + 3 * height)
        state_above(self.figure, self.stated)
        panels = []
        for index, name in enumerate(names):
            axes = self.figure.add_subplot(height, columns, index + 1)
            axes.set_ylabel(ylabel * (index % columns == 0))
            state(axes, name)
            if panels:
                axes.sharey(panels[0])
            panels.append(axes)
        return panels

    def legend(self, panels: Sequence[Axes]) -> None:
        if self.ax is None:
            legend_below(self.figure, panels)
            return
        for axes in panels:
            finish(axes)


def _groups(rows: Sequence[Row], keys: Sequence[str]) -> _Groups:
    groups: _Groups = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def _name(keys: Sequence[str], values: Sequence[Any]) -> list[str]:
    """Label a line or a panel. Unused options are left out, but no pairs stays: it means N-1."""
    given = zip(keys, values, strict=True)
    return settings(
        {key: x for key, x in given if x is not None or key == "pairs" or len(keys) == 1}
    )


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
        labels = [f"{x:.4g}" if isinstance(x, float) else value_label(x) for x in shown]
        return [self.places[x] for x in shown], labels

    def _has_room_for_each(self, is_log: bool) -> bool:
        """Whether the values themselves make good ticks."""
        gaps = np.diff(np.log(self.values) if is_log else self.values)
        is_few = len(self.values) <= 6 and (is_log or self.values[0] >= 1)
        return is_few and bool((gaps >= gaps.sum() / 16).all())

    def apply(self, axes: Axes) -> None:
        axes.set_xlabel(axis_label(self.key))
        steps = np.diff(list(self.places.values()))
        is_log = not self.is_even and _is_wide(self.values) and steps.max() > 2 * steps.min()
        if is_log:
            axes.set_xscale("log")
        if self.is_even or self._has_room_for_each(is_log):
            axes.set_xticks(*self.ticks())
            axes.set_xticks([], minor=True)
        elif not is_log:
            round_ticks(axes, integer=OPTIONS[self.key].kind is int)
        if sum(len(x) for x in self.values if isinstance(x, str)) > 30:
            for label in axes.get_xticklabels():
                label.set(rotation=25, horizontalalignment="right", rotation_mode="anchor")


def _needs_log(rows: Sequence[Row], quantity: str) -> bool:
    return quantity == "capacity" and _is_wide(_column(rows, quantity))


def _finish(panels: Sequence[Axes], rows: Sequence[Row], quantity: str) -> None:
    for axes in panels:
        axes.grid(alpha=0.25)
        if quantity == "success":
            axes.set_ylim(CHANCE_LIMITS)
        elif _needs_log(rows, quantity):
            axes.set_yscale("log")
            plain_log_ticks(axes.yaxis)


def _column(rows: Sequence[Row], column: str) -> Any:
    return np.array([row[column] for row in rows], float)


def _lines(
    sheet: _Sheet, rows: Sequence[Row], x: str, inner: list[str], outer: list[str], quantity: str
) -> list[Axes]:
    """A panel for each setting of the keys `outer`, with a line for each of `inner`."""
    scale, lines, groups = _Scale(rows, x), list(_groups(rows, inner)), _groups(rows, outer)
    # With two keys, the one that changes from panel to panel runs along the rows.
    first, *later = groups
    changing = [key for key, a, b in zip(outer, first, (*later, first)[0], strict=True) if a != b]
    run = len(_groups(rows, changing)) if len(outer) > 1 else 0
    panels = sheet.panels([_name(outer, values) for values in groups], with_bars(quantity), run)
    for axes, group in zip(panels, groups.values(), strict=True):
        for line, members in _groups(group, inner).items():
            _line(
                axes, members, scale, quantity, lines.index(line), listed(_name(inner, line), 3.5)
            )
        scale.apply(axes)
    _finish(panels, rows, quantity)
    sheet.legend(panels)
    return panels


def _line(
    axes: Axes, rows: list[Row], scale: _Scale, quantity: str, index: int, label: str
) -> None:
    rows = sorted(rows, key=lambda row: scale.places[row[scale.key]])
    x, style = [scale.places[row[scale.key]] for row in rows], series_style(index)
    is_sparse, is_joined = len(rows) <= _MOST_MARKERS, OPTIONS[scale.key].kind in (int, float)
    if is_joined and not is_sparse:
        del style["marker"]
    axes.plot(x, _column(rows, quantity), linestyle="-" * is_joined, label=label, **style)
    if quantity == "mean_error":
        low, high = (_column(rows, quantity) + by * _column(rows, "stderr") for by in (-2, 2))
    else:
        low, high = (_column(rows, f"{quantity}_{end}") for end in ("low", "high"))
    if is_sparse:
        axes.vlines(x, low, high, color=style["color"], linewidth=1)
    else:
        axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)


def _heat_map(sheet: _Sheet, rows: Sequence[Row], x: str, y: str, quantity: str) -> list[Axes]:
    across, up = _Scale(rows, x, evenly=True), _Scale(rows, y, evenly=True)
    image = np.full((len(up.values), len(across.values)), np.nan)
    for row in rows:
        image[up.places[row[y]], across.places[row[x]]] = row[quantity]
    (axes,) = sheet.panels([()], axis_label(y))
    is_log = _needs_log(rows, quantity)
    norm = LogNorm() if is_log else Normalize(0, 1 if quantity == "success" else None)
    shown = axes.imshow(image, norm=norm, origin="lower", aspect="auto", interpolation="nearest")
    axes.set_xlabel(axis_label(x))
    axes.set_xticks(*across.ticks())
    axes.set_yticks(*up.ticks())
    bar = axes.figure.colorbar(shown, ax=axes, label=QUANTITIES[quantity])
    if is_log:
        plain_log_ticks(bar.ax.yaxis)
    return [axes]


def _overview(sheet: _Sheet, rows: Sequence[Row], keys: list[str], quantity: str) -> list[Axes]:
    """A panel for each key, with the spread over all the others."""
    panels, colour = sheet.panels([()] * len(keys), QUANTITIES[quantity]), COLOURS[0]
    for axes, key in zip(panels, keys, strict=True):
        scale, groups = _Scale(rows, key), _groups(rows, [key])
        columns = [_column(groups[(value,)], quantity) for value in scale.values]
        least, low, high, most = np.transpose([np.percentile(c, [0, 25, 75, 100]) for c in columns])
        x, means = list(scale.places.values()), [column.mean() for column in columns]
        axes.fill_between(x, least, most, color=colour, alpha=0.12, lw=0, label="range")
        axes.fill_between(x, low, high, color=colour, alpha=0.3, lw=0, label="middle half")
        style = "o" * (len(x) <= _MOST_MARKERS) + "-"
        axes.plot(x, means, style, color=colour, ms=4, label="mean over the other keys")
        scale.apply(axes)
    _finish(panels, rows, quantity)
    sheet.legend(panels)
    return panels
