"""Training a network on a data file."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from ..bits import Packed, pack
from ..errors import InputError
from ..files import PathLike
from ..rules import Fit, LabelModel, Samples, Settings, choose_rule, train_packed
from ..rules.training import check_time_limit
from .dataset import Column, Dataset, dataset_of_width, find_column
from .formats import open_table
from .prediction import score

MAX_PACKED_BYTES = 1 << 30


@dataclass(frozen=True)
class FileFit(Fit):
    """A `Fit` to a file, whose network names the file's two classes.

    Attributes
    ----------
    label_column
        Which column held the labels, counted from 1. None if they were an array of their own.
    test_accuracy
        The fraction of the test file's rows that the network gets right, if there was one.
    """

    label_column: int | None
    test_accuracy: float | None


def train_file(
    path: PathLike,
    rule: str | None = None,
    pairs: int | None = None,
    seed: int = 0,
    *,
    k: float = 0.5,
    label_model: LabelModel = "independent",
    free_rows: bool = False,
    epsilon: float = 0.0,
    sweeps: int | None = None,
    time_limit: float | None = None,
    label: Column | None = None,
    test: PathLike | None = None,
    progress: Callable[[str], None] | None = None,
) -> FileFit:
    """Do what `train` does, on a CSV, NPY or NPZ file.

    Parameters
    ----------
    label
        The label's column, by name or by position from 1. By default the last.
    test
        A second file with the same columns, on which the network is scored.
    """
    check_time_limit(time_limit)
    with ExitStack() as files:
        table = files.enter_context(open_table(path))
        separate = table.labels is not None and label is None
        column = None if separate else find_column(table, -1 if label is None else label)
        position = None if column is None else column + 1
        dataset = Dataset(table, column)
        if not dataset.inputs:
            raise InputError(
                f"{table.source}: there is only one column; give the inputs and then a label, "
                "parted by commas, semicolons, tabs or spaces"
            )
        settings = Settings(dataset.inputs, pairs, k, label_model, seed, epsilon, free_rows, sweeps)
        chosen = choose_rule(rule, settings)
        # Opened now, so that a wrong test file does not cost a whole training run.
        test_set = None
        if test is not None:
            test_table = files.enter_context(open_table(test))
            test_set = dataset_of_width(test_table, dataset.inputs, label, position)
            if not test_set.labelled:
                raise InputError(f"{test}: there are no labels to test against; add their column")

        patterns = _packed(dataset, table.source, progress)
        labels = dataset.all_labels()
        classes = labels.two_classes()
        signs = labels.indices(classes).astype(np.int8) * np.int8(2) - np.int8(1)
        fit = train_packed(Samples(patterns, signs), chosen, settings, time_limit, progress)

        provenance = fit.network.provenance
        if position not in (None, table.width):
            provenance["label_column"] = position
        network = fit.network.replace(classes=classes, provenance=provenance)
        accuracy = None if test_set is None else score(network, test_set, progress)
    return FileFit(
        **vars(replace(fit, network=network)), label_column=position, test_accuracy=accuracy
    )


def _packed(dataset: Dataset, source: str, progress: Callable[[str], None] | None) -> Packed:
    # One growing buffer, since joining blocks at the end would hold everything twice.
    buffer, rows = bytearray(), 0
    for bits in dataset.bits():
        buffer += pack(bits).tobytes()
        rows += len(bits)
        if len(buffer) > MAX_PACKED_BYTES:
            raise InputError(
                f"{source}: more than {8 * MAX_PACKED_BYTES:,} input bits; train on fewer rows"
            )
        if progress:
            progress(f"{rows:,} rows")
    return np.frombuffer(buffer, np.uint64).reshape(rows, -1)
