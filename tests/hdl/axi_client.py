"""Runs inside Icarus, where cocotbext-axi drives the exported core. test_axi.py starts it."""

import os
import random
from itertools import cycle
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge, with_timeout
from cocotbext.axi import AxiStreamBus, AxiStreamFrame, AxiStreamSink, AxiStreamSource

from tests.reference import plain_predict, random_network
from threshnet.hdl import load_image
from threshnet.sim import Network


class Client:
    def __init__(self, dut):
        self.dut = dut
        self.rng = random.Random(0)
        self.network = Network.load(os.environ["NETWORK"])
        self.beat_bytes = len(dut.s_axis_tdata) // 8
        self.beats = -(-self.network.inputs // (8 * self.beat_bytes))
        self.vector_bytes = self.beats * self.beat_bytes
        dut.aresetn.value = 0
        Clock(dut.aclk, 10, "ns").start(start_high=False)
        self.source = self.connect(AxiStreamSource, "s_axis")
        self.sink = self.connect(AxiStreamSink, "m_axis")
        if hasattr(dut, "s_axis_load_tdata"):
            self.loader = self.connect(AxiStreamSource, "s_axis_load")

    def connect(self, kind, prefix):
        bus = AxiStreamBus.from_prefix(self.dut, prefix)
        end = kind(bus, self.dut.aclk, self.dut.aresetn, reset_active_level=False)
        end.log.setLevel("ERROR")
        return end

    async def reset(self, clocks=2):
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, clocks)
        await FallingEdge(self.dut.aclk)
        assert (self.dut.s_axis_tready.value, self.dut.m_axis_tvalid.value) == (0, 0)
        self.dut.aresetn.value = 1
        await RisingEdge(self.dut.aclk)
        assert self.dut.m_axis_tvalid.value == 0  # As the first edge after reset samples it.

    def pause_at_random(self):
        for end in (self.source, self.sink):
            pauses = [self.rng.random() < 0.4 for _ in range(101)] + [True] * 40
            end.set_pause_generator(cycle(pauses))

    def frame(self, vectors, missing_beats=0):
        """Random bytes, so the padding is random too."""
        return self.rng.randbytes(vectors * self.vector_bytes - missing_beats * self.beat_bytes)

    def answer(self, frame):
        filled = np.frombuffer(frame + bytes(-len(frame) % self.vector_bytes), np.uint8)
        x = np.unpackbits(filled.reshape(-1, self.vector_bytes), axis=1, bitorder="little")
        y = plain_predict(self.network, x[:, : self.network.inputs])
        if self.network.output == "bits":
            return np.packbits(y > 0, axis=1, bitorder="little").tobytes()
        return y.astype(np.int8).tobytes()

    async def exchange(self, frames):
        """The sink splits its frames at tlast, so each must match the one that was sent."""
        for frame in frames:
            await self.source.send(frame)
        for frame in frames:
            received = await with_timeout(self.sink.recv(), 200, "us")
            assert bytes(received.tdata) == self.answer(frame)
        await ClockCycles(self.dut.aclk, 200)
        assert self.sink.empty()
        assert self.sink.idle()


async def started(dut):
    client = Client(dut)
    await client.reset()
    return client


@cocotb.test()
async def flat_out(dut):
    client = await started(dut)
    await client.exchange([client.frame(count) for count in (1, 12, 1, 3)])


@cocotb.test()
async def gaps_and_back_pressure(dut):
    client = await started(dut)
    client.pause_at_random()
    await client.exchange([client.frame(count) for count in (9, 1, 20, 2)])


@cocotb.test()
async def a_long_stall_loses_nothing(dut):
    client = await started(dut)
    client.sink.pause = True
    exchange = cocotb.start_soon(client.exchange([client.frame(40)]))
    await ClockCycles(dut.aclk, 1500)
    # A result is offered without waiting for tready, and the input has backed up.
    assert (dut.m_axis_tvalid.value, dut.s_axis_tready.value) == (1, 0)
    client.sink.pause = False
    await exchange


@cocotb.test()
async def an_early_tlast_misaligns_nothing(dut):
    client = await started(dut)
    client.pause_at_random()
    missing = [*range(client.beats), client.beats - 1, 0]
    await client.exchange([client.frame(count, beats) for count in (2, 1) for beats in missing])


@cocotb.test()
async def reset_in_mid_vector(dut):
    client = await started(dut)
    for clocks in (*range(2, 12), 25, 60, 150):
        client.sink.pause = clocks % 2 == 0
        await client.source.send(client.frame(200))
        await ClockCycles(dut.aclk, clocks)
        await client.reset(clocks=1)
        client.sink.pause = False
        await client.exchange([client.frame(2)])


@cocotb.test()
async def loading(dut):
    client = await started(dut)
    client.pause_at_random()
    client.loader.set_pause_generator(cycle([False, True, False, False, True, True]))
    await client.exchange([client.frame(3)])
    client.network = random_network(client.network.shape, client.network.output, seed=1)
    await client.loader.send(load_image(client.network))
    await client.loader.wait()
    await client.exchange([client.frame(9, missing_beats=1)])


@cocotb.test()
async def learning(dut):
    """The network is the one that these samples teach."""
    client = await started(dut)
    client.pause_at_random()
    samples = np.load(Path(os.environ["NETWORK"]).with_name("samples.npz"))
    for x, y in zip(samples["x"], samples["y"], strict=True):
        octets = np.packbits(x > 0, axis=1, bitorder="little").tobytes()
        await client.source.send(AxiStreamFrame(octets, tuser=3 if y > 0 else 2))
    rows = np.packbits(np.concatenate(samples["x"]) > 0, axis=1, bitorder="little").tobytes()
    assert set(client.answer(rows)) == {0, 1}
    await client.exchange([rows, client.frame(20), client.frame(2, missing_beats=1)])
