"""Plots, written atomically and without pyplot's global state."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from ..sim import Capacity, InputError, SuccessCurve
from ..sim.files import PathLike, check_writable, write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each format, with the metadata that keeps a date out of the file.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_MEASURED, _EXACT, _MARK = "#0072b2", "#222222", "#d55e00"


def check_plot_path(path: PathLike) -> str:
    """The format that a path asks for, provided that a plot can be written there."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot plot to {path}: end its name in .png, .svg or .pdf")
    check_writable(path)
    return suffix


def describe(result: SuccessCurve) -> str:
    """One line that names the network, the rule and the label model."""
    if result.pairs is None:
        network = f"N-1 with N = {result.inputs}"
    else:
        network = f"N-2L-1 with N = {result.inputs}, L = {result.pairs}"
        network += f", k = {result.k:g}" if result.k else ", free rows" * result.free_rows
    return f"{network}, rule {result.rule}, {result.label_model} labels"


def describe_faults(result: SuccessCurve) -> str:
    """What is imperfect about the hardware. Empty if nothing is."""
    chances = {
        "weight flips": result.weight_flips,
        "stuck at 0": result.stuck_at_0,
        "stuck at 1": result.stuck_at_1,
        "input flips": result.input_flips,
    }
    parts = [f"{name} {chance:g}" for name, chance in chances.items() if chance]
    if result.counter_bits:
        parts.append(f"{result.counter_bits}-bit counters")
    return ", ".join(parts)


def plot_capacity(result: SuccessCurve, path: PathLike) -> None:
    """Draw the success curve above the mean error, as PNG, SVG or PDF by the path's suffix."""
    save_figure(capacity_figure(result), path)


def save_figure(figure: "Figure", path: PathLike) -> None:
    from matplotlib import rc_context

    file_format = check_plot_path(path)
    image = io.BytesIO()
    with rc_context({"svg.hashsalt": "threshnet"}):
        figure.savefig(image, format=file_format, dpi=150, metadata=_FORMATS[file_format])
    write_file(path, image.getvalue())


def capacity_figure(result: SuccessCurve) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(7.5, 6.5), layout="constrained")
    top = figure.add_subplot(2, 1, 1)
    bottom = figure.add_subplot(2, 1, 2, sharex=top)
    top.set_title(f"{describe(result)}\n{describe_faults(result)}".strip(), fontsize="medium")
    top.tick_params(labelbottom=False)
    _draw_success(top, result)
    if isinstance(result, Capacity):
        _mark_capacity(top, result)
    _draw_mean_error(bottom, result)
    bottom.set_xlabel("samples P")
    if not isinstance(result, Capacity) and result.curve[-1].samples > 50 * result.curve[0].samples:
        bottom.set_xscale("log")
    else:
        bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    for axes in (top, bottom):
        axes.grid(alpha=0.25)
        axes.legend(fontsize="small")
    return figure


def _draw_success(axes: "Axes", result: SuccessCurve) -> None:
    points = result.curve
    axes.errorbar(
        [point.samples for point in points],
        [point.success for point in points],
        [
            [point.success - point.success_interval[0] for point in points],
            [point.success_interval[1] - point.success for point in points],
        ],
        fmt="o-",
        color=_MEASURED,
        markersize=3,
        linewidth=1,
        label="measured, with 95% intervals",
    )
    axes.set_ylim(-0.03, 1.03)
    limit = f"error \N{LESS-THAN OR EQUAL TO} {result.epsilon:g}" if result.epsilon else "no error"
    axes.set_ylabel(f"chance of {limit}")


def _mark_capacity(axes: "Axes", result: Capacity) -> None:
    low, high = result.interval
    target = 1 - result.eta
    axes.axhline(target, color=_EXACT, linestyle=":", linewidth=1, label=f"1 - eta = {target:g}")
    axes.axvline(result.capacity, color=_MARK, linewidth=1, label=f"capacity {result.capacity}")
    label = f"{result.confidence:.0%} interval, {low} to {high}"
    axes.axvspan(low, high, color=_MARK, alpha=0.2, linewidth=0, label=label)


def _draw_mean_error(axes: "Axes", result: SuccessCurve) -> None:
    points = result.curve
    exact = [(p.samples, p.exact_mean_error) for p in points if p.exact_mean_error is not None]
    if exact:
        axes.plot(*zip(*exact, strict=True), "_-", color=_EXACT, linewidth=1, label="exact")
    axes.errorbar(
        [point.samples for point in points],
        [point.mean_error for point in points],
        [2 * (point.stderr or 0) for point in points],
        fmt="o",
        color=_MEASURED,
        markersize=3,
        linewidth=1,
        label="measured, with two standard errors",
    )
    axes.set_ylabel("mean error")
