"""Reading Excel and OpenDocument workbooks. A sheet is read as if it had been saved as CSV."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

from ...errors import InputError, missing_extra, quote
from ..cells import as_text
from ..table import Hints, Table, no_data
from .delimited import read_delimited
from .streams import Lines, Stream, check_unpacked, damaged

# A sheet is held in memory, with the empty cells above and left of it.
MAX_SHEET_CELLS = 1 << 24
_FORMS = {"xl/workbook.xml": "XLSX", "xl/workbook.bin": "XLSB", "content.xml": "ODS"}


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return not _FORMS.keys().isdisjoint(archive.namelist())


def read_workbook(
    stream: Stream, file: IO[bytes], hints: Hints, archive: zipfile.ZipFile | None = None
) -> Table:
    """Read the first sheet that is neither hidden nor empty. Only an XLS file is no `archive`."""
    source, members = stream.source, archive.infolist() if archive else []
    form = next((_FORMS[each.filename] for each in members if each.filename in _FORMS), "XLS")
    for member in members:
        check_unpacked(source, member.file_size, member.compress_size)
    with _calamine(source) as calamine:
        file.seek(0)
        book = stream.resources.enter_context(calamine.load_workbook(file))
        shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        names = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
        sheets = (sheet for sheet in map(book.get_sheet_by_name, names) if sheet.end)
        if (sheet := next(sheets, None)) is None:
            raise no_data(source)
        if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_SHEET_CELLS:
            raise _too_large(source)
        text, another = _as_csv(sheet), next(sheets, None)
    doubts = []
    if another:
        # A sheet of notes may be in front, and its refusal would come before the warning.
        stream = replace(stream, source=f"{source}, sheet {quote(sheet.name)}")
        doubts.append(
            f"{source}: the sheet {quote(sheet.name)} is read, and not {quote(another.name)}; "
            "to read another sheet, move it to the front"
        )
    lines = Lines(replace(stream, file=io.BufferedReader(io.BytesIO(text))))
    return read_delimited(stream, lines, hints, f"{form}, sheet {quote(sheet.name)}", doubts)


@contextmanager
def _calamine(source: str) -> Iterator[Any]:
    """Give the library, and explain whatever it raises."""
    try:
        import python_calamine
    except ImportError:
        raise missing_extra(f"{source}: a workbook needs python-calamine", "tables") from None
    try:
        with warnings.catch_warnings():
            # Version 0.12 asks for this argument, which 0.11 refuses. Either default will do.
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            yield python_calamine
    except python_calamine.PasswordError:
        raise InputError(f"{source}: the workbook has a password; save it without one") from None
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        if "limit exceeded" in str(error).lower():
            raise _too_large(source) from None
        raise InputError(f"{damaged(source)}, as a workbook or as CSV") from None


def _too_large(source: str) -> InputError:
    return InputError(
        f"{source}: a sheet spans over {MAX_SHEET_CELLS:,} cells; "
        "remove any stray cell far from the table, or save it as CSV"
    )


def _as_csv(sheet: Any) -> bytes:
    """One line for each row from the very top, so that messages number rows as the sheet does."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [" ".join(as_text(cell).splitlines()) for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    )
    return text.getvalue().encode()
