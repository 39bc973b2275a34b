"""The part of the layout guessing that decides whether a row holds names or data."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from ...errors import InputError, argument, quote
from ..cells import MISSING_SPELLINGS, amount, number
from ..table import USUAL_LABEL_NAMES, Hints

_JUDGED_COLUMNS = 1000
# How unlikely a row of data must be before it is taken for names.
_UNLIKELY = 0.01
_SURELY_NUMBERED = 16


@dataclass
class HeaderEvidence:
    """How a row compares with the rows below it. Each attribute holds indices of columns.

    Attributes
    ----------
    over_numbers
        Words above numbers.
    numbers
        Numbers above numbers.
    outliers
        Those of `numbers` that lie far from all the rest.
    recurring
        Words that recur below, or that the network knows as values.
    new
        Other cells above words, each with the chance that a row of data has a new word there.
    """

    over_numbers: list[int] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    outliers: list[int] = field(default_factory=list)
    recurring: list[int] = field(default_factory=list)
    new: dict[int, float] = field(default_factory=dict)

    @property
    def fitting(self) -> int:
        return len(self.numbers) + len(self.recurring)

    @property
    def strange(self) -> int:
        return len(self.over_numbers) + len(self.new)


def weigh(cells: Sequence[str], below: Sequence[Sequence[str]], hints: Hints) -> HeaderEvidence:
    """Compare each cell of a row with the column below it."""
    evidence, known = HeaderEvidence(), _folded(hints.known_values)
    for index in sorted({*range(min(len(cells), _JUDGED_COLUMNS)), len(cells) - 1}):
        if (cell := cells[index]) in MISSING_SPELLINGS:
            continue
        column = Counter(
            row[index].casefold()
            for row in below
            if index < len(row) and row[index] not in MISSING_SPELLINGS
        )
        found = {word: number(word) for word in column}
        found_amounts = {
            word: value
            for word, plain in found.items()
            if plain is None and (value := amount(word, ",", is_grouped=True)) is not None
        }
        found |= found_amounts
        values = [value for value in found.values() if value is not None]
        # One slip does not make a column of numbers a column of words.
        words = sum(count for word, count in column.items() if found[word] is None)
        numeric = 4 * words <= column.total()
        # Above plain numbers, 25% is more likely a name.
        if (value := number(cell)) is None and found_amounts:
            value = amount(cell, ",", is_grouped=True)
        if numeric and value is not None:
            evidence.numbers.append(index)
            if column.total() > 3 and _is_far(value, values):
                evidence.outliers.append(index)
        elif cell.casefold() in column or cell.casefold() in known:
            evidence.recurring.append(index)
        elif numeric and values:
            evidence.over_numbers.append(index)
        elif cell.casefold() in USUAL_LABEL_NAMES or (column and known.issuperset(column)):
            evidence.new[index] = _UNLIKELY / 2
        else:
            # Good and Turing's estimate: new words are as common as those seen once.
            once = sum(count == 1 for count in column.values())
            evidence.new[index] = (once + 1) / (column.total() + 1)
    return evidence


def has_known_names(cells: Sequence[str], hints: Hints) -> bool:
    names = [cell.casefold() for cell in cells if cell]
    found = _folded(hints.known).intersection(names) - _folded(hints.known_values)
    if any(number(name) is None for name in found):
        return 2 * len(found) > len(names)
    # The names are numbers, such as years. Data would not equal them all, unless they are short.
    return len(found) == len(names) > 1 and min(map(len, found)) > 2


def is_header(
    where: str, cells: Sequence[str], below: Sequence[Sequence[str]], hints: Hints
) -> bool:
    """Decide whether a row holds names, or refuse it if it could be either names or data."""
    if has_known_names(cells, hints) or (len(cells) > 2 and list(cells) == list(hints.known)):
        return True
    # Files that were joined repeat their header, which must not make its words look like values.
    others = [row for row in below if row != cells]
    if 10 * (len(below) - len(others)) <= len(below) and all(
        number(cell) is None for cell in cells
    ):
        below = others
    evidence = weigh(cells, below, hints)
    if not below:
        return not (evidence.fitting or hints.known_values)
    if _numbers_two_columns(cells, below):
        return True
    decision = _numbered(cells, below, evidence) if _counts_up(cells) else verdict(evidence)
    if decision and hints.known_values and _may_be_unseen(cells, evidence):
        decision = None
    if decision is False and _may_be_years(cells, evidence):
        decision = None if cells[0] else True
    if decision is None:
        column = next(iter([*evidence.over_numbers, *evidence.new, 0]))
        raise InputError(
            f"{where}, column {column + 1}: {quote(cells[column])} could be a column's name or a "
            f"value; say which with {argument('header', True)} or {argument('header', False)}"
        )
    return decision


def verdict(evidence: HeaderEvidence) -> bool | None:
    """True for names, False for data, None if the row could be either."""
    if not evidence.strange:
        return False
    chance = math.prod(evidence.new.values())
    if len(evidence.over_numbers) > 2 * evidence.fitting:
        return True
    if evidence.numbers:
        # Years or wavelengths as names.
        if evidence.outliers == evidence.numbers and not evidence.recurring:
            if evidence.over_numbers:
                return True
            if chance < 10 * _UNLIKELY:
                return None
        if not evidence.over_numbers or evidence.fitting > evidence.strange:
            return False
        return None
    if evidence.strange > evidence.fitting:
        if evidence.over_numbers or chance < _UNLIKELY ** (1 + evidence.fitting / 2):
            return True
        return False if evidence.fitting and chance > 10 * _UNLIKELY else None
    return None if evidence.over_numbers or chance < _UNLIKELY**2 else False


def _may_be_unseen(cells: Sequence[str], evidence: HeaderEvidence) -> bool:
    """Whether words taken for names could as well be categories that a network never saw."""
    few = len({cells[index] for index in evidence.new}) < 3
    return _is_only_words(cells, evidence) and (few or bool(evidence.recurring))


def header_warnings(
    where: str, names: Sequence[str], below: Sequence[Sequence[str]], hints: Hints
) -> list[str]:
    """Warn if a row is taken for a header only because the network never saw its words."""
    if hints.header or hints.known or not hints.known_values or not names[0]:
        return []
    if not _is_only_words(names, weigh(names, below, hints)):
        return []
    return [
        f"{where}: {quote(list(names))} is taken for a header, though training had none; "
        f"give {argument('header', True)} if it is one, "
        f"or {argument('header', False)} if it is data"
    ]


def _is_only_words(cells: Sequence[str], evidence: HeaderEvidence) -> bool:
    """Whether a row is words above words, and does not end in a usual name for a label."""
    has_numbers = evidence.over_numbers or evidence.numbers
    return not has_numbers and cells[-1].casefold() not in USUAL_LABEL_NAMES


def _may_be_years(cells: Sequence[str], evidence: HeaderEvidence) -> bool:
    """Whether a row's numbers rise, and each is far from all those below it."""
    values = [number(cells[index]) or 0 for index in evidence.outliers]
    rising = all(low < high for low, high in pairwise(values))
    return rising and len(values) == evidence.fitting > 1


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether a row numbers its columns, as pandas does when they have no names."""
    numbers = [cell for cell in cells if number(cell) is not None]
    return len(numbers) > 2 and any(
        numbers == [str(first + step) for step in range(len(numbers))] for first in (0, 1)
    )


def _numbers_two_columns(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a leading 0 and 1 are names: beside pandas' index, or above mostly fractions."""
    if list(cells[:3]) == ["", "0", "1"]:
        return len(below) > 1 and all(row[0] == str(index) for index, row in enumerate(below))
    if list(cells[:2]) != ["0", "1"] or len(below) < 4 or any(map(number, cells[2:])):
        return False
    whole = sum(not (number(cell) or 0) % 1 for row in below for cell in row[:2])
    return 4 * whole < len(below)


def _numbered(
    cells: Sequence[str], below: Sequence[Sequence[str]], evidence: HeaderEvidence
) -> bool | None:
    """The `verdict` for a row that counts 0, 1, 2 or 1, 2, 3."""
    if len(cells) >= _SURELY_NUMBERED or not cells[0]:
        return True
    if any(number(cells[index]) is None for index in evidence.recurring):
        return False
    values = {number(row[index]) for row in below for index in evidence.numbers if index < len(row)}
    unlike = values <= {-1, 0, 1, None} or any(value % 1 for value in values if value)
    if evidence.over_numbers or min(evidence.new.values(), default=1) < 10 * _UNLIKELY:
        return True
    if "0" in cells:
        return unlike or None
    return None if len(evidence.numbers) > 4 else False


def _is_far(value: float, values: Sequence[float]) -> bool:
    low, high = min(values), max(values)
    return not low - (high - low) - 1 <= value <= high + (high - low) + 1


def _folded(names: Collection[str]) -> set[str]:
    return {str(name).strip().casefold() for name in names}
