# amaranth: UnusedElaboratable=no
"""Joins the Verilog of the board top to a platform's clock, UART and LED."""

from contextlib import suppress

from amaranth.build import Platform, ResourceError
from amaranth.hdl import ClockSignal, Elaboratable, Instance, Module, ResetSignal, Signal, Value
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer
from amaranth.vendor import LatticePlatform

from ..link.top import MODULE
from .platforms import find_uart

_LED_RESOURCES = ("led", "rgb_led")


class PinnedTop(Elaboratable):
    """`verilog` goes into the project as it is, so a board runs the text that is simulated."""

    def __init__(self, verilog: str) -> None:
        self._verilog = verilog

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        platform.add_file(f"{MODULE}.v", self._verilog)
        uart = platform.request("uart", find_uart(platform), dir="-")
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.submodules.tx = tx = io.Buffer("o", uart.tx)
        verdict = Signal()
        if (pin := _free_led(platform)) is not None:
            m.submodules.led = led = io.Buffer("o", pin)
            m.d.comb += led.o.eq(verdict)
        m.submodules.board = Instance(
            MODULE,
            i_clk=ClockSignal(),
            i_rst=_reset(m, platform),
            i_rx=rx.i,
            o_tx=tx.o,
            o_led=verdict,
        )
        return m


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


def _reset(m: Module, platform: Platform) -> Value:
    """On Lattice chips, take the reset button away from the global reset.

    That would clear every flip-flop but no RAM, so a loadable core would keep the weights that it
    was sent and report the hash of those that it was built with.
    """
    is_global = type(platform).create_missing_domain is LatticePlatform.create_missing_domain
    if not is_global or platform.default_rst is None:
        return ResetSignal(allow_reset_less=True)
    m.submodules.button = button = io.Buffer("i", platform.request(platform.default_rst, dir="-"))
    platform.default_rst = None
    pressed = Signal()
    m.submodules.button_sync = FFSynchronizer(button.i, pressed)
    return pressed
