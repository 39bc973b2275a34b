# amaranth: UnusedElaboratable=no
"""The register map on Wishbone B4, with classic cycles. docs/buses.md describes the ports."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from ..lib.helpers import named
from .accesses import RegisterRule
from .register_bus import RegisterBus, RegisterTop
from .register_driver import WordDriver
from .registers import WORD_BITS, RegisterMap


class _WishboneTop(RegisterTop):
    """The core and its registers, as a Wishbone slave that ends every access in two clocks."""

    def __init__(self, core: Core, registers: RegisterMap) -> None:
        address_bits = registers.address_bits - 2
        ports = {
            "wb_clk_i": In(1),
            "wb_rst_i": In(1),
            "wb_adr_i": In(address_bits),
            "wb_dat_i": In(WORD_BITS),
            "wb_dat_o": Out(WORD_BITS),
            "wb_sel_i": In(WORD_BITS // 8),
            "wb_we_i": In(1),
            "wb_cyc_i": In(1),
            "wb_stb_i": In(1),
            "wb_ack_o": Out(1),
        }
        super().__init__(core, registers, ports, address_bits)

    def elaborate(self, platform: object) -> Module:
        m, file = self._module(platform, self.wb_clk_i, self.wb_rst_i), self._file
        selected = named(m, self.wb_cyc_i & self.wb_stb_i, "selected")
        answering = Signal()
        m.d.bus += answering.eq(selected & ~answering)
        m.d.comb += [
            # Some registers outlast a reset, during which a master's outputs may be unknown.
            file.write.eq(selected & ~answering & self.wb_we_i & ~self.wb_rst_i),
            file.write_address.eq(self.wb_adr_i),
            file.write_data.eq(self.wb_dat_i),
            file.is_whole.eq(self.wb_sel_i.all()),
            file.read.eq(selected & ~answering & ~self.wb_we_i),
            file.read_address.eq(self.wb_adr_i),
            file.is_ahead.eq(0),
            self.wb_dat_o.eq(file.read_data),
            self.wb_ack_o.eq(answering & selected),  # A master that gives up gets no answer.
        ]
        return m


class _WishboneDriver(WordDriver):
    """The twin of the macro `accesses` in wishbone.jinja."""

    prefix = "wb_"

    async def _idle(self, is_reset: bool = False) -> None:
        """One of CYC and STB stays 1, as it may while the master talks to another slave."""
        self._ports.set(rst_i=is_reset, cyc_i=self._clock >> 1 & 1, stb_i=~self._clock >> 1 & 1)
        await self._tick(False, RegisterRule.UNASKED)

    async def _access(self, word: int, value: int, strobes: int, is_write: bool) -> int:
        """Some accesses start late, and some writes are given up after their first clock."""
        roll, asked = self._roll(), {"adr_i": word, "dat_i": value, "sel_i": strobes}
        if roll % 8 == 0:
            self._ports.set(**asked, we_i=is_write)
            await self._idle()
        self._ports.set(**asked, we_i=is_write, rst_i=0, cyc_i=1, stb_i=1)
        await self._tick(False, RegisterRule.ENDS)
        answer = self._ports.get("dat_o")
        await (self._idle() if is_write and roll // 8 % 8 == 0 else self._tick(True))
        return answer

    async def _tick(self, is_answered: bool, rule: RegisterRule = RegisterRule.ENDS) -> None:
        self._insist(self._ports.get("ack_o") == is_answered, rule)
        await self._edges()


class Wishbone(RegisterBus):
    own_template, clock, word_clocks = "wishbone.jinja", "wb_clk_i", 2
    write_pace = poll_pace = 2
    top_type, driver_type = _WishboneTop, _WishboneDriver
