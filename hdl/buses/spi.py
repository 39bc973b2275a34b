# amaranth: UnusedElaboratable=no
"""The register map on SPI in mode 0. docs/buses.md describes the ports and the frames."""

from amaranth.hdl import Cat, ClockDomain, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from ..lib.helpers import add_module, index_bits, named, select
from .register_bus import RegisterBus, RegisterTop
from .registers import RegisterMap

WRITE_FLAG = 0x80
"""In a frame's first byte, beside the register's word address."""
_COMMAND_BITS = 7


class _Shifter(wiring.Component):
    """Shifts SPI's bits on its own clock, and hands each whole byte over to the core's clock.

    Only `toggle` is synchronised. `octet` and `is_first` hold still for eight periods of SCK after
    it, and `reply` is taken as the following byte ends. So SCK may be as fast as the core's clock.

    Ports
    -----
    arrived, octet, is_first
        For one clock: a byte has come, and whether it opens a frame.
    reply
        What to send during the byte after the next.
    """

    def __init__(self) -> None:
        wires = {"sck": In(1), "cs_n": In(1), "mosi": In(1), "miso": Out(1)}
        octets = {"arrived": Out(1), "octet": Out(8), "is_first": Out(1), "reply": In(8)}
        super().__init__(wires | octets)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # SCK stands still between frames, so only an asynchronous reset can end one.
        m.domains.frame = frame = ClockDomain(async_reset=True, local=True)
        m.domains.rising = rising = ClockDomain(reset_less=True, local=True)
        m.domains.falling = falling = ClockDomain(clk_edge="neg", reset_less=True, local=True)
        m.d.comb += [each.clk.eq(self.sck) for each in (frame, rising, falling)]
        m.d.comb += frame.rst.eq(self.cs_n)

        count, is_later, toggle = Signal(3), Signal(), Signal()
        shifted = Signal(8)  # The reply leaves at the top, as the bits come in at the bottom.
        ends = named(m, count.all(), "ends_byte")
        m.d.frame += [count.eq(count + 1), is_later.eq(is_later | ends)]
        m.d.rising += shifted.eq(Mux(ends, self.reply, Cat(self.mosi, shifted)))
        m.d.falling += self.miso.eq(shifted[-1])
        with m.If(ends):
            m.d.rising += [
                self.octet.eq(Cat(self.mosi, shifted)),
                self.is_first.eq(~is_later),
                toggle.eq(~toggle),
            ]
        seen = Signal(3, reset_less=True, attrs={"ASYNC_REG": "TRUE"})
        m.d.sync += seen.eq(Cat(toggle, seen))
        m.d.comb += self.arrived.eq(seen[1] ^ seen[2])
        return m


class _SpiTop(RegisterTop):
    """The core and its registers, as an SPI peripheral in mode 0."""

    def __init__(self, core: Core, registers: RegisterMap) -> None:
        ports = {
            "aclk": In(1),
            "aresetn": In(1),
            "spi_sck": In(1),
            "spi_cs_n": In(1),
            "spi_mosi": In(1),
            "spi_miso": Out(1),
            "spi_miso_oe": Out(1),
        }
        super().__init__(core, registers, ports, max(_COMMAND_BITS, index_bits(registers.words)))

    def elaborate(self, platform: object) -> Module:
        m, file = self._module(platform, self.aclk, ~self.aresetn), self._file
        shifter = add_module(m, platform, "shifter", _Shifter())
        address = Signal.like(file.read_address, name="address", reset_less=True)
        place = Signal(2, reset_less=True)  # Of the reply's byte in its word.
        is_write, is_read = Signal(name="is_write"), Signal(name="is_read")
        fetching, is_ahead = Signal(name="fetching"), Signal(name="is_ahead", reset_less=True)
        m.d.bus += fetching.eq(0)
        with m.If(shifter.arrived & shifter.is_first):
            writes = shifter.octet[_COMMAND_BITS]
            m.d.bus += [is_write.eq(writes), is_read.eq(~writes), fetching.eq(~writes)]
            m.d.bus += [address.eq(shifter.octet[:_COMMAND_BITS]), place.eq(0), is_ahead.eq(0)]
        with m.Elif(shifter.arrived & is_read):
            m.d.bus += Cat(place, address).eq(Cat(place, address) + 1)
            m.d.bus += [fetching.eq(place.all()), is_ahead.eq(1)]
        m.d.comb += [
            shifter.sck.eq(self.spi_sck),
            shifter.cs_n.eq(self.spi_cs_n),
            shifter.mosi.eq(self.spi_mosi),
            shifter.reply.eq(select(file.read_data, 8, place)),
            self.spi_miso.eq(shifter.miso),
            self.spi_miso_oe.eq(~self.spi_cs_n),
            file.write.eq(shifter.arrived & ~shifter.is_first & is_write),
            file.write_address.eq(address),
            file.write_data.eq(shifter.octet),
            file.is_whole.eq(1),
            file.read.eq(fetching),
            file.read_address.eq(address),
            file.is_ahead.eq(is_ahead),
        ]
        return m


class Spi(RegisterBus):
    template, clock, top_type = "spi.jinja", "aclk", _SpiTop
