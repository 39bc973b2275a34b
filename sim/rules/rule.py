"""What every learning rule is given, and what it offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ..errors import (
    InputError,
    as_real,
    check_below,
    check_between,
    check_choice,
    check_integer,
    quote,
)
from ..limits import MAX_INPUTS, MAX_LAYERS, MAX_SEED, MAX_UNITS, MAX_WEIGHTS
from ..model.faults import MAX_COUNTER_BITS, NO_FAULTS, Faults
from ..model.network import Network
from ..words import Packed

if TYPE_CHECKING:
    from ..kernels.trials import Draws

LabelModel = Literal["grouped", "independent"]

MAX_SWEEPS = 10**9
MAX_CLASSES = 1 << 12

_OUTPUTS_AT_ONCE = 1 << 26
_SCORES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Settings:
    """The network to build, and how: N-2L-1 with `pairs`, else `hidden` layers or none.

    `trial` numbers the random stream that the rule draws from. `sweeps`, `epochs`,
    `learning_rate` and `dropout` are None for the rule's own choice. `counter_bits` is None for
    counters that never saturate. `faults` strike in trials, after training.
    """

    inputs: int
    pairs: int | None = None
    k: float = 0.5
    label_model: LabelModel = "independent"
    seed: int = 0
    epsilon: float = 0.0
    free_rows: bool = False
    sweeps: int | None = None
    trial: int = 0
    hidden: Sequence[int] | None = None
    classes: int = 2
    epochs: int | None = None
    learning_rate: float | None = None
    dropout: float | None = None
    counter_bits: int | None = None
    faults: Faults = NO_FAULTS

    def __post_init__(self) -> None:
        # Stored as plain Python numbers, which neither overflow nor trouble JSON.
        self._store("inputs", check_integer("inputs", self.inputs, 1, MAX_INPUTS))
        self._store("seed", check_integer("seed", self.seed, 0, MAX_SEED))
        self._store("k", check_between("k", self.k, 0, 1))
        self._store("epsilon", _checked_epsilon(self.epsilon))
        if self.sweeps is not None:
            self._store("sweeps", check_integer("sweeps", self.sweeps, 1, MAX_SWEEPS))
        if self.counter_bits is not None:
            bits = check_integer("counter_bits", self.counter_bits, 1, MAX_COUNTER_BITS)
            self._store("counter_bits", bits)
        if not isinstance(self.free_rows, bool | np.bool_):
            raise InputError(f"free_rows must be True or False, not {quote(self.free_rows)}")
        self._store("free_rows", bool(self.free_rows))
        if self.free_rows and self.pairs is None:
            raise InputError("free rows are those of N-2L-1; give --pairs")
        check_choice("the label model", self.label_model, get_args(LabelModel))
        if self.pairs is not None:
            most = min(MAX_UNITS, MAX_WEIGHTS // (self.inputs + 1)) // 2
            self._store("pairs", check_integer("pairs", self.pairs, 1, most))
        elif self.label_model == "grouped":
            raise InputError("grouped labels need pairs, one for each group; give --pairs")
        self._check_descent()

    def _check_descent(self) -> None:
        self._store("classes", check_integer("the number of classes", self.classes, 2, MAX_CLASSES))
        if self.pairs is not None and self.classes > 2:
            raise InputError(
                f"--pairs is for two classes, not {self.classes:,}; give --hidden instead"
            )
        if self.hidden is not None:
            if self.pairs is not None:
                raise InputError("--pairs and --hidden both set the hidden units; give only one")
            self._store("hidden", _checked_hidden(self.hidden))
        if self.epochs is not None:
            self._store("epochs", check_integer("epochs", self.epochs, 1, MAX_SWEEPS))
        if self.learning_rate is not None:
            rate = check_between("the learning rate", self.learning_rate, 0, 10)
            self._store("learning_rate", rate)
        if self.dropout is not None:
            self._store("dropout", check_below("dropout", self.dropout, 1))

    def _store(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of inputs, then of units in each layer. Two classes share one output."""
        hidden = (2 * self.pairs,) if self.pairs else self.hidden or ()
        return (self.inputs, *hidden, self.classes if self.classes > 2 else 1)

    @property
    def is_neuron(self) -> bool:
        """Whether the network is N-1."""
        return self.shape[1:] == (1,)

    @property
    def groups(self) -> int | None:
        """How many runs of samples share a label, or None if each sample has its own."""
        return self.pairs if self.label_model == "grouped" else None

    @property
    def rows(self) -> int:
        """How many distinct rows of weights the rule chooses."""
        return (self.pairs or 1) * (2 if self.free_rows else 1)

    @property
    def is_perfect(self) -> bool:
        """Whether the hardware has neither faults nor counters that can saturate."""
        return not self.faults and self.counter_bits is None

    def allowed_errors(self, samples: int) -> int:
        return math.floor(as_written(self.epsilon) * samples)

    def check_divisible(self, samples: int) -> None:
        if self.groups and samples % self.groups:
            raise InputError(
                f"{samples:,} samples do not make {self.groups:,} equal groups; "
                f"use a multiple of {self.groups:,}, or independent labels"
            )


def as_written(value: float) -> Fraction:
    """The fraction that a user meant: 0.29 of 100 is 29, though the float falls just short."""
    return Fraction(value).limit_denominator(10**10)


def _checked_epsilon(epsilon: object) -> float:
    if 0 <= (number := as_real(epsilon)) < 0.5:
        return number
    raise InputError(
        f"epsilon must be at least 0 and below 0.5, which guessing achieves, not {quote(epsilon)}"
    )


def _checked_hidden(hidden: object) -> tuple[int, ...]:
    if isinstance(hidden, str | bytes) or not isinstance(hidden, Iterable):
        raise InputError(f"hidden must be a list of layer sizes, not {quote(hidden)}")
    sizes = tuple(hidden)
    check_integer("the number of hidden layers", len(sizes), 0, MAX_LAYERS - 1)
    fewest = 0 if len(sizes) == 1 else 1
    checked = (check_integer("a hidden layer's size", size, fewest, MAX_UNITS) for size in sizes)
    return tuple(size for size in checked if size)


@dataclass(frozen=True)
class Samples:
    """Packed inputs, one row a sample, and their labels.

    Labels are +-1 for two classes, and class indices for more.
    """

    patterns: Packed
    labels: NDArray[np.signedinteger[Any]]

    def __len__(self) -> int:
        return len(self.labels)

    def errors(self, network: Network) -> int:
        """How many of the samples a network with one output bit, or an argmax, gets wrong."""
        *hidden, last = network.layers
        rows = max(1, min(_OUTPUTS_AT_ONCE // max(network.shape), _SCORES_AT_ONCE // last.units))
        errors = 0
        for start in range(0, len(self), rows):
            bits, labels = self.patterns[start : start + rows], self.labels[start : start + rows]
            for layer in hidden:
                bits = layer.fire(bits)
            if network.output == "argmax":
                wrong = network.decide(last.fields(bits) - last.thresholds) != labels
            else:
                wrong = (last.fire(bits)[:, 0] != 0) != (labels > 0)
            errors += int(np.count_nonzero(wrong))
        return errors


class Rule(ABC):
    """A way to choose weights and thresholds. Only `name` and `fit` are required."""

    name: ClassVar[str]
    # Whether success only falls as samples are added, so that a search need not look for dips.
    is_steady: ClassVar[bool] = False
    # Whether it takes hidden layers, more than two classes and the options of gradient descent.
    is_general: ClassVar[bool] = False
    # Whether it learns by counting, and so takes `counter_bits` and, with pairs, `k`.
    is_hebbian: ClassVar[bool] = False
    # Whether its steps release the GIL, so that threads can run several trials at once.
    is_parallel: ClassVar[bool] = False
    # Whether `trial_errors` applies the settings' faults. If not, faults take a slower path.
    fuses_faults: ClassVar[bool] = False

    @abstractmethod
    def fit(self, samples: Samples, settings: Settings) -> Network:
        """A network for these samples."""

    def fit_in_steps(self, samples: Samples, settings: Settings) -> Generator[None, None, Network]:
        """The same, pausing wherever a thread may be told to stop."""
        yield
        return self.fit(samples, settings)

    def has_windows(self, settings: Settings) -> bool:
        """Whether `k` plays a part."""
        return self.is_hebbian and settings.pairs is not None

    def check(self, settings: Settings) -> None:  # noqa: B027 - most rules build every network
        """Refuse settings that the rule cannot work with."""

    def check_samples(self, settings: Settings, samples: int) -> None:  # noqa: B027
        """Refuse more samples than the rule takes."""

    def parameters(self, settings: Settings) -> dict[str, object]:
        """The settings that shape the rule's result, for a network's provenance."""
        return {"seed": settings.seed}

    def trial_errors(
        self, draws: "Draws", settings: Settings, trials: range, threads: int
    ) -> NDArray[np.int64]:
        """The number of misclassified samples in each trial. A fused kernel may replace this."""
        from ..kernels.runtime.threads import run_chunks

        errors = np.empty(len(trials), np.int64)

        def work(chunk: slice) -> Iterator[None]:
            trial = trials[chunk.start]
            samples = Samples(draws.patterns(trial), draws.labels(trial))
            network = yield from self.fit_in_steps(samples, replace(settings, trial=trial))
            errors[chunk] = samples.errors(network)

        run_chunks(work, len(trials), 1, threads if self.is_parallel else 1)
        return errors

    def work(self, settings: Settings, samples: int) -> int:
        """The cost of one trial. The unit is a bit drawn, of which a core does about 1e11 a second.

        For one pass over the samples, recall by 32 pairs costs as much as the draw.
        """
        return samples * (settings.inputs + 64) * (32 + (settings.pairs or 0)) // 32

    def cost_text(self, settings: Settings, samples: int) -> str | None:
        """The time and the memory of one training, where they are known."""
        return None

    def usual_capacity(self, settings: Settings) -> int | None:
        """About how many samples the rule stores without error, where experience tells."""
        return None

    def exact_mean_error(self, settings: Settings, samples: int) -> float | None:
        """The expected fraction of random samples misclassified, where a formula is known."""
        return None

    def rough_mean_error(self, settings: Settings, samples: int) -> float | None:
        """A quick estimate of the same. It only decides where a capacity search starts."""
        return self.exact_mean_error(settings, samples)

    def jumps(self, settings: Settings, samples: int) -> list[int]:
        """The next few sizes at which rounding changes the network, so that success may rise."""
        return []
