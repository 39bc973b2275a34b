"""The samples and recalls that test a learning core, and a model of what the core then holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import Layer, Network, train
from ...sim.model.bits import random_signs
from ...sim.model.network import Integers
from ...sim.rules.rule import LabelModel
from ...sim.theory import window
from ...sim.words import Signs
from ..cores.learning.options import LearningOptions, Operation, learning_groups
from .vectors import boundary_vectors

TIMED = 3
"""A whole lesson opens with so many recalls, and then as many samples, that are timed."""
_MOST_RECALLS = 512
_MIXED_OPERATIONS = 80
_LONGEST_WALK = 24


class _CoreModel:
    """What the core holds. Unlike `train`, it learns a sample at a time, and drops any excess."""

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


class Instruction(NamedTuple):
    """An operation on the first `length` bits of `x`, which is filled up with -1 beyond those."""

    operation: Operation
    x: Signs
    length: int
    last: bool


class Recall(NamedTuple):
    """A vector to recall, and what the core then holds. An empty row's counters mean nothing."""

    x: Signs
    network: Network
    counters: NDArray[np.int32]
    sizes: tuple[int, ...]
    dropped: bool


class Lesson:
    """Instructions for a learning core that starts empty, and what each recall must find."""

    def __init__(self, options: LearningOptions, rng: np.random.Generator, clocks: float) -> None:
        self.instructions: list[Instruction] = []
        self.samples = 0
        self.recalls: list[Recall] = []
        self._options, self._rng = options, rng
        self._model = _CoreModel(options)
        self._samples_affordable = int(clocks / (options.beats + 1))
        self._recalls_affordable = int(clocks / (options.beats * options.rows + 6))

    @classmethod
    def whole(cls, options: LearningOptions, seed: int, clocks: float) -> "Lesson":
        """Test all of the arithmetic, in about `clocks` clocks unless the core is too large."""
        self = cls(options, np.random.default_rng(seed), clocks)
        for x in self._random(TIMED):
            self._recall(x)
        for x in self._random(TIMED):
            self._learn(x, 1)
        self._whole_sets()
        for label in (1, -1):
            self._long_group(label)
        self._mixture()
        return self

    @classmethod
    def witness(
        cls,
        options: LearningOptions,
        rng: np.random.Generator,
        beats: Sequence[int],
        is_fresh: bool,
    ) -> "Lesson":
        """Learn and recall vectors of so many `beats`, and leave much for a reset to forget."""
        self = cls(options, rng, 0)
        remnant = np.where(np.arange(options.inputs) < options.stream_width, 1, -1).astype(np.int8)
        if not is_fresh:
            self._command(Operation.CLEAR)
        elif rng.random() < 0.5:
            self._recall(remnant, last=False)
        for count in beats:
            x = self._random(1)[0][: count * options.stream_width]
            is_short = len(x) < options.inputs
            self._learn(x, int(rng.choice([1, -1])), last=is_short)
            if not is_short:
                x = rng.choice(boundary_vectors(self._model.network().layers[0], rng)[0][:4])
            self._recall(x, last=is_short or len(self.recalls) % 2 == 1)
        for _ in range(options.rows + 1):
            self._learn(remnant[: options.stream_width], 1, last=True)
        return self

    @classmethod
    def walk(cls, options: LearningOptions, rng: np.random.Generator) -> "Lesson":
        """Move each counter of some rows one way and then back, and show each step at the ports.

        Of two vectors on either side of a threshold, one changes its answer if any weight is wrong.
        """
        self = cls(options, rng, 0)
        length = min(_LONGEST_WALK, options.max_group if options.pairs else _LONGEST_WALK)
        self._command(Operation.CLEAR)
        for _ in range(first_row := int(rng.integers(options.rows))):
            self._command(Operation.CLOSE)
        for row in range(first_row, min(first_row + 2, options.rows)):
            directions, turns = self._random(1)[0], rng.integers(1, length + 1, options.inputs)
            for size in range(length):
                label = int(rng.choice([1, -1]))
                self._learn(label * np.where(size < turns, directions, -directions), label)
                nearest, _ = boundary_vectors(self._model.network().layers[0], rng)
                unit = 2 * row + size % 2 if options.pairs else 0
                for x in nearest[2 * unit : 2 * unit + 2]:
                    self._recall(x)
            self._command(Operation.CLOSE)
        return self

    @classmethod
    def brief(cls, options: LearningOptions, rng: np.random.Generator, period: int) -> "Lesson":
        """Eight operations on vectors that repeat `period` inputs. Four recall, and one clears."""
        self = cls(options, rng, 0)
        a, b, c, d = (np.resize(x, options.inputs) for x in random_signs(rng, 4, period))
        self._learn(a, 1)
        self._learn(b, 1, last=options.rows > 1)
        self._learn(c, -1)
        for x in (d, c, a):
            self._recall(x, last=False)
        self._command(Operation.CLEAR)
        self._recall(a, last=False)
        return self

    def answers(self) -> Integers:
        """The output of each recall, as a column."""
        return np.concatenate([each.network.predict(each.x[None]) for each in self.recalls])

    @property
    def saturated(self) -> bool:
        """Whether counters were pushed against both of their limits."""
        return len(self._model.limits_met) == 2

    @property
    def group_sizes(self) -> int:
        """How many different sizes of pair the recalls meet, each of which has its own window."""
        sizes = {size for recall in self.recalls for size in recall.sizes if size}
        return len(sizes) if self._options.pairs else 0

    def _whole_sets(self) -> None:
        """Teach a set under each label model, and expect the network that `train` makes of it."""
        options = self._options
        # Long enough for some counters to saturate, with room for the split's uneven groups.
        affordable = self._samples_affordable // (16 * options.rows)
        size = max(1, min((1 << options.counter_bits) + 1, options.max_group // 2, affordable))
        grouped = np.repeat(np.resize([1, -1], options.rows), size)
        sets: dict[LabelModel, Signs] = {"grouped": grouped} if options.pairs else {}
        if options.pairs != 1:
            sets["independent"] = self._rng.permutation(np.resize([1, -1], len(grouped) + 1))
        for label_model, y in sets.items():
            x = self._random(len(y))
            if label_model == "grouped":
                groups = np.split(np.arange(len(y)), options.rows)
            else:
                groups = learning_groups(y, options.pairs)
            if options.pairs and max(map(len, groups)) > options.max_group:
                continue
            self._command(Operation.CLEAR)
            for rows in groups:
                for row in rows:
                    self._learn(x[row], int(y[row]), last=row == rows[-1])
                if not len(rows):
                    self._command(Operation.CLOSE)
            fit = train(
                x,
                y,
                "hebb",
                options.pairs,
                k=options.k,
                label_model=label_model,
                counter_bits=options.counter_bits,
            )
            vectors = np.concatenate([*boundary_vectors(fit.network.layers[0], self._rng), x])
            for vector in vectors[: max(2, min(self._recalls_affordable // 8, _MOST_RECALLS))]:
                self._recall(vector, network=fit.network)

    def _long_group(self, label: int) -> None:
        """Drive most counters past a limit and back through 0, recalling on the way.

        The positive group goes on through every size in the table, and one more.
        """
        options, rng = self._options, self._rng
        turn = (1 << options.counter_bits - 1) + 2
        length = 2 * turn if label > 0 else turn
        if options.pairs:
            length = options.max_group + 1 if label > 0 else min(length, options.max_group)
        length = max(1, min(length, self._samples_affordable // 4))
        count = max(1, min(length, self._recalls_affordable // 2 if label > 0 else 1))
        watched = {*np.geomspace(length, 1, count).round().tolist(), turn}
        if count == length:
            watched = set(range(1, length + 1))
        # Runs of three, so that every lane meets both limits. The two groups swap them.
        drift = np.resize(np.array([1, -1, 0], np.int8), options.inputs)

        self._command(Operation.CLEAR)
        if label < 0 and options.rows > 1:
            self._command(Operation.CLOSE)
        for size in range(1, length + 1):
            direction = 1 if (size - 1) % (2 * turn) < turn else -1
            self._learn(np.where(drift, direction * drift, self._random(1)[0]), label)
            if size in watched:
                nearest, _ = boundary_vectors(self._model.network().layers[0], rng)
                self._recall(nearest[(4 * self._model.open_row + size % 4) % len(nearest)])

    def _mixture(self) -> None:
        """Send operations in random order, with mixed labels and vectors cut short."""
        options, rng = self._options, self._rng
        self._command(Operation.CLEAR)
        for kind in rng.random(min(_MIXED_OPERATIONS, self._recalls_affordable // 2)):
            beats = int(rng.integers(1, 4 * options.beats + 1))
            x = self._random(1)[0][: beats * options.stream_width]
            last = len(x) < options.inputs or rng.random() < 0.2
            if kind < 0.5:
                self._learn(x, int(rng.choice([1, -1])), last=last)
            elif kind < 0.85:
                self._recall(x, last=last or None)
            else:
                self._command(Operation.CLOSE if kind < 0.95 else Operation.CLEAR)
        for _ in range(options.rows + 1):
            self._command(Operation.CLOSE)
        self._learn(self._random(1)[0], -1)
        self._recall(self._random(1)[0])
        self._command(Operation.CLEAR)
        self._recall(self._random(1)[0])

    def _random(self, count: int) -> Signs:
        return random_signs(self._rng, count, self._options.inputs)

    def _send(self, operation: Operation, x: Signs, last: bool) -> Signs:
        """Add an instruction. Returns the vector as the core sees it, filled up with -1."""
        filled = np.pad(x, (0, self._options.inputs - len(x)), constant_values=-1)
        self.instructions.append(Instruction(operation, filled, len(x), last))
        return filled

    def _learn(self, x: Signs, label: int, *, last: bool = False) -> None:
        operation = Operation.LEARN_POSITIVE if label > 0 else Operation.LEARN_NEGATIVE
        self.samples += 1
        self._model.learn(self._send(operation, x, last), label)
        if last:
            self._model.close()

    def _command(self, operation: Operation) -> None:
        self._send(operation, np.zeros(0, np.int8), self._rng.random() < 0.5)
        if operation == Operation.CLEAR:
            self._model.clear()
        else:
            self._model.close()

    def _recall(self, x: Signs, last: bool | None = None, network: Network | None = None) -> None:
        model = self._model
        x = self._send(Operation.RECALL, x, self._rng.random() < 0.3 if last is None else last)
        state = model.counters.copy(), tuple(model.sizes), model.dropped
        self.recalls.append(Recall(x, network or model.network(), *state))
