"""Reading Parquet files, a block at a time. A cell means what its text would mean in a CSV file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...errors import InputError, missing_extra, quote
from ..cells import GAP, Notation, as_text
from ..table import BLOCK_CELLS, Block, Table, check_size, no_data
from .layout import JUDGED_ROWS, choose_notation
from .streams import Stream, check_unpacked, damaged, has_nul


def read_parquet(stream: Stream) -> Table:
    source = stream.source
    with _arrow(source) as arrow:
        file = arrow.parquet.ParquetFile(stream.seekable(), page_checksum_verification=True)
        schema, metadata = file.schema_arrow, file.metadata
        columns = _columns(schema)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        if stream.size is not None:
            check_unpacked(source, sum(group.total_byte_size for group in groups), stream.size)
        names = [schema.names[column].strip() for column in columns]
    check_size(source, metadata.num_rows, len(columns))
    if not columns:
        raise no_data(source)
    table = Table(source, len(columns), names=names, reading=stream.reading("Parquet"))
    for index, column in enumerate(columns):
        if arrow.types.is_nested(kind := schema.field(column).type):
            raise InputError(
                f"{source}, {table.column(index)}: holds values of type {quote(str(kind))}; "
                "give each value a column of its own, or remove the column"
            )
    return table.with_blocks(_blocks(table, file, columns))


@contextmanager
def _arrow(source: str) -> Iterator[Any]:
    """Give the library, and explain whatever it raises."""
    try:
        import pyarrow.compute
        import pyarrow.parquet
    except ImportError:
        raise missing_extra(f"{source}: a Parquet file needs pyarrow", "tables") from None
    try:
        yield pyarrow
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, OverflowError, LookupError, TypeError, ValueError):
        raise damaged(source) from None


def _columns(schema: Any) -> list[int]:
    """The columns to read. pandas stores its index last, where it would be taken for the label.

    An index with a name goes first, as in pandas's CSV, and one without is left out.
    """
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    kept = [n for n, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    return sorted(kept, key=lambda column: schema.names[column] not in index)


def _blocks(table: Table, file: Any, columns: list[int]) -> Iterator[Block]:
    notation, start = None, 1
    with _arrow(table.source) as arrow:
        size = max(1, BLOCK_CELLS // (table.width + 4))
        for batch in filter(len, file.iter_batches(size, use_threads=False)):
            texts = [_texts(arrow, batch.column(column)) for column in columns]
            joined = arrow.compute.binary_join_element_wise(*texts, GAP, null_handling="replace")
            lines, rows = joined.to_pylist(), range(start, start + len(batch))
            for row, line in zip(rows, lines, strict=True):
                if line.count(GAP) >= table.width:
                    raise has_nul(f"{table.source}, row {row}")
            if notation is None:
                head = [line.split(GAP) for line in lines[:JUDGED_ROWS]]
                notation = Notation(table.place, grouped=choose_notation(head, ",", ".")[1])
            yield notation.block_of_lines(rows, lines)
            start += len(batch)


def _texts(arrow: Any, cells: Any) -> Any:
    """A column as text. So a float32 is the short decimal that was meant, and labels stay exact."""
    kinds, kind = arrow.types, cells.type
    if kinds.is_dictionary(kind):
        return _texts(arrow, cells.dictionary).take(cells.indices)
    if kinds.is_float16(kind):
        cells = cells.cast(arrow.float32())
    is_number = kinds.is_integer(kind) or kinds.is_floating(kind) or kinds.is_decimal(kind)
    if is_number or kinds.is_string(kind) or kinds.is_large_string(kind):
        return cells.cast(arrow.string())
    if getattr(kind, "unit", "") == "ns":  # Python's dates and times end at microseconds.
        coarser = arrow.time64 if kinds.is_time(kind) else arrow.duration
        kind = arrow.timestamp("us", kind.tz) if kinds.is_timestamp(kind) else coarser("us")
        cells = cells.cast(kind, safe=False)
    return arrow.array(map(as_text, cells.to_pylist()), arrow.string())
