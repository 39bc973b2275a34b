"""The whole job on both of Ji and Psaltis's networks, from a capacity to verified Verilog."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from ..hdl import Cosimulation, cosimulate, export
from ..sim import Fit, capacity, random_samples, train
from ..sim.files import PathLike, check_writable, write_file
from ..sim.progress import Progress
from ..sim.words import Signs
from .reports.capacity_plot import plot_capacity
from .reports.hardware_text import cosim_lines
from .reports.plots import checked_formats, save_plot

INPUTS = 255
PAIRS = 4


@dataclass(frozen=True)
class DemoRun:
    """What the demo made of one network. `errors` counts the stored samples it gets wrong."""

    title: str
    capacity: int
    interval: tuple[int, int]
    errors: int
    plot: Path
    patterns: Path
    network: Path
    verilog: Path
    cosimulation: Cosimulation


@dataclass(frozen=True)
class Demo:
    """The outcome of `demo`.

    Attributes
    ----------
    runs : tuple of DemoRun
        For N-1 and then N-2L-1: its capacity, the files written and its co-simulation.
    passed : bool
        Whether both networks stored their samples and equalled their hardware.
    """

    runs: tuple[DemoRun, ...]
    passed: bool


def demo(
    folder: PathLike,
    *,
    seed: int = 0,
    progress: Progress | None = None,
    plot_formats: str | Sequence[str] | None = None,
) -> Demo:
    """Measure, train, export and co-simulate two small networks, N-1 and N-2L-1.

    Parameters
    ----------
    folder : path
        Gets a folder for each network, with a plot, its samples, its file and its Verilog.
    seed : int
        Decides every random draw.
    progress : callable, optional
        Is given a line of text as each stage starts.
    plot_formats : {"pdf", "svg"} or a list of them, optional
        Save each plot in these formats too, beside its PNG. They change no result.

    Returns
    -------
    Demo

    Raises
    ------
    InputError
        If the seed or a format is wrong, or a file cannot be written.
    """
    progress = progress or (lambda _: None)
    formats = checked_formats(plot_formats)
    runs = (
        _run(Path(folder, "n1"), f"N-1, N = {INPUTS}", None, seed, progress, formats),
        _run(
            Path(folder, "n2l1"),
            f"N-2L-1, N = {INPUTS}, L = {PAIRS}",
            PAIRS,
            seed,
            progress,
            formats,
        ),
    )
    return Demo(runs, all(run.cosimulation.passed and not run.errors for run in runs))


def _run(
    folder: Path,
    title: str,
    pairs: int | None,
    seed: int,
    progress: Progress,
    formats: Sequence[str],
) -> DemoRun:
    plot, patterns, saved = (folder / n for n in ("capacity.png", "patterns.csv", "network.json"))
    check_writable(plot)
    progress(f"{title}: measuring the capacity")
    measured = capacity(INPUTS, pairs, seed=seed)
    save_plot(plot_capacity(measured)[0], plot.with_suffix(""), formats)

    progress(f"{title}: storing {measured.capacity} samples")
    x, y, fit = _first_stored_draw(measured.capacity, pairs, seed)
    rows = (np.column_stack([x, y]) > 0).astype(int).astype(str)
    write_file(patterns, "".join(",".join(row) + "\n" for row in rows))
    network = fit.network.replace(classes=(0, 1))
    network.save(saved)

    progress(f"{title}: writing Verilog")
    verilog = export(network, folder).verilog
    progress(f"{title}: co-simulating")
    checked = cosimulate(network, data=x, seed=seed)
    return DemoRun(
        title,
        measured.capacity,
        measured.interval,
        fit.errors,
        plot,
        patterns,
        saved,
        verilog,
        checked,
    )


def _first_stored_draw(samples: int, pairs: int | None, seed: int) -> tuple[Signs, Signs, Fit]:
    """Draw until the samples have both labels and are stored. At capacity, one in ten is not."""
    for trial in count():
        x, y = random_samples(INPUTS, samples, groups=pairs, seed=seed, trial=trial)
        fit = train(x, y, "hebb", pairs, label_model="grouped" if pairs else "independent")
        if not fit.errors and y.min() < y.max():
            break
    return x, y, fit


def demo_lines(result: Demo) -> Iterator[str]:
    """What the command prints."""
    for run in result.runs:
        low, high = run.interval
        yield run.title
        yield f"  Capacity: {run.capacity} samples (interval {low} to {high}), drawn in {run.plot}"
        yield f"  Stored {run.capacity} samples with {run.errors} errors in {run.network}"
        yield f"  Verilog: {run.verilog}"
        yield from (f"  {line}" for line in cosim_lines(run.cosimulation))
        yield ""
    last = result.runs[-1]
    yield "These use the paper's one-pass rule, which gains from pairs only when they are many."
    yield "The rule bp stores far more. Next, try:"
    yield "  threshnet capacity --inputs 63 --rule bp"
    yield "  " + shlex.join(["threshnet", "predict", str(last.network), str(last.patterns)])
    yield "  threshnet capacity --inputs 1023 --pairs 16 --plot capacity.png"
