"""Runs a few built-in vectors through the core, once after configuration."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...hdl.cores.learning.options import LearningOptions
from ...hdl.design.feed import Feed
from ...hdl.design.inputs import affordable
from ...hdl.design.lesson import Lesson
from ...hdl.design.network import expected_results
from ...hdl.design.raw_feed import feed_for
from ...hdl.lib.helpers import lookup, named
from ...hdl.lib.ports import to_integers
from ...hdl.lib.sizes import ceil_div
from ...sim import Network
from ...sim.encoding.codes import Raw
from ...sim.model.bits import random_signs
from ...sim.model.fields import Bits, signs
from ...sim.model.network import Integers, copies_of
from ...sim.model.ports import port_field

VECTORS = 4
MOST_OPERATIONS = 8
# A vector repeats a pattern of about so many bytes, which keeps the table small at any fan-in.
_PATTERN_BYTES = (2, 4, 8, 16)
_AIMED_UNITS = 64
_TRIES_PER_UNIT = 32


class Exam(NamedTuple):
    """A self-test. Each row of `patterns` is repeated to make a vector, and `results` must follow.

    For a learning core, `sidebands` has each vector's `last`, with its operation above that. The
    numbers of vectors and of results are powers of two.
    """

    patterns: Bits
    results: Bits
    sidebands: tuple[int, ...] = ()


def network_exam(network: Network, raw: Raw | None) -> Exam:
    patterns = self_test_patterns(feed := feed_for(network, raw))
    bits = replace(feed.field, count=patterns.shape[1]).encode(patterns)
    return Exam(bits, _results(feed, patterns))


def learning_exam(options: LearningOptions) -> Exam:
    """The shortest lesson whose answers change most often. It leaves the core empty."""
    rng, period = np.random.default_rng(0), 8 * min(_PATTERN_BYTES[0], options.beats)
    lessons = (Lesson.brief(options, rng, period) for _ in range(_TRIES_PER_UNIT))
    lesson = max(lessons, key=lambda each: np.count_nonzero(np.diff(each.answers(), axis=0)))
    patterns = [np.resize(each.x, period) for each in lesson.instructions]
    sidebands = tuple(each.last | each.operation << 1 for each in lesson.instructions)
    return Exam(signs(period).encode(patterns), signs(1).encode(lesson.answers()), sidebands)


def shortest_pattern(network: Network, raw: Raw | None) -> int:
    """The fewest bytes that hold whole inputs, each with its copy."""
    return math.lcm(8, port_field(network, raw).width * (1 if raw else copies_of(network))) // 8


def self_test_patterns(feed: Feed) -> Integers:
    """Choose the shortest patterns among those that give the most different results.

    A pattern holds whole bytes and whole inputs, so that each repeat of it is in range.
    """
    width, unit = feed.field.width, 8 * shortest_pattern(feed.network, feed.raw)
    periods = sorted({math.ceil(8 * size / unit) * unit // width for size in _PATTERN_BYTES})
    choices = [_patterns(feed, period) for period in periods]
    return max(choices, key=lambda patterns: len(np.unique(_results(feed, patterns), axis=0)))


def _candidates(network: Network, period: int) -> Integers:
    """Patterns near a row of weights or its opposite: N-2L-1 hardly ever fires on random ones."""
    rng, first, copies = np.random.default_rng(0), network.layers[0], copies_of(network)
    rows = first.distinct_rows.weights[:_AIMED_UNITS]
    if first.convolution:  # A kernel says nothing of a whole image.
        rows = random_signs(rng, _AIMED_UNITS, period)
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % period)))
    votes = padded.reshape(len(rows), -1, period // copies, copies).sum(axis=(1, 3))
    aims = np.where(votes > 0, 1, -1).astype(np.int8).repeat(_TRIES_PER_UNIT, axis=0)
    flipped = rng.random(aims.shape) < rng.random((len(aims), 1))
    values: Integers = rng.permutation(np.where(flipped, -aims, aims))
    if first.input_range:  # A sign then stands for an end of the range, or for a value near it.
        low, high = first.input_range
        inward = rng.integers(0, rng.integers(1, high - low + 2, (len(aims), 1)), aims.shape)
        values = np.where(values > 0, high - inward, low + inward)
    return values[: affordable(network, VECTORS, len(values))].repeat(copies, axis=1)


def _raw_candidates(feed: Feed, period: int) -> Integers:
    """Patterns of the codes that the test vectors hold, which lie around the levels."""
    rng, count = np.random.default_rng(0), _TRIES_PER_UNIT * _AIMED_UNITS
    rows = feed.varied(_TRIES_PER_UNIT, rng)
    columns = rng.integers(0, rows.shape[1], (count, 1)) + np.arange(period)
    codes: Integers = rows[rng.integers(0, len(rows), (count, 1)), columns % rows.shape[1]]
    return codes[: affordable(feed.network, VECTORS, count)]


def _patterns(feed: Feed, period: int) -> Integers:
    """Patterns of `period` inputs, with results as different as can be found."""
    candidates = _raw_candidates(feed, period) if feed.raw else _candidates(feed.network, period)
    results = _results(feed, candidates)

    chosen = [0]
    while len(chosen) < VECTORS:
        distance = np.min([(results != results[index]).sum(axis=1) for index in chosen], axis=0)
        # Once every result has been seen, they take turns.
        differs = (results != results[chosen[-1]]).any(axis=1)
        merit = 2 * distance + differs
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
    return candidates[chosen]


def _results(feed: Feed, patterns: Integers) -> Bits:
    count = feed.field.count
    rows = np.tile(patterns, ceil_div(count, patterns.shape[1]))[:, :count]
    return expected_results(feed.network, feed.trace(rows))


class SelfTest(wiring.Component):
    """Sends the built-in vectors to the core and checks its results, until `done`.

    The verdict keeps through a reset, since a load may have replaced the network by then.

    Ports
    -----
    vector : Out(stream.Signature(...))
        A byte, and any sideband.
    result : In(stream.Signature(...))
    may_start, gives_up : In(1)
        The test waits for the first. With the second it fails without a vector.
    done, passed : Out(1)
    """

    def __init__(self, exam: Exam, vector_bytes: int) -> None:
        self._vector_bytes, self._sidebands = vector_bytes, exam.sidebands
        self._patterns = to_integers(exam.patterns)
        self._pattern_bytes = exam.patterns.shape[1] // 8
        self._results = to_integers(exam.results)
        sideband_bits = max(exam.sidebands, default=0).bit_length()
        super().__init__(
            {
                "vector": Out(stream.Signature(8 + sideband_bits)),
                "result": In(stream.Signature(exam.results.shape[1])),
                "may_start": In(1),
                "gives_up": In(1),
                "done": Out(1),
                "passed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sent = Signal(range(len(self._patterns) + 1))
        place = Signal(range(self._vector_bytes))
        received = Signal(range(len(self._results)))
        failed = Signal()
        done = Signal(reset_less=True)
        passed = Signal(reset_less=True)

        pattern_place = place[: (self._pattern_bytes - 1).bit_length()]
        # Such a pattern does not repeat in step with the low bits of `place`.
        has_count = self._pattern_bytes.bit_count() > 1 and self._pattern_bytes < self._vector_bytes
        if has_count:
            pattern_place = Signal.like(pattern_place, name="pattern_place")
        width = 8 << len(pattern_place)
        table = Cat(Const(pattern % (1 << width), width) for pattern in self._patterns)
        answers = Cat(Const(result, len(self.result.payload)) for result in self._results)
        expected = answers.word_select(received, len(self.result.payload))
        is_right = named(m, ~failed & (self.result.payload == expected), "is_right")
        m.d.comb += [
            self.vector.payload[:8].eq(table.word_select(Cat(pattern_place, sent[:-1]), 8)),
            self.vector.valid.eq(self.may_start & ~sent[-1] & ~done),
            self.result.ready.eq(~done),
            self.done.eq(done),
            self.passed.eq(passed),
        ]
        vector_ends = place == self._vector_bytes - 1
        if self._sidebands:
            sideband = lookup(m, self._sidebands, sent, "sideband")
            vector_ends |= sideband[-1]  # An operation without a vector takes one beat.
            m.d.comb += self.vector.payload[8:].eq(Cat(sideband[0] & vector_ends, sideband[1:]))
        with m.If(self.vector.valid & self.vector.ready):
            m.d.sync += place.eq(place + 1)
            with m.If(vector_ends):
                m.d.sync += [place.eq(0), sent.eq(sent + 1)]
            if has_count:
                ends = (pattern_place == self._pattern_bytes - 1) | vector_ends
                m.d.sync += pattern_place.eq(Mux(ends, 0, pattern_place + 1))
        with m.If(self.result.valid & self.result.ready):
            m.d.sync += [received.eq(received + 1), failed.eq(~is_right)]
            with m.If(received == len(self._results) - 1):
                m.d.sync += [done.eq(1), passed.eq(is_right)]
        with m.If(self.gives_up):
            m.d.sync += done.eq(1)
        return m
