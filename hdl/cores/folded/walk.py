"""One layer's way through the lanes, as nested loops and the cursors that they move."""

from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import Literal, NamedTuple, get_args

from ...lib.sizes import ceil_div
from .scan import Scan

Loop = Literal[
    "step", "kernel_row", "plane", "fill", "pool_column", "pool_row", "group", "column", "row"
]
LOOPS: tuple[Loop, ...] = get_args(Loop)
"""From the innermost, which moves on with every clock."""


class Cursor(NamedTuple):
    """A number that begins at `start`, and grows by a stride for each turn of a loop."""

    start: int
    strides: dict[Loop, int]

    def in_units(self, unit: int) -> "Cursor":
        return Cursor(self.start // unit, {loop: n // unit for loop, n in self.strides.items()})

    def moved(self, offset: int) -> "Cursor":
        return Cursor(self.start + offset, self.strides)

    def up_to(self, limit: int) -> "Cursor":
        """`limit` less this cursor."""
        return Cursor(limit - self.start, {loop: -n for loop, n in self.strides.items()})


@dataclass(frozen=True)
class Walk:
    """`lanes` of a layer's stored `rows` at a time, which is a *group*, and a step a clock.

    Each run of a row starts a new word of `width` weights. A step takes a whole word or, where the
    inputs are integers, one of its `slices`.
    """

    scan: Scan
    rows: int
    lanes: int
    width: int
    slices: int

    @cached_property
    def values(self) -> int:
        """The inputs that a step takes."""
        most = self.width // self.slices if self.scan.is_integer else self.width
        return most if self.scan.is_dense and not self.scan.is_integer else min(most, self.scan.run)

    @property
    def step_bits(self) -> int:
        return self.values * self.scan.value.width

    @property
    def last_step_bits(self) -> int:
        """What is left of a run for its last step."""
        return ((self.scan.run - 1) % self.values + 1) * self.scan.value.width

    @cached_property
    def steps(self) -> int:
        return ceil_div(self.scan.run, self.values)

    @cached_property
    def groups(self) -> int:
        """For each pixel."""
        return ceil_div(self.rows, self.lanes)

    @property
    def stored_groups(self) -> int:
        return self.groups * self.scan.repeats

    @property
    def run_words(self) -> int:
        return ceil_div(self.scan.run, self.width)

    @cached_property
    def words(self) -> int:
        """Of the memory of weights."""
        return self.stored_groups * self.scan.runs * self.run_words

    @cached_property
    def clocks(self) -> int:
        return self.groups * self.scan.visits * self.steps

    @cached_property
    def read_grain(self) -> int:
        """Every step starts at a multiple of so many bits of the input."""
        return gcd(self.step_bits, 0 if self.scan.is_dense else self.scan.pixel_bits)

    @cached_property
    def turns(self) -> dict[Loop, int]:
        """How often each loop runs."""
        scan = self.scan
        inner = self.steps, scan.shape.kernel.size[0], scan.planes, scan.fills
        outer = *scan.pool.size[::-1], self.groups, *scan.shape.pooled[::-1]
        return dict(zip(LOOPS, (*inner, *outer), strict=True))

    def weight_cursor(self) -> Cursor:
        """In slices, from the layer's first word."""
        scan, run = self.scan, self.run_words * self.slices
        pixel = self.groups * scan.runs * run * (scan.repeats > 1)
        strides: dict[Loop, int] = {
            "step": 1 if scan.is_integer else self.slices,
            "kernel_row": run,
            "plane": run * self.turns["kernel_row"],
            "group": run * scan.runs,
            "column": pixel,
            "row": pixel * self.turns["column"],
        }
        return Cursor(0, strides)

    def input_cursor(self) -> Cursor:
        """In bits, from the input's first. It strays into the padding."""
        height, width, _ = self.scan.shape.image
        row = width * self.scan.pixel_bits
        across, down = self._across(), self._down()
        strides = across.strides | {loop: n * row for loop, n in down.strides.items()}
        return Cursor(across.start + down.start * row, strides | {"plane": height * row})

    def padding_cursors(self, grain: int) -> tuple[Cursor, Cursor]:
        """The grains from a step's start to where the image's row starts, and to its end."""
        if not self.scan.is_padded:
            return Cursor(0, {}), Cursor(ceil_div(self.step_bits, grain), {})
        across, row = self._across(), self.scan.shape.image[1] * self.scan.pixel_bits
        return across.up_to(0).in_units(grain), across.up_to(row).in_units(grain)

    def row_guards(self) -> list[Cursor]:
        """Two cursors, of which one is negative where a step lies above or below the image."""
        if not self.scan.is_padded:
            return [Cursor(0, {})] * 2
        return [self._down(), self._down().up_to(self.scan.shape.image[0] - 1)]

    def pool_guards(self) -> list[Cursor]:
        """Four cursors, of which one is negative where a window lies in the pool's padding."""
        places = self._pooled(0), self._pooled(1)
        sides = zip(places, self.scan.shape.positions, strict=True)
        return [*places, *(place.up_to(count - 1) for place, count in sides)]

    def moves(self, cursor: Cursor) -> dict[Loop, int]:
        """What a cursor grows by when each loop that has more than one turn goes on."""
        moves, inner = {}, 0
        for loop, turns in self.turns.items():
            if turns > 1:
                moves[loop] = (stride := cursor.strides.get(loop, 0)) - inner
                inner += stride * (turns - 1)
        return moves

    def end(self, cursor: Cursor) -> int:
        """A cursor's value in the last step."""
        return cursor.start + sum(n * (self.turns[loop] - 1) for loop, n in cursor.strides.items())

    def extent(self, cursor: Cursor) -> list[int]:
        """The least and greatest value of a cursor, whose strides all have one sign."""
        return sorted([cursor.start, self.end(cursor)])

    def _pooled(self, axis: int) -> Cursor:
        """The window's number, down (0) or across (1)."""
        pool = self.scan.pool
        inner, outer = _ALONG[axis]
        return Cursor(-pool.padding[axis], {inner: 1, outer: pool.stride[axis]})

    def _window(self, axis: int, unit: int) -> Cursor:
        """Where the window starts, with `unit` for each pixel."""
        kernel, (start, strides) = self.scan.shape.kernel, self._pooled(axis)
        stride = kernel.stride[axis] * unit
        moves = {loop: n * stride for loop, n in strides.items()}
        return Cursor(start * stride - kernel.padding[axis] * unit, moves)

    def _down(self) -> Cursor:
        start, strides = self._window(0, 1)
        return Cursor(start, strides | {"kernel_row": 1})

    def _across(self) -> Cursor:
        start, strides = self._window(1, self.scan.pixel_bits)
        return Cursor(start, strides | {"step": self.step_bits})


_ALONG: tuple[tuple[Loop, Loop], ...] = (("pool_row", "row"), ("pool_column", "column"))
