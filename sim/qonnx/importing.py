"""From a QONNX file to a network that gives the same answers."""

import json
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from ..encoding import Encoding, Threshold
from ..errors import InputError, naming, quote
from ..files import PathLike
from ..network import Network, Output
from .chain import Chain, Stage, Step
from .check import Translation, check, two_valued_input
from .elementwise import QUANTIZERS
from .graph import CLASSES_KEY, OUTPUT_KEY, Tensor
from .levels import Levels, read_input, read_layer, read_sums
from .reading import read_graph
from .scores import integer_scores, read_ranking


def import_qonnx(path: PathLike, *, input_scale: float | Fraction | str = 1) -> Network:
    """Read a fully connected binary network, and check it against the model's own graph.

    The model's input is the user's data times `input_scale`, a number or a text such as "1/255".
    If the graph binarizes its input, the network gets an encoding that does so for the data.
    `provenance["notes"]`, if present, lists what the user should know about the translation.

    Raises InputError for a model that has no exact form here, and a ThreshnetError of status 1
    if the check fails.
    """
    scale = _checked_scale(input_scale)
    notes: list[str] = []
    with naming(path), np.errstate(all="ignore"):
        chain = Chain(read_graph(Path(path)))
        translation = _translate(chain, scale, notes)
        checked = check(chain, translation)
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
            "the input scale must be a fraction or a decimal from 1e-30 to 1e30, "
            f"such as 1/255 or 0.5, not {quote(scale)}"
        )
    return value


def _translate(chain: Chain, scale: float, notes: list[str]) -> Translation:
    at, input_levels = _input(chain, scale)
    levels, layers = [input_levels], []
    output: Output = "bits"
    tie_order, tolerance = None, 0.0
    _check_output_order(chain.stages[-1])
    for index, stage in enumerate(chain.stages[1:], start=1):
        assert stage.node
        sums = read_sums(stage, levels[-1])
        reader = chain.stages[index + 1].node if stage is not chain.stages[-1] else None
        chosen = chain.choice or chain.softmax
        if not reader and (chosen or not any(s.node.op in QUANTIZERS for s in stage.steps)):
            wanted = not chosen and chain.graph.metadata.get(OUTPUT_KEY) == "scores"
            if wanted and (exact := integer_scores(stage, sums)):
                output = "scores"
                layers.append(exact)
                break
            if chosen or stage.channels > 1:
                ranking = read_ranking(stage, sums, chain.choice)
                output, tie_order, tolerance = "argmax", ranking.tie_order, ranking.tolerance
                layers.append(ranking.layer)
                if ranking.fragile:
                    notes.append(
                        f"Classes after {stage.node.label} can tie, and rounding then picks the "
                        "model's winner. Here they tie as in exact arithmetic."
                    )
                break
            _keep_sign(stage, chain)
            notes.append("The model gives one real score. The output bit is +1 where it is >= 0.")
        layer, result, fragile = read_layer(stage, sums, reader)
        layers.append(layer)
        levels.append(result)
        if fragile:
            notes.append(
                f"The sum of {stage.node.label} can fall on the threshold in {fragile} of its "
                "units, where a runtime's rounding decides. Here the sum is exact."
            )
    encoding = None if at is None else Encoding([Threshold(each) for each in at.tolist()])
    network = Network(layers, output, tie_order=tie_order, encoding=encoding)
    return Translation(network, levels, at, scale, tolerance)


def _input(chain: Chain, scale: float) -> tuple[Tensor | None, Levels]:
    stage, source = chain.stages[0], chain.graph.source
    low = two_valued_input(chain)
    if low is None:
        return read_input(stage, chain.stages[1].node, scale, source.dtype)
    if scale != 1:
        raise InputError("the model's input is declared to be bits, so leave the input scale out")
    off, on = (stage.apply(np.full(stage.channels, v).astype(source.dtype)) for v in (low, 1))
    levels = Levels(off, on)
    if not levels.varies.all():
        raise stage.steps[-1].node.refusal("gives one value for both values of an input bit")
    return None, levels


def _check_output_order(stage: Stage) -> None:
    """Refuse a model whose outputs are not in the order of its last layer's units."""
    if (np.diff(stage.positions) < 0).any():
        assert stage.node
        raise stage.node.refusal("has its outputs shuffled by a later Transpose")


def _keep_sign(stage: Stage, chain: Chain) -> None:
    """End the model with a quantizer of our own, in the stage and in the graph alike."""
    assert stage.node
    name = max([*chain.constants, *(n.outputs[0] for n in chain.path)], key=len) + "'"
    scale = f"{name} scale"
    chain.constants[scale] = np.ones((), np.float32)
    node = replace(stage.node, op="BipolarQuant", inputs=(stage.result, scale), outputs=(name,))
    chain.path.append(node)
    stage.steps.append(Step(node, lambda scores: np.where(scores >= 0, 1.0, -1.0)))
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
