"""What a learning core holds after each operation, in plain numpy."""

import numpy as np

from ...sim import Layer, Network
from ...sim.bits import Signs
from ...sim.theory import window
from .options import LearningOptions


class Learner:
    """Unlike `train`, it takes one sample at a time, and any that do not fit."""

    def __init__(self, options: LearningOptions) -> None:
        self._options = options
        self._highest = 1 << options.counter_bits - 1
        self.limits_met: set[int] = set()
        self.clear()

    def clear(self) -> None:
        rows = self._options.rows
        self.counters = np.zeros((rows, self._options.inputs), np.int32)
        self.sizes, self._labels = [0] * rows, [0] * rows
        self.open_row = 0
        self.dropped = False

    def close(self) -> None:
        if self._options.pairs:
            self.open_row = min(self.open_row + 1, self._options.pairs)

    def learn(self, x: Signs, label: int) -> None:
        options, row = self._options, self.open_row
        if options.pairs and (row == options.pairs or self.sizes[row] == options.max_group):
            self.dropped = True
            return
        unlimited = self.counters[row] + label * x
        self.counters[row] = np.clip(unlimited, 1 - self._highest, self._highest)
        self.limits_met |= set((unlimited - self.counters[row]).tolist()) - {0}
        self._labels[row] = self._labels[row] or label
        self.sizes[row] += 1

    def network(self) -> Network:
        options = self._options
        weights = np.where(self.counters > 0, np.int8(1), np.int8(-1))
        if not options.pairs:
            return Network([Layer(weights, [0])])
        thresholds = []
        for size, label in zip(self.sizes, self._labels, strict=True):
            ends = window(options.inputs, size, options.k) if size else None
            thresholds += [label * end for end in ends] if ends else [options.inputs] * 2
        hidden = Layer(np.repeat(weights, 2, axis=0), thresholds)
        return Network([hidden, Layer([[1, -1] * options.pairs], [0])])
