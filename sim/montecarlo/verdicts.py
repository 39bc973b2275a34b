"""Deciding, with few trials, whether the chance of success at one size reaches 1 - eta.

A size can be misjudged in one direction only, since it either reaches 1 - eta or does not. Its
trials are its own, so the risks below add up however the sizes were chosen:
45 * 1e-3 + 1000 sizes * 5 tests * 1e-6 = 0.05.
"""

import math
from bisect import bisect_right
from enum import IntEnum

from ..errors import InputError
from ..rules.rule import as_written
from ..theory.binomial import at_least, at_most
from .experiment import MAX_SAMPLES, MAX_TRIALS, MAX_WORK, Experiment, Tally

CONFIDENCE = 0.95
_CLOSE_CALLS, _CLOSE_RISK = 45, 1e-3
_MAX_SIZES, _HALVINGS, _PLAIN_RISK = 1000, 4, 1e-6
_FEWEST_TRIALS = 12
# How often a search may look at a tally, and so how many it can be said to choose among.
MAX_LOOKS = _MAX_SIZES * (_HALVINGS + 1)


class Verdict(IntEnum):
    CLEAR_FAILURE = 0
    FAILURE = 1
    SUCCESS = 2
    CLEAR_SUCCESS = 3


class Judge:
    """Runs the trials for each size that a search asks about, and keeps them."""

    def __init__(self, experiment: Experiment, eta: float, trials: int | None) -> None:
        self._experiment, self._eta, self._trials = experiment, eta, trials
        self._close_calls = 0
        self.tallies: list[Tally] = []
        needed = _trials_to_reject(eta, _lasting_success(experiment, eta))
        if trials is not None and trials < needed:
            raise InputError(
                f"with eta {eta:g}, {trials:,} trials cannot show that a size fails; "
                f"use at least {needed:,}, or a smaller eta"
            )
        # By default, enough to expect so many failures at the capacity.
        failures = 7 if experiment.rule.is_steady else 20
        self._least_trials = math.ceil(min(max(4 * needed, failures / eta), 2 * MAX_TRIALS))
        if trials is None and self._least_trials > MAX_TRIALS:
            raise InputError(
                f"eta {eta} needs more than {MAX_TRIALS:,} trials at each size; "
                "choose one nearer 0.1"
            )

    def most_trials(self, samples: int) -> int:
        return self._trials or max(self._experiment.usual_trials(samples), self._least_trials)

    def largest_size(self) -> int:
        """The most samples within the limits on size and work."""
        trials = self._trials or max(self._experiment.usual_trials(MAX_SAMPLES), self._least_trials)
        sizes = range(1, self._experiment.most_samples + 1)
        return bisect_right(sizes, MAX_WORK // trials, key=self._experiment.work)

    def __call__(self, samples: int) -> Verdict:
        if len(self.tallies) == _MAX_SIZES:
            raise InputError(
                f"success stays too near 1 - eta over {_MAX_SIZES:,} sizes; "
                "raise --trials, or look at the curve with --samples"
            )
        tally, most = self._experiment.new_tally(samples), self.most_trials(samples)
        self.tallies.append(tally)
        for halvings in range(_HALVINGS, -1, -1):
            self._experiment.run(tally, min(most, max(most >> halvings, _FEWEST_TRIALS)))
            verdict = self._test(tally, _PLAIN_RISK)
            if verdict in (Verdict.CLEAR_FAILURE, Verdict.CLEAR_SUCCESS):
                return verdict
        self._close_calls += 1
        return self._test(tally, _CLOSE_RISK) if self._close_calls <= _CLOSE_CALLS else verdict

    def _test(self, tally: Tally, risk: float) -> Verdict:
        """An exact one-sided binomial test, on the side where the estimate fell."""
        failures = tally.trials - tally.successes
        if failures <= as_written(self._eta) * tally.trials:
            clear = at_most(failures, tally.trials, self._eta) <= risk
            return Verdict.CLEAR_SUCCESS if clear else Verdict.SUCCESS
        clear = at_least(failures, tally.trials, self._eta) <= risk
        return Verdict.CLEAR_FAILURE if clear else Verdict.FAILURE


def _lasting_success(experiment: Experiment, eta: float) -> float:
    """The chance of success that remains however many samples there are.

    An overloaded network answers -1 always, which suffices when few groups are positive.
    """
    groups = experiment.settings.groups
    if groups is None:
        return 0.0
    chance = float(at_most(experiment.settings.allowed_errors(groups), groups, 0.5))
    if chance >= 1 - eta - 1e-12:
        raise InputError(
            f"the capacity is unbounded: with grouped labels and L = {groups:,}, always answering "
            f"-1 succeeds with chance {chance:.3g} at any size, which meets 1 - eta = {1 - eta:g}; "
            "lower eta, add pairs, or use --label-model independent"
        )
    return chance


def _trials_to_reject(eta: float, lasting: float) -> int:
    """About how many trials tell the lasting chance of success from 1 - eta."""
    spread = 3.1 * math.sqrt(eta * (1 - eta)) + math.sqrt(lasting * (1 - lasting))
    normal = (spread / (1 - eta - lasting)) ** 2
    return math.ceil(max(normal, math.log(_CLOSE_RISK) / math.log(eta)))
