"""A board that is programmed today meets later drivers, and today's driver meets later boards."""

import os
import threading
import tty
import zlib
from contextlib import contextmanager, suppress

import numpy as np

from threshnet.boards import Board
from threshnet.boards.virtual.lines import IDLE
from threshnet.sim import Layer, Network

from ..boards.test_link import Host
from ..reference import plain_predict
from .surface import STORED

BUILT = Network([Layer([[1, -1, 1] * 3, [-1, 1, 1] * 3], [0, -2])], "scores")
LOADED = Network([Layer([[1] * 9, [1, 1, -1] * 3], [-10, 9])], "scores")
VECTORS = [[1, 0, 1] * 3, [0, 1, 1, 1, 1, 1, 1, 0, 0]]  # The second starts with a flag's bits.
# The bytes of a description that tell how slow the core is, which a later core may change.
GAP = slice(10, 14)


def recorded():
    """Each request with its response, as they crossed the line."""
    lines = (STORED / "serial-1.txt").read_text().splitlines()
    frames = [bytes.fromhex(line[1:]) for line in lines if line[:1] in ("<", ">")]
    return list(zip(frames[::2], frames[1::2], strict=True))


def opened(frame):
    """A frame's fields, without its flag, escapes and CRC."""
    plain = frame.strip(b"\x7e").replace(b"\x7d\x5e", b"\x7e").replace(b"\x7d\x5d", b"\x7d")
    assert zlib.crc32(plain[:-4]).to_bytes(4, "little") == plain[-4:]
    return bytearray(plain[:-4])


def test_the_gateware_answers_the_recorded_requests():
    host = Host(BUILT, arch="folded", loadable=True)
    for request, response in recorded():
        line = host.line.run(request)
        for _ in range(100):
            if not line.endswith(b"\x7e"):
                line += host.line.run([IDLE])
        heard, expected = opened(line), opened(response)
        heard[GAP] = expected[GAP]
        assert heard == expected


def test_two_copies_only_add_a_byte_to_the_description_of_a_fixed_board():
    doubled, (identify, _) = Network.load(STORED / "network-2.json"), recorded()[0]

    def description(network, **options):
        ((*_, body),) = Host(network, arch="folded", **options).send(identify)
        return body

    single = doubled.replace(encoding=None)
    assert description(doubled) == description(single) + b"\x02"
    assert description(doubled, loadable=True) == description(single, loadable=True)


@contextmanager
def recorded_board():
    """A port that knows only the recorded requests, and answers them with the caller's tags."""
    answers, loaded = {}, False
    for request, response in recorded():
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


def test_the_driver_understands_the_recorded_board():
    with recorded_board() as port, Board(port, BUILT) as board:
        np.testing.assert_array_equal(board.predict(VECTORS), plain_predict(BUILT, VECTORS))
        board.load(LOADED)
        np.testing.assert_array_equal(board.predict(VECTORS), plain_predict(LOADED, VECTORS))
