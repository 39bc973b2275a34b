"""Runs a few built-in vectors through the core, once after configuration."""

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...hdl.design.network import expected_results
from ...hdl.lib.helpers import named
from ...hdl.lib.ports import input_field, to_integers, whole_bytes
from ...sim import Network
from ...sim.model.fields import Bits
from ...sim.model.network import copies_of
from ...sim.words import Signs

VECTORS = 4
# A vector repeats a pattern of so many bytes, which keeps the table small whatever the fan-in.
_PATTERN_BYTES = (2, 4, 8, 16)
_AIMED_UNITS = 64


def self_test_patterns(network: Network) -> Signs:
    """Choose the shortest patterns among those that give the most different results."""
    choices = [_patterns(network, 8 * size) for size in _PATTERN_BYTES]
    return max(choices, key=lambda patterns: len(np.unique(_results(network, patterns), axis=0)))


def _patterns(network: Network, period: int) -> Signs:
    """Patterns of `period` bits, with results as different as can be found.

    N-2L-1 hardly ever fires on random inputs, so the candidates are near a row or its opposite.
    """
    rng = np.random.default_rng(0)
    rows, copies = network.layers[0].distinct_rows.weights[:_AIMED_UNITS], copies_of(network)
    padded = np.pad(rows, ((0, 0), (0, -network.inputs % period)))
    votes = padded.reshape(len(rows), -1, period // copies, copies).sum(axis=(1, 3))
    aims = np.where(votes > 0, 1, -1).astype(np.int8).repeat(32, axis=0)
    flipped = rng.random(aims.shape) < rng.random((len(aims), 1))
    candidates = rng.permutation(np.where(flipped, -aims, aims)).repeat(copies, axis=1)
    results = _results(network, candidates)

    chosen = [0]
    while len(chosen) < VECTORS:
        distance = np.min([(results != results[index]).sum(axis=1) for index in chosen], axis=0)
        # Once every result has been seen, they take turns.
        differs = (results != results[chosen[-1]]).any(axis=1)
        merit = 2 * distance + differs
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
    return candidates[chosen]


def _results(network: Network, patterns: Signs) -> Bits:
    x = np.tile(patterns, -(-network.inputs // patterns.shape[1]))[:, : network.inputs]
    return expected_results(network, network.trace(x))


class SelfTest(wiring.Component):
    """Sends the built-in vectors to the core and checks its results, until `done`.

    The verdict keeps through a reset, since a load may have replaced the network by then.

    Ports
    -----
    vector : Out(stream.Signature(8))
    result : In(stream.Signature(...))
    done, passed : Out(1)
    """

    def __init__(self, network: Network) -> None:
        patterns = self_test_patterns(network)
        results = _results(network, patterns)
        self._vector_bytes = whole_bytes(input_field(network).bits) // 8
        self._patterns = to_integers((patterns > 0).view(np.uint8))
        self._pattern_bytes = patterns.shape[1] // 8
        self._results = to_integers(results)
        super().__init__(
            {
                "vector": Out(stream.Signature(8)),
                "result": In(stream.Signature(results.shape[1])),
                "done": Out(1),
                "passed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sent = Signal(range(VECTORS + 1))
        place = Signal(range(self._vector_bytes))
        received = Signal(range(VECTORS))
        failed = Signal()
        done = Signal(reset_less=True)
        passed = Signal(reset_less=True)

        pattern_place = place[: (self._pattern_bytes - 1).bit_length()]
        width = 8 << len(pattern_place)
        table = Cat(Const(pattern % (1 << width), width) for pattern in self._patterns)
        answers = Cat(Const(result, len(self.result.payload)) for result in self._results)
        expected = answers.word_select(received, len(self.result.payload))
        is_right = named(m, ~failed & (self.result.payload == expected), "is_right")
        m.d.comb += [
            self.vector.payload.eq(table.word_select(Cat(pattern_place, sent[:-1]), 8)),
            self.vector.valid.eq(~sent[-1] & ~done),
            self.result.ready.eq(~done),
            self.done.eq(done),
            self.passed.eq(passed),
        ]
        with m.If(self.vector.valid & self.vector.ready):
            m.d.sync += place.eq(place + 1)
            with m.If(place == self._vector_bytes - 1):
                m.d.sync += [place.eq(0), sent.eq(sent + 1)]
        with m.If(self.result.valid & self.result.ready):
            m.d.sync += [received.eq(received + 1), failed.eq(~is_right)]
            with m.If(received == VECTORS - 1):
                m.d.sync += [done.eq(1), passed.eq(is_right)]
        return m
