"""Checks a load image and writes it into a folded core's memories."""

import zlib
from collections.abc import Sequence
from enum import IntEnum

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...lib.core import payload_fields
from ...lib.helpers import concatenate, counter, index_bits, lookup, named
from ...lib.memory import ceil_div
from .image import CRC_BYTES, RANK_BYTES, THRESHOLD_BYTES, image_header
from .plan import FoldedPlan

_CRC_START = 0xFFFF_FFFF
# What the register holds after any bytes that are followed by their own CRC.
_CRC_RESIDUE = zlib.crc32(bytes(CRC_BYTES)) ^ _CRC_START


class _Part(IntEnum):
    """The part of the image that the next byte belongs to."""

    HEADER = 0
    THRESHOLD = 1
    WEIGHTS = 2
    CRC = 3


class Loader(wiring.Component):
    """Takes a byte on every clock, once the core is `idle`. A payload has `data` and `last`.

    Ports
    -----
    loaded, loading
        As `FoldedCore` has them.
    blocking
        The core must take no input.
    weight_*, threshold_*
        The write ports of the two memories.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        ports = {
            "i": In(stream.Signature(9)),
            "idle": In(1),
            "loaded": Out(1),
            "loading": Out(1),
            "blocking": Out(1),
        }
        for name in ("weight", "threshold"):
            storage = plan.memories[f"{name}s"]
            ports[f"{name}_address"] = Out(index_bits(storage.depth))
            ports[f"{name}_data"] = Out(storage.granule)
            ports[f"{name}_enable"] = Out(storage.width // storage.granule)
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        offered = payload_fields(self.i.payload, 8)
        octet, last = offered.data, offered.last
        taken = named(m, self.i.valid & self.i.ready, "taken")
        # The memories keep their contents through a reset, so their verdict does too.
        is_good = Signal(init=1, reset_less=True)
        wanted = Signal()
        judging = Signal()
        well_formed = Signal()
        m.d.sync += [wanted.eq(self.i.valid & ~(taken & last)), judging.eq(taken & last)]
        with m.If(wanted & self.idle):
            m.d.sync += self.i.ready.eq(1)
        with m.If(taken & last):
            m.d.sync += self.i.ready.eq(0)

        crc = Signal(8 * CRC_BYTES, reset_less=True)
        with m.If(~self.i.ready):
            m.d.sync += crc.eq(_CRC_START)
        with m.Elif(taken):
            m.d.sync += [crc.eq(_next_crc(m, crc, octet)), is_good.eq(0)]
        with m.If(judging):
            m.d.sync += is_good.eq(well_formed & (crc == _CRC_RESIDUE))

        is_wrong, is_final = self._parse(m, octet, taken)
        failed = Signal(reset_less=True)
        m.d.sync += [
            failed.eq(self.i.ready & (failed | taken & (is_wrong | is_final))),
            well_formed.eq(is_final & ~failed),
        ]
        m.d.comb += [
            self.loaded.eq(is_good),
            self.loading.eq(self.i.ready | judging),
            self.blocking.eq(wanted | self.i.ready | ~is_good),
        ]
        return m

    def _parse(self, m: Module, octet: Value, taken: Value) -> tuple[Value, Value]:
        """Store `octet`. Returns whether it spoils the header, and whether it ends the image."""
        task = self._plan.task
        header = image_header(task.shape, task.output)
        layers = len(task.rows)
        head_bytes = [THRESHOLD_BYTES] * layers
        head_bytes[-1] += RANK_BYTES * task.is_ranked
        row_bytes = [ceil_div(inputs, 8) for inputs in task.shape[:-1]]

        part = counter(len(_Part), "part")
        position = counter(max(len(header), *row_bytes), "position")
        layer, unit = counter(layers, "layer"), counter(max(task.rows), "unit")

        def by_layer(table: Sequence[int], name: str) -> Value:
            return lookup(m, table, layer, name)

        def ends(which: _Part, lengths: Sequence[int]) -> Value:
            name = which.name.lower()
            final = by_layer([length - 1 for length in lengths], f"last_{name}_byte")
            return named(m, (part == which) & (position == final), f"ends_{name}")

        header_ends, head_ends = (
            ends(_Part.HEADER, [len(header)]),
            ends(_Part.THRESHOLD, head_bytes),
        )
        row_ends, image_ends = ends(_Part.WEIGHTS, row_bytes), ends(_Part.CRC, [CRC_BYTES])
        last_unit = by_layer([rows - 1 for rows in task.rows], "last_unit")
        layer_ends = named(m, unit == last_unit, "ends_layer")
        with m.If(~self.i.ready):
            m.d.sync += [register.eq(0) for register in (part, position, layer, unit)]
        with m.Elif(taken):
            m.d.sync += position.eq(Mux(header_ends | head_ends | row_ends, 0, position + 1))
            with m.If(header_ends | head_ends):
                m.d.sync += part.eq(part + 1)
            with m.If(row_ends):
                m.d.sync += [part.eq(_Part.THRESHOLD), unit.eq(Mux(layer_ends, 0, unit + 1))]
                with m.If(layer_ends & (layer == layers - 1)):
                    m.d.sync += part.eq(_Part.CRC)
                with m.Elif(layer_ends):
                    m.d.sync += layer.eq(layer + 1)

        # Padding must not count, whatever the image holds there.
        used = by_layer([0xFF >> -inputs % 8 for inputs in task.shape[:-1]], "last_byte_mask")
        m.d.comb += self.weight_data.eq(octet & Mux(row_ends, used, 0xFF))
        self._gather_entry(m, octet, part == _Part.THRESHOLD, position, layer)
        storing = named(m, taken & (part == _Part.WEIGHTS), "storing")
        self._walk_memories(m, storing, row_ends, layer_ends, layer)
        expected = lookup(m, header, position[: index_bits(len(header))], "header_byte")
        return (part == _Part.HEADER) & (octet != expected), image_ends

    def _gather_entry(
        self, m: Module, octet: Value, in_head: Value, position: Value, layer: Value
    ) -> None:
        """Turn a unit's threshold and rank into its entry, as `threshold_words` does."""
        task = self._plan.task
        head = [
            Signal(8, name=f"head_byte{index}", reset_less=True)
            for index in range(THRESHOLD_BYTES + RANK_BYTES)
        ]
        for index, stored in enumerate(head):
            with m.If(in_head & (position[: index_bits(len(head))] == index)):
                m.d.sync += stored.eq(octet)
        number = Signal(task.count_bits + 2, name="entry_number")
        less = list(task.shape[:-1])
        less[-1] += task.last.signed
        addend = lookup(m, [-value % (1 << len(number)) for value in less], layer, "less_fan_in")
        m.d.comb += [
            number.eq(Cat(head)[: len(number)] + addend),
            self.threshold_data.eq(
                Cat(number[1 - task.entry_fields["odd"] :], head[THRESHOLD_BYTES:])
            ),
        ]

    def _walk_memories(
        self, m: Module, storing: Value, row_ends: Value, layer_ends: Value, layer: Value
    ) -> None:
        """A row fills one lane of its group's words. The next row returns to the first of them."""
        plan = self._plan
        octets = plan.width // 8
        address, first = (
            counter(plan.memories["weights"].depth, name) for name in ("address", "group_address")
        )
        group = counter(plan.memories["thresholds"].depth, "group")
        lane, place = counter(plan.lanes, "lane"), counter(octets, "place")
        last_lane = lookup(m, [each.lanes - 1 for each in plan.passes], layer, "last_lane")
        group_ends = named(m, layer_ends | (lane == last_lane), "ends_group")
        word_ends = named(m, row_ends | (place == octets - 1), "ends_word")
        following = named(m, address + 1, "next_address")
        with m.If(~self.i.ready):
            m.d.sync += [register.eq(0) for register in (address, first, group, lane, place)]
        with m.Elif(storing):
            m.d.sync += place.eq(Mux(word_ends, 0, place + 1))
            with m.If(word_ends):
                m.d.sync += address.eq(Mux(row_ends & ~group_ends, first, following))
            with m.If(row_ends & group_ends):
                m.d.sync += [first.eq(following), group.eq(group + 1), lane.eq(0)]
            with m.Elif(row_ends):
                m.d.sync += lane.eq(lane + 1)

        lanes = [storing & (lane == index) for index in range(plan.lanes)]
        places = named(m, concatenate([place == index for index in range(octets)]), "places")
        m.d.comb += [
            self.threshold_address.eq(group),
            self.threshold_enable.eq(concatenate(lanes)),
            self.weight_address.eq(address),
            self.weight_enable.eq(
                concatenate([Mux(on, places, 0) for on in self.threshold_enable])
            ),
        ]


def _next_crc(m: Module, crc: Value, octet: Value) -> Value:
    """zlib's CRC-32 is linear, so each bit of a byte flips a fixed set of the register's bits.

    `amaranth.lib.crc` does the same in about 15 more cells on an iCE40.
    """
    mixed = named(m, crc[:8] ^ octet, "crc_mixed")
    flips = [zlib.crc32(bytes([1 << bit])) ^ zlib.crc32(bytes(1)) for bit in range(8)]
    return crc[8:] ^ Cat(
        Cat(mixed[bit] for bit in range(8) if flips[bit] >> place & 1).xor()
        for place in range(len(crc))
    )
