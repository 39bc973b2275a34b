"""Reading CSV, TSV and other delimited text, a block at a time."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from ...errors import InputError, argument, quote
from ..cells import GAP, Notation
from ..table import Block, Hints, Table, uneven_row
from .layout import Layout, find_layout
from .splitting import Row, batches
from .streams import Lines, Stream

_FILLED = re.compile(rf"[^\s{GAP}]")


def read_delimited(
    stream: Stream, lines: Lines, hints: Hints, sheet: str = "", warnings: Sequence[str] = ()
) -> Table:
    """If the lines were made from a workbook, `sheet` describes it, and may come with warnings."""
    layout = find_layout(stream.source, list(io.StringIO(lines.head)), hints, is_sheet=bool(sheet))
    layout.warnings.extend(warnings)
    form = "TSV" if layout.dialect.separator == "\t" else "CSV"
    described = [sheet] if sheet else [form, lines.encoding, *layout.spelling()]
    table = Table(
        stream.source,
        layout.width,
        names=layout.names,
        reading=stream.reading(*described, *layout.details()),
        has_index=layout.has_index,
        warnings=layout.warnings,
    )
    notation = Notation(table.place, layout.mark, grouped=layout.grouped)
    rows = _data_rows(table, lines, layout, is_answered=bool(hints.columns))
    blocks = (notation.block_of_lines(*batch) for batch in batches(rows, table.width))
    return table.with_blocks(_without_header(table, block) for block in blocks)


def _data_rows(
    table: Table, lines: Lines, layout: Layout, *, is_answered: bool
) -> Iterator[tuple[int, str]]:
    """Yield the number of each row of data, and its cells with a `GAP` between them.

    If the rows are to be answered, a skipped row that may be a sample gives a warning.
    """
    dialect, width = layout.dialect, layout.width
    # pandas saves a sample of missing values as bare separators or, in one column, as "".
    all_missing = dialect.separator.strip(" ") * (width - 1) or '""'
    blank, skipped, last = f" \t{dialect.separator}", None, 0
    numbered = lines.numbered(layout.first_line, dialect.separator)
    for number, line in numbered:
        if line == all_missing and width == 1:
            line = "?"
        elif not line.lstrip(blank):
            if line == all_missing and skipped is None:
                skipped = number
            continue
        if layout.margin or not _FILLED.search(text := dialect.simple_row(line, width) or ""):
            # A quoted cell may take further lines.
            rest = (each + "\n" for _, each in chain([(number, line)], numbered))
            row = next(dialect.rows(table.source, rest, number, keep_blank=True))
            if not _is_data(table, layout, row):
                continue
            text = GAP.join(row.cells[layout.margin : layout.margin + width])
        last = number
        yield number, text
    # After a skipped row, the answers no longer line up with the file's rows.
    if is_answered and skipped and skipped < last:
        layout.warnings.append(
            f"{table.source}, row {skipped}: a row of empty cells is skipped, so has no answer; "
            "write ? in one of them if it is a sample"
        )


def _is_data(table: Table, layout: Layout, row: Row) -> bool:
    """Return True for data and False for a blank row or a comment, and refuse any other row."""
    cells, start, end = row.cells, layout.margin, layout.margin + layout.width
    if not any(map(str.strip, cells)):
        return False
    is_comment = cells[0].startswith("# " if cells[1:] else "#") and len(cells) < end
    if row.last_line > row.line or "\n" in cells[-1]:
        separator = layout.dialect.separator
        first, *rest = (line.count(separator) for line in separator.join(cells).split("\n"))
        is_unclosed = len(rest) > row.last_line - row.line
        # Without the quotes, its first line and another would each be a whole row.
        hides_rows = min(first, max(rest)) >= end - 1
        if is_unclosed or hides_rows or (len(cells) < end and not is_comment):
            column = next(index for index, cell in enumerate(cells) if "\n" in cell)
            raise InputError(
                f"{table.place(row.line, min(max(column, start), end - 1) - start)}: "
                "the cell runs over several lines; look for a stray quotation mark"
            )
    if len(cells) < end and not is_comment:
        raise uneven_row(table.source, row.line, max(len(cells) - start, 0), table.width)
    for column in () if is_comment else (*range(start), *range(end, len(cells))):
        if cells[column].strip():
            raise InputError(
                f"{table.source}, row {row.line}, column {column + 1}: {quote(cells[column])} "
                f"lies outside the table's {table.width} columns; give every row the same columns"
            )
    return not is_comment


def _without_header(table: Table, block: Block) -> Block:
    """Pass on a block unless it repeats the header, which among words would pass for a sample."""
    names = table.names or ()
    if len(names) < 2 or block.codes is None or names[-1] not in block.texts:
        return block
    codes = {text: code for code, text in enumerate(block.texts)}
    same = (block.codes == [codes.get(name, len(codes)) for name in names]).all(axis=1)
    if same.any():
        raise InputError(
            f"{table.source}, row {block.rows[int(same.argmax())]}: the header is repeated; "
            f"remove this row, or give {argument('header', False)} if both are data"
        )
    return block
