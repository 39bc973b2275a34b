"""The design of a core that computes a given network."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...sim import InputError, Layer, Network
from ...sim.encoding.description import meanings
from ...sim.errors import argument
from ...sim.model.fields import Bits
from ...sim.model.network import Integers, bit_count, check_network, copies_of, shape_text
from ...sim.words import Signs
from ..buses.traffic import STEADY_VECTORS, Framing, Traffic, image_steps, make_traffic
from ..cores.choice import make_core
from ..cores.folded.image import load_image, network_hash
from ..cores.unrolled.pruning import prune
from ..lib.core import Core
from ..lib.options import CoreOptions, options_for
from ..lib.ports import layer_field, outline_text, result_field
from ..verilog.source import GivenVerilog, read_verilog
from .design import Design
from .load_checks import bad_image_checks, recovery_check, reload_check
from .stimulus import Check, Effort, Script, Stimulus, joined, write_script
from .stream_checks import stream_checks
from .vectors import choose_vectors, varied_vectors

_FEWEST_VECTORS = 3
_MOST_TESTBENCH_VECTORS = 4096
_MOST_TESTBENCH_BEATS = 32_768
_CANDIDATES = 32
_BATCH_VECTORS = 32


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

    @property
    def weights_per_clock(self) -> int:
        return self.core.weights_per_clock or sum(each.weights.size for each in self.network.layers)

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

    def script(self, rounds: list[Round], seed: int, effort: Effort) -> Script:
        """Run the `rounds`, and then the cases for which there is time."""
        core, rng = self.core, np.random.default_rng(seed)
        first, *later = (self._stimulus(network, x, rng) for network, x in rounds)
        checks = stream_checks(core, partial(self._witness, rounds[0], rng), rng)
        if len(rounds[0].x) < 1 << bit_count(self.network):
            # First, so that wrong arithmetic is not blamed on a reset.
            checks.insert(0, self._more_vectors(rng, effort.batches))
        if later:

            def answers(network: Network, count: int) -> Stimulus:
                held = rounds[0] if network is self.network else rounds[1]
                return self._witness(held, rng, [core.beats] * count)

            # The second network's image is sent at once, while the last vector is still under way.
            other = rounds[1].network
            first = joined([first, _loading(other), later[0]])
            checks = [
                *bad_image_checks(self.network, rng),
                recovery_check(self.network, later[1]),
                *checks,
                reload_check(core, self.network, other, answers, rng),
                self._more_networks(rng, effort.batches),
            ]
        return write_script(core, first, checks, effort.spare)

    def testbench_script(self) -> Script:
        share = 0.25 if self.core.load else 0.5  # A loadable core has a second network to run.
        most = min(_MOST_TESTBENCH_VECTORS, _MOST_TESTBENCH_BEATS // self.core.beats)
        x = choose_vectors(self.network, None, 0, self.affordable_vectors("icarus", share))
        return self.script(self.rounds(x[:most], 0), 0, self.testbench_effort())

    def _more_vectors(self, rng: np.random.Generator, batches: int) -> Check:
        vectors = cache(lambda: varied_vectors(self.network, batches * _BATCH_VECTORS, rng))

        def case(batch: int) -> Stimulus:
            stimulus = self._stimulus(self.network, np.split(vectors(), batches)[batch], rng)
            if batch % 2 and self.core.clocked:  # Each register must hold its value in a stall.
                stimulus.traffic.stalls[:] = rng.integers(0, 4, _BATCH_VECTORS).tolist()
            return stimulus

        cases = [partial(case, batch) for batch in range(batches)]
        return Check("more vectors", "every result is the model's", cases, is_essential=False)

    def _more_networks(self, rng: np.random.Generator, batches: int) -> Check:
        def case() -> Stimulus:
            network = _awkward(_another_network(self.network, rng), rng)
            x = varied_vectors(network, _BATCH_VECTORS, rng)
            return joined([_loading(network), self._stimulus(network, x, rng)])

        rule = "the core computes the network that was loaded"
        return Check("more networks", rule, [case] * batches, is_essential=False)

    def _stimulus(
        self, network: Network, x: Signs, rng: np.random.Generator, framing: Framing | None = None
    ) -> Stimulus:
        core, trace = self.core, network.trace(x)
        traffic = make_traffic(core, core.takes.encode(x), rng, framing=framing)
        layers = expected_layers(network, trace, pruned=core.is_pruned)
        probes = {probe.name: bits for probe, bits in zip(core.probes, layers, strict=True)}
        return Stimulus(traffic, probes, expected_results(network, trace))

    def _witness(
        self, held: Round, rng: np.random.Generator, beats: Sequence[int], *, is_fresh: bool = False
    ) -> Stimulus:
        """Some of a round's vectors, cut to so many `beats`."""
        network, count = held.network, len(beats)
        lengths = np.minimum(np.multiply(beats, self.core.beat_width), network.inputs)
        x, is_short = rng.choice(held.x, count), lengths < network.inputs
        for row in np.flatnonzero(is_short):
            # The same vector goes whole just before, so bits that are left over change the answer.
            whole = rng.choice(held.x, _CANDIDATES)
            cut = np.where(np.arange(network.inputs) < lengths[row], whole, np.int8(-1))
            changes = (network.predict(whole) != network.predict(cut)).reshape(len(cut), -1)
            x[row] = cut[best := changes.any(axis=1).argmax()]
            if row and not is_short[row - 1]:
                x[row - 1] = whole[best]
        lasts, zeros = is_short | np.arange(count) % 2, np.zeros(count, np.int64)
        return self._stimulus(network, x, rng, Framing(lengths, lasts, zeros, zeros == 0, 0))

    def datasheet(self) -> str:
        network, encoding = self.network, self.network.encoding
        return self.render(
            "datasheet.md",
            network=network,
            copies=copies_of(network),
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
    chosen = options_for(network, **options)
    given.check_module(chosen.name)
    return given, chosen


def _loading(network: Network) -> Stimulus:
    return Stimulus(Traffic(image_steps(load_image(network))))


def _another_network(network: Network, rng: np.random.Generator) -> Network:
    """A network of the same shape with random weights, and thresholds that fields often cross."""
    layers = []
    for layer in network.layers:
        weights = 2 * rng.integers(0, 2, layer.weights.shape, dtype=np.int8) - 1
        spread = int(layer.inputs**0.5)
        layers.append(Layer(weights, rng.integers(-spread, spread, layer.units)))
    order = rng.permutation(network.shape[-1]) if network.output == "argmax" else None
    return Network(layers, network.output, tie_order=order)


def _awkward(network: Network, rng: np.random.Generator) -> Network:
    """Give some units a threshold from their whole range, and make others twins, which tie."""
    layers = []
    for layer in network.layers:
        chances, (units, inputs) = rng.random(layer.units), layer.weights.shape
        anywhere = rng.integers(-inputs - 1, inputs + 1, units)
        thresholds = np.where(chances < 0.2, anywhere, layer.thresholds)
        rows = np.where(chances > 0.7, rng.integers(units), np.arange(units))
        layers.append(Layer(layer.weights[rows], thresholds[rows]))
    return network.replace(layers=layers)


def _table_cell(name: str | int | float) -> str:
    """A name or a category as JSON in a code span, where Markdown and HTML mean nothing."""
    text = json.dumps(name, ensure_ascii=not str(name).isprintable())
    return "`" + text.replace("`", "\\u0060").replace("|", "\\u007c") + "`"
