"""Many trainings by backpropagation at once, in vector lanes and threads.

A bank holds the networks of WIDTH / span jobs side by side: each job has `span` lanes of every
vector. A row is `span` hidden units of each job, and a tile is the rows that are computed
together in registers. The span depends on the network alone, so a job's arithmetic is the same
in any company. A bank's vectors are, in order:

- the output unit's FIELD, DELTA and BIAS and, without hidden units, its weights from BODY on;
- from BODY on, the tiles, each as planes of one vector a row;
- with momentum, all that again, for each weight's last move;
- the patterns, each a label and then its inputs.

So each weight is read and written once an update. backprop_banks.py has the layout.

A thread takes turns among a few banks, so that one computes while another waits for its output
unit. Time passes in rounds of whole sweeps. After a round every job is checked, and the slot of
one that has ended takes the next job from a queue that all threads share.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .runtime.floats import WIDTH, Floats, Real, Sum, aligned_floats, as_conditions
from .runtime.jit import helper, kernel, primitive
from .runtime.threads import run_chunks
from .runtime.vectors import Code, Memory, Value, Variable, Words

FIELD, DELTA, BIAS, BODY = range(4)
# A tile's planes. A unit that only pads a row is not PRESENT, and its output is always 0.
OUTPUT, PRESENT, OUTGOING, UNIT_BIAS, INCOMING = range(5)
TILE_ROWS = (5, 3, 1)
# Incoming weights are stored times this, so that a unit's output is 1 / (1 + 2^field).
TO_EXPONENT = -math.log2(math.e)

# More rows waste less on padding and on the output unit, but slow a job that runs alone.
_MOST_ROWS = 25
# Two networks of this many vectors fit the L1 cache.
_MOST_VECTORS = 320


class Layout(NamedTuple):
    """A bank's shape. `moves` (0 without momentum), `patterns` and `size` count floats."""

    inputs: int
    hidden: int
    samples: int
    span: int
    rows: int
    moves: int
    patterns: int
    size: int


def plan_bank(inputs: int, hidden: int, samples: int, momentum: bool) -> Layout:
    """Spread a job over the fewest lanes that keep a bank small."""
    span, most_rows = 1, min(_MOST_ROWS, _MOST_VECTORS // (INCOMING + inputs))
    while span < WIDTH and span * most_rows < hidden:
        span *= 2
    rows = -(-hidden // span)
    network = WIDTH * (BODY + (rows * (INCOMING + inputs) or inputs))
    patterns = network * (1 + momentum)
    size = patterns + WIDTH * samples * (1 + inputs)
    return Layout(inputs, hidden, samples, span, rows, network * momentum, patterns, size)


def pack(layout: Layout, weights: NDArray[np.float64]) -> Floats:
    """A bank without its patterns, where every job has these weights."""
    places, scales, present = _places(layout)
    job = np.zeros(layout.patterns // WIDTH * layout.span, np.float32)
    job[places] = weights * scales
    job[present] = 1
    vectors = job.reshape(-1, layout.span)
    vectors[BIAS] = vectors[BIAS, 0]
    return np.tile(vectors, WIDTH // layout.span).ravel()


def unpack(layout: Layout, bank: Floats) -> NDArray[np.float64]:
    """The weights of a bank's first job."""
    places, scales, _ = _places(layout)
    return bank.reshape(-1, WIDTH)[:, : layout.span].ravel()[places] / scales


def _places(layout: Layout) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Each weight's place among one job's floats, its scale, and each unit's PRESENT place."""
    inputs, hidden, span = layout.inputs, layout.hidden, layout.span
    if not hidden:
        return BIAS + np.arange(1 + inputs), np.ones(1 + inputs), np.arange(0)
    tiles: list[NDArray[np.int64]] = []
    start, left = BODY * span, layout.rows
    for rows in TILE_ROWS:
        count, left = divmod(left, rows)
        floats = np.arange(count * (INCOMING + inputs) * rows * span)
        tiles.extend(start + floats.reshape(count, INCOMING + inputs, rows * span))
        start += len(floats)
    planes = np.hstack(tiles)[:, :hidden]
    places = np.concatenate([planes[UNIT_BIAS:].T.ravel(), [BIAS * span], planes[OUTGOING]])
    scales = np.repeat([TO_EXPONENT, 1], [hidden * (1 + inputs), 1 + hidden])
    return places, scales, planes[PRESENT]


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


_CHECK_INTERVAL = 200
_MOST_BANKS = 4
_L1_BYTES = 40 << 10
# Both in updates of one float: some tens of milliseconds, and about the time to start a thread.
_WORK_A_CALL = 1 << 30
_WORK_A_THREAD = 1 << 24
_FREE = -1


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
        worthwhile = 1 + needed * training.updates * layout.patterns // _WORK_A_THREAD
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
    return unpack(queue.layout, banks[0])


class _Queue:
    def __init__(self, training: Training, points: Floats, labels: Floats) -> None:
        jobs, samples, inputs = points.shape
        self.layout = plan_bank(inputs, training.hidden, samples, training.momentum > 0)
        self.learned = np.zeros(jobs, np.bool_)
        self._patterns = np.concatenate([labels[..., None], points], 2).reshape(-1)
        self._fresh = pack(self.layout, training.weights)
        self._settings = np.array([training.rate, training.momentum], np.float32)
        self._updates = training.updates
        self._taken = np.zeros(1, np.int64)

    def drain(self, banks: Floats) -> Iterator[None]:
        """Train in these banks until no job is left, and yield after each short call."""
        layout = self.layout
        period = check_period(layout.samples)
        rounds = max(1, _WORK_A_CALL // (period * len(banks) * layout.patterns))
        jobs = np.full((len(banks), WIDTH // layout.span), _FREE, np.int64)
        ages, busy = np.zeros_like(jobs), np.zeros(len(banks), np.int64)
        slots = (banks.reshape(-1), jobs, ages, busy)
        queue = (self._patterns, self._fresh, self._taken, self.learned)
        shape = np.array(layout, np.int64)
        while _train(*slots, *queue, layout, shape, self._settings, self._updates, period, rounds):
            yield


@kernel
def _train(
    banks: Floats,
    jobs: Words,
    ages: Words,
    busy: Words,
    patterns: Floats,
    fresh: Floats,
    taken: Words,
    learned: NDArray[np.bool_],
    layout: Layout,
    shape: Words,
    settings: Floats,
    updates: int,
    period: int,
    rounds: int,
) -> bool:
    """Run so many rounds. Returns whether any work may be left.

    Each slot has a job and its age in updates. `busy` is scratch, for where the banks that
    have a job start.
    """
    # Every round pauses where a job's last round would end, whether or not one does.
    pause = (updates - 1) % period + 1
    for half in range(2 * rounds):
        first, stop = (pause, period) if half & 1 else (0, pause)
        if first == stop:
            continue
        if first == 0 and taken[0] >= len(learned):
            _close_ranks(banks, jobs, ages, layout)
        count = 0
        for bank in range(len(busy)):
            start, occupied = bank * layout.size, False
            for slot in range(jobs.shape[1]):
                if first == 0 and jobs[bank, slot] == _FREE and taken[0] < len(learned):
                    job = _take(taken)
                    if job < len(learned):
                        jobs[bank, slot], ages[bank, slot] = job, 0
                        lanes = _lanes(layout, slot)
                        floats = layout.size - layout.patterns
                        _load(banks, start, lanes, fresh, layout.patterns, patterns, job, floats)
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
            forward(banks, busy[turn], shape, settings, sample)
        advance(banks, busy, count, shape, settings, sample, stop - first)

        for turn in range(count):
            bank, right = busy[turn] // layout.size, 0
            for slot in range(jobs.shape[1]):
                ages[bank, slot] += stop - first
                if jobs[bank, slot] != _FREE and (stop == period or ages[bank, slot] == updates):
                    right |= _lanes(layout, slot)
            sample = 0
            while right and sample < layout.samples:
                right &= forward(banks, busy[turn], shape, settings, sample)
                sample += 1
            for slot in range(jobs.shape[1]):
                if right & _lanes(layout, slot):
                    learned[jobs[bank, slot]] = True
                if right & _lanes(layout, slot) or ages[bank, slot] == updates:
                    jobs[bank, slot] = _FREE
    return True


@helper
def _close_ranks(banks: Floats, jobs: Words, ages: Words, layout: Layout) -> None:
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
def _lanes(layout: Layout, slot: int) -> int:
    """A bit for each of a slot's lanes."""
    return ((1 << layout.span) - 1) << (slot * layout.span)


@primitive
def _take(code: Code, taken: Memory) -> Value:
    """Count one more job as taken, atomically, and return its number."""
    one = code.constant(1).ir
    return Value(code, code.builder.atomic_rmw("add", taken._pointer, one, "monotonic"))


@primitive
def _load(
    code: Code,
    banks: Memory,
    start: Value,
    lanes: Value,
    fresh: Memory,
    network_floats: Value,
    patterns: Memory,
    job: Value,
    pattern_floats: Value,
) -> None:
    """Put the untrained network and a job's patterns into some lanes of a bank."""
    chosen = as_conditions(lanes.resize(WIDTH))

    def put(index: Value, value: Real) -> None:
        value.where(chosen, Real.load(banks, start + index)).store(banks, start + index)

    with code.loop(0, network_floats, WIDTH) as index:
        put(index, Real.load(fresh, index))
    with code.loop(0, pattern_floats, WIDTH) as index:
        put(network_floats + index, Real.repeat(patterns, (job * pattern_floats + index) // WIDTH))
