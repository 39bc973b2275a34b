"""Combinational building blocks, for use in any Amaranth design."""

from numpy.typing import ArrayLike

from ....sim import Layer, Network
from ....sim.errors import check_integer
from ...lib.graph import LayerPlan, Term, input_literal
from ...lib.heap import Builder
from ...lib.logic import PlannedLogic
from ...lib.options import MAX_VECTOR_BITS, Target, check_target
from ...lib.ports import check_widths
from .plan import Netlist, plan_network, style_for


class Popcount(PlannedLogic):
    """Counts the bits that are 1.

    Ports
    -----
    x : In(width)
    y : Out(range(width + 1))
    """

    def __init__(self, width: int, *, target: Target = "generic") -> None:
        width = check_integer("a popcount's width", width, 1, MAX_VECTOR_BITS)
        check_target(target)
        builder = Builder(width, style_for(target))
        terms = [Term(input_literal(position), 0) for position in range(width)]
        count = builder.total("count", terms, 0, width.bit_length())
        plan = LayerPlan(width, tuple(builder.parts), (tuple(count),))
        super().__init__(Netlist.of(plan, target))


class ThresholdLayer(PlannedLogic):
    """A layer of threshold units, which share whatever adders they can.

    Ports
    -----
    x : In(layer.inputs)
        Bit i is input i; 1 stands for +1.
    y : Out(layer.units)
        Bit u is 1 when unit u fires.
    """

    def __init__(self, layer: Layer, *, target: Target = "generic") -> None:
        network = Network([layer])
        check_widths(network)
        check_target(target)
        super().__init__(plan_network(network, target)[0])


class ThresholdUnit(ThresholdLayer):
    """One unit with fixed `weights` of +-1.

    Ports
    -----
    x : In(len(weights))
        Bit i is input i; 1 stands for +1.
    y : Out(1)
        1 when the field, weights . x, exceeds `threshold`.
    """

    def __init__(
        self, weights: ArrayLike, threshold: int = 0, *, target: Target = "generic"
    ) -> None:
        super().__init__(Layer([weights], [threshold]), target=target)  # type: ignore[arg-type]
