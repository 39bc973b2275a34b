"""The ways to build the raw stage, each with its timing and its size."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import lcm
from operator import sub

from ....sim import InputError, Network
from ....sim.encoding.codes import Ladder
from ....sim.encoding.raw import RawColumns
from ....sim.errors import argument
from ....sim.model.fields import Field
from ....sim.model.network import columns_of
from ....sim.model.ports import input_field, port_field
from ...lib.levels import Program, program_for, search_depth, table_depth
from ...lib.memory import Cost, Storage, family_of, mux_cells, plan_storage, size
from ...lib.options import MAX_CYCLES, MAX_VECTOR_BITS, BoardOptions, CoreOptions
from ...lib.sizes import ceil_div, round_up
from ..folded.image import LEVELS_OFFSET
from .logic import diagram

MAX_TABLE_ENTRIES = 1 << 18
# A vector of so few beats goes to the core in one piece.
_FEW_BEATS = 2
# Synthesis finds fewer LUTs than `Diagram.luts` for the bits of an integer. It spends more on
# counters and multiplexers in a Gowin, and on levels in LUTs than on a core's smoother tables.
_INTEGER_LUTS, _GOWIN_CONTROL, _SCATTERED_TABLE = 0.78, 1.4, 1.3
# A stage that is slower than its beats must save so many cells.
_WORTH_WAITING = 100


@dataclass(frozen=True)
class RawPlan:
    """Beats are gathered into a *window* of columns, which is encoded into *words* for the core.

    Attributes
    ----------
    takes, gives
        A vector as it lies on the port, and as the core takes it.
    window
        The columns that are gathered at a time.
    in_table
        Whether one comparator reads the levels from a table, and gives an input a word. Otherwise
        they are constants in logic, and a window becomes one word.
    """

    columns: RawColumns
    options: CoreOptions
    takes: Field
    gives: Field
    window: int
    in_table: bool

    @property
    def code(self) -> Field:
        return replace(self.takes, count=1)

    @property
    def value(self) -> Field:
        return replace(self.gives, count=1)

    @property
    def copies(self) -> int:
        return self.columns.encoding.copies

    @property
    def program(self) -> Program:
        return program_for(self.columns)

    @cached_property
    def ladders(self) -> list[Ladder]:
        """Those of the first window."""
        return [each.ladder for each in self.columns.codings[: self.window]]

    @property
    def beat_width(self) -> int:
        return self.options.stream_width or round_up(self.takes.bits, 8)

    @property
    def beats(self) -> int:
        return ceil_div(self.takes.bits, self.beat_width)

    @property
    def window_bits(self) -> int:
        return self.window * self.takes.width

    @property
    def gathers(self) -> bool:
        """Whether a register holds the window. Logic can read a beat where it lies."""
        return self.in_table or self.window_bits > self.beat_width

    @cached_property
    def word_bits(self) -> int:
        inputs = 1 if self.in_table else sum(each.width for each in self.ladders)
        return inputs * self.copies * self.gives.width

    @property
    def core_width(self) -> int:
        """The bits that the core takes at a time."""
        width = lcm(self.word_bits, 8)
        return width if _FEW_BEATS * width < self.gives.bits else self.gives.bits

    @property
    def core_beats(self) -> int:
        return ceil_div(self.gives.bits, self.core_width)

    @property
    def core_options(self) -> CoreOptions:
        """The options of the core behind the stage. `raw` only tells it what its images hold."""
        width = None if self.options.arch == "combinational" else round_up(self.core_width, 8)
        options = replace(self.options, stream_width=width, bus="stream")
        if room := options.room:
            return BoardOptions.of(options, room=tuple(map(sub, room, self.cost)))
        return options

    @cached_property
    def steps(self) -> list[int]:
        """The clocks that each window is worked on."""
        ladders = [each.ladder for each in self.columns.codings]
        starts = range(0, len(ladders), self.window)
        if not self.in_table:
            return [1] * len(starts)
        depth = search_depth(self.columns.ladders) * (self.gives.kind != "sign")
        clocks = [depth or len(each.levels) or 1 for each in ladders]
        return [sum(clocks[start : start + self.window]) for start in starts]

    @property
    def cycles_per_vector(self) -> int:
        """A window's first beat is taken in the last step of the one before."""
        return self.beats + sum(self.steps) - len(self.steps)

    @property
    def is_queued(self) -> bool:
        """A folded core may take no beat while it computes, and then wants them at full speed."""
        return self.options.arch == "folded" and 1 < self.core_beats < self.cycles_per_vector

    @property
    def latency(self) -> int:
        """Clocks from taking a vector's last beat to offering the core its own."""
        if self.options.arch == "combinational":
            return 0
        return self.gathers + self.in_table * self.steps[-1] + 1 + 2 * self.is_queued

    @property
    def image_offset(self) -> int:
        """Where a load image has the levels, or 0 if no load changes any."""
        return LEVELS_OFFSET if self.options.loadable and table_depth(self.columns) else 0

    @cached_property
    def memories(self) -> dict[str, Storage]:
        target, found = self.options.target, {}
        if self.in_table and (depth := table_depth(self.columns)):
            width = self.takes.width + 1
            found["levels"] = plan_storage(depth, width, width * self.options.loadable, target)
        if self.in_table and (fields := self.program.varying):
            width = max(bits.stop for bits in fields.values())
            found["steps"] = plan_storage(len(self.program.controls), width, 0, target)
        if self.is_queued:
            depth, width = 1 << (self.core_beats + 1).bit_length(), self.core_width + 1
            found["queued inputs"] = plan_storage(depth, width, width, target)
        return found

    @cached_property
    def cost(self) -> Cost:
        """Fitted to nextpnr's counts. Only on iCE40 does a flip-flop take a cell."""
        family, width = family_of(self.options.target), self.takes.width
        ladders = [k for k in self.program.kinds if k.levels] if self.in_table else self.ladders
        luts: float = sum(diagram(each, self.code, self.value).luts for each in ladders)
        luts *= 1 if self.gives.kind == "sign" else _INTEGER_LUTS
        if self.options.arch == "combinational":
            return Cost(round(luts), 0)
        flip_flops: float = self.gathers * self.window_bits
        flip_flops += self.core_width if self.in_table else max(0, self.core_width - luts)
        pieces = self.gathers * ceil_div(self.window_bits, self.beat_width)
        pieces += ceil_div(self.core_width, self.word_bits)
        control = 10.0 + 2 * pieces + 2 * (self.beats - 1).bit_length()
        if self.in_table:
            rows = (len(self.program.controls) - 1).bit_length()
            luts += mux_cells(self.window, width)
            control += 8 + 3 * rows + 2 * (self.window - 1).bit_length() + self.value.width
            control += 2.3 * width * ("levels" in self.memories)
            if self.gives.kind != "sign":
                control += 4 * search_depth(self.columns.ladders)
                luts += mux_cells(len(self.program.kinds), self.value.width)
        if self.image_offset:
            control += 20 + 2 * table_depth(self.columns).bit_length()
            flip_flops += width // 8 * 8
        if self.is_queued:
            control += 5 * self.memories["queued inputs"].depth.bit_length()
        control *= _GOWIN_CONTROL if family == "gowin" else 1
        cells = luts + control + flip_flops * (family == "ice40")
        for each in self.memories.values():
            cells += each.cost.cells * (1 if each.in_blocks or each.granule else _SCATTERED_TABLE)
        return Cost(round(cells), sum(each.cost.ram_blocks for each in self.memories.values()))


def raw_plans(network: Network, options: CoreOptions) -> list[RawPlan]:
    """The stages that `options` allow, at any speed: in logic, from a table, or both."""
    columns = columns_of(network, options.raw)
    assert columns
    takes = port_field(network, options.raw)
    beat = options.stream_width or round_up(takes.bits, 8)
    if beat > MAX_VECTOR_BITS:
        raise InputError(
            f"the raw columns have {takes.bits:,} bits, but a beat has at most "
            f"{MAX_VECTOR_BITS:,}; give {argument('stream_width')}"
        )

    def plan(columns_at_least: int, in_table: bool) -> RawPlan:
        window = min(takes.count, lcm(columns_at_least * takes.width, beat) // takes.width)
        return RawPlan(columns, options, takes, input_field(network), window, in_table)

    in_logic, in_table = plan(len(columns.ladders), False), plan(1, True)
    plans = [in_table] * bool(beat < takes.bits or in_table.image_offset)
    plans = [each for each in plans if table_depth(columns) <= MAX_TABLE_ENTRIES]
    if not in_logic.image_offset and in_logic.window_bits <= MAX_VECTOR_BITS:
        plans.append(in_logic)
    if not plans:
        raise InputError(
            f"{argument('raw')} needs a table of {table_depth(columns):,} levels here, but takes "
            f"at most {MAX_TABLE_ENTRIES:,}; use fewer levels, or the same in every column"
        )
    return plans


def plan_raw(network: Network, options: CoreOptions) -> RawPlan:
    """The smallest stage that is as fast as `options` ask."""
    plans = raw_plans(network, options)
    fast = [each for each in plans if each.cycles_per_vector <= (options.cycles or MAX_CYCLES)]
    if not fast:
        fewest = min(each.cycles_per_vector for each in plans)
        raise InputError(
            f"{argument('cycles', options.cycles)} is too few: the raw columns take {fewest:,} to "
            f"arrive and be encoded; use {argument('cycles', fewest + 1)}"
        )
    return min(fast, key=_burden) if fast[1:] else fast[0]


def _burden(plan: RawPlan) -> int:
    """A pipeline must gather beats, and a folded core must store a vector that comes whole."""
    is_stored = (plan.core_beats > 1) == (plan.options.arch == "pipelined")
    is_slow = plan.cycles_per_vector > plan.beats
    return size(plan.cost) + round(1.5 * plan.gives.bits) * is_stored + _WORTH_WAITING * is_slow
