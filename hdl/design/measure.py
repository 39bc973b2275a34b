"""The size and speed of a core on a chip, away from any board."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from amaranth.lib.wiring import In

from ...sim import InputError, Network
from ...sim.errors import check_choice
from ..lib.options import CoreOptions, Target
from ..toolchain.chips import DEVICES, Device, default_device
from ..toolchain.flow import Measurement, place_and_route, synthesize
from ..toolchain.programs import work_folder
from ..toolchain.tools import DEFAULT_TIMEOUT
from ..verilog.source import verilog_source
from .top import Top, make_top

_TOP = "threshnet__measured"
# Gowin's nextpnr places no pin by itself.
_GOWIN_PINS = 'IO_LOC "clk" 52;\nIO_LOC "serial_in" 18;\n'


def measure(
    network: Network, *, device: str | None = None, route: bool = False, **options: Any
) -> Measurement:
    """Synthesize and pack the exported core and, with `route`, find its highest clock rate.

    `device` is hx1k, hx8k, up5k, lfe5u-85f or gw1nr-9; by default the largest of the target's
    family. `options` are those of `CoreOptions`.
    """
    chosen = CoreOptions(**options)
    chip = choose_device(device, chosen.target)
    top = make_top(network, chosen)
    return measure_top(top, verilog_source(network, chosen, top), chosen.name, chip, route=route)


def choose_device(name: str | None, target: Target) -> Device:
    name = name or default_device(target)
    check_choice("device", name, DEVICES)
    if target not in ("generic", DEVICES[name].family):
        raise InputError(f"{name} needs the target {DEVICES[name].family} or generic")
    return DEVICES[name]


def measure_top(top: Top, verilog: str, module: str, device: Device, *, route: bool) -> Measurement:
    ports = top.signature.members
    inputs = {name: len(getattr(top, name)) for name in ports if ports[name].flow == In}
    outputs = {name: len(getattr(top, name)) for name in ports if name not in inputs}
    return measure_verilog(verilog, module, inputs, outputs, device, route=route)


def measure_verilog(
    verilog: str,
    module: str,
    inputs: Mapping[str, int],
    outputs: Mapping[str, int],
    device: Device,
    *,
    route: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    yosys: str | None = None,
) -> Measurement:
    """Measure any module, given the width of each port. An input named aclk is the clock.

    The inputs come from a shift register, which is not counted.
    """
    shifted = {name: width for name, width in inputs.items() if name != "aclk"}

    # Packing takes any number of pins, except on Gowin, whose flip-flops are not among its cells.
    has_pins = device.family != "gowin"

    def run(folder: Path, routed: bool) -> Measurement:
        harness = _harness(
            module, shifted, outputs, "aclk" in inputs, registered=routed or not has_pins
        )
        synthesize(folder, verilog + harness, _TOP, device.family, timeout=timeout, yosys=yosys)
        arguments = ["--seed", "1", "--timing-allow-fail"] if routed else ["--pack-only"]
        if device.family == "gowin":
            (folder / "pins.cst").write_text(_GOWIN_PINS)
            arguments += ["--vopt", "cst=pins.cst"]
        return place_and_route(folder, device, arguments, timeout=timeout)

    with work_folder() as folder:
        packed = run(folder, routed=False)
        fmax = run(folder, routed=True).fmax_mhz if route else None
    register = sum(shifted.values())
    if device.family == "ice40":
        return replace(packed, cells=packed.cells - register, fmax_mhz=fmax)
    register += 0 if has_pins else sum(outputs.values())
    return replace(packed, flip_flops=max(0, packed.flip_flops - register), fmax_mhz=fmax)


def _harness(
    module: str,
    inputs: Mapping[str, int],
    outputs: Mapping[str, int],
    clocked: bool,
    registered: bool,
) -> str:
    """The outputs end in pins or, if `registered`, in flip-flops, which time the paths to them."""
    connections = [".aclk(clk)"] * clocked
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
