"""How much of a design each simulator can run. It counts work, so that every run repeats."""

from dataclasses import dataclass

import numpy as np

from ..buses.bus import Bus
from ..buses.register_bus import RegisterBus
from ..buses.traffic import Traffic, make_traffic

# The work that each simulator does in half a minute or so. A unit is one weight in a lane, and
# the rest of a clock costs as much as `_CLOCK_WORK` of them.
_BUDGETS = {"amaranth": 15_000_000, "icarus": 100_000_000, "verilator": 2_500_000_000}
_CLOCK_WORK = 100
# A bus with registers makes each clock dearer. While it alone is busy, the weights cost less.
_REGISTERS_WORK, _IDLE_SHARE = 150, 0.25
# The work that a co-simulation spends on checks however few its vectors: a fraction of what it
# takes to start and to build. Those clocks are busier at the ports, and so cost more.
_SPARE_WORK = {"amaranth": 300_000, "icarus": 3_000_000, "verilator": 300_000_000}
_SPARE_CLOCK_WORK = 300
# Optimizing adds a tenth of Verilator's budget to a build, and all of it with so many weights.
_OPTIMIZING_SHARE, _OPTIMIZING_WEIGHTS = 0.1, 10_000


@dataclass(frozen=True)
class Budget:
    """The work of simulating the core behind `bus`.

    Attributes
    ----------
    weights_per_clock
        The weights at work on each clock.
    slowness
        How many times dearer a clock is than those weights explain.
    """

    bus: Bus
    weights_per_clock: int
    slowness: int = 1

    def affordable_clocks(self, simulator: str) -> float:
        """How many clocks of this core `simulator` runs in about half a minute."""
        return _BUDGETS[simulator] / (_CLOCK_WORK + self.weights_per_clock) / self.slowness

    def cost(self, played: Traffic, core_clocks: int | None = None) -> float:
        """The work of simulating some traffic, as so many clocks of the core on its streams."""
        busy = played.clocks(self.bus.core) if core_clocks is None else core_clocks
        if not isinstance(self.bus, RegisterBus):
            return busy
        idle, weights = self.bus.access_clocks(played), self.weights_per_clock
        work = (busy + idle) * (_CLOCK_WORK + _REGISTERS_WORK)
        return (work + (busy + idle * _IDLE_SHARE) * weights) / (_CLOCK_WORK + weights)

    def vector_cost(self, core_clocks: int | None = None) -> float:
        """The `cost` of each vector in a long run, or of each sample, given its clocks."""
        core = self.bus.core
        one = make_traffic(core, np.zeros((1, core.takes.bits), np.uint8))
        return self.cost(one, core_clocks or core.cycles_per_vector)

    def repays_optimizing(self, vectors: int) -> bool:
        """Whether Verilator would run so long that a slower build of faster code is worth it."""
        share = min(1, _OPTIMIZING_SHARE + self.weights_per_clock / _OPTIMIZING_WEIGHTS)
        return vectors * self.vector_cost() > share * self.affordable_clocks("verilator")

    def spare_clocks(self, simulator: str) -> float:
        """Those for a co-simulation's checks, however few its vectors."""
        return _SPARE_WORK[simulator] / (_SPARE_CLOCK_WORK + self.weights_per_clock)
