"""Runs the kernels of `bp`, in attempts that each assume something else about the data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ..kernels import belief
from ..kernels.belief import BIAS, RUN, State, advance
from ..kernels.runtime.blocks import BLOCK, Blocks, blocks_of
from ..kernels.runtime.floats import WIDTH, aligned_floats
from ..kernels.runtime.threefry import RULE_STREAM
from ..kernels.runtime.vectors import Words
from ..kernels.trials.draws import stream_words
from ..model.bits import pack, unpack
from ..model.layer import Layer
from ..model.network import Network
from ..words import Packed
from .rule import Setup
from .searching import Committee, Problem

_WORK_A_CALL = 10**9
_LEAST_DOUBT = 1e-10
_NO_COST_YET = np.iinfo(np.int64).max
_QUICK_SWEEPS = 100
# The lengths of the winning style's attempts in a round, as multiples of its first one's.
_STRETCHES = (2, 4, 8, 1, 1, 2, 2, 4)


class Assumptions(NamedTuple):
    """The style of an attempt: what it assumes about the problem.

    Attributes
    ----------
    doubt
        The odds that a label is wrong. Above 0, a pattern that will not fit is given up.
    blur
        Added to the variance of every field, which asks for a margin.
    slack
        The variance of a hidden threshold about its first value, over N. At 0 it stays there.
    damping
        The least share of the old messages that a sweep keeps. It rises while they oscillate.
    width
        With shared rows, the distance between a pair's thresholds over sqrt(N). At 0 a pair uses
        only one of its units.
    """

    doubt: float
    blur: float
    slack: float
    damping: float
    width: float = 0


class BeliefAttempt(NamedTuple):
    """One run. Reinforcement grows from 0 to 1 over `sweeps`, and `noise` scales random priors."""

    style: Assumptions
    sweeps: int
    noise: float


# The first suits random labels that can all be stored, and the last those that cannot.
# The others suit data with structure, or with unbalanced labels.
STYLES = (
    Assumptions(doubt=0, blur=0.1, slack=0, damping=0.6, width=1.7),
    Assumptions(doubt=0.02, blur=2, slack=1, damping=0.7),
    Assumptions(doubt=0.3, blur=2, slack=10, damping=0.7),
    Assumptions(doubt=0.02, blur=0.5, slack=0.05, damping=0.9),
    Assumptions(doubt=0, blur=0.1, slack=0, damping=0.6),
    Assumptions(doubt=0.02, blur=2, slack=1, damping=0.7, width=1.7),
    Assumptions(doubt=0.1, blur=0.5, slack=0, damping=0.6, width=1.7),
)


def attempts(setup: Setup, sweeps: int, last_cost: Callable[[], int]) -> Iterator[BeliefAttempt]:
    """Endless rounds, each slower than the last: every style once, then more of the best style.

    The first attempts take at most `sweeps`. `last_cost` gives the latest attempt's lowest cost.
    """
    styles = list(STYLES)
    # The kernels keep a margin only from the first of a pair's thresholds.
    if setup.pairs is None or setup.free_rows or setup.margin:
        styles = list(dict.fromkeys(style._replace(width=0) for style in styles))
    # A small network has few solutions, and needs a harder push to try another.
    noises = cycle(scale / setup.weights**0.5 for scale in (1, 2, 4))
    length = min(_QUICK_SWEEPS, sweeps)
    while True:
        costs = []
        for style in styles:
            yield BeliefAttempt(style, length, next(noises))
            costs.append(last_cost())
        winner = styles[costs.index(min(costs))]
        for stretch in _STRETCHES:
            yield BeliefAttempt(winner, length * stretch, next(noises))
        length = min(4 * length, max(setup.weights, _QUICK_SWEEPS))


class BeliefSolver:
    """The arrays of one search, and the best network over all its attempts.

    The problem must hold a pattern. `block_work` is what a sweep spends on 64 patterns.
    """

    def __init__(self, problem: Problem, block_work: int) -> None:
        self.problem, self._block_work = problem, block_work
        self.committee = Committee.balanced(problem)
        setup, facing = problem.setup, _facing_one_way(problem)
        self.data = blocks_of(setup.inputs, facing.patterns, facing.costs * facing.labels)
        self.state = _state(self.data, self.committee)
        self.run = self.state.run[0]
        self.run["best"], self.run["goal"] = _NO_COST_YET, problem.goal
        self.run["cut"] = self.committee.midpoint
        self.run["above"], self.run["below"] = self.committee.steps
        count = len(self.data.centres) * setup.rows
        drawn = stream_words(setup.seed, setup.trial, RULE_STREAM, count // 2)
        self._noise = drawn.view(np.uint32).reshape(setup.rows, -1)

    def start(self, attempt: BeliefAttempt) -> None:
        """Forget all but the best network, and draw new preferences for the weights."""
        state, run, setup = self.state, self.run, self.problem.setup
        style = attempt.style
        for array in (state.biases, state.beliefs, state.pulls, state.voter_totals):
            array.fill(0)
        beliefs = state.beliefs.reshape(setup.rows, belief.BELIEF_ROWS, -1)
        # A full-period congruential step takes each weight's draw on to its next.
        self._noise = self._noise * np.uint32(1664525) + np.uint32(1013904223)
        drawn = self._noise.view(np.int32).astype(np.float32) / 2**31
        beliefs[:, belief.PRIOR] = attempt.noise * drawn
        beliefs[:, belief.EVIDENCE] = 0.2 * drawn
        # Each copy of a pattern would have to be mislabelled.
        doubts = style.doubt ** np.abs(self.data.signed_costs)
        state.doubts[:] = np.maximum(doubts, _LEAST_DOUBT)
        run["sweep"] = run["frozen"] = run["motion"] = 0
        run["sweeps"] = attempt.sweeps
        run["lowest"] = _NO_COST_YET
        run["step"] = run["longest_step"] = 1 - style.damping
        width = style.width if setup.pairs and not setup.free_rows else 0
        # Even, so that the far threshold too lies between two possible fields.
        run["width"] = 2 * round(width * setup.inputs**0.5 / 2)
        run["blur"] = style.blur
        run["slack"] = 0 if setup.pairs is None else style.slack * setup.inputs

    def attempt(self, attempt: BeliefAttempt) -> Iterator[int]:
        """Yield the number of sweeps made, about every 10 ms and at the end."""
        self.start(attempt)
        visits = max(1, _WORK_A_CALL // self._block_work)
        over = False
        while not over:
            over = advance(self.data, self.state, visits)
            yield int(self.run["sweep"])

    @property
    def cost(self) -> int:
        """The cost of the best network's errors. It is huge until the first sweep has ended."""
        return int(self.run["best"])

    @property
    def last_cost(self) -> int:
        """The same for the best network of the latest attempt."""
        return int(self.run["lowest"])

    def snapshot(self) -> Callable[[], Network]:
        """A way to build the best network so far, whatever the solver does next."""
        return partial(self._network, self.state.best_rows.copy(), self.state.best_limits.copy())

    def _network(self, packed: Packed, limits: Words) -> Network:
        inputs = self.problem.setup.inputs
        near, far = (inputs - 2 * limits).T
        return replace(self.committee, threshold=near).network(unpack(packed, inputs), far)


def _facing_one_way(problem: Problem) -> Problem:
    """Negate the patterns that point away from the first, if the network is N-1 with odd N.

    `without_opposites` has negated some of them, which would hide their mean from centring.
    """
    inputs = problem.setup.inputs
    if problem.setup.pairs is not None or inputs % 2 == 0:
        return problem
    away = Layer(unpack(problem.patterns[:1], inputs), [0]).fire(problem.patterns)[:, 0] == 0
    patterns = problem.patterns.copy()
    patterns[away] ^= pack(np.ones((1, inputs), bool))
    labels = np.where(away, -problem.labels, problem.labels)
    return replace(problem, patterns=patterns, labels=labels)


def _state(data: Blocks, committee: Committee) -> State:
    blocks, words, _ = data.words.shape
    voters = committee.setup.rows
    return State(
        quorum=committee.quorum,
        against=0 if committee.setup.free_rows else committee.quorum - 1,
        run=np.zeros(1, RUN),
        biases=np.zeros(voters, BIAS),
        beliefs=aligned_floats(voters, belief.BELIEF_ROWS * words * BLOCK),
        pulls=aligned_floats(blocks, voters, BLOCK),
        doubts=aligned_floats(blocks, BLOCK),
        rows=np.zeros((voters, words), np.uint64),
        limits=np.zeros((voters, 2), np.int64),
        best_rows=np.zeros((voters, words), np.uint64),
        best_limits=np.zeros((voters, 2), np.int64),
        voter_fields=aligned_floats(voters, belief.VOTER_FIELDS),
        voter_totals=aligned_floats(voters, belief.VOTER_TOTALS * WIDTH),
        weight_totals=aligned_floats(belief.WEIGHT_TOTALS * WIDTH),
        coefficients=aligned_floats(belief.COEFFICIENTS),
        fields=aligned_floats(voters * BLOCK),
        scratch=aligned_floats(belief.scratch_floats(voters, committee.quorum)),
    )
