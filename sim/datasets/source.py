"""Reading a training file, as often as it takes, and fitting an encoding to it."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..encoding import Encoding
from ..errors import InputError, argument, counted, naming, quote
from ..files import PathLike
from ..limits import MAX_INPUTS
from ..progress import Progress
from ..tables.choosing import Chooser, EncoderRequest
from ..tables.columns import (
    Column,
    find_column,
    find_label,
    match_columns,
    named_labels,
    open_for,
    without_one_hot,
)
from ..tables.labels import Labels, OneHotLabels, one_hot_group, read_label_file, read_labels
from ..tables.readers import open_table
from ..tables.table import Block, Mask, Spellings, Table, some_rows

# The cells of a smaller file are kept in memory. A larger file is read again for each pass.
MAX_KEPT_BYTES = 1 << 28
_MOST_NAMED = 5

LabelUse = Literal["read", "skipped", "absent"]

_ADD_A_LABEL = "give the inputs and then a label, parted by commas, semicolons, tabs or spaces"


class Source:
    """A training table. It is read once at the start, and `blocks` then gives its rows again.

    Parameters
    ----------
    data
        A file, or rows that were given in Python.
    one_hot
        The number of columns that hold the labels, if they are one-hot.
    frozen
        An encoding whose columns the table must have. Without it, all but the labels are inputs.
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
        The indices of the label's column, if it has one, and of the inputs' columns.
    label_copy
        A first or last column that seems to repeat the file of `labels`.
    warnings
        Doubts about the layout.
    """

    def __init__(
        self,
        data: PathLike | Table,
        *,
        progress: Progress,
        label: Column | None = None,
        header: bool | None = None,
        labels: PathLike | None = None,
        one_hot: int | None = None,
        frozen: Encoding | None = None,
        most_rows: int | None = None,
        label_use: LabelUse = "read",
    ) -> None:
        if header is None and isinstance(label, str) and any(map(str.isalpha, label)):
            header = True  # Only a header can give the label a name.
        self._data, self._header, self._progress = data, header, progress
        self._most_rows, self.frozen = most_rows, frozen
        self._labels: Labels | None = None
        self.label_copy: int | None = None
        self._kept: list[Block] | None = []
        self._kept_bytes = self.rows = 0
        given = None if labels is None else read_label_file(labels, one_hot=bool(one_hot))
        with self._open() as table:
            self.table = inputs = table
            own: Labels | None = None
            if one_hot and given is None and not table.labels:
                inputs, own = without_one_hot(table, one_hot), OneHotLabels(table, one_hot)
            is_apart = given is not None or inputs.labels is not None or label_use == "absent"
            doubts = self._find_columns(inputs, label, is_apart=is_apart)
            if not self.columns:
                no_label = argument("labelled", False, flag="--no-label")
                remedy = (
                    _ADD_A_LABEL if label_use == "read" else f"give {no_label} if it is an input"
                )
                raise InputError(f"{table.source}: there is only one column; {remedy}")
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
        if one_hot and self.labels.width != one_hot:
            columns = counted(self.labels.width, "column")
            raise InputError(
                f"{labels or table.source}: the labels have {columns}; "
                f"correct {argument('labels_one_hot', one_hot)}, or leave it out"
            )
        self.warnings = [*table.warnings, *doubts]

    def _open(self) -> AbstractContextManager[Table]:
        if isinstance(self._data, Table):
            return nullcontext(self._data)
        if self.frozen:
            return open_for(self._data, self.frozen, (), self._header, to_test=False)
        return open_table(self._data, header=self._header)

    def _find_columns(self, table: Table, label: Column | None, *, is_apart: bool) -> Iterable[str]:
        """Set `label` and `columns`, and return any doubts about them."""
        if self.frozen is None:
            self.label = table.label if label is None else find_label(table, label)
            if self.label is None and not is_apart:
                self.label = table.width - 1
            self.columns = [index for index in range(table.width) if index != self.label]
            return ()
        matching = match_columns(table, self.frozen, label)
        self.label, self.columns = matching.label, matching.columns
        if self.label is None and not is_apart:
            raise InputError(
                f"{table.source}: no column is known to hold the labels, beside those that "
                f"{argument('encoding')} takes; give {argument('label')}, {argument('labels')} or "
                + argument("labels_one_hot")
            )
        if label is not None and self.label is not None:  # The labels may have moved.
            place = _label_place(table, self.label)
            if table.names and self.frozen.names:
                del place["label_column"]
            self.frozen = replace(self.frozen, **place)
        return matching.warnings

    @property
    def labels(self) -> Labels:
        assert self._labels is not None, "the labels were not read"
        return self._labels

    def blocks(self, rows: Mask | None = None) -> Iterator[Block]:
        """Yield the rows for which the mask is true, or all."""
        start = 0
        for block in self._read_again() if self._kept is None else self._kept:
            part, start = slice(start, start + len(block.rows)), start + len(block.rows)
            if start > self.rows:
                break
            if rows is None or rows[part].all():
                yield block
            elif rows[part].any():
                yield some_rows(block, rows[part])
            self._progress(f"encoding, {start:,} of {self.rows:,} rows")
        if start != self.rows:
            raise InputError(f"{self.table.source}: the file changed while it was read; try again")

    def _read_again(self) -> Iterator[Block]:
        with self._open() as table:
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
        if self._kept_bytes > MAX_KEPT_BYTES and not isinstance(self._data, Table):
            if not Path(self._data).is_file():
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
    source: Source,
    requests: Iterable[EncoderRequest],
    rows: Mask | None = None,
    *,
    keep_case: bool,
    as_image: bool = False,
) -> tuple[Encoding, list[str]]:
    """The encoding that suits these rows, and notes on the choices that might surprise.

    `as_image` gives all columns the same encoder, as a convolution needs.
    """
    table, label = source.table, source.label
    by_column = {_requested_column(source, request): request for request in requests}
    blocks = partial(source.blocks, rows)
    chooser = Chooser(
        table, blocks, source.columns, by_column, keep_case=keep_case, as_image=as_image
    )
    encoding = Encoding(
        chooser.encoders,
        [table.names[index] for index in source.columns] if table.names else None,
        **({} if label is None else _label_place(table, label)),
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


def _label_place(table: Table, label: int) -> dict[str, Any]:
    """The arguments with which an `Encoding` records the label's column."""
    return {
        "label_column": None if label == table.width - 1 else label + 1,
        "label_name": table.names[label] if table.names else None,
    }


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


def one_hot_warnings(source: Source, encoding: Encoding) -> Iterator[str]:
    """A warning if inputs give the label away, because they and it are the bits of one class."""
    if source.label is None:
        return
    table, pairs = source.table, zip(source.columns, encoding.columns, strict=True)
    used = [column for column, encoder in pairs if encoder.width]
    if group := one_hot_group(source.blocks(), source.label, used):
        advice = f"give {argument('labels_one_hot', len(group))}"
        if group[0] != table.width - len(group):
            advice = f"move them to the end and {advice}"
        others = _listed(table, [column for column in group if column != source.label])
        yield (
            f"{table.source}: the label, {table.column(source.label)}, is one-hot together with "
            f"{others}, so the inputs give it away; if these columns are the class, {advice}"
        )


def _listed(table: Table, columns: list[int]) -> str:
    more = f" and {len(columns) - _MOST_NAMED:,} more" if columns[_MOST_NAMED:] else ""
    return ", ".join(map(table.column, columns[:_MOST_NAMED])) + more


def _requested_column(source: Source, request: EncoderRequest) -> int | None:
    if request.column is None:
        return None
    with naming(argument("encode")):
        column = find_column(source.table, request.column)
        if column not in source.columns:
            raise InputError(f"{source.table.column(column)} is the label; name an input's column")
    return column


def _notes(table: Table, chooser: Chooser) -> Iterator[str]:
    for reason, columns in chooser.skipped.items():
        yield f"Skipped as {reason}: {_listed(table, columns)}"
    for column in chooser.counters[:_MOST_NAMED]:
        advice = argument("encode", f"{column + 1}=skip")
        yield f"If {table.column(column)} only numbers the rows, give {advice}"
    for column, example in list(chooser.measures.items())[:_MOST_NAMED]:
        yield (
            f"Cells such as {quote(example)} in {table.column(column)} are categories; "
            "leave out the unit to have them compared as numbers"
        )
    if chooser.outweighed:
        narrow, wide = map(table.column, chooser.outweighed)
        yield (
            f"Whole numbers keep their values, so {narrow} counts for little beside {wide}; "
            "scale them alike, or choose fewer bits than they need"
        )
    if chooser.merges:
        column, (first, second) = next(iter(chooser.merges.items()))
        yield (
            f"Spellings such as {quote(first)} and {quote(second)} in {table.column(column)} "
            f"are one category; {argument('keep_case', True)} tells cases apart"
        )
