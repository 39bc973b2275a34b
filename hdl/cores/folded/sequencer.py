"""Steps a folded core through the words, groups and layers of one vector."""

from itertools import accumulate

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import counter, index_bits, lookup, named, registered
from .plan import FoldedPlan


class Sequencer(wiring.Component):
    """The folded core's control. It starts to read on the clock after `start`, and never stalls.

    A layer starts only when the one before has left the lanes, so one `layer` serves all stages.

    Ports
    -----
    reading, weight_address, line, word, last_read
        What is read on this clock, and whether it is the layer's last word.
    first_count
        The count now reaching the accumulators is the first of its row, so they start afresh.
    threshold_address
        The address of the group whose totals are ready on the next clock.
    group_done, layer_done
        The accumulators hold a group's totals; and that group is the last of its layer.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        super().__init__(
            {
                "start": In(1),
                "layer": Out(index_bits(len(plan.passes))),
                "reading": Out(1),
                "weight_address": Out(index_bits(plan.memories["weights"].depth)),
                "line": Out(index_bits(max(plan.end_lines))),
                "word": Out(index_bits(max(each.packing.words for each in plan.passes))),
                "last_read": Out(1),
                "first_count": Out(1),
                "threshold_address": Out(index_bits(plan.memories["thresholds"].depth)),
                "group_done": Out(1),
                "layer_done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, passes = self._plan, self._plan.passes
        row_ends = self._walk_row(m)

        address = counter(plan.memories["weights"].depth, "weight_counter")
        ends = [end - 1 for end in accumulate(each.clocks for each in passes)]
        last_address = lookup(m, ends, self.layer, "last_weight_address")
        m.d.comb += [
            self.weight_address.eq(address),
            self.last_read.eq(self.reading & (address == last_address)),
        ]
        with m.If(self.start | self.reading):
            m.d.sync += address.eq(Mux(self.start, 0, address + 1))

        # The flags follow a word through the memory, the comparison and the count.
        goes_on, group_ends, layer_ends = self.reading & ~row_ends, row_ends, self.last_read
        for stage in range(1, plan.count_stages + 3):
            group_ends = registered(m, group_ends, f"group_ends_stage{stage}", reset=True)
            layer_ends = registered(m, layer_ends, f"layer_ends_stage{stage}", reset=True)
            goes_on = registered(m, goes_on, f"row_goes_on_stage{stage}")
        m.d.sync += [self.group_done.eq(group_ends), self.layer_done.eq(layer_ends)]
        is_summed = max(each.words for each in passes) > 1
        m.d.comb += self.first_count.eq(~registered(m, goes_on, "adding") if is_summed else 1)

        group = counter(plan.memories["thresholds"].depth, "group_counter")
        m.d.comb += self.threshold_address.eq(group)
        with m.If(self.start | group_ends):
            m.d.sync += group.eq(Mux(self.start, 0, group + 1))

        resuming = Signal()  # The layer's last bits are being stored.
        if passes[1:]:
            is_last = named(m, self.layer == len(passes) - 1, "is_last_layer")
            m.d.sync += resuming.eq(self.layer_done & ~is_last)
            with m.If(self.layer_done):
                m.d.sync += self.layer.eq(Mux(is_last, 0, self.layer + 1))
        else:
            m.d.comb += self.layer.eq(0)
        m.d.sync += self.reading.eq(self.start | resuming | self.reading & ~self.last_read)
        return m

    def _walk_row(self, m: Module) -> Value:
        """Count the lines of a layer's inputs, and the words in each. Returns 1 at a row's end."""
        plan, passes = self._plan, self._plan.passes

        def by_layer(table: list[int], name: str) -> Value:
            return lookup(m, table, self.layer, name)

        firsts, lasts = list(plan.first_lines), [end - 1 for end in plan.end_lines]
        line = counter(max(plan.end_lines), "line_counter")
        m.d.comb += self.line.eq(line)
        at_end, line_ends = line == by_layer(lasts, "last_line"), 1
        row_ends = Signal()
        word = Const(0)
        if (words := max(each.packing.words for each in passes)) > 1:
            word = counter(words, "word_counter")
            final = [(each.words - 1) % each.packing.words for each in passes]
            at_end &= word == by_layer(final, "last_word_in_row")
            line_ends = word == by_layer([each.packing.words - 1 for each in passes], "last_word")
            m.d.sync += word.eq(Mux(~self.reading | row_ends | line_ends, 0, word + 1))
        m.d.comb += [self.word.eq(word), row_ends.eq(self.reading & at_end)]
        rewinding = ~self.reading | row_ends
        m.d.sync += line.eq(Mux(rewinding, by_layer(firsts, "first_line"), line + line_ends))
        return row_ends
