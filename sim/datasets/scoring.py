"""Comparing a network's answers with the true classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..model.bits import unpack
from ..model.network import ClassName, Integers, Network
from ..words import Packed

MAX_CONFUSION_CLASSES = 256
MAX_MISTAKES = 10
_ENTRIES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Confusion:
    """How a network does on some labelled rows.

    Attributes
    ----------
    matrix
        `matrix[i][j]` rows of class i got the answer j. None with more than 256 classes.
    mistakes
        The ten commonest, each as the true class, the answer and the number of rows.
    """

    samples: int
    accuracy: float
    matrix: list[list[int]] | None
    mistakes: list[tuple[ClassName, ClassName, int]]


def classes_of(network: Network) -> Sequence[ClassName]:
    if network.classes:
        return network.classes
    units = network.shape[-1]
    return (-1, 1) if units == 1 and network.output != "argmax" else range(units)


def class_indices(network: Network, outputs: Integers) -> Integers:
    """The class that each output stands for, or -1 unless exactly one of several bits fires."""
    if network.output == "argmax":
        return outputs
    if outputs.shape[1] == 1:
        return (outputs[:, 0] > 0).view(np.int8)
    if network.output == "scores":
        return np.asarray(outputs.argmax(axis=1))
    firing = outputs > 0
    return np.where(firing.sum(axis=1) == 1, firing.argmax(axis=1), -1)


def confusion(network: Network, patterns: Packed, truth: NDArray[np.integer]) -> Confusion:
    """Score a trained network, which gives every row one class."""
    classes, step = classes_of(network), max(1, _ENTRIES_AT_ONCE // max(network.shape))
    count = len(classes)
    counts = np.zeros(count * count, np.int64)
    for start in range(0, len(patterns), step):
        outputs = network.predict(unpack(patterns[start : start + step], network.inputs))
        wanted = truth[start : start + step].astype(np.int64)
        np.add.at(counts, wanted * count + class_indices(network, outputs), 1)
    matrix = counts.reshape(count, count)
    wrong = np.flatnonzero(counts)
    wrong = wrong[wrong // count != wrong % count]
    commonest = wrong[np.argsort(-counts[wrong], kind="stable")[:MAX_MISTAKES]].tolist()
    return Confusion(
        samples=len(patterns),
        accuracy=int(matrix.trace()) / len(patterns),
        matrix=matrix.tolist() if count <= MAX_CONFUSION_CLASSES else None,
        mistakes=[(classes[i // count], classes[i % count], int(counts[i])) for i in commonest],
    )
