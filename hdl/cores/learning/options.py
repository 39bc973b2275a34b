"""What a user can ask of a learning core, and the sizes that follow from it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from ....sim.errors import InputError, check_between, check_integer
from ...lib.options import MAX_VECTOR_BITS, CoreOptions, Target

MAX_PAIRS = 1024
MAX_COUNTER_BITS = 16
MAX_GROUP = 4095
MAX_STREAM_WIDTH = 256
MAX_COUNTERS = 1 << 18
OPERATION_BITS = 3


class Operation(IntEnum):
    """What a learning core does with a vector. `CLOSE` and `CLEAR` take one beat, of any data."""

    RECALL = 0b000
    LEARN_NEGATIVE = 0b010
    LEARN_POSITIVE = 0b011
    CLOSE = 0b100
    CLEAR = 0b101


@dataclass(frozen=True, kw_only=True)
class LearningOptions:
    """The parameters of `LearningCore`, and the `name` of its top module."""

    inputs: int
    pairs: int | None = None
    counter_bits: int = 8
    k: float = 0.5
    max_group: int = 255
    stream_width: int = 8
    target: Target = "generic"
    name: str = "threshnet"

    def __post_init__(self) -> None:
        limits = {
            "inputs": (1, MAX_VECTOR_BITS),
            **({} if self.pairs is None else {"pairs": (1, MAX_PAIRS)}),
            "counter_bits": (1, MAX_COUNTER_BITS),
            "max_group": (1, MAX_GROUP),
            "stream_width": (8, MAX_STREAM_WIDTH),
        }
        for key, (low, high) in limits.items():
            value = check_integer("--" + key.replace("_", "-"), getattr(self, key), low, high)
            object.__setattr__(self, key, value)
        object.__setattr__(self, "k", check_between("--k", self.k, 0, 1))
        self.as_core_options()
        for flag, key in (("--k", "k"), ("--max-group", "max_group")):
            if not self.pairs and getattr(self, key) != getattr(LearningOptions, key):
                raise InputError(
                    f"{flag} is for the pairs of N-2L-1; give --pairs, or leave it out"
                )
        if (counters := self.rows * self.inputs) > MAX_COUNTERS:
            raise InputError(
                f"that takes {counters:,} counters, but a learning core holds at most "
                f"{MAX_COUNTERS:,}; use fewer --inputs or --pairs"
            )

    def as_core_options(self) -> CoreOptions:
        """The options that it shares with the other cores."""
        return CoreOptions(target=self.target, name=self.name, stream_width=self.stream_width)

    @property
    def rows(self) -> int:
        """Rows of counters. The two units of a pair share one."""
        return self.pairs or 1

    @property
    def lanes(self) -> int:
        """Counters in a word of memory."""
        return min(self.stream_width, self.inputs)

    @property
    def beats(self) -> int:
        """Beats in a vector, and words in a row."""
        return -(-self.inputs // self.stream_width)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.inputs, 2 * self.pairs, 1) if self.pairs else (self.inputs, 1)

    @property
    def word_bits(self) -> int:
        return self.lanes * self.counter_bits


def asked_options(options: dict[str, Any]) -> LearningOptions:
    """The options of a user, who may have left out what is needed."""
    if "inputs" not in options:
        raise InputError("--learning needs the number of inputs; give --inputs N")
    return LearningOptions(**options)
