"""The counters of the walks' loops, and registers that follow their cursors."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value, signed

from ....sim.encoding.encoders import range_bits
from ...lib.helpers import counter, lookup, named
from .walk import LOOPS, Cursor, Loop, Walk


class Loops:
    """Takes a step of the walk of `layer` on each clock of `reading`.

    A loop that has one turn in every layer takes no logic. The count of steps starts at each
    layer's entry of `first_steps`.

    Attributes
    ----------
    turn, is_last
        For each loop that has logic, its counter, and whether this is its last turn.
    ended
        For every loop, whether this step ends it and all within it.
    """

    def __init__(
        self,
        m: Module,
        walks: Sequence[Walk],
        first_steps: Sequence[int],
        *,
        start: Value,
        reading: Value,
        layer: Value,
    ) -> None:
        self._m, self._walks = m, walks
        self._start, self._reading, self._layer = start, reading, layer
        self.turn: dict[Loop, Signal] = {}
        self.is_last: dict[Loop, Signal] = {}
        self.ended: dict[Loop, Value] = {}
        turning = reading
        for loop in LOOPS:
            if any(walk.turns[loop] > 1 for walk in walks):
                self._count(loop, first_steps if loop == "step" else [0] * len(walks), turning)
                turning = named(m, turning & self.is_last[loop], f"{loop}_ends")
            self.ended[loop] = turning

    def _count(self, loop: Loop, firsts: Sequence[int], turning: Value) -> None:
        """A last turn is known a turn ahead, which keeps the comparison off the cursors' paths."""
        m, turns = self._m, [walk.turns[loop] for walk in self._walks]
        lasts = [first + count - 1 for first, count in zip(firsts, turns, strict=True)]
        # Unless it is a position, the counter may wrap in its last turn.
        turn = self.turn[loop] = counter(max(lasts) + (loop == "step"), loop)
        is_last = self.is_last[loop] = Signal(name=f"{loop}_is_last", reset_less=True)
        first = self.by_layer(firsts, len(turn), f"first_{loop}")
        last_but_one = self.by_layer([n - 1 for n in lasts], len(turn), f"last_{loop}_but_one")
        is_once = self.by_layer([count == 1 for count in turns], 1, f"{loop}_is_once")
        with m.If(turning | ~self._reading):
            restarts = named(m, is_last | ~self._reading, f"{loop}_restarts")
            m.d.sync += [
                turn.eq(Mux(restarts, first, turn + 1)),
                is_last.eq(Mux(restarts, is_once, turn == last_but_one)),
            ]

    def follow(self, cursors: Sequence[Cursor], bits: int, name: str) -> Signal:
        """A register that follows each layer's cursor, modulo its width.

        On each step it adds one number, which depends on the innermost loop that goes on.
        """
        m, walks = self._m, self._walks
        moves = [walk.moves(cursor) for walk, cursor in zip(walks, cursors, strict=True)]
        pairs = zip(walks, cursors, cursors[1:], strict=False)
        table = [following.start - walk.end(cursor) for walk, cursor, following in pairs]
        table.append(next(reversed(moves[-1].values()), 0))  # Nothing follows the last layer.
        move = self.by_layer(table, bits, f"{name}_to_layer")
        for loop in reversed(LOOPS):
            inner = [own.get(loop, outer) for own, outer in zip(moves, table, strict=True)]
            if inner != table:
                going_on = self.by_layer(inner, bits, f"{name}_to_{loop}")
                move, table = Mux(self.ended[loop], move, going_on), inner
        register = Signal(bits, name=name, reset_less=True)
        with m.If(self._start | self._reading):
            m.d.sync += register.eq(Mux(self._start, cursors[0].start, register + move))
        return register

    def any_negative(self, guards: Sequence[Sequence[Cursor]], name: str) -> Value:
        """Whether one of the present layer's guards is negative. One that never is has no logic."""
        signs, still = [], Cursor(0, {})
        for number, cursors in enumerate(zip(*guards, strict=True)):
            pairs = zip(self._walks, cursors, strict=True)
            needed = [each if walk.extent(each)[0] < 0 else still for walk, each in pairs]
            if any(each != still for each in needed):
                bits = shape_of(self._walks, needed).width
                signs.append(self.follow(needed, bits, f"{name}_guard{number}")[-1])
        return Cat(signs).any() if signs else Const(0)

    def by_layer(self, table: Sequence[int], bits: int, name: str) -> Value:
        """The present layer's entry, modulo so many `bits`."""
        return lookup(self._m, [entry % (1 << bits) for entry in table], self._layer, name)


def shape_of(walks: Sequence[Walk], cursors: Sequence[Cursor]) -> Shape:
    """A signed shape that holds every value of each layer's cursor."""
    ends = [end for walk, cursor in zip(walks, cursors, strict=True) for end in walk.extent(cursor)]
    return signed(range_bits(min(-1, *ends), max(ends)))
