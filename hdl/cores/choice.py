# amaranth: UnusedElaboratable=no
"""The one place where options become a `Core`, or an estimate of what that core would cost."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from ...sim import Network
from ...sim.model.fields import signs
from ..lib.core import Core, CoreStream, LoadPort, payload_fields, with_gather
from ..lib.options import Arch, CoreOptions, Target, core_options
from ..lib.ports import check_widths, input_field, result_field, whole_bytes
from .folded.core import FoldedCore
from .folded.cost import folded_cost
from .folded.plan import FoldedPlan
from .folded.search import plan_folded
from .learning.core import LearningCore
from .learning.options import OPERATION_BITS, LearningOptions
from .unrolled.core import CombinationalCore, PipelinedCore
from .unrolled.cost import unrolled_cost
from .unrolled.plan import check_unrolled_size


@dataclass(frozen=True)
class Estimate:
    """The size and timing of a core, as `estimate` predicts them.

    Attributes
    ----------
    arch, target : str
        The architecture and the chip family.
    cells, ram_blocks : int
        Counted as in `Measurement`. The generic target is counted on iCE40.
    latency, cycles_per_vector : int
        In clocks, as in `Export`.
    exact_latency : bool
        False for a large pipelined core, whose latency is scaled up from a sample of its units.
    """

    arch: Arch
    target: Target
    cells: int
    ram_blocks: int
    latency: int
    cycles_per_vector: int
    exact_latency: bool = True


def estimate(network: Network, **options: Any) -> Estimate:
    """Estimate the size and timing of a network's core, without synthesis.

    Parameters
    ----------
    network : Network
    **options
        The core's options, as for `export`.

    Returns
    -------
    Estimate

    Raises
    ------
    InputError
        If `export` would refuse the options or the network.

    Examples
    --------
    >>> from threshnet.sim import Layer, Network
    >>> estimate(Network([Layer([[1, -1, 1]], [0])]), loadable=True).arch
    'folded'
    """
    chosen = core_options(**options)
    check_widths(network)
    return _ARCHITECTURES[chosen.arch].estimate(network, chosen)


def make_core(network: Network, options: CoreOptions, *, for_link: bool = False) -> Core:
    """Make the core that `options` ask for. Every bus and the serial link get theirs here.

    A core that takes only whole vectors gets a `Gather` if its stream is narrower than a vector.
    With `for_link` it always gets one, since the link may send a vector while a result waits. The
    link also has no use for `last` on a result, so that is then left out.
    """
    check_widths(network)
    core = _ARCHITECTURES[options.arch].make(network, options, int(not for_link))
    if not core.is_buffered and (for_link or _narrow_width(network, options)):
        return with_gather(core, options.stream_width or core.beat_width)
    return core


def make_learning_core(options: LearningOptions) -> Core:
    """Make a learning core, whose `user` field carries the `Operation`."""
    component = LearningCore(**{k: v for k, v in asdict(options).items() if k != "name"})
    return Core(
        component=component,
        probes=component.probes,
        takes=signs(options.inputs),
        gives=signs(1),
        i=CoreStream.of(component.i, options.stream_width, OPERATION_BITS),
        o=CoreStream.of(component.o, 1),
        beat_width=options.stream_width,
        flags={"dropped": component.dropped},
        latency=component.latency,
        cycles_per_vector=component.cycles_per_vector,
        cycles_per_sample=component.cycles_per_sample,
        weights_per_clock=options.word_bits,
    )


def _combinational(network: Network, options: CoreOptions, sideband: int) -> Core:
    component = CombinationalCore(network, target=options.target)
    x, y = component.x, component.y
    return Core(
        component=component,
        probes=component.probes,
        takes=input_field(network),
        gives=result_field(network),
        i=CoreStream(x, payload_fields(x, len(x))),
        o=CoreStream(y, payload_fields(y, len(y))),
        beat_width=len(x),
        latency=0,
        cycles_per_vector=1,
        is_pruned=True,
    )


def _pipelined(network: Network, options: CoreOptions, sideband: int) -> Core:
    target, depth = options.target, options.pipeline_depth
    component = PipelinedCore(network, target=target, pipeline_depth=depth, sideband=sideband)
    return replace(_clocked(network, options, component, None), is_pruned=True)


def _folded(network: Network, options: CoreOptions, sideband: int) -> Core:
    width = _narrow_width(network, options)
    component = FoldedCore(network, **_folding(options, width), sideband=sideband)
    plan, load = component.plan, None
    if options.loadable:
        load = LoadPort(CoreStream.of(component.load, 8), component.loaded, component.loading)
    core = _clocked(network, options, component, width)
    work, facts = plan.lanes * plan.width, _folding_facts(plan)
    # It keeps its beats in RAM, which is cheaper than a Gather's flip-flops.
    return replace(core, load=load, weights_per_clock=work, is_buffered=True, facts=facts)


def _clocked(
    network: Network,
    options: CoreOptions,
    component: PipelinedCore | FoldedCore,
    beat_width: int | None,
) -> Core:
    """Describe a component that takes beats of `beat_width`, or whole vectors if that is None."""
    takes, gives = input_field(network), result_field(network)
    return Core(
        component=component,
        probes=component.probes,
        takes=takes,
        gives=gives,
        i=CoreStream.of(component.i, beat_width or takes.bits),
        o=CoreStream.of(component.o, gives.bits),
        beat_width=beat_width or max(options.stream_width or 0, whole_bytes(takes.bits)),
        latency=component.latency,
        cycles_per_vector=component.cycles_per_vector,
    )


def _narrow_width(network: Network, options: CoreOptions) -> int | None:
    """The stream's width if a vector takes several beats, and otherwise None."""
    width = options.stream_width
    return width if width and width < input_field(network).bits else None


def _folding(options: CoreOptions, stream_width: int | None) -> dict[str, Any]:
    names = ("cycles", "loadable", "target")
    return {**{name: getattr(options, name) for name in names}, "stream_width": stream_width}


def _folding_facts(plan: FoldedPlan) -> dict[str, str]:
    rows = f"{plan.lanes} row{'s' * (plan.lanes > 1)}"
    facts = {"Folding": f"{rows} at a time, {plan.width} inputs a clock"}
    for name, (storage, _) in plan.memories.items():
        place = "block RAM" if storage.in_blocks else "logic"
        facts[f"Memory for {name}"] = f"{storage.depth} x {storage.width} bits, in {place}"
    return facts


def _unrolled_estimate(network: Network, options: CoreOptions) -> Estimate:
    check_unrolled_size(network)
    cells, latency, cycles, exact = unrolled_cost(network, options)
    return Estimate(options.arch, options.target, cells, 0, latency, cycles, exact)


def _folded_estimate(network: Network, options: CoreOptions) -> Estimate:
    plan = plan_folded(network, **_folding(options, _narrow_width(network, options)))
    timing = plan.latency, plan.cycles_per_vector
    return Estimate(options.arch, options.target, *folded_cost(plan), *timing)


class _Architecture(NamedTuple):
    """The estimate stands apart from the core, because a large core is slow to make."""

    make: Callable[[Network, CoreOptions, int], Core]  # The number is the bits of sideband.
    estimate: Callable[[Network, CoreOptions], Estimate]


_ARCHITECTURES: dict[Arch, _Architecture] = {
    "combinational": _Architecture(_combinational, _unrolled_estimate),
    "pipelined": _Architecture(_pipelined, _unrolled_estimate),
    "folded": _Architecture(_folded, _folded_estimate),
}
