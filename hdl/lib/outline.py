"""What a core's logic fixes about a network, and what a load can therefore not change."""

import zlib
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from ...sim import Convolution, Network
from ...sim.convolution import NO_POOL, sides
from ...sim.encoding.codes import Raw
from ...sim.encoding.encoders import range_bits
from ...sim.errors import in_words
from ...sim.model.fields import Field
from ...sim.model.network import Output, columns_of, shape_text
from ...sim.model.ports import input_field, port_field
from .levels import entry_bytes, table_depth

OUTPUT_CODES: dict[Output, int] = {"bits": 0, "scores": 1, "argmax": 2}
INPUT_CODES = {"sign": 0, "unsigned": 1, "signed": 2}
LADDER_CODES = {"skip": 0, "reaches": 1, "equals": 2, "count": 3, "linear": 4}
_USUAL_SCALE_BYTES = 2


class Stamp(NamedTuple):
    """An outline in brief, as a Verilog header and a board state it.

    `crc` is that of `Outline.encode`, or None for an outline that is plain.
    """

    shape: tuple[int, ...]
    output: Output
    crc: int | None = None

    def __str__(self) -> str:
        return f"{shape_text(self.shape)} with output {self.output}"

    def unlike(self, wanted: "Outline") -> str:
        """Say how the network behind this stamp differs from the one that is `wanted`."""
        if (self.shape, self.output) != (wanted.shape, wanted.output):
            return f"a network {self}, not {wanted}"
        inputs = "raw columns" if wanted.raw else "inputs"
        return f"a network whose {inputs}, convolutions or class scales are not those of {wanted}"


class RawOutline(NamedTuple):
    """What the raw stage fixes: all about the columns but their levels.

    Attributes
    ----------
    ladders
        For each that the columns repeat: its kind, its number of levels, its least integer, and
        the first level and the stride if it is linear.
    level_bytes
        The size of the levels in a load image.
    """

    takes: Field
    copies: int
    ladders: tuple[tuple[int, int, int, int, int], ...]
    level_bytes: int

    @classmethod
    def of(cls, network: Network, raw: Raw | None) -> "RawOutline | None":
        if (columns := columns_of(network, raw)) is None:
            return None
        ladders = []
        for each in columns.ladders:
            fixed = each.levels if isinstance(each.levels, range) else None
            line = (fixed.start, fixed.step) if fixed else (0, 0)
            ladders.append((LADDER_CODES[each.kind], len(each.levels), each.low, *line))
        size = table_depth(columns) * entry_bytes(columns.form.width)
        return cls(port_field(network, raw), columns.encoding.copies, tuple(ladders), size)

    def encode(self) -> bytes:
        takes, ladders = self.takes, self.ladders
        numbers = [INPUT_CODES[takes.kind], takes.width, takes.count, self.copies, len(ladders)]
        return np.array([*numbers, *(n for each in ladders for n in each)], "<i4").tobytes()


@dataclass(frozen=True)
class Outline:
    """A network without its weights, thresholds, scales and biases.

    A loadable core takes every network whose outline equals its own.

    Attributes
    ----------
    takes
        What the first layer takes.
    convolutions
        Each layer's, or None for one that is fully connected.
    scale_bytes
        The size of a class's scale, or 0 if there are none. A bias has twice as many bytes.
    raw
        The columns, if the core encodes those itself.
    """

    shape: tuple[int, ...]
    output: Output
    takes: Field
    convolutions: tuple[Convolution | None, ...]
    scale_bytes: int
    raw: RawOutline | None = None

    @classmethod
    def of(cls, network: Network, raw: Raw | None = None) -> "Outline":
        convolutions = tuple(layer.convolution for layer in network.layers)
        takes = input_field(network)
        return cls(
            network.shape,
            network.output,
            takes,
            convolutions,
            _scale_bytes(network),
            RawOutline.of(network, raw),
        )

    @property
    def is_plain(self) -> bool:
        """Whether shape and output say it all, so that version 1 of each format can hold it."""
        return self.takes.kind == "sign" and not any(
            (*self.convolutions, self.scale_bytes, self.raw)
        )

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.shape, self.output, None if self.is_plain else zlib.crc32(self.encode()))

    def encode(self) -> bytes:
        """The outline as docs/formats.md lays it out."""
        takes = self.takes
        head = [OUTPUT_CODES[self.output], INPUT_CODES[takes.kind], takes.width, self.scale_bytes]
        numbers = [len(self.convolutions), *self.shape]
        for each in self.convolutions:
            numbers.append(each is not None)
            if each:
                pool = each.pool or NO_POOL
                numbers += *each.image, each.channels_first
                for window in (each.kernel, pool):
                    numbers += *window.size, *window.stride, *window.padding
        columns = self.raw.encode() if self.raw else b""
        return bytes(head) + np.array(numbers, "<u4").tobytes() + columns

    def __str__(self) -> str:
        kinds = [f"output {self.output}"]
        if self.raw:
            count, width, kind = astuple(self.raw.takes)
            kinds.append(f"{count:,} raw {kind} column{'s' * (count > 1)} of {width} bits")
        elif self.takes.kind != "sign":
            _, width, kind = astuple(self.takes)
            kinds.append(f"{kind} inputs of {width} bit{'s' * (width > 1)}")
        if kernels := [sides(each.kernel.size) for each in self.convolutions if each]:
            kinds.append(f"kernels of {', '.join(kernels)}")
        if self.scale_bytes:
            kinds.append(f"class scales of {8 * self.scale_bytes} bits")
        return f"{shape_text(self.shape)} with {in_words(kinds, 'and')}"


def scaling_bits(network: Network) -> tuple[int, ...]:
    """The widths of the class scales and of the biases, signed. Empty if there are none."""
    return tuple(range_bits(min(-1, *n), max(n)) for n in (network.scales, network.biases) if n)


def _scale_bytes(network: Network) -> int:
    if not network.scales:
        return 0
    scale, bias = scaling_bits(network)
    return _USUAL_SCALE_BYTES * (1 if max(2 * scale, bias) <= 16 * _USUAL_SCALE_BYTES else 2)
