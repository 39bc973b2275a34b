"""The rule `sbpi`: cheap integer steps, of the kind that hardware could take."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..errors import check_integer
from ..model.bits import unpack
from .rule import MAX_SWEEPS, Setup, option
from .searching import Candidate, Committee, Problem, SearchRule

# The chance of reinforcing a voter that is only just right. A committee needs a lower one.
_NEURON_CHANCE = 0.3
_COMMITTEE_CHANCE = 0.1
_MOST_SWEEPS = 10_000
_FEWEST_SWEEPS = 10
# The default budget, in the units of Rule.work: about ten seconds.
_USUAL_WORK = 10**12


@dataclass(frozen=True)
class Sbpi(SearchRule):
    """A perceptron whose weights are the signs of hidden counters.

    On an error, the wrong voter nearest its threshold steps every counter towards the sample.
    If the vote is won with none to spare, a voter that is only just right may step the counters
    that helped.
    """

    name = "sbpi"

    sweeps: int | None = option(None, check_integer, 1, MAX_SWEEPS)

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from ..kernels.search.sbpi import COIN_BITS, SbpiSettings, sbpi_search

        setup, committee = problem.setup, Committee.balanced(problem)
        chance = _NEURON_CHANCE if setup.rows == 1 else _COMMITTEE_CHANCE
        above, below = committee.steps
        settings = SbpiSettings(
            seed=np.uint64(setup.seed),
            trial=setup.trial,
            inputs=setup.inputs,
            yes_above=committee.midpoint + 2 * above,
            no_below=committee.midpoint - 2 * below,
            quorum=committee.quorum,
            chance=round(chance * (1 << COIN_BITS)),
            goal=problem.goal,
            sweeps=self.budget(setup, len(problem)),
        )
        samples = problem.patterns, problem.labels, problem.costs
        for done, cost, rows in sbpi_search(*samples, setup.rows, settings):
            note = f"sweep {done:,} of {settings.sweeps:,}"
            build = partial(committee.network, unpack(rows, setup.inputs))
            yield Candidate(cost, build, note, done)

    def work(self, setup: Setup, samples: int) -> int:
        # A search spends about half its trials on sizes that are solved early.
        return self.budget(setup, samples) * _sweep_work(setup, samples) // 2

    def usual_capacity(self, setup: Setup) -> int:
        load = 0.62 / setup.rows**0.3
        return int(load * setup.rows * setup.inputs) + 1

    def budget(self, setup: Setup, patterns: int) -> int:
        affordable = _USUAL_WORK // _sweep_work(setup, max(patterns, 1))
        return self.sweeps or min(max(affordable, _FEWEST_SWEEPS), _MOST_SWEEPS)


def _sweep_work(setup: Setup, samples: int) -> int:
    return samples * (2000 + setup.rows * (400 + setup.inputs // 4))
