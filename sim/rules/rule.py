"""What every learning rule is given, and what it must offer.

A `Setup` says which network to build and what counts as success. A `Rule` says how to train it,
and holds the options that tune the training.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from ..encoding.encoders import Range, check_range
from ..errors import (
    InputError,
    argument,
    as_real,
    check_between,
    check_choice,
    check_field,
    check_integer,
    check_list,
    check_switch,
    quote,
)
from ..kernels.runtime.threads import check_threads, default_threads
from ..limits import MAX_CLASSES, MAX_INPUTS, MAX_LAYERS, MAX_SEED, MAX_UNITS, MAX_WEIGHTS
from ..model.faults import NO_FAULTS, Faults
from ..model.layer import Layer
from ..model.network import Network, bit_count, copies_of, with_scales
from ..progress import Progress
from ..words import Signs, repeat_bits, slices
from .images import LayerSize, Picture, checked_conv, checked_image
from .margin import misses

if TYPE_CHECKING:
    from ..kernels.trials import Draws

LabelModel = Literal["grouped", "independent"]
# The kinds of network: N-1; N-2L-1 with shared rows, and with free ones; any other network with
# one output bit; and any network for more than two classes.
Kind = Literal["neuron", "pairs", "free_rows", "hidden", "classes"]
# Counts the errors in each of these trials, on so many threads.
TrialKernel = Callable[["Draws", range, int], NDArray[np.int64]]

# A row for each sample: packed bits, or plain integers of a narrower type than a word.
Patterns = NDArray[Any]

MAX_SWEEPS = 10**9

_OUTPUTS_AT_ONCE = 1 << 26
_SCORES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Setup:
    """The network to build, and the conditions of its training that are the same for every rule.

    The network is N-2L-1 if `pairs` gives L, and else one with `hidden` layers, if any. The two
    units of a pair share a row of weights, unless `free_rows` is set.
    With 2 `copies`, the network takes each of the `inputs` twice, though samples and `shape` count
    it once. None leaves the number to the rule.
    With `input_range`, the inputs are whole numbers in it. `image` and `conv` are as for `train`.
    With `scores`, that is the network's output. With `scales`, each class has one of its own.
    `epsilon` is the fraction of samples that may be wrong, or miss the `margin` of margin.py.
    `faults` strike after training, and only in trials. `seed` and `trial` select the random stream
    that a rule draws from.
    """

    inputs: int
    pairs: int | None = None
    _: KW_ONLY
    free_rows: bool = False
    hidden: Sequence[int] | None = None
    classes: int = 2
    label_model: LabelModel = "independent"
    epsilon: float = 0.0
    margin: int = 0
    copies: int | None = 1
    input_range: Range | None = None
    image: Sequence[int] | None = None
    conv: Sequence[tuple[int, int]] | None = None
    scores: bool = False
    scales: bool = False
    faults: Faults = NO_FAULTS
    seed: int = 0
    trial: int = 0

    @classmethod
    def of(cls, arguments: Mapping[str, Any], **more: Any) -> Self:
        """Pick the setup from a public function's arguments. `more` adds or overrides some."""
        return cls(**picked(cls, arguments) | more)

    def __post_init__(self) -> None:
        pairs, hidden = argument("pairs"), argument("hidden")
        check_field(self, "inputs", check_integer, 1, MAX_INPUTS)
        self._store("classes", check_integer("the number of classes", self.classes, 2, MAX_CLASSES))
        for switch in ("free_rows", "scores", "scales"):
            check_field(self, switch, check_switch)
        if self.pairs is not None:
            most = min(MAX_UNITS, MAX_WEIGHTS // (self.inputs + 1)) // 2
            check_field(self, "pairs", check_integer, 1, most)
            if self.classes > 2:
                raise InputError(
                    f"{pairs} is for two classes, not {self.classes:,}; give {hidden} instead"
                )
            if self.hidden is not None:
                raise InputError(f"{pairs} and {hidden} both set the hidden units; give only one")
        elif self.free_rows:
            raise InputError(f"free rows are those of N-2L-1; give {pairs}")
        elif self.hidden is not None:
            self._store("hidden", _checked_hidden(self.hidden))
        if self.copies is not None:
            check_field(self, "copies", check_integer, 1, 2)
        if self.input_range is not None:
            check_field(self, "input_range", check_range)
        if self.scales and self.scores:
            raise InputError(
                f"{argument('scales')} are for choosing a class; leave out {argument('scores')}"
            )
        self._check_images()
        check_field(self, "margin", check_integer, 0, self.inputs)
        check_field(self, "seed", check_integer, 0, MAX_SEED)
        if not 0 <= as_real(self.epsilon) < 0.5:
            raise InputError(
                f"{argument('epsilon')} must be at least 0 and below 0.5, which guessing "
                f"achieves, not {quote(self.epsilon)}"
            )
        self._store("epsilon", as_real(self.epsilon))
        check_choice(argument("label_model"), self.label_model, get_args(LabelModel))
        if self.label_model == "grouped" and self.pairs is None:
            raise InputError(f"grouped labels need pairs, one for each group; give {pairs}")

    def _check_images(self) -> None:
        if self.image is not None:
            self._store("image", checked_image(self.image))
        if self.conv is not None:
            self._store("conv", checked_conv(self.conv))
        if self.conv and not self.image:
            raise InputError(
                f"{argument('conv')} needs the size of the images; give {argument('image')} too"
            )
        _ = self.sizes  # Refuses kernels that do not fit.

    def _store(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def kind(self) -> Kind:
        if self.pairs:
            return "free_rows" if self.free_rows else "pairs"
        if self.classes > 2:
            return "classes"
        return "hidden" if self.hidden or self.conv or self.input_range else "neuron"

    @property
    def picture(self) -> Picture | None:
        return Picture.of(self.image, self.inputs) if self.image else None

    @property
    def is_neuron(self) -> bool:
        """Whether the network is N-1."""
        return self.kind == "neuron"

    @property
    def sizes(self) -> list[LayerSize]:
        """The size of each layer. Two classes share one output."""
        sizes = (
            self.picture.sizes(self.conv, self.copies or 1) if self.picture and self.conv else []
        )
        hidden = (2 * self.pairs,) if self.pairs else self.hidden or ()
        for units in (*hidden, self.classes if self.classes > 2 else 1):
            sizes.append(LayerSize(units, sizes[-1].outputs if sizes else self.inputs))
        return sizes

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of inputs, then of each layer's outputs."""
        return (self.inputs, *(size.outputs for size in self.sizes))

    @property
    def rows(self) -> int:
        """How many distinct rows of weights N-1 or N-2L-1 has."""
        return (self.pairs or 1) * (2 if self.free_rows else 1)

    @property
    def weights(self) -> int:
        """How many weights those rows hold. A load is a number of samples for each of them."""
        return self.rows * self.inputs

    @property
    def groups(self) -> int | None:
        """How many runs of samples share a label, or None if each sample has its own."""
        return self.pairs if self.label_model == "grouped" else None

    def allowed_errors(self, samples: int) -> int:
        return math.floor(as_written(self.epsilon) * samples)

    def check_divisible(self, samples: int) -> None:
        if self.groups and samples % self.groups:
            raise InputError(
                f"{samples:,} samples do not make {self.groups:,} equal groups; "
                f"use a multiple of {self.groups:,}, or independent labels"
            )


def _checked_hidden(hidden: object) -> tuple[int, ...]:
    sizes = check_list(argument("hidden"), hidden)
    check_integer("the number of hidden layers", len(sizes), 0, MAX_LAYERS - 1)
    fewest = 0 if len(sizes) == 1 else 1
    checked = (check_integer("a hidden layer's size", size, fewest, MAX_UNITS) for size in sizes)
    return tuple(size for size in checked if size)


def paired(rows: Signs, thresholds: list[int]) -> Network:
    """Build N-2L-1 from the rows and the thresholds of its 2L hidden units."""
    return Network([Layer(rows, thresholds), Layer([[1, -1] * (len(rows) // 2)], [0])])


@lru_cache
def as_written(value: float) -> Fraction:
    """The fraction that a user meant: 0.29 of 100 is 29, though the float falls just short."""
    return Fraction(value).limit_denominator(10**10)


def picked(record: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `arguments` that are fields of the dataclass `record`."""
    return {each.name: arguments[each.name] for each in fields(record) if each.name in arguments}


def with_copies(patterns: Patterns, inputs: int, copies: int) -> Patterns:
    """Patterns with each of their `inputs` once, or twice side by side."""
    if patterns.dtype == np.uint64:
        return repeat_bits(patterns, inputs, copies)
    return patterns if copies == 1 else patterns.repeat(copies, axis=1)


@dataclass(frozen=True)
class Samples:
    """Patterns, one to a row, and their labels.

    Labels are +-1 for two classes, and class indices for more.
    """

    patterns: Patterns
    labels: NDArray[np.signedinteger[Any]]

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: NDArray[np.int64]) -> "Samples":
        return Samples(self.patterns[rows], self.labels[rows])

    def errors(self, network: Network, margin: int = 0) -> int:
        """How many of the samples a network with one output bit, or an argmax, gets wrong."""
        *hidden, last = network.layers
        rows = min(_OUTPUTS_AT_ONCE // max(network.shape), _SCORES_AT_ONCE // last.units)
        if network.layers[0].input_range:
            rows = min(rows, _SCORES_AT_ONCE // network.inputs)
        errors = 0
        for part in slices(len(self), rows):
            bits = with_copies(self.patterns[part], bit_count(network), copies_of(network))
            labels = self.labels[part]
            if margin:
                errors += int(np.count_nonzero(misses(network, bits, labels, margin)))
                continue
            for layer in hidden:
                bits = layer.fire(bits)
            if network.output == "argmax":
                scores = with_scales(network, last.fields(bits) - last.thresholds)
                wrong = network.decide(scores) != labels
            else:
                wrong = (last.fire(bits)[:, 0] != 0) != (labels > 0)
            errors += int(np.count_nonzero(wrong))
        return errors


class Fitted(NamedTuple):
    """A trained network. A rule that sweeps also says how many sweeps it made, and might have."""

    network: Network
    sweeps: int | None = None
    budget: int | None = None


class Resources(NamedTuple):
    """The threads and the seconds that a computation may use, and where it reports progress."""

    threads: int
    progress: Progress
    time_limit: float

    @classmethod
    def checked(
        cls, threads: int | None, progress: Progress | None = None, time_limit: float | None = None
    ) -> "Resources":
        """From a public function's arguments, where None means all CPUs, silence and no limit."""
        if time_limit is not None:
            time_limit = check_between(argument("time_limit"), time_limit, 0, math.inf)
        threads = default_threads() if threads is None else check_threads(threads)
        return cls(threads, progress or (lambda _: None), time_limit or math.inf)


def option(default: Any, check: Callable[..., Any], *limits: float) -> Any:
    """Declare a rule's option, which `check(name, value, *limits)` checks.

    It has the name and the default of a public argument. Rules that share it share its limits too.
    """
    return field(default=default, metadata={"check": check, "limits": limits})


def check_options(record: Any) -> None:
    """Check each field of a frozen dataclass that `option` made, and keep it as a plain number."""
    for each in fields(record):
        if each.metadata and getattr(record, each.name) is not each.default:
            check_field(record, each.name, each.metadata["check"], *each.metadata["limits"])


@dataclass(frozen=True)
class Rule(ABC):
    """A way to choose weights and thresholds. Its fields are its options, each made by `option`.

    A subclass needs only `name`, `builds` and `fit`. The registry refuses any other option and any
    other kind of network on its behalf. The other methods have defaults that a rule may refine.
    """

    name: ClassVar[str]
    builds: ClassVar[tuple[Kind, ...]]
    # Whether it also takes two copies, integers, images and scales.
    is_general: ClassVar[bool] = False
    # Whether it is ours. A user's has an unknown cost, and `train` lets it choose the network.
    is_known: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_options(self)

    def options(self, kind: Kind) -> dict[str, Any]:
        """The options that have an effect on this kind of network, with their values."""
        return dict(vars(self))

    def check(self, setup: Setup) -> None:  # noqa: B027
        """Refuse a network that is of a kind that the rule builds, but past its limits."""

    def check_samples(self, setup: Setup, samples: int) -> None:  # noqa: B027
        """Refuse more samples than the rule takes."""

    # Training.

    @abstractmethod
    def fit(self, samples: Samples, setup: Setup) -> Network:
        """Train a network on these samples, on one thread and with no time limit."""

    def fit_many(self, jobs: Sequence[tuple[Samples, Setup]], threads: int) -> list[Fitted]:
        """`fit` each job. Only a rule that releases the GIL gains by using the threads."""
        return [Fitted(self.fit(*job)) for job in jobs]

    def train(self, samples: Samples, setup: Setup, resources: Resources) -> tuple[Network, bool]:
        """Train as `fit` does, and also return whether a larger budget might do better.

        A slow rule overrides this, to report progress and to keep the time limit.
        """
        return self.fit(samples, setup), False

    def choose_copies(self, samples: Samples, setup: Setup, resources: Resources) -> int:
        """How many copies of each input to train with. It leaves most of the time for `train`."""
        return 1

    def trial_kernel(self, setup: Setup) -> TrialKernel | None:
        """A fast way to run whole trials, faults included, that never holds all their samples."""
        return None

    def provenance(self, setup: Setup, samples: int) -> dict[str, object]:
        """What a saved network records of the values that shaped it."""
        options = self.options(setup.kind).items()
        return {"seed": setup.seed} | {name: value for name, value in options if value is not None}

    def searched_class(self, setup: Setup) -> str | None:
        """For a rule that tries every network: those networks, in words."""
        return None

    # Estimates, for the experiments that plan many trainings.

    def work(self, setup: Setup, samples: int) -> int:
        """The cost of one trial. The unit is a bit drawn, of which a core does about 1e11 a second.

        The default suits one pass over the samples, where recall by 32 pairs costs as much again.
        """
        return samples * (setup.inputs + 64) * (32 + (setup.pairs or 0)) // 32

    def cost_text(self, setup: Setup, samples: int) -> str | None:
        """The time and the memory of one training in words, where they are known."""
        return None

    def usual_capacity(self, setup: Setup) -> int | None:
        """About how many random samples the rule stores without error.

        Give it only if success never rises with more samples. A capacity search then starts there,
        and saves the trials that would look for success at sizes beyond a failure.
        """
        return None

    def exact_mean_error(self, setup: Setup, samples: int) -> float | None:
        """The expected fraction of random samples misclassified, where a formula is known."""
        return None

    def rough_mean_error(self, setup: Setup, samples: int) -> float | None:
        """A quick estimate of the mean error. It only decides where a capacity search starts."""
        return self.exact_mean_error(setup, samples)

    def jumps(self, setup: Setup, samples: int) -> list[int]:
        """The next few sizes at which rounding changes the network, so that success may rise."""
        return []

    def on_perfect_hardware(self) -> Self:
        """The same rule without any option that models imperfect hardware."""
        return self
