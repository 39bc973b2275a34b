"""The two things that Yosys does for a proof: read the Verilog, and run its SAT solver."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...sim import Layer, Network
from ..lib.options import CoreOptions
from ..lib.ports import result_field
from ..toolchain.programs import (
    Tool,
    ToolTimeoutError,
    cell_models,
    find_tool,
    run_program,
    run_tool,
    work_folder,
)
from .circuit import WORD_CELLS, ProofGapError
from .rtlil import Module, parse_rtlil

MITER = "miter$"


def miter_source(network: Network, top: str) -> str:
    """A module whose output `same` says whether the module `top` answers `x` as the network."""
    field = result_field(network)
    lines = [
        f"module {MITER}(input [{network.inputs - 1}:0] x, output same);",
        f"  wire [{field.bits - 1}:0] y;",
        f"  reg [{field.bits - 1}:0] expected;",
        f"  {top} core(.x(x), .y(y));",
        "  assign same = y == expected;",
        f"  wire [{network.inputs - 1}:0] bits0 = x;",
    ]
    for index, layer in enumerate(network.layers):
        lines += _layer(index, layer)
    return "\n".join([*lines, *_result(network), "endmodule\n"])


def _score_type(layer: Layer) -> str:
    return f"signed [{(2 * layer.inputs + 1).bit_length()}:0]"


def _layer(index: int, layer: Layer) -> Iterator[str]:
    inputs = layer.inputs
    yield f"  function {_score_type(layer)} field{index}(input [{inputs - 1}:0] bits, weights);"
    yield f"    reg [{inputs.bit_length() - 1}:0] count;"
    yield "    integer i;"
    yield "    begin"
    yield "      count = 0;"
    yield f"      for (i = 0; i < {inputs}; i = i + 1) count = count + (bits[i] == weights[i]);"
    yield f"      field{index} = 2 * count - {inputs};"
    yield "    end"
    yield "  endfunction"
    yield f"  wire [{layer.units - 1}:0] bits{index + 1};"
    for unit, (row, threshold) in enumerate(zip(layer.weights, layer.thresholds, strict=True)):
        weights = "".join("1" if weight > 0 else "0" for weight in row[::-1])
        field = f"field{index}(bits{index}, {inputs}'b{weights})"
        yield f"  wire {_score_type(layer)} score{index}_{unit} = {field} - ({threshold});"
        yield f"  assign bits{index + 1}[{unit}] = score{index}_{unit} > 0;"


def _result(network: Network) -> Iterator[str]:
    last, units, width = len(network.layers) - 1, network.shape[-1], result_field(network).width
    yield f"  reg {_score_type(network.layers[last])} best;"
    yield "  always @* begin"
    if network.output == "bits":
        yield f"    expected = bits{last + 1};"
    elif network.output == "scores":
        for unit in range(units):
            yield f"    expected[{unit * width} +: {width}] = score{last}_{unit};"
    else:
        for rank, unit in enumerate(network.tie_order or range(units)):
            condition = f"if (score{last}_{unit} > best) " if rank else ""
            yield f"    {condition}begin best = score{last}_{unit}; expected = {unit}; end"
    yield "  end"


_READ_TIMEOUT = 1800
_SOLUTION = re.compile(r"^\s*\\x\s+\S+\s+\S+\s+([01]+)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class YosysJob:
    """Verilog text, and a folder in which Yosys may work on it."""

    text: str
    options: CoreOptions
    folder: Path

    def read(self) -> dict[str, Module]:
        """The design's modules as gates. Nothing is optimised, which could hide an X."""
        others = " ".join(["t:*", *(f"t:{kind} %d" for kind in WORD_CELLS)])
        commands = [
            f"hierarchy -check -top {self.options.name}",
            "proc -norom -noopt",
            f"techmap {others}",
            f"{_rtlil_writer(find_tool('yosys'))} design.il",
        ]
        self._run("reading the Verilog", commands, _READ_TIMEOUT)
        with (self.folder / "design.il").open(encoding="utf-8", errors="replace") as file:
            return parse_rtlil(file)

    def solve(self, network: Network, timeout: float) -> int | None:
        """An `x` for which the design and the network differ, or None if there is none.

        The solver knows nothing of X or loops, so the design must have passed `flatten`.
        """
        source = miter_source(network, self.options.name)
        (self.folder / "miter.v").write_text(source, encoding="utf-8")
        commands = [
            "read_verilog miter.v",
            f"hierarchy -check -top {MITER}",
            "proc -norom -noopt",
            "setattr -unset keep_hierarchy",
            "setattr -mod -unset keep_hierarchy",
            "flatten -wb",
            f"hierarchy -top {MITER}",
            "opt_expr -fine",
            "opt_clean",
            "wreduce",
            f"tee -q -o sat.log sat -prove same 1 -show x {MITER}",
        ]
        self._run("the SAT solver", commands, timeout)
        log = (self.folder / "sat.log").read_text(encoding="utf-8", errors="replace")
        if re.search(r"^SAT proof finished - no model found: SUCCESS!$", log, re.MULTILINE):
            return None
        if solution := _SOLUTION.search(log):
            return int(solution[1], 2)
        raise ProofGapError("the SAT solver gave no answer")

    def _run(self, task: str, commands: list[str], timeout: float) -> None:
        # Deferred, only the models that the design uses are elaborated.
        script = ["read_verilog -defer models.v", "read_verilog design.v", *commands, ""]
        files = {
            "models.v": cell_models(self.options.target),
            "design.v": self.text,
            "proof.ys": "\n".join(script),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text, encoding="utf-8")
        try:
            run_tool("yosys", ["proof.ys"], self.folder, task=task, timeout=timeout)
        except ToolTimeoutError as error:
            raise ProofGapError(str(error)) from None


@cache
def _rtlil_writer(yosys: Tool) -> str:
    """The command that writes RTLIL with names. Newer Yosys needs a flag that older ones lack."""
    with work_folder() as folder:
        command = [*yosys.command, "-h", "write_rtlil"]
        manual = run_program("starting yosys", command, folder, timeout=_READ_TIMEOUT)
    return "write_rtlil -readable" if "-readable" in manual else "write_rtlil"
