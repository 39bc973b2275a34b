"""A training file: its labels, and its rows for as many passes as choosing encoders takes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..encoding.blocks import Mask, some_rows
from ..errors import InputError
from ..files import PathLike
from .columns import Column, find_label
from .labels import Labels, read_label_file, read_labels
from .readers.formats import open_table
from .table import Block

# A larger file is read again for each pass.
MAX_KEPT_BYTES = 1 << 28


class Source:
    """Reads the file once, for its labels. `table` then still describes it, but has no rows left.

    With `holdout` K, the rows K, 2K, 3K and so on are held out.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        label: Column | None,
        labels: PathLike | None,
        header: bool | None,
        holdout: int | None,
        progress: Callable[[str], None],
    ) -> None:
        if header is None and isinstance(label, str) and any(map(str.isalpha, label)):
            header = True  # Only a header can give the label a name.
        self._path, self._header, self._holdout, self._progress = path, header, holdout, progress
        self._kept: list[Block] | None = []
        self._kept_bytes = self.rows = 0
        given = None if labels is None else read_label_file(labels)
        with open_table(path, header=header) as table:
            self.table = table
            separate = label is None and (given is not None or table.labels is not None)
            self.label = None if separate else find_label(table, -1 if label is None else label)
            self.columns = [index for index in range(table.width) if index != self.label]
            if not self.columns:
                raise InputError(
                    f"{table.source}: there is only one column; give the inputs and then a label, "
                    "parted by commas, semicolons, tabs or spaces"
                )
            own = None if self.label is None or given is not None else Labels(table, self.label)
            for block in table.blocks:
                if own is not None:
                    own.add(block)
                self._keep(block)
                self.rows += len(block.rows)
                progress(f"reading, {self.rows:,} rows")
            if given is not None:
                given.fit_to(self.rows, table.source, ())
            self.labels = given or own or read_labels(table)
        if holdout and holdout > self.rows:
            raise InputError(
                f"{table.source}: --holdout {holdout} holds out none of {self.rows:,} rows; "
                "give a smaller number"
            )

    def held_out(self, start: int, count: int) -> Mask:
        """Which of `count` rows are held out, after `start` others."""
        if not self._holdout:
            return np.zeros(count, np.bool_)
        return np.asarray(np.arange(start + 1, start + count + 1) % self._holdout == 0)

    def blocks(self, *, held_out: bool = False) -> Iterator[Block]:
        """The training rows, or the others."""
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
            yield from table.blocks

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
