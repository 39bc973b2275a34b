"""Parses RTLIL, the text in which Yosys writes a design.

Yosys's JSON merges connected wires, which would hide a wire with two drivers. RTLIL does not.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..toolchain.programs import ToolError

ZERO = 0
ONE = 1
UNKNOWN = 2
CONSTANTS = 3
"""The number of constant bits, above which a module's own bits are numbered."""


@dataclass(slots=True)
class RtlilCell:
    kind: str
    name: str
    parameters: dict[str, str] = field(default_factory=dict)
    ports: dict[str, list[int]] = field(default_factory=dict)


@dataclass
class Module:
    """A parsed module. Each signal is a list of numbered bits, least significant first."""

    size: int = CONSTANTS
    wires: dict[str, range] = field(default_factory=dict)
    directions: dict[str, str] = field(default_factory=dict)
    cells: list[RtlilCell] = field(default_factory=list)
    assignments: list[tuple[list[int], list[int]]] = field(default_factory=list)

    def ports(self, direction: str) -> dict[str, range]:
        return {name: self.wires[name] for name, way in self.directions.items() if way == direction}


def parse_rtlil(lines: Iterable[str]) -> dict[str, Module]:
    """The modules by name. Names from the source start with a backslash, Yosys's own with $."""
    modules: dict[str, Module] = {}
    module, cell = Module(), None
    for line in lines:
        match line.split():
            case ["module", name]:
                module = modules[name] = Module()
            case ["wire", *options, name]:
                width = int(options[options.index("width") + 1]) if "width" in options else 1
                module.wires[name] = range(module.size, module.size + width)
                module.size += width
                for direction in {"input", "output", "inout"}.intersection(options):
                    module.directions[name] = direction
            case ["cell", kind, name]:
                module.cells.append(cell := RtlilCell(kind, name))
            case ["parameter", *_, name, value] if cell:
                cell.parameters[name] = value
            case ["connect", port, *words] if cell:
                cell.ports[port] = _signal(words[::-1], module)
            case ["connect", *words]:
                words.reverse()
                module.assignments.append((_signal(words, module), _signal(words, module)))
            case ["end"]:
                cell = None
            case [] | ["attribute" | "parameter" | "memory", *_]:
                pass
            case _ if line.startswith(" "):  # The other lines lie outside every module.
                raise ToolError(f"cannot understand Yosys's output: {line.strip()[:100]}")
    return modules


def _signal(words: list[str], module: Module) -> list[int]:
    """Take one signal off the end of `words`, which are in reverse order."""
    word = words.pop()
    if word == "{":
        pieces = []
        while words[-1] != "}":
            pieces.append(_signal(words, module))
        words.pop()
        return [bit for piece in reversed(pieces) for bit in piece]
    if word[0] not in "\\$":
        return _constant(word)
    bits = module.wires[word]
    if words and words[-1][0] == "[":
        high, _, low = words.pop()[1:-1].partition(":")
        bits = bits[int(low or high) : int(high) + 1]
    return list(bits)


def _constant(word: str) -> list[int]:
    width, quote, digits = word.partition("'")
    if not quote:
        return [int(word) >> place & 1 for place in range(32)]
    bits = [{"0": ZERO, "1": ONE}.get(digit, UNKNOWN) for digit in reversed(digits.lstrip("s"))]
    # A constant that is all X is written with a single digit.
    return (bits + [UNKNOWN] * int(width))[: int(width)]
