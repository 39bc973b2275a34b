"""Training a network on a data file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding import Bit, Encoding
from ..errors import InputError, argument, check_integer, quote
from ..files import PathLike
from ..model.bits import pack
from ..model.network import ClassName
from ..progress import Progress
from ..rules import Fit, Resources, Samples, Setup, given_options, train
from ..rules.registry import choose_rules
from ..rules.training import train_packed
from ..tables.applying import TableEncoder
from ..tables.choosing import parse_request
from ..tables.columns import Column, Dataset, open_for
from ..tables.labels import read_label_file
from ..tables.table import MAX_ROWS
from ..words import Packed
from .prediction import Confusion, confusion
from .source import Source, fit_encoding, label_notes

MAX_PACKED_BYTES = 1 << 30


@dataclass(frozen=True)
class FileFit(Fit):
    """A network trained on a data file, with how the file was read and how the network scores.

    It has every attribute of `Fit`. The network holds the file's encoding and its class names.

    Attributes
    ----------
    reading : str
        How the file was read, in one line.
    label_column : int or None
        The column that held the labels, counted from 1. None if they were stored apart.
    notes : tuple of str
        Choices that might surprise, such as skipped columns.
    warnings : tuple of str
        What may be wrong, such as a row taken for a title, or a category not seen in training.
    confusion : dict
        The confusion on the "train" rows, and on the "holdout" and "test" rows if there are any.
    """

    reading: str
    label_column: int | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    confusion: dict[str, Confusion]

    @property
    def holdout_accuracy(self) -> float | None:
        """The fraction of the held-out rows that the network gets right, if there were any."""
        return self.confusion["holdout"].accuracy if "holdout" in self.confusion else None

    @property
    def test_accuracy(self) -> float | None:
        """The accuracy on the test file, or without one, on the held-out rows."""
        test = self.confusion.get("test")
        return test.accuracy if test else self.holdout_accuracy


@dataclass(frozen=True)
class _EncodedRows:
    """Encoded rows, with each one's class index."""

    patterns: Packed
    truth: NDArray[np.unsignedinteger]
    warnings: list[str]


def train_file(
    path: PathLike,
    rule: str | None = None,
    pairs: int | None = None,
    seed: int = 0,
    *,
    label: Column | None = None,
    labels: PathLike | None = None,
    header: bool | None = None,
    encode: str | Iterable[str] = (),
    keep_case: bool = False,
    holdout: int | None = None,
    test: PathLike | None = None,
    test_labels: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> FileFit:
    """Read a labelled table, encode its columns as bits, and train a network on them.

    Parameters
    ----------
    path : path
        A CSV, ARFF, IDX, NPY or NPZ file.
    rule, pairs, seed, progress, **options
        As for `train`. `options` are its other keyword arguments, such as `hidden`.
    label : str or int, optional
        The label's column, by name or by position from 1. By default the last.
    labels : path, optional
        A file of labels, one to a row, for a table that has none.
    header : bool, optional
        Whether the first row names the columns. By default its cells decide.
    encode : str or iterable of str
        Encoders in place of the automatic ones, each as "KIND" or "COLUMN=KIND".
    keep_case : bool
        Whether categories and classes that differ only in case are different.
    holdout : int, optional
        K keeps every K-th row from the encoders and the rule, and scores the network on those.
    test, test_labels : path, optional
        A second file on which to score the network, and its labels if it has none.

    Returns
    -------
    FileFit
        Its network can predict from rows of the same layout.

    Raises
    ------
    InputError
        If a file cannot be read, or an option is wrong.
    """
    if unknown := options.keys() - (signature(train).parameters.keys() - {"x", "y"}):
        raise TypeError(f"train_file() got an unexpected keyword argument {min(unknown)!r}")
    # All that can be checked without the data is checked before it is read.
    resources = Resources.checked(options.get("threads"), progress, options.get("time_limit"))
    setup = Setup.of(options, inputs=1, pairs=pairs, seed=seed)
    rule_options = given_options(options)
    requests = [parse_request(text) for text in ([encode] if isinstance(encode, str) else encode)]
    if holdout is not None:
        name = f"{argument('holdout')} holds out every K-th row, so K"
        check_integer(name, holdout, 2, MAX_ROWS)
    if test_labels is not None and test is None:
        raise InputError(
            f"{argument('test_labels')} are the labels of a test file; give {argument('test')} too"
        )

    report = resources.progress
    source = Source(
        path, label=label, labels=labels, header=header, holdout=holdout, progress=report
    )
    classes, notes = source.labels.classes(keep_case=keep_case)
    encoding, encoding_notes = fit_encoding(source, requests, keep_case=keep_case)
    notes += [*(label_notes(source) if label is None else ()), *encoding_notes]
    setup = replace(setup, inputs=encoding.width, classes=len(classes))
    chosen = choose_rules(rule, setup, **rule_options)

    sets = {"train": _own_rows(source, encoding, classes, held_out=False)}
    if holdout:
        sets["holdout"] = _own_rows(source, encoding, classes, held_out=True)
    # Read now, so that a wrong test file does not cost a whole training run.
    if test is not None:
        sets["test"] = _test_rows(test, test_labels, encoding, classes, header, report)

    truth = sets["train"].truth.astype(np.int16)
    targets = truth if len(classes) > 2 else (2 * truth - 1).astype(np.int8)
    samples = Samples(sets["train"].patterns, targets)
    fit = train_packed(samples, chosen, setup, resources)
    says_nothing = encoding == Encoding([Bit()] * len(encoding.columns))
    network = fit.network.replace(
        classes=classes,
        encoding=None if says_nothing else encoding,
        provenance=fit.network.provenance | ({"holdout": int(holdout)} if holdout else {}),
    )
    warnings = list(source.table.warnings)
    if truth.min() == truth.max():
        warnings.append(
            f"every row has the label {quote(classes[truth[0]])}, but a network is no set or block "
            "list: half or more of all other inputs get that answer too; add rows of another label"
        )
    return FileFit(
        **vars(replace(fit, network=network)),
        reading=source.table.reading,
        label_column=None if source.label is None or labels else source.label + 1,
        notes=tuple(notes),
        warnings=(*warnings, *(line for rows in sets.values() for line in rows.warnings)),
        confusion={
            name: confusion(network, rows.patterns, rows.truth) for name, rows in sets.items()
        },
    )


def _own_rows(
    source: Source, encoding: Encoding, classes: Sequence[ClassName], *, held_out: bool
) -> _EncodedRows:
    encoder = TableEncoder(encoding, source.table, source.columns)
    parts = (bits for block in source.blocks(held_out=held_out) for bits in encoder.encode(block))
    patterns = _packed(parts, source.table.source, lambda _: None)
    truth = source.labels.indices(classes)[source.held_out(0, source.rows) == held_out]
    if held_out:
        return _EncodedRows(patterns, truth, list(encoder.unseen.lines()))
    # In training rows, only a missing value can be unseen: a shared encoder has no bit for it.
    filled = [
        f"{source.table.place(first.row, first.column - 1)}: the value is missing; it counts as "
        f"the median, as do all {encoder.unseen.cells:,} under a fixed threshold"
        for first in encoder.unseen.listed()[:1]
    ]
    return _EncodedRows(patterns, truth, filled)


def _test_rows(
    path: PathLike,
    labels: PathLike | None,
    encoding: Encoding,
    classes: Sequence[ClassName],
    header: bool | None,
    progress: Progress,
) -> _EncodedRows:
    given = None if labels is None else read_label_file(labels)
    with open_for(path, encoding, classes, header) as table:
        dataset = Dataset(table, encoding)
        if given is None and not dataset.labelled:
            raise InputError(
                f"{path}: there are no labels to test against; add their column, "
                f"or give {argument('test_labels')}"
            )
        patterns = _packed(dataset.bits(), table.source, progress)
        truth = dataset.labels(given, len(patterns), classes)
    return _EncodedRows(patterns, truth.indices(classes), dataset.warnings(classes))


def _packed(parts: Iterable[NDArray[np.bool_]], source: str, progress: Progress) -> Packed:
    # One growing buffer, since joining blocks at the end would hold everything twice.
    buffer, rows = bytearray(), 0
    for bits in parts:
        buffer += pack(bits).tobytes()
        rows += len(bits)
        if len(buffer) > MAX_PACKED_BYTES:
            raise InputError(
                f"{source}: more than {8 * MAX_PACKED_BYTES:,} input bits; use fewer rows"
            )
        progress(f"{rows:,} rows of {source}")
    return np.frombuffer(buffer, np.uint64).reshape(rows, -1)
