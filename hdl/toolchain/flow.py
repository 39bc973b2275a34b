"""Runs Yosys's synthesis, and reads nextpnr's report."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..lib.options import Target
from .chips import FAMILIES
from .programs import run_tool

_UNMODELLED = re.compile(r"^  (P?DPW?16KD|(SP|S?DP|pROM)(X9)?B?) ", re.MULTILINE)


@dataclass(frozen=True)
class Measurement:
    """The size and speed of a design on a chip, as nextpnr found them.

    Attributes
    ----------
    cells : int
        On iCE40, logic cells: a LUT, its carry and its flip-flop. On ECP5, LUT slots, those of
        carry chains included. On Gowin, LUTs and ALUs.
    flip_flops : int
        0 on iCE40, where they are part of the cells.
    ram_blocks : int
    fmax_mhz : float or None
        The highest clock rate; None unless the design was routed.
    spram_blocks : int
        Only a board's design has any.
    """

    cells: int
    flip_flops: int
    ram_blocks: int
    fmax_mhz: float | None
    spram_blocks: int = 0


def synthesize(folder: Path, verilog: str, commands: Sequence[str], **options: Any) -> None:
    """Run Yosys's `commands` on `verilog`, and leave a log. `options` are those of `run_tool`."""
    (folder / "design.v").write_text(verilog, encoding="utf-8")
    (folder / "synthesis.ys").write_text("\n".join(["read_verilog design.v", *commands, ""]))
    log = folder / "yosys.log"
    run_tool("yosys", ["synthesis.ys"], folder, task="synthesis", log=log, **options)


def with_stand_in(verilog: str, top: str) -> tuple[str, str]:
    """Give the module `top` a name that none of Yosys's primitives has. Returns text and name."""
    return re.sub(rf"(\bmodule\s+\\?{top})\b(?!\$)", r"\1$top", verilog), f"{top}$top"


def netlist_verilog(folder: Path, verilog: str, top: str, family: Target) -> str:
    """The synthesized netlist as Verilog, for simulation with `cell_models(family, top)`.

    Yosys has no model of ECP5's or Gowin's block RAM. A design that uses one is synthesized again
    with its memories left as they are.
    """
    verilog, stand_in = with_stand_in(verilog, top)

    def netlist(*commands: str) -> str:
        # Icarus is slow on vectors that are driven a bit at a time.
        ending = ["splitnets", "opt_clean -purge", "write_verilog -noattr netlist.v"]
        synthesize(folder, verilog, [*commands, *ending])
        return (folder / "netlist.v").read_text(encoding="utf-8")

    command = f"{FAMILIES[family].synthesis} -top {stand_in}"
    if _UNMODELLED.search(text := netlist(command)):
        tidy = "opt -mux_undef -undriven -fine"
        text = netlist(f"{command} -run :map_ram", tidy, f"{command} -run map_gates:check")
    text = text.replace(f"\n  {top} ", f"\n  {top}$cell ")
    return text.replace(f"\nmodule \\{stand_in} ", f"\nmodule {top}")


def read_report(path: Path, target: Target) -> Measurement:
    """Read what nextpnr wrote for --report."""
    report = json.loads(path.read_text(encoding="utf-8"))

    def used(kinds: Sequence[str]) -> int:
        return sum(report["utilization"].get(kind, {}).get("used", 0) for kind in kinds)

    family = FAMILIES[target]
    fmax = min((clock["achieved"] for clock in report["fmax"].values()), default=None)
    sizes = used(family.cells), used(family.flip_flops), used(family.ram_blocks)
    return Measurement(*sizes, fmax, used(["ICESTORM_SPRAM"]))


def abc_commands(folder: Path, script: str) -> list[str]:
    """The commands that make Yosys run a `script` of ABC's in `folder`.

    Yosys starts ABC only to map logic, so it gets one gate to map, which waits meanwhile.
    """
    gate = "module gate(input a, b, output y); assign y = a & b; endmodule"
    whole = f"write_blif gate.blif\n{script}\nread_blif gate.blif\nstrash\nmap\n"
    (folder / "gate.v").write_text(gate, encoding="utf-8")
    (folder / "script.abc").write_text(whole, encoding="utf-8")
    return ["read_verilog gate.v", "simplemap", "abc -script script.abc"]
