"""The plot of a fitted transition: the curves as measured, and their collapse onto one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...sim import InputError, Transition
from ...sim.errors import quote
from ...sim.files import PathLike
from ...sim.theory.binomial import confidence_interval
from .plot_text import axis_label, setting, state, stated_trials
from .plots import INK, finish, given_axes, new_figure, save_axes, series_style

SIZE_INCHES = (10, 4.2)
_SUCCESS = "chance of success\nwith 95% intervals"
_SCALED_LOAD = r"$(\alpha - \alpha_N)\ N^{1/\nu}$, where the fit for $N$ is 0.5 at $\alpha_N$"


def plot_collapse(
    transition: Transition, path: PathLike | None = None, *, ax: Axes | Sequence[Axes] | None = None
) -> Any:
    """Draw the curves of a fitted transition, beside their collapse onto one curve.

    Parameters
    ----------
    transition : Transition
        From `fit_transition`.
    path : path, optional
        Where to save the figure. Its suffix chooses PNG, SVG or PDF.
    ax : matplotlib axes, optional
        A pair, or one for the collapse alone. By default, two of a new figure.

    Returns
    -------
    matplotlib axes
        The one that was given, or else a tuple of two.

    Raises
    ------
    InputError
        If an argument is something else, or `path` has another suffix or cannot be written.
    """
    if not isinstance(transition, Transition):
        raise InputError(f"plot a result of fit_transition, not {quote(transition)}")
    given: Any = new_figure(*SIZE_INCHES).subplots(1, 2) if ax is None else ax
    panels = given_axes(given, 1, 2)
    if len(panels) == 2:
        _draw_curves(panels[0], transition)
    _draw_collapse(panels[-1], transition)
    save_axes(panels[0], path)
    return tuple(panels) if len(panels) == 2 else panels[0]


def _draw_curves(axes: Axes, transition: Transition) -> None:
    _draw_points(axes, transition, "load", "-")
    axes.axvline(transition.critical_load, color=INK, ls="--", lw=1, label=r"$\alpha_c$")
    axes.axvspan(*transition.interval, color=INK, alpha=0.12, linewidth=0, label="its interval")
    state(axes, [stated_trials([point.trials for point in transition.points])])
    finish(axes, xlabel=axis_label("load"), ylabel=_SUCCESS)


def _draw_collapse(axes: Axes, transition: Transition) -> None:
    _draw_points(axes, transition, "scaled_load", "none")
    x, fitted = np.transpose(sorted((p.scaled_load, p.fitted) for p in transition.points))
    axes.plot(x, fitted, color=INK, linewidth=1, label="fit", zorder=1)
    # The largest size's plateaus would squeeze the transition into a corner.
    falling = x[np.abs(fitted - 0.5) < 0.499]
    slack = np.ptp(falling) / 20
    axes.set_xlim(falling[0] - slack, falling[-1] + slack)
    (low, high), (least, most) = transition.interval, transition.exponent_interval
    phrases = (
        rf"$\alpha_c$ = {transition.critical_load:#.4g} (95%: {low:#.4g} to {high:#.4g})",
        rf"$\nu$ = {transition.exponent:.2f} ({least:.2f} to {most:.2f})",
        f"goodness of fit $p$ = {transition.p_value:.2g}",
    )
    state(axes, phrases)
    finish(axes, xlabel=_SCALED_LOAD, ylabel=_SUCCESS)


def _draw_points(axes: Axes, transition: Transition, against: str, line: str) -> None:
    for index, size in enumerate(sorted({point.size for point in transition.points})):
        points = [point for point in transition.points if point.size == size]
        x, style = [getattr(point, against) for point in points], series_style(index)
        success = [point.successes / point.trials for point in points]
        axes.plot(x, success, linestyle=line, label=setting("inputs", size), **style)
        low, high = np.transpose([confidence_interval(p.successes, p.trials, 0.95) for p in points])
        axes.vlines(x, low, high, color=style["color"], linewidth=0.8)
