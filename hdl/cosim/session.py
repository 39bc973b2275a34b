"""A core that is ready to run in one of the simulators."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from ...sim import InputError, Network
from ...sim.errors import check_choice
from ..cores.top import Top, make_top
from ..options import CoreOptions
from ..programs import ToolError
from ..toolchain import cell_models
from ..verilog.given import GivenVerilog
from ..verilog.source import verilog_source
from .amaranth_simulator import run_in_amaranth
from .traffic import Observation, Traffic
from .verilog_simulators import CompiledHarness, require_simulator

SimulatorName = Literal["amaranth", "icarus", "verilator"]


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

    `source` gives its Verilog, unless `verilog` stands in for that.
    """

    def __init__(
        self,
        top: Top,
        source: Callable[[], str],
        options: CoreOptions,
        simulator: SimulatorName,
        *,
        verilog: GivenVerilog | None = None,
        vcd: bool = False,
    ) -> None:
        models = cell_models(options.target)
        self.top = top
        self._temporary = TemporaryDirectory(prefix="threshnet-")
        folder = Path(self._temporary.name)
        self.waves = folder / "waves.vcd" if vcd else None
        self._harness = None
        if simulator == "amaranth":
            return
        try:
            verilog = verilog or GivenVerilog(source(), True)
            self._harness = CompiledHarness(
                simulator,
                folder,
                verilog.text,
                self.top,
                options.name,
                probed=verilog.probed,
                vcd=vcd,
                models=models,
            )
        except BaseException as error:
            self.close()
            if isinstance(error, ToolError) and verilog and verilog.path:
                raise ToolError(str(error).replace("design.v", str(verilog.path))) from None
            raise

    def run(self, traffic: Traffic) -> Observation:
        """Reset the core and play `traffic` to it."""
        if self._harness:
            return self._harness.run(traffic)
        return run_in_amaranth(self.top, traffic, self.waves)

    def close(self) -> None:
        self._temporary.cleanup()


class Session(Bench):
    """A network's core on a bench."""

    def __init__(
        self,
        network: Network,
        options: CoreOptions,
        simulator: SimulatorName,
        *,
        verilog: GivenVerilog | None = None,
        vcd: bool = False,
    ) -> None:
        check_simulator(simulator, options)
        top = make_top(network, options)
        source = partial(verilog_source, network, options, top)
        super().__init__(top, source, options, simulator, verilog=verilog, vcd=vcd)
