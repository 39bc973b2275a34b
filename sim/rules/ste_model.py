"""The float model that `ste` trains: its layers, their gradients, and Adam's step."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.runtime.floats import Floats, aligned_floats
from ..kernels.search.adam import MEAN_DECAY, SQUARE_DECAY, adam_step
from ..kernels.search.filters import Filters
from ..kernels.search.products import Batch, Products, products_for
from ..kernels.search.signals import Norm
from .images import LayerSize
from .rule import Setup

# The greatest scale of a class, which so takes four bits.
TOP_SCALE = 15

_GAIN_PACE = 0.2
_MOST_LOG_GAIN = 3


class _Latent(NamedTuple):
    """How the real numbers behind weights start, shrink, and are read as signs."""

    spread: float
    decay: float
    gap: float


# By the copies of an input. With two, a strong decay draws into the gap, and so to the weight 0,
# every number that the gradient does not steadily push out of it.
_LATENT = {1: _Latent(0.1, 0.03, 0), 2: _Latent(1, 0.3, 0.5)}


class Parameter:
    """An array that Adam moves, with its latest gradient and the signs of its values.

    A value within the `gap` around 0 has the sign 0.
    """

    def __init__(
        self,
        values: NDArray[np.floating],
        bound: float = math.inf,
        decay: float = 0,
        gap: float = 0,
    ) -> None:
        self.values, self.signs, self.gradient, mean, square = (
            aligned_floats(*values.shape) for _ in range(5)
        )
        self.values[:] = values
        self.signs[:] = (self.values > gap).astype(np.float32) - (self.values <= -gap)
        flat = self.values.ravel(), self.signs.ravel(), self.gradient.ravel()
        self._flat = *flat, mean.ravel(), square.ravel()
        self._bound, self._decay, self._gap = float(bound), decay, float(gap)

    def step(self, rate: float, number: int) -> None:
        """Take the step with this number, counted from 1."""
        debiased = rate * math.sqrt(1 - SQUARE_DECAY**number) / (1 - MEAN_DECAY**number)
        adam_step(*self._flat, debiased, 1 - rate * self._decay, self._bound, self._gap)


class Model:
    """The float model behind the network of a `setup`. Only the weights' signs enter a field.

    It sees inputs less their `centre`, which leaves them about as large as `spread`. A hidden unit
    fires if (field - mean) / deviation + bias > 0, where a convolution's field is the greatest in
    its pool. The logits are gain * scale * field + bias, with one gain for all and a whole scale
    for each; a single logit stands against a fixed 0. With two copies, the first layer's weights
    may also be 0.
    """

    def __init__(
        self, setup: Setup, centre: Batch, rng: np.random.Generator, spread: float = 1
    ) -> None:
        self.setup, self.centre = setup, centre
        sizes = setup.sizes
        self.weights: list[Parameter] = []
        for size in sizes:
            start, decay, gap = _LATENT[1 if self.weights else setup.copies or 1]
            values = rng.uniform(-start, start, (size.units, size.fan_in))
            self.weights.append(Parameter(values, 1, decay, gap))
        self.biases = [Parameter(np.zeros(size.units)) for size in sizes]
        self.log_gains = Parameter(np.zeros(sizes[-1].units if setup.scales else 1), _MOST_LOG_GAIN)
        self._sums = [_sums_of(sizes[0], bool(setup.input_range))]
        self._sums += [_sums_of(size, False) for size in sizes[1:]]
        self._norms = [Norm(size.units, size.pools) for size in sizes[:-1]]
        self._usual_field = math.sqrt(sizes[-1].fan_in) * (1 if sizes[1:] else spread)
        # N-1 has the threshold 0 under every rule.
        self._moving = self.weights + ([] if setup.is_neuron else self.biases)
        self._steps = 0

    @property
    def gain(self) -> float:
        """What turns the last layer's scaled fields into logits."""
        top = TOP_SCALE if self.setup.scales else 1
        return math.exp(self.log_gains.values.max()) / self._usual_field / top

    @property
    def scales(self) -> Floats:
        """A whole number for each class, or just one 1."""
        top, logs = TOP_SCALE if self.setup.scales else 1, self.log_gains.values
        return np.asarray(np.rint(top * np.exp(logs - logs.max())).clip(1))

    def find_gradients(self, x: Batch, targets: Floats) -> None:
        """Set every gradient of the cross-entropy, summed over a batch of centred rows."""
        inputs = [x]
        for index, norm in enumerate(self._norms):
            fields = self._sums[index].fields(inputs[-1], self.weights[index].signs)
            inputs.append(norm.signs(fields, self.biases[index].values))

        factors = self.gain * self.scales
        scaled = factors * self._sums[-1].fields(inputs[-1], self.weights[-1].signs)
        slope = _chances(scaled + self.biases[-1].values) - targets
        self.log_gains.gradient[:] = (slope * scaled).sum(axis=0 if self.setup.scales else None)
        self.biases[-1].gradient[:] = slope.sum(axis=0)
        self._sums[-1].weight_slopes(inputs[-1], slope * factors, self.weights[-1].gradient)

        for index, norm in reversed(list(enumerate(self._norms))):
            slope = self._sums[index + 1].input_slopes(self.weights[index + 1].signs)
            norm.go_back(slope, self.biases[index].gradient)
            self._sums[index].weight_slopes(inputs[index], slope, self.weights[index].gradient)

    def step(self, rate: float) -> None:
        self._steps += 1
        for parameter in self._moving:
            parameter.step(rate, self._steps)
        self.log_gains.step(rate * _GAIN_PACE, self._steps)


def _sums_of(size: LayerSize, takes_integers: bool) -> Filters | Products:
    if size.image is None:
        return products_for(size.units, size.fan_in, takes_integers=takes_integers)
    places = np.arange(math.prod(size.image))
    if size.channels_first:
        return Filters(places.reshape(-1, *size.image[:2]).transpose(1, 2, 0), size.kernel)
    return Filters(places.reshape(size.image), size.kernel)


def _chances(logits: Floats) -> Floats:
    if logits.shape[1] == 1:
        return np.asarray((1 + np.tanh(logits / 2)) / 2)
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Floats = powers / powers.sum(axis=1, keepdims=True)
    return chances
