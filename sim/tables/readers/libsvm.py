"""Reading LIBSVM's text: a label and then INDEX:VALUE for each feature that is not 0."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, quote
from ..cells import Notation
from ..table import BLOCK_CELLS, Block, Hints, Spellings, Table, check_size, check_sparse, no_data
from .splitting import batches
from .streams import Lines, Stream

# The width is known only after the last row, so the values are kept in memory.
MAX_VALUES = 1 << 26
_JUDGED_LINES = 100

_NAME = re.compile(r"feature ([0-9]{1,7})")
_LABELS = re.compile(r"[^,]*|[0-9,]*")
_PAIR = r"[0-9]{1,9}+:[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:e[-+]?+[0-9]++)?+|inf|nan)(?!\S)"
_ROW = re.compile(
    rf"(?P<label>[^\s:;|]++(?!\S))?+\s*+(?:qid:[0-9]++(?!\S)\s*+)?+(?P<pairs>(?:{_PAIR}\s*+)*+)",
    re.IGNORECASE | re.ASCII,
)


class _Rows(NamedTuple):
    """Some rows. Those from `i` to `j` have the entries from `starts[i]` to `starts[j]`."""

    numbers: list[int]
    labels: list[str]
    starts: NDArray[np.intp]
    indices: NDArray[np.int32]
    values: NDArray[np.float64]


def is_libsvm(lines: Lines) -> bool:
    """Whether most of the first rows that are more than a label have this form."""
    texts = map(_without_comment, lines.head.split("\n"))
    rows = [row for row in texts if len(row.split(maxsplit=1)) > 1][:_JUDGED_LINES]
    return 2 * sum(map(_is_row, rows)) > len(rows)


def _is_row(text: str) -> bool:
    """A CSV row that ends in a time, as a,2024-05-01 12:30 does, is no label and feature."""
    row = _ROW.fullmatch(text)
    return bool(row and row["pairs"] and _LABELS.fullmatch(row["label"] or ""))


def read_libsvm(stream: Stream, lines: Lines, hints: Hints) -> Table:
    """The label is the first column. The others are named by their indices.

    So the names tell a later file whether its indices start at 0, even if it has no index 0.
    """
    source, parts, rows, stored = stream.source, [], 0, 0
    first, last = int(_name(0) not in hints.known), 0
    texts = ((number, _without_comment(line)) for number, line in lines.numbered(separator=""))
    for batch in batches((each for each in texts if each[1]), width=0):
        parts.append(part := _parsed(source, *batch))
        first, last = int(part.indices.min(initial=first)), int(part.indices.max(initial=last))
        rows, stored = rows + len(part.numbers), stored + len(part.values)
        check_size(source, rows, last + 2 - first)
        check_sparse(source, rows * last)
        if stored > MAX_VALUES:
            raise InputError(f"{source}: more than {MAX_VALUES:,} values; split the file")
    if not parts:
        raise no_data(source)
    warnings = []
    if first and last < hints.columns and _name(1) not in hints.known:
        warnings.append(
            f"{source}: the indices are taken to start at 1; if they start at 0, add 0:0 to a row"
        )
    # A network may know more features than these rows happen to use.
    known = [int(match[1]) for name in hints.known if (match := _NAME.fullmatch(name))]
    last = max(last, *known or [first + hints.columns - 1])
    names = ["label", *map(_name, range(first, last + 1))]
    reading = stream.reading("LIBSVM", f"indices from {first} to {last:,}")
    table = Table(source, len(names), names=names, reading=reading, warnings=warnings, label=0)
    return table.with_blocks(block for part in parts for block in _blocks(table, part, first))


def _name(index: int) -> str:
    return f"feature {index}"


def _without_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _parsed(source: str, numbers: list[int], texts: list[str]) -> _Rows:
    labels, pairs = [], []
    for number, text in zip(numbers, texts, strict=True):
        row = _ROW.match(text)
        assert row, "every part of a row is optional"
        if rest := text[row.end() :]:
            raise InputError(
                f"{source}, row {number}: cannot read {quote(rest.split()[0])}; in a LIBSVM file, "
                "write a label and then INDEX:NUMBER for each feature"
            )
        labels.append(row["label"] or "")
        if "," in labels[-1]:
            raise InputError(f"{source}, row {number}: there are several labels; give a row one")
        pairs.append(row["pairs"])
    counts = [each.count(":") for each in pairs]
    entries = np.fromstring(" ".join(pairs).replace(":", " ").strip(), sep=" ")
    indices = entries[::2].astype(np.int32)
    places = np.sort(np.repeat(np.arange(len(counts)) << 32, counts) + indices)
    if (twice := places[1:][places[1:] == places[:-1]]).size:
        place, index = divmod(int(twice[0]), 1 << 32)
        raise InputError(f"{source}, row {numbers[place]}: the index {index} is repeated; keep one")
    return _Rows(numbers, labels, np.cumsum([0, *counts]), indices, entries[1::2].copy())


def _blocks(table: Table, part: _Rows, first: int) -> Iterator[Block]:
    step = max(1, BLOCK_CELLS // table.width)
    for start in range(0, len(part.numbers), step):
        rows, starts = slice(start, start + step), part.starts[start : start + step + 1]
        values, entries = np.zeros((len(starts) - 1, table.width)), slice(starts[0], starts[-1])
        owners = np.repeat(np.arange(len(values)), np.diff(starts))
        values[owners, part.indices[entries] + 1 - first] = part.values[entries]
        labels = Notation(table.place).block_of_lines(part.numbers[rows], part.labels[rows])
        yield _with_labels(labels, values)


def _with_labels(labels: Block, values: NDArray[np.float64]) -> Block:
    """Make a block of `values`, with the labels in place of its first column."""
    values[:, :1], codes = labels.values, None
    if labels.codes is not None:
        codes = np.pad(labels.codes, [(0, 0), (0, values.shape[1] - 1)], constant_values=-1)

    def written(column: int) -> Spellings:
        return (Block(values, labels.rows) if column else labels).spellings(column)

    return replace(labels, values=values, codes=codes, written=written)
