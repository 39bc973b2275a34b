"""Comparing an imported network with its source graph on generated inputs."""

from dataclasses import dataclass

import numpy as np

from ..errors import ThreshnetError
from ..model.layer import Layer
from ..model.network import Network
from .chain import Chain
from .graph import Tensor
from .layers import Levels, model_input, preference
from .operators import product

_WHOLE_RUNS = 64
_WHOLE_RUN_WEIGHTS = 1 << 25  # Fewer runs for larger models.
_MOST_PRODUCTS = 1 << 33  # Past these, only some of a layer's units get patterns.
_MOST_VALUES = 1 << 23


class ImportMismatchError(ThreshnetError):
    """The imported network and its source graph disagree."""

    status = 1


@dataclass(frozen=True)
class Translation:
    """An imported network, and how its values correspond to the graph's.

    `levels` has an entry for the input and for each layer of bits. `at` holds the thresholds on the
    user's data, and is None if the model takes bits.
    """

    chain: Chain
    network: Network
    levels: list[Levels]
    at: Tensor | None
    scale: float
    tolerance: float


def check(translation: Translation) -> int:
    """Compare every bit of every layer, and return the number of inputs tried."""
    rng = np.random.default_rng(0)
    count = _check_whole(translation, rng)
    for index in range(len(translation.network.layers)):
        count += _check_layer(translation, index, rng)
    return count


def _check_whole(translation: Translation, rng: np.random.Generator) -> int:
    """Run the graph node by node, on data at and around the input's thresholds."""
    chain, network, source = translation.chain, translation.network, translation.chain.graph.source
    work = sum(layer.weights.size for layer in network.layers) * source.batch
    shape = (min(max(_WHOLE_RUN_WEIGHTS // work, 2), _WHOLE_RUNS), network.inputs)
    if translation.at is None:
        bits = rng.choice(np.array([-1, 1], np.int8), shape)
        x = np.where(bits > 0, 1, two_valued_input(chain) or 0).astype(source.dtype)
    else:
        at = np.where(translation.levels[0].varies, translation.at, 0.0)
        data = at + rng.choice([-1, -1e-3, -1e-6, 0, 0, 1], shape) * np.maximum(abs(at), 1e-20)
        bits = np.where(data >= translation.at, 1, -1).astype(np.int8)
        x = model_input(data, translation.scale, source.dtype)
    results: list[list[Tensor]] = [[] for _ in chain.stages]
    for row in x:
        tensors = chain.run(np.tile(row, source.batch).reshape(source.shape))
        for stage, rows in zip(chain.stages, results, strict=True):
            rows.append(tensors[stage.result].ravel()[stage.positions])
    ours = bits
    for index, rows in enumerate(results):
        if index:
            ours = _scores(network.layers[index - 1], bits)
            bits = np.where(ours > 0, 1, -1)
        _compare(translation, index, ours, np.array(rows))
    return len(x)


def two_valued_input(chain: Chain) -> int | None:
    """The value other than 1 of an input that is declared to be bits."""
    source = chain.graph.source
    return 0 if source.dtype.kind == "b" else {"BIPOLAR": -1, "BINARY": 0}.get(source.annotation)


def _check_layer(translation: Translation, index: int, rng: np.random.Generator) -> int:
    """Feed one layer directly, since a deep unit's threshold is hard to reach from the input."""
    network, levels = translation.network, translation.levels[index]
    layer, stage = network.layers[index], translation.chain.stages[index + 1]
    most = min(_MOST_PRODUCTS // layer.weights.size, _MOST_VALUES // max(layer.weights.shape))
    ranked = network.output == "argmax" and index == len(network.layers) - 1
    units = np.resize(rng.permutation(layer.units), min(max(layer.units, 64), most // 2))
    patterns = []
    for unit in units:
        rival = int(rng.integers(layer.units)) if ranked else None
        patterns += _edge_patterns(layer, levels, unit, rival, rng)
    bits = np.array(patterns)
    theirs = stage.apply(product(levels.values(bits), stage.weights))
    _compare(translation, index + 1, _scores(layer, bits), theirs)
    return len(bits)


def _edge_patterns(
    layer: Layer, levels: Levels, unit: int, rival: int | None, rng: np.random.Generator
) -> list[Tensor]:
    """Two patterns, either side of where a unit stops firing or stops beating its rival."""
    weights = layer.weights[unit].astype(np.int64)
    best = np.where(levels.varies, weights, levels.constant_bits)
    lead, free, cost = int(best @ weights - layer.thresholds[unit]), levels.varies, 2
    if rival is not None:
        lead -= int(best @ layer.weights[rival] - layer.thresholds[rival] + rng.integers(-1, 1))
        free, cost = free & (weights != layer.weights[rival]), 4
    order = rng.permutation(np.flatnonzero(free))
    flips = (lead - 1) // cost
    patterns = [best.astype(np.int8), best.astype(np.int8)]
    patterns[0][order[: max(flips, 0)]] *= -1
    patterns[1][order[: max(flips + 1, 0)]] *= -1
    return patterns


def _scores(layer: Layer, bits: Tensor) -> Tensor:
    # This is exact in float32, and saves `import` the time to load the compiled kernels.
    fields = bits.astype(np.float32) @ layer.weights.T.astype(np.float32)
    return np.asarray(fields.astype(np.int32) - layer.thresholds)


def _compare(translation: Translation, index: int, ours: Tensor, theirs: Tensor) -> None:
    """Compare stage `index`, where `ours` is positive for a bit of +1."""
    network, stage = translation.network, translation.chain.stages[index]
    if index < len(translation.levels):
        wrong = translation.levels[index].values(ours) != theirs
    elif network.output == "scores":
        wrong = ours != theirs
    else:
        direction, places = preference(translation.chain.ending, stage.channels)
        theirs = direction * theirs.astype(np.float64)
        rows, chosen = np.arange(len(ours)), network.decide(ours)
        winners = places[theirs[:, places].argmax(axis=1)]
        shortfall = theirs[rows, winners] - theirs[rows, chosen]
        wrong = np.zeros(ours.shape, bool)
        wrong[rows, chosen] = (chosen != winners) & (shortfall >= translation.tolerance)
    if wrong.any():
        channel = wrong.any(axis=0).argmax()
        place = f"unit {channel} of {stage.node.label}" if stage.node else f"input {channel}"
        raise ImportMismatchError(
            f"the imported network disagrees with the model at {place}, on "
            f"{wrong.any(axis=1).sum()} of {len(wrong)} generated inputs; it cannot be used"
        )
