# amaranth: UnusedElaboratable=no
"""The register map on Wishbone B4, with classic cycles. docs/buses.md describes the ports."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from ..lib.helpers import named
from .register_bus import RegisterBus, RegisterTop
from .registers import WORD_BITS, RegisterMap


class _WishboneTop(RegisterTop):
    """The core and its registers, as a Wishbone slave that ends every access in two clocks."""

    def __init__(self, core: Core, registers: RegisterMap) -> None:
        word_bits = registers.address_bits - 2
        ports = {
            "wb_clk_i": In(1),
            "wb_rst_i": In(1),
            "wb_adr_i": In(word_bits),
            "wb_dat_i": In(WORD_BITS),
            "wb_dat_o": Out(WORD_BITS),
            "wb_sel_i": In(WORD_BITS // 8),
            "wb_we_i": In(1),
            "wb_cyc_i": In(1),
            "wb_stb_i": In(1),
            "wb_ack_o": Out(1),
        }
        super().__init__(core, registers, ports, word_bits)

    def elaborate(self, platform: object) -> Module:
        m, file = self._module(platform, self.wb_clk_i, self.wb_rst_i), self._file
        selected = named(m, self.wb_cyc_i & self.wb_stb_i, "selected")
        answering = Signal()
        m.d.bus += answering.eq(selected & ~answering)
        m.d.comb += [
            file.write.eq(selected & ~answering & self.wb_we_i),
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


class Wishbone(RegisterBus):
    template, clock, top_type = "wishbone.jinja", "wb_clk_i", _WishboneTop
