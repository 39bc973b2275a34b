"""A folded core as plain data: what it reads on each clock, from where, and for how long.

A *lane* compares one *word* of a layer's inputs with one row's weights on each clock. A layer
passes through the lanes in *groups* of rows, and each group takes a clock for each word.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....sim import Network
from ....sim.model.fields import Field
from ....sim.model.network import Output
from ...lib.helpers import index_bits
from ...lib.memory import LUT_DEPTH, Storage, ceil_div, plan_storage
from ...lib.options import CoreOptions, Target
from ...lib.ports import gives_scores, input_field, layer_field


class Rows(NamedTuple):
    """A layer's stored rows, each of which is compared with up to `taps` thresholds.

    Attributes
    ----------
    owners
        For each row, the unit whose weights it holds.
    slots
        For each unit, row * taps + tap.
    opposite
        For each unit, whether its weights are the opposite of its row's.
    """

    owners: NDArray[np.intp]
    slots: NDArray[np.intp]
    opposite: NDArray[np.bool_]


def assign_rows(network: Network, index: int, taps: int) -> Rows:
    """Let up to `taps` units share a stored row. Scores share none: each needs its own adder."""
    layer = network.layers[index]
    if taps == 1 or gives_scores(network, index):
        units = np.arange(layer.units)
        return Rows(units, units * taps, np.zeros(layer.units, bool))
    owners: list[int] = []
    slots: list[int] = []
    free: dict[int, int] = {}
    for unit, row in enumerate(layer.distinct_rows.row.tolist()):
        if free.get(row, 0) % taps == 0:
            free[row] = len(owners) * taps
            owners.append(unit)
        slots.append(free[row])
        free[row] += 1
    sign = layer.distinct_rows.sign
    return Rows(np.array(owners), np.array(slots), sign != sign[owners][np.array(slots) // taps])


Intake = Literal["register", "shared", "double"]
"""Where the input waits: in flip-flops, if it comes in one beat; in the memory of the hidden
bits; or in a memory of two vectors, one of which fills while the other is read."""

# Reading, comparing with the weights, adding up and storing each take a clock.
_FIXED_STAGES = 4
# The widest counts that take one clock and two, at about six LUTs between registers.
_COUNT_WIDTHS = (24, 256)


@dataclass(frozen=True)
class Task:
    """All that a plan depends on. For a loadable core, that is no weight or threshold.

    Attributes
    ----------
    takes, last
        What the first layer takes, and what the last layer gives.
    beat_width
        The bits of the vector in one beat.
    is_ranked
        Whether each class has a stored rank that breaks ties.
    taps, rows, has_opposites
        The thresholds that a row can serve, the rows that each layer then stores, and whether any
        unit has the opposite of its row.
    varying_bits
        The bits in which a unit's entry differs from others of its layer, on average.
    """

    shape: tuple[int, ...]
    output: Output
    target: Target
    loadable: bool
    takes: Field
    last: Field
    beat_width: int
    is_ranked: bool
    taps: int
    rows: tuple[int, ...]
    has_opposites: bool
    varying_bits: float

    @classmethod
    def of(cls, network: Network, options: CoreOptions, taps: int = 1) -> "Task":
        layers = [assign_rows(network, index, taps) for index in range(len(network.layers))]
        takes, loadable = input_field(network), options.loadable
        return cls(
            network.shape,
            network.output,
            options.target,
            loadable,
            takes=takes,
            last=layer_field(network, -1),
            beat_width=min(options.stream_width or takes.bits, takes.bits),
            is_ranked=network.output == "argmax" and (loadable or network.tie_order is not None),
            taps=taps,
            rows=tuple(len(layer.owners) for layer in layers),
            has_opposites=any(layer.opposite.any() for layer in layers),
            varying_bits=0 if loadable else _varying_bits(network),
        )

    @property
    def beats(self) -> int:
        return ceil_div(self.takes.bits, self.beat_width)

    @cached_property
    def count_bits(self) -> int:
        """The width of the number of inputs that differ from a row."""
        return max(self.shape[:-1]).bit_length()

    @cached_property
    def entry_fields(self) -> dict[str, int]:
        """The widths of what is stored for each unit, lowest first. image.py explains them."""
        return {
            "odd": int(self.last.signed),
            "offset": self.count_bits + 1,
            "opposite": int(self.has_opposites),
            "rank": index_bits(self.last.count) if self.is_ranked else 0,
        }

    @cached_property
    def entry_bits(self) -> int:
        return sum(self.entry_fields.values())


def _varying_bits(network: Network) -> float:
    bits = [int(np.ptp(layer.thresholds)).bit_length() for layer in network.layers]
    bits[-1] += network.output != "bits"
    bits[-1] += index_bits(network.shape[-1]) if network.tie_order else 0
    return float(np.average(bits, weights=network.shape[1:]))


class Packing(NamedTuple):
    """Bits arrive in pieces and are read in words. A memory's line holds whole ones of both."""

    piece: int
    word: int
    words: int

    @property
    def line(self) -> int:
        return self.words * self.word

    @property
    def pieces(self) -> int:
        return self.line // self.piece

    def positions(self, bits: NDArray[np.intp]) -> NDArray[np.intp]:
        """Where bits lie once the lines are set end to end."""
        line, place = np.divmod(bits, self.pieces * self.piece)
        return np.asarray(line * self.line + place)

    def span(self, bits: int) -> int:
        """The length of so many bits with the gaps at the ends of their lines."""
        line, place = divmod(bits - 1, self.pieces * self.piece)
        return line * self.line + place + 1


class Pass(NamedTuple):
    """One layer's way through the lanes. Its inputs span `bits`, gaps included."""

    packing: Packing
    bits: int
    lanes: int
    groups: int
    words: int

    @property
    def lines(self) -> int:
        return ceil_div(self.words, self.packing.words)

    @property
    def clocks(self) -> int:
        return self.groups * self.words


def _pass(packing: Packing, inputs: int, rows: int, lanes: int) -> Pass:
    bits = packing.span(inputs)
    return Pass(packing, bits, lanes, ceil_div(rows, lanes), ceil_div(bits, packing.word))


@dataclass(frozen=True)
class FoldedPlan:
    """`lanes` rows at a time, `width` inputs a clock. The last layer uses only `last_lanes`.

    With `spares_blocks` the thresholds lie in logic, even where a RAM block would be smaller.
    """

    task: Task
    lanes: int
    width: int
    last_lanes: int
    intake: Intake
    spares_blocks: bool = False

    @cached_property
    def passes(self) -> tuple[Pass, ...]:
        task = self.task
        slots = [rows * task.taps for rows in task.rows[:-1]]
        pieces = task.beat_width, min(self.lanes * task.taps, max(slots, default=1))
        words = [ceil_div(piece, self.width) for piece in pieces]
        if self.intake == "shared":
            words = [max(words)] * 2
        first, later = (Packing(pieces[k], self.width, words[k]) for k in (0, 1))
        packings = [first, *[later] * len(slots)]
        lanes = [*[self.lanes] * len(slots), self.last_lanes]
        return tuple(map(cache(_pass), packings, [task.shape[0], *slots], task.rows, lanes))

    @property
    def has_gaps(self) -> bool:
        """Whether a stored row differs from the network's by more than padding at its end."""
        return tuple(each.bits for each in self.passes) != self.task.shape[:-1]

    @property
    def count_stages(self) -> int:
        return 1 + sum(self.width > width for width in _COUNT_WIDTHS)

    @property
    def argmax_stages(self) -> int:
        """A clock for the scores, and one for each round among a group's."""
        return 1 + (self.last_lanes - 1).bit_length() if self.task.output == "argmax" else 0

    @cached_property
    def _busy_clocks(self) -> int:
        drain = _FIXED_STAGES + self.count_stages
        return sum(each.clocks + drain for each in self.passes) + self.argmax_stages

    @property
    def latency(self) -> int:
        """Clocks from taking a vector's last beat to handing over its result, in an idle core."""
        return self._busy_clocks + 1

    @property
    def cycles_per_vector(self) -> int:
        filling = self.task.beats + 1
        if self.intake != "shared":
            return max(self._busy_clocks, filling)
        # The memory is free for the next vector once the last layer has read it.
        ending = _FIXED_STAGES + self.count_stages + self.argmax_stages
        return self._busy_clocks + max(0, filling - ending)

    @cached_property
    def first_lines(self) -> tuple[int, ...]:
        """Where each layer's inputs start in their memory. Layers take turns at two regions."""
        even = self.passes[0 if self.intake == "shared" else 2 :: 2]
        boundary = max((each.lines for each in even), default=0)
        return tuple(boundary * (index % 2) for index in range(len(self.passes)))

    @property
    def end_lines(self) -> list[int]:
        """For each layer, the line after the last that it reads."""
        starts = zip(self.first_lines, self.passes, strict=True)
        return [first + each.lines for first, each in starts]

    @cached_property
    def memories(self) -> dict[str, Storage]:
        """The "weights" and "thresholds" and, where there are any, "inputs" and "activations"."""
        task, passes, target = self.task, self.passes, self.task.target
        depth, groups = sum(each.clocks for each in passes), sum(each.groups for each in passes)
        weights, entries = self.lanes * self.width, self.lanes * task.taps * task.entry_bits
        varying = min(entries, round(self.lanes * task.taps * task.varying_bits))
        granule, in_blocks = task.entry_bits * task.loadable, not self.spares_blocks
        memories = {
            "weights": plan_storage(
                depth, weights, 8 * task.loadable, target, logic_allowed=depth <= LUT_DEPTH
            ),
            "thresholds": plan_storage(
                groups, entries, granule, target, varying=varying, blocks_allowed=in_blocks
            ),
        }
        if self.intake == "double":
            line = passes[0].packing.line
            memories["inputs"] = plan_storage(2 * passes[0].lines, line, line, target)
        if ends := self.end_lines[self.intake != "shared" :]:
            line = passes[-1].packing.line
            memories["activations"] = plan_storage(max(ends), line, line, target)
        return memories


def fewest_cycles(task: Task, lanes: int, width: int) -> int:
    """A quick lower bound on the cycles of every plan with this parallelism."""
    layers = zip(task.rows, (task.shape[0], *task.rows[:-1]), strict=True)
    reading = sum(ceil_div(rows, lanes) * ceil_div(fan_in, width) for rows, fan_in in layers)
    return max(reading + len(task.rows) * (_FIXED_STAGES + 1), task.beats + 1)
