"""A layer in Verilog as others would write it. Each is a module `peer` with ports x and y."""

import numpy as np

from ...hdl.programs import work_folder
from ...sim import Layer
from .environment import require

MODULE = "peer"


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
