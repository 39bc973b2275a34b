"""The network as plain for-loops in Verilog, written from its weights and nothing else."""

from collections.abc import Iterator

from ...sim import Layer, Network
from ..ports import result_field

MITER = "miter$"


def miter_source(network: Network, top: str) -> str:
    """A module whose output `same` says whether the module `top` answers `x` as the network."""
    field = result_field(network)
    lines = [
        f"module {MITER}(input [{network.inputs - 1}:0] x, output same);",
        f"  wire [{field.bits - 1}:0] y;",
        f"  reg [{field.bits - 1}:0] expected;",
        f"  {top} core(.x(x), .y(y));",
        "  assign same = y == expected;",
        f"  wire [{network.inputs - 1}:0] bits0 = x;",
    ]
    for index, layer in enumerate(network.layers):
        lines += _layer(index, layer)
    return "\n".join([*lines, *_result(network), "endmodule\n"])


def _score_type(layer: Layer) -> str:
    return f"signed [{(2 * layer.inputs + 1).bit_length()}:0]"


def _layer(index: int, layer: Layer) -> Iterator[str]:
    inputs = layer.inputs
    yield f"  function {_score_type(layer)} field{index}(input [{inputs - 1}:0] bits, weights);"
    yield f"    reg [{inputs.bit_length() - 1}:0] count;"
    yield "    integer i;"
    yield "    begin"
    yield "      count = 0;"
    yield f"      for (i = 0; i < {inputs}; i = i + 1) count = count + (bits[i] == weights[i]);"
    yield f"      field{index} = 2 * count - {inputs};"
    yield "    end"
    yield "  endfunction"
    yield f"  wire [{layer.units - 1}:0] bits{index + 1};"
    for unit, (row, threshold) in enumerate(zip(layer.weights, layer.thresholds, strict=True)):
        weights = "".join("1" if weight > 0 else "0" for weight in row[::-1])
        field = f"field{index}(bits{index}, {inputs}'b{weights})"
        yield f"  wire {_score_type(layer)} score{index}_{unit} = {field} - ({threshold});"
        yield f"  assign bits{index + 1}[{unit}] = score{index}_{unit} > 0;"


def _result(network: Network) -> Iterator[str]:
    last, units, width = len(network.layers) - 1, network.shape[-1], result_field(network).width
    yield f"  reg {_score_type(network.layers[last])} best;"
    yield "  always @* begin"
    if network.output == "bits":
        yield f"    expected = bits{last + 1};"
    elif network.output == "scores":
        for unit in range(units):
            yield f"    expected[{unit * width} +: {width}] = score{last}_{unit};"
    else:
        for rank, unit in enumerate(network.tie_order or range(units)):
            condition = f"if (score{last}_{unit} > best) " if rank else ""
            yield f"    {condition}begin best = score{last}_{unit}; expected = {unit}; end"
    yield "  end"
