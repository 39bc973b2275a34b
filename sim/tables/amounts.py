"""Numbers with something written around them: 47%, $1,234.50, (2.5), 2.5- and 12 kg.

An amount has a percent or currency sign, or an accountant's minus, and counts as its number. Any
other unit is only recognised, never dropped, because 1O may be a slip and 500 g is not above 2 kg.
"""

import functools
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import Category, number_category
from ..errors import InputError, argument, quote
from .table import Block, Indices, Mask, Table, take

_CURRENCY = "$£¥฿₠-\u20c0"
_SIGN = re.compile(rf"%|(?:[A-Za-z]{{1,2}}(?=\$.*#))?[{_CURRENCY}]")
_PARTS = re.compile(r"([^0-9.,]{0,8})([.,]?[0-9](?:.*[0-9])?)([^0-9]{0,8})")
# What may be left without that sign, if # stands for the digits. 12,- has no cents.
_MINUS = dict.fromkeys(["#", "+#", "#,-", "#.-"], "") | dict.fromkeys(
    ["-#", "#-", "(#)", "-#,-", "-#.-"], "-"
)
_TO_NARROW = str.maketrans(
    "\u2212\u2013\uff0d\uff0b\uff08\uff09\uff05\uff04\uffe1\uffe5", "---+()%$£¥"
)
_SPACE = r"[^\S\t]"
_WITH_UNIT = re.compile(
    rf"[-+(]*(?P<before>[{_CURRENCY}]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs|Rp|kr)\.?)?{_SPACE}?"
    rf"[-+\u2212]?(?P<digits>[.,]?[0-9]+(?:(?:[.,']|{_SPACE})[0-9]+)*(?:[eE][-+]?[0-9]+)?){_SPACE}?"
    rf"(?P<after>(?!(?:st|nd|rd|th)$)(?:[^\W\d_]|[%‰°℃℉¢/\"'{_CURRENCY}])[^0-9,;|\t]{{0,15}})?"
    r"(?:(?<=[ms^])[23])?\)?"
)
_LONGEST = 60


class Amount(NamedTuple):
    """A number as it would be written without its `unit`, which may be ""."""

    number: str
    unit: str


def split_amount(text: str) -> Amount | None:
    """Take a percent or currency sign off a text, and put any minus sign in front."""
    if text[:1].isalnum() and text[-1:].isalnum() and "$" not in text:
        return None  # Names, codes and dates, of which a file may have millions.
    if len(text) > _LONGEST or not (parts := _PARTS.fullmatch(text)):
        return None
    around = _around(f"{parts[1]}#{parts[3]}")
    return around and Amount(around.number + parts[2], around.unit)


@functools.lru_cache(1 << 10)
def _around(shape: str) -> Amount | None:
    shape = "".join(shape.translate(_TO_NARROW).split())
    unit = sign[0] if (sign := _SIGN.search(shape)) else ""
    minus = _MINUS.get(shape.replace(unit, "", 1))
    return None if minus is None or shape == "#" else Amount(minus, unit)


def split_unit(text: str) -> Amount | None:
    """The digits and the unit of a number with any unit, such as 12 kg, $5M or USD 30."""
    if len(text) > _LONGEST or not (parts := _WITH_UNIT.fullmatch(text)):
        return None
    unit = (parts["before"] or "") + (parts["after"] or "")
    return Amount(parts["digits"], unit) if unit else None


def amounts(block: Block, columns: Indices) -> Mask | None:
    """A mask of the cells of some columns that hold amounts, or None if none does."""
    if block.codes is None or not (found := take(block.codes, columns) >= 0).any():
        return None
    found &= ~np.isnan(take(block.values, columns))
    return found if found.any() else None


class UnitCheck:
    """Refuses a column whose numbers cannot be compared, such as $5 and €5, or 47% and 0.47."""

    def __init__(self, table: Table, columns: Indices) -> None:
        self._table, self._columns = table, columns
        # The row, or 0, and the value of each column's first plain number. Zero suits every unit.
        self._plain_rows, self._plain = np.zeros(len(columns), np.int64), np.zeros(len(columns))
        # For a column with amounts: the row and the text of the first with each unit.
        self._firsts: dict[int, dict[str, tuple[int, Category]]] = {}

    def has_percent(self, index: int) -> bool:
        return "%" in self._firsts.get(index, ())

    def check(self, block: Block, values: NDArray[Any]) -> None:
        """Take the next block, of which `values` are the numbers in these columns."""
        found = amounts(block, self._columns)
        self._add_plain(block, values, found)
        if found is not None:
            self._add_amounts(block, found)
        for index, firsts in self._firsts.items():
            if row := int(self._plain_rows[index]):
                firsts.setdefault("", (row, number_category(float(self._plain[index]))))
            # Spreadsheets often show a currency sign in some rows only.
            units = [unit for unit in firsts if unit or "%" in firsts]
            if len(units) > 1:
                raise self._mixed(int(self._columns[index]), firsts[units[0]], firsts[units[1]])

    def _add_plain(self, block: Block, values: NDArray[Any], found: Mask | None) -> None:
        waiting = np.flatnonzero(self._plain_rows == 0)
        cells = values[:, waiting]
        plain = (cells != 0) & ~np.isnan(cells)
        if found is not None:
            plain &= ~found[:, waiting]
        if (new := np.flatnonzero(plain.any(axis=0))).size:
            rows = plain.argmax(axis=0)[new]
            self._plain_rows[waiting[new]] = [block.rows[row] for row in rows.tolist()]
            self._plain[waiting[new]] = cells[rows, new]

    def _add_amounts(self, block: Block, found: Mask) -> None:
        assert block.codes is not None
        for index in np.flatnonzero(found.any(axis=0)).tolist():
            rows, firsts = np.flatnonzero(found[:, index]), self._firsts.setdefault(index, {})
            codes, starts = np.unique(block.codes[rows, self._columns[index]], return_index=True)
            for row, code in sorted(zip(rows[starts].tolist(), codes.tolist(), strict=True)):
                if parts := split_amount(block.texts[code]):
                    firsts.setdefault(parts.unit, (block.rows[row], block.texts[code]))

    def _mixed(self, column: int, *cells: tuple[int, Category]) -> InputError:
        (earlier_row, earlier), (row, later) = sorted(cells, key=lambda cell: cell[0])
        onehot = argument("encode", f"{column + 1}=onehot")
        return InputError(
            f"{self._table.place(row, column)}: {quote(later)} here, but {quote(earlier)} in row "
            f"{earlier_row}; write the column's numbers in one unit"
            + self._table.advice(f", or train with {onehot} if they are categories")
        )
