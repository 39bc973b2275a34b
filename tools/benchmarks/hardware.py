"""Clock rates, the cost of pairs, the accuracy of estimates, and the speed of the tools."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from ...hdl import CoreOptions, estimate, export, measure
from ...hdl.buses.traffic import make_traffic
from ...hdl.cosim.bench import Bench, Simulation
from ...hdl.design.network import NetworkDesign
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


def run_estimates(seed: int, quick: bool) -> Iterator[Comparison]:
    rng = np.random.default_rng(seed)
    for shape, options in _ESTIMATED[: 1 if quick else None]:
        network, chosen = plain.random_classifier(rng, shape), CoreOptions(**options)
        case = f"{shape_text(shape)}, {chosen.arch}, {chosen.target}"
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
