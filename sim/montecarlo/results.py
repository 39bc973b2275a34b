"""What a capacity measurement returns. The fields are also the keys of the command's JSON."""

from dataclasses import dataclass
from typing import TypedDict

from ..rules import LabelModel


class Bounds(TypedDict):
    """What is known of the architecture's VC dimension. An entry that does not apply is None.

    Attributes
    ----------
    counting
        An upper bound, rounded down.
    construction
        A lower bound for N-2L-1: min(L, 2^N).
    sauer, sauer_confidence
        A lower bound from trials with independent labels, and the chance that it holds.
    sauer_samples, sauer_chance
        What it rests on: so many samples are stored with at least this chance.
    asymptotic_a, asymptotic_c_over_a
        The constant A, and the capacity divided by it. Corollary 1 of Ji and Psaltis makes that a
        lower bound only as networks grow without limit.
    """

    counting: int
    construction: int | None
    sauer: int | None
    sauer_confidence: float | None
    sauer_samples: int | None
    sauer_chance: float | None
    asymptotic_a: float | None
    asymptotic_c_over_a: float | None


@dataclass(frozen=True)
class CurvePoint:
    """The trials at one number of samples.

    Attributes
    ----------
    success, success_interval
        The fraction of trials with at most epsilon * samples errors, and its 95% interval.
    mean_error, stderr
        The mean fraction of samples misclassified, and its standard error across trials, which
        is None for a single trial.
    exact_mean_error
        What `mean_error` tends to, or None where no formula is known.
    """

    samples: int
    trials: int
    success: float
    success_interval: tuple[float, float]
    mean_error: float
    stderr: float | None
    exact_mean_error: float | None


@dataclass(frozen=True)
class SuccessCurve:
    """The chance of storing random samples, against their number.

    Attributes
    ----------
    k
        None but for a Hebbian N-2L-1, which has windows.
    sweeps
        None for the rule's own budget.
    counter_bits
        None for counters that never saturate.
    curve
        In order of samples.
    """

    inputs: int
    pairs: int | None
    rule: str
    k: float | None
    free_rows: bool
    sweeps: int | None
    label_model: LabelModel
    epsilon: float
    weight_flips: float
    stuck_at_0: float
    stuck_at_1: float
    input_flips: float
    counter_bits: int | None
    seed: int
    bounds: Bounds
    curve: tuple[CurvePoint, ...]


@dataclass(frozen=True)
class Capacity(SuccessCurve):
    """The most samples that are stored with a chance of at least 1 - eta, and the evidence.

    Attributes
    ----------
    interval, confidence
        Both ends belong to the interval, which holds the true capacity with at least that chance.
    dips
        The sizes below `capacity` that were tried and clearly failed.
    """

    eta: float
    capacity: int
    interval: tuple[int, int]
    confidence: float
    dips: tuple[int, ...]
