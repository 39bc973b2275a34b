"""Measures and draws exact.png: `python docs/figures.py`."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from threshnet.sim import Capacity, capacity
from threshnet.tools.reports.plot_text import axis_label, state
from threshnet.tools.reports.plots import INK, finish, new_figure, save_figure, series_style

# Krauth and Mezard (1989), for large N.
NEURON_CAPACITY = 0.833


def half_capacity(result: Capacity) -> float:
    """The number of samples stored half the time, read off a line between two measured sizes."""
    above = next(point for point in result.curve if point.samples > result.capacity)
    below = max((p for p in result.curve if p.samples <= result.capacity), key=lambda p: p.samples)
    share = (below.success - 0.5) / (below.success - above.success)
    return below.samples + share * (above.samples - below.samples)


def exact_figure(sizes: Sequence[int] = range(3, 29), trials: int = 400) -> Figure:
    figure = new_figure()
    axes = figure.add_subplot()
    for index, (parity, name) in enumerate(((1, "odd $N$"), (0, "even $N$"))):
        chosen = [size for size in sizes if size % 2 == parity]
        results = (capacity(size, rule="exact", eta=0.5, trials=trials) for size in chosen)
        loads = [half_capacity(result) / result.inputs for result in results]
        axes.plot(chosen, loads, label=name, **series_style(index))
    axes.axhline(
        NEURON_CAPACITY, color=INK, linestyle=":", label="Krauth and Mezard, for large $N$"
    )
    state(
        axes, ["one neuron", "exhaustive search", f"up to {trials} trials at each size", "seed 0"]
    )
    finish(axes, xlabel=axis_label("inputs"), ylabel="samples per weight, stored half the time")
    return figure


if __name__ == "__main__":
    save_figure(exact_figure(), Path(__file__).with_name("exact.png"))
