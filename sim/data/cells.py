"""What the text of one cell stands for."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .table import Block, Spellings

MISSING = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])

# Spreadsheets in much of the world write a decimal comma, and typeset text a real minus sign.
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_PLAIN = str.maketrans({",": ".", "\N{MINUS SIGN}": "-"})
_TRUTHS = {"false": 0.0, "true": 1.0}
_LONGEST_NUMBER = 64


def number(text: str) -> float | None:
    """The value of a number, or of true or false in any case; otherwise None."""
    if len(text) > _LONGEST_NUMBER:
        return None
    plain = text.translate(_PLAIN)
    return float(plain) if _NUMBER.fullmatch(plain) else _TRUTHS.get(text.lower())


def is_bit(text: str) -> bool:
    return number(text) in (-1, 0, 1)


def text_block(places: NDArray[np.integer], rows: Sequence[int], words: Sequence[str]) -> Block:
    """The block whose cells are `words[places]`."""
    words = ["" if word in MISSING else word for word in words]
    numbers = [None if word.lower() in _TRUTHS else number(word) for word in words]
    texts: dict[str, int] = {}
    codes = [
        texts.setdefault(word, len(texts)) if value is None else -1
        for word, value in zip(words, numbers, strict=True)
    ]

    def written(column: int) -> Spellings:
        return_words = np.array(words, object)[places[:, column]]
        distinct, which = np.unique(return_words, return_inverse=True)
        return distinct.tolist(), which

    all_codes = np.array(codes, np.int32)[places] if texts else None
    return Block(np.array(numbers, float)[places], rows, all_codes, list(texts), written)
