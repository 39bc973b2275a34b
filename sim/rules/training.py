"""Training a network on arrays."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, argument, check_integer, naming, quote, warn_caller
from ..limits import MAX_CLASSES, MAX_INPUTS
from ..model.bits import CHUNK_ENTRIES, as_matrix, pack
from ..model.inputs import checked_integers
from ..model.network import Network, encoding_of
from ..progress import Progress
from ..words import Signs, slices
from .contradictions import count_contradictions, without_opposites
from .images import check_rows, checked_image
from .registry import choose_rules, given_options
from .rule import LabelModel, Patterns, Resources, Rule, Samples, Setup
from .user import RuleFunction

Status = Literal["solved", "impossible", "out of budget", "unsolved"]

_AN_INSTANT = 1e-9


@dataclass(frozen=True)
class Fit:
    """A trained network, and how it does on the samples that it was trained on.

    Attributes
    ----------
    network : Network
        Its provenance records the rule and the options.
    errors, samples : int
        How many samples `network` misclassifies, and how many there were.
    status : str
        "solved": the errors are within epsilon. "impossible": no network can be, as `reason`
        explains. "out of budget": the sweeps or the time ran out. "unsolved": a Hebbian rule, ste
        or your own came to its end. After the last two, a better network may still exist.
    reason : str or None
        What was proved, if the status is "impossible".
    contradictions : int
        How many samples must be wrong, because their pattern also occurs with another label.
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
    rule: str | RuleFunction | None = None,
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
    scores: bool = False,
    input_range: tuple[int, int] | None = None,
    image: Sequence[int] | None = None,
    conv: Sequence[tuple[int, int]] | None = None,
    shift: int | None = None,
    scales: bool = False,
) -> Fit:
    """Train a network of binary weights on labelled rows of bits or integers.

    The network is one neuron (N-1), the N-2L-1 network if `pairs` gives L, or one with `hidden`
    layers. A rule refuses any option that it does not use.

    Parameters
    ----------
    x : (samples, inputs) array of +-1, 0/1 or bool
        Or of whole numbers, with `input_range`. With `image`, it may have the axes of that.
        The network keeps the names of a data frame's columns.
    y : (samples,) array of +-1, 0/1 or bool, or of class indices from 0
        Or one-hot, with a column for each class. Two classes give one output bit, and more give an
        argmax. So after 0/1 labels, `predict` gives a column of +-1. `ThresholdClassifier` takes
        any labels, and gives them back.
    rule : str or callable, optional
        "anneal", "bp", "sbpi", "exact", "ste", "hebb" or "hebb-positive". The default is "bp",
        except "anneal" from 16 rows of weights on, "ste" with `hidden`, `image`, `input_range` or
        more than two classes, "exact" for N-1 with up to 20 inputs, and "hebb" for grouped labels
        or `counter_bits`. If a default "bp" or "anneal" leaves errors in N-2L-1, the other one is
        tried too.
        Or your own `f(x, y, rng)`, also as "FILE.py:NAME" or "MODULE:NAME", which gets int64 arrays
        of +-1 and a numpy generator, and returns a `Network`: see docs/research.md.
    pairs : int, optional
        The number L of pairs of hidden units. The two units of a pair share a row of weights.
    free_rows : bool
        Give each of the 2L hidden units a row of its own. For anneal, bp, sbpi and exact.
    hidden : sequence of int, optional
        The sizes of the hidden layers, for ste. [] and [0] mean none.
    seed : int
        Decides the rule's random draws. The Hebbian rules and exact make none.
    label_model : {"independent", "grouped"}
        "grouped" says that the samples come as L equal runs, each with one label.
    epsilon : float
        The fraction of samples that may be wrong. A search stops once it is within that.
    epochs, learning_rate, dropout : optional
        For ste: the passes over the samples, Adam's first step size, and the share of input bits
        that are disturbed in training. docs/training.md gives the defaults.
    k : float
        For Hebbian pairs: half the width of a pair's window, as a fraction of the mean field.
    counter_bits : int, optional
        For the Hebbian rules: keep each weight's sum in a counter of B bits, which takes the
        samples in order and saturates at -(2^(B-1) - 1) and 2^(B-1).
    sweeps : int, optional
        For anneal, bp and sbpi: the most passes over the samples.
    time_limit : float, optional
        In seconds. A run that reaches it may not repeat. anneal and ste hurry to end within it.
    progress : callable, optional
        Called now and then with a line of text.
    threads : int, optional
        For anneal; by default one for each CPU. They never change the result.
    scores : bool
        Give the network the output "scores", by which a caller can reject doubtful answers.
    input_range : (low, high), optional
        For ste: the inputs are whole numbers in this range, which must fit 16 bits.
    image : (height, width), (height, width, channels) or (channels, height, width), optional
        For ste: each row is an image, in this order. The channels are first only if the last size
        is above both 4 and the first.
    conv : sequence of (channels, kernel), optional
        With `image`: convolutions, each with 2 x 2 pooling, that come before the `hidden` layers.
    shift : int, optional
        With `image`: training moves each image by up to this many pixels along each axis.
    scales : bool
        For ste and more than two classes: give each class a whole scale of its own, up to 15.

    Returns
    -------
    Fit
        The best network found, with its errors.

    Raises
    ------
    InputError
        If the data or an option is wrong, or does not suit the rule.

    Examples
    --------
    >>> fit = train([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], "exact", pairs=1)
    >>> fit.status, fit.network.shape
    ('solved', (2, 2, 1))
    """
    arguments = dict(locals())
    resources = Resources.checked(threads, progress, time_limit)
    matrix = as_matrix(x, "x") if image is None else _flat_images(x, checked_image(image))
    if not matrix.size:
        raise InputError(f"x must hold at least one sample and input, not the shape {matrix.shape}")
    labels, classes = checked_labels(y, len(matrix))
    inputs = check_integer("the number of columns of x", matrix.shape[1], 1, MAX_INPUTS)
    setup = Setup.of(arguments, inputs=inputs, classes=classes)
    rules = choose_rules(rule, setup, **given_options(arguments))
    fit = train_packed(Samples(_patterns(matrix, setup), labels), rules, setup, resources)
    names = list(getattr(x, "columns", ()))
    if not names or not all(isinstance(name, str) for name in names):
        return fit
    encoding = replace(encoding_of(fit.network), names=tuple(names))
    return replace(fit, network=fit.network.replace(encoding=encoding))


def _flat_images(x: ArrayLike, image: Sequence[int]) -> NDArray[np.generic]:
    axes: Sequence[int] = ()
    with suppress(ValueError):  # `as_matrix` has the message for rows of unequal length.
        if (array := np.asanyarray(x)).ndim > 2:
            axes, x = array.shape[1:], array.reshape(len(array), math.prod(array.shape[1:]))
    matrix = as_matrix(x, "x")
    with naming("x"):
        check_rows(image, matrix.shape[1], axes)
    return matrix


def _patterns(matrix: NDArray[np.generic], setup: Setup) -> Patterns:
    if not setup.input_range:
        return pack(matrix)
    patterns = np.empty(matrix.shape, np.int16 if setup.input_range[0] < 0 else np.uint16)
    for part in slices(len(matrix), CHUNK_ENTRIES // setup.inputs):
        patterns[part] = checked_integers(matrix[part], setup.input_range, part.start)
    return patterns


def train_packed(
    samples: Samples, rules: Sequence[Rule], setup: Setup, resources: Resources
) -> Fit:
    """Try the rules in turn while errors can be mended and time remains. Return the best fit."""
    first, *rivals = rules
    if not first.is_known and resources.time_limit < math.inf:
        raise InputError(f"{first.name} cannot be hurried; leave out {argument('time_limit')}")
    deadline = time.monotonic() + resources.time_limit
    if setup.copies is None:
        setup = replace(setup, copies=first.choose_copies(samples, setup, resources))
        resources = resources._replace(time_limit=max(deadline - time.monotonic(), _AN_INSTANT))
    best = _fit(samples, first, setup, resources)
    goal = max(best.contradictions, setup.allowed_errors(len(samples)))
    for rival in rivals:
        if best.errors > goal and (time_left := deadline - time.monotonic()) > 0:
            with suppress(InputError):  # The samples may be too many for the rival.
                fit = _fit(samples, rival, setup, resources._replace(time_limit=time_left))
                best = fit if fit.errors < best.errors else best
    return best


def _fit(samples: Samples, rule: Rule, setup: Setup, resources: Resources) -> Fit:
    """Train by one rule, record the provenance, and count the errors of the resulting network."""
    count = len(samples)
    rule.check_samples(setup, count)
    if setup.groups:
        setup.check_divisible(count)
        _check_groups(samples.labels, setup.groups)
    contradictions = count_contradictions(
        without_opposites(samples, setup) if rule.is_known else samples
    )
    network, is_cut_short = rule.train(samples, setup, resources)
    provenance = {"rule": rule.name, **rule.provenance(setup, count), "samples": count}
    # Scores have no order of ties: the first of the best wins.
    tie_order = None if setup.scores else network.tie_order
    network = network.replace(provenance=provenance, tie_order=tie_order)

    errors, allowed, reason = samples.errors(network), setup.allowed_errors(count), None
    if setup.scores:
        network = network.replace(output="scores")
    status: Status = "impossible"
    if errors <= allowed:
        status = "solved"
    elif not is_cut_short and (searched := rule.searched_class(setup)):
        reason = f"no {searched} gets fewer than {errors:,} wrong"
    elif contradictions > allowed:
        kind = "N-1 network" if setup.is_neuron and rule.is_known else "function of the inputs"
        reason = (
            f"samples contradict each other, so no {kind} gets fewer than {contradictions:,} wrong"
        )
    else:
        status = "out of budget" if is_cut_short else "unsolved"
    return Fit(network, errors, count, status, reason, contradictions)


def checked_labels(y: ArrayLike, samples: int) -> tuple[NDArray[np.signedinteger[Any]], int]:
    """The labels as `Samples` holds them, and the number of classes."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise InputError("y must be a flat list of labels") from None
    if np.ma.is_masked(y):
        raise InputError("y has masked labels; leave those samples out")
    if labels.ndim == 2 and labels.shape[1] > 1 and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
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
        if not (counts := np.bincount(indices)).all():
            warn_caller(
                f"y counts classes from 0, so the network has {len(counts):,}, though no sample "
                f"has the class {counts.argmin()}; renumber them, or use ThresholdClassifier"
            )
        return indices, int(indices.max()) + 1
    return np.where(indices == 1, np.int8(1), np.int8(-1)), 2


def _is_one_hot(rows: NDArray[Any]) -> bool:
    return bool(np.isin(rows, (-1, 0, 1)).all() and ((rows == 1).sum(axis=1) == 1).all())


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
