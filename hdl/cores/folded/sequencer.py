"""Steps a folded core through each layer's walk."""

from collections.abc import Sequence
from itertools import accumulate

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....sim.encoding.encoders import range_bits
from ...lib.helpers import after, counter, index_bits, lookup, named
from .plan import FoldedPlan
from .walk import LOOPS, Cursor, Loop


class Sequencer(wiring.Component):
    """The folded core's control. It starts to read on the clock after `start`, and never stalls.

    A layer starts only when the one before has left the lanes, so one `layer` serves all stages.

    Ports
    -----
    reading, position, run_ends
        The step of this clock: the granule at which it starts, and whether it ends its run.
    left, right, outside, fill
        Only where a kernel has padding. The step's granules from `left` up to `right` lie in the
        image, unless all are `outside`. The others count as the bit `fill`.
    weight_position, last_read
        The step's slice of the weights, and whether it ends the layer, `plan.read_stages` later.
    clear
        The accumulators start afresh after the count that now reaches them.
    threshold_address
        The address of the group whose totals are ready on the next clock.
    window_done
        The accumulators hold the totals of a window that is not in a pool's padding.
    group_done, pixel_done, layer_done
        A group's outputs are ready, pooled; and that group is the last of its pixel, or layer.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        weight_bits = index_bits(plan.memories["weights"].depth) + plan.slice_bits
        ports = {
            "start": In(1),
            "layer": Out(index_bits(len(plan.walks))),
            "reading": Out(1),
            "position": Out(plan.position_bits),
            "run_ends": Out(1),
            "weight_position": Out(weight_bits),
            "last_read": Out(1),
            "clear": Out(1),
            "threshold_address": Out(index_bits(plan.memories["thresholds"].depth)),
            "window_done": Out(1),
            "group_done": Out(1),
            "pixel_done": Out(1),
            "layer_done": Out(1),
        }
        if plan.padding_granule:
            edges = [walk.padding_cursors(plan.padding_granule) for walk in plan.walks]
            self._edges = dict(zip(("left", "right"), zip(*edges, strict=True), strict=True))
            ports |= {name: Out(self._shape(each)) for name, each in self._edges.items()}
            ports |= {"outside": Out(1), "fill": Out(1)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, walks = self._plan, self._plan.walks
        ended = self._ended = self._count_turns(m)
        self._point_at_memories(m)
        m.d.comb += self.run_ends.eq(self._ends.get("step", 1))
        if plan.padding_granule:
            for name, cursors in self._edges.items():
                port = getattr(self, name)
                m.d.comb += port.eq(self._follow(m, cursors, len(port), f"{name}_cursor"))
            m.d.comb += [
                self.outside.eq(self._any_negative(m, [w.row_guards() for w in walks], "row")),
                self.fill.eq(self._ends.get("fill", 0)),
            ]

        # The flags follow a step through the memory, the comparison and the count.
        to_totals = plan.read_stages + plan.count_stages + 2

        def flag(value: Value, clocks: int, name: str) -> Value:
            return after(m, value, clocks, name, reset=True)

        goes_on = after(m, self.reading & ~ended["fill"], to_totals, "row_goes_on")
        group_ends = flag(ended["pool_row"], to_totals, "group_ends")
        last_read = flag(ended["row"], plan.read_stages, "last_read")
        layer_ends = flag(last_read, to_totals - plan.read_stages, "layer_ends")
        pixel_ends = layer_ends
        if any(walk.scan.pixels > 1 for walk in walks):
            pixel_ends = flag(ended["group"], to_totals, "pixel_ends")
        to_outputs = 1 + plan.pool_stages
        m.d.comb += [
            self.last_read.eq(last_read),
            self.clear.eq(~goes_on),
            self.group_done.eq(flag(group_ends, to_outputs, "group_done")),
            self.pixel_done.eq(flag(pixel_ends, to_outputs, "pixel_done")),
            self.layer_done.eq(flag(layer_ends, to_outputs, "layer_done")),
        ]
        if plan.pool_stages:
            is_ignored = self._any_negative(m, [walk.pool_guards() for walk in walks], "pool")
            counts = ended["fill"] & ~is_ignored
            m.d.comb += self.window_done.eq(flag(counts, to_totals + 1, "window_done"))
        self._count_groups(m, group_ends, pixel_ends & ~layer_ends)

        resuming = Signal()  # The layer's last bits are being stored.
        if walks[1:]:
            is_last = named(m, self.layer == len(walks) - 1, "is_last_layer")
            m.d.sync += resuming.eq(self.layer_done & ~is_last)
            with m.If(self.layer_done):
                m.d.sync += self.layer.eq(Mux(is_last, 0, self.layer + 1))
        else:
            m.d.comb += self.layer.eq(0)
        m.d.sync += self.reading.eq(self.start | resuming | self.reading & ~ended["row"])
        return m

    def _count_turns(self, m: Module) -> dict[Loop, Value]:
        """Run the loops. Returns, for each, whether this step ends it and all within it."""
        self._ends: dict[Loop, Signal] = {}
        ended: dict[Loop, Value] = {}
        turning: Value = self.reading
        for loop in LOOPS:
            lasts = [walk.turns[loop] - 1 for walk in self._plan.walks]
            if any(lasts):
                is_position = loop == "step" and self._plan.counts_positions
                firsts = [each.start * is_position for each in self._input_cursors()]
                # A turn's end is known a turn ahead, which keeps it off the cursors' paths.
                ends = self._ends[loop] = Signal(name=f"{loop}_is_last", reset_less=True)
                ahead = [first + last - 1 for first, last in zip(firsts, lasts, strict=True)]
                turn = counter(max(ahead) + 1 + is_position, loop)
                first = self._by_layer(m, firsts, len(turn), f"first_{loop}")
                last_but_one = self._by_layer(m, ahead, len(turn), f"last_{loop}_but_one")
                is_once = lookup(m, [int(not n) for n in lasts], self.layer, f"{loop}_is_once")
                with m.If(turning | ~self.reading):
                    restarts = named(m, ends | ~self.reading, f"{loop}_restarts")
                    m.d.sync += [
                        turn.eq(Mux(restarts, first, turn + 1)),
                        ends.eq(Mux(restarts, is_once, turn == last_but_one)),
                    ]
                if is_position:
                    m.d.comb += self.position.eq(turn)
                turning = named(m, turning & ends, f"{loop}_ends")
            ended[loop] = turning
        return ended

    def _point_at_memories(self, m: Module) -> None:
        plan, walks = self._plan, self._plan.walks
        starts = accumulate((walk.words * plan.slices for walk in walks), initial=0)
        weights = [w.weight_cursor().moved(start) for w, start in zip(walks, starts, strict=False)]
        position = self._follow(m, weights, len(self.weight_position), "weight_cursor")
        m.d.comb += self.weight_position.eq(after(m, position, plan.read_stages, "weight_position"))
        if not plan.counts_positions:
            position = self._follow(m, self._input_cursors(), len(self.position), "input_cursor")
            m.d.comb += self.position.eq(position)

    def _input_cursors(self) -> list[Cursor]:
        """For each layer, in the granules of its shelf."""
        walks = self._plan.walks
        cursors = [Cursor(0, {})] * len(walks)
        for shelf in self._plan.shelves.values():
            for layer, line in shelf.starts.items():
                cursor = walks[layer].input_cursor().in_units(shelf.granule)
                cursors[layer] = cursor.moved(line * shelf.places)
        return cursors

    def _count_groups(self, m: Module, group_ends: Value, next_pixel: Value) -> None:
        """Each pixel goes through the layer's thresholds anew, unless it has its own."""
        walks = self._plan.walks
        group = counter(self._plan.memories["thresholds"].depth, "group_counter")
        m.d.comb += self.threshold_address.eq(group)
        back = [1 - walk.groups if walk.scan.pixels > walk.scan.repeats else 1 for walk in walks]
        move = Mux(next_pixel, self._by_layer(m, back, len(group), "to_first_group"), 1)
        with m.If(self.start | group_ends):
            m.d.sync += group.eq(Mux(self.start, 0, group + move))

    def _follow(self, m: Module, cursors: Sequence[Cursor], bits: int, name: str) -> Signal:
        """A register that follows each layer's cursor, modulo its width.

        On each step it adds one number, which depends on the innermost loop that goes on.
        """
        walks = self._plan.walks
        moves = [walk.moves(cursor) for walk, cursor in zip(walks, cursors, strict=True)]
        pairs = zip(walks, cursors, cursors[1:], strict=False)
        table = [following.start - walk.end(cursor) for walk, cursor, following in pairs]
        table.append(next(reversed(moves[-1].values()), 0))  # Nothing follows the last layer.
        move = self._by_layer(m, table, bits, f"{name}_to_layer")
        for loop in reversed(LOOPS):
            inner = [own.get(loop, outer) for own, outer in zip(moves, table, strict=True)]
            if inner != table:
                going_on = self._by_layer(m, inner, bits, f"{name}_to_{loop}")
                move, table = Mux(self._ended[loop], move, going_on), inner
        register = Signal(bits, name=name, reset_less=True)
        with m.If(self.start | self.reading):
            m.d.sync += register.eq(Mux(self.start, cursors[0].start, register + move))
        return register

    def _any_negative(self, m: Module, guards: Sequence[Sequence[Cursor]], name: str) -> Value:
        """Whether one of the present layer's guards is negative. Those that never are are free."""
        signs = []
        for number, cursors in enumerate(zip(*guards, strict=True)):
            pairs = zip(self._plan.walks, cursors, strict=True)
            needed = [each if walk.extent(each)[0] < 0 else Cursor(0, {}) for walk, each in pairs]
            if any(each.start or each.strides for each in needed):
                bits = self._shape(needed).width
                signs.append(self._follow(m, needed, bits, f"{name}_guard{number}")[-1])
        return Cat(signs).any() if signs else Const(0)

    def _shape(self, cursors: Sequence[Cursor]) -> Shape:
        pairs = zip(self._plan.walks, cursors, strict=True)
        ends = [end for walk, cursor in pairs for end in walk.extent(cursor)]
        return signed(range_bits(min(-1, *ends), max(ends)))

    def _by_layer(self, m: Module, table: Sequence[int], bits: int, name: str) -> Value:
        return lookup(m, [entry % (1 << bits) for entry in table], self.layer, name)
