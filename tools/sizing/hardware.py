"""What a plan's network costs, and the largest network that a chip holds. Both are estimates."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from ...boards.bitstream.fit import (
    CoreRequest,
    first_design,
    leaves_room,
    smallest_design,
    unsized_design,
)
from ...hdl.lib import spram
from ...hdl.toolchain.chips import Chip
from ...sim import Layer, Network
from ...sim.rules.rule import paired
from .goal import Goal, TrainingPlan

# Estimating a large network is slow, so only this many sizes are candidates.
_STEPS = 2_048


@dataclass(frozen=True)
class HardwareCost:
    """An estimate of the core that `build` would try first, or of the smallest if none fits.

    `weights` counts a shared row once. `cells` include the serial link.
    """

    weights: int
    arch: str
    target: str
    cells: int
    ram_blocks: int
    cycles_per_vector: int
    spram_blocks: int = 0


def trained_network(plan: TrainingPlan) -> Network:
    """Train the plan's network on one draw of random samples."""
    return plan.trainer.fit(plan.goal.draw(plan.samples), plan.setup)


def stand_in(inputs: int, pairs: int) -> Network:
    """A network that costs about what a trained one would: random rows, and thresholds like bp's.

    One pair gets the extreme thresholds, as it may in training, so they need their full width.
    """
    rows = np.random.default_rng(0).integers(0, 2, (max(pairs, 1), inputs), np.int8) * 2 - 1
    if not pairs:
        return Network([Layer(rows, [0])])
    far, against = min(round(1.7 * inputs**0.5), inputs), pairs // 2
    thresholds = [-1, -far - 1] * against + [0, far] * (pairs - against)
    if against:
        thresholds[:2] = [inputs - 1, -inputs]
    return paired(np.repeat(rows, 2, axis=0), thresholds)


def cost_of(network: Network, pairs: int, chip: Chip | None) -> tuple[HardwareCost, bool | None]:
    """The core that `build` would choose, and whether it fits the chip."""
    fits = None
    if chip is None:
        design = unsized_design(network, CoreRequest())
    else:
        first = first_design(network, CoreRequest(), chip)
        design = first or smallest_design(network, CoreRequest(), chip.family)
        fits = first is not None
    cost = HardwareCost(
        weights=network.inputs * max(pairs, 1),
        arch=design.options.arch,
        target=design.options.target,
        cells=design.cells,
        ram_blocks=design.ram_blocks,
        cycles_per_vector=design.cycles_per_vector,
        spram_blocks=design.spram_blocks,
    )
    return cost, fits


def room_for_pairs(goal: Goal, chip: Chip) -> int:
    """The most pairs that fit with the room to spare that `build` wants, or -1 if N-1 does not."""
    request = CoreRequest("folded" if chip.ram_blocks else None)

    def is_too_large(pairs: int) -> bool:
        return not leaves_room(stand_in(goal.inputs, pairs), request, chip)

    # No block holds more than 18 kbit, and no cell more than 16 bits.
    bits = 18 * 1024 * chip.ram_blocks + 16 * chip.cells
    bits = max(bits, spram.MOST_BITS * bool(chip.spram_blocks))
    most = min(goal.most_pairs, bits // goal.inputs)
    sizes = range(0, most + 1, 1 + most // _STEPS)
    fitting = sizes[: bisect_left(sizes, True, key=is_too_large)]
    return fitting[-1] if fitting else -1
