"""Gets an answer to each of a stream of requests, over a line that may lose or damage bytes."""

import math
import secrets
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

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
from .port import BoardError, Port

_TAGS = 1 << 8 * TAG_BYTES
# So much is sent ahead. It covers a USB adapter's delay, usually 16 ms, and the host's own.
_WINDOW_SECONDS = 0.05
_MOST_IN_FLIGHT = 1024
_FIRST_RETRY_SECONDS = 0.1
_LONGEST_FRAME = 1 << 14
# A simulated board can be far slower than its baud rate. Its first answers show by how much.
_ADAPTER_SECONDS = 0.03
_SLOWEST_BYTE_SECONDS = 0.02


class _Sent(NamedTuple):
    request: int
    size: int
    time: float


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
        window = _WINDOW_SECONDS / self._byte_seconds
        deadline = retry_at = 0.0
        patience, progressed, self._heard = _FIRST_RETRY_SECONDS, True, 0

        def send(index: int) -> int:
            self._tag = (self._tag + 1) % _TAGS
            frame = encode_request(command, payloads[index], self._tag) + padding
            if command == Command.LOAD:
                frame = self._unlocking() + frame
            open_tags[self._tag] = _Sent(index, len(frame), time.monotonic())
            self._line.write(frame)
            return len(frame)

        while remaining:
            while waiting and (len(open_tags) < 2 or ahead < window):
                if len(open_tags) >= _MOST_IN_FLIGHT:
                    break
                if not answered[index := waiting.popleft()]:
                    ahead += send(index)
            now, line_seconds = time.monotonic(), ahead * self._byte_seconds
            if progressed:
                progressed, patience = False, _FIRST_RETRY_SECONDS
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
                    index, size, sent_at = open_tags.pop(tag)
                    ahead -= size
                    if answered[index]:
                        continue
                    if tag == response.tag:
                        answered[index], remaining, progressed = 1, remaining - 1, True
                        if command == Command.IDENTIFY:
                            self._note_pace(time.monotonic() - sent_at, size + len(response.body))
                        yield index, response
                    else:
                        waiting.appendleft(index)
                        self.retries += 1

    def _note_pace(self, seconds: float, size: int) -> None:
        pace = min((seconds - _ADAPTER_SECONDS) / size, _SLOWEST_BYTE_SECONDS)
        self._measured_byte_seconds = min(self._measured_byte_seconds, pace)
        self._byte_seconds = max(BITS_PER_BYTE / self._baud, self._measured_byte_seconds)

    def _unlocking(self) -> bytes:
        """Its answer is of no interest, so it has a tag that is not open."""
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
