"""`plot_sweep`: a study's plot, on any axes."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from ...sim.errors import InputError, argument, check_choice, quote
from ...sim.files import PathLike
from ..reports.plots import save_axes
from .grid_plots import draw_grid, quantities
from .sweeping import Sweep


def plot_sweep(
    result: Sweep,
    path: PathLike | None = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    quantity: str | None = None,
) -> Any:
    """Draw one of the plots that `sweep` writes.

    Parameters
    ----------
    result : Sweep
    path : path, optional
        Where to save the figure. Its suffix chooses PNG, SVG or PDF.
    ax : matplotlib axes, optional
        One for each panel of the plot. By default, those of a new figure.
    quantity : {"capacity", "success", "mean_error"}, optional
        By default the capacity, or the success if the study gives its sizes.

    Returns
    -------
    matplotlib axes
        One, or a tuple if the plot has several panels.

    Raises
    ------
    InputError
        If an argument is wrong, no grid point has a result, or `path` cannot be written.
    """
    if not isinstance(result, Sweep):
        raise InputError(f"plot a result of sweep, not {quote(result)}")
    measured = quantities("capacity" in result.rows[0])
    quantity = measured[0] if quantity is None else quantity
    check_choice(f"this study's {argument('quantity')}", quantity, measured)
    if result.failed == result.points:
        raise InputError("no grid point has a result to plot; the rows' errors say why")
    panels = draw_grid(result.rows, result.varying, result.loads, quantity, ax)
    save_axes(panels[0], path)
    return tuple(panels) if len(panels) > 1 else panels[0]
