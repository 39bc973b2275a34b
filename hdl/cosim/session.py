"""A core that is ready to run in one of the simulators."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Literal, get_args

from ...sim import InputError, Network
from ...sim.errors import check_choice
from ...sim.files import PathLike, check_writable, write_file
from ..design.top import Top, make_top
from ..lib.options import CoreOptions
from ..toolchain.flow import netlist_verilog
from ..toolchain.programs import ToolError, work_folder
from ..toolchain.tools import cell_models
from ..verilog.reader import GivenVerilog
from ..verilog.source import verilog_source
from .amaranth_simulator import run_in_amaranth
from .traffic import Observation, Traffic
from .verilog_simulators import CompiledHarness, require_simulator

SimulatorName = Literal["amaranth", "icarus", "verilator"]

# Clocks. The latency of a file from elsewhere may be anything.
_EXTRA_PATIENCE = 1000


def choose_simulator(
    simulator: SimulatorName | None, options: CoreOptions, given: GivenVerilog | None
) -> SimulatorName:
    """By default Amaranth's, unless only a Verilog simulator can run the core."""
    if given and simulator == "amaranth":
        raise InputError("--verilog needs --simulator icarus or verilator, not amaranth")
    return simulator or ("icarus" if given or options.target != "generic" else "amaranth")


def check_simulator(simulator: str, options: CoreOptions, *, netlist: bool = False) -> None:
    check_choice("--simulator", simulator, get_args(SimulatorName))
    if netlist and options.target == "generic":
        raise InputError("--netlist needs a chip family; give --target ice40, ecp5 or gowin")
    if simulator != "amaranth":
        require_simulator(simulator)
    elif options.target != "generic":
        raise InputError(
            f"Amaranth's simulator cannot run the primitives of --target {options.target}; "
            "use --simulator icarus or verilator"
        )


class Bench:
    """Builds a top module once, in a temporary folder that `close` removes.

    `source` gives its Verilog, unless `verilog` stands in for that. With `netlist`, what Yosys
    makes of the Verilog is run instead. Each run saves its waveforms as `vcd`. `optimize` trades a
    slower build in Verilator for faster runs.
    """

    def __init__(
        self,
        top: Top,
        source: Callable[[], str],
        options: CoreOptions,
        simulator: SimulatorName,
        *,
        verilog: GivenVerilog | None = None,
        netlist: bool = False,
        vcd: PathLike | None = None,
        optimize: bool = False,
    ) -> None:
        if vcd is not None:
            check_writable(vcd)
        self.top = top
        self._vcd = vcd
        self._extra_patience = _EXTRA_PATIENCE if verilog else 0
        self._harness = None
        with ExitStack() as stack:
            folder = stack.enter_context(work_folder())
            self._waves = folder / "waves.vcd"
            if simulator != "amaranth":
                models = cell_models(options.target)
                verilog = verilog or GivenVerilog(source(), probed=True)
                with _naming_file(verilog):
                    if netlist:
                        text = netlist_verilog(folder, verilog.text, options.name, options.target)
                        verilog = replace(verilog, text=text, probed=False)
                    self._harness = CompiledHarness(
                        simulator,
                        folder,
                        verilog,
                        top,
                        options.name,
                        vcd=vcd is not None,
                        models=models,
                        optimize=optimize,
                    )
            self._cleanup = stack.pop_all()

    def run(self, traffic: Traffic) -> Observation:
        """Reset the core and play `traffic` to it."""
        traffic = replace(traffic, patience=traffic.patience + self._extra_patience)
        if self._harness:
            seen = self._harness.run(traffic)
        else:
            seen = run_in_amaranth(self.top, traffic, None if self._vcd is None else self._waves)
        if self._vcd is not None:
            write_file(self._vcd, self._waves.read_bytes())
        return seen

    def close(self) -> None:
        self._cleanup.close()


class Session(Bench):
    """A network's core on a bench."""

    def __init__(
        self,
        network: Network,
        options: CoreOptions,
        simulator: SimulatorName,
        *,
        verilog: GivenVerilog | None = None,
        netlist: bool = False,
        vcd: PathLike | None = None,
        optimize: bool = False,
    ) -> None:
        check_simulator(simulator, options, netlist=netlist)
        top = make_top(network, options)
        source = partial(verilog_source, network, options, top)
        super().__init__(
            top,
            source,
            options,
            simulator,
            verilog=verilog,
            netlist=netlist,
            vcd=vcd,
            optimize=optimize,
        )


@contextmanager
def _naming_file(verilog: GivenVerilog) -> Iterator[None]:
    """The tools read a copy of the user's file, but their errors should name the original."""
    try:
        yield
    except ToolError as error:
        if verilog.path is None:
            raise
        raise ToolError(str(error).replace("design.v", str(verilog.path))) from None
