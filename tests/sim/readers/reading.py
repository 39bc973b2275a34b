"""Writing a file and reading all of it back."""

import io
import re
from pathlib import Path

import pytest

from threshnet.sim import InputError
from threshnet.sim.tables import cells
from threshnet.sim.tables.readers import open_table
from threshnet.sim.tables.readers.splitting import Dialect

PARSERS = ["plain", "sure numbers", "quickest"]


def use_parser(patch, parser):
    """Switch off shortcuts. The plain parser is `csv` and `plain_number` alone."""
    if parser != "quickest":
        patch.setattr(cells, "_SHORT_CELLS", re.compile("(?!)"))
    if parser == "plain":
        patch.setattr(cells, "_SURE_NUMBER", "(?!)")
        patch.setattr(Dialect, "simple_row", lambda *_: None)


def write(content, name="data"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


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
