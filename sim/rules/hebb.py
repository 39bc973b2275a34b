"""The one-pass Hebbian constructions of Ji and Psaltis, NIPS 1991, and two variants of them."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, check_between, check_integer
from ..model.bits import unpack
from ..model.faults import MAX_COUNTER_BITS
from ..model.layer import Layer
from ..model.network import Network
from ..theory.faults import HebbianModel
from ..theory.hebbian import next_window_moves, window
from ..words import Signs, slices
from .rule import Kind, Rule, Samples, Setup, TrialKernel, option, paired

if TYPE_CHECKING:
    from ..kernels.trials import Draws

# The indices of the samples that one row of weights stores.
Group = NDArray[np.intp]

_BITS_AT_ONCE = 1 << 22
# In the units of Rule.work: the cost of a fault, and of a counter's bit for one input.
_FAULT_WORK, _COUNTER_BIT_WORK = 300, 0.25


@dataclass(frozen=True)
class Hebb(Rule):
    """The clipped-Hebb neuron, and N-2L-1 with one pair for each group of samples.

    Grouped samples are taken as they come, which is the paper's construction. Independently
    labelled ones are first split by label.
    """

    name = "hebb"
    builds: ClassVar[tuple[Kind, ...]] = ("neuron", "pairs")
    _positive_only = False

    k: float = option(0.5, check_between, 0, 1)
    counter_bits: int | None = option(None, check_integer, 1, MAX_COUNTER_BITS)

    def options(self, kind: Kind) -> dict[str, Any]:
        # Only a pair has a window for k to set.
        return {"counter_bits": self.counter_bits} if kind == "neuron" else super().options(kind)

    def check(self, setup: Setup) -> None:
        if setup.pairs == 1 and not (setup.groups or self._positive_only):
            raise InputError(
                "hebb needs a pair for each of the two labels; "
                "use 2 or more pairs, or the rule hebb-positive"
            )

    def provenance(self, setup: Setup, samples: int) -> dict[str, object]:
        pairs = {"pairs": setup.pairs, "k": self.k, "label_model": setup.label_model}
        counters = {"counter_bits": self.counter_bits} if self.counter_bits else {}
        return {**pairs, **counters} if setup.pairs else {**counters}

    def fit(self, samples: Samples, setup: Setup) -> Network:
        inputs, bits = setup.inputs, self.counter_bits
        if setup.pairs is None:
            weights = _clipped_hebb(samples, np.arange(len(samples)), inputs, bits)
            return Network([Layer(weights[None], [0])])
        rows, thresholds = [], []
        for members, label in self._groups(samples.labels, setup.pairs, bool(setup.groups)):
            rows += 2 * [_clipped_hebb(samples, members, inputs, bits)]
            thresholds += self._thresholds(len(members), label, inputs)
        return paired(np.array(rows), thresholds)

    def _groups(self, labels: Signs, pairs: int, grouped: bool) -> list[tuple[Group, int]]:
        """For each pair, the samples that it stores and their label."""
        if grouped:
            return [(group, int(labels[group[0]])) for group in _cut(np.arange(len(labels)), pairs)]
        positives, negatives = split_by_label(labels > 0, pairs)
        return [(group, 1) for group in positives] + [(group, -1) for group in negatives]

    def _thresholds(self, size: int, label: int, inputs: int) -> list[int]:
        if not size:
            return [inputs, inputs]
        a, b = window(inputs, size, self.k)
        # Eq. 8. A negative pair's thresholds stay in falling order, which makes it subtract.
        return [label * a, inputs if self._positive_only else label * b]

    def trial_kernel(self, setup: Setup) -> TrialKernel:
        def errors(draws: "Draws", trials: range, threads: int) -> "NDArray[np.int64]":
            from ..kernels.trials import neuron_errors, pair_errors

            conditions = self.counter_bits, setup.faults.mask_chances, setup.margin
            if setup.pairs is None:
                return neuron_errors(draws, trials, threads, *conditions)
            window_of = partial(window, setup.inputs, k=self.k)
            return pair_errors(
                draws, setup.pairs, window_of, trials, threads, self._positive_only, *conditions
            )

        return errors

    def work(self, setup: Setup, samples: int) -> int:
        faults, bits = setup.faults, self.counter_bits
        struck = samples * faults.input_flips + setup.rows * sum(faults.mask_chances[:3])
        counted = samples * bits if bits and samples > 1 << (bits - 1) else 0
        extra = (setup.inputs + 64) * (_FAULT_WORK * struck + _COUNTER_BIT_WORK * counted)
        return super().work(setup, samples) + int(extra)

    def exact_mean_error(self, setup: Setup, samples: int) -> float | None:
        if setup.margin or (setup.pairs and (self._positive_only or not setup.groups)):
            return None
        return self._model(setup, samples // (setup.pairs or 1)).exact_error()

    def rough_mean_error(self, setup: Setup, samples: int) -> float | None:
        size = samples // self._samples_per_member(setup.pairs) | 1 if setup.pairs else samples
        return self._model(setup, size).rough_error()

    def jumps(self, setup: Setup, samples: int) -> list[int]:
        if setup.pairs is None:
            return []
        scale = self._samples_per_member(setup.pairs)
        sizes = next_window_moves(setup.inputs, max(1, samples // scale), self.k)
        return [size * scale for size in sizes]

    def on_perfect_hardware(self) -> Self:
        return replace(self, counter_bits=None)

    def _model(self, setup: Setup, size: int) -> HebbianModel:
        hardware = setup.faults, self.counter_bits
        return HebbianModel(setup.inputs, setup.pairs, size, self.k, *hardware)

    def _samples_per_member(self, pairs: int) -> int:
        """The number of samples, divided by the size of a typical group."""
        return 2 * pairs if self._positive_only else pairs


class HebbPositive(Hebb):
    """N-2L-1 as an OR of L detectors, which share out the positive samples and ignore the rest."""

    name = "hebb-positive"
    builds = ("pairs",)
    _positive_only = True

    def _groups(self, labels: Signs, pairs: int, grouped: bool) -> list[tuple[Group, int]]:
        return [(group, 1) for group in _cut(np.flatnonzero(labels > 0), pairs)]


def hebbian_name(setup: Setup) -> str:
    """The Hebbian rule for a setup: hebb, or hebb-positive if one pair must serve both labels."""
    return HebbPositive.name if setup.pairs == 1 and not setup.groups else Hebb.name


def split_by_label(is_positive: NDArray[np.bool_], pairs: int) -> tuple[list[Group], list[Group]]:
    """Cut the samples into positive and negative groups, sharing the pairs out in proportion."""
    positives, count = np.flatnonzero(is_positive), len(is_positive)
    share = (2 * pairs * len(positives) + count) // (2 * count)  # Half rounds up.
    share = min(max(share, 1), pairs - 1)
    return _cut(positives, share), _cut(np.flatnonzero(~is_positive), pairs - share)


def _cut(members: Group, groups: int) -> list[Group]:
    """Cut n samples into groups, in order. Group j starts at floor(j n / groups)."""
    starts = [group * len(members) // groups for group in range(groups + 1)]
    return [members[start:stop] for start, stop in pairwise(starts)]


def _clipped_hebb(samples: Samples, group: Group, inputs: int, bits: int | None) -> Signs:
    """w = sgn(sum of label times input), with sgn(0) = -1 (eq. 7). The sum saturates at `bits`."""
    if bits is not None and len(group) > 1 << (bits - 1):
        from ..kernels.trials.counters import saturated_row

        return saturated_row(samples.patterns, samples.labels, group, inputs, bits)
    votes = np.zeros(inputs, np.int64)
    for part in slices(len(group), _BITS_AT_ONCE // inputs):
        some = group[part]
        products = unpack(samples.patterns[some], inputs) * samples.labels[some, None]
        votes += products.sum(axis=0, dtype=np.int32)
    return np.where(votes > 0, np.int8(1), np.int8(-1))
