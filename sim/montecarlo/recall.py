"""Trials taken apart: train, let the faults strike, then recall on the model or on a backend."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.backend import Backend, predict_each
from ..model.bits import unpack
from ..model.network import Network
from ..rules import Rule, Samples, Settings

if TYPE_CHECKING:
    from ..kernels.trials import Draws

_TRIALS_AT_ONCE, _BITS_AT_ONCE = 256, 1 << 23


class _Case(NamedTuple):
    """A trial's network and samples, as the hardware has them at recall."""

    network: Network
    samples: Samples


def trials_at_once(settings: Settings, samples: int, threads: int) -> int:
    """How many trials to give `recall_errors`, which holds them all in memory."""
    bits = (settings.inputs + 64) * (samples + 2 * settings.rows)
    return max(threads, min(_TRIALS_AT_ONCE, _BITS_AT_ONCE // bits))


def recall_errors(
    rule: Rule,
    draws: "Draws",
    settings: Settings,
    trials: range,
    threads: int,
    backend: Backend | None = None,
) -> NDArray[np.int64]:
    """The number of misclassified samples in each trial."""
    cases = _cases(rule, draws, settings, trials, threads)
    if backend is None:
        return np.array([samples.errors(network) for network, samples in cases], np.int64)
    jobs = [(network, unpack(samples.patterns, settings.inputs)) for network, samples in cases]
    wrong = (
        np.count_nonzero(np.ravel(answers) != case.samples.labels)
        for case, answers in zip(cases, predict_each(backend, jobs), strict=True)
    )
    return np.fromiter(wrong, np.int64)


def _cases(
    rule: Rule, draws: "Draws", settings: Settings, trials: range, threads: int
) -> list[_Case]:
    from ..kernels.runtime.threads import run_chunks

    faults, seed = settings.faults, settings.seed
    # A search that stopped just within epsilon would leave no room for the faults' errors.
    goal = replace(settings, epsilon=0.0) if faults else settings
    cases: dict[int, _Case] = {}

    def work(chunk: slice) -> Iterator[None]:
        trial = trials[chunk.start]
        samples = Samples(draws.patterns(trial), draws.labels(trial))
        network = yield from rule.fit_in_steps(samples, replace(goal, trial=trial))
        patterns = faults.damaged_inputs(samples.patterns, settings.inputs, seed, trial)
        network = faults.damaged_network(network, settings.rows, seed, trial)
        cases[trial] = _Case(network, Samples(patterns, samples.labels))

    run_chunks(work, len(trials), 1, threads if rule.is_parallel else 1)
    return [cases[trial] for trial in trials]
