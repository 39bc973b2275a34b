"""A simulated core as a `Backend`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...sim import InputError, Network
from ...sim.encoding.codes import Raw
from ...sim.model.backend import Job
from ...sim.model.network import Integers, check_network, has_convolution
from ..buses.traffic import Traffic, image_steps, make_traffic
from ..design.feed import Feed
from ..design.network import NetworkDesign
from ..design.raw_feed import feed_for
from ..lib.options import core_options, options_for
from ..lib.outline import Outline
from ..lib.ports import decode_results
from ..toolchain.programs import ToolError
from .bench import Bench, Simulation, check_simulator
from .compare import UNKNOWN, parse_digits
from .verilog_simulators import SimulatorName


class SimulatorBackend(AbstractContextManager["SimulatorBackend"]):
    """A `Backend` that computes a network's answers on its simulated core.

    Use it in a `with` block, or call `close`, to remove its build files.

    Parameters
    ----------
    simulator : {"amaranth", "icarus", "verilator"}
    **options
        The core's options, as for `export`.

    Raises
    ------
    InputError
        If an option is wrong, or the simulator cannot run the target's primitives.
    MissingToolError
        If the simulator is not installed.

    Examples
    --------
    >>> from threshnet.sim import Layer, Network
    >>> with SimulatorBackend() as backend:
    ...     backend.load(Network([Layer([[1, 1, 1]], [0])]))
    ...     backend.predict([[1, 1, -1], [1, -1, -1]]).tolist()
    [[1], [-1]]
    """

    def __init__(self, simulator: SimulatorName = "amaranth", **options: Any) -> None:
        self._asked, self._options = options, core_options(**options)
        self._simulator = simulator
        self._loaded: tuple[Feed, Bench] | None = None
        self._image = b""
        check_simulator(simulator, self._options.target)

    @property
    def raw(self) -> Raw | None:
        """The form in which the core takes raw columns, if it does."""
        return self._options.raw

    def load(self, network: Network) -> None:
        """Build the core for `network`, unless a loadable one that takes it is there already."""
        check_network(network)
        if self._loaded and self._options.loadable:
            held, bench = self._loaded
            if held.outline == (feed := replace(held, network=network)).outline:
                self._loaded, self._image = (feed, bench), feed.image()
                return
        self.close()
        self._image = b""
        design = NetworkDesign(network, options_for(network, **self._asked))
        # A slower build is repaid by a core that outlives its network, or that takes many clocks.
        optimize = self._options.loadable or has_convolution(network)
        self._loaded = design.feed, Bench(design, Simulation(self._simulator, optimize=optimize))

    def predict(self, x: ArrayLike) -> Integers:
        """Run `x` through the core, and return the answers as `Network.predict` does.

        Raises
        ------
        InputError
            If no network is loaded, or `x` does not suit it.
        ToolError
            If the simulator fails, or the core breaks the rules of its streams.
        """
        return self.predict_raw(self._feed.giving(x))

    def predict_raw(self, codes: ArrayLike) -> Integers:
        """As `predict`, for the rows on the core's port, which `Network.encode` gives for `raw`."""
        # Each run starts from the network that the core was built with, so the image goes again.
        return self._run([(self._image, self._feed, self._feed.checked(codes))])

    @property
    def _feed(self) -> Feed:
        if self._loaded is None:
            raise InputError("no network is loaded; call load first")
        return self._loaded[0]

    def predict_each(self, jobs: Sequence[Job]) -> list[Integers]:
        """Load each network in turn, and predict for its inputs.

        A loadable core does all that in one run of the simulator, if the networks are of one kind.
        """
        kinds = {Outline.of(network, self.raw) for network, _ in jobs}
        if not self._options.loadable or len(kinds) != 1:
            answers = []
            for network, x in jobs:
                self.load(network)
                answers.append(self.predict(x))
            return answers
        self.load(jobs[-1][0])
        ends = np.cumsum([len(x) for _, x in jobs])
        feeds = ((feed_for(network, self.raw), x) for network, x in jobs)
        batches = [(feed.image(), feed, feed.giving(x)) for feed, x in feeds]
        return np.split(self._run(batches), ends[:-1])

    def _run(self, batches: Sequence[tuple[bytes, Feed, Integers]]) -> Integers:
        """Send each image, which may be empty, and then the rows for its network."""
        assert self._loaded
        _, bench = self._loaded
        core = bench.bus.core
        parts: list[Traffic] = []
        for image, feed, rows in batches:
            parts += Traffic(image_steps(image)), make_traffic(core, feed.bits(rows))
        (seen,) = bench.run([Traffic.joined(parts)])
        bits = parse_digits([result.data for result in seen.results], bench.bus.output_bits)
        if fault := seen.breach or (UNKNOWN in bits and "a result holds an X"):
            raise ToolError(f"the simulated core misbehaved: {fault}; run cosim on this network")
        return decode_results(core.gives, bits)

    def close(self) -> None:
        """Remove the build files. A later `load` builds the core again."""
        if self._loaded:
            self._loaded[1].close()
            self._loaded = None

    def __exit__(self, *exception: object) -> None:
        self.close()
