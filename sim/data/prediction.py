"""Running a network over a data file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..backend import Backend, ModelBackend
from ..bits import Signs
from ..errors import InputError
from ..files import PathLike
from ..network import ClassName, Integers, Network
from .dataset import Column, Dataset, dataset_of_width, read_labels
from .formats import open_table
from .labels import Labels
from .table import Table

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
        The fraction of rows whose label the network gave, or None without labels.
    """

    network: Network
    outputs: Integers
    accuracy: float | None

    def answers(self) -> list[ClassName] | list[list[int]]:
        """A class for each row, or a list of numbers for scores and for several output bits."""
        network = self.network
        if network.output == "argmax":
            indices = self.outputs
        elif network.output == "bits" and network.shape[-1] == 1:
            indices = (self.outputs[:, 0] > 0).view(np.int8)
        else:
            rows: list[list[int]] = self.outputs.tolist()
            return rows
        classes = _classes(network)
        return [classes[index] for index in indices.tolist()]


def predict_file(
    network: Network,
    path: PathLike,
    *,
    label: Column | None = None,
    labels: PathLike | None = None,
    backend: Backend | None = None,
    progress: Callable[[str], None] | None = None,
) -> Predictions:
    """Predict every row of a CSV, NPY or NPZ file, a block at a time.

    Parameters
    ----------
    label
        The label's column, by name or by position from 1. Without it, a table that is one
        column wider than the network has its label where the training data had it.
    labels
        A file of labels, one to a row, which then count instead of any in the table.
    backend
        What computes the outputs; by default the model.
    """
    truth = None
    if labels is not None:
        with open_table(labels, as_list=True) as table:
            truth = read_labels(table)
    with open_table(path) as table:
        dataset = _dataset_for(network, table, label)
        outputs = _outputs(network, dataset, backend or ModelBackend(), progress)
        if truth is None and dataset.labelled:
            truth = dataset.all_labels()
    if truth is None:
        return Predictions(network, outputs, None)
    if len(truth) == len(outputs) + 1:
        truth.drop_heading(_classes(network))
    if len(truth) != len(outputs):
        raise InputError(
            f"{labels} has {len(truth):,} labels, but {path} has {len(outputs):,} rows; "
            "give one label to a row"
        )
    return Predictions(network, outputs, _accuracy(network, outputs, truth))


def score(network: Network, dataset: Dataset, progress: Callable[[str], None] | None) -> float:
    """The fraction of a labelled dataset that the model gets right."""
    outputs = _outputs(network, dataset, ModelBackend(), progress)
    return _accuracy(network, outputs, dataset.all_labels())


def read_inputs(network: Network, path: PathLike, *, label: Column | None = None) -> Signs:
    """All the rows that `predict_file` would give a network, as one array of +-1."""
    buffer = bytearray()
    with open_table(path) as table:
        for bits in _dataset_for(network, table, label).bits():
            buffer += np.where(bits, np.int8(1), np.int8(-1)).tobytes()
            if len(buffer) > MAX_INPUTS_AT_ONCE:
                raise InputError(f"{path}: more than {MAX_INPUTS_AT_ONCE:,} bits; use fewer rows")
    return np.frombuffer(buffer, np.int8).reshape(-1, network.inputs)


def _dataset_for(network: Network, table: Table, label: Column | None) -> Dataset:
    trained = network.provenance.get("label_column")
    return dataset_of_width(table, network.inputs, label, trained if type(trained) is int else None)


def _outputs(
    network: Network, dataset: Dataset, backend: Backend, progress: Callable[[str], None] | None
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


def _classes(network: Network) -> Sequence[ClassName]:
    if network.classes:
        return network.classes
    units = network.shape[-1]
    return (-1, 1) if units == 1 and network.output != "argmax" else range(units)


def _accuracy(network: Network, outputs: Integers, truth: Labels) -> float:
    wanted = truth.indices(_classes(network))
    if network.output == "argmax":
        right = outputs == wanted
    elif outputs.shape[1] == 1:
        right = (outputs[:, 0] > 0) == wanted
    elif network.output == "scores":
        right = outputs.argmax(axis=1) == wanted
    else:
        firing = outputs > 0
        right = (firing.sum(axis=1) == 1) & (firing.argmax(axis=1) == wanted)
    return int(np.count_nonzero(right)) / len(outputs)
