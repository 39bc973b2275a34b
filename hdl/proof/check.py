"""A proof from end to end: read the Verilog, choose a method, and say what was shown."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...sim import InputError, Network
from ...sim.errors import argument
from ...sim.files import PathLike
from ...sim.model.fields import Bits
from ...sim.model.network import Integers, has_convolution
from ...sim.model.ports import input_field, layer_field, port_field, result_field
from ...sim.progress import Progress
from ..cores.raw.plan import plan_raw
from ..cores.unrolled.plan import can_unroll, over_limit_text, plan_network
from ..design.feed import Feed
from ..design.inputs import random_vectors
from ..design.learning import LearningDesign, learning_options
from ..design.network import NetworkDesign, expected_layers, expected_results, read_network_verilog
from ..design.raw_feed import feed_for
from ..design.vectors import EXHAUSTIVE_INPUTS
from ..lib.options import BUS_WIDTHS, MAX_FOLDED_WEIGHTS, implied_arch, options_for
from ..lib.ports import check_widths, from_integers, to_integers
from ..lib.sizes import round_up
from ..toolchain.programs import work_folder
from ..verilog.source import read_verilog
from .algebra import check_plans
from .circuit import Circuit, ProofGapError, flatten
from .dialect import plain_verilog
from .outcome import (
    Counterexample,
    Difference,
    Method,
    Options,
    Proof,
    failure,
    refutation,
    success,
    with_stage,
)
from .parts import check_layer, check_result
from .pipeline import find_pipeline, pipeline_depth
from .raw import bare_core, check_comparators, is_direct
from .rtlil import Module
from .streams import BrokenRuleError, StreamProver, Streams
from .yosys import YosysJob

_Ports = dict[str, tuple[str, int]]
_RANDOM_VECTORS = 2048
_VECTORS_AT_ONCE = 4096
# The most bits into a layer, and weights, that the solver is quick for; see docs/verification.md.
SAT_SIZES = ((12, 256), (24, 24))
# After a proof by parts has failed, the solver may still find a rare fault in so many weights.
MOST_WEIGHTS_TO_RETRY = 4096
# Seconds for the solver on an export, and on other Verilog, which has no parts to fall back on.
SAT_TIMEOUT = 15.0
FOREIGN_SAT_TIMEOUT = 120.0
# The vectors that a core holds: a folded one takes another while a result waits.
_FOLDED_CAPACITY = 2
_LEARNING_CAPACITY = 1


def prove(
    network: Network,
    *,
    verilog: PathLike | None = None,
    progress: Progress = lambda _: None,
    **options: Any,
) -> Proof:
    """Prove that the Verilog gives the network's answer for every input, and keeps its streams.

    Of a folded core, only the rules of the streams are proved, and not the answers. That is
    all that can be proved for a convolution, which needs `arch="folded"`. With `raw`, a proof
    leaves out the stage that encodes, unless that is logic and takes a vector a beat.

    Parameters
    ----------
    network : Network
    verilog : path, optional
        A file to prove in place of a fresh export.
    progress : callable
        Is given a line of text as each stage starts.
    **options
        As for `export`, but `arch` is "combinational" unless an option implies "folded".
        An exported `verilog` file supplies its own.

    Returns
    -------
    Proof
        Wrong Verilog raises nothing, but gives a result that is not `proved`.

    Raises
    ------
    InputError
        If an option is wrong, or the Verilog has other ports than its kind of core, or has code
        that simulation and synthesis may read differently.
    MissingToolError, ToolError
        If Yosys is not installed, or cannot read the Verilog.
    """
    check_widths(network)
    path = None if verilog is None else Path(verilog)
    arch = options.get("arch") or implied_arch(options) or "combinational"
    given, chosen = read_network_verilog(path, network, options) if path else (None, None)
    _check_streams(chosen.bus if chosen else options.get("bus"))
    if not (given and given.record and chosen):
        options["arch"] = arch
        chosen = options_for(network, **options)
    if chosen.arch != "folded":
        _check_provable(network)
    if given is None:
        progress("building the core")
    text = plain_verilog(given.text if given else NetworkDesign(network, chosen).verilog(), path)

    inputs, result = port_field(network, chosen.raw).bits, result_field(network).bits
    beat = chosen.stream_width or round_up(inputs, 8)
    streams = Streams(inputs, beat, result, chosen.loadable, status_pins=chosen.status_pins)
    with work_folder() as folder:
        job = YosysJob(text, chosen, folder)
        progress("reading the Verilog")
        wires = {"x": ("input", inputs), "y": ("output", result)}
        ports = wires if chosen.arch == "combinational" else streams.ports
        if chosen.raw is not None:
            return _prove_raw(network, job, ports, streams, progress)
        try:
            circuit = _circuit(job, ports)
        except ProofGapError as gap:
            return failure(chosen, "structure", gap)
        return _prove_core(network, job, StreamProver(circuit, streams), progress)


def _prove_core(network: Network, job: YosysJob, prover: StreamProver, progress: Progress) -> Proof:
    if job.options.arch == "combinational":
        return _Prover(network, job, prover.circuit, progress).run()
    if job.options.arch == "pipelined":
        return _prove_pipelined(network, job, prover, progress)
    return _prove_ports(prover, job.options, _FOLDED_CAPACITY + prover.streams.holds, progress)


def _prove_raw(
    network: Network, job: YosysJob, ports: _Ports, outer: Streams, progress: Progress
) -> Proof:
    """Prove the comparators of the raw stage, and the core behind it for any encoded inputs."""
    options, modules = job.options, _modules(job, ports)
    plan = plan_raw(network, options)
    beat = round_up(plan.core_width, 8)
    streams = replace(outer, inputs=plan.gives.bits, beat=beat, holds=is_direct(plan))
    method: Method = "structure"
    try:
        circuit = bare_core(modules, plan)
        if not plan.in_table:
            progress("checking the comparators")
            method = "simulation"
            check_comparators(modules, plan)
    except ProofGapError as gap:
        return failure(options, method, gap)
    proof = _prove_core(network, job, StreamProver(circuit, streams), progress)
    return with_stage(proof, is_covered=is_direct(plan), has_comparators=not plan.in_table)


def prove_learning(
    *, verilog: PathLike | None = None, progress: Progress = lambda _: None, **options: Any
) -> Proof:
    """Prove that a learning core's Verilog keeps the rules of its streams.

    What it learns and answers is not proved.

    Parameters
    ----------
    verilog, progress
        As for `prove`.
    **options
        As for `export_learning`. An exported `verilog` file supplies its own.

    Returns
    -------
    Proof

    Raises
    ------
    InputError, MissingToolError, ToolError
        As `prove` does.
    """
    path = None if verilog is None else Path(verilog)
    given = read_verilog(path) if path else None
    chosen = learning_options(options, given)
    _check_streams(chosen.bus)
    if given is None:
        progress("building the core")
    text = plain_verilog(given.text if given else LearningDesign(chosen).verilog(), path)
    streams = Streams(chosen.inputs, chosen.stream_width, 1, learning=True)
    with work_folder() as folder:
        job = YosysJob(text, chosen.as_core_options(), folder)
        progress("reading the Verilog")
        try:
            prover = StreamProver(_circuit(job, streams.ports), streams)
        except ProofGapError as gap:
            return failure(chosen, "structure", gap)
        return _prove_ports(prover, chosen, _LEARNING_CAPACITY, progress)


def _check_streams(bus: Any) -> None:
    if bus in BUS_WIDTHS:
        raise InputError(
            f"{argument('prove')} needs a core with streams, not {argument('bus', bus)}; to prove "
            f"the core behind those registers, use {argument('stream_width')} in place of the bus"
        )


def _check_provable(network: Network) -> None:
    if can_unroll(network):
        return
    streams = f"{argument('arch', 'folded')} to prove the rules of the streams alone"
    if has_convolution(network):
        raise InputError(
            f"{argument('prove')} cannot prove the answers of a convolution; use {streams}"
        )
    folds = sum(layer.weights.size for layer in network.layers) <= MAX_FOLDED_WEIGHTS
    raise InputError(
        f"{argument('prove')} can prove the answers for {over_limit_text(network)}; "
        f"use a smaller network{f', or {streams}' * folds}"
    )


def _circuit(job: YosysJob, ports: _Ports) -> Circuit:
    top = f"\\{job.options.name}"
    return flatten(_modules(job, ports), top, "aclk" if "aclk" in ports else None)


def _modules(job: YosysJob, ports: _Ports) -> dict[str, Module]:
    modules, name = job.read(), job.options.name
    top = modules[f"\\{name}"]
    found = {port[1:]: (way, len(top.wires[port])) for port, way in top.directions.items()}
    if found != ports:
        *others, last = (f"{way} [{bits - 1}:0] {port}" for port, (way, bits) in ports.items())
        clocked = "aclk" in found and "aclk" not in ports
        advice = f"; for a clocked core, give {argument('arch')}" * clocked
        raise InputError(
            f"{argument('prove')} needs module {name} to have just the ports "
            f"{', '.join(others)} and {last}{advice}"
        )
    return modules


def _prove_ports(
    prover: StreamProver, options: Options, capacity: int, progress: Progress
) -> Proof:
    progress("proving the streams by induction")
    method: Method = "structure"
    try:
        prover.check_structure()
        method = "induction"
        prover.prove_ports(capacity)
    except ProofGapError as gap:
        violation = gap.violation if isinstance(gap, BrokenRuleError) else None
        return (
            refutation(options, method, violation) if violation else failure(options, method, gap)
        )
    how = (
        "Induction shows this whatever the memories hold, and that no more than "
        f"{'one vector is' if capacity == 1 else f'{capacity} vectors are'} ever unanswered."
    )
    return success(options, method, how)


def _prove_pipelined(
    network: Network, job: YosysJob, prover: StreamProver, progress: Progress
) -> Proof:
    options = job.options
    method: Method = "structure"
    try:
        prover.check_structure()
        pipeline = find_pipeline(prover.circuit, network, options.name)
        progress("proving the streams by induction")
        method = "induction"
        prover.prove_around(pipeline)
    except ProofGapError as gap:
        progress("looking for traffic that breaks a rule")
        start = gap.clocks if isinstance(gap, BrokenRuleError) else ()
        depth = None if options.raw else pipeline_depth(prover.circuit)
        if depth and (violation := prover.search(network, depth, start)):
            return refutation(options, method, violation, gap)
        return failure(options, method, gap)
    how = (
        f"Induction shows that each vector passes once through {pipeline.depth} "
        f"register{'s' * (pipeline.depth > 1)}, which lie on every path through the logic. "
    )
    return _Prover(network, job, pipeline.logic, progress, how).run()


@dataclass(frozen=True)
class _Prover:
    """Proves logic without registers. `around` says what was shown of a pipeline around it."""

    network: Network
    job: YosysJob
    circuit: Circuit
    progress: Progress
    around: str = ""

    def run(self) -> Proof:
        # The solver reads the Verilog itself, and knows nothing of registers or of raw columns.
        if self.around or self.job.options.raw:
            try:
                return self._by_parts()
            except ProofGapError as gap:
                return self._without_parts(gap, None)
        if "layer0.y" not in self.circuit.signals:  # It is not an export.
            return self._without_parts(None, FOREIGN_SAT_TIMEOUT)
        fan_in = max(layer.takes.bits for layer in self.network.layers)
        weights = sum(layer.takes.bits * layer.units for layer in self.network.layers)
        small = any(fan_in <= widest and weights <= most for widest, most in SAT_SIZES)
        if small:
            with suppress(ProofGapError):
                return self._by_sat(SAT_TIMEOUT)
        try:
            return self._by_parts()
        except ProofGapError as gap:
            retry = not small and weights <= MOST_WEIGHTS_TO_RETRY
            return self._without_parts(gap, SAT_TIMEOUT if retry else None)

    def _without_parts(self, gap: ProofGapError | None, sat_timeout: float | None) -> Proof:
        """Judge the design by its ports. `gap` is why a proof by parts failed, if one was tried."""
        options = self.job.options
        self.progress("looking for a counterexample")
        difference = _search(self.circuit, feed := feed_for(self.network, options.raw))
        if difference.counterexample:
            return failure(options, "parts" if gap else "simulation", gap, difference)
        if not options.raw and feed.possible_rows <= 1 << EXHAUSTIVE_INPUTS:
            each = "vector" if self.around else "one"
            return self._success(
                "simulation", f"Every {each} was run through its gates and the model"
            )
        if sat_timeout is not None:
            try:
                return self._by_sat(sat_timeout)
            except ProofGapError as error:
                if gap is None:
                    gap = type(error)(f"{error}, and only an export can be proved by parts")
                    return failure(options, "sat", gap, difference)
        return failure(options, "parts", gap, difference)

    def _by_sat(self, timeout: float) -> Proof:
        self.progress("running the SAT solver")
        solution = self.job.solve(self.network, timeout)
        if solution is None:
            return self._success(
                "sat",
                "Yosys's SAT solver found no input on which it differs from the network written "
                "as for-loops",
            )
        takes = input_field(self.network)
        x = takes.decode(from_integers([solution], takes.bits))
        difference = compare(self.circuit, self.network, x)
        if difference.counterexample is None:
            raise ProofGapError("the SAT solver's counterexample could not be confirmed")
        return failure(self.job.options, "sat", None, difference)

    def _by_parts(self) -> Proof:
        network, options = self.network, self.job.options
        plans = [netlist.plan for netlist in plan_network(network, options.target)]
        self.progress("checking the plan against the weights")
        check_plans(network, plans)
        wires, parts = list(self.circuit.inputs), 0
        for index, plan in enumerate(plans):
            self.progress(f"checking the parts of layer {index}")
            wires, checked = check_layer(self.circuit, index, plan, wires)
            parts += checked
        matches = check_result(self.circuit, network, wires)
        rest = "the argmax and the wiring were" if matches else "the wiring was"
        how = (
            f"Each of its {parts:,} adders and comparators was checked on all its inputs, exact "
            f"algebra shows that together they apply the weights and thresholds, and {rest} checked"
        )
        return self._success("parts", how, parts, matches)

    def _success(self, method: Method, how: str, parts: int = 0, matches: int = 0) -> Proof:
        proof = success(self.job.options, method, f"{self.around}{how}.", self.network)
        return replace(proof, parts=parts, matches=matches)


def _search(circuit: Circuit, feed: Feed) -> Difference:
    """Try co-simulation's aimed vectors, and random ones. Raw codes are encoded first."""
    network, rng = feed.network, np.random.default_rng(0)
    more = feed.varied if feed.raw else partial(random_vectors, network)
    x = feed.inputs(np.concatenate([feed.chosen(None, seed=0), more(_RANDOM_VECTORS, rng)]))
    inner = Difference()
    for start in range(0, len(x), _VECTORS_AT_ONCE):
        found = compare(circuit, network, x[start : start + _VECTORS_AT_ONCE])
        if found.counterexample:
            return found
        inner = found if inner.layer is None else inner
    return inner


def compare(circuit: Circuit, network: Network, x: Integers) -> Difference:
    """Run the rows of `x` through the gates and the model."""
    trace, given = network.trace(x), input_field(network).encode(x)
    expected, actual = expected_results(network, trace), _run(circuit, circuit.outputs, given)
    wrong = np.flatnonzero((expected != actual).any(axis=1))
    found = Difference()
    if len(wrong):
        row = wrong[:1]
        answers = (_answer(network, bits[row]) for bits in (expected, actual))
        counterexample = Counterexample(tuple(x[row[0]].tolist()), *answers)
        found = Difference(counterexample, port=f"{given.shape[1]}'h{to_integers(given[row])[0]:x}")
        given, trace = given[row], [values[row] for values in trace]
    for index, bits in enumerate(expected_layers(network, trace, pruned=True)):
        field = layer_field(network, index)
        wires = circuit.signal(f"layer{index}.y", field.bits)
        if wires and set(circuit.sources(wires)) <= set(circuit.inputs):
            places = np.flatnonzero((_run(circuit, wires, given) != bits).any(axis=0))
            if len(places):
                return replace(found, layer=index, unit=int(places[0]) // field.width)
    return found


def _run(circuit: Circuit, wires: Sequence[int], x: Bits) -> Bits:
    given = dict(zip(circuit.inputs, to_integers(x.T), strict=True))
    columns = [column % (1 << len(x)) for column in circuit.evaluate(wires, given)]
    return from_integers(columns, len(x)).T


def _answer(network: Network, bits: Bits) -> tuple[int, ...]:
    return tuple(result_field(network).decode(bits)[0].tolist())
