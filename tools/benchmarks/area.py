"""The cells of a combinational layer, beside da4ml's and a for-loop sum's."""

import shutil
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ...hdl import CoreOptions, cosimulate
from ...hdl.design.measure import measure_verilog
from ...hdl.design.network import NetworkDesign
from ...hdl.lib.options import Target
from ...hdl.toolchain.chips import DEVICES, default_device
from ...hdl.toolchain.programs import ToolTimeoutError, find_tool, work_folder
from ...sim import Layer, Network
from . import plain
from .measuring import OURS, Comparison, require

MODULE = "peer"
_CASES: tuple[tuple[int, int, Target], ...] = (
    (64, 32, "ice40"),
    (64, 32, "ecp5"),
    (256, 32, "ice40"),
)
_QUICK_CASES: tuple[tuple[int, int, Target], ...] = ((16, 6, "ice40"),)
_SECONDS_PER_WEIGHT = 0.03
_LEAST_SECONDS = 60


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """If the default Yosys runs out of time on a design, all use the system's from then on."""
    yosys = None
    for inputs, units, target in _QUICK_CASES if quick else _CASES:
        network = Network([plain.random_layer(np.random.default_rng(seed), inputs, units)])
        designs = {OURS: _ours(network, target), "generic": _ours(network, "generic")}
        designs |= {name: write(network.layers[0]) for name, write in _PEERS.items()}
        cells = _cells(network, designs, target, yosys)
        if len(cells) < len(designs) and yosys is None and (yosys := shutil.which("yosys")):
            cells = _cells(network, designs, target, yosys)
        baseline = min(cells.keys() & _PEERS, key=cells.__getitem__, default=None)
        yield Comparison(
            f"{inputs} x {units}, {target}, Yosys {find_tool('yosys', yosys).version}",
            "cells a weight",
            {name: count / (inputs * units) for name, count in cells.items()},
            baseline,
            cells[baseline] / cells[OURS] if baseline and OURS in cells else None,
            _agree(network, designs, seed),
        )


def _ours(network: Network, target: Target) -> str:
    options = CoreOptions(arch="combinational", target=target, name=MODULE)
    return NetworkDesign(network, options).verilog()


def _cells(
    network: Network, designs: dict[str, str], target: Target, yosys: str | None
) -> dict[str, int]:
    """Each design's cells, except for those on which Yosys runs out of time."""
    inputs, units = network.shape
    timeout = max(_LEAST_SECONDS, _SECONDS_PER_WEIGHT * inputs * units)
    device = DEVICES[default_device(target)]

    ports, counts = ({"x": inputs}, {"y": units}), {}
    # One at a time on this thread, where Ctrl-C stops Yosys too.
    for name, verilog in designs.items():
        with suppress(ToolTimeoutError):
            cost = measure_verilog(verilog, MODULE, *ports, device, timeout=timeout, yosys=yosys)
            counts[name] = cost.cells
    return counts


def _agree(network: Network, designs: dict[str, str], seed: int) -> bool | None:
    if not shutil.which("iverilog"):
        return None
    with work_folder() as folder:
        for verilog in designs.values():
            (path := folder / "design.v").write_text(verilog)
            check = cosimulate(network, verilog=path, seed=seed, arch="combinational", name=MODULE)
            if not check.passed:
                return False
    return True


def for_loop(layer: Layer) -> str:
    """Each unit counts its matching inputs in a loop, and synthesis does the rest."""
    top = layer.inputs - 1
    units = (
        f"  assign y[{unit}] = count(x ~^ {layer.inputs}'b{digits}) >= {needed};"
        for unit, needed in enumerate(_needed_matches(layer))
        for digits in ["".join("01"[int(weight > 0)] for weight in layer.weights[unit, ::-1])]
    )
    return "\n".join(
        [
            _header(layer),
            f"  function [{layer.inputs.bit_length() - 1}:0] count(input [{top}:0] bits);",
            "    integer i;",
            "    begin",
            "      count = 0;",
            f"      for (i = 0; i <= {top}; i = i + 1) count = count + bits[i];",
            "    end",
            "  endfunction",
            *units,
            "endmodule\n",
        ]
    )


def da4ml(layer: Layer) -> str:
    """da4ml's adder graph, with its default settings."""
    trace, codegen = require("da4ml.trace"), require("da4ml.codegen")
    zeros = np.zeros(layer.inputs, int)
    x = trace.FixedVariableArray.from_kif(zeros, zeros + 1, zeros)  # Unsigned single bits.
    weights = layer.weights.astype(int)
    fires = x @ weights.T >= np.array(_needed_matches(layer)) - (weights < 0).sum(axis=1)
    with work_folder() as folder:
        codegen.RTLModel(trace.comb_trace(x, fires), "adder_graph", str(folder)).write()
        graph = (folder / "src" / "adder_graph.v").read_text()
        # Only the modules that it uses: older Yosys rejects one of the others.
        library = sorted((folder / "src" / "static").iterdir())
        used = [path.read_text() for path in library if f"{path.stem} #" in graph]
    wrapper = f"{_header(layer)}\n  adder_graph graph(x, y);\nendmodule\n"
    return "\n".join([graph, *used, wrapper])


def _header(layer: Layer) -> str:
    return f"module {MODULE}(input [{layer.inputs - 1}:0] x, output [{layer.units - 1}:0] y);"


def _needed_matches(layer: Layer) -> list[int]:
    return [(int(threshold) + layer.inputs) // 2 + 1 for threshold in layer.thresholds]


_PEERS = {"da4ml": da4ml, "for loop": for_loop}
