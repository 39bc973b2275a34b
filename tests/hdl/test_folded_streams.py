"""Loads, resets and short vectors, clock by clock on `FoldedCore`'s own ports."""

import struct
import zlib
from unittest.mock import Mock

import numpy as np
import pytest
from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator

from threshnet.hdl import FoldedCore, SimulatorBackend, load_image
from threshnet.hdl.cores.folded import core
from threshnet.hdl.cores.folded.search import variants
from threshnet.hdl.cosim import backend
from threshnet.sim import Layer, Network

from ..reference import plain_predict, random_network, random_signs
from .helpers import ICARUS, as_number, folded_task

SHAPE = (21, 5, 2)
FIRST, SECOND = (random_network(SHAPE, "scores", seed) for seed in (0, 1))
X = random_signs(np.random.default_rng(0), 12, SHAPE[0])
IMAGE = load_image(SECOND)
PATIENCE = 150


def answers(network, x=X):
    return plain_predict(network, x).tolist()


class Bench:
    """Drives a core with beats of 8 bits, and collects every result."""

    def __init__(self, context, dut, domain):
        self.context, self.dut, self._domain = context, dut, domain
        self.results = []
        context.set(dut.o.ready, 1)

    async def wait(self, clocks=PATIENCE):
        for _ in range(clocks):
            if self.context.get(self.dut.o.valid) and self.context.get(self.dut.o.ready):
                payload = self.context.get(self.dut.o.payload)
                self.results.append(list(struct.unpack("2b", payload.to_bytes(2, "little"))))
            await self.context.tick()

    async def send(self, port, octets, last):
        """Returns whether every byte was taken."""
        for place, octet in enumerate(octets, 1):
            self.context.set(port.payload, octet | (last and place == len(octets)) << 8)
            self.context.set(port.valid, 1)
            for _ in range(PATIENCE):
                taken = self.context.get(port.ready)
                await self.wait(1)
                if taken:
                    break
            self.context.set(port.valid, 0)
            if not taken:
                return False
        return True

    async def vector(self, row, beats=slice(None), last=False):
        return await self.send(self.dut.i, as_number(row).to_bytes(3, "little")[beats], last)

    async def load(self, image, last=True):
        assert await self.send(self.dut.load, image, last)

    async def verdict(self):
        while self.context.get(self.dut.loading):
            await self.wait(1)
        return self.context.get(self.dut.loaded)

    async def predict(self):
        self.results = []
        for row in X:
            assert await self.vector(row)
        await self.wait()
        return self.results

    async def reset(self):
        self.context.set(self._domain.rst, 1)
        await self.context.tick()
        ports = self.dut.i.ready, self.dut.load.ready, self.dut.o.valid
        assert [self.context.get(port) for port in ports] == [0, 0, 0]
        self.context.set(self._domain.rst, 0)
        self.results = []


@pytest.fixture(params=["shared", "double"])
def run(request, monkeypatch):
    task = folded_task(FIRST, loadable=True, stream_width=8)
    plan = next(plan for plan in variants(task, 2, 16) if plan.intake == request.param)
    monkeypatch.setattr(core, "plan_folded", lambda *_, **__: plan)

    def simulate(script):
        m = Module()
        m.domains.sync = domain = ClockDomain()
        m.submodules.dut = dut = FoldedCore(FIRST, loadable=True, stream_width=8)

        async def testbench(context):
            await script(Bench(context, dut, domain))

        simulator = Simulator(m)
        simulator.add_clock(1e-8)
        simulator.add_testbench(testbench)
        simulator.run()

    return simulate


def sealed(body):
    return body + struct.pack("<I", zlib.crc32(body))


def flipped(image, place, bits=1):
    return image[:place] + bytes([image[place] ^ bits]) + image[place + 1 :]


def test_the_image_is_as_documented():
    layers = [Layer([[1, -1, -1, 1, 1, 1, 1, 1, 1]], [-2]), Layer([[1], [-1], [1]], [0, 1, -1])]
    assert load_image(Network(layers, "argmax", tie_order=[2, 0, 1])) == sealed(
        b"TNLI"
        + bytes.fromhex("01 02 0200 0900 0100 0300")
        + bytes.fromhex("feffffff f901")
        + bytes.fromhex("00000000 0100 01  01000000 0200 00  ffffffff 0000 01")
    )


def test_a_load_lasts_through_a_reset(run):
    async def script(bench):
        assert await bench.predict() == answers(FIRST) != answers(SECOND)
        await bench.load(IMAGE)
        assert await bench.verdict()
        await bench.reset()
        assert await bench.predict() == answers(SECOND)

    run(script)


def test_padding_in_an_image_does_not_count(run):
    async def script(bench):
        # The header has 14 bytes. The first row's 21 weights end in its third byte.
        await bench.load(sealed(flipped(IMAGE[:-4], 14 + 4 + 2, 0xE0)))
        assert await bench.predict() == answers(SECOND)

    run(script)


BAD_IMAGES = {
    "magic": sealed(flipped(IMAGE[:-4], 0)),
    "version": sealed(flipped(IMAGE[:-4], 4, 3)),
    "output": load_image(SECOND.replace(output="bits")),
    "shape of the same length": load_image(random_network((22, 5, 2), "scores")),
    "weight": flipped(IMAGE, 19),
    "crc": flipped(IMAGE, len(IMAGE) - 1),
    "one byte": IMAGE[:1],
    "one byte short": IMAGE[:-1],
    "short with a good crc": sealed(IMAGE[:30]),
    "one byte long": IMAGE + b"\0",
    "long with a good crc": sealed(IMAGE + bytes(12)),
    "two in one": IMAGE + IMAGE,
}


def test_nothing_is_computed_between_a_bad_image_and_a_good_one(run):
    async def script(bench):
        for name, image in BAD_IMAGES.items():
            await bench.load(image)
            assert not await bench.verdict(), name
            await bench.reset()
            assert not await bench.vector(X[0]), name
            await bench.load(image)
            await bench.load(IMAGE)
            assert await bench.vector(X[0]), name
            await bench.wait()
            assert bench.results == answers(SECOND, X[:1]), name

    run(script)


def test_a_reset_in_mid_load(run):
    async def script(bench):
        for cut in (1, 20, len(IMAGE) - 1):
            await bench.load(IMAGE[:cut], last=False)
            await bench.reset()
            assert not await bench.vector(X[0])
            await bench.load(IMAGE[cut:])
            assert not await bench.verdict()
            await bench.load(IMAGE)
            assert await bench.predict() == answers(SECOND)

    run(script)


def test_whole_vectors_get_the_old_network_and_a_begun_one_the_new(run):
    async def script(bench):
        assert await bench.vector(X[0])
        assert await bench.vector(X[1])
        assert await bench.vector(X[2], slice(2))
        await bench.load(IMAGE)
        assert await bench.vector(X[2], slice(2, 3))
        await bench.wait()
        assert bench.results == answers(FIRST, X[:2]) + answers(SECOND, X[2:3])

    run(script)


def test_a_stalled_result_outlasts_a_load(run):
    async def script(bench):
        bench.context.set(bench.dut.o.ready, 0)
        assert await bench.vector(X[0])
        await bench.load(IMAGE)
        assert await bench.vector(X[1])
        await bench.wait()
        bench.context.set(bench.dut.o.ready, 1)
        await bench.wait()
        assert bench.results == answers(FIRST, X[:1]) + answers(SECOND, X[1:2])

    run(script)


def test_an_early_last_fills_the_vector_with_zeros(run):
    async def script(bench):
        filled = X.copy()
        for index, row in enumerate(X):
            beats = 3 - index % 3
            filled[index, 8 * beats :] = -1
            assert await bench.vector(row, slice(beats), last=True)
        await bench.wait()
        assert bench.results == answers(FIRST, filled)

    run(script)


def test_a_reset_at_any_clock_drops_what_is_under_way(run):
    async def script(bench):
        for clocks in range(bench.dut.latency + 2):
            assert await bench.vector(X[0])
            if clocks % 2:
                assert await bench.vector(X[1], slice(1), last=clocks % 4 == 1)
            await bench.wait(clocks)
            await bench.reset()
            assert await bench.vector(X[2])
            await bench.wait(2 * bench.dut.latency)
            assert bench.results == answers(FIRST, X[2:3])

    run(script)


@pytest.mark.parametrize("simulator", ["amaranth", ICARUS])
def test_a_backend_builds_once_for_each_shape(simulator, monkeypatch):
    monkeypatch.setattr(backend, "Bench", build := Mock(wraps=backend.Bench))
    other_kind = FIRST.replace(output="argmax")
    with SimulatorBackend(simulator, arch="folded", loadable=True) as hardware:
        for network in (FIRST, SECOND, FIRST, other_kind):
            hardware.load(network)
            assert hardware.predict(X).tolist() == answers(network)
            assert hardware.predict(X[:1]).tolist() == answers(network, X[:1])
    assert [call.args[0].network for call in build.call_args_list] == [FIRST, other_kind]
