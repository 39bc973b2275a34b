"""Training a network on arrays."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..bits import Signs, as_matrix, pack
from ..errors import InputError, quote
from ..network import Network
from .problem import Problem
from .registry import choose_rule
from .rule import LabelModel, Rule, Samples, Settings, check_between
from .searching import SearchRule

Status = Literal["solved", "impossible", "out of budget", "unsolved"]


@dataclass(frozen=True)
class Fit:
    """A trained network and how it does on its own samples.

    Attributes
    ----------
    errors
        How many samples `network` itself misclassifies.
    samples
        How many samples there were.
    status
        "solved": the errors are within epsilon. "impossible": `reason` says what was ruled out.
        "out of budget": the search ran out of sweeps or time. "unsolved": a rule of one pass has
        finished. The last two do not show that no network would do better.
    contradictions
        How many samples must be wrong, because their inputs also occur with the other label.
    """

    network: Network
    errors: int
    samples: int
    status: Status
    reason: str | None
    contradictions: int


def train(
    x: ArrayLike,
    y: ArrayLike,
    rule: str | None = None,
    pairs: int | None = None,
    seed: int = 0,
    *,
    k: float = 0.5,
    label_model: LabelModel = "independent",
    free_rows: bool = False,
    epsilon: float = 0.0,
    sweeps: int | None = None,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Fit:
    """Train N-1, or N-2L-1 if `pairs` gives L.

    Parameters
    ----------
    x : (samples, inputs) array of +-1, 0/1 or bool
    y : (samples,) array of +-1, 0/1 or bool
    rule
        "bp", "sbpi", "exact", "hebb" or "hebb-positive". By default "bp", but "exact" for N-1 with
        up to 20 inputs, and "hebb" for grouped labels.
    seed
        For rules that draw. The Hebbian ones do not.
    k
        Half the width of a Hebbian pair's window, as a fraction of the mean field.
    label_model
        "grouped" says that the samples come as L equal runs, each with one label.
    free_rows
        Give each of the 2L hidden units its own weights, instead of each pair.
    epsilon
        The fraction of samples that may be wrong. A search stops once it is within that.
    sweeps, time_limit
        A search's budget, in passes over the samples and in seconds. Only the first repeats.
    """
    check_time_limit(time_limit)
    matrix = as_matrix(x, "x")
    if not matrix.size:
        raise InputError(f"x must hold at least one sample and input, not the shape {matrix.shape}")
    settings = Settings(matrix.shape[1], pairs, k, label_model, seed, epsilon, free_rows, sweeps)
    chosen = choose_rule(rule, settings)
    labels = _checked_labels(y, len(matrix))
    return train_packed(Samples(pack(matrix), labels), chosen, settings, time_limit, progress)


def train_packed(
    samples: Samples,
    rule: Rule,
    settings: Settings,
    time_limit: float | None = None,
    progress: Callable[[str], None] | None = None,
) -> Fit:
    """Fit, record how, and count the errors on the network that came out."""
    if settings.groups:
        settings.check_divisible(len(samples))
        _check_groups(samples.labels, settings.groups)
    problem = Problem.of(samples, settings)
    status: Status = "unsolved"
    searched = None
    if isinstance(rule, SearchRule):
        network, finished = _search(rule, problem, time_limit, progress)
        status, searched = "out of budget", rule.searched_class(settings) if finished else None
    else:
        network = rule.fit(samples, settings)
    provenance = {"rule": rule.name, **rule.parameters(settings), "samples": len(samples)}
    network = network.replace(provenance=provenance)

    errors, allowed, reason = samples.errors(network), settings.allowed_errors(len(samples)), None
    if errors <= allowed:
        status = "solved"
    elif searched:
        status, reason = "impossible", f"no {searched} gets fewer than {errors:,} wrong"
    elif problem.contradictions > allowed:
        kind = "function of the inputs" if settings.pairs else "N-1 network"
        status = "impossible"
        least = problem.contradictions
        reason = f"samples contradict each other, so no {kind} gets fewer than {least:,} wrong"
    return Fit(network, errors, len(samples), status, reason, problem.contradictions)


def check_time_limit(seconds: float | None) -> None:
    if seconds is not None:
        check_between("the time limit", seconds, 0, math.inf)


def _search(
    rule: SearchRule,
    problem: Problem,
    time_limit: float | None,
    progress: Callable[[str], None] | None,
) -> tuple[Network, bool]:
    """The best network, and whether the search came to its own end."""
    deadline = time.monotonic() + (time_limit or math.inf)
    for best in rule.search(problem):
        if progress:
            progress(f"{best.note}, {best.cost + problem.contradictions:,} wrong at best")
        if time.monotonic() > deadline:
            return best.build(), False
    return best.build(), True


def _checked_labels(y: ArrayLike, samples: int) -> Signs:
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError("y must be a flat list of labels") from None
    if labels.shape not in [(samples,), (samples, 1)]:
        raise InputError(
            f"y must hold one label for each of {samples:,} samples, not the shape {labels.shape}"
        )
    if labels.dtype.kind not in "biuf":
        raise InputError(f"y must hold +-1, 0/1 or bool, not {labels.dtype}")
    labels = labels.ravel()
    positive, zero, negative = labels == 1, labels == 0, labels == -1
    wrong = ~(positive | zero | negative)
    if wrong.any():
        index = wrong.argmax()
        raise InputError(f"y must hold +-1, 0/1 or bool, but y[{index}] is {quote(labels[index])}")
    if zero.any() and negative.any():
        raise InputError(
            f"y[{zero.argmax()}] is 0 but y[{negative.argmax()}] is -1; use +-1 or 0/1, not both"
        )
    return np.where(positive, np.int8(1), np.int8(-1))


def _check_groups(labels: Signs, groups: int) -> None:
    runs = labels.reshape(groups, -1)
    mixed = (runs != runs[:, :1]).any(axis=1)
    if mixed.any():
        size = runs.shape[1]
        first = int(mixed.argmax()) * size
        raise InputError(
            f"samples {first:,} to {first + size - 1:,}, counted from 0, form a group but differ "
            "in label; reorder them, or use independent labels"
        )
