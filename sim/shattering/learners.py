"""One interface over backprop and the binary rules, for the search for a shattered subset."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, argument, check_choice
from ..functions import is_function
from ..model.bits import pack
from ..progress import WORK_A_SECOND
from ..rules import Samples, Setup, choose_rule
from ..rules.registry import OWN_RULE, RULES
from ..theory import counting_bound
from ..theory.bounds import construction_bound, real_weight_bounds
from ..words import Signs
from .backprop import Backprop
from .labellings import Floats, gaussian_kernel, linear_kernel
from .points import Points

BACKPROP = "backprop"

_SHAPE_OPTIONS = ("pairs", "free_rows", "hidden")
_BACKPROP_OPTIONS = [field.name for field in fields(Backprop) if field.name != "inputs"]
# Even the smallest training spends this long in Python.
_LEAST_SECONDS = 1e-3


class Learner(ABC):
    """Trains on many small problems, and says which it got wholly right."""

    # The options that rebuild it, named as `shatter` names them.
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


def choose_learner(rule: Any, inputs: int, seed: int, arguments: Mapping[str, Any]) -> Learner:
    """The named rule, with the options among `shatter`'s arguments. None stands for not given."""
    if not is_function(rule):
        check_choice(argument("rule"), rule, [BACKPROP, *RULES, OWN_RULE])
    names = [*_SHAPE_OPTIONS, *_BACKPROP_OPTIONS, *chain(*map(vars, RULES.values()))]
    given = {name: arguments[name] for name in names if arguments.get(name) is not None}
    if not given.get("free_rows"):
        given.pop("free_rows", None)
    if isinstance(given.get("hidden"), int | np.integer):
        given["hidden"] = [given["hidden"]]
    if rule == BACKPROP:
        return _RealWeights(inputs, given)
    return _BinaryWeights(rule, inputs, seed, given)


class _RealWeights(Learner):
    batches = (64, 512)

    def __init__(self, inputs: int, options: dict[str, Any]) -> None:
        if unused := [name for name in options if name not in _BACKPROP_OPTIONS]:
            raise InputError(f"backprop does not use {argument(unused[0])}; leave it out")
        if "hidden" in options:
            layers = Setup(inputs, hidden=options["hidden"]).shape[1:-1]
            if len(layers) > 1:
                raise InputError(
                    f"backprop trains one hidden layer, not {len(layers)}; "
                    f"give {argument('hidden')} one size"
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
        shape = {key: options.pop(key) for key in _SHAPE_OPTIONS if key in options}
        self._setup = setup = Setup(inputs, seed=seed, **shape)
        self._rule = choose_rule(name, setup, **options)
        used = {key: getattr(setup, key) for key in shape} | self._rule.options(setup.kind)
        self.settings = {key: list(x) if key == "hidden" else x for key, x in used.items() if x}
        self.bounds = {"counting": math.floor(_counting_bound(setup))}
        if setup.pairs:
            self.bounds["construction"] = construction_bound(setup.inputs, setup.pairs)
        # Some labelling of m points turns all their cross-talk, about m sqrt(N), against one point.
        hebbian = math.isqrt(setup.inputs) + (setup.pairs or 0)
        self.likely_size = self._rule.usual_capacity(setup) or hebbian
        self.is_exact = self._rule.searched_class(setup) is not None
        # An odd number of inputs never gives the field 0, so -w gives the complement of w.
        self.is_symmetric = self.is_exact and setup.is_neuron and setup.inputs % 2 == 1

    def learns(self, points: Points, labels: Signs, threads: int) -> NDArray[np.bool_]:
        jobs = [(Samples(pack(x), y), self._setup) for x, y in zip(points, labels, strict=True)]
        # Short trainings hold the GIL, and threads would only queue for it.
        fitted = self._rule.fit_many(jobs, threads if self.seconds(labels.shape[1]) > 0.01 else 1)
        results = zip(jobs, fitted, strict=True)
        return np.array([not samples.errors(fit.network) for (samples, _), fit in results])

    def seconds(self, size: int) -> float:
        return max(self._rule.work(self._setup, size) / WORK_A_SECOND, _LEAST_SECONDS)

    def kernel(self, points: Floats, spread: float) -> Floats:
        return linear_kernel(points) if self._setup.is_neuron else super().kernel(points, spread)


def _counting_bound(setup: Setup) -> float:
    if not setup.hidden:
        return counting_bound(setup.inputs, setup.pairs, free_rows=setup.free_rows)
    # A threshold from -N - 1 to N cuts a field of N inputs in N + 2 ways.
    return sum(units * (n + math.log2(n + 2)) for n, units in pairwise(setup.shape))
