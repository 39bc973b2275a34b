"""Reading Weka's ARFF files, dense and sparse."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ...errors import InputError, naming, quote
from ...words import first_true
from ..cells import GAP, Notation, Places, plain_number
from ..table import Block, Table, check_size, check_sparse, no_data, uneven_row
from .splitting import Dialect, batches
from .streams import Lines, Stream

MAX_DECLARATION_BYTES = 1 << 25
_MISSING = frozenset(["", "?", "NaN"])
_NUMERIC, _TEXT = ("numeric", "real", "integer"), ("string", "date")

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_START = re.compile(r"(?:\s++|%.*+)*+(@relation|@attribute)\s", re.IGNORECASE | re.ASCII)
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\S.*)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"]++|(?<=\w)['"])*+""")
_VALUE = re.compile(rf"""\s*+({_QUOTED}|(?!['"])[^,\t]*+) *+(,|\t\s*+,?|$)""")
_ENTRY = re.compile(rf"""\s*+([0-9]{{1,9}})\s++({_QUOTED}|(?!['"])[^,]++)\s*+(,|$)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_AS_CSV = Dialect(",", "'")


def is_arff(lines: Lines) -> bool:
    return bool(_START.match(lines.head))


def read_arff(stream: Stream, lines: Lines) -> Table:
    source = stream.source
    names: list[str] = []
    # What a sparse row leaves out is 0, which for a nominal attribute means its first value.
    defaults: list[str] = []
    numeric: list[bool] = []
    categories: dict[int, Sequence[str]] = {}
    numbered, size = lines.numbered(), 0
    for number, line in numbered:
        keyword = line.lstrip()[:10].lower()
        if keyword.startswith("@data") and names:
            reading = stream.reading("ARFF", lines.encoding)
            table = Table(source, len(names), names=names, reading=reading, categories=categories)
            return table.with_blocks(_DataLines(table, defaults, numeric).blocks(numbered))
        if keyword and not keyword.startswith(("%", "@relation")):
            with naming(f"{source}, row {number}"):
                name, kind, values = _attribute(_without_comment(line))
            if values:
                categories[len(names)] = values
            names.append(name)
            numeric.append(kind in _NUMERIC)
            defaults.append(values[0] if values else "0" if numeric[-1] else "")
            check_size(source, 0, len(names))
        if (size := size + len(line) + 1) > MAX_DECLARATION_BYTES:
            raise InputError(
                f"{source}: no @data in the first {MAX_DECLARATION_BYTES:,} bytes; "
                "declare fewer attributes"
            )
    raise no_data(source)


def _attribute(line: str) -> tuple[str, str, list[str]]:
    """A declaration's name, type and nominal values."""
    if not (match := _ATTRIBUTE.fullmatch(line)):
        raise InputError(f"{quote(line)} is no declaration; write @attribute NAME TYPE")
    name, kind = _unquoted(match[1]), match[2].split()[0].lower()
    if match[2].startswith("{") and match[2].endswith("}"):
        values = [plain_number(value) or value for value in _values(match[2][1:-1])]
        return name, "nominal", list(dict.fromkeys(filter(None, values)))
    if kind not in _NUMERIC + _TEXT:
        raise InputError(
            f"{quote(name)} has the type {quote(match[2])}; "
            "use numeric, string, date or a list of values in braces"
        )
    return name, kind, []


def _without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match and line[match.end() :].startswith("%") else line).strip()


def _unquoted(text: str) -> str:
    if text.startswith(("'", '"')):
        text = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])
    return text.strip()


def _values(text: str) -> list[str]:
    if not any(special in text for special in "'\"\t"):
        return [value.strip() for value in text.split(",")]
    values: list[str] = []
    position = 0
    while match := _VALUE.match(text, position):
        values.append(_unquoted(match[1]))
        if not match[2]:
            return values
        position = match.end()
    raise InputError(f"value {len(values) + 1} has a stray quotation mark; close or remove it")


class _DataLines:
    """Reads the lines below @data."""

    def __init__(self, table: Table, defaults: list[str], numeric: list[bool]) -> None:
        self._table, self._defaults, self._numeric = table, defaults, np.flatnonzero(numeric)
        self._notation = Notation(table.place, missing=_MISSING)

    def blocks(self, lines: Iterator[tuple[int, str]]) -> Iterator[Block]:
        width, sparse_cells = self._table.width, 0
        texts = ((number, _without_comment(line)) for number, line in lines)
        # Many lines at a time, so that too many sparse rows are found before they fill the memory.
        for numbers, rows in batches((each for each in texts if each[1].strip(", ")), width=0):
            sparse_cells += width * sum(row.startswith("{") for row in rows)
            check_sparse(self._table.source, sparse_cells)
            for batch in batches(zip(numbers, rows, strict=True), width):
                yield self._checked(self._block(*batch))

    def _block(self, numbers: list[int], rows: list[str]) -> Block:
        if not any(row.startswith("{") for row in rows):
            return self._notation.block_of_lines(numbers, list(map(self._dense, numbers, rows)))
        words, places = Places(), np.empty((len(rows), self._table.width), np.int32)
        places[:] = [words[default] for default in self._defaults]
        for cells, number, row in zip(places, numbers, rows, strict=True):
            if row.startswith("{"):
                for column, value in self._entries(number, row).items():
                    cells[column] = words[value]
            else:
                cells[:] = [words[value] for value in self._dense(number, row).split(GAP)]
        return self._notation.block(places, numbers, list(words))

    def _dense(self, number: int, text: str) -> str:
        """Put a `GAP` between the values of a row."""
        source, width = self._table.source, self._table.width
        is_csv = not any(special in text for special in '"\\\t')
        if is_csv and (row := _AS_CSV.simple_row(text, width)):
            return row
        with naming(f"{source}, row {number}"):
            values = _values(text)
        if len(values) > width and values[-1].startswith("{"):
            raise InputError(f"{source}, row {number}: the row has a weight; remove the weights")
        if len(values) < width or any(values[width:]):
            raise uneven_row(source, number, len(values), width)
        return GAP.join(values[:width])

    def _entries(self, number: int, text: str) -> dict[int, str]:
        entries: dict[int, str] = {}
        inner, position = text[1:-1].strip(), 0
        while match := _ENTRY.match(inner, position):
            column = int(match[1])
            braced = "}" in match[2] and match[2][0] not in "'\""
            if column >= self._table.width or column in entries or braced:
                break
            entries[column], position = _unquoted(match[2]), match.end()
        if position < len(inner) or not text.endswith("}"):
            raise InputError(
                f"{self._table.source}, row {number}: cannot read {quote(inner[position:])}; write "
                f"{{INDEX VALUE, ...}} with each index once, from 0 to {self._table.width - 1}, "
                "and no weight"
            )
        return entries

    def _checked(self, block: Block) -> Block:
        """Pass on a block, unless a numeric attribute holds a word."""
        if block.codes is not None:
            is_word = np.array([*map(bool, block.texts), False])
            if (wrong := is_word[block.codes[:, self._numeric]]).any():
                row, index = first_true(wrong)
                column = int(self._numeric[index])
                raise InputError(
                    f"{self._table.place(block.rows[row], column)}: "
                    f"{quote(block.value(row, column))} is not a number; write one, or ? if it "
                    "is missing"
                )
        return block
