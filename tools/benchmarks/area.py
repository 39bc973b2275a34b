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
Case = tuple[int, int, int, Target]  # The inputs, the bits of each, the units and the target.
_CASES: tuple[Case, ...] = (
    (64, 1, 32, "ice40"),
    (64, 1, 32, "ecp5"),
    (256, 1, 32, "ice40"),
    (12, 8, 8, "ice40"),
    (12, 8, 8, "ecp5"),
)
_QUICK_CASES: tuple[Case, ...] = ((8, 1, 3, "ice40"),)
_SECONDS_PER_WEIGHT = 0.03
_LEAST_SECONDS = 60


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """If the default Yosys runs out of time on a design, all use the system's from then on."""
    yosys = None
    for inputs, bits, units, target in _QUICK_CASES if quick else _CASES:
        network = Network([_layer(np.random.default_rng(seed), inputs, bits, units)])
        designs = {OURS: _ours(network, target), "generic": _ours(network, "generic")}
        designs |= {name: write(network.layers[0]) for name, write in _PEERS.items()}
        cells = _cells(network, designs, target, yosys)
        if len(cells) < len(designs) and yosys is None and (yosys := shutil.which("yosys")):
            cells = _cells(network, designs, target, yosys)
        baseline = min(cells.keys() & _PEERS, key=cells.__getitem__, default=None)
        yield Comparison(
            f"{inputs}{f' of {bits} bits' * (bits > 1)} x {units}, {target}, "
            f"Yosys {find_tool('yosys', yosys).version}",
            "cells a weight",
            {name: count / (inputs * units) for name, count in cells.items()},
            baseline,
            cells[baseline] / cells[OURS] if baseline and OURS in cells else None,
            _agree(network, designs, seed),
        )


def _layer(rng: np.random.Generator, inputs: int, bits: int, units: int) -> Layer:
    """A random layer. One of unsigned integers has the fields of random inputs as thresholds."""
    layer = plain.random_layer(rng, inputs, units)
    if bits == 1:
        return layer
    fields = (layer.weights * rng.integers(1 << bits, size=(units, inputs))).sum(axis=1)
    return Layer(layer.weights, fields, input_range=(0, (1 << bits) - 1))


def _ours(network: Network, target: Target) -> str:
    options = CoreOptions(arch="combinational", target=target, name=MODULE)
    return NetworkDesign(network, options).verilog()


def _cells(
    network: Network, designs: dict[str, str], target: Target, yosys: str | None
) -> dict[str, int]:
    """Each design's cells, except for those on which Yosys runs out of time."""
    inputs, units = network.layers[0].takes.bits, network.shape[1]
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
    if layer.input_range:
        return _sums(layer)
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


def _sums(layer: Layer) -> str:
    """For unsigned integers, the loop written out: each unit adds and subtracts its inputs."""
    width, kind = layer.takes.width, f"wire signed [{layer.reach.bit_length()}:0]"
    lines = [f"  {kind} x{i} = x[{i * width} +: {width}];" for i in range(layer.inputs)]
    for unit, (row, threshold) in enumerate(zip(layer.weights, layer.thresholds, strict=True)):
        field = " ".join(f"{'+' if weight > 0 else '-'} x{i}" for i, weight in enumerate(row))
        lines += f"  {kind} f{unit} = {field};", f"  assign y[{unit}] = f{unit} > {threshold};"
    return "\n".join([_header(layer), *lines, "endmodule\n"])


def da4ml(layer: Layer) -> str:
    """da4ml's adder graph, with its default settings."""
    trace, codegen = require("da4ml.trace"), require("da4ml.codegen")
    zeros = np.zeros(layer.inputs, int)
    x = trace.FixedVariableArray.from_kif(zeros, zeros + layer.takes.width, zeros)  # Unsigned.
    weights = layer.weights.astype(int)
    needed = np.array(_needed_matches(layer)) - (weights < 0).sum(axis=1)
    fires = x @ weights.T >= (layer.thresholds + 1 if layer.input_range else needed)
    with work_folder() as folder:
        codegen.RTLModel(trace.comb_trace(x, fires), "adder_graph", str(folder)).write()
        graph = (folder / "src" / "adder_graph.v").read_text()
        # Only the modules that it uses: older Yosys rejects one of the others.
        library = sorted((folder / "src" / "static").iterdir())
        used = [path.read_text() for path in library if f"{path.stem} #" in graph]
    wrapper = f"{_header(layer)}\n  adder_graph graph(x, y);\nendmodule\n"
    return "\n".join([graph, *used, wrapper])


def _header(layer: Layer) -> str:
    return f"module {MODULE}(input [{layer.takes.bits - 1}:0] x, output [{layer.units - 1}:0] y);"


def _needed_matches(layer: Layer) -> list[int]:
    return [(int(threshold) + layer.inputs) // 2 + 1 for threshold in layer.thresholds]


_PEERS = {"da4ml": da4ml, "for loop": for_loop}
