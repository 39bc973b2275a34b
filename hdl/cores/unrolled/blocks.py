"""Planned netlists as Amaranth components: the logic of any layer, and the public blocks."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

from amaranth.hdl import Cat, Const, Instance, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import ArrayLike

from ....sim import Layer, Network
from ....sim.errors import check_integer
from ...lib.cells import LUT_INPUTS, Netlist
from ...lib.graph import Comparator, Part, Term, input_literal, is_inverted, literal_of, net_of
from ...lib.heap import Builder
from ...lib.helpers import concatenate, delayed, named
from ...lib.options import MAX_VECTOR_BITS, Target, check_target
from ...lib.ports import check_widths
from .plan import Stages, check_unrollable, plan_network

# The primitive, its table's parameter, its inputs and its output.
LUT_PRIMITIVES: dict[Target, tuple[str, str, tuple[str, ...], str]] = {
    "ice40": ("SB_LUT4", "LUT_INIT", ("I0", "I1", "I2", "I3"), "O"),
    "ecp5": ("LUT4", "INIT", ("A", "B", "C", "D"), "Z"),
    "gowin": ("LUT4", "INIT", ("I0", "I1", "I2", "I3"), "F"),
}


class PlannedLogic(wiring.Component):
    """The logic of a netlist, from `x` to `y`.

    With `stages`, `y` follows `x` after `stages.last - stages.first` clocks in which the extra
    port `advance` is 1.
    """

    def __init__(self, netlist: Netlist, stages: Stages | None = None) -> None:
        self._netlist = netlist
        self._stages = stages or Stages(0, 0, (0,) * len(netlist.cells))
        width = sum(map(len, netlist.plan.outputs))
        ports = {"x": In(netlist.plan.inputs), "y": Out(width)}
        super().__init__({"advance": In(1), **ports} if self._stages.registered else ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nets = _Nets(m, self, self._stages.first)
        for cell, stage in zip(self._netlist.cells, self._stages.of_cell, strict=True):
            if isinstance(cell.logic, int):
                output = Signal(name=cell.name)
                inputs = [nets.read(literal_of(net), stage) for net in cell.inputs]
                lut = lut_primitive(self._netlist.target, cell.logic, inputs, output)
                m.submodules[f"{cell.name}_lut"] = lut
            else:
                output = named(m, _expression(cell.logic, nets, stage), cell.name)
            nets.drive(cell.outputs, output, stage)
        literals = [literal for unit in self._netlist.plan.outputs for literal in unit]
        m.d.comb += self.y.eq(concatenate([nets.read(bit, self._stages.last) for bit in literals]))
        return m


class _Nets:
    """Finds each net's value in any stage, adding the registers that carry it there."""

    def __init__(self, m: Module, logic: PlannedLogic, stage: int) -> None:
        self._m = m
        self._logic = logic
        self._source: dict[int, tuple[int, str]] = {}
        self._values: dict[tuple[int, int], Value] = {}
        self.drive(range(1, len(logic.x) + 1), logic.x, stage)

    def drive(self, nets: Sequence[int], signal: Signal, stage: int) -> None:
        for index, net in enumerate(nets):
            self._source[net] = stage, signal.name if len(nets) == 1 else f"{signal.name}_{index}"
            self._values[literal_of(net), stage] = signal if len(signal) == 1 else signal[index]

    def read(self, literal: int, stage: int) -> Value:
        net = net_of(literal)
        if net == 0:
            return Const(is_inverted(literal), 1)
        if (literal, stage) not in self._values:
            plain = literal_of(net)
            born, name = self._source[net]
            for later in range(born + 1, stage + 1):
                if (plain, later) not in self._values:
                    earlier, advance = self._values[plain, later - 1], self._logic.advance
                    register = delayed(self._m, earlier, advance, f"{name}_stage{later}")
                    self._values[plain, later] = register
            if is_inverted(literal):
                self._values[literal, stage] = ~self._values[plain, stage]
        return self._values[literal, stage]


def _expression(part: Part, nets: _Nets, stage: int) -> Value:
    if isinstance(part, Comparator):
        lowest = min(term.column for term in part.terms)
        total, bound = _sum(part.terms, lowest, nets, stage), -(-part.bound >> lowest)
        return total < bound if part.below else total >= bound
    lowest = part.outputs[0].column
    total = _sum(part.terms, lowest, nets, stage)
    return total + (part.constant >> lowest) if part.constant else total


def _sum(terms: Sequence[Term], lowest: int, nets: _Nets, stage: int) -> Value:
    """Lay the terms out as binary numbers, in units of column `lowest`, and add those."""
    columns = defaultdict(list)
    for literal, column in terms:
        columns[column].append(nets.read(literal, stage))
    rows = zip_longest(*(columns[column] for column in range(lowest, max(columns) + 1)))
    numbers = []
    for row in rows:
        width = max(index for index, bit in enumerate(row) if bit is not None) + 1
        bits = [Const(0, 1) if bit is None else bit for bit in row[:width]]
        numbers.append(Cat(bits) if width > 1 else bits[0])
    while len(numbers) > 1:
        numbers = [*numbers[2:], numbers[0] + numbers[1]]
    return numbers[0]


def lut_primitive(target: Target, table: int, inputs: list[Value], output: Signal) -> Instance:
    kind, parameter, input_ports, output_port = LUT_PRIMITIVES[target]
    # The last inputs are the fastest, so idle ones come first. The table repeats over them.
    idle = LUT_INPUTS - len(inputs)
    rows = sum((table >> (row >> idle) & 1) << row for row in range(1 << LUT_INPUTS))
    values = [Const(0, 1)] * idle + inputs
    return Instance(
        kind,
        ("p", parameter, Const(rows, 1 << LUT_INPUTS)),
        *(("i", port, value) for port, value in zip(input_ports, values, strict=True)),
        ("o", output_port, output),
    )


class Popcount(PlannedLogic):
    """Counts the bits that are 1, without registers.

    Parameters
    ----------
    width : int
        The number of bits, from 1 to 32,768.
    target : str
        The chip family, as for `export`.

    Ports
    -----
    x : In(width)
    y : Out(range(width + 1))
    """

    def __init__(self, width: int, *, target: Target = "generic") -> None:
        width = check_integer("a popcount's width", width, 1, MAX_VECTOR_BITS)
        check_target(target)
        builder, terms = Builder(width, target), [Term(input_literal(k), 0) for k in range(width)]
        count = builder.total("count", terms, 0, width.bit_length())
        super().__init__(Netlist(builder.plan([count]), target))


class ThresholdLayer(PlannedLogic):
    """A layer of threshold units, which share whatever adders they can. It has no registers.

    Parameters
    ----------
    layer : Layer
        Fully connected.
    target : str
        The chip family, as for `export`.

    Ports
    -----
    x : In(layer.takes.bits)
        Bit i is input i; 1 stands for +1. Integers lie side by side, the first in the lowest bits.
    y : Out(layer.units)
        Bit u is 1 when unit u fires.
    """

    def __init__(self, layer: Layer, *, target: Target = "generic") -> None:
        network = Network([layer])
        check_unrollable(network)
        check_widths(network)
        check_target(target)
        super().__init__(plan_network(network, target)[0])


class ThresholdUnit(ThresholdLayer):
    """One threshold unit with fixed weights. It has no registers.

    Parameters
    ----------
    weights : (inputs,) array of +1 and -1
    threshold : int
    target : str
        The chip family, as for `export`.

    Ports
    -----
    x : In(len(weights))
        Bit i is input i; 1 stands for +1.
    y : Out(1)
        1 when the field, weights . x, exceeds `threshold`.
    """

    def __init__(
        self, weights: ArrayLike, threshold: int = 0, *, target: Target = "generic"
    ) -> None:
        super().__init__(Layer([weights], [threshold]), target=target)  # type: ignore[arg-type]
