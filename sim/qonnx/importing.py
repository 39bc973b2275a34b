"""From a QONNX file to a network that gives the same answers."""

from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..convolution import sides
from ..encoding.encoders import Range, check_range
from ..errors import InputError, argument, check_switch, naming, quote
from ..files import PathLike
from ..model.layer import Layer
from ..model.network import Network, Output
from .chain import Chain
from .check import Agreement, Translation, check
from .graph import read_graph
from .inputs import UserData, read_input
from .layers import read_layer
from .levels import Levels
from .metadata import CLASSES_KEY
from .operators import QUANTIZERS
from .ranking import exported_ranking, integer_scores, read_ranking
from .stage import ChannelFunction, Stage
from .sums import Sums, read_sums

Number = float | Fraction | str


def import_qonnx(
    path: PathLike,
    *,
    input_scale: Number = 1,
    input_offset: Number = 0,
    bits: bool = False,
    input_range: tuple[int, int] | str | None = None,
) -> Network:
    """Read a network with binary weights from an ONNX file, as Brevitas, FINN and Larq write it.

    Every layer of the result is checked against the model's own graph, on generated inputs.

    Parameters
    ----------
    path : path
    input_scale, input_offset : number or str
        The model's input is the user's data x scale + offset. Each may be a text such as "1/255".
    bits
        For an input with no quantizer: it is -1 or +1.
    input_range : (low, high) or "low:high"
        For an input with no quantizer: the user's data are whole numbers in this range.

    Returns
    -------
    Network
        If the graph quantizes its input, the network's encoding does so for the user's data.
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
    data = UserData(
        _number("input_scale", input_scale, 1e-30, "1/255 or 0.5"),
        _number("input_offset", input_offset, -1e30, "-1 or -1/2"),
        check_switch(argument("bits"), bits),
        None if input_range is None else _range(input_range),
    )
    with naming(path), np.errstate(all="ignore"):
        translator = _Translator(Chain(read_graph(Path(path))), data)
        translation = translator.finish()
        agreement = check(translation, measure=translator.fragile)
        provenance: dict[str, Any] = {"imported": Path(path).name, "input_scale": str(input_scale)}
        if data.offset:
            provenance["input_offset"] = str(input_offset)
        sample = translation.chain.graph.source.shape[1:]
        if len(sample) > 1 and not translation.network.layers[0].convolution:
            provenance["input_shape"] = sides(sample)
        provenance["checked_inputs"] = agreement.inputs
        notes = translator.notes
        if agreement.rounded:
            provenance["rounding_share"] = agreement.changed / agreement.whole
            notes.append(_rounding_note(agreement))
        elif translator.fragile:
            notes.append(f"Rounding changed nothing for {agreement.whole:,} random inputs.")
        if ties := translation.coding.ties:
            provenance["tied_values"] = len(ties)
            notes.append(_ties_note(ties))
        with naming(f"the metadata {CLASSES_KEY}"):
            return translation.network.replace(
                classes=translation.chain.graph.exported.classes,
                provenance=provenance | ({"notes": notes} if notes else {}),
            )


def _number(name: str, given: Number, least: float, examples: str) -> float:
    try:
        if isinstance(given, str) and "/" in given:
            above, below = given.split("/")
            value = float(above) / float(below)
        else:
            value = float(given)
    except (ValueError, TypeError, ArithmeticError):
        value = np.nan
    if not least <= value <= 1e30:
        ends = f"{least:g} to 1e30".replace("+", "")
        raise InputError(
            f"{argument(name)} must be a fraction or a decimal from {ends}, "
            f"such as {examples}, not {quote(given)}"
        )
    return value


def _range(given: tuple[int, int] | str) -> Range:
    if not isinstance(given, str):
        return check_range(argument("input_range"), given)
    try:
        low, high = map(int, given.split(":"))
    except ValueError:
        raise InputError(
            f"{argument('input_range')} must be two whole numbers, such as 0:255, "
            f"not {quote(given)}"
        ) from None
    return check_range(argument("input_range"), (low, high))


def _rounding_note(agreement: Agreement) -> str:
    changed, rounded = (n / agreement.whole for n in (agreement.changed, agreement.rounded))
    return (
        f"The model's own rounding changed its answer for {changed:.1%} of {agreement.whole:,} "
        f"random inputs, and some unit for {rounded:.1%}. Another runtime rounds differently."
    )


def _ties_note(ties: list[int]) -> str:
    others = f" and {len(ties) - 1:,} more whole numbers" if ties[1:] else ""
    return (
        f"The model's input quantizer has a step just at the value {min(ties, key=abs)}{others}, "
        "where the rounding of your own scaling picks the level. For the model's very answers, "
        "import it with no scale, offset or range, and predict on the values that it takes."
    )


class _Translator:
    """Reads the stages in turn. It is `fragile` if a runtime's rounding can change an answer."""

    def __init__(self, chain: Chain, data: UserData) -> None:
        self.chain = chain
        self.coding = read_input(chain.graph, chain.stages[0], chain.stages[1], data)
        self.layers: list[Layer] = []
        self.sums: list[Sums] = []
        self.levels: list[Levels] = []
        self.notes: list[str] = []
        self.fragile = False
        for stage, reader in pairwise(chain.stages[1:]):
            self._add_bits(stage, self._read_sums(stage), reader)

    def finish(self) -> Translation:
        """Read the last stage."""
        last, ending, exported = self.chain.stages[-1], self.chain.ending, self.chain.graph.exported
        sums = self._read_sums(last)
        if not ending and exported.output == "scores" and (exact := integer_scores(last, sums)):
            self._add(exact, sums)
            return self._translation("scores")

        if not ending and _gives_bits(last, sums):
            self._add_bits(last, sums, None)
            return self._translation("bits")

        if ending.op == "Sigmoid" if ending else last.size == 1:
            self._add_signs(last, sums)
            self.notes.append(
                "The model gives probabilities. An output bit is +1 where its own is >= 0.5."
                if ending
                else "The model gives one real score. The output bit is +1 where it is >= 0."
            )
            return self._translation("bits", signed=True)

        ranking = exported_ranking(last, sums, ending) if exported.exact else None
        ranking = ranking or read_ranking(last, sums, ending)
        self._add(ranking.layer, ranking.sums)
        if ranking.tolerance:
            self.fragile = True
            self.notes.append(
                f"Classes after {last.product.label} can tie to within {ranking.tolerance:.1g}, "
                "and rounding then picks the model's winner. Here the scores are integers."
            )
        if self.chain.ranked > 1:
            self.notes.append(
                f"The model lists its {self.chain.ranked} best classes. Here the best is given."
            )
        options = {name: getattr(ranking, name) for name in ("tie_order", "scales", "biases")}
        return self._translation("argmax", tolerance=ranking.tolerance, **options)

    def _read_sums(self, stage: Stage) -> Sums:
        given = self.levels[-1] if self.levels else self.coding.levels
        return read_sums(stage, given, every_field=self.chain.graph.exported.exact)

    def _add(self, layer: Layer, sums: Sums) -> None:
        self.layers.append(layer)
        self.sums.append(sums)

    def _add_bits(self, stage: Stage, sums: Sums, reader: Stage | None) -> None:
        activation = read_layer(stage, sums, reader)
        self._add(activation.layer, activation.sums)
        self.levels.append(activation.levels)
        if activation.fragile:
            self.fragile = True
            self.notes.append(
                f"The sum of {stage.product.label} can fall on the threshold in "
                f"{activation.fragile} of its units, where a runtime's rounding decides. "
                "Here the sum is exact."
            )

    def _add_signs(self, stage: Stage, sums: Sums) -> None:
        """Read a last stage as if a quantizer took the sign of its scores."""
        signed = stage.part(0)
        signed.functions.append(
            ChannelFunction(stage.product, lambda _, scores: np.where(scores >= 0, 1.0, -1.0))
        )
        self._add_bits(signed, sums, None)
        if not self.chain.ending and not self.levels[-1].varies.any():
            raise stage.product.refusal(
                "gives one real score that never changes sign, so is no bit"
            )

    def _translation(
        self, output: Output, *, signed: bool = False, tolerance: float = 0.0, **options: Any
    ) -> Translation:
        network = Network(self.layers, output, encoding=self.coding.encoding, **options)
        return Translation(
            self.chain, network, self.coding, self.sums, self.levels, signed, tolerance
        )


def _gives_bits(stage: Stage, sums: Sums) -> bool:
    """Whether a last stage gives bits. Scores may be quantized too, but to more levels."""
    if not stage.last(QUANTIZERS):
        return False
    # Scores change with every change of the field, and five fields around 0 are enough to see it.
    fields, values = np.arange(-2, 3)[:, np.newaxis] * 2 + sums.reach % 2, np.arange(stage.size)
    results = stage.select(values).apply(sums.at(fields, values))
    return not np.diff(results, axis=0).all(axis=0).any()
