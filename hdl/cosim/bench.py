"""Runs any design in one of the three simulators."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator

from ...sim.errors import InputError, argument, check_choice
from ...sim.files import PathLike, check_writable, write_file
from ..buses.bus import CLOCK_DOMAIN, CLOCK_PERIOD, Bus
from ..buses.traffic import Observation, Traffic
from ..design.design import Design
from ..lib.options import Target
from ..toolchain.flow import netlist_verilog
from ..toolchain.programs import ToolError, cell_models, work_folder
from ..verilog.source import GivenVerilog
from .verilog_simulators import CompiledHarness, require_simulator

SimulatorName = Literal["amaranth", "icarus", "verilator"]

# Clocks. The latency of a file from elsewhere may be anything.
_EXTRA_PATIENCE = 1000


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
                with _naming_file(simulation.verilog):
                    self._harness = _compile(design, simulation, folder)
            self._cleanup = stack.pop_all()

    def run(self, traffic: Traffic) -> Observation:
        """Reset the core and play `traffic` to it."""
        vcd = self._simulation.vcd
        if self._simulation.verilog:
            traffic = replace(traffic, patience=traffic.patience + _EXTRA_PATIENCE)
        if self._harness:
            seen = self._harness.run(traffic)
        else:
            seen = _run_in_amaranth(self.bus, traffic, None if vcd is None else self._waves)
        if vcd is not None:
            write_file(vcd, self._waves.read_bytes())
        return seen

    def close(self) -> None:
        self._cleanup.close()


def _compile(design: Design, simulation: Simulation, folder: Path) -> CompiledHarness:
    models = cell_models(design.target)
    verilog = simulation.verilog or GivenVerilog(design.verilog(), record=design.record)
    if simulation.netlist:
        text = netlist_verilog(folder, verilog.text, design.name, design.target)
        verilog = GivenVerilog(text, verilog.path)
    flags = {"vcd": simulation.vcd is not None, "optimize": simulation.optimize}
    return CompiledHarness(simulation.simulator, folder, design, verilog, models, **flags)


def _run_in_amaranth(bus: Bus, traffic: Traffic, vcd: Path | None) -> Observation:
    seen = Observation({probe.name: [] for probe in bus.core.probes})
    m = Module()
    m.submodules.dut = bus.top
    if bus.clock:
        m.domains += (domain := ClockDomain(CLOCK_DOMAIN))
        m.d.comb += getattr(bus.top, bus.clock).eq(domain.clk)
    simulator = Simulator(m)
    if bus.clock:
        simulator.add_clock(CLOCK_PERIOD, domain=CLOCK_DOMAIN)

    async def testbench(context: Any) -> None:
        await bus.drive(context, traffic, seen)

    simulator.add_testbench(testbench)
    with simulator.write_vcd(str(vcd)) if vcd else nullcontext():
        simulator.run()
    return seen


@contextmanager
def _naming_file(verilog: GivenVerilog | None) -> Iterator[None]:
    """The tools read a copy of the user's file, but their errors should name the original."""
    try:
        yield
    except ToolError as error:
        if verilog is None or verilog.path is None:
            raise
        raise ToolError(str(error).replace("design.v", str(verilog.path))) from None
