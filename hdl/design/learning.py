"""The design of the learning core, and the lesson of samples and recalls that tests it."""

from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...sim import InputError, Layer, Network, train
from ...sim.errors import argument
from ...sim.model.bits import random_signs
from ...sim.model.network import Integers, shape_text
from ...sim.rules.rule import LabelModel
from ...sim.theory import window
from ...sim.words import Signs
from ..buses.traffic import Framing, make_traffic
from ..cores.choice import make_learning_core
from ..cores.learning.options import LearningOptions, Operation, learning_groups
from ..lib.core import Core
from ..verilog.source import GivenVerilog
from .design import ANY_BIT, Design, Stimulus
from .vectors import boundary_vectors

# A lesson opens with so many recalls, and then as many samples, that are timed.
_TIMED = 3
_MOST_RECALLS = 512
_MIXED_OPERATIONS = 80
_MOST_TESTBENCH_CLOCKS = 40_000
_WINDOWS_LISTED = 8


def learning_options(options: dict[str, Any], given: GivenVerilog | None = None) -> LearningOptions:
    """Check a user's options, together with those that the header of a `given` file records."""
    if given and given.record:
        try:
            recorded = asdict(LearningOptions(**given.record["learning"]))
        except (KeyError, TypeError, InputError):
            how = argument("export_learning", flag="--learning")
            raise InputError(
                f"{given.path} holds no learning core; export one with {how}"
            ) from None
        options = given.merged_options(options, recorded)
    if "inputs" not in options:
        core = argument("LearningCore", flag="--learning")
        inputs = argument("inputs", flag="--inputs N")
        raise InputError(f"{core} needs the number of inputs; give {inputs}")
    chosen = LearningOptions(**options)
    if given:
        given.check_module(chosen.name)
    return chosen


class LearningDesign(Design):
    """A learning core, with probes on its counters, thresholds and hidden units."""

    def __init__(self, options: LearningOptions) -> None:
        self.options = options
        title = f"A core that learns {shape_text(options.shape)}"
        super().__init__(options.name, options.target, title, {"learning": asdict(options)})

    @cached_property
    def core(self) -> Core:
        return make_learning_core(self.options)

    def stimulus(self, lesson: "Lesson", seed: int) -> Stimulus:
        core, sent, recalls = self.core, lesson.instructions, lesson.recalls
        operations = np.array([each.operation for each in sent])
        lengths, lasts = np.array([(each.length, each.last) for each in sent]).T
        framing = Framing(lengths, lasts, operations, operations == Operation.RECALL, 2 * _TIMED)
        vectors = core.takes.encode([each.x for each in sent])
        traffic = make_traffic(core, vectors, np.random.default_rng(seed), framing=framing)

        traces = [each.network.trace(each.x[None]) for each in recalls]
        values: dict[str, Any] = {
            "counter": [self._in_probe_order(each.counters - 1) for each in recalls],
            "threshold": [each.network.layers[0].thresholds for each in recalls],
            "hidden": [trace[0][0] for trace in traces],
            "dropped": [[int(each.dropped)] for each in recalls],
        }
        probes = {each.name: each.field.encode(values[each.name]) for each in core.probes}
        # Padding, and the counters of an empty row, may hold anything.
        ones = np.ones(self.options.inputs, np.int32)
        unused = [self._in_probe_order(np.outer(each.sizes, ones)) == 0 for each in recalls]
        probes["counter"][np.repeat(unused, self.options.counter_bits, axis=1)] = ANY_BIT
        return Stimulus(traffic, probes, core.gives.encode(np.concatenate([t[-1] for t in traces])))

    def testbench_stimulus(self) -> Stimulus:
        clocks = min(_MOST_TESTBENCH_CLOCKS, self.affordable_clocks("icarus") / 2)
        stimulus = self.stimulus(Lesson(self.options, 0, clocks), 0)
        # Every counter at every recall would swamp the file.
        return replace(
            stimulus, probes={k: v for k, v in stimulus.probes.items() if k != "counter"}
        )

    def datasheet(self) -> str:
        options = self.options
        sizes = sorted({*range(1, min(_WINDOWS_LISTED, options.max_group) + 1), options.max_group})
        windows = {size: window(options.inputs, size, options.k) for size in sizes}
        shape = shape_text(options.shape)
        return self.render("learning.md", options=options, shape=shape, windows=windows)

    def locate(self, probe: str | None, place: int) -> tuple[int | None, int | None]:
        """Find the row of a probe's value, and its index within that row, if it has them."""
        if probe == "counter":
            word, lane = divmod(place, self.options.lanes)
            beat, row = divmod(word, self.options.rows)
            return row, beat * self.options.lanes + lane
        return divmod(place, 2) if probe in ("threshold", "hidden") else (None, None)

    def _in_probe_order(self, values: Integers) -> Integers:
        """Put a value for each row and input in the order of a recall's reads. Padding gets 0."""
        options = self.options
        padded = np.pad(values, ((0, 0), (0, options.beats * options.lanes - options.inputs)))
        return padded.reshape(options.rows, options.beats, options.lanes).swapaxes(0, 1).ravel()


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
    """The instructions that test a learning core, and what each recall among them must find.

    It takes about `clocks` clocks, or more if the core is too large to test at all in so few.
    """

    def __init__(self, options: LearningOptions, seed: int, clocks: float) -> None:
        self.instructions: list[Instruction] = []
        self.samples = 0
        self.recalls: list[Recall] = []
        self._options = options
        self._rng = np.random.default_rng(seed)
        self._model = _CoreModel(options)
        self._samples_affordable = int(clocks / (options.beats + 1))
        self._recalls_affordable = int(clocks / (options.beats * options.rows + 6))

        for x in self._random(_TIMED):
            self._recall(x)
        for x in self._random(_TIMED):
            self._learn(x, 1)
        self._whole_sets()
        for label in (1, -1):
            self._long_group(label)
        self._mixture()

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
                self._recall(x, last=last)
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

    def _recall(self, x: Signs, *, last: bool = False, network: Network | None = None) -> None:
        model = self._model
        x = self._send(Operation.RECALL, x, last or self._rng.random() < 0.3)
        state = model.counters.copy(), tuple(model.sizes), model.dropped
        self.recalls.append(Recall(x, network or model.network(), *state))
