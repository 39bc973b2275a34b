# amaranth: UnusedElaboratable=no
"""The register map on SPI in mode 0. docs/buses.md describes the ports and the frames."""

from amaranth.hdl import Cat, ClockDomain, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from ..lib.helpers import add_module, named, select
from ..lib.sizes import index_bits
from .accesses import RegisterRule
from .register_bus import RegisterBus, RegisterTop
from .register_driver import RegisterDriver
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

        count, is_later = Signal(3, name="count"), Signal(name="is_later")
        toggle = Signal()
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


class _SpiDriver(RegisterDriver):
    """The twin of the macro `accesses` in spi.jinja."""

    prefix = "spi_"
    _command: int | None = None  # The first byte of the frame that is open.
    _pace = 1  # The halves of aclk in a half of SCK.
    _stray_bits = 0

    async def _idle(self, is_reset: bool = False) -> None:
        """SCK runs on, as it may while the master talks to another peripheral."""
        await self._end_frame()
        await self._pause(1, cs_n=1, aresetn=not is_reset, sck=self._clock % 16 == 2)
        await self._pause(1, sck=0)

    async def _read(self, word: int, octets: int) -> int:
        await self._start_frame(word)
        replies = [await self._shift(0) for _ in range(1 + octets)]
        return int.from_bytes(replies[1:], "little")

    async def _write(self, word: int, value: int, missing: int = 0) -> None:
        """Writes to one register share a frame."""
        if self._command != word + WRITE_FLAG:
            await self._start_frame(word + WRITE_FLAG)
        await self._shift(value)

    async def _start_frame(self, command: int) -> None:
        """Most frames are as fast as aclk, in either phase. Some end in the middle of a byte."""
        await self._end_frame()
        self._command, roll = command, self._roll()
        self._pace = 1 if roll >> 11 & 15 else 2 + (roll >> 1 & 1)
        self._stray_bits = 0 if roll >> 4 & 15 else roll >> 8 & 7
        await self._pause(roll & 1, cs_n=0, aresetn=1)
        await self._shift(command)

    async def _end_frame(self) -> None:
        if self._command is not None:
            await self._shift(0xFF, self._stray_bits)
            await self._pause(1, sck=0)
            await self._pause(1, cs_n=1)
            self._command = None

    async def _shift(self, octet: int, bits: int = 8) -> int:
        reply = 0
        for place in range(7, 7 - bits, -1):
            await self._pause(self._pace, sck=0, mosi=octet >> place & 1)
            reply |= (bit := self._ports.get("miso")) << place
            await self._pause(self._pace, sck=1)
            self._insist(bit == self._ports.get("miso"), RegisterRule.MISO)
        return reply

    async def _pause(self, halves: int, **inputs: int) -> None:
        self._ports.set(**inputs)
        if halves:
            self._insist(
                self._ports.get("miso_oe") != self._ports.driven["cs_n"], RegisterRule.MISO
            )
        await self._edges(halves)


class Spi(RegisterBus):
    own_template, clock = "spi.jinja", "aclk"
    word_bits, word_clocks, opening_clocks = 8, 9, 16
    # Bytes are 8 clocks apart, less one for the crossing of clocks. A poll takes four bytes.
    write_pace, poll_pace = 7, 32
    top_type, driver_type = _SpiTop, _SpiDriver
    address_bits = _COMMAND_BITS
