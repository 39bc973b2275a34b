"""How the values that a layer takes and gives are laid out as bits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..encoding.encoders import range_bits

Bits = NDArray[np.uint8]
"""Rows of 0 and 1, each with its least significant bit first."""


@dataclass(frozen=True)
class Field:
    """`count` values side by side, each `width` bits wide, the first in the lowest bits.

    A "sign" is one bit, with 1 for +1 and 0 for -1. A "signed" number is in two's complement. An
    "index" is a single unsigned number that names a unit.
    """

    count: int
    width: int
    kind: Literal["sign", "signed", "unsigned", "index"]

    @property
    def bits(self) -> int:
        return self.count * self.width

    @property
    def signed(self) -> bool:
        return self.kind == "signed"

    @property
    def ends(self) -> tuple[int, int]:
        """The least and the greatest number that a value's bits can hold."""
        low = -(1 << self.width - 1) if self.signed else 0
        return low, low + (1 << self.width) - 1

    def encode(self, values: ArrayLike) -> Bits:
        """Turn each row of `count` values into a row of bits."""
        if self.kind == "sign":
            return np.greater(values, 0).view(np.uint8).reshape(-1, self.bits)
        octets = np.ascontiguousarray(values, "<i8").reshape(-1, 1).view(np.uint8)
        bits = np.unpackbits(octets, axis=1, count=self.width, bitorder="little")
        return bits.reshape(-1, self.bits)

    def decode(self, bits: Bits) -> NDArray[np.int64]:
        """Undo `encode`. Any bits above the field are ignored."""
        worth = 1 << np.arange(self.width, dtype=np.int64)
        worth[-1] *= -1 if self.signed else 1
        values = bits[:, : self.bits].reshape(len(bits), self.count, self.width) @ worth
        return 2 * values - 1 if self.kind == "sign" else values


def signs(count: int) -> Field:
    """The field of `count` values of +-1."""
    return Field(count, 1, "sign")


def integers(count: int, low: int, high: int) -> Field:
    """The narrowest field of `count` integers from `low` to `high`."""
    return Field(count, range_bits(low, high), "signed" if low < 0 else "unsigned")


def unit_outputs(reach: int, units: int, *, scores: bool) -> Field:
    """What threshold units give: a sign each, or a score from -2 * reach to 2 * reach + 1."""
    return integers(units, -2 * reach, 2 * reach + 1) if scores else signs(units)
