"""Steps a folded core through each layer's walk."""

from itertools import accumulate

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import after, counter, named
from ...lib.sizes import index_bits
from .loops import Loops, shape_of
from .plan import FoldedPlan
from .walk import Cursor


class Sequencer(wiring.Component):
    """The folded core's control. It starts to read on the clock after `start`, and never stalls.

    A layer starts only when the one before has left the lanes, so one `layer` serves all stages.

    Ports
    -----
    reading, position, run_ends
        The step of this clock: where it starts on its shelf, and whether it ends its run.
    left, right, outside, fill
        Only where a kernel has padding. The step's grains from `left` up to `right` lie in the
        image, unless all are `outside`. The others count as the bit `fill`.
    weight_position, last_read
        The step's slice of the weights, and whether it ends the layer, `plan.read_stages` later.
    clear
        The accumulators start afresh after the count that now reaches them.
    threshold_address
        The address of the group whose totals are ready on the next clock.
    window_done
        Only where a layer has a pool: the accumulators hold the totals of one of its windows.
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
            "group_done": Out(1),
            "pixel_done": Out(1),
            "layer_done": Out(1),
        }
        if plan.pool_stages:
            ports["window_done"] = Out(1)
        if plan.padding_grain:
            left, right = (Out(shape_of(plan.walks, edge)) for edge in self._edges())
            ports |= {"left": left, "right": right, "outside": Out(1), "fill": Out(1)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, walks, inputs = self._plan, self._plan.walks, self._input_cursors()
        first_steps = [each.start * plan.counts_positions for each in inputs]
        loops = Loops(
            m, walks, first_steps, start=self.start, reading=self.reading, layer=self.layer
        )
        if plan.counts_positions:
            m.d.comb += self.position.eq(loops.turn["step"])
        else:
            m.d.comb += self.position.eq(loops.follow(inputs, len(self.position), "input_cursor"))
        weights = loops.follow(self._weight_cursors(), len(self.weight_position), "weight_cursor")
        m.d.comb += [
            self.weight_position.eq(after(m, weights, plan.read_stages, "weight_position")),
            self.run_ends.eq(loops.is_last.get("step", 1)),
        ]
        if plan.padding_grain:
            left, right = self._edges()
            m.d.comb += [
                self.left.eq(loops.follow(left, len(self.left), "left_cursor")),
                self.right.eq(loops.follow(right, len(self.right), "right_cursor")),
                self.outside.eq(loops.any_negative([walk.row_guards() for walk in walks], "row")),
                self.fill.eq(loops.is_last.get("fill", 0)),
            ]
        self._pass_flags(m, loops)

        resuming = Signal()  # The layer's last bits are being stored.
        if walks[1:]:
            is_last = named(m, self.layer == len(walks) - 1, "is_last_layer")
            m.d.sync += resuming.eq(self.layer_done & ~is_last)
            with m.If(self.layer_done):
                m.d.sync += self.layer.eq(Mux(is_last, 0, self.layer + 1))
        else:
            m.d.comb += self.layer.eq(0)
        m.d.sync += self.reading.eq(self.start | resuming | self.reading & ~loops.ended["row"])
        return m

    def _pass_flags(self, m: Module, loops: Loops) -> None:
        """Let the ends of loops follow a step through the memory, the comparison and the count."""
        plan, walks, ended = self._plan, self._plan.walks, loops.ended
        to_totals, to_outputs = plan.read_stages + plan.count_stages + 2, 1 + plan.pool_stages

        def flag(value: Value, clocks: int, name: str) -> Value:
            return after(m, value, clocks, name, reset=True)

        goes_on = after(m, self.reading & ~ended["fill"], to_totals, "row_goes_on")
        group_ends = flag(ended["pool_row"], to_totals, "group_ends")
        last_read = flag(ended["row"], plan.read_stages, "last_read")
        layer_ends = flag(last_read, to_totals - plan.read_stages, "layer_ends")
        pixel_ends = layer_ends
        if any(walk.scan.pixels > 1 for walk in walks):
            pixel_ends = flag(ended["group"], to_totals, "pixel_ends")
        m.d.comb += [
            self.last_read.eq(last_read),
            self.clear.eq(~goes_on),
            self.group_done.eq(flag(group_ends, to_outputs, "group_done")),
            self.pixel_done.eq(flag(pixel_ends, to_outputs, "pixel_done")),
            self.layer_done.eq(flag(layer_ends, to_outputs, "layer_done")),
        ]
        if plan.pool_stages:
            is_padding = loops.any_negative([walk.pool_guards() for walk in walks], "pool")
            window_ends = ended["fill"] & ~is_padding
            m.d.comb += self.window_done.eq(flag(window_ends, to_totals + 1, "window_done"))

        # Each pixel goes through the layer's thresholds anew, unless it has its own.
        group = counter(plan.memories["thresholds"].depth, "group_counter")
        back = [1 - walk.groups if walk.scan.pixels > walk.scan.repeats else 1 for walk in walks]
        move = Mux(pixel_ends & ~layer_ends, loops.by_layer(back, len(group), "to_first_group"), 1)
        m.d.comb += self.threshold_address.eq(group)
        with m.If(self.start | group_ends):
            m.d.sync += group.eq(Mux(self.start, 0, group + move))

    def _weight_cursors(self) -> list[Cursor]:
        """For each layer, in slices."""
        walks = self._plan.walks
        starts = accumulate((walk.words * walk.slices for walk in walks), initial=0)
        return [w.weight_cursor().moved(start) for w, start in zip(walks, starts, strict=False)]

    def _input_cursors(self) -> list[Cursor]:
        """For each layer, in positions on its shelf."""
        walks = self._plan.walks
        cursors = [Cursor(0, {})] * len(walks)
        for shelf in self._plan.shelves.values():
            for layer, line in shelf.starts.items():
                cursor = walks[layer].input_cursor().in_units(shelf.read_grain)
                cursors[layer] = cursor.moved(line * shelf.positions)
        return cursors

    def _edges(self) -> list[tuple[Cursor, ...]]:
        """The layers' cursors for `left`, and those for `right`."""
        grain = self._plan.padding_grain
        return list(zip(*(walk.padding_cursors(grain) for walk in self._plan.walks), strict=True))
