"""Trains many small sigmoid networks by backpropagation at once, in vector lanes and threads.

A job is one training. A bank holds the networks of WIDTH / span jobs side by side, so each job has
`span` lanes of every vector. A row is one vector: `span` hidden units of each job. A tile is the
few rows that are computed together in registers. The span depends only on the network, so a job's
result does not depend on which jobs share its bank. A bank's vectors are, in order:

- the output unit's field, delta and bias;
- from _BODY on, the tiles, each as planes of one vector a row. Without hidden units, the output
  unit's weights stand here instead;
- with momentum, a copy of that layout, which holds each weight's last move;
- the samples, each a label and then its inputs.

One pass applies the update for a sample and computes the outputs for the next, so it reads and
writes each weight once. A thread alternates between a few banks, which hides the latency of their
output units. Jobs are checked after each round of whole sweeps. When one has ended, its slot takes
the next job from a queue that all threads share.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .runtime.crew import atomic_add
from .runtime.floats import WIDTH, Floats, Real, aligned_floats, as_conditions
from .runtime.jit import helper, kernel, primitive
from .runtime.threads import run_chunks
from .runtime.vectors import Code, Memory, Value, Variable, Words

# The first vectors of a bank.
_FIELD, _DELTA, _BIAS, _BODY = range(4)
# The planes of a tile. A unit that only pads a row has 0 in _PRESENT, and its output is always 0.
_OUTPUT, _PRESENT, _OUTGOING, _UNIT_BIAS, _INCOMING = range(5)
_TILE_ROWS = (5, 3, 1)
# Incoming weights are stored times this, so that a unit's output is 1 / (1 + 2^field).
_TO_EXPONENT = -math.log2(math.e)

# More rows waste less on padding and on the output unit, but slow a job that runs alone.
_MOST_ROWS = 25
# Two networks of this many vectors fit the L1 cache.
_MOST_VECTORS = 320

# The entries of `settings`.
_RATE, _MOMENTUM = range(2)

# A fit of 2^f for f within 0.5 of zero, good to 1e-7.
_POWER_OF_TWO = (1, 0.693146978, 0.240222421, 0.0555073375, 0.00967151305, 0.00132647273)
# Adding this rounds to an integer, and leaves it in the low bits as a float's exponent field.
_ROUNDER = 1.5 * 2**23 + 127
# Denormal numbers are slow on many CPUs. So exponents are clipped, an output unit that is past
# the clip has no gradient, and a move decays to _LEAST_MOVE instead of towards 0.
_MAX_EXPONENT = 30
_LEAST_MOVE = 1e-30

_CHECK_INTERVAL = 200
_MOST_BANKS = 4
_L1_BYTES = 40 << 10
# In updates of one float: some tens of milliseconds, and about the time to start a thread.
_WORK_A_CALL = 1 << 30
_WORK_A_THREAD = 1 << 24
_FREE = -1  # The job number of an empty slot.


class Training(NamedTuple):
    """What all jobs have in common."""

    hidden: int
    weights: NDArray[np.float64]
    rate: float
    momentum: float
    updates: int


def check_period(samples: int) -> int:
    """The updates from one check of the outputs to the next: whole sweeps, and at least 200."""
    return -(-_CHECK_INTERVAL // samples) * samples


def learn(training: Training, points: Floats, labels: Floats, threads: int) -> NDArray[np.bool_]:
    """Whether each job's labels, (jobs, m) of +-1, are learned on its points, (jobs, m, inputs)."""
    queue = _Queue(training, points, labels)
    layout = queue.layout
    needed = -(-len(points) * layout.span // WIDTH)
    if needed:
        worthwhile = 1 + needed * training.updates * layout.samples_at // _WORK_A_THREAD
        threads = min(threads, needed, worthwhile)
        fitting = max(2, _L1_BYTES // (4 * layout.size))
        banks = min(_MOST_BANKS, fitting, -(-needed // threads))
        run_chunks(lambda _: queue.drain(aligned_floats(banks, layout.size)), threads, 1, threads)
    return queue.learned


def final_weights(training: Training, points: Floats, labels: Floats) -> NDArray[np.float64]:
    """One job's weights, when it has learned or used all its updates."""
    queue = _Queue(training, points[None], labels[None])
    banks = aligned_floats(1, queue.layout.size)
    for _ in queue.drain(banks):
        pass
    places, scales, _ = _places(queue.layout)
    return banks.reshape(-1, WIDTH)[:, : queue.layout.span].ravel()[places] / scales


class BankLayout(NamedTuple):
    """A bank's shape. `moves` (0 without momentum), `samples_at` and `size` are in floats."""

    inputs: int
    hidden: int
    samples: int
    span: int
    rows: int
    moves: int
    samples_at: int
    size: int


def _plan_bank(inputs: int, hidden: int, samples: int, momentum: bool) -> BankLayout:
    """Lay out a bank, with the fewest lanes for each job that keep the bank small."""
    span, most_rows = 1, min(_MOST_ROWS, _MOST_VECTORS // (_INCOMING + inputs))
    while span < WIDTH and span * most_rows < hidden:
        span *= 2
    rows = -(-hidden // span)
    network = WIDTH * (_BODY + (rows * (_INCOMING + inputs) or inputs))
    samples_at = network * (1 + momentum)
    size = samples_at + WIDTH * samples * (1 + inputs)
    return BankLayout(inputs, hidden, samples, span, rows, network * momentum, samples_at, size)


def _fresh_bank(layout: BankLayout, weights: NDArray[np.float64]) -> Floats:
    """A bank without its samples, where every job has these weights."""
    places, scales, present = _places(layout)
    job = np.zeros(layout.samples_at // WIDTH * layout.span, np.float32)
    job[places] = weights * scales
    job[present] = 1
    vectors = job.reshape(-1, layout.span)
    vectors[_BIAS] = vectors[_BIAS, 0]
    return np.tile(vectors, WIDTH // layout.span).ravel()


def _places(layout: BankLayout) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Each weight's place among one job's floats, its scale, and each unit's _PRESENT place."""
    inputs, hidden, span = layout.inputs, layout.hidden, layout.span
    if not hidden:
        return _BIAS + np.arange(1 + inputs), np.ones(1 + inputs), np.arange(0)
    tiles: list[NDArray[np.int64]] = []
    start, left = _BODY * span, layout.rows
    for rows in _TILE_ROWS:
        count, left = divmod(left, rows)
        floats = np.arange(count * (_INCOMING + inputs) * rows * span)
        tiles.extend(start + floats.reshape(count, _INCOMING + inputs, rows * span))
        start += len(floats)
    planes = np.hstack(tiles)[:, :hidden]
    places = np.concatenate([planes[_UNIT_BIAS:].T.ravel(), [_BIAS * span], planes[_OUTGOING]])
    scales = np.repeat([_TO_EXPONENT, 1], [hidden * (1 + inputs), 1 + hidden])
    return places, scales, planes[_PRESENT]


class _Queue:
    def __init__(self, training: Training, points: Floats, labels: Floats) -> None:
        jobs, samples, inputs = points.shape
        self.layout = _plan_bank(inputs, training.hidden, samples, training.momentum > 0)
        self.learned = np.zeros(jobs, np.bool_)
        self._samples = np.concatenate([labels[..., None], points], 2).reshape(-1)
        self._fresh = _fresh_bank(self.layout, training.weights)
        self._settings = np.array([training.rate, training.momentum], np.float32)
        self._updates = training.updates
        self._taken = np.zeros(1, np.int64)

    def drain(self, banks: Floats) -> Iterator[None]:
        """Train in these banks until no job is left, and yield after each short call."""
        layout = self.layout
        period = check_period(layout.samples)
        rounds = max(1, _WORK_A_CALL // (period * len(banks) * layout.samples_at))
        jobs = np.full((len(banks), WIDTH // layout.span), _FREE, np.int64)
        ages, busy = np.zeros_like(jobs), np.zeros(len(banks), np.int64)
        slots = (banks.reshape(-1), jobs, ages, busy)
        queue = (self._samples, self._fresh, self._taken, self.learned)
        shape = np.array(layout, np.int64)
        while _train(*slots, *queue, layout, shape, self._settings, self._updates, period, rounds):
            yield


@kernel
def _train(
    banks: Floats,
    jobs: Words,
    ages: Words,
    busy: Words,
    samples: Floats,
    fresh: Floats,
    taken: Words,
    learned: NDArray[np.bool_],
    layout: BankLayout,
    shape: Words,
    settings: Floats,
    updates: int,
    period: int,
    rounds: int,
) -> bool:
    """Run `rounds` rounds, and return whether any work may be left.

    `jobs` and `ages` hold each slot's job and its number of updates. `busy` is scratch, for the
    offsets of the banks that have a job.
    """
    # A job's last update may fall inside a round, so every round is split in two at that place.
    pause = (updates - 1) % period + 1
    for half in range(2 * rounds):
        first, stop = (pause, period) if half & 1 else (0, pause)
        if first == stop:
            continue
        if first == 0 and taken[0] >= len(learned):
            _compact_banks(banks, jobs, ages, layout)
        count = 0
        for bank in range(len(busy)):
            start, occupied = bank * layout.size, False
            for slot in range(jobs.shape[1]):
                if first == 0 and jobs[bank, slot] == _FREE and taken[0] < len(learned):
                    job = atomic_add(taken, 0, 1)
                    if job < len(learned):
                        jobs[bank, slot], ages[bank, slot] = job, 0
                        lanes = _lanes(layout, slot)
                        floats = layout.size - layout.samples_at
                        _load(banks, start, lanes, fresh, layout.samples_at, samples, job, floats)
                occupied |= jobs[bank, slot] != _FREE
            if occupied:
                busy[count] = start
                count += 1
        if count == 0:
            if first == 0:
                return False
            continue

        sample = first % layout.samples
        for turn in range(count):
            _forward(banks, busy[turn], shape, settings, sample)
        _advance(banks, busy, count, shape, settings, sample, stop - first)

        for turn in range(count):
            bank, right = busy[turn] // layout.size, 0
            for slot in range(jobs.shape[1]):
                ages[bank, slot] += stop - first
                if jobs[bank, slot] != _FREE and (stop == period or ages[bank, slot] == updates):
                    right |= _lanes(layout, slot)
            sample = 0
            while right and sample < layout.samples:
                right &= _forward(banks, busy[turn], shape, settings, sample)
                sample += 1
            for slot in range(jobs.shape[1]):
                if right & _lanes(layout, slot):
                    learned[jobs[bank, slot]] = True
                if right & _lanes(layout, slot) or ages[bank, slot] == updates:
                    jobs[bank, slot] = _FREE
    return True


@helper
def _compact_banks(banks: Floats, jobs: Words, ages: Words, layout: BankLayout) -> None:
    """Move the last jobs into the free slots of earlier banks, so that fewer banks run."""
    slots = jobs.shape[1]
    free, last = 0, jobs.size - 1
    while free // slots < last // slots:
        to, source = divmod(free, slots), divmod(last, slots)
        if jobs[to] != _FREE:
            free += 1
        elif jobs[source] == _FREE:
            last -= 1
        else:
            jobs[to], ages[to], jobs[source] = jobs[source], ages[source], _FREE
            new = to[0] * layout.size + to[1] * layout.span
            old = source[0] * layout.size + source[1] * layout.span
            for vector in range(0, layout.size, WIDTH):
                for index in range(vector, vector + layout.span):
                    banks[new + index] = banks[old + index]


@helper
def _lanes(layout: BankLayout, slot: int) -> int:
    """A bit for each of a slot's lanes."""
    return ((1 << layout.span) - 1) << (slot * layout.span)


@primitive
def _load(
    code: Code,
    banks: Memory,
    start: Value,
    lanes: Value,
    fresh: Memory,
    network_floats: Value,
    samples: Memory,
    job: Value,
    sample_floats: Value,
) -> None:
    """Put the untrained network and a job's samples into some lanes of a bank."""
    chosen = as_conditions(lanes.resize(WIDTH))

    def put(index: Value, value: Real) -> None:
        value.where(chosen, Real.load(banks, start + index)).store(banks, start + index)

    with code.loop(0, network_floats, WIDTH) as index:
        put(index, Real.load(fresh, index))
    with code.loop(0, sample_floats, WIDTH) as index:
        put(network_floats + index, Real.repeat(samples, (job * sample_floats + index) // WIDTH))


@primitive
def _forward(
    code: Code, banks: Memory, start: Value, shape: Memory, settings: Memory, sample: Value
) -> Value:
    """Compute a sample's outputs and prepare its update. Return a bit for each correct lane."""
    step = _BankPass(code, banks + start, _read(shape), settings, sample, None)
    step.hidden_units()
    return step.output_unit().as_bits().resize(64)


@primitive
def _advance(
    code: Code,
    banks: Memory,
    starts: Memory,
    count: Value,
    shape: Memory,
    settings: Memory,
    first: Value,
    updates: Value,
) -> None:
    """Make `updates` updates in each of `count` banks. That for sample `first` is prepared."""
    layout = _read(shape)
    plain = layout["moves"].equals(0)
    prepared = Variable(first)
    for condition, momentum in ((plain, False), (~plain, True)):
        with code.when(condition), code.loop(0, updates):
            update = _Update(prepared.value, momentum)
            sample = (update.sample + 1 < layout["samples"]).choose(update.sample + 1, 0)
            # An output unit is a long chain of dependent instructions. The CPU can overlap those of
            # several banks only if they follow each other.
            for stage in (_BankPass.hidden_units, _BankPass.output_unit):
                with code.loop(0, count) as turn:
                    stage(_BankPass(code, banks + starts[turn], layout, settings, sample, update))
            prepared.value = sample


class _Update(NamedTuple):
    sample: Value
    momentum: bool


class _BankPass:
    """Emits one pass over a bank. A tile's rows go in step, to hide each other's latency."""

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
        self.momentum = Real.repeat(settings, _MOMENTUM) if update and update.momentum else None
        self.inputs, self.span, self.rows, self.moves = (
            layout[name] for name in ("inputs", "span", "rows", "moves")
        )
        self.sample, self.prepared = (
            bank + (layout["samples_at"] + number * (self.inputs + 1) * WIDTH)
            for number in (sample, update.sample if update else sample)
        )
        self.delta = Real.load(bank, _DELTA * WIDTH)
        self.field = Variable(Real.constant(code, 0))

    def hidden_units(self) -> None:
        """Leave each lane's share of the output unit's field in _FIELD."""
        code = self.code
        with code.when(self.rows.equals(0)), code.loop(0, self.inputs) as index:
            before, now = self._input(index)
            weight = self._weight(self.bank + (index + _BODY) * WIDTH, self.delta, before)
            self.field.value = weight * now + self.field.value
        done = Variable(code.constant(0))
        for rows in _TILE_ROWS:
            with code.loop(done.value, self.rows - (rows - 1), rows) as row:
                self._tile(self.bank + (row * (self.inputs + _INCOMING) + _BODY) * WIDTH, rows)
                done.value = row + rows
        self.field.value.store(self.bank, _FIELD * WIDTH)

    def _tile(self, tile: Memory, rows: int) -> None:
        def plane(number: Value | int) -> list[Memory]:
            first = tile + number * (rows * WIDTH)
            return [first + row * WIDTH for row in range(rows)]

        scaled = self.delta * _TO_EXPONENT
        deltas, fields = [], []
        for output, outgoing, bias in zip(
            *map(plane, (_OUTPUT, _OUTGOING, _UNIT_BIAS)), strict=True
        ):
            before = Real.load(output, 0)
            deltas.append(scaled * Real.load(outgoing, 0) * (before - before * before))
            self._weight(outgoing, self.delta, before)
            fields.append(Variable(self._weight(bias, deltas[-1])))
        with self.code.loop(0, self.inputs) as index:
            before, now = self._input(index)
            for place, delta, field in zip(plane(index + _INCOMING), deltas, fields, strict=True):
                field.value = self._weight(place, delta, before) * now + field.value
        powers = _powers_of_two([field.value for field in fields])
        total = self.field.value
        for power, present, output, outgoing in zip(
            powers, *map(plane, (_PRESENT, _OUTPUT, _OUTGOING)), strict=True
        ):
            now = Real.load(present, 0) / (power + 1)
            now.store(output, 0)
            total = now * Real.load(outgoing, 0) + total
        self.field.value = total

    def output_unit(self) -> Value:
        """Compute the output unit in all lanes of each job. Return the lanes that are correct."""
        self.field.value = Real.load(self.bank, _FIELD * WIDTH)
        distance = 1
        while distance < WIDTH:
            with self.code.when(self.code.constant(distance) < self.span):
                bits = self.field.value.bits
                swapped = bits.shuffle(bits, [lane ^ distance for lane in range(WIDTH)])
                self.field.value += Real.of_bits(swapped)
            distance *= 2
        label = Real.load(self.sample, 0)
        field = self.field.value + self._weight(self.bank + _BIAS * WIDTH, self.delta)
        # Computed from the odds of being right, both the error and 1 - error keep their precision.
        exponent = field * (label * -_TO_EXPONENT)
        (odds,) = _powers_of_two([exponent])
        error = 1 / (odds + 1)
        delta = odds * (label * Real.repeat(self.settings, _RATE)) * error * (error * error)
        unclipped = Real.constant(self.code, _MAX_EXPONENT) > abs(exponent)
        delta.where(unclipped, 0).store(self.bank, _DELTA * WIDTH)
        return exponent > 0

    def _input(self, index: Value) -> tuple[Real, Real]:
        """An input in the sample being learned, and in the next."""
        place = (index + 1) * WIDTH
        return Real.load(self.prepared, place), Real.load(self.sample, place)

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
    return {name: shape[index] for index, name in enumerate(BankLayout._fields)}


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
