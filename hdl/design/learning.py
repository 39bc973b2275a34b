"""The design of the learning core."""

import math
import struct
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from ...sim import InputError
from ...sim.errors import argument
from ...sim.model.network import Integers, shape_text
from ...sim.theory import window
from ..buses.registers import Contents
from ..buses.traffic import Framing, make_traffic
from ..cores.choice import make_learning_core
from ..cores.learning.cost import learning_cost
from ..cores.learning.options import LearningOptions, Operation
from ..lib.core import Core
from ..verilog.source import GivenVerilog
from .design import Design, recorded
from .lesson import TIMED, Lesson
from .register_checks import register_checks
from .stimulus import ANY_BIT, Check, Effort, Script, Stimulus, write_script
from .stream_checks import stream_checks

_MOST_TESTBENCH_CLOCKS = 40_000
_WINDOWS_LISTED = 8


def learning_options(options: dict[str, Any], given: GivenVerilog | None = None) -> LearningOptions:
    """Check a user's options, together with those that the header of a `given` file records."""
    if given and given.record:
        try:
            stated = asdict(LearningOptions(**given.record["learning"]))
        except (KeyError, TypeError, InputError):
            how = argument("export_learning", flag="--learning")
            raise InputError(
                f"{given.path} holds no learning core; export one with {how}"
            ) from None
        options = given.merged_options(options, stated)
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

    # Every counter at every recall would swamp the file.
    left_out_of_testbench = ("counter",)

    def __init__(self, options: LearningOptions) -> None:
        self.options = options
        title = f"A core that learns {shape_text(options.shape)}"
        super().__init__(options.as_core_options(), title, {"learning": recorded(options)})

    @cached_property
    def core(self) -> Core:
        return make_learning_core(self.options)

    @property
    def contents(self) -> Contents:
        each = self.options
        numbers = each.inputs, each.pairs or 0, each.counter_bits, each.max_group, each.k
        return Contents(struct.pack("<4Id", *numbers))

    def script(self, lesson: Lesson, seed: int, effort: Effort) -> Script:
        """Teach `lesson`, and then run the cases for which there is time."""
        rng = np.random.default_rng(seed)

        def witness(beats: Sequence[int], *, is_fresh: bool) -> Stimulus:
            return self._stimulus(Lesson.witness(self.options, rng, beats, is_fresh), rng, 0)

        def walk() -> Stimulus:
            return self._stimulus(Lesson.walk(self.options, rng), rng, 0)

        whole = self._stimulus(lesson, rng, 2 * TIMED)
        users = Operation.RECALL, Operation.LEARN_POSITIVE, Operation.LEARN_NEGATIVE
        rule = "every recall is the model's"
        more = Check("more samples", rule, [walk] * effort.batches, is_essential=False)
        checks = [*register_checks(self.bus), more, *stream_checks(self.bus, witness, rng, users)]
        return write_script(self.budget.cost, whole, checks, effort.spare)

    def lesson(self, seed: int, cost: float, most_clocks: float = math.inf) -> Lesson:
        """A lesson of about that `cost`. On a bus, most beats need a write to OPERATION too."""
        clocks = self.core.component.cycles_per_sample
        slowness = 2 * self.budget.vector_cost(clocks) / clocks - 1
        return Lesson.whole(self.options, seed, min(most_clocks, cost / slowness))

    def testbench_script(self) -> Script:
        lesson = self.lesson(0, self.budget.affordable_clocks("icarus") / 2, _MOST_TESTBENCH_CLOCKS)
        return self.script(lesson, 0, self.testbench_effort())

    def _stimulus(self, lesson: Lesson, rng: np.random.Generator, steady: int) -> Stimulus:
        core, sent, recalls = self.core, lesson.instructions, lesson.recalls
        operations = np.array([each.operation for each in sent])
        lengths, lasts = np.array([(each.length, each.last) for each in sent]).T
        framing = Framing(lengths, lasts, operations, operations == Operation.RECALL, steady)
        vectors = core.takes.encode([each.x for each in sent])
        traffic = make_traffic(core, vectors, rng, framing=framing)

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

    def datasheet(self) -> str:
        options = self.options
        sizes = sorted({*range(1, min(_WINDOWS_LISTED, options.max_group) + 1), options.max_group})
        windows = {size: window(options.inputs, size, options.k) for size in sizes}
        shape, cost = shape_text(options.shape), learning_cost(options)
        return self.render("learning.md", options=options, shape=shape, windows=windows, cost=cost)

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
