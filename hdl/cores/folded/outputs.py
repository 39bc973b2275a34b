"""What becomes of a group's outputs after the lanes: pooling, class scales and the argmax."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import after, concatenate, delayed, named, registered, summed
from ...lib.sizes import index_bits
from .lanes import Lanes
from .plan import FoldedPlan


class Pooling(wiring.Component):
    """Keeps the greatest of each of the lanes' outputs over a group's windows.

    Ports
    -----
    window_done, group_done
        As `Sequencer` has them.
    window_NAME, NAME
        Each port that `Lanes` names in `outputs`, and the same after pooling.
    """

    def __init__(self, plan: FoldedPlan, lanes: Lanes) -> None:
        self._plan, self._outputs = plan, lanes.outputs
        ports = {"window_done": In(1), "group_done": In(1)}
        for name in lanes.outputs:
            width = len(getattr(lanes, name))
            ports |= {f"window_{name}": In(width), name: Out(width)}
        super().__init__(ports)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        has_begun = Signal()
        goes_on = named(m, has_begun & ~self.group_done, "goes_on")
        m.d.sync += has_begun.eq(goes_on | self.window_done)
        for name in self._outputs:
            new, held = getattr(self, f"window_{name}"), getattr(self, name)
            if name == "fired":
                new |= Mux(goes_on, held, 0)
            elif name == "scores" and self._plan.walks[-1].scan.shape.pool:
                new = self._greater(new, held, goes_on)
            m.d.comb += held.eq(delayed(m, new, self.window_done, f"pooled_{name}"))
        return m

    def _greater(self, new: Value, held: Value, is_held: Value) -> Value:
        width, scores = self._plan.task.score_bits, []
        for lane in range(self._plan.last_lanes):
            one, other = (each.word_select(lane, width) for each in (new, held))
            scores.append(Mux(is_held & (other.as_signed() > one.as_signed()), other, one))
        return concatenate(scores)


class Scaler(wiring.Component):
    """Gives scale x field + bias for a group's classes, `plan.scale_stages` clocks later.

    Ports
    -----
    valid, last, fields
        A group's fields, and whether it is the last.
    address, entries
        The read port of the memory of scales and biases.
    scores
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan, task, storage = plan, plan.task, plan.memories["scales"]
        super().__init__(
            {
                "valid": In(1),
                "last": In(1),
                "fields": In(plan.last_lanes * task.score_bits),
                "address": Out(index_bits(storage.depth)),
                "entries": In(storage.width),
                "scores": Out(plan.last_lanes * task.last.width),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, task = self._plan, self._plan.task
        with m.If(self.valid):
            m.d.sync += self.address.eq(Mux(self.last, 0, self.address + 1))
        layout = data.StructLayout({name: signed(n) for name, n in task.scale_fields.items()})
        fields, scores = registered(m, self.fields, "fields_held"), []
        for lane in range(plan.last_lanes):
            entry = layout(self.entries.word_select(lane, layout.size))
            field = fields.word_select(lane, task.score_bits).as_signed()
            short, long = sorted([field, entry.scale], key=len)
            # Shifts and carry chains, since a multiplier would take a DSP block or a slow clock.
            terms = [Mux(bit, long, 0).shift_left(place) for place, bit in enumerate(short)]
            terms[-1:] = entry.bias, -terms[-1]
            stages = plan.scale_stages - 1
            scores.append(summed(m, terms, task.last.width, stages, f"lane{lane}_score"))
        m.d.comb += self.scores.eq(concatenate(scores))
        return m


class Winner(wiring.Component):
    """The argmax, which takes a group's scores on each clock in which `valid` is 1.

    The lowest rank or index wins a tie. `done` is 1 `plan.argmax_stages` clocks after `last`.
    `index` is right from the next clock until the scores of another vector reach it.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        self._score_bits = plan.task.last.width
        bits = index_bits(plan.task.last.count)
        ports = {"valid": In(1), "last": In(1), "scores": In(plan.last_lanes * self._score_bits)}
        if plan.task.is_ranked:
            ports["ranks"] = In(plan.last_lanes * bits)
        super().__init__({**ports, "done": Out(1), "index": Out(bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan = self._plan
        valid = after(m, self.valid, plan.argmax_stages, "valid", reset=True)
        last = after(m, self.last, plan.argmax_stages, "last", reset=True)
        m.d.comb += self.done.eq(last)
        key, lane = self._tournament(m)

        index = Signal.like(self.index, name="best_index", reset_less=True)
        m.d.comb += self.index.eq(index)
        if plan.walks[-1].stored_groups == 1:
            m.d.sync += index.eq(Mux(valid, lane, index))
            return m
        best = Signal(len(key), name="best_key", reset_less=True)
        first_unit = Signal(len(index))
        with m.If(valid):
            m.d.sync += first_unit.eq(Mux(last, 0, first_unit + plan.last_lanes))
            with m.If((first_unit == 0) | (key < best)):
                m.d.sync += [best.eq(key), index.eq(first_unit + lane)]
        return m

    def _tournament(self, m: Module) -> tuple[Value, Value]:
        """Find a group's best key and its lane. A higher score or lower rank gives a lower key."""
        plan = self._plan
        filled = (plan.task.last.count - 1) % plan.last_lanes + 1
        keys, lanes = [], []
        for lane in range(plan.last_lanes):
            score = self.scores.word_select(lane, self._score_bits)
            rank = self.ranks.word_select(lane, len(self.index)) if plan.task.is_ranked else Cat()
            # The last group may leave lanes without a unit, and those must lose.
            is_empty = self.last if lane >= filled else Const(0, 1)
            key = Cat(rank, ~score[:-1], score[-1], [is_empty] * (filled < plan.last_lanes))
            keys.append(registered(m, key, f"lane{lane}_key"))
            lanes.append(Const(lane, index_bits(plan.last_lanes)))
        for number in range(plan.argmax_stages - 1):
            for left in range(len(keys) // 2):
                upset = named(m, keys[left + 1] < keys[left], f"round{number}_upset{left}")
                for values in (keys, lanes):
                    values[left] = Mux(upset, values.pop(left + 1), values[left])
            keys = [registered(m, key, f"round{number}_key{k}") for k, key in enumerate(keys)]
            lanes = [registered(m, lane, f"round{number}_lane{k}") for k, lane in enumerate(lanes)]
        return keys[0], lanes[0]
