"""The size and speed of a design on a chip, away from any board."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from amaranth.lib.wiring import In

from ...sim import InputError, Network
from ...sim.errors import argument, check_choice
from ...sim.files import write_files
from ..lib.options import options_for
from ..toolchain.chips import DEVICES, FAMILIES, Device, default_device
from ..toolchain.flow import Measurement, read_report, synthesize, with_stand_in
from ..toolchain.programs import DEFAULT_TIMEOUT, run_tool, work_folder
from .design import Design
from .learning import LearningDesign, learning_options
from .network import NetworkDesign

_TOP = "threshnet__measured"
# Gowin's nextpnr places no pin by itself.
_GOWIN_PINS = 'IO_LOC "clk" 52;\nIO_LOC "serial_in" 18;\n'


def measure(
    network: Network, *, device: str | None = None, route: bool = False, **options: Any
) -> Measurement:
    """Synthesize and pack a network's exported core, and count what it takes on a chip.

    Parameters
    ----------
    network : Network
    device : {"hx1k", "hx8k", "up5k", "lfe5u-85f", "gw1nr-9"}, optional
        By default the largest of the target's family.
    route : bool
        Also place and route it, to find its highest clock rate.
    **options
        The core's options, as for `export`.

    Returns
    -------
    Measurement

    Raises
    ------
    InputError
        If an option is wrong, or the device is of another family than the target.
    MissingToolError, ToolError
        If Yosys or nextpnr is not installed, or fails.
    """
    return _measure_design(NetworkDesign(network, options_for(network, **options)), device, route)


def measure_learning(
    *, device: str | None = None, route: bool = False, **options: Any
) -> Measurement:
    """Synthesize and pack a learning core, and count what it takes on a chip.

    Parameters
    ----------
    device, route
        As for `measure`.
    **options
        As for `export_learning`.

    Returns
    -------
    Measurement

    Raises
    ------
    InputError, MissingToolError, ToolError
        As `measure` does.
    """
    return _measure_design(LearningDesign(learning_options(options)), device, route)


def _measure_design(design: Design, name: str | None, route: bool) -> Measurement:
    name = name or default_device(design.target)
    check_choice(argument("device"), name, DEVICES)
    if design.target not in ("generic", (device := DEVICES[name]).family):
        raise InputError(f"{name} needs {argument('target', device.family)} or generic")
    top, clock = design.bus.top, design.bus.clock
    ports = {port: member for port, member in top.signature.members.items() if port != clock}
    inputs = {port: len(getattr(top, port)) for port in ports if ports[port].flow == In}
    outputs = {port: len(getattr(top, port)) for port in ports if port not in inputs}
    source, shape = design.source(), (design.name, inputs, outputs)
    return measure_verilog(
        source.text, *shape, device, clock=clock, route=route, files=source.files
    )


def measure_verilog(
    verilog: str,
    module: str,
    inputs: Mapping[str, int],
    outputs: Mapping[str, int],
    device: Device,
    *,
    clock: str | None = None,
    route: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    yosys: str | None = None,
    files: Mapping[str, bytes] | None = None,
) -> Measurement:
    """Measure any module, given the name of its clock and the width of each other port.

    The inputs come from a shift register, which is not counted. `yosys` names another program.
    `files` has those that the Verilog reads, by name.
    """
    # Packing takes any number of pins, except on Gowin, whose flip-flops are not among its cells.
    has_pins = device.family != "gowin"
    verilog, module = with_stand_in(verilog, module)

    def run(folder: Path, routed: bool) -> Measurement:
        harness = _harness(module, inputs, outputs, clock, registered=routed or not has_pins)
        command = f"{FAMILIES[device.family].synthesis} -top {_TOP} -json synthesized.json"
        synthesize(folder, verilog + harness, [command], timeout=timeout, program=yosys)
        arguments = [*device.arguments, "--json", "synthesized.json", "--report", "report.json"]
        arguments += ["--seed", "1", "--timing-allow-fail"] if routed else ["--pack-only"]
        if device.family == "gowin":
            (folder / "pins.cst").write_text(_GOWIN_PINS)
            arguments += ["--vopt", "cst=pins.cst"]
        tool, log = f"nextpnr-{device.family}", folder / "nextpnr.log"
        run_tool(tool, arguments, folder, task="placing and routing", timeout=timeout, log=log)
        return read_report(folder / "report.json", device.family)

    with work_folder() as folder:
        write_files({folder / name: data for name, data in (files or {}).items()})
        packed = run(folder, routed=False)
        fmax = run(folder, routed=True).fmax_mhz if route else None
    register = sum(inputs.values())
    if device.family == "ice40":
        return replace(packed, cells=packed.cells - register, fmax_mhz=fmax)
    register += 0 if has_pins else sum(outputs.values())
    return replace(packed, flip_flops=max(0, packed.flip_flops - register), fmax_mhz=fmax)


def _harness(
    module: str,
    inputs: Mapping[str, int],
    outputs: Mapping[str, int],
    clock: str | None,
    registered: bool,
) -> str:
    """The outputs end in pins or, if `registered`, in flip-flops, which time the paths to them."""
    connections = [f".{clock}(clk)"] if clock else []
    for bus, ports in (("shifted", inputs), ("outputs", outputs)):
        low = 0
        for name, width in ports.items():
            connections.append(f".{name}({bus}[{low + width - 1}:{low}])")
            low += width
    top_in, top_out = sum(inputs.values()) - 1, sum(outputs.values()) - 1
    # `keep` holds a flip-flop that nothing reads. It would not hold bare logic: ABC9 sweeps that.
    ending = f"(* keep *) reg [{top_out}:0] held; always @(posedge clk) held <= outputs;"
    pins = "" if registered else f", output [{top_out}:0] pins"
    return f"""
        module {_TOP}(input clk, input serial_in{pins});
          (* keep *) reg [{top_in}:0] shifted;
          wire [{top_out}:0] outputs;
          always @(posedge clk) shifted <= {{shifted, serial_in}};
          {module} core({", ".join(connections)});
          {ending if registered else "assign pins = outputs;"}
        endmodule
    """
