"""The two things that Yosys does for a proof: read the Verilog, and run its SAT solver."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...sim import Network
from ..options import CoreOptions
from ..programs import ToolTimeoutError, run_program, work_folder
from ..toolchain import cell_models, run_tool
from ..toolchain.tools import Tool, find_tool
from .flatten import WORD_CELLS
from .gap import ProofGapError
from .rtlil import Module, parse_rtlil
from .statement import MITER, miter_source

_READ_TIMEOUT = 1800
_SOLUTION = re.compile(r"^\s*\\x\s+\S+\s+\S+\s+([01]+)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Design:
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
    """Newer versions write numbers in place of names, unless given a flag that older ones lack."""
    with work_folder() as folder:
        command = [*yosys.command, "-h", "write_rtlil"]
        manual = run_program("starting yosys", command, folder, timeout=_READ_TIMEOUT)
    return "write_rtlil -readable" if "-readable" in manual else "write_rtlil"
