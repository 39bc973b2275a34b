"""What the text of one cell stands for."""

import re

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
