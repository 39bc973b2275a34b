"""Random convolutional models, in the forms that Brevitas, Larq and FINN write."""

from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

from ..plain_layers import windows
from .models import Model

BATCH = 24
FIRST, LAST = [0, 3, 1, 2], [0, 2, 3, 1]


@dataclass
class Graph:
    """`hidden` has each activation's tensor, whether its channels are first, and its ANDs."""

    model: Model
    data: np.ndarray
    options: dict
    hidden: list = field(default_factory=list)


class Writer:
    """Every scale is a power of two, so that no runtime's rounding decides anything."""

    def __init__(self, draw):
        self.draw, self.style = draw, draw(st.sampled_from(["brevitas", "larq", "finn"]))
        self.line = self.style == "brevitas" and self.one_of(False, False, True)
        least = 2 if self.style == "finn" else 1  # qonnx's Im2Col treats a line specially.
        self.sides = [1 if self.line else draw(st.integers(least, 11)), draw(st.integers(2, 11))]
        self.channels = self.one_of(1, 2, 3)
        shape = (*self.sides, self.channels)
        if self.style == "brevitas":
            shape = (self.channels, *self.sides[self.line :])
        batch, rows = (1, 4) if self.style == "finn" else (BATCH, BATCH)  # As Im2Col needs.
        self.model = Model((batch, *shape), seed=draw(st.integers(0, 999)))
        pixels = self.model.rng.integers(0, 256, (rows, np.prod(shape)))
        self.graph = Graph(self.model, pixels, {})
        self.size = self.write_input()  # About how large the values are that a layer takes.

    def one_of(self, *choices):
        return self.draw(st.sampled_from(choices))

    def declare(self, *shape):
        if self.style == "finn":
            self.model.declared[self.model.head] = tuple(map(int, shape))

    def write_input(self):
        model, options = self.model, self.graph.options
        kind = self.one_of("raw", "centred", "8 bits", "3 bits", "sign", "0 or 1", "ternary")
        if kind in ("raw", "centred"):
            options["input_range"] = (0, 255)
            if kind == "centred":
                model.then("Sub", self.one_of(128.0, 127.5)).then("Mul", self.one_of(1.0, -1.0))
            return 100
        options |= {"input_scale": 1 / 128, "input_offset": -1}
        if kind == "sign":
            model.sign()
        elif kind == "0 or 1":
            model.steps([[0.0]], 1.0, 0.0, data_layout="NC")
        elif kind == "ternary":
            model.quant(bits=2.0, narrow=1)
        else:
            model.quant(*((1 / 128, 0.0, 8.0) if kind == "8 bits" else (1 / 4, 1.0, 3.0)))
        return 0.7

    def slide(self, window, *, pool=False):
        """A node's attributes for a window, some of them implied. The sides shrink to match."""
        sides, (size, stride, pads) = np.array(self.sides), map(np.array, vars(window).values())
        form = "pads" if self.style == "finn" else self.one_of("pads", "pads", "ceil", "same")
        options = {"kernel_shape": size, "strides": stride, "pads": pads.reshape(2, 2)}
        steps = (sides + pads[:2] + pads[2:] - size) / stride
        self.sides = np.floor(steps).astype(int) + 1
        # onnx's inference of shapes, which qonnx relies on, is wrong for the other cases.
        if form == "ceil" and pool and (np.ceil(steps) * stride < sides + pads[:2]).all():
            options["ceil_mode"], self.sides = 1, np.ceil(steps).astype(int) + 1
        elif form == "same" and (size >= stride).all():
            del options["pads"]
            options["auto_pad"] = self.one_of("SAME_UPPER", "SAME_LOWER")
            self.sides = -(-sides // stride)
        return {
            name: each[..., self.line :].ravel().tolist() if isinstance(each, np.ndarray) else each
            for name, each in options.items()
        }

    def window(self, *, pool=False):
        window = self.draw(windows(*map(int, self.sides), pool=pool))
        size, stride, padding = map(list, vars(window).values())
        if self.line or (self.style == "finn" and pool):  # MaxPoolNHWC pads evenly.
            size = np.minimum(size, self.sides).tolist()
            padding = [0, min(padding[1], size[1] - 1), 0, 0] if self.line else [0] * 4
        return type(window)(size, stride, padding)

    def write_convolution(self, units):
        model, window, sides = self.model, self.window(), tuple(map(int, self.sides))
        options, weights = self.slide(window), model.signs(units, self.channels, *window.size)
        if self.style == "finn":
            model.then(
                "Im2Col",
                kernel_size=window.size,
                stride=window.stride,
                pad_amount=window.padding,
                input_shape=str((1, *sides, self.channels)),
            )
            self.declare(*self.sides, weights[0].size)
            model.then("MatMul", weights.transpose(2, 3, 1, 0).reshape(-1, units))
            self.declare(*self.sides, units)
            return weights[0].size
        if self.style == "larq":  # Its batch norm can be folded into the weights.
            weights *= model.rng.choice([-2, -0.5, 1, 0.25], (units, 1, 1, 1))
            if "pads" in options and self.one_of(False, True):
                top, left, bottom, right = options.pop("pads")
                model.then("Pad", np.array([0, top, left, 0, 0, bottom, right, 0]))
            model.then("Transpose", perm=FIRST)
        else:
            weights = model.node("BipolarQuant", weights[:, :, 0] if self.line else weights, 1.0)
        bias = [model.rng.integers(-4, 5, units) / 4] * self.one_of(0, 1)
        model.then("Conv", weights, *bias, **options)
        if self.style == "larq":
            model.then("Transpose", perm=LAST)
        return self.channels * np.prod(window.size)

    def write_pool(self):
        model, options = self.model, self.slide(self.window(pool=True), pool=True)
        if self.style == "finn":
            model.then("MaxPoolNHWC", **options)
            self.declare(*self.sides, self.channels)
        elif self.style == "larq":
            model.then("Transpose", perm=FIRST).then("MaxPool", **options)
            model.then("Transpose", perm=LAST)
        elif self.one_of(False, False, False, True):
            model.then("GlobalMaxPool")
            self.sides = [1, 1]
        else:
            model.then("MaxPool", **options)

    def write_norm(self, units, fan_in):
        """Return which channels it turns round."""
        model = self.model
        gamma = model.rng.choice([1, 1, 1, -1, -1, 0], units) * (0.5 + model.rng.random(units))
        gamma /= self.size * fan_in**0.5
        if self.style == "brevitas":
            beta, mean = model.rng.normal(size=(2, units)) / 2
            model.then("BatchNormalization", gamma, beta, mean, np.ones(units))
        else:
            model.then("Mul", gamma).then("Add", model.rng.normal(size=units) / 2)
        return gamma < 0

    def write_quantizer(self, *, image):
        model, ternary = self.model, self.one_of(False, False, True)
        if self.style == "finn":
            at, step = ([[-0.5, 0.5]], 1.0) if ternary else ([[0.0]], 2.0)
            model.steps(at, step, data_layout="NHWC" if image else "NC")
        elif ternary:
            model.quant(bits=2.0, narrow=1)
        elif self.style == "larq":
            model.then("Sign").then("Add", 0.1).then("Sign")
        else:
            model.sign()
        self.size = 1

    def write_block(self, *, last):
        """A convolution, and its pool before the batch norm, before the quantizer or after it."""
        units, pooling = self.one_of(1, 2, 3, 5), self.one_of(None, 0, 0, 1, 2)
        fan_in = self.write_convolution(units)
        self.channels = units
        if pooling == 0:
            self.write_pool()
        turned = self.write_norm(units, fan_in) & (pooling == 0)
        if pooling == 1:
            self.write_pool()
        late = last and self.style == "larq" and pooling != 2
        if late:
            self.model.then("Reshape", np.array([BATCH, -1]))
        self.write_quantizer(image=True)
        if pooling == 2:
            self.write_pool()
        self.graph.hidden.append((self.model.head, self.style == "brevitas", turned))


@st.composite
def graphs(draw):
    writer = Writer(draw)
    model, blocks = writer.model, draw(st.integers(1, 3))
    for index in range(blocks):
        if writer.style != "finn" or min(writer.sides) > 1:
            writer.write_block(last=index == blocks - 1)
    inputs = writer.channels * int(np.prod(writer.sides))
    model.then("Flatten")
    writer.declare(inputs)
    if draw(st.booleans()):
        model.dense(inputs, 6)
        writer.declare(6)
        writer.write_norm(6, inputs)
        writer.write_quantizer(image=False)
        writer.graph.hidden.append((model.head, False, np.zeros(inputs := 6, bool)))
    model.dense(inputs, 4)
    writer.declare(4)
    if draw(st.booleans()):
        model.norm(model.rng.normal(size=4))
    return writer.graph
