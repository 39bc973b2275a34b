"""trials.csv: a study's second table, with a row for each trial.

Asking for it leaves the study the same. Only its cells differ, since they hold more.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, cast

from ...sim.montecarlo.experiment import USUAL_TRIALS, check_kept
from ...sim.montecarlo.search import USUAL_ROUNDS
from .cells import Cell
from .points import Point, Row, point_cell

TRIALS = "trials.csv"


def check_size(points: Sequence[Point]) -> None:
    trials = (cast(int, point.get("trials", USUAL_TRIALS[0])) for point in points)
    rounds = (1 if "samples" in point else USUAL_ROUNDS for point in points)
    check_kept(sum(count * times for count, times in zip(trials, rounds, strict=True)))


def cell_for(point: Point, per_trial: bool, stored: Mapping[str, Any]) -> Cell:
    """A grid point's cell. One that was stored with its trials also serves without them."""
    fuller = point_cell({**point, "per_trial": True})
    return fuller if per_trial or fuller.key in stored else point_cell(point)


def trial_rows(rows: Sequence[Row], results: Sequence[Any], keys: Sequence[str]) -> Iterator[Row]:
    """Each trial of each grid point, after the values of `keys`, which tell those apart."""
    for row, result in zip(rows, results, strict=True):
        point = {key: row[key] for key in keys if key != "samples"}
        # A grid point that failed keeps one empty row.
        for samples, errors, sweeps, budget in result.get("per_trial", [(None, [None], [], None)]):
            for trial, (wrong, made) in enumerate(zip_longest(errors, sweeps)):
                yield point | {
                    "samples": samples,
                    "trial": None if samples is None else trial,
                    "trial_errors": wrong,
                    "trial_sweeps": made,
                    "sweep_budget": budget,
                }
