"""Plain numpy statements of what a network computes, and networks to try them on."""

from itertools import pairwise

import numpy as np

from threshnet.sim import Layer, Network
from threshnet.sim.encoding import Bit, Encoding


def random_signs(rng, *shape):
    return rng.integers(0, 2, shape, dtype=np.int8) * 2 - 1


def random_network(shape, output="bits", seed=0, **options):
    """Thresholds lie within one deviation of the field, so that units take both states."""
    rng = np.random.default_rng(seed)
    layers = []
    for inputs, units in pairwise(shape):
        spread = int(np.sqrt(inputs))
        layers.append(Layer(random_signs(rng, units, inputs), rng.integers(-spread, spread, units)))
    return Network(layers, output, **options)


def doubled_network(shape, zeros, output="bits", seed=0):
    """`shape[0]` bits, each twice. The chance that a pair of weights cancels is `zeros`."""
    rng, (bits, units) = np.random.default_rng(seed), shape[:2]
    weights = random_signs(rng, units, bits).repeat(2, axis=1)
    weights[:, 1::2] *= np.where(rng.random((units, bits)) < zeros, -1, 1)
    spread = 1 + int(2 * np.sqrt(bits * (1 - zeros)))
    first = Layer(weights, rng.integers(-spread, spread, units))
    rest = random_network(shape[1:], seed=seed).layers if len(shape) > 2 else ()
    return Network([first, *rest], output, encoding=Encoding([Bit()] * bits, copies=2))


def plain_trace(network, x):
    values, trace = np.where(np.asarray(x) > 0, 1, -1), []
    for layer in network.layers:
        scores = values @ layer.weights.T.astype(np.int64) - layer.thresholds
        values = np.where(scores > 0, 1, -1)
        trace.append(values)
    return trace if network.output == "bits" else [*trace[:-1], scores]


def plain_predict(network, x):
    last = plain_trace(network, x)[-1]
    if network.output != "argmax":
        return last
    order = network.tie_order or range(last.shape[1])
    return np.array([max(order, key=row.__getitem__) for row in last], dtype=np.int64)
