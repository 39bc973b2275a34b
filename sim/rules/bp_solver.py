"""The arrays of one search by belief propagation, and one attempt after another on them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..kernels import belief
from ..kernels.belief import BIAS, RUN, State, advance
from ..kernels.runtime.blocks import BLOCK, Blocks
from ..kernels.runtime.floats import WIDTH, aligned_floats
from ..kernels.runtime.threefry import RULE_STREAM
from ..kernels.runtime.vectors import Words
from ..kernels.trials.draws import stream_words
from ..model.bits import pack, unpack
from ..model.layer import Layer
from ..model.network import Network
from ..words import Packed
from .bp_plan import Attempt, block_work
from .committee import Committee, paired
from .problem import Problem

_WORK_A_CALL = 10**9
_LEAST_DOUBT = 1e-10
_NO_COST_YET = np.iinfo(np.int64).max


class Solver:
    """Keeps the best network through all its attempts. The problem must hold a pattern."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.committee = Committee.balanced(problem)
        self.data = _facing_one_way(problem).in_blocks()
        self.state = _state(self.data, self.committee)
        self.run = self.state.run[0]
        self.run["best"], self.run["goal"] = _NO_COST_YET, problem.goal
        # Halfway between the two possible fields on either side of the threshold.
        threshold = int(self.committee.threshold)
        settings = problem.settings
        self.run["cut"] = threshold + 1 - (threshold + settings.inputs) % 2
        count = len(self.data.centres) * settings.rows
        drawn = stream_words(settings.seed, settings.trial, RULE_STREAM, count // 2)
        self._noise = drawn.view(np.uint32).reshape(settings.rows, -1)

    def start(self, attempt: Attempt) -> None:
        """Forget all but the best network, and draw new preferences for the weights."""
        state, run, settings = self.state, self.run, self.problem.settings
        style = attempt.style
        for array in (state.biases, state.beliefs, state.pulls, state.voter_totals):
            array.fill(0)
        beliefs = state.beliefs.reshape(settings.rows, belief.BELIEF_ROWS, -1)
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
        width = style.width if settings.pairs and not settings.free_rows else 0
        # Even, so that the far threshold too lies between two possible fields.
        run["width"] = 2 * round(width * settings.inputs**0.5 / 2)
        run["blur"] = style.blur
        run["slack"] = 0 if settings.pairs is None else style.slack * settings.inputs

    def attempt(self, attempt: Attempt) -> Iterator[int]:
        """Yield the number of sweeps made, about every 10 ms and at the end."""
        self.start(attempt)
        visits = max(1, _WORK_A_CALL // block_work(self.problem.settings))
        over = False
        while not over:
            over = advance(self.data, self.state, visits)
            yield int(self.run["sweep"])

    @property
    def cost(self) -> int:
        """What the errors of the best network cost; more than any until a sweep has ended."""
        return int(self.run["best"])

    @property
    def last_cost(self) -> int:
        """The same for the best network of the latest attempt."""
        return int(self.run["lowest"])

    def snapshot(self) -> Callable[[], Network]:
        """A way to build the best network so far, whatever the solver does next."""
        return partial(self._network, self.state.best_rows.copy(), self.state.best_limits.copy())

    def _network(self, packed: Packed, limits: Words) -> Network:
        inputs = self.problem.settings.inputs
        rows = unpack(packed, inputs)
        if self.problem.settings.pairs is None:
            return Network([Layer(rows, [0])])
        thresholds = inputs - 2 * limits
        free_rows = self.problem.settings.free_rows
        turned = slice(1, None, 2) if free_rows else slice(self.state.against)
        # A unit with output weight -1 fires for a no, so it takes the opposite row.
        rows[turned] *= -1
        thresholds[turned] = np.minimum(-thresholds[turned] - 1, inputs)
        if free_rows:
            return paired(rows, thresholds[:, 0].tolist())
        thresholds[turned] = thresholds[turned, ::-1]
        return paired(np.repeat(rows, 2, axis=0), thresholds.ravel().tolist())


def _facing_one_way(problem: Problem) -> Problem:
    """N-1 with odd N may get any pattern reversed, which would hide their mean from centring."""
    inputs = problem.settings.inputs
    if problem.settings.pairs is not None or inputs % 2 == 0:
        return problem
    away = Layer(unpack(problem.patterns[:1], inputs), [0]).fire(problem.patterns)[:, 0] == 0
    patterns = problem.patterns.copy()
    patterns[away] ^= pack(np.ones((1, inputs), bool))
    labels = np.where(away, -problem.labels, problem.labels)
    return replace(problem, patterns=patterns, labels=labels)


def _state(data: Blocks, committee: Committee) -> State:
    blocks, words, _ = data.words.shape
    voters = committee.voters
    rows = np.zeros((voters, words), np.uint64)
    return State(
        quorum=committee.quorum,
        against=0 if committee.settings.free_rows else committee.quorum - 1,
        run=np.zeros(1, RUN),
        biases=np.zeros(voters, BIAS),
        beliefs=aligned_floats(voters, belief.BELIEF_ROWS * words * BLOCK),
        pulls=aligned_floats(blocks, voters, BLOCK),
        doubts=aligned_floats(blocks, BLOCK),
        rows=rows,
        row_quarters=rows.view(np.uint16),
        limits=np.zeros((voters, 2), np.int64),
        best_rows=rows.copy(),
        best_limits=np.zeros((voters, 2), np.int64),
        voter_fields=aligned_floats(voters, belief.VOTER_FIELDS),
        voter_totals=aligned_floats(voters, belief.VOTER_TOTALS * WIDTH),
        weight_totals=aligned_floats(belief.WEIGHT_TOTALS * WIDTH),
        coefficients=aligned_floats(belief.COEFFICIENTS),
        fields=aligned_floats(voters * BLOCK),
        scratch=aligned_floats(belief.scratch_floats(voters, committee.quorum)),
    )
