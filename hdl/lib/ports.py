"""How a network's vectors and results lie on a core's ports."""

from dataclasses import replace

import numpy as np

from ...sim import InputError, Network
from ...sim.model.fields import Bits, Field
from ...sim.model.network import Integers, check_network
from ...sim.model.ports import input_field, layer_field, result_field
from .options import MAX_VECTOR_BITS
from .sizes import ceil_div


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


def to_integers(bits: Bits) -> list[int]:
    octets = np.packbits(bits, axis=1, bitorder="little")
    if octets.shape[1] == 1:  # As the beats of an image are, which come by the million.
        return list(octets.tobytes())
    return [int.from_bytes(row.tobytes(), "little") for row in octets]


def from_integers(values: list[int], width: int) -> Bits:
    size = ceil_div(width, 8)
    octets = np.frombuffer(b"".join(value.to_bytes(size, "little") for value in values), np.uint8)
    return np.unpackbits(octets.reshape(len(values), size), axis=1, count=width, bitorder="little")
