"""What a host needs to know of a learning core: its options, operations and order of samples."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....sim.errors import InputError, argument, check_between, check_integer
from ....sim.rules.hebb import split_by_label
from ...lib.options import MAX_VECTOR_BITS, BusName, CoreOptions, Target
from ...lib.sizes import ceil_div

MAX_PAIRS = 1024
MAX_COUNTER_BITS = 16
MAX_GROUP = 4095
MAX_STREAM_WIDTH = 256
MAX_COUNTERS = 1 << 18
OPERATION_BITS = 3


class Operation(IntEnum):
    """What a learning core does with a vector.

    Attributes
    ----------
    RECALL
        Give the network's output for it.
    LEARN_NEGATIVE, LEARN_POSITIVE
        Learn it with the label -1, or +1.
    CLOSE, CLEAR
        Go on to the next pair, or forget every sample. Each takes one beat, of any data.
    """

    RECALL = 0b000
    LEARN_NEGATIVE = 0b010
    LEARN_POSITIVE = 0b011
    CLOSE = 0b100
    CLEAR = 0b101


@dataclass(frozen=True, kw_only=True)
class LearningOptions:
    """The parameters of `LearningCore`, and the `name` and `bus` of its top module."""

    inputs: int
    pairs: int | None = None
    counter_bits: int = 8
    k: float = 0.5
    max_group: int = 255
    stream_width: int = 8
    target: Target = "generic"
    name: str = "threshnet"
    bus: BusName = "stream"

    def __post_init__(self) -> None:
        limits = {
            "inputs": (1, MAX_VECTOR_BITS),
            **({} if self.pairs is None else {"pairs": (1, MAX_PAIRS)}),
            "counter_bits": (1, MAX_COUNTER_BITS),
            "max_group": (1, MAX_GROUP),
            "stream_width": (8, MAX_STREAM_WIDTH),
        }
        for key, (low, high) in limits.items():
            value = check_integer(argument(key), getattr(self, key), low, high)
            object.__setattr__(self, key, value)
        object.__setattr__(self, "k", check_between(argument("k"), self.k, 0, 1))
        self.as_core_options()
        for key in ("k", "max_group"):
            if not self.pairs and getattr(self, key) != getattr(LearningOptions, key):
                raise InputError(
                    f"{argument(key)} is for the pairs of N-2L-1; "
                    f"give {argument('pairs')}, or leave it out"
                )
        if (counters := self.rows * self.inputs) > MAX_COUNTERS:
            raise InputError(
                f"that takes {counters:,} counters, but a learning core holds at most "
                f"{MAX_COUNTERS:,}; use fewer {argument('inputs')} or {argument('pairs')}"
            )

    def as_core_options(self) -> CoreOptions:
        """The options that it shares with the other cores."""
        return CoreOptions(
            target=self.target, name=self.name, stream_width=self.stream_width, bus=self.bus
        )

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
        return ceil_div(self.inputs, self.stream_width)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.inputs, 2 * self.pairs, 1) if self.pairs else (self.inputs, 1)

    @property
    def word_bits(self) -> int:
        return self.lanes * self.counter_bits


def learning_groups(y: ArrayLike, pairs: int | None = None) -> list[NDArray[np.intp]]:
    """Split samples among a learning core's pairs, as `train(x, y, "hebb", pairs)` does.

    Parameters
    ----------
    y : (samples,) array of +-1, 0/1 or bool
        The labels.
    pairs : int, optional
        The number of pairs, at least 2. Without it there is one group.

    Returns
    -------
    list of arrays
        For each pair in turn, the indices of the samples to send to it. A group may be empty.

    Raises
    ------
    InputError
        If `y` is not a list of labels, or `pairs` is out of range.

    Examples
    --------
    >>> [group.tolist() for group in learning_groups([0, 1, 1, 0, 1], 3)]
    [[1], [2, 4], [0, 3]]
    """
    labels = np.asarray(y)
    if labels.ndim != 1 or not len(labels) or not np.isin(labels, (-1, 0, 1)).all():
        raise InputError("y must be a flat list of at least one label, as +-1, 0/1 or bool")
    if pairs is None:
        return [np.arange(len(labels))]
    pairs = check_integer(argument("pairs"), pairs, 2, MAX_PAIRS)
    positives, negatives = split_by_label(labels > 0, pairs)
    return positives + negatives
