"""What the model, a hardware simulator and a board have in common."""

from typing import Protocol

from numpy.typing import ArrayLike

from .errors import InputError
from .network import Integers, Network


class Backend(Protocol):
    """Something that computes a network's output."""

    def load(self, network: Network) -> None:
        """Make `network` the one that `predict` computes."""

    def predict(self, x: ArrayLike) -> Integers:
        """Mean what `Network.predict` means."""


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
