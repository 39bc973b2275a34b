"""CSV and its relatives as people save them, read a block at a time."""

import dataclasses
from collections.abc import Iterator

from ...errors import InputError, quote
from ..cells import Notation
from ..table import BLOCK_CELLS, Block, Hints, Table, uneven_row, with_rows
from .layout import Layout, find_layout
from .lines import Lines, decode_lines
from .scanning import Scanner
from .streams import Stream

_LONGEST_RUN = 1 << 23


def read_delimited(stream: Stream, lines: Lines, hints: Hints) -> Table:
    layout = find_layout(stream.source, decode_lines(lines.head), hints)
    form = "TSV" if layout.dialect.separator == "\t" else "CSV"
    table = Table(
        stream.source,
        layout.width,
        iter(()),
        layout.names,
        reading=stream.reading(form, lines.encoding, *layout.details()),
        has_index=layout.has_index,
    )
    return dataclasses.replace(table, blocks=with_rows(table, _blocks(table, lines, layout)))


def _blocks(table: Table, lines: Lines, layout: Layout) -> Iterator[Block]:
    notation = Notation(table.place, layout.mark)
    scanner = Scanner(layout.dialect, notation, layout.width, layout.margin)
    cell_bytes = len(lines.head) // (lines.head.count(b"\n") * (layout.width + 4)) + 1
    size = min(BLOCK_CELLS * cell_bytes, _LONGEST_RUN)
    for first, run in lines.runs(layout.first_line, size, layout.dialect.separator):
        if block := scanner.block(first, run) or _plain_block(table, layout, notation, first, run):
            yield block


def _plain_block(
    table: Table, layout: Layout, notation: Notation, first: int, run: bytes
) -> Block | None:
    """Read any lines with the csv module, and explain whatever is wrong with them."""
    numbers: list[int] = []
    cells: list[str] = []
    start, end = layout.margin, layout.margin + layout.width
    for line, last_line, row in layout.dialect.rows(table.source, decode_lines(run), first):
        # An unclosed quote swallows the rows below it, which would go missing unnoticed.
        if last_line > line or "\n" in row[-1]:
            column = next(index for index, cell in enumerate(row) if "\n" in cell)
            raise InputError(
                f"{table.place(line, min(max(column, start), end - 1) - start)}: "
                "the cell runs over several lines; look for a stray quotation mark"
            )
        if len(row) < end:
            if row[0].startswith("# ") or (len(row) == 1 and row[0].startswith("#")):
                continue
            raise uneven_row(table.source, line, max(len(row) - start, 0), layout.width)
        if start or len(row) > end:
            for column in (*range(start), *range(end, len(row))):
                if row[column].strip():
                    raise InputError(
                        f"{table.source}, row {line}, column {column + 1}: {quote(row[column])} "
                        f"lies outside the table's {layout.width} columns; "
                        "give every row the same columns"
                    )
        numbers.append(line)
        cells += row[start:end]
    return notation.block_of_cells(cells, numbers) if numbers else None
