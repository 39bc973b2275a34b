# amaranth: UnusedElaboratable=no
"""Co-simulation of a learning core: teach it, recall, and compare all that it holds."""

from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ....sim.errors import InputError, check_integer
from ....sim.files import PathLike
from ....sim.limits import MAX_SEED
from ....sim.progress import Progress
from ...cosim.budget import affordable_clocks
from ...cosim.compare import (
    LISTED_MISMATCHES,
    clock_faults,
    measured_timing,
    stream_faults,
    timing_faults,
)
from ...cosim.session import Bench, SimulatorName, check_simulator, choose_simulator
from ...cosim.traffic import Observation
from ...verilog.reader import GivenVerilog, as_recorded, check_module, read_text
from ...verilog.source import read_record
from .compare import Findings, LearningMismatch
from .options import LearningOptions, Operation, asked_options
from .stimulus import TIMED, Lesson
from .top import LearningTop
from .traffic import lesson_traffic


@dataclass(frozen=True)
class LearningCosimulation:
    """The outcome of `cosimulate_learning`. Most fields mean what a `Cosimulation`'s do.

    Attributes
    ----------
    samples, vectors
        How many vectors were sent to be learnt, and to be recalled.
    saturated
        Whether counters were pushed against both of their limits.
    group_sizes
        How many of the `max_group` windows a recall used. 0 for N-1.
    """

    passed: bool
    simulator: SimulatorName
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
    """Run a learning core beside the model. Each recall compares every counter and every unit.

    `options` are those of `export_learning`; an exported `verilog` file supplies its own. The
    other parameters are those of `cosimulate`.
    """
    given = None
    if verilog is not None:
        given, options = _read_given(Path(verilog), options)
    chosen = asked_options(options)
    shared = chosen.as_core_options()
    if given and given.path:
        check_module(given.path, given.text, chosen.name)
    simulator = choose_simulator(simulator, shared, given)
    check_simulator(simulator, shared, netlist=netlist)
    seed = check_integer("--seed", seed, 0, MAX_SEED)

    progress("synthesizing" if netlist else "building the core")
    top = LearningTop(chosen)
    bench = Bench(top, top.source, shared, simulator, verilog=given, netlist=netlist, vcd=vcd)
    with closing(bench):
        progress("choosing samples")
        lesson = Lesson(chosen, seed, affordable_clocks(chosen.word_bits, simulator))
        traffic = lesson_traffic(top, lesson, seed)
        progress(f"running {len(lesson.steps):,} operations in {simulator}")
        seen = bench.run(traffic)

    findings = Findings(chosen, lesson.recalls, seen)
    latency, cycles = measured_timing(seen, traffic, top)
    cycles_per_sample = _cycles_per_sample(seen, top)
    faults = [*stream_faults(replace(seen, layers={}), traffic), *findings.faults]
    if given is None:
        faults += timing_faults(top, latency, cycles)
        faults += clock_faults("time between samples", cycles_per_sample, top.cycles_per_sample)
    wrong = findings.wrong_vectors()
    mismatches = (each for vector in wrong for each in findings.mismatches(vector))
    learning = (Operation.LEARN_NEGATIVE, Operation.LEARN_POSITIVE)
    sizes = {size for recall in lesson.recalls for size in recall.sizes if size}
    return LearningCosimulation(
        passed=not wrong and not faults,
        simulator=simulator,
        options=chosen,
        samples=sum(step.operation in learning for step in lesson.steps),
        vectors=len(lesson.recalls),
        mismatches=len(wrong),
        first_mismatches=tuple(islice(mismatches, LISTED_MISMATCHES)),
        faults=tuple(faults),
        layers_compared=bool(seen.layers),
        saturated=lesson.saturated,
        group_sizes=len(sizes) if chosen.pairs else 0,
        latency=latency,
        cycles_per_vector=cycles,
        cycles_per_sample=cycles_per_sample,
    )


def _read_given(path: Path, options: dict[str, Any]) -> tuple[GivenVerilog, dict[str, Any]]:
    text = read_text(path)
    if record := read_record(text):
        try:
            recorded = asdict(LearningOptions(**record["learning"]))
        except (KeyError, TypeError, InputError):
            raise InputError(f"{path} holds no learning core; export one with --learning") from None
        options = as_recorded(path, options, recorded)
    return GivenVerilog(text, probed=bool(record) and "counter_out" in text, path=path), options


def _cycles_per_sample(seen: Observation, top: LearningTop) -> int | None:
    ends = seen.beats_taken[top.beats - 1 :: top.beats][: 2 * TIMED]
    return ends[-1] - ends[-2] if len(ends) == 2 * TIMED else None
