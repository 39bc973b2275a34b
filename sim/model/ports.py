"""The fields that a network takes and gives, in a core and in C alike."""

from ..encoding.codes import Raw
from .fields import Field, integers, unit_outputs
from .network import Network, Output, columns_of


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
