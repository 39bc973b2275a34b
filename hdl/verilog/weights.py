"""Moves a folded core's weights out of its Verilog, into files for `$readmemh`."""

import re
from typing import NamedTuple

from ..lib.sizes import ceil_div

READMEMH = re.compile(r'^ *initial \$readmemh\("(\w+\.hex)", \w+\);', re.MULTILINE)
"""The statement that reads such a file, from the folder in which a tool runs."""

_ARRAY = re.compile(
    r"^  reg \[(\d+):0\] ([a-z_]+([\d_]+)) \[(\d+):0\];\n  initial begin\n(.*?)^  end$",
    re.MULTILINE | re.DOTALL,
)
_WORD = re.compile(r"= \d+'([dh])(\w+);")
# The checksum is a polynomial in a file's 32-bit slices, which a simulator is quick to evaluate.
SLICE_BITS, FACTOR, MODULUS = 32, 1_000_003, (1 << 32) - 5


class WeightFile(NamedTuple):
    """The contents of one Verilog array. The file's name is the core's and then `suffix`."""

    suffix: str
    width: int
    words: list[int]

    @property
    def text(self) -> str:
        return "".join(f"{word:0{ceil_div(self.width, 4)}x}\n" for word in self.words)

    @property
    def slices(self) -> int:
        """Those of a word."""
        return ceil_div(self.width, SLICE_BITS)

    @property
    def checksum(self) -> int:
        total, mask = 1, (1 << SLICE_BITS) - 1
        for word in self.words:
            for low in range(0, self.width, SLICE_BITS):
                total = (total * FACTOR + (word >> low & mask)) % MODULUS
        return total


def words_wanted(text: str, file: str) -> int:
    """The length of the array that an export's Verilog fills from `file`; 0 if it is not seen."""
    statement = rf'\[0:(\d{{1,9}})\];\n *initial \$readmemh\("{re.escape(file)}"'
    return int(match[1]) + 1 if (match := re.search(statement, text)) else 0


def without_weights(text: str, top: str) -> tuple[str, list[WeightFile]]:
    """The Verilog of the core `top` with `$readmemh` in place of its weights, and the files."""
    files = []

    def reading(array: re.Match[str]) -> str:
        high, name, label, last, body = array.groups()
        words = [int(digits, 16 if base == "h" else 10) for base, digits in _WORD.findall(body)]
        files.append(file := WeightFile(f"_weights{label}.hex", int(high) + 1, words))
        # Editions of Verilog disagree on which end of a falling range is filled first.
        declaration = f"  reg [{high}:0] {name} [0:{last}];"
        return f'{declaration}\n  initial $readmemh("{top}{file.suffix}", {name});'

    before, head, rest = text.partition(f"\nmodule {top}__weights(")
    body, end, after = rest.partition("\nendmodule")
    return before + head + _ARRAY.sub(reading, body) + end + after, files
