"""What the model, a hardware simulator and a board have in common."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from ..encoding.codes import Raw
from ..errors import InputError, argument, quote
from ..words import Signs
from .network import Integers, Network

Job = tuple[Network, Signs]


@runtime_checkable
class Backend(Protocol):
    """Anything that computes a network's output: the model, a simulated circuit or a board.

    Any object with the methods `load` and `predict` will do, such as `hdl.SimulatorBackend`.
    """

    def load(self, network: Network) -> None:
        """Make `network` the one that `predict` computes, or raise if it cannot be held."""

    def predict(self, x: ArrayLike) -> Integers:
        """The loaded network's output for (batch, inputs) patterns, as `Network.predict`."""


@runtime_checkable
class BatchBackend(Protocol):
    """A `Backend` for which one run of many networks is quicker than many runs."""

    def predict_each(self, jobs: Sequence[Job]) -> list[Integers]:
        """Load each network in turn, and predict for its inputs."""


@runtime_checkable
class FixedShapeBackend(Protocol):
    """A `Backend` that was built beforehand, and cannot take every network."""

    def check_takes(self, shape: tuple[int, ...]) -> None:
        """Raise, saying what to build, unless every N-1 or N-2L-1 of this shape fits."""


@runtime_checkable
class RawBackend(Protocol):
    """A `Backend` whose core may take raw columns, and encode them itself."""

    @property
    def raw(self) -> Raw | None:
        """The form of those columns, or None if the core takes the network's inputs."""

    def predict_raw(self, codes: ArrayLike) -> Integers:
        """The loaded network's output for rows of codes, as `Network.encode` gives them."""


def check_is_backend(backend: object) -> None:
    """Refuse anything else as the argument `backend`, such as the name of a simulator."""
    if backend is not None and not isinstance(backend, Backend):
        raise InputError(
            f"{argument('backend')} must have load and predict, as does hdl.SimulatorBackend("
            f"'verilator', arch='folded', loadable=True), not {quote(backend)}"
        )


def raw_of(backend: object) -> Raw | None:
    """The form in which a backend takes raw columns, if it does."""
    return backend.raw if isinstance(backend, RawBackend) else None


def predict_rows(backend: Backend, rows: Integers) -> Integers:
    """The outputs for rows of codes if the backend takes raw columns, and otherwise of inputs."""
    if isinstance(backend, RawBackend) and backend.raw is not None:
        return backend.predict_raw(rows)
    return backend.predict(rows)


def predict_each(backend: Backend, jobs: Sequence[Job]) -> list[Integers]:
    """Each job's outputs on a backend, in a single run if the backend can do that."""
    if isinstance(backend, BatchBackend):
        return backend.predict_each(jobs)
    answers = []
    for network, x in jobs:
        backend.load(network)
        answers.append(backend.predict(x))
    return answers


class ModelBackend:
    """The bit-packed model as a `Backend`."""

    def __init__(self) -> None:
        self._network: Network | None = None

    def load(self, network: Network) -> None:
        self._network = network

    def predict(self, x: ArrayLike) -> Integers:
        if self._network is None:
            raise InputError("no network is loaded; call load first")
        return self._network.predict(x)
