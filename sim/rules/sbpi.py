"""The rule `sbpi`: cheap integer steps, of the kind that hardware could take."""

from collections.abc import Iterator

from ..model.bits import unpack
from ..words import word_count
from .committee import Committee
from .problem import Problem
from .rule import Settings
from .searching import Candidate, SearchRule

# The chance of reinforcing a voter that is only just right. A committee bears less of it.
_NEURON_CHANCE = 0.3
_COMMITTEE_CHANCE = 0.1
_MOST_SWEEPS = 10_000
_FEWEST_SWEEPS = 10
# About ten seconds.
_USUAL_WORK = 10**12


class Sbpi(SearchRule):
    """On an error, the wrong voter nearest its threshold steps every counter towards the sample.

    If the vote is won with none to spare, a voter at margin 1 may step the counters that helped.
    """

    name = "sbpi"

    def search(self, problem: Problem) -> Iterator[Candidate]:
        from ..kernels.runtime.threefry import RULE_STREAM
        from ..kernels.search.sbpi import COIN_BITS, Run
        from ..kernels.trials.draws import stream_words

        settings, committee = problem.settings, Committee.balanced(problem)
        drawn = committee.voters * word_count(settings.inputs)
        start = stream_words(settings.seed, settings.trial, RULE_STREAM, drawn)
        sweeps = self._sweeps(settings, len(problem))
        chance = _NEURON_CHANCE if committee.voters == 1 else _COMMITTEE_CHANCE
        run = Run(
            problem.patterns,
            problem.labels,
            problem.costs,
            unpack(start.reshape(committee.voters, -1), settings.inputs),
            threshold=int(committee.threshold),
            quorum=committee.quorum,
            chance=round(chance * (1 << COIN_BITS)),
            goal=problem.goal,
            sweeps=sweeps,
            trial=settings.trial,
            first_word=drawn,
        )
        for done, cost in run.steps(settings.seed):
            note = f"sweep {done:,} of {sweeps:,}"
            yield Candidate(cost, lambda: committee.network(run.best_rows()), note)

    def work(self, settings: Settings, samples: int) -> int:
        # A search spends about half its trials on sizes that are solved early.
        return self._sweeps(settings, samples) * _sweep_work(settings, samples) // 2

    def usual_capacity(self, settings: Settings) -> int:
        load = 0.62 / settings.rows**0.3
        return int(load * settings.rows * settings.inputs) + 1

    def _sweeps(self, settings: Settings, samples: int) -> int:
        affordable = _USUAL_WORK // _sweep_work(settings, max(samples, 1))
        return settings.sweeps or min(max(affordable, _FEWEST_SWEEPS), _MOST_SWEEPS)


def _sweep_work(settings: Settings, samples: int) -> int:
    return samples * (2000 + settings.rows * (400 + settings.inputs // 4))
