"""The hardware behind the register map, which is the same on every bus."""

from amaranth.hdl import Cat, Const, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from ..lib.helpers import add_module, delayed, index_bits, named, select
from .registers import (
    IDENTITY,
    READABLE,
    STICKY,
    WORD_BITS,
    ControlBit,
    Register,
    RegisterMap,
    StatusBit,
)

_INTERRUPT_BITS = 8


class RegisterFile(wiring.Component):
    """The registers through which a CPU feeds the core. An access never waits.

    One register holds each beat or image byte until the core takes it. A write acts within two
    clocks, and the next access must wait for that.

    Ports
    -----
    write, write_address, write_data, is_whole
        Write a word in this clock. Addresses count words. A write that is not whole is a fault.
    read, read_address, read_data
        `read_data` has the word from the next clock on, until the next read.
    is_ahead
        This read is only a guess at what will be asked for, and so cannot be a fault.
    resetting
        The core and these registers are to be reset.
    i, o, load, loaded, loading, dropped
        To the core's ports of those names.
    """

    def __init__(self, core: Core, registers: RegisterMap, address_bits: int) -> None:
        self._core, self._map = core, registers
        self._beat_bits = len(core.i.payload.data)
        self._held_bits = max(self._beat_bits, 8 * registers.is_loadable)
        ports = {
            "write": In(1),
            "write_address": In(address_bits),
            "write_data": In(max(self._held_bits, _INTERRUPT_BITS)),
            "is_whole": In(1),
            "read": In(1),
            "read_address": In(address_bits),
            "is_ahead": In(1),
            "read_data": Out(WORD_BITS),
            "irq": Out(1),
            "resetting": Out(1),
            "i": Out(stream.Signature(self._beat_bits + 1 + core.user_bits)),
            "o": In(stream.Signature(core.gives.bits + 1)),
        }
        if registers.is_loadable:
            ports |= {"load": Out(stream.Signature(9)), "loaded": In(1), "loading": In(1)}
        super().__init__(ports | dict.fromkeys(core.flags, In(1)))

    def add_with_core(self, m: Module, platform: object, reset: Value) -> None:
        """Put these registers and their core into `m`, whose domain `sync` they reset."""
        core = self._core
        core.add_to(m, platform)
        add_module(m, platform, "registers", self)
        beat, bits = self.i.payload, self._beat_bits
        m.d.comb += [
            ResetSignal().eq(reset | self.resetting),
            core.i.put(beat, beat[bits], beat[bits + 1 :]),
            core.i.valid.eq(self.i.valid),
            self.i.ready.eq(core.i.ready),
            self.o.payload.eq(Cat(core.o.payload.data, core.o.payload.last)),
            self.o.valid.eq(core.o.valid),
            core.o.ready.eq(self.o.ready),
            *(getattr(self, name).eq(flag) for name, flag in core.flags.items()),
        ]
        if load := core.load:
            m.d.comb += [
                load.image.put(self.load.payload, self.load.payload[8]),
                load.image.valid.eq(self.load.valid),
                self.load.ready.eq(load.image.ready),
                self.loaded.eq(load.loaded),
                self.loading.eq(load.loading),
            ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        status = {bit: Signal(name=f"status_{bit.name}".lower()) for bit in self._map.status_bits}
        enables = {bit: Signal(name=f"enable_{bit.name}".lower()) for bit in status}
        del enables[StatusBit.LAST]
        writing = named(m, self.write & self.is_whole, "writing")

        def writes(*registers: Register) -> Value:
            return writing & _is_at(self.write_address, *registers)

        def commands(bit: ControlBit) -> Value:
            return writes(Register.CONTROL) & self.write_data[_place(bit)]

        with m.If(writes(Register.INTERRUPT)):
            m.d.sync += [each.eq(self.write_data[_place(bit)]) for bit, each in enables.items()]
        m.d.sync += [
            self.irq.eq(Cat(status[bit] & each for bit, each in enables.items()).any()),
            self.o.ready.eq(commands(ControlBit.NEXT) & self.o.valid),
            self.resetting.eq(commands(ControlBit.RESET)),
        ]
        m.d.comb += [
            status[StatusBit.RESULT].eq(self.o.valid),
            status[StatusBit.LAST].eq(self.o.valid & self.o.payload[-1]),
        ]
        if self._map.is_learning:
            m.d.comb += status[StatusBit.DROPPED].eq(self.dropped)

        user = Signal(self._core.user_bits, name="operation")
        if self._map.is_learning:
            # The core looks at it for as long as a beat waits.
            with m.If(writes(Register.OPERATION) & status[StatusBit.READY]):
                m.d.sync += user.eq(self.write_data)
        beat = named(m, writes(Register.INPUT, Register.INPUT_LAST), "writes_beat")
        octet = writes(Register.LOAD, Register.LOAD_LAST) & self._map.is_loadable
        needs_room = beat | octet | writes(Register.OPERATION) & self._map.is_learning
        has_network, network_hash = self._hold(m, status, beat, octet, user)

        in_result = self._read(m, status, enables, network_hash)
        asking = self.read & ~self.is_ahead
        is_readable = in_result | _is_at(self.read_address, *READABLE)
        faults = {
            StatusBit.REFUSED: needs_room & ~status[StatusBit.READY] | beat & ~has_network,
            StatusBit.EMPTY: (asking & in_result | commands(ControlBit.NEXT)) & ~self.o.valid,
            StatusBit.BAD_ACCESS: asking & ~is_readable | self.write & ~writes(*self._map.writable),
        }
        clearing = named(m, commands(ControlBit.CLEAR), "clearing")
        m.d.sync += [status[bit].eq(faults[bit] | status[bit] & ~clearing) for bit in STICKY]
        return m

    def _hold(
        self, m: Module, status: dict[StatusBit, Signal], beat: Value, octet: Value, user: Value
    ) -> tuple[Value, Value]:
        """Offer what is written to the core. Returns whether it has a network, and its hash."""
        held = Signal(self._held_bits, reset_less=True)
        last = Signal(reset_less=True)
        has_room, has_network = status[StatusBit.READY], Const(1)
        network_hash = Const(self._map.network_hash, WORD_BITS)
        with m.If(has_room):
            m.d.sync += [held.eq(self.write_data), last.eq(self.write_address[0])]
        m.d.comb += [
            has_room.eq(~self.i.valid),
            self.i.payload.eq(Cat(held[: self._beat_bits], last, user)),
        ]
        if self._map.is_loadable:
            has_network = self.loaded
            # An image ends with its hash, which outlasts a reset as the network does.
            network_hash = Signal(WORD_BITS, init=self._map.network_hash, reset_less=True)
            with m.If(self.load.valid & self.load.ready):
                m.d.sync += network_hash.eq(Cat(network_hash[8:], held[:8]))
            m.d.sync += self.load.valid.eq(Mux(has_room, octet, self.load.valid & ~self.load.ready))
            m.d.comb += [
                has_room.eq(~self.i.valid & ~self.load.valid),
                self.load.payload.eq(Cat(held[:8], last)),
                status[StatusBit.LOADING].eq(self.load.valid | self.loading),
                status[StatusBit.BAD_IMAGE].eq(~self.loaded & ~status[StatusBit.LOADING]),
            ]
        m.d.sync += self.i.valid.eq(Mux(has_room, beat & has_network, self.i.valid & ~self.i.ready))
        return has_network, network_hash

    def _read(
        self,
        m: Module,
        status: dict[StatusBit, Signal],
        enables: dict[StatusBit, Signal],
        network_hash: Value,
    ) -> Value:
        """Answer reads. Returns whether the address lies in the result."""
        address, first = self.read_address, Register.RESULT.word
        in_result = named(m, (address >= first) & (address < self._map.words), "in_result")
        result = Cat(self.o.payload[:-1], Const(0, -self._core.gives.bits % WORD_BITS))
        if self._map.result_words > 1:
            place = (address - first)[: index_bits(self._map.result_words)]
            result = select(named(m, result, "result"), WORD_BITS, named(m, place, "place"))
        values = {
            Register.ID: Const(IDENTITY),
            Register.INTERFACE: Const(self._map.interface),
            Register.HASH: network_hash,
            Register.STATUS: Cat(status.get(bit, 0) for bit in StatusBit),
            Register.INTERRUPT: Cat(enables.get(bit, 0) for bit in StatusBit),
        }
        # The fewest address bits choose the word, and all of them decide whether there is one.
        own = Cat(Cat(each, Const(0, WORD_BITS))[:WORD_BITS] for each in values.values())
        own = select(named(m, own, "own_words"), WORD_BITS, address[: index_bits(len(values))])
        is_high = address[index_bits(first) : index_bits(self._map.words)].any()
        exists = named(m, in_result & self.o.valid | _is_at(address, *values), "exists")
        word = Mux(exists, Mux(is_high, result, own), 0)
        m.d.comb += self.read_data.eq(delayed(m, word, self.read, "word"))
        return in_result


def _is_at(address: Value, *registers: Register) -> Value:
    return address.matches(*(each.word for each in registers))


def _place(bit: StatusBit | ControlBit) -> int:
    return bit.bit_length() - 1
