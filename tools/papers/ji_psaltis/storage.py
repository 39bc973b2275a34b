"""The paper's open question: does the logarithm in W / ln W belong to the network or the rule?"""

import math
from typing import Any

from matplotlib.figure import Figure

from ....sim import capacity, success_curve
from ....sim.rules import Setup, choose_rule
from ...reports.plot_text import setting, settings, state, state_above, stated_trials
from ...reports.plots import INK, finish, legend_below, new_figure, series_style
from ...studies.cells import Cell, Results
from ..report import Block, Plot, ReportTable, Request
from .common import Chapter, Record, column, draw_capacities, grouped, network_name, size_axis

# The most pairs for each number of inputs. They double from 2.
_MOST_PAIRS, _FULL_MOST_PAIRS = {64: 32}, {64: 1024, 256: 256}
# Each rule's options, and the most pairs that are worth its time.
_RULES: dict[str, tuple[dict[str, int], int]] = {
    "anneal": ({"trials": 4, "sweeps": 800}, 1024),
    "bp": ({"trials": 4, "sweeps": 3100}, 32),
    "sbpi": ({"trials": 12, "sweeps": 3000}, 32),
    "hebb": ({"trials": 400}, 1024),
}
# As factors on the samples: the first step away from the guess, and the finest.
_FIRST_STEP, _FINEST_STEP = 1.04, 1.025


def half_capacity(*, rule: str, inputs: int, pairs: int, **options: Any) -> Record:
    """The most samples stored without error in half the trials, and the next size that failed."""
    if rule == "hebb":
        result = capacity(inputs, pairs, rule=rule, eta=0.5, **options)
        return {"low": result.capacity, "high": result.capacity + pairs}

    def is_stored(samples: int) -> bool:
        curve = success_curve(inputs, pairs, samples=[samples], rule=rule, **options).curve
        return curve[0].success >= 0.5

    setup = Setup(inputs, pairs)
    samples, step = choose_rule(rule, setup).usual_capacity(setup) or 1, _FIRST_STEP
    low, high = 0, math.inf
    while high > max(low + 1, low * _FINEST_STEP):
        low, high = (samples, high) if is_stored(samples) else (low, samples)
        if high == math.inf:
            samples = math.ceil(low * step)
        else:
            samples = int((low + high) // 2 if low else max(high // step, 1))
        step *= _FIRST_STEP
    return {"low": low, "high": high}


def cells(request: Request) -> list[Cell]:
    return [
        Cell(
            "half-capacity",
            half_capacity,
            {"rule": rule, "inputs": inputs, "pairs": 1 << power, "seed": request.seed, **options},
            f"{rule}, N = {inputs}, L = {1 << power:,}",
        )
        for inputs, most in (_FULL_MOST_PAIRS if request.full else _MOST_PAIRS).items()
        for rule, (options, useful) in _RULES.items()
        for power in range(1, min(most, useful).bit_length())
    ]


def _record(cell: Cell, results: Results) -> Record:
    keys = ("rule", "inputs", "pairs", "trials", "sweeps")
    record: Record = {key: cell.arguments.get(key) for key in keys} | results[cell]
    stored, weights = record["low"], record["inputs"] * record["pairs"]
    return record | {"capacity": stored, "weights": weights, "load": stored / weights}


def _row(same_network: list[Record]) -> list[str | None]:
    loads = {record["rule"]: f"{record['load']:.3f}" for record in same_network}
    name = network_name(same_network[0]["inputs"], same_network[0]["pairs"])
    return [name, *map(loads.get, _RULES)]


def _draw(records: list[Record], seed: int) -> Figure:
    panels = grouped(records, "inputs")
    figure = new_figure(4 + 3 * len(panels), 4.8)
    every_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (inputs, panel) in zip(every_axes, panels.items(), strict=True):
        rules = grouped(panel, "rule")
        for index, (rule, curve) in enumerate(rules.items()):
            sweeps = curve[0]["sweeps"]
            budget = setting("sweeps", sweeps) if sweeps else "the paper's grouped labels"
            if stored := [record for record in curve if record["capacity"]]:
                label = f"{rule}, {budget}, {stated_trials(column(curve, 'trials'))}"
                style = series_style(index)
                draw_capacities(axes, stored, "pairs", "weights", label=label, **style)
        first, sizes = rules["anneal"][0], column(rules["anneal"], "pairs")
        falling = [first["load"] * math.log(first["weights"], inputs * size) for size in sizes]
        axes.plot(sizes, falling, ":", color=INK, label=r"$1 / \ln(NL)$, from anneal's first point")
        size_axis(axes, panel, "pairs")
        state(axes, [setting("inputs", inputs)])
        finish(axes, ylim=(0, 1), legend=False)
    every_axes[0].set_ylabel(r"samples $M / (NL)$, stored half the time")
    fixed = {"free_rows": False, "epsilon": 0, "seed": seed}
    state_above(figure, ["N-2L-1", "independent labels except for hebb", *settings(fixed)])
    legend_below(figure, every_axes)
    return figure


def _trend(curve: list[Record]) -> Record:
    first, last = curve[0], curve[-1]
    return {
        "inputs": first["inputs"],
        "most_pairs": last["pairs"],
        "first_load": first["load"],
        "last_load": last["load"],
        "last_load_under_log_law": first["load"] * math.log(first["weights"], last["weights"]),
    }


def chapter(request: Request, results: Results) -> Chapter:
    records = [_record(cell, results) for cell in cells(request)]
    curves = grouped(grouped(records, "rule")["anneal"], "inputs")
    trends = [_trend(curve) for curve in curves.values()]
    rows = [
        _row(same)
        for panel in grouped(records, "inputs").values()
        for same in grouped(panel, "pairs").values()
    ]
    blocks: list[Block] = [
        "The paper proves that its construction stores on the order of W / ln W samples, and "
        "suspects that the ln belongs to the construction. Here other rules train the same "
        "network, with shared rows, each within a fixed number of sweeps. Their labels are "
        "independent, which is harder than the construction's grouped ones. A point is the largest "
        "size that was stored without error in at least half of its trials. A rule that stores "
        "nothing has no point.",
        Plot(
            "storage",
            "Samples for each of the NL distinct weights. A bar reaches up to the next size "
            "tried, which failed.",
            _draw(records, request.seed),
            records,
        ),
        ReportTable("storage-loads", ["network", *_RULES], rows, records),
        "Each point is a lower bound on what the network can store, since a better rule or a "
        "larger budget may store more. A curve above the dotted line falls more slowly than "
        "1 / ln(NL) over this range. A curve that still falls shows no constant load, and a "
        "finite range settles no limit.",
    ]
    findings = [
        (
            "The open question, N = {inputs}: anneal stores {first_load:.2f} samples a distinct "
            "weight at L = 2 and {last_load:.2f} at L = {most_pairs:,}, where a fall as 1 / ln(NL) "
            "would leave {last_load_under_log_law:.2f}."
        ).format(**trend)
        for trend in trends
    ]
    pairs, inputs = max(_MOST_PAIRS.values()), max(_FULL_MOST_PAIRS)
    cut = f"The open question stops at L = {pairs}, and leaves out N = {inputs}."
    return Chapter("The open question: W or W / ln W", blocks, findings, trends, cut)
