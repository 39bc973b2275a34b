"""Checks a load image and writes it into a folded core's memories."""

import zlib
from collections.abc import Sequence
from enum import IntEnum

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...lib.core import payload_fields
from ...lib.helpers import after, concatenate, counter, lookup, named
from ...lib.sizes import ceil_div, index_bits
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
    weights_*, thresholds_*, scales_*
        The write ports of those memories.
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
        for name, storage in plan.network_memories.items():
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
        is_good = Signal(init=not self._plan.task.in_spram, reset_less=True)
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
        header, scans = image_header(task.outline), task.scans
        layers, records = len(scans), [scan.units * scan.repeats for scan in scans]
        head_bytes = [THRESHOLD_BYTES] * layers
        head_bytes[-1] += RANK_BYTES * task.is_ranked + 3 * task.outline.scale_bytes
        run_bytes = [ceil_div(scan.run, 8) for scan in scans]

        # The levels of raw columns pass as part of the header. The raw stage stores them.
        opening = len(header) + (task.outline.raw.level_bytes if task.outline.raw else 0)

        part = counter(len(_Part), "part")
        position = counter(max(opening, head_bytes[-1], *run_bytes), "position")
        layer, unit = counter(layers, "layer"), counter(max(records), "unit")

        def by_layer(table: Sequence[int], name: str) -> Value:
            return lookup(m, table, layer, name)

        def ends(which: _Part, lengths: Sequence[int]) -> Value:
            name = which.name.lower()
            final = by_layer([length - 1 for length in lengths], f"last_{name}_byte")
            return named(m, (part == which) & (position == final), f"ends_{name}")

        header_ends = ends(_Part.HEADER, [opening])
        head_ends = ends(_Part.THRESHOLD, head_bytes)
        run_ends, image_ends = ends(_Part.WEIGHTS, run_bytes), ends(_Part.CRC, [CRC_BYTES])
        row_ends = run_ends
        if (runs := max(scan.runs for scan in scans)) > 1:
            run, last_run = counter(runs, "run"), by_layer([s.runs - 1 for s in scans], "last_run")
            row_ends = named(m, run_ends & (run == last_run), "ends_row")
            with m.If(~self.i.ready | taken & run_ends):
                m.d.sync += run.eq(Mux(~self.i.ready | row_ends, 0, run + 1))
        last_unit = by_layer([count - 1 for count in records], "last_unit")
        layer_ends = named(m, unit == last_unit, "ends_layer")
        with m.If(~self.i.ready):
            m.d.sync += [register.eq(0) for register in (part, position, layer, unit)]
        with m.Elif(taken):
            m.d.sync += position.eq(Mux(header_ends | head_ends | run_ends, 0, position + 1))
            with m.If(header_ends | head_ends):
                m.d.sync += part.eq(part + 1)
            with m.If(row_ends):
                m.d.sync += [part.eq(_Part.THRESHOLD), unit.eq(Mux(layer_ends, 0, unit + 1))]
                with m.If(layer_ends & (layer == layers - 1)):
                    m.d.sync += part.eq(_Part.CRC)
                with m.Elif(layer_ends):
                    m.d.sync += layer.eq(layer + 1)

        # Padding must not count, whatever the image holds there.
        used = by_layer([0xFF >> -scan.run % 8 for scan in scans], "last_byte_mask")
        m.d.comb += self.weights_data.eq(octet & Mux(run_ends, used, 0xFF))
        storing = named(m, taken & (part == _Part.WEIGHTS), "storing")
        self._gather_entry(m, octet, part == _Part.THRESHOLD, storing, position, layer)
        self._walk_memories(m, storing, run_ends, row_ends, layer_ends, layer)
        expected = lookup(m, header, position[: index_bits(len(header))], "header_byte")
        is_wrong = (part == _Part.HEADER) & (octet != expected)
        if opening > len(header):
            is_wrong &= position < len(header)
        return is_wrong, image_ends

    def _gather_entry(
        self, m: Module, octet: Value, in_head: Value, storing: Value, position: Value, layer: Value
    ) -> None:
        """Turn a unit's threshold and rank into its entry, as `threshold_words` does."""
        task = self._plan.task
        head = [
            Signal(8, name=f"head_byte{index}", reset_less=True)
            for index in range(THRESHOLD_BYTES + RANK_BYTES + 3 * task.outline.scale_bytes)
        ]
        for index, stored in enumerate(head):
            with m.If(in_head & (position[: index_bits(len(head))] == index)):
                m.d.sync += stored.eq(octet)
        number = Signal(task.entry_fields["offset"] + 1, name="entry_number")
        less = [scan.furthest for scan in task.scans]
        less[-1] += task.last.signed
        addend = lookup(m, [-value % (1 << len(number)) for value in less], layer, "less_fan_in")
        if self._plan.is_paired:  # The row's unequal pairs are taken off as its bytes pass.
            unequal = named(m, self.weights_data[:4] ^ self.weights_data[4:], "unequal")
            pairs = lookup(m, [bits.bit_count() for bits in range(16)], unequal, "pairs")
            fills = [scan.fills * (not scan.is_integer) for scan in task.scans]
            times = lookup(m, fills, layer, "fills")
            surplus = Mux(times == 0, 0, Mux(times == 1, pairs.shift_left(1), pairs.shift_left(2)))
            first, addend = addend, Signal.like(number, name="addend", reset_less=True)
            with m.If(in_head | storing):
                m.d.sync += addend.eq(Mux(in_head, first, addend - surplus))
        m.d.comb += [
            number.eq(Cat(head)[: len(number)] + addend),
            self.thresholds_data.eq(
                Cat(number[1 - task.entry_fields["odd"] :], head[THRESHOLD_BYTES:])
            ),
        ]
        if task.scale_fields:
            m.d.comb += self.scales_data.eq(Cat(head[THRESHOLD_BYTES + RANK_BYTES :]))

    def _walk_memories(
        self,
        m: Module,
        storing: Value,
        run_ends: Value,
        row_ends: Value,
        layer_ends: Value,
        layer: Value,
    ) -> None:
        """A row fills one lane of its group's words. The next row returns to the first of them."""
        plan = self._plan
        octets = plan.width // 8
        address = counter(plan.memories["weights"].depth, "address")
        first = counter(plan.memories["weights"].depth, "group_address")
        group = counter(plan.memories["thresholds"].depth, "group")
        lane, place = counter(plan.lanes, "lane"), counter(octets, "place")
        last_lane = lookup(m, [each.lanes - 1 for each in plan.walks], layer, "last_lane")
        group_ends = named(m, layer_ends | (lane == last_lane), "ends_group")
        word_ends = named(m, run_ends | (place == octets - 1), "ends_word")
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

        lanes = named(m, concatenate([storing & (lane == k) for k in range(plan.lanes)]), "lanes")
        places = named(m, concatenate([place == index for index in range(octets)]), "places")
        late = int(plan.is_paired)  # The entry is then whole only after the row's last byte.
        m.d.comb += [
            self.thresholds_address.eq(after(m, group, late, "entry_group")),
            self.thresholds_enable.eq(after(m, lanes, late, "entry_lanes")),
            self.weights_address.eq(address),
            self.weights_enable.eq(concatenate([Mux(on, places, 0) for on in lanes])),
        ]
        if plan.task.scale_fields:
            in_last_layer = layer == len(plan.walks) - 1
            m.d.comb += [
                self.scales_address.eq(group - sum(walk.groups for walk in plan.walks[:-1])),
                self.scales_enable.eq(Mux(in_last_layer, lanes, 0)),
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
