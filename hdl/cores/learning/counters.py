"""What the learning core stores: saturating counters, and the number of samples in each pair."""

from typing import NamedTuple

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....sim.theory import window
from ...lib.helpers import add_module, concatenate, delayed, named, registered
from ...lib.memory import BankedMemory, Storage, plan_storage
from ...lib.options import Target
from ...lib.sizes import index_bits
from .options import LearningOptions

# A ring of more flip-flops than this is larger than a RAM block and its pointer.
_LONGEST_RING_BITS = 220


def _ram(depth: int, width: int, target: Target) -> Storage:
    return plan_storage(depth, width, width, target)


def ring_storage(length: int, width: int, target: Target) -> Storage | None:
    """The RAM of a `ring`, or None if it is made of flip-flops."""
    return _ram(length, width, target) if length * width > _LONGEST_RING_BITS else None


def counter_storage(options: LearningOptions) -> Storage:
    return _ram(options.rows * options.beats, options.word_bits, options.target)


def record_storage(options: LearningOptions) -> Storage:
    """Each pair's number of samples, and its label."""
    return _ram(options.rows, options.max_group.bit_length() + 1, options.target)


class Windows(NamedTuple):
    """The window for each size of group, as words of `a_bits` and then `b_bits`."""

    words: list[int]
    a_bits: int
    b_bits: int
    storage: Storage

    @classmethod
    def of(cls, options: LearningOptions) -> "Windows":
        sizes = range(1, options.max_group + 1)
        windows = [window(options.inputs, size, options.k) for size in sizes]
        a_bits, b_bits = (index_bits(max(ends) + 1) for ends in zip(*windows, strict=True))
        # Size 0 has no window. It repeats that of size 1, which costs least if the table is logic.
        words = [a | b << a_bits for a, b in (windows[0], *windows)]
        storage = plan_storage(len(words), a_bits + b_bits, 0, options.target)
        return cls(words, a_bits, b_bits, storage)


def ring(
    m: Module, platform: object, newest: Signal, advance: Value, length: int, target: Target
) -> Value:
    """Delay the register `newest`, which loads on `advance`, by `length - 1` loads."""
    if (storage := ring_storage(length, len(newest), target)) is None:
        oldest = newest
        for place in range(1, length):
            oldest = delayed(m, oldest, advance, f"{newest.name}{place}")
        return oldest
    ram = add_module(m, platform, f"{newest.name}s", BankedMemory(storage))
    pointer = Signal(index_bits(length), name="ring_pointer")
    following = Signal.like(pointer, name="ring_following")
    after = Signal.like(pointer, name="ring_after")
    m.d.comb += [
        following.eq(Mux(pointer == length - 1, 0, pointer + 1)),
        after.eq(Mux(following == length - 1, 0, following + 1)),
        ram.write_address.eq(pointer),
        ram.write_data.eq(newest),
        ram.write_enable.eq(advance),
        ram.read_address.eq(Mux(advance, after, following)),
    ]
    m.d.sync += pointer.eq(Mux(advance, following, pointer))
    return ram.read_data


class Counters(wiring.Component):
    """The counters' memory. It stores each counter minus 1, whose sign bit is then the weight's.

    Ports
    -----
    address, learn
        The word to read, and whether to update it.
    x, positive, fresh
        A clock later: the sample's inputs and its label, and whether the counters start from 0.
        Because of `fresh`, the memory never has to be cleared.
    word, negative
        At the same time: the word as it was read, and which of its weights are -1.
    """

    def __init__(self, options: LearningOptions) -> None:
        self._options = options
        super().__init__(
            {
                "address": In(index_bits(options.rows * options.beats)),
                "learn": In(1),
                "x": In(options.lanes),
                "positive": In(1),
                "fresh": In(1),
                "word": Out(options.lanes * options.counter_bits),
                "negative": Out(options.lanes),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        options = self._options
        ram = BankedMemory(counter_storage(options))
        add_module(m, platform, "counter_memory", ram)
        stored = [
            ram.read_data.word_select(lane, options.counter_bits) for lane in range(options.lanes)
        ]
        updated = [self._updated(m, lane, old) for lane, old in enumerate(stored)]
        m.d.comb += [
            ram.read_address.eq(self.address),
            ram.write_address.eq(registered(m, self.address, "address_read")),
            ram.write_enable.eq(registered(m, self.learn, "writing")),
            ram.write_data.eq(concatenate(updated)),
            self.word.eq(ram.read_data),
            self.negative.eq(concatenate([old[-1] for old in stored])),
        ]
        return m

    def _updated(self, m: Module, lane: int, old: Value) -> Value:
        down = named(m, self.x[lane] ^ self.positive, f"lane{lane}_down")
        if len(old) == 1:  # With one bit, any step ends at a limit.
            return down
        limit = Mux(down, old[-1] & ~old[:-1].any(), ~old[-1] & old[:-1].all())
        at_limit = named(m, limit, f"lane{lane}_at_limit")
        # Add 0 or -1, and a carry that makes the step or cancels it. With `down` itself as the
        # operand, each bit's sum and its choice of a fresh start fit one LUT.
        moved = old + down.replicate(len(old)) + (at_limit == down)
        first = Cat(0, down.replicate(len(old) - 1))
        return named(m, Mux(self.fresh, first, moved[: len(old)]), f"lane{lane}_new")


class Groups(wiring.Component):
    """Tracks each pair's label and number of samples, and looks up its window.

    The pairs fill up in order. Those after the open one count as empty, whatever their RAM holds.

    Ports
    -----
    sample, label
        A sample begins.
    accepted, fresh
        From the next clock on: there was room for it, and it is the first in its pair.
    close, clear
        Go on to the next pair; empty all pairs.
    open_row
        The pair that is learning.
    reading, row
        A recall is under way, and the pair that it asks about.
    used, positive, a, b
        Two clocks later: whether that pair has samples, its label, and its window.
    """

    def __init__(self, options: LearningOptions) -> None:
        self._options = options
        self._windows = Windows.of(options)
        super().__init__(
            {
                **{name: In(1) for name in ("sample", "label", "close", "clear", "reading")},
                "row": In(index_bits(options.rows)),
                **{name: Out(1) for name in ("accepted", "fresh", "used", "positive")},
                "open_row": Out(index_bits(options.rows)),
                "a": Out(self._windows.a_bits),
                "b": Out(self._windows.b_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        options = self._options
        closed = Signal(range(options.rows + 1), name="closed")
        size = Signal(range(options.max_group + 1), name="size")
        label = Signal(name="group_label", reset_less=True)
        full = named(m, closed == options.rows, "full")
        room = named(m, ~full & (size != options.max_group), "room")
        m.d.comb += self.open_row.eq(closed)
        with m.If(self.sample):
            m.d.sync += [self.accepted.eq(room), self.fresh.eq(size == 0)]
            with m.If(room):
                m.d.sync += size.eq(size + 1)
            with m.If(size == 0):
                m.d.sync += label.eq(self.label)
        with m.If(self.close & ~full):
            m.d.sync += closed.eq(closed + 1)
        with m.If(self.clear):
            m.d.sync += closed.eq(0)
        with m.If(self.close | self.clear):
            m.d.sync += size.eq(0)

        layout = data.StructLayout({"size": len(size), "positive": 1})
        records = BankedMemory(record_storage(options))
        add_module(m, platform, "records", records)
        record = layout(records.read_data)
        table = BankedMemory(self._windows.storage, self._windows.words)
        add_module(m, platform, "windows", table)
        reached = registered(m, self.row <= closed, "reached")
        m.d.comb += [
            records.write_address.eq(closed),
            records.write_data.eq(Cat(size, label)),
            records.write_enable.eq(~self.reading & ~full),
            records.read_address.eq(self.row),
            table.read_address.eq(record.size),
            Cat(self.a, self.b).eq(table.read_data),
            self.used.eq(registered(m, reached & (record.size != 0), "has_samples")),
            self.positive.eq(registered(m, record.positive, "is_positive")),
        ]
        return m
