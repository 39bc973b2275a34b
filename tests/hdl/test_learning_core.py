"""The learning core at its streams, against plain numpy."""

import math

import numpy as np
import pytest
from amaranth.hdl import ClockDomain, Module
from amaranth.sim import Simulator

from threshnet.hdl import LearningCore, Operation, learning_groups
from threshnet.sim import InputError, train

from ..reference import random_signs
from .helpers import as_number

INPUTS = 11
EVERY_VECTOR = np.array([[1 if n >> i & 1 else -1 for i in range(6)] for n in range(64)])


def plain_weights(x, y, bits):
    counters = np.zeros(x.shape[1], int)
    for row, label in zip(x, y, strict=True):
        counters = np.clip(counters + label * row, 1 - 2 ** (bits - 1), 2 ** (bits - 1))
    return np.where(counters > 0, 1, -1)


def plain_pairs(groups, bits, vectors, k=0.5):
    votes, inputs = np.zeros(len(vectors), int), vectors.shape[1]
    for x, y in groups:
        mean = inputs * math.sqrt(2 / (math.pi * len(x)))
        a, b = math.floor((1 - k) * mean), min(inputs, math.floor((1 + k) * mean))
        fields = vectors @ plain_weights(x, y, bits)
        votes += (fields > y[0] * a).astype(int) - (fields > y[0] * b)
    return np.where(votes > 0, 1, -1).tolist()


class Host:
    def __init__(self, context, core, domain):
        self.context, self.core, self.domain = context, core, domain

    async def send(self, operation, x=(1,), last=False):
        context, port = self.context, self.core.i
        for low in range(0, len(x), 8):
            beat = {"data": as_number(x[low : low + 8]), "last": last and low + 8 >= len(x)}
            context.set(port.payload, {**beat, "operation": operation})
            context.set(port.valid, 1)
            await context.tick().until(port.ready)
        context.set(port.valid, 0)

    async def learn(self, x, y, close=True):
        for place, (row, label) in enumerate(zip(x, y, strict=True), 1):
            operation = Operation.LEARN_POSITIVE if label > 0 else Operation.LEARN_NEGATIVE
            await self.send(operation, row, close and place == len(x))
        if close and not len(x):
            await self.send(Operation.CLOSE)

    async def recall(self, vectors):
        outputs, port = [], self.core.o
        self.context.set(port.ready, 1)
        for x in vectors:
            await self.send(Operation.RECALL, x)
            (payload,) = await self.context.tick().sample(port.payload).until(port.valid)
            outputs.append(2 * payload - 1)
        return outputs

    async def reset(self):
        self.context.set(self.domain.rst, 1)
        await self.context.tick()
        assert not self.context.get(self.core.i.ready | self.core.o.valid)
        self.context.set(self.core.i.valid, 0)
        self.context.set(self.domain.rst, 0)

    @property
    def dropped(self):
        return self.context.get(self.core.dropped)


def run(core, script):
    m = Module()
    m.domains.sync = domain = ClockDomain()
    m.submodules.core = core
    finished = []

    async def testbench(context):
        await script(Host(context, core, domain))
        finished.append(True)

    async def watchdog(context):
        await context.delay(1e-3)
        pytest.fail("the core hangs")

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.add_testbench(watchdog, background=True)
    simulator.run()
    assert finished


@pytest.mark.parametrize("bits", [1, 2, 3])
def test_one_neuron_saturates_in_order(bits):
    rng = np.random.default_rng(bits)
    x, y = random_signs(rng, 60, 6), random_signs(rng, 60)
    weights = plain_weights(x, y, bits)
    assert (weights != plain_weights(x, y, 16)).any()

    async def script(host):
        assert await host.recall(EVERY_VECTOR) == np.where(EVERY_VECTOR.sum(1) < 0, 1, -1).tolist()
        await host.learn(x[:25], y[:25])  # One neuron has no group to close.
        await host.recall(x[:1])
        await host.learn(x[25:], y[25:])
        assert (
            await host.recall(EVERY_VECTOR) == np.where(EVERY_VECTOR @ weights > 0, 1, -1).tolist()
        )

    run(LearningCore(6, counter_bits=bits), script)


def test_samples_without_room_are_dropped_and_flagged():
    rng = np.random.default_rng(0)
    x, y = random_signs(rng, 3, 7, INPUTS), np.array([[1] * 7, [-1] * 7, [1] * 7])
    vectors = np.concatenate([*x, random_signs(rng, 40, INPUTS)])

    async def script(host):
        await host.learn(x[0, :5], y[0, :5], close=False)
        assert await host.recall(vectors) == plain_pairs([(x[0, :5], y[0, :5])], 2, vectors, 0.3)
        assert not host.dropped
        await host.learn(x[0, 5:], y[0, 5:])
        assert host.dropped
        await host.learn(x[1, :2], y[1, :2])
        await host.learn(x[2], y[2])
        kept = [(x[0, :5], y[0, :5]), (x[1, :2], y[1, :2])]
        assert await host.recall(vectors) == plain_pairs(kept, 2, vectors, 0.3)
        await host.send(Operation.CLEAR)
        assert not host.dropped
        assert set(await host.recall(vectors)) == {-1}

    run(LearningCore(INPUTS, 2, counter_bits=2, max_group=5, k=0.3), script)


@pytest.mark.parametrize("pairs", [None, 3])
def test_reset_at_any_clock_forgets_everything(pairs):
    rng = np.random.default_rng(1)
    old, x, y = random_signs(rng, 4, INPUTS), random_signs(rng, 3, INPUTS), np.ones(3, int)
    vectors = np.concatenate([x, old])
    neuron = np.where(vectors @ plain_weights(x, y, 3) > 0, 1, -1).tolist()
    expected = plain_pairs([(x, y)], 3, vectors) if pairs else neuron

    async def script(host):
        for operation in (Operation.RECALL, Operation.LEARN_NEGATIVE):
            for clocks in range(1, host.core.cycles_per_vector + 1):
                await host.learn(old, [-1] * 4)
                host.context.set(host.core.o.ready, 0)
                host.context.set(host.core.i.payload, {"data": 0xA5, "operation": operation})
                host.context.set(host.core.i.valid, 1)
                await host.context.tick().repeat(clocks)
                await host.reset()
                await host.learn(x, y)
                assert await host.recall(vectors) == expected

    run(LearningCore(INPUTS, pairs, counter_bits=3), script)


@pytest.mark.parametrize("y", [[1, -1, 1], [-1] * 5, [1, 1, -1, 1, -1, 1, 1] * 4], ids=len)
def test_the_split_model_equals_train_even_with_empty_pairs(y):
    y = np.array(y)
    x = random_signs(np.random.default_rng(len(y)), len(y), 6)
    network = train(x, y, "hebb", 5, counter_bits=2).network

    async def script(host):
        for rows in learning_groups(y, 5):
            await host.learn(x[rows], y[rows])
        assert await host.recall(EVERY_VECTOR) == network.predict(EVERY_VECTOR)[:, 0].tolist()
        assert not host.dropped

    run(LearningCore(6, 5, counter_bits=2), script)


def test_groups():
    assert [rows.tolist() for rows in learning_groups([0, 1, 1, 0, 1], 3)] == [[1], [2, 4], [0, 3]]
    with pytest.raises(InputError, match="flat list"):
        learning_groups([0, 2], 2)
