"""Cores of every kind on the register buses, with the bytes that they must give."""

import zlib
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from threshnet.hdl import load_image
from threshnet.hdl.design.design import Design
from threshnet.hdl.design.learning import LearningDesign, learning_options
from threshnet.hdl.design.network import NetworkDesign
from threshnet.hdl.lib.options import options_for
from threshnet.sim import train
from threshnet.sim.encoding import Encoding, Thermometer

from ..reference import plain_predict, random_network, random_signs
from ..sim.c_programs import packed, result_bytes
from .raw_networks import behind

VECTORS = 6
COLUMNS = Encoding([Thermometer(list(range(200 + k, 4000, 450))) for k in range(3)])
# The shape of a network of bits, or None for raw columns; and the core's options.
NETWORKS = {
    "axi-lite pipelined": ((37, 9), {}),
    "axi-lite loadable": ((61, 3), {"loadable": True, "stream_width": 24}),
    # Its encoded vector is smaller than a write on the bus.
    "wishbone raw": (None, {"arch": "folded", "raw": "u12", "stream_width": 8}),
    "wishbone loadable": ((70, 5), {"loadable": True}),
    "wishbone raw loadable": (None, {"loadable": True, "raw": "u12"}),
    "spi folded": ((540, 5), {"arch": "folded"}),
    "spi raw loadable": (None, {"loadable": True, "raw": "u12"}),
}
# The first and the last are the slowest cores to which the driver sends beats without a poll.
PAIRS = {"axi-lite learning": None, "wishbone learning": 2, "spi learning": 4}
NAMES = sorted([*NETWORKS, *PAIRS])


@dataclass
class Held:
    """A network that a core can hold, and its result for each of the case's inputs."""

    results: list[bytes]
    hash: int = 0
    image: bytes = b""


@dataclass
class Case:
    """A learning core holds `networks[0]` once it has learned `groups` of (label, samples)."""

    bus: str
    design: Design
    verilog: str
    inputs: list[bytes]
    networks: list[Held]
    groups: list[tuple[int, list[bytes]]] = field(default_factory=list)


@cache
def case_of(name):
    bus, rng = name.split()[0], np.random.default_rng(0)
    design, *rest = _learning(bus, PAIRS[name], rng) if name in PAIRS else _fixed(bus, name, rng)
    case = Case(bus, design, design.verilog(), *rest)
    assert len(set(case.networks[0].results)) > 1
    return case


def _fixed(bus, name, rng):
    shape, options = NETWORKS[name]
    seeds, raw = range(1 + ("loadable" in options)), options.get("raw")
    if raw:
        networks = [behind(COLUMNS, seed) for seed in seeds]
        codes = rng.integers(0, 4096, (VECTORS, 3))
        x, inputs = networks[0].encode(codes), packed(codes, 12, spare=1)
    else:
        networks = [random_network(shape, "scores", seed) for seed in seeds]
        x = random_signs(rng, VECTORS, shape[0])
        inputs = packed(x > 0, 1, spare=1)
    held = []
    for network in networks:
        image = load_image(network, raw=raw)
        results = result_bytes(network, plain_predict(network, x))
        held.append(Held(results, zlib.crc32(image[:-4]), image))
    return NetworkDesign(networks[0], options_for(networks[0], bus=bus, **options)), inputs, held


def _learning(bus, pairs, rng):
    labels = np.resize([1, -1], pairs or 2)
    samples = random_signs(rng, len(labels), 3, 45)
    settings = {"label_model": "grouped"} if pairs else {}
    x = np.concatenate(samples)
    network = train(x, labels.repeat(3), "hebb", pairs, counter_bits=2, **settings).network
    x = x[-VECTORS:]
    options = {"inputs": 45, "pairs": pairs, "counter_bits": 2, "bus": bus}
    groups = [(int(y), packed(rows > 0, 1)) for y, rows in zip(labels, samples, strict=True)]
    held = Held(result_bytes(network, plain_predict(network, x)))
    return LearningDesign(learning_options(options)), packed(x > 0, 1, spare=1), [held], groups
