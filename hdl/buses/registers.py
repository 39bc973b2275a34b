"""The register map that AXI4-Lite, Wishbone and SPI share. docs/buses.md explains its use.

This is the one source for the hardware, its test drivers, the C header and the data sheet.
"""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import NamedTuple

from ..lib.core import Core
from ..lib.sizes import ceil_div

WORD_BITS = 32
IDENTITY = 0x544E_0001
"""The letters TN, and the version of the map."""
_PAGE_BITS = 12


class Register(IntEnum):
    """The offset of each register, in bytes. A result may take many words."""

    ID = 0x00
    INTERFACE = 0x04
    HASH = 0x08
    STATUS = 0x0C
    INTERRUPT = 0x10
    CONTROL = 0x14
    OPERATION = 0x18
    INPUT = 0x20
    INPUT_LAST = 0x24
    LOAD = 0x28
    LOAD_LAST = 0x2C
    RESULT = 0x40

    @property
    def word(self) -> int:
        return self // 4


class StatusBit(IntFlag):
    """The bits of STATUS. Each of the lowest eight can raise the interrupt."""

    READY = 1 << 0
    RESULT = 1 << 1
    LOADING = 1 << 2
    BAD_IMAGE = 1 << 3
    REFUSED = 1 << 4
    EMPTY = 1 << 5
    BAD_ACCESS = 1 << 6
    DROPPED = 1 << 7
    LAST = 1 << 8


class ControlBit(IntFlag):
    """The bits of CONTROL, each of which acts once when it is written."""

    NEXT = 1 << 0
    CLEAR = 1 << 1
    RESET = 1 << 2


STICKY = StatusBit.REFUSED | StatusBit.EMPTY | StatusBit.BAD_ACCESS
"""The faults, which stay set until `ControlBit.CLEAR`."""
READABLE = Register.ID, Register.INTERFACE, Register.HASH, Register.STATUS, Register.RESULT
"""The other registers can only be written."""

REGISTER_MEANINGS = {
    Register.ID: "the letters TN, and the version of this map",
    Register.INTERFACE: "a checksum of the layout of vectors, results and images",
    Register.HASH: "the hash of the network that the core holds",
    Register.STATUS: "the state of the core, and any faults",
    Register.INTERRUPT: "the bits of STATUS, from the lowest eight, that raise irq",
    Register.CONTROL: "commands",
    Register.OPERATION: "what to do with the vectors that follow",
    Register.INPUT: "a beat of a vector",
    Register.INPUT_LAST: "a beat that ends its vector",
    Register.LOAD: "a byte of a load image",
    Register.LOAD_LAST: "the last byte of a load image",
    Register.RESULT: "the oldest result, lowest word first; reading leaves it there",
}
STATUS_MEANINGS = {
    StatusBit.READY: "there is room for a beat, or for a byte of an image",
    StatusBit.RESULT: "a result waits",
    StatusBit.LOADING: "an image is being taken or judged",
    StatusBit.BAD_IMAGE: "the last image was refused or cut short, so there is no network",
    StatusBit.REFUSED: "a beat or a byte was lost: READY was 0, or a beat found no network",
    StatusBit.EMPTY: "RESULT was read, or NEXT written, with no result waiting",
    StatusBit.BAD_ACCESS: "an access found no such register, or wrote only part of a word",
    StatusBit.DROPPED: "a sample was not learned",
    StatusBit.LAST: "the result's vector ended with INPUT_LAST",
}
CONTROL_MEANINGS = {
    ControlBit.NEXT: "drop the result, to make way for the next",
    ControlBit.CLEAR: "clear REFUSED, EMPTY and BAD_ACCESS",
    ControlBit.RESET: "reset the core and these registers, as the reset pin does",
}


def bit_place(bit: StatusBit | ControlBit) -> int:
    return bit.bit_length() - 1


class Contents(NamedTuple):
    """What a core holds: bytes that differ for each kind that it could, and the network's hash."""

    outline: bytes
    network_hash: int = 0


@dataclass(frozen=True)
class RegisterMap:
    """The registers of one core.

    Attributes
    ----------
    interface, network_hash
        The values of INTERFACE, and of HASH until an image is loaded.
    """

    interface: int
    network_hash: int
    result_words: int
    is_loadable: bool
    is_learning: bool

    @classmethod
    def of(cls, core: Core, contents: Contents) -> "RegisterMap":
        is_loadable = core.load is not None
        ports = struct.pack("<H?", core.beat_width, is_loadable)
        words = ceil_div(core.gives.bits, WORD_BITS)
        interface = zlib.crc32(contents.outline + ports)
        return cls(interface, contents.network_hash, words, is_loadable, core.user_bits > 0)

    @property
    def registers(self) -> list[Register]:
        """Those that this core has."""
        absent = [Register.LOAD, Register.LOAD_LAST] * (not self.is_loadable)
        absent += [Register.OPERATION] * (not self.is_learning)
        return [each for each in Register if each not in absent]

    @property
    def writable(self) -> list[Register]:
        return [each for each in self.registers if each not in READABLE]

    @property
    def status_bits(self) -> list[StatusBit]:
        """Those that this core can set."""
        absent = [StatusBit.LOADING, StatusBit.BAD_IMAGE] * (not self.is_loadable)
        absent += [StatusBit.DROPPED] * (not self.is_learning)
        return [each for each in StatusBit if each not in absent]

    @property
    def words(self) -> int:
        """The word address after the result's last."""
        return Register.RESULT.word + self.result_words

    @property
    def address_bits(self) -> int:
        """The bits of a byte's address: a page of 4 KiB, unless the result needs more."""
        return max(_PAGE_BITS, (4 * self.words - 1).bit_length())
