"""Answers each sound request."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...hdl.cores.values import concatenate, named
from ...hdl.folded.image import CRC_BYTES
from ...hdl.ports import whole_bytes
from ..protocol import ESCAPE, ESCAPE_XOR, FLAG, HASH_BYTES, TAG_BYTES
from .checksum import serial_crc
from .requests import JOB


class Responses(wiring.Component):
    """Reads the message off its sources a bit a clock, so that it needs no buffer.

    The result stays on the core's output until the response has gone.

    Ports
    -----
    job, tag_bit, tag_step, tag_is_free, hash
        As `Requests` has them.
    loaded, loading, passed
        The state of the core's memories, and the self-test's verdict.
    """

    def __init__(self, result_bits: int, description: bytes) -> None:
        self._description = description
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
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        has_result = Signal(reset_less=True)
        is_sound = Signal(reset_less=True)
        status = Cat(has_result, self.loaded, self.passed, Const(0, 5))
        head = Cat(status, self.tag_bit.replicate(8 * TAG_BYTES), self.hash)
        description = concatenate([Const(octet, 8) for octet in self._description])
        message = named(m, Cat(head, Mux(has_result, self.result.payload, description)), "message")
        result_end = (len(head) + whole_bytes(len(self.result.payload))) // 8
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
        end = Mux(in_crc, CRC_BYTES, Mux(has_result, result_end, description_end))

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
