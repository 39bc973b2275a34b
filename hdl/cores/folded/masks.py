"""Turns the bits that a step has read into what the lanes compare."""

from amaranth.hdl import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...lib.helpers import after, concatenate, lookup, named, thermometer
from ...lib.sizes import ceil_div
from .plan import FoldedPlan
from .sequencer import Sequencer


class Masks(wiring.Component):
    """Clears what lies beyond a run, fills the padding, and inverts the sign bits of integers.

    It takes the ports of `Sequencer` that are named in `follows`. `read` is the step's bits, which
    come when `Buffers` gives them, and `inputs` follows the step by `plan.read_stages + 1` clocks.
    """

    def __init__(self, plan: FoldedPlan, steps: Sequencer) -> None:
        self._plan, self._own_stages = plan, int(plan.task.has_windows)
        self._until_read = plan.read_stages + 1 - self._own_stages
        self.follows = ["layer", "run_ends"]
        self.follows += ["left", "right", "outside", "fill"] * bool(plan.padding_grain)
        ports = {name: In(getattr(steps, name).shape()) for name in self.follows}
        super().__init__({**ports, "read": In(plan.step_bits), "inputs": Out(plan.step_bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        plan, first = self._plan, self._plan.walks[0]
        signs = sum(1 << (k + 1) * first.scan.value.width - 1 for k in range(first.values))
        flips = [signs * first.scan.value.signed] + [0] * len(plan.walks[1:])
        flipped = lookup(m, flips, self.layer, "sign_bits")
        bits = self.read ^ flipped
        if plan.padding_grain:
            # A zero has nothing but its inverted sign bit.
            is_bit = lookup(m, [walk.scan.fills - 1 for walk in plan.walks], self.layer, "is_bit")
            fill = after(m, self.fill & is_bit, self._until_read, "fill")
            inside = self._inside(m)
            bits = bits & inside | (fill.replicate(len(inside)) | flipped) & ~inside

        # A lane reads only its own bits of an integer step, but all of a word of weights.
        lengths = [walk.last_step_bits for walk in plan.walks]
        everything = (1 << plan.step_bits) - 1
        tails = [(1 << length) - 1 for length in lengths]
        if first.scan.is_integer:
            tails[0] |= everything >> first.step_bits << first.step_bits
        if set(tails) != {everything}:
            is_tail = after(m, self.run_ends, self._until_read, "is_tail")
            bits &= Mux(is_tail, lookup(m, tails, self.layer, "tail"), everything)
        m.d.comb += self.inputs.eq(after(m, bits[: plan.step_bits], self._own_stages, "masked"))
        return m

    def _inside(self, m: Module) -> Signal:
        """A 1 for each bit that lies in the image."""
        grain, width = self._plan.padding_grain, self._plan.step_bits
        count = ceil_div(width, grain)

        def below(edge: Value, name: str) -> Value:
            edge = after(m, edge, self._until_read - 1, name)
            return Mux(edge[-1], 0, thermometer(m, edge[:-1], count, f"below_{name}"))

        outside = after(m, self.outside, self._until_read - 1, "outside")
        between = below(self.right, "right") & ~below(self.left, "left")
        grains = after(m, Mux(outside, Const(0, count), between), 1, "grains_inside")
        bits = concatenate([grains[bit // grain] for bit in range(width)])
        return named(m, bits, "inside")
