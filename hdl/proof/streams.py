"""Proves the rules in rules.v of a clocked core, or looks for traffic that breaks one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from ...sim import Network
from ...sim.model.network import copies_of
from ...sim.model.ports import input_field
from ..design.inputs import input_values
from ..design.network import expected_results
from ..lib.ports import from_integers, to_integers
from ..lib.sizes import ceil_div, index_bits, round_up
from .circuit import ALWAYS, Circuit, Gate, OutOfTimeError, ProofGapError
from .induction import Clock, Question, step
from .pipeline import Pipeline
from .rtlil import CONSTANTS, ONE, ZERO
from .yosys import induct, read_rules

# What it means when each rule is broken. Of those that break together, the first is reported.
RULES = {
    "reset": "tready or m_axis_tvalid is 1 in the clock after a reset",
    "offer": "m_axis_tvalid falls before the result is taken",
    "extra": "a result is offered that no vector is waiting for",
    "hold": "a result changes before it is taken",
    "padding": "the padding of a result is not 0",
    "last": "a result does not carry the tlast of its vector",
    "capacity": "more vectors are unanswered than the core can hold",
    "answer": "a result is not the network's answer to its vector",
    "lost": "a vector gets no result",
    "stuck": "an empty core takes no beat",
    # These speak of the inside, so a core that breaks one may yet be right.
    "count": "the core miscounts the beats of a vector",
    "advance": "the pipeline does not stop in just the clocks that follow a stall or a reset",
    "ready": "s_axis_tready does not say whether there is room for a beat",
    "entry": "what enters the pipeline is not the vector and the tlast that were taken",
    "valid": "m_axis_tvalid does not say whether a result has left the pipeline",
    "exit": "what is offered is not the result and the tlast that left the pipeline",
}

INDUCTION_TIMEOUT = 120.0
# The timers and the arithmetic of the folded and learning cores, on whose values no rule depends.
_FREE = re.compile(
    r"\.(sequencer\.(\w+_counter|\w+_is_last|\w+_guard\d)|(lanes|pool|scaler)\.(scores|fired|ranks)"
    r"|winner\.(\w+_key\d*|first_unit)|row_count|hidden|counted)$"
)
# Random traffic runs in so many copies of a core at once, for at most so many gates x clocks.
_COPIES = 256
_SEARCH_WORK = 20_000_000
_FEWEST_CLOCKS = 64


@dataclass(frozen=True)
class Streams:
    """The sizes in bits of a vector, a beat and a result, and the ports that a core has extra."""

    inputs: int
    beat: int
    result: int
    loadable: bool = False
    learning: bool = False
    status_pins: bool = False
    holds: bool = False  # Whether a vector of one beat waits in a register before the core.

    @property
    def beats(self) -> int:
        return ceil_div(self.inputs, self.beat)

    @property
    def ports(self) -> dict[str, tuple[str, int]]:
        """The direction and the width of each port."""

        def stream(name: str, bits: int, forth: str, back: str) -> dict[str, tuple[str, int]]:
            pins = {"data": (forth, bits), "valid": (forth, 1), "ready": (back, 1)}
            return {f"{name}_t{pin}": kind for pin, kind in (pins | {"last": (forth, 1)}).items()}

        ports = {"aclk": ("input", 1), "aresetn": ("input", 1)}
        ports |= stream("s_axis", self.beat, "input", "output")
        ports |= stream("m_axis", round_up(self.result, 8), "output", "input")
        if self.loadable:
            ports |= stream("s_axis_load", 8, "input", "output")
        if self.status_pins:
            ports |= dict.fromkeys(("loaded", "loading"), ("output", 1))
        if self.learning:
            ports |= {"s_axis_tuser": ("input", 3), "dropped": ("output", 1)}
        return ports


@dataclass(frozen=True)
class Violation:
    """A rule that is broken in the last clock of `trace`, which has each port in hexadecimal."""

    rule: str
    trace: tuple[dict[str, str], ...]


@dataclass(eq=False)
class BrokenRuleError(ProofGapError):
    """The induction failed. `clocks` lead there, but perhaps only in the circuit that it saw."""

    rule: str = ""
    clocks: Sequence[Clock] = ()
    violation: Violation | None = None


@dataclass(frozen=True)
class StreamProver:
    circuit: Circuit
    streams: Streams

    def check_structure(self) -> None:
        """Check that the outputs depend only on registers, and that the clock is not data."""
        circuit = self.circuit
        for port, (way, _) in self.streams.ports.items():
            if way == "output" and (found := circuit.sources(self._wires(port), in_one_clock=True)):
                raise ProofGapError(f"{port} depends on {circuit.name(found[0])} within a clock")
        if self._wires("aclk")[0] in circuit.sources(circuit.outputs):
            raise ProofGapError("the logic reads aclk")

    def prove_ports(self, capacity: int) -> None:
        """Prove the rules that leave the value of a result open, whatever the memories hold."""
        sizes = self._at_ports(capacity)
        try:
            self._prove(self._loosened(sizes), False)
        except BrokenRuleError as loose:  # The core itself may still keep the rule.
            try:
                self._prove(self._watched(self.circuit, "ports", {}, **sizes), True)
            except OutOfTimeError as error:
                raise OutOfTimeError(f"{error}, and perhaps {loose}") from None

    def _loosened(self, sizes: dict[str, int]) -> Circuit:
        """The watched core with more behaviour than it has, which makes the rules quick to prove.

        The model checker would step through each value of a counter. Names serve only as hints,
        since whichever wires they pick, the core's own behaviour remains among the rest.
        """
        circuit, width = self.circuit, sizes["COUNT"]

        def register(pattern: str, bits: int) -> list[int]:
            named = (circuit.signal(k, bits) for k in circuit.signals if re.search(pattern, k))
            return next(
                (each for each in named if each and circuit.registers.keys() >= {*each}), []
            )

        count, filling = register(r"\.beat_(number|count)$", width), register(r"\.filling$", 1)
        inside: dict[str, Sequence[int]] = {}
        if count and filling:
            now = [*count, *(register(r"\.intake\.running$", 1) or [ONE]), *filling]
            following = [circuit.registers.get(wire, wire) for wire in now]
            inside = {"core_now": now, "core_next": following, "skip_to": range(-width, 0)}
        watched = self._watched(circuit, "ports", inside, BORROWS=int(bool(inside)), **sizes)
        skipped = self._wires("rules.core_skipped", watched) if inside else []
        skipping = dict(zip(count, skipped, strict=False))
        free = {
            wire for name, wires in circuit.signals.items() if _FREE.search(name) for wire in wires
        }
        return replace(
            watched,
            gates={wire: gate for wire, gate in watched.gates.items() if wire not in free},
            registers={k: v for k, v in {**watched.registers, **skipping}.items() if k not in free},
        )

    def prove_around(self, pipeline: Pipeline) -> None:
        """Prove that each vector passes through `pipeline` just once, and nothing else does."""
        inside = {"entering": pipeline.entering, "leaving": pipeline.leaving}
        inside["advance"] = [pipeline.advance]
        around = pipeline.hidden_in(self.circuit)
        sizes = {"DEPTH": pipeline.depth, "HOLDS": int(self.streams.holds)}
        self._prove(self._watched(around, "pipeline", inside, **sizes), False)

    def search(self, network: Network, depth: int, start: Sequence[Clock]) -> Violation | None:
        """Run a pipelined core on random traffic. Some copies begin with the clocks `start`."""
        streams, capacity = self.streams, depth + 2  # One is gathered, and one waits at the port.
        size = len(self.circuit.gates) + 4 * capacity * streams.result
        wanted = len(start) + _FEWEST_CLOCKS + 3 * (depth + streams.beats)
        has_memory = not set(self.circuit.sources(self.circuit.outputs)) <= set(self.circuit.inputs)
        if (length := min(wanted, _SEARCH_WORK // size)) < 2 or has_memory:
            return None
        answer = range(-streams.result, 0)  # No wire has these numbers.
        limits = self._at_ports(capacity) | {"PATIENCE": depth + 4}
        watched = self._watched(self.circuit, "ports", {"answer": answer}, **limits)
        vector = self._wires("rules.vector", watched)
        takes, traffic = input_field(network), self._traffic(watched, start, length)
        if takes.width > 1 and len(input_values(network)) < copies_of(network) << takes.width:
            # Random beats seldom make a vector that the model takes, so answers are not judged.
            broken = dict(zip(RULES, watched.outputs, strict=True)) | {"answer": ZERO}
            return self._run(replace(watched, outputs=tuple(broken.values())), traffic)
        watched = replace(watched, outputs=(*watched.outputs, *vector))

        def answers(values: Clock) -> Clock:
            x = takes.decode(_rows(watched.evaluate(vector, values)))[:, :: copies_of(network)]
            results = expected_results(network, network.trace(x))
            return dict(zip(answer, to_integers(results.T), strict=True))

        if copies_of(network) == 2:
            data = self._wires("s_axis_tdata")
            pairs = list(zip(data[::2], data[1::2], strict=True))
            traffic = ({**clock, **{odd: clock[even] for even, odd in pairs}} for clock in traffic)
        return self._run(watched, traffic, answers)

    def _at_ports(self, capacity: int) -> dict[str, int]:
        count = index_bits(self.streams.beats)
        return {"CAPACITY": capacity, "LEARNING": int(self.streams.learning), "COUNT": count}

    def _wires(self, name: str, circuit: Circuit | None = None) -> list[int]:
        return [wire or ZERO for wire in (circuit or self.circuit).signals[name]]

    def _watched(
        self, circuit: Circuit, module: str, inside: Mapping[str, Sequence[int]], **sizes: int
    ) -> Circuit:
        """Join a module of rules.v to `circuit`. The result has an output for each broken rule."""
        streams = self.streams
        sizes |= {"INPUTS": streams.inputs, "BEAT": streams.beat, "RESULT": streams.result}
        sizes |= {"BEATS": streams.beats, "PADDED": round_up(streams.result, 8)}
        rules = read_rules(module, **sizes)
        joined = dict.fromkeys(rules.inputs, ZERO)  # For the ports that this core lacks.
        for name, wires in (
            {port: self._wires(port) for port in streams.ports} | {**inside}
        ).items():
            if name in rules.signals:
                joined |= zip(self._wires(name, rules), wires, strict=True)

        def moved(wire: int) -> int:
            return joined.get(wire, wire if wire < CONSTANTS else wire + circuit.size)

        gates = dict(circuit.gates)
        for wire, (table, inputs) in rules.gates.items():
            gates[moved(wire)] = Gate(table, tuple(map(moved, inputs)))
        registers = {moved(wire): moved(source) for wire, source in rules.registers.items()}
        signals = {
            f"rules.{name.rpartition('.')[2]}": [moved(wire or ZERO) for wire in wires]
            for name, wires in rules.signals.items()
            if name in ("vector", "core_skipped") or "broken_" in name
        }
        outputs = tuple(signals.get(f"rules.broken_{rule}", [ZERO])[0] for rule in RULES)
        return replace(
            circuit,
            outputs=outputs,
            gates=gates,
            registers={**circuit.registers, **registers},
            signals={**circuit.signals, **signals},
        )

    def _prove(self, watched: Circuit, at_ports: bool) -> None:
        question = Question(watched.cut_to(watched.outputs), self._wires("aresetn")[0])
        answer = induct(question.aiger, INDUCTION_TIMEOUT)
        if answer is None:
            return
        clocks = question.clocks(answer)
        if (found := self._run(watched, clocks)) is None:
            raise ProofGapError("the model checker's counterexample could not be confirmed")
        reason = f"there is traffic for which {RULES[found.rule]}"
        sources = watched.sources([watched.outputs[list(RULES).index(found.rule)]])
        certain = at_ports and set(sources) <= set(watched.inputs)
        if at_ports and not certain:
            reason += ", if the memories can give just any words"
        violation = found if certain else None
        raise BrokenRuleError(reason, rule=found.rule, clocks=clocks, violation=violation)

    def _run(
        self,
        watched: Circuit,
        clocks: Iterable[Clock],
        answers: Callable[[Clock], Clock] = lambda _: {},
    ) -> Violation | None:
        """Run the gates until a rule is broken. What `clocks` leave open is 0."""
        ports = {port: self._wires(port) for port in self.streams.ports if port != "aclk"}
        pins = list(chain(*ports.values()))
        circuit = watched.cut_to([*watched.outputs, *pins])
        state = dict.fromkeys([*circuit.registers, *circuit.sources(circuit.outputs)], 0)
        seen = []
        for clock in clocks:
            values = state | {**clock}
            outputs, following = step(circuit, values | {**answers(values)})
            state |= following
            seen.append(dict(zip(pins, outputs[-len(pins) :], strict=True)))
            for rule, copies in zip(RULES, outputs, strict=False):
                if len(seen) > 1 and (copies := copies % (1 << _COPIES)):
                    copy = (copies & -copies).bit_length() - 1
                    return Violation(rule, tuple(_in_hex(ports, each, copy) for each in seen))
        return None

    def _traffic(self, watched: Circuit, start: Sequence[Clock], length: int) -> Iterator[Clock]:
        """Give each copy its own rates of gaps, stalls, tlast and resets, and a random state."""
        rng = np.random.default_rng(0)
        rates = {
            "aresetn": [1, 1, 0.99, 0.9],
            "s_axis_tvalid": [1, 0.9, 0.3],
            "s_axis_tlast": [0, 0.5 / self.streams.beats, 0.5],
            "m_axis_tready": [1, 0.9, 0.5, 0.1],
        }
        chances = {self._wires(port)[0]: rng.choice(some, _COPIES) for port, some in rates.items()}
        led, (resetn,) = (1 << _COPIES // 8) - 1, self._wires("aresetn")
        # A reset in the last of those clocks would drop the vector that is about to go wrong.
        start = [*start[:-1], *({**last, resetn: ALWAYS} for last in start[-1:])]
        for number, given in zip(range(length), chain(start, repeat({})), strict=False):
            wires = [*watched.inputs, *(() if number else watched.registers)]
            columns = {wire: int.from_bytes(rng.bytes(_COPIES // 8), "little") for wire in wires}
            for wire, chance in chances.items():
                (columns[wire],) = to_integers((rng.random((1, _COPIES)) < chance).view(np.uint8))
            for wire in columns.keys() & given.keys():
                columns[wire] = columns[wire] & ~led | given[wire] & led
            yield columns if number else columns | {resetn: 0}


def _rows(columns: Sequence[int]) -> NDArray[np.uint8]:
    return from_integers([column % (1 << _COPIES) for column in columns], _COPIES).T


def _in_hex(ports: Mapping[str, Sequence[int]], values: Clock, copy: int) -> dict[str, str]:
    return {
        port: f"{sum((values[wire] >> copy & 1) << place for place, wire in enumerate(wires)):x}"
        for port, wires in ports.items()
    }
