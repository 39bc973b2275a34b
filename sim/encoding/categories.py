"""When two spellings are one category, or one class, and in what order categories stand."""

import unicodedata
from collections.abc import Mapping, Sequence

from .encoders import TRUTHS, Category

# NFKC would do this too, but would also make x² and x2 one.
_NARROW = {0xFEE0 + code: code for code in range(0x21, 0x7F)}


def folded(text: str, *, keep_case: bool = False) -> str:
    """The same for every case, spacing and width of a text, however its accents are stored."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_NARROW))
    spaced = " ".join(text.split())
    return spaced if keep_case else spaced.casefold()


def key(category: Category, *, keep_case: bool = False) -> Category:
    """What all spellings of a category share. False and true are 0 and 1."""
    if not isinstance(category, str):
        return category
    return TRUTHS.get(category.lower(), folded(category, keep_case=keep_case))


def merged(counts: Mapping[Category, int], *, keep_case: bool) -> list[list[Category]]:
    """The spellings of each category, the commonest first. Numbers rise, and then texts do."""
    groups: dict[Category, list[Category]] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], str(spelling))):
        groups.setdefault(key(spelling, keep_case=keep_case), []).append(spelling)
    return [groups[each] for each in sorted(groups, key=_order)]


def _order(category: Category) -> tuple[bool, Category, Category]:
    return isinstance(category, str), key(category), category


class Finder:
    """Finds a value among categories: in its own case, or else in another if only one has that."""

    def __init__(self, categories: Sequence[Category]) -> None:
        self._exact = {category: place for place, category in enumerate(categories)}
        self._cased = {key(each, keep_case=True): place for each, place in self._exact.items()}
        self._folded: dict[Category, int] = {}
        for category, place in self._exact.items():
            self._folded[key(category)] = -1 if key(category) in self._folded else place

    def place(self, value: Category) -> int:
        """-1 for a value that is none of them."""
        if value in self._exact:
            return self._exact[value]
        return self._cased.get(key(value, keep_case=True), self._folded.get(key(value), -1))
