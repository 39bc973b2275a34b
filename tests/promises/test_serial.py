# amaranth: UnusedElaboratable=no
"""A board that is programmed today meets later drivers, and today's driver meets later boards."""

import os
import threading
import tty
import zlib
from contextlib import contextmanager, suppress
from unittest.mock import Mock

import numpy as np
import pytest

from threshnet.boards import Board, BoardError
from threshnet.boards.host import teaching
from threshnet.boards.link.cargo import network_cargo
from threshnet.boards.link.top import BoardTop
from threshnet.boards.virtual.lines import IDLE
from threshnet.hdl import CoreOptions
from threshnet.sim import Convolution, Layer, Network, Window, train
from threshnet.sim.encoding import Encoding, Integer, Quantiser, Skip

from ..boards.test_link import Host
from ..sim.plain_layers import plain_predict
from .surface import STORED

BUILT = Network([Layer([[1, -1, 1] * 3, [-1, 1, 1] * 3], [0, -2])], "scores")
LOADED = Network([Layer([[1] * 9, [1, 1, -1] * 3], [-10, 9])], "scores")
VECTORS = [[1, -1, 1] * 3, [-1, *[1] * 6, -1, -1]]  # The second starts with a flag's bits.


def image_network(kernels, thresholds, scales):
    shape = Convolution((2, 3, 1), Window((1, 2)), Window((2, 1)))
    first = Layer(kernels, thresholds, input_range=(-9, 12), convolution=shape)
    last = Layer([[1, 1, -1, 1], [-1, 1, 1, 1], [1, -1, -1, -1]], [0, 0, 0])
    return Network([first, last], "argmax", scales=scales, biases=[5, -3, 0])


def raw_network(levels, weights):
    encoding = Encoding([Quantiser(levels, -1), Skip(), Integer(-2, 5)])
    return Network([Layer(weights, [0, 1], input_range=(-2, 5))], "scores", encoding=encoding)


RAW = {3: "s10:0.5"}
# For each version: the network that was built, the one that was loaded, and the vectors.
RECORDS = {
    1: (BUILT, LOADED, VECTORS),
    2: (
        image_network([[1, 1], [1, -1]], [3, -2], [7, 9, 4]),
        image_network([[-1, 1], [-1, -1]], [0, 6], [-2, 300, 11]),
        [[12, -9, 0, 5, -1, 7], [-9, -4, 12, -8, 3, 10]],
    ),
    3: (
        raw_network([-7.2, 0, 90], [[1, 1], [1, -1]]),
        raw_network([-100, 3, 3.3], [[-1, 1], [1, 1]]),
        [[0, 5], [2, -2]],
    ),
}
# Version 4: a learning core, and the labels with which it is taught VECTORS.
LEARNER, LABELS = {"inputs": 9, "pairs": 2, "counter_bits": 3, "k": 0.875, "max_group": 1}, [1, -1]
# The bytes of a description that tell how slow the core is, which a later core may change.
GAP = slice(10, 14)


def recorded(version=1):
    """Each request with its response, as they crossed the line."""
    lines = (STORED / f"serial-{version}.txt").read_text().splitlines()
    frames = [bytes.fromhex(line[1:]) for line in lines if line[:1] in ("<", ">")]
    return list(zip(frames[::2], frames[1::2], strict=True))


def opened(frame):
    """A frame's fields, without its flag, escapes and CRC."""
    plain = frame.strip(b"\x7e").replace(b"\x7d\x5e", b"\x7e").replace(b"\x7d\x5d", b"\x7d")
    assert zlib.crc32(plain[:-4]).to_bytes(4, "little") == plain[-4:]
    return bytearray(plain[:-4])


@pytest.mark.parametrize("version", [*RECORDS, 4])
def test_the_gateware_answers_the_recorded_requests(version):
    if version == 4:
        host = Host(**LEARNER)
    else:
        host = Host(RECORDS[version][0], arch="folded", loadable=True, raw=RAW.get(version))
    for request, response in recorded(version):
        line = host.line.run(request)
        for _ in range(100):
            if not line.endswith(b"\x7e"):
                line += host.line.run([IDLE])
        heard, expected = opened(line), opened(response)
        heard[GAP] = expected[GAP]
        assert heard == expected


def test_two_copies_only_add_a_byte_to_the_description_of_a_fixed_board():
    doubled, (identify, _) = Network.load(STORED / "network-2.json"), recorded()[0]
    ((*_, body),) = Host(doubled, arch="folded").send(identify)

    def description(network, **options):
        cargo = network_cargo(network, CoreOptions(arch="folded", **options))
        return BoardTop(cargo, 4).description.encode()

    single = doubled.replace(encoding=None)
    assert body == description(single) + b"\x02"
    assert description(doubled, loadable=True) == description(single, loadable=True)


@contextmanager
def recorded_board(version):
    """A port that knows only the recorded requests, and answers them with the caller's tags."""
    answers, loaded = {}, False
    for request, response in recorded(version):
        loaded |= opened(request)[0] == 4
        answers[loaded, bytes(opened(request)[:-2])] = opened(response)
    ours, theirs = os.openpty()
    tty.setraw(theirs)

    def serve():
        pending, loaded = b"", False
        with suppress(OSError):  # The port closes.
            while octet := os.read(ours, 1):
                pending = b"" if octet == b"\x7e" else pending + octet
                with suppress(AssertionError, IndexError):  # The frame is not whole yet.
                    request = opened(pending)
                    loaded |= request[0] == 4
                    fields = answers[loaded, bytes(request[:-2])]
                    fields[1:3] = request[-2:]
                    plain = fields + zlib.crc32(fields).to_bytes(4, "little")
                    escaped = plain.replace(b"\x7d", b"\x7d\x5d").replace(b"\x7e", b"\x7d\x5e")
                    os.write(ours, escaped + b"\x7e")

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    try:
        yield os.ttyname(theirs)
    finally:
        os.close(theirs)
        server.join(10)
        os.close(ours)


@pytest.mark.parametrize("version", RECORDS)
def test_the_driver_understands_the_recorded_board(version):
    built, loaded, x = RECORDS[version]
    with recorded_board(version) as port, Board(port, built) as board:
        np.testing.assert_array_equal(board.predict(x), plain_predict(built, x))
        board.load(loaded)
        np.testing.assert_array_equal(board.predict(x), plain_predict(loaded, x))


def test_the_driver_teaches_the_recorded_board(monkeypatch):
    hashes = iter([0x7D00, 0x7E00])
    monkeypatch.setattr(teaching, "secrets", Mock(randbelow=lambda _: next(hashes)))
    with recorded_board(4) as port, Board(port) as board:
        assert board.identify().learning == LEARNER
        board.learn(VECTORS, LABELS)
        learnt = train(VECTORS, LABELS, "hebb", 2, k=LEARNER["k"]).network
        np.testing.assert_array_equal(board.predict(VECTORS), plain_predict(learnt, VECTORS))
        with pytest.raises(BoardError, match="has dropped samples"):
            board.learn(VECTORS[:1], LABELS[:1], keep=True)
