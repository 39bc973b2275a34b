"""Holds a step of teaching until it is known to be sound and due, and then gives it to the core."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...hdl.cores.learning.options import OPERATION_BITS, Operation
from ...hdl.lib.helpers import add_module, named
from ...hdl.lib.memory import BankedMemory, Storage, plan_storage
from ...hdl.lib.options import Target
from ..protocol import HASH_BYTES, STEP_HEAD

# A recall is left out, since nothing would take its result.
_OPERATIONS = [operation for operation in Operation if operation != Operation.RECALL]


def step_storage(vector_bytes: int, target: Target) -> Storage:
    return plan_storage(STEP_HEAD.size + vector_bytes, 8, 8, target)


class Teacher(wiring.Component):
    """Learning cannot be undone, so a step waits in a buffer until its request's CRC is known.

    It then takes effect only if it names the hash that is held, which it replaces. So a step that
    is repeated, or that follows a lost one, does nothing. A byte takes a clock.

    Ports
    -----
    i : In(stream.Signature(9))
        A request's payload. Each has a byte of `data`, and `last`.
    commit
        The payload that has just ended was sound.
    o : Out(stream.Signature(12))
        For the core: `data`, `last` and the operation.
    busy
        From the clock after `commit`, until the core has taken the step.
    hash, taught
        What the latest step left, and whether there has been one. A reset clears both, as it
        does the core.
    """

    def __init__(self, vector_bytes: int, target: Target) -> None:
        self._storage = step_storage(vector_bytes, target)
        ports = {"i": In(stream.Signature(9)), "o": Out(stream.Signature(9 + OPERATION_BITS))}
        ports |= {"commit": In(1), "busy": Out(1), "hash": Out(8 * HASH_BYTES), "taught": Out(1)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        buffer = add_module(m, platform, "buffer", BankedMemory(self._storage))
        octet, position = buffer.read_data, Signal(range(self._storage.depth))
        following = named(m, (position + 1)[: len(position)], "following")
        operation = Signal(OPERATION_BITS, reset_less=True)
        is_due = Signal(reset_less=True)
        advances, ends = Signal(), Signal()

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.comb += [advances.eq(self.i.valid), ends.eq(self.i.payload[-1])]
                with m.If(self.commit):
                    m.next = "operation"
            with m.State("operation"):
                m.d.comb += advances.eq(1)
                m.d.sync += [operation.eq(octet), is_due.eq(octet.matches(*_OPERATIONS))]
                m.next = "before"
            with m.State("before"):
                m.d.comb += advances.eq(1)
                m.d.sync += self.hash.eq(self.hash.rotate_right(8))
                m.d.sync += is_due.eq(is_due & (octet == self.hash[:8]))
                with m.If(position[:2] == 0):
                    m.next = "after"
            with m.State("after"):
                m.d.comb += [advances.eq(1), ends.eq(~is_due)]
                with m.If(~is_due):
                    m.next = "idle"
                with m.Else():
                    m.d.sync += [self.hash.eq(Cat(self.hash[8:], octet)), self.taught.eq(1)]
                    with m.If(position[:2] == 0):
                        m.next = "vector"
            with m.State("vector"):
                # An operation without a vector takes one beat.
                is_final = operation[-1] | (position == self._storage.depth - 1)
                m.d.comb += [self.o.valid.eq(1), advances.eq(self.o.ready), ends.eq(is_final)]
                with m.If(advances & ends):
                    m.next = "idle"

        with m.If(advances):
            m.d.sync += position.eq(Mux(ends, 0, following))
        m.d.comb += [
            self.busy.eq(~fsm.ongoing("idle")),
            self.i.ready.eq(~self.busy),
            self.o.payload.eq(Cat(octet, 0, operation)),
            buffer.write_address.eq(position),
            buffer.write_data.eq(self.i.payload),
            buffer.write_enable.eq(self.i.valid & self.i.ready),
            buffer.read_address.eq(Mux(advances & self.busy, following, position)),
        ]
        return m
