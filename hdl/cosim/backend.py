"""A simulated core as a `Backend`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...sim import InputError, Network, pack, unpack
from ...sim.model.backend import Job
from ...sim.model.network import Integers, check_network
from ..cores.folded.image import load_image
from ..lib.options import CoreOptions
from ..lib.ports import decode_results
from ..toolchain.programs import ToolError
from ..verilog.render import data_widths
from .compare import UNKNOWN, parse_digits, stream_faults
from .session import Session, SimulatorName, check_simulator
from .traffic import Traffic, make_traffic


class SimulatorBackend:
    """Computes a network's output on its simulated hardware.

    `options` are those of `CoreOptions`. Use it in a `with` block, which removes its build files.
    """

    def __init__(self, simulator: SimulatorName = "amaranth", **options: Any) -> None:
        self._options = CoreOptions(**options)
        self._simulator = simulator
        self._loaded: tuple[Network, Session] | None = None
        self._image = b""
        check_simulator(simulator, self._options)

    def load(self, network: Network) -> None:
        """Build the core for `network`, unless a loadable one of its shape is there already."""
        check_network(network)
        if self._loaded and self._options.loadable:
            held, session = self._loaded
            if (held.shape, held.output) == (network.shape, network.output):
                self._loaded, self._image = (network, session), load_image(network)
                return
        self.close()
        self._image = b""
        # Only a loadable core outlives its network, and so repays a slower build.
        session = Session(network, self._options, self._simulator, optimize=self._options.loadable)
        self._loaded = network, session

    def predict(self, x: ArrayLike) -> Integers:
        """Mean what `Network.predict` means."""
        if self._loaded is None:
            raise InputError("no network is loaded; call load first")
        network, session = self._loaded
        signs = unpack(pack(network.check_inputs(x)), network.inputs)
        traffic = make_traffic(session.top, signs)
        if self._image:  # Each run starts from the network that the core was built with.
            traffic = make_traffic(session.top, signs[:0]).then(self._image, traffic)
        return self._run(network, session, traffic)

    def predict_each(self, jobs: Sequence[Job]) -> list[Integers]:
        """Load each network in turn, and predict for its inputs of +-1.

        A loadable core does all that in one run of the simulator, if the networks are of one kind.
        """
        kinds = {(network.shape, network.output) for network, _ in jobs}
        if not self._options.loadable or len(kinds) != 1:
            answers = []
            for network, x in jobs:
                self.load(network)
                answers.append(self.predict(x))
            return answers
        self.load(jobs[-1][0])
        assert self._loaded
        last, session = self._loaded
        nothing = make_traffic(session.top, jobs[0][1][:0])
        parts = [nothing.then(load_image(net), make_traffic(session.top, x)) for net, x in jobs]
        traffic = replace(
            nothing,
            beats=[beat for part in parts for beat in part.beats],
            stalls=[stall for part in parts for stall in part.stalls],
            lasts=[mark for part in parts for mark in part.lasts],
        )
        ends = np.cumsum([len(x) for _, x in jobs])
        return np.split(self._run(last, session, traffic), ends[:-1])

    def _run(self, network: Network, session: Session, traffic: Traffic) -> Integers:
        seen = session.run(traffic)
        bits = parse_digits([offer.data for offer in seen.offers], data_widths(session.top)[1])
        if fault := next(stream_faults(seen, traffic), UNKNOWN in bits and "a result holds an X"):
            raise ToolError(f"the simulated core misbehaved: {fault}; run cosim on this network")
        return decode_results(network, bits)

    def close(self) -> None:
        if self._loaded:
            self._loaded[1].close()
            self._loaded = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
