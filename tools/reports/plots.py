"""What all plots share: their look, their axes and their files. pyplot is never used.

matplotlib is slow to import, so a command imports this module only if it draws.
"""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ...sim import InputError
from ...sim.errors import argument, check_choice, quote
from ...sim.files import PathLike, check_writable, write_file, write_files

# Each format, with the metadata that keeps a date out of the file.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
# Okabe and Ito's, which the colour-blind can tell apart, and then three more.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"),
    *("#882255", "#999933", "#888888"),
)
INK = "#222222"
# An axis of chances shows them all, with room for markers at both ends.
CHANCE_LIMITS = (-0.03, 1.03)
_MARKERS = "osD^vP<X>*h"
_MOST_COLUMNS = 4


def series_style(index: int) -> dict[str, Any]:
    """The look of one of several series. Its marker tells it apart in black and white."""
    colour, marker = COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1}


def new_figure(width: float = 7.5, height: float = 4.5) -> Figure:
    """An empty figure, sized in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def axes_for(ax: object) -> Axes:
    """The caller's axes, or those of a new figure."""
    return new_figure().add_subplot() if ax is None else given_axes(ax, 1)[0]


def given_axes(ax: object, *counts: int) -> list[Axes]:
    """The caller's axes, be they one, a list or a grid. There must be one of `counts` of them."""
    panels = list(np.asarray(ax, object).flat)
    if not all(isinstance(axes, Axes) for axes in panels):
        raise InputError(f"{argument('ax')} must be matplotlib axes, not {quote(ax)}")
    if len(panels) not in counts:
        raise InputError(
            f"this plot is drawn on {' or '.join(map(str, counts))} axes, "
            f"and {argument('ax')} has {len(panels)}; give that many, or none"
        )
    return panels


def finish(axes: Axes, *, legend: bool = True, **settings: Any) -> None:
    """Apply `settings` to the axes, and add a grid, and a legend if anything has a label."""
    axes.set(**settings)
    axes.grid(alpha=0.25)
    if legend and axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")


def round_ticks(axes: Axes, *, integer: bool) -> None:
    """Horizontal ticks without steps such as 0.025, whose labels run together in a small panel."""
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=integer, steps=[1, 2, 5, 10]))


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 10, 20, 50, not in powers of ten."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:,.10g}")
    axis.set_minor_formatter(NullFormatter())


def legend_below(figure: Figure, panels: Iterable[Axes]) -> None:
    """One legend for all the panels, which hides no data, in as many columns as fit."""
    named: dict[str, Any] = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        named |= dict(zip(labels, handles, strict=True))
    place: Any = "outside lower center"
    for columns in range(min(len(named), _MOST_COLUMNS), 0, -1):
        legend = figure.legend(named.values(), named, loc=place, ncols=columns, fontsize="small")
        if columns == 1 or legend.get_window_extent().width < 0.98 * figure.bbox.width:
            return
        legend.remove()


def check_plot_path(path: PathLike) -> str:
    """The format that a path asks for, provided that a plot can be written there."""
    check_writable(path)
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot plot to {path}: end its name in .png, .svg or .pdf")
    return suffix


def checked_formats(plot_formats: str | Sequence[str] | None) -> tuple[str, ...]:
    """The formats of the plots in a folder: always PNG, and any others that are asked for."""
    is_list = isinstance(plot_formats, Iterable) and not isinstance(plot_formats, str)
    asked: Any = [] if plot_formats is None else plot_formats if is_list else [plot_formats]
    chosen = {"png"}
    for name in asked:
        check_choice(f"a format in {argument('plot_formats')}", name, _FORMATS)
        chosen.add(name)
    return tuple(name for name in _FORMATS if name in chosen)


def save_axes(axes: Axes, path: PathLike | None) -> None:
    """Save the whole figure that holds these axes, if there is a path."""
    if path is not None:
        save_figure(_whole_figure(axes), path)


def save_plot(axes: Axes, stem: Path, formats: Sequence[str]) -> list[Path]:
    """Save the figure of these axes in each format, as `stem` with that suffix."""
    contents = figure_files(_whole_figure(axes), stem.name, formats)
    files = {stem.with_name(name): content for name, content in contents.items()}
    write_files(dict(files))
    return list(files)


def _whole_figure(axes: Axes) -> Any:
    return axes.figure.figure  # The first may be a subfigure.


def save_figure(figure: Figure, path: PathLike) -> None:
    write_file(path, _figure_bytes(figure, check_plot_path(path)))


def figure_files(figure: Figure, name: str, formats: Sequence[str]) -> dict[str, bytes]:
    """The name and the content of a file for each format."""
    files = {}
    for file_format in formats:
        files[f"{name}.{file_format}"] = _figure_bytes(figure, file_format)
        # Each new layout moves things a little, so one file would depend on the others.
        figure.set_layout_engine("none")
    return files


def _figure_bytes(figure: Figure, file_format: str) -> bytes:
    image = io.BytesIO()
    # 42 embeds TrueType fonts. The default is Type 3, which journals refuse.
    with rc_context({"svg.hashsalt": "threshnet", "pdf.fonttype": 42}):
        figure.savefig(image, format=file_format, dpi=150, metadata=_FORMATS[file_format])
    return image.getvalue()
