"""The public co-simulations, and their results. All designs run through `_check_design`."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...sim import Backend, Network
from ...sim.errors import argument, check_integer
from ...sim.files import PathLike
from ...sim.limits import MAX_SEED
from ...sim.model.backend import predict_rows, raw_of
from ...sim.model.network import Integers, check_network
from ...sim.model.ports import result_field
from ...sim.progress import Progress
from ..cores.learning.options import LearningOptions
from ..design.coverage import count_coverage
from ..design.design import Design
from ..design.feed import Feed
from ..design.learning import LearningDesign, learning_options
from ..design.network import NetworkDesign, read_network_verilog
from ..design.raw_feed import feed_for
from ..design.stimulus import CheckedRule, Effort, Script
from ..lib.options import CoreOptions, options_for
from ..verilog.source import read_verilog
from .bench import Bench, Simulation, plan_simulation
from .compare import Findings, Readings, WrongValue, compare, judge
from .verilog_simulators import SimulatorName, fastest_simulator

MAX_VECTORS = 1 << 20
MAX_TOTAL_BITS = 1 << 29
# Fewer vectors than these leave most of a convolutional network's units untested.
_TELLING_VECTORS = 32


@dataclass(frozen=True)
class Mismatch:
    """One value in a network's core that differs from the model's.

    Attributes
    ----------
    vector, layer, unit : int or None
        Counted from 0. `layer` is None for the result on the core's port, and `unit` is None for a
        class index and for the port's padding. Layer -1 is the inputs that a raw core has encoded.
    expected, actual : int or None
        +1 or -1 for a bit; else a score or a class index. `actual` is None for X or Z.
    pixel : (row, column) or None
        For a convolution, the place in the image that it gives, after pooling. The unit is then
        that image's channel.
    """

    vector: int
    layer: int | None
    unit: int | None
    expected: int
    actual: int | None
    pixel: tuple[int, int] | None = None

    def __str__(self) -> str:
        place = "output" if self.layer is None else f"layer {self.layer}"
        if self.layer == -1:
            return _in_words(self, f"encoded input {self.unit}")
        if self.pixel:
            place += ", row {}, column {}".format(*self.pixel)
        return _in_words(self, place if self.unit is None else f"{place}, unit {self.unit}")


@dataclass(frozen=True)
class LearningMismatch:
    """One value in a learning core that differs from the model's.

    Attributes
    ----------
    vector : int
        The recall that showed it, counted from 0.
    what : {"counter", "threshold", "hidden", "dropped", "output"}
    row, index : int or None
        For a counter, its pair (0 in N-1) and its input. For a threshold or a hidden bit, its pair
        and 0 or 1 within that. Otherwise None.
    expected, actual : int or None
        A number, or +1 or -1 for a unit's bit. `actual` is None for X or Z.
    """

    vector: int
    what: str
    row: int | None
    index: int | None
    expected: int
    actual: int | None

    def __str__(self) -> str:
        name = "hidden unit" if self.what == "hidden" else self.what
        return _in_words(self, name if self.row is None else f"row {self.row}, {name} {self.index}")


def _in_words(mismatch: Mismatch | LearningMismatch, place: str) -> str:
    actual = "X" if mismatch.actual is None else mismatch.actual
    return f"vector {mismatch.vector}, {place}: expected {mismatch.expected}, got {actual}"


@dataclass(frozen=True)
class Cosimulation:
    """The outcome of `cosimulate` or `check_backend`.

    Attributes
    ----------
    passed : bool
        Whether there was no mismatch and no fault.
    simulator, options
        The simulator's name and the core's options; None for a backend, such as a board.
    vectors, exhaustive : int, bool
        How many vectors ran, and whether every possible input was among them.
    vectors_after_loads : tuple of int
        For a loadable core, how many more are to run after loading another network, and after
        loading the first again. Mismatches number them on from `vectors`.
    mismatches, first_mismatches : int, tuple of Mismatch
        How many vectors had a wrong bit anywhere, and the first few wrong values.
    faults : tuple of str
        Broken rules of the data sheet, and timing that is not as stated.
    layers_compared : bool
        False if only the ports could be seen.
    units, constant_units : int
        The units that put out a bit, and those among them that can never change it. A
        convolution has one for each channel that it gives, which may show a fault at any pixel.
    units_in_both_states, units_fully_tested : int
        Those seen both firing and not; and those in which any flipped weight, or the threshold
        moved by 2 either way (by 1 on integers), would have changed the unit's bit.
    latency, cycles_per_vector : int or None
        As measured, in clocks; None if combinational, behind registers, or if too few ran.
    checks : tuple of CheckedRule
        The resets, early ends, stalls and load images that a clocked core was put through.
    levels, levels_tested : int
        With `raw`, the levels of all columns, and those that got the codes just on either side.
    """

    passed: bool
    simulator: SimulatorName | None
    options: CoreOptions | None
    vectors: int
    exhaustive: bool
    vectors_after_loads: tuple[int, ...]
    mismatches: int
    first_mismatches: tuple[Mismatch, ...]
    faults: tuple[str, ...]
    layers_compared: bool
    units: int
    constant_units: int
    units_in_both_states: int
    units_fully_tested: int
    latency: int | None
    cycles_per_vector: int | None
    checks: tuple[CheckedRule, ...] = ()
    levels: int = 0
    levels_tested: int = 0


@dataclass(frozen=True)
class LearningCosimulation:
    """The outcome of `cosimulate_learning` or `check_learning`. The rest is as in `Cosimulation`.

    Attributes
    ----------
    samples, vectors : int
        How many samples were sent to be learnt, and how many vectors to be recalled.
    first_mismatches : tuple of LearningMismatch
    saturated : bool
        Whether counters were pushed against both of their limits.
    group_sizes : int
        How many of the `max_group` windows a recall used. 0 for N-1.
    cycles_per_sample : int or None
        The clocks between samples, as measured.
    """

    passed: bool
    simulator: SimulatorName | None
    options: LearningOptions
    samples: int
    vectors: int
    mismatches: int
    first_mismatches: tuple[LearningMismatch, ...]
    faults: tuple[str, ...]
    layers_compared: bool
    saturated: bool
    group_sizes: int
    latency: int | None
    cycles_per_vector: int | None
    cycles_per_sample: int | None
    checks: tuple[CheckedRule, ...] = ()


def cosimulate(
    network: Network,
    *,
    simulator: SimulatorName | None = None,
    vectors: int | None = None,
    data: ArrayLike | None = None,
    verilog: PathLike | None = None,
    netlist: bool = False,
    vcd: PathLike | None = None,
    seed: int = 0,
    progress: Progress = lambda _: None,
    **options: Any,
) -> Cosimulation:
    """Simulate a network's core, and compare every layer's outputs with the model's.

    Parameters
    ----------
    network : Network
    simulator : {"amaranth", "icarus", "verilator"}, optional
        By default "amaranth", or "icarus" for what only a Verilog simulator can run. A
        convolution or a bus that is slow in those gets the fastest simulator that is installed.
    vectors : int, optional
        How many to generate. By default, all that are aimed at a threshold and some random ones,
        or as many of those as a folded core, or any on a bus, runs in about half a minute.
    data : (batch, inputs) array, optional
        Inputs of your own, to run after those. With `raw` they are codes, which
        `network.encode(rows, raw=...)` gives.
    verilog, vcd : path, optional
        A file to run in place of a fresh export, and one to write the waveforms to.
    netlist : bool
        Run what Yosys synthesizes from the Verilog for the target. Only its ports can be compared.
    seed : int
        Decides the vectors, gaps and stalls.
    progress : callable
        Is given a line of text as each stage starts.
    **options
        The core's options, as for `export`. An exported `verilog` file supplies its own.

    Returns
    -------
    Cosimulation
        Wrong hardware raises nothing, but gives a result that has not `passed`.

    Raises
    ------
    InputError
        If an argument is wrong, or `verilog` was exported for another shape of network.
    MissingToolError, ToolError
        If a simulator or Yosys is not installed, or fails.

    Examples
    --------
    >>> from threshnet.sim import Layer, Network
    >>> result = cosimulate(Network([Layer([[1, -1, 1]], [0])]))
    >>> result.passed, result.vectors, result.exhaustive
    (True, 8, True)
    """
    given, chosen = None, options_for(network, **options)
    if verilog is not None:
        given, chosen = read_network_verilog(Path(verilog), network, options)
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
    design = NetworkDesign(network, chosen)
    own = _checked_data(design.feed, vectors, data)
    simulation = plan_simulation(simulator, chosen.target, given, netlist, vcd)
    # A faster simulator runs more vectors, whose waves would fill the disk.
    wanted = (vectors or _TELLING_VECTORS) + len(own)
    if not (simulator or vcd) and design.is_short_of_time(simulation.simulator, wanted):
        simulation = replace(simulation, simulator=fastest_simulator())

    progress("choosing vectors")
    most = design.affordable_vectors(simulation.simulator)
    generated = design.feed.chosen(vectors, seed, most)
    x = np.concatenate([generated, own])
    *earlier, last = [x] if vcd else design.runs(x)  # A file of waves holds one run.
    rounds = design.rounds(last, seed)
    # Whoever asks for a number of vectors wants a run in proportion to it.
    efforts = [Effort(spare=0, batches=0)] if vectors else _efforts(design, simulation)
    simulation = replace(simulation, optimize=design.budget.repays_optimizing(len(x)))
    scripts = (design.script(rounds, seed, effort) for effort in efforts)
    probes = design.core.probes
    layers = {each.name: k for k, each in enumerate(probes, len(network.layers) - len(probes))}
    before = (design.bare_script(part, seed) for part in earlier)
    findings = _check_design(design, scripts, simulation, progress, before)
    return replace(
        _outcome(design.feed, x, len(generated), findings, layers),
        simulator=simulation.simulator,
        options=chosen,
        vectors_after_loads=tuple(len(each.x) for each in rounds[1:]),
    )


def cosimulate_learning(
    *,
    simulator: SimulatorName | None = None,
    verilog: PathLike | None = None,
    netlist: bool = False,
    vcd: PathLike | None = None,
    seed: int = 0,
    progress: Progress = lambda _: None,
    **options: Any,
) -> LearningCosimulation:
    """Simulate a learning core, and compare every counter and unit with the model at each recall.

    Parameters
    ----------
    simulator, verilog, netlist, vcd, seed, progress
        As for `cosimulate`.
    **options
        As for `export_learning`. An exported `verilog` file supplies its own.

    Returns
    -------
    LearningCosimulation

    Raises
    ------
    InputError, MissingToolError, ToolError
        As `cosimulate` does.
    """
    given = None if verilog is None else read_verilog(Path(verilog))
    chosen = learning_options(options, given)
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
    simulation = plan_simulation(simulator, chosen.target, given, netlist, vcd)

    progress("choosing samples")
    design = LearningDesign(chosen)
    lesson = design.lesson(seed, design.budget.affordable_clocks(simulation.simulator))
    if not (simulator or vcd) and chosen.bus != "stream" and len(lesson.recalls) < _TELLING_VECTORS:
        simulation = replace(simulation, simulator=fastest_simulator())
        lesson = design.lesson(seed, design.budget.affordable_clocks(simulation.simulator))
    scripts = (design.script(lesson, seed, effort) for effort in _efforts(design, simulation))
    findings = _check_design(design, scripts, simulation, progress)
    return LearningCosimulation(
        passed=findings.passed,
        simulator=simulation.simulator,
        options=chosen,
        samples=lesson.samples,
        vectors=len(lesson.recalls),
        mismatches=findings.mismatches,
        first_mismatches=tuple(_learning_mismatch(design, each) for each in findings.wrong_values),
        faults=findings.faults,
        layers_compared=findings.probed,
        saturated=lesson.saturated,
        group_sizes=lesson.group_sizes,
        **findings.timing._asdict(),
        checks=findings.checks,
    )


def check_backend(
    network: Network,
    backend: Backend,
    *,
    vectors: int | None = None,
    data: ArrayLike | None = None,
    seed: int = 0,
) -> Cosimulation:
    """Run the vectors of `cosimulate` on any backend, such as a board, and compare its results.

    Parameters
    ----------
    network : Network
    backend : Backend
        It is given the network to load.
    vectors, data, seed
        As for `cosimulate`.

    Returns
    -------
    Cosimulation
        With `layers_compared` False, since a backend shows only its results.

    Raises
    ------
    InputError
        If an argument is wrong. The backend's own errors pass through.
    """
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
    check_network(network)
    own = _checked_data(feed := feed_for(network, raw_of(backend)), vectors, data)
    backend.load(network)
    generated = feed.chosen(vectors, seed)
    x, field = np.concatenate([generated, own]), result_field(network)
    expected, actual = map(field.encode, (feed.predict(x), predict_rows(backend, x)))
    faults = [] if len(actual) == len(x) else [f"{len(x)} vectors gave {len(actual)} results"]
    findings = compare([Readings(None, field, expected, actual)], faults)
    return _outcome(feed, x, len(generated), findings, {})


def _efforts(design: Design, simulation: Simulation) -> list[Effort]:
    """A core that is seen only at its ports gets a much longer run, if it passes the usual one."""
    usual = design.effort(simulation.simulator)
    if simulation.netlist or simulation.can_probe(design):  # A netlist is too slow for more.
        return [usual]
    return [usual, design.effort(simulation.simulator, is_ports_only=True)]


def _check_design(
    design: Design,
    scripts: Iterable[Script],
    simulation: Simulation,
    progress: Progress,
    before: Iterable[Script] = (),
) -> Findings:
    """Play the scripts up to the first that fails, and report on the last one played.

    Those `before` them hold more vectors, which are numbered first. Their mismatches add up.
    """
    progress("synthesizing" if simulation.netlist else "building the core")
    # A file is held to the timing in its own header, since another version may have written it.
    stated = simulation.verilog.timing if simulation.verilog else design.timing
    earlier, done = Findings(0, (), ()), 0

    def play(script: Script) -> Findings:
        parts = [scene.stimulus for scene in script.scenes]
        vectors, after = sum(len(part.results) for part in parts), f", after {done:,}" * bool(done)
        progress(f"running {vectors:,} vectors in {simulation.simulator}{after}")
        seen = bench.run([part.traffic for part in parts])
        return earlier.then(judge(design.bus, script, seen, stated, done))

    with closing(Bench(design, simulation)) as bench:
        for script in before:
            if (earlier := play(script)).faults:
                return earlier
            done += len(script.scenes[0].stimulus.results)
        for script in scripts:
            if not (findings := play(script)).passed:
                break
    return findings


def _checked_data(feed: Feed, vectors: int | None, data: ArrayLike | None) -> Integers:
    network = feed.network
    most = min(MAX_VECTORS, MAX_TOTAL_BITS // sum(network.shape))
    if vectors is not None:
        check_integer(argument("vectors"), vectors, 1, most)
    rows = feed.checked(data)
    most = min(MAX_VECTORS, MAX_TOTAL_BITS // network.inputs)
    check_integer("the number of rows of data", len(rows), 0, most)
    return rows


def _outcome(
    feed: Feed, x: Integers, generated: int, findings: Findings, layers: dict[str, int]
) -> Cosimulation:
    """Report on a run of `x`, of which the first `generated` rows are not the user's.

    `layers` gives the layer that each probe watches.
    """
    levels, levels_tested = feed.level_coverage(x)
    return Cosimulation(
        levels=levels,
        levels_tested=levels_tested,
        passed=findings.passed,
        simulator=None,
        options=None,
        vectors=len(x),
        exhaustive=generated == feed.possible_rows,
        vectors_after_loads=(),
        mismatches=findings.mismatches,
        first_mismatches=tuple(_mismatch(feed.network, layers, v) for v in findings.wrong_values),
        faults=findings.faults,
        layers_compared=findings.probed,
        latency=findings.timing.latency,
        cycles_per_vector=findings.timing.cycles_per_vector,
        checks=findings.checks,
        **count_coverage(feed.network, feed.inputs(x)),
    )


def _mismatch(network: Network, layers: dict[str, int], wrong: WrongValue) -> Mismatch:
    vector, probe, unit, expected, actual = wrong
    index, pixel = layers[probe] if probe else None, None
    layer = network.layers[-1 if index is None else index]
    if layer.convolution and unit is not None and index != -1:
        position, unit = divmod(unit, layer.units)
        pixel = divmod(position, layer.convolution.pooled[1])
    return Mismatch(vector, index, unit, expected, actual, pixel)


def _learning_mismatch(design: LearningDesign, wrong: WrongValue) -> LearningMismatch:
    vector, probe, place, expected, actual = wrong
    if probe == "counter":  # The core stores each counter less 1.
        expected, actual = expected + 1, None if actual is None else actual + 1
    row, index = design.locate(probe, place or 0)
    return LearningMismatch(vector, probe or "output", row, index, expected, actual)
