"""Sweeps of reinforced belief propagation, which can pause after any block of patterns.

Inputs are centred, since a mean shared by all patterns would make the sweeps diverge. What the
centring takes out of a voter's field, less its threshold, is one more variable: the bias.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..bits import Packed
from . import bp_patterns as patterns
from . import bp_weights as weights
from .blocks import BLOCK, Blocks
from .bp_patterns import add_selected, answer, cost_of_errors
from .bp_weights import update_weights
from .floats import WIDTH, Floats
from .jit import helper, kernel
from .vectors import Words

RUN = np.dtype(
    [
        ("sweep", np.int64),
        ("sweeps", np.int64),
        ("block", np.int64),  # The next to visit.
        ("cost", np.int64),  # Of the errors in the blocks before it.
        ("lowest", np.int64),  # The lowest cost in this attempt.
        ("best", np.int64),  # The lowest in any attempt.
        ("goal", np.int64),
        ("frozen", np.int64),  # For how many sweeps nearly all weights have been certain.
        ("step", np.float64),  # One minus the damping.
        ("longest_step", np.float64),
        ("blur", np.float64),
        ("cut", np.float64),  # The threshold, as a real number between two possible fields.
        ("slack", np.float64),  # The variance of a learned threshold about `cut`.
        ("width", np.float64),  # Of the slab between a pair's thresholds, or 0 for no far side.
        ("motion", np.float64),  # The squared length of the means' last move.
    ]
)
# The bias, the pull on it, and the mean and variance of the field that centring took out.
BIAS = np.dtype([(name, np.float64) for name in ("value", "pull", "centre", "spread")])

_FROZEN_SWEEPS = 30
_FROZEN_SPREAD = 0.002
_SHORTEST_STEP = 0.002


class State(NamedTuple):
    """All that an attempt changes. `run` is one RUN, and `biases` has a BIAS for each voter."""

    quorum: int
    against: int  # How many voters, from the first on, are pairs that add -1 or 0.
    run: NDArray[np.void]
    biases: NDArray[np.void]
    beliefs: Floats
    pulls: Floats
    doubts: Floats
    rows: Packed
    row_quarters: NDArray[np.uint16]  # The same memory as `rows`.
    limits: Words
    best_rows: Packed
    best_limits: Words
    voter_fields: Floats
    voter_totals: Floats
    weight_totals: Floats
    coefficients: Floats
    fields: Floats
    scratch: Floats


@kernel
def advance(data: Blocks, state: State, visits: int) -> bool:
    """Visit this many blocks, and tell whether the attempt is over."""
    run = state.run[0]
    for _ in range(visits):
        if run["block"] == 0:
            _update_voters(data, state)
        _visit(data, state, run["block"])
        run["block"] += 1
        if run["block"] == len(data.labels):
            run["lowest"] = min(run["lowest"], run["cost"])
            if run["cost"] < run["best"]:
                _keep(state)
            run["block"] = run["cost"] = 0
            run["sweep"] += 1
            spent = run["sweep"] >= run["sweeps"] or run["frozen"] >= _FROZEN_SWEEPS
            if spent or run["best"] <= run["goal"]:
                return True
    return False


@helper
def _visit(data: Blocks, state: State, block: int) -> None:
    voters, words = state.rows.shape
    length = words * BLOCK
    stride = weights.BELIEF_ROWS * length
    fields, beliefs = state.fields, state.beliefs
    for index in range(len(fields)):
        fields[index] = 0
    means = beliefs[0, weights.MEAN * length :]
    add_selected(fields, BLOCK, means, stride, data.by_input[block], data.inputs, voters)
    answer(
        fields,
        state.pulls[block],
        state.voter_totals,
        state.voter_fields,
        data.labels[block],
        state.doubts[block],
        state.coefficients[weights.STEP :],
        state.scratch,
        voters,
        state.quorum,
    )
    for word in range(words):
        gathered = beliefs[0, weights.GATHERED * length + word * BLOCK :]
        add_selected(gathered, stride, fields, BLOCK, data.by_pattern[block, word], BLOCK, voters)
    state.run[0]["cost"] += cost_of_errors(
        data.words[block],
        data.signed_costs[block],
        state.rows,
        state.limits,
        words,
        voters,
        state.quorum - state.against,
    )


@helper
def _update_voters(data: Blocks, state: State) -> None:
    run, given, totals = state.run[0], state.coefficients, state.weight_totals
    voters, inputs, step = len(state.rows), data.inputs, run["step"]
    given[weights.STEP] = step
    given[weights.REINFORCEMENT] = run["sweep"] / run["sweeps"]
    turn = motion = all_spread = 0.0
    for voter in range(voters):
        bias = state.biases[voter]
        pull = _take(state.voter_totals[voter], patterns.PULL)
        stiffness = max(_take(state.voter_totals[voter], patterns.STIFFNESS), 0.0)
        expected = bias["centre"] - run["cut"] - bias["spread"] * bias["pull"]
        freedom = bias["spread"] + run["slack"]
        softening = 1 / (1 + stiffness * freedom)
        bias_pull = (pull + stiffness * (bias["value"] - expected)) * softening
        bias["value"] += step * (expected + freedom * bias_pull - bias["value"])
        bias["pull"] += step * (bias_pull - bias["pull"])

        given[weights.PULL_SUM] = pull
        given[weights.CENTRE_PULL] = bias_pull
        given[weights.REACTION] = stiffness
        given[weights.CENTRE_REACTION] = stiffness * softening
        update_weights(
            state.beliefs[voter],
            state.row_quarters[voter],
            totals,
            given,
            data.centres,
            data.present,
            len(data.centres),
        )
        bias["centre"] = _take(totals, weights.CENTRE)
        bias["spread"] = _take(totals, weights.CENTRE_SPREAD)
        if run["sweep"] == 0:
            bias["value"] = bias["centre"] - run["cut"]
        spread = _take(totals, weights.SPREAD)
        about = state.voter_fields[voter]
        about[patterns.OFFSET] = bias["value"] - bias["centre"] - _take(totals, weights.MEAN_SUM)
        about[patterns.VARIANCE] = spread
        about[patterns.SHARPNESS] = 1 / math.sqrt(spread + run["blur"])

        cut = run["cut"]
        if run["slack"]:
            cut = _take(totals, weights.SIGNS_CENTRE) - bias["value"]
        _place_thresholds(state, voter, inputs, cut)
        turn += _take(totals, weights.TURN)
        motion += _take(totals, weights.MOTION)
        all_spread += spread + bias["spread"]

    # Means that swing back and forth call for more damping.
    if turn < -0.5 * math.sqrt(motion * run["motion"]):
        run["step"] = max(step * 0.7, _SHORTEST_STEP)
    else:
        run["step"] = min(step * 1.02, run["longest_step"])
    run["motion"] = motion
    run["frozen"] = run["frozen"] + 1 if all_spread < _FROZEN_SPREAD * voters * inputs else 0


@helper
def _place_thresholds(state: State, voter: int, inputs: int, cut: float) -> None:
    """Round both sides of a voter's slab to numbers of differing bits."""
    width = state.run[0]["width"]
    is_against = voter < state.against
    side = -1 if is_against else 1
    state.voter_fields[voter, patterns.REACH] = side * width if width else 0
    far = cut + side * (width if width else math.inf)
    # With a threshold in [-N, N] a unit may never fire, but cannot always fire.
    lowest = -inputs - 0.5 if is_against else 0.5 - inputs
    near = min(max(cut, 0.5 - inputs), inputs - 0.5)
    far = min(max(far, lowest), lowest + 2 * inputs)
    state.limits[voter, 0] = math.ceil((inputs - near) / 2)
    state.limits[voter, 1] = math.ceil((inputs - far) / 2)


@helper
def _take(totals: Floats, which: int) -> float:
    """Add up the lanes of one total, and clear them."""
    total = 0.0
    for index in range(which * WIDTH, (which + 1) * WIDTH):
        total += totals[index]
        totals[index] = 0
    return total


@helper
def _keep(state: State) -> None:
    state.run[0]["best"] = state.run[0]["cost"]
    for voter in range(len(state.rows)):
        for side in range(2):
            state.best_limits[voter, side] = state.limits[voter, side]
        for word in range(state.rows.shape[1]):
            state.best_rows[voter, word] = state.rows[voter, word]
