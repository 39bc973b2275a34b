"""The one-pass Hebbian constructions of Ji and Psaltis, NIPS 1991, and two variants of them."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..model.bits import unpack
from ..model.layer import Layer
from ..model.network import Network
from ..theory.faults import faulty_mean_error, rough_mean_error
from ..theory.hebbian import next_window_moves, window
from ..words import Signs
from .committee import paired
from .rule import Rule, Samples, Settings

if TYPE_CHECKING:
    from ..kernels.trials import Draws

Rows = NDArray[np.intp]

_BITS_AT_ONCE = 1 << 22
# In bits drawn: the cost of one fault, and of one bit of a saturating counter for one input.
_FAULT_WORK, _COUNTER_BIT_WORK = 300, 0.25


class _Group(NamedTuple):
    """The samples that one hidden pair stores."""

    rows: Rows
    label: int


class Hebb(Rule):
    """The clipped-Hebb neuron, and N-2L-1 with one pair for each group of samples.

    Grouped samples are taken as they come, which is the paper's construction. Independently
    labelled ones are first split by label.
    """

    name = "hebb"
    is_hebbian = True
    fuses_faults = True
    _positive_only = False

    def check(self, settings: Settings) -> None:
        self._refuse_search_options(settings)
        if settings.pairs == 1 and not settings.groups:
            raise InputError(
                "hebb needs a pair for each of the two labels; "
                "use 2 or more pairs, or the rule hebb-positive"
            )

    def _refuse_search_options(self, settings: Settings) -> None:
        for flag, value in (("--free-rows", settings.free_rows), ("--sweeps", settings.sweeps)):
            if value:
                raise InputError(f"{self.name} takes no {flag}; use the rule anneal, bp or sbpi")

    def parameters(self, settings: Settings) -> dict[str, object]:
        counters: dict[str, object] = {}
        if settings.counter_bits is not None:
            counters["counter_bits"] = settings.counter_bits
        if settings.pairs is None:
            return counters
        pairs = {"pairs": settings.pairs, "k": settings.k, "label_model": settings.label_model}
        return pairs | counters

    def fit(self, samples: Samples, settings: Settings) -> Network:
        if settings.pairs is None:
            weights = _clipped_hebb(samples, np.arange(len(samples)), settings)
            return Network([Layer(weights[None], [0])])
        rows, thresholds = [], []
        for group in self._groups(samples.labels, settings.pairs, bool(settings.groups)):
            rows += 2 * [_clipped_hebb(samples, group.rows, settings)]
            thresholds += self._thresholds(group, settings)
        return paired(np.array(rows), thresholds)

    def _groups(self, labels: Signs, pairs: int, grouped: bool) -> Iterable[_Group]:
        if grouped:
            return [
                _Group(rows, int(labels[rows[0]])) for rows in _cut(np.arange(len(labels)), pairs)
            ]
        positives, negatives = split_by_label(labels > 0, pairs)
        return [*(_Group(rows, 1) for rows in positives), *(_Group(rows, -1) for rows in negatives)]

    def _thresholds(self, group: _Group, settings: Settings) -> list[int]:
        if not len(group.rows):
            return [settings.inputs, settings.inputs]
        a, b = window(settings.inputs, len(group.rows), settings.k)
        # Eq. 8. A negative pair's thresholds stay in falling order, which makes it subtract.
        return [group.label * a, settings.inputs if self._positive_only else group.label * b]

    def trial_errors(
        self, draws: "Draws", settings: Settings, trials: range, threads: int
    ) -> NDArray[np.int64]:
        from ..kernels.trials import neuron_errors, pair_errors

        bits, chances = settings.counter_bits, settings.faults.mask_chances
        if settings.pairs is None:
            return neuron_errors(draws, trials, threads, bits, chances)
        window_of = partial(window, settings.inputs, k=settings.k)
        return pair_errors(
            draws, settings.pairs, window_of, trials, threads, self._positive_only, bits, chances
        )

    def work(self, settings: Settings, samples: int) -> int:
        faults, bits = settings.faults, settings.counter_bits
        struck = samples * faults.input_flips + settings.rows * sum(faults.mask_chances[:3])
        counted = samples * bits if bits and samples > 1 << (bits - 1) else 0
        extra = (settings.inputs + 64) * (_FAULT_WORK * struck + _COUNTER_BIT_WORK * counted)
        return super().work(settings, samples) + int(extra)

    def exact_mean_error(self, settings: Settings, samples: int) -> float | None:
        if settings.pairs and (self._positive_only or not settings.groups):
            return None
        return _mean_error(faulty_mean_error, settings, samples // (settings.pairs or 1))

    def rough_mean_error(self, settings: Settings, samples: int) -> float | None:
        size = (
            samples // self._samples_per_member(settings.pairs) | 1 if settings.pairs else samples
        )
        return _mean_error(rough_mean_error, settings, size)

    def jumps(self, settings: Settings, samples: int) -> list[int]:
        if settings.pairs is None:
            return []
        scale = self._samples_per_member(settings.pairs)
        sizes = next_window_moves(settings.inputs, max(1, samples // scale), settings.k)
        return [size * scale for size in sizes]

    def _samples_per_member(self, pairs: int) -> int:
        """How many more samples make the typical group one larger."""
        return 2 * pairs if self._positive_only else pairs


class HebbPositive(Hebb):
    """N-2L-1 as an OR of L detectors, which share out the positive samples and ignore the rest."""

    name = "hebb-positive"
    _positive_only = True

    def check(self, settings: Settings) -> None:
        self._refuse_search_options(settings)
        if settings.pairs is None:
            raise InputError("hebb-positive builds N-2L-1; give --pairs, or use the rule hebb")

    def _groups(self, labels: Signs, pairs: int, grouped: bool) -> Iterable[_Group]:
        return [_Group(rows, 1) for rows in _cut(np.flatnonzero(labels > 0), pairs)]


def hebbian_name(settings: Settings) -> str:
    """hebb, unless it lacks a pair for each label."""
    return HebbPositive.name if settings.pairs == 1 and not settings.groups else Hebb.name


def _mean_error(
    formula: Callable[..., float | None], settings: Settings, size: int
) -> float | None:
    hardware = settings.faults, settings.counter_bits
    return formula(settings.inputs, settings.pairs, size, settings.k, *hardware)


def split_by_label(is_positive: NDArray[np.bool_], pairs: int) -> tuple[list[Rows], list[Rows]]:
    """The positive groups and the negative ones. Each label gets its share of the pairs."""
    positives, count = np.flatnonzero(is_positive), len(is_positive)
    share = (2 * pairs * len(positives) + count) // (2 * count)  # Half rounds up.
    share = min(max(share, 1), pairs - 1)
    return _cut(positives, share), _cut(np.flatnonzero(~is_positive), pairs - share)


def _cut(rows: Rows, groups: int) -> list[Rows]:
    """Keep the order, and start group j at floor(j n / groups)."""
    starts = [group * len(rows) // groups for group in range(groups + 1)]
    return [rows[start:stop] for start, stop in pairwise(starts)]


def _clipped_hebb(samples: Samples, rows: Rows, settings: Settings) -> Signs:
    """w = sgn(sum of label times input), with sgn(0) = -1 (eq. 7). The sum may saturate."""
    inputs, bits = settings.inputs, settings.counter_bits
    if bits is not None and len(rows) > 1 << (bits - 1):
        from ..kernels.trials.counters import saturated_row

        return saturated_row(samples.patterns, samples.labels, rows, inputs, bits)
    votes = np.zeros(inputs, np.int64)
    step = max(1, _BITS_AT_ONCE // inputs)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        products = unpack(samples.patterns[some], inputs) * samples.labels[some, None]
        votes += products.sum(axis=0, dtype=np.int32)
    return np.where(votes > 0, np.int8(1), np.int8(-1))
