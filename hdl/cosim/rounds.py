"""The networks that a co-simulation runs on one core, and the vectors for each."""

from typing import NamedTuple

import numpy as np

from ...sim import Layer, Network
from ...sim.words import Signs
from ..cores.folded.image import load_image
from ..design.top import Top
from .traffic import STEADY_VECTORS, Traffic, make_traffic
from .vectors import choose_vectors


class Round(NamedTuple):
    network: Network
    x: Signs


def plan_rounds(network: Network, top: Top, x: Signs, seed: int) -> list[Round]:
    """A loadable core goes on to another network, and then returns to its own."""
    if not top.loadable:
        return [Round(network, x)]
    other = _another_network(network, np.random.default_rng(seed))
    return [
        Round(network, x),
        Round(other, choose_vectors(other, None, seed, most=len(x))),
        Round(network, x[: max(STEADY_VECTORS, len(x) // 4)]),
    ]


def traffic_for(rounds: list[Round], top: Top, seed: int) -> Traffic:
    """Each image follows the last vector before it at once, while that is still under way."""
    rng = np.random.default_rng(seed)
    traffic = make_traffic(top, rounds[0].x, rng)
    for network, x in rounds[1:]:
        traffic = traffic.then(load_image(network), make_traffic(top, x, rng))
    return traffic


def _another_network(network: Network, rng: np.random.Generator) -> Network:
    """Of the same shape, with random weights, and thresholds that the fields often cross."""
    layers = []
    for layer in network.layers:
        weights = 2 * rng.integers(0, 2, layer.weights.shape, dtype=np.int8) - 1
        spread = int(layer.inputs**0.5)
        layers.append(Layer(weights, rng.integers(-spread, spread, layer.units)))
    order = rng.permutation(network.shape[-1]) if network.output == "argmax" else None
    return Network(layers, network.output, tie_order=order)
