"""The commands that measure what a network stores: `size`, `capacity` and `shatter`."""

import re
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..reports.terminal import exit_status, interruptible, progress, show
from . import options as flags
from .options import given, option


@dataclass
class SizeFlags:
    """The flags that `size` takes as they are."""

    epsilon: flags.Epsilon = 0.0
    eta: flags.Eta = 0.1
    board: Annotated[str | None, flags.BOARD] = None
    rule: flags.Rule = None
    effort: flags.Effort = 1.0
    threads: flags.Threads = None
    seed: flags.Seed = 0


def size(
    inputs: flags.Inputs,
    *,
    samples: Annotated[int | None, option("P", "The number of samples to store.")] = None,
    options: SizeFlags,
    as_json: flags.Json = False,
) -> int:
    """Find what to build to store P samples, and if it fits.

    Without --samples, find the most that --board stores. It considers every rule but ste, unless
    --rule picks one.
    """
    from ..sizing.size import size
    from ..sizing.text import size_lines

    with progress("size") as report:
        result = size(inputs, samples, **vars(options), progress=report)
    show(result, size_lines(result, by_rule=samples is None), as_json=as_json)
    return exit_status(not result.reason)


@dataclass
class TrialFlags:
    """What `capacity` and `success_curve` both take."""

    rule: flags.Rule = None
    k: flags.WindowWidth = 0.5
    free_rows: flags.FreeRows = False
    sweeps: flags.Sweeps = None
    epsilon: flags.Epsilon = 0.0
    margin: Annotated[
        int, option("M", "A sample is right only if its field is this far from the threshold.")
    ] = 0
    label_model: Annotated[str | None, flags.LABEL_MODEL] = None
    patterns: Annotated[
        str,
        option(
            "KIND",
            "How samples are drawn. Inputs: fair, biased:P, sparse:F, correlated:C or rows:FILE. "
            "Labels: unbalanced:P or teacher[:NOISE]. Join one of each with +, or give your "
            "function as FILE.py:NAME.",
        ),
    ] = "fair"
    weight_flips: Annotated[float, option("CHANCE", "The chance that a weight bit flips.")] = 0.0
    stuck_at_0: Annotated[float, option("CHANCE", "The chance that a weight sticks at -1.")] = 0.0
    stuck_at_1: Annotated[float, option("CHANCE", "The chance that a weight sticks at +1.")] = 0.0
    input_flips: Annotated[
        float, option("CHANCE", "The chance that an input bit flips at recall.")
    ] = 0.0
    counter_bits: flags.CounterBits = None
    trials: Annotated[
        int | None,
        option(
            "T",
            "Trials at each size; a search stops sooner where the answer is clear. "
            "By default 10,000, falling to 200 for large networks or your own rule.",
        ),
    ] = None
    per_trial: flags.PerTrial = False
    threads: flags.Threads = None
    seed: flags.Seed = 0
    max_hours: Annotated[
        float, option("HOURS", "Refuse a run on a circuit that would take longer.")
    ] = 1.0


def capacity(
    inputs: flags.Inputs,
    *,
    pairs: flags.Pairs = None,
    samples: Annotated[
        str | None, option("P[,P...]", "Measure only these numbers of samples, without a search.")
    ] = None,
    load: Annotated[
        str | None, option("A[,A...]", "As --samples, but in samples for each distinct weight.")
    ] = None,
    eta: flags.Eta = 0.1,
    options: TrialFlags,
    backend: flags.Backend = "model",
    link: flags.PortFlags,
    placeholder: Annotated[
        Path | None,
        option("NET.json", "Only save a network of this shape, to build a board for --port."),
    ] = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """Measure how many random samples a network stores.

    The default rule is hebb. Labels are grouped by default only for hebb with --pairs. With
    --backend or --port, a loadable folded core recalls.
    """
    from ...sim import capacity, success_curve
    from ...sim.errors import check_between
    from ...sim.progress import prints_to_stderr
    from ..backends import core_for_trials, open_backend
    from ..reports.capacity_text import report_lines

    if placeholder:
        _save_placeholder(inputs, pairs, placeholder, as_json)
        return
    check_between("--eta", eta, 0, 1)  # Also with --samples, which has no use for it.
    if plot:
        from ..reports.capacity_plot import plot_capacity
        from ..reports.plots import check_plot_path

        check_plot_path(plot)
    sizes = flags.sizes(samples, "--samples", "20,40")
    loads = flags.sizes(load, "--load", "0.6,0.7", float)
    curve = partial(success_curve, samples=sizes, load=loads)
    measure = curve if sizes or loads else partial(capacity, eta=eta)
    core = {} if backend == "model" else core_for_trials(inputs, pairs)
    with (
        prints_to_stderr(),
        open_backend(backend, **vars(link), **core) as hardware,
        progress("capacity") as report,
    ):
        result = measure(inputs, pairs, **vars(options), backend=hardware, progress=report)
    if plot:
        plot_capacity(result, plot)
    where = f"the board at {link.port}" if link.port else f"the loadable folded core in {backend}"
    show(result, report_lines(result, where if hardware else None), as_json=as_json)


def _save_placeholder(inputs: int, pairs: int | None, path: Path, as_json: bool) -> None:
    from ...sim import placeholder_network
    from ...sim.model.network import shape_text

    network = placeholder_network(inputs, pairs)
    network.save(path)
    line = f"Saved a {shape_text(network.shape)} network to {path}; build it with --loadable"
    show({"placeholder": path, "shape": network.shape}, [line], as_json=as_json)


@dataclass
class ShatterFlags:
    """The flags that `shatter` takes as they are."""

    inputs: Annotated[int | None, flags.INPUTS] = None
    points: Annotated[
        int | None, option("P", "Draw P points, by default 200; or take the first P rows.")
    ] = None
    most: Annotated[
        int | None, option("M", "The largest size to try; with --data by default 12.")
    ] = None
    rule: Annotated[str, flags.RULE] = "backprop"
    scale: Annotated[float, option("F", "For backprop: multiplies the points.")] = 1.0
    init_range: Annotated[
        float | None, option("R", "For backprop: weights start within +-R; by default 0.01.")
    ] = None
    init_seed: Annotated[
        int | None, option("S", "For backprop: decides the initial weights; by default 0.")
    ] = None
    learning_rate: flags.LearningRate = None
    momentum: Annotated[float | None, option("F", "For backprop; by default 0.")] = None
    updates: Annotated[
        int | None, option("COUNT", "For backprop: a training's budget; by default 100,000.")
    ] = None
    pairs: flags.Pairs = None
    free_rows: flags.FreeRows = False
    k: Annotated[float | None, flags.WINDOW_WIDTH] = None
    sweeps: flags.Sweeps = None
    epochs: flags.Epochs = None
    threads: flags.Threads = None
    seed: flags.Seed = 0


def shatter(
    options: ShatterFlags,
    *,
    hidden: flags.Hidden = None,
    subsets: Annotated[str, option("COUNT|all", "How many subsets of a size must fail.")] = "1000",
    data: flags.Data = None,
    columns: flags.ColumnFlags,
    no_label: Annotated[bool, flags.switch("--no-label", "Every column is an input.")] = False,
    raw: Annotated[
        bool, flags.switch("--raw", "For backprop: do not standardise the file's columns.")
    ] = False,
    recheck: Annotated[
        bool, flags.switch("--recheck", "Train on every labelling of the witness again.")
    ] = False,
    as_json: flags.Json = False,
) -> int:
    """Measure how many points a rule can label in every way.

    The default rule is backprop, which only this command has. It trains real weights, by default
    with 100 hidden units and a learning rate of 0.1. The points are random, with --inputs, or the
    rows of --data without their label.
    """
    from ...sim import shatter
    from ...sim.progress import prints_to_stderr
    from ..reports.shatter_text import shatter_lines

    if not re.fullmatch(r"all|[0-9]{1,18}", subsets):
        raise typer.BadParameter("give a number such as 1000, or all", param_hint="--subsets")
    with (
        prints_to_stderr(),
        interruptible("shatter", lambda latest: f"interrupted at: {latest}") as report,
    ):
        result = shatter(
            **vars(options),
            **given(columns),
            hidden=flags.layer_sizes(hidden),
            subsets=None if subsets == "all" else int(subsets),
            data=data,
            labelled=not no_label,
            standardise=not raw,
            progress=report,
        )
        report(f"{result.effective_capacity} shattered; rechecking the witness")
        rechecked = result.recheck(options.threads) if recheck else None
    lines = shatter_lines(result, rechecked)
    show(asdict(result) | {"rechecked": rechecked}, lines, as_json=as_json)
    return exit_status(rechecked is not False)
