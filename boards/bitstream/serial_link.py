"""A core behind the serial link, on a board's UART and LED."""

from contextlib import suppress
from functools import partial
from math import ceil, log2

from amaranth.build import Platform, ResourceError
from amaranth.hdl import ClockSignal, Module, Signal, Value
from amaranth.lib import io

from ...hdl.lib.sizes import ceil_div
from ...sim.errors import InputError, argument, warn_caller
from ..link.top import board_verilog
from ..link.uart import FEWEST_CLOCKS_PER_BIT, clocks_per_bit
from ..protocol import BITS_PER_BYTE, request_bytes
from .bridges import find_bridge
from .candidate import CandidateCore, Linked
from .platforms import FLASH, BoardInfo, find_flash, find_uart
from .project import Top

_LED_RESOURCES = ("led", "rgb_led")
_MOST_BLINKS = 6  # A second.


class SerialLink:
    """Refuses a baud rate that the clock cannot make, and warns of one that the bridge cannot."""

    def __init__(self, platform: Platform, board: BoardInfo, clock_mhz: float, baud: int) -> None:
        self._mhz, self._baud = clock_mhz, baud
        self._clocks_per_bit = clocks_per_bit(clock_mhz * 1e6, baud)
        self._bridge = bridge = find_bridge(platform)
        if bridge and not bridge.makes(baud):
            fastest = self._fastest(FEWEST_CLOCKS_PER_BIT)
            warn_caller(
                f"the {bridge.name} of {board.name} cannot make {baud} baud, only "
                f"{bridge.most_baud} and certain fractions of that; use "
                + (argument("baud", fastest) if fastest else "another rate")
            )

    def suits(self, mhz: float) -> bool:
        """Whether the link would also work at another clock."""
        return _clocks(mhz, self._baud) > 0

    def attach(self, core: CandidateCore) -> Linked:
        top = core.board_top(self._clocks_per_bit)
        # The gap leaves time for the core and for the response, so the requests set the pace.
        request = request_bytes(ceil_div(top.description.takes.bits, 8)) + top.description.gap
        facts = {
            "baud": self._baud,
            "fastest_baud": self._fastest(top.fewest_clocks),
            "link_vectors_per_second": self._baud / (BITS_PER_BYTE * request),
        }
        mhz = self._mhz
        return Linked(
            facts, lambda limit: serial_top(board_verilog(top, limit), mhz, top.boot_image)
        )

    def _fastest(self, fewest_clocks: int) -> int | None:
        rates = self._bridge.rates() if self._bridge else ()
        return next((rate for rate in rates if _clocks(self._mhz, rate) >= fewest_clocks), None)


def _clocks(mhz: float, baud: int) -> int:
    """The clocks of a bit, or 0 if the clock cannot make that rate."""
    with suppress(InputError):
        return clocks_per_bit(mhz * 1e6, baud)
    return 0


def serial_top(verilog: str, clock_mhz: float, image: bytes = b"") -> Top:
    """`verilog` is what `board_verilog` gives."""
    return Top(verilog, partial(_ports, mhz=clock_mhz, boots=bool(image)), image)


def _ports(
    m: Module, platform: Platform, reset: Value, *, mhz: float, boots: bool
) -> dict[str, Value]:
    uart = platform.request("uart", find_uart(platform), dir="-")
    m.submodules.rx = rx = io.Buffer("i", uart.rx)
    m.submodules.tx = tx = io.Buffer("o", uart.tx)
    flash = _flash_ports(m, platform) if boots else {}
    verdict = Signal()
    if (pin := _free_led(platform)) is not None:
        m.submodules.led = led = io.Buffer("o", pin)
        m.d.comb += led.o.eq(blinking(m, verdict, mhz))
    ports = {"i_clk": ClockSignal(), "i_rst": reset, "i_rx": rx.i, "o_tx": tx.o, "o_led": verdict}
    return ports | flash


def blinking(m: Module, verdict: Value, mhz: float) -> Value:
    """A pass blinks and a failure is steady, since a platform may have its LED's polarity wrong.

    The counter's few cells come out of the room that the choice of a core leaves for routing.
    """
    counter = Signal(max(1, ceil(log2(mhz * 1e6 / _MOST_BLINKS))), reset_less=True)
    with m.If(verdict):
        m.d.sync += counter.eq(counter + 1)
    return counter[-1]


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
