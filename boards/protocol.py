"""The bytes on the serial line, as both ends know them. docs/formats.md is the specification."""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple

from ..hdl.cores.folded.image import CRC_BYTES
from ..hdl.lib.outline import OUTPUT_CODES
from ..hdl.lib.ports import result_from
from ..sim.model.fields import Field, unit_outputs
from ..sim.model.network import Output

VERSION = 1
DEFAULT_BAUD = 115_200
BITS_PER_BYTE = 10  # With the start and stop bits.

FLAG = 0x7E
ESCAPE = 0x7D
ESCAPE_XOR = 0x20

TAG_BYTES = 2
HASH_BYTES = 4
# Status, tag and hash.
_RESPONSE_HEAD = struct.Struct("<BHI")
# Version, whether loadable, kind of output, gap, number of layers.
_DESCRIPTION_HEAD = struct.Struct("<BBBIH")
_TWO_COPIES = b"\x02"


class Command(IntEnum):
    IDENTIFY = 1
    INFER = 2
    UNLOCK = 3
    LOAD = 4


class Status(IntFlag):
    RESULT = 1
    LOADED = 2
    SELF_TEST_PASSED = 4


class Response(NamedTuple):
    """`body` is a result if the status says so, and otherwise a description."""

    status: Status
    tag: int
    hash: int
    body: bytes


@dataclass(frozen=True)
class Description:
    """What never changes about a board. `gap` flags must follow each request to infer.

    With two `copies`, inputs 2i and 2i + 1 of every vector must be equal.
    """

    shape: tuple[int, ...]
    output: Output
    loadable: bool
    gap: int
    copies: int = 1

    @property
    def result(self) -> Field:
        """How the body of a response holds a result."""
        last = unit_outputs(*self.shape[-2:], scores=self.output != "bits")
        return result_from(last, self.output)

    def encode(self) -> bytes:
        head = (VERSION, self.loadable, OUTPUT_CODES[self.output], self.gap, len(self.shape) - 1)
        shape = struct.pack(f"<{len(self.shape)}H", *self.shape)
        return _DESCRIPTION_HEAD.pack(*head) + shape + _TWO_COPIES * (self.copies == 2)

    @classmethod
    def decode(cls, body: bytes) -> "Description | None":
        """None unless `body` is a description in this version of the protocol."""
        try:
            version, loadable, code, gap, layers = _DESCRIPTION_HEAD.unpack_from(body)
            shape = struct.unpack_from(f"<{layers + 1}H", body, _DESCRIPTION_HEAD.size)
            output = {code: output for output, code in OUTPUT_CODES.items()}[code]
        except (struct.error, KeyError):
            return None
        copies = 2 if body.startswith(_TWO_COPIES, _DESCRIPTION_HEAD.size + 2 * len(shape)) else 1
        return cls(shape, output, bool(loadable), gap, copies) if version == VERSION else None


def request_bytes(payload: int) -> int:
    """The length of a request without escapes, with one flag."""
    return 2 + payload + TAG_BYTES + CRC_BYTES


def longest_response(body: int) -> int:
    """The length of a response in which every byte is escaped."""
    return 2 * (_RESPONSE_HEAD.size + body + CRC_BYTES) + 1


def encode_request(command: Command, payload: bytes, tag: int) -> bytes:
    message = bytes([command]) + payload + tag.to_bytes(TAG_BYTES, "little")
    message += zlib.crc32(message).to_bytes(CRC_BYTES, "little")
    for special in (ESCAPE, FLAG):
        message = message.replace(bytes([special]), bytes([ESCAPE, special ^ ESCAPE_XOR]))
    return bytes([FLAG]) + message


def decode_response(frame: bytes) -> Response | None:
    """The response in the bytes between two flags, or None if they are damaged."""
    for special in (FLAG, ESCAPE):
        frame = frame.replace(bytes([ESCAPE, special ^ ESCAPE_XOR]), bytes([special]))
    message, check = frame[:-CRC_BYTES], frame[-CRC_BYTES:]
    if len(message) < _RESPONSE_HEAD.size or zlib.crc32(message) != int.from_bytes(check, "little"):
        return None
    status, tag, held = _RESPONSE_HEAD.unpack_from(message)
    return Response(Status(status), tag, held, message[_RESPONSE_HEAD.size :])
