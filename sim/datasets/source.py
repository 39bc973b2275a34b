"""Reading a training file, as often as it takes, and fitting an encoding to it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from ..encoding import Encoding
from ..errors import InputError, argument, naming, quote
from ..files import PathLike
from ..limits import MAX_INPUTS
from ..progress import Progress
from ..tables.choosing import Chooser, EncoderRequest
from ..tables.columns import Column, find_column, find_label, named_labels
from ..tables.labels import Labels, read_label_file, read_labels
from ..tables.readers import open_table
from ..tables.table import Block, Mask, Spellings, Table, some_rows

# The cells of a smaller file are kept in memory. A larger file is read again for each pass.
MAX_KEPT_BYTES = 1 << 28
_MOST_NAMED = 5

LabelUse = Literal["read", "skipped", "absent"]

_ADD_A_LABEL = "give the inputs and then a label, parted by commas, semicolons, tabs or spaces"


class Source:
    """A training file. It is read once at the start, and `blocks` then gives its rows again.

    Parameters
    ----------
    holdout
        With K, the rows K, 2K, 3K and so on are held out.
    most_rows
        Rows after this many are ignored.
    label_use
        Whether the labels are "read", "skipped" whatever they hold, or "absent", so that every
        column is an input.

    Attributes
    ----------
    table
        Describes the file, but has no rows left to read.
    label, columns
        The indices of the label's column, if any, and of the others.
    label_copy
        A first or last column that seems to repeat the file of `labels`.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        label: Column | None,
        header: bool | None,
        progress: Progress,
        labels: PathLike | None = None,
        holdout: int | None = None,
        most_rows: int | None = None,
        label_use: LabelUse = "read",
    ) -> None:
        if header is None and isinstance(label, str) and any(map(str.isalpha, label)):
            header = True  # Only a header can give the label a name.
        self._path, self._header, self._holdout, self._progress = path, header, holdout, progress
        self._most_rows = most_rows
        self._labels: Labels | None = None
        self.label_copy: int | None = None
        self._kept: list[Block] | None = []
        self._kept_bytes = self.rows = 0
        given = None if labels is None else read_label_file(labels)
        with open_table(path, header=header) as table:
            self.table = table
            is_apart = given is not None or table.labels is not None or label_use == "absent"
            has_column = label is not None or not is_apart
            self.label = find_label(table, -1 if label is None else label) if has_column else None
            self.columns = [index for index in range(table.width) if index != self.label]
            if not self.columns:
                no_label = argument("labelled", False, flag="--no-label")
                remedy = (
                    _ADD_A_LABEL if label_use == "read" else f"give {no_label} if it is an input"
                )
                raise InputError(f"{table.source}: there is only one column; {remedy}")
            own = None
            if label_use == "read" and self.label is not None and given is None:
                own = Labels(table, self.label)
            ends: dict[int, Spellings] = {}
            for block in self._first_rows(table):
                if own is not None:
                    own.add(block)
                if given is not None and not ends:
                    ends = {each: block.spellings(each) for each in (0, table.width - 1)}
                self._keep(block)
                self.rows += len(block.rows)
                progress(f"reading, {self.rows:,} rows")
            if given is not None:
                given.fit_to(self.rows, table.source, ())
                self.label_copy = next((c for c in ends if given.begin_with(ends[c])), None)
            if label_use == "read":
                self._labels = given or own or read_labels(table)
        if holdout and holdout > self.rows:
            raise InputError(
                f"{table.source}: {argument('holdout', holdout)} holds out none of "
                f"{self.rows:,} rows; give a smaller number"
            )

    @property
    def labels(self) -> Labels:
        assert self._labels is not None, "the labels were not read"
        return self._labels

    def held_out(self, start: int, count: int) -> Mask:
        """Which of the `count` rows from index `start` are held out."""
        if not self._holdout:
            return np.zeros(count, np.bool_)
        return np.asarray(np.arange(start + 1, start + count + 1) % self._holdout == 0)

    def blocks(self, *, held_out: bool = False) -> Iterator[Block]:
        """Yield the training rows, or the rows that are held out."""
        start = 0
        for block in self._read_again() if self._kept is None else self._kept:
            wanted = self.held_out(start, len(block.rows)) == held_out
            start += len(wanted)
            if wanted.any():
                yield block if wanted.all() else some_rows(block, wanted)
            self._progress(f"encoding, {start:,} of {self.rows:,} rows")
        if start != self.rows:
            raise InputError(f"{self.table.source}: the file changed while it was read; try again")

    def _read_again(self) -> Iterator[Block]:
        with open_table(self._path, header=self._header) as table:
            yield from self._first_rows(table)

    def _first_rows(self, table: Table) -> Iterator[Block]:
        left = self._most_rows
        for block in table.blocks:
            if left is not None:
                if len(block.rows) >= left:
                    yield some_rows(block, slice(left))
                    return
                left -= len(block.rows)
            yield block

    def _keep(self, block: Block) -> None:
        if self._kept is None:
            return
        block = _compact(block)
        self._kept.append(block)
        self._kept_bytes += block.values.nbytes + sum(64 + len(text) for text in block.texts)
        self._kept_bytes += 0 if block.codes is None else block.codes.nbytes
        if self._kept_bytes > MAX_KEPT_BYTES:
            if not Path(self._path).is_file():
                raise InputError(
                    f"{self.table.source}: too large to train from a pipe; save it to a file"
                )
            self._kept = None


def _compact(block: Block) -> Block:
    """A copy, in a narrower type if that loses nothing."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.int8, np.uint8, np.float32, block.values.dtype):
            values = block.values.astype(dtype)
            if np.array_equal(values, block.values, equal_nan=True):
                break
    codes = None if block.codes is None else block.codes.copy()
    return replace(block, values=values, codes=codes, written=None)


def fit_encoding(
    source: Source, requests: Iterable[EncoderRequest], *, keep_case: bool
) -> tuple[Encoding, list[str]]:
    """The encoding of the training rows, and notes on the choices that might surprise."""
    table, label = source.table, source.label
    by_column = {_requested_column(source, request): request for request in requests}
    chooser = Chooser(table, source.blocks, source.columns, by_column, keep_case=keep_case)
    encoding = Encoding(
        chooser.encoders,
        [table.names[index] for index in source.columns] if table.names else None,
        label_column=None if label is None or label == table.width - 1 else label + 1,
        label_name=table.names[label] if table.names and label is not None else None,
    )
    if not encoding.width:
        reasons = "; ".join(chooser.skipped) or f"skipped by {argument('encode')}"
        raise InputError(
            f"{table.source}: no column is left to learn from ({reasons}); "
            f"add rows that differ, or choose encoders with {argument('encode')}"
        )
    if encoding.width > MAX_INPUTS:
        raise InputError(
            f"{table.source}: the encoders give {encoding.width:,} bits, but a network takes at "
            f"most {MAX_INPUTS:,}; choose smaller ones with {argument('encode')}"
        )
    return encoding, list(_notes(table, chooser))


def label_notes(source: Source) -> Iterator[str]:
    """A note if a column that seems to be the label is taken for an input."""
    if (copy := source.label_copy) is not None:
        yield (
            f"The labels are also an input, in {source.table.column(copy)}; "
            f"give {argument('label', copy + 1)} to leave it out"
        )
    found = named_labels(source.table)
    if found and source.label not in (None, *found):
        advice = argument("label", found[0] + 1)
        yield f"If the label is {source.table.column(found[0])}, give {advice}"


def _requested_column(source: Source, request: EncoderRequest) -> int | None:
    if request.column is None:
        return None
    with naming(argument("encode")):
        column = find_column(source.table, request.column)
        if column == source.label:
            raise InputError(f"{source.table.column(column)} is the label; name an input's column")
    return column


def _notes(table: Table, chooser: Chooser) -> Iterator[str]:
    for reason, columns in chooser.skipped.items():
        named = ", ".join(map(table.column, columns[:_MOST_NAMED]))
        more = f" and {len(columns) - _MOST_NAMED:,} more" if columns[_MOST_NAMED:] else ""
        yield f"Skipped as {reason}: {named}{more}"
    for column in chooser.counters[:_MOST_NAMED]:
        advice = argument("encode", f"{column + 1}=skip")
        yield f"If {table.column(column)} only numbers the rows, give {advice}"
    if chooser.merges:
        column, (first, second) = next(iter(chooser.merges.items()))
        yield (
            f"Spellings such as {quote(first)} and {quote(second)} in {table.column(column)} "
            f"are one category; {argument('keep_case', True)} tells cases apart"
        )
