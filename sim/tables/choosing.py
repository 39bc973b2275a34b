"""Choosing each column's encoder from the training rows. docs/data.md has the rules."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import (
    MISSING,
    Binary,
    Bit,
    Category,
    Encoder,
    Numeric,
    OneHot,
    Skip,
    Thermometer,
    Threshold,
)
from ..errors import InputError, argument, naming, quote
from .amounts import amounts, split_unit
from .cells import is_doubtful_amount, merged, not_a_number
from .table import Block, Table, categories, numbers

SAMPLE_CELLS = 1 << 24
MAX_CATEGORIES = 1 << 12
# More values than that are counted, since several may be spellings of one category.
_MOST_COUNTED = 2 * MAX_CATEGORIES
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
MAX_LEVELS = 1 << 10
_KINDS = "auto, binary, onehot, threshold[:T], thermometer[:K], thermometer:A,B,... or skip"

# 256 columns that share a range are taken for an image. So are 64, if most values lie near the
# ends of the range, since one bit then loses little.
_SURELY_IMAGE, _MAYBE_IMAGE = 256, 64
_NEAR_THE_ENDS = 0.85
MAX_AUTOMATIC_CATEGORIES = 256
_VARIED = "free text, ids or too many categories"
# This many different values are accepted as categories, however few rows the table has.
_FEW = 20
# Numbers may come in a few units, such as g and kg. Many more are the letters of a code, as in 12F.
_MOST_UNITS = 5
_CODE = re.compile(r"(?=.*[0-9]{3})(?=.*[A-Za-z])([-\w./#]+|[-A-Z0-9./# ]+)", re.ASCII)
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|unnamed: 0)|.*[a-z]I[dD]")
# Names that may mean a row number, but also a measurement. R and pandas give some of them to an
# index column that is read and saved again.
_COUNTER_NAME = re.compile(
    r"(X(\.[0-9]+)?|\.\.\.[0-9]+|#)?"
    r"|(?i:(.*[ _.-])?(no|nr|num|number)\.?|row|row[ _.]?names?|idx|level_0|unnamed: [0-9.]+)"
)


@dataclass(frozen=True)
class EncoderRequest:
    """An encoder that the user asks for, written [COLUMN=]KIND[:NUMBERS].

    `column` is None for all columns. The numbers are the levels to cut `at`, or how many `levels`
    to fit.
    """

    kind: str = "auto"
    column: str | None = None
    at: tuple[float, ...] = ()
    levels: int | None = None

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("threshold", "thermometer")

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("binary", "onehot")


def parse_request(text: str) -> EncoderRequest:
    with naming(f"{argument('encode')} {quote(text)}"):
        name, equals, encoder = str(text).rpartition("=")
        column = name if equals else None
        kind, colon, number = encoder.strip().lower().replace("one-hot", "onehot").partition(":")
        if colon and kind == "threshold":
            return EncoderRequest(kind, column, at=(_finite("T", number),))
        if kind == "thermometer" and "," in number:
            return EncoderRequest(kind, column, at=_levels(number))
        if colon and kind == "thermometer":
            if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= MAX_LEVELS):
                raise InputError(
                    f"K must be an integer from 1 to {MAX_LEVELS:,}, not {quote(number)}; "
                    "it counts the levels, and one fixed level is threshold:T"
                )
            return EncoderRequest(kind, column, levels=int(number))
        if colon or kind not in ("auto", "binary", "onehot", "threshold", "thermometer", "skip"):
            raise InputError(f"write [COLUMN=]KIND, where KIND is {_KINDS}")
        return EncoderRequest(kind, column)


def _levels(text: str) -> tuple[float, ...]:
    """Read a list of levels. A comma may end it, which is what makes "7," a list."""
    levels = tuple(_finite("a level", each) for each in text.removesuffix(",").split(","))
    if len(levels) > MAX_LEVELS or any(low >= high for low, high in pairwise(levels)):
        raise InputError(f"give up to {MAX_LEVELS:,} rising levels, with decimal points")
    return levels


def _finite(name: str, text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise InputError(f"{name} must be a finite number, not {quote(text)}")


class Chooser:
    """Chooses encoders for some columns of a table.

    Parameters
    ----------
    blocks
        Gives the training rows, as often as it is called.
    requests
        What the user asked for, by the table's column. The key None stands for all others.

    Attributes
    ----------
    encoders
        One for each of `columns`.
    skipped
        The table's columns that were skipped automatically, by reason.
    counters
        The table's columns that seem to number the rows, but were kept because their names do not
        say so.
    measures
        For a table's column whose categories are numbers with a unit, one of those.
    merges
        For a table's column, two spellings that were taken for one category.
    """

    def __init__(
        self,
        table: Table,
        blocks: Callable[[], Iterable[Block]],
        columns: Sequence[int],
        requests: Mapping[int | None, EncoderRequest],
        *,
        keep_case: bool,
    ) -> None:
        self._table, self._columns, self._keep_case = table, columns, keep_case
        self._survey = _Survey(blocks(), columns)
        self._requests = [
            requests.get(each, requests.get(None, EncoderRequest())) for each in columns
        ]
        self._chosen: dict[int, Encoder] = {}
        self.skipped: dict[str, list[int]] = {}
        self.counters: list[int] = []
        self.measures: dict[int, str] = {}
        self.merges: dict[int, Sequence[Category]] = {}

        for index, request in enumerate(self._requests):
            if request.kind == "skip":
                self._chosen[index] = Skip()
            elif request.column is None and self._is_row_label(index):
                self._skip(index, "row numbers or ids")
            elif request.column is None and table.names and self._counts_rows(index):
                self.counters.append(columns[index])
        self._keep_bits()
        nominal = [index for index in self._open() if self._is_nominal(index)]
        counters = _count_categories(blocks(), [columns[index] for index in nominal])
        for index, counts in zip(nominal, counters, strict=True):
            self._choose_for_categories(index, counts)
        self._share_levels()
        numeric = self._open()
        for index in numeric:
            self._choose_for_numbers(index, _default_levels(len(numeric)))
        self.encoders = [self._chosen[index] for index in range(len(columns))]

    def _open(self) -> list[int]:
        return [index for index in range(len(self._columns)) if index not in self._chosen]

    def _skip(self, index: int, reason: str) -> None:
        self._chosen[index] = Skip()
        self.skipped.setdefault(reason, []).append(self._columns[index])

    def _has_id_name(self, index: int) -> bool:
        names = self._table.names
        return bool(names and _ID_NAME.fullmatch(names[self._columns[index]]))

    def _is_row_label(self, index: int) -> bool:
        table, is_first = self._table, self._columns[index] == 0
        if is_first and table.has_index:
            return True
        if self._has_id_name(index):
            if not self._is_whole(index):
                return False
            values = self._survey.sample(index)
            return len(np.unique(values)) > 0.9 * len(values)
        names = table.names
        may_count = _COUNTER_NAME.fullmatch(names[self._columns[index]]) if names else is_first
        return bool(may_count) and self._counts_rows(index)

    def _is_whole(self, index: int) -> bool:
        survey = self._survey
        return bool(survey.whole[index] and not survey.words[index] and not survey.is_bit[index])

    def _counts_rows(self, index: int) -> bool:
        survey = self._survey
        if len(self._columns) == 1 or not self._is_whole(index) or survey.lows[index] < 0:
            return False
        # A hold-out may have taken every other number.
        if not survey.rows - 1 <= survey.highs[index] <= 2 * survey.rows + 1:
            return False
        values = survey.sample(index)
        return len(np.unique(values)) == len(values) > _FEW

    def _keep_bits(self) -> None:
        """If all the remaining columns are bits, take each as it is, even a constant one."""
        survey, rest = self._survey, self._open()
        complete = survey.is_bit & (survey.missing == 0)
        kinds = {self._requests[index].kind for index in rest}
        mixed = survey.bits[0][rest].any() and survey.bits[-1][rest].any()
        if complete[rest].all() and kinds <= {"auto", "binary"} and not mixed:
            self._chosen |= dict.fromkeys(rest, Bit())

    def _is_nominal(self, index: int) -> bool:
        survey, request, words = self._survey, self._requests[index], self._survey.words[index]
        if request.is_numeric and request.column is not None:
            if words:
                raise self._stray_word(index)
            return False
        is_one_amount = survey.has_amounts[index] and survey.lows[index] == survey.highs[index]
        if is_one_amount and not request.at:
            return True  # No level can be fitted, and as a category an amount is its text.
        declared = self._columns[index] in self._table.categories
        return bool(words or request.is_categorical or (declared and not survey.is_bit[index]))

    def _choose_for_categories(self, index: int, counts: Counter[Category]) -> None:
        request, column = self._requests[index], self._columns[index]
        if not request.is_categorical:
            self._check_words(index, counts)
            if _is_uncounted(counts):  # Merging so many spellings would take long.
                self._skip(index, _VARIED)
                return
        groups = merged(counts, keep_case=self._keep_case)
        categories = tuple(spellings[0] for spellings in groups)
        size, cells = len(categories), self._survey.rows - counts[MISSING]
        varied = size > max(_FEW, cells / 2) or (size == cells > 2 and self._has_id_name(index))
        if size == 1:
            self._skip(index, "constant" if cells else "empty")
        elif not request.is_categorical and (varied or size > MAX_AUTOMATIC_CATEGORIES):
            self._skip(index, _VARIED)
        elif request.kind == "binary" and size > 2:
            raise self._refusal(
                index, f"binary takes two values, not {quote(list(categories))}; choose onehot"
            )
        elif _is_uncounted(counts) or size > MAX_CATEGORIES:
            raise self._refusal(
                index, f"more than {MAX_CATEGORIES:,} categories; choose thermometer or skip"
            )
        else:
            kind = Binary if size == 2 and request.kind != "onehot" else OneHot
            self._chosen[index] = kind(categories)
            if spellings := next((group for group in groups if len(group) > 1), None):
                self.merges[column] = spellings[:2]

    def _check_words(self, index: int, counts: Counter[Category]) -> None:
        """Refuse or point out a column of measurements that would be lost, or become categories."""
        survey, column = self._survey, self._columns[index]
        if not survey.words[index] or column in self._table.categories or self._has_id_name(index):
            return
        if is_doubtful_amount(str(survey.first_words[index][1])):
            raise self._stray_word(index)
        texts = [each for each in counts if isinstance(each, str) and each != MISSING]
        units = {text: parts.unit for text in texts if (parts := split_unit(text))}
        are_measures = 2 * len(units) > len(texts) and len(set(units.values())) <= _MOST_UNITS
        # Codes such as 50068 and XB 47857 are a kind of their own, where slips are few and unalike.
        codes = sum(bool(_CODE.fullmatch(text)) for text in texts)
        are_codes = survey.whole[index] and codes > max(2, len(texts) / 2, len(counts) / 50)
        if are_codes and not are_measures:
            return
        if self._has_stray_words(index, counts) or (are_measures and len(units) > _FEW):
            raise self._stray_word(index)
        if are_measures and len(units) > 1:
            self.measures[column] = min(units)

    def _has_stray_words(self, index: int, counts: Counter[Category]) -> bool:
        """Whether a column is numbers with a few wrong words, and not like 2, 3, 4, "more"."""
        words, numbers = self._survey.words[index], self._survey.numbers[index]
        different = len(np.unique(self._survey.sample(index)))
        if words > numbers:
            # One word for "no value", such as - or None, may fill most of a column.
            is_one_word = counts[str(self._survey.first_words[index][1])] == words
            return bool(is_one_word and different > _FEW / 2)
        return bool(words == 1 or 20 * words < numbers or different > _FEW / 2)

    def _share_levels(self) -> None:
        """Encode pixels, and columns whose levels are given, whatever values each one has."""
        survey = self._survey
        groups: dict[tuple[float, ...], list[int]] = {}
        for index in self._open():
            request = self._requests[index]
            if request.at or request.kind == "auto":
                groups.setdefault(request.at, []).append(index)
        for levels, members in groups.items():
            if not levels and (at := _image_threshold(survey, members)) is not None:
                levels = (math.ceil(at) if survey.whole[members].all() else at,)
            if levels:
                self._chosen |= dict.fromkeys(members, _shared_encoder(survey, members, levels))

    def _choose_for_numbers(self, index: int, usual_levels: int) -> None:
        survey, request = self._survey, self._requests[index]
        values, span = survey.sample(index), (survey.lows[index], survey.highs[index])
        count = 1 if request.kind == "threshold" else request.levels or usual_levels
        # A nearly constant column may be constant in the sample. Its range still gives a level.
        levels = _quantile_levels(values, count) or (
            _quantile_levels(np.array(span), 1) if span[0] < span[1] else ()
        )
        if levels and survey.is_bit[index]:
            levels = (1,)  # Right for 0/1, -1/+1 and false/true alike.
        elif survey.whole[index]:
            levels = tuple(map(math.ceil, levels))  # No whole number changes sides.
        missing = bool(survey.missing[index])
        if levels:
            fill = _median(values)
            self._chosen[index] = _numeric(levels, fill=fill, missing_bit=missing, span=span)
        elif missing and span[0] == span[1]:
            self._chosen[index] = Binary((MISSING, span[0]))
        else:
            self._skip(index, "constant" if survey.numbers[index] else "empty")

    def _stray_word(self, index: int) -> InputError:
        (row, word), column = self._survey.first_words[index], self._columns[index]
        onehot, skip = (argument("encode", f"{column + 1}={kind}") for kind in ("onehot", "skip"))
        beside = ", unlike others in its column" if self._survey.numbers[index] else ""
        return InputError(
            f"{self._table.place(row, column)}: {not_a_number(str(word), beside)}; "
            f"or give {onehot} or {skip}"
        )

    def _refusal(self, index: int, problem: str) -> InputError:
        column = self._table.column(self._columns[index])
        return InputError(f"{self._table.source}, {column}: {problem}")


class _Survey:
    """Counts and ranges of some columns, from one pass. Each array has an entry for each column.

    Attributes
    ----------
    missing, words
        How many cells are empty, and how many hold text other than true or false.
    bits
        For -1, 0 and 1: how many cells have that value.
    is_bit
        Whether every number is 0 or 1, or every number is -1 or 1, and there are no words.
    lows, highs
        The range of the finite numbers.
    whole
        Whether those are all integers.
    has_amounts
        Whether some of the numbers are amounts, such as 47%.
    first_words
        For a column with words: the row and the text of the first.
    """

    def __init__(self, blocks: Iterable[Block], columns: Sequence[int]) -> None:
        self.columns = np.array(columns, np.intp)
        self.rows = 0
        self.missing, self.words = np.zeros((2, len(columns)), np.int64)
        self.bits = {bit: np.zeros(len(columns), np.int64) for bit in (-1, 0, 1)}
        self.lows, self.highs = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
        self.whole = np.ones(len(columns), np.bool_)
        self.has_amounts = np.zeros(len(columns), np.bool_)
        self.first_words: dict[int, tuple[int, object]] = {}
        self._sample = _Sample(max(SAMPLE_CELLS // len(columns), 64))
        for block in blocks:
            self._add(block)
        self.numbers = self.rows - self.missing - self.words
        bits = self.bits[1] + np.maximum(self.bits[0], self.bits[-1])
        self.is_bit = (bits == self.numbers) & (self.words == 0)
        self._sampled = self._sample.rows()

    def _add(self, block: Block) -> None:
        values, words = numbers(block, self.columns)
        self.rows += len(values)
        self._sample.add(values)
        for bit, counts in self.bits.items():
            counts += np.count_nonzero(values == bit, axis=0)
        if values.dtype.kind == "f":
            self.missing += np.count_nonzero(np.isnan(values), axis=0)
            values = np.where(np.isinf(values), np.nan, values)
            self.whole &= ~(np.floor(values) < values).any(axis=0)
        self.lows = np.fmin(self.lows, np.fmin.reduce(values).astype(np.float64))
        self.highs = np.fmax(self.highs, np.fmax.reduce(values).astype(np.float64))
        if (found := amounts(block, self.columns)) is not None:
            self.has_amounts |= found.any(axis=0)
        if words is not None:
            counts = np.count_nonzero(words, axis=0)
            for index in np.flatnonzero((counts > 0) & (self.words == 0)).tolist():
                row = int(words[:, index].argmax())
                self.first_words[index] = block.rows[row], block.value(row, self.columns[index])
            self.words += counts
            self.missing -= counts

    def sample(self, columns: int | Sequence[int]) -> NDArray[np.float64]:
        """The finite numbers in some columns: of every row, unless the table is very large."""
        values = self._sampled[:, columns].astype(np.float64)
        return np.asarray(values[np.isfinite(values)])


class _Sample:
    """Keeps up to `most` rows, evenly spread. They are chosen by their numbers, not at random."""

    def __init__(self, most: int) -> None:
        self._most, self._seen, self._bound = most, 0, 2**64 - 1
        self._parts: list[tuple[NDArray[np.uint64], NDArray[Any]]] = []

    def add(self, values: NDArray[Any]) -> None:
        tickets = np.arange(self._seen, self._seen + len(values), dtype=np.uint64) * _GOLDEN
        self._seen += len(values)
        self._parts.append(self._kept(tickets, values))
        while sum(len(tickets) for tickets, _ in self._parts) > self._most:
            self._bound //= 2
            self._parts = [self._kept(*part) for part in self._parts]

    def _kept(
        self, tickets: NDArray[np.uint64], values: NDArray[Any]
    ) -> tuple[NDArray[np.uint64], NDArray[Any]]:
        kept = tickets <= self._bound
        return tickets[kept], values[kept]

    def rows(self) -> NDArray[Any]:
        parts, self._parts = self._parts, []
        return np.concatenate([values for _, values in parts])


def _count_categories(blocks: Iterable[Block], columns: Sequence[int]) -> list[Counter[Category]]:
    """How often each column has each value. Counting stops where there are far too many."""
    counters: list[Counter[Category]] = [Counter() for _ in columns]
    for block in blocks if columns else ():
        open_ = [index for index, each in enumerate(counters) if not _is_uncounted(each)]
        found = categories(block, np.array(columns, np.intp)[open_])
        for index, (values, which) in zip(open_, found, strict=True):
            for value, count in zip(values, np.bincount(which).tolist(), strict=True):
                counters[index][value] += count
    return counters


def _is_uncounted(counter: Counter[Category]) -> bool:
    return len(counter) > _MOST_COUNTED


def _default_levels(numeric_columns: int) -> int:
    """A thermometer's levels: 4, or up to 16 if there are few numeric columns."""
    return min(max(512 // max(numeric_columns, 1), 4), 16)


def _quantile_levels(values: NDArray[np.float64], count: int) -> tuple[float, ...]:
    """Up to `count` levels that split the values as evenly as their ties allow."""
    distinct, repeats = np.unique(values, return_counts=True)
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > count:
        below = np.cumsum(repeats)[:-1]
        wanted = np.arange(1, count + 1) * len(values) / (count + 1)
        gaps = np.unique(np.searchsorted((below[:-1] + below[1:]) / 2, wanted))
    return tuple(_between(float(distinct[gap]), float(distinct[gap + 1])) for gap in gaps)


def _between(low: float, high: float) -> float:
    """A short decimal well inside a gap, so that rounding the data cannot change a bit."""
    middle, slack = low / 2 + high / 2, high / 4 - low / 4
    for digits in range(1, 18):
        level = float(f"{middle:.{digits}g}")
        if abs(level - middle) <= slack and low < level <= high:
            return level
    return high


def _median(values: NDArray[np.float64]) -> float | None:
    """The lower median, which is always one of the values."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else None


def _numeric(levels: tuple[float, ...], **common: Any) -> Numeric:
    return Thermometer(levels, **common) if levels[1:] else Threshold(levels[0], **common)


def _shared_encoder(survey: _Survey, columns: list[int], levels: tuple[float, ...]) -> Numeric:
    """One encoder for several columns, with the range and the median of them all."""
    low, high = float(survey.lows[columns].min()), float(survey.highs[columns].max())
    span = (low, high) if low <= high else None
    return _numeric(levels, fill=_median(survey.sample(columns)), span=span)


def _image_threshold(survey: _Survey, columns: list[int]) -> float | None:
    """The middle of the columns' common range, if they look like the pixels of an image."""
    if len(columns) < _MAYBE_IMAGE:
        return None
    lows, highs = survey.lows[columns], survey.highs[columns]
    low, high = float(lows.min()), float(highs.max())
    if not 0 < (width := high - low) < math.inf:
        return None
    if np.mean((lows <= low + width / 10) & (highs >= high - width / 10)) < 0.25:
        return None
    middle = low + width / 2
    if len(columns) < _SURELY_IMAGE:
        near_the_ends = np.abs(survey.sample(columns) - middle) >= width / 4
        if near_the_ends.mean() < _NEAR_THE_ENDS:
            return None
    # Bytes, or bytes scaled to 0..1, get the usual threshold even if they miss the range's ends.
    for top, usual in ((255, 128.0), (1, 0.5)):
        if 0 <= low <= top / 10 and 0.9 * top <= high <= top:
            return usual
    return middle
