"""Training a network on a data file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding import Bit, Encoding
from ..errors import InputError, check_integer, quote
from ..files import PathLike
from ..model.bits import pack
from ..model.network import ClassName
from ..progress import Progress
from ..rules import Fit, Samples, Settings, choose_rules, train, train_packed
from ..rules.training import check_resources
from ..tables.applying import TableEncoder
from ..tables.columns import Column
from ..tables.requests import parse_request
from ..tables.table import MAX_ROWS
from ..words import Packed
from .dataset import Dataset, open_for
from .labels import read_label_file
from .scoring import Confusion, confusion
from .source import Source, fit_encoding, label_doubt

MAX_PACKED_BYTES = 1 << 30


@dataclass(frozen=True)
class FileFit(Fit):
    """A `Fit` to a file, whose network has the file's encoding and names its classes.

    Attributes
    ----------
    reading
        How the file was read, in one line.
    label_column
        Which column held the labels, counted from 1. None if they were stored apart.
    notes
        The choices that might surprise, such as skipped columns.
    warnings
        What may be amiss, such as a row taken for a title or a category never seen in training.
    confusion
        How the network does on the rows that it was "train"ed on, and on any "holdout" and "test"
        rows.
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
        """The same for the test file, or without one for the held-out rows."""
        test = self.confusion.get("test")
        return test.accuracy if test else self.holdout_accuracy


@dataclass(frozen=True)
class _Rows:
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
    """Encode a file's rows and train on them. `options` are those of `train`, such as `hidden`.

    Parameters
    ----------
    label
        The label's column, by name or by position from 1. By default the last.
    labels
        A file of labels, one to a row, for a table that has none.
    header
        Whether the first row names the columns. By default its cells decide.
    encode
        Encoders in place of the automatic ones, each as "KIND" or "COLUMN=KIND".
    keep_case
        Whether categories and classes that differ only in case are different.
    holdout
        K keeps every K-th row from the encoders and the rule, and scores the network on those.
    test, test_labels
        A second file on which the network is scored, and its labels if it has none.
    """
    if unknown := options.keys() - {*signature(train).parameters} - {"x", "y"}:
        raise TypeError(f"train_file() got an unexpected keyword argument {min(unknown)!r}")
    # All that can be checked without the data is checked before it is read.
    time_limit, threads = options.pop("time_limit", None), options.pop("threads", None)
    check_resources(time_limit, threads)
    settings = Settings(1, pairs, seed=seed, **options)
    requests = [parse_request(text) for text in ([encode] if isinstance(encode, str) else encode)]
    if holdout is not None:
        check_integer("--holdout K holds out every K-th row, so K", holdout, 2, MAX_ROWS)
    if test_labels is not None and test is None:
        raise InputError("--test-labels are the labels of a test file; give --test too")

    report = progress or (lambda _: None)
    source = Source(
        path, label=label, labels=labels, header=header, holdout=holdout, progress=report
    )
    classes, notes = source.labels.classes(keep_case=keep_case)
    encoding, encoding_notes = fit_encoding(source, requests, keep_case=keep_case)
    notes += [*(label_doubt(source) if label is None else ()), *encoding_notes]
    settings = replace(settings, inputs=encoding.width, classes=len(classes))
    chosen = choose_rules(rule, settings)

    sets = {"train": _own_rows(source, encoding, classes, held_out=False)}
    if holdout:
        sets["holdout"] = _own_rows(source, encoding, classes, held_out=True)
    # Read now, so that a wrong test file does not cost a whole training run.
    if test is not None:
        sets["test"] = _test_rows(test, test_labels, encoding, classes, header, report)

    truth = sets["train"].truth.astype(np.int16)
    targets = truth if len(classes) > 2 else (2 * truth - 1).astype(np.int8)
    samples = Samples(sets["train"].patterns, targets)
    fit = train_packed(samples, chosen, settings, time_limit, progress, threads)
    says_nothing = encoding == Encoding([Bit()] * len(encoding.columns))
    network = fit.network.replace(
        classes=classes,
        encoding=None if says_nothing else encoding,
        provenance=fit.network.provenance | ({"holdout": int(holdout)} if holdout else {}),
    )
    return FileFit(
        **vars(replace(fit, network=network)),
        reading=source.table.reading,
        label_column=None if source.label is None or labels else source.label + 1,
        notes=tuple(notes),
        warnings=(
            *source.table.doubts,
            *_single_label_warning(truth, classes),
            *(line for rows in sets.values() for line in rows.warnings),
        ),
        confusion={
            name: confusion(network, rows.patterns, rows.truth) for name, rows in sets.items()
        },
    )


def _single_label_warning(truth: NDArray[np.int16], classes: Sequence[ClassName]) -> Iterator[str]:
    if truth.min() == truth.max():
        yield (
            f"every row has the label {quote(classes[truth[0]])}, but a network is no set or block "
            "list: half or more of all other inputs get that answer too; add rows of another label"
        )


def _own_rows(
    source: Source, encoding: Encoding, classes: Sequence[ClassName], *, held_out: bool
) -> _Rows:
    encoder = TableEncoder(encoding, source.table, source.columns)
    parts = (bits for block in source.blocks(held_out=held_out) for bits in encoder.encode(block))
    patterns = _packed(parts, source.table.source, lambda _: None)
    truth = source.labels.indices(classes)[source.held_out(0, source.rows) == held_out]
    if held_out:
        return _Rows(patterns, truth, list(encoder.unseen.lines()))
    # Like columns share an encoder with no bit for a missing value, which is all that is unseen.
    filled = [
        f"{source.table.place(first.row, first.column - 1)}: the value is missing; it counts as "
        f"the median, as do all {encoder.unseen.cells:,} under a fixed threshold"
        for first in encoder.unseen.listed()[:1]
    ]
    return _Rows(patterns, truth, filled)


def _test_rows(
    path: PathLike,
    labels: PathLike | None,
    encoding: Encoding,
    classes: Sequence[ClassName],
    header: bool | None,
    progress: Progress,
) -> _Rows:
    given = None if labels is None else read_label_file(labels)
    with open_for(path, encoding, classes, header) as table:
        dataset = Dataset(table, encoding)
        if given is None and not dataset.labelled:
            raise InputError(
                f"{path}: there are no labels to test against; add their column, "
                "or give --test-labels"
            )
        patterns = _packed(dataset.bits(), table.source, progress)
        truth = dataset.all_labels() if given is None else given
    truth.fit_to(len(patterns), table.source, classes)
    return _Rows(patterns, truth.indices(classes), dataset.warnings(classes))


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
