"""The design of a core that computes a given network."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...sim import InputError, Layer, Network, Window
from ...sim.convolution import sides
from ...sim.encoding.codes import Raw
from ...sim.encoding.description import code_meanings, meanings
from ...sim.errors import argument
from ...sim.model.fields import Bits
from ...sim.model.network import (
    Integers,
    check_network,
    columns_of,
    copies_of,
    has_convolution,
    shape_text,
)
from ...sim.model.ports import input_field, result_field
from ..buses.registers import Contents
from ..buses.traffic import STEADY_VECTORS, Framing, Traffic, image_steps, make_traffic
from ..cores.choice import estimate_core, make_core
from ..cores.folded.image import image_header, network_hash
from ..cores.unrolled.pruning import prune
from ..lib.core import Core, Probe, layer_probes
from ..lib.options import CoreOptions, options_for
from ..lib.outline import Outline, Stamp
from ..lib.sizes import ceil_div
from ..verilog.source import GivenVerilog, read_verilog
from .budget import Budget
from .design import Design, recorded
from .feed import Feed
from .load_checks import bad_image_checks, recovery_check, reload_check
from .other_networks import another_network, awkward
from .raw_feed import feed_for
from .register_checks import register_checks
from .stimulus import Check, Effort, Scene, Script, Stimulus, joined, write_script
from .stream_checks import stream_checks

_FEWEST_VECTORS = _FEWEST_IMAGES = 3
# A convolution's cursors and pools multiply the cost of a clock by about so much.
_CONVOLUTION_COST = 3
# The first cases of the resets and stalls together take about as long as so many vectors.
_CASE_VECTORS = 8
_MOST_TESTBENCH_VECTORS = 4096
_MOST_TESTBENCH_BEATS = 32_768
_CANDIDATES = 32
_BATCH_VECTORS = 32
# The memory for one run of a simulator, and about what each beat, word and bit takes of it.
_RUN_BYTES, _BEAT_BYTES, _WORD_BYTES, _BIT_BYTES = 1 << 27, 256, 64, 8


class Round(NamedTuple):
    """A network that the core holds for a while, and the vectors to run on it."""

    feed: Feed
    x: Integers


class NetworkDesign(Design):
    """A network's core, of any architecture, with a probe on each layer."""

    def __init__(self, network: Network, options: CoreOptions) -> None:
        check_network(network)
        self.network, self.options, self.feed = network, options, feed_for(network, options.raw)
        self._hash = f"{network_hash(network, options.raw):08x}"
        chosen = {key: value for key, value in recorded(options).items() if value}
        shape, output, crc = self.feed.outline.stamp
        outline = {} if crc is None else {"outline": f"{crc:08x}"}
        record = {"shape": shape, "output": output, **outline, "options": chosen}
        super().__init__(options, f"Network {self._hash}", record)

    @cached_property
    def core(self) -> Core:
        return make_core(self.network, self.options)

    @property
    def contents(self) -> Contents:
        return Contents(image_header(self.feed.outline), int(self._hash, 16))

    @property
    def budget(self) -> Budget:
        layers = self.network.layers
        weights = self.core.weights_per_clock or sum(each.weights.size for each in layers)
        return Budget(self.bus, weights, _CONVOLUTION_COST if has_convolution(self.network) else 1)

    def image(self) -> bytes | None:
        return self.feed.image() if self.options.loadable else None

    def affordable_vectors(self, simulator: str, share: float = 1) -> int | None:
        """The vectors that fit a `share` of the budget. Unrolled, on streams, any number do."""
        if self.core.weights_per_clock is None and self.options.bus == "stream":
            return None
        if self.options.bus != "stream":  # The checks take as long again, and so does a load.
            share /= 4 if self.core.load else 2
        clocks = share * self.budget.affordable_clocks(simulator)
        return max(_FEWEST_VECTORS, int(clocks / self.budget.vector_cost()))

    def is_short_of_time(self, simulator: str, vectors: int) -> bool:
        """Whether a convolution or a bus keeps `simulator` from affording so many `vectors`."""
        clocks, has_registers = vectors * self.budget.vector_cost(), self.options.bus != "stream"
        if has_registers and self.core.load:
            clocks += _FEWEST_IMAGES * self.budget.cost(_loading(self.feed).traffic)
        is_slow = has_registers or has_convolution(self.network)
        return is_slow and clocks > self.budget.affordable_clocks(simulator)

    def effort(self, simulator: str, *, is_ports_only: bool = False) -> Effort:
        usual = super().effort(simulator, is_ports_only=is_ports_only)
        return usual._replace(is_hurried=self.is_short_of_time(simulator, _CASE_VECTORS))

    def runs(self, x: Integers) -> list[Integers]:
        """Split vectors into equal parts, each of which takes modest memory to play and judge."""
        core = self.core
        size = _BEAT_BYTES * core.beats + _BIT_BYTES * core.takes.bits
        size += sum(_WORD_BYTES * each.words + _BIT_BYTES * each.field.bits for each in core.probes)
        return np.array_split(x, ceil_div(len(x), max(2 * STEADY_VECTORS, _RUN_BYTES // size)))

    def bare_script(self, x: Integers, seed: int) -> Script:
        """Run `x`, and nothing else."""
        stimulus = self._stimulus(self.feed, x, np.random.default_rng(seed))
        return Script([Scene(None, stimulus)], [])

    def rounds(self, x: Integers, seed: int) -> list[Round]:
        """After `x`, a loadable core goes on to another network, and then returns to its own."""
        if not self.core.load:
            return [Round(self.feed, x)]
        other = self._other_feed(np.random.default_rng(seed))
        return [
            Round(self.feed, x),
            Round(other, other.chosen(None, seed, most=len(x))),
            Round(self.feed, x[: max(STEADY_VECTORS, len(x) // 4)]),
        ]

    def _other_feed(self, rng: np.random.Generator, *, is_awkward: bool = False) -> Feed:
        other = another_network(self.network, rng)
        return self.feed.like(awkward(other, rng) if is_awkward else other, rng)

    def script(self, rounds: list[Round], seed: int, effort: Effort) -> Script:
        """Run the `rounds`, and then the cases for which there is time."""
        core, rng = self.core, np.random.default_rng(seed)
        first, *later = (self._stimulus(feed, x, rng) for feed, x in rounds)
        witness = partial(self._witness, rounds[0], rng)
        checks = stream_checks(self.bus, witness, rng, can_end_early=self.feed.can_end_early)
        registers = register_checks(self.bus)
        if effort.is_hurried:
            for each in (checks, registers):
                each[:] = [replace(check, is_essential=False) for check in each]
        if len(rounds[0].x) < self.feed.possible_rows:
            # First, so that wrong arithmetic is not blamed on a reset.
            checks.insert(0, self._more_vectors(rng, effort.batches))
        if later:

            def answers(feed: Feed, count: int) -> Stimulus:
                held = rounds[0] if feed is self.feed else rounds[1]
                return self._witness(held, rng, [core.beats] * count)

            # The second network's image is sent at once, while the last vector is still under way.
            other = rounds[1].feed
            first = joined([first, _loading(other), later[0]])
            checks = [
                *bad_image_checks(self.feed, rng),
                recovery_check(self.feed, later[1]),
                *checks,
                reload_check(core, self.feed, other, answers, rng),
                self._more_networks(rng, effort.batches),
            ]
        return write_script(self.budget.cost, first, [*registers, *checks], effort.spare)

    def testbench_script(self) -> Script:
        share = 0.25 if self.core.load else 0.5  # A loadable core has a second network to run.
        most = min(_MOST_TESTBENCH_VECTORS, max(1, _MOST_TESTBENCH_BEATS // self.core.beats))
        x = self.feed.chosen(None, 0, self.affordable_vectors("icarus", share))
        return self.script(self.rounds(x[:most], 0), 0, self.testbench_effort())

    def _more_vectors(self, rng: np.random.Generator, batches: int) -> Check:
        vectors = cache(lambda: self.feed.varied(batches * _BATCH_VECTORS, rng))

        def case(batch: int) -> Stimulus:
            stimulus = self._stimulus(self.feed, np.split(vectors(), batches)[batch], rng)
            if batch % 2 and self.core.clocked:  # Each register must hold its value in a stall.
                stimulus.traffic.stalls[:] = rng.integers(0, 4, _BATCH_VECTORS).tolist()
            return stimulus

        cases = [partial(case, batch) for batch in range(batches)]
        return Check("more vectors", "every result is the model's", cases, is_essential=False)

    def _more_networks(self, rng: np.random.Generator, batches: int) -> Check:
        def case() -> Stimulus:
            feed = self._other_feed(rng, is_awkward=True)
            x = feed.varied(_BATCH_VECTORS, rng)
            return joined([_loading(feed), self._stimulus(feed, x, rng)])

        rule = "the core computes the network that was loaded"
        return Check("more networks", rule, [case] * batches, is_essential=False)

    def _stimulus(
        self, feed: Feed, x: Integers, rng: np.random.Generator, framing: Framing | None = None
    ) -> Stimulus:
        core, network, trace = self.core, feed.network, feed.trace(x)
        traffic = make_traffic(core, feed.bits(x), rng, framing=framing)
        watched = core.probes[-len(trace) :]
        layers = expected_layers(network, trace, watched, pruned=core.is_pruned)
        probes = {probe.name: bits for probe, bits in zip(watched, layers, strict=True)}
        for probe in core.probes[: -len(trace)]:  # The raw stage's, whose padding is 0.
            bits = input_field(network).encode(feed.inputs(x))
            probes[probe.name] = np.pad(bits, ((0, 0), (0, probe.field.bits - bits.shape[1])))
        return Stimulus(traffic, probes, expected_results(network, trace))

    def _witness(
        self, held: Round, rng: np.random.Generator, beats: Sequence[int], *, is_fresh: bool = False
    ) -> Stimulus:
        """Some of a round's vectors, cut to so many `beats`."""
        feed, count, bits = held.feed, len(beats), self.core.takes.bits
        lengths = np.minimum(np.multiply(beats, self.core.beat_width), bits)
        x, is_short = rng.choice(held.x, count), lengths < bits
        for row in np.flatnonzero(is_short):
            # The same vector goes whole just before, so bits that are left over change the answer.
            whole = rng.choice(held.x, _CANDIDATES)
            cut = feed.cut(whole, lengths[row])
            changes = (feed.predict(whole) != feed.predict(cut)).reshape(len(cut), -1)
            x[row] = cut[best := changes.any(axis=1).argmax()]
            if row and not is_short[row - 1]:
                x[row - 1] = whole[best]
        lasts, zeros = is_short | np.arange(count) % 2, np.zeros(count, np.int64)
        return self._stimulus(feed, x, rng, Framing(lengths, lasts, zeros, zeros == 0, 0))

    def datasheet(self) -> str:
        network, encoding, outline = self.network, self.network.encoding, self.feed.outline
        columns = columns_of(network, self.options.raw)
        return self.render(
            "datasheet.md",
            cost=estimate_core(network, self.options),
            raw=self.options.raw,
            code_meanings=list(code_meanings(columns, _table_cell)) if columns else [],
            network=network,
            copies=copies_of(network),
            arch=self.options.arch,
            shape=shape_text(network.shape),
            network_hash=self._hash,
            image=self.image(),
            outline=outline,
            layers=[_layer_cells(each) for each in network.layers if has_convolution(network)],
            can_end_early=self.feed.can_end_early,
            classes=[_table_cell(name) for name in network.classes or ()],
            input_meanings=list(meanings(encoding, _table_cell)) if encoding else [],
        )


def expected_layers(
    network: Network, trace: list[Integers], probes: Sequence[Probe] = (), *, pruned: bool
) -> list[Bits]:
    """Each layer's bits, given the model's trace, as the core's `probes` lay them out.

    With `pruned`, unread units stay at 0.
    """
    if pruned:
        trace = [values * ~each.dropped for each, values in zip(prune(network), trace, strict=True)]
    pairs = zip(probes or layer_probes(network), trace, strict=True)
    return [probe.field.encode(values) for probe, values in pairs]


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
        crc = int(given.record["outline"], 16) if "outline" in given.record else None
        held = Stamp(tuple(given.record["shape"]), given.record["output"], crc)
        stated = asdict(CoreOptions(**given.record["options"]))
    except (ValueError, KeyError, TypeError):  # Verilog from elsewhere, such as a netlist.
        given = replace(given, record={})
    else:
        if held != (wanted := Outline.of(network, stated["raw"])).stamp:
            raise InputError(f"{path} holds {held.unlike(wanted)}; export it again")
        options = {**options, "raw": CoreOptions(raw=options.get("raw")).raw}  # In one spelling.
        options = given.merged_options(options, stated)
    chosen = options_for(network, **options)
    given.check_module(chosen.name)
    return given, chosen


def raw_option(network: Network, verilog: Path | None, options: dict[str, Any]) -> Raw | None:
    """The form of raw columns, by the header of any `verilog`, or else by `options`."""
    return read_network_verilog(verilog, network, options)[1].raw if verilog else options.get("raw")


def _loading(feed: Feed) -> Stimulus:
    return Stimulus(Traffic(image_steps(feed.image())))


def _layer_cells(layer: Layer) -> list[object]:
    """What a layer takes, its kernel, its pool and what it gives."""
    if not (shape := layer.convolution):
        return [layer.inputs, "fully connected", "none", layer.units]
    windows = (_window_text(each) if each else "none" for each in (shape.kernel, shape.pool))
    return [sides(shape.image), *windows, sides((*shape.pooled, layer.units))]


def _window_text(window: Window) -> str:
    stride = f", stride {sides(window.stride)}" * (window.stride != (1, 1))
    return sides(window.size) + stride + f", padding {window.padding}" * any(window.padding)


def _table_cell(name: str | int | float) -> str:
    """A name or a category as JSON in a code span, where Markdown and HTML mean nothing."""
    text = json.dumps(name, ensure_ascii=not str(name).isprintable())
    return "`" + text.replace("`", "\\u0060").replace("|", "\\u007c") + "`"
