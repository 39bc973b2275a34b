"""The constant arrays of a network in C."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..encoding.codes import Ladder
from ..encoding.raw import RawColumns
from ..model.fields import Field, integers
from ..model.layer import Layer
from ..model.network import Network
from .text import LINE_LENGTH

WORD_BITS = 32


def type_bytes(field: Field) -> int:
    """The size of the narrowest C type that holds a value of `field`."""
    return next(size for size in (1, 2, 4, 8) if field.width <= 8 * size)


def type_name(field: Field) -> str:
    return f"{'' if field.signed else 'u'}int{8 * type_bytes(field)}_t"


@dataclass(frozen=True)
class CArray:
    """Numbers of one `field`, in one or two dimensions."""

    values: NDArray[Any]
    field: Field
    spelling: str = "{}"

    @classmethod
    def of(cls, numbers: ArrayLike) -> "CArray":
        """In the narrowest signed type, which mixes with any other number without surprises."""
        values = np.asarray(numbers, np.int64)
        return cls(values, integers(values.size, min(int(values.min()), -1), int(values.max())))

    @property
    def size(self) -> int:
        return self.field.count * type_bytes(self.field)

    def lines(self) -> Iterator[str]:
        """What stands between the braces of its definition."""
        ends = self.values.min(), self.values.max()
        in_line = (LINE_LENGTH - 8) // max(len(self.spelling.format(end)) + 2 for end in ends)
        for row in np.atleast_2d(self.values):
            texts = [*map(self.spelling.format, row.tolist())]
            parts = [", ".join(texts[at : at + in_line]) for at in range(0, len(texts), in_line)]
            yield ",\n    ".join(parts) if row.ndim == self.values.ndim else _braced(parts)


def _braced(parts: list[str]) -> str:
    return "{" + ",\n     ".join(parts) + "},"


def tables_of(network: Network, columns: RawColumns | None) -> dict[str, CArray]:
    """Every array that the templates use, by its name in C."""
    numbers: dict[str, ArrayLike | None] = {}
    if columns:
        numbers |= (
            _integer_columns(columns) if columns.encoding.input_range else _bit_columns(columns)
        )
    numbers |= {"scales": network.scales, "biases": network.biases}
    numbers["tie_ranks"] = np.argsort(network.tie_order) if network.tie_order else None
    tables = {name: CArray.of(each) for name, each in numbers.items() if each is not None}
    for index, layer in enumerate(network.layers):
        tables[f"weights_{index}"] = _weights(layer)
        if not (network.scales and index == len(network.layers) - 1):
            tables[f"thresholds_{index}"] = CArray.of(layer.thresholds)
    return tables


def _weights(layer: Layer) -> CArray:
    octets = np.packbits(layer.weights > 0, axis=1, bitorder="little")
    filled = np.pad(octets, ((0, 0), (0, -octets.shape[1] % (WORD_BITS // 8))))
    words = np.ascontiguousarray(filled).view("<u4")
    return CArray(words, Field(words.size, WORD_BITS, "unsigned"), "0x{:08x}")


def _bit_columns(columns: RawColumns) -> dict[str, ArrayLike]:
    """Each bit is 1 for one range of codes."""
    top = columns.form.codes[-1]
    ranges = [each for ladder in columns.ladders for each in _ranges(ladder, top)]
    return {
        "column_bits": [ladder.width for ladder in columns.ladders],
        "least_codes": [least for least, _ in ranges],
        "most_codes": [most for _, most in ranges],
    }


def _ranges(ladder: Ladder, top: int) -> Iterator[tuple[int, int]]:
    of_top = ladder.inputs(np.array(top))  # It may stand for a missing value.
    for level, is_set in zip(ladder.levels, of_top, strict=True):
        yield level, level if ladder.kind == "equals" else top - (not is_set)


def _integer_columns(columns: RawColumns) -> dict[str, ArrayLike]:
    """Equal ladders share their levels. Of those in equal steps, only the first is listed."""
    levels: list[int] = []
    entries: dict[Ladder, tuple[int, ...]] = {}
    for ladder in dict.fromkeys(columns.ladders):
        step = ladder.levels.step if isinstance(ladder.levels, range) else 0
        entries[ladder] = ladder.low, len(ladder.levels), len(levels), step
        levels += ladder.levels[:1] if step else ladder.levels
    names = "column_lows", "column_levels", "column_starts", "column_steps"
    by_name = np.array([entries[ladder] for ladder in columns.ladders]).T
    return {**dict(zip(names, by_name, strict=True)), "levels": levels}
