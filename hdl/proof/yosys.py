"""What Yosys does for a proof: read the Verilog, and run its SAT solver or ABC."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path

from ...sim import Network
from ...sim.model.fields import Field
from ...sim.model.network import copies_of
from ...sim.model.ports import input_field, layer_field, result_field
from ..lib.options import CoreOptions
from ..toolchain.flow import abc_commands
from ..toolchain.programs import (
    Tool,
    ToolTimeoutError,
    cell_models,
    find_tool,
    run_program,
    run_tool,
    work_folder,
)
from .circuit import WORD_CELLS, Circuit, OutOfTimeError, ProofGapError, flatten
from .rtlil import Module, parse_rtlil

MITER = "miter$"


def miter_source(network: Network, top: str) -> str:
    """A module whose output `same` says whether the module `top` answers `x` as the network.

    To an `x` that is no input of the network, any answer will do.
    """
    field, bits = result_field(network), input_field(network).bits
    lines = [
        f"module {MITER}(input [{bits - 1}:0] x, output same);",
        f"  wire [{field.bits - 1}:0] y;",
        f"  reg [{field.bits - 1}:0] expected;",
        f"  {top} core(.x(x), .y(y));",
        f"  assign same = {' || '.join(['y == expected', *_excuses(network)])};",
        f"  wire [{bits - 1}:0] bits0 = x;",
    ]
    for index in range(len(network.layers)):
        lines += _layer(network, index)
    return "\n".join([*lines, *_result(network), "endmodule\n"])


def _integer(takes: Field, bits: str, position: int | str) -> str:
    """An input as a signed number."""
    word = f"{bits}[{position} * {takes.width} +: {takes.width}]"
    return f"$signed({word})" if takes.signed else f"$signed({{1'b0, {word}}})"


def _excuses(network: Network) -> Iterator[str]:
    """The conditions under which two copies differ, or an integer lies outside its range."""
    takes = input_field(network)
    inputs = [_integer(takes, "x", position) for position in range(takes.count)]
    if copies_of(network) == 2:
        yield from map("{} != {}".format, inputs[::2], inputs[1::2])
    if ends := network.layers[0].input_range:
        yield from (f"{each} < {ends[0]} || {each} > {ends[1]}" for each in inputs)


def _score_type(network: Network, index: int) -> str:
    width = max(layer_field(network, index).width, network.layers[index].gives(scores=True).width)
    return f"signed [{width - 1}:0]"


def _layer(network: Network, index: int) -> Iterator[str]:
    layer, kind, name = network.layers[index], _score_type(network, index), f"field{index}"
    inputs, bits = layer.inputs, layer.takes.bits
    loop = f"for (i = 0; i < {inputs}; i = i + 1)"
    yield f"  function {kind} {name}(input [{bits - 1}:0] bits, input [{inputs - 1}:0] weights);"
    yield f"    reg [{inputs.bit_length() - 1}:0] count;"
    yield "    integer i;"
    yield "    begin"
    if layer.input_range:
        value = _integer(layer.takes, "bits", "i")
        yield f"      {name} = 0;"
        yield f"      {loop} {name} = weights[i] ? {name} + {value} : {name} - {value};"
    else:
        yield "      count = 0;"
        yield f"      {loop} count = count + (bits[i] == weights[i]);"
        yield f"      {name} = 2 * count - {inputs};"
    yield "    end"
    yield "  endfunction"
    yield f"  wire [{layer.units - 1}:0] bits{index + 1};"
    for unit, (row, threshold) in enumerate(zip(layer.weights, layer.thresholds, strict=True)):
        weights = "".join("1" if weight > 0 else "0" for weight in row[::-1])
        field = f"{name}(bits{index}, {inputs}'b{weights})"
        score = f"{field} - ({threshold})"
        if network.scales and network.biases and index == len(network.layers) - 1:
            scale, bias = (_long(each[unit]) for each in (network.scales, network.biases))
            score = f"{scale} * {field} + {bias}"
        yield f"  wire {kind} score{index}_{unit} = {score};"
        yield f"  assign bits{index + 1}[{unit}] = score{index}_{unit} > 0;"


def _long(number: int) -> str:
    return f"64'sh{number % (1 << 64):x}"


def _result(network: Network) -> Iterator[str]:
    last, units, width = len(network.layers) - 1, network.shape[-1], result_field(network).width
    yield f"  reg {_score_type(network, last)} best;"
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
# These can give X, which Yosys's gates for them do not. Only those that it can simplify are taken.
_PARTIAL = ("$div", "$mod", "$pow")
_SOLUTION = re.compile(r"^\s*\\x\s+\S+\s+\S+\s+([01]+)\s*$", re.MULTILINE)
# `scorr` proves signals equal by induction, and `pdr` finds an inductive invariant for the rest,
# or a shortest counterexample. Without its last two flags it may stall on a counter.
_INDUCTION = """
read_aiger question.aig
&get
&scorr
&put
write_aiger reduced.aig
pdr -q -n -c
write_status answer.txt
"""


@dataclass(frozen=True)
class YosysJob:
    """Verilog text, and a folder in which Yosys may work on it."""

    text: str
    options: CoreOptions
    folder: Path

    def read(self) -> dict[str, Module]:
        """The design's modules as gates. Nothing is optimised, which could hide an X."""
        return _gates(self.folder, [*self._reading(), f"hierarchy -check -top {self.options.name}"])

    def solve(self, network: Network, timeout: float) -> int | None:
        """An `x` for which the design and the network differ, or None if there is none.

        The solver knows nothing of X or loops, so the design must have passed `flatten`.
        """
        _write(self.folder / "miter.v", miter_source(network, self.options.name))
        commands = [
            *self._reading(),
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
        _run(self.folder, "the SAT solver", commands, timeout)
        log = (self.folder / "sat.log").read_text(encoding="utf-8", errors="replace")
        if re.search(r"^SAT proof finished - no model found: SUCCESS!$", log, re.MULTILINE):
            return None
        if solution := _SOLUTION.search(log):
            return int(solution[1], 2)
        raise ProofGapError("the SAT solver gave no answer")

    def _reading(self) -> list[str]:
        _write(self.folder / "models.v", cell_models(self.options.target, self.options.name))
        _write(self.folder / "design.v", self.text)
        # Deferred, only the models that the design uses are elaborated. Without latches, a variable
        # that is read before it is set gives X, and not the value that it gets later.
        # In a clocked core every array must stay a memory, since `plain_verilog` drops writes.
        flags = "-nolatches" + " -nomem2reg" * bool(re.search(r"\bposedge\b", self.text))
        return ["read_verilog -defer models.v", f"read_verilog {flags} design.v"]


@lru_cache(maxsize=4)
def read_rules(module: str, **parameters: int) -> Circuit:
    """A module of rules.v."""
    values = "".join(f" -chparam {name} {value}" for name, value in parameters.items())
    reading = ["read_verilog -defer rules.v", f"hierarchy -check -top {module}{values}"]
    with work_folder() as folder:
        _write(folder / "rules.v", (resources.files(__package__) / "rules.v").read_text("utf-8"))
        return flatten(_gates(folder, [*reading, "rename -top rules"]), "\\rules", clock="aclk")


def induct(aiger: bytes, timeout: float) -> str | None:
    """Digits for the inputs, clock by clock, that set the output; or None if none ever do."""
    with work_folder() as folder:
        (folder / "question.aig").write_bytes(aiger)
        _run(folder, "the induction", abc_commands(folder, _INDUCTION), timeout)
        if re.match(rb"aig \d+ \d+ 0 1 0\n0\n", (folder / "reduced.aig").read_bytes()):
            return None  # The output is the constant 0, which leaves `pdr` nothing to work on.
        match (folder / "answer.txt").read_text(encoding="ascii").split():
            case ["snl_UNSAT", *_]:
                return None
            case ["snl_SAT", *_, inputs]:
                return inputs
    raise ProofGapError("the model checker gave no answer")


def _gates(folder: Path, reading: list[str]) -> dict[str, Module]:
    others = " ".join(["t:*", *(f"t:{kind} %d" for kind in (*WORD_CELLS, *_PARTIAL))])
    commands = [
        *reading,
        "proc -norom -noopt",
        "delete t:$meminit* t:$memwr*",  # A proof assumes nothing of what a memory holds.
        f"opt_expr {' '.join(f't:{kind}' for kind in _PARTIAL)}",
        f"techmap {others}",
        f"{_rtlil_writer(find_tool('yosys'))} design.il",
    ]
    _run(folder, "reading the Verilog", commands, _READ_TIMEOUT)
    with (folder / "design.il").open(encoding="utf-8", errors="replace") as file:
        return parse_rtlil(file)


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")


def _run(folder: Path, task: str, commands: list[str], timeout: float) -> None:
    _write(folder / "proof.ys", "\n".join([*commands, ""]))
    try:
        run_tool("yosys", ["proof.ys"], folder, task=task, timeout=timeout)
    except ToolTimeoutError as error:
        raise OutOfTimeError(str(error)) from None


@cache
def _rtlil_writer(yosys: Tool) -> str:
    """The command that writes RTLIL with names. Newer Yosys needs a flag that older ones lack."""
    with work_folder() as folder:
        command = [*yosys.command, "-h", "write_rtlil"]
        manual = run_program("starting yosys", command, folder, timeout=_READ_TIMEOUT)
    return "write_rtlil -readable" if "-readable" in manual else "write_rtlil"
