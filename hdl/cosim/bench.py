"""Runs any design in one of the three simulators."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from amaranth.hdl import Module
from amaranth.sim import Simulator

from ...sim.errors import InputError, argument, check_choice
from ...sim.files import PathLike, check_writable, write_file, write_files
from ..buses.bus import Bus
from ..buses.traffic import (
    Observation,
    Step,
    TakenResult,
    Traffic,
    closing_clocks,
    patience,
    whole_run,
)
from ..design.design import Design
from ..lib.core import Core
from ..lib.options import Target
from ..toolchain.flow import netlist_verilog
from ..toolchain.programs import Heartbeat, ToolError, cell_models, run_program, work_folder
from ..verilog.convert import with_reachable_core
from ..verilog.source import GivenVerilog
from .verilog_simulators import SimulatorName, compile_simulation, require_simulator

# More clocks to wait for a user's file, whose latency may be anything.
_EXTRA_PATIENCE = 1000
_SLICE_BITS = 1024
_RUN_TIMEOUT = 3600
# A user's file hangs if one clock takes so many seconds, and more for the time to load its text.
_CLOCK_TIMEOUT = 20
_CHARACTERS_A_SECOND = 50_000


@dataclass(frozen=True)
class Simulation:
    """How a design is to be run.

    Attributes
    ----------
    verilog
        Runs in place of the design's own.
    netlist
        Run what Yosys synthesizes from the Verilog.
    vcd
        Where each run saves its waveforms.
    optimize
        Trade a slower build in Verilator for faster runs.
    """

    simulator: SimulatorName
    verilog: GivenVerilog | None = None
    netlist: bool = False
    vcd: PathLike | None = None
    optimize: bool = False

    def patience(self, core: Core) -> int:
        """The clocks to wait for a transfer."""
        return patience(core) + _EXTRA_PATIENCE * bool(self.verilog)

    def closing_clocks(self, core: Core) -> int:
        """The clocks to watch for one too many."""
        return closing_clocks(core) + _EXTRA_PATIENCE * bool(self.verilog)

    def can_probe(self, design: Design) -> bool:
        """Only a file with our header has the probes, and synthesis may have removed them."""
        if self.netlist:
            return False
        if not self.verilog:
            return True
        return bool(self.verilog.record) and design.core.probes[0].out.name in self.verilog.text


def plan_simulation(
    simulator: SimulatorName | None,
    target: Target,
    verilog: GivenVerilog | None,
    netlist: bool,
    vcd: PathLike | None,
) -> Simulation:
    """Check a user's choices. The simulator is Amaranth's by default, if that can run the core."""
    if verilog and simulator == "amaranth":
        raise InputError(f"{argument('verilog')} needs {_verilog_simulators()}, not amaranth")
    simulator = simulator or ("icarus" if verilog or target != "generic" else "amaranth")
    check_simulator(simulator, target, netlist=netlist)
    if vcd is not None:
        check_writable(vcd)
    return Simulation(simulator, verilog, netlist, vcd)


def check_simulator(simulator: str, target: Target, *, netlist: bool = False) -> None:
    """Refuse a simulator that is not installed, or that cannot run the target's primitives."""
    check_choice(argument("simulator"), simulator, get_args(SimulatorName))
    if netlist and target == "generic":
        families = f"{argument('target', 'ice40')}, ecp5 or gowin"
        raise InputError(f"{argument('netlist')} needs a chip family; give {families}")
    if simulator != "amaranth":
        require_simulator(simulator)
    elif target != "generic":
        raise InputError(
            f"Amaranth's simulator cannot run the primitives of {argument('target', target)}; "
            f"use {_verilog_simulators()}"
        )


def _verilog_simulators() -> str:
    return f"{argument('simulator', 'icarus')} or verilator"


class Bench:
    """A design that is built once, in a temporary folder that `close` removes, to be run often."""

    def __init__(self, design: Design, simulation: Simulation) -> None:
        self.bus = design.bus
        self._simulation = simulation
        self._harness = None
        with ExitStack() as stack:
            folder = stack.enter_context(work_folder())
            self._waves = folder / "waves.vcd"
            if simulation.simulator != "amaranth":
                self._harness = CompiledHarness(design, simulation, folder)
            self._cleanup = stack.pop_all()

    def run(self, scenes: Sequence[Traffic]) -> list[Observation]:
        """Reset the core and play `scenes` to it, up to the first in which it breaks a rule."""
        vcd = self._simulation.vcd
        traffic = self.bus.adapted(
            whole_run(scenes, self._simulation.closing_clocks(self.bus.core))
        )
        if self._harness:
            seen = self._harness.run(traffic)
        else:
            seen = _run_in_amaranth(self.bus, traffic, None if vcd is None else self._waves)
        if vcd is not None:
            write_file(vcd, self._waves.read_bytes())
        if len(seen) < len(scenes) and not (seen and seen[-1].breach):
            raise ToolError(f"the simulation ended after {len(seen)} of {len(scenes)} scenes")
        return seen

    def close(self) -> None:
        self._cleanup.close()


def _run_in_amaranth(bus: Bus, traffic: Traffic, vcd: Path | None) -> list[Observation]:
    seen: list[Observation] = []
    m = Module()
    m.submodules.dut = bus.top
    simulator = Simulator(m)

    async def testbench(context: Any) -> None:
        seen.extend(await bus.drive(context, traffic, vcd is not None))

    simulator.add_testbench(testbench)
    with simulator.write_vcd(str(vcd)) if vcd else nullcontext():
        simulator.run()
    return seen


class CompiledHarness:
    """A design and its harness, compiled in `folder` for Icarus or Verilator."""

    def __init__(self, design: Design, simulation: Simulation, folder: Path) -> None:
        self._folder, self._step_bits, self._rules = folder, design.bus.step_bits, design.bus.rules
        self._task = f"simulating in {simulation.simulator}"
        try:
            self._command = self._compile(design, simulation)
        except ToolError as error:
            if not (given := simulation.verilog) or given.path is None:
                raise
            # The tools read a copy of the user's file, but their errors should name the original.
            raise ToolError(str(error).replace("design.v", str(given.path))) from None

    def _compile(self, design: Design, simulation: Simulation) -> list[str]:
        folder, models = self._folder, cell_models(design.target, design.name)
        verilog = simulation.verilog or design.source()
        write_files({folder / name: data for name, data in verilog.files.items()})
        text = with_reachable_core(verilog.text, design.name)
        probes, vcd = design.core.probes, simulation.vcd is not None
        if simulation.netlist:
            text = netlist_verilog(folder, text, design.name, design.target)
        is_probed = simulation.can_probe(design)
        self._probes = [each for each in probes if is_probed or each.name in design.core.flags]
        seconds = _CLOCK_TIMEOUT + len(text) / _CHARACTERS_A_SECOND
        self._heartbeat = Heartbeat(folder / "seen.txt", seconds) if verilog.path else None
        harness = design.render(
            "harness.v",
            probes=self._probes,
            strict=bool(verilog.record),
            idle_x=is_probed,  # In a netlist's gates, an X would spread regardless.
            patience=simulation.patience(design.core),
            vcd=vcd,
            heartbeat=self._heartbeat,
            slice_bits=_SLICE_BITS,
        )
        sources = [harness, text, models]
        top, optimize = f"{design.name}_harness", simulation.optimize
        return compile_simulation(
            simulation.simulator, folder, sources, top, vcd=vcd, optimize=optimize
        )

    def run(self, traffic: Traffic) -> list[Observation]:
        steps: Iterable[tuple[int, ...]] = traffic.steps
        mask, lows = (1 << _SLICE_BITS) - 1, range(0, self._step_bits, _SLICE_BITS)
        if len(lows) > 1:
            steps = ((*step[:-1], *(step[-1] >> low & mask for low in lows)) for step in steps)
        line = "%d" + " %d" * (len(Step._fields) - 2) + " %x" * len(lows) + "\n"
        with (self._folder / "steps.txt").open("w") as file:
            file.writelines(map(line.__mod__, steps))
        (self._folder / "stalls.txt").write_text("".join(f"{stall}\n" for stall in traffic.stalls))
        run_program(
            self._task, self._command, self._folder, timeout=_RUN_TIMEOUT, heartbeat=self._heartbeat
        )
        return self._read_log()

    def _read_log(self) -> list[Observation]:
        scenes: list[Observation] = []
        seen = Observation.of(self._probes)
        with (self._folder / "seen.txt").open() as file:
            for line in file:
                match line.split():
                    case ["in", clock]:
                        seen.beats_taken.append(int(clock))
                    case ["out", clock, last, data]:
                        seen.results.append(TakenResult(int(clock), last, data))
                    case ["probe", name, data]:
                        seen.probes[name].append(data)
                    case ["breach", rule, clock]:
                        seen.breach = self._rules[int(rule)].in_clock(clock)
                        return [*scenes, seen]
                    case ["scene"]:
                        scenes.append(seen)
                        seen = Observation.of(self._probes)
                    case ["end"]:
                        return scenes
        raise ToolError(f"{self._task} stopped early; does the design call $finish?")
