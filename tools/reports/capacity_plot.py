"""The plot of a capacity or a success curve."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...sim import Capacity, InputError, SuccessCurve
from ...sim.errors import quote
from ...sim.files import PathLike
from .capacity_text import describe, describe_faults
from .plots import COLOURS, INK, finish, new_figure, save_figure

_MEASURED, _MARK = COLOURS[:2]


def plot_capacity(result: SuccessCurve, path: PathLike) -> None:
    """Save a plot of a measurement: the chance of success, above the mean error.

    Parameters
    ----------
    result : SuccessCurve
        From `capacity` or `success_curve`.
    path : path
        Its suffix chooses PNG, SVG or PDF.

    Raises
    ------
    InputError
        If `result` is something else, or `path` has another suffix or cannot be written.
    """
    if not isinstance(result, SuccessCurve):
        raise InputError(f"plot a result of capacity or success_curve, not {quote(result)}")
    save_figure(capacity_figure(result), path)


def capacity_figure(result: SuccessCurve) -> Figure:
    figure = new_figure(7.5, 6.5)
    top = figure.add_subplot(2, 1, 1)
    bottom = figure.add_subplot(2, 1, 2, sharex=top)
    top.set_title(f"{describe(result)}\n{describe_faults(result)}".strip(), fontsize="medium")
    top.tick_params(labelbottom=False)
    _draw_success(top, result)
    if isinstance(result, Capacity):
        _mark_capacity(top, result)
    _draw_mean_error(bottom, result)
    if not isinstance(result, Capacity) and result.curve[-1].samples > 50 * result.curve[0].samples:
        bottom.set_xscale("log")
    else:
        bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    finish(top)
    finish(bottom, xlabel="samples P", ylabel="mean error")
    return figure


def _draw_success(axes: Axes, result: SuccessCurve) -> None:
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


def _mark_capacity(axes: Axes, result: Capacity) -> None:
    low, high = result.interval
    target = 1 - result.eta
    axes.axhline(target, color=INK, linestyle=":", linewidth=1, label=f"1 - eta = {target:g}")
    axes.axvline(result.capacity, color=_MARK, linewidth=1, label=f"capacity {result.capacity}")
    label = f"{result.confidence:.0%} interval, {low} to {high}"
    axes.axvspan(low, high, color=_MARK, alpha=0.2, linewidth=0, label=label)


def _draw_mean_error(axes: Axes, result: SuccessCurve) -> None:
    points = result.curve
    exact = [(p.samples, p.exact_mean_error) for p in points if p.exact_mean_error is not None]
    if exact:
        axes.plot(*zip(*exact, strict=True), "_-", color=INK, linewidth=1, label="exact")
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
