"""The encoders that a user asks for, each written [COLUMN=]KIND[:NUMBER]."""

import math
from dataclasses import dataclass

from ..errors import InputError, check_integer, naming, quote

MAX_LEVELS = 1 << 10
_KINDS = "auto, binary, onehot, threshold[:T], thermometer[:K] or skip"


@dataclass(frozen=True)
class Request:
    """`column` is None for all columns. `at` is a threshold's, and `levels` a thermometer's."""

    kind: str = "auto"
    column: str | None = None
    at: float | None = None
    levels: int | None = None

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("threshold", "thermometer")

    @property
    def is_categorical(self) -> bool:
        return self.kind in ("binary", "onehot")


def parse_request(text: str) -> Request:
    with naming(f"--encode {quote(text)}"):
        name, equals, encoder = str(text).rpartition("=")
        column = name if equals else None
        kind, colon, number = encoder.strip().lower().replace("one-hot", "onehot").partition(":")
        if colon and kind == "threshold":
            return Request(kind, column, at=_finite(number))
        if colon and kind == "thermometer":
            levels = int(number) if number.isdecimal() and len(number) < 10 else number
            return Request(kind, column, levels=check_integer("K", levels, 1, MAX_LEVELS))
        if colon or kind not in ("auto", "binary", "onehot", "threshold", "thermometer", "skip"):
            raise InputError(f"write [COLUMN=]KIND, where KIND is {_KINDS}")
        return Request(kind, column)


def _finite(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"T must be a finite number, not {quote(text)}")
