"""Runs inside Icarus, where cocotb's clients drive a register bus. test_bus_clients.py starts it.

Every number here is from docs/buses.md.
"""

import json
import os
import random
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, Timer

ID, INTERFACE, HASH, STATUS, INTERRUPT, CONTROL, OPERATION = range(0x00, 0x1C, 4)
INPUT, INPUT_LAST, LOAD, LOAD_LAST, RESULT = 0x20, 0x24, 0x28, 0x2C, 0x40
READY, WAITS, LOADING, BAD_IMAGE, REFUSED, EMPTY, BAD_ACCESS, DROPPED, LAST = (
    1 << bit for bit in range(9)
)
NEXT, CLEAR, RESET = 1, 2, 4
FAULTS = REFUSED | EMPTY | BAD_ACCESS
MOST_POLLS = 200

CASE = json.loads(Path(os.environ["CASE"]).read_text())
RNG = random.Random(CASE["seed"])


class AxiLite:
    clock, reset, reset_level, unknown = "aclk", "aresetn", 0, (0x1C, 0x30, 0x820, 0xFFC)

    def __init__(self, dut):
        from cocotbext.axi import AxiLiteBus, AxiLiteMaster

        bus = AxiLiteBus.from_prefix(dut, "s_axi")
        self.master = AxiLiteMaster(bus, dut.aclk, dut.aresetn, reset_active_level=False)
        writer, reader = self.master.write_if, self.master.read_if
        writes = writer.aw_channel, writer.w_channel, writer.b_channel
        for channel in (*writes, reader.ar_channel, reader.r_channel):
            channel.set_pause_generator(cycle([RNG.random() < 0.3 for _ in range(101)]))
        writer.log.setLevel("ERROR")

    async def read(self, offset, size):
        answer = await self.master.read(offset, size)
        assert answer.resp == 0
        return answer.data

    async def write(self, offset, words):
        for word in words:
            assert (await self.master.write(offset, word.to_bytes(4, "little"))).resp == 0

    async def write_part(self, offset, byte):
        await self.master.write(offset, bytes([byte] * RNG.randint(1, 3)))

    async def abandon(self):
        """The master sees the reset itself."""


class Wishbone:
    clock, reset, reset_level, unknown = "wb_clk_i", "wb_rst_i", 1, AxiLite.unknown

    def __init__(self, dut):
        from cocotbext.wishbone.driver import WBOp, WishboneMaster

        ports = {name: f"{name}_i" for name in ("cyc", "stb", "we", "adr", "sel")}
        ports |= {"datwr": "dat_i", "datrd": "dat_o", "ack": "ack_o"}
        self.master = WishboneMaster(dut, "wb", dut.wb_clk_i, signals_dict=ports)
        self.op = lambda offset, *word, **more: WBOp(
            offset // 4, *word, idle=RNG.choice([0, 0, 1, 5]), acktimeout=4, **more
        )

    async def read(self, offset, size):
        words = await self.master.send_cycle([self.op(offset + k) for k in range(0, size, 4)])
        return b"".join(int(word.datrd).to_bytes(4, "little") for word in words)[:size]

    async def write(self, offset, words):
        await self.master.send_cycle([self.op(offset, word) for word in words])

    async def write_part(self, offset, byte):
        await self.master.send_cycle([self.op(offset, byte, sel=RNG.randrange(15))])

    async def abandon(self):
        """The master has no reset of its own."""
        self.master.busy = False
        self.master.bus.cyc.value = self.master.bus.stb.value = 0


class Spi:
    clock, reset, reset_level, unknown = "aclk", "aresetn", 0, (0x1C, 0x30, 0x120, 0x1FC)

    def __init__(self, dut):
        # cocotbext-spi 0.5 uses two names that cocotb 2 has removed.
        cocotb.clock.BaseClock = type("BaseClock", (), {"__init__": lambda self, signal: None})
        cocotb.types.Logic.integer = property(int)
        from cocotbext.spi import SpiBus, SpiConfig, SpiMaster

        bus = SpiBus.from_prefix(dut, "spi", sclk_name="sck", cs_name="cs_n")
        self.master = SpiMaster(bus, SpiConfig(sclk_freq=25e6))
        self.nibbles = SpiMaster(bus, SpiConfig(sclk_freq=25e6, word_width=4))

    async def frame(self, sent):
        await Timer(RNG.choice([1, RNG.randrange(1, 300_000)]), "ps")
        await self.master.write(sent, burst=True)
        return self.master.read_nowait()

    async def read(self, offset, size):
        return bytes((await self.frame([offset // 4, *RNG.randbytes(1 + size)]))[2:])

    async def write(self, offset, words):
        await self.frame([0x80 | offset // 4, *(word & 0xFF for word in words)])

    async def write_part(self, offset, byte):
        await self.nibbles.write([*divmod(0x80 | offset // 4, 16), byte >> 4], burst=True)

    async def abandon(self):
        """A microcontroller knows nothing of the reset, and ends its frame."""
        await self.master.wait()
        self.master.clear()


class UsedUpError(Exception):
    """The accesses that the client was allowed are used up."""


class Client:
    """Uses the registers as the manual says, and knows which network the core should hold."""

    def __init__(self, dut):
        kind = {"axi-lite": AxiLite, "wishbone": Wishbone, "spi": Spi}[CASE["bus"]]
        self.dut, self.is_spi, self.allowed = dut, kind is Spi, -1
        self.clock, self.pin = getattr(dut, kind.clock), getattr(dut, kind.reset)
        self.pin.value = kind.reset_level
        self.ticking = None
        self.set_clock(39_900)  # SCK has a period of 40,000 ps.
        self.kind, self.networks, self.held = kind, CASE["networks"], 0
        self.is_loadable, self.is_loading = len(self.networks) > 1, False

    def set_clock(self, picoseconds):
        if self.ticking:
            self.ticking.stop()
        self.ticking = Clock(self.clock, picoseconds, "ps", impl="gpi")
        self.ticking.start(start_high=False)

    async def start(self):
        await ClockCycles(self.clock, 1)  # In reset, the core must ignore its undriven inputs.
        self.bus = self.kind(self.dut)
        await self.release_reset()
        await self.teach()
        return self

    async def release_reset(self):
        await ClockCycles(self.clock, 4 if self.is_spi else RNG.randint(1, 3))
        self.pin.value = 1 - self.kind.reset_level
        await self.rest(3)

    async def rest(self, clocks=CASE["cycles"] * 3 + 20):
        await ClockCycles(self.clock, clocks)
        await FallingEdge(self.clock)

    def spend(self):
        self.allowed -= 1
        if self.allowed == 0:
            raise UsedUpError

    async def read(self, offset, size=4):
        self.spend()
        return int.from_bytes(await self.bus.read(offset, size), "little")

    async def write(self, offset, *words):
        self.spend()
        await self.bus.write(offset, words)

    async def status(self):
        return await self.read(STATUS, 2)

    async def wait(self, mask, wanted=None):
        for _ in range(MOST_POLLS):
            status = await self.status()
            assert not status & FAULTS
            if status & mask == (mask if wanted is None else wanted):
                return status
        raise AssertionError(f"STATUS stays {status:#x}")

    async def put(self, offset, *words):
        await self.wait(READY)
        await self.write(offset, *words)

    def beats(self, vector, end=INPUT_LAST):
        """Each with its register, and with noise in the bits that the core must ignore."""
        data, size = bytes.fromhex(vector), CASE["beat_bytes"]
        parts = [data[start : start + size] for start in range(0, len(data), size)]
        words = [int.from_bytes((part + RNG.randbytes(3))[:4], "little") for part in parts]
        return list(zip([INPUT] * (len(words) - 1) + [end], words, strict=True))

    async def send(self, vector, end=INPUT_LAST):
        for beat in self.beats(vector, end):
            await self.put(*beat)

    async def take(self, row, last=LAST):
        assert await self.wait(WAITS) & LAST == last
        expected = bytes.fromhex(self.networks[self.held]["results"][row])
        padded = len(expected) + -len(expected) % 4
        assert await self.read(RESULT, padded) == int.from_bytes(expected, "little")
        await self.write(CONTROL, NEXT)

    async def compute(self, vectors=1):
        for row in RNG.sample(range(len(CASE["inputs"])), vectors):
            end, last = RNG.choice([(INPUT, 0), (INPUT_LAST, LAST)])
            await self.send(CASE["inputs"][row], end)
            await self.take(row, last)

    async def teach(self):
        for label, samples in CASE["groups"]:
            await self.put(OPERATION, 3 if label > 0 else 2)
            for number, sample in enumerate(samples, 1):
                await self.send(sample, INPUT_LAST if number == len(samples) else INPUT)
        if CASE["groups"]:
            await self.put(OPERATION, 0)

    async def load(self, image):
        """Returns whether the core takes it. Once it has the first byte, it keeps up."""
        self.is_loading = True
        for part in filter(None, (image[:-1][:1], image[1:-1])):
            await self.put(LOAD, *part)
        await self.put(LOAD_LAST, image[-1])
        status = await self.wait(LOADING, 0)
        self.is_loading = False
        return not status & BAD_IMAGE

    async def switch(self):
        other = self.networks[1 - self.held]
        assert await self.load(bytes.fromhex(other["image"]))
        self.held = 1 - self.held
        assert await self.read(HASH) == other["hash"]

    async def assert_status(self, expected):
        """A fault stays until it is cleared."""
        assert [await self.status(), await self.status()] == [expected] * 2
        await self.write(CONTROL, CLEAR)
        assert await self.status() == expected & ~FAULTS

    async def assert_irq(self, level):
        await self.rest()
        assert self.dut.irq.value == level

    async def work_until_stopped(self, with_loads):
        await self.write(INTERRUPT, 0xFF)
        while True:
            await (self.switch() if with_loads else self.compute())

    async def assert_fresh(self):
        """After a reset, a core with a network is idle, and HASH tells which network it has."""
        await self.assert_irq(0)
        status = await self.status()
        assert status in [READY, *[READY | BAD_IMAGE] * self.is_loading]
        if status & BAD_IMAGE:
            await self.switch()
        elif self.is_loading:
            self.held = [each["hash"] for each in self.networks].index(await self.read(HASH))
        self.is_loading = False
        assert await self.read(HASH) == self.networks[self.held]["hash"]
        await self.teach()
        await self.compute()


@cocotb.test(timeout_time=50, timeout_unit="ms")
async def scenario(dut):
    client = await Client(dut).start()
    assert await client.read(ID) == 0x544E_0001
    await client.compute(3)
    for part in (misuse, interrupt, full_input, loads, resets, other_clocks):
        dut._log.info(part.__name__)
        await part(client)


async def misuse(client):
    """In the middle of a vector, none of it does any harm."""
    first, *others = client.beats(CASE["inputs"][0])
    await client.put(*first)
    await client.rest()
    assert await client.read(RESULT) == 0
    await client.assert_status(READY | EMPTY)
    await client.write(CONTROL, NEXT)
    await client.assert_status(READY | EMPTY)
    absent = [*client.bus.unknown, *[LOAD] * (not client.is_loadable)]
    for offset in (*absent, CONTROL):
        assert await client.read(offset) == 0
        await client.assert_status(READY | BAD_ACCESS)
    for offset in (*absent, ID, RESULT):
        await client.write(offset, 0xFF)
        await client.assert_status(READY | BAD_ACCESS)
    for offset in (INPUT_LAST, CONTROL):
        await client.bus.write_part(offset, 0x44)
        await client.assert_status(READY if client.is_spi else READY | BAD_ACCESS)
    for beat in others:
        await client.put(*beat)
    await client.take(0)


async def interrupt(client):
    await client.write(INTERRUPT, WAITS | EMPTY)
    await client.assert_irq(0)
    await client.send(CASE["inputs"][1])
    await client.assert_irq(1)
    await client.read(RESULT)  # Reading leaves it there.
    await client.take(1)
    await client.assert_irq(0)
    await client.write(CONTROL, NEXT)
    await client.assert_irq(1)
    await client.write(INTERRUPT, WAITS)
    await client.assert_irq(0)
    await client.write(CONTROL, CLEAR)


async def full_input(client):
    """A write that finds no room is reported, and changes nothing."""
    rows, beats = [], []
    for number in count():
        assert number < 500
        if not beats:
            rows.append(len(rows) % len(CASE["inputs"]))
            beats = client.beats(CASE["inputs"][rows[-1]])
        if not await client.status() & READY:
            await client.rest()
            if not await client.status() & READY:
                break
        await client.write(*beats.pop(0))
    await client.write(INPUT_LAST, 0xFF)
    await client.assert_status(WAITS | LAST | REFUSED)
    for row in rows[:-1]:
        await client.take(row)
    for beat in beats:
        await client.put(*beat)
    await client.take(rows[-1])
    await client.rest()
    assert await client.status() == READY


async def loads(client):
    if not client.is_loadable:
        return
    image = bytes.fromhex(client.networks[1]["image"])
    place = RNG.randrange(len(image))
    flipped = image[:place] + bytes([image[place] ^ 16]) + image[place + 1 :]
    for bad in (flipped, image[:1], image[:-1], image + b"\0"):
        assert not await client.load(bad)
        await client.write(INPUT_LAST, 0)
        await client.assert_status(READY | BAD_IMAGE | REFUSED)
    await client.write(CONTROL, RESET)
    await client.assert_status(READY | BAD_IMAGE)
    await client.switch()
    await client.compute(3)


async def resets(client):
    for number in range(CASE["resets"]):
        work = client.work_until_stopped(with_loads=client.is_loadable and number % 4 > 1)
        if number % 2:
            client.allowed = RNG.randint(2, 16)
            with suppress(UsedUpError):
                await work
            await client.write(CONTROL, RESET)
        else:
            task = cocotb.start_soon(work)
            await client.rest(RNG.randrange(800 if client.is_spi else 200))
            client.pin.value = client.kind.reset_level
            task.cancel()
            await client.bus.abandon()
            await client.release_reset()
        await client.assert_fresh()


async def other_clocks(client):
    """SCK is exactly as fast as the core's clock, and then 2.3 and 23 times as slow."""
    for picoseconds in (40_000, 17_300, 1_730) * client.is_spi:
        client.set_clock(picoseconds)
        assert await client.read(HASH) == client.networks[client.held]["hash"]
        await client.compute()
