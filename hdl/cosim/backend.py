"""A simulated core as a `Backend`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...sim import InputError, Network
from ...sim.model.backend import Job
from ...sim.model.network import Integers, check_network
from ..buses.traffic import Traffic, image_steps, make_traffic
from ..cores.folded.image import load_image
from ..design.feed import Feed
from ..design.network import NetworkDesign
from ..lib.options import core_options, options_for
from ..lib.outline import Outline
from ..lib.ports import decode_results
from ..toolchain.programs import ToolError
from .bench import Bench, Simulation, SimulatorName, check_simulator
from .compare import UNKNOWN, parse_digits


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
        # Only a loadable core outlives its network, and so repays a slower build.
        self._simulation = Simulation(simulator, optimize=self._options.loadable)
        self._loaded: tuple[Feed, Bench] | None = None
        self._image = b""
        check_simulator(simulator, self._options.target)

    def load(self, network: Network) -> None:
        """Build the core for `network`, unless a loadable one that takes it is there already."""
        check_network(network)
        if self._loaded and self._options.loadable:
            held, bench = self._loaded
            if Outline.of(held.network) == Outline.of(network):
                self._loaded = replace(held, network=network), bench
                self._image = load_image(network)
                return
        self.close()
        self._image = b""
        design = NetworkDesign(network, options_for(network, **self._asked))
        self._loaded = design.feed, Bench(design, self._simulation)

    def predict(self, x: ArrayLike) -> Integers:
        """Run `x` through the core, and return the answers as `Network.predict` does.

        Raises
        ------
        InputError
            If no network is loaded, or `x` does not suit it.
        ToolError
            If the simulator fails, or the core breaks the rules of its streams.
        """
        if self._loaded is None:
            raise InputError("no network is loaded; call load first")
        # Each run starts from the network that the core was built with, so the image goes again.
        return self._run([(self._image, self._loaded[0].network, x)])

    def predict_each(self, jobs: Sequence[Job]) -> list[Integers]:
        """Load each network in turn, and predict for its inputs.

        A loadable core does all that in one run of the simulator, if the networks are of one kind.
        """
        kinds = {Outline.of(network) for network, _ in jobs}
        if not self._options.loadable or len(kinds) != 1:
            answers = []
            for network, x in jobs:
                self.load(network)
                answers.append(self.predict(x))
            return answers
        self.load(jobs[-1][0])
        ends = np.cumsum([len(x) for _, x in jobs])
        batches = [(load_image(network), network, x) for network, x in jobs]
        return np.split(self._run(batches), ends[:-1])

    def _run(self, batches: Sequence[tuple[bytes, Network, ArrayLike]]) -> Integers:
        """Send each image, which may be empty, and then the inputs for its network."""
        assert self._loaded
        held, bench = self._loaded
        core = bench.bus.core
        parts: list[Traffic] = []
        for image, network, x in batches:
            feed = replace(held, network=network)
            parts += Traffic(image_steps(image)), make_traffic(core, feed.bits(feed.checked(x)))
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
