"""The sweeps of reinforced belief propagation, for the rule `bp`.

The network is a committee: its output is +1 if at least `quorum` voters, each a row of weights, say
yes. Each weight has a real field, whose tanh is the weight's mean and whose sign is its value. A
sweep first updates every voter's weights. Then it visits each block of 64 samples to:

1. compute each voter's mean field on each pattern;
2. turn those into pulls, which say how much each sample wants each field to move;
3. add the pulls to what each weight gathers for the next sweep;
4. count the cost of the errors that the signs of the weights make.

All progress is kept in `State`, so a kernel call can end after any block.

Inputs are centred, since a mean shared by all patterns would make the sweeps diverge. Each voter
has one more variable, its bias: the part of its field that centring removes, minus its threshold.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..words import Packed
from .runtime.blocks import BLOCK, Blocks
from .runtime.floats import WIDTH, Floats, Real, as_conditions
from .runtime.jit import helper, kernel, primitive
from .runtime.vectors import LANES, Code, Memory, Value, Variable, Words

# A voter's entries in `State.voter_fields`: the offset and the variance of its field, 1 / the
# blurred deviation, and the distance from its threshold to its second one (0 if it has none).
OFFSET, VARIANCE, SHARPNESS, REACH, VOTER_FIELDS = range(5)
# A voter's vectors in `State.voter_totals`: sums over the samples of a sweep.
PULL, STIFFNESS, VOTER_TOTALS = range(3)
# A voter's rows in `State.beliefs`. For each weight: the pulls gathered in this sweep, their damped
# average, the reinforced field, its tanh, the last change of that, and a random preference.
GATHERED, EVIDENCE, FIELD, MEAN, MOVE, PRIOR, BELIEF_ROWS = range(7)
# The entries of `State.coefficients`, which `_update_weights` reads.
STEP, REINFORCEMENT, PULL_SUM, CENTRE_PULL, REACTION, CENTRE_REACTION, COEFFICIENTS = range(7)
# The vectors of `State.weight_totals`: sums over a voter's weights, which `_update_weights` writes.
_TOTAL_MEAN, _TOTAL_CENTRE, _TOTAL_SIGN_CENTRE, _TOTAL_SPREAD = range(4)
_TOTAL_CENTRE_SPREAD, _TOTAL_TURN, _TOTAL_MOTION, WEIGHT_TOTALS = range(4, 8)

_VOTERS_AT_ONCE = 4
_PARTS = range(0, BLOCK, WIDTH)
# A field counts as at most this many deviations from its threshold. Then nothing underflows, and
# a sample that is hopelessly wrong pulls no harder than one that is badly wrong.
_FURTHEST = 6.0
# Keeps products of chances clear of denormal numbers, which are slow.
_LEAST_CHANCE = 1e-14
# The limit on a weight's field: far beyond certainty, and far below overflow.
_STRONGEST = 1e4
# An attempt ends after this many sweeps in a row in which the weights' mean variance is this low.
_FROZEN_SWEEPS, _FROZEN_SPREAD = 30, 0.002
_SHORTEST_STEP = 0.002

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
        ("slack", np.float64),  # The variance of a learned threshold around `cut`.
        ("width", np.float64),  # The distance between a pair's thresholds, or 0 if it has one.
        ("above", np.int64),  # How many possible fields above the threshold miss the margin.
        ("below", np.int64),
        ("motion", np.float64),  # The squared length of the means' last move.
    ]
)
# The bias, the pull on it, and the mean and variance of the field that centring took out.
BIAS = np.dtype([(name, np.float64) for name in ("value", "pull", "centre", "spread")])


class State(NamedTuple):
    """Everything that an attempt changes. `run` is one RUN; `biases` has a BIAS for each voter."""

    quorum: int
    against: int  # How many voters, from the first on, are pairs that add -1 or 0.
    run: NDArray[np.void]
    biases: NDArray[np.void]
    beliefs: Floats
    pulls: Floats
    doubts: Floats
    rows: Packed
    limits: Words
    best_rows: Packed
    best_limits: Words
    voter_fields: Floats
    voter_totals: Floats
    weight_totals: Floats
    coefficients: Floats
    fields: Floats
    scratch: Floats


def scratch_floats(voters: int, quorum: int) -> int:
    """The length that `State.scratch` must have."""
    return WIDTH * (5 * voters + (voters + 1) * quorum)


@kernel
def advance(data: Blocks, state: State, visits: int) -> bool:
    """Visit `visits` blocks, and return whether the attempt is over."""
    run = state.run[0]
    for _ in range(visits):
        if run["block"] == 0:
            _update_voters(data, state)
        _visit(data, state, run["block"])
        run["block"] += 1
        if run["block"] == len(data.labels):
            run["lowest"] = min(run["lowest"], run["cost"])
            if run["cost"] < run["best"]:
                _keep_best(state)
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
    stride = BELIEF_ROWS * length
    fields, beliefs = state.fields, state.beliefs
    for index in range(len(fields)):
        fields[index] = 0
    above, below = state.run[0]["above"], state.run[0]["below"]
    if above or below:  # A margin is a handicap: each field starts that far on the wrong side.
        for index in range(len(fields)):
            fields[index] = -above if data.labels[block, index % BLOCK] > 0 else below
    means = beliefs[0, MEAN * length :]
    _add_selected(fields, BLOCK, means, stride, data.by_input[block], data.inputs, voters)
    _compute_pulls(
        fields,
        state.pulls[block],
        state.voter_totals,
        state.voter_fields,
        data.labels[block],
        state.doubts[block],
        state.coefficients[STEP:],
        state.scratch,
        voters,
        state.quorum,
    )
    for word in range(words):
        gathered = beliefs[0, GATHERED * length + word * BLOCK :]
        _add_selected(gathered, stride, fields, BLOCK, data.words[block, word], BLOCK, voters)
    state.run[0]["cost"] += _cost_of_errors(
        data.words[block],
        data.signed_costs[block],
        state.rows,
        state.limits,
        words,
        voters,
        state.quorum - state.against,
        above,
        below,
    )


@helper
def _update_voters(data: Blocks, state: State) -> None:
    """Update each voter's bias, weights and thresholds from the pulls of the last sweep."""
    run, given, totals = state.run[0], state.coefficients, state.weight_totals
    voters, inputs, step = len(state.rows), data.inputs, run["step"]
    given[STEP] = step
    given[REINFORCEMENT] = run["sweep"] / run["sweeps"]
    turn = motion = all_spread = 0.0
    for voter in range(voters):
        bias = state.biases[voter]
        pull = _take_total(state.voter_totals[voter], PULL)
        stiffness = max(_take_total(state.voter_totals[voter], STIFFNESS), 0.0)
        expected = bias["centre"] - run["cut"] - bias["spread"] * bias["pull"]
        freedom = bias["spread"] + run["slack"]
        softening = 1 / (1 + stiffness * freedom)
        bias_pull = (pull + stiffness * (bias["value"] - expected)) * softening
        bias["value"] += step * (expected + freedom * bias_pull - bias["value"])
        bias["pull"] += step * (bias_pull - bias["pull"])

        given[PULL_SUM] = pull
        given[CENTRE_PULL] = bias_pull
        given[REACTION] = stiffness
        given[CENTRE_REACTION] = stiffness * softening
        _update_weights(
            state.beliefs[voter],
            state.rows[voter],
            totals,
            given,
            data.centres,
            data.present,
            len(data.centres),
        )
        bias["centre"] = _take_total(totals, _TOTAL_CENTRE)
        bias["spread"] = _take_total(totals, _TOTAL_CENTRE_SPREAD)
        if run["sweep"] == 0:
            bias["value"] = bias["centre"] - run["cut"]
        spread = _take_total(totals, _TOTAL_SPREAD)
        voter_field = state.voter_fields[voter]
        voter_field[OFFSET] = bias["value"] - bias["centre"] - _take_total(totals, _TOTAL_MEAN)
        voter_field[VARIANCE] = spread
        voter_field[SHARPNESS] = 1 / math.sqrt(spread + run["blur"])

        cut = run["cut"]
        if run["slack"]:
            cut = _take_total(totals, _TOTAL_SIGN_CENTRE) - bias["value"]
        _place_thresholds(state, voter, inputs, cut)
        turn += _take_total(totals, _TOTAL_TURN)
        motion += _take_total(totals, _TOTAL_MOTION)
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
    """Round a voter's two thresholds to limits on the Hamming distance."""
    width = state.run[0]["width"]
    is_against = voter < state.against
    side = -1 if is_against else 1
    state.voter_fields[voter, REACH] = side * width if width else 0
    far = cut + side * (width if width else math.inf)
    # With a threshold in [-N, N] a unit may never fire, but cannot always fire.
    lowest = -inputs - 0.5 if is_against else 0.5 - inputs
    near = min(max(cut, 0.5 - inputs), inputs - 0.5)
    far = min(max(far, lowest), lowest + 2 * inputs)
    state.limits[voter, 0] = math.ceil((inputs - near) / 2)
    state.limits[voter, 1] = math.ceil((inputs - far) / 2)


@helper
def _take_total(totals: Floats, which: int) -> float:
    """Add up the lanes of one total, and clear them."""
    total = 0.0
    for index in range(which * WIDTH, (which + 1) * WIDTH):
        total += totals[index]
        totals[index] = 0
    return total


@helper
def _keep_best(state: State) -> None:
    state.run[0]["best"] = state.run[0]["cost"]
    for voter in range(len(state.rows)):
        for side in range(2):
            state.best_limits[voter, side] = state.limits[voter, side]
        for word in range(state.rows.shape[1]):
            state.best_rows[voter, word] = state.rows[voter, word]


@primitive
def _add_selected(
    code: Code,
    sums: Memory,
    sums_stride: Value,
    terms: Memory,
    terms_stride: Value,
    words: Memory,
    count: Value,
    voters: Value,
) -> None:
    """To sums[k, j], for j below 64, add each terms[k, i] for which word i has bit j set."""
    quarters = words.viewed(WIDTH)  # These load straight into mask registers.

    def add(first: Value, together: int) -> None:
        rows = [first + voter for voter in range(together)]
        tile = [
            [Variable(Real.load(sums, row * sums_stride + at)) for at in _PARTS] for row in rows
        ]
        with code.loop(0, count) as index:
            masks = [as_conditions(quarters[index * len(_PARTS) + at // WIDTH]) for at in _PARTS]
            for row, totals in zip(rows, tile, strict=True):
                term = Real.repeat(terms, row * terms_stride + index)
                for total, mask in zip(totals, masks, strict=True):
                    before = total.value
                    total.value = (before + term).where(mask, before)
        for row, totals in zip(rows, tile, strict=True):
            for total, at in zip(totals, _PARTS, strict=True):
                total.value.store(sums, row * sums_stride + at)

    whole = voters & -_VOTERS_AT_ONCE
    with code.loop(0, whole, _VOTERS_AT_ONCE) as voter:
        add(voter, _VOTERS_AT_ONCE)
    with code.loop(whole, voters) as voter:
        add(voter, 1)


@primitive
def _compute_pulls(
    code: Code,
    fields: Memory,
    pulls: Memory,
    totals: Memory,
    voter_fields: Memory,
    labels: Memory,
    doubts: Memory,
    step: Memory,
    scratch: Memory,
    voters: Value,
    quorum: Value,
) -> None:
    """Replace `fields` by each sample's pull on each voter, and move `pulls` towards those.

    A pull is the derivative of ln(Z + doubt) in the voter's mean field, where Z is the chance that
    the vote gives the label. The stiffness is minus the second derivative. A voter's answer changes
    at its threshold, and changes back at the distance REACH from it, unless that is 0.
    """
    zero, one = Real.constant(code, 0), Real.constant(code, 1)
    row = quorum * WIDTH
    last = row - WIDTH
    yeses, noes, slopes, bends, later, earlier = (scratch + voters * (WIDTH * n) for n in range(6))

    def keep(voter: Value, *values: Real) -> None:
        """Store the chance of yes, that of no, and the slope and negated curvature of yes."""
        for value, memory in zip(values, (yeses, noes, slopes, bends), strict=True):
            value.store(memory, voter * WIDTH)

    def no_votes(counts: Memory) -> None:
        one.store(counts, 0)
        with code.loop(WIDTH, row, WIDTH) as count:
            zero.store(counts, count)

    def add_vote(after: Memory, before: Memory, voter: Value) -> None:
        """Count one more voter. Each array has the chance of each count below the quorum."""
        yes, no = Real.load(yeses, voter * WIDTH), Real.load(noes, voter * WIDTH)
        fewer = Variable(zero)
        with code.loop(0, row, WIDTH) as count:
            same = Real.load(before, count)
            (same * no + (fewer.value * yes + _LEAST_CHANCE)).store(after, count)
            fewer.value = same

    def voter_field(voter: Value, field: int) -> Real:
        return Real.repeat(voter_fields, voter * VOTER_FIELDS + field)

    with code.loop(0, BLOCK, WIDTH) as part:
        with code.loop(0, voters) as voter:
            at = voter * BLOCK + part
            mean = Real.load(fields, at) * 2 + voter_field(voter, OFFSET)
            cavity = mean - voter_field(voter, VARIANCE) * Real.load(pulls, at)
            distance = (cavity * voter_field(voter, SHARPNESS)).clip(_FURTHEST)
            density, yes, no = distance.normal()
            keep(voter, yes, no, density, distance * density)
            with code.when(~voter_fields[voter * VOTER_FIELDS + REACH].equals(0)):
                reach = voter_field(voter, REACH)
                far = ((cavity - reach) * voter_field(voter, SHARPNESS)).clip(_FURTHEST)
                far_density, beyond, short = far.normal()
                # The difference of the two small tails keeps its precision.
                inside = abs((no - short).where(distance + far > 0, yes - beyond))
                keep(
                    voter,
                    inside.where(reach > 0, yes + short),
                    (no + beyond).where(reach > 0, inside),
                    density - far_density,
                    distance * density - far * far_density,
                )

        # Both outcomes are summed, since one minus the other would lose the small chances.
        carried, lost = Variable(zero), Variable(zero)
        no_votes(earlier)
        with code.loop(0, voters) as voter:
            counts = earlier + voter * row
            carried.value += Real.load(counts, last) * Real.load(yeses, voter * WIDTH)
            add_vote(counts + row, counts, voter)
        with code.loop(0, row, WIDTH) as count:
            lost.value += Real.load(earlier, voters * row + count)
        label = Real.load(labels, part)
        scale = label / (carried.value.where(label > 0, lost.value) + Real.load(doubts, part))

        no_votes(later)
        with code.loop(0, voters) as done:
            voter = voters - done - 1
            at = voter * BLOCK + part
            decisive = Variable(zero)
            with code.loop(0, row, WIDTH) as count:
                before = Real.load(earlier, voter * row + count)
                decisive.value += before * Real.load(later, last - count)
            add_vote(later, later, voter)
            sharpness = voter_field(voter, SHARPNESS)
            leverage = decisive.value * scale * sharpness
            pull = leverage * Real.load(slopes, voter * WIDTH)
            pull = pull.where(abs(pull) > _LEAST_CHANCE, 0)
            stiffness = pull * pull + leverage * Real.load(bends, voter * WIDTH) * sharpness
            pull.store(fields, at)
            old = Real.load(pulls, at)
            (old + ((pull - old) * Real.repeat(step, 0) + _LEAST_CHANCE)).store(pulls, at)
            pull.add_to(totals, (voter * VOTER_TOTALS + PULL) * WIDTH)
            stiffness.add_to(totals, (voter * VOTER_TOTALS + STIFFNESS) * WIDTH)


@primitive
def _cost_of_errors(
    code: Code,
    patterns: Memory,
    signed_costs: Memory,
    rows: Memory,
    limits: Memory,
    words: Value,
    voters: Value,
    needed: Value,
    above: Value,
    below: Value,
) -> Value:
    """The total cost of a block's samples that the network of signs gets wrong.

    Each row has two limits on its distance from a pattern. A distance below the first adds a vote,
    and one below the second takes a vote away. The output is +1 with at least `needed` votes.
    For a margin, the first limit falls by `above` for the label +1, and rises by `below` for -1.
    """
    parts = range(0, BLOCK, LANES)
    votes = [Variable(code.zeros()) for _ in parts]
    handicaps = [(signed_costs.vector(part) < 0).choose(below * -1, above) for part in parts]
    with code.loop(0, voters) as voter:
        distances = [Variable(code.zeros()) for _ in parts]
        with code.loop(0, words) as word:
            weights = rows[voter * words + word]
            for distance, part in zip(distances, parts, strict=True):
                distance.value += (patterns.vector(word * BLOCK + part) ^ weights).popcount()
        for vote, distance, handicap in zip(votes, distances, handicaps, strict=True):
            vote.value += (distance.value + handicap < limits[voter * 2]).resize(64)
            vote.value -= (distance.value < limits[voter * 2 + 1]).resize(64)
    total = code.zeros()
    for vote, part in zip(votes, parts, strict=True):
        cost = signed_costs.vector(part)
        if_wrong = (vote.value < needed).choose(cost, code.zeros() - cost)
        total += (if_wrong < 0).choose(0, if_wrong)
    return total.total()


@primitive
def _update_weights(
    code: Code,
    beliefs: Memory,
    signs: Memory,
    totals: Memory,
    coefficients: Memory,
    centres: Memory,
    present: Memory,
    length: Value,
) -> None:
    """Turn what was gathered from the patterns into new fields, means and packed signs.

    `centres` holds the mean of each input, and `present` is 0 for the padding and else 1.
    """
    zero = Real.constant(code, 0)
    given = [Real.repeat(coefficients, index) for index in range(COEFFICIENTS)]
    sums = [Variable(zero) for _ in range(WEIGHT_TOTALS)]
    with code.loop(0, length, WIDTH) as at:
        old = [Real.load(beliefs, length * row + at) for row in range(BELIEF_ROWS)]
        centre, exists = Real.load(centres, at), Real.load(present, at)
        constancy = centre * centre
        variation = exists - constancy
        pull = old[GATHERED] * 2 - given[PULL_SUM] + centre * (given[CENTRE_PULL] - given[PULL_SUM])
        reaction = variation * given[REACTION] + constancy * given[CENTRE_REACTION]
        heard = pull + reaction * old[MEAN] + old[PRIOR]
        evidence = old[EVIDENCE] + (heard - old[EVIDENCE]) * given[STEP]
        field = (evidence + old[FIELD] * given[REINFORCEMENT]).clip(_STRONGEST) * exists
        mean = field.tanh() * exists
        move = mean - old[MEAN]
        new = {GATHERED: zero, EVIDENCE: evidence, FIELD: field, MEAN: mean, MOVE: move}
        for row, value in new.items():
            value.store(beliefs, length * row + at)
        signs.viewed(WIDTH)[at // WIDTH] = (field > 0).as_bits()
        spread = 1 - mean * mean
        terms = {
            _TOTAL_MEAN: mean,
            _TOTAL_CENTRE: centre * mean,
            _TOTAL_SIGN_CENTRE: centre.where(field > 0, 0 - centre),
            _TOTAL_SPREAD: variation * spread,
            _TOTAL_CENTRE_SPREAD: constancy * spread,
            _TOTAL_TURN: move * old[MOVE],
            _TOTAL_MOTION: move * move,
        }
        for index, term in terms.items():
            sums[index].value += term
    for index, total in enumerate(sums):
        total.value.store(totals, index * WIDTH)
