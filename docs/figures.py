"""Measures and draws exact.png: `python docs/figures.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from threshnet.sim import capacity
from threshnet.tools.reports.plots import save_figure

# Krauth and Mezard (1989), for large N.
NEURON_CAPACITY = 0.833


def half_capacity(inputs: int, pairs: int | None, **options: Any) -> float:
    """The number of samples stored half the time, read off a line between two measured sizes."""
    result = capacity(inputs, pairs, eta=0.5, **options)
    above = next(point for point in result.curve if point.samples > result.capacity)
    below = max((p for p in result.curve if p.samples <= result.capacity), key=lambda p: p.samples)
    share = (below.success - 0.5) / (below.success - above.success)
    return below.samples + share * (above.samples - below.samples)


def exact_figure(sizes: Sequence[int] = range(3, 29), trials: int = 400) -> Figure:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.set_title("One neuron: the true capacity, by exhaustive search")
    axes.set(xlabel="inputs N", ylabel="patterns per weight, stored half the time")
    axes.grid(alpha=0.3)
    for parity, name in ((1, "odd N"), (0, "even N")):
        chosen = [size for size in sizes if size % 2 == parity]
        loads = [half_capacity(size, None, rule="exact", trials=trials) / size for size in chosen]
        axes.plot(chosen, loads, "o-", label=name)
    axes.axhline(NEURON_CAPACITY, color="black", linestyle=":", label="0.833, for large N")
    axes.legend()
    return figure


if __name__ == "__main__":
    save_figure(exact_figure(), Path(__file__).with_name("exact.png"))
