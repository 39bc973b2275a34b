"""A user's function as a rule. Nothing is taken on trust but the weights and thresholds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..errors import argument
from ..functions import UserFunction, is_function
from ..model.bits import unpack
from ..model.network import Network, has_convolution, shape_text
from .rule import Kind, Resources, Rule, Samples, Setup

RuleFunction = Callable[[NDArray[np.int64], NDArray[np.int64], np.random.Generator], Network]

_MOST_LABELS_SHOWN = 32


def loaded_rule(given: Any, folder: Path = Path()) -> Any:
    """The argument `rule`, with a user's function loaded, so that its file runs only once."""
    return UserFunction.of("rule", given, folder) if is_function(given) else given


@dataclass(frozen=True)
class UserRule(Rule):
    """Calls `function(x, y, rng)`, and checks what it returns."""

    builds: ClassVar[tuple[Kind, ...]] = ("neuron", "pairs", "free_rows", "hidden")
    is_known = False

    function: UserFunction

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.function.name

    def options(self, kind: Kind) -> dict[str, Any]:
        return {}

    def fit(self, samples: Samples, setup: Setup) -> Network:
        return self._network(samples, setup, is_free=False)

    def train(self, samples: Samples, setup: Setup, resources: Resources) -> tuple[Network, bool]:
        resources.progress(f"running {self.name}")
        # One training reports no bounds, so it need not keep to N-1.
        return self._network(samples, setup, is_free=setup.is_neuron), False

    def _network(self, samples: Samples, setup: Setup, *, is_free: bool) -> Network:
        # Copies, which the function may change, in a type that holds any sum of products.
        x = unpack(samples.patterns, setup.inputs).astype(np.int64)
        y = samples.labels.astype(np.int64)
        trial = setup.trial or _samples_text(y)
        result = self.function.call(trial, x, y, self.function.generator(setup.seed, setup.trial))
        flaw = _flaw(result, setup.inputs)
        if not flaw and (not is_free or setup.hidden is not None):
            flaw = _wrong_shape(result, setup)
        if not flaw and not is_free:
            flaw = _wrong_units(result, setup)
        if flaw:
            raise self.function.wrong_result(trial, *flaw)
        return Network(result.layers)


def _samples_text(labels: NDArray[np.int64]) -> str:
    """What tells apart trainings that are no numbered trials, such as those of `shatter`."""
    if len(labels) > _MOST_LABELS_SHOWN:
        return f"on {len(labels):,} samples"
    return "on the labels " + "".join(np.where(labels > 0, "+", "-"))


def _flaw(result: object, inputs: int) -> tuple[str, str] | None:
    """Why a result is no network from these inputs to one bit, and what to do."""
    if not isinstance(result, Network):
        found = "None" if result is None else f"a value of type {type(result).__name__}"
        return found, "return a Network, such as Network([Layer([weights], [0])])"
    if result.output != "bits":
        return f"a network whose output is {result.output}", 'leave its output at "bits"'
    if result.layers[0].input_range:
        return "a network that takes integers", "leave out its input_range"
    if (result.inputs, result.shape[-1]) != (inputs, 1):
        return f"a {shape_text(result.shape)} network", f"give it {inputs:,} inputs and 1 output"
    return None


def _wrong_shape(network: Network, setup: Setup) -> tuple[str, str] | None:
    if network.shape != setup.shape:
        return (
            f"a {shape_text(network.shape)} network",
            f"return the {shape_text(setup.shape)} that was asked for, or ask for another",
        )
    if has_convolution(network):
        return "a convolution", "return fully connected layers"
    return None


def _wrong_units(network: Network, setup: Setup) -> tuple[str, str] | None:
    """What a network of the right shape has that N-1 or N-2L-1, and so their bounds, do not."""
    first, last = network.layers[0], network.layers[-1]
    if setup.kind == "hidden":
        return None
    if threshold := last.thresholds[0]:
        name = "N-2L-1" if setup.pairs else "N-1"
        return f"an output with the threshold {threshold}", f"that of {name} is 0"
    if setup.pairs and (last.weights.reshape(-1, 2) != (1, -1)).any():
        return "other output weights than those of N-2L-1", "they are +1, -1 for each pair"
    if setup.kind == "pairs" and (first.weights[::2] != first.weights[1::2]).any():
        return (
            "a pair with two different rows of weights",
            f"give units 2i and 2i + 1 the same row, or use {argument('free_rows', True)}",
        )
    return None
