"""Getting ready for trials on a backend: a network to build it from, and how long they take."""

import time
from collections.abc import Sequence

from ..errors import InputError
from ..model.backend import Backend, FixedShapeBackend
from ..model.network import Network
from ..progress import duration_text
from ..rules import Samples, Settings
from ..rules.hebb import Hebb, HebbPositive
from .recall import recall_errors, trials_at_once

# A probe grows until starting a simulator counts for little in it, within these bounds.
_SHORTEST_PROBE, _LONGEST_PROBE = 0.2, 5.0
_GROWTH = 4


def placeholder_network(inputs: int, pairs: int | None = None) -> Network:
    """Some N-1, or N-2L-1 if `pairs` gives L, from which to build a loadable core of that shape.

    Such a core can be the `backend` of `capacity` and `success_curve`.
    """
    from ..kernels.trials import Draws

    settings = Settings(inputs, pairs)
    draws = Draws(settings.inputs, 2 * settings.rows, seed=0)
    return _one_pass_rule(settings).fit(Samples(draws.patterns(0), draws.labels(0)), settings)


def check_duration(
    backend: Backend, settings: Settings, plan: Sequence[tuple[int, int]], max_hours: float
) -> float:
    """The seconds that `plan`, a list of (samples, trials), should take. Refuses too many."""
    if isinstance(backend, FixedShapeBackend):
        backend.check_takes(settings.shape)
    # The rows loaded and the samples sent are about as long as each other.
    loaded = sum(settings.shape[1:])
    rows = sum(trials * (samples + loaded) for samples, trials in plan)
    seconds = rows * _seconds_a_row(backend, settings, max(plan)[0], loaded)
    if seconds > 3600 * max_hours:
        raise InputError(
            f"these trials would take about {duration_text(seconds)} on this backend, past "
            f"--max-hours {max_hours:g}; lower --trials, give a few sizes with --samples, use a "
            "faster backend or a smaller network, or raise --max-hours"
        )
    return seconds


def _one_pass_rule(settings: Settings) -> Hebb:
    return Hebb() if settings.pairs is None else HebbPositive()


def _seconds_a_row(backend: Backend, settings: Settings, largest: int, loaded: int) -> float:
    from ..kernels.trials import Draws

    rule = _one_pass_rule(settings)  # So that the backend is what is timed.
    shape = Settings(settings.inputs, settings.pairs)

    def timed(samples: int, trials: int) -> float:
        draws, start = Draws(shape.inputs, samples, seed=0), time.perf_counter()
        recall_errors(rule, draws, shape, range(trials), 1, backend)
        return time.perf_counter() - start

    timed(1, 1)  # Builds the core, and compiles the kernels.
    enough = min(max(_GROWTH * timed(1, 1), _SHORTEST_PROBE), _LONGEST_PROBE)
    samples, trials, most_trials = min(_GROWTH, largest), 1, trials_at_once(shape, largest, 1)
    while (seconds := timed(samples, trials)) < enough and (
        samples < largest or trials < most_trials
    ):
        if samples < largest:
            samples = min(_GROWTH * samples, largest)
        else:
            trials = min(_GROWTH * trials, most_trials)
    return seconds / (trials * (samples + loaded))
