"""Training a network on arrays."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, check_between, quote
from ..kernels.runtime.threads import check_threads, default_threads
from ..model.bits import as_matrix, pack
from ..model.network import Network
from ..progress import Progress
from ..words import Signs
from .problem import Problem, count_contradictions, without_opposites
from .registry import choose_rules
from .rule import MAX_CLASSES, LabelModel, Rule, Samples, Settings
from .searching import SearchRule
from .ste import StraightThrough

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
        "out of budget": the search ran out of sweeps or time. "unsolved": a rule of one pass, or
        ste, has finished. The last two do not show that no network would do better.
    contradictions
        How many samples must be wrong, because their inputs also occur with another label.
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
    hidden: Sequence[int] | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    dropout: float | None = None,
    k: float = 0.5,
    label_model: LabelModel = "independent",
    counter_bits: int | None = None,
    free_rows: bool = False,
    epsilon: float = 0.0,
    sweeps: int | None = None,
    time_limit: float | None = None,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Fit:
    """Train N-1, N-2L-1 if `pairs` gives L, or a network with `hidden` layers.

    Parameters
    ----------
    x : (samples, inputs) array of +-1, 0/1 or bool
    y : (samples,) array of +-1, 0/1 or bool, or of class indices from 0
        Two classes give one output bit, and more an argmax.
    rule
        "anneal", "bp", "sbpi", "exact", "ste", "hebb" or "hebb-positive". By default "bp", but
        "anneal" from 16 rows of weights on, "ste" with `hidden` or more than two classes, "exact"
        for N-1 with up to 20 inputs, and "hebb" for grouped labels or `counter_bits`. With
        `pairs`, if the default "bp" or "anneal" leaves errors, the other one is tried too.
    seed
        For rules that draw. The Hebbian ones do not.
    hidden
        The sizes of the hidden layers, for ste. [] and [0] mean none.
    epochs, learning_rate, dropout
        For ste: the passes over the samples, Adam's first step size, and the share of input bits
        that are disturbed in training. docs/ste.md gives the defaults.
    k
        Half the width of a Hebbian pair's window, as a fraction of the mean field.
    label_model
        "grouped" says that the samples come as L equal runs, each with one label.
    counter_bits
        For the Hebbian rules: each weight's sum is kept in a counter of B bits, which takes the
        samples in order and saturates at -(2^(B-1) - 1) and 2^(B-1).
    free_rows
        Give each of the 2L hidden units its own weights, instead of each pair.
    epsilon
        The fraction of samples that may be wrong. A search stops once it is within that.
    sweeps, time_limit
        A search's budget, in passes over the samples and in seconds. Only the first repeats.
        anneal and ste hurry their schedules, so that they end within the time limit.
    threads
        For anneal; by default one for each CPU. They never change the result.
    """
    check_resources(time_limit, threads)
    matrix = as_matrix(x, "x")
    if not matrix.size:
        raise InputError(f"x must hold at least one sample and input, not the shape {matrix.shape}")
    labels, classes = _checked_labels(y, len(matrix))
    settings = Settings(
        matrix.shape[1],
        pairs,
        k,
        label_model,
        seed,
        epsilon,
        free_rows,
        sweeps,
        hidden=hidden,
        classes=classes,
        epochs=epochs,
        learning_rate=learning_rate,
        dropout=dropout,
        counter_bits=counter_bits,
    )
    chosen = choose_rules(rule, settings)
    samples = Samples(pack(matrix), labels)
    return train_packed(samples, chosen, settings, time_limit, progress, threads)


def train_packed(
    samples: Samples,
    rules: Sequence[Rule],
    settings: Settings,
    time_limit: float | None = None,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Fit:
    """Try the rules in turn while errors can be mended and time remains. Return the best fit.

    The labels are +-1 if `settings.classes` is 2, and else class indices.
    """
    first, *rivals = rules
    deadline = time.monotonic() + (time_limit or math.inf)
    best = _fit(samples, first, settings, time_limit, progress, threads)
    goal = max(best.contradictions, settings.allowed_errors(len(samples)))
    for rival in rivals:
        if best.errors > goal and (time_left := deadline - time.monotonic()) > 0:
            with suppress(InputError):  # The size may be past the rival's limits.
                rival.check(settings)
                fit = _fit(samples, rival, settings, time_left, progress, threads)
                best = fit if fit.errors < best.errors else best
    return best


def _fit(
    samples: Samples,
    rule: Rule,
    settings: Settings,
    time_limit: float | None,
    progress: Progress | None,
    threads: int | None,
) -> Fit:
    """Fit, record how, and count the errors on the network that came out."""
    rule.check_samples(settings, len(samples))
    if settings.groups:
        settings.check_divisible(len(samples))
        _check_groups(samples.labels, settings.groups)
    contradictions = count_contradictions(without_opposites(samples, settings))
    status: Status = "unsolved"
    searched = None
    if isinstance(rule, SearchRule):
        problem = replace(
            Problem.of(samples, settings),
            threads=threads or default_threads(),
            time_limit=time_limit or math.inf,
        )
        network, finished = _search(rule, problem, progress)
        status, searched = "out of budget", rule.searched_class(settings) if finished else None
    elif isinstance(rule, StraightThrough):
        settings = rule.with_defaults(settings, len(samples))
        network, finished = rule.descend(samples, settings, time_limit, progress)
        status = "unsolved" if finished else "out of budget"
    else:
        network = rule.fit(samples, settings)
    provenance = {"rule": rule.name, **rule.parameters(settings), "samples": len(samples)}
    network = network.replace(provenance=provenance)

    errors, allowed, reason = samples.errors(network), settings.allowed_errors(len(samples)), None
    if errors <= allowed:
        status = "solved"
    elif searched:
        status, reason = "impossible", f"no {searched} gets fewer than {errors:,} wrong"
    elif contradictions > allowed:
        kind = "N-1 network" if settings.is_neuron else "function of the inputs"
        status = "impossible"
        reason = (
            f"samples contradict each other, so no {kind} gets fewer than {contradictions:,} wrong"
        )
    return Fit(network, errors, len(samples), status, reason, contradictions)


def check_resources(time_limit: float | None, threads: int | None) -> None:
    if time_limit is not None:
        check_between("the time limit", time_limit, 0, math.inf)
    if threads is not None:
        check_threads(threads)


def _search(rule: SearchRule, problem: Problem, progress: Progress | None) -> tuple[Network, bool]:
    """The best network, and whether the search came to its own end."""
    candidates = rule.search(problem)
    first = next(candidates)  # A rule may load its kernels first, which is not counted.
    deadline = time.monotonic() + problem.time_limit
    for best in chain([first], candidates):
        if progress:
            wrong = best.cost + problem.contradictions
            progress(f"{rule.name}: {best.note}, {wrong:,} wrong at best")
        if time.monotonic() > deadline:
            return best.build(), False
    return best.build(), True


def _checked_labels(y: ArrayLike, samples: int) -> tuple[NDArray[np.signedinteger[Any]], int]:
    """The labels as `Samples` holds them, and the number of classes."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError("y must be a flat list of labels") from None
    if labels.shape not in [(samples,), (samples, 1)]:
        raise InputError(
            f"y must hold one label for each of {samples:,} samples, not the shape {labels.shape}"
        )
    if labels.dtype.kind not in "biuf":
        raise InputError(f"y must hold +-1, 0/1, bool or class indices, not {labels.dtype}")
    labels = labels.ravel()
    wrong = ~np.isin(labels, np.arange(-1, MAX_CLASSES))
    if wrong.any():
        index = wrong.argmax()
        raise InputError(
            f"y must hold +-1, 0/1, bool or class indices below {MAX_CLASSES:,}, "
            f"but y[{index}] is {quote(labels[index])}"
        )
    indices = labels.astype(np.int16)
    negative, unsigned = indices == -1, np.abs(indices) != 1
    if negative.any() and unsigned.any():
        index = unsigned.argmax()
        raise InputError(
            f"y[{index}] is {indices[index]} but y[{negative.argmax()}] is -1; "
            "use +-1 or indices from 0, not both"
        )
    if indices.max() > 1:
        return indices, int(indices.max()) + 1
    return np.where(indices == 1, np.int8(1), np.int8(-1)), 2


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
