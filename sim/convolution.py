"""The geometry of a convolution and its pooling, which the model and the kernels share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul

from .errors import InputError, check_integer, check_list, check_switch, quote
from .limits import MAX_INPUTS, MAX_MAP_VALUES

Shape = tuple[int, int, int]
"""An image's height, width and channels."""
POOL = 2
"""The side and the stride of the pool after each convolution that `train` makes."""


@dataclass(frozen=True, init=False)
class Window:
    """A rectangle that slides over an image: a convolution's kernel, or a pool.

    It stops at every position that lies wholly inside the padded image.

    Parameters
    ----------
    size, stride : int or (rows, columns)
    padding : int, (rows, columns) or (top, left, bottom, right)
        What is added at each edge of the image.

    Raises
    ------
    InputError
        If a size or a stride is below 1, or a padding below 0.

    Examples
    --------
    >>> Window(3, stride=2, padding=1).positions(28, 15)
    (14, 8)
    """

    size: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int, int, int]

    def __init__(
        self,
        size: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
    ) -> None:
        vars(self).update(
            size=_repeated("size", size, 2, least=1),
            stride=_repeated("stride", stride, 2, least=1),
            padding=_repeated("padding", padding, 4, least=0),
        )

    def padded(self, height: int, width: int) -> tuple[int, int]:
        """The height and width of an image with its padding."""
        top, left, bottom, right = self.padding
        return top + height + bottom, left + width + right

    def positions(self, height: int, width: int) -> tuple[int, int]:
        """In how many rows and columns the window stops. Either is 0 if it does not fit."""
        axes = zip(self.padded(height, width), self.size, self.stride, strict=True)
        rows, columns = (max((length - size) // stride + 1, 0) for length, size, stride in axes)
        return rows, columns


@dataclass(frozen=True, init=False)
class Convolution:
    """How a layer's units slide over an image. Each unit gives one channel of a new image.

    Images and rows of weights are flat, in the order of row, column and channel.

    Parameters
    ----------
    image : (height, width, channels)
        What the layer takes.
    kernel
        The part of the image that a unit sees at a time. Its padding adds 0 to a field.
    pool
        For max-pooling: a unit's field is then the greatest in each such window. Its padding is
        ignored, and must be smaller than its size.
    channels_first
        Whether the input is instead in the order of channel, row and column, as PyTorch has it.
        Only a network's first layer can be so, and it does not change the order of the weights.

    Raises
    ------
    InputError
        If the kernel or the pool does not fit, or the image is too large.

    Examples
    --------
    >>> convolution = Convolution((28, 28, 1), Window(5), pool=Window(2, stride=2))
    >>> convolution.fan_in, convolution.positions, convolution.pooled
    (25, (24, 24), (12, 12))
    """

    image: Shape
    kernel: Window
    pool: Window | None
    channels_first: bool

    def __init__(
        self,
        image: Sequence[int],
        kernel: Window,
        pool: Window | None = None,
        channels_first: bool = False,
    ) -> None:
        shape = _checked_image(image)
        channels_first = check_switch("channels_first", channels_first)
        # With one channel or one pixel both orders are the same, and so must be equal.
        channels_first &= 1 < shape[2] < math.prod(shape)
        vars(self).update(image=shape, kernel=kernel, pool=pool, channels_first=channels_first)
        _check_fits("kernel", kernel, *shape[:2])
        check_integer(
            "the number of values in a padded image", math.prod(self.padded), 1, MAX_MAP_VALUES
        )
        if pool is not None:
            _check_fits("pool", pool, *self.positions)
            if any(edge >= size for edge, size in zip(pool.padding, pool.size * 2, strict=True)):
                raise InputError(
                    f"a pool of {sides(pool.size)} needs a padding smaller than that, "
                    f"not {list(pool.padding)}"
                )

    @property
    def padded(self) -> Shape:
        """The image with the kernel's padding."""
        return (*self.kernel.padded(*self.image[:2]), self.image[2])

    @property
    def fan_in(self) -> int:
        """The number of weights of each unit."""
        return math.prod(self.kernel.size) * self.image[2]

    @property
    def positions(self) -> tuple[int, int]:
        """The height and width of the new image before pooling."""
        return self.kernel.positions(*self.image[:2])

    @property
    def pooled(self) -> tuple[int, int]:
        """The height and width of the image that the layer gives."""
        return self.pool.positions(*self.positions) if self.pool else self.positions


def over_one_pixel(inputs: int) -> Convolution:
    """A fully connected layer, as the convolution that computes the same."""
    return Convolution((1, 1, inputs), Window(1))


def sides(shape: Iterable[int]) -> str:
    """Write a shape as 28x28x3."""
    return "x".join(map(str, shape))


def keeps_order(axes: Iterable[int], shape: Iterable[int]) -> bool:
    """Whether `axes` are those of `shape`. Neighbours may be joined, as 32x32x3 is in 1024x3."""
    return {*accumulate(axes, mul)} <= {*accumulate(shape, mul)}


def _repeated(name: str, given: object, count: int, *, least: int) -> tuple[int, ...]:
    """`count` integers from a list of them, from one, or from one for each axis."""
    listed = isinstance(given, Iterable) and not isinstance(given, str)
    values = check_list(f"a window's {name}", given) if listed else (given, given)
    if len(values) not in (2, count):
        counts = "1 or 2" if count == 2 else f"1, 2 or {count}"
        raise InputError(f"a window's {name} must be {counts} integers, not {quote(given)}")
    checked = [check_integer(f"a window's {name}", each, least, MAX_INPUTS) for each in values]
    return tuple(checked * (count // len(checked)))


def _checked_image(image: object) -> Shape:
    given = check_list("an image's shape", image)
    if len(given) != 3:
        raise InputError(f"an image must be its height, width and channels, not {quote(image)}")
    height, width, channels = (check_integer("a side of an image", n, 1, MAX_INPUTS) for n in given)
    check_integer("the number of values in an image", height * width * channels, 1, MAX_INPUTS)
    return height, width, channels


def _check_fits(name: str, window: object, height: int, width: int) -> None:
    if not isinstance(window, Window):
        raise InputError(f"the {name} must be a Window, such as Window(3), not {quote(window)}")
    if 0 in window.positions(height, width):
        raise InputError(
            f"a {name} of {sides(window.size)} does not fit in "
            f"{sides(window.padded(height, width))}; make it smaller, or the image larger"
        )


NO_POOL = Window(1)
"""The pool that changes nothing."""
