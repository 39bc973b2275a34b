"""Many trainings by backpropagation at once, in vector lanes and threads.

A thread takes turns among a few banks, so that one computes while another waits for its output
unit. Time passes in rounds of whole sweeps. After a round every job is checked, and the slot of
one that has ended takes the next job from a queue that all threads share.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .backprop_banks import Layout, pack, plan_bank, unpack
from .backprop_passes import advance, forward
from .floats import WIDTH, Floats, Real, aligned_floats, as_conditions
from .jit import helper, kernel, primitive
from .threads import run_chunks
from .vectors import Code, Memory, Value, Words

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
