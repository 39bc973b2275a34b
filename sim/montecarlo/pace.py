"""Preparing trials on a backend: a network to build it from, and the time they will take."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError, argument
from ..model.backend import FixedShapeBackend
from ..model.network import Network
from ..progress import duration_text
from ..rules import Resources, Samples, Setup
from ..rules.hebb import Hebb, HebbPositive
from .experiment import Experiment
from .unbounded import curve_argument

# A timing run grows until the simulator's start counts for little in it, within these seconds.
_SHORTEST_TIMING, _LONGEST_TIMING = 0.2, 5.0
_GROWTH = 4


def placeholder_network(inputs: int, pairs: int | None = None) -> Network:
    """Make an arbitrary network of the shape that `capacity` trains.

    A loadable core that is built from it can be the `backend` of `capacity` and `success_curve`.

    Parameters
    ----------
    inputs, pairs : int
        N, and L for N-2L-1. Without `pairs` the network is N-1.

    Returns
    -------
    Network

    Raises
    ------
    InputError
        If a size is out of range.

    Examples
    --------
    >>> placeholder_network(63, 4).shape
    (63, 8, 1)
    """
    from ..kernels.trials import Draws

    setup = Setup(inputs, pairs)
    draws = Draws(setup.inputs, 2 * setup.rows, seed=0)
    return _one_pass_rule(setup).fit(Samples(draws.patterns(0), draws.labels(0)), setup)


def paced(experiment: Experiment, plan: Sequence[tuple[int, int]], max_hours: float) -> Experiment:
    """Time the backend, and refuse `plan`, a list of (samples, trials), if it would take too long.

    The experiment that is returned adds the expected time to its progress.
    """
    backend, setup, report = experiment.backend, experiment.setup, experiment.resources.progress
    if backend is None:
        return experiment
    report("preparing and timing the circuit")
    if isinstance(backend, FixedShapeBackend):
        backend.check_takes(setup.shape)
    # Loading a row of weights takes about as long as sending a sample.
    loaded = sum(setup.shape[1:])
    rows = sum(trials * (samples + loaded) for samples, trials in plan)
    seconds = rows * _seconds_a_row(experiment, max(plan)[0], loaded)
    total = duration_text(seconds)
    if seconds > 3600 * max_hours:
        hours = argument("max_hours")
        raise InputError(
            f"these trials would take about {total} on this backend, past {hours} {max_hours:g}; "
            f"lower {argument('trials')}, give a few sizes with {curve_argument()}, "
            f"use a faster backend or a smaller network, or raise {hours}"
        )
    resources = experiment.resources._replace(
        progress=lambda note: report(f"{note}; about {total} in all")
    )
    return replace(experiment, resources=resources)


def _one_pass_rule(setup: Setup) -> Hebb:
    return Hebb() if setup.pairs is None else HebbPositive()


def _seconds_a_row(experiment: Experiment, largest: int, loaded: int) -> float:
    from ..kernels.trials import Draws

    # The quickest rule and no faults, so that only the backend is timed.
    shape = Setup(experiment.setup.inputs, experiment.setup.pairs)
    quick = Experiment(_one_pass_rule(shape), shape, Resources.checked(1), experiment.backend)

    def timed(samples: int, trials: int) -> float:
        draws, start = Draws(shape.inputs, samples, seed=0), time.perf_counter()
        quick.recall_errors(draws, range(trials))
        return time.perf_counter() - start

    timed(1, 1)  # Builds the core, and compiles the kernels.
    enough = min(max(_GROWTH * timed(1, 1), _SHORTEST_TIMING), _LONGEST_TIMING)
    samples, trials, most = min(_GROWTH, largest), 1, quick.trials_at_once(largest)
    while (seconds := timed(samples, trials)) < enough and (samples, trials) < (largest, most):
        if samples < largest:
            samples = min(_GROWTH * samples, largest)
        else:
            trials = min(_GROWTH * trials, most)
    return seconds / (trials * (samples + loaded))
