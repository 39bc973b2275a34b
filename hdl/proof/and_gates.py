"""A circuit of AND gates, inverters and registers, which is the form that ABC reads."""

from collections.abc import Iterable, Iterator
from itertools import count

from .circuit import ALWAYS


class AndGates:
    """A circuit under construction, in which equal gates are made only once.

    As in a column, the signals 0 and ALWAYS are the constants, and ~ inverts. Each number from 1 on
    is one of the `inputs`, `registers` or `gates`.

    Attributes
    ----------
    registers
        The signal that each takes at the clock's edge. All start at 0.
    gates
        The gate of each two signals, after the gates of those.
    """

    def __init__(self) -> None:
        self.inputs: list[int] = []
        self.registers: dict[int, int] = {}
        self.gates: dict[tuple[int, int], int] = {}
        self._numbers = count(1)

    def input(self) -> int:
        self.inputs.append(signal := next(self._numbers))
        return signal

    def register(self) -> int:
        """A new register, whose next value is still to be set in `registers`."""
        self.registers[signal := next(self._numbers)] = 0
        return signal

    def both(self, a: int, b: int) -> int:
        if a == 0 or b == 0 or a == ~b:
            return 0
        if a in (ALWAYS, b) or b == ALWAYS:
            return a if b == ALWAYS else b
        if (pair := (min(a, b), max(a, b))) not in self.gates:
            self.gates[pair] = next(self._numbers)
        return self.gates[pair]

    def any(self, signals: Iterable[int]) -> int:
        none = ALWAYS
        for signal in signals:
            none = self.both(none, ~signal)
        return ~none

    def select(self, selector: int, low: int, high: int) -> int:
        """`high` where `selector` holds, and `low` elsewhere."""
        if low == high:
            return low
        if high == ALWAYS or low == ALWAYS:  # Inverted, it takes a single gate.
            return ~self.any([self.both(~selector, ~low), self.both(selector, ~high)])
        return self.any([self.both(~selector, low), self.both(selector, high)])

    def differ(self, a: int, b: int) -> int:
        return self.select(a, b, ~b)

    def aiger(self, output: int) -> bytes:
        """The circuit in the binary AIGER format, with one output."""
        nodes = [0, *self.inputs, *self.registers, *self.gates.values()]
        literals = {node: 2 * place for place, node in enumerate(nodes)}
        literals |= {~node: literal + 1 for node, literal in literals.items()}
        sizes = len(nodes) - 1, len(self.inputs), len(self.registers), 1, len(self.gates)
        lines = ["aig " + " ".join(map(str, sizes))]
        lines += [str(literals[signal]) for signal in (*self.registers.values(), output)]
        data = bytearray("\n".join([*lines, ""]), "ascii")
        for pair, gate in self.gates.items():
            low, high = sorted(literals[signal] for signal in pair)
            data.extend([*_septets(literals[gate] - high), *_septets(high - low)])
        return bytes(data)


def _septets(number: int) -> Iterator[int]:
    while number >> 7:
        yield number & 0x7F | 0x80
        number >>= 7
    yield number
