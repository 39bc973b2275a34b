"""One pass over a bank of sigmoid networks: an update and the next pattern's forward pass at once.

So each weight is read and written once an update. backprop_banks.py has the layout.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .backprop_banks import (
    BIAS,
    BODY,
    DELTA,
    FIELD,
    INCOMING,
    OUTGOING,
    OUTPUT,
    PRESENT,
    TILE_ROWS,
    TO_EXPONENT,
    UNIT_BIAS,
    Layout,
)
from .floats import WIDTH, Real, Sum
from .jit import primitive
from .vectors import Code, Memory, Value, Variable

RATE, MOMENTUM = range(2)

# A fit of 2^f for f within 0.5 of zero, good to 1e-7.
_POWER_OF_TWO = (1, 0.693146978, 0.240222421, 0.0555073375, 0.00967151305, 0.00132647273)
# Adding this rounds to an integer, and leaves it in the low bits as a float's exponent field.
_ROUNDER = 1.5 * 2**23 + 127
# Denormal numbers are slow on many CPUs. So exponents are clipped, an output unit that is past
# the clip has no gradient, and a move decays to _LEAST_MOVE instead of towards 0.
_MAX_EXPONENT = 30
_LEAST_MOVE = 1e-30


@primitive
def forward(
    code: Code, banks: Memory, start: Value, shape: Memory, settings: Memory, sample: Value
) -> Value:
    """Prepare a bank's update for one pattern. Returns a bit for each lane that has it right."""
    step = _Pass(code, banks + start, _read(shape), settings, sample, None)
    step.hidden_units()
    return step.output_unit().as_bits().resize(64)


@primitive
def advance(
    code: Code,
    banks: Memory,
    starts: Memory,
    count: Value,
    shape: Memory,
    settings: Memory,
    first: Value,
    updates: Value,
) -> None:
    """Update `count` banks so many times, from the prepared update for pattern `first` on."""
    layout = _read(shape)
    plain = layout["moves"].equals(0)
    prepared = Variable(first)
    for condition, momentum in ((plain, False), (~plain, True)):
        with code.when(condition), code.loop(0, updates):
            update = _Update(prepared.value, momentum)
            sample = (update.sample + 1 < layout["samples"]).choose(update.sample + 1, 0)
            # An output unit is one long chain. The CPU overlaps those that follow each other.
            for stage in (_Pass.hidden_units, _Pass.output_unit):
                with code.loop(0, count) as turn:
                    stage(_Pass(code, banks + starts[turn], layout, settings, sample, update))
            prepared.value = sample


class _Update(NamedTuple):
    sample: Value
    momentum: bool


class _Pass:
    """Writes a pass over one bank. Lists hold a tile's rows, which hide each other's latency."""

    def __init__(
        self,
        code: Code,
        bank: Memory,
        layout: dict[str, Value],
        settings: Memory,
        sample: Value,
        update: _Update | None,
    ) -> None:
        self.code, self.bank, self.settings = code, bank, settings
        self.updates = update is not None
        self.momentum = Real.repeat(settings, MOMENTUM) if update and update.momentum else None
        self.inputs, self.span, self.rows, self.moves = (
            layout[name] for name in ("inputs", "span", "rows", "moves")
        )
        self.pattern, self.prepared = (
            bank + (layout["patterns"] + number * (self.inputs + 1) * WIDTH)
            for number in (sample, update.sample if update else sample)
        )
        self.delta = Real.load(bank, DELTA * WIDTH)
        self.field = Sum(Real.constant(code, 0))

    def hidden_units(self) -> None:
        """Leave each lane's share of the output unit's field in FIELD."""
        code = self.code
        with code.when(self.rows.equals(0)), code.loop(0, self.inputs) as index:
            before, now = self._input(index)
            weight = self._weight(self.bank + (index + BODY) * WIDTH, self.delta, before)
            self.field.value = weight * now + self.field.value
        done = Variable(code.constant(0))
        for rows in TILE_ROWS:
            with code.loop(done.value, self.rows - (rows - 1), rows) as row:
                self._tile(self.bank + (row * (self.inputs + INCOMING) + BODY) * WIDTH, rows)
                done.value = row + rows
        self.field.value.store(self.bank, FIELD * WIDTH)

    def _tile(self, tile: Memory, rows: int) -> None:
        def plane(number: Value | int) -> list[Memory]:
            first = tile + number * (rows * WIDTH)
            return [first + row * WIDTH for row in range(rows)]

        scaled = self.delta * TO_EXPONENT
        deltas, fields = [], []
        for output, outgoing, bias in zip(*map(plane, (OUTPUT, OUTGOING, UNIT_BIAS)), strict=True):
            before = Real.load(output, 0)
            deltas.append(scaled * Real.load(outgoing, 0) * (before - before * before))
            self._weight(outgoing, self.delta, before)
            fields.append(Sum(self._weight(bias, deltas[-1])))
        with self.code.loop(0, self.inputs) as index:
            before, now = self._input(index)
            for place, delta, field in zip(plane(index + INCOMING), deltas, fields, strict=True):
                field.value = self._weight(place, delta, before) * now + field.value
        powers = _powers_of_two([field.value for field in fields])
        total = self.field.value
        for power, present, output, outgoing in zip(
            powers, *map(plane, (PRESENT, OUTPUT, OUTGOING)), strict=True
        ):
            now = Real.load(present, 0) / (power + 1)
            now.store(output, 0)
            total = now * Real.load(outgoing, 0) + total
        self.field.value = total

    def output_unit(self) -> Value:
        """Every lane of a job computes the same here. Returns those that have the pattern right."""
        self.field.value = Real.load(self.bank, FIELD * WIDTH)
        distance = 1
        while distance < WIDTH:
            with self.code.when(self.code.constant(distance) < self.span):
                bits = self.field.value.bits
                swapped = bits.shuffle(bits, [lane ^ distance for lane in range(WIDTH)])
                self.field.value += Real.of_bits(swapped)
            distance *= 2
        label = Real.load(self.pattern, 0)
        field = self.field.value + self._weight(self.bank + BIAS * WIDTH, self.delta)
        # From the odds of being right, neither the error nor its complement loses digits.
        exponent = field * (label * -TO_EXPONENT)
        (odds,) = _powers_of_two([exponent])
        error = 1 / (odds + 1)
        delta = odds * (label * Real.repeat(self.settings, RATE)) * error * (error * error)
        unclipped = Real.constant(self.code, _MAX_EXPONENT) > abs(exponent)
        delta.where(unclipped, 0).store(self.bank, DELTA * WIDTH)
        return exponent > 0

    def _input(self, index: Value) -> tuple[Real, Real]:
        """An input in the pattern being learned, and in the next."""
        place = (index + 1) * WIDTH
        return Real.load(self.prepared, place), Real.load(self.pattern, place)

    def _weight(self, place: Memory, delta: Real, signal: Real | None = None) -> Real:
        """A weight after the update, if there is one. A bias has no `signal`."""
        weight = Real.load(place, 0)
        if not self.updates:
            return weight
        move = delta if signal is None else delta * signal
        if self.momentum is not None:
            move += Real.load(place, self.moves) * self.momentum + _LEAST_MOVE
            move.store(place, self.moves)
        weight += move
        weight.store(place, 0)
        return weight


def _read(shape: Memory) -> dict[str, Value]:
    return {name: shape[index] for index, name in enumerate(Layout._fields)}


def _powers_of_two(exponents: Sequence[Real]) -> list[Real]:
    clipped = [exponent.clip(_MAX_EXPONENT) for exponent in exponents]
    rounded = [exponent + _ROUNDER for exponent in clipped]
    rests = [exact - (whole - _ROUNDER) for exact, whole in zip(clipped, rounded, strict=True)]
    series = [rest * _POWER_OF_TWO[-1] + _POWER_OF_TWO[-2] for rest in rests]
    for coefficient in _POWER_OF_TWO[-3::-1]:
        series = [value * rest + coefficient for value, rest in zip(series, rests, strict=True)]
    return [
        value * Real.of_bits(whole.bits << 23) for value, whole in zip(series, rounded, strict=True)
    ]
