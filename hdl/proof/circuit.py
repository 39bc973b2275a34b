"""A design as gates and registers: made from Yosys's modules, and run on many inputs at once."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from .rtlil import CONSTANTS, ONE, UNKNOWN, ZERO, Module, RtlilCell

Select = Callable[[int, int, int], int]
"""Given the functions s, a and b, the function that is b where s holds and a elsewhere."""

# In a column, bit k is a wire's value in case k. Python's -1 has every bit set.
ALWAYS = -1

BUFFER = 0b10
MULTIPLEXER = 0b1100_1010
_NOT = 0b01
_PARITY = 0b1001_0110
_MAJORITY = 0b1110_1000
# Each of Yosys's gates: its table, and its input ports.
_GATES = {
    "$_BUF_": (BUFFER, "A"),
    "$_NOT_": (_NOT, "A"),
    "$_AND_": (0b1000, "AB"),
    "$_OR_": (0b1110, "AB"),
    "$_XOR_": (0b0110, "AB"),
    "$_XNOR_": (0b1001, "AB"),
    "$_MUX_": (MULTIPLEXER, "ABS"),
}
WORD_CELLS = ("$add", "$not")
"""The cells that make up most of a generic export. We break them into gates faster than Yosys."""

_STORAGE = re.compile(r"\$_?(.*dff|.*latch|ff|sr|mem)", re.IGNORECASE)
_MOST_TABLE_INPUTS = 6


class Gate(NamedTuple):
    """A truth table: bit k is the output when `inputs`, lowest first, form the number k."""

    table: int
    inputs: tuple[int, ...]


class OutsideConeError(Exception):
    """The logic reaches an input of the design that was given no value."""


def select_columns(selector: int, low: int, high: int) -> int:
    return low ^ (selector & (low ^ high))


@dataclass(frozen=True)
class Circuit:
    """Gates and registers, joined by wires whose numbers are below `size`.

    A wire is ZERO, ONE, the key of its gate or register, or else a *source*: one of `inputs`, or a
    bit read from a memory, which may be anything. `registers` gives the wire that each register
    takes at the clock's edge.

    `signals` has the wires of each named signal, such as "layer0.y", with None for a bit that
    nothing drives or reads.
    """

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    gates: Mapping[int, Gate]
    signals: Mapping[str, Sequence[int | None]]
    registers: Mapping[int, int]
    size: int

    def name(self, wire: int) -> str:
        """The most telling of a wire's names: a port's, a pipeline register's, or the shortest."""
        names = [
            f"{name}[{wires.index(wire)}]" if len(wires) > 1 else name
            for name, wires in self.signals.items()
            if wire in wires
        ]

        def dullness(name: str) -> tuple[int, ...]:
            made_up = bool(re.search(r"\b_\d+_\b", name))
            return "_axis_" not in name, "stage" not in name, made_up, len(name)

        return min(names, key=dullness, default="an unnamed wire")

    def sources(self, wires: Iterable[int], in_one_clock: bool = False) -> list[int]:
        """The sources that `wires` depend on."""
        cone = free_wires(self._cone(wires, in_one_clock))
        return [wire for wire in cone if wire not in self.gates and wire not in self.registers]

    def cut_to(self, outputs: Sequence[int]) -> "Circuit":
        """The same with other outputs, and only the registers that those depend on."""
        kept = {
            wire: self.registers[wire] for wire in self._cone(outputs) if wire in self.registers
        }
        return replace(self, outputs=tuple(outputs), registers=kept)

    def _cone(self, wires: Iterable[int], in_one_clock: bool = False) -> Iterator[int]:
        pending, seen = list(wires), set()
        while pending:
            if (wire := pending.pop()) not in seen:
                seen.add(wire)
                yield wire
                if wire in self.gates:
                    pending += self.gates[wire].inputs
                elif wire in self.registers and not in_one_clock:
                    pending.append(self.registers[wire])

    def refuse_loops(self) -> None:
        gates, finished = self.gates, dict[int, bool]()
        pending = [(wire, False) for wire in gates]
        while pending:
            wire, leaving = pending.pop()
            if leaving:
                finished[wire] = True
            elif wire not in finished:
                finished[wire] = False
                pending.append((wire, True))
                pending += [(source, False) for source in gates[wire].inputs if source in gates]
            elif not finished[wire]:
                raise ProofGapError(f"{self.name(wire)} is on a loop")

    def signal(self, name: str, width: int) -> list[int] | None:
        """The wires of a signal, if it exists with that width and is fully driven."""
        wires = [wire for wire in self.signals.get(name, ()) if wire is not None]
        return wires if len(wires) == width == len(self.signals.get(name, ())) else None

    def evaluate(
        self, wanted: Sequence[int], given: Mapping[int, int], select: Select = select_columns
    ) -> list[int]:
        """Compute the `wanted` wires from the `given` ones, ignoring what drives those."""
        values = {**given, ZERO: 0, ONE: ALWAYS}
        pending = list(wanted)
        while pending:
            wire = pending[-1]
            if wire in values:
                pending.pop()
            elif (gate := self.gates.get(wire)) is None:
                raise OutsideConeError
            elif missing := [source for source in gate.inputs if source not in values]:
                pending += missing
            else:
                results = [0, ALWAYS]
                for place, low, high in _decisions(gate.table, len(gate.inputs)):
                    results.append(select(values[gate.inputs[place]], results[low], results[high]))
                values[wire] = results[-1]
        return [values[wire] for wire in wanted]


@cache
def _decisions(table: int, inputs: int) -> tuple[tuple[int, int, int], ...]:
    """A table as steps, each an input that selects between two earlier results.

    Results 0 and 1 are the constants, and the last is the gate's output.
    """
    steps: dict[tuple[int, int, int], int] = {}

    def build(rows: int, count: int) -> int:
        if count == 0:
            return rows
        high, low = divmod(rows, 1 << (1 << count - 1))
        if low == high and count < inputs:
            return build(low, count - 1)
        step = count - 1, build(low, count - 1), build(high, count - 1)
        return steps.setdefault(step, len(steps) + 2)

    build(table, inputs)
    return tuple(steps)


@cache
def all_cases(variables: int) -> tuple[int, ...]:
    """A column for each variable, which between them run through every combination."""
    everything = (1 << (1 << variables)) - 1
    runs = (1 << place for place in range(variables))
    return tuple(everything // ((1 << run) + 1) << run for run in runs)


def free_wires(wires: Iterable[int]) -> list[int]:
    """Each wire once, without the constants."""
    return [wire for wire in dict.fromkeys(wires) if wire not in (ZERO, ONE)]


@dataclass(eq=False)
class ProofGapError(Exception):
    """A step of the proof failed. That alone does not mean that the design is wrong."""

    reason: str
    layer: int | None = None
    unit: int | None = None
    part: str | None = None

    def __str__(self) -> str:
        return self.reason


class OutOfTimeError(ProofGapError):
    """A step of the proof used up its time."""


def flatten(
    modules: Mapping[str, Module], top: str, clock: str | None = None, opened: str = ""
) -> Circuit:
    """Turn a module into one circuit. All but plain logic is a ProofGapError.

    With the name of a `clock` port, it may also have memories, and registers on the rising edge.
    The instance `opened` is left out. Its ports remain as signals, and its outputs are sources.
    """
    return _Flattener(modules, clock, opened).circuit(modules[top])


class _Flattener:
    def __init__(self, modules: Mapping[str, Module], clock: str | None, opened: str) -> None:
        self._opened = opened
        self._open_ports: dict[str, list[int]] = {}
        self._modules = modules
        self._clock = clock
        self._registers: dict[int, tuple[int, int]] = {}  # The input and the clock of each.
        self._has_memory = False
        self._size = CONSTANTS
        self._gates: dict[int, Gate] = {}
        self._copies: dict[int, int] = {}
        self._sources: set[int] = set()
        self._scopes: list[tuple[str, Module, int]] = []
        self._tables: dict[str, int | None] = {}

    def circuit(self, top: Module) -> Circuit:
        inputs = [bit for bits in top.ports("input").values() for bit in bits]
        outputs = [bit for bits in top.ports("output").values() for bit in bits]
        self._sources = set(inputs)
        self._place(top, "")  # The first module to be placed keeps its own numbers.
        outputs = list(map(self._driven, outputs))
        # Yosys feeds X to a memory's idle write port, so there only what reaches an output counts.
        pending = [*outputs] if self._has_memory else [*self._gates, *self._registers][::-1]
        open_ports = {k: list(map(self._driven, bits)) for k, bits in self._open_ports.items()}
        pending += (wire for bits in open_ports.values() for wire in bits)
        gates: dict[int, Gate] = {}
        registers: dict[int, int] = {}
        while pending:
            if (wire := pending.pop()) in self._gates and wire not in gates:
                table, sources = self._gates[wire]
                gates[wire] = Gate(table, tuple(map(self._driven, sources)))
                pending += gates[wire].inputs
            elif wire in self._registers and wire not in registers:
                source, clock = map(self._driven, self._registers[wire])
                if clock not in top.wires[f"\\{self._clock}"]:
                    raise ProofGapError(f"{self._describe(wire)} is not clocked by {self._clock}")
                registers[wire] = source
                pending.append(source)
        signals = {
            prefix + name[1:]: [self._source(bit + shift) for bit in bits]
            for prefix, module, shift in self._scopes
            for name, bits in module.wires.items()
            if name[0] == "\\"
        } | open_ports
        circuit = Circuit(tuple(inputs), tuple(outputs), gates, signals, registers, self._size)
        circuit.refuse_loops()
        return circuit

    def _place(self, module: Module, prefix: str) -> int:
        """Add a copy of `module`. Returns what is added to the numbers of its bits."""
        shift = self._size - CONSTANTS
        self._size += module.size - CONSTANTS
        self._scopes.append((prefix, module, shift))

        def placed(bits: Sequence[int]) -> list[int]:
            return [bit if bit < CONSTANTS else bit + shift for bit in bits]

        for targets, sources in module.assignments:
            self._copy(placed(targets), placed(sources))
        for cell in module.cells:
            ports = {port: placed(bits) for port, bits in cell.ports.items()}
            if cell.kind in self._modules:
                self._instance(cell, ports, prefix)
            else:
                self._primitive(cell, ports, prefix)
        return shift

    def _instance(self, cell: RtlilCell, ports: dict[str, list[int]], prefix: str) -> None:
        module = self._modules[cell.kind]
        if module.ports("inout"):
            raise ProofGapError(f"{prefix}{cell.name[1:]} has an inout port")
        if prefix + cell.name[1:] == self._opened:
            for port, bits in ports.items():
                self._open_ports[f"{self._opened}.{port[1:]}"] = bits
                for wire in bits * (module.directions[port] == "output"):
                    self._claim(wire)
                    self._sources.add(wire)
            return
        connected = all(ports.get(port) for port in module.directions)
        if connected and (table := self._table(cell.kind)) is not None:
            (output,) = module.ports("output")
            sources = [bit for port in module.ports("input") for bit in ports[port]]
            self._gate(ports[output][0], table, sources)
            return
        shift = self._place(module, f"{prefix}{cell.name[1:]}.")
        for port, outer in ports.items():
            inner = [bit + shift for bit in module.wires[port]]
            if outer and module.directions[port] == "input":
                self._copy(inner, outer)
            elif outer:
                self._copy(outer, inner)

    def _table(self, kind: str) -> int | None:
        """The truth table of a small module with parameters, such as a LUT's model."""
        if kind not in self._tables:
            module, self._tables[kind] = self._modules[kind], None
            inputs = sum(map(len, module.ports("input").values()))
            outputs = [len(bits) for bits in module.ports("output").values()]
            if kind.startswith("$paramod") and outputs == [1] and 0 < inputs <= _MOST_TABLE_INPUTS:
                model = flatten(self._modules, kind)
                cases = dict(zip(model.inputs, all_cases(inputs), strict=True))
                (column,) = model.evaluate(model.outputs, cases)
                self._tables[kind] = column % (1 << (1 << inputs))
        return self._tables[kind]

    def _primitive(self, cell: RtlilCell, ports: dict[str, list[int]], prefix: str) -> None:
        def operand(port: str) -> list[int]:
            bits, width = ports[f"\\{port}"], len(ports["\\Y"])
            signed = bits and cell.parameters[f"\\{port}_SIGNED"][-1] != "0"
            return (bits + [bits[-1] if signed else ZERO] * width)[:width]

        if cell.kind in _GATES:
            table, names = _GATES[cell.kind]
            self._gate(ports["\\Y"][0], table, [ports[f"\\{name}"][0] for name in names])
        elif cell.kind == "$not":
            for output, source in zip(ports["\\Y"], operand("A"), strict=True):
                self._gate(output, _NOT, [source])
        elif cell.kind == "$add":
            carry = ZERO
            for output, a, b in zip(ports["\\Y"], operand("A"), operand("B"), strict=True):
                self._gate(output, _PARITY, [a, b, carry])
                if output != ports["\\Y"][-1]:
                    self._size += 1
                    self._gate(self._size - 1, _MAJORITY, [a, b, carry])
                    carry = self._size - 1
        elif self._clock and cell.kind == "$_DFF_P_":
            (wire,), (source,), (clock,) = (ports[f"\\{name}"] for name in "QDC")
            self._claim(wire)
            self._registers[wire] = source, clock
        elif self._clock and cell.kind.startswith("$memrd"):
            self._has_memory = True
            for wire in ports["\\DATA"]:
                self._claim(wire)
                self._sources.add(wire)
        else:
            what = "a register, latch or memory" if _STORAGE.match(cell.kind) else "not plain logic"
            if self._clock and _STORAGE.match(cell.kind):
                what = f"not a plain register on the rising edge of {self._clock}"
            place = prefix.rstrip(".") or "the top module"
            raise ProofGapError(f"{place} has a {cell.kind} cell, which is {what}")

    def _gate(self, wire: int, table: int, sources: Sequence[int]) -> None:
        self._claim(wire)
        self._gates[wire] = Gate(table, tuple(sources))

    def _copy(self, targets: Sequence[int], sources: Sequence[int]) -> None:
        for target, source in zip(targets, sources, strict=True):
            self._claim(target)
            self._copies[target] = source

    def _claim(self, wire: int) -> None:
        if wire < CONSTANTS or wire in self._copies or self._is_made(wire):
            raise ProofGapError(f"{self._describe(wire)} has a second driver")

    def _is_made(self, wire: int) -> bool:
        return wire in self._gates or wire in self._registers or wire in self._sources

    def _origin(self, wire: int) -> int:
        """The wire that `wire` is a copy of, through any number of assignments."""
        for _ in range(len(self._copies) + 1):
            if wire not in self._copies:
                return wire
            wire = self._copies[wire]
        raise ProofGapError(f"{self._describe(wire)} is on a loop")

    def _source(self, wire: int) -> int | None:
        origin = self._origin(wire)
        return origin if self._is_made(origin) or origin in (ZERO, ONE) else None

    def _driven(self, wire: int) -> int:
        if (source := self._source(wire)) is not None:
            return source
        if self._origin(wire) == UNKNOWN:
            raise ProofGapError("the logic reads a constant X or Z, or a variable that is not set")
        raise ProofGapError(f"{self._describe(self._origin(wire))} is read, but nothing drives it")

    def _describe(self, wire: int) -> str:
        """The name that the source gives to the wire, or else to a copy of it."""
        copies = [target for target, source in self._copies.items() if source == wire]
        for candidate in [wire, *copies] if wire >= CONSTANTS else []:
            for prefix, module, shift in self._scopes:
                for name, bits in module.wires.items():
                    if name[0] == "\\" and candidate - shift in bits:
                        index = f"[{bits.index(candidate - shift)}]" if len(bits) > 1 else ""
                        return f"{prefix}{name[1:]}{index}"
        return "an unnamed wire"
