# amaranth: UnusedElaboratable=no
"""The register map on AXI4-Lite. docs/buses.md describes the ports."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from .register_bus import RegisterBus, RegisterTop
from .registers import WORD_BITS, RegisterMap

_OKAY = 0


class _AxiLiteTop(RegisterTop):
    """The core and its registers, as an AXI4-Lite slave that takes one read and write at a time."""

    def __init__(self, core: Core, registers: RegisterMap) -> None:
        address = {"addr": In(registers.address_bits), "prot": In(3)}
        offered, given = {"valid": In(1), "ready": Out(1)}, {"valid": Out(1), "ready": In(1)}
        channels = {
            "aw": address | offered,
            "w": {"data": In(WORD_BITS), "strb": In(WORD_BITS // 8)} | offered,
            "b": {"resp": Out(2)} | given,
            "ar": address | offered,
            "r": {"data": Out(WORD_BITS), "resp": Out(2)} | given,
        }
        ports = {"aclk": In(1), "aresetn": In(1)}
        for channel, members in channels.items():
            ports |= {f"s_axi_{channel}{name}": member for name, member in members.items()}
        super().__init__(core, registers, ports, registers.address_bits - 2)

    def elaborate(self, platform: object) -> Module:
        m, file = self._module(platform, self.aclk, ~self.aresetn), self._file
        # A master holds what it offers, so each ready can follow its valid by a clock.
        writing, reading = Signal(name="writing"), Signal(name="reading")
        m.d.bus += [
            writing.eq(self.s_axi_awvalid & self.s_axi_wvalid & ~writing & ~self.s_axi_bvalid),
            self.s_axi_bvalid.eq(writing | self.s_axi_bvalid & ~self.s_axi_bready),
            reading.eq(self.s_axi_arvalid & ~reading & ~self.s_axi_rvalid),
            self.s_axi_rvalid.eq(reading | self.s_axi_rvalid & ~self.s_axi_rready),
        ]
        m.d.comb += [
            self.s_axi_awready.eq(writing),
            self.s_axi_wready.eq(writing),
            self.s_axi_bresp.eq(_OKAY),
            file.write.eq(writing),
            file.write_address.eq(self.s_axi_awaddr[2:]),
            file.write_data.eq(self.s_axi_wdata),
            file.is_whole.eq(self.s_axi_wstrb.all()),
            self.s_axi_arready.eq(reading),
            self.s_axi_rresp.eq(_OKAY),
            self.s_axi_rdata.eq(file.read_data),
            file.read.eq(reading),
            file.read_address.eq(self.s_axi_araddr[2:]),
            file.is_ahead.eq(0),
        ]
        return m


class AxiLite(RegisterBus):
    template, clock, top_type = "axi_lite.jinja", "aclk", _AxiLiteTop
