"""Writing a file and reading all of it back."""

import io
from pathlib import Path

import pytest

from threshnet.sim import InputError
from threshnet.sim.tables.readers import open_table
from threshnet.sim.tables.readers.splitting import RegularReader

PARSERS = ["csv", "numpy, first run", "numpy, after numbers"]


def use_parser(patch, parser):
    """Have every run read as an irregular one, as a file's first, or as a late one would be."""
    start = RegularReader.__init__

    def start_after_numbers(self, *arguments):
        start(self, *arguments)
        self._word_columns = set()

    if parser == "csv":
        patch.setattr(RegularReader, "block", lambda *_: None)
    elif parser == "numpy, after numbers":
        patch.setattr(RegularReader, "__init__", start_after_numbers)


def write(content):
    Path("data").write_bytes(content.encode() if isinstance(content, str) else content)
    return "data"


def cells_of(table):
    return [
        [block.value(row, column) for column in range(table.width)]
        for block in table.blocks
        for row in range(len(block.rows))
    ]


def read(content, **hints):
    """The table and its cells."""
    with open_table(write(content), **hints) as table:
        return table, cells_of(table)


def refusal(content, **hints):
    with pytest.raises(InputError) as caught, open_table(write(content), **hints) as table:
        list(table.blocks)
    return str(caught.value)


def saved(save, *positional, **by_name):
    buffer = io.BytesIO()
    save(buffer, *positional, **by_name)
    return buffer.getvalue()
