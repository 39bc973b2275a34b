"""The host's end of the line: a serial port, and requests that are repeated until answered."""

import errno
import math
import secrets
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from ...sim import ThreshnetError
from ...sim.errors import missing_extra
from ..protocol import (
    BITS_PER_BYTE,
    FLAG,
    TAG_BYTES,
    Command,
    Response,
    Status,
    decode_response,
    encode_request,
)

_TAGS = 1 << 8 * TAG_BYTES
# Requests go a round trip ahead, and this much more to cover the host's own delays.
_WINDOW_SECONDS = 0.05
_MOST_IN_FLIGHT = 1024
_FIRST_RETRY_SECONDS = 0.1
_LONGEST_FRAME = 1 << 14
# An answer that takes longer is from a slow adapter, or from a simulated board that is far slower
# than its baud rate. Behind an adapter, answers take no longer as more requests are sent ahead.
_ADAPTER_SECONDS = 0.03
_SLOWEST_BYTE_SECONDS = 0.02

# Never changed on an open port, since pyserial would then configure the port again.
_POLL_SECONDS = 0.01
# pyserial's time limit is for a whole write, so a long frame goes in pieces.
_WRITE_BYTES = 256
# pyserial asks Windows for 4 KiB, less than the answers to all that may be sent ahead.
_RECEIVE_BYTES = 1 << 16

# pyserial's own errors are OSErrors, but it lets these through when it sets a port up.
_OPEN_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError, NotImplementedError)
if sys.platform != "win32":
    import termios

    _OPEN_ERRORS += (termios.error,)

_OPEN_PROBLEMS: dict[object, str] = {
    errno.ENOENT: "No such file or directory; check its name, and that the board is plugged in",
    errno.EACCES: "permission denied; join the group that owns the port, often dialout",
    errno.ENOTTY: "it is not a serial port; check its name",
    **dict.fromkeys((errno.EAGAIN, errno.EBUSY), "another program has it; close that first"),
}


class BoardError(ThreshnetError):
    """A board cannot be reached, holds the wrong network, or failed its self-test."""


class Port:
    """A serial port that only this program may use. A write may stall for `timeout` seconds."""

    def __init__(self, name: str, baud: int, timeout: float) -> None:
        try:
            from serial import Serial  # An unrelated package is called serial too.
        except ImportError:
            raise missing_extra("talking to a board needs pyserial", "fpga") from None
        # pyserial's network ports lack a time limit for writes, or a count of the waiting bytes.
        if "://" in name:
            raise BoardError(
                f"cannot open {name}: give a device such as /dev/ttyUSB1 or COM4, not a URL"
            )
        timeout += _WRITE_BYTES * BITS_PER_BYTE / baud
        try:
            port = Serial(name, baud, timeout=_POLL_SECONDS, write_timeout=timeout, exclusive=True)
        except _OPEN_ERRORS as error:
            raise BoardError(f"cannot open {name}: {_problem(error, baud)}") from None
        if hasattr(port, "set_buffer_size"):
            port.set_buffer_size(_RECEIVE_BYTES)
        self._name, self._serial = name, port

    def write(self, data: bytes) -> None:
        with self._using():
            for start in range(0, len(data), _WRITE_BYTES):
                self._serial.write(data[start : start + _WRITE_BYTES])

    def read(self) -> bytes:
        """Return what has arrived. If nothing has, wait briefly for one byte."""
        with self._using():
            return bytes(self._serial.read(max(1, self._serial.in_waiting)))

    def close(self) -> None:
        self._serial.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        if not self._serial.is_open:
            raise BoardError(f"{self._name} has been closed; open a new Board")
        try:
            yield
        except OSError as error:
            raise BoardError(f"lost {self._name}: {error}; check the cable and try again") from None


def _problem(error: Exception, baud: int) -> str:
    # The system's error number is in the error itself, or in the one that pyserial caught.
    for cause in (error, error.__context__):
        if cause and cause.args and cause.args[0] in _OPEN_PROBLEMS:
            return _OPEN_PROBLEMS[cause.args[0]]
    return f"{error}; check its name, that no other program has it, and that it takes {baud} baud"


class _Sent(NamedTuple):
    """`carried` counts the bytes that were unanswered once it had been sent, without its gap."""

    request: int
    size: int
    time: float
    carried: int


class Exchange:
    """The protocol's tags, pacing and retries, on a port that it opens.

    A board answers in order. So an answer shows that every earlier request still open was lost,
    and only a loss at the very end has to be found by waiting.
    """

    def __init__(self, port: str, baud: int, timeout: float) -> None:
        self.port = port
        self.retries = 0
        self._baud = baud
        self._timeout = timeout
        self._byte_seconds = BITS_PER_BYTE / baud
        self._measured_byte_seconds = math.inf
        self._round_trip = 0.0
        self._line = Port(port, baud, timeout)
        self._partial = b""
        self._heard = 0
        # Answers meant for an earlier program may still be on their way.
        self._tag = secrets.randbelow(_TAGS)

    def close(self) -> None:
        self._line.close()

    def ask(
        self, command: Command, payloads: Sequence[bytes], gap: int = 0
    ) -> Iterator[tuple[int, Response]]:
        """Yield each payload's index with its response, once, in any order.

        Gives up when the line has had time to carry what was sent, and `timeout` more has passed
        without a new answer.
        """
        padding = bytes([FLAG]) * gap
        waiting, open_tags = deque(range(len(payloads))), dict[int, _Sent]()
        answered = bytearray(len(payloads))
        remaining, ahead = len(payloads), 0
        deadline = retry_at = 0.0
        patience, progressed, self._heard = _FIRST_RETRY_SECONDS, True, 0

        def send(index: int) -> int:
            self._tag = (self._tag + 1) % _TAGS
            frame = encode_request(command, payloads[index], self._tag) + padding
            if command == Command.LOAD:
                frame = self._unlocking() + frame
            carried = ahead + len(frame) - gap
            open_tags[self._tag] = _Sent(index, len(frame), time.monotonic(), carried)
            self._line.write(frame)
            return len(frame)

        while remaining:
            window = (self._round_trip + _WINDOW_SECONDS) / self._byte_seconds
            while waiting and len(open_tags) < (_MOST_IN_FLIGHT if ahead < window else 2):
                if not answered[index := waiting.popleft()]:
                    ahead += send(index)
            now, line_seconds = time.monotonic(), ahead * self._byte_seconds
            if progressed:
                progressed, patience = False, self._round_trip + _FIRST_RETRY_SECONDS
                deadline = now + 2 * line_seconds + self._timeout
                retry_at = now + line_seconds + patience
            elif now > deadline:
                raise BoardError(self._silence())
            elif now > retry_at:
                # One more request finds out. The others stay open, in case the board is only slow.
                # All that are open may be repeats of requests that have been answered since.
                oldest_first = chain((sent.request for sent in open_tags.values()), waiting)
                size = send(next(index for index in oldest_first if not answered[index]))
                ahead, patience, self.retries = ahead + size, 1.5 * patience, self.retries + 1
                retry_at = time.monotonic() + size * self._byte_seconds + patience

            for response in self._receive():
                if command != Command.INFER and Status.RESULT in response.status:
                    continue  # It was meant for an earlier program, whatever its tag.
                while response.tag in open_tags:
                    tag = next(iter(open_tags))
                    index, size, sent_at, carried = open_tags.pop(tag)
                    ahead -= size
                    if answered[index]:
                        continue
                    if tag == response.tag:
                        answered[index], remaining, progressed = 1, remaining - 1, True
                        self._note_pace(time.monotonic() - sent_at, carried + len(response.body))
                        yield index, response
                    else:
                        waiting.appendleft(index)
                        self.retries += 1

    def _note_pace(self, seconds: float, size: int) -> None:
        """Keep the quickest answer and the fastest pace that the line has shown."""
        self._round_trip = min(self._round_trip or seconds, seconds)
        pace = min((seconds - _ADAPTER_SECONDS) / size, _SLOWEST_BYTE_SECONDS)
        self._measured_byte_seconds = min(self._measured_byte_seconds, pace)
        self._byte_seconds = max(BITS_PER_BYTE / self._baud, self._measured_byte_seconds)

    def _unlocking(self) -> bytes:
        """The request that must precede a load. Its tag is not open, so its answer is ignored."""
        return encode_request(Command.UNLOCK, b"", (self._tag + _TAGS // 2) % _TAGS)

    def _receive(self) -> Iterator[Response]:
        data = self._line.read()
        self._heard += len(data)
        *frames, partial = (self._partial + data).split(bytes([FLAG]))
        self._partial = partial[-_LONGEST_FRAME:]
        return filter(None, map(decode_response, frames))

    def _silence(self) -> str:
        waited = f"no answer from {self.port} in {self._timeout:g} s"
        baud = f"and that it was built for {self._baud} baud"
        if self._heard:
            return f"{waited}, though bytes arrived; check the cable, {baud}"
        return f"{waited}; check that the board is programmed, {baud}"
