"""Choosing the sizes at which to run trials, so as to find the largest that succeeds.

A size can be misjudged in one direction only, since it either reaches 1 - eta or does not. Its
trials are its own, so the risks below add up however the sizes were chosen:
45 * 1e-3 + 1000 sizes * 5 tests * 1e-6 = 0.05.

Success need not fall steadily. It jumps wherever epsilon allows one more whole error, it
differs between odd and even groups, and it jumps where a rounded threshold moves. So the search
bisects, but accepts a last success only after trying the sizes where success could return.
On imperfect hardware it can fail at every small size and yet succeed at larger ones, so there the
search also climbs a ladder of sizes. So it does for patterns that are not fair, where its first
guess may be far off, and where labels that follow a teacher become easy again once they are many.
Sizes here count steps: samples for independent labels, and samples per group for grouped ones.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

from ..errors import InputError, argument
from ..functions import UserFunctionError
from ..model.faults import NO_FAULTS
from ..rules.margin import usual_share
from ..rules.rule import as_written
from ..theory.binomial import at_least, at_most
from .experiment import MAX_SAMPLES, MAX_TRIALS, MAX_WORK, Experiment, TrialTally, first_trial
from .unbounded import ceiling, check_success_ends, curve_argument, is_lopsided, lasting_success

CONFIDENCE = 0.95
_CLOSE_CALLS, _CLOSE_RISK = 45, 1e-3
_MAX_SIZES, _HALVINGS, _PLAIN_RISK = 1000, 4, 1e-6
_FEWEST_TRIALS = 12
# The most times that a search looks at a tally. A bound drawn from one allows for this choice.
MAX_LOOKS = _MAX_SIZES * (_HALVINGS + 1)

_ABOVE = (1.1, 1.25, 1.5, 2.0)
_BELOW = (0.9, 0.8, 0.65, 0.5, 0.25)
_SMALL_SIZES = (1, 2, 3, 4)
_RUNG = 1.3
# Past this size errors stay close to their mean, so the prediction finds any peak by itself.
_HIGHEST_RUNG = 10_000
# For a user's rule, which has no prediction: the samples for each weight at the top of the ladder.
_HIGHEST_LOAD = 2
# The most inputs, over all samples, of a late rung.
_RUNG_INPUTS = 1 << 24
# A search's trials add up to about this many times the most at one size.
USUAL_ROUNDS = 4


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
        self.tallies: list[TrialTally] = []
        check_success_ends(experiment)
        needed = _trials_to_reject(eta, lasting_success(experiment, eta))
        if trials is not None and trials < needed:
            raise InputError(
                f"with eta {eta:g}, {trials:,} trials cannot show that a size fails; "
                f"use at least {needed:,}, or a smaller {argument('eta')}"
            )
        # By default, run enough trials to expect this many failures at the capacity.
        failures = 7 if experiment.is_monotonic else 20
        self._least_trials = math.ceil(min(max(4 * needed, failures / eta), 2 * MAX_TRIALS))
        if trials is None and self._least_trials > MAX_TRIALS:
            raise InputError(
                f"{argument('eta', eta)} needs more than {MAX_TRIALS:,} trials at each size; "
                "choose one nearer 0.1"
            )

    def most_trials(self, samples: int) -> int:
        return self._trials or max(self._experiment.usual_trials(samples), self._least_trials)

    def largest_size(self) -> int:
        """The most samples within the limits on size and work."""
        trials = self.most_trials(MAX_SAMPLES)
        sizes = range(1, self._experiment.most_samples + 1)
        return bisect_right(sizes, MAX_WORK // trials, key=self._experiment.work)

    def __call__(self, samples: int) -> Verdict:
        if len(self.tallies) == _MAX_SIZES:
            raise InputError(
                f"success stays too near 1 - eta over {_MAX_SIZES:,} sizes; "
                f"raise {argument('trials')}, or look at the curve with "
                f"{curve_argument()}"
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

    def _test(self, tally: TrialTally, risk: float) -> Verdict:
        """An exact one-sided binomial test, on the side where the estimate fell."""
        failures = tally.trials - tally.successes
        if failures <= as_written(self._eta) * tally.trials:
            clear = at_most(failures, tally.trials, self._eta) <= risk
            return Verdict.CLEAR_SUCCESS if clear else Verdict.SUCCESS
        clear = at_least(failures, tally.trials, self._eta) <= risk
        return Verdict.CLEAR_FAILURE if clear else Verdict.FAILURE


def _trials_to_reject(eta: float, lasting: float) -> int:
    """About how many trials tell the lasting chance of success from 1 - eta."""
    spread = 3.1 * math.sqrt(eta * (1 - eta)) + math.sqrt(lasting * (1 - lasting))
    normal = (spread / (1 - eta - lasting)) ** 2
    return math.ceil(max(normal, math.log(_CLOSE_RISK) / math.log(eta)))


class CapacitySearch:
    """Chooses the sizes to ask a `Judge` about, and reads the capacity from the verdicts."""

    def __init__(self, experiment: Experiment, eta: float, trials: int | None) -> None:
        self._experiment, self._eta, self.judge = experiment, eta, Judge(experiment, eta, trials)
        self._step = experiment.step
        self._largest = min(self.judge.largest_size(), ceiling(experiment)) // self._step
        # A rule that searches spends its whole budget on a trial that fails, so take small steps.
        self._growth = 1.15 if experiment.is_monotonic else 2
        self._verdicts: dict[int, Verdict] = {}

    def run(self) -> None:
        self._try(self._start())
        self._settle()
        for size in self._ladder():
            if size > self._last(Verdict.FAILURE) and size not in self._verdicts:
                self._try(size)
                self._settle()
        for size in self._late_ladder():
            if size > _ABOVE[0] * self._last(Verdict.FAILURE) and size not in self._verdicts:
                if not self._can_draw(size * self._step):
                    return
                self._try(size)
                self._settle()

    def _can_draw(self, samples: int) -> bool:
        """A function need not have samples for a size so far past the capacity."""
        try:
            if self._experiment.patterns.function:
                self._experiment.draws(samples).samples_of(first_trial(samples))
        except UserFunctionError:
            return False
        return True

    def _late_ladder(self) -> Iterator[int]:
        """Sizes at which labels that follow a rule may be stored again, since it can be learned."""
        setup, patterns = self._experiment.setup, self._experiment.patterns
        # Patterns that are alike may all get the commoner label from one neuron.
        are_alike = patterns.input_kind in ("rows", "correlated")
        if patterns.function or (are_alike and is_lopsided(self._experiment)):
            top = min(self._largest, _RUNG_INPUTS // setup.inputs)
            yield from (top // 16, top // 4, top)
        size = 1
        # Only as far as the teacher itself succeeds.
        while patterns.has_teacher and (size := math.ceil(_RUNG * size)) <= self._largest:
            if at_most(setup.allowed_errors(size), size, patterns.label_value) >= 1 - self._eta:
                yield size

    def likely_plan(self) -> list[tuple[int, int]]:
        """Roughly what the search will run, as (samples, trials)."""
        samples = self._start() * self._step
        return [(samples, USUAL_ROUNDS * self.judge.most_trials(samples))]

    def _start(self) -> int:
        start = self._predicted_capacity(self._experiment)
        if start < self._largest:
            return start
        # The prediction is for fair patterns, and others may fail far sooner.
        if self._experiment.patterns.is_fair or not self._largest:
            raise self._out_of_reach()
        return 1

    def _settle(self) -> None:
        while size := next((s for s in self._wanted() if s not in self._verdicts), None):
            self._try(size)

    def _ladder(self) -> Iterator[int]:
        """Sizes at which imperfect hardware may succeed again, however the smaller ones did.

        Faults add errors at a rate that hardly depends on the size. If that rate is just below
        epsilon, it takes many samples for their errors to stay within it. A user's rule may do
        the same without any fault.
        """
        actual, setup = self._experiment, self._experiment.setup
        faultless = replace(setup, faults=NO_FAULTS)
        perfect = replace(actual, rule=actual.rule.on_perfect_hardware(), setup=faultless)
        per_step = as_written(setup.epsilon) * self._step
        # With a monotonic rule, the search has already come down from the usual capacity.
        is_predicted = perfect == actual and actual.rule.is_known and actual.patterns.is_fair
        if is_predicted or actual.is_monotonic or not per_step:
            return
        top = _HIGHEST_LOAD * setup.inputs * setup.rows // self._step
        top = self._predicted_capacity(perfect) if actual.rule.is_known else top
        top = min(top, self._largest, _HIGHEST_RUNG // self._step)
        errors = 1
        # Each is the least size that allows so many errors, where success peaks.
        while (size := math.ceil(errors / per_step)) <= top:
            yield size
            errors = math.ceil(_RUNG * errors)

    @property
    def capacity(self) -> int:
        return self._last(Verdict.SUCCESS) * self._step

    @property
    def interval(self) -> tuple[int, int]:
        """From the last clear success to just below the size from which all clearly fail."""
        high = self._next_tried(self._last(Verdict.FAILURE)) - 1
        return self._last(Verdict.CLEAR_SUCCESS) * self._step, high * self._step

    @property
    def dips(self) -> tuple[int, ...]:
        failed = (size for size, found in self._verdicts.items() if found == Verdict.CLEAR_FAILURE)
        return tuple(sorted(s * self._step for s in failed if s * self._step < self.capacity))

    def _try(self, size: int) -> None:
        self._verdicts[size] = self.judge(size * self._step)
        if size == self._largest and self._verdicts[size] != Verdict.CLEAR_FAILURE:
            raise self._out_of_reach()

    def _last(self, at_least: Verdict) -> int:
        return max((size for size, found in self._verdicts.items() if found >= at_least), default=0)

    def _next_tried(self, size: int) -> int:
        return min(tried for tried in self._verdicts if tried > size)

    def _wanted(self) -> Iterator[int]:
        """The sizes that the verdicts so far call for, the most useful first."""
        hopeful = self._last(Verdict.FAILURE)
        if hopeful == max(self._verdicts):
            yield min(math.ceil(self._growth * hopeful), self._largest)
        if self._experiment.is_monotonic and not self._last(Verdict.SUCCESS):
            yield max(1, int(min(self._verdicts) / self._growth))
        for level in (Verdict.SUCCESS, Verdict.FAILURE, Verdict.CLEAR_SUCCESS):
            low = self._last(level)
            high = self._next_tried(low)
            if high - low > self._resolution(high):
                yield (low + high) // 2
        yield from (size for size in self._comebacks(hopeful) if size <= self._largest)
        for factor in _ABOVE[: 1 if self._experiment.is_monotonic else None] if hopeful else ():
            yield from self._near(hopeful * factor, hopeful * (factor - 1) / 2, above=hopeful)
        # These fill in the curve and show dips.
        best = self._last(Verdict.SUCCESS)
        for factor in _BELOW if best else ():
            yield from self._near(best * factor, best * 0.05, above=0)
        yield from (size for size in _SMALL_SIZES if size <= self._largest)

    def _near(self, size: float, slack: float, above: int) -> Iterator[int]:
        """Ask for about this size, unless one close enough has been tried."""
        if not any(abs(tried - size) <= slack and tried > above for tried in self._verdicts):
            yield min(max(round(size), above + 1), self._largest)

    def _resolution(self, size: int) -> int:
        """Sizes closer than this differ in success by less than the trials can show."""
        return max(1, int(size / (4 * math.sqrt(self.judge.most_trials(size * self._step)))))

    def _comebacks(self, hopeful: int) -> Iterator[int]:
        """Where success is likeliest to return, past the last size that did not clearly fail."""
        failed = self._next_tried(hopeful)
        experiment = self._experiment
        jumps = experiment.rule.jumps(experiment.setup, failed * self._step)
        starts = [failed, *(samples // self._step for samples in jumps)]
        if per_step := as_written(experiment.setup.epsilon) * self._step:
            allowed = math.floor(per_step * failed)
            starts += [math.ceil((allowed + more) / per_step) for more in (1, 2)]
        for start in sorted(starts[experiment.is_monotonic :]):
            if failed <= start <= 4 * failed:
                # An odd and an even size, where the trials could tell them apart.
                yield from range(start, start + 1 + (self._resolution(start) == 1))

    def _predicted_capacity(self, experiment: Experiment) -> int:
        """Where to start: the usual capacity, or what independent errors at the mean rate give."""
        rule, setup = experiment.rule, experiment.setup
        if usual := rule.usual_capacity(setup):
            return max(1, int(usual * usual_share(setup.margin, setup.inputs)) // self._step)

        def passes(size: int) -> bool:
            samples = size * self._step
            error = rule.rough_mean_error(setup, samples)
            allowed = setup.allowed_errors(samples)
            return error is not None and bool(at_most(allowed, samples, error) >= 1 - self._eta)

        top = MAX_SAMPLES // self._step
        sizes = {min(top, round(1.3**power)) for power in range(int(math.log(top, 1.3)) + 2)}
        low = next((size for size in sorted(sizes, reverse=True) if passes(size)), 1)
        high = min(top, math.ceil(1.3 * low)) + 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if passes(middle) else (low, middle)
        return low

    def _out_of_reach(self) -> InputError:
        most, cost = self._experiment.most_samples, self._experiment.cost_note()
        patterns, largest = self._experiment.patterns, self._largest * self._step
        if patterns.rows is not None and self._largest == len(patterns.rows) // self._step:
            return InputError(
                f"the patterns {patterns} have {len(patterns.rows):,} distinct rows, too few to "
                f"find a size that clearly fails; use a longer file, or {curve_argument()}"
            )
        if largest == ceiling(self._experiment) < MAX_SAMPLES:
            return InputError(
                f"the patterns {patterns} are still stored at {largest:,} samples, far more than "
                f"fair labels allow, so they may have no capacity; use {curve_argument()}"
            )
        if self._largest == most // self._step:
            return InputError(
                f"the capacity is near or past the limit of {most:,} samples{cost}; "
                f"lower {argument('epsilon')} or {argument('eta')}, or use a smaller network"
            )
        return InputError(
            f"this search would pass the limit of {MAX_WORK:.0e} operations at one size, which "
            f"allows {self._largest * self._step:,} samples{cost}; lower {argument('trials')} or "
            f"{argument('epsilon')}, or use a smaller network"
        )
