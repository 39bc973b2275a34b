"""What all plots share. Files are written atomically, and pyplot is never used.

matplotlib is slow to import, so a command imports this module only if it draws.
"""

import io
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...sim import InputError
from ...sim.files import PathLike, check_writable, write_file

# Each format, with the metadata that keeps a date out of the file.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
INK = "#222222"


def new_figure(width: float = 7.5, height: float = 4.5) -> Figure:
    """An empty figure, sized in inches."""
    return Figure(figsize=(width, height), layout="constrained")


def finish(axes: Axes, **settings: Any) -> None:
    """Apply `settings` to the axes, and add a grid and a legend."""
    axes.set(**settings)
    axes.grid(alpha=0.25)
    axes.legend(fontsize="small")


def check_plot_path(path: PathLike) -> str:
    """The format that a path asks for, provided that a plot can be written there."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot plot to {path}: end its name in .png, .svg or .pdf")
    check_writable(path)
    return suffix


def save_figure(figure: Figure, path: PathLike) -> None:
    write_file(path, figure_bytes(figure, check_plot_path(path)))


def figure_bytes(figure: Figure, file_format: str) -> bytes:
    image = io.BytesIO()
    with rc_context({"svg.hashsalt": "threshnet"}):
        figure.savefig(image, format=file_format, dpi=150, metadata=_FORMATS[file_format])
    return image.getvalue()
