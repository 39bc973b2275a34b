"""A rule on a network, as the search for a shattered subset sees it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, check_choice
from ..model.bits import pack
from ..progress import WORK_A_SECOND
from ..rules import Samples, Settings, choose_rule
from ..rules.exact import Exact
from ..rules.registry import RULES
from ..theory import counting_bound
from ..theory.bounds import construction_bound, real_weight_bounds
from ..words import Signs
from .labellings import Floats, gaussian_kernel, linear_kernel
from .points import Points

BACKPROP = "backprop"

_BACKPROP_OPTIONS = ("hidden", "init_range", "init_seed", "learning_rate", "momentum", "updates")
_BINARY_OPTIONS = ("pairs", "free_rows", "k", "sweeps", "hidden", "epochs", "learning_rate")
# What the Python around even the smallest training takes.
_LEAST_SECONDS = 1e-3


class Learner(ABC):
    """Trains on many small problems, and says which it got wholly right."""

    # The options that rebuild it, named as `shatter` takes them.
    settings: dict[str, Any]
    bounds: dict[str, int]
    # About the size at which shattering ends. It only decides what is refused as too large.
    likely_size: int
    # The fewest and the most trainings that are worth starting together.
    batches: tuple[int, int]
    # Whether a failure shows that no network of the architecture has those labels.
    is_exact = False
    # Whether it learns a labelling exactly when it learns the complement.
    is_symmetric = False

    @abstractmethod
    def learns(self, points: Points, labels: Signs, threads: int) -> NDArray[np.bool_]:
        """For (jobs, size, inputs) points and (jobs, size) labels, which jobs end with no error."""

    @abstractmethod
    def seconds(self, size: int) -> float:
        """The rough cost of a training that uses all its budget."""

    def kernel(self, points: Floats, spread: float) -> Floats:
        """The similarities by which labellings are ranked."""
        return gaussian_kernel(points, spread)


def choose_learner(rule: str, inputs: int, seed: int, options: Mapping[str, Any]) -> Learner:
    """The named rule with its options, of which None stands for the default."""
    check_choice("the rule", rule, [BACKPROP, *RULES])
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in (_BACKPROP_OPTIONS if rule == BACKPROP else _BINARY_OPTIONS):
            raise InputError(f"{rule} does not use --{name.replace('_', '-')}; leave it out")
    if isinstance(given.get("hidden"), int | np.integer):
        given["hidden"] = [given["hidden"]]
    if rule == BACKPROP:
        return _RealWeights(inputs, given)
    return _BinaryWeights(rule, inputs, seed, given)


class _RealWeights(Learner):
    batches = (64, 512)

    def __init__(self, inputs: int, options: dict[str, Any]) -> None:
        from .backprop import Backprop

        if "hidden" in options:
            layers = Settings(inputs, hidden=options["hidden"]).shape[1:-1]
            if len(layers) > 1:
                raise InputError(
                    f"backprop trains one hidden layer, not {len(layers)}; give --hidden one size"
                )
            options = options | {"hidden": sum(layers)}
        self._network = network = Backprop(inputs, **options)
        self.settings = {name: getattr(network, name) for name in _BACKPROP_OPTIONS}
        self.settings["hidden"] = [network.hidden]
        self.bounds = real_weight_bounds(network.inputs, network.hidden)
        self.likely_size = network.inputs + 1

    def learns(self, points: Points, labels: Signs, threads: int) -> NDArray[np.bool_]:
        return self._network.learns(points, labels, threads)

    def seconds(self, size: int) -> float:
        return self._network.seconds()


class _BinaryWeights(Learner):
    batches = (2, 32)

    def __init__(self, name: str, inputs: int, seed: int, options: dict[str, Any]) -> None:
        settings = Settings(inputs, seed=seed, **options)
        self._rule, self._settings = choose_rule(name, settings), settings
        has_window = self._rule.has_windows(settings)
        if "k" in options and not has_window:
            raise InputError("--k sets the window of a Hebbian pair; leave it out")
        self.settings = {
            key: list(value) if key == "hidden" else value
            for key, value in asdict(settings).items()
            if key in _BINARY_OPTIONS and value and (key != "k" or has_window)
        }
        self.bounds = {"counting": math.floor(_counting_bound(settings))}
        if settings.pairs:
            self.bounds["construction"] = construction_bound(settings.inputs, settings.pairs)
        # One labelling of m points can set all their cross-talk, about m sqrt(N), against one.
        hebbian = math.isqrt(settings.inputs) + (settings.pairs or 0)
        self.likely_size = self._rule.usual_capacity(settings) or hebbian
        self.is_exact = isinstance(self._rule, Exact)
        # An odd number of inputs never gives the field 0, so -w gives the complement of w.
        self.is_symmetric = self.is_exact and settings.is_neuron and settings.inputs % 2 == 1

    def learns(self, points: Points, labels: Signs, threads: int) -> NDArray[np.bool_]:
        from ..kernels.runtime.threads import run_chunks

        rule, settings = self._rule, self._settings
        learned = np.zeros(len(labels), np.bool_)

        def work(job: slice) -> Iterator[None]:
            samples = Samples(pack(points[job.start]), labels[job.start])
            network = yield from rule.fit_in_steps(samples, settings)
            learned[job] = samples.errors(network) == 0

        # Short trainings hold the GIL, and threads would only queue for it.
        is_long = rule.is_parallel and self.seconds(labels.shape[1]) > 0.01
        run_chunks(work, len(labels), 1, threads if is_long else 1)
        return learned

    def seconds(self, size: int) -> float:
        return max(self._rule.work(self._settings, size) / WORK_A_SECOND, _LEAST_SECONDS)

    def kernel(self, points: Floats, spread: float) -> Floats:
        return linear_kernel(points) if self._settings.is_neuron else super().kernel(points, spread)


def _counting_bound(settings: Settings) -> float:
    if not settings.hidden:
        return counting_bound(settings.inputs, settings.pairs, free_rows=settings.free_rows)
    # A threshold from -N - 1 to N cuts a field of N inputs in N + 2 ways.
    return sum(units * (n + math.log2(n + 2)) for n, units in pairwise(settings.shape))
