"""The design of a core that computes a given network."""

import json
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...sim import InputError, Layer, Network
from ...sim.encoding.description import meanings
from ...sim.errors import argument
from ...sim.model.fields import Bits
from ...sim.model.network import Integers, check_network, shape_text
from ...sim.words import Signs
from ..buses.traffic import STEADY_VECTORS, make_traffic, one_after_another
from ..cores.choice import make_core
from ..cores.folded.image import load_image, network_hash
from ..cores.unrolled.pruning import prune
from ..lib.core import Core
from ..lib.options import CoreOptions, core_options
from ..lib.ports import layer_field, outline_text, result_field
from ..verilog.source import GivenVerilog, read_verilog
from .design import Design, Stimulus
from .vectors import choose_vectors

_FEWEST_VECTORS = 3
_MOST_TESTBENCH_VECTORS = 4096
_MOST_TESTBENCH_BEATS = 32_768


class Round(NamedTuple):
    """A network that the core holds for a while, and the vectors to run on it."""

    network: Network
    x: Signs


class NetworkDesign(Design):
    """A network's core, of any architecture, with a probe on each layer."""

    def __init__(self, network: Network, options: CoreOptions) -> None:
        check_network(network)
        self.network, self.options = network, options
        self._hash = f"{network_hash(network):08x}"
        chosen = {key: value for key, value in asdict(options).items() if value}
        record = {"shape": network.shape, "output": network.output, "options": chosen}
        super().__init__(options.name, options.target, f"Network {self._hash}", record)

    @cached_property
    def core(self) -> Core:
        return make_core(self.network, self.options)

    def image(self) -> bytes | None:
        return load_image(self.network) if self.options.loadable else None

    def affordable_vectors(self, simulator: str, share: float = 1) -> int | None:
        """The vectors that fit a `share` of the time budget. An unrolled core has no limit."""
        if self.core.weights_per_clock is None:
            return None
        clocks = share * self.affordable_clocks(simulator)
        return max(_FEWEST_VECTORS, int(clocks / self.core.cycles_per_vector))

    def rounds(self, x: Signs, seed: int) -> list[Round]:
        """After `x`, a loadable core goes on to another network, and then returns to its own."""
        if not self.core.load:
            return [Round(self.network, x)]
        other = _another_network(self.network, np.random.default_rng(seed))
        return [
            Round(self.network, x),
            Round(other, choose_vectors(other, None, seed, most=len(x))),
            Round(self.network, x[: max(STEADY_VECTORS, len(x) // 4)]),
        ]

    def stimulus(self, rounds: list[Round], rng: np.random.Generator | None) -> Stimulus:
        """Each later round's image is sent at once, while the last vector is still under way."""
        core, traffic, layers, results = self.core, [], [], []
        for place, (network, x) in enumerate(rounds):
            image, trace = load_image(network) if place else b"", network.trace(x)
            traffic.append(make_traffic(core, core.takes.encode(x), rng, image=image))
            layers.append(expected_layers(network, trace, pruned=core.is_pruned))
            results.append(expected_results(network, trace))
        by_probe = zip(core.probes, zip(*layers, strict=True), strict=True)
        probes = {probe.name: np.concatenate(parts) for probe, parts in by_probe}
        return Stimulus(one_after_another(traffic), probes, np.concatenate(results))

    def testbench_stimulus(self) -> Stimulus:
        most = min(_MOST_TESTBENCH_VECTORS, _MOST_TESTBENCH_BEATS // self.core.beats)
        x = choose_vectors(self.network, None, seed=0, most=self.affordable_vectors("icarus", 0.5))
        return self.stimulus([Round(self.network, x[:most])], None)

    def datasheet(self) -> str:
        network, encoding = self.network, self.network.encoding
        return self.render(
            "datasheet.md",
            network=network,
            arch=self.options.arch,
            shape=shape_text(network.shape),
            network_hash=self._hash,
            image=self.image(),
            classes=[_table_cell(name) for name in network.classes or ()],
            input_meanings=list(meanings(encoding, _table_cell)) if encoding else [],
        )


def expected_layers(network: Network, trace: list[Integers], *, pruned: bool) -> list[Bits]:
    """Each layer's bits, given the model's trace. With `pruned`, unread units stay at 0."""
    if pruned:
        trace = [values * ~each.dropped for each, values in zip(prune(network), trace, strict=True)]
    return [layer_field(network, index).encode(values) for index, values in enumerate(trace)]


def expected_results(network: Network, trace: list[Integers]) -> Bits:
    """The bits of a core's results, given the model's trace."""
    return result_field(network).encode(network.decide(trace[-1]))


def read_network_verilog(
    path: Path, network: Network, options: dict[str, Any]
) -> tuple[GivenVerilog, CoreOptions]:
    """Read a file and find the options that describe it: those in its header, or else `options`."""
    check_network(network)
    given = read_verilog(path)
    if "learning" in given.record:
        instead = argument("cosimulate_learning", flag="--learning")
        raise InputError(f"{path} holds a learning core; give {instead}, and no network")
    try:
        outline = tuple(given.record["shape"]), given.record["output"]
        recorded = asdict(CoreOptions(**given.record["options"]))
    except (ValueError, KeyError, TypeError):  # Verilog from elsewhere, such as a netlist.
        given = replace(given, record={})
    else:
        if outline != (network.shape, network.output):
            raise InputError(
                f"{path} holds a network {outline_text(*outline)}, "
                f"not {outline_text(network.shape, network.output)}; export it again"
            )
        options = given.merged_options(options, recorded)
    chosen = core_options(**options)
    given.check_module(chosen.name)
    return given, chosen


def _another_network(network: Network, rng: np.random.Generator) -> Network:
    """A network of the same shape with random weights, and thresholds that fields often cross."""
    layers = []
    for layer in network.layers:
        weights = 2 * rng.integers(0, 2, layer.weights.shape, dtype=np.int8) - 1
        spread = int(layer.inputs**0.5)
        layers.append(Layer(weights, rng.integers(-spread, spread, layer.units)))
    order = rng.permutation(network.shape[-1]) if network.output == "argmax" else None
    return Network(layers, network.output, tie_order=order)


def _table_cell(name: str | int | float) -> str:
    """A name or a category as JSON in a code span, where Markdown and HTML mean nothing."""
    text = json.dumps(name, ensure_ascii=not str(name).isprintable())
    return "`" + text.replace("`", "\\u0060").replace("|", "\\u007c") + "`"
