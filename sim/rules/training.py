"""Training a network on arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..bits import Signs, as_matrix, pack
from ..errors import InputError, quote
from ..network import Network
from .registry import choose_rule
from .rule import LabelModel, Rule, Samples, Settings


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
        "solved" if `errors` is 0. Otherwise "unsolved": the rule has finished, which does not
        show that no network would do better.
    """

    network: Network
    errors: int
    samples: int
    status: str


def train(
    x: ArrayLike,
    y: ArrayLike,
    rule: str | None = None,
    pairs: int | None = None,
    seed: int = 0,
    *,
    k: float = 0.5,
    label_model: LabelModel = "independent",
) -> Fit:
    """Train N-1, or N-2L-1 if `pairs` gives L.

    Parameters
    ----------
    x : (samples, inputs) array of +-1, 0/1 or bool
    y : (samples,) array of +-1, 0/1 or bool
    rule
        "hebb" or "hebb-positive". By default "hebb", unless one pair must serve both labels.
    seed
        For rules that draw. The Hebbian ones do not.
    k
        Half the width of a pair's window, as a fraction of the mean field.
    label_model
        "grouped" says that the samples come as L equal runs, each with one label.
    """
    matrix = as_matrix(x, "x")
    if not matrix.size:
        raise InputError(f"x must hold at least one sample and input, not the shape {matrix.shape}")
    settings = Settings(matrix.shape[1], pairs, k, label_model, seed)
    chosen = choose_rule(rule, settings)
    labels = _checked_labels(y, len(matrix))
    return train_packed(Samples(pack(matrix), labels), chosen, settings)


def train_packed(samples: Samples, rule: Rule, settings: Settings) -> Fit:
    """Fit, record how, and count the errors on the network that came out."""
    if settings.groups:
        settings.check_divisible(len(samples))
        _check_groups(samples.labels, settings.groups)
    provenance = {"rule": rule.name, **rule.parameters(settings), "samples": len(samples)}
    network = rule.fit(samples, settings).replace(provenance=provenance)
    errors = samples.errors(network)
    return Fit(network, errors, len(samples), "unsolved" if errors else "solved")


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
