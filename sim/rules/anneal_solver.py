"""Runs the kernels of `anneal`: first annealing, then polishing.

The kernels see one kind of problem: rows that seldom fire vote +1 or -1, and the votes must reach 1
exactly on the patterns with the rarer label. With shared rows every vote is +1, so the network is
an OR of detectors. Free rows cannot make that, so half of them veto.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import NormalDist

import numpy as np

from ..kernels.runtime.blocks import BLOCK, blocks_of
from ..kernels.runtime.crew import new_crew, work_on
from ..kernels.runtime.floats import WIDTH, aligned_floats
from ..kernels.runtime.threads import default_threads
from ..kernels.runtime.threefry import RULE_STREAM
from ..kernels.runtime.vectors import Words, aligned
from ..kernels.search import annealing
from ..kernels.search.annealing import BLOCKS_A_TASK, FIRST_FIRMNESS, TILE, Means
from ..kernels.search.polish import FIRST_PENALTY, ROWS_A_STAGE, RUN, PolishScratch, Votes, polish
from ..kernels.trials.draws import stream_words
from ..model.bits import pack, unpack
from ..model.network import Network
from .searching import Committee, Problem

_BATCHES = 10
# For shared and for free rows: what is added to the vote's margin and to its variance, and how
# many rows fire at the start, as a multiple of the number that would give the labels' balance.
_SHARED, _FREE = (0.36, 0.033, 0.8), (0.06, 0.048, 2.4)
_VETO_SHARE = 0.6
_MOST_IMPORTANCE = 8
_MOST_CANDIDATES = 1 << 14
# In the units of Rule.work: what a thread does between pauses, and the least that a step must
# leave for each thread if they are to gain from sharing it.
_WORK_A_CALL, _LEAST_SHARE = 3 * 10**9, 4 * 10**6


class AnnealSolver:
    """The arrays of one search, and the best network over all its attempts.

    The problem must hold a pattern. `sweep_work` is the cost of a sweep, in the units of Rule.work.
    """

    def __init__(self, problem: Problem, sweep_work: int) -> None:
        self.problem = problem
        setup, count = problem.setup, len(problem)
        positives = int(np.count_nonzero(problem.labels > 0))
        self._rare_label = 1 if 2 * positives <= count else -1
        self._rare_share = max(min(positives, count - positives), 0.5) / count

        # A batch is made of whole blocks, so a sorted file must not give sorted blocks.
        drawn = stream_words(setup.seed, setup.trial, RULE_STREAM, count + 1)
        order = np.argsort(drawn[1:], kind="stable")
        self._random = np.random.Generator(np.random.PCG64(int(drawn[0])))
        costs = (problem.costs * problem.labels * self._rare_label)[order]
        self.data = blocks_of(setup.inputs, problem.patterns[order], costs)
        self._importance = np.clip(
            self.data.signed_costs / np.median(problem.costs), -_MOST_IMPORTANCE, _MOST_IMPORTANCE
        ).astype(np.float32)

        vetoes = setup.rows // 2 - (self._rare_label < 0) if setup.free_rows else 0
        self.signs = np.where(np.arange(setup.rows) < vetoes, -1, 1)
        self._sweep_work = sweep_work
        worthwhile = max(1, self._sweep_work // (_BATCHES * _LEAST_SHARE))
        self.workers = min(problem.threads, default_threads(), worthwhile)
        self.cost = int(problem.costs.sum()) + 1
        self._best_rows = np.empty((0, 0), np.int64)

    def load_kernels(self) -> None:
        """Compile the kernels, or read them from the cache, by calling each with no work to do."""
        means = self.new_means(1, 1)
        annealing.anneal(self.data, means, self._annealing_scratch(), 0)
        polish(self.data, self._votes(means, 1), self._polishing_scratch())

    def new_means(self, epochs: int, stride: float) -> Means:
        """Start an attempt: random means, and thresholds at which about enough rows fire."""
        setup, (blocks, words, _) = self.problem.setup, self.data.words.shape
        inputs, tiles = setup.inputs, -(-setup.rows // TILE)
        margin, blur, firing = _FREE if setup.free_rows else _SHARED
        # Weight a rare label up, or the common one would drown it. Shorter strides calm its noise.
        boost = math.sqrt(1 / self._rare_share - 1) if self._rare_share < 0.5 else 1
        importance = np.where(self._importance > 0, boost, 1) * self._importance

        run = np.zeros(1, annealing.RUN)
        run["batches"] = batches = min(_BATCHES, blocks)
        run["step"], run["is_moving"] = -1, True  # A move with no pull prepares the first step.
        run["pace"] = 1 / (epochs * batches)
        run["stride"] = stride / math.sqrt(boost)
        run["random"] = self._random.integers(1 << 62)
        numbers = aligned_floats(annealing.NUMBERS)
        deviation = math.sqrt(max(float((self.data.present - self.data.centres**2).sum()), 1))
        numbers[annealing.FIRMNESS] = FIRST_FIRMNESS
        numbers[annealing.THRESHOLD_STRIDE] = deviation / 20
        numbers[annealing.MARGIN], numbers[annealing.BLUR] = margin, blur

        weights = aligned_floats(tiles, inputs, annealing.WEIGHT_FIELDS, TILE)
        drawn = self._random.random((tiles, inputs, TILE), np.float32) * 2 - 1
        weights[:, :, annealing.LATENT] = drawn * math.sqrt(3 * FIRST_FIRMNESS)
        rate = -math.log1p(-self._rare_share) * firing * boost / np.count_nonzero(self.signs > 0)
        cuts = [-NormalDist().inv_cdf(-math.expm1(-rate * share)) for share in (1, _VETO_SHARE)]
        rows = aligned_floats(tiles, annealing.ROW_FIELDS, TILE)
        signs = np.pad(self.signs, (0, -setup.rows % TILE)).reshape(tiles, TILE)
        rows[:, annealing.SIGN] = signs
        rows[:, annealing.THRESHOLD] = np.where(signs > 0, *cuts) * deviation
        return Means(
            run=run,
            crew=new_crew(tiles),
            numbers=numbers,
            order=np.arange(blocks),
            importance=importance.astype(np.float32),
            weights=weights,
            rows=rows,
            levels=aligned(np.int16, tiles, words, BLOCK * TILE),
            gradients=aligned(np.int32, self.workers, tiles, (inputs + 1) * TILE),
        )

    def anneal(self, means: Means, deadline: float = math.inf) -> Iterator[float]:
        """Yield the share that is done, about every 30 ms. Hurry so as to end by `deadline`."""
        run, start = means.run[0], time.monotonic()
        planned_pace = run["pace"]
        scratch = [self._annealing_scratch() for _ in range(self.workers)]

        def work(worker: int) -> None:
            annealing.anneal(self.data, means, scratch[worker], worker)

        tasks = -(-len(means.order) // BLOCKS_A_TASK) + run["batches"] * len(means.rows)
        while work_on(means.crew, work, self._tasks_a_call(tasks), self.workers):
            if run["step"] > 0:
                now = time.monotonic()
                steps_left = max(1, (deadline - now) * run["step"] / (now - start))
                run["pace"] = max(planned_pace, (1 - run["progress"]) / steps_left)
            yield float(run["progress"])

    def polish(self, means: Means, sweeps: int) -> Iterator[int]:
        """Round the means and mend what that leaves wrong. Yield the number of sweeps made."""
        votes = self._votes(means, sweeps)
        run, scratch = votes.run[0], [self._polishing_scratch() for _ in range(self.workers)]

        def work(worker: int) -> None:
            polish(self.data, votes, scratch[worker])

        tasks, is_running = self._tasks_a_call(len(self.signs)), True
        while is_running:
            is_running = work_on(votes.crew, work, tasks, self.workers)
            if run["best"] < self.cost:
                self.cost, self._best_rows = int(run["best"]), votes.best_rows.copy()
            yield max(0, int(run["sweep"]) - 1)

    def snapshot(self) -> Callable[[], Network]:
        """A way to build the best network so far, whatever the solver does next."""
        return partial(self._network, self._best_rows)

    def _network(self, rows: Words) -> Network:
        setup = self.problem.setup
        weights = unpack(np.ascontiguousarray(rows[:, :-1]).view(np.uint64), setup.inputs)
        thresholds = setup.inputs - 2 * rows[:, -1]
        # A row whose firing speaks for the label -1 says yes when its opposite fires.
        is_turned = self.signs != self._rare_label
        weights[is_turned] *= -1
        thresholds[is_turned] = -thresholds[is_turned] - 1
        quorum = int(np.count_nonzero(is_turned)) + (self._rare_label > 0)
        return Committee(setup, quorum, thresholds).network(weights)

    def _tasks_a_call(self, tasks_a_sweep: int) -> int:
        return self.workers * max(1, int(tasks_a_sweep) * _WORK_A_CALL // self._sweep_work)

    def _votes(self, means: Means, sweeps: int) -> Votes:
        inputs, count = self.problem.setup.inputs, len(self.signs)
        blocks, words, _ = self.data.words.shape
        by_row = means.weights[:, :, annealing.LATENT].transpose(0, 2, 1)
        latents = by_row.reshape(-1, inputs)[:count]
        # The kernels' thresholds are for centred inputs.
        centres = self.data.centres[:inputs]
        cuts = means.rows[:, annealing.THRESHOLD].ravel()[:count]
        cuts = cuts + np.where(latents > 0, centres, -centres).sum(axis=1)
        limits = np.ceil((inputs - cuts) / 2).clip(1, inputs).astype(np.int64)
        rows = np.column_stack([pack(latents > 0).view(np.int64), limits])

        costs = self.data.signed_costs.ravel()
        run = np.zeros(1, RUN)
        run["cost"], run["best"] = costs[costs > 0].sum(), np.abs(costs).sum() + 1
        run["goal"], run["random"] = self.problem.goal, self._random.integers(1 << 62)
        run["sweeps"], run["patience"] = sweeps, sweeps // 3 + 1
        return Votes(
            run=run,
            crew=new_crew(min(count, ROWS_A_STAGE)),
            signs=self.signs,
            rows=rows,
            best_rows=rows.copy(),
            costs=costs,
            margins=-(costs > 0).astype(np.int32),
            importance=np.abs(self._importance).ravel(),
            penalties=np.full(len(costs), FIRST_PENALTY, np.float32),
            proposals=np.zeros((ROWS_A_STAGE, words + 1), np.int64),
            fired=np.zeros((ROWS_A_STAGE, 2, blocks), np.int64),
        )

    def _annealing_scratch(self) -> annealing.StepScratch:
        setup = self.problem.setup
        return annealing.StepScratch(
            table=aligned(np.int16, annealing.TABLE),
            fields=aligned(np.int16, -(-setup.rows // TILE), BLOCKS_A_TASK, BLOCK * TILE),
            sums=aligned(np.int16, setup.inputs * TILE),
            moments=aligned_floats(BLOCKS_A_TASK, BLOCK * 2 * WIDTH),
            slopes=aligned_floats(BLOCKS_A_TASK, 2 * BLOCK),
        )

    def _polishing_scratch(self) -> PolishScratch:
        blocks, words, _ = self.data.words.shape
        room = min(blocks * BLOCK, _MOST_CANDIDATES)
        return PolishScratch(
            near=np.zeros(blocks, np.int64),
            fired=np.zeros(blocks, np.int64),
            candidates=aligned(np.uint64, room // BLOCK, words, BLOCK),
            prizes=np.zeros(room, np.int16),
            edge=np.zeros(room, np.int64),
            row=np.zeros(words + 1, np.int64),
            gains=aligned(np.int16, words * BLOCK),
            free_from=np.zeros(self.data.inputs + 1, np.int16),
        )
