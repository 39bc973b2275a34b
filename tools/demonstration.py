"""A short tour: what small networks store, and two tables taken to verified Verilog."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..hdl import Cosimulation, cosimulate, export
from ..sim import Capacity, Fit, capacity, random_samples, train, train_file
from ..sim.files import PathLike, check_writable, write_file
from ..sim.progress import Progress
from ..sim.words import Signs
from .reports.capacity_plot import plot_capacity
from .reports.csv_text import csv_text
from .reports.hardware_text import cosim_lines
from .reports.plots import checked_formats, save_plot

INPUTS = 255
PAIRS = 4

# With its whole budget, bp stores a little more and takes far longer.
_BP_SWEEPS, _BP_TRIALS = 400, 70
_ROWS, _HOLDOUT = 1500, 5
# How many rows of a table are co-simulated, and how many vectors that are aimed at thresholds.
_VECTORS = 12
# A pump's speed, vibration and flow at full speed, as an ADC of 12 bits reads them.
_PUMPS = {"healthy": (3800, 1000, 3000), "worn": (3800, 2400, 2900), "blocked": (3800, 1400, 1700)}
_SIDE = 8
_SHAPES = {
    "plus": ("..#..", "..#..", "#####", "..#..", "..#.."),
    "cross": ("#...#", ".#.#.", "..#..", ".#.#.", "#...#"),
    "box": ("#####", "#...#", "#...#", "#...#", "#####"),
}

_Table = list[dict[str, Any]]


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
class DemoTask:
    """What the demo made of one table. `accuracy` is on rows that were held out of training."""

    title: str
    data: Path
    accuracy: float
    network: Path
    verilog: Path
    driver: Path | None
    cosimulation: Cosimulation


@dataclass(frozen=True)
class Demo:
    """The outcome of `demo`.

    Attributes
    ----------
    runs : tuple of DemoRun
        For N-1 and then N-2L-1 under hebb: its capacity, the files written and its co-simulation.
    passed : bool
        Whether each run stored its samples, and every network equalled its hardware.
    strong_runs : tuple of DemoRun
        The same as `runs`, for N-1 under bp.
    tasks : tuple of DemoTask
        For a table of sensor readings and then one of images: the accuracy, the files written and
        the co-simulation.
    """

    runs: tuple[DemoRun, ...]
    passed: bool
    strong_runs: tuple[DemoRun, ...] = ()
    tasks: tuple[DemoTask, ...] = ()


def demo(
    folder: PathLike,
    *,
    seed: int = 0,
    progress: Progress | None = None,
    plot_formats: str | Sequence[str] | None = None,
) -> Demo:
    """Measure, train, export and co-simulate small networks.

    Three store random samples. One reads sensors on a CPU's bus, and one has a convolution.

    Parameters
    ----------
    folder : path
        Gets a folder for each network, with its data, its file, its Verilog and any plot.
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
    tour = _Tour(Path(folder), seed, progress or (lambda _: None), checked_formats(plot_formats))
    check_writable(tour.folder / "n1" / "capacity.png")
    tour.progress("measuring capacities")
    neuron, pairs = capacity(INPUTS, seed=seed), capacity(INPUTS, PAIRS, seed=seed)
    strong = capacity(INPUTS, rule="bp", sweeps=_BP_SWEEPS, trials=_BP_TRIALS, seed=seed)
    runs = (
        tour.store("n1", f"N-1, N = {INPUTS}", neuron),
        tour.store("n2l1", f"N-2L-1, N = {INPUTS}, L = {PAIRS}", pairs),
    )
    strong_runs = (tour.store("bp", f"N-1, N = {INPUTS}", strong, beside=[neuron]),)
    rng = np.random.default_rng(seed)
    tasks = (
        tour.classify(
            "pumps",
            "A pump's state from three sensors, in a core that takes their raw samples on Wishbone",
            _pumps(rng),
            training={"hidden": [16], "encode": "thermometer:8"},
            core={"raw": 12, "bus": "wishbone"},
        ),
        tour.classify(
            "shapes",
            "One of three shapes anywhere in a noisy image, in a core with a convolution",
            _shapes(rng),
            training={"image": (_SIDE, _SIDE), "conv": [(8, 3)], "epochs": 30},
            core={"arch": "folded"},
        ),
    )
    passed = all(run.cosimulation.passed and not run.errors for run in runs + strong_runs)
    passed &= all(task.cosimulation.passed for task in tasks)
    return Demo(runs, passed, strong_runs, tasks)


@dataclass(frozen=True)
class _Tour:
    """The arguments of `demo`, and its two kinds of step. Each writes to the folder `name`."""

    folder: Path
    seed: int
    progress: Progress
    formats: Sequence[str]

    def store(
        self, name: str, title: str, measured: Capacity, beside: Sequence[Capacity] = ()
    ) -> DemoRun:
        """Fill a network to its capacity, and check its core on those samples."""
        folder = self.folder / name
        patterns, saved = folder / "patterns.csv", folder / "network.json"
        self.progress(f"{name}: storing {measured.capacity} samples")
        axes, _ = plot_capacity([*beside, measured])
        plot, *_ = save_plot(axes, folder / "capacity", self.formats)
        x, y, fit = _first_stored_draw(measured)
        rows = (np.column_stack([x, y]) > 0).astype(int).astype(str)
        write_file(patterns, "".join(",".join(row) + "\n" for row in rows))
        network = fit.network.replace(classes=(0, 1))
        network.save(saved)

        self.progress(f"{name}: writing Verilog, and co-simulating")
        verilog = export(network, folder).verilog
        checked = cosimulate(network, data=x, seed=self.seed)
        found = measured.capacity, measured.interval, fit.errors
        return DemoRun(title, *found, plot, patterns, saved, verilog, checked)

    def classify(
        self, name: str, title: str, table: _Table, training: dict[str, Any], core: dict[str, Any]
    ) -> DemoTask:
        """Train on a table whose last column is the class, and check the core on its first rows."""
        folder = self.folder / name
        data, saved = folder / "data.csv", folder / "network.json"
        self.progress(f"{name}: training")
        write_file(data, csv_text(table))
        fit = train_file(data, seed=self.seed, holdout=_HOLDOUT, **training)
        fit.network.save(saved)

        self.progress(f"{name}: writing Verilog, and co-simulating")
        files = export(fit.network, folder, **core)
        rows = [list(row.values())[:-1] for row in table[:_VECTORS]]
        x = fit.network.encode(rows, raw=core.get("raw"))
        checked = cosimulate(
            fit.network, simulator="amaranth", vectors=_VECTORS, data=x, seed=self.seed, **core
        )
        accuracy = cast(float, fit.holdout_accuracy)
        return DemoTask(title, data, accuracy, saved, files.verilog, files.driver_source, checked)


def _first_stored_draw(measured: Capacity) -> tuple[Signs, Signs, Fit]:
    """Draw until the samples have both labels and are stored. At capacity, one in ten is not."""
    pairs, seed = measured.pairs, measured.seed
    for trial in count():
        x, y = random_samples(INPUTS, measured.capacity, groups=pairs, seed=seed, trial=trial)
        fit = train(x, y, measured.rule, pairs, label_model=measured.label_model)
        if not fit.errors and y.min() < y.max():
            break
    return x, y, fit


def _pumps(rng: np.random.Generator) -> _Table:
    """Noisy readings of pumps that run at 60% to 100% of their full speed."""
    table: _Table = []
    for state in rng.choice(list(_PUMPS), _ROWS):
        typical = rng.uniform(0.6, 1) * np.array(_PUMPS[state])
        speed, vibration, flow = rng.normal(typical, 100).clip(0, 4095).astype(int).tolist()
        table.append({"speed": speed, "vibration": vibration, "flow": flow, "state": state})
    return table


def _shapes(rng: np.random.Generator) -> _Table:
    table: _Table = []
    for name in rng.choice(list(_SHAPES), _ROWS):
        shape = np.array([list(line) for line in _SHAPES[name]]) == "#"
        room = _SIDE - len(shape)
        top, left = rng.integers(room + 1, size=2)
        image = np.pad(shape, ((top, room - top), (left, room - left)))
        image ^= rng.random(image.shape) < 0.01
        table.append({f"pixel{n}": int(on) for n, on in enumerate(image.flat)} | {"shape": name})
    return table


def demo_lines(result: Demo) -> Iterator[str]:
    """What the command prints."""
    for rule, runs in (("Hebb's rule", result.runs), ("belief propagation", result.strong_runs)):
        yield f"Random samples that {rule} stores, nine times in ten"
        for run in runs:
            low, high = run.interval
            yield f"  {run.title}: {run.capacity} (interval {low} to {high}), drawn in {run.plot}"
            yield f"    Verilog: {run.verilog}, which holds that many with {run.errors} errors"
            yield from (f"    {line}" for line in _verdict(run.cosimulation))
        yield ""
    for task in result.tasks:
        yield task.title
        yield f"  {task.accuracy:.1%} right on the held-out rows of the made-up {task.data}"
        yield f"  Verilog: {task.verilog}" + f", C driver: {task.driver}" * bool(task.driver)
        yield from (f"  {line}" for line in _verdict(task.cosimulation))
        yield ""
    yield "Beside each core lie a testbench and a data sheet. Next, try:"
    yield "  " + shlex.join(["threshnet", "info", str(result.tasks[0].network), "--raw", "12"])
    yield "  threshnet size --inputs 256 --samples 500 --board icebreaker"


def _verdict(checked: Cosimulation) -> list[str]:
    """One line, unless there are faults to list."""
    return list(cosim_lines(checked))[: 1 if checked.passed else None]
