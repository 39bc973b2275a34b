"""What the text of a cell stands for: a number, a missing value or a category."""

import re
import struct
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import TRUTHS, Category
from ..errors import InputError, quote
from .table import Block, Spellings

MISSING_SPELLINGS = frozenset(
    ["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan", "NULL", "null"]
)
LONGEST_NUMBER = 400
# Numbers of up to this many characters are few and recur, so their values are worth keeping.
_SHORT_NUMBER = 4
_NAN_BITS = 0x7FF8 << 48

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


def _float_without_point(mark: str, text: str) -> float:
    """`float` for a file whose decimal mark is a comma, or "" for unknown."""
    if "." in text or text.rstrip().endswith(","):  # "1," is a word, though "1." is a number.
        raise ValueError
    return float(text.replace(",", ".") if mark else text)


class Converter(dict[str, float]):
    """Maps the text of a cell to a float, quickly enough to be called for every cell.

    A simple number with the decimal mark `mark` gives its value. Any other text is added to `words`
    for `Notation` to judge, and gives a NaN whose low bits say which word it is. So one array of
    floats holds both numbers and words, and a word that recurs costs one look-up.
    """

    __slots__ = ("_float", "words")

    def __init__(self, mark: str) -> None:
        self.words: list[str] = []
        self._float = float if mark == "." else partial(_float_without_point, mark)

    def __missing__(self, text: str) -> float:
        try:
            value = self._float(text)
        except ValueError:
            pass
        else:
            # `float` also takes nan, 1_000 and the digits of other scripts.
            if value == value and text.isascii() and "_" not in text:
                if (length := len(text)) <= _SHORT_NUMBER:
                    self[text] = value
                if length <= LONGEST_NUMBER:
                    return value
        self.words.append(text)
        (self[text],) = struct.unpack("d", struct.pack("q", _NAN_BITS + len(self.words)))
        return self[text]

    @staticmethod
    def places(values: NDArray[np.float64]) -> NDArray[np.int32]:
        """Each value's place in `words`, or -1 if it stands for no word."""
        return np.where(np.isnan(values), values.view(np.int64).astype(np.int32) - 1, np.int32(-1))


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

    def block_of_cells(self, cells: Sequence[str], rows: Sequence[int]) -> Block:
        """Make a block of the texts of its cells, which come row after row."""
        converter, width = Converter(self.mark), len(cells) // len(rows)
        values = np.fromiter(map(converter.__getitem__, cells), np.float64).reshape(-1, width)
        places, words = converter.places(values), converter.words
        return self.block_of_values(values, places, rows, words, lambda each: cells[each::width])

    def block_of_values(
        self,
        values: NDArray[np.float64],
        places: NDArray[np.int32],
        rows: Sequence[int],
        words: Sequence[str],
        cells: Callable[[int], Sequence[str]],
    ) -> Block:
        """Make a block of what a `Converter` gave. `cells` gives the texts of a column."""

        def written(column: int) -> Spellings:
            texts = Places()
            which = np.fromiter(map(texts.__getitem__, cells(column)), np.intp)
            return self.spellings(list(texts), which)

        return replace(self.block(places, rows, words, values), written=written)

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
            self._check_grouped(doubtful.take(places), places, rows, words)
        if parsed is None:
            parsed = numbers.take(places)
        elif not np.isnan(numbers).all():
            parsed = np.where(places < 0, parsed, numbers.take(places))

        def written(column: int) -> Spellings:
            used, which = np.unique(places[:, column], return_inverse=True)
            return self.spellings([words[index] for index in used.tolist()], which)

        return Block(parsed, rows, codes.take(places) if texts else None, list(texts), written)

    def _check_grouped(
        self,
        doubtful: NDArray[np.bool_],
        places: NDArray[np.integer],
        rows: Sequence[int],
        words: Sequence[str],
    ) -> None:
        doubtful[:, list(self.grouped)] = False
        if doubtful.any():
            row, column = np.argwhere(doubtful)[0].tolist()
            word = words[places[row, column]].strip()
            plain = plain_number(word) or ""
            raise InputError(
                f"{self.place(rows[row], column)}: {quote(word)} could be {plain} or "
                f"{plain.replace('.', '')}; save the numbers with decimal points and no "
                "thousands separators"
            )

    def spellings(self, words: Sequence[str], which: NDArray[np.integer]) -> Spellings:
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
