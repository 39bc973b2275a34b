"""The bytes on the serial line, as both ends know them. docs/formats.md is the specification."""

import struct
import zlib
from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag
from typing import NamedTuple

from ..hdl.cores.folded.image import CRC_BYTES
from ..hdl.cores.learning.options import LearningOptions
from ..hdl.lib.outline import OUTPUT_CODES, Stamp
from ..sim.encoding.codes import Raw, RawForm
from ..sim.encoding.encoders import Range
from ..sim.model.fields import Field, integers, signs, unit_outputs
from ..sim.model.ports import result_from

VERSIONS = 1, 2, 3, 4
DEFAULT_BAUD = 115_200
BITS_PER_BYTE = 10  # With the start and stop bits.

LEARNING_KEYS = "inputs", "pairs", "counter_bits", "k", "max_group"
"""The options of a learning core that its description holds."""

FLAG = 0x7E
ESCAPE = 0x7D
ESCAPE_XOR = 0x20

TAG_BYTES = 2
HASH_BYTES = 4
# Status, tag and hash.
_RESPONSE_HEAD = struct.Struct("<BHI")
# Version, whether loadable, kind of output, gap, number of layers.
_DESCRIPTION_HEAD = struct.Struct("<BBBIH")
# After the shape in version 2: copies, least and greatest input, bits of a value, outline's CRC.
_DESCRIPTION_TAIL = struct.Struct("<BiiBI")
# After that in version 3: the number of raw columns, and the length of the text of their form.
_RAW_HEAD = struct.Struct("<IB")
# After the shape in version 4: the bits of a counter, the largest group, and k.
_LEARNING_TAIL = struct.Struct("<BHd")
_TWO_COPIES = b"\x02"
STEP_HEAD = struct.Struct("<BII")
"""Before the vector in a request to teach: the operation, and the hash before and after it."""


class Command(IntEnum):
    IDENTIFY = 1
    INFER = 2
    UNLOCK = 3
    LOAD = 4
    TEACH = 5


class Status(IntFlag):
    RESULT = 1
    LOADED = 2
    SELF_TEST_PASSED = 4
    DROPPED = 8


class Response(NamedTuple):
    """`body` is a result if the status says so, and otherwise a description, or empty."""

    status: Status
    tag: int
    hash: int
    body: bytes


@dataclass(frozen=True)
class Description:
    """What never changes about a board. `gap` flags must follow each request to infer.

    With two `copies`, inputs 2i and 2i + 1 of every vector must be equal. Inputs are bits, unless
    there is an `input_range`. `result` is how the body of a response holds a result. With `raw`,
    a vector is the codes of so many `columns`, and the range is theirs. A core that is taught
    has `learning`.
    """

    stamp: Stamp
    loadable: bool
    gap: int
    copies: int
    input_range: Range | None
    result: Field
    raw: Raw | None = None
    columns: int = 0
    learning: LearningOptions | None = None

    @classmethod
    def of_learning(cls, options: LearningOptions, gap: int = 0) -> "Description":
        return cls(Stamp(options.shape, "bits"), False, gap, 1, None, signs(1), learning=options)

    @property
    def takes(self) -> Field:
        """How the payload of a request holds a vector."""
        count = self.columns or self.stamp.shape[0]
        return integers(count, *self.input_range) if self.input_range else signs(count)

    def encode(self) -> bytes:
        """In version 1 if the outline is plain, so that every driver understands such a board."""
        shape, output, crc = self.stamp
        version = 4 if self.learning else 1 if crc is None else 2 if self.raw is None else 3
        head = _DESCRIPTION_HEAD.pack(
            version, self.loadable, OUTPUT_CODES[output], self.gap, len(shape) - 1
        )
        if version == 1:
            return head + struct.pack(f"<{len(shape)}H", *shape) + _TWO_COPIES * (self.copies == 2)
        body = head + struct.pack(f"<{len(shape)}I", *shape)
        if core := self.learning:
            return body + _LEARNING_TAIL.pack(core.counter_bits, core.max_group, core.k)
        tail = self.copies, *(self.input_range or (0, 0)), self.result.width, crc
        body += _DESCRIPTION_TAIL.pack(*tail)
        if version == 2:
            return body
        form = str(self.raw).encode()
        return body + _RAW_HEAD.pack(self.columns, len(form)) + form

    @classmethod
    def decode(cls, body: bytes) -> "Description | None":
        """None unless `body` is a description in a version of the protocol that is known here."""
        try:
            version, loadable, code, gap, layers = _DESCRIPTION_HEAD.unpack_from(body)
            sizes = struct.Struct(f"<{layers + 1}" + {1: "H", 2: "I", 3: "I", 4: "I"}[version])
            shape = sizes.unpack_from(body, _DESCRIPTION_HEAD.size)
            output = {code: output for output, code in OUTPUT_CODES.items()}[code]
            tail = body[_DESCRIPTION_HEAD.size + sizes.size :]
            result = result_from(unit_outputs(*shape[-2:], scores=output != "bits"), output)
            if version == 1:
                copies = 1 + tail.startswith(_TWO_COPIES)
                return cls(Stamp(shape, output), bool(loadable), gap, copies, None, result)
            if version == 4:
                bits, most, k = _LEARNING_TAIL.unpack_from(tail)
                pairs = shape[1] // 2 if layers > 1 else None
                core = LearningOptions(
                    inputs=shape[0], pairs=pairs, counter_bits=bits, k=k, max_group=most
                )
                return cls.of_learning(core, gap)
            copies, low, high, width, crc = _DESCRIPTION_TAIL.unpack_from(tail)
            raw, columns, rest = None, 0, tail[_DESCRIPTION_TAIL.size :]
            if version == 3:
                columns, length = _RAW_HEAD.unpack_from(rest)
                raw = RawForm.parse(rest[_RAW_HEAD.size :][:length].decode()).spelling
        except (struct.error, KeyError, TypeError, ValueError):
            return None
        stamp, ends = Stamp(shape, output, crc), (low, high) if low < high else None
        result = replace(result, width=width)
        return cls(stamp, bool(loadable), gap, copies, ends, result, raw, columns)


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
