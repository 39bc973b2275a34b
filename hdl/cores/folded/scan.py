"""How a layer reads its input, whatever the lanes. A dense layer is a convolution over one pixel.

A window is read in *runs*: the stretches of it that lie side by side in the input. A lane adds up
the *distance* between a window and a row of weights. For bits, that is the number which differ. An
integer adds its value under a weight of -1 and its complement under +1, both with any sign bit
inverted.

Padding of 0 is neither bit. So a padded window of bits is read twice, with its padding as -1 and
as +1, and the two distances are added.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from ....sim import Convolution, Window
from ....sim.convolution import NO_POOL, over_one_pixel
from ....sim.model.fields import Field, signs
from ...lib.outline import Outline


@dataclass(frozen=True)
class Scan:
    """A layer's geometry.

    Attributes
    ----------
    value
        One of the values that it takes.
    repeats
        How often its rows are stored. The classes of an argmax have ranks and scales of their own,
        so there each pixel has its own rows.
    """

    shape: Convolution
    is_dense: bool
    value: Field
    units: int
    repeats: int

    @classmethod
    def all_of(cls, outline: Outline) -> tuple["Scan", ...]:
        scans = []
        for index, given in enumerate(outline.convolutions):
            inputs, outputs = outline.shape[index : index + 2]
            shape = given or over_one_pixel(inputs)
            value = signs(1) if index else replace(outline.takes, count=1)
            pixels, is_last = prod(shape.pooled), index == len(outline.convolutions) - 1
            repeats = pixels if is_last and outline.output == "argmax" else 1
            scans.append(cls(shape, not given, value, outputs // pixels, repeats))
        return tuple(scans)

    def over(self, values: int) -> "Scan":
        """The same scan of an input of so many `values`, in pixels of more channels."""
        height, width, _ = self.shape.image
        image = height, width, values // (height * width)
        return replace(self, shape=replace(self.shape, image=image))

    @property
    def is_integer(self) -> bool:
        return self.value.kind != "sign"

    @property
    def is_padded(self) -> bool:
        return any(self.shape.kernel.padding)

    @property
    def pool(self) -> Window:
        return self.shape.pool or NO_POOL

    @cached_property
    def pixels(self) -> int:
        """In the image that the layer gives."""
        return prod(self.shape.pooled)

    @cached_property
    def planes(self) -> int:
        """The images that the input consists of: one for each channel if those come first."""
        return self.shape.image[2] if self.shape.channels_first else 1

    @cached_property
    def runs(self) -> int:
        return self.planes * self.shape.kernel.size[0]

    @cached_property
    def run(self) -> int:
        """The values in a run."""
        return self.shape.fan_in // self.runs

    @cached_property
    def pixel_bits(self) -> int:
        return self.shape.image[2] // self.planes * self.value.width

    @cached_property
    def fills(self) -> int:
        """How often a window is read."""
        return 2 if self.is_padded and not self.is_integer else 1

    @cached_property
    def visits(self) -> int:
        """The runs that each row meets for one input."""
        return self.pixels * prod(self.pool.size) * self.fills * self.runs

    @property
    def furthest(self) -> int:
        """The greatest distance."""
        return self.shape.fan_in * self.fills * ((1 << self.value.width) - 1)

    @property
    def is_doubled(self) -> bool:
        """Whether the field falls by 1 for each step of distance, and not by 2."""
        return self.is_integer or self.is_padded
