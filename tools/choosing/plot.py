"""The plot of a search: accuracy against cells, and against cycles."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...sim.model.network import shape_text
from ..reports.plot_text import plain, state_above
from ..reports.plots import COLOURS, INK, finish, legend_below, new_figure, plain_log_ticks
from .results import BoardSearch, TriedDesign


def search_figure(search: BoardSearch, stated: Sequence[str] = ()) -> Figure:
    """`stated` are the search's options, which its result does not hold."""
    figure = new_figure(10, 4.8)
    state_above(figure, [f"designs that fit {plain(search.board.name)}", *stated])
    left = figure.add_subplot(1, 2, 1)
    right = figure.add_subplot(1, 2, 2, sharey=left)
    _draw(left, search, attrgetter("cells"))
    _draw(right, search, attrgetter("cycles_per_vector"))
    left.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    right.set_xscale("log")
    plain_log_ticks(right.xaxis)
    accuracy = f"accuracy on {search.validated_rows:,} unseen rows"
    finish(
        left, xlabel=f"estimated cells, of {search.board.cells:,}", ylabel=accuracy, legend=False
    )
    finish(right, xlabel="clocks a vector", legend=False)
    legend_below(figure, [left, right])
    return figure


def _draw(axes: Axes, search: BoardSearch, cost: Callable[[TriedDesign], int]) -> None:
    designs = sorted(search.designs, key=lambda each: (cost(each), -each.accuracy))
    front = list(accumulate((each.accuracy for each in designs), max))
    best, chosen = front[-1], search.designs[search.chosen]
    band = "within noise of the best"
    axes.axhspan(best - search.noise, best, color=INK, alpha=0.1, linewidth=0, label=band)
    label = "best up to this cost"
    axes.step(list(map(cost, designs)), front, where="post", color=INK, linewidth=1, label=label)
    for arch, marker, colour in (("pipelined", "o", COLOURS[0]), ("folded", "s", COLOURS[2])):
        if points := [(cost(each), each.accuracy) for each in designs if each.arch == arch]:
            axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=5, label=arch)
    point = cost(chosen), chosen.accuracy
    label = rf"chosen, {shape_text(chosen.shape)}: least cells $\times$ clocks within noise"
    axes.plot(*point, "o", color=COLOURS[1], markersize=12, fillstyle="none", label=label)
    # A step of the front is named only if its name has room above the last one.
    named, room = -1.0, (best - min(each.accuracy for each in designs)) / 30
    for each, height in zip(designs, front, strict=True):
        if each.accuracy == height > named + room:
            named = each.accuracy
            name, point = shape_text(each.shape), (cost(each), each.accuracy)
            axes.annotate(name, point, (-5, 3), textcoords="offset points", ha="right", size=7)
    axes.margins(x=0.17, y=0.07)
