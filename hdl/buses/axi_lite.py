# amaranth: UnusedElaboratable=no
"""The register map on AXI4-Lite. docs/buses.md describes the ports."""

from amaranth.hdl import Module, Signal
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from .accesses import RegisterRule
from .register_bus import RegisterBus, RegisterTop
from .register_driver import WordDriver
from .registers import WORD_BITS, Register, RegisterMap
from .traffic import PortRule

_OKAY = 0
_HANDSHAKES = "awready", "wready", "arready", "bvalid", "rvalid"
_Request = tuple[int, int, int]  # A word's address, its value and its strobes.
_HARMLESS = (Register.ID.word, 0, 0xF), (Register.CONTROL.word, 0, 0xF)  # To read, and to write.
_PRESSED = 1 << 9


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


class _AxiLiteDriver(WordDriver):
    """The twin of the macro `accesses` in axi_lite.jinja."""

    prefix = "s_axi_"

    async def _idle(self, is_reset: bool = False) -> None:
        shown = self._offer(set(), False, (0, 0, 0), is_reset)
        self._insist(not shown & {"b", "r"}, RegisterRule.UNASKED)
        await self._edges()

    async def _access(self, word: int, value: int, strobes: int, is_write: bool) -> int:
        """Some accesses have delays, and some of those a harmless one pressing in behind them."""
        roll = self._roll()
        roll = 0 if roll % 4 else roll
        answer = await self._transfer((word, value, strobes), is_write, roll)
        if roll & _PRESSED:
            await self._transfer(_HARMLESS[is_write], is_write, 0)
        return answer

    async def _transfer(self, request: _Request, is_write: bool, roll: int) -> int:
        """The address and the word come in either order, and the response may be kept waiting."""
        delays = {"aw": roll >> 2 & 3, "w": roll >> 4 & 3} if is_write else {"ar": roll >> 2 & 3}
        unsent, (own, other) = set(delays), "br" if is_write else "rb"
        waited, answer, is_ready = 0, None, False
        while answer is None or not is_ready:
            valid = {channel for channel in unsent if waited >= delays[channel]}
            is_ready = waited >= roll >> 6 & 7
            if roll & _PRESSED and not unsent:
                shown = self._offer(set(delays), is_ready, _HARMLESS[is_write])
                self._insist(shown.isdisjoint(delays), RegisterRule.RESPONSE)
            else:
                shown = self._offer(valid, is_ready, request)
            self._insist(other not in shown and not (unsent and own in shown), RegisterRule.UNASKED)
            now = (0 if is_write else self._ports.get("rdata")) if own in shown else None
            self._insist(answer in (None, now), RegisterRule.RESPONSE)
            self._insist(own in shown or waited < max(delays.values()) + 2, RegisterRule.ENDS)
            self._insist(
                now is None or self._ports.get(f"{own}resp") == _OKAY, RegisterRule.UNASKED
            )
            unsent, waited, answer = unsent - (valid & shown), waited + 1, now
            await self._edges()
        return answer

    def _offer(
        self, valid: set[str], ready: bool, request: _Request, reset: bool = False
    ) -> set[str]:
        """Returns the channels whose output is 1. One that is idle has its payload inverted."""
        word, value, strobes = request
        before = list(map(self._ports.get, _HANDSHAKES))
        payloads = {"aw": {"addr": 4 * word}, "w": {"data": value, "strb": strobes}}
        inputs = {"aresetn": int(not reset), "bready": ready, "rready": ready}
        for channel, fields in (payloads | {"ar": payloads["aw"]}).items():
            inputs[f"{channel}valid"] = is_valid = channel in valid
            inputs |= {channel + name: each if is_valid else ~each for name, each in fields.items()}
        if self._ports.set(**inputs):
            self._insist(before == list(map(self._ports.get, _HANDSHAKES)), PortRule.REGISTERED)
        return {name[:-5] for name, level in zip(_HANDSHAKES, before, strict=True) if level}


class AxiLite(RegisterBus):
    own_template, clock, word_clocks = "axi_lite.jinja", "aclk", 4
    write_pace = poll_pace = 3
    top_type, driver_type = _AxiLiteTop, _AxiLiteDriver
