"""Small networks with every kind of encoder, for the tests of raw columns."""

import numpy as np

from threshnet.sim import Convolution, Layer, Network, Window
from threshnet.sim.encoding import (
    Binary,
    Bit,
    Encoding,
    Integer,
    OneHot,
    Quantiser,
    Skip,
    Thermometer,
    Threshold,
)
from threshnet.sim.encoding.encoders import even_levels


def behind(encoding, seed=0, units=3, convolution=None):
    """A layer of random weights, whose scores change with every input."""
    rng = np.random.default_rng(seed)
    weights = rng.choice([-1, 1], (units, convolution.fan_in if convolution else encoding.width))
    layer = Layer(weights, [0] * units, input_range=encoding.input_range, convolution=convolution)
    return Network([layer], "scores", encoding=encoding)


MIXED = Encoding(
    [
        Skip(),
        Thermometer([-1.5, 0.25, 0.75, 3.1], fill=0.5, missing_bit=True, span=(-2.2, 3.9)),
        OneHot(["red", "green", ""]),
        Bit(),
        Threshold(17, fill=20, span=(3, 29)),
        Binary(["no", "yes"]),
        Thermometer([1000, 2000, 2900, 3300, 4100, 7000, 8000, 9100], span=(5, 9999)),
        Skip(),
    ]
)
INTEGERS = Encoding(
    [
        Integer(-3, 9),
        Quantiser([2, 5, 5, 11, 30], low=-2, span=(0, 31)),
        Skip(),
        Quantiser(even_levels(0.11, 0.93, 7), fill=0.5, span=(0.05, 0.99)),
        Quantiser([7], low=4),
        Skip(),
    ]
)
PIXELS = Encoding([Threshold(12.5)] * 67)
COLOURS = Encoding([Quantiser([3, 9, 20], -2), Quantiser([1, 2, 25], -2), Quantiser([30])] * 64)
IMAGE = Convolution((8, 8, 3), Window(3, stride=4))
