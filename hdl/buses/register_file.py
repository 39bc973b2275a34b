"""The hardware behind the register map, which is the same on every bus."""

from amaranth.hdl import Cat, Const, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.core import Core
from ..lib.helpers import add_module, delayed, named, select
from ..lib.sizes import index_bits
from .registers import (
    IDENTITY,
    READABLE,
    STICKY,
    WORD_BITS,
    ControlBit,
    Register,
    RegisterMap,
    StatusBit,
    bit_place,
)


class RegisterFile(wiring.Component):
    """The registers through which a CPU feeds the core. An access never waits.

    A beat or a byte that the core cannot take at once is held here. A write acts within two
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
        ports = {
            "write": In(1),
            "write_address": In(address_bits),
            "write_data": In(max(self._beat_bits, 8)),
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
            return writes(Register.CONTROL) & self.write_data[bit_place(bit)]

        with m.If(writes(Register.INTERRUPT)):
            m.d.sync += [each.eq(self.write_data[bit_place(bit)]) for bit, each in enables.items()]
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

        user, has_room = Signal(self._core.user_bits, name="operation"), status[StatusBit.READY]
        beat = needs_room = named(m, writes(Register.INPUT, Register.INPUT_LAST), "writes_beat")
        has_network, is_free = Const(1), Const(1)
        network_hash = Const(self._map.network_hash, WORD_BITS)
        if self._map.is_learning:
            needs_room |= writes(Register.OPERATION)  # The core reads it while a beat waits.
            with m.If(writes(Register.OPERATION) & has_room):
                m.d.sync += user.eq(self.write_data)
        if self._map.is_loadable:
            needs_room |= (octet := writes(Register.LOAD, Register.LOAD_LAST))
            has_network, network_hash = self._offer_bytes(m, status, octet & has_room)
            is_free = ~self.load.valid
        takes_beat = self._offer_beats(m, beat & has_network, user)
        m.d.comb += has_room.eq(is_free & (takes_beat | ~has_network))

        in_result = self._read(m, status, network_hash)
        asking = self.read & ~self.is_ahead
        is_readable = in_result | _is_at(self.read_address, *READABLE)
        faults = {
            StatusBit.REFUSED: needs_room & ~has_room | beat & ~has_network,
            StatusBit.EMPTY: (asking & in_result | commands(ControlBit.NEXT)) & ~self.o.valid,
            StatusBit.BAD_ACCESS: asking & ~is_readable | self.write & ~writes(*self._map.writable),
        }
        clearing = named(m, commands(ControlBit.CLEAR), "clearing")
        m.d.sync += [status[bit].eq(faults[bit] | status[bit] & ~clearing) for bit in STICKY]
        return m

    def _offer_beats(self, m: Module, writes: Value, user: Value) -> Value:
        """Pass a written beat on to the core. Returns whether there is room for one."""
        beat = Cat(self.write_data[: self._beat_bits], self.write_address[0])
        if self._core.is_eager:
            m.d.comb += [self.i.valid.eq(writes), self.i.payload.eq(Cat(beat, user))]
            return self.i.ready
        m.d.sync += self.i.valid.eq(Mux(self.i.valid, ~self.i.ready, writes))
        m.d.comb += self.i.payload.eq(Cat(delayed(m, beat, ~self.i.valid, "beat"), user))
        return ~self.i.valid

    def _offer_bytes(
        self, m: Module, status: dict[StatusBit, Signal], writes: Value
    ) -> tuple[Value, Value]:
        """Pass an image on to the core. Returns whether that has a network, and its hash."""
        writes = named(m, writes, "writes_byte")
        # An image ends with its hash, so one register holds both that and the byte on offer. It
        # outlasts a reset, as the network does.
        recent = Signal(WORD_BITS, init=self._map.network_hash, reset_less=True)
        with m.If(writes):
            m.d.sync += recent.eq(Cat(recent[8:], self.write_data[:8]))
        last = delayed(m, self.write_address[0], writes, "is_last_byte")
        # If a reset drops a first byte, the core has not noticed, but the hash is spoilt.
        is_untaken = Signal(reset_less=True)
        m.d.sync += [
            self.load.valid.eq(writes | self.load.valid & ~self.load.ready),
            is_untaken.eq(writes | is_untaken & ~(self.load.valid & self.load.ready)),
        ]
        has_network = named(m, self.loaded & ~is_untaken, "has_network")
        m.d.comb += [
            self.load.payload.eq(Cat(recent[-8:], last)),
            status[StatusBit.LOADING].eq(self.load.valid | self.loading),
            status[StatusBit.BAD_IMAGE].eq(~has_network & ~status[StatusBit.LOADING]),
        ]
        return has_network, recent

    def _read(self, m: Module, status: dict[StatusBit, Signal], network_hash: Value) -> Value:
        """Answer reads. Returns whether the address lies in the result."""
        address, first = self.read_address, Register.RESULT.word
        in_result = named(m, (address >= first) & (address < self._map.words), "in_result")
        result = self.o.payload[:-1]
        if self._map.result_words > 1:
            place = named(m, (address - first)[: index_bits(self._map.result_words)], "place")
            words = named(m, Cat(result, Const(0, -len(result) % WORD_BITS)), "result_words")
            result = select(words, WORD_BITS, place)
        names = Cat(Const(IDENTITY, WORD_BITS), Const(self._map.interface, WORD_BITS), network_hash)
        name = named(m, select(names, WORD_BITS, address[:2]), "name")
        is_name = _is_at(address, Register.ID, Register.INTERFACE, Register.HASH)
        state = Cat(status.get(bit, 0) for bit in StatusBit)
        narrow = Mux(_is_at(address, Register.STATUS), state, 0)
        narrow |= Mux(in_result & self.o.valid, result, 0)
        # Apart from the narrow registers, a bit gets its 0 from its flip-flop's reset, not a LUT.
        parts = {"low": (name[: len(narrow)], narrow), "high": (name[len(narrow) :], 0)}
        word = (delayed(m, Mux(is_name, *v), self.read, k) for k, v in parts.items() if len(v[0]))
        m.d.comb += self.read_data.eq(Cat(word))
        return in_result


def _is_at(address: Value, *registers: Register) -> Value:
    return address.matches(*(each.word for each in registers))
