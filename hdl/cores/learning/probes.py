"""What co-simulation watches inside a learning core during each recall."""

from typing import NamedTuple

from ...lib.ports import Field
from .options import LearningOptions


class Watched(NamedTuple):
    """The values of one recall, which pass a probe in `words` equal parts."""

    name: str
    field: Field
    words: int

    @property
    def word_bits(self) -> int:
        return self.field.bits // self.words


def watched_values(options: LearningOptions) -> list[Watched]:
    """In the order of the core's probes, causes before their effects."""
    steps = options.beats * options.rows
    counters = Field(steps * options.lanes, options.counter_bits, signed=True)
    watched = [Watched("counter", counters, steps)]
    if pairs := options.pairs:
        thresholds = Field(2 * pairs, options.inputs.bit_length() + 1, signed=True)
        watched += [
            Watched("threshold", thresholds, pairs),
            Watched("hidden", Field(2 * pairs, 1), pairs),
        ]
    return [*watched, Watched("dropped", Field(1, 1), 1)]
