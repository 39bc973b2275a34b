"""What `size` returns. The fields are also the keys of the command's JSON."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    """Fresh trials at one size. `pairs` is None for N-1.

    `limit` is an exact one-sided limit on the chance of success, which holds with `confidence`:
    a lower one for the size that is offered, and an upper one for a smaller size.
    """

    pairs: int | None
    trials: int
    successes: int
    limit: float
    confidence: float


@dataclass(frozen=True)
class HardwareCost:
    """An estimate of the core that `build` would try first, or of the smallest if none fits.

    `weights` counts a shared row once. `cells` include the serial link.
    """

    weights: int
    arch: str
    target: str
    cells: int
    ram_blocks: int
    cycles_per_vector: int


@dataclass(frozen=True)
class Offer:
    """A network and a way to train it, which store `samples` patterns.

    Attributes
    ----------
    k, sweeps
        The rule's settings, or None where it has none.
    extrapolated
        Whether the size comes from a formula. If not, `evidence` confirms it.
    smaller
        Trials of a smaller network under the same rule, if there is one. Only with samples.
    budget_limited
        Whether more effort might find a better offer by this rule.
    fits
        None without a board, or for one whose size is unknown.
    train_seconds
        About how long one core with AVX-512 takes to train it, once the data is read.
    """

    rule: str
    pairs: int | None
    samples: int
    k: float | None
    sweeps: int | None
    extrapolated: bool
    evidence: Evidence | None
    smaller: Evidence | None
    budget_limited: bool
    cost: HardwareCost
    fits: bool | None
    train_command: str
    train_seconds: float


@dataclass(frozen=True)
class Omission:
    """A rule that was not tried at every size where it might have given a better offer."""

    rule: str
    reason: str


@dataclass(frozen=True)
class Sizing:
    """The answer to a request, for independently labelled random patterns.

    Attributes
    ----------
    samples, pairs, rule, extrapolated, fits
        Those of the best offer. `pairs` is None for N-1, and `rule` if there is no offer.
    least_pairs
        No network with fewer pairs stores `samples`, by counting. 0 leaves room for N-1.
    reason
        Why there is no offer or the best does not fit, and what would do. Else None.
    offers
        The best first. The first that is not extrapolated is the best confirmed one.
    left_out
        The rules that were not searched in full, and why.
    """

    inputs: int
    epsilon: float
    eta: float
    seed: int
    effort: float
    board: str | None
    samples: int
    pairs: int | None
    rule: str | None
    extrapolated: bool
    fits: bool | None
    least_pairs: int
    reason: str | None
    offers: tuple[Offer, ...]
    build_command: str | None
    left_out: tuple[Omission, ...] = ()
