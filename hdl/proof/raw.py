"""The raw stage in a proof: its comparators are checked, and the core behind it is laid bare."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...sim.encoding.codes import Ladder
from ...sim.model.fields import Field
from ..cores.raw.plan import RawPlan
from ..lib.ports import to_integers
from ..lib.sizes import round_up
from .circuit import (
    Circuit,
    OutsideConeError,
    ProofGapError,
    all_cases,
    flatten,
)
from .rtlil import ZERO, Module


def is_direct(plan: RawPlan) -> bool:
    """Whether the comparators read a whole vector at the port, so that a proof covers the stage."""
    return not plan.in_table and plan.beats == 1


def _comparators(plan: RawPlan) -> str:
    return "comparators" if plan.options.arch == "combinational" else "raw.comparators"


def check_comparators(modules: Mapping[str, Module], plan: RawPlan) -> None:
    """Run every code of every column through the gates, which must read no other column."""
    kind = f"\\{plan.options.name}"
    for name in _comparators(plan).split("."):
        kind = next((cell.kind for cell in modules[kind].cells if cell.name == f"\\{name}"), "")
        if kind not in modules:
            raise ProofGapError(f"there is no instance {_comparators(plan)} as in a raw export")
    circuit, width = flatten(modules, kind), plan.code.width
    if (len(circuit.inputs), len(circuit.outputs)) != (plan.window_bits, plan.word_bits):
        raise ProofGapError(f"{_comparators(plan)} has other ports than in a raw export")
    first = 0
    for column, ladder in enumerate(plan.ladders):
        values = _expected(ladder, plan.code, plan.value)
        expected = [bit for value in values for bit in value * plan.copies]
        wires = circuit.outputs[first : (first := first + len(expected))]
        given = zip(circuit.inputs[column * width :], all_cases(width), strict=False)
        name = plan.columns.name(column)
        try:
            actual = circuit.evaluate(wires, dict(given))
        except OutsideConeError:
            raise ProofGapError(f"the inputs from {name} depend on another column") from None
        for one, other in zip(actual, expected, strict=True):
            if wrong := (one ^ other) & (1 << (1 << width)) - 1:
                bits = (wrong & -wrong).bit_length() - 1
                code = bits - (bits > plan.code.ends[1]) * (1 << width)
                raise ProofGapError(f"the code {code} of {name} is not encoded as in the network")


@lru_cache(maxsize=4)
def _expected(ladder: Ladder, code: Field, value: Field) -> list[list[int]]:
    """For each bit of each input, a column with its value for every pattern of the code's bits."""
    cases = 1 << code.width
    codes = np.arange(cases, dtype=np.int64)
    codes[code.ends[1] + 1 :] -= cases
    ranks = np.searchsorted(ladder.edges, codes, side="right")
    # The inputs depend on the rank alone, so one code of each rank shows them.
    bits = value.encode(ladder.inputs(np.r_[code.ends[0] - 1, ladder.edges]))
    by_rank = bits.reshape(len(ladder.edges) + 1, ladder.width, value.width).transpose(1, 2, 0)
    return [to_integers(each[:, ranks]) for each in by_rank]


def bare_core(modules: Mapping[str, Module], plan: RawPlan) -> Circuit:
    """The design as one that takes any encoded inputs at its port.

    If the stage `is_direct`, only the comparators are taken out. Otherwise all of it is.
    """
    clock = None if plan.options.arch == "combinational" else "aclk"
    opened = _comparators(plan) if is_direct(plan) else "raw"
    circuit = flatten(modules, f"\\{plan.options.name}", clock, opened)

    def port(name: str, width: int) -> list[int]:
        if (wires := circuit.signal(f"{opened}.{name}", width)) is None:
            raise ProofGapError(f"there is no port {name} of {opened} as in a raw export")
        return wires

    padding = [ZERO] * (round_up(plan.core_width, 8) - plan.core_width) * bool(clock)
    ports: dict[str, list[int]]
    if is_direct(plan):
        data = "s_axis_tdata" if clock else "x"
        if port("codes", plan.takes.bits) != circuit.signals[data][: plan.takes.bits]:
            raise ProofGapError(f"{opened} does not read {data}")
        ports = {data: port("inputs", plan.gives.bits) + padding}
    else:
        *beat, last = port("o_payload", plan.core_width + 1)
        ports = {"s_axis_tdata": beat + padding, "s_axis_tlast": [last]}
        ports |= {"s_axis_tvalid": port("o_valid", 1), "s_axis_tready": port("o_ready", 1)}
    old = {wire for name in ports for wire in circuit.signals[name]}
    new = [
        wire for name in ports if name != "s_axis_tready" for wire in ports[name] if wire != ZERO
    ]
    outputs = [wire for wire in circuit.outputs if wire not in old or is_direct(plan)]
    bare = replace(
        circuit,
        inputs=(*new, *(wire for wire in circuit.inputs if wire not in old)),
        outputs=(*outputs, *ports.get("s_axis_tready", ())),
        signals={**circuit.signals, **ports},
    )
    if stray := [wire for wire in bare.sources(bare.outputs) if wire in old]:
        raise ProofGapError(f"the core reads {circuit.name(stray[0])} past {opened}")
    return bare
