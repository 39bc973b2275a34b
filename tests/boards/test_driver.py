"""The real driver and the real pyserial, against the virtual board."""

import errno
import os
import re
import signal
import sys
import termios
import threading
import tty
import zlib
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest

from threshnet.boards import Board, BoardError, Identity, VirtualBoard, build
from threshnet.boards.host.exchange import Port
from threshnet.boards.virtual.lines import RESET
from threshnet.hdl.cores.folded.image import network_hash
from threshnet.sim import InputError, MissingToolError

from ..hdl.helpers import changed
from ..reference import doubled_network, plain_predict, random_network, random_signs

BAUD = 3_000_000


def inputs(network, count):
    return random_signs(np.random.default_rng(count), count, network.inputs)


@contextmanager
def connected(network, **options):
    with VirtualBoard(network, baud=BAUD, **options) as virtual:
        with Board(virtual.port, network, baud=BAUD, timeout=60) as board:
            yield virtual, board


def assert_right(board, network, count):
    x = inputs(network, count)
    np.testing.assert_array_equal(board.predict(x), plain_predict(network, x))


def after_bytes(virtual, count, action):
    """Let `action` rewrite the slots once, after `count` more bytes that are not flags."""
    take, seen = virtual._next_slots, [0]

    def next_slots(most):
        slots = take(most)
        for place, slot in enumerate(slots):
            seen[0] += slot != 0x7E
            if seen[0] > count:
                virtual._next_slots = take
                return slots[:place] + action(slots[place:])
        return slots

    virtual._next_slots = next_slots


@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
def test_predict_means_what_the_model_means(output):
    network = random_network((11, 4, 3), output)
    with connected(network, simulator="amaranth") as (virtual, board):
        assert virtual.led
        assert board.identify() == Identity((11, 4, 3), output, False, network_hash(network), True)
        x = inputs(network, 6)
        for rows in (x, x[:2] > 0, x[:0]):
            answers = board.predict(rows)
            np.testing.assert_array_equal(answers, plain_predict(network, rows))
            assert answers.dtype == network.predict(rows).dtype
        with pytest.raises(InputError, match=r"^the network takes 11 inputs, but each row has 10$"):
            board.predict(x[:, 1:])


@pytest.mark.verilator
def test_ten_thousand_vectors_over_a_bad_line():
    network = random_network((64, 8, 3), "scores")
    other = random_network((64, 8, 3), "scores", seed=1)
    options = {"simulator": "verilator", "loadable": True, "fault_rate": 0.004}
    with connected(network, **options) as (virtual, board):
        assert_right(board, network, 10_000)
        assert min(virtual.faults) > 300
        assert board.retries > 1000
        for loaded in (other, network, other):
            board.load(loaded)
            assert_right(board, loaded, 100)


@pytest.mark.icarus
def test_payload_fills_the_line():
    network, count = random_network((784, 8, 10), "argmax"), 4
    with connected(network, simulator="icarus", arch="folded", cycles=300) as (virtual, board):
        take, sent, earlier = virtual._next_slots, [], board.retries
        virtual._next_slots = lambda most: sent.extend(slots := take(most)) or slots
        assert_right(board, network, count)
        requests = sum(pair == (0x7E, 2) for pair in pairwise(sent))
    assert count <= requests <= count + board.retries - earlier
    assert count * 98 < len(sent) < requests * 98 / 0.8


@pytest.fixture
def loadable():
    network = random_network((20, 6))
    with connected(network, simulator="icarus", loadable=True) as (virtual, board):
        yield network, virtual, board


@pytest.mark.icarus
def test_a_reset_in_mid_batch(loadable):
    network, virtual, board = loadable
    after_bytes(virtual, 100, lambda slots: [RESET, *slots])
    assert_right(board, network, 30)
    assert board.retries > 0


@pytest.mark.icarus
def test_a_reset_in_mid_load(loadable):
    _, virtual, board = loadable
    other = random_network((20, 6), seed=1)
    after_bytes(virtual, 45, lambda slots: [RESET, *slots])
    board.load(other)
    assert_right(board, other, 10)


@pytest.mark.icarus
@pytest.mark.parametrize("is_loadable", [True, False])
def test_a_board_that_is_configured_again_in_mid_batch(loadable, is_loadable):
    network, virtual, board = loadable
    other = changed(network, 0, 0, move=6)
    with VirtualBoard(other, simulator="icarus", arch="folded", loadable=is_loadable) as spare:
        after_bytes(virtual, 100, lambda slots: setattr(virtual, "_line", spare._line) or slots)
        if is_loadable:
            assert_right(board, network, 30)
        else:
            with pytest.raises(BoardError, match="holds a different network of this shape"):
                board.predict(inputs(network, 30))
        virtual.close()


@pytest.mark.icarus
def test_the_loaded_network_outlasts_the_program_that_loaded_it(loadable):
    _, virtual, board = loadable
    other = random_network((20, 6), seed=1)
    board.load(other)
    with pytest.raises(
        BoardError, match=r"cannot open .*: another program has it; close that first"
    ):
        Board(virtual.port)
    board.close()
    with pytest.raises(BoardError, match="has been closed; open a new Board"):
        board.identify()
    with Board(virtual.port, timeout=60) as later:
        assert later.identify().hash == network_hash(other)
        assert_right(later, other, 5)
        with pytest.raises(BoardError) as refusal:
            later.load(random_network((20, 7)))
    assert str(refusal.value) == (
        f"{virtual.port} holds a network 20-6 with output bits, not 20-7 with output bits; "
        "build and program this one"
    )


@contextmanager
def fake_board(reply):
    """A port on which each read from the host gets `reply(data)`; None pulls the cable."""
    ours, theirs = os.openpty()
    tty.setraw(theirs)

    def serve():
        try:
            while (answer := reply(os.read(ours, 4096))) is not None:
                os.write(ours, answer)
        except OSError:
            pass
        os.close(ours)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield os.ttyname(theirs)
    finally:
        os.close(theirs)
        thread.join(5)


def describing(status, body):
    def reply(data):
        plain = data.replace(b"\x7d\x5e", b"\x7e").replace(b"\x7d\x5d", b"\x7d").rstrip(b"\x7e")
        message = bytes([status]) + plain[-6:-4] + bytes(4) + body
        message += zlib.crc32(message).to_bytes(4, "little")
        return message.replace(b"\x7d", b"\x7d\x5d").replace(b"\x7e", b"\x7d\x5e") + b"\x7e"

    return reply


ONE_UNIT = bytes.fromhex("01 00 00 00000000 0100 0300 0100")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda _: b"", "no answer from .* in 0.5 s; check that the board is programmed, and that"),
        (lambda data: data, "no answer from .* in 0.5 s, though bytes arrived; check the cable"),
        (lambda _: None, "lost .*; check the cable and try again"),
        (describing(6, b"\x05" + ONE_UNIT[1:]), "speaks version 5 of the protocol, not 1 to 4; up"),
        (describing(2, ONE_UNIT), "failed its self-test, so its answers cannot be trusted"),
        (describing(4, ONE_UNIT), "holds no network; load one"),
    ],
    ids=["silent", "looped back", "unplugged", "newer", "failed", "empty"],
)
def test_a_board_that_cannot_answer_gives_a_clear_error(reply, message):
    with fake_board(reply) as port, pytest.raises(BoardError, match=message):
        with Board(port, timeout=0.5 if "no answer" in message else 30) as board:
            board.predict([[1, 0, 1]])


def test_lost_repeats_of_answered_requests_do_not_block_the_rest():
    """The first two vectors are answered only after two repeats, which are never answered."""
    # With a gap of 1,000 flags, two requests are all that the driver sends ahead.
    description = bytes.fromhex("01 00 00 e8030000 0100 0300 0100")
    heard, vectors = bytearray(), []

    def reply(data):
        heard.extend(data)
        answers = b""
        while request := re.match(rb"~*((?:}.|[^}~]){7})(?=~|$)|~*(\x02[^~]+)~", heard, re.DOTALL):
            identify, vector = (bytes(group or b"") for group in request.groups())
            if identify.startswith(b"\x02"):
                break
            del heard[: request.end()]
            if identify:
                answers += describing(6, description)(identify)
                continue
            vectors.append(describing(7, b"\x01")(vector))
            if len(vectors) >= 4:
                answers += b"".join(vectors[:2]) if len(vectors) == 4 else vectors[-1]
        return answers

    with fake_board(reply) as port, Board(port, timeout=30) as board:
        assert board.predict([[1, 0, 1]] * 3).tolist() == [[1]] * 3


def test_an_earlier_programs_result_is_not_taken_for_a_description():
    stale, fresh = describing(7, b"\x00"), describing(6, ONE_UNIT)
    with fake_board(lambda data: stale(data) + fresh(data)) as port, Board(port) as board:
        assert board.identify().shape == (3, 1)


def test_a_virtual_board_can_be_waited_for_again_after_ctrl_c():
    with VirtualBoard(random_network((6, 1)), simulator="amaranth") as virtual:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            virtual.wait()
        waiter = threading.Thread(target=virtual.wait)
        waiter.start()
        waiter.join(0.2)
        assert waiter.is_alive()
    waiter.join()


def test_a_port_that_is_not_there(tmp_path):
    with pytest.raises(BoardError) as refusal:
        Board(tmp_path / "ttyUSB9")
    assert str(refusal.value) == (
        f"cannot open {tmp_path}/ttyUSB9: No such file or directory; "
        "check its name, and that the board is plugged in"
    )


def test_a_file_or_a_url_is_no_port(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BoardError, match="file: it is not a serial port"):
        Board(tmp_path / "file")
    with pytest.raises(BoardError, match=r"COM4, not a URL$"):
        Board("loop://")


@pytest.mark.parametrize(
    ("owner", "name", "error", "message"),
    [
        (os, "open", PermissionError(errno.EACCES, "denied"), "join the group that owns the port"),
        (termios, "tcsetattr", termios.error(errno.EINVAL, "invalid"), "it takes 115200 baud$"),
    ],
)
def test_a_port_that_the_system_refuses(owner, name, error, message, monkeypatch):
    with fake_board(lambda _: b"") as port, monkeypatch.context() as patch:
        patch.setattr(owner, name, Mock(side_effect=error))
        with pytest.raises(BoardError, match=message):
            Board(port)


def test_a_port_that_takes_no_more_bytes():
    ours, theirs = os.openpty()
    port = Port(os.ttyname(theirs), BAUD, 0.05)
    with pytest.raises(BoardError, match=r"^lost .*: Write timeout; check the cable"):
        port.write(bytes(1 << 22))
    port.close()
    for descriptor in (ours, theirs):
        os.close(descriptor)


def test_a_file_name_is_no_network(tmp_path):
    with fake_board(describing(6, ONE_UNIT)) as port:
        for call in (partial(Board, port), VirtualBoard, lambda n: build(n, "icestick", tmp_path)):
            with pytest.raises(InputError, match=r"must be a Network, not 'net.json'; "):
                call("net.json")


@pytest.mark.parametrize("module", [None, os], ids=["absent", "another package"])
def test_without_pyserial(module, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "serial", module)
    with pytest.raises(MissingToolError, match=r"pip install 'threshnet\[fpga\]'"):
        Board(tmp_path / "ttyUSB9")


@pytest.mark.parametrize("loadable", [False, True])
def test_a_board_takes_each_bit_once_and_never_copies_that_differ(loadable):
    network, x = (
        doubled_network((6, 3), 0.5, "scores"),
        random_signs(np.random.default_rng(0), 3, 6),
    )
    differing, single = [[1, -1] * 6], network.replace(encoding=None)
    with connected(network, simulator="amaranth", loadable=loadable) as (_, board):
        assert board.identify().self_test_passed
        np.testing.assert_array_equal(board.predict(x), plain_predict(network, x.repeat(2, axis=1)))
        with pytest.raises(InputError, match="are copies of one bit"):
            board.predict(differing)
        if loadable:
            board.load(single)
            np.testing.assert_array_equal(
                board.predict(differing), plain_predict(single, differing)
            )
        else:
            with pytest.raises(BoardError, match="holds a different network of this shape"):
                board.load(single)  # It has the same hash, and inputs that this core gets wrong.


def test_a_board_says_that_it_takes_two_copies_to_a_driver_without_the_network():
    network, x = doubled_network((6, 3), 0.5, "scores"), [[1, -1, -1, 1, 1, -1]]
    with (
        VirtualBoard(network, simulator="amaranth", baud=BAUD) as virtual,
        Board(virtual.port, baud=BAUD, timeout=60) as board,
    ):
        np.testing.assert_array_equal(board.predict(x), plain_predict(network, np.repeat(x, 2, 1)))
        with pytest.raises(InputError, match="are copies of one bit"):
            board.predict([[1, -1] * 6])
