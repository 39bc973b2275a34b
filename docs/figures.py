"""Measures and draws the manual's two plots: `python docs/figures.py`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threshnet.sim import capacity
from threshnet.tools.plots import save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Krauth and Mezard (1989), for large N.
NEURON_CAPACITY = 0.833

_INPUTS = 201
_SEARCH: dict[str, Any] = {"trials": 12, "sweeps": 3000}
_RULES: dict[str, dict[str, Any]] = {
    "bp": {"rule": "bp", **_SEARCH},
    "sbpi": {"rule": "sbpi", **_SEARCH},
    "hebb-positive": {"rule": "hebb-positive", "trials": 1000},
    "hebb, the paper's construction": {"rule": "hebb", "trials": 1000},
}


def half_capacity(inputs: int, pairs: int | None, **options: Any) -> float:
    """The number of samples stored half the time, read off a line between two measured sizes."""
    result = capacity(inputs, pairs, eta=0.5, **options)
    above = next(point for point in result.curve if point.samples > result.capacity)
    below = max((p for p in result.curve if p.samples <= result.capacity), key=lambda p: p.samples)
    share = (below.success - 0.5) / (below.success - above.success)
    return below.samples + share * (above.samples - below.samples)


def exact_figure(sizes: Sequence[int] = range(3, 29), trials: int = 400) -> "Figure":
    figure, axes = _axes("One neuron: the true capacity, by exhaustive search", "inputs N")
    for parity, name in ((1, "odd N"), (0, "even N")):
        chosen = [size for size in sizes if size % 2 == parity]
        loads = [half_capacity(size, None, rule="exact", trials=trials) / size for size in chosen]
        axes.plot(chosen, loads, "o-", label=name)
    axes.axhline(NEURON_CAPACITY, color="black", linestyle=":", label="0.833, for large N")
    axes.legend()
    return figure


def pairs_figure(sizes: Sequence[int] = (1, 2, 4, 8, 16, 32), inputs: int = _INPUTS) -> "Figure":
    figure, axes = _axes(f"N-2L-1 with shared rows, N = {inputs}", "hidden pairs L")
    for name, options in _RULES.items():
        # With one pair, grouped labels are all the same, and the capacity is unbounded.
        chosen = [pairs for pairs in sizes if pairs > 1 or options["rule"] != "hebb"]
        loads = [half_capacity(inputs, pairs, **options) / (inputs * pairs) for pairs in chosen]
        axes.plot(chosen, loads, "o-", label=name)
    weights = [inputs * pairs for pairs in sizes]
    axes.plot(
        sizes,
        [1 / math.log(w) for w in weights],
        ":",
        color="black",
        label="1 / ln W for W = NL weights: slope only",
    )
    axes.set(xscale="log", yscale="log")
    axes.set_xticks(sizes, map(str, sizes))
    ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1]
    axes.set_yticks(ticks, map(str, ticks))
    axes.minorticks_off()
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _axes(title: str, across: str) -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=across, ylabel="patterns per weight, stored half the time")
    axes.grid(alpha=0.3)
    return figure, axes


if __name__ == "__main__":
    save_figure(exact_figure(), Path(__file__).with_name("exact.png"))
    save_figure(pairs_figure(), Path(__file__).with_name("rules.png"))
