"""The procedure of Kraaijveld and Duin: grow a subset while one of that size is shattered."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from ..errors import InputError, check_between, check_integer
from ..files import PathLike
from ..limits import MAX_INPUTS, MAX_SEED
from ..progress import Progress
from ..tables.columns import Column
from .learners import BACKPROP, choose_learner
from .plan import MAX_SIZE, MAX_SUBSETS, Plan
from .points import Pool, binary_pool, normal_points
from .results import Ending, Shattering, SizeTried, Witness
from .search import Search
from .tables import Reading, array_pool, file_pool

MAX_POINTS = 1 << 20

_PAPERS_POINTS = 200
# Reached in about 8,000 trainings, which mostly take seconds.
_QUICK_SIZE = 12


def shatter(
    inputs: int | None = None,
    *,
    rule: str = BACKPROP,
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
    """Measure the most points that a rule can give all their labellings.

    `shatter(2)` is the paper's standard experiment.

    Parameters
    ----------
    inputs
        The points' dimension. `data` has its own.
    rule
        "backprop", with real weights, or a binary rule as for `train`.
    hidden
        For backprop the hidden units, by default 100; for ste the layers' sizes. 0 means none.
    subsets
        How many subsets of a size must fail before the search ends. None tries every one.
    most
        The largest size to try. With `data` it is by default 12, whatever the table's width.
    points
        How many points to draw, by default 200: standard normal for backprop, else +-1.
        With `data`, how many of its first rows to take, by default all.
    data
        A file as `train_file` reads it, or a (points, inputs) array, which is taken as it is.
    label, labelled, header, standardise
        For a file: the column to leave out, by default the last; whether there is one; whether
        the first row has names; and whether backprop gets each column at mean 0 and variance 1.
    encode, keep_case
        For a file: how its columns are encoded, as for `train_file`.
    scale
        For backprop, multiplies the points.
    init_range, init_seed, learning_rate, momentum, updates
        For backprop; by default 0.01, 0, 0.1, 0 and 100,000.
    pairs, free_rows, k, sweeps, epochs
        For binary rules, as for `train`. So is `learning_rate` for ste.
    seed
        Decides the points, the subsets and a binary rule's own draws.
    """
    from ..kernels.runtime.threads import check_threads, default_threads

    report = progress or (lambda _: None)
    threads = default_threads() if threads is None else check_threads(threads)
    seed = check_integer("seed", seed, 0, MAX_SEED)
    scale = check_between("the scale", scale, 0, math.inf)
    if subsets is not None:
        subsets = check_integer("the number of subsets", subsets, 1, MAX_SUBSETS)
    if most is not None:
        most = check_integer("--most", most, 1, MAX_POINTS)
    if points is not None:
        points = check_integer("the number of points", points, 1, MAX_POINTS)
    if inputs is not None:
        inputs = check_integer("inputs", inputs, 1, MAX_INPUTS)
    is_real = rule == BACKPROP
    options = {
        "hidden": hidden,
        "pairs": pairs,
        "init_range": init_range,
        "init_seed": init_seed,
        "learning_rate": learning_rate,
        "momentum": momentum,
        "updates": updates,
        "free_rows": free_rows or None,
        "k": k,
        "sweeps": sweeps,
        "epochs": epochs,
    }
    choose_learner(rule, inputs or 1, seed, options)  # Refuse before any file is read.
    if not is_real and (scale != 1 or not standardise):
        raise InputError(f"{rule} takes bits, which have no scale; leave out --scale and --raw")

    requests = (encode,) if isinstance(encode, str) else tuple(encode)
    reading = Reading(label, labelled, header, requests, keep_case, standardise)
    if isinstance(data, str | os.PathLike):
        pool = file_pool(data, points, reading, report, is_real=is_real)
    elif reading != Reading():
        raise InputError(
            "--label, --no-label, --header, --encode, --keep-case and --raw describe a file; "
            "give --data"
        )
    elif data is not None:
        pool = array_pool(data, points, is_real=is_real)
    else:
        pool = _drawn(inputs, points or _PAPERS_POINTS, seed, is_real=is_real)
    width = pool.points.shape[1]
    if inputs not in (None, width):
        raise InputError(f"the data gives {width:,} inputs, not {inputs:,}; leave out --inputs")
    if is_real:
        pool = _scaled(pool, scale)

    plan = Plan(choose_learner(rule, width, seed, options), pool, subsets, seed)
    # Nobody chose a table's width, so it is no request for that many labellings.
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
            f"give --most {capacity + 1}, or up to {MAX_SIZE}, to go on"
        )
    return Shattering(
        effective_capacity=capacity,
        ended=ended,
        exhaustive=exhaustive,
        vc_dimension=capacity if is_proof else None,
        bounds=plan.learner.bounds,
        witness=witness,
        sizes=sizes,
        rule=rule,
        inputs=width,
        settings=plan.learner.settings,
        points=len(pool),
        scale=scale,
        subsets=subsets,
        seed=seed,
        notes=notes,
    )


def _drawn(inputs: int | None, count: int, seed: int, *, is_real: bool) -> Pool:
    if inputs is None:
        raise InputError("give --inputs, or --data for points of your own")
    if is_real:
        return Pool.of(normal_points(count, inputs, seed))
    return binary_pool(count, inputs, seed)


def _scaled(pool: Pool, scale: float) -> Pool:
    from .backprop import MAX_MAGNITUDE

    largest = float(abs(pool.points).max()) * scale
    if not largest <= MAX_MAGNITUDE:
        raise InputError(
            f"backprop takes coordinates within +-{MAX_MAGNITUDE:g}, not {largest:.3g}; "
            "use a smaller scale, and finite numbers"
        )
    return replace(pool, points=pool.points * scale)


def _refuse_if_out_of_reach(plan: Plan, most: int | None) -> None:
    largest = min(len(plan.pool), most or MAX_POINTS)
    likely = min(plan.learner.likely_size, largest)
    if likely > MAX_SIZE:
        raise InputError(
            f"this network may shatter about {plan.learner.likely_size:,} points, but "
            f"{plan.obstacle(likely)}, so give --most {_QUICK_SIZE} for a quick lower bound"
        )
    # The first size that fails is the one whose subsets are all tried.
    if obstacle := plan.obstacle(min(likely + 1, largest, MAX_SIZE)):
        raise InputError(f"{obstacle}, so give --subsets a number, or fewer points")


def _grow(
    plan: Plan, most: int | None, threads: int, progress: Progress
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
        search = Search(plan.learner, pool, plan.subsets_of(size))
        found = search.run(threads, report)
        sizes.append(
            SizeTried(size, bool(found), search.subsets, search.trainings, plan.is_exhaustive(size))
        )
        if not found:
            return sizes, witness, "failed"
        witness = Witness(pool.indices[list(found)].tolist(), pool.points[list(found)].tolist())
    return sizes, witness, "points"
