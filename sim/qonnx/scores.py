"""Turning a last layer's real scores into integer thresholds and an order for ties."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..model.layer import Layer
from .chain import Stage
from .graph import Node, Tensor
from .levels import Sums

# How many roundings of its largest value a score may be from a straight line.
_ROUNDINGS = 4


@dataclass(frozen=True)
class Ranking:
    """A layer whose argmax is the graph's, apart from scores within `tolerance` of each other.

    That is 0 unless rounding in the graph can separate classes that tie in exact arithmetic.
    """

    layer: Layer
    tie_order: list[int] | None
    tolerance: float


def preference(ending: Node | None, classes: int) -> tuple[int, Tensor]:
    """+1 if the largest score wins and -1 if the least, and each class's place in a tie."""
    get = (ending.attributes if ending else {}).get
    least = ending is not None and (ending.op == "ArgMin" or not get("largest", 1))
    places = np.arange(classes)
    return -1 if least else 1, places[::-1] if get("select_last_index") else places


def integer_scores(stage: Stage, sums: Sums) -> Layer | None:
    """The layer whose scores are exactly the graph's, if there is one."""
    fields, table = _table(stage, sums)
    thresholds = fields[0] - table[0]
    fits = (thresholds % 1 == 0) & (abs(thresholds + 0.5) <= sums.inputs + 0.5)
    if fits.all() and (table == fields - thresholds).all():
        return Layer(sums.signs, thresholds)
    return None


def read_ranking(stage: Stage, sums: Sums, ending: Node | None) -> Ranking:
    inputs = sums.inputs
    direction, places = preference(ending, stage.channels)
    fields, table = _table(stage, sums)
    table = direction * table
    falling = table[-1] < table[0]
    table = np.where(falling, table[::-1], table)
    signs = np.where(falling[:, np.newaxis], -sums.signs, sums.signs)

    # A class whose best score is below another's worst never wins, whatever its scale.
    rivals = np.flatnonzero(table[-1] >= table[0].max())
    table, places = table[:, rivals], places[rivals]
    slope = float((table[-1] - table[0]).mean()) / (2 * inputs)
    biases = table.mean(axis=0)
    epsilon = float(np.finfo(np.result_type(sums.dtype, np.float16)).eps)
    tolerance = _ROUNDINGS * epsilon * float(abs(table).max())
    if slope <= 0 and len(rivals) > 1:
        raise _culprit(stage, sums).refusal("makes the scores independent of the input")
    slope = slope or 1.0
    handicaps = (biases.max() - biases) / slope

    # Only where the sums are exact does the table show how a runtime breaks near ties.
    noise = float(sums.noise[rivals].max())
    tolerance = max(tolerance, slope * noise)
    for blur in (tolerance / slope,) if noise else (tolerance / slope, 0.0):
        gaps, ranks, ties = _split(handicaps, places, blur)
        if _same_order(table, fields - gaps, ranks, places):
            tolerance = tolerance if noise and ties else 0.0
            break
    else:
        if abs(table - slope * fields - biases).max() > tolerance or tolerance > slope / 4:
            raise _culprit(stage, sums).refusal(
                "gives the classes different scales, or bends their scores, "
                "so that integer scores cannot rank them; use one scale for all classes"
            )
        gaps, ranks, ties = _split(handicaps, places, tolerance / slope)

    thresholds = np.full(stage.channels, 2 * inputs + 1)
    thresholds[rivals] = np.minimum(gaps, 2 * inputs + 1)
    # A common bias changes no answer. Keep it only if the graph's scores are in our units.
    common = -int(np.ceil(biases.max())) if slope == 1 else 0
    thresholds += min(max(common, -inputs - 1), inputs - int(thresholds.max()))
    order = [*rivals[np.argsort(ranks)].tolist(), *np.setdiff1d(range(len(signs)), rivals).tolist()]
    plain = order == sorted(order) or _same_order(table, fields - gaps, rivals, places)
    return Ranking(Layer(signs, thresholds), None if plain else order, 2 * tolerance)


def _table(stage: Stage, sums: Sums) -> tuple[Tensor, Tensor]:
    """Every possible field as a column, and each class's score for it."""
    fields = np.arange(-sums.inputs, sums.inputs + 1, 2)[:, np.newaxis]
    table = stage.apply(sums.at(fields)).astype(np.float64)
    if not np.isfinite(table).all():
        assert stage.node
        raise InputError(f"the scores after {stage.node.label} are not all finite numbers")
    return fields, table


def _split(handicaps: Tensor, places: Tensor, blur: float) -> tuple[Tensor, Tensor, bool]:
    """Whole parts, each class's rank in a tie, and whether any two can have the same score.

    The smaller fraction wins a tie of whole parts. Fractions within `blur` count as equal.
    """
    gaps = np.floor(handicaps + blur)
    fractions = handicaps - gaps
    ascending = np.argsort(fractions)
    groups = np.zeros(len(gaps), np.int64)
    groups[ascending[1:]] = np.cumsum(np.diff(fractions[ascending]) > blur)
    # All fields have one parity, so only gaps of one parity can meet.
    ties = len(np.unique(2 * groups + gaps % 2)) < len(gaps)
    # A blur of 1 or more, from huge scores, has raised every gap.
    return gaps - gaps.min(), np.argsort(np.lexsort((places, groups))), ties


def _same_order(table: Tensor, scores: Tensor, ranks: Tensor, places: Tensor) -> bool:
    """Whether our scores and ranks sort every (field, class) as the graph's scores do."""
    theirs = np.lexsort((np.broadcast_to(places, table.shape).ravel(), -table.ravel()))
    ours = np.lexsort((np.broadcast_to(ranks, table.shape).ravel(), -scores.ravel()))
    return table.shape[1] == 1 or bool((theirs == ours).all())


def _culprit(stage: Stage, sums: Sums) -> Node:
    """The node from which on the scores are no longer parallel, sloping lines."""
    assert stage.node
    values = sums.at(np.linspace(-sums.inputs, sums.inputs, 9)[:, np.newaxis])
    culprit = None if _parallel(values) else stage.node
    for step in stage.steps:
        values = step.apply(values)
        culprit = None if _parallel(values) else culprit or step.node
    return culprit or (stage.steps[-1].node if stage.steps else stage.node)


def _parallel(values: Tensor) -> bool:
    rises = abs(np.diff(values.astype(np.float64), axis=0))
    return bool(rises.min() > rises.max() * (1 - 1e-4))
