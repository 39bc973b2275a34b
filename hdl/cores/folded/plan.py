"""A folded core as plain data: what it reads on each clock, from where, and for how long.

A *lane* compares some of a layer's inputs with one row's weights on each clock.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import gcd
from typing import Literal, NamedTuple

from ...lib.memory import LUT_DEPTH, Storage, plan_storage
from ...lib.sizes import ceil_div, index_bits
from ...lib.spram import SpramStorage
from .task import Task
from .walk import Walk

Intake = Literal["register", "shared", "double"]
"""Where the input waits: in flip-flops, if it comes in one beat; in the memory of the hidden
bits; or in a memory of two vectors, one of which fills while the other is read."""

# Reading, comparing with the weights, adding up and storing each take a clock.
_FIXED_STAGES = 4
# The widest counts that take one clock and two, at about six LUTs between registers.
_COUNT_WIDTHS = (24, 256)
# Finding a step's two lines, shifting it out of them, and masking its padding.
_WINDOW_STAGES = 3
# The cells that pairs save for each weight of a word, and those that they add to a loader.
_HALF_A_LANE = 1.3
_LOADING_PAIRS = 40


class Filling(NamedTuple):
    """How a layer's input arrives: so many `bits` in pieces, of which a pixel's last is `short`."""

    bits: int
    piece: int
    short: int


class Turning(NamedTuple):
    """Pieces from one source fill a ring of 2 ** `high` grains, which turns to meet their place.

    They start at multiples of 2 ** `low` grains, so it takes `high - low` rounds of multiplexers.
    """

    low: int
    high: int

    @classmethod
    def of(cls, fillings: Sequence[Filling], line: int, grain: int) -> "Turning":
        high = (ceil_div(max(each.piece for each in fillings), grain) - 1).bit_length()
        return cls(gcd(_write_grain(fillings, line) // grain, 1 << high).bit_length() - 1, high)


def _write_grain(fillings: Sequence[Filling], line: int) -> int:
    return gcd(line, *(size for each in fillings for size in (each.piece, each.short)))


class Shelf(NamedTuple):
    """A memory for layers' inputs, which lie in it without gaps, in lines of so many `positions`.

    Attributes
    ----------
    read_grain, step
        A step starts at a multiple of `read_grain` bits, its position, and takes up to `step`. A
        longer one than the grain may cross into the next line, so even and odd lines have a bank
        each.
    write_grain, piece, spill
        A piece starts at a multiple of `write_grain` bits, has up to `piece`, and may end `spill`
        bits into the next line.
    turnings
        For each source of pieces: "beat", "fired" or both.
    starts, ends
        For each layer that reads here, its first line and the one after its last.
    """

    read_grain: int
    positions: int
    step: int
    write_grain: int
    piece: int
    spill: int
    turnings: dict[str, Turning]
    starts: dict[int, int]
    ends: dict[int, int]

    @classmethod
    def of(cls, walks: dict[int, Walk], fillings: Sequence[Filling]) -> "Shelf":
        """Lay out the inputs of some layers. They take turns at two regions."""
        filled = [fillings[layer] for layer in walks]
        read_grain = gcd(*(walk.read_grain for walk in walks.values()))
        step, piece = max(walk.step_bits for walk in walks.values()), max(f.piece for f in filled)
        positions = 1 << (ceil_div(max(step, piece), read_grain) - 1).bit_length()
        line = read_grain * positions
        grain = _write_grain(filled, line)
        sources = {
            "beat": [fillings[layer] for layer in walks if layer == 0],
            "fired": [fillings[layer] for layer in walks if layer > 0],
        }
        turnings = {name: Turning.of(own, line, grain) for name, own in sources.items() if own}
        crossing = (f for f in filled if f.bits > line and (f.short < f.piece or line % f.piece))
        spill = max((each.piece - grain for each in crossing), default=0)
        lines = {layer: ceil_div(fillings[layer].bits, line) for layer in walks}
        boundary = max((count for layer, count in lines.items() if layer % 2 == 0), default=0)
        starts = {layer: boundary * (layer % 2) for layer in walks}
        ends = {layer: starts[layer] + count for layer, count in lines.items()}
        return cls(read_grain, positions, step, grain, piece, spill, turnings, starts, ends)

    @property
    def line(self) -> int:
        return self.read_grain * self.positions

    @property
    def lines(self) -> int:
        return max(self.ends.values())

    @property
    def banks(self) -> int:
        return 2 if self.step > self.read_grain and self.lines > 1 else 1


_walk = lru_cache(maxsize=1 << 12)(Walk)  # The plans of a search have most layers in common.


@dataclass(frozen=True)
class FoldedPlan:
    """`lanes` rows at a time, `width` weights a word. The last layer uses only `last_lanes`.

    A word serves `slices` clocks if the inputs are integers, and otherwise one. With
    `spares_blocks` the thresholds lie in logic, even where a RAM block would be smaller.
    """

    task: Task
    lanes: int
    width: int
    last_lanes: int
    intake: Intake
    slices: int = 1
    spares_blocks: bool = False

    @cached_property
    def walks(self) -> tuple[Walk, ...]:
        task = self.task
        lanes = [*[self.lanes] * (len(task.rows) - 1), self.last_lanes]
        layers = zip(task.stored_scans, task.rows, lanes, strict=True)
        return tuple(_walk(*layer, self.width, self.slices) for layer in layers)

    @cached_property
    def fillings(self) -> tuple[Filling, ...]:
        """For each layer. What follows the last value in a piece is stored, but never counts."""
        task = self.task
        found = [Filling(task.beats * task.beat_width, task.beat_width, task.beat_width)]
        piece = min(self.lanes, max(task.rows[:-1], default=1)) * task.taps
        for walk in self.walks[:-1]:
            whole = (walk.groups - 1) * piece
            short = walk.rows * task.taps - whole if walk.scan.pixels > 1 else piece
            pixel = whole + short
            found.append(Filling(walk.scan.pixels * pixel, min(piece, pixel), short))
        return tuple(found)

    @cached_property
    def shelves(self) -> dict[str, Shelf]:
        """The "inputs" and the "activations", where the core has those memories."""
        walks = dict(enumerate(self.walks))
        shelves = {}
        if self.intake != "shared":
            first = {0: walks.pop(0)}
            if self.intake == "double":
                shelves["inputs"] = Shelf.of(first, self.fillings)
        if walks:
            shelves["activations"] = Shelf.of(walks, self.fillings)
        return shelves

    @property
    def step_bits(self) -> int:
        """The most bits that the lanes take in a clock."""
        return max(self.width, self.walks[0].step_bits)

    @property
    def slice_bits(self) -> int:
        return (self.slices - 1).bit_length()

    @property
    def position_bits(self) -> int:
        """The width of a position on any shelf."""
        shelves = self.shelves.values()
        return max(
            ((s.positions - 1).bit_length() + index_bits(s.lines) for s in shelves), default=1
        )

    @property
    def counts_positions(self) -> bool:
        """Whether steps take one position after another, so that their counter gives it."""
        return not self.task.has_windows and self.is_summed

    @property
    def padding_grain(self) -> int:
        """A kernel's padding starts and ends at multiples of so many bits. 0 if there is none."""
        return gcd(*(walk.read_grain for walk in self.walks if walk.scan.is_padded))

    @property
    def read_stages(self) -> int:
        """The clocks that a step's inputs take beyond the one of their memory."""
        return _WINDOW_STAGES * self.task.has_windows

    @cached_property
    def is_paired(self) -> bool:
        """Whether the lanes compare inputs in pairs, as counts.py explains.

        Pairs halve each lane, but add half a lane and an adder in the loader. And only a LUT that
        compares a single weight has room to choose between two RAM blocks.
        """
        weights, half = self.memories["weights"], _HALF_A_LANE * self.width
        choosing = self.width * (weights.in_blocks and weights.cost.cells > 0)
        saved = self.lanes * (half - choosing - 1) - half - _LOADING_PAIRS * self.task.loadable
        return saved > 0 and not self.task.scans[-1].is_integer

    @property
    def is_summed(self) -> bool:
        """Whether any window takes more than one step."""
        return any(walk.steps * walk.scan.runs * walk.scan.fills > 1 for walk in self.walks)

    @property
    def total_bits(self) -> int:
        """The width of an accumulator. It may wrap where the sum with an offset does."""
        bits = self.task.count_bits
        if self.is_paired:  # A pair adds at most 3.
            scans = (walk.scan for walk in self.walks if not walk.scan.is_integer)
            most = max(scan.fills * scan.runs * 12 * ceil_div(scan.run, 8) for scan in scans)
            bits = max(bits, most.bit_length())
        return min(bits, self.task.entry_fields["offset"])

    @property
    def count_stages(self) -> int:
        return 1 + sum(self.step_bits > width for width in _COUNT_WIDTHS)

    @property
    def pool_stages(self) -> int:
        return int(self.task.has_pools)

    @property
    def scale_stages(self) -> int:
        """A clock for the scores, and one for each round of adding partial products and a bias."""
        task = self.task
        if not task.scale_fields:
            return 0
        return 1 + min(task.score_bits, task.scale_fields["scale"]).bit_length()

    @property
    def argmax_stages(self) -> int:
        """A clock for the scores, and one for each round among a group's."""
        is_argmax = self.task.outline.output == "argmax"
        return 1 + (self.last_lanes - 1).bit_length() if is_argmax else 0

    @property
    def _drain(self) -> int:
        """The clocks between two layers, from when the lanes have the last inputs of the first."""
        return _FIXED_STAGES + self.count_stages + self.pool_stages

    @cached_property
    def _busy_clocks(self) -> int:
        layers = sum(walk.clocks + self.read_stages + self._drain for walk in self.walks)
        return layers + self.scale_stages + self.argmax_stages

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
        ending = self._drain + self.scale_stages + self.argmax_stages
        return self._busy_clocks + max(0, filling - ending)

    @cached_property
    def memories(self) -> dict[str, Storage]:
        """The `network_memories`, and each shelf's banks."""
        memories = dict(self.network_memories)
        for name, shelf in self.shelves.items():
            depth = ceil_div(shelf.lines, shelf.banks) * (2 if name == "inputs" else 1)
            for bank in bank_names(name, shelf):
                memories[bank] = plan_storage(depth, shelf.line, shelf.line, self.task.target)
        return memories

    @cached_property
    def network_memories(self) -> dict[str, Storage]:
        """What a load writes: the "weights", the "thresholds" and any "scales"."""
        memories = {"weights": self._weights(), "thresholds": self._thresholds()}
        return memories | {"scales": self._scales()} if self.task.scale_fields else memories

    def _weights(self) -> Storage:
        task, depth, width = self.task, sum(w.words for w in self.walks), self.lanes * self.width
        if task.in_spram:
            return SpramStorage.of(depth, width)
        used = used_columns(task, self.lanes, self.width, self.last_lanes)
        granule, blank = (8, 0) if task.loadable else (0, width - used)
        return plan_storage(
            depth, width, granule, task.target, blank=blank, logic_allowed=depth <= LUT_DEPTH
        )

    def _thresholds(self) -> Storage:
        task, entries = self.task, self.lanes * self.task.taps
        width = entries * task.entry_bits
        # The bits that differ only between layers are the same in all lanes.
        shared = (task.entry_bits - task.varying_bits) * (len(self.walks) > 1)
        # A lane that serves no last layer has no use for these fields.
        unused = task.entry_fields["odd"] + task.entry_fields["rank"]
        return plan_storage(
            sum(walk.stored_groups for walk in self.walks),
            width,
            task.entry_bits * task.loadable,
            task.target,
            varying=min(width, round(entries * task.varying_bits + shared)),
            blank=0 if task.loadable else (entries - self.last_lanes) * unused,
            blocks_allowed=not self.spares_blocks,
        )

    def _scales(self) -> Storage:
        task, bits = self.task, sum(self.task.scale_fields.values())
        shape = self.walks[-1].stored_groups, self.last_lanes * bits, bits * task.loadable
        return plan_storage(*shape, task.target, blocks_allowed=not self.spares_blocks)


def used_columns(task: Task, lanes: int, width: int, last_lanes: int) -> int:
    """The bits of a word of weights that some layer uses. Short runs and few rows leave others."""
    counts = [*(min(lanes, rows) for rows in task.rows[:-1]), last_lanes]
    runs = (min(scan.run, width) for scan in task.stored_scans)
    used = covered = 0
    for run, count in sorted(zip(runs, counts, strict=True), reverse=True):
        used += run * max(0, count - covered)
        covered = max(covered, count)
    return used


def bank_names(name: str, shelf: Shelf) -> list[str]:
    return [name] if shelf.banks == 1 else [f"even_{name}", f"odd_{name}"]


def fewest_cycles(task: Task, lanes: int, width: int, slices: int) -> int:
    """A quick lower bound on the cycles of every plan with this parallelism."""
    reading = sum(
        ceil_div(rows, lanes) * scan.visits * ceil_div(scan.run * slices**scan.is_integer, width)
        for scan, rows in zip(task.stored_scans, task.rows, strict=True)
    )
    return max(reading + len(task.rows) * (_FIXED_STAGES + 1), task.beats + 1)
