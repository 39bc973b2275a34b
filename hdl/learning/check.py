# amaranth: UnusedElaboratable=no
"""Co-simulation of a learning core: teach it, recall, and compare all that it holds."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ...sim.errors import InputError, check_integer
from ...sim.files import PathLike, check_writable, write_file
from ...sim.limits import MAX_SEED
from ..cosim.budget import affordable_clocks
from ..cosim.check import EXTRA_PATIENCE, LISTED_MISMATCHES, synthesized
from ..cosim.compare import measured_timing, stream_faults
from ..cosim.session import Bench, SimulatorName, check_simulator, choose_simulator
from ..cosim.traffic import Observation
from ..verilog.given import GivenVerilog, as_recorded, check_module, read_text
from ..verilog.source import read_record
from .compare import Findings, LearningMismatch
from .lessons import TIMED, Lesson
from .options import LearningOptions, Operation, asked_options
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
    progress: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> LearningCosimulation:
    """Run a learning core beside the model. Each recall compares every counter and every unit.

    `options` are those of `LearningOptions`; an exported `verilog` file supplies its own. The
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
    if vcd is not None:
        check_writable(vcd)

    top, is_stated = LearningTop(chosen), given is None
    if netlist:
        progress("synthesizing")
        given = synthesized(given.text if given else top.source(), shared)
    progress("building the core")
    with closing(
        Bench(top, top.source, shared, simulator, verilog=given, vcd=vcd is not None)
    ) as bench:
        progress("choosing samples")
        lesson = Lesson(chosen, seed, affordable_clocks(chosen.word_bits, simulator))
        traffic = lesson_traffic(top, lesson, seed)
        if given:
            traffic = replace(traffic, patience=traffic.patience + EXTRA_PATIENCE)
        progress(f"running {len(lesson.steps):,} operations in {simulator}")
        seen = bench.run(traffic)
        if vcd is not None and bench.waves:
            write_file(vcd, bench.waves.read_bytes())

    findings = Findings(chosen, lesson.recalls, seen)
    timing = *measured_timing(seen, traffic, top), _cycles_per_sample(seen, top)
    faults = [*stream_faults(replace(seen, layers={}), traffic), *findings.faults]
    if is_stated:
        faults += _timing_faults(top, timing)
    wrong = findings.wrong_vectors()
    mismatches = (each for vector in wrong for each in findings.mismatches(vector))
    learning = (Operation.LEARN_NEGATIVE, Operation.LEARN_POSITIVE)
    sizes = {size for recall in lesson.recalls for size in recall.sizes if size}
    return LearningCosimulation(
        not wrong and not faults,
        simulator,
        chosen,
        sum(step.operation in learning for step in lesson.steps),
        len(lesson.recalls),
        len(wrong),
        tuple(islice(mismatches, LISTED_MISMATCHES)),
        tuple(faults),
        bool(seen.layers),
        lesson.saturated,
        len(sizes) if chosen.pairs else 0,
        *timing,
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


def _timing_faults(top: LearningTop, timing: tuple[int | None, ...]) -> Iterator[str]:
    stated = {
        "latency": top.latency,
        "time between results": top.cycles_per_vector,
        "time between samples": top.cycles_per_sample,
    }
    for (name, clocks), measured in zip(stated.items(), timing, strict=True):
        if measured not in (None, clocks):
            yield f"the {name} should be {clocks} clocks, but is {measured}"
