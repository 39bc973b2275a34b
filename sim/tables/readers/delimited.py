"""Reading CSV, TSV and other delimited text, a block at a time."""

import dataclasses
import re
from collections.abc import Iterator

from ...errors import InputError, argument, quote
from ..cells import Notation
from ..table import BLOCK_CELLS, Block, Hints, Table, uneven_row, with_rows
from .layout import Layout, find_layout
from .splitting import RegularReader, Row
from .streams import Lines, Stream, split_lines

_LONGEST_RUN = 1 << 23


def read_delimited(stream: Stream, lines: Lines, hints: Hints) -> Table:
    layout = find_layout(stream.source, split_lines(lines.head), hints)
    form = "TSV" if layout.dialect.separator == "\t" else "CSV"
    table = Table(
        stream.source,
        layout.width,
        iter(()),
        layout.names,
        reading=stream.reading(form, lines.encoding, *layout.details()),
        has_index=layout.has_index,
        warnings=layout.warnings,
    )
    blocks = _blocks(table, lines, layout, is_answered=bool(hints.columns))
    return dataclasses.replace(table, blocks=with_rows(table, blocks))


def _blocks(table: Table, lines: Lines, layout: Layout, *, is_answered: bool) -> Iterator[Block]:
    notation = Notation(table.place, layout.mark, grouped=layout.grouped)
    regular = RegularReader(layout.dialect, notation, layout.width, layout.margin)
    plain = _PlainReader(table, layout, notation)
    cell_bytes = len(lines.head) // (lines.head.count("\n") * (layout.width + 4)) + 1
    size = min(BLOCK_CELLS * cell_bytes, _LONGEST_RUN)
    empty, last = None, 0
    for first, run in lines.runs(layout.first_line, size, layout.dialect.separator):
        first, run = plain.resumed(first, run)
        if layout.width == 1 and '""' in run:
            # This is how pandas tells a missing value from a blank line.
            run = re.sub(r'(?m)^""$', "?", run)
        if is_answered and empty is None:
            empty = _empty_row(first, run, layout)
        if block := regular.block(first, run) or plain.block(first, run):
            _check_no_header(table, block)
            last = block.rows[-1]
            yield block
    plain.finish()
    # After a skipped row, the answers no longer line up with the file's rows.
    if empty is not None and empty < last:
        layout.warnings.append(
            f"{table.source}, row {empty}: a row of empty cells is skipped, so has no answer; "
            "write ? in one of them if it is a sample"
        )


def _empty_row(first: int, run: str, layout: Layout) -> int | None:
    """Find the first row of bare separators: pandas saves a sample of missing values so."""
    if layout.width == 1 or layout.dialect.separator == " ":
        return None
    separators = layout.dialect.separator * (layout.width - 1)
    start = ("\n" + run).find(f"\n{separators}\n")
    return None if start < 0 else first + run.count("\n", 0, start)


def _check_no_header(table: Table, block: Block) -> None:
    """Refuse a repeated header, which among columns of text would pass for a sample."""
    names = table.names or ()
    if len(names) < 2 or block.codes is None or names[-1] not in block.texts:
        return
    codes = {text: code for code, text in enumerate(block.texts)}
    same = (block.codes == [codes.get(name, len(codes)) for name in names]).all(axis=1)
    if same.any():
        raise InputError(
            f"{table.source}, row {block.rows[int(same.argmax())]}: the header is repeated; "
            f"remove this row, or give {argument('header', False)} if both are data"
        )


class _PlainReader:
    """Reads the runs that `RegularReader` gives up on, row by row, and explains any fault."""

    def __init__(self, table: Table, layout: Layout, notation: Notation) -> None:
        self._table, self._dialect, self._notation = table, layout.dialect, notation
        self._start, self._end = layout.margin, layout.margin + layout.width
        # The row whose quotes were still open at the end of a run, and its lines so far.
        self._open: tuple[Row, str] | None = None

    def resumed(self, first: int, run: str) -> tuple[int, str]:
        """Put before a run the start of any row that the previous run left open."""
        if self._open is None:
            return first, run
        (row, start), self._open = self._open, None
        return row.line, start + "\n" * (first - row.last_line - 1) + run

    def finish(self) -> None:
        if self._open:
            raise self._stray_quote(self._open[0])

    def block(self, first: int, run: str) -> Block | None:
        numbers: list[int] = []
        cells: list[str] = []
        for row in self._dialect.rows(self._table.source, split_lines(run), first):
            if row.last_line > row.line or "\n" in row.cells[-1]:
                if self._hides_rows(row):
                    raise self._stray_quote(row)
                if sum(cell.count("\n") for cell in row.cells) > row.last_line - row.line:
                    self._open = row, run.split("\n", row.line - first)[-1]
                    break
            if self._is_data(row):
                numbers.append(row.line)
                cells += row.cells[self._start : self._end]
        return self._notation.block_of_cells(cells, numbers) if numbers else None

    def _hides_rows(self, row: Row) -> bool:
        """Whether a row's first line and another would each be a whole row without the quotes."""
        separator = self._dialect.separator
        first, *rest = separator.join(row.cells).split("\n")
        most = max((line.count(separator) for line in rest), default=-1)
        return min(first.count(separator), most) >= self._end - 1

    def _stray_quote(self, row: Row) -> InputError:
        column = next(index for index, cell in enumerate(row.cells) if "\n" in cell)
        column = min(max(column, self._start), self._end - 1) - self._start
        return InputError(
            f"{self._table.place(row.line, column)}: "
            "the cell runs over several lines; look for a stray quotation mark"
        )

    def _is_data(self, row: Row) -> bool:
        """Return True for data and False for a comment, and refuse any other row."""
        source, width, cells = self._table.source, self._table.width, row.cells
        if len(cells) < self._end:
            if cells[0].startswith("# ") or (len(cells) == 1 and cells[0].startswith("#")):
                return False
            if row.last_line > row.line:
                raise self._stray_quote(row)
            raise uneven_row(source, row.line, max(len(cells) - self._start, 0), width)
        for column in (*range(self._start), *range(self._end, len(cells))):
            if cells[column].strip():
                raise InputError(
                    f"{source}, row {row.line}, column {column + 1}: {quote(cells[column])} "
                    f"lies outside the table's {width} columns; give every row the same columns"
                )
        return True
