"""Chooses the cores to try on a chip, from estimates alone."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from operator import attrgetter

from ...hdl import CoreOptions, Estimate
from ...hdl.buses.cost import bus_cells
from ...hdl.cores.choice import estimate_core, folded_frontier
from ...hdl.cores.unrolled.plan import can_unroll
from ...hdl.lib.options import (
    MAX_CYCLES,
    MAX_PIPELINE_DEPTH,
    Arch,
    BoardOptions,
    BusName,
    Target,
    options_for,
)
from ...hdl.toolchain.chips import Chip
from ...sim import Network
from ...sim.encoding.codes import Raw
from ...sim.model.ports import result_field
from ..link.cargo import link_options
from ..link.top import link_cells

# The share of the cells that a core of our own choosing may take, so that it routes.
FILL: dict[Target, float] = {"ice40": 0.88, "ecp5": 0.75, "gowin": 0.75}
# Nor more cells than these, which route in a fraction of the usual time limit.
_QUICK_TO_ROUTE = 16_000
# Flip-flops for each LUT, on the families that count them apart. Both are a little above what
# nextpnr packs. A pipeline also has those that only delay a signal.
FLIP_FLOPS = {"pipelined": 0.5, "folded": 0.75}
_SHRINKING = 0.6
# A core that takes so many times the clocks of the fastest counts as just as fast.
_AS_FAST = 1.02
_SMALLER_CORES = 2
RESET_CELLS = 15
"""All that a board adds to a core on SPI: the timer of its reset."""


@dataclass(frozen=True)
class CoreRequest:
    """What the user has fixed about the core. The rest is ours to choose."""

    arch: Arch | None = None
    cycles: int | None = None
    loadable: bool = False
    pipeline_depth: int | None = None
    raw: Raw | None = None
    bus: BusName = "stream"

    @property
    def is_open(self) -> bool:
        return self == CoreRequest(raw=self.raw, bus=self.bus)

    def options(self, network: Network, target: Target) -> CoreOptions:
        """The options of the core on a board. Refuses a request that contradicts itself."""
        return link_options(options_for(network, **asdict(self), target=target))


@dataclass(frozen=True)
class Size:
    """An estimate of what a core takes together with the link."""

    cells: int
    flip_flops: int
    ram_blocks: int
    spram_blocks: int
    latency: int
    cycles_per_vector: int

    def fits(self, chip: Chip, fill: float = 1.0) -> bool:
        return (
            self.cells <= fill * chip.cells
            and self.flip_flops <= fill * chip.flip_flops
            and self.ram_blocks <= chip.ram_blocks
            and self.spram_blocks <= chip.spram_blocks
        )


@dataclass(frozen=True)
class SizedCore(Size):
    """A network's core, with its estimate."""

    options: CoreOptions


def design_for(network: Network, options: CoreOptions) -> SizedCore:
    return _with_link(network, options, estimate_core(network, options))


def _with_link(network: Network, options: CoreOptions, core: Estimate) -> SizedCore:
    cells, flip_flops = core.cells + _link_cells(network, options), 0
    if options.target in ("ecp5", "gowin"):
        flip_flops = round(FLIP_FLOPS[options.arch] * cells)
        if options.arch == "pipelined":
            # The iCE40's count is of the same LUTs, and of the flip-flops that have none.
            on_ice40 = estimate_core(network, replace(options, target="ice40"))
            flip_flops += max(0, on_ice40.cells - core.cells)
    blocks, timing = (core.ram_blocks, core.spram_blocks), (core.latency, core.cycles_per_vector)
    return SizedCore(cells, flip_flops, *blocks, *timing, options)


def _link_cells(network: Network, options: CoreOptions) -> int:
    """A core's own estimate has its bus."""
    return link_cells(network, options) if options.bus == "stream" else RESET_CELLS


def unsized_design(network: Network, request: CoreRequest) -> SizedCore:
    """The core for a chip whose size we do not know."""
    return design_for(network, _allowed(network, request, "generic")[0])


def _allowed(network: Network, request: CoreRequest, target: Target) -> list[CoreOptions]:
    """The options of each architecture that the request allows, pipelined first."""
    options = request.options(network, target)
    if options.arch == "folded" or not request.is_open:
        return [options]
    return [options] * can_unroll(network) + [replace(options, arch="folded")]


def smallest_cores(network: Network, request: CoreRequest, target: Target) -> Iterator[SizedCore]:
    """The smallest design of each architecture that the request allows, folded first."""
    for options in reversed(_allowed(network, request, target)):
        cycles = (request.cycles or MAX_CYCLES) if options.arch == "folded" else None
        yield design_for(network, replace(options, cycles=cycles))


def smallest_design(network: Network, request: CoreRequest, target: Target) -> SizedCore:
    return min(smallest_cores(network, request, target), key=attrgetter("cells"))


def designs(network: Network, request: CoreRequest, chip: Chip) -> Iterator[SizedCore]:
    """The fastest design that fits, and then those to fall back on.

    A pipeline is followed by a deeper one, and a folded core by smaller ones. SPRAM is narrow and
    needs the flash, so it is for when none of those fit. A design that leaves no headroom, or is
    slow to route, is offered only where the request allows nothing smaller.
    """
    fill, offered = FILL[chip.family], False
    if request.arch != "pipelined" and request.pipeline_depth is None:
        fill = min(fill, _QUICK_TO_ROUTE / chip.cells)
    folded = _folded(network, request, chip, fill)
    for design in chain(_pipelined(network, request, chip, fill), _worth_trying(folded, request)):
        offered = True
        yield design
    if not offered:
        for design in _worth_trying(_folded(network, request, chip, fill, spram=True), request):
            offered = True
            yield design
    if not offered:
        tight = [*_pipelined(network, request, chip, 1), *_folded(network, request, chip, 1)]
        tight += _folded(network, request, chip, 1, spram=True)
        yield from sorted(tight, key=attrgetter("cells"))[:1]


def first_design(network: Network, request: CoreRequest, chip: Chip) -> SizedCore | None:
    """The design that `build` tries first, or None if the network does not fit."""
    return next(designs(network, request, chip), None)


def leaves_room(network: Network, request: CoreRequest, chip: Chip) -> bool:
    """Whether a design fits with the room to spare that routing wants."""
    fill = FILL[chip.family]
    cores = smallest_cores(network, request, chip.family)
    in_spram = _folded(network, request, chip, fill, spram=True)
    return any(core.fits(chip, fill) for core in chain(cores, in_spram))


def _pipelined(
    network: Network, request: CoreRequest, chip: Chip, fill: float
) -> Iterator[SizedCore]:
    options = _allowed(network, request, chip.family)[0]
    if options.arch != "pipelined":
        return
    if (usual := design_for(network, options)).fits(chip, fill):
        yield usual
        if request.pipeline_depth is None:
            depth = min(2 * usual.latency, MAX_PIPELINE_DEPTH)
            deeper = design_for(network, replace(options, pipeline_depth=depth))
            if deeper.fits(chip, fill):
                yield deeper


def _folded(
    network: Network, request: CoreRequest, chip: Chip, fill: float, *, spram: bool = False
) -> Iterator[SizedCore]:
    """Every folded design that is fast enough and fits, fastest first."""
    options = _allowed(network, request, chip.family)[-1]
    # Only the serial link's top can boot from the flash.
    if options.arch != "folded" or (spram and not (chip.spram_blocks and request.bus == "stream")):
        return
    room = int(fill * chip.cells) - _link_cells(network, BoardOptions.of(options, spram=spram))
    room -= bus_cells(options, result_field(network).bits)
    options = BoardOptions.of(options, spram=spram, room=(room, chip.ram_blocks))
    for core in folded_frontier(network, options):
        if core.cycles_per_vector > (request.cycles or MAX_CYCLES):
            return
        design = _with_link(network, replace(options, cycles=core.cycles_per_vector), core)
        if design.fits(chip, fill):
            yield design


def _from_the_best(fastest_first: Iterator[SizedCore]) -> Iterator[SizedCore]:
    """Start at the design with the fewest cells among those that are about as fast as the first."""
    equals, rest = list(islice(fastest_first, 1)), []
    for design in fastest_first:
        if design.cycles_per_vector > _AS_FAST * equals[0].cycles_per_vector:
            rest.append(design)
            break
        equals.append(design)
    yield from chain(sorted(equals, key=attrgetter("cells"))[:1], rest, fastest_first)


def _worth_trying(fitting: Iterable[SizedCore], request: CoreRequest) -> Iterator[SizedCore]:
    """Keep the first design, a few much smaller ones and the last, since a try takes minutes."""
    if request.cycles is not None:  # As in `export`, the smallest that is fast enough.
        fitting = list(fitting)[-1:]
    offered: list[SizedCore] = []
    design = None
    for design in _from_the_best(iter(fitting)):
        is_smaller = not offered or design.cells <= _SHRINKING * offered[-1].cells
        if is_smaller and len(offered) <= _SMALLER_CORES:
            offered.append(design)
            yield design
    if design and design not in offered:
        yield design
