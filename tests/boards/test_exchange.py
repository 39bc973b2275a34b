"""How far the host sends ahead, on a modelled line with a clock of its own."""

import zlib
from collections import deque

import pytest

from threshnet.boards.host import exchange
from threshnet.boards.protocol import Command

GAP, PAYLOAD = 11, bytes(8)


class Line:
    """Carries a byte in `byte_seconds`, and holds each answer back for `latency`."""

    def __init__(self, byte_seconds, latency):
        self.byte_seconds, self.latency = byte_seconds, latency
        self.now = self.free = self.busy = self.longest_queue = 0.0
        self.answers = deque()

    def monotonic(self):
        return self.now

    def write(self, frame):
        self.busy += len(frame) * self.byte_seconds
        self.free = max(self.free, self.now) + len(frame) * self.byte_seconds
        self.longest_queue = max(self.longest_queue, self.free - self.now)
        tag = frame.strip(b"~").replace(b"}^", b"~").replace(b"}]", b"}")[-6:-4]
        answer = b"\x06" + tag + bytes(17 if frame[1] == Command.IDENTIFY else 5)
        answer += zlib.crc32(answer).to_bytes(4, "little")
        answer = answer.replace(b"}", b"}]").replace(b"~", b"}^") + b"~"
        self.answers.append((self.free + len(answer) * self.byte_seconds + self.latency, answer))

    def read(self):
        if not self.answers or self.answers[0][0] > self.now + 0.01:
            self.now += 0.01
            return b""
        self.now, answer = self.answers.popleft()
        return answer


def run(line, baud, count, monkeypatch):
    monkeypatch.setattr(exchange, "time", line)
    monkeypatch.setattr(exchange, "Port", lambda *_: line)
    monkeypatch.setattr(exchange.secrets, "randbelow", lambda _: 0)
    host = exchange.Exchange("port", baud, 5)
    list(host.ask(Command.IDENTIFY, [b""]))
    earlier = host.retries
    assert len(dict(host.ask(Command.INFER, [PAYLOAD] * count, GAP))) == count
    assert host.retries == earlier


@pytest.mark.parametrize(
    ("baud", "latency"),
    [(115_200, 0.016), (115_200, 0.04), (115_200, 0.05), (115_200, 0.255), (1_000_000, 0.05)],
)
def test_a_slow_adapter_leaves_the_line_full(baud, latency, monkeypatch):
    line = Line(10 / baud, latency)
    run(line, baud, 10_000, monkeypatch)
    assert line.busy > 0.85 * line.now


@pytest.mark.parametrize("byte_seconds", [0.003, 0.01])
def test_a_slow_simulator_is_not_flooded(byte_seconds, monkeypatch):
    line = Line(byte_seconds, 0)
    run(line, 3_000_000, 500, monkeypatch)
    assert line.longest_queue < 1
