"""From a QONNX file to a network that gives the same answers."""

import json
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..encoding import Encoding, Threshold
from ..errors import InputError, argument, naming, quote
from ..files import PathLike
from ..model.network import Network, Output
from .chain import Chain, ChannelFunction, Stage
from .check import Translation, check, two_valued_input
from .graph import CLASSES_KEY, OUTPUT_KEY, Node, Tensor, read_graph
from .layers import Levels, Sums, integer_scores, read_input, read_layer, read_ranking, read_sums
from .operators import QUANTIZERS


def import_qonnx(path: PathLike, *, input_scale: float | Fraction | str = 1) -> Network:
    """Read a fully connected binary network from a QONNX file, as Brevitas and FINN write it.

    Every layer of the result is checked against the model's own graph, on generated inputs.

    Parameters
    ----------
    path : path
    input_scale : number or str
        The model's input is the user's data times this. It may be a text such as "1/255".

    Returns
    -------
    Network
        If the graph binarizes its input, the network's encoding does so for the user's data.
        `provenance["notes"]`, if present, lists where it may differ from the model.

    Raises
    ------
    InputError
        If the file cannot be read, or the model has no exact form in binary weights.
    MissingToolError
        Without the extra `onnx`.
    ThreshnetError
        With status 1, if the check fails.
    """
    scale = _checked_scale(input_scale)
    notes: list[str] = []
    with naming(path), np.errstate(all="ignore"):
        chain = Chain(read_graph(Path(path)))
        translation = _translate(chain, scale, notes)
        checked = check(translation)
        provenance = {
            "imported": Path(path).name,
            "input_scale": str(input_scale),
            "checked_inputs": checked,
        }
        return _with_classes(translation.network, chain).replace(
            provenance=provenance | ({"notes": notes} if notes else {})
        )


def _checked_scale(scale: float | Fraction | str) -> float:
    try:
        if isinstance(scale, str) and "/" in scale:
            above, below = scale.split("/")
            value = float(above) / float(below)
        else:
            value = float(scale)
    except (ValueError, TypeError, ArithmeticError):
        value = 0.0
    if not 1e-30 <= value <= 1e30:
        raise InputError(
            f"{argument('input_scale')} must be a fraction or a decimal from 1e-30 to 1e30, "
            f"such as 1/255 or 0.5, not {quote(scale)}"
        )
    return value


def _translate(chain: Chain, scale: float, notes: list[str]) -> Translation:
    at, input_levels = _input(chain, scale)
    levels, layers = [input_levels], []
    encoding = None if at is None else Encoding([Threshold(each) for each in at.tolist()])

    def add_bits(stage: Stage, reader: Node | None) -> None:
        layer, result, fragile = read_layer(stage, read_sums(stage, levels[-1]), reader)
        layers.append(layer)
        levels.append(result)
        if fragile:
            notes.append(
                f"The sum of {stage.product.label} can fall on the threshold in {fragile} of its "
                "units, where a runtime's rounding decides. Here the sum is exact."
            )

    def finish(output: Output, order: list[int] | None = None, blur: float = 0.0) -> Translation:
        network = Network(layers, output, tie_order=order, encoding=encoding)
        return Translation(chain, network, levels, at, scale, blur)

    for stage, following in pairwise(chain.stages[1:]):
        add_bits(stage, following.node)
    last, ending = chain.stages[-1], chain.ending
    sums = read_sums(last, levels[-1])
    wants_scores = not ending and chain.graph.metadata.get(OUTPUT_KEY) == "scores"
    if wants_scores and (exact := integer_scores(last, sums)):
        layers.append(exact)
        return finish("scores")

    if not ending and _gives_bits(last, sums):
        add_bits(last, None)
        return finish("bits")

    if ending.op == "Sigmoid" if ending else last.channels == 1:
        _keep_sign(last, chain)
        add_bits(last, None)
        if not ending and not levels[-1].varies.any():
            raise last.product.refusal("gives one real score that never changes sign, so is no bit")
        notes.append(
            "The model gives probabilities. An output bit is +1 where its own is >= 0.5."
            if ending
            else "The model gives one real score. The output bit is +1 where it is >= 0."
        )
        return finish("bits")

    ranking = read_ranking(last, sums, ending)
    layers.append(ranking.layer)
    if ranking.tolerance:
        notes.append(
            f"Classes after {last.product.label} can tie, and rounding then picks the "
            "model's winner. Here they tie as in exact arithmetic."
        )
    if chain.ranked > 1:
        notes.append(f"The model lists its {chain.ranked} best classes. Here the best is given.")
    return finish("argmax", ranking.tie_order, ranking.tolerance)


def _gives_bits(stage: Stage, sums: Sums) -> bool:
    """Whether a last stage gives bits. Scores may be quantized too, but to more levels."""
    if not any(function.node.op in QUANTIZERS for function in stage.functions):
        return False
    # Scores change with every change of the field, and five fields around 0 are enough to see it.
    fields = np.arange(-2, 3)[:, np.newaxis] * 2 + sums.inputs % 2
    return not np.diff(stage.apply(sums.at(fields)), axis=0).all(axis=0).any()


def _input(chain: Chain, scale: float) -> tuple[Tensor | None, Levels]:
    stage, source = chain.stages[0], chain.graph.source
    low = two_valued_input(chain)
    if low is None:
        return read_input(stage, chain.stages[1].node, scale, source.dtype)
    if scale != 1:
        raise InputError(
            f"the model's input is declared to be bits, so leave out {argument('input_scale')}"
        )
    off, on = (stage.apply(np.full(stage.channels, v).astype(source.dtype)) for v in (low, 1))
    levels = Levels(off, on)
    if not levels.varies.all():
        raise stage.functions[-1].node.refusal("gives one value for both values of an input bit")
    return None, levels


def _keep_sign(stage: Stage, chain: Chain) -> None:
    """Append a quantizer that takes the sign, both to the last stage and to the graph."""
    name = max([*chain.constants, *(n.outputs[0] for n in chain.path)], key=len) + "'"
    scale = f"{name} scale"
    chain.constants[scale] = np.ones((), np.float32)
    node = replace(stage.product, op="BipolarQuant", inputs=(stage.result, scale), outputs=(name,))
    chain.path.append(node)
    stage.functions.append(ChannelFunction(node, lambda scores: np.where(scores >= 0, 1.0, -1.0)))
    stage.result = name


def _with_classes(network: Network, chain: Chain) -> Network:
    text = chain.graph.metadata.get(CLASSES_KEY)
    if text is None:
        return network
    with naming(f"the metadata {CLASSES_KEY}"):
        try:
            classes = json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(f"it must be a JSON list, not {quote(text)}") from None
        return network.replace(classes=classes)
