"""A UART of 8 data bits, no parity and one stop bit."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...sim.errors import InputError, argument, check_integer
from ..protocol import BITS_PER_BYTE

FEWEST_CLOCKS_PER_BIT = 4
# The receiver samples the stop bit after 9.5 bits. This leaves the host as much error again.
_TOLERANCE = 0.02
_USUAL_RATES = (
    *(9600, 19_200, 38_400, 57_600, 115_200, 230_400, 460_800, 921_600),
    *(500_000, 1_000_000, 1_500_000, 2_000_000, 3_000_000),
)


def check_baud(baud: object) -> int:
    return check_integer(argument("baud"), baud, 300, 100_000_000)


def clocks_per_bit(clock_hz: float, baud: int) -> int:
    """Refuses a rate that the clock cannot make to within 2%."""

    def divisor(rate: int) -> int | None:
        clocks = round(clock_hz / rate)
        is_near = abs(clock_hz - clocks * rate) <= _TOLERANCE * clocks * rate
        return clocks if is_near and clocks >= FEWEST_CLOCKS_PER_BIT else None

    if clocks := divisor(check_baud(baud)):
        return clocks
    fastest = int(clock_hz // FEWEST_CLOCKS_PER_BIT)
    nearest = min(filter(divisor, _USUAL_RATES), key=lambda rate: abs(rate - baud), default=fastest)
    raise InputError(
        f"a clock of {clock_hz / 1e6:g} MHz cannot make {baud} baud to within "
        f"{_TOLERANCE:.0%} at {FEWEST_CLOCKS_PER_BIT} or more clocks a bit; "
        f"use {argument('baud', nearest)}"
    )


class Receiver(wiring.Component):
    """Drops a byte that has no stop bit, or that arrives while the one before is still offered."""

    def __init__(self, clocks: int) -> None:
        self._clocks = clocks
        super().__init__({"rx": In(1, init=1), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # Two flip-flops synchronize the line, and a third shows its edges.
        samples = Signal(3, reset_less=True)
        line, falls = samples[1], samples[2] & ~samples[1]
        timer = Signal(range(self._clocks), reset_less=True)
        # Starts as all ones. It is full once the start bit has reached its end.
        shifter = Signal(9, reset_less=True)
        busy = Signal()
        started = Signal(reset_less=True)

        m.d.sync += [samples.eq(Cat(self.rx, samples)), timer.eq(timer - 1)]
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(~busy):
            m.d.sync += [busy.eq(falls), started.eq(0), shifter.eq(-1)]
            m.d.sync += timer.eq((self._clocks - 1) // 2 - 1)
        with m.Elif(timer == 0):
            m.d.sync += [timer.eq(self._clocks - 1), started.eq(1)]
            m.d.sync += shifter.eq(Cat(shifter[1:], line))
            with m.If(~shifter[0] | ~started & line):  # The stop bit, or a glitch for a start bit.
                m.d.sync += busy.eq(0)
            with m.If(~shifter[0] & line & ~self.o.valid):
                m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(shifter[1:])]
        return m


class Transmitter(wiring.Component):
    """Sends bytes back to back, taking each as its start bit begins."""

    def __init__(self, clocks: int) -> None:
        self._clocks = clocks
        super().__init__({"i": In(stream.Signature(8)), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        timer = Signal(range(self._clocks), reset_less=True)
        # The stop bit marks the end: when the register is empty, it has gone out.
        shifter = Signal(BITS_PER_BYTE - 1)
        m.d.sync += timer.eq(timer - 1)
        with m.If(timer == 0):
            m.d.sync += timer.eq(self._clocks - 1)
            with m.If(shifter != 0):
                m.d.sync += Cat(self.tx, shifter).eq(shifter)
            with m.Else():
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += [self.tx.eq(0), shifter.eq(Cat(self.i.payload, 1))]
        return m
