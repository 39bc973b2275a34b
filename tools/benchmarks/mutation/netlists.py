"""Makes mutants of an exported core, with Yosys's `mutate`, and reads them back as gates."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ....hdl.toolchain.programs import run_tool

TOP, GATES, SELECT = "threshnet", "mutants.aag", "mutant"
# With memories as registers and no X left, a simulator and a prover see one and the same circuit.
_PREPARE = [
    "read_verilog export.v",
    f"hierarchy -check -top {TOP}",
    "proc -norom",
    "memory -nordff",
    "setundef -undriven -zero -init",
    "opt -nodffe -nosdff",
    "wreduce",
    "opt_clean",
]
_MODES = {
    "inv": "inverted",
    "const0": "stuck at 0",
    "const1": "stuck at 1",
    "cnot0": "inverted while bit {ctrlbit} is 0",
    "cnot1": "inverted while bit {ctrlbit} is 1",
}
_SEEDS = 1 << 31  # Yosys reads a C int.
_FLATTEN = ["flatten -noscopeinfo", f"hierarchy -top {TOP}"]
WRITE_GATES = ["techmap", "aigmap", "opt_clean", f"write_aiger -ascii -zinit -symbols {GATES}"]


class Mutant(NamedTuple):
    """A netlist's file, and where and how it differs from the export."""

    path: Path
    change: str


class Aiger(NamedTuple):
    """A circuit from Yosys, with signals as in `AndGates`. A gate is its signal and its inputs."""

    inputs: dict[str, int]
    registers: dict[int, int]
    outputs: dict[str, int]
    gates: list[list[int]]


def read_aiger(text: str) -> Aiger:
    """Read the ASCII form, with the names of its ports."""

    def signals(line: str) -> list[int]:
        return [~(each >> 1) if each & 1 else each >> 1 for each in map(int, line.split())]

    lines = iter(text.splitlines())
    inputs, registers, outputs, gates = (
        list(map(signals, islice(lines, int(count)))) for count in next(lines).split()[2:6]
    )
    names = dict(line.split()[:2] for line in lines if " " in line)
    return Aiger(
        {names[f"i{place}"]: signal for place, (signal,) in enumerate(inputs)},
        {row[0]: row[1] for row in registers},
        {names[f"o{place}"]: signal for place, (signal,) in enumerate(outputs)},
        gates,
    )


def yosys(folder: Path, task: str, script: Iterable[str]) -> None:
    (folder / "script.ys").write_text("".join(f"{line}\n" for line in script))
    run_tool("yosys", ["script.ys"], folder, task=task)


def make_mutants(export: Path, count: int, seed: int) -> list[Mutant]:
    """Write netlists beside `export`: first the unchanged one, then `count` that differ in a bit.

    The file `GATES` gets all of them in one circuit, whose input `SELECT` picks one by its place.
    """
    folder, text = export.parent, export.read_text()
    (folder / "export.v").write_text(text)
    listing = f"mutate -list {2 * count} -seed {seed % _SEEDS} -o mutations.txt t:$*"
    yosys(folder, "choosing mutations", [*_PREPARE, listing])
    listed = (folder / "mutations.txt").read_text().splitlines()
    # A register changes only at its input: the proof knows one clock, and `mutate` at the output
    # would also drop the value at power-up.
    usable = [command for command in listed if not re.search(" -port (CLK|Q) ", command)]
    commands = ["mutate -mode none", *usable[:count]]

    script = [*_PREPARE, "design -save core"]
    for number, command in enumerate(commands):
        # Without the probes' names, co-simulation has only the ports to go by.
        script += [command, *_FLATTEN, "rename -hide w:*", "opt_clean"]
        script += [f"write_verilog -noattr {number}.v", "design -load core"]
    for number, command in list(enumerate(commands))[1:]:
        script.append(f"{command} -ctrl {SELECT} {count.bit_length()} {number}")
    yosys(folder, "writing mutants", [*script, *_FLATTEN, *WRITE_GATES])

    mutants = [Mutant(folder / f"{n}.v", _in_words(each, text)) for n, each in enumerate(commands)]
    for path, _ in mutants:
        path.write_text(text[: text.index("\n\n") + 2] + path.read_text())
    return mutants


def _in_words(command: str, export: str) -> str:
    """Such as "loader.crc, line 1308: xor B[8] inverted", for an operand of that line."""
    flags = dict(re.findall(r" -(\w+) (\S+)", command))
    if "cell" not in flags:
        return "unchanged"
    place, cell = flags["module"].removeprefix(f"{TOP}__"), flags["cell"].split("$")[-2]
    cell = cell.rpartition(":")[2]
    if line := re.match(r"\$export.v:(\d+)", flags["cell"]):
        driven = export.splitlines()[int(line[1]) - 1].split()[1]
        place += f".{_named_reader(export, flags['module'], driven)}, line {line[1]}"
    elif "wire" in flags:
        place += f".{_named_reader(export, flags['module'], flags['wire'])}"
    return f"{place}: {cell} " + ("{port}[{portbit}] " + _MODES[flags["mode"]]).format(**flags)


def _named_reader(export: str, module: str, signal: str) -> str:
    """Follow a signal that has only a number to the first that has a name."""
    body = export.partition(f"module {module}(")[2].partition("endmodule")[0]
    while re.fullmatch(r"_\d+_", signal):
        if not (reader := re.search(rf"(\w+) <?= .*\b{signal}\b", body)):
            break
        signal = reader[1]
    return signal
