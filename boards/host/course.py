"""Turns samples into the operations that make a learning core hold them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hdl.cores.folded.image import network_hash
from ...hdl.cores.learning.options import LearningOptions, Operation, learning_groups
from ...sim import InputError, Network, train
from ...sim.errors import argument, naming
from ...sim.files import PathLike
from ...sim.model.bits import unpack
from ...sim.model.inputs import checked_values, input_rows
from ...sim.rules.training import checked_labels

if TYPE_CHECKING:
    from ...sim import FileFit

_Array = NDArray[Any]
# What else in training a learning core has no choice about.
_PLAIN = {
    "label_model": "independent",
    "copies": 1,
    "hidden": None,
    "conv": None,
    "scores": False,
    "free_rows": False,
}


class Course(NamedTuple):
    """Operations, each with a vector in bytes. `hash` is the final network's, if known."""

    operations: NDArray[np.uint8]
    vectors: NDArray[np.uint8]
    hash: int | None = None

    @classmethod
    def of_command(cls, core: LearningOptions, operation: Operation) -> "Course":
        return cls(np.array([operation], np.uint8), np.zeros((1, core.beats), np.uint8))

    @classmethod
    def of_samples(cls, x: _Array, y: _Array) -> "Course":
        operations = np.where(y > 0, Operation.LEARN_POSITIVE, Operation.LEARN_NEGATIVE)
        return cls(operations.astype(np.uint8), np.packbits(x > 0, axis=1, bitorder="little"))

    @property
    def has_samples(self) -> bool:
        return bool((self.operations < Operation.CLOSE).any())


def more_samples(core: LearningOptions, x: ArrayLike, y: ArrayLike) -> Course:
    """The samples in their own order, and nothing else."""
    return Course.of_samples(*_checked(core, x, y))


def whole_course(core: LearningOptions, x: ArrayLike, y: ArrayLike) -> Course:
    """Clear the core, and make it hold what `train` makes of the samples."""
    x, y = _checked(core, x, y)
    return _course(core, x, y, train(x, y, **_rule(core)).network)


def file_course(
    core: LearningOptions, path: PathLike, options: Mapping[str, Any]
) -> tuple[Course, "FileFit"]:
    """As `whole_course`, for the rows on which `train_file` trains with these `options`."""
    from ...sim.datasets.training import FileTraining  # It loads numba, which no build needs.

    fixed = _rule(core) | _PLAIN
    for name, value in fixed.items():
        if options.get(name) not in (value, None):
            raise InputError(f"the board's learning core decides {argument(name)}; leave it out")
    training = FileTraining(path, {**options, **fixed})
    _check_classes(len(training.trainer.classes), str(path))
    fit = training.run(training.recipe)
    rows, _ = training.trainer.training_rows(training.recipe, training.rows)
    with naming(str(path)):
        if (inputs := fit.network.inputs) != core.inputs:
            raise InputError(
                f"a row gives {inputs:,} bits, but the board's learning core takes "
                f"{core.inputs:,}; build it with {argument('inputs', inputs)}"
            )
        return _course(core, unpack(rows.patterns, inputs), rows.truth, fit.network), fit


def _rule(core: LearningOptions) -> dict[str, Any]:
    """The arguments of `train` that say what the core does."""
    if core.pairs == 1:
        raise InputError(
            f"the board's one pair cannot hold both labels; build it with more {argument('pairs')}"
        )
    return {"rule": "hebb", "pairs": core.pairs, "counter_bits": core.counter_bits, "k": core.k}


def _checked(core: LearningOptions, x: ArrayLike, y: ArrayLike) -> tuple[_Array, _Array]:
    rows = checked_values(input_rows(x, core.inputs, 1, None), None)
    if not len(rows):
        raise InputError("x must hold at least one sample")
    labels, classes = checked_labels(y, len(rows))
    _check_classes(classes, "y")
    return rows, labels


def _check_classes(count: int, source: str) -> None:
    if count > 2:
        raise InputError(f"a learning core tells two classes apart, but {source} has {count:,}")


def _course(core: LearningOptions, x: _Array, y: _Array, network: Network) -> Course:
    groups = learning_groups(y, core.pairs)
    if core.pairs and (most := max(map(len, groups))) > core.max_group:
        raise InputError(
            f"a pair would get {most:,} samples, but the board drops all beyond "
            f"{core.max_group:,}; use fewer, or build it with more {argument('pairs')} or a larger "
            f"{argument('max_group')}"
        )
    parts = [Course.of_command(core, Operation.CLEAR)]
    for group in groups:
        parts += [Course.of_samples(x[group], y[group]), Course.of_command(core, Operation.CLOSE)]
    operations, vectors, _ = zip(*parts, strict=True)
    return Course(np.concatenate(operations), np.concatenate(vectors), network_hash(network))
