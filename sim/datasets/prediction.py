"""Running a network over a data file, and comparing its answers with the labels."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..encoding.codes import Raw
from ..encoding.encoders import MISSING, Encoding
from ..errors import InputError, naming
from ..files import PathLike
from ..model.backend import Backend, ModelBackend, check_is_backend, predict_rows, raw_of
from ..model.bits import unpack
from ..model.inputs import check_pairs
from ..model.network import (
    ClassName,
    Integers,
    Network,
    bit_count,
    check_network,
    columns_of,
    encoding_of,
)
from ..progress import Progress
from ..tables.applying import Inputs, Unseen, as_signed
from ..tables.columns import Column, Dataset, open_for
from ..tables.labels import read_label_file
from ..tables.table import Table
from ..words import slices

MAX_OUTPUTS = 1 << 26
MAX_INPUTS_AT_ONCE = 1 << 29
MAX_CONFUSION_CLASSES = 256
MAX_MISTAKES = 10
_OUTPUTS_AT_ONCE = 1 << 24


@dataclass(frozen=True, eq=False)
class Predictions:
    """A network's answers for the rows of a file.

    Attributes
    ----------
    network
        The network that gave them.
    outputs
        What `Network.predict` gives for those rows.
    accuracy
        The fraction of the labelled rows whose label the network gave, or None without any.
    labelled
        How many rows have a label.
    unseen
        The first 100 different values that their columns never had in training. Each has a `row`,
        `column`, `name`, `value` and `count`.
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
        """List the answer for each row, as `threshnet predict` prints it.

        Returns
        -------
        list
            A class for each row or, for scores and for several output bits, a list of numbers.
        """
        network = self.network
        one_bit = network.output == "bits" and network.shape[-1] == 1
        if network.output != "argmax" and not one_bit:
            rows: list[list[int]] = self.outputs.tolist()
            return rows
        classes = _classes_of(network)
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
    network
        Its encoding turns the rows into inputs. Without one, the rows must be inputs already.
    path
        A file in any format that `train_file` reads, plain or gzipped, or a pipe. Of an NPZ file
        with arrays to train and to test on, the second are read. For a convolution, an array of
        images may have its channels first or last, and flat rows are in the network's order.
    label
        The label's column, by name or by position from 1. By default it is the column with the
        name that it had in training or, without names, the one column too many.
    labels
        A file of labels, one to a row, to use instead of any in the table.
    bits
        Whether the rows are the bits or integers that the first layer takes, so that the encoding
        does not apply. With two copies, a row holds each once, or twice side by side.
    header
        Whether the first row names the columns. By default its cells decide.
    backend
        What computes the outputs; by default the model. A raw core is given codes.
    progress
        Called with a line of text after each block.

    Returns
    -------
    Predictions
        The outputs, and the accuracy if there are labels.

    Raises
    ------
    InputError
        If the file cannot be read or does not fit the network. The message says where.
    """
    check_network(network)
    check_is_backend(backend)
    classes, one_hot = _classes_of(network), bool(_one_hot_classes(network))
    given = None if labels is None else read_label_file(labels, classes, one_hot=one_hot)
    with _opened(network, path, label, bits, header, raw_of(backend)) as (dataset, parts):
        outputs = _outputs(network, parts, backend or ModelBackend(), progress)
        lines, right, labelled = dataset.warnings(classes), 0, 0
        if given or dataset.labelled:
            truth = dataset.labels(given, len(outputs), classes)
            wanted = truth.indices(classes)
            right = int(np.count_nonzero(class_indices(network, outputs) == wanted))
            labelled = int(np.count_nonzero(wanted < len(classes)))
            if 0 < labelled < len(outputs):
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
    raw: Raw | None = None,
) -> Integers:
    """Read a data file as a network's inputs.

    Parameters
    ----------
    network, path, label, bits, header
        As in `predict_file`.
    warn
        Called with each line that `predict_file` would list among its warnings.
    raw
        Give a code for each column instead, as a core with this `raw` option takes them.

    Returns
    -------
    (rows, inputs) array of +-1, or of integers if the first layer takes those
        What `predict_file` would give the network.

    Raises
    ------
    InputError
        As `predict_file` does, and if the file holds more than 2**29 bits or 2**27 integers.
    """
    check_network(network)
    buffer = bytearray()
    with _opened(network, path, label, bits, header, raw) as (dataset, parts):
        for part in map(as_signed, parts):
            buffer += part.tobytes()
            if len(buffer) > MAX_INPUTS_AT_ONCE:
                most = MAX_INPUTS_AT_ONCE // part.itemsize
                kind = "integers" if raw or network.layers[0].input_range else "bits"
                raise InputError(f"{path}: more than {most:,} {kind}; use fewer rows")
    for line in dataset.warnings(_classes_of(network)):
        warn(line)
    return np.frombuffer(buffer, part.dtype).reshape(-1, part.shape[1])


@contextmanager
def _opened(
    network: Network,
    path: PathLike,
    label: Column | None,
    bits: bool,
    header: bool | None,
    raw: Raw | None,
) -> Iterator[tuple[Dataset, Iterator[Inputs]]]:
    """A file's dataset, and from it the network's inputs or any `raw` codes, a block at a time."""
    encoding, one_hot = encoding_of(network, bits=bits), _one_hot_classes(network)
    with open_for(path, encoding, _classes_of(network), header) as table:
        in_pairs = bits and _has_both_copies(table, encoding, len(one_hot))
        if in_pairs:
            encoding = Encoding(encoding.columns * 2)
        table = replace(table, may_be_bits=not bits)
        dataset = Dataset(
            table,
            encoding,
            label,
            optional_labels=True,
            one_hot=one_hot,
            convolution=network.layers[0].convolution,
            shape=network.provenance.get("input_shape"),
        )
        columns = columns_of(network, raw)
        parts = dataset.inputs(None if bits else columns)
        parts = _checked_pairs(parts, table.source, encoding) if in_pairs else parts
        # Rows that are inputs already have no cells for their codes to be near.
        yield dataset, map(columns.codes, parts) if columns and bits else parts


def _has_both_copies(table: Table, encoding: Encoding, one_hot_labels: int) -> bool:
    """Whether a table of inputs has each twice. If it can be read with each once, it is."""
    is_named = set(table.names or ()) & set(encoding.names or ())
    width = table.width - table.has_index
    has_label = width - len(encoding.columns) in (1, one_hot_labels)
    return encoding.copies == 2 and width >= encoding.width and not (is_named or has_label)


def _checked_pairs(parts: Iterator[Inputs], source: str, encoding: Encoding) -> Iterator[Inputs]:
    rows = 0
    for part in parts:
        with naming(source):
            check_pairs(part, rows, encoding.input_range)
        rows += len(part)
        yield part


def _outputs(
    network: Network, inputs: Iterator[Inputs], backend: Backend, progress: Progress | None
) -> Integers:
    parts: list[Integers] = []
    rows = 0
    for part in inputs:
        if not parts:
            backend.load(network)  # Loading can take minutes, so bad data is found first.
        for some in slices(len(part), _OUTPUTS_AT_ONCE // max(network.shape)):
            parts.append(predict_rows(backend, part[some]))
            rows += len(parts[-1])
            if rows * parts[-1][0].size > MAX_OUTPUTS:
                raise InputError(f"the answers exceed {MAX_OUTPUTS:,} numbers; split the file")
        if progress:
            progress(f"{rows:,} rows")
    return np.concatenate(parts)


@dataclass(frozen=True)
class Confusion:
    """How often a network gives the right class on some labelled samples.

    Attributes
    ----------
    samples, accuracy
        How many samples there are, and the fraction that the network gets right.
    matrix
        `matrix[i][j]` rows of class i got the answer j. None with more than 256 classes.
    mistakes
        The ten commonest, each as the true class, the answer and the number of rows.
    """

    samples: int
    accuracy: float
    matrix: list[list[int]] | None
    mistakes: list[tuple[ClassName, ClassName, int]]


def _classes_of(network: Network) -> Sequence[ClassName]:
    if network.classes:
        return network.classes
    units = network.shape[-1]
    return (-1, 1) if units == 1 and network.output != "argmax" else range(units)


def _one_hot_classes(network: Network) -> Sequence[ClassName]:
    """The network's classes if its training file had a column for each, or else none."""
    return _classes_of(network) if network.provenance.get("labels_one_hot") else ()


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


def confusion(network: Network, patterns: Inputs, truth: NDArray[np.integer]) -> Confusion:
    """Score a trained network, which gives every row one class.

    The patterns are packed bits, or plain integers, and have each input once.
    """
    classes, width = _classes_of(network), bit_count(network)
    count = len(classes)
    counts = np.zeros(count * count, np.int64)
    for some in slices(len(patterns), _OUTPUTS_AT_ONCE // max(network.shape)):
        part, wanted = patterns[some], truth[some].astype(np.int64)
        outputs = network.predict(part if network.layers[0].input_range else unpack(part, width))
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
