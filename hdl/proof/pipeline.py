"""Takes the registers out of a pipelined core, which leaves logic that is proved like any other.

Let every register between two sets of wires take its input while `advance` is 1 and hold otherwise,
and let every path cross `depth` of them. The second set is then the logic's answer to what the
first held `depth` advances ago. Names serve only to find the wires.
"""

import re
from dataclasses import dataclass, replace

from ...sim import Network
from ...sim.model.ports import input_field, layer_field, result_field
from ..verilog.convert import core_instance
from .circuit import BUFFER, MULTIPLEXER, Circuit, Gate, ProofGapError, free_wires
from .rtlil import ONE, ZERO


@dataclass(frozen=True)
class Pipeline:
    """`leaving` follows `entering` through `logic` and `depth` registers. Both end with tlast."""

    advance: int
    entering: list[int]
    leaving: list[int]
    depth: int
    logic: Circuit

    def hidden_in(self, circuit: Circuit) -> Circuit:
        """The circuit with any result at all in place of each that the pipeline computes."""
        registers, gates = dict(circuit.registers), dict(circuit.gates)
        for number, wire in enumerate(free_wires(self.leaving)):
            anything, chosen = circuit.size + 2 * number, circuit.size + 2 * number + 1
            registers[wire] = chosen
            gates[chosen] = Gate(MULTIPLEXER, (wire, anything, self.advance))
        size = circuit.size + 2 * len(self.leaving)
        return replace(circuit, registers=registers, gates=gates, size=size)


def pipeline_depth(circuit: Circuit) -> int | None:
    """The number of stages that the names suggest, if they are those of an export."""
    stages = (re.fullmatch(r"core_?\.result_stage(\d{1,3})", name) for name in circuit.signals)
    return max((int(stage[1]) for stage in stages if stage), default=None)


def find_pipeline(circuit: Circuit, network: Network, top: str) -> Pipeline:
    """Find and check the pipeline of an export whose top module is `top`."""
    prefix = f"{core_instance(top)}."
    if f"{prefix}advance" not in circuit.signals:
        prefix = "core."  # An earlier export under the name `core`.
    signals = {
        k.removeprefix(prefix): v for k, v in circuit.signals.items() if k.startswith(prefix)
    }
    core = replace(circuit, signals=signals)

    def find(name: str, width: int) -> list[int]:
        if (wires := core.signal(name, width)) is None:
            raise ProofGapError(f"there is no signal {prefix}{name} as in a pipelined export")
        return wires

    (advance,), entering = find("advance", 1), find("i_payload", input_field(network).bits + 1)
    depth = pipeline_depth(circuit) or 1
    field = result_field(network)
    width = layer_field(network, -1).width if network.output == "scores" else field.width
    result = find(f"result_stage{depth}", field.count * width)
    values = (result[start : start + width] for start in range(0, len(result), width))
    leaving = [wire for value in values for wire in value + value[-1:] * (field.width - width)]
    leaving += find(f"sideband_stage{depth}", 1)

    # The registers that follow `advance`, each with its input.
    moving = {}
    for wire, following in circuit.registers.items():
        table, inputs = circuit.gates.get(following, (0, ()))
        if table == MULTIPLEXER and inputs[::2] == (wire, advance):
            moving[wire] = inputs[1]
    if len(free_wires(entering)) < len(entering):
        raise ProofGapError(f"{prefix}i_payload has a constant bit, or the same bit twice")
    for wire in free_wires(leaving):
        if wire not in circuit.registers:
            raise ProofGapError(f"{circuit.name(wire)} is not a register")
    _check_paths(circuit, moving, entering[:-1], leaving[:-1], depth)
    _check_paths(circuit, moving, entering[-1:], leaving[-1:], depth)

    gates = {**circuit.gates, **{wire: Gate(BUFFER, (source,)) for wire, source in moving.items()}}
    for wire in entering:
        gates.pop(wire, None)
    logic = replace(
        core, inputs=tuple(entering[:-1]), outputs=tuple(leaving[:-1]), gates=gates, registers={}
    )
    logic.refuse_loops()
    if logic.evaluate(leaving[-1:], {entering[-1]: 0b10}) != [0b10]:
        raise ProofGapError("the pipeline does not pass tlast on unchanged")
    return Pipeline(advance, entering, leaving, depth, logic)


def _check_paths(
    circuit: Circuit, moving: dict[int, int], starts: list[int], ends: list[int], depth: int
) -> None:
    """Walk back from `ends`. A constant may come through fewer registers, but not through more."""
    inputs = set(starts)
    pending: list[tuple[int, int, int]] = [(wire, 0, wire) for wire in ends]
    seen: set[tuple[int, int]] = set()
    while pending:
        wire, crossed, register = pending.pop()  # `register` is the last that the walk crossed.
        if wire in (ZERO, ONE) or (wire, crossed) in seen:
            continue
        seen.add((wire, crossed))
        if crossed > depth or (wire in inputs and crossed < depth):
            path = f"a path from {circuit.name(wire)} through {circuit.name(register)}"
            raise ProofGapError(f"{path} crosses {crossed} registers, where {depth} are due")
        if wire in inputs:
            continue
        if wire in circuit.gates:
            pending += [(source, crossed, register) for source in circuit.gates[wire].inputs]
        elif wire in moving:
            pending.append((moving[wire], crossed + 1, wire))
        elif wire in circuit.registers:
            raise ProofGapError(
                f"the pipeline reads the register {circuit.name(wire)}, which does not simply take "
                "its input while advance is 1 and hold otherwise"
            )
        else:
            raise ProofGapError(
                f"{circuit.name(register)} depends on {circuit.name(wire)}, outside the pipeline"
            )
