"""Clock rates, the cost of pairs, lanes and buses, the estimates' accuracy, the tools' speed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ...hdl import CoreOptions, estimate, export, measure
from ...hdl.buses.traffic import make_traffic
from ...hdl.cores.folded.search import plan_folded
from ...hdl.cosim.bench import Bench, Simulation
from ...hdl.design.network import NetworkDesign
from ...hdl.lib.options import BUS_WIDTHS
from ...hdl.toolchain.programs import work_folder
from ...hdl.verilog.source import GivenVerilog
from ...sim import Layer, Network
from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from . import area, plain
from .isolated import in_fresh_process
from .measuring import OURS, Comparison, faster, in_proportion

# None of these was used to fit the estimates.
_ESTIMATED: tuple[tuple[tuple[int, ...], dict[str, Any]], ...] = (
    ((24, 7, 4), {"target": "ice40"}),
    ((61, 17, 7, 3), {"target": "generic", "stream_width": 16}),
    ((80, 20, 5), {"target": "generic", "arch": "combinational"}),
    ((200, 48, 10), {"target": "ice40", "stream_width": 8}),
    ((150, 60, 12), {"target": "ecp5", "arch": "combinational"}),
    ((96, 24, 8), {"target": "gowin"}),
    ((400, 48, 48, 6), {"target": "ice40", "arch": "folded", "stream_width": 8, "cycles": 400}),
    ((500, 100, 9), {"target": "ecp5", "arch": "folded", "stream_width": 32, "cycles": 250}),
    ((300, 40, 7), {"target": "gowin", "arch": "folded", "stream_width": 8, "loadable": True}),
)
# Nor was any of these: an image, channels, units, more about the network, and the core's options.
_ESTIMATED_KINDS: tuple[tuple[Any, ...], ...] = (
    ((20, 20, 1), (8, 16), (10,), {"scaled": True}, {"target": "ice40", "cycles": 1500}),
    (
        (1, 1, 24),
        (),
        (32, 6),
        {"input_range": (0, 1023), "scaled": True},
        {"target": "ice40", "cycles": 120},
    ),
    (
        (16, 16, 3),
        (16, 32),
        (10,),
        {"input_range": (0, 255), "padding": 1},
        {"target": "ecp5", "cycles": 5000},
    ),
    (
        (14, 14, 4),
        (16,),
        (8,),
        {"padding": 1, "scaled": True},
        {"target": "ecp5", "cycles": 2500, "loadable": True},
    ),
    (
        (1, 128, 2),
        (12, 16),
        (5,),
        {"input_range": (-2048, 2047)},
        {"target": "gowin", "cycles": 2000, "loadable": True},
    ),
    (
        (12, 12, 1),
        (10,),
        (24, 7),
        {"input_range": (0, 255), "padding": 1, "scaled": True},
        {"target": "gowin", "cycles": 1200},
    ),
)
_BEHIND_A_BUS: tuple[tuple[tuple[int, ...], dict[str, Any]], ...] = (
    ((256, 32, 10), {"cycles": 700}),
    ((256, 32, 10), {"cycles": 700, "loadable": True}),
    ((784, 64, 64, 64, 10), {"cycles": 1000}),
    ((784, 64, 64, 64, 10), {"cycles": 1000, "loadable": True}),
)
_WIDE = (
    ((784, 256, 256, 256, 10), 360),
    ((784, 256, 256, 256, 10), 120),
    ((784, 1024, 1024, 1024, 10), 2600),
    ((32, 1024, 32, 10), 80),
)


def run_clock(seed: int, quick: bool) -> Iterator[Comparison]:
    inputs, units = (16, 2) if quick else (64, 32)
    network = Network([plain.random_layer(np.random.default_rng(seed), inputs, units)])
    for device in ("hx8k",) if quick else ("hx8k", "up5k"):
        figures = {
            name: measure(network, target=target, device=device, route=True).fmax_mhz or 0.0
            for name, target in ((OURS, "ice40"), ("generic", "generic"))
        }
        yield Comparison(f"{inputs} x {units}, {device}", "MHz", figures)


def run_pairs(seed: int, quick: bool) -> Iterator[Comparison]:
    """A whole N-2L-1 network, beside a layer that has each of its rows once."""
    rng = np.random.default_rng(seed)
    for inputs, pairs in ((32, 2),) if quick else ((64, 8), (128, 8), (256, 8), (1024, 4)):
        network = plain.paired_network(rng, inputs, pairs)
        rows = Network([Layer(network.layers[0].weights[::2], network.layers[0].thresholds[::2])])
        both = {"N-2L-1": network, "rows": rows}
        cells = {name: float(measure(each, target="ice40").cells) for name, each in both.items()}
        yield in_proportion(f"N = {inputs}, L = {pairs}", "iCE40 cells", cells)


def run_lanes(seed: int, quick: bool) -> Iterator[Comparison]:
    """The cells of whole folded cores, for each product of a weight and an input in a clock."""
    for shape, cycles in [((32, 8, 2), 20)] if quick else _WIDE:
        network = plain.random_classifier(np.random.default_rng(seed), shape)
        options: dict[str, Any] = {"target": "ecp5", "stream_width": 64, "cycles": cycles}
        plan = plan_folded(network, CoreOptions(arch="folded", **options))
        cells = measure(network, arch="folded", **options).cells
        figures = {"cells": cells, "a product": cells / (plan.lanes * plan.width)}
        case = f"{shape_text(shape)} in {cycles:,}: {plan.lanes} x {plan.width}"
        yield Comparison(case, "ECP5 cells", figures)


def run_buses(seed: int, quick: bool) -> Iterator[Comparison]:
    """What each bus adds to a folded core, beside the same core with streams of its width."""
    for shape, options in [((40, 4), {})] if quick else _BEHIND_A_BUS:
        network = plain.random_classifier(np.random.default_rng(seed), shape)
        cells = partial(_folded_cells, network, **options)
        streams = {width: cells(stream_width=width) for width in set(BUS_WIDTHS.values())}
        figures = {f"{width}-bit stream": streams[width] for width in sorted(streams)}
        figures |= {f"+ {bus}": cells(bus=bus) - streams[w] for bus, w in BUS_WIDTHS.items()}
        case = ", ".join([shape_text(shape), *(key for key in options if key != "cycles")])
        yield Comparison(case, "iCE40 cells", figures)


def _folded_cells(network: Network, **options: Any) -> float:
    return measure(network, arch="folded", target="ice40", **options).cells


def _estimated(seed: int) -> Iterator[tuple[str, Network, dict[str, Any]]]:
    """Each design's name, network and options."""
    rng = np.random.default_rng(seed)
    for shape, options in _ESTIMATED:
        name = f"{shape_text(shape)}, {CoreOptions(**options).arch}"
        yield name, plain.random_classifier(rng, shape), options
    for image, channels, units, kind, options in _ESTIMATED_KINDS:
        network = plain.random_image_classifier(rng, image, channels, units, **kind)
        name = f"{'x'.join(map(str, image))}-{shape_text((*channels, *units))}, folded"
        yield name, network, {"arch": "folded", "stream_width": 8, **options}


def run_estimates(seed: int, quick: bool) -> Iterator[Comparison]:
    for name, network, options in islice(_estimated(seed), 1 if quick else None):
        case = f"{name}, {options['target']}"
        costs = {"estimate": estimate(network, **options), "packed": measure(network, **options)}
        for title, field in ((case, "cells"), (f"{case}: RAM", "ram_blocks")):
            figures = {name: float(getattr(cost, field)) for name, cost in costs.items()}
            if figures["packed"]:
                yield in_proportion(title, "cells or blocks", figures)


def run_export(seed: int, quick: bool) -> Iterator[Comparison]:
    small, large = (784, 64, 64, 64, 10), (784, 1024, 1024, 1024, 10)
    cases = [
        (small, "pipelined", "generic"),
        (small, "pipelined", "ice40"),
        (large, "folded", "ecp5"),
    ]
    for shape, arch, target in [((16, 2), "pipelined", "generic")] if quick else cases:
        usage = in_fresh_process(_export, shape, arch, target, seed)
        figures = {"seconds": usage.seconds, "MiB": usage.mebibytes}
        case = f"{shape_text(shape)}, {arch}, {target}"
        yield Comparison(case, "a fresh process", figures)


def run_icarus(seed: int, quick: bool) -> Iterator[Comparison]:
    """Vectors a second in Icarus. Loading the design is timed, but compiling it is not."""
    if not shutil.which("iverilog"):
        return
    rng = np.random.default_rng(seed)
    inputs, units, vectors = (16, 2, 20) if quick else (256, 32, 1000)
    network = Network([plain.random_layer(rng, inputs, units)])
    x = random_signs(rng, vectors, inputs)

    def rate(verilog: GivenVerilog | None = None, **options: Any) -> float:
        design = NetworkDesign(network, CoreOptions(name=area.MODULE, **options))
        with closing(Bench(design, Simulation("icarus", verilog))) as bench:
            start = time.perf_counter()
            bench.run([make_traffic(design.core, design.core.takes.encode(x))])
            return vectors / (time.perf_counter() - start)

    loop = rate(GivenVerilog(area.for_loop(network.layers[0])), arch="combinational")
    for arch in ("combinational", "pipelined"):
        figures = {
            OURS: rate(arch=arch),
            "ice40": rate(arch=arch, target="ice40"),
            "for loop": loop,
        }
        case = f"{inputs} x {units}, {arch}"
        yield faster(case, "vectors/s", figures, "for loop", None)


def _export(shape: list[int], arch: str, target: str, seed: int) -> None:
    network = plain.random_classifier(np.random.default_rng(seed), tuple(shape))
    with work_folder() as folder:
        export(network, folder, arch=arch, target=target)
