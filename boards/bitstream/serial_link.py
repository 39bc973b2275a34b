"""A core behind the serial link, on a board's UART and LED."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from amaranth.build import Platform, ResourceError
from amaranth.hdl import ClockSignal, Module, Signal, Value
from amaranth.lib import io

from ..link.top import MODULE, board_verilog
from .candidate import CandidateCore
from .platforms import FLASH, find_flash, find_uart
from .project import Top

_LED_RESOURCES = ("led", "rgb_led")


@dataclass(frozen=True)
class SerialLink:
    baud: int
    clocks_per_bit: int

    def top(self, core: CandidateCore, timeout: float) -> Top:
        top = core.serial_top(self.clocks_per_bit)
        return serial_top(board_verilog(top, timeout), top.boot_image)


def serial_top(verilog: str, image: bytes = b"") -> Top:
    """`verilog` is what `board_verilog` gives."""
    return Top(MODULE, verilog, partial(_ports, boots=bool(image)), image)


def _ports(m: Module, platform: Platform, reset: Value, *, boots: bool) -> dict[str, Value]:
    uart = platform.request("uart", find_uart(platform), dir="-")
    m.submodules.rx = rx = io.Buffer("i", uart.rx)
    m.submodules.tx = tx = io.Buffer("o", uart.tx)
    flash = _flash_ports(m, platform) if boots else {}
    verdict = Signal()
    if (pin := _free_led(platform)) is not None:
        m.submodules.led = led = io.Buffer("o", pin)
        m.d.comb += led.o.eq(verdict)
    ports = {"i_clk": ClockSignal(), "i_rst": reset, "i_rx": rx.i, "o_tx": tx.o, "o_led": verdict}
    return ports | flash


def _flash_ports(m: Module, platform: Platform) -> dict[str, Value]:
    """The module's connections to the flash. Its other pins, for protect and hold, stay idle."""
    flash, ports = platform.request(FLASH, find_flash(platform), dir="-"), {}
    for name in ("cs", "clk", "copi", "cipo", "wp", "hold"):
        if (pin := getattr(flash, name, None)) is not None:
            m.submodules[f"flash_{name}"] = buffer = io.Buffer("i" if name == "cipo" else "o", pin)
            if name == "cipo":
                ports["i_flash_cipo"] = buffer.i
            elif name in ("wp", "hold"):
                m.d.comb += buffer.o.eq(0)
            else:
                ports[f"o_flash_{name}"] = buffer.o
    return ports


def _free_led(platform: Platform) -> io.PortLike | None:
    """The first plain LED, or else the green of a coloured one."""
    for kind in _LED_RESOURCES:
        for name, number in sorted(platform.resources):
            if name == kind:
                with suppress(ResourceError):  # Its pin may be the UART's as well.
                    port = platform.request(name, number, dir="-")
                    if isinstance(port := getattr(port, "g", port), io.PortLike):
                        return port[0]
    return None
