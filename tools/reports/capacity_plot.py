"""The plot of capacities and success curves."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...sim import Capacity, InputError, SuccessCurve
from ...sim.errors import argument, check_choice, quote
from ...sim.files import PathLike
from .plot_text import axes_inches, axis_label, count_range, listed, setting, state, with_bars
from .plots import (
    CHANCE_LIMITS,
    INK,
    axes_for,
    check_plot_path,
    finish,
    given_axes,
    new_figure,
    round_ticks,
    save_axes,
    series_style,
)

_PANELS = ("success", "mean_error")
# What is drawn beside the measured mean error, where a result has it.
_BESIDE_ERRORS = {
    "exact_mean_error": ("_-", "exact value"),
    "fresh_error": ("x--", "on fresh samples of the teacher"),
}
_PARAMETERS = (
    *("inputs", "pairs", "rule", "k", "free_rows", "sweeps", "patterns", "label_model", "margin"),
    *("weight_flips", "stuck_at_0", "stuck_at_1", "input_flips", "counter_bits", "epsilon", "eta"),
    *("trials", "seed"),
)
# The other parameters go without saying where they are 0 or None.
_ALWAYS_STATED = ("pairs", "epsilon", "seed")
# The most results whose legend has room among their curves.
_MOST_INSIDE = 4


def plot_capacity(
    result: SuccessCurve | Sequence[SuccessCurve],
    path: PathLike | None = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    against: str = "samples",
    quantity: str | None = None,
) -> Any:
    """Draw measurements: the chance of success, above the mean error.

    The title states the parameters that the results share, and the legend those that differ.

    Parameters
    ----------
    result : SuccessCurve, or a list of them
        From `capacity` or `success_curve`.
    path : path, optional
        Where to save the figure. Its suffix chooses PNG, SVG or PDF.
    ax : matplotlib axes, optional
        One, or a pair for both quantities. By default, those of a new figure.
    against : {"samples", "load"}
    quantity : {"success", "mean_error"}, optional
        Draw only this. On a single `ax` the default is "success".

    Returns
    -------
    matplotlib axes
        One, or a tuple of two if both quantities were drawn.

    Raises
    ------
    InputError
        If an argument is something else, or `path` has another suffix or cannot be written.
    """
    results = list(result) if isinstance(result, list | tuple) and result else [result]
    curves = [_checked(each) for each in results]
    check_choice(argument("against"), against, ("samples", "load"))
    if path is not None:
        check_plot_path(path)
    panels = _panels(ax, quantity)
    first, *rest = panels.values()
    for name, axes in panels.items():
        for curve in curves:
            _draw(axes, curve, name, against)
        shared = _label_series(axes, has_legend=axes is first)
        if axes is first:
            state(axes, shared)
        _scale(axes, against)
        finish(axes, xlabel=axis_label(against), ylabel=with_bars(name))
        if name == "mean_error" and (legend := axes.get_legend()):
            # matplotlib's choice overlooks the bars. Errors rise, but a teacher's fall.
            legend.set_loc("upper right" if any(map(_has_teacher, curves)) else "upper left")
    if rest and ax is None:
        first.label_outer()
    if ax is None and (len(curves) > _MOST_INSIDE or sum(map(_is_search, curves)) > 1):
        _legend_beside(first)
    save_axes(first, path)
    return (first, *rest) if rest else first


def _is_search(result: SuccessCurve) -> bool:
    return isinstance(result, Capacity)


def _has_teacher(result: SuccessCurve) -> bool:
    return result.curve[0].fresh_error is not None


def _legend_beside(axes: Axes) -> None:
    """Move a legend that would hide the curves, and widen the figure by as much."""
    legend = axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    figure: Any = axes.figure
    figure.set_figwidth(figure.get_figwidth() + legend.get_window_extent().width / figure.dpi)


def _checked(result: object) -> SuccessCurve:
    if not isinstance(result, SuccessCurve):
        raise InputError(f"plot a result of capacity or success_curve, not {quote(result)}")
    return result


def _panels(ax: object, quantity: str | None) -> dict[str, Axes]:
    """The axes of each quantity that is to be drawn."""
    if quantity is not None:
        check_choice(argument("quantity"), quantity, _PANELS)
        return {quantity: axes_for(ax)}
    given = new_figure(7.5, 6.5).subplots(2, sharex=True) if ax is None else ax
    return dict(zip(_PANELS, given_axes(given, 1, 2), strict=False))


def _series(axes: Axes) -> list[Any]:
    """The results on these axes, also from earlier calls."""
    return [each for each in axes.containers if hasattr(each, "threshnet_result")]


def _draw(axes: Axes, result: SuccessCurve, quantity: str, against: str) -> None:
    points, style = result.curve, series_style(len(_series(axes)))
    x = [getattr(point, against) for point in points]
    y = [getattr(point, quantity) for point in points]
    series: Any
    if quantity == "success":
        reach = [[abs(p.success_interval[end] - p.success) for p in points] for end in (0, 1)]
        series = axes.errorbar(x, y, reach, **style)
        axes.set_ylim(CHANCE_LIMITS)
        if isinstance(result, Capacity):
            series.threshnet_mark = _mark_capacity(axes, result, against, style["color"])
    else:
        for key, (line, label) in _BESIDE_ERRORS.items():
            known = [(at, getattr(point, key)) for at, point in zip(x, points, strict=True)]
            if known := [(at, error) for at, error in known if error is not None]:
                axes.plot(*zip(*known, strict=True), line, color=style["color"], linewidth=0.8)
                if label not in axes.get_legend_handles_labels()[1]:
                    axes.plot([], [], line, color=INK, linewidth=0.8, label=label)
                if key == "exact_mean_error":
                    style["linestyle"] = "none"
        series = axes.errorbar(x, y, [2 * (point.stderr or 0) for point in points], **style)
    series.threshnet_result = result


def _mark_capacity(axes: Axes, result: Capacity, against: str, colour: str) -> tuple[Line2D, str]:
    """Draw the capacity, its interval and its chance. Return its line, and the words for it."""
    unit = getattr(result.curve[-1], against) / result.curve[-1].samples
    low, at, high = (
        size * unit for size in (result.interval[0], result.capacity, result.interval[1])
    )
    said = map(("{:.0f}" if against == "samples" else "{:.3g}").format, (at, low, high))
    label = "capacity {1} ({0:.0%} interval {2} to {3})".format(result.confidence, *said)
    target = rf"$1 - \eta$ = {1 - result.eta:g}"
    if target not in axes.get_legend_handles_labels()[1]:
        axes.axhline(1 - result.eta, color=INK, linestyle=":", linewidth=1, label=target)
    axes.axvspan(low, high, color=colour, alpha=0.15, linewidth=0)
    return axes.axvline(at, color=colour, linestyle="--", linewidth=1, label=label), label


def _parameters(results: Sequence[SuccessCurve]) -> list[dict[str, object]]:
    """Searches cut some sizes short, so results with the same most trials share their range."""
    trials = [[point.trials for point in result.curve] for result in results]
    every = []
    for result, most in zip(results, map(max, trials), strict=True):
        alike = [count for counts in trials if max(counts) == most for count in counts]
        known = vars(result) | {"trials": count_range(alike)}
        if _has_teacher(result):
            del known["label_model"]  # A teacher's labels are not independent of the inputs.
        every.append({key: known[key] for key in _PARAMETERS if key in known})
    return every


def _label_series(axes: Axes, has_legend: bool) -> list[str]:
    """Name each result by what tells it from the others, and return what they share."""
    series = _series(axes)
    every = _parameters([each.threshnet_result for each in series])
    shared: list[str] = []
    own: list[list[str]] = [[] for _ in series]
    for key in _PARAMETERS:
        values = [parameters.get(key) for parameters in every]
        if len(set(values)) > 1:
            for phrases, value in zip(own, values, strict=True):
                phrases += [setting(key, value)] * (value is not None or key in _ALWAYS_STATED)
        elif values[0] or key in _ALWAYS_STATED:
            shared.append(setting(key, values[0]))
    if has_legend and len(series) > 1:
        for number, (each, phrases) in enumerate(zip(series, own, strict=True), 1):
            numbered = [f"result {number}"] * (not phrases or own.count(phrases) > 1)
            words = phrases + numbered
            if hasattr(each, "threshnet_mark"):  # One entry for each result keeps the legend small.
                line, capacity = each.threshnet_mark
                line.set_label("_")
                words.append(capacity)
            each.set_label(listed(words, 0.7 * axes_inches(axes)))
    return shared


def _scale(axes: Axes, against: str) -> None:
    places = []
    for series in _series(axes):
        result = series.threshnet_result
        sizes = [getattr(point, against) for point in result.curve]
        # A search starts from small sizes, so only its end says where it belongs.
        places += [max(sizes)] if _is_search(result) else sizes
    if max(places) > 50 * min(places):
        axes.set_xscale("log")
    elif axes.get_xscale() == "linear":
        round_ticks(axes, integer=against == "samples")
