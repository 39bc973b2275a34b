"""Finds Icarus or Verilator, and compiles Verilog for it."""

import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ...sim import InputError, MissingToolError
from ..toolchain.programs import ToolError, find_program, run_program

SimulatorName = Literal["amaranth", "icarus", "verilator"]

_BUILD_TIMEOUT = 1800
# Verilator makes a dozen C++ files, in each of which its headers take half a second. Up to so many
# characters of Verilog, they compile sooner as one file than side by side.
_SMALL_DESIGN = 300_000
_INSTALL_VERILATOR = (
    "install Verilator 5 (apt-get install verilator g++ make), or use another simulator"
)


def require_simulator(simulator: str) -> list[str]:
    """The paths of the programs that `simulator` consists of."""
    if simulator == "icarus":
        advice = "install Icarus Verilog (apt-get install iverilog), or use the amaranth simulator"
        return [find_program(name, advice) for name in ("iverilog", "vvp")]
    programs = [find_program(name, _INSTALL_VERILATOR) for name in ("verilator", "make")]
    if re.search(r"\s", temporary := os.path.realpath(tempfile.gettempdir())):
        raise InputError(
            f"Verilator cannot build under {temporary}, whose path has a space; "
            "set TMPDIR to a folder without one, or use another simulator"
        )
    return programs


def fastest_simulator() -> SimulatorName:
    """The fastest of those that can run here."""
    names: tuple[SimulatorName, ...] = "verilator", "icarus"
    for name in names:
        with suppress(InputError, MissingToolError):
            require_simulator(name)
            return name
    return "amaranth"


def compile_simulation(
    simulator: str,
    folder: Path,
    sources: Sequence[str],
    module: str,
    *,
    vcd: bool = False,
    optimize: bool = False,
) -> list[str]:
    """Compile a harness, a design and any models, and return the command that runs them.

    The harness comes first, so that the others inherit its timescale. Optimizing Verilator's C++
    slows the build, and makes a run three to twelve times as fast.
    """
    compiler, runner = require_simulator(simulator)
    files = dict(zip(("harness.v", "design.v", "models.v"), filter(None, sources), strict=False))
    for file, text in files.items():
        (folder / file).write_text(text, encoding="utf-8")
    if simulator == "icarus":
        compiling = [compiler, "-g2005", "-o", "harness.vvp", "-s", module]
        running = [runner, "-n", "harness.vvp"]
    else:
        flags = _verilator_flags(vcd, optimize, len(files["design.v"]) <= _SMALL_DESIGN)
        compiling = [compiler, *flags, "--top-module", module]
        # Verilator knows no X. Random start values expose the same faults.
        running = [str(folder / "build/harness"), "+verilator+rand+reset+2", "+verilator+seed+1"]
    task = f"compiling in {simulator}"
    try:
        run_program(task, [*compiling, *files], folder, timeout=_BUILD_TIMEOUT)
    except ToolError as error:
        # Only Verilator's makefile knows which compiler it wants.
        if missing := re.search(r"make(?:\[\d+\])?: (\S+): No such file", str(error)):
            raise MissingToolError(f"{missing[1]} is not on PATH; {_INSTALL_VERILATOR}") from None
        raise
    return running


def _verilator_flags(vcd: bool, optimize: bool, is_small: bool) -> list[str]:
    level = "-O1" if optimize else "-O0"
    return [
        *("--binary", "--Mdir", "build", "-o", "harness", "-j", str(os.cpu_count() or 1)),
        *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--x-assign", "unique"),
        *("-MAKEFLAGS", f"OPT_FAST={level} OPT_SLOW=-O0 OPT_GLOBAL={level}"),
        *(["-MAKEFLAGS", "VM_PARALLEL_BUILDS=0"] if is_small else []),
        *(["--trace"] if vcd else []),
    ]
