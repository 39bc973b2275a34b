"""What a folded core must compute, before any choice of lanes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....sim import Network
from ....sim.model.fields import Field, unit_outputs
from ....sim.model.ports import furthest_value, gives_scores, layer_field
from ...lib.options import CoreOptions, Target, has_load_port
from ...lib.outline import Outline, scaling_bits
from ...lib.sizes import ceil_div, index_bits
from .scan import Scan

_WIDEST_SCORE = 64


class Rows(NamedTuple):
    """A layer's stored rows, each of which is compared with up to `taps` thresholds.

    Attributes
    ----------
    owners
        For each row, the unit whose weights it holds.
    slots
        For each unit, row * taps + tap.
    opposite
        For each unit, whether its weights are the opposite of its row's.
    """

    owners: NDArray[np.intp]
    slots: NDArray[np.intp]
    opposite: NDArray[np.bool_]


def assign_rows(network: Network, index: int, taps: int) -> Rows:
    """Let up to `taps` units share a stored row. Scores share none: each needs its own adder."""
    layer = network.layers[index]
    if taps == 1 or gives_scores(network, index):
        units = np.arange(layer.units)
        return Rows(units, units * taps, np.zeros(layer.units, bool))
    owners: list[int] = []
    slots: list[int] = []
    free: dict[int, int] = {}
    for unit, row in enumerate(layer.distinct_rows.row.tolist()):
        if free.get(row, 0) % taps == 0:
            free[row] = len(owners) * taps
            owners.append(unit)
        slots.append(free[row])
        free[row] += 1
    sign = layer.distinct_rows.sign
    return Rows(np.array(owners), np.array(slots), sign != sign[owners][np.array(slots) // taps])


@dataclass(frozen=True)
class Task:
    """All that a plan depends on. For a loadable core, that is no weight or threshold.

    Attributes
    ----------
    in_spram
        Whether the weights lie there. Such a core is loadable, and starts without a network.
    last
        What the last layer gives, after any class scales.
    beat_width
        The bits of the vector in one beat.
    is_ranked
        Whether each class has a stored rank that breaks ties.
    scale_fields
        The widths of a class's "scale" and "bias", if it has those.
    taps, rows, has_opposites
        The thresholds that a row can serve, the rows that each layer then stores, and whether any
        unit has the opposite of its row.
    varying_bits
        The bits in which a unit's entry differs from others of its layer, on average.
    """

    outline: Outline
    target: Target
    loadable: bool
    in_spram: bool
    last: Field
    beat_width: int
    is_ranked: bool
    scale_fields: dict[str, int]
    taps: int
    rows: tuple[int, ...]
    has_opposites: bool
    varying_bits: float

    @classmethod
    def of(cls, network: Network, options: CoreOptions, taps: int = 1) -> "Task":
        layers = [assign_rows(network, index, taps) for index in range(len(network.layers))]
        outline, loadable = Outline.of(network, options.raw), has_load_port(options)
        last, scaling = layer_field(network, -1), scaling_bits(network)
        if loadable and scaling:
            scaling = 8 * outline.scale_bytes, 16 * outline.scale_bytes
            widest = max(_score_bits(Scan.all_of(outline)[-1]) + scaling[0], scaling[1] + 1)
            last = replace(last, width=min(widest, _WIDEST_SCORE))
        return cls(
            outline,
            options.target,
            loadable,
            options.spram,
            last=last,
            beat_width=min(options.stream_width or outline.takes.bits, outline.takes.bits),
            is_ranked=network.output == "argmax" and (loadable or network.tie_order is not None),
            scale_fields=dict(zip(("scale", "bias"), scaling, strict=False)),
            taps=taps,
            rows=tuple(len(layer.owners) for layer in layers),
            has_opposites=any(layer.opposite.any() for layer in layers),
            varying_bits=0 if loadable else _varying_bits(network),
        )

    @property
    def beats(self) -> int:
        return ceil_div(self.outline.takes.bits, self.beat_width)

    @cached_property
    def scans(self) -> tuple[Scan, ...]:
        """Each layer's scan of the network's own values."""
        return Scan.all_of(self.outline)

    @cached_property
    def stored_scans(self) -> tuple[Scan, ...]:
        """The same over what the core stores, which is a bit for every tap of every row."""
        sizes = (s.pixels * rows * self.taps for s, rows in zip(self.scans, self.rows, strict=True))
        return self.scans[0], *map(Scan.over, self.scans[1:], sizes)

    @property
    def can_share_rows(self) -> bool:
        """Shared rows put a layer's units in slots of their own, with gaps. Not all layers cope.

        A convolution must have those slots as its channels, and padding must not fill a gap.
        """
        layers = zip(self.scans, self.scans[1:], self.rows, strict=False)
        return all(
            scan.is_dense
            or (not before.is_dense and not (scan.is_padded and rows * self.taps > before.units))
            for before, scan, rows in layers
        )

    @cached_property
    def has_windows(self) -> bool:
        """Whether any layer is a convolution, or takes integers. Those need more stages."""
        return any(scan.is_integer or not scan.is_dense for scan in self.scans)

    @cached_property
    def has_pools(self) -> bool:
        return any(scan.shape.pool for scan in self.scans)

    @cached_property
    def count_bits(self) -> int:
        """The width of a distance."""
        return max(scan.furthest for scan in self.scans).bit_length()

    @cached_property
    def score_bits(self) -> int:
        """The width of a score before any class scales, or 0 if the last layer gives bits."""
        return _score_bits(self.scans[-1]) * self.last.signed

    @cached_property
    def entry_fields(self) -> dict[str, int]:
        """The widths of what is stored for each unit, lowest first. image.py explains them."""
        odd = int(self.last.signed and not self.scans[-1].is_doubled)
        return {
            "odd": odd,
            "offset": max(self.count_bits + 1, self.score_bits - odd),
            "opposite": int(self.has_opposites),
            "rank": index_bits(self.last.count) if self.is_ranked else 0,
        }

    @cached_property
    def entry_bits(self) -> int:
        return sum(self.entry_fields.values())


def _score_bits(scan: Scan) -> int:
    return unit_outputs(scan.shape.fan_in * furthest_value(scan.value), 1, scores=True).width


def _varying_bits(network: Network) -> float:
    bits = [int(np.ptp(layer.thresholds)).bit_length() for layer in network.layers]
    bits[-1] += network.output != "bits"
    bits[-1] += index_bits(network.shape[-1]) if network.tie_order else 0
    return float(np.average(bits, weights=[layer.units for layer in network.layers]))
