"""Reads a last stage that gives real scores, by tabulating each class's score for every field.

Thresholds and an order for ties are used where they rank the classes as the graph does, since every
core runs those. Otherwise each class gets a scale and a bias.
"""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..limits import MAX_BIAS, MAX_SCALE
from ..model.layer import Layer
from .graph import Node, Tensor
from .scales import close_scales, exact_scales, fit_lines
from .stage import Stage
from .sums import Sums

# How far a score may lie from a straight line, in rounding errors of the largest score.
_SCORE_ROUNDINGS = 4
_MOST_SCORES = 1 << 22  # A larger table has only some of the fields.


@dataclass(frozen=True)
class Ranking:
    """A layer whose argmax is the graph's, apart from scores within `tolerance` of each other.

    That is 0 unless rounding in the graph can decide between two classes.
    """

    layer: Layer
    sums: Sums
    tie_order: list[int] | None = None
    tolerance: float = 0.0
    scales: list[int] | None = None
    biases: list[int] | None = None


@dataclass(frozen=True)
class _Contest:
    """The scores of the classes that can win, and each one's place in a tie."""

    fields: Tensor
    table: Tensor
    places: Tensor
    complete: bool  # Whether every field is there.
    rounding: float  # How far rounding can have moved a score in the table.
    noise: float  # How far a runtime can move a field.


def integer_scores(stage: Stage, sums: Sums) -> Layer | None:
    """The layer whose scores are exactly the graph's, if there is one."""
    fields, table = _table(stage, sums)
    thresholds = fields[0] - table[0]
    return _plain_layer(sums, thresholds) if (table == fields - thresholds).all() else None


def exported_ranking(stage: Stage, sums: Sums, ending: Node | None) -> Ranking | None:
    """The graph's own numbers, if it scores as `export_qonnx` does: fractions only break ties."""
    fields, table = _table(stage, sums)
    direction, places = _preference(ending, stage.size)
    scales = (table[-1] - table[0]) // (2 * sums.reach)
    rests = table - scales * fields
    biases = np.ceil(rests[0])
    fits = abs(scales).max() <= MAX_SCALE and abs(biases).max() <= MAX_BIAS
    if direction < 0 or places[0] or not fits or (rests != rests[0]).any() or sums.noise.any():
        return None
    fractions = biases - rests[0]
    order = np.argsort(fractions, kind="stable").tolist() if fractions.any() else None
    if (scales == 1).all() and not stage.last({"Mul"}) and (layer := _plain_layer(sums, -biases)):
        return Ranking(layer, sums, order)
    return _scaled(sums, scales, biases, order, 0.0)


def read_ranking(stage: Stage, sums: Sums, ending: Node | None) -> Ranking:
    """Find integers that pick the same class as the graph."""
    classes, reach = stage.size, sums.reach
    direction, places = _preference(ending, classes)
    fields, table = _table(stage, sums)
    table = direction * table
    falling = table[-1] < table[0]
    table = np.where(falling, table[::-1], table)

    # A class whose best score is below another's worst never wins, whatever its scale.
    rivals = np.flatnonzero(table[-1] >= table[0].max())
    table = table[:, rivals]
    if (table[-1] == table[0]).all() and len(rivals) > 1:
        raise _bending_node(stage, sums).refusal("makes the scores independent of the input")
    epsilon = float(np.finfo(np.result_type(sums.dtype, np.float16)).eps)
    contest = _Contest(
        fields,
        table,
        places[rivals],
        len(fields) > 2 * reach // sums.stride,
        _SCORE_ROUNDINGS * epsilon * float(abs(table).max()),
        float(sums.noise[rivals % stage.channels].max()),
    )
    scales, biases = np.zeros(classes, np.int64), np.zeros(classes, np.int64)
    if plain := _one_scale(contest, sums.stride):
        gaps, ranks, tolerance, common = plain
        thresholds = np.full(classes, 2 * reach + 1)
        thresholds[rivals] = np.minimum(gaps, 2 * reach + 1)
        thresholds += min(max(common, -reach - 1), reach - int(thresholds.max()))
        order = [
            *rivals[np.argsort(ranks)].tolist(),
            *np.setdiff1d(range(classes), rivals).tolist(),
        ]
        usual = order == sorted(order) or (
            contest.complete and _same_order(contest, fields - gaps, rivals)
        )
        tie_order = None if usual else order
        # A convolution's row of weights serves several classes, or must suit its pool.
        if not (sums.convolution and falling.any()):
            facing = sums.negated(falling[: stage.channels])
            if layer := _plain_layer(facing, thresholds):
                return Ranking(layer, facing, tie_order, tolerance)
        return _scaled(sums, np.where(falling, -1, 1), -thresholds, tie_order, tolerance)

    scaled = _own_scales(contest)
    if scaled is None:
        raise _bending_node(stage, sums).refusal(
            "bends the classes' scores, so that no scale and bias for each can rank them"
        )
    scales[rivals], biases[rivals], tolerance = scaled
    biases[np.setdiff1d(range(classes), rivals)] = (biases - scales * reach)[rivals].max() - 1
    tie_order = places.tolist() if places[0] else None
    return _scaled(sums, np.where(falling, -scales, scales), biases, tie_order, tolerance)


def _plain_layer(sums: Sums, thresholds: Tensor) -> Layer | None:
    """The layer with a threshold for each class, if those are possible for its units."""
    by_unit = thresholds.reshape(-1, len(sums.signs))
    fits = (by_unit % 1 == 0) & (abs(by_unit + 0.5) <= sums.reach + 0.5) & (by_unit == by_unit[0])
    return sums.layer(by_unit[0]) if fits.all() else None


def _scaled(
    sums: Sums, scales: Tensor, biases: Tensor, tie_order: list[int] | None, tolerance: float
) -> Ranking:
    layer = sums.layer(np.zeros(len(sums.signs), np.int64))
    integers = (each.astype(np.int64).tolist() for each in (scales, biases))
    return Ranking(layer, sums, tie_order, tolerance, *integers)


def _preference(ending: Node | None, classes: int) -> tuple[int, Tensor]:
    """+1 if the largest score wins and -1 if the least, and each class's place in a tie."""
    get = (ending.attributes if ending else {}).get
    least = ending is not None and (ending.op == "ArgMin" or not get("largest", 1))
    places = np.arange(classes)
    return -1 if least else 1, places[::-1] if get("select_last_index") else places


def _table(stage: Stage, sums: Sums) -> tuple[Tensor, Tensor]:
    """The fields as a column, and each class's score for them."""
    count = 2 * sums.reach // sums.stride + 1
    most = max(max(_MOST_SCORES, 2 * sums.signs.size) // stage.size, 3)
    steps = np.rint(np.linspace(0, count - 1, min(count, most))).astype(np.int64)
    fields, classes = steps[:, np.newaxis] * sums.stride - sums.reach, np.arange(stage.size)
    table = stage.select(classes).apply(sums.at(fields, classes)).astype(np.float64)
    if not np.isfinite(table).all():
        raise InputError(f"the scores after {stage.product.label} are not all finite numbers")
    return fields, table


def _one_scale(contest: _Contest, stride: int) -> tuple[Tensor, Tensor, float, int] | None:
    """Each class's handicap and rank in a tie, the tolerance, and a bias to add to all."""
    fields, table, noise = contest.fields, contest.table, contest.noise
    slope = float((table[-1] - table[0]).mean()) / float(np.ptp(fields)) or 1.0
    biases = table.mean(axis=0) - slope * fields.mean()
    handicaps = (biases.max() - biases) / slope
    # A common bias changes no answer. Keep it only if the graph's scores are in our units.
    common = -int(np.ceil(biases.max())) if slope == 1 else 0
    tolerance = max(contest.rounding, slope * noise)
    straight = abs(table - slope * fields - biases).max()

    # Only where the sums are exact does the table show how a runtime breaks near ties.
    for blur in (tolerance / slope,) if noise else (tolerance / slope, 0.0):
        gaps, ranks, ties = _split(handicaps, contest.places, blur, stride)
        if contest.complete and _same_order(contest, fields - gaps, ranks):
            return gaps, ranks, 2 * tolerance if noise and ties else 0.0, common
    if not contest.complete and not noise and not np.ptp(table - slope * fields, axis=0).any():
        return *_split(handicaps, contest.places, 0.0, stride)[:2], 0.0, common
    if straight > tolerance or tolerance > slope / 4:
        return None
    return *_split(handicaps, contest.places, tolerance / slope, stride)[:2], 2 * tolerance, common


def _split(
    handicaps: Tensor, places: Tensor, blur: float, stride: int
) -> tuple[Tensor, Tensor, bool]:
    """Split handicaps into whole parts and ranks for ties. Also return whether any can tie.

    Where whole parts tie, the smaller fraction wins. Fractions within `blur` count as equal.
    """
    gaps = np.floor(handicaps + blur)
    fractions = handicaps - gaps
    ascending = np.argsort(fractions)
    groups = np.zeros(len(gaps), np.int64)
    groups[ascending[1:]] = np.cumsum(np.diff(fractions[ascending]) > blur)
    # If all fields have one parity, only gaps of one parity can meet.
    ties = len(np.unique(2 * groups + gaps % stride)) < len(gaps)
    # A blur of 1 or more, from huge scores, has raised every gap.
    return gaps - gaps.min(), np.argsort(np.lexsort((places, groups))), ties


def _same_order(contest: _Contest, scores: Tensor, ranks: Tensor) -> bool:
    """Whether our scores and ranks sort every (field, class) as the graph's scores do."""

    def order(table: Tensor, ties: Tensor, classes: slice) -> Tensor:
        part = table[:, classes]
        return np.lexsort((np.broadcast_to(ties[classes], part.shape).ravel(), -part.ravel()))

    # A few classes mostly show a difference, and take far less time than thousands.
    return len(ranks) == 1 or all(
        np.array_equal(order(contest.table, contest.places, classes), order(scores, ranks, classes))
        for classes in (slice(8), slice(None))
    )


def _own_scales(contest: _Contest) -> tuple[Tensor, Tensor, float] | None:
    """Each class's scale and bias, and the tolerance. None unless the scores are straight lines."""
    fields, table = contest.fields, contest.table
    slopes, intercepts = fit_lines(fields, table)
    if not slopes.any():  # One class always wins.
        return np.zeros(1, np.int64), np.zeros(1, np.int64), 0.0
    blur = contest.noise * float(slopes.max())
    if abs(table - slopes * fields - intercepts).max() > 2 * contest.rounding + blur:
        return None
    if contest.complete and (exact := exact_scales(fields, table, contest.places)):
        order = np.argsort(table, axis=None)
        gaps = np.diff(table.flat[order])[np.diff(order % table.shape[1]) != 0]
        tolerance = 2 * max(contest.rounding, blur)
        return *exact, tolerance if blur and (gaps <= tolerance).any() else 0.0
    scales, biases, spread = close_scales(fields, table, contest.rounding)
    return scales, biases, spread + 2 * max(contest.rounding, blur)


def _bending_node(stage: Stage, sums: Sums) -> Node:
    """The node after which the scores are no longer sloping, straight lines."""
    classes = np.arange(stage.size)
    values = sums.at(np.linspace(-sums.reach, sums.reach, 9)[:, np.newaxis], classes)
    culprit = None if _straight(values) else stage.product
    for function in stage.select(classes).functions:
        values = function.apply(values)
        culprit = None if _straight(values) else culprit or function.node
    return culprit or (stage.functions[-1].node if stage.functions else stage.product)


def _straight(values: Tensor) -> bool:
    rises = abs(np.diff(values.astype(np.float64), axis=0))
    return bool(rises.any() and (rises.min(axis=0) >= rises.max(axis=0) * (1 - 1e-4)).all())
