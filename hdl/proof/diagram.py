"""Binary decision diagrams, for logic with too many inputs to try one by one."""

from .circuit import ALWAYS

_MOST_STEPS = 200_000


class DiagramTooLargeError(Exception):
    """The logic is nothing like the comparison that the variables were ordered for."""


class Diagrams:
    """Functions as numbers, which are equal exactly when the functions are.

    0 and ALWAYS are the constants. Variables with lower numbers are tested first.
    """

    def __init__(self) -> None:
        self._nodes: dict[int, tuple[int, int, int]] = {}
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._selected: dict[tuple[int, int, int], int] = {}

    def variable(self, number: int) -> int:
        return self._node(number, 0, ALWAYS)

    def select(self, selector: int, low: int, high: int) -> int:
        """The function that is `high` where `selector` holds, and `low` elsewhere."""
        if selector == 0 or low == high:
            return low
        if selector == ALWAYS:
            return high
        if (key := (selector, low, high)) not in self._selected:
            if len(self._selected) > _MOST_STEPS:
                raise DiagramTooLargeError
            first = min(self._nodes[function][0] for function in key if function in self._nodes)
            if_clear, if_set = zip(*(self._halves(each, first) for each in key), strict=True)
            self._selected[key] = self._node(first, self.select(*if_clear), self.select(*if_set))
        return self._selected[key]

    def _halves(self, function: int, variable: int) -> tuple[int, int]:
        node = self._nodes.get(function)
        return node[1:] if node and node[0] == variable else (function, function)

    def _node(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        number = self._numbers.setdefault((variable, low, high), len(self._numbers) + 1)
        self._nodes[number] = variable, low, high
        return number
