"""`shatter` and its result: try larger and larger subsets, until none of a size is shattered."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, argument, check_between, check_integer
from ..files import PathLike
from ..limits import MAX_INPUTS, MAX_SEED
from ..progress import Progress
from ..rules import Resources
from ..rules.user import RuleFunction, loaded_rule
from ..tables.choosing import parse_requests
from ..tables.columns import Column
from ..words import slices
from .backprop import MAX_MAGNITUDE
from .labellings import signs
from .learners import BACKPROP, choose_learner
from .points import Pool, binary_pool, normal_points
from .search import MAX_SIZE, MAX_SUBSETS, SubsetPlan, SubsetSearch
from .tables import Reading, array_pool, file_pool

MAX_POINTS = 1 << 20

_PAPERS_POINTS = 200
# Reached in about 8,000 trainings, which mostly take seconds.
_QUICK_SIZE = 12
_CELLS_AT_ONCE = 1 << 20

Ending = Literal["failed", "most", "points", "limit"]


@dataclass(frozen=True)
class Witness:
    """A shattered subset, in the order in which the rule is given it.

    Attributes
    ----------
    indices
        The points' places among the drawn points or the rows of the data, from 0.
    points
        The points as they are trained on: encoded and scaled.
    """

    indices: list[int]
    points: list[list[float]]


@dataclass(frozen=True)
class SizeTried:
    """The search at one size.

    Attributes
    ----------
    subsets
        How many subsets were tried, up to the first shattered one.
    trainings
        How many trainings ran, including those that were started early on later subsets.
    exhaustive
        Whether every subset of this size would have been tried, had none been shattered.
    """

    size: int
    shattered: bool
    subsets: int
    trainings: int
    exhaustive: bool


@dataclass(frozen=True)
class Shattering:
    """The result of `shatter`: the most points on which a rule learned every labelling.

    Attributes
    ----------
    effective_capacity, witness
        That number of points, and one such subset.
    sizes
        The search at each size.
    ended
        "failed": no subset tried of the next size was shattered. "points": all the points were.
        "most" or "limit": the next size was not tried, and the capacity is at least this.
    exhaustive
        Whether no subset of the next size was left untried.
    vc_dimension
        The architecture's true VC dimension, if `exact` ruled out every larger subset of the cube.
    bounds
        On the VC dimension: for a binary rule "counting" and, with pairs, "construction"; for
        backprop "baum_lower", "baum_lower_rough" and "baum_haussler_upper",
        with the number of "weights".
    settings
        The rule's options, as `shatter` takes them.
    rule, inputs, scale, seed
        As given to `shatter`.
    points
        How many distinct points the subsets came from.
    subsets
        The most subsets for each size, or None for all.
    notes
        How the data was read, and what limit was met.
    """

    effective_capacity: int
    ended: Ending
    exhaustive: bool
    vc_dimension: int | None
    bounds: dict[str, int]
    witness: Witness
    sizes: list[SizeTried]
    rule: str
    inputs: int
    settings: dict[str, Any]
    points: int
    scale: float
    subsets: int | None
    seed: int
    notes: list[str]

    def recheck(self, threads: int | None = None) -> bool:
        """Train again on every labelling of the witness, and say whether all are learned."""
        threads = Resources.checked(threads).threads
        rule = getattr(self, "_function", self.rule)
        learner = choose_learner(rule, self.inputs, self.seed, self.settings)
        points, size = np.array(self.witness.points), len(self.witness.points)
        if not size:
            return True
        step = min(_CELLS_AT_ONCE // points.size, threads * learner.batches[1])
        for part in slices(1 << size, step):
            labels = signs(np.arange(part.start, part.stop), size)
            copies = np.repeat(points[None], len(labels), axis=0)
            if not learner.learns(copies, labels, threads).all():
                return False
        return True


def shatter(
    inputs: int | None = None,
    *,
    rule: str | RuleFunction = BACKPROP,
    hidden: int | Sequence[int] | None = None,
    pairs: int | None = None,
    subsets: int | None = 1000,
    most: int | None = None,
    points: int | None = None,
    data: PathLike | ArrayLike | None = None,
    label: Column | None = None,
    labelled: bool = True,
    header: bool | None = None,
    encode: str | Sequence[str] = (),
    keep_case: bool = False,
    standardise: bool = True,
    scale: float = 1.0,
    init_range: float | None = None,
    init_seed: int | None = None,
    learning_rate: float | None = None,
    momentum: float | None = None,
    updates: int | None = None,
    free_rows: bool = False,
    k: float | None = None,
    sweeps: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Shattering:
    """Measure a rule's effective capacity: the most points on which it learns every labelling.

    `shatter(2)` is the standard experiment of Kraaijveld and Duin [1]_.

    Parameters
    ----------
    inputs : int, optional
        The dimension of random points. `data` has its own.
    rule : str or callable
        "backprop", with real weights, or a binary rule as for `train`, which may be your own.
    hidden : int or sequence of int, optional
        For backprop the hidden units, by default 100; for ste or your own rule the layers' sizes.
        0 means none.
    subsets : int or None
        How many subsets of a size must fail before the search ends. None tries every one.
    most : int, optional
        The largest size to try. With `data` it is by default 12, whatever the table's width.
    points : int, optional
        How many points to draw, by default 200: standard normal for backprop, else +-1.
        With `data`, how many of its first rows to take, by default all.
    data : path or (points, inputs) array, optional
        A file as `train_file` reads it, or an array, which is taken as it is.
    label, labelled, header, standardise
        For a file: the column to leave out, by default the last; whether there is one; whether
        the first row has names; and whether backprop gets each column at mean 0 and variance 1.
    encode, keep_case
        For a file: how its columns are encoded, as for `train_file`.
    scale : float
        For backprop, multiplies the points.
    init_range, init_seed, learning_rate, momentum, updates : optional
        For backprop; by default 0.01, 0, 0.1, 0 and 100,000.
    pairs, free_rows, k, sweeps, epochs
        For binary rules, as for `train`. So is `learning_rate` for ste.
    seed, threads, progress
        As for `capacity`. The seed decides the points, the subsets and a binary rule's draws.

    Returns
    -------
    Shattering

    Raises
    ------
    InputError
        If an option or the data is wrong, or there would be too many labellings or subsets.

    References
    ----------
    .. [1] Kraaijveld and Duin, ICPR 1994.

    Examples
    --------
    >>> shatter(3, rule="exact", subsets=None).vc_dimension
    3
    """
    arguments = dict(locals())
    threads, report, _ = Resources.checked(threads, progress)
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
    scale = check_between(argument("scale"), scale, 0, math.inf)
    subsets = _checked_count("subsets", subsets, MAX_SUBSETS)
    most = _checked_count("most", most, MAX_POINTS)
    points = _checked_count("points", points, MAX_POINTS)
    inputs = _checked_count("inputs", inputs, MAX_INPUTS)
    chosen = loaded_rule(rule)
    name, is_real = getattr(chosen, "name", chosen), chosen == BACKPROP
    choose_learner(chosen, inputs or 1, seed, arguments)  # Refuse before any file is read.
    raw = argument("standardise", flag="--raw")
    if not is_real and (scale != 1 or not standardise):
        raise InputError(
            f"{name} takes bits, which have no scale; leave out {argument('scale')} and {raw}"
        )

    reading = Reading(label, labelled, header, parse_requests(encode), keep_case, standardise)
    if isinstance(data, str | os.PathLike):
        pool = file_pool(data, points, reading, report, is_real=is_real)
    elif reading != Reading():
        names = [argument("label"), argument("labelled", flag="--no-label")]
        names += map(argument, ("header", "encode", "keep_case"))
        raise InputError(f"{', '.join(names)} and {raw} describe a file; give {argument('data')}")
    elif data is not None:
        pool = array_pool(data, points, is_real=is_real)
    else:
        pool = _drawn(inputs, points or _PAPERS_POINTS, seed, is_real=is_real)
    width = pool.points.shape[1]
    if inputs not in (None, width):
        raise InputError(
            f"the data gives {width:,} inputs, not {inputs:,}; leave out {argument('inputs')}"
        )
    if is_real:
        pool = _scaled(pool, scale)

    plan = SubsetPlan(choose_learner(chosen, width, seed, arguments), pool, subsets, seed)
    # A wide table may allow a huge search that the user never meant to ask for.
    is_capped = data is not None and most is None
    most = _QUICK_SIZE if is_capped else most
    _refuse_if_out_of_reach(plan, most)
    sizes, witness, ended = _grow(plan, most, threads, report)
    capacity = len(witness.indices)
    exhaustive = ended == "points" or (ended == "failed" and sizes[-1].exhaustive)
    is_proof = exhaustive and plan.learner.is_exact and len(pool) == 1 << width
    notes = list(pool.notes)
    if ended == "limit":
        notes.append(f"Stopped because {plan.obstacle(capacity + 1)}")
    elif ended == "most" and is_capped:
        notes.append(
            f"Stopped at {capacity} points, since each further one doubles the labellings; "
            f"give {argument('most', capacity + 1)}, or up to {MAX_SIZE}, to go on"
        )
    result = Shattering(
        effective_capacity=capacity,
        ended=ended,
        exhaustive=exhaustive,
        vc_dimension=capacity if is_proof else None,
        bounds=plan.learner.bounds,
        witness=witness,
        sizes=sizes,
        rule=name,
        inputs=width,
        settings=plan.learner.settings,
        points=len(pool),
        scale=scale,
        subsets=subsets,
        seed=seed,
        notes=notes,
    )
    if callable(rule):  # For `recheck`, since a name does not lead back to every function.
        object.__setattr__(result, "_function", rule)
    return result


def _checked_count(name: str, count: int | None, most: int) -> int | None:
    return None if count is None else check_integer(argument(name), count, 1, most)


def _drawn(inputs: int | None, count: int, seed: int, *, is_real: bool) -> Pool:
    if inputs is None:
        raise InputError(f"give {argument('inputs')}, or {argument('data')} for points of your own")
    if is_real:
        return Pool.of(normal_points(count, inputs, seed))
    return binary_pool(count, inputs, seed)


def _scaled(pool: Pool, scale: float) -> Pool:
    largest = float(abs(pool.points).max()) * scale
    if not largest <= MAX_MAGNITUDE:
        raise InputError(
            f"backprop takes coordinates within +-{MAX_MAGNITUDE:g}, not {largest:.3g}; "
            f"use a smaller {argument('scale')}, and finite numbers"
        )
    return replace(pool, points=pool.points * scale)


def _refuse_if_out_of_reach(plan: SubsetPlan, most: int | None) -> None:
    largest = min(len(plan.pool), most or MAX_POINTS)
    likely = min(plan.learner.likely_size, largest)
    if likely > MAX_SIZE:
        raise InputError(
            f"this network may shatter about {plan.learner.likely_size:,} points, but "
            f"{plan.obstacle(likely)}, so give {argument('most', _QUICK_SIZE)} for a quick "
            "lower bound"
        )
    # The first size that fails is the one whose subsets are all tried.
    if obstacle := plan.obstacle(min(likely + 1, largest, MAX_SIZE)):
        raise InputError(f"{obstacle}, so give {argument('subsets')} a number, or fewer points")


def _grow(
    plan: SubsetPlan, most: int | None, threads: int, progress: Progress
) -> tuple[list[SizeTried], Witness, Ending]:
    pool = plan.pool
    sizes: list[SizeTried] = []
    witness = Witness([], [])

    def report(detail: str) -> None:
        progress(f"{len(sizes)} shattered; size {len(sizes) + 1}, {detail}")

    for size in range(1, len(pool) + 1):
        if most and size > most:
            return sizes, witness, "most"
        if plan.obstacle(size):
            return sizes, witness, "limit"
        search = SubsetSearch(plan.learner, pool, plan.subsets_of(size))
        found = search.run(threads, report)
        sizes.append(
            SizeTried(size, bool(found), search.subsets, search.trainings, plan.is_exhaustive(size))
        )
        if not found:
            return sizes, witness, "failed"
        witness = Witness(pool.indices[list(found)].tolist(), pool.points[list(found)].tolist())
    return sizes, witness, "points"
