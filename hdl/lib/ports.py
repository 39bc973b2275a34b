"""How vectors and results lie on a core's ports."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...sim import InputError, Network
from ...sim.model.network import Integers, Output, check_network, shape_text
from ..cores.unrolled.layer import score_bits
from .options import MAX_VECTOR_BITS

Bits = NDArray[np.uint8]
"""One row a value, least significant bit first."""


class Outline(Protocol):
    """As much of a network as decides its ports."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def output(self) -> Output: ...


def outline_text(shape: tuple[int, ...], output: str) -> str:
    return f"{shape_text(shape)} with output {output}"


@dataclass(frozen=True)
class Field:
    """`count` values side by side, each `width` bits wide, the first in the lowest bits."""

    count: int
    width: int
    signed: bool = False

    @property
    def bits(self) -> int:
        return self.count * self.width

    def encode(self, values: Integers) -> Bits:
        """A value of -1 in an unsigned field is the bit 0."""
        numbers = np.asarray(values if self.signed else np.maximum(values, 0), np.int32)
        bits = numbers.reshape(len(values), self.count, 1) >> np.arange(self.width, dtype=np.int32)
        return (bits & 1).astype(np.uint8).reshape(len(values), self.bits)

    def decode(self, bits: Bits) -> NDArray[np.int64]:
        worth = 1 << np.arange(self.width, dtype=np.int64)
        worth[-1] *= -1 if self.signed else 1
        return bits[:, : self.bits].reshape(len(bits), self.count, self.width) @ worth


def layer_field(network: Outline, index: int) -> Field:
    """What a layer puts out inside the core: a bit or a score for each unit."""
    inputs, units = network.shape[index : index + 2]
    if network.output != "bits" and index == len(network.shape) - 2:
        return Field(units, score_bits(inputs), signed=True)
    return Field(units, 1)


def result_field(network: Outline) -> Field:
    """The core's result. Scores are widened to 8, 16 or 32 bits, which software reads directly."""
    last = layer_field(network, len(network.shape) - 2)
    if network.output == "argmax":
        return Field(1, max(1, (last.count - 1).bit_length()))
    if network.output == "scores":
        return Field(last.count, max(8, 1 << (last.width - 1).bit_length()), signed=True)
    return last


def decode_results(network: Outline, bits: Bits) -> Integers:
    """A core's results, as `Network.predict` gives them."""
    values = result_field(network).decode(bits)
    if network.output == "argmax":
        return values[:, 0]
    return (2 * values - 1).astype(np.int8) if network.output == "bits" else values.astype(np.int32)


def check_widths(network: Network) -> None:
    """Refuse vectors wider than Verilog simulators take."""
    check_network(network)
    widths = {"the input": network.inputs, "the result": result_field(network).bits}
    for index in range(len(network.layers)):
        widths[f"the output of layer {index}"] = layer_field(network, index).bits
    for name, width in widths.items():
        if width > MAX_VECTOR_BITS:
            raise InputError(
                f"{name} has {width:,} bits, but hardware takes at most {MAX_VECTOR_BITS:,}; "
                "use a smaller network"
            )


def whole_bytes(bits: int) -> int:
    """`bits`, rounded up to a multiple of 8."""
    return bits + -bits % 8


def to_integers(bits: Bits) -> list[int]:
    octets = np.packbits(bits, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in octets]


def from_integers(values: list[int], width: int) -> Bits:
    size = whole_bytes(width) // 8
    octets = np.frombuffer(b"".join(value.to_bytes(size, "little") for value in values), np.uint8)
    return np.unpackbits(octets.reshape(len(values), size), axis=1, count=width, bitorder="little")
