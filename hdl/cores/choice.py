# amaranth: UnusedElaboratable=no
"""The one place where options become a `Core`, or an estimate of what that core would cost."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from heapq import merge
from itertools import groupby
from typing import Any

from ...sim import InputError, Network
from ...sim.model.fields import signs
from ...sim.model.ports import input_field, result_field
from ..buses.cost import bus_cells
from ..lib.core import Core, CoreStream, Estimate, LoadPort, behind_gather
from ..lib.options import CoreOptions, options_for
from ..lib.ports import check_widths
from ..lib.sizes import round_up
from .folded.core import PlannedCore
from .folded.plan import FoldedPlan
from .folded.search import estimate_folded, frontier
from .learning.core import LearningCore
from .learning.options import OPERATION_BITS, LearningOptions
from .raw.plan import RawPlan, plan_raw, raw_plans
from .raw.stage import behind_stage
from .unrolled.core import CombinationalCore, PipelinedCore
from .unrolled.cost import estimate_unrolled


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
    return estimate_core(network, options_for(network, **options))


def estimate_core(network: Network, options: CoreOptions) -> Estimate:
    """What `make_core` would give, with any raw stage, and with the cells of its bus."""
    check_widths(network)
    return _with_bus(_estimate_staged(network, options), network, options)


def _with_bus(core: Estimate, network: Network, options: CoreOptions) -> Estimate:
    return replace(core, cells=core.cells + bus_cells(options, result_field(network).bits))


def _estimate_staged(network: Network, options: CoreOptions) -> Estimate:
    _, estimator = _ARCHITECTURES[options.arch]
    if options.raw is None:
        return estimator(network, options)
    stage = plan_raw(network, options)
    core = estimator(network, stage.core_options)
    return replace(
        core,
        cells=core.cells + stage.cost.cells,
        ram_blocks=core.ram_blocks + stage.cost.ram_blocks,
        latency=core.latency + stage.latency,
        cycles_per_vector=max(core.cycles_per_vector, stage.cycles_per_vector),
    )


def folded_frontier(network: Network, options: CoreOptions) -> Iterator[Estimate]:
    """Estimate each folded core that a growing `cycles` gives within `options.room`."""
    if options.raw is None:
        yield from (_with_bus(each, network, options) for each in frontier(network, options))
        return

    def cycles(stage: RawPlan) -> Iterator[int]:
        for core in frontier(network, stage.core_options):
            yield max(core.cycles_per_vector, stage.cycles_per_vector)

    for each, _ in groupby(merge(*map(cycles, raw_plans(network, options)))):
        with suppress(InputError):  # The smaller stage may be fast enough, but not its core.
            yield estimate_core(network, replace(options, cycles=each))


def make_core(network: Network, options: CoreOptions, *, for_link: bool = False) -> Core:
    """Make the core that `options` ask for. Every bus and the serial link get theirs here.

    A core that takes only whole vectors gets a `Gather` if its stream is narrower than a vector.
    With `for_link` it always gets one, since the link may send a vector while a result waits. The
    link also has no use for `last` on a result, so that is then left out. With `raw`, a stage
    that encodes the columns stands before all that.
    """
    check_widths(network)
    make, _ = _ARCHITECTURES[options.arch]
    stage = None if options.raw is None else plan_raw(network, options)
    options = stage.core_options if stage else options
    core = make(network, options, sideband=int(not for_link))
    if not core.is_eager and ((for_link and not stage) or _narrow_width(network, options)):
        core = behind_gather(core, options.stream_width or core.beat_width)
    return behind_stage(core, stage) if stage else core


def make_learning_core(options: LearningOptions) -> Core:
    """Make a learning core, whose `user` field carries the `Operation`."""
    own = {key: value for key, value in asdict(options).items() if key not in ("name", "bus")}
    component = LearningCore(**own)
    return Core.of(
        component,
        takes=signs(options.inputs),
        gives=signs(1),
        i=CoreStream.of(component.i, options.stream_width, OPERATION_BITS),
        o=CoreStream.of(component.o, 1),
        beat_width=options.stream_width,
        flags={"dropped": component.dropped},
        cycles_per_sample=component.cycles_per_sample,
        # A recall reads each beat once for each row, before it takes it.
        pause=component.cycles_per_vector // options.beats,
        weights_per_clock=options.word_bits,
    )


def _combinational(network: Network, options: CoreOptions, sideband: int) -> Core:
    component = CombinationalCore(network, target=options.target)
    return Core.of(
        component,
        takes=input_field(network),
        gives=result_field(network),
        i=CoreStream.of_wires(component.x),
        o=CoreStream.of_wires(component.y),
        beat_width=len(component.x),
        is_pruned=True,
    )


def _pipelined(network: Network, options: CoreOptions, sideband: int) -> Core:
    target, depth = options.target, options.pipeline_depth
    component = PipelinedCore(network, target=target, pipeline_depth=depth, sideband=sideband)
    return _clocked(network, options, component, None, is_pruned=True)


def _folded(network: Network, options: CoreOptions, sideband: int) -> Core:
    is_image = network.layers[0].convolution is not None  # It goes into RAM, however few its beats.
    width = options.stream_width if is_image else _narrow_width(network, options)
    component = PlannedCore(network, replace(options, stream_width=width), sideband)
    plan, load = component.plan, None
    if plan.task.loadable:
        load = LoadPort(CoreStream.of(component.load, 8), component.loaded, component.loading)
    # It keeps its beats in RAM, which is cheaper than a Gather's flip-flops.
    more = {"load": load, "weights_per_clock": plan.lanes * plan.width, "facts": _facts(plan)}
    return _clocked(network, options, component, width, is_eager=True, **more)


def _clocked(
    network: Network, options: CoreOptions, component: Any, width: int | None, **more: Any
) -> Core:
    """Describe a component that takes beats of `width` bits, or whole vectors if that is None."""
    takes, gives = input_field(network), result_field(network)
    i, o = CoreStream.of(component.i, width or takes.bits), CoreStream.of(component.o, gives.bits)
    width = width or max(options.stream_width or 0, round_up(takes.bits, 8))
    return Core.of(component, takes, width, gives=gives, i=i, o=o, **more)


def _narrow_width(network: Network, options: CoreOptions) -> int | None:
    """The stream's width if a vector takes several beats, and otherwise None."""
    width = options.stream_width
    return width if width and width < input_field(network).bits else None


def _facts(plan: FoldedPlan) -> dict[str, str]:
    rows = f"{plan.lanes} row{'s' * (plan.lanes > 1)}"
    facts = {"Folding": f"{rows} at a time, {plan.width} inputs a clock"}
    for name, storage in plan.memories.items():
        facts[f"Memory for {name.replace('_', ' ')}"] = str(storage)
    return facts


# How to make each core, and how to estimate it without making it, which is slow for a large one.
_ARCHITECTURES = {
    "combinational": (_combinational, estimate_unrolled),
    "pipelined": (_pipelined, estimate_unrolled),
    "folded": (_folded, estimate_folded),
}
