"""Choosing each column's encoder from the training rows. docs/data.md has the rules."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..encoding.encoders import (
    MISSING,
    Binary,
    Bit,
    Category,
    Encoder,
    Integer,
    OneHot,
    Skip,
)
from ..errors import InputError, argument, check_list, naming, quote
from ..limits import MAX_STEPS
from .amounts import split_unit
from .cells import is_doubtful_amount, merged, not_a_number
from .levels import (
    bit_encoder,
    common_span,
    default_levels,
    equal_steps,
    image_threshold,
    looks_like_pixels,
    median,
    middle_level,
    quantile_levels,
    shared_encoder,
)
from .survey import MAX_CATEGORIES, Survey, count_categories, is_uncounted
from .table import Block, Table

MAX_LEVELS = 1 << 10
_USUAL_BITS, _MOST_BITS = 8, 16
_KINDS = (
    "auto, binary, onehot, threshold[:T], thermometer[:K], thermometer:A,B,..., integer[:BITS] "
    "or skip"
)

MAX_AUTOMATIC_CATEGORIES = 256
_VARIED = "free text, ids or too many categories"
# This many different values are accepted as categories, however few rows the table has.
_FEW = 20
# Numbers may come in a few units, such as g and kg. Many more are the letters of a code, as in 12F.
_MOST_UNITS = 5
# A column with this many times the range of another drowns it in a sum.
_OUTWEIGHS = 10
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
    to fit, or the `bits` of an integer.
    """

    kind: str = "auto"
    column: str | None = None
    at: tuple[float, ...] = ()
    levels: int | None = None
    bits: int = _USUAL_BITS

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("threshold", "thermometer", "integer")

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("binary", "onehot")


def parse_requests(encode: object) -> tuple[EncoderRequest, ...]:
    """From the argument `encode`: one text, or several."""
    texts = [encode] if isinstance(encode, str) else check_list(argument("encode"), encode)
    return tuple(map(_request, texts))


def _request(text: str) -> EncoderRequest:
    with naming(f"{argument('encode')} {quote(text)}"):
        name, equals, encoder = str(text).rpartition("=")
        column = name if equals else None
        kind, colon, number = encoder.strip().lower().replace("one-hot", "onehot").partition(":")
        if colon and kind == "threshold":
            return EncoderRequest(kind, column, at=(_finite("T", number),))
        if kind == "thermometer" and "," in number:
            return EncoderRequest(kind, column, at=_levels(number))
        if colon and kind == "thermometer":
            meaning = "it counts the levels, and one fixed level is threshold:T"
            return EncoderRequest(kind, column, levels=_count("K", number, MAX_LEVELS, meaning))
        if kind == "integer":
            meaning = "it is the width of each input"
            bits = _count("BITS", number, _MOST_BITS, meaning) if colon else _USUAL_BITS
            return EncoderRequest(kind, column, bits=bits)
        if colon or kind not in ("auto", "binary", "onehot", "threshold", "thermometer", "skip"):
            raise InputError(f"write [COLUMN=]KIND, where KIND is {_KINDS}")
        return EncoderRequest(kind, column)


def _count(name: str, text: str, most: int, meaning: str) -> int:
    if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most:
        return int(text)
    raise InputError(f"{name} must be an integer from 1 to {most:,}, not {quote(text)}; {meaning}")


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
    as_image
        Whether the columns are pixels, which all get the same encoder, even if they are constant.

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
    outweighed
        Two of the table's columns that keep their values, of which the first varies far less.
    """

    def __init__(
        self,
        table: Table,
        blocks: Callable[[], Iterable[Block]],
        columns: Sequence[int],
        requests: Mapping[int | None, EncoderRequest],
        *,
        keep_case: bool,
        as_image: bool = False,
    ) -> None:
        self._table, self._columns, self._keep_case = table, columns, keep_case
        self._survey = Survey(blocks(), columns)
        self._requests = [
            requests.get(each, requests.get(None, EncoderRequest())) for each in columns
        ]
        self._chosen: dict[int, Encoder] = {}
        self.skipped: dict[str, list[int]] = {}
        self.counters: list[int] = []
        self.measures: dict[int, str] = {}
        self.merges: dict[int, Sequence[Category]] = {}
        self.outweighed: tuple[int, int] | None = None

        for index, request in enumerate(self._requests):
            if request.kind == "skip":
                self._chosen[index] = Skip()
            elif request.column is None and self._is_row_label(index):
                self._skip(index, "row numbers or ids")
            elif request.column is None and table.names and self._counts_rows(index):
                self.counters.append(columns[index])
        if as_image:
            self._check_pixels()
        self._keep_bits()
        nominal = [index for index in self._open() if not as_image and self._is_nominal(index)]
        counters = count_categories(blocks(), [columns[index] for index in nominal])
        for index, counts in zip(nominal, counters, strict=True):
            self._choose_for_categories(index, counts)
        if any(self._requests[index].kind == "integer" for index in self._used()):
            self._choose_integers(as_image=as_image)
        elif as_image and self._open():
            self._choose_for_pixels()
        self._share_levels()
        numeric = self._open()
        for index in numeric:
            self._choose_for_numbers(index, default_levels(len(numeric)))
        self.encoders = [self._chosen[index] for index in range(len(columns))]

    def _used(self) -> list[int]:
        return [index for index in range(len(self._columns)) if self._chosen.get(index) != Skip()]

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
            if is_uncounted(counts):  # Merging so many spellings would take long.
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
        elif is_uncounted(counts) or size > MAX_CATEGORIES:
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
            if not levels and (at := image_threshold(survey, members)) is not None:
                levels = (at,)
            if levels:
                self._chosen |= dict.fromkeys(members, shared_encoder(survey, members, levels))

    def _choose_for_numbers(self, index: int, usual_levels: int) -> None:
        survey, request = self._survey, self._requests[index]
        values, span = survey.sample(index), (survey.lows[index], survey.highs[index])
        count = 1 if request.kind == "threshold" else request.levels or usual_levels
        # A nearly constant column may be constant in the sample. Its range still gives a level.
        levels = quantile_levels(values, count) or (
            quantile_levels(np.array(span), 1) if span[0] < span[1] else ()
        )
        if levels and survey.is_bit[index]:
            levels = (1,)  # Right for 0/1, -1/+1 and false/true alike.
        elif survey.whole[index]:
            levels = tuple(map(math.ceil, levels))  # No whole number changes sides.
        missing = bool(survey.missing[index])
        if levels:
            fill = median(values)
            self._chosen[index] = bit_encoder(levels, fill=fill, missing_bit=missing, span=span)
        elif missing and span[0] == span[1]:
            self._chosen[index] = Binary((MISSING, span[0]))
        else:
            self._skip(index, "constant" if survey.numbers[index] else "empty")

    def _check_pixels(self) -> None:
        for index in self._open():
            request = self._requests[index]
            if request.column is not None or request.is_categorical:
                raise self._refusal(
                    index,
                    "an image's pixels share one encoder; choose threshold, thermometer or integer "
                    "for all columns",
                )
            if self._survey.words[index]:
                raise self._stray_word(index)

    def _choose_for_pixels(self) -> None:
        survey, pixels = self._survey, self._open()
        request, span = self._requests[pixels[0]], common_span(survey, pixels)
        levels = request.at
        if not levels and span and span[0] < span[1]:
            count = request.levels or default_levels(len(pixels))
            levels = (middle_level(survey, pixels),)
            if request.kind == "thermometer" and count > 1:
                # Quantiles would crowd at the background's value.
                levels = tuple(np.unique(np.linspace(*span, count + 2)[1:-1]).tolist())
        if levels:
            self._chosen |= dict.fromkeys(pixels, shared_encoder(survey, pixels, levels))
        for index in self._open():
            self._skip(index, "constant" if span else "empty")

    def _choose_integers(self, *, as_image: bool) -> None:
        """Keep whole numbers if all fit. Otherwise give every column the same range of integers.

        No weight can make up for a narrow range, since each is +1 or -1.
        """
        survey = self._survey
        for index in self._used():
            self._check_integer(index)
        members = self._open()
        tops = np.array([1 << self._requests[index].bits for index in members])
        lows, highs = survey.lows[members], survey.highs[members]
        is_signed = bool((lows < 0).any())
        starts = -tops // 2 * is_signed
        are_kept = (survey.whole[members] & (lows >= starts) & (highs < starts + tops)).all()
        are_pixels = as_image or (len(set(tops)) == 1 and looks_like_pixels(survey, members))
        groups = [members] if are_pixels else [[index] for index in members]
        if are_kept and not are_pixels:
            self._compare_ranges(members)
        steps = 0
        for group in groups:
            span, count = common_span(survey, group), 1 << self._requests[group[0]].bits
            if span is None or (span[0] == span[1] and not are_kept):
                for index in group:
                    self._skip(index, "constant" if span else "empty")
                continue
            low = -count // 2 if is_signed or not are_kept else 0
            encoder: Encoder = Integer(low, low + count - 1)
            if not are_kept or survey.missing[group].any():  # Only a quantiser fills a gap.
                if (steps := steps + count - 1) > MAX_STEPS:
                    problem = f"the columns up to here need over {MAX_STEPS:,} levels"
                    raise self._refusal(group[0], f"{problem}; choose integers of fewer bits")
                ends = (low, low + count - 1) if are_kept else span
                if not math.isfinite(ends[1] - ends[0]):
                    raise self._refusal(group[0], "the range is too wide for steps; rescale it")
                encoder = equal_steps(ends, low, count, median(survey.sample(group)), span)
            self._chosen |= dict.fromkeys(group, encoder)

    def _check_integer(self, index: int) -> None:
        skip = argument("encode", f"{self._columns[index] + 1}=skip")
        if self._requests[index].kind != "integer":
            raise self._refusal(
                index,
                "this column would be bits, but a network takes either bits or integers; "
                f"choose integer for every column, or give {skip}",
            )
        if index in self._chosen:
            word = self._survey.first_words.get(index)
            example = f", such as {quote(word[1])} in row {word[0]}," if word else ""
            raise self._refusal(
                index, f"categories{example} cannot be integers; write numbers, or give {skip}"
            )

    def _compare_ranges(self, members: list[int]) -> None:
        widths = {i: self._survey.highs[i] - self._survey.lows[i] for i in members}
        if varied := sorted((i for i in members if widths[i] > 0), key=widths.__getitem__):
            least, most = varied[0], varied[-1]
            if widths[most] > _OUTWEIGHS * widths[least]:
                self.outweighed = self._columns[least], self._columns[most]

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
