# amaranth: UnusedElaboratable=no
"""The gateware, spoken to byte by byte as docs/formats.md says, without the driver."""

import struct
import zlib

import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.sim import Simulator

from threshnet.boards.link import cargo
from threshnet.boards.link import top as link
from threshnet.boards.link.self_test import self_test_patterns
from threshnet.boards.link.uart import Receiver, clocks_per_bit
from threshnet.boards.virtual.lines import IDLE, RESET, AmaranthLine
from threshnet.hdl import CoreOptions, load_image
from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.hdl.design.feed import Feed
from threshnet.sim import InputError, Layer, Network

from ..hdl.helpers import changed, paired_network
from ..reference import plain_predict, random_network

IDENTIFY, INFER, UNLOCK, LOAD = 1, 2, 3, 4


def request(command, payload=b"", tag=0x7D7E):
    message = struct.pack(f"<B{len(payload)}sH", command, payload, tag)
    escaped = [0x7E]
    for octet in message + struct.pack("<I", zlib.crc32(message)):
        escaped += [0x7D, octet ^ 0x20] if octet in (0x7D, 0x7E) else [octet]
    return escaped


class Host:
    def __init__(self, network=None, clocks=4, **options):
        """Without a network, `options` are those of a learning core."""
        if network:
            carried = cargo.network_cargo(network, CoreOptions(**options))
        else:
            carried = cargo.learning_cargo(LearningOptions(**options))
        self.top = link.BoardTop(carried, clocks)
        self.line = AmaranthLine(self.top, clocks)
        self.line.run([IDLE] * self.top.self_test_bytes)

    def send(self, slots):
        """The sound responses, as status, tag, hash and body."""
        heard = self.line.run(slots)
        while more := self.line.run([IDLE] * (self.top.busy_bytes + 2)):
            heard += more
        responses = []
        for frame in heard.split(b"\x7e"):
            octets = iter(frame)
            plain = bytes(next(octets, 0) ^ 0x20 if octet == 0x7D else octet for octet in octets)
            if len(plain) >= 11 and struct.pack("<I", zlib.crc32(plain[:-4])) == plain[-4:]:
                responses.append((*struct.unpack_from("<BHI", plain), plain[7:-4]))
        return responses


def hash_of(network):
    return zlib.crc32(load_image(network)[:-4])


def answer(network, payload):
    x = np.unpackbits(np.frombuffer(payload, np.uint8), bitorder="little")[None, : network.inputs]
    y = plain_predict(network, x)
    if network.output == "bits":
        return np.packbits(y > 0, bitorder="little").tobytes()
    return y.astype(np.int8).tobytes()


def test_the_documented_exchange():
    """The bytes of the example in docs/formats.md. They must never change."""
    host = Host(Network([Layer([[1, -1, 1]], [0])]))
    exchange = [
        (
            "7e 01 01 00 64 82 98 e7",
            "06 01 00 39 35 65 6d 01 00 00 14 00 00 00 01 00 03 00 01 00 a8 80 ae f6 7e",
        ),
        ("7e 02 05 02 00 fe b7 b0 bf", "07 02 00 39 35 65 6d 01 8a 39 f4 7a 7e"),
    ]
    for sent, expected in exchange:
        assert host.line.run([*bytes.fromhex(sent), *[IDLE] * 30]).hex(" ") == expected


@pytest.mark.parametrize(
    ("shape", "output", "arch"),
    [
        ((5, 3), "bits", "pipelined"),
        ((19, 4, 3), "scores", "pipelined"),
        ((19, 4, 3), "scores", "folded"),
        ((24, 5), "argmax", "folded"),
    ],
)
def test_back_to_back_requests_all_get_their_results(shape, output, arch):
    network = random_network(shape, output)
    host = Host(network, arch=arch)
    assert host.line.led
    rng, size = np.random.default_rng(0), -(-network.inputs // 8)
    payloads = [b"\x7e" * size, b"\x7d" * size, *(rng.bytes(size) for _ in range(3))]
    padding = [0x7E] * host.top.description.gap
    slots = [s for tag, x in enumerate(payloads) for s in request(INFER, x, tag) + padding]
    assert host.send(slots) == [
        (7, tag, hash_of(network), answer(network, x)) for tag, x in enumerate(payloads)
    ]


def test_the_gap_covers_a_slow_core_and_a_result_that_is_all_escapes():
    weights = np.ones((28, 63))
    network = Network([Layer(weights, [-63] * 28)], "scores")
    host = Host(network, arch="folded", cycles=1000)
    assert host.top.busy_bytes > 1
    padding = [0x7E] * host.top.description.gap
    responses = host.send(
        [s for tag in range(3) for s in request(INFER, b"\xff" * 8, tag) + padding]
    )
    assert [(tag, body) for _, tag, _, body in responses] == [(n, b"\x7e" * 28) for n in range(3)]


@pytest.mark.parametrize("options", [{}, {"arch": "folded", "loadable": True}], ids=str)
def test_damage_at_any_byte_gets_no_answer_and_spoils_nothing(options):
    network = random_network((16, 6))
    host = Host(network, **options)
    frame, good = request(INFER, b"\x12\x34", 1), request(INFER, b"\xc3\x5a", 2)
    for place in range(1, len(frame)):
        before, octet, after = frame[:place], frame[place], frame[place + 1 :]
        damages = [[], [octet ^ 0x06], [0x7E], [0x7D], [0x55, octet], [RESET, octet]]
        for damage in damages[place % 2 :: 2]:
            assert host.send(before + damage + after + good) == [
                (7, 2, hash_of(network), answer(network, b"\xc3\x5a"))
            ]


def test_loading():
    first, second = (random_network((9, 2), "argmax", seed) for seed in (1, 2))
    host = Host(first, arch="folded", loadable=True)
    image, x = load_image(second), b"\x35\x01"
    assert answer(first, x) != answer(second, x)

    def state():
        ((status, _, held, body),) = host.send(request(INFER, x))
        return (held, body) if status == 7 else status

    # Without the unlock just before it, a load is only noise.
    host.send(request(UNLOCK) + request(IDENTIFY) + [IDLE] * 60 + request(LOAD, image))
    assert state() == (hash_of(first), answer(first, x))

    host.send(request(UNLOCK) + request(LOAD, image)[:-12] + [0x7E])
    assert state() == 4
    host.send([RESET])
    assert state() == 4

    _, (status, _, held, _) = host.send(request(UNLOCK) + request(LOAD, image))
    assert (status, held) == (6, hash_of(second))
    host.send([RESET])
    assert state() == (hash_of(second), answer(second, x))
    assert host.line.led


def test_a_wrong_core_fails_the_self_test(monkeypatch):
    network = paired_network(64, 2)
    silent = changed(network, 1, 0, move=4)
    core = cargo.make_core
    monkeypatch.setattr(cargo, "make_core", lambda _, *args, **more: core(silent, *args, **more))
    host = Host(network)
    assert not host.line.led
    assert [status for status, *_ in host.send(request(IDENTIFY))] == [2]


@pytest.mark.parametrize(
    "network", [paired_network(64, 8), paired_network(1023, 4), random_network((784, 1))], ids=repr
)
def test_the_self_test_sees_both_answers(network):
    x = np.tile(self_test_patterns(Feed(network)), 64)[:, : network.inputs]
    assert set(plain_predict(network, x).ravel()) == {-1, 1}


@pytest.mark.parametrize(("clocks", "error"), [(4, 0.02), (5, 0.02), (13, 0.035), (104, 0.04)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_receiver_bears_a_host_whose_clock_differs(clocks, error, sign):
    m = Module()
    m.submodules.receiver = receiver = Receiver(clocks)
    sent, heard = [0x00, 0xFF, 0x55, 0x80, 0x7F, 0xAA, 0x01] * 2, []

    async def send(context):
        bit = clocks * 1e-6 * (1 + sign * error)
        # A glitch, and a break, are no bytes.
        levels = [(1, 5e-6), (0, 1e-6), (1, 12 * bit), (0, 25 * bit), (1, bit)]
        levels += [((0x200 | octet << 1) >> k & 1, bit) for octet in sent for k in range(10)]
        for level, seconds in [*levels, (1, 3 * bit)]:
            context.set(receiver.rx, level)
            await context.delay(seconds)

    async def listen(context):
        context.set(receiver.o.ready, 1)
        async for *_, valid, octet in context.tick().sample(receiver.o.valid, receiver.o.payload):
            heard.extend([octet] * valid)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send)
    simulator.add_testbench(listen, background=True)
    simulator.run()
    assert heard == sent


def test_baud_rates():
    assert [clocks_per_bit(12e6, baud) for baud in (115_200, 921_600, 3_000_000)] == [104, 13, 4]
    for clock, baud, nearest in ((27e6, 2_000_000, 1_500_000), (12e6, 6_000_000, 3_000_000)):
        with pytest.raises(InputError) as refusal:
            clocks_per_bit(clock, baud)
        assert str(refusal.value) == (
            f"a clock of {clock / 1e6:g} MHz cannot make {baud} baud to within 2% "
            f"at 4 or more clocks a bit; use `baud={nearest}`"
        )
