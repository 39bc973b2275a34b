"""A proof from end to end: read the Verilog, choose a method, and say what was shown."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ...sim import InputError, Network
from ...sim.errors import argument
from ...sim.files import PathLike
from ...sim.model.fields import Bits
from ...sim.progress import Progress
from ...sim.words import Signs
from ..cores.unrolled.plan import plan_network
from ..design.network import NetworkDesign, expected_layers, expected_results, read_network_verilog
from ..design.vectors import EXHAUSTIVE_INPUTS, choose_vectors
from ..lib.options import CoreOptions, implied_arch
from ..lib.ports import from_integers, layer_field, result_field, to_integers
from ..toolchain.programs import work_folder
from .algebra import check_plans
from .circuit import Circuit, ProofGapError, flatten
from .parts import check_layer, check_result
from .rtlil import Module
from .yosys import YosysJob

_RANDOM_VECTORS = 2048
_VECTORS_AT_ONCE = 4096


@dataclass(frozen=True)
class Counterexample:
    """An input `x`, as +-1, with the model's answer and the Verilog's.

    An answer is each unit's +-1, each unit's score, or the class index alone.
    """

    x: tuple[int, ...]
    expected: tuple[int, ...]
    actual: tuple[int, ...]


@dataclass(frozen=True)
class Difference:
    """The first unit that goes wrong, if the layers can be seen; and whether `y` does."""

    counterexample: Counterexample | None = None
    layer: int | None = None
    unit: int | None = None


def _search(circuit: Circuit, network: Network) -> Difference:
    """Try co-simulation's aimed vectors, and random ones."""
    random = np.random.default_rng(0).integers(0, 2, (_RANDOM_VECTORS, network.inputs), np.int8)
    x = np.concatenate([choose_vectors(network, None, seed=0), 2 * random - 1])
    inner = Difference()
    for start in range(0, len(x), _VECTORS_AT_ONCE):
        found = compare(circuit, network, x[start : start + _VECTORS_AT_ONCE])
        if found.counterexample:
            return found
        inner = found if inner.layer is None else inner
    return inner


def compare(circuit: Circuit, network: Network, x: Signs) -> Difference:
    """Run the rows of `x` through the gates and the model."""
    trace = network.trace(x)
    expected, actual = expected_results(network, trace), _run(circuit, circuit.outputs, x)
    wrong = np.flatnonzero((expected != actual).any(axis=1))
    counterexample = None
    if len(wrong):
        row = wrong[:1]
        answers = (_answer(network, bits[row]) for bits in (expected, actual))
        counterexample = Counterexample(tuple(x[row[0]].tolist()), *answers)
        x, trace = x[row], [values[row] for values in trace]
    for index, bits in enumerate(expected_layers(network, trace, pruned=True)):
        field = layer_field(network, index)
        if wires := circuit.signal(f"layer{index}.y", field.bits):
            places = np.flatnonzero((_run(circuit, wires, x) != bits).any(axis=0))
            if len(places):
                return Difference(counterexample, index, int(places[0]) // field.width)
    return Difference(counterexample)


def _run(circuit: Circuit, wires: Sequence[int], x: Signs) -> Bits:
    given = dict(zip(circuit.inputs, to_integers((x.T > 0).astype(np.uint8)), strict=True))
    columns = [column % (1 << len(x)) for column in circuit.evaluate(wires, given)]
    return from_integers(columns, len(x)).T


def _answer(network: Network, bits: Bits) -> tuple[int, ...]:
    return tuple(result_field(network).decode(bits)[0].tolist())


Method = Literal["sat", "parts", "structure", "simulation"]

# The largest fan-in, and the most weights, that the solver is quick for; see docs/verification.md.
SAT_SIZES = ((12, 256), (24, 24))
# After a proof by parts has failed, the solver may still find a rare fault in so many weights.
MOST_WEIGHTS_TO_RETRY = 4096
# Seconds for the solver on an export, and on other Verilog, which has no parts to fall back on.
SAT_TIMEOUT = 15.0
FOREIGN_SAT_TIMEOUT = 120.0


@dataclass(frozen=True)
class Proof:
    """The outcome of `prove`.

    Attributes
    ----------
    proved
        Whether `y` was shown to be the network's answer for every `x`.
    method
        What decided: "sat", "parts", or "simulation", which proves only if it runs every input.
        "structure" is the failure of a design that is not plain combinational logic.
    statement
        What was proved and what is trusted, or what went wrong, in words.
    options
        The core's options.
    parts, matches
        In a proof by parts: the adders and comparators checked against the gates, and the matches
        of the argmax's tournament. Otherwise 0.
    layer, unit, part
        Where a proof failed, as far as that is known.
    counterexample
        An input on which the gates and the model were both run and gave different answers. A
        design that is not proved and has none may still be right.
    """

    proved: bool
    method: Method
    statement: str
    options: CoreOptions
    parts: int = 0
    matches: int = 0
    layer: int | None = None
    unit: int | None = None
    part: str | None = None
    counterexample: Counterexample | None = None


def prove(
    network: Network,
    *,
    verilog: PathLike | None = None,
    progress: Progress = lambda _: None,
    **options: Any,
) -> Proof:
    """Prove that the combinational Verilog gives the network's answer for every input.

    Parameters
    ----------
    network : Network
    verilog : path, optional
        A file to prove in place of a fresh export.
    progress : callable
        Is given a line of text as each stage starts.
    **options
        As for `export`, but `arch` can only be "combinational". An exported `verilog` file
        supplies its own.

    Returns
    -------
    Proof
        Wrong Verilog raises nothing, but gives a result that is not `proved`.

    Raises
    ------
    InputError
        If an option is wrong, or the Verilog has a clock or other ports than `x` and `y`.
    MissingToolError, ToolError
        If Yosys is not installed, or cannot read the Verilog.
    """
    arch = options.pop("arch", None) or implied_arch(options)
    if arch not in (None, "combinational"):
        raise InputError(
            f"{argument('prove')} needs {argument('arch', 'combinational')}, not {arch}; "
            "clocks are not proved"
        )
    chosen = CoreOptions(arch="combinational", **options)
    if verilog is None:
        progress("building the core")
        text = NetworkDesign(network, chosen).verilog()
    else:
        text, chosen = _read_given(Path(verilog), network, options)

    with work_folder() as folder:
        design = YosysJob(text, chosen, folder)
        progress("reading the Verilog")
        try:
            circuit = _circuit(design.read(), network, chosen.name)
        except ProofGapError as gap:
            return _failure(chosen, "structure", gap, Difference())
        return _Prover(network, design, circuit, progress).run()


def _read_given(path: Path, network: Network, options: dict[str, Any]) -> tuple[str, CoreOptions]:
    given, chosen = read_network_verilog(path, network, options)
    if given.record and chosen.arch != "combinational":
        raise InputError(
            f"{argument('prove')} needs combinational logic, but {path} holds a {chosen.arch} "
            f"core; export it with {argument('arch', 'combinational')}"
        )
    return given.text, replace(chosen, arch="combinational")


def _circuit(modules: dict[str, Module], network: Network, name: str) -> Circuit:
    top, width = modules[f"\\{name}"], result_field(network).bits
    ports = {port: (way, len(top.wires[port])) for port, way in top.directions.items()}
    if ports != {"\\x": ("input", network.inputs), "\\y": ("output", width)}:
        raise InputError(
            f"{argument('prove')} needs module {name} to have just the ports "
            f"input [{network.inputs - 1}:0] x and output [{width - 1}:0] y"
        )
    return flatten(modules, f"\\{name}")


@dataclass(frozen=True)
class _Prover:
    network: Network
    design: YosysJob
    circuit: Circuit
    progress: Progress

    def run(self) -> Proof:
        if "layer0.y" not in self.circuit.signals:  # It is not an export.
            return self._without_parts(None, FOREIGN_SAT_TIMEOUT)
        fan_in = max(self.network.shape[:-1])
        weights = sum(layer.weights.size for layer in self.network.layers)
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
        options = self.design.options
        self.progress("looking for a counterexample")
        difference = _search(self.circuit, self.network)
        if difference.counterexample:
            return _failure(options, "parts" if gap else "simulation", gap, difference)
        if self.network.inputs <= EXHAUSTIVE_INPUTS:
            return self._success("simulation", "Every one was run through its gates and the model")
        if sat_timeout is not None:
            try:
                return self._by_sat(sat_timeout)
            except ProofGapError as error:
                if gap is None:
                    gap = ProofGapError(f"{error}, and only an export can be proved by parts")
                    return _failure(options, "sat", gap, difference)
        return _failure(options, "parts", gap, difference)

    def _by_sat(self, timeout: float) -> Proof:
        self.progress("running the SAT solver")
        solution = self.design.solve(self.network, timeout)
        if solution is None:
            return self._success(
                "sat",
                "Yosys's SAT solver found no input on which it differs from the network written "
                "as for-loops",
            )
        x = 2 * from_integers([solution], self.network.inputs).astype(np.int8) - 1
        difference = compare(self.circuit, self.network, x)
        if difference.counterexample is None:
            raise ProofGapError("the SAT solver's counterexample could not be confirmed")
        return _failure(self.design.options, "sat", None, difference)

    def _by_parts(self) -> Proof:
        network, options = self.network, self.design.options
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
        options = self.design.options
        checker = "that solver" if method == "sat" else "threshnet's proof checker"
        models = f", its models of the {options.target} primitives" * (options.target != "generic")
        statement = (
            f"For all 2^{self.network.inputs} values of x, the combinational module {options.name} "
            f"gives the network's answer on y. {how}. This trusts Yosys's reading of the "
            f"Verilog{models} and {checker}. It leaves out synthesis, timing and clocked cores."
        )
        return Proof(True, method, statement, options, parts, matches)


def _failure(
    options: CoreOptions, method: Method, gap: ProofGapError | None, difference: Difference
) -> Proof:
    layer, unit = difference.layer, difference.unit
    place = f"unit {unit} of layer {layer}"
    if example := difference.counterexample:
        number = sum(1 << position for position, sign in enumerate(example.x) if sign > 0)
        statement = f"The Verilog differs from the network for x = {len(example.x)}'h{number:x}"
        statement += "." if layer is None else f", first at {place}."
        statement += f" The proof stopped because {gap}." if gap else ""
    else:
        statement = f"Not proved: {gap}."
        if layer is not None:
            statement += f" Some inputs make {place} differ from the model."
        if method != "structure":
            statement += " No input was found that makes y wrong."
    part = gap.part if gap else None
    if gap and layer is None:
        layer, unit = gap.layer, gap.unit
    elif gap and gap.layer != layer:
        part = None  # It lies in another layer than the one reported.
    return Proof(
        False, method, statement, options, layer=layer, unit=unit, part=part, counterexample=example
    )
