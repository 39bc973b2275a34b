"""How a network's vectors and results lie on a core's ports."""

from dataclasses import replace

import numpy as np

from ...sim import InputError, Network
from ...sim.encoding.codes import Raw
from ...sim.model.fields import Bits, Field, integers, unit_outputs
from ...sim.model.network import Integers, Output, check_network, columns_of
from .options import MAX_VECTOR_BITS


def input_field(network: Network) -> Field:
    """What a core takes: the input of the first layer."""
    return network.layers[0].takes


def port_field(network: Network, raw: Raw | None) -> Field:
    """What lies on a core's port: a code for each `raw` column, or else the first layer's input."""
    if (columns := columns_of(network, raw)) is None:
        return input_field(network)
    return Field(columns.count, columns.form.width, "signed" if columns.form.signed else "unsigned")


def gives_scores(network: Network, index: int) -> bool:
    """Whether a layer gives scores. Only the last one can, whose index may also be -1."""
    return network.output != "bits" and index in (-1, len(network.layers) - 1)


def furthest_value(field: Field) -> int:
    """How far from 0 a value can be. Widths follow from this, so that a load cannot change them."""
    return max(map(abs, field.ends))


def layer_field(network: Network, index: int) -> Field:
    """What a layer gives inside the core."""
    layer, scores = network.layers[index], gives_scores(network, index)
    reach = layer.fan_in * furthest_value(layer.takes)
    if not (scores and network.scales and network.biases):
        return unit_outputs(reach, layer.outputs, scores=scores)
    pairs = zip(network.scales, network.biases, strict=True)
    furthest = max(abs(scale) * reach + abs(bias) for scale, bias in pairs)
    return integers(layer.outputs, -furthest - 1, furthest)


def result_field(network: Network) -> Field:
    """What a core gives."""
    return result_from(layer_field(network, -1), network.output)


def result_from(last: Field, output: Output) -> Field:
    """The result that follows from the last layer's outputs.

    Scores are widened to 8, 16 or 32 bits, which software reads directly.
    """
    if output == "argmax":
        return Field(1, max(1, (last.count - 1).bit_length()), "index")
    if output == "scores":
        return Field(last.count, max(8, 1 << (last.width - 1).bit_length()), "signed")
    return last


def decode_results(field: Field, bits: Bits) -> Integers:
    """Turn a core's results into what `Network.predict` returns."""
    values = field.decode(bits)
    if field.kind == "index":
        return values[:, 0]
    return values.astype(np.int8) if field.kind == "sign" else values.astype(np.int32)


def check_widths(network: Network) -> None:
    """Refuse vectors wider than Verilog simulators take. An image passes a pixel at a time."""
    check_network(network)
    first = network.layers[0]
    window = replace(input_field(network), count=first.fan_in)
    fields = {"a window of the input" if first.convolution else "the input": window}
    fields["the result"] = result_field(network)
    for index, layer in enumerate(network.layers):
        at_once = layer.outputs if index == len(network.layers) - 1 else layer.units
        fields[f"the output of layer {index}"] = replace(layer_field(network, index), count=at_once)
    for name, field in fields.items():
        if field.bits > MAX_VECTOR_BITS:
            raise InputError(
                f"{name} has {field.bits:,} bits, but hardware takes at most {MAX_VECTOR_BITS:,}; "
                "use a smaller network"
            )


def whole_bytes(bits: int) -> int:
    """`bits`, rounded up to a multiple of 8."""
    return bits + -bits % 8


def to_integers(bits: Bits) -> list[int]:
    octets = np.packbits(bits, axis=1, bitorder="little")
    if octets.shape[1] == 1:  # As the beats of an image are, which come by the million.
        return list(octets.tobytes())
    return [int.from_bytes(row.tobytes(), "little") for row in octets]


def from_integers(values: list[int], width: int) -> Bits:
    size = whole_bytes(width) // 8
    octets = np.frombuffer(b"".join(value.to_bytes(size, "little") for value in values), np.uint8)
    return np.unpackbits(octets.reshape(len(values), size), axis=1, count=width, bitorder="little")
