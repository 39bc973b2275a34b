"""The board's end of the protocol: it takes requests off the line, and answers them."""

from amaranth.hdl import Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.crc import Processor, catalog
from amaranth.lib.wiring import In, Out

from ...hdl.cores.folded.image import CRC_BYTES
from ...hdl.lib.helpers import concatenate, delayed, named
from ...hdl.lib.sizes import ceil_div
from ..protocol import ESCAPE, ESCAPE_XOR, FLAG, HASH_BYTES, TAG_BYTES, Command


def serial_crc(m: Module, restart: Value) -> Processor:
    """Add zlib's CRC to `m`. Restarting it by reset spares a multiplexer on each of its bits.

    Fed the complement of `crc[0]`, it shifts its value out, lowest bit first.
    """
    processor = catalog.CRC32_ISO_HDLC(data_width=1).create()
    m.submodules.crc = ResetInserter(restart)(processor)
    return processor


JOB = data.StructLayout({"is_sound": 1, "has_result": 1})


class Requests(wiring.Component):
    """Parses requests. A payload goes to the core as it arrives, before its CRC is known.

    Every request that began ends in a `job`, so that the result of a damaged one is thrown away.
    A flag inside a payload becomes its last byte, which puts the core back in step. While
    anything downstream stalls, the receiver drops bytes, and that fails the CRC.

    Parameters
    ----------
    image_bytes
        The length of a load image, or 0 if the core is not loadable.
    first_hash
        None for a learning core. Steps of teaching then take the place of images, and need no
        unlock.

    Ports
    -----
    vector, image : Out(stream.Signature(9))
        Each payload has a byte of `data`, and `last`.
    commit
        With a learning core: the job that is being taken is a sound request to teach.
    tag_bit, tag_step, tag_is_free
        The last request's tag, which each step shifts out, and whether it may be overwritten.
    hash
        Otherwise: the last four bytes loaded. It keeps through a reset, as the core's memories do.
    """

    def __init__(self, vector_bytes: int, image_bytes: int, first_hash: int | None) -> None:
        self._vector_bytes = vector_bytes
        self._image_bytes = image_bytes
        self._first_hash = first_hash
        super().__init__(
            {
                "i": In(stream.Signature(8)),
                "vector": Out(stream.Signature(9)),
                "image": Out(stream.Signature(9)),
                "loaded": In(1),
                "job": Out(stream.Signature(JOB)),
                "tag_bit": Out(1),
                "tag_step": In(1),
                "tag_is_free": In(1),
            }
            | ({"commit": Out(1)} if first_hash is None else {"hash": Out(8 * HASH_BYTES)})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        trailer, is_taught = TAG_BYTES + CRC_BYTES, self._first_hash is None
        load = Command.TEACH if is_taught else Command.LOAD
        count = Signal(range(max(self._vector_bytes, self._image_bytes, trailer)), reset_less=True)
        is_load = Signal(reset_less=True)
        is_unlock = Signal(reset_less=True)
        unlocked = Signal()
        is_whole = Signal(reset_less=True)
        is_damaged = Signal(reset_less=True)
        job = self.job.payload
        may_digest = Signal()
        take = Signal()
        restart = Signal()
        octet, is_flag, digested, bit, stepping = self._read_bytes(m, may_digest, take)
        crc = serial_crc(m, restart)

        has_result = Signal(reset_less=True)
        final = Mux(is_load, max(self._image_bytes - 1, 0), self._vector_bytes - 1)
        # A byte lasts many clocks, so this has time to settle.
        is_final = Signal(reset_less=True)
        m.d.sync += is_final.eq(count == final)
        m.d.comb += [
            self.vector.payload.eq(Cat(octet, is_flag | is_final)),
            self.image.payload.eq(self.vector.payload),
            job.has_result.eq(has_result),
            job.is_sound.eq(is_whole & ~is_damaged),
        ]

        with m.FSM() as fsm:
            with m.State("seek"):
                m.d.comb += [may_digest.eq(1), take.eq(is_flag | digested), restart.eq(1)]
                with m.If(is_flag):
                    m.next = "command"
            with m.State("command"):
                m.d.comb += [may_digest.eq(1), take.eq(is_flag | digested)]
                m.d.sync += [
                    count.eq(0),
                    is_damaged.eq(0),
                    has_result.eq((octet == Command.INFER) & self.loaded),
                    is_load.eq((octet == load) & bool(self._image_bytes)),
                    is_unlock.eq(octet == Command.UNLOCK),
                ]
                with m.If(digested):
                    m.d.sync += unlocked.eq(0)
                    with m.If(
                        (octet == Command.INFER) | (is_load if is_taught else is_load & unlocked)
                    ):
                        m.next = "payload"
                    with m.Elif((octet == Command.IDENTIFY) | is_unlock):
                        m.next = "trailer"
                    with m.Else():
                        m.next = "seek"
            with m.State("payload"):
                offered = is_flag | digested
                passed = offered & Mux(is_load, self.image.ready, self.vector.ready | ~has_result)
                m.d.comb += [
                    may_digest.eq(1),
                    take.eq(passed & ~is_flag),
                    self.vector.valid.eq(offered & has_result),
                    self.image.valid.eq(offered & is_load),
                ]
                with m.If(passed):
                    m.d.sync += count.eq(count + 1)
                    with m.If(is_flag | is_final):
                        m.d.sync += count.eq(0)
                        m.next = "trailer"
            with m.State("trailer"):
                m.d.comb += [may_digest.eq(self.tag_is_free), take.eq(digested)]
                m.d.sync += is_whole.eq(digested)
                with m.If(digested):
                    m.d.sync += count.eq(count + 1)
                with m.If(is_flag | digested & (count[:3] == trailer - 1)):
                    m.next = "hand over"
            with m.State("hand over"):
                m.d.comb += self.job.valid.eq(1)
                m.d.sync += unlocked.eq(is_unlock & job.is_sound)
                with m.If(self.job.ready):
                    m.next = "seek"

        def collected(name: str, width: int, shifts: Value, init: int = 0) -> Signal:
            register = Signal(width, name=name, init=init, reset_less=True)
            with m.If(shifts):
                m.d.sync += register.eq(Cat(register[1:], bit))
            return register

        in_crc = named(m, fsm.ongoing("trailer") & (count[:3] >= TAG_BYTES), "in_crc")
        m.d.comb += [crc.data.eq(bit ^ in_crc), crc.valid.eq(stepping)]
        with m.If(stepping & in_crc & (bit != crc.crc[0])):
            m.d.sync += is_damaged.eq(1)
        tag_shifts = stepping & fsm.ongoing("trailer") & ~in_crc | self.tag_step
        m.d.comb += self.tag_bit.eq(collected("tag", 8 * TAG_BYTES, tag_shifts)[0])
        if self._first_hash is None:
            m.d.comb += self.commit.eq(self.job.valid & self.job.ready & job.is_sound & is_load)
            return m
        held = Const(self._first_hash)
        if self._image_bytes:
            in_image = stepping & fsm.ongoing("payload") & is_load
            held = collected("image_end", len(self.hash), in_image, self._first_hash)
        m.d.comb += self.hash.eq(held)
        return m

    def _read_bytes(self, m: Module, may_digest: Value, take: Value) -> tuple[Value, ...]:
        """Undo the escapes, and step through the bits of each byte that is not a flag.

        Returns the byte, whether it is a flag, whether all its bits have been through, and the
        current bit with its strobe. `take` drops the byte.
        """
        escaped = Signal()
        place = Signal(range(9))
        octet = named(m, self.i.payload ^ Mux(escaped, ESCAPE_XOR, 0), "octet")
        is_flag = named(m, self.i.valid & (self.i.payload == FLAG), "is_flag")
        is_escape = named(m, self.i.valid & (self.i.payload == ESCAPE), "is_escape")
        digested = place[-1]
        stepping = named(m, self.i.valid & ~is_flag & ~is_escape & ~digested & may_digest, "step")
        m.d.comb += self.i.ready.eq(take | is_escape)
        with m.If(self.i.ready):
            m.d.sync += [escaped.eq(is_escape), place.eq(0)]
        with m.Elif(stepping):
            m.d.sync += place.eq(place + 1)
        return octet, is_flag, digested, named(m, octet.bit_select(place[:3], 1), "bit"), stepping


class Responses(wiring.Component):
    """Sends responses. It reads their parts a bit a clock, so that it needs no buffer.

    The result stays on the core's output until the response has gone.

    Ports
    -----
    job, tag_bit, tag_step, tag_is_free, hash
        As `Requests` has them.
    loaded, loading, passed
        The state of the core's memories, and the self-test's verdict.
    commit, dropped
        Only if the core `is_taught`: as `Requests` has it, and the core's flag. The response to
        a step has no body, which would take longer than many a step.
    """

    def __init__(self, result_bits: int, description: bytes, *, is_taught: bool) -> None:
        self._description, self._is_taught = description, is_taught
        super().__init__(
            {
                "job": In(stream.Signature(JOB)),
                "tag_bit": In(1),
                "tag_step": Out(1),
                "tag_is_free": Out(1),
                "hash": In(8 * HASH_BYTES),
                "result": In(stream.Signature(result_bits)),
                "loaded": In(1),
                "loading": In(1),
                "passed": In(1),
                "o": Out(stream.Signature(8)),
            }
            | ({"commit": In(1), "dropped": In(1)} if is_taught else {})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        has_result = Signal(reset_less=True)
        is_sound = Signal(reset_less=True)
        dropped = self.dropped if self._is_taught else 0
        status = Cat(has_result, self.loaded, self.passed, dropped, Const(0, 4))
        head = Cat(status, self.tag_bit.replicate(8 * TAG_BYTES), self.hash)
        description = concatenate([Const(octet, 8) for octet in self._description])
        message = named(m, Cat(head, Mux(has_result, self.result.payload, description)), "message")
        result_end = len(head) // 8 + ceil_div(len(self.result.payload), 8)
        description_end = len(head) // 8 + len(self._description)

        position = Signal(
            range(8 * max(result_end, description_end, CRC_BYTES) + 1), reset_less=True
        )
        place, byte_number = position[:3], position[3:]
        octet = Signal(8, reset_less=True)
        in_crc = Signal(reset_less=True)
        escaped = Signal(reset_less=True)
        restart = Signal()
        crc = serial_crc(m, restart)
        bit = named(m, Mux(in_crc, crc.crc[0], message.bit_select(position, 1)), "bit")
        m.d.comb += crc.data.eq(bit ^ in_crc)
        is_special = named(m, ((octet == FLAG) | (octet == ESCAPE)) & ~escaped, "is_special")
        plain_end: Value | int = description_end
        if self._is_taught:
            is_step = delayed(m, self.commit, self.job.ready, "is_step")
            plain_end = Mux(is_step, len(head) // 8, description_end)
        end = Mux(in_crc, CRC_BYTES, Mux(has_result, result_end, plain_end))

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.comb += [self.job.ready.eq(1), restart.eq(1)]
                m.d.sync += [has_result.eq(self.job.payload.has_result), position.eq(0)]
                m.d.sync += [is_sound.eq(self.job.payload.is_sound), in_crc.eq(0)]
                with m.If(self.job.valid):
                    m.next = "wait"
            with m.State("wait"):
                with m.If((self.result.valid | ~has_result) & ~self.loading):
                    with m.If(is_sound):
                        m.next = "shift"
                    with m.Else():
                        m.next = "finish"
            with m.State("shift"):
                m.d.comb += crc.valid.eq(1)
                m.d.sync += [
                    octet.eq(Cat(octet[1:], bit)),
                    position.eq(position + 1),
                    escaped.eq(0),
                ]
                with m.If(place == 7):
                    m.next = "send"
            with m.State("send"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.d.sync += escaped.eq(1)
                    with m.If(~is_special):
                        m.next = "advance"
            with m.State("advance"):
                m.next = "shift"
                with m.If(byte_number == end):
                    m.d.sync += [position.eq(0), in_crc.eq(1)]
                    with m.If(in_crc):
                        m.next = "flag"
            with m.State("flag"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.next = "finish"
            with m.State("finish"):
                m.d.comb += self.result.ready.eq(has_result)
                m.next = "idle"

        plain = octet ^ Mux(escaped, ESCAPE_XOR, 0)
        m.d.comb += [
            self.o.payload.eq(Mux(fsm.ongoing("flag"), FLAG, Mux(is_special, ESCAPE, plain))),
            self.tag_is_free.eq(fsm.ongoing("idle") | in_crc | (byte_number > TAG_BYTES)),
            self.tag_step.eq(fsm.ongoing("shift") & ~self.tag_is_free & (byte_number != 0)),
        ]
        return m
