"""Runs Verilog in Icarus or Verilator."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...sim import InputError, MissingToolError
from ..buses.traffic import Observation, Offered, Traffic
from ..design.design import Design
from ..toolchain.programs import Heartbeat, ToolError, find_program, run_program
from ..verilog.source import GivenVerilog

_SLICE_BITS = 1024
_BUILD_TIMEOUT = 1800
_RUN_TIMEOUT = 3600
# A user's file hangs if one clock takes so many seconds, and more for the time to load its text.
_CLOCK_TIMEOUT = 20
_CHARACTERS_A_SECOND = 50_000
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
    slows the build, and makes a run three to six times as fast.
    """
    compiler, runner = require_simulator(simulator)
    files = dict(zip(("harness.v", "design.v", "models.v"), filter(None, sources), strict=False))
    for file, text in files.items():
        (folder / file).write_text(text, encoding="utf-8")
    if simulator == "icarus":
        compiling = [compiler, "-g2005", "-o", "harness.vvp", "-s", module]
        running = [runner, "-n", "harness.vvp"]
    else:
        compiling = [compiler, *_verilator_flags(vcd, optimize), "--top-module", module]
        # Verilator knows no X. Random start values expose the same faults.
        running = [
            str(folder / "build" / "harness"),
            "+verilator+rand+reset+2",
            "+verilator+seed+1",
        ]
    task = f"compiling in {simulator}"
    try:
        run_program(task, [*compiling, *files], folder, timeout=_BUILD_TIMEOUT)
    except ToolError as error:
        # Only Verilator's makefile knows which compiler it wants.
        if missing := re.search(r"make(?:\[\d+\])?: (\S+): No such file", str(error)):
            raise MissingToolError(f"{missing[1]} is not on PATH; {_INSTALL_VERILATOR}") from None
        raise
    return running


class CompiledHarness:
    """A design and its harness, compiled once in `folder` and then run on any traffic.

    `models` defines its primitives. `optimize` suits a harness that will run many times.
    """

    def __init__(
        self,
        simulator: str,
        folder: Path,
        design: Design,
        verilog: GivenVerilog,
        models: str,
        *,
        vcd: bool,
        optimize: bool,
    ) -> None:
        self._simulator = simulator
        self._folder = folder
        self._input_bits = design.core.beat_width
        # Only a file with our header has the probes, and synthesis may have removed them from it.
        is_probed = verilog.record and design.core.probes[0].out.name in verilog.text
        self._probes = design.core.probes if is_probed else ()
        seconds = _CLOCK_TIMEOUT + len(verilog.text) / _CHARACTERS_A_SECOND
        self._heartbeat = Heartbeat(folder / "seen.txt", seconds) if verilog.path else None
        values = {"vcd": vcd, "heartbeat": self._heartbeat, "slice_bits": _SLICE_BITS}
        sources = [design.render("harness.v", probes=self._probes, **values), verilog.text, models]
        self._command = compile_simulation(
            simulator, folder, sources, f"{design.name}_harness", vcd=vcd, optimize=optimize
        )

    def run(self, traffic: Traffic) -> Observation:
        mask = (1 << _SLICE_BITS) - 1
        with (self._folder / "beats.txt").open("w") as file:
            for gap, last, data, load, user in traffic.beats:
                slices = (data >> low & mask for low in range(0, self._input_bits, _SLICE_BITS))
                print(gap, last, load, user, *(f"{piece:x}" for piece in slices), file=file)
        numbers = [traffic.patience, *traffic.stalls]
        (self._folder / "stalls.txt").write_text("".join(f"{number}\n" for number in numbers))
        task = f"simulating in {self._simulator}"
        run_program(
            task, self._command, self._folder, timeout=_RUN_TIMEOUT, heartbeat=self._heartbeat
        )
        return self._read_log(task)

    def _read_log(self, task: str) -> Observation:
        seen = Observation({probe.name: [] for probe in self._probes})
        with (self._folder / "seen.txt").open() as file:
            for line in file:
                match line.split():
                    case ["in", clock]:
                        seen.beats_taken.append(int(clock))
                    case ["out", clock, ready, last, data]:
                        seen.offers.append(Offered(int(clock), ready == "1", last, data))
                    case ["probe", name, data]:
                        seen.probes[name].append(data)
                    case ["unknown", clock]:
                        seen.unknown_handshakes.append(int(clock))
                    case ["end"]:
                        return seen
        raise ToolError(f"{task} stopped early; does the design call $finish?")


def _verilator_flags(vcd: bool, optimize: bool) -> list[str]:
    level = "-O1" if optimize else "-O0"
    return [
        *("--binary", "--Mdir", "build", "-o", "harness", "-j", str(os.cpu_count() or 1)),
        *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--x-assign", "unique"),
        *("-MAKEFLAGS", f"OPT_FAST={level} OPT_SLOW=-O0 OPT_GLOBAL={level}"),
        *(["--trace"] if vcd else []),
    ]
