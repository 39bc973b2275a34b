"""Running a network over a data file."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..encoding.encoders import MISSING
from ..errors import InputError
from ..files import PathLike
from ..model.backend import Backend, ModelBackend
from ..model.network import ClassName, Integers, Network, check_network
from ..progress import Progress
from ..tables.applying import Unseen
from ..tables.columns import Column
from ..words import Signs
from .dataset import Dataset, encoding_of, open_for
from .labels import read_label_file
from .scoring import class_indices, classes_of

MAX_OUTPUTS = 1 << 26
MAX_INPUTS_AT_ONCE = 1 << 29
_OUTPUTS_AT_ONCE = 1 << 24


@dataclass(frozen=True, eq=False)
class Predictions:
    """A network's answers for the rows of a file.

    Attributes
    ----------
    outputs
        What `Network.predict` gives for those rows.
    accuracy
        The fraction of the labelled rows whose label the network gave, or None without any.
    labelled
        How many rows have a label.
    unseen
        The first 100 different values that their columns never had in training.
    warnings
        What the user should know, a line each: those values, data on another scale, and columns
        that were not used.
    """

    network: Network
    outputs: Integers
    accuracy: float | None
    labelled: int
    unseen: tuple[Unseen, ...]
    warnings: tuple[str, ...]

    def answers(self) -> list[ClassName] | list[list[int]]:
        """A class for each row, or a list of numbers for scores and for several output bits."""
        network = self.network
        one_bit = network.output == "bits" and network.shape[-1] == 1
        if network.output != "argmax" and not one_bit:
            rows: list[list[int]] = self.outputs.tolist()
            return rows
        classes = classes_of(network)
        return [classes[index] for index in class_indices(network, self.outputs).tolist()]


def predict_file(
    network: Network,
    path: PathLike,
    *,
    label: Column | None = None,
    labels: PathLike | None = None,
    bits: bool = False,
    header: bool | None = None,
    backend: Backend | None = None,
    progress: Progress | None = None,
) -> Predictions:
    """Predict every row of a data file, a block at a time.

    Parameters
    ----------
    label
        The label's column, by name or by position from 1. By default it is the one
        named as in training or, without names, a column too many.
    labels
        A file of labels, one to a row, which then count instead of any in the table.
    bits
        Whether the rows are the network's input bits, to which its encoding does not apply.
    header
        Whether the first row names the columns. By default its cells decide.
    backend
        What computes the outputs; by default the model.
    """
    check_network(network)
    encoding, classes = encoding_of(network, bits=bits), classes_of(network)
    truth = None if labels is None else read_label_file(labels)
    with open_for(path, encoding, classes, header) as table:
        dataset = Dataset(table, encoding, label, optional_labels=True)
        outputs = _outputs(network, dataset, backend or ModelBackend(), progress)
        if truth is None and dataset.labelled:
            truth = dataset.all_labels()
    right = labelled = 0
    if truth is not None:
        truth.fit_to(len(outputs), table.source, classes)
        wanted = truth.indices(classes)
        right = int(np.count_nonzero(class_indices(network, outputs) == wanted))
        labelled = int(np.count_nonzero(wanted < len(classes)))
    lines = dataset.warnings(classes)
    if truth is not None and 0 < labelled < len(outputs):
        lines.append(
            f"{truth.place(MISSING)}: the label is missing; "
            f"the accuracy is that of the {labelled:,} rows that have one"
        )
    accuracy = right / labelled if labelled else None
    return Predictions(network, outputs, accuracy, labelled, dataset.unseen.listed(), tuple(lines))


def read_inputs(
    network: Network,
    path: PathLike,
    *,
    label: Column | None = None,
    bits: bool = False,
    header: bool | None = None,
    warn: Callable[[str], None] = warnings.warn,
) -> Signs:
    """All the rows that `predict_file` would give a network, as one array of +-1.

    `warn` gets each line that `predict_file` would list among its warnings.
    """
    check_network(network)
    encoding, buffer = encoding_of(network, bits=bits), bytearray()
    with open_for(path, encoding, classes_of(network), header) as table:
        dataset = Dataset(table, encoding, label, optional_labels=True)
        for part in dataset.bits():
            buffer += np.where(part, np.int8(1), np.int8(-1)).tobytes()
            if len(buffer) > MAX_INPUTS_AT_ONCE:
                raise InputError(f"{path}: more than {MAX_INPUTS_AT_ONCE:,} bits; use fewer rows")
    for line in dataset.warnings(classes_of(network)):
        warn(line)
    return np.frombuffer(buffer, np.int8).reshape(-1, network.inputs)


def _outputs(
    network: Network, dataset: Dataset, backend: Backend, progress: Progress | None
) -> Integers:
    step = max(1, _OUTPUTS_AT_ONCE // max(network.shape))
    parts: list[Integers] = []
    rows = 0
    for bits in dataset.bits():
        if not parts:
            backend.load(network)  # May take a compiler minutes, so the data is looked at first.
        for start in range(0, len(bits), step):
            parts.append(backend.predict(bits[start : start + step]))
            rows += len(parts[-1])
            if rows * parts[-1][0].size > MAX_OUTPUTS:
                raise InputError(f"the answers exceed {MAX_OUTPUTS:,} numbers; split the file")
        if progress:
            progress(f"{rows:,} rows")
    return np.concatenate(parts)
