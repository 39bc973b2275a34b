"""A lesson on the core's ports, and the bits that a correct core shows in return."""

import numpy as np

from ....sim.model.network import Integers
from ...cosim.traffic import Beat, Traffic, random_pauses
from ...lib.ports import Bits, to_integers
from .options import LearningOptions, Operation
from .probes import watched_values
from .stimulus import TIMED, Lesson, Recall
from .top import LearningTop


def lesson_traffic(top: LearningTop, lesson: Lesson, seed: int) -> Traffic:
    """With gaps and stalls, and noise in the padding and in the `tuser` of later beats."""
    rng = np.random.default_rng(seed)
    drain = top.latency + top.cycles_per_vector + 2
    beats = []
    for index, (operation, x, last) in enumerate(lesson.steps):
        count = max(1, -(-len(x) // top.beat_width))
        bits = rng.integers(0, 2, count * top.beat_width, np.uint8)
        bits[: len(x)] = x > 0
        users = [int(operation), *rng.integers(0, 1 << top.user_bits, count - 1).tolist()]
        gaps = random_pauses(rng, (1, count), drain)[0] * (index >= 2 * TIMED)
        for place, data in enumerate(to_integers(bits.reshape(count, -1))):
            ends = int(last and place == count - 1)
            beats.append(Beat(int(gaps[place]), ends, data, user=users[place]))
    lasts = [int(step.last) for step in lesson.steps if step.operation == Operation.RECALL]
    stalls = random_pauses(rng, (len(lasts),), drain)
    stalls[:TIMED] = 0
    return Traffic(beats, stalls.tolist(), lasts, 3 * drain + 16, TIMED)


def expected_bits(options: LearningOptions, recalls: list[Recall]) -> dict[str, Bits]:
    """A row for each recall, under the name of each watched value and under "output"."""
    traces = [each.network.trace(each.x[None]) for each in recalls]
    values = {
        "counter": [in_probe_order(options, each.counters - 1) for each in recalls],
        "threshold": [each.network.layers[0].thresholds for each in recalls],
        "hidden": [trace[0][0] for trace in traces],
        "dropped": [[int(each.dropped)] for each in recalls],
    }
    bits = {
        name: field.encode(np.array(values[name])) for name, field, _ in watched_values(options)
    }
    return {**bits, "output": np.array([trace[-1][0] > 0 for trace in traces], np.uint8)}


def in_probe_order(options: LearningOptions, values: Integers) -> Integers:
    """A value for each row and input, in the order of a recall's reads. Padding gets 0."""
    padded = np.pad(values, ((0, 0), (0, options.beats * options.lanes - options.inputs)))
    return padded.reshape(options.rows, options.beats, options.lanes).swapaxes(0, 1).ravel()
