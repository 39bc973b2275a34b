"""What the text of a cell stands for: a number, a missing value or a category."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import TRUTHS, Category
from ..errors import InputError, quote
from ..words import first_true
from .amounts import split_amount, split_unit
from .table import Block, Spellings

MISSING_SPELLINGS = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "NULL", "null"]
)
LONGEST_NUMBER = 400
# Stands between the cells of a row that is held as one text. The readers refuse it in a file.
GAP = "\0"

# Full-width characters, and the minus sign of typeset text.
_TO_ASCII = {0xFEE0 + code: code for code in b"+,-.0123456789"} | {0x2212: ord("-")}
_PLAIN = re.compile(
    r"[-+]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|inf|infinity)(?<!,)", re.I | re.A
)
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}(?P<gap>[.,' \xa0\u2009\u202f\u2019])[0-9]{3}((?P=gap)[0-9]{3})*"
    r"((?!(?P=gap))(?P<mark>[.,])[0-9]+)?"
)
_TWO_WAYS = re.compile(r"[-+]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
# Without other signs of a decimal comma, this is a pair of numbers and not a negative one.
PAIR = re.compile(r"\((?![1-9][0-9]{0,2},[0-9]{3}\))[0-9]+,[0-9]+\)")
# Those who write the first currency signs part thousands by commas, and the second often by points.
_WITH_DECIMAL_POINTS = frozenset("$£¥₩₹")
_WITH_DECIMAL_COMMAS = frozenset(["€", "R$", "₫", "₺"])

# Cells that start like a number but not like a date or a time, and cells that msgspec can surely
# convert. M is the decimal mark.
_LIKELY_NUMBER = r"[-+ ]*+(?:[0-9]++(?![-/:])|M)"
_SURE_NUMBER = (
    r"(?: {0,99}+-?+(?=[0-9])|[-+]?+)(?!0[0-9])[0-9]{0,99}+(?<!-0(?!M))M?+[0-9]{0,99}+(?<=[0-9])"
    r"(?:\0|(?:[eE][-+]?0?[0-9][0-9]?)? {0,99}(?![^\0]))"
)
_MINUS_ZERO = re.compile(r"-0(?![.0-9])")  # To msgspec it is an integer, and so has no sign.
_SHORT_CELLS = re.compile(rf"(?s)(?:.{{0,{LONGEST_NUMBER}}}\0)*+.{{0,{LONGEST_NUMBER}}}")
# As many whole cells as stay in the processor's cache while they are converted.
_PIECE = re.compile(r"(?s).{1,16384}[^\0]*")


def plain_number(text: str) -> str | None:
    """Respell a number for `float`, or return None. A lone point or comma marks decimals."""
    if len(text) > LONGEST_NUMBER:
        return None
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    if _PLAIN.fullmatch(text):
        return text.replace(",", ".")
    grouped = _GROUPED.fullmatch(text)
    # Four groups with points between them are more often an address than a number.
    if grouped and (grouped["mark"] or text.count(".") < 3):
        return text.replace(grouped["gap"], "").replace(",", ".")
    return None


def number(text: str) -> float | None:
    """The value of a number, or of true or false in any case; otherwise None."""
    plain = plain_number(text)
    return TRUTHS.get(text.lower()) if plain is None else float(plain)


def bare(text: str) -> str:
    """The number in an amount or before a unit. Any other text stays as it is."""
    parts = None if plain_number(text) else split_amount(text) or split_unit(text)
    return parts.number if parts and plain_number(parts.number) else text


def amount(text: str, mark: str, *, is_grouped: bool = False) -> float | None:
    """The value of an amount such as 47% or ($3), given a `Notation`'s `mark` and `grouped`.

    None for any other text, and for an amount that could be read in two ways.
    """
    if not (parts := split_amount(text)) or not (plain := plain_number(parts.number)):
        return None
    if mark != "," and PAIR.fullmatch(text):
        return None
    if mark == "." and parts.unit in _WITH_DECIMAL_COMMAS and not is_grouped:
        mark = ""  # A point is also the mark of a file that gives no hint.
    if doubtful_mark(parts.number) in (None, mark):
        return float(plain)
    is_sure = is_grouped or (mark == "." and parts.unit in _WITH_DECIMAL_POINTS)
    return float(plain.replace(".", "")) if is_sure else None


def _with_amounts(block: Block, mark: str, grouped: Sequence[int]) -> Block:
    """Give the amounts among a block's texts their values. As categories, they remain texts."""
    found = {code: text for code, text in enumerate(block.texts) if split_amount(text)}
    if not found or block.codes is None:
        return block
    # A row for each reading. A number's code, -1, finds the last entry.
    readings = np.full((2, len(block.texts) + 1), np.nan)
    readings[0, list(found)] = [amount(text, mark) for text in found.values()]
    if grouped:
        readings[1, list(found)] = [amount(text, mark, is_grouped=True) for text in found.values()]
    reading = np.isin(np.arange(block.codes.shape[1]), grouped).astype(np.intp)
    values = np.where(block.codes < 0, block.values, readings[reading, block.codes])
    return replace(block, values=values)


def is_doubtful_amount(text: str) -> bool:
    return bool((parts := split_amount(text)) and doubtful_mark(parts.number))


def not_a_number(word: str, beside: str) -> str:
    """Say why a word cannot stand where a number should, and what to do."""
    if is_doubtful_amount(word):
        return _two_ways(word)
    if split_unit(word):
        advice = "write the column's numbers in one unit, and leave that unit out"
    else:
        advice = "correct it, or leave the cell empty if the value is missing"
    return f"{quote(word)} is not a number{beside}; {advice}"


def _two_ways(word: str) -> str:
    plain = plain_number(bare(word)) or ""
    return (
        f"{quote(word)} could be {plain} or {plain.replace('.', '')}; "
        "save the numbers with decimal points and no thousands separators"
        + (" or units" if (parts := split_amount(word)) and parts.unit else "")
    )


def as_text(cell: object) -> str:
    """Write a cell of a workbook or a Parquet file, as it would stand in a CSV file."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").replace(GAP, r"\x00")
    text = "" if cell is None else str(cell)
    return text.removesuffix(" 00:00:00") if isinstance(cell, datetime) else text


def doubtful_mark(text: str) -> str | None:
    """The point or comma of a number such as 1,234, which could be 1.234 or 1234."""
    match = _TWO_WAYS.fullmatch(text if text.isascii() else text.translate(_TO_ASCII))
    return match[1] if match else None


def sure_mark(text: str) -> str | None:
    """The decimal mark of a number that can be read only one way."""
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped["gap"] in ".," and text.count(grouped["gap"]) > 1 and plain_number(text):
        return "." if grouped["gap"] == "," else ","
    if "." not in (plain_number(text) or "") or doubtful_mark(text):
        return None
    return "," if text.rfind(",") > text.rfind(".") else "."


class Places(dict[str, int]):
    """Numbers texts from 0, in the order in which they are first looked up."""

    def __missing__(self, text: str) -> int:
        self[text] = place = len(self)
        return place


def _convert(text: str, mark: str) -> tuple[NDArray[np.float64], list[str]]:
    """Convert the simple numbers among cells that each follow a `GAP`.

    Return each cell's value or NaN, and the cells that gave NaN. The numbers are read as JSON,
    because msgspec converts them four times as fast as numpy or `float`.
    """
    sample = text[:2048].split(GAP)
    if 20 * len(set(sample)) < len(sample):  # Bits and categories recur, so are quicker as words.
        cells = text.split(GAP)[1:]
        return np.full(len(cells), np.nan), cells
    point = re.escape(mark) or "\ud800"  # No text has a surrogate, so no cell has an unknown mark.
    to_json = str.maketrans({".": "!", ",": "!", GAP: ","} | ({mark: "."} if mark else {}))

    def split(number: str) -> tuple[str, list[str]]:
        parts = re.split(rf"\0(?!{number.replace('M', point)})([^\0]*+)", text)
        return f"{GAP}null".join(parts[::2]).translate(to_json), parts[1::2]

    def guesses() -> Iterator[tuple[str, list[str]]]:
        """In most files every cell is a number, or all that start like one. That is quicker."""
        if "n" not in text and text[1:].strip():  # JSON would take null, and a lone blank.
            yield text.translate(to_json), []
        yield split(_LIKELY_NUMBER)

    for numbers, others in guesses() if _SHORT_CELLS.fullmatch(text) else ():
        with suppress(msgspec.DecodeError):
            if (values := _from_json(numbers)).all() or not _MINUS_ZERO.search(numbers):
                return values, others
    numbers, others = split(_SURE_NUMBER)
    numbers = numbers.replace(",+", ",").replace(",.", ",0.").replace(",-.", ",-0.")
    return _from_json(numbers), others


def _from_json(numbers: str) -> NDArray[np.float64]:
    """Convert numbers and nulls that each follow a comma."""
    return np.fromiter(msgspec.json.decode(f"[{numbers[1:]}]", type=list[float | None]), np.float64)


@dataclass(frozen=True)
class Notation:
    """How a file writes its cells.

    Attributes
    ----------
    place
        Names a row and column for a message.
    mark
        The decimal mark, or "" if nothing shows which it is.
    grouped
        The columns that surely separate thousands, by whichever of point and comma is not `mark`.
    """

    place: Callable[[int, int], str]
    mark: str = "."
    missing: Collection[str] = MISSING_SPELLINGS
    grouped: Sequence[int] = ()

    def block_of_lines(self, rows: Sequence[int], lines: Sequence[str]) -> Block:
        """Make a block of rows that are each one text, with a `GAP` between the cells."""
        words, shape = Places(), (len(rows), lines[0].count(GAP) + 1)
        values, places, start = np.empty(shape), np.full(shape, -1, np.int32), 0
        for piece in _PIECE.finditer(GAP.join(["", *lines])):
            numbers, others = _convert(piece[0], self.mark)
            part, start = slice(start, start + len(numbers)), start + len(numbers)
            values.ravel()[part] = numbers
            places.ravel()[part][np.isnan(numbers)] = list(map(words.__getitem__, others))

        def written(column: int) -> Spellings:
            if column < (back := values.shape[1] - column):  # Split from the nearer end.
                cells = (line.split(GAP, column + 1)[column] for line in lines)
            else:
                cells = (line.rsplit(GAP, back)[-back] for line in lines)
            texts = Places()
            which = np.fromiter(map(texts.__getitem__, cells), np.intp)
            return self._spellings(list(texts), which)

        return replace(self.block(places, rows, list(words), values), written=written)

    def block(
        self,
        places: NDArray[np.integer],
        rows: Sequence[int],
        words: Sequence[str],
        parsed: NDArray[np.float64] | None = None,
    ) -> Block:
        """Make a block whose cells are `words[places]` or, where a place is -1, `parsed`."""
        texts = Places()
        numbers = np.full(len(words) + 1, np.nan)
        codes = np.full(len(words) + 1, -1, np.int32)
        doubtful = np.zeros(len(words) + 1, np.bool_)
        for index, word in enumerate(map(str.strip, words)):
            if (plain := plain_number(word)) is None:
                codes[index] = texts["" if word in self.missing else word]
            elif doubtful_mark(word) in (None, self.mark):
                numbers[index] = float(plain)
            else:
                numbers[index], doubtful[index] = float(plain.replace(".", "")), True
        if doubtful.any():
            unproved = doubtful.take(places)
            unproved[:, list(self.grouped)] = False
            if unproved.any():
                row, column = first_true(unproved)
                word = words[places[row, column]].strip()
                raise InputError(f"{self.place(rows[row], column)}: {_two_ways(word)}")
        if parsed is None:
            parsed = numbers.take(places)
        elif not np.isnan(numbers).all():
            parsed = np.where(places < 0, parsed, numbers.take(places))

        def written(column: int) -> Spellings:
            used, which = np.unique(places[:, column], return_inverse=True)
            return self._spellings([words[index] for index in used.tolist()], which)

        block = Block(parsed, rows, codes.take(places) if texts else None, list(texts), written)
        return _with_amounts(block, self.mark, self.grouped)

    def _spellings(self, words: Sequence[str], which: NDArray[np.integer]) -> Spellings:
        """The column `words[which]`, as `Block.spellings` gives it."""
        distinct = Places()
        places = [
            distinct["" if word in self.missing else plain_number(word) or word]
            for word in map(str.strip, words)
        ]
        return list(distinct), np.array(places, np.intp)[which]


# Full-width letters to ASCII. NFKC would do this too, but would also make x² equal to x2.
_NARROW = {0xFEE0 + code: code for code in range(0x21, 0x7F)}


def folded(text: str, *, keep_case: bool = False) -> str:
    """Normalise a text's case, spacing, character width and accents, for comparing it."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_NARROW))
    spaced = " ".join(text.split())
    return spaced if keep_case else spaced.casefold()


def _key(category: Category, *, keep_case: bool = False) -> Category:
    """What all spellings of a category share. False and true are 0 and 1."""
    if not isinstance(category, str):
        return category
    return TRUTHS.get(category.lower(), folded(category, keep_case=keep_case))


def merged(counts: Mapping[Category, int], *, keep_case: bool) -> list[list[Category]]:
    """Group the spellings of each category, the commonest first. Numbers sort before texts."""
    groups: dict[Category, list[Category]] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], str(spelling))):
        groups.setdefault(_key(spelling, keep_case=keep_case), []).append(spelling)
    return [groups[each] for each in sorted(groups, key=_order)]


def _order(category: Category) -> tuple[bool, Category, Category]:
    return isinstance(category, str), _key(category), category


class Finder:
    """Finds a value among categories. Case is ignored if that matches only one of them."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self._exact = {category: place for place, category in enumerate(categories)}
        self._cased = {_key(each, keep_case=True): place for each, place in self._exact.items()}
        self._folded: dict[Category, int] = {}
        for category, place in self._exact.items():
            self._folded[_key(category)] = -1 if _key(category) in self._folded else place

    def place(self, value: Category) -> int:
        """The value's index among the categories, or -1."""
        if value in self._exact:
            return self._exact[value]
        return self._cased.get(_key(value, keep_case=True), self._folded.get(_key(value), -1))
