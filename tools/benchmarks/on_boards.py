"""What the suites share that build a design for a board, or simulate one."""

import shutil

from ...boards import Build
from ...hdl.cosim.verilog_simulators import SimulatorName


def built_figures(built: Build) -> dict[str, float]:
    """The size and speed that a build reached. A count that the tools did not give is 0."""
    return {"cells": built.cells or 0, "RAM": built.ram_blocks or 0, "Fmax": built.fmax_mhz or 0}


def simulator_for(quick: bool) -> SimulatorName | None:
    """Icarus starts sooner, and Verilator runs faster. None if the one to use is not installed."""
    if quick:
        return "icarus" if shutil.which("iverilog") else None
    return "verilator" if shutil.which("verilator") else None
