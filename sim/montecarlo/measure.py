"""The two public measurements: a capacity, and the success curve at given sizes."""

import math
from collections.abc import Iterable
from dataclasses import asdict, replace

from ..errors import InputError, check_between, check_integer, quote
from ..model.backend import Backend
from ..model.faults import Faults
from ..progress import WORK_A_SECOND, Progress, duration_text
from ..rules import LabelModel, Settings, choose_rule
from ..rules.hebb import Hebb, hebbian_name
from .evidence import vc_bounds
from .experiment import MAX_TRIALS, MAX_WORK, Experiment, Tally
from .results import Bounds, Capacity, SuccessCurve
from .search import CONFIDENCE, MAX_LOOKS, Judge, Search


def capacity(
    inputs: int,
    pairs: int | None = None,
    *,
    rule: str | None = None,
    k: float = 0.5,
    free_rows: bool = False,
    sweeps: int | None = None,
    epsilon: float = 0.0,
    eta: float = 0.1,
    label_model: LabelModel | None = None,
    weight_flips: float = 0.0,
    stuck_at_0: float = 0.0,
    stuck_at_1: float = 0.0,
    input_flips: float = 0.0,
    counter_bits: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    backend: Backend | None = None,
    max_hours: float = 1.0,
    progress: Progress | None = None,
) -> Capacity:
    """The statistical capacity of N-1, or of N-2L-1 if `pairs` gives L.

    That is the largest number of random samples of which the rule misclassifies at most the
    fraction `epsilon`, with a chance of at least 1 - `eta` (Ji and Psaltis, eq. 2).

    Parameters
    ----------
    rule, k, free_rows, sweeps, counter_bits
        As for `train`, but the rule is "hebb" by default.
    label_model
        By default "grouped" for N-2L-1 under "hebb", as in the paper, and else "independent".
    weight_flips, stuck_at_0, stuck_at_1
        The chance that a stored bit of the first layer's weights is flipped after training, reads
        as -1, or reads as +1. A row that a pair shares is stored once.
    input_flips
        The chance that an input bit is flipped at recall.
    trials
        The most trials at any one size. A size far from the capacity stops sooner. By default
        10,000, falling to 200 for large networks, and more if `eta` needs them.
    threads
        By default one for each CPU. They never change the result.
    backend
        Recall on this, such as a loadable `hdl.SimulatorBackend` or a `boards.Board`. Every trial's
        network is loaded into it. A sound circuit never changes the result.
    max_hours
        With a backend, a few trials are timed first, and a run that would take longer is refused.
    progress
        Called now and then with a line of text.
    """
    label_model = _usual_label_model(rule, pairs) if label_model is None else label_model
    faults = Faults(weight_flips, stuck_at_0, stuck_at_1, input_flips)
    settings = Settings(inputs, pairs, k, label_model, seed, epsilon, free_rows, sweeps)
    settings = replace(settings, counter_bits=counter_bits, faults=faults)
    experiment = _experiment(rule, settings, threads, progress, backend, max_hours)
    eta = check_between("eta", eta, 0, 1)
    trials = _checked_trials(trials)
    if backend is not None:
        plan = Search(experiment, eta, Judge(experiment, eta, trials)).likely_plan()
        experiment = experiment.paced(plan)
    judge = Judge(experiment, eta, trials)
    search = Search(experiment, eta, judge)
    search.run()
    at_capacity = [tally for tally in judge.tallies if tally.samples == search.capacity]
    bounds = vc_bounds(experiment, at_capacity, MAX_LOOKS, search.capacity)
    return Capacity(
        **vars(_curve(experiment, judge.tallies, bounds)),
        eta=eta,
        capacity=search.capacity,
        interval=search.interval,
        confidence=CONFIDENCE,
        dips=search.dips,
    )


def success_curve(
    inputs: int,
    pairs: int | None = None,
    *,
    samples: Iterable[int],
    rule: str | None = None,
    k: float = 0.5,
    free_rows: bool = False,
    sweeps: int | None = None,
    epsilon: float = 0.0,
    label_model: LabelModel | None = None,
    weight_flips: float = 0.0,
    stuck_at_0: float = 0.0,
    stuck_at_1: float = 0.0,
    input_flips: float = 0.0,
    counter_bits: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    backend: Backend | None = None,
    max_hours: float = 1.0,
    progress: Progress | None = None,
) -> SuccessCurve:
    """Run exactly `trials` trials at each number of `samples`. The rest is as for `capacity`."""
    label_model = _usual_label_model(rule, pairs) if label_model is None else label_model
    faults = Faults(weight_flips, stuck_at_0, stuck_at_1, input_flips)
    settings = Settings(inputs, pairs, k, label_model, seed, epsilon, free_rows, sweeps)
    settings = replace(settings, counter_bits=counter_bits, faults=faults)
    experiment = _experiment(rule, settings, threads, progress, backend, max_hours)
    trials = _checked_trials(trials)
    sizes = experiment.checked_sizes(samples)
    plan = [(experiment.new_tally(size), trials or experiment.usual_trials(size)) for size in sizes]
    for tally, count in plan:
        experiment.settings.check_divisible(tally.samples)
        experiment.rule.check_samples(experiment.settings, tally.samples)
        if (work := count * experiment.work(tally.samples)) > MAX_WORK:
            raise InputError(
                f"{count:,} trials of {tally.samples:,} samples take {work:.1e} operations, about "
                f"{duration_text(work / WORK_A_SECOND)} of one core, past the limit of "
                f"{MAX_WORK:.0e}; lower --trials or --samples"
            )
    experiment = experiment.paced([(tally.samples, count) for tally, count in plan])
    for tally, count in plan:
        experiment.run(tally, count)
    tallies = [tally for tally, _ in plan]
    return _curve(experiment, tallies, vc_bounds(experiment, tallies, len(tallies)))


def _usual_label_model(rule: str | None, pairs: int | None) -> LabelModel:
    return "grouped" if pairs is not None and rule in (None, Hebb.name) else "independent"


def _experiment(
    rule: str | None,
    settings: Settings,
    threads: int | None,
    progress: Progress | None,
    backend: Backend | None,
    max_hours: float,
) -> Experiment:
    from ..kernels.runtime.threads import check_threads, default_threads

    if rule is None:
        rule = hebbian_name(settings)
    threads = default_threads() if threads is None else check_threads(threads)
    if backend is not None and not isinstance(backend, Backend):
        raise InputError(
            "backend must have load and predict, as does hdl.SimulatorBackend('verilator', "
            f"arch='folded', loadable=True), not {quote(backend)}"
        )
    max_hours = check_between("--max-hours", max_hours, 0, math.inf)
    return Experiment(choose_rule(rule, settings), settings, threads, progress, backend, max_hours)


def _checked_trials(trials: int | None) -> int | None:
    return None if trials is None else check_integer("trials", trials, 1, MAX_TRIALS)


def _curve(experiment: Experiment, tallies: Iterable[Tally], bounds: Bounds) -> SuccessCurve:
    settings = experiment.settings
    return SuccessCurve(
        inputs=settings.inputs,
        pairs=settings.pairs,
        rule=experiment.rule.name,
        k=settings.k if experiment.rule.has_windows(settings) else None,
        free_rows=settings.free_rows,
        sweeps=settings.sweeps,
        label_model=settings.label_model,
        epsilon=settings.epsilon,
        **asdict(settings.faults),
        counter_bits=settings.counter_bits,
        seed=settings.seed,
        bounds=bounds,
        curve=tuple(map(experiment.point, sorted(tallies, key=lambda tally: tally.samples))),
    )
