"""What is sent to a core's input port, and what the model computes from that."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...sim import Network
from ...sim.encoding.codes import Raw
from ...sim.model.fields import Bits, Field
from ...sim.model.inputs import checked_values
from ...sim.model.layer import value_ends
from ...sim.model.network import Integers, copies_of
from ...sim.model.ports import port_field
from ..cores.folded.image import load_image
from ..lib.outline import Outline
from .inputs import possible_inputs
from .vectors import choose_vectors, varied_vectors


@dataclass(frozen=True)
class Feed:
    """The rows that a core takes while it holds `network`.

    A row has the values that lie on the port. `bits` lays them out, and `inputs` gives what the
    model takes for them. Whatever drives a core goes through these two, and assumes nothing else.
    """

    network: Network
    raw: Raw | None = None

    @property
    def field(self) -> Field:
        return port_field(self.network, self.raw)

    @property
    def outline(self) -> Outline:
        return Outline.of(self.network, self.raw)

    def image(self) -> bytes:
        """What loads the network into the core."""
        return load_image(self.network, raw=self.raw)

    def like(self, other: Network, rng: np.random.Generator) -> "Feed":
        """The same core's feed while it holds `other`, which has no encoding."""
        return replace(self, network=other)

    def bits(self, rows: Integers) -> Bits:
        return self.field.encode(rows)

    def rows(self, bits: Bits) -> Integers:
        """Undo `bits`."""
        return self.field.decode(bits)

    def inputs(self, rows: Integers) -> Integers:
        return rows

    def trace(self, rows: Integers) -> list[Integers]:
        return self.network.trace(self.inputs(rows))

    def predict(self, rows: Integers) -> Integers:
        return self.network.predict(self.inputs(rows))

    def checked(self, data: ArrayLike | None) -> Integers:
        """A user's rows, of which there may be none."""
        network = self.network
        matrix = network.check_inputs(np.zeros((0, network.inputs)) if data is None else data)
        return checked_values(matrix, network.layers[0].input_range)

    def giving(self, x: ArrayLike) -> Integers:
        """Undo `inputs` for what a user gives to `predict`."""
        return self.checked(x)

    def chosen(self, count: int | None, seed: int, most: int | None = None) -> Integers:
        """Test vectors, as `choose_vectors` gives them."""
        return choose_vectors(self.network, count, seed, most)

    def varied(self, count: int, rng: np.random.Generator) -> Integers:
        """Random rows with results that differ."""
        return varied_vectors(self.network, count, rng)

    def level_coverage(self, rows: Integers) -> tuple[int, int]:
        """How many levels the core compares with, and how many `rows` meet from both sides."""
        return 0, 0

    @property
    def possible_rows(self) -> float:
        """How many different rows there are, or infinity if no run could hold them."""
        return possible_inputs(self.network)

    def is_valid(self, rows: Integers) -> NDArray[np.bool_]:
        """Which values the model takes, of those that the port can carry."""
        low, high = value_ends(self.network.layers[0])
        copies = rows.reshape(len(rows), -1, copies_of(self.network))
        is_valid = (copies == copies[..., :1]) & (low <= copies) & (copies <= high)
        return np.repeat(is_valid.all(axis=2), copies.shape[2], axis=1)

    @property
    def can_end_early(self) -> bool:
        """Whether the 0 bits that fill up a short vector are values that the model takes."""
        return bool(self.is_valid(self._blank()).all())

    def cut(self, rows: Integers, length: int) -> Integers:
        """What a core makes of the first `length` bits of each row.

        A value that is cut in two may leave its range. All of its bits are then 0.
        """
        bits = self.bits(rows)
        bits[:, length:] = 0
        short = self.rows(bits)
        return np.where(self.is_valid(short), short, self._blank())

    def _blank(self) -> Integers:
        return self.rows(np.zeros((1, self.field.bits), np.uint8))
